"""Generated theories, each of one kind, with their C loops: rows of the matrix.

Each runs on records of about 300 symbols, on records of 10, and on one record.
"""

import random
from functools import partial
from pathlib import Path

import numpy as np
from gcc import by_code, c_loop

import rulelang
from rulelang.data.batch import Batch, Numbers, Symbols
from rulelang.program.alphabets import LETTERS

RESIDUES = "ACDEFGHIKLMNPQRSTVWY"
CLASSES = "class hit = H. class miss = M. default miss.\n"
PROTEIN = "input s : protein. " + CLASSES
WEIGHTS = {residue: 5 * (7 * n % 20) - 47 for n, residue in enumerate(RESIDUES)}


def braces(items):
    pairs = isinstance(items, dict)
    return "{" + ", ".join(f"{each}: {items[each]}" if pairs else each for each in items) + "}"


def members(letters):
    return by_code(dict.fromkeys(letters, 1), np.uint8)


def drawn(letters, positions):
    codes = np.array([LETTERS.index(each) for each in letters], np.uint8)
    return Symbols(np.random.default_rng(0).choice(codes, positions), LETTERS)


def readings(positions, seed=0):
    """From 0 to 100 in hundredths. One in fifty is missing."""
    draw = np.random.default_rng(seed)
    known = draw.integers(0, 50, positions, np.uint8) > 0
    return Numbers(draw.integers(0, 10_000, positions) * known, known, 2)


def on_protein(rules, positions, name, *tables):
    column = drawn(RESIDUES, positions)
    return PROTEIN + rules, {"s": column}, name, [column.codes, *tables]


def wide_windows(positions):
    rules = f"""table t = {braces(WEIGHTS)}.
        hit :- sum(k in -250..250: t@k) > 0, count(k in -999..0: {{A, L}}@k) > 2."""
    return on_protein(rules, positions, "wide_windows", by_code(WEIGHTS, np.int32), members("AL"))


def machine(positions, moves):
    """`moves[state][residue]` is the next state. State 0 is the first, and odd states are hits."""
    rules = ["initially q0."] + [f"hit :- q{state}." for state in range(1, len(moves), 2)]
    for state, row in enumerate(moves):
        for target in sorted(set(row.values())):
            residues = [each for each in row if row[each] == target]
            rules.append(f"q{target} :- q{state}(input), {braces(residues)}.")
    table = np.array([by_code(row, np.uint8) for row in moves])
    labels = (1 - np.arange(len(moves)) % 2).astype(np.uint8)
    return on_protein("\n".join(rules), positions, "machine", table, labels)


def mutual_state(positions):
    """Five states, each left for a random other at a fifth of the residues."""
    choose = random.Random(0)
    moves = [dict.fromkeys(RESIDUES, state) for state in range(5)]
    for state, row in enumerate(moves):
        row.update(
            {each: (state + choose.randint(1, 4)) % 5 for each in choose.sample(RESIDUES, 4)}
        )
    return machine(positions, moves)


def counter(positions):
    """A reading frame that slips at one residue: state that changes at every step, for good."""
    moves = [dict.fromkeys(RESIDUES, (state + 1) % 3) | {"W": state} for state in range(3)]
    return machine(positions, moves)


def backward_state(positions):
    tables = members("KR"), 1 - members("PG")
    return on_protein("hit :- {K, R} or (hit@1, not {P, G}).", positions, "backward_state", *tables)


def scans(positions):
    rules = f"table t = {braces(WEIGHTS)}. hit :- since(W: sum t@0) > 0 or until(C: count) > 30."
    return on_protein(rules, positions, "scans", by_code(WEIGHTS, np.int32))


def many_rules(positions, count=1000):
    choose, rules = random.Random(0), []
    allows = np.zeros((13, 32, 1024), bool)
    allows[:, :, :count] = True
    for rule in range(count):
        tests = []
        for wanted in (True, True, True, False):
            residue, offset = choose.choice(RESIDUES), choose.randint(-6, 6)
            allows[offset + 6, :, rule] &= members(residue) == wanted
            tests.append(f"{'' if wanted else 'not '}{residue}@{offset}")
        rules.append(f"hit :- {', '.join(tests)}.")
    return on_protein("\n".join(rules), positions, "many_rules", np.packbits(allows, axis=2))


