"""The page: one piece of HTML that needs no other file. `report` packs answers into it.

A file cannot hold a proof for each of a million positions. So there are three budgets, each spent
on the records in one order: those asked for, and then by turns the first and the worst.
"""

from __future__ import annotations

import base64
import hashlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulelang.engines.predictor import Predictor
from rulelang.errors import counted
from rulelang.explain import finding, wording
from rulelang.explain.proofs import Prover
from rulelang.explain.steps import Proof, Step
from rulelang.program import LABEL
from rulelang.report.answers import Answers, as_json
from rulelang.report.page_study import PageStudy
from rulelang.report.proof_rows import ProofRows
from rulelang.report.record_facts import RecordFacts
from rulelang.report.record_tiles import BINS, STEP, top_level
from rulelang.report.sections import sections
from rulelang.runtime.collector import paused

MOST_RECORDS = 20_000
LONGEST = 200_000
"""The most positions of one record that are held one by one."""
LABELLED = 2_000_000
"""How many positions get their symbols and labels."""
DRAWN = 100_000
"""How many of those get curves and predicates."""
EXPLAINED = 4_000
"""How many of those get proofs, by default. A large theory meets one of the next two first."""
_STEPS, _LEAVES = 300_000, 1_000_000
NAMED = 50_000
"""How many positions of the records that were asked for get proofs, by default."""
_BINNED = 250_000
"""How many bins give long records at coarser scales."""
_BLOCK = 1_024
"""How many positions' proofs are packed together."""
_RIVALLED = 5_000
"""The longest record whose proofs have a rival path, for which each must sweep it."""

_FRONT = Path(__file__).with_name("front")
_SCRIPTS = (
    *("elements", "supply", "address", "clock", "painters", "lanes", "tiling", "strip", "pointer"),
    *("sentence", "listing", "source", "proof", "tour", "sliders", "heading", "app"),
)


class ReportPage(NamedTuple):
    html: str
    left_out: list[str]
    """What the page does not show, as it says itself."""


