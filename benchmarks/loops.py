"""Each bundled theory's plain C loop, from `loops/`: rows of the matrix."""

from functools import partial

import numpy as np
from domains import VOCABULARIES, records
from gcc import c_function, c_loop

import rulelang
from rulelang.program.alphabets import LETTERS
from rulelang.program.automaton import END

TABLE_1 = ["helix-former", "helix-breaker", "sheet-former", "sheet-breaker"]
LONGEST = {"tidy_structure": 40_000, "chunking": 1_000}
"""The loops with work space of a fixed size."""


def codes(batch):
    (column,) = batch.columns.values()
    return column.codes


def table(theory, name, factor, dtype):
    """Entry 31 is for padding."""
    written = theory.program.tables[name]
    symbols = [*LETTERS, *[None] * 5]
    return np.array([int(written.entry(each).value * factor) for each in symbols], dtype)


def flags(sets, vocabulary, dtype):
    """For each symbol, a bit for each set that it is in."""
    bits = [sum((each in members) << n for n, members in enumerate(sets)) for each in vocabulary]
    return np.array(bits, dtype)


def breakers():
    sets = ["NYPG", "NYPGKIDTSRC", "KSHNPE", "KSHNPEARGD", "P", "PE"]
    return flags(sets, [*LETTERS, *"?????"], np.uint8)


def chou_fasman(theory, batch):
    """It is given its input already padded and its output already touched, and gives each class's
    truth as a bit, without choosing between them."""
    values = sum(table(theory, name, 100, np.uint64) << 16 * n for n, name in enumerate(TABLE_1))
    padded = np.insert(codes(batch), np.repeat(batch.offsets[1:], 5), 31)
    function, out = c_function("chou_fasman", batch), np.ones(batch.positions, np.uint8)
    run = partial(function, padded, values, breakers(), out)
    return lambda: run() or out


def anchored(theory, batch):
    return c_loop(theory.name, batch, codes(batch), rows=len(batch))


def membrane(theory, batch):
    return c_loop(theory.name, batch, codes(batch), table(theory, "hydropathy", 10, np.int32))


def cpg_islands(theory, batch):
    return c_loop(theory.name, batch, codes(batch))


def lamps(theory, batch):
    return c_loop(theory.name, batch, batch.columns["light"].units, batch.columns["light"].known)


def tidy_structure(theory, batch):
    columns = batch.columns.values()
    return c_loop(theory.name, batch, *(c.units for c in columns), *(c.known for c in columns))


def chunking(theory, batch):
    tags = "NN NNS|NNP NNPS|CD|$|#|JJ|JJR|JJS|RB RBR RBS|DT|PDT PRP$ WP$ POS|PRP|WP WDT EX"
    tags += "|VBD VBP VBZ MD|MD|VBN|VBG|VB|TO|CC|,|``|IN|WRB|RP|UH"
    words = "auxiliaries|not n't|days|about around nearly almost roughly approximately only"
    words += "|linking|openers|&|than|ago up down|because|of|as after before since until"
    words += "|up out off down"
    arguments = []
    for column, listed in zip(batch.columns.values(), (words, tags), strict=True):
        sets = [theory.program.sets.get(each) or each.split() for each in listed.split("|")]
        arguments += [column.codes, flags(sets, column.vocabulary, np.uint32)]
    return c_loop(theory.name, batch, *arguments)


def words_of(theory):
    classes = {each.name for each in theory.program.classes}
    return [name for name in theory.program.predicates if name not in classes]


def vocabulary(theory, batch):
    words, function = words_of(theory), c_function("vocabulary", batch)
    each = theory.predict("".join(LETTERS[:26]), show=words, engine="reference")
    sets = np.array([each[word] @ (1 << np.arange(26)) for word in words], np.uint32)

    def run():
        labels, *columns = (np.empty(batch.positions, bool) for _ in range(1 + len(words)))
        addresses = np.array([each.ctypes.data for each in columns])
        function(codes(batch), len(words), sets, addresses, labels)
        return columns

    return run


def viterbi(theory, batch):
    """A grammar's best path. The loop is given the strengths ready made."""
    automaton = theory.program.grammar.automaton
    lattice = theory.engines.lattice(batch, "native")
    edges = [edge for state in automaton.states for edge in state.edges]
    places = [automaton.places[state.place] for state in automaton.states[: automaton.steps]]
    count = len(automaton.states)
    return c_loop(
        "viterbi",
        batch,
        *(count, automaton.steps, len(automaton.parts)),
        np.cumsum([0, *(len(state.edges) for state in automaton.states)], dtype=np.int32),
        np.array([count if edge.target == END else edge.target for edge in edges], np.int32),
        np.array([sum(lattice.fixed[k] for k in edge.earns) for edge in edges], np.int64),
        np.array([place.part for place in places], np.int32),
        np.array([place.label for place in places], np.uint8),
        np.stack(lattice.columns(0, batch.positions), axis=1),
    )


LOOPS = {
    "chou_fasman": chou_fasman,
    "promoters": anchored,
    "splice": anchored,
    "membrane": membrane,
    "cpg_islands": cpg_islands,
    "lamps": lamps,
    "chunking": chunking,
    "tidy_structure": tidy_structure,
    **dict.fromkeys(VOCABULARIES, vocabulary),
}


def checked(name, batch=None):
    """The data, `predict` on one thread, and the C loop, once their answers are seen to agree."""
    theory = rulelang.load(name)
    batch = records(theory) if batch is None else rulelang.data.bind(batch, theory.program.inputs)
    assert batch.lengths.max() <= LONGEST.get(name, batch.positions)
    words = words_of(theory) if name in VOCABULARIES else []
    ours = partial(theory.predict, batch, show=words, threads=1)
    loop = LOOPS[name](theory, batch)
    if name == "chou_fasman":
        found = theory.predict(batch, show=["helix", "sheet", "coil"]).shown.values()
        expected = sum(each.view(np.uint8) << bit for bit, each in enumerate(found))
    else:
        expected = list(ours().shown.values()) if words else ours().codes
    assert np.array_equal(expected, loop()), f"the C loop differs on {name}"
    return batch, ours, loop
