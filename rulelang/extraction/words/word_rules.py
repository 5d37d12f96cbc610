"""The user's theory with learned lists and terms of evidence written in.

Their rules for `b-per` come to define `b-per-by-rule`, which is one of the terms. The class itself
then holds wherever it would be well-formed, and the strongest class is the label.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from rulelang.data import Batch
from rulelang.engines import Engines
from rulelang.engines.base_theory import BaseTheory
from rulelang.engines.paths.earnings import as_inputs
from rulelang.errors import counted
from rulelang.extraction import checks, editing
from rulelang.extraction.evidence.bars import bars
from rulelang.extraction.evidence.sentences import FreshNames
from rulelang.extraction.referee import Attempt, Referee, Revision
from rulelang.extraction.words.made_up import with_new_words
from rulelang.extraction.words.term_fit import OfferedTerms, fewest_terms
from rulelang.extraction.words.word_terms import (
    LearnedList,
    Lister,
    TermOwner,
    WordCondition,
    shifted,
    strong_cues,
)
from rulelang.learning.words import templates
from rulelang.learning.words.word_model import WordModel
from rulelang.program import LABEL
from rulelang.program.nodes import Choose
from rulelang.program.passes import given
from rulelang.program.reach import dependents
from rulelang.results.spans import ChunkFinder
from rulelang.runtime.translator import Floats
from rulelang.source import Source
from rulelang.syntax import ast
from rulelang.syntax.formatter import formatted
from rulelang.syntax.printer import quoted

_TERMS = 200
"""The most terms of evidence that are learned."""
_MOST_REAL, _MADE_UP = 150_000, 50_000
"""The most real positions that the terms are fitted to, and the fewest made-up ones."""
_TRUST = 4
"""The least that a class's own rules are worth at the start."""
_SLIGHT = 0.1
"""A term that starts from this is never dropped, and changes no label at first."""
_BARRED = 1000
"""What a class loses where it would break a property."""
_TRIES = 7
"""How often the words and terms are cut back to fit `max_lines`."""
_LISTS = "Learned words. Add to a list, or take from it, as you see fit."
_EVIDENCE = "Learned evidence, which adds up. Its numbers are log odds: 0.7 doubles the odds."
_ORDER = "A class may be the label wherever that leaves the chunks well-formed. The strongest is."


