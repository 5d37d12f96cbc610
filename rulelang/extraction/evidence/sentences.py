"""The user's theory with terms of evidence written in, each under the sentence that explains it.

Without a grammar of their own, the user's rules for `helix` come to define `helix-by-rule`, which
is one of the terms. `helix` itself is then true where it is the label, so that tests, properties
and the rules that follow from the label keep their words.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from itertools import count
from math import exp

from rulelang.engines.base_theory import BaseTheory
from rulelang.extraction import editing
from rulelang.extraction.evidence.bars import Bar
from rulelang.extraction.evidence.selection import EvidenceTerm, RoundedTerms
from rulelang.source import Source
from rulelang.syntax import ast
from rulelang.syntax.edits import Edit
from rulelang.syntax.formatter import formatted
from rulelang.syntax.layout import WIDTH

_BARRED = 1000
_HEADING = (
    "Learned evidence, which adds up. Its numbers are log odds{}: other things being equal, 0.7 "
    "doubles the odds and -0.7 halves them."
)
_TABLES = " A table gives 0 to what it does not list."
_GRAMMAR = (
    "Labels come in runs. A count's number is the log odds of a run of that length, apart from "
    "what its positions add. Each `earn` is the log of the share of runs that go on that way."
)
_KINDS = ("window", "table", "condition")


class FreshNames:
    """The names that are in use. Calling it takes a new one, like the one asked for."""

    def __init__(self, taken: set[str]) -> None:
        self.taken = set(taken)

    def __call__(self, name: str) -> str:
        names = (name if k == 1 else f"{name}-{k}" for k in count(1))
        self.taken.add(name := next(each for each in names if each not in self.taken))
        return name


class Wording:
    """`grammar` is the text of a proposed one. `parts` has the class of each row of the scores.

    `owners` are the classes that have a sum. `cut` is the evidence above which
    the one class that has any is the label.
    """

    def __init__(
        self,
        terms: RoundedTerms,
        names: FreshNames,
        parts: dict[str, str],
        owners: Sequence[str],
        grammar: str | None,
        bars: Sequence[Bar],
        cut: Decimal,
    ) -> None:
        self._names, self._parts, self._grammar = FreshNames(names.taken), parts, grammar
        self._cut = cut
        self._statements: dict[str, list[str]] = defaultdict(list)
        self._addends: dict[str, list[tuple[str, str]]] = defaultdict(list)
        """For each class and part, the signed terms of its sum, each with a remark or none."""
        for term, numbers in sorted(terms, key=_order):
            if any(numbers) or (term.stays and term.signal.name):
                self._add(term, numbers)
        classes = list(dict.fromkeys(parts.values()))
        self._classes = [name for name in classes if grammar is not None or name in owners]
        self._base = [name for name in classes if name not in owners]
        for name, condition, title in bars:
            for owner in [name] if name in self._classes else self._classes:
                text = f"{'-' if owner == name else '+'} {_BARRED} * ({condition})"
                self._addends[owner].append((text, f'so that "{title}"'))
        self._sums = {
            name: self._names(f"for-{name}") for name in dict.fromkeys([*classes, *parts])
        }
        self._tables = any(term.signal.kind == "table" for term, _ in terms)
        self._most = self._names("most-evidence")

    def _add(self, term: EvidenceTerm, numbers: list[Decimal]) -> None:
        signal, owner = term.signal, term.owner
        if signal.kind == "condition":
            (number,) = numbers
            text = f"{'-' if number < 0 else '+'} {signal.form.format(f'{abs(number):f}')}"
            factor = f"{Decimal(f'{exp(min(abs(float(number)), 50)):.2g}'):f}"
            remark = f"{'divides' if number < 0 else 'multiplies'} the odds by {factor}"
            self._addends[owner.name].append((text, remark * bool(signal.name)))
            return
        name = self._names(f"{owner.name}-{signal.name}")
        pairs = [(signal.keys[k], n) for k, n in zip(term.columns, numbers, strict=True) if n]
        if signal.kind == "table":
            pairs.sort(key=lambda pair: -pair[1])
        listed = ", ".join(f"{key}: {number:f}" for key, number in pairs)
        sentence, statements = (
            editing.comment(signal.sentence.format(owner.title)),
            self._statements[owner.name],
        )
        statements += [sentence] * (sentence not in statements)
        statements += [
            f"table {name} = {{{listed}}}."
            if signal.kind == "table"
            else f"value {name} = {signal.form.format(listed)}.",
        ]
        read = signal.form.format(name) if signal.kind == "table" else name
        self._addends[owner.name].append((f"+ {read}", ""))

    def added_to(self, theory: BaseTheory, aliases: dict[str, str]) -> BaseTheory:
        """The theory with the evidence, which goes before its tests."""
        edits: list[Edit] = []
        if not theory.program.grammar:
            old = [each for each in theory.statements if isinstance(each, ast.Strength)]
            gone = list(map(editing.removal, old))
            names = [e for e in editing.renamed(theory, aliases) if not editing.overlap([e], gone)]
            theory = editing.rewrapped(editing.edited_theory(theory, [*names, *gone]), theory)
        written = {s.name.text: s for s in theory.statements if isinstance(s, ast.Strength)}
        paragraphs = [f"{editing.comment(_GRAMMAR)}\n{self._grammar}"] if self._grammar else []
        against = "".join(f" against {name}" for name in self._base)
        paragraphs.append(editing.comment(_HEADING.format(against) + _TABLES * self._tables))
        for name in self._classes:
            parts = [part for part, owner in self._parts.items() if owner == name]
            shared = [(f"+ {self._sums[name]}", "")] * bool(self._addends[name])
            is_plain = self._grammar is None
            if shared or is_plain:
                paragraphs.append(self._paragraph(name, f"value {self._sums[name]}", []))
            for part in () if is_plain else sorted(parts, key=lambda part: part != name):
                own = part != name and bool(self._addends[part])
                if part in written:
                    paragraphs += [self._paragraph(part, f"value {self._sums[part]}", [])] * own
                    more = [text for text, _ in shared] + [f"+ {self._sums[part]}"] * own
                    end = written[part].body.span._replace(start=written[part].span.end - 1)
                    gap = "\n" + " " * (written[part].body.span.column - 1)
                    edits += [(end._replace(end=end.start), gap + " ".join(more))] * bool(more)
                elif own:
                    paragraphs.append(self._paragraph(part, f"strength {part}", shared))
                elif shared:
                    paragraphs[-1] += f"\nstrength {part} = {self._sums[name]}."
        paragraphs += [self._decision()] * (self._grammar is None)
        text = formatted(Source("", "\n\n".join(paragraphs) + "\n"))
        edits.append((editing.before_checks(theory, "")[0], "\n\n" + text.rstrip()))
        return editing.edited_theory(theory, edits)

    def _paragraph(self, owner: str, opening: str, first: list[tuple[str, str]]) -> str:
        """A term with a remark has a line to itself, and the remark goes above if it is long."""
        addends = [*first, *self._addends[owner]]
        plain = " ".join(text for text, remark in addends if not remark) or "+ 0"
        lines = [[f"{opening} = {plain[2:] if plain[0] == '+' else '-' + plain[2:]}", ""]]
        for text, remark in (each for each in addends if each[1]):
            fits = len(opening + text + remark) + 8 <= WIDTH
            lines += [[text, f"  % {remark}"]] if fits else [[f"% {remark}", ""], [text, ""]]
        lines[-1][0] += "."
        return "\n".join([*self._statements[owner], *map("".join, lines)])

    def _decision(self) -> str:
        sums = [self._sums[name] for name in self._classes]
        if len(sums) == 1:
            name, chance = self._classes[0], 1 / (1 + exp(-float(self._cut)))
            remark = f"% where its probability is over about {float(f'{100 * chance:.2g}'):g}%"
            return f"{name} :- {sums[0]} > {self._cut:f}.  {remark}\n{self._base[0]} :- not {name}."
        rules = [f"{name} :- {self._sums[name]} >= {self._most}." for name in self._classes]
        rules += [f"{name} :- not ({' or '.join(self._classes)})." for name in self._base]
        sums += ["0"] * len(self._base)
        return "\n".join([f"value {self._most} = max({', '.join(sums)}).", *rules])


def _order(found: tuple[EvidenceTerm, list[Decimal]]) -> tuple[object, ...]:
    """Windows, then each input's tables from left to right, then conditions from the largest."""
    signal, numbers = found[0].signal, found[1]
    size = abs(numbers[0]) if signal.kind == "condition" else 0
    kind, sentence = _KINDS.index(signal.kind), signal.sentence * (signal.kind == "table")
    return kind, signal.about == "record", sentence, signal.offset, not signal.name, -size
