"""The prover on grammars, held to every path of every short record."""

import random
import time
from itertools import product

import numpy as np
import pytest
from grammars.every_path import PARTS, SYMBOLS, Grammar
from small_grammars import MEMBRANE, SENSOR

import rulelang
from rulelang.data.batch import Batch
from rulelang.engines import evaluate
from rulelang.engines.paths.earnings import as_inputs
from rulelang.program.passes import given
from rulelang.verify.claims import Claim
from rulelang.verify.grammars import where_paths_fit
from rulelang.verify.records import batch_of
from rulelang.verify.solve import proving
from rulelang.verify.solve.formulas import OutOfTime
from rulelang.verify.solve.path_search import breach
from rulelang.verify.solve.questions import idle_rules, prove_property, prove_same

LONGEST = 4


def proved(text, body, timeout=20):
    program = rulelang.parse(f'{text}property "p": {body}.').program
    return prove_property(program, program.properties[0], timeout)


@pytest.mark.parametrize(
    "body",
    [
        "label = signal => pad@-1 or label@-1 = signal",
        "label = inside => not label@1 = outside, not label@-1 = outside",
        "label = membrane, not label@-1 = membrane => all(k in 0..14: label@k = membrane)",
        "label = membrane => not all(k in 0..35: label@k = membrane)",
        "label = membrane => run(label = membrane: count) >= 15",
        "label = helix => run(label = membrane: count) <= 35",
        "was-inside@-1, label@-1 = membrane, not label = membrane => label = outside",
        "label = core => not P",
        "run(label@1 = inside: count) > 40 => not label@2 = outside",
    ],
)
def test_what_every_path_obeys_is_proved(body):
    outcome = proved(MEMBRANE, body)
    assert (outcome.status, outcome.remark) == ("proved", "")


def test_a_refutation_is_a_record_with_its_path():
    outcome = proved(MEMBRANE, "label = membrane => run(label = membrane: count) >= 16")
    assert outcome.remark == "a shortest counterexample has 17 positions"
    assert "cap{3}, core{9}, cap{3}" in str(outcome)


def test_a_path_that_is_never_chosen_leaves_it_unknown():
    text = "input s : dna. class a = X. class b = Y. record --> a+ | earn(-1), a, b{2}.\n"
    outcome = proved(text, "not label = b")
    assert outcome.status == "unknown"
    assert outcome.details[0].split() == ["label", "XYY"]


def test_the_solver_joins_arithmetic_to_the_path():
    start = "label = alarm, label@-1 = calm"
    assert proved(SENSOR, f"{start} => sum(k in 0..2: heat@k) > 90").status == "proved"
    assert proved(SENSOR, f"{start} => sum(k in 0..2: heat@k) > 200").status == "refuted"


def test_only_a_property_that_reads_the_label_passes_over_what_no_path_fits():
    text = "input s : dna. class a = X. record --> a+. a :- not G.\n"
    assert proved(text, "label = a").status == "proved"
    assert proved(text, "not G").status == "refuted"
    assert "vacuous" in proved(text, "G => label = a").remark


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("was-inside@-1, ", "", "proved"),
        ("core :- not P.", "core :- not P, A. core :- not {P, A}.", "proved"),
        ("0.6 * {K, R}", "0.6 * K + 0.6 * R", "proved"),
        ("0.6 * {K, R}", "0.6 * K", "refuted"),
        ("9..14", "10..14", "refuted"),
        ("inside+", "(inside+ | earn(-1), inside)", "unknown"),
    ],
)
def test_same_as(old, new, status):
    ours, theirs = (rulelang.parse(x).program for x in (MEMBRANE, MEMBRANE.replace(old, new)))
    assert prove_same(ours, theirs, ("a", "b")).status == status


def test_rules_that_do_nothing():
    rules = """touch :- label = inside, label@1 = outside.
    oil :- label = helix.  oil :- label = core.
    lost :- not label in {inside, outside, membrane, signal}."""
    text = MEMBRANE + rules
    found = {idle.rule.text: idle.status for idle in idle_rules(rulelang.parse(text).program)}
    assert list(found.values()) == ["dead", "redundant", "undecided"]