class WordRules:
    def __init__(
        self, model: WordModel, whole: Batch, referee: Referee, random: np.random.Generator
    ) -> None:
        self._tagger, self._referee, self._random = model.tagger, referee, random
        original = self._original = referee.original
        nodes = (node for each in original.statements for node in each.descendants())
        self._names = FreshNames({node.text for node in nodes if isinstance(node, ast.Name)})
        self._classes = [each.name for each in original.program.classes]
        ruled = (name for name in self._classes if original.program.definitions[name].body.children)
        self._aliases = {name: self._names(f"{name}-by-rule") for name in ruled}
        order = random.permutation(len(whole))
        count = np.cumsum(whole.lengths[order]).searchsorted(_MOST_REAL) + 1
        self._real = real = whole.take(order[:count]).compacted()
        self._word = templates.word_input(original.program, real)
        lists = [each.listed for each in self._tagger.program.searches.values() if not each.view]
        made = with_new_words(real, self._word, lists, max(_MADE_UP, real.positions // 2), random)
        self._batch = Batch.concat([replace(real, labels=None), made])
        found = model.predict(self._batch, threads=1)
        self._codes, self._chances = found.class_codes(), np.asarray(found.probabilities)
        self._owners = list(self._all_owners())
        codes = self._codes[: real.positions]
        self._lister = Lister(self._tagger, self._word, real, codes, self._owners)
        self._host, self._of_rules = self._hosted()
        # Cues on different tracks may be one condition, as padding is the same on all.
        cues = strong_cues(self._tagger, self._word, self._batch)
        self._cues = list({each.text: each for each in cues}.values())

    def _all_owners(self) -> Iterator[TermOwner]:
        """The classes, and then each type of chunk that has several."""
        program, alone = self._original.program, np.eye(len(self._classes), dtype=np.float32)
        for each, row in zip(program.classes, alone, strict=True):
            yield TermOwner(each.name, each.labels[0], row)
        if not (chunks := ChunkFinder.of(program)):
            return
        for kind in chunks.types:
            row = np.array([of == kind and tag != "O" for tag, of in chunks.tags], np.float32)
            name = "-".join(re.findall("[a-z0-9]+", kind.lower()))
            if row.sum() > 1:
                yield TermOwner(name if name[:1].isalpha() else f"chunk{name}", kind, row)

    def _hosted(self) -> tuple[BaseTheory, list[WordCondition]]:
        """The theory with its classes' rules renamed, and what its rules and lists can tell."""
        original, batch = self._original, self._batch
        kept = [each for each in original.statements if not isinstance(each, ast.Strength)]
        named = (n for each in kept for n in editing.predicates_named(each, self._aliases))
        edits = [(node.span, self._aliases[node.text]) for node in named]
        edits += (editing.removal(s) for s in original.statements if isinstance(s, ast.Strength))
        edits += templates.in_any_case(original, self._names)
        host = editing.edited_theory(original, edits)
        probes = templates.probed(host, self._word)
        program, before = given(probes.program, [LABEL]), original.program.pruned([LABEL])
        stateful = dependents(probes.program, LABEL)
        usable = {self._aliases.get(name, name) for name in before.definitions}
        tracks = [t for t in probes.predicates if t.source in usable or t.source not in stateful]
        tracks += probes.lists
        columns = {**batch.columns, **as_inputs(program, {LABEL: self._codes})}
        wanted = [track.source for track in tracks]
        labelled = Batch(batch.offsets, columns)
        found = Engines(program).run(labelled, wanted, threads=1) if wanted else {}

        def offsets(source: str) -> tuple[int, ...]:
            """A name such as `p@1` takes no other, and the label cannot read its own future."""
            if "@" in source:
                return (0,)
            return (0, -1) if source in stateful else (0, -1, 1)

        conditions = [
            WordCondition(track.at(at), shifted(found[track.source], batch, at, False))
            for track in tracks
            for at in offsets(track.source)
        ]
        earlier = shifted(self._codes.astype(np.intp), batch, -1, -1)
        for k, name in enumerate(self._classes):
            conditions.append(WordCondition(f"label@-1 = {name}", earlier == k))
        return host, conditions

    def _order(self) -> tuple[list[str], np.ndarray]:
        """The classes' rules, and where each holds after the model's label."""
        chain, count = self._tagger.chain, len(self._classes)
        follows, labels = np.zeros((count + 1,) * 2, np.bool_), [*chain.labels, count]
        for a, b in chain.steps:
            follows[labels[a], labels[b]] = True
        rules = []
        for k, name in enumerate(self._classes):
            may_open, conditions = follows[count, k], []
            unlike = np.flatnonzero(follows[:count, k] != may_open)
            if len(unlike):
                test = f"label@-1 in {{{', '.join(self._classes[c] for c in unlike)}}}"
                conditions.append(f"not {test}" if may_open else test)
            if not follows[k, count]:
                conditions.append("not pad@1")
            rules.append(editing.rule_text(name, conditions))
        earlier = shifted(self._codes.astype(np.intp), self._batch, -1, count)
        is_last = ~shifted(np.ones(len(earlier), np.bool_), self._batch, 1, False)
        return rules, follows[earlier, :count] & (follows[:count, count] | ~is_last[:, None])

    def drafts(self, max_lines: int | None, progress: Callable[[float], None]) -> list[Attempt]:
        """The theory with as many words and terms as fit, if any do."""
        rules, allowed = self._order()
        labels = np.eye(len(self._classes), dtype=np.float32)[self._codes]
        targets = (self._chances + labels) * allowed
        targets /= targets.sum(axis=1, keepdims=True)
        owners = np.array([each.classes for each in self._owners])
        always = WordCondition("", np.ones(len(targets), np.bool_))
        share, least = 1.0, checks.size(self._host) + 3 * len(rules)
        for _ in range(_TRIES):
            lists = self._lister.conditions(self._batch, share, FreshNames(self._names.taken))
            conditions = [always, *self._of_rules, *self._cues, *lists]
            holds = np.array([each.holds for each in conditions]).T.copy()
            offered = [[c.owner in (None, k) for k in range(len(owners))] for c in conditions]
            terms = OfferedTerms(holds, owners, np.array(offered), self._start(conditions))
            most = max(round(_TERMS * share), 1)
            numbers = fewest_terms(terms, targets, allowed, most, self._random, progress)
            theory = self._written(conditions, numbers, rules)
            if not max_lines or (reached := checks.size(theory)) <= max_lines:
                return [Attempt(theory, list(self._revisions(conditions, numbers, rules)))]
            if max_lines <= least:
                break
            share *= 0.9 * (max_lines - least) / max(reached - least, 1)
        return []

    def _start(self, conditions: Sequence[WordCondition]) -> Floats:
        """Numbers that give the labels of the user's rules, under which the first class wins."""
        start = np.zeros((len(conditions), len(self._owners)), np.float32)
        texts = [each.text for each in conditions]
        trust = _TRUST + 3 * self._tagger.report["schedule"]["lead"]
        for k, name in enumerate(self._classes):
            if name in self._aliases:
                start[texts.index(self._aliases[name]), k] = trust * (2 - k / len(self._classes))
        choice = self._original.program.definitions[LABEL].body
        assert isinstance(choice, Choose)
        start[0, choice.default] = trust / 2
        for row, condition in zip(start, conditions, strict=True):
            if condition.stays:
                row[condition.owner] = _SLIGHT
        return start

    def _written(
        self, conditions: Sequence[WordCondition], numbers: Floats, rules: list[str]
    ) -> BaseTheory:
        names = FreshNames(self._names.taken | {c.learned.name for c in conditions if c.learned})
        lists = _lists_in(conditions, numbers)
        paragraphs = [editing.comment(_LISTS)] if lists else []
        for name, sentence, words in lists:
            paragraphs.append(f"% {sentence}\nlist {name} = {{{', '.join(map(quoted, words))}}}.")
        paragraphs.append(editing.comment(_EVIDENCE))
        sums: list[list[str]] = [[] for _ in self._classes]
        for k, owner in reversed(list(enumerate(self._owners))):
            # The constant, which is condition 0, and then the largest number first.
            used = np.flatnonzero(numbers[:, k]).tolist()
            order = sorted(used, key=lambda c: (c > 0, -numbers[c, k]))
            terms = [_term(float(numbers[c, k]), conditions[c].text) for c in order]
            if k < len(sums):
                sums[k] += terms
            elif terms:
                name = names(f"for-{owner.name}")
                paragraphs.append(_summed(f"value {name}", terms))
                for own in np.flatnonzero(owner.classes):
                    sums[own].append(f"+ {name}")
        for name, condition, title in bars(self._host):
            if title in self._referee.properties.titles:
                sums[self._classes.index(name)].append(f"- {_BARRED} * ({condition})")
        paragraphs += map(_summed, (f"strength {name}" for name in self._classes), sums)
        paragraphs += [editing.comment(_ORDER), "\n".join(rules)]
        text = formatted(Source("", "\n\n".join(paragraphs) + "\n")).rstrip()
        edit = editing.before_checks(self._host, "")[0], f"\n\n{text}"
        return editing.finished(editing.edited_theory(self._host, [edit]), self._original)

    def _revisions(
        self, conditions: Sequence[WordCondition], numbers: Floats, rules: list[str]
    ) -> Iterator[Revision]:
        listed = np.array([bool(each.learned) for each in conditions])
        used = [each.words for each in _lists_in(conditions, numbers)]
        said = f"learned and added: {counted(int((numbers != 0).sum()), 'term')} of evidence"
        if self._aliases:
            said += "; your rules for each class now define its name with `-by-rule`"
        yield Revision(said, None, lambda: self._original)
        if used:
            words = counted(sum(map(len, used)), "word")
            said = f"of those, {counted(len(used), 'list')} with {words}"
            unlisted = np.where(listed[:, None], 0, numbers)
            yield Revision(said, None, lambda: self._written(conditions, unlisted, rules))


def _lists_in(conditions: Sequence[WordCondition], numbers: Floats) -> list[LearnedList]:
    used = (each.learned for each, row in zip(conditions, numbers, strict=True) if row.any())
    return list(dict.fromkeys(filter(None, used)))


def _term(number: float, condition: str) -> str:
    read = f"({condition})" if " " in condition else condition
    signed = f"{'-' if number < 0 else '+'} {abs(number):.1f}"
    return f"{signed} * {read}" if condition else signed


def _summed(opening: str, terms: Sequence[str]) -> str:
    """A term on each line."""
    first, *rest = terms or ["+ 0"]
    first = first.removeprefix("+ ") if first[0] == "+" else first.replace("- ", "-", 1)
    return "\n".join([f"{opening} = {first}", *rest]) + "."
