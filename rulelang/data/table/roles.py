"""Decides what each column of a table is for: an input, the labels, the records' names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from rulelang.data.batch import SEQUENCE
from rulelang.data.labels import class_numbers, run_along
from rulelang.data.read_options import Options
from rulelang.data.sequences import listed, quoted
from rulelang.errors import DataError, did_you_mean
from rulelang.program import Input

SEQUENCE_NAMES = (
    *("sequence", "seq", "sequences", "seqs", "aaseq", "aasequence", "proteinsequence"),
    *("proteinseq", "dnasequence", "dnaseq", "aminoacidsequence", "aminoacids", "residues"),
    *("input", "peptide", "protein", "dna", "rna", "aa"),
)
RECORD_NAMES = (
    *("id", "name", "record", "identifier", "accession", "entry", "header", "seqid"),
    *("sequenceid", "proteinid", "chainid", "pdbid", "pdb"),
)
_PLAIN_LABEL_NAMES = ("label", "labels", "class", "target", "expected", "observed")
_THREE_STATES = ("ss3", "sst3", "q3", "dssp3")
_EIGHT_STATES = ("ss8", "sst8", "q8", "dssp8")
_STRUCTURE_NAMES = ("ss", "structure", "secondarystructure", "secstr", "dssp")
LABEL_NAMES = (*_PLAIN_LABEL_NAMES, *_STRUCTURE_NAMES, *_THREE_STATES, *_EIGHT_STATES)

_TOKEN_NAMES = {"word", "words", "token", "tokens", "tok", "form", "lemma"}
_ENTITY_NAMES = ("tag", "tags", "ne", "ner", "nertag", "nertags")
TAG_NAMES = {
    *_TOKEN_NAMES,
    *_ENTITY_NAMES,
    *_PLAIN_LABEL_NAMES,
    "pos",
    "upos",
    "xpos",
    "chunk",
    "bio",
}
"""What the columns of a table of words are called."""
_SENTENCE_NAMES = [a + b for a in ("sent", "sentence") for b in ("", "id", "idx", "no", "num")]
TIME = re.compile(
    r"(?i)time|hour|clock|date|datum|zeit|heure|tijd|czas|\b(t|ts|day|h?ora|tid|step|index|year)\b"
)
UNIT = re.compile(
    r"[(\[].*[)\]]|(?![-+]?[\d.,]+ ?[%\u00b0]).*[%\u00b0\u00b5\u03bc\uffff].*|"
    r"\w+/\w+(?<![Nn]/[Aa])|"
    r"[kmnu]?(?:[gmslLVAWJN]|Pa|Hz|bar|mol|Wh)|[CFKh]|cm|min|sec|hPa|dB|rpm|pp[mb]|lux|lx|bp|aa|"
    r"(?i:deg(?:rees?)?[ _.]*[CFK]?|(?:degrees? )?(?:celsius|fahrenheit|kelvin)|percent|units?|psi|"
    r"seconds|minutes|hours|volts|avg|smp|hh:mm.*|(?:yy|dd|mm)+[-./].*)"
)

Sample = Callable[[int], Iterable[str]]
"""The cells of a column, by its index. On a pipe each is waited for, so take few."""


@dataclass(frozen=True)
class Roles:
    """Columns are given by index."""

    inputs: dict[str, int]
    label: int | None
    name: int | None
    """The column that names a row's record."""
    per_record: bool = False
    """Whether a row is a whole record, whose cells are sequences, or else one position."""
    one_label: bool = False
    """Whether such a row's label is the whole record's."""

    @property
    def used(self) -> list[int]:
        return sorted(
            {at for at in (*self.inputs.values(), self.label, self.name) if at is not None}
        ) or [0]


def name_key(name: str) -> str:
    """What a column's name is in any letter case, and whatever parts its words."""
    return re.sub(r"[\W_]+", "", name.casefold())


