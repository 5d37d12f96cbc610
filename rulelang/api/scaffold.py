"""A first theory for a data file: its inputs, its classes, and one simple rule for each class.

Each rule is the single condition that best tells its class from the rest, on the start of the file.
It is there to be run, read and replaced.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np

from rulelang.analysis.scope import RESERVED
from rulelang.api.proposals import KNOWN, Subject, proposal, spans_of_time, subjects
from rulelang.data import SEQUENCE, Batch, Numbers, Symbols, bind, observed
from rulelang.data.labels import class_numbers
from rulelang.data.survey import TIME_OPTIONS, Survey
from rulelang.data.table.roles import find_input, name_key
from rulelang.errors import DataError
from rulelang.program import Class, Input, Program, limits
from rulelang.source import Source
from rulelang.syntax.formatter import formatted
from rulelang.syntax.printer import is_writable, symbol_text

_KEYWORDS = ("and", "by", "gives", "in", "matches", "of", "or", "input", "output")
_TIME_WORDS = ("for", "if", "then", "else", "within")
_TAKEN: tuple[str, ...] = (*RESERVED, *_KEYWORDS, *_TIME_WORDS)
_TAKEN += ("abs", "missing", "motif", "prosite", "since", "until", "run")
_SEQUENCE_NAMES = {"protein": "amino-acid", "dna": "base"}
_NO, _YES = ("0", "0.0", "false", "no", "-"), ("1", "1.0", "true", "yes", "+")
_TIME = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d|\d\d?:\d\d")
_DEFAULT_PLACES = 6


class Scaffold(NamedTuple):
    text: str
    options: tuple[str, ...]
    """What a command needs besides the theory and the data, to read them as they were read here."""


def draft(found: Survey, path: str, data: Sequence[str], given: Mapping[str, Any]) -> Scaffold:
    """The theory to be saved at `path`. `given` are the options that the data were read with."""
    names = _Names()
    kept = [each for each in found.inputs if not _names_rows(each, found.sample)] or found.inputs
    if not kept or not found.sample.positions:
        raise DataError(f"{found.sample.source or 'the data'}: there is nothing to write rules on")
    inputs = {each.name: replace(each, name=names.new(_wanted(each))) for each in kept}
    column = found.guessed_label or given.get("label")
    classes = _classes(list(found.labels), column, names)
    anchor = (int(found.sample.lengths.min()) + 2) // 2 if found.per_record else None
    program = Program(tuple(inputs.values()), classes, (), (), {}, {}, {}, (), {}, anchor=anchor)
    options = _options(found, inputs, classes, given)
    command = shlex.join(["rulelang", "eval", path, *data, *options])

    lines = ["% A first theory, to be edited. Run it with", "%", f"%     {_comment(command)}", ""]
    declared = {h: f"input {each.name} : {_kind(each)}." for h, each in inputs.items()}
    for each in found.inputs:
        if each.name in inputs:
            lines.append(declared[each.name])
        else:
            lines.append(f"% Left out, as it differs in almost every row: {_comment(each.name)}")
    if anchor:
        lines += ["", "% A record has one label: that of this position.", f"anchor {anchor}."]
    renamed = {each.name: found.sample.columns[header] for header, each in inputs.items()}
    times = {name: given.get(name) for name in TIME_OPTIONS}
    sample = bind(
        replace(found.sample, columns=renamed), program.inputs, trust_alphabet=True, **times
    )
    if classes:
        among = subjects(program, sample, list(declared.values()))
        lines += _class_lines(program, sample, among, names)
    else:
        lines += ["", "% No labels were found, so there is no class: `eval` shows the predicates."]
        lines += _example(program, sample, names)
    return Scaffold(formatted(Source(path, "\n".join(lines) + "\n")), options)


class _Names:
    def __init__(self) -> None:
        self._keys: set[str] = set()

    def new(self, name: str) -> str:
        """The name, or a like one that is free. A column matches its name with `_` added."""
        numbered = (f"{name}-{number}" for number in count(2))
        name = next(each for each in chain([name], numbered) if name_key(each) not in self._keys)
        self._keys.add(name_key(name))
        return name + "_" * (name in _TAKEN)


def _slug(text: str, prefix: str) -> str:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text).lower())
    slug = "-".join(words)
    return slug if re.match("[a-z]", slug) else f"{prefix}-{slug}".rstrip("-")


def _wanted(column: Input) -> str:
    if column.name == SEQUENCE and column.kind in _SEQUENCE_NAMES:
        return _SEQUENCE_NAMES[column.kind]
    return _slug(re.sub(r"(?<=\S)\s*[(\[][^()\[\]]*[)\]]\s*$", "", column.name), "column")


def _names_rows(column: Input, sample: Batch) -> bool:
    """Whether a column is of times or identifiers, which no rule could usefully name."""
    cells = sample.columns[column.name]
    if column.kind != "symbol" or not isinstance(cells, Symbols) or len(cells) < 20:
        return False
    distinct = cells.compacted().vocabulary
    # Each record may go through the same times.
    if len(distinct) > 0.9 * sample.lengths.max() >= 18 and all(map(_TIME.match, distinct)):
        return True
    return column.name != "word" and len(distinct) > 0.9 * len(cells)


def _kind(each: Input) -> str:
    if each.is_time:
        return "time"
    plain = each.kind != "number" or each.places == _DEFAULT_PLACES
    return each.kind if plain else f"number({each.places})"


def _comment(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def _classes(labels: Sequence[str], column: str | None, names: _Names) -> tuple[Class, ...]:
    """One for each label that the readers tell from the others. The first is the default."""
    program = Program((), (), (), (), {}, {}, {}, (), {})
    for label in labels:
        if class_numbers((label,), program)[0] >= -1:
            continue
        if len(program.classes) == limits.CLASSES:
            raise DataError(
                f"there are {len(labels):,} different labels, and a theory may have "
                f"{limits.CLASSES} classes; --label names another column, and --label '' none"
            )
        # Until all are known the classes are nameless, as a name would match labels too.
        program = replace(program, classes=(*program.classes, Class("", (label,))))
    kept = [each.labels[0] for each in program.classes]
    subject = _slug(column, "class") if column else "class"
    no, yes = ([label for label in kept if label.lower() in words] for words in (_NO, _YES))
    if len(no) == len(yes) == 1 and len(kept) == 2:
        pair = (f"not-{subject}", subject) if column else ("negative", "positive")
        return Class(names.new(pair[0]), (*no,)), Class(names.new(pair[1]), (*yes,))
    wanted = (_slug(label, subject) if re.search(r"[^\W_]", label) else "other" for label in kept)
    return tuple(Class(names.new(name), (label,)) for name, label in zip(wanted, kept, strict=True))


def _options(
    found: Survey, inputs: Mapping[str, Input], classes: Sequence[Class], given: Mapping[str, Any]
) -> tuple[str, ...]:
    options = []
    headers = [each.name for each in found.inputs]
    for header, each in inputs.items():
        if header == SEQUENCE and len(headers) == 1:
            named = given.get("columns", {}).get(SEQUENCE)
            options += ["--column", f"{each.name}={named}"] if named else []
            continue
        try:
            matches = headers[find_input(each, headers, None, "")] == header
        except DataError:
            matches = False
        options += [] if matches else ["--column", f"{each.name}={header}"]
    label = given.get("label") or found.guessed_label
    if label and _slug(label, "") not in (each.name for each in classes):
        options += ["--label", label]
    options += ["--group", found.group] if found.group else []
    for name in ("labels", "format", "delimiter", "decimal"):
        if given.get(name):
            options += ["--data-format" if name == "format" else f"--{name}", str(given[name])]
    for name in ("encoding", "sheet", "header_row", "empty_rows", "totals", "dots", *TIME_OPTIONS):
        options += [f"--{name.replace('_', '-')}", str(given[name])] if given.get(name) else []
    return (*options, *(word for code in given.get("missing", ()) for word in ("--missing", code)))


def _example(program: Program, sample: Batch, names: _Names) -> list[str]:
    """A rule that shows the syntax, for data with no labels."""
    first, *_ = [each for each in program.inputs if not each.is_time] or program.inputs
    name, cells = first.name, sample.columns[first.name]
    if first.is_time:
        return [f"{names.new('night')} :- hour({name}) < 6."]
    if isinstance(cells, Numbers) and (spans := spans_of_time(program, sample)):
        usual, spread, unusual = map(names.new, ("usual", "spread", "unusual"))
        return [
            f"value {usual} = mean(within {spans[1]}: {name}).",
            f"value {spread} = std(within {spans[1]}: {name}).",
            "",
            f"{unusual} :- abs({name} - {usual}) > 3 * {spread}.",
        ]
    if isinstance(cells, Numbers):
        return [f"{names.new('rises')} :- {name} > {name}@-1."]
    symbol = cells.vocabulary[int(np.bincount(cells.codes).argmax())]
    commonest = symbol_text(symbol) if is_writable(symbol) else "A"
    return [f"{names.new('repeats')} :- {name} = {commonest}, {name}@-1 = {commonest}."]


def _class_lines(
    program: Program, sample: Batch, among: Sequence[Subject], names: _Names
) -> Iterator[str]:
    targets = observed(sample, program)
    assert targets is not None
    labelled = targets >= 0
    counts = np.bincount(targets[labelled], minlength=len(program.classes))
    yield ""
    for each, size in zip(program.classes, counts.tolist(), strict=True):
        share = size / max(labelled.sum(), 1)
        yield f"class {each.name} = {_label(each.labels[0])}. % {share:.1%} of the labels"
    yield f"default {program.classes[0].name}. % the label where no class holds"
    yield ""
    yield "% Each rule is the one condition that best finds its class in the data. A condition can"
    spans = spans_of_time(program, sample)
    window = f"mean(within {spans[0]}: x)" if spans else "mean(k in -5..0: x@k)"
    yield f"% also read the position before, `x@-1`, or a window, `{window}`."
    defined: dict[str, str] = {}
    for number, each in enumerate(program.classes[1:], 1):
        yield ""
        if (rule := proposal(among, targets == number, labelled)) is None:
            yield f"% No one condition finds `{each.name}`. Write its rules here."
            continue
        yield (
            f"% This finds {rule.recall:.0%} of the labels `{each.name}`, "
            f"and {rule.precision:.0%} of what it finds is right."
        )
        name, _, formula = rule.subject
        if formula and formula not in defined:
            defined[formula] = names.new(name)
            yield f"value {defined[formula]} = {formula}."
        name = defined.get(formula, name)
        body = f"not missing({name})" if rule.test == KNOWN else f"{name} {rule.test}"
        if rule.cutoff is not None:
            yield f"const {(cutoff := names.new(f'{each.name}-cutoff'))} = {rule.cutoff:f}."
            body += f" {cutoff}"
        yield f"{each.name} :- {body}."


def _label(text: str) -> str:
    return text if re.fullmatch("0|[1-9][0-9]{0,8}", text) else symbol_text(text)
