"""Steps of proof. They are made on demand and shared; an explanation is a tree cut from them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Literal

from rulelang.source import Span

DEPTH = 24
"""How many levels an explanation has, by default."""
DEEPEST = 100
_MOST_STEPS = 1_000
_MOST_HOPS = 4
"""At how many positions one branch may prove the predicates of one cycle."""

Cut = Literal["above", "aside", "limit"]


@dataclass(frozen=True)
class Term:
    """One term of a window or a scan. `symbol` is what stands at its position, if anything."""

    position: int
    symbol: str | None
    value: Fraction | None
    index: int | None = None
    weight: Fraction | None = None


@dataclass
class Step:
    """A claim about `text` at a `position` (from 1), and the steps that it holds `because` of.

    A condition has `holds`; a number has `value`, which is None where it is missing. `says` is the
    claim as a line of text. `cut` tells why reasons are left out: they stand `above`, are `aside`
    from the question, or are past a `limit`. `docs/explaining.md` lists the kinds and `details`.
    """

    kind: str
    text: str
    position: int
    says: str
    holds: bool | None = None
    value: Fraction | None = None
    span: Span | None = None
    indices: tuple[tuple[str, int], ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    terms: Sequence[Term] = ()
    because: Sequence[Step] = ()
    cut: Cut | None = None

    def walk(self) -> Iterator[Step]:
        """This step and all below it, in the order in which they are printed."""
        yield self
        for step in self.because:
            yield from step.walk()

    def to_dict(self) -> dict[str, Any]:
        plain = {"kind": self.kind, "text": self.text, "position": self.position, "says": self.says}
        if self.holds is not None:
            plain["holds"] = self.holds
        elif self.value is not None or self.kind in ("value", "number", "window", "scan"):
            plain |= {"value": self.value, "exact": None if self.value is None else str(self.value)}
        optional = {
            "source": self.span,
            "indices": dict(self.indices),
            "terms": [vars(term) for term in self.terms],
            "because": self.because,
            "cut": self.cut,
        }
        result: dict[str, Any] = as_plain(
            {**plain, **self.details, **{key: each for key, each in optional.items() if each}}
        )
        return result


def as_plain(thing: Any) -> Any:
    """What JSON can hold."""
    if isinstance(thing, Step):
        return thing.to_dict()
    if isinstance(thing, Span):
        return {"file": thing.source.name, "line": thing.line, "column": thing.column}
    if isinstance(thing, Fraction):
        return thing.numerator if thing.denominator == 1 else float(thing)
    if isinstance(thing, Mapping):
        return {key: as_plain(each) for key, each in thing.items()}
    return [as_plain(each) for each in thing] if isinstance(thing, list | tuple) else thing


@dataclass(eq=False)
class Proof:
    """A step whose reasons are found when they are first asked for.

    `cycle` numbers the state that it is part of. The last `asides` reasons are not opened unasked.
    """

    step: Step
    _find: Callable[[], Sequence[Proof]] = tuple
    cycle: int | None = None
    asides: int = 0
    _reasons: Sequence[Proof] | None = field(default=None, init=False)

    @property
    def reasons(self) -> Sequence[Proof]:
        if self._reasons is None:
            self._reasons = self._find()
        return self._reasons


def trees(proofs: Sequence[Proof], depth: int = DEPTH) -> list[Step]:
    """Each proof is opened once, so a tree is never larger than the theory makes it."""
    opened: set[Proof] = set()
    steps = 0

    def tree(proof: Proof, level: int, hops: frozenset[tuple[int, int]], aside: bool) -> Step:
        nonlocal steps
        steps += 1
        if not proof.reasons:
            return proof.step
        if proof.cycle is not None:
            hops |= {(proof.cycle, proof.step.position)}
        far = sum(cycle == proof.cycle for cycle, _ in hops) > _MOST_HOPS
        if proof in opened or aside or far or level >= depth or steps > _MOST_STEPS:
            cut: Cut = "above" if proof in opened else "aside" if aside else "limit"
            return replace(proof.step, cut=cut)
        opened.add(proof)
        main = len(proof.reasons) - proof.asides
        reasons = [tree(each, level + 1, hops, n >= main) for n, each in enumerate(proof.reasons)]
        return replace(proof.step, because=reasons)

    return [tree(proof, 0, frozenset(), False) for proof in proofs]