def keys_of(cells: Iterable[str]) -> set[str]:
    """The names that the cells of a header may stand for."""
    return {same(cell) for cell in cells if len(cell) < 500 for same in (name_key, _without_unit)}


def reads_tokens(options: Options) -> bool:
    """Whether the theory reads the words of a text."""
    return any(name_key(each.name) in _TOKEN_NAMES for each in options.inputs or ())


def has_tokens(names: Iterable[str], options: Options) -> bool:
    return reads_tokens(options) or bool(keys_of(names) & _TOKEN_NAMES)


def expected_keys(options: Options) -> set[str]:
    """The names that mark a row as the header."""
    inputs = options.inputs or ()
    names = [each.name for each in inputs]
    names += [*options.columns.values(), options.group or "", options.label or ""]
    if reads_tokens(options):
        names += _TOKEN_NAMES
    elif len(inputs) < 2 and all(each.kind != "number" for each in inputs):
        names += [*SEQUENCE_NAMES, *(() if inputs else ("time", "timestamp", "datetime"))]
    return {name_key(name) for name in names if not name.isdigit()} - {""}


def is_sequence(cell: str, least: int = 1) -> bool:
    return len(cell) >= least and bool(
        re.fullmatch(r"[A-Za-z*.\-]*[A-Za-z][A-Za-z*.\-]*", cell[:200])
    )


def assign(names: Sequence[str], sample: Sample, options: Options, header: str) -> Roles:
    """`header` is the place of the names, for messages."""
    return _Table(names, sample, options, header).roles()


def find_input(wanted: Input, names: Sequence[str], given: str | None, header: str) -> int:
    table = _Table(names, lambda _: (), Options(), header)
    found = table.named(given, "--column") if given else table.own(wanted, {})
    if found is None:
        raise table.absent(wanted)
    return found


def find_label(names: Sequence[str], sample: Sample, options: Options, header: str) -> int | None:
    table = _Table(names, sample, options, header)
    if options.label is None:
        return table.label(list(range(len(names))), per_record=False)
    return table.named(options.label, "--label") if options.label else None


