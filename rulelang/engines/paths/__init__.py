"""Paths through a grammar's automaton: the best one, and the probability of each.

    lattice       what every path earns                 earnings     the same, from a Program
    decoding      `best` and `likeliest`                plain        the reference engine
    arrangement   states in the lanes of vectors        sweeps       the native engine
    vector_code   LLVM text for vectors of states       sweep_code   the native loops
    tracing       one record's path, step by step

Both engines sweep a record from its end, to find what each state can still earn, and then follow
those figures from its start. So a tie falls to the path that the grammar lists first.
"""
