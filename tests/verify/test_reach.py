import rulelang
from rulelang.program.reach import dependents, reaches, state_of

PROGRAM = rulelang.parse(
    """
    input s : protein.
    q :- C@3.
    p :- A@-2, q@1.
    on :- p or on@-2.
    other :- G.
    """
).program


def test_reach_adds_up_along_the_definitions_that_are_read():
    found = reaches(PROGRAM)
    assert (found["q"], found["p"], found["on"]) == ((0, 3), (2, 4), (2, 4))
    assert PROGRAM.lookahead == 4


def test_a_cycle_carries_as_far_as_it_is_said_to():
    found = reaches(PROGRAM, inputs=False, carried=9)
    assert (found["p"], found["on"]) == ((0, 1), (9, 1))
    assert state_of(PROGRAM) == {"on": -2}


def test_dependents_are_found_however_remote():
    assert dependents(PROGRAM, "q") == {"q", "p", "on"}
    assert dependents(PROGRAM, "other") == {"other"}
