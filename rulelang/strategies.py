"""Hypothesis strategies for sequences that exercise a theory.

They are built from its own motifs, sets and thresholds, so that rare rules fire, and they shrink.
With a grammar, most are drawn for a path through it, on which they are likely to be labelled.
"""

from __future__ import annotations

import os
from decimal import Decimal
from random import Random

from hypothesis import strategies as st

from rulelang.api.theory import Theory
from rulelang.data import bind
from rulelang.errors import DataError
from rulelang.program import Program
from rulelang.program.nodes import Ref
from rulelang.source import Source
from rulelang.verify.claims import Claim
from rulelang.verify.generate.drawing import planted, shrinkable
from rulelang.verify.generate.planting import Aim, Planter
from rulelang.verify.grammars import where_paths_fit
from rulelang.verify.records import Record

__all__ = ["sequences", "sequences_where"]

Sequence = str | dict[str, list[str | Decimal | None]]

_TRIES = 20


def sequences(
    theory: Theory | str | os.PathLike[str], *, min_size: int = 1, max_size: int | None = None
) -> st.SearchStrategy[Sequence]:
    """Sequences that `theory.predict` takes, each as one record.

    For a theory whose one input is an alphabet of letters, a sequence is a string. For any other,
    it is a dict with a list for each input: symbols are strings, and numbers Decimals or None.

    theory: a theory, the path of a rule file, or the name of a bundled theory.
    min_size: the fewest positions. With an anchor, a sequence always reaches that too.
    max_size: the most positions. By default, as many as the theory's rules need.
    """
    program = _loaded(theory).program
    planter, least = Planter(program), _least(program, min_size, max_size)
    drawn = planted(lambda random: planter.record(random, None, least, max_size))
    return _as_data(program, shrinkable(drawn, planter, least))


def sequences_where(
    theory: Theory | str | os.PathLike[str],
    condition: str,
    *,
    min_size: int = 1,
    max_size: int | None = None,
) -> st.SearchStrategy[Sequence]:
    """`sequences` in which a condition holds at some position, or at the anchor.

    theory: a theory, the path of a rule file, or the name of a bundled theory.
    condition: a predicate's name, or any rule body, such as `"helix, sheet, not P@1"`.
    min_size: the fewest positions. With an anchor, a sequence always reaches that too.
    max_size: the most positions. By default, as many as the condition needs.
    """
    main, *included = _loaded(theory).sources
    text = f'{main.text}\nproperty "where": not ({condition}).\n'
    program = where_paths_fit(Theory.from_sources([Source(main.name, text), *included]).program)
    claim, planter = Claim(program, program.properties[-1].holds), Planter(program)
    aim, least = Aim(Ref(claim.holds), False), _least(program, min_size, max_size)

    def holds(record: Record) -> bool:
        return bool(claim.failures([record]))

    def plant(random: Random) -> Record:
        for _ in range(_TRIES):
            if holds(record := planter.record(random, aim, least, max_size)):
                break
        return record

    return _as_data(program, shrinkable(planted(plant), planter, least).filter(holds))


def _loaded(theory: Theory | str | os.PathLike[str]) -> Theory:
    return theory if isinstance(theory, Theory) else Theory.from_file(theory)


def _least(program: Program, min_size: int, max_size: int | None) -> int:
    least = max(min_size, program.anchor or 1)
    if max_size is not None and max_size < least:
        raise ValueError(f"max_size is {max_size}, but a sequence has at least {least} positions")
    return least


def _as_data(program: Program, drawn: st.SearchStrategy[Record]) -> st.SearchStrategy[Sequence]:
    inputs = program.inputs
    if len(inputs) > 1 or set(map(len, inputs[0].alphabet)) != {1}:
        return drawn.map(lambda rows: {s.name: [r[i] for r in rows] for i, s in enumerate(inputs)})

    def reads_back(text: str) -> bool:
        """A final `*` is dropped on reading, and a protein that looks like DNA is refused."""
        try:
            return bind(text, inputs, notes=lambda _: None).positions == len(text)
        except DataError:
            return False

    return drawn.map(lambda rows: "".join(str(row[0]) for row in rows)).filter(reads_back)