def page_html(title: str = "rulelang view", overall: str = "", payload: Any = None) -> str:
    """With no `payload`, the page asks the server that it came from."""

    def text(name: str) -> str:
        return (_FRONT / name).read_text(encoding="utf-8")

    script = "\n".join(text(f"{name}.js") for name in _SCRIPTS)
    return Template(text("page.html")).substitute(
        title=escape(title),
        overall=overall,
        payload=as_json(payload).decode().replace("<", "\\u003c"),
        style=text("page.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        connect="'none'" if payload else "'self'",
    )


def report(
    predictor: Predictor,
    data: Any,
    *,
    first: Sequence[str | int] = (),
    explained: int | None = None,
    engine: str = "auto",
    arguments: Sequence[str] = (),
    progress: Callable[[float], None] = lambda _: None,
) -> ReportPage:
    """The report of a theory or a model on some records.

    data: records, in any form that `predict` takes.
    first: the names or numbers of the records to show before all others.
    explained: how many positions get proofs; by default, as many as keep the page small.
    engine: as for `predict`.
    arguments: those with which a command reads this theory and these data.
    progress: called with the share of those proofs that is made, from 0 to 1.
    """
    answers = Answers(study := PageStudy(predictor, data, engine))
    batch = study.batch
    asked = [finding.record_in([batch], each).first_record - batch.first_record for each in first]
    packer = _Packer(answers, list(dict.fromkeys(asked)), explained)
    packer.pack(progress)
    left_out = answers.overview["notes"] + packer.notes()
    state = {
        "overview": answers.overview | {"notes": left_out, "subjects": packer.subjects},
        "arguments": list(arguments),
        "first": packer.order[0],
        "block": _BLOCK,
    }
    payload = {"state": _packed(state), "answers": packer.packed}
    title = f"{predictor.name}: rulelang report"
    return ReportPage(page_html(title, sections(study, answers.place_sets), payload), left_out)


class _Packer:
    def __init__(self, answers: Answers, asked: list[int], explained: int | None) -> None:
        self._answers, self._study = answers, (study := answers.study)
        self._asked, self._explained, self._lengths = asked, explained, study.batch.lengths
        self.packed: list[tuple[list[Any], str]] = []
        curves = (each.track.title for each in answers.finder.curves if not each.is_extra)
        drawn = {LABEL, *answers.finder.predicates, *curves}
        subjects = enumerate(answers.overview["subjects"])
        self.subjects = [name for number, name in subjects if not number or name in drawn]
        count = len(study.batch)
        wrong = np.zeros(count, np.int64) if study.wrong is None else study.per_record(study.wrong)
        worst = np.argsort(-wrong, kind="stable")[:MOST_RECORDS]
        turns = np.column_stack([np.arange(len(worst)), worst]).ravel().tolist()
        self.order: list[int] = list(dict.fromkeys([*asked, *turns]))[:MOST_RECORDS]
        self._held = {key: np.zeros(count, np.int64) for key in ("labels", "curves", "proofs")}
        """How many of each record's first positions have each."""
        self._rows = np.minimum(self._lengths, 1) if study.program.anchor else self._lengths

    def _add(self, question: list[Any], answer: Any) -> None:
        self.packed.append((question, _packed(answer)))

    def pack(self, progress: Callable[[float], None]) -> None:
        answers, program, order = self._answers, self._study.program, self.order
        leaves = sum(len(each.leaves) for each in program.definitions.values())
        named = min(int(self._rows[self._asked].sum()), NAMED)
        budget = max(named, min(EXPLAINED, 1 + _LEAVES // (leaves + 1)))
        budget = budget if self._explained is None else self._explained
        wanted = dict(zip(order, _within_budget(self._rows[order], budget), strict=False))
        needed = int(self._lengths[list(wanted)].sum()) if program.anchor else budget
        for record, tiles in self._plan("labels", max(LABELLED, needed), needed).items():
            for tile in tiles:
                self._add(["labels", record, *tile], answers.labels(record, *tile))
        plan, steps = self._plan("curves", max(DRAWN, needed), needed), 0
        for record, found in zip(plan, answers.finder.of(list(plan)), strict=True):
            for tile in plan[record]:
                self._add(["curves", record, *tile], answers.tiles.curves(record, *tile, found))
            is_owed = self._explained is not None or record in self._asked
            for rows in self._proofs(
                record, found, wanted.get(record, 0), np.inf if is_owed else _STEPS - steps
            ):
                steps += rows
                progress(self._held["proofs"].sum() / sum(wanted.values()))
        for key in answers.place_sets.keys():  # noqa: SIM118
            self._add(["places", key, 0], answers.places(key, 0))
        held = {name: each.tolist() for name, each in self._held.items()}
        self._add(["records"], answers.records() | held)
        self._add(["words"], answers.words(LABELLED))
        self._add(["figures"], answers.margins())

    def _plan(self, part: str, budget: int, longest: int) -> dict[int, list[tuple[int, int]]]:
        """For each record, the level and the number of the tiles that are held."""
        lengths, plan = self._lengths[self.order], {}
        sizes = _within_budget(np.minimum(lengths, max(LONGEST, longest)), budget)
        for record, size in zip(self.order, sizes, strict=False):
            count = -(-size // BINS)
            plan[record] = [(0, number) for number in range(count)]
            self._held[part][record] = min(count * BINS, self._lengths[record])
        # Curves cost a run over the whole record, so they are binned only where it is run anyway.
        records = self.order if part == "labels" else list(plan)
        coarse = [
            (top - level, rank, record, level)
            for rank, record in enumerate(records)
            for top in [top_level(int(self._lengths[record]))]
            for level in range(1, top + 1)
        ]
        left = _BINNED
        for _, _, record, level in sorted(coarse):
            bins = -(-int(self._lengths[record]) // STEP**level)
            if (left := left - bins) < 0:
                break
            plan.setdefault(record, []).extend((level, n) for n in range(-(-bins // BINS)))
        return plan

    def _proofs(self, record: int, found: RecordFacts, count: int, most: float) -> Iterator[int]:
        """Packs those of the first positions, within `most` steps. Yields each block's steps."""
        study, facts, anchor = self._study, found.facts, self._study.program.anchor
        subjects = self.subjects
        for start in range(0, count, _BLOCK):
            if most <= 0:
                return
            table, roots = ProofRows(study.theory.loaded.rule_files), []
            with paused():
                prover = Prover(facts, facts.length <= _RIVALLED)
                for at in [anchor - 1] if anchor else range(start, min(start + _BLOCK, count)):
                    proofs = [prover.asked(name, at) for name in subjects]
                    roots.append(table.shared([*proofs, *self._by_model(record, at)]))
                    if len(table.rows) > most:
                        break
                # The prover and its proofs refer to each other. Clearing it frees them without the
                # cycle collector, whose passes would take half as long as making them did.
                vars(prover).clear()
                block = {"rows": table.rows, "roots": roots}
                self._add(["proofs", record, start // _BLOCK], block)
            self._held["proofs"][record] += len(roots)
            most -= len(table.rows)
            yield len(table.rows)

    def _by_model(self, record: int, at: int) -> list[Proof]:
        """A model's label with its probabilities. What weighed most would take too long."""
        result = self._study.result
        if not self._study.is_model or result.probabilities is None:
            return []
        row = result.offsets[record] + (0 if result.program.anchor else at)
        chances = dict(zip(result.classes, result.probabilities[row].tolist(), strict=True))
        label = (*result.classes, "`?`")[result.class_codes()[row]]
        says = f"the model's label at {at + 1} is {label}: {wording.chances(chances, label)}"
        return [Proof(Step("model", LABEL, at + 1, says))]

    def notes(self) -> list[str]:
        notes, anchor = [], self._study.program.anchor
        for key, whole, title in (
            ("labels", self._lengths, "Symbols and labels are held for"),
            ("curves", self._lengths, "Curves and predicates are held for"),
            ("proofs", self._rows, "Explanations are kept for"),
        ):
            if ((held := self._held[key]) < whole).any():
                records = counted(int(np.count_nonzero(held)), "record")
                positions = f"{counted(int(held.sum()), 'position')} in "
                notes.append(f"{title} {positions * (key != 'proofs' or not anchor)}{records}.")
        for record in self._asked:
            if (held := self._held["proofs"][record]) < (whole := self._rows[record]):
                name = wording.printable(self._study.batch.name(record))
                notes.append(f"Record {name} is explained at {held:,} of its {whole:,} positions.")
        advice = (
            "The first records and the worst come first: --record names others, --explain asks for "
            "more explanations, and `rulelang view` shows everything. Scores count all the data."
        )
        return notes + [advice] * bool(notes)


def _packed(data: Any) -> str:
    return base64.b64encode(zlib.compress(as_json(data), 3)).decode()


def _within_budget(sizes: NDArray[np.int64], budget: int) -> list[int]:
    """How much of each size a budget pays for, in order. The last may be paid in part."""
    paid: list[int] = sizes[: np.searchsorted(np.cumsum(sizes), budget, "right")].tolist()
    left = budget - sum(paid)
    return paid + [left] * bool(left and len(paid) < len(sizes))