@dataclass(frozen=True)
class _Table:
    names: Sequence[str]
    sample: Sample
    options: Options
    header: str

    def roles(self) -> Roles:
        options = self.options
        group = self.named(options.group, "--group") if options.group else None
        label = self.named(options.label, "--label") if options.label else None
        inputs, per_record = self.inputs({group, label})
        if options.group is None and reads_tokens(options):
            others = (at for at in range(len(self.names)) if at not in inputs.values())
            group = next(iter(self.matching(_SENTENCE_NAMES, others)), None)
        free = [at for at in range(len(self.names)) if at not in {*inputs.values(), group, label}]
        if options.label is None and options.labels is None:
            label = self.label(free, per_record)
        if not per_record:
            if options.inputs is None:
                inputs = self.all_columns(at for at in free if at != label) | inputs
            if group is None and (record := self.matching(["record"], free)):
                options.notes(
                    f"{self.header}: all rows are one record; to part them by the column "
                    f"{quoted(self.names[record[0]])}, give --group"
                )
            return Roles(inputs, label, group)
        name = self.record_name([at for at in free if at != label]) if group is None else group
        one_label = label is not None and self.is_one_label(label, next(iter(inputs.values())))
        return Roles(inputs, label, name, per_record=True, one_label=one_label)

    def inputs(self, taken: set[int | None]) -> tuple[dict[str, int], bool]:
        """Each input's column, and whether its cells are whole sequences."""
        wanted = self.options.inputs
        given = {
            name: self.named(header, "--column") for name, header in self.options.columns.items()
        }
        if wanted is None:
            if given:
                return given, SEQUENCE in given
            found = self.sequence(taken, certain=False)
            if found is None or (self.options.group and not self.is_long(found)):
                return {}, False
            return {SEQUENCE: found}, True
        known = {name_key(each.name): each.name for each in wanted}
        for name in given:
            if name_key(name) not in known:
                hint = did_you_mean(name, known.values()) or f"it has {listed(known.values())}"
                raise DataError(f"--column: the theory has no input `{name}`; {hint}")
        given = {known[name_key(name)]: at for name, at in given.items()}
        columns = {each.name: given.get(each.name, self.own(each, given)) for each in wanted}
        first = wanted[0] if wanted else None
        if first and len(wanted) == 1 and columns[first.name] is None and first.kind != "number":
            found = self.sequence(taken, certain=True)
            if found is not None:
                return {first.name: found}, not self.options.group or self.is_long(found)
        inputs = {}
        for each in wanted:
            if (at := columns[each.name]) is None:
                raise self.absent(each)
            inputs[each.name] = at
        spelt = all(each.vocabulary and max(map(len, each.vocabulary)) == 1 for each in wanted)
        return inputs, bool(inputs) and spelt and all(map(self.is_long, inputs.values()))

    def own(self, wanted: Input, given: dict[str, int]) -> int | None:
        alike = ("word", "token", "words", "tokens", "form")
        names = (wanted.name, *alike * (name_key(wanted.name) in alike)) * (
            wanted.name not in given
        )
        found = (self.find(name, f"--column {wanted.name}=") for name in names)
        return next((at for at in found if at is not None), None)

    def find(self, name: str, option: str) -> int | None:
        """The column of this name: as written, else in any letter case, else less its `(unit)`."""
        for same in (str.strip, name_key, _without_unit):
            found = [at for at, each in enumerate(self.names) if same(each) == same(name) != ""]
            if len(found) > 1:
                raise self.ambiguous(f"`{name}`", found, f"{option}{found[0] + 1}")
            if found:
                return found[0]
        return None

    def named(self, name: str, option: str) -> int:
        at = self.find(name, f"{option} {'INPUT=' if option == '--column' else ''}")
        if at is None and name.isdecimal() and 0 < int(name[:9]) <= len(self.names):
            return int(name) - 1
        if at is None:
            raise DataError(f"{self.header}: {option} names no column: `{name}`; {self.hint(name)}")
        return at

    def sequence(self, taken: set[int | None], certain: bool) -> int | None:
        """The column with a usual name for sequences. A counter named `seq` is not one."""
        free = [at for at in range(len(self.names)) if at not in taken]
        named = self.matching(SEQUENCE_NAMES, free) or [
            at for at in free if re.search(r"(?i)(?<![a-z])seq(uence)?$", self.names[at])
        ]
        cells = {at: "".join(self.first_cell(at).split()) for at in named}
        found = [at for at, cell in cells.items() if is_sequence(cell) or not cell]
        if not certain:  # nor is a short word under a name such as `input`
            are_words = (at for at in found if re.fullmatch(r"[A-Z]?[a-z]{1,10}", cells[at]))
            found = sorted(
                {*found} - {at for at in are_words if "seq" not in self.names[at].lower()}
            )
        found = found or named * certain
        plain = [at for at in found if name_key(self.names[at]).startswith("seq")]
        if len(found := plain or found) > 1:
            name = self.options.inputs[0].name if self.options.inputs else SEQUENCE
            raise self.ambiguous("the sequence", found, f"--column {name}={found[0] + 1}")
        return found[0] if found else None

    def label(self, free: list[int], per_record: bool) -> int | None:
        theory = self.options.theory
        if theory and not theory.program.classes:
            return None
        found = self.matching(LABEL_NAMES, free)
        if self.matching(_THREE_STATES, found):
            found = [at for at in found if at not in self.matching(_EIGHT_STATES, found)]
        if theory and len(found) != 1:
            named = [theory.name, *(each.name for each in theory.program.classes), *_ENTITY_NAMES]
            alike = found or self.matching(map(name_key, named), free)
            found = [at for at in alike if self.count_labels(at, per_record, 1)] or found
            takes_all = any(each.takes_others for each in theory.program.classes)
            if not found and self.options.seeks_labels and not takes_all:
                free = [at for at in free if not TIME.search(self.names[at])]
                found = [at for at in free if self.count_labels(at, per_record) > 1]
                if len(found) != 1:
                    return None
                self.options.notes(
                    f"{self.header}: taking the column {quoted(self.names[found[0]])} as the "
                    "observed labels; --label names another, and --label '' none"
                )
        if len(found) > 1:
            raise self.ambiguous("the labels", found, f"--label {found[0] + 1}")
        return found[0] if found else None

    def first_cell(self, at: int) -> str:
        return next(filter(None, self.sample(at)), "")

    def count_labels(self, at: int, per_record: bool, cells: int | None = None) -> int:
        """How many different labels are in so many cells of a column. 0 if anything else is."""
        assert self.options.theory is not None
        program, seen = self.options.theory.program, set[str]()
        along = per_record and program.anchor is None
        for cell in islice(filter(None, self.sample(at)), cells):
            if new := (set(cell) - {" "} if along else {cell}) - seen:
                if class_numbers(tuple(new), program).min() < -1:
                    return 0
                seen |= new
        return len(seen)

    def is_one_label(self, label: int, sequence: int) -> bool:
        theory = self.options.theory
        if theory and theory.program.anchor is None:
            return False
        rows = zip(self.sample(label), map(len, self.sample(sequence)), strict=False)
        cell, length = next((row for row in rows if row[0] not in ("", "?", "NA")), ("", 0))
        if theory:
            return not run_along([cell], [length], theory.program)
        plain = self.options.label or name_key(self.names[label]) in ("label", "class", "target")
        like_structure = re.fullmatch(r"[HECGIBTSLP_\-]{3,}|[hec_]{3,}", cell)
        return bool(plain) and not like_structure and len(cell) != length

    def record_name(self, free: list[int]) -> int | None:
        for key in RECORD_NAMES:
            if found := self.matching([key], free):
                return found[0]
        row_names = free[:1] == [0] and not self.names[0]
        return 0 if row_names and not self.first_cell(0).isdigit() else None

    def all_columns(self, columns: Iterable[int]) -> dict[str, int]:
        found: dict[str, int] = {}
        for at in columns:
            if name := self.names[at]:
                if name in found:
                    raise self.ambiguous(f"`{name}`", [found[name], at], "a theory and --column")
                found[name] = at
        return found

    def is_long(self, at: int) -> bool:
        """Whether the column's cells are sequences, not single symbols."""
        return len(self.first_cell(at)) > 1

    def matching(self, keys: Iterable[str], columns: Iterable[int]) -> list[int]:
        known = set(keys)
        return [at for at in columns if name_key(self.names[at]) in known]

    def absent(self, wanted: Input) -> DataError:
        return DataError(
            f"{self.header}: no column for the input `{wanted.name}`; {self.hint(wanted.name)} "
            f"Name one with --column {wanted.name}=HEADER"
        )

    def hint(self, name: str) -> str:
        names = {each.lower(): each for each in self.names if each}
        near = did_you_mean(name.lower(), names)
        for lower, written in names.items():
            near = near.replace(f"`{lower}`", quoted(written))
        return near or f"the columns are {listed(names.values())}."

    def ambiguous(self, what: str, found: list[int], example: str) -> DataError:
        columns = " or ".join(f"column {at + 1} ({quoted(self.names[at])})" for at in found[:5])
        return DataError(f"{self.header}: {what} could be {columns}; choose with {example}")


def _without_unit(name: str) -> str:
    """`Temp (C)` and `Temp, °C (probe 1)` are both `temp`."""
    name = re.sub(r"[(\[].*[)\]]\s*$", "", name, flags=re.DOTALL).strip()
    parts = re.fullmatch(r"(.*?\S) *(?:, +|[ /]+(?=[%\u00b0\uffff]))(\S+)", name)
    return name_key(parts[1] if parts and UNIT.fullmatch(parts[2]) else name)