def condition(choose, names, depth=2):
    def inner():
        return condition(choose, names, depth - 1)

    offset, relation = choose.choice([0, 0, 1, -1, 2, -2]), choose.choice(["<", ">=", "=", "!="])
    match choose.randrange(8) if depth else choose.choice([0, 0, 1]):
        case 0:
            return f"label@{offset} = {choose.choice(names)}"
        case 1:
            return f"{choose.choice([*SYMBOLS, 'pad', 'before', 'after'])}@{offset}"
        case 2:
            return f"not ({inner()})"
        case 3:
            return f"({inner()}, {inner()})"
        case 4:
            return f"({inner()} or {inner()})"
        case 5:
            return f"count(k in -1..1: label@k = {choose.choice(names)}) {relation} 2"
    scan = f"{choose.choice(['since', 'until', 'run'])}({inner()}: "
    function = choose.choice(["count", "count", f"count ({inner()})", "sum f(s)", "max f(s)"])
    return f"{scan}{function}) {relation} {choose.randint(0, 3)}"


def shortest_breach(grammar, program):
    """The length of the shortest record on which any path breaks the property."""
    texts = ["".join(x) for size in range(1, LONGEST + 1) for x in product(SYMBOLS, repeat=size)]
    paths = list({(text, *path[:2]): None for text in texts for path in grammar.paths(text)})
    if not paths:
        return None
    holds, tests = program.properties[0].holds, program.label_tests
    places = [
        {part, PARTS[part], *inside}
        for _, *path in paths
        for part, inside in zip(*path, strict=True)
    ]
    known = {test: np.array([name in place for place in places]) for name, test in tests.items()}
    program = given(program, list(known)).pruned([holds])
    batch = batch_of([tuple(zip(text)) for text, _, _ in paths], program.inputs[:1])
    batch = Batch(batch.offsets, {**batch.columns, **as_inputs(program, known)})
    broken = ~evaluate(program, batch, [holds], "reference")[holds]
    return min(batch.lengths.repeat(batch.lengths)[broken].tolist(), default=None)


def generated(seed):
    grammar, choose = Grammar(seed), random.Random(seed)
    names = [*PARTS, *grammar.phrases]
    text = f"""{grammar.text()}table f = {{A: 1, B: -1}}.
    before :- label = {choose.choice(names)} or (before@-1, not A@1).
    after :- label@-1 = {choose.choice(names)} or (after@2, not B).
    property "p": label = {choose.choice(names)}, {condition(choose, names)}
        => {condition(choose, names)}."""
    try:
        return grammar, rulelang.parse(text).program
    except rulelang.TheoryError as error:
        assert "takes no position" in str(error)
        return grammar, None


def check(seed):
    grammar, program = generated(seed)
    if not program:
        return "no grammar"
    shortest = shortest_breach(grammar, program)
    claim = Claim(where_paths_fit(program), program.properties[0].holds)
    if not claim.program.grammar:
        return "no label"
    try:
        found = breach(claim, time.monotonic() + 1)
    except OutOfTime:
        return "too large"
    length = len(found.route.steps) if found else None
    assert not shortest or (length and length <= shortest), seed
    if found and found.is_sure and length <= LONGEST:
        assert length == shortest, seed
    return "broken" if shortest else "open" if found else "proved"


def test_the_search_agrees_with_trying_every_path():
    assert {check(seed) for seed in range(60)} >= {"broken", "proved"}


def test_the_solver_alone_proves_nothing_that_a_path_breaks(monkeypatch):
    monkeypatch.setattr(proving._Prover, "_search_paths", lambda *_: False)
    monkeypatch.setattr(proving._Prover, "_draw", lambda *_: False)
    seen = set()
    for grammar, program in map(generated, range(16)):
        if program:
            claim = Claim(where_paths_fit(program), program.properties[0].holds)
            seen.add((bool(shortest_breach(grammar, program)), proving.is_proved(claim, 0.15)))
    assert (True, True) not in seen
    assert {(True, False), (False, True)} <= seen
