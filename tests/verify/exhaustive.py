"""Every short record of a generated theory, as an oracle for the prover."""

from decimal import Decimal
from itertools import product

import numpy as np
from generated import ALPHABETS

import rulelang
from rulelang.verify.claims import Claim
from rulelang.verify.generate.planting import Planter
from rulelang.verify.records import batch_of
from rulelang.verify.solve.proving import decide

NUMBERS = [None, Decimal(0), Decimal(1), Decimal("-0.25"), Decimal(100)]


def cells(source):
    if source.kind == "number":
        return NUMBERS
    if source.name == "w":
        return ["the", "a", "Big", "Z", "z"]
    return {"protein": "ACDEX", "dna": ALPHABETS["dna"] + "R", "listed": "ABC"}.get(
        source.kind, ["A", "B", "C", "Z", ""]
    )


def every_record(program, most=1500):
    """All the records up to some length, the shortest first."""
    rows, records, length = list(product(*map(cells, program.inputs))), [], program.anchor or 1
    while not records or len(records) + len(rows) ** length <= most:
        records += product(rows, repeat=length)
        length += 1
    return records


def with_property(theory, random):
    """The theory and a clause over its predicates: if there is one, one that short records obey."""
    program = theory.program
    batch = batch_of(every_record(program, 30), program.inputs)
    clauses = [
        " or ".join(
            f"{random.choice(['', 'not '])}{random.choice(program.predicates)}@{offset}"
            for offset in random.choices([0, 0, 0, -1, 1, -2], k=random.randint(1, 3))
        )
        for _ in range(8)
    ]
    trial = rulelang.parse(theory.text + "".join(f"c{i} :- {c}.\n" for i, c in enumerate(clauses)))
    held = trial.predict(batch, show=[f"c{i}" for i in range(8)], engine="reference")
    best = max(range(8), key=lambda i: np.mean(held[f"c{i}"]))
    anchor = "anchor 2.\n" * (random.random() < 0.15)
    return rulelang.parse(f'{theory.text}{anchor}property "p": {clauses[best]}.\n')


def check(claim, timeout):
    """Hold the prover's verdict against every short record, and against drawn long ones."""
    verdict = decide(claim, timeout)
    records = every_record(claim.program) + Planter(claim.program).against(claim.holds, 30, seed=1)
    broken = [len(records[index]) for index in claim.failures(records)]
    assert not (broken and verdict.status == "proved")
    assert verdict.searched < min(broken, default=verdict.searched + 1)
    if verdict.status == "refuted":
        assert claim.failures([verdict.counterexample.record], "reference")
    return verdict, broken


def claim_of(theory):
    return Claim(theory.program, theory.program.properties[-1].holds)