def open_alphabet(positions):
    """50,000 words, drawn by Zipf's law, of which the theory names about 6,000."""
    choose, words = random.Random(0), tuple(f"W{n}" for n in range(50_000))
    weights = {word: choose.randint(-50, 50) for word in choose.sample(words, 5_000)}
    negations, names = choose.sample(words, 200), choose.sample(words, 1_000)
    text = f"""input w : symbol. {CLASSES} table t = {braces(weights)}.
        set negations = {braces(negations)}. set names = {braces(names)}.
        hit :- t@-1 + t@0 + t@1 > 20, not negations@-1. hit :- names."""
    codes = (len(words) ** np.random.default_rng(0).random(positions)).astype(np.int32) - 1
    table = np.array([weights.get(word, 0) for word in words], np.int8)
    kinds = (np.isin(words, negations) + 2 * np.isin(words, names)).astype(np.uint8)
    return text, {"w": Symbols(codes, words)}, "open_alphabet", [codes, table, kinds]


def weight_matrix(positions):
    """One matrix of 12 places, as a rule's condition."""
    path = Path(__file__).parent / "theories" / "site.jaspar"
    text = f'input s : dna. {CLASSES} matrix m = "{path}". hit :- m > 5.'
    (rule,) = rulelang.parse(f"{text} feature site = m > 5.").program.features
    scores = [dict(zip("ACGT", place, strict=True)) for place in rule.site.matrix.scores]
    table = np.array([by_code(place, np.int32, others=-(10**6)) for place in scores])
    column = drawn("ACGT", positions)
    return text, {"s": column}, "weight_matrix", [column.codes, table]


def on_readings(rules, name, **columns):
    inputs = "".join(f"input {each} : number(2). " for each in columns)
    cells = [each for column in columns.values() for each in (column.units, column.known)]
    return inputs + CLASSES + rules, columns, name, cells


def numbers(positions):
    rules = "hit :- x > 1.5 * mean(k in -19..0: x@k), x * y > 1000."
    return on_readings(rules, "numbers", x=readings(positions), y=readings(positions, 1))


def window_in_time(positions):
    """Rows are 1 to 9 seconds apart."""
    rules = "input at : time. hit :- x > 1.5 * mean(within 1min: x)."
    text, columns, name, cells = on_readings(rules, "window_in_time", x=readings(positions))
    times = 1_000 * np.random.default_rng(1).integers(1_000, 9_000, positions).cumsum()
    columns["at"] = Numbers(times, np.ones(positions, bool), 6)
    return text, columns, name, [times, *cells]


def cusum(positions):
    rules = """value before = if missing(drift@-1) then 0 else drift@-1.
        value drift : number(2) = if missing(x) then before else max(0, before + x - 55).
        hit :- drift > 100."""
    return on_readings(rules, "cusum", x=readings(positions))


def ordinary(positions):
    ends = np.random.default_rng(0).integers(50, 551, positions // 50).cumsum()
    return [0, *ends[ends < positions], positions]


SHAPES = {
    "records of 300": ordinary,
    "records of 10": lambda positions: np.append(np.arange(0, positions, 10), positions),
    "one record": lambda positions: [0, positions],
}
THEORIES = [wide_windows, mutual_state, counter, backward_state, scans, many_rules]
THEORIES += [open_alphabet, weight_matrix, numbers, window_in_time, cusum]


def case(theory, shape, positions):
    text, columns, function, arguments = theory(positions)
    batch = Batch(np.array(shape(positions), np.int64), columns)
    batch = rulelang.data.bind(batch, rulelang.parse(text).program.inputs)
    return text, batch, c_loop("generated", batch, *arguments, name=function), "a C loop"


CASES = {
    (theory.__name__.replace("_", " ").replace("cusum", "CUSUM"), name): partial(
        case, theory, shape
    )
    for theory in THEORIES
    for name, shape in SHAPES.items()
}
"""Each takes a number of positions, and gives a theory's text, a bound Batch, a call that returns
what `predict(batch).codes` must be, and that call's name."""
