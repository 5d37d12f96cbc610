"""Making a counterexample short and plain. Each step hands the engine all its tries at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from decimal import Decimal
from math import inf
from time import monotonic

from rulelang.program import Input, limits
from rulelang.verify.claims import Claim
from rulelang.verify.generate.planting import Planter
from rulelang.verify.letters import plainest
from rulelang.verify.records import Cell, Record, text_of

_WORK = 1_000_000
"""The most positions tried by one of the functions here."""
_STEP = 20_000
"""About the most positions tried at once."""
_REDRAWN = 200


def shortened(claim: Claim, record: Record, deadline: float = inf) -> Record:
    """A record that still breaks the claim, and from which no stretch can be cut."""
    work, size = _WORK, len(record) // 2
    while size and work > 0 and monotonic() < deadline:
        left = len(record) - size
        stride = max(size // 2, left * left // _STEP, 1)
        starts = [*range(0, left, stride), left] if left >= claim.least else []
        work -= len(starts) * len(record)
        if broken := claim.shortest_failing([record[:at] + record[at + size :] for at in starts]):
            record = broken
            size = min(2 * size, len(record) // 2)
        else:
            size //= 2
    return record


def shrunk(claim: Claim, record: Record) -> Record:
    """A short, plain record that breaks the claim, from one that does."""
    return plainer(claim, redrawn(claim, shortened(claim, record)))


def redrawn(claim: Claim, record: Record, deadline: float = inf) -> Record:
    """A record that breaks the claim, after records are drawn afresh at the next length down.

    Cutting alone sticks where a long run of weak symbols could be fewer strong ones.
    """
    planter = Planter(claim.program)
    while (length := len(record) - 1) >= claim.least and monotonic() < deadline:
        count = min(_REDRAWN, _STEP // length + 1)
        if not (
            broken := claim.shortest_failing(planter.against(claim.holds, count, length=length))
        ):
            break
        record = shortened(claim, broken, deadline)
    return record


def _changed(record: Record, places: range, column: int, cell: Cell) -> Record:
    rows = tuple((*record[at][:column], cell, *record[at][column + 1 :]) for at in places)
    return record[: places.start] + rows + record[places.stop :]


def plainer(claim: Claim, record: Record, deadline: float = inf) -> Record:
    """A record as long, that still breaks the claim, with each cell as plain as it can be."""
    work = _WORK
    for column, source in enumerate(claim.program.inputs):
        pending = [range(len(record))]
        while pending and work > 0 and monotonic() < deadline:
            places = pending.pop()
            options: Iterable[Cell] = [plainest(source, claim.letters)]
            if len(places) == 1:
                options = _plainer_cells(claim, source, record[places.start][column])
            tries = [_changed(record, places, column, cell) for cell in options]
            work -= (len(tries) + 5) * len(record)
            if broken := claim.shortest_failing(tries):
                record = broken
            elif len(places) > 1:
                pending += [places[len(places) // 2 :], places[: len(places) // 2]]
    return record


def _plainer_cells(claim: Claim, source: Input, cell: Cell) -> Iterator[Cell]:
    if isinstance(cell, str):
        letters = claim.letters[source.name]
        known = cell in letters.symbols
        before = set(letters.symbols[: letters.symbols.index(cell)] if known else letters.symbols)
        yield from [symbol for symbol in letters.distinct if symbol in before][:64]
        return
    options = {Decimal(small) for small in (0, 1, -1, 2, 3, 5)}
    if cell:
        for digit in range(-source.places, cell.adjusted() + 1):
            unit = Decimal(f"{Decimal(1).scaleb(digit):f}")
            options |= {unit, -unit, cell // unit * unit, (cell // unit + 1) * unit}
    digits = limits.INPUT_DIGITS - source.places
    for option in sorted(options, key=_size):
        if abs(option) < 10**digits and (cell is None or _size(option) < _size(cell)):
            yield option + 0


def _size(number: Decimal) -> tuple[int, Decimal, bool]:
    return len(text_of(number).strip("-0.")), abs(number), number < 0
