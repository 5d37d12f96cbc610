"""Sequences written as text, turned into symbols: the one place where they are cleaned."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import SEQUENCE, Batch, Place, Symbols, Texts, code_type, offsets_of
from rulelang.data.read_options import Notes
from rulelang.errors import DataError, counted
from rulelang.program import Input
from rulelang.program.alphabets import ALPHABETS, LETTERS

LABELS = Input("labels", "symbol")
"""The input that a FASTA file of labels is read into."""

STOP = LETTERS.index("*")
_BLANK, _GAP, _FOREIGN = -1, -2, -3
GAPS = "-.~\u2013\u2014"
_INVISIBLE = "\u00ad\u200b\ufeff"
_COMMENTS = ";#!/"
_RESIDUE = b"(?:Ala|Arg|As[np]|Cys|Gl[nuy]|His|Ile|Leu|Lys|Met|Phe|Pro|Ser|Thr|Trp|Tyr|Val)"
THREE_LETTER = re.compile(
    rb"[\s\d]*+(?:(?:%s[-\s]*+){3}|(?i:(?:%s[- \t]++){2}%s\b))" % ((_RESIDUE,) * 3)
)
"""The start of `MetLysVal` or `MET LYS VAL`, whose every letter would pass for a residue."""


def sequence_input(inputs: Sequence[Input] | None, source: str = "") -> Input | None:
    """The input that a plain sequence feeds."""
    if not inputs:
        return None
    if len(inputs) > 1 or inputs[0].kind == "number":
        names = ", ".join(f"`{wanted.name}`" for wanted in inputs)
        raise DataError(
            f"{source or 'the data'}: this is one sequence of symbols, but the theory reads "
            f"{names}; give a table with a column for each input"
        )
    return inputs[0]


class Spelling:
    """How the characters of one source become the symbols of an input, or of no theory yet."""

    def __init__(self, target: Input | None, dots: str | None = None) -> None:
        self.target = target
        self.letters = target is None or target.kind in ALPHABETS
        self.vocabulary = LETTERS if target is None else target.vocabulary
        self.words = any(len(symbol) != 1 for symbol in self.vocabulary)
        self.words |= target is not None and target.has_words
        """Whether symbols are several characters long, and so have spaces between them."""
        marks = [mark for mark in _COMMENTS if not any(s[:1] == mark for s in self.vocabulary)]
        self.comments = "".join(marks if self.vocabulary or target is LABELS else ()).encode()
        """The characters that start a comment line. `//` ends a record pasted from GenBank."""
        self.gaps = self.unknowns = 0
        self._codes = symbol_codes(self.vocabulary)
        if dots == "stop" and self.letters:
            self._codes["."] = STOP
        self._dots = _Dots() if self.letters and not dots else None
        self._held_stop = False

    def spell(self, batch: Batch, text: NDArray[np.uint8]) -> Batch:
        """Gives the batch its sequence. The offsets that come in count the bytes of `text`."""
        if self.words:
            return self._spell_words(batch, text)
        offsets = batch.offsets
        if self._dots:
            self._dots.measure(batch)
        first = text[: min(offsets[1], 40)].tobytes() if self.letters and len(batch) else b""
        if THREE_LETTER.match(first):
            raise DataError(
                f"{batch.record_place(0)} is written in three-letter codes; "
                "write one letter for each residue"
            )
        if self._held_stop:
            text = np.concatenate([np.frombuffer(b"*", np.uint8), text])
            offsets, self._held_stop = np.append(0, offsets[1:] + 1), False
        codes = _letter_codes(text) if self.letters else None
        if codes is not None and codes.max(initial=0) < STOP:
            return replace(batch, offsets=offsets, columns={SEQUENCE: Symbols(codes, LETTERS)})
        points, offsets = code_points(text, offsets)
        if not self.vocabulary:
            symbols, offsets = _without(points, offsets, np.flatnonzero(points == ord("\n")))
            return replace(batch, offsets=offsets, columns={SEQUENCE: characters(symbols)})
        if codes is not None and points is not text:
            codes = _letter_codes(points)
        return self._clean(replace(batch, offsets=offsets), points, codes)

    def check(self) -> None:
        """Called at the source's end, when it is known whether it was an alignment."""
        if self._dots:
            self._dots.check()

    def report(self, notes: Notes, source: str) -> None:
        self.check()
        prefix = f"{source}: " if source else ""
        if self.gaps:
            notes(f"{prefix}dropped {counted(self.gaps, 'alignment gap')}")
        if self.unknowns:
            notes(f"{prefix}kept {counted(self.unknowns, 'inner stop')} (`*`) as unknown")

    def _clean(
        self, batch: Batch, points: NDArray[np.integer], codes: NDArray[np.integer] | None
    ) -> Batch:
        if codes is not None:  # only the few that are not letters are looked up
            odd = np.flatnonzero(codes >= STOP)
            meanings = self._meanings(points[odd])
            codes[odd] = meanings
            dropped, kinds, stops = odd[meanings < 0], meanings[meanings < 0], odd[meanings == STOP]
        else:
            codes = self._meanings(points)
            dropped = np.flatnonzero(codes < 0)
            kinds, stops = codes[dropped], dropped[:0]
        offsets = batch.offsets - np.searchsorted(dropped, batch.offsets)
        if (foreign := kinds == _FOREIGN).any():
            first = int(foreign.argmax())
            place = replace(
                batch, offsets=batch.offsets - np.searchsorted(dropped[:first], batch.offsets)
            )
            at = int(dropped[first])
            raise foreign_symbol(place.place(at - first), chr(points[at]), self.target)
        self.gaps += len(gaps := dropped[kinds == _GAP])
        if self._dots and len(gaps):
            blanks = dropped[kinds == _BLANK]
            solid = replace(batch, offsets=batch.offsets - np.searchsorted(blanks, batch.offsets))
            self._dots.see(solid, gaps - np.searchsorted(blanks, gaps), points[gaps] == ord("."))
        if len(stops):
            after = stops + 1 - np.searchsorted(dropped, stops)
            final = stops[offsets[np.searchsorted(offsets, after)] == after]
            # Whether a stop at the end of a block is the record's last shows in a later block.
            self._held_stop = batch.unfinished and bool((final >= batch.offsets[-2]).any())
            self.unknowns += len(stops) - len(final)
            dropped = np.sort(np.append(dropped, final))
        narrow = codes.astype(code_type(len(self.vocabulary)), copy=False)
        kept, offsets = _without(narrow, batch.offsets, dropped)
        return replace(batch, offsets=offsets, columns={SEQUENCE: Symbols(kept, self.vocabulary)})

    def _meanings(self, points: NDArray[np.integer]) -> NDArray[np.int32]:
        written = characters(points)
        meanings = np.array([self._meaning(each) for each in written.vocabulary], np.int32)
        return meanings.take(written.codes)

    def _meaning(self, character: str) -> int:
        if character in self._codes:
            return self._codes[character]
        if character.isspace() or character in _INVISIBLE:
            return _BLANK
        if character in "0123456789" and not any(map(str.isdigit, self.vocabulary)):
            return _BLANK
        return _GAP if character in GAPS else _FOREIGN

    def _spell_words(self, batch: Batch, text: NDArray[np.uint8]) -> Batch:
        assert self.target is not None
        commas = not self.vocabulary or any("," in symbol for symbol in self.vocabulary)
        word = re.compile(r"\S+" if commas else r"[^\s,]+")
        records = [word.findall(record) for record in Texts(text, batch.offsets).tolist()]
        batch = replace(batch, offsets=offsets_of(map(len, records)))
        written = Symbols.of(symbol for record in records for symbol in record)
        column = recoded(written, self.target, batch.place) if self.vocabulary else written
        return replace(batch, columns={SEQUENCE: column})


class _Dots:
    """A `.` is a gap in an alignment, but some programs translate a stop codon to one.

    An alignment shows itself by other gaps, or by two or more records that are all of one length.
    """

    def __init__(self) -> None:
        self._lengths: set[int] = set()
        self._records = self._open = 0
        self._has_dashes = False
        self._inner = self._last = ""
        """The record of the first dot that has a symbol after it, and of one that may yet."""

    def measure(self, batch: Batch) -> None:
        """The offsets count what is written, gaps included."""
        if self._last and len(batch):
            self._inner = self._inner or self._last * bool(batch.offsets[1])
            self._last *= len(batch) == 1 and batch.unfinished
        if len(self._lengths) < 2 and len(batch):
            lengths = batch.lengths
            lengths[0] += self._open
            self._open = int(lengths[-1]) * batch.unfinished
            if len(whole := lengths[: len(batch) - batch.unfinished]):
                self._lengths |= {int(whole.min()), int(whole.max())}
                self._records += len(whole)

    def see(self, written: Batch, gaps: NDArray[np.int64], are_dots: NDArray[np.bool_]) -> None:
        """`gaps` are places in the block as it is `written`."""
        self._has_dashes |= not are_dots.all()
        if self._has_dashes or self._inner:
            return
        records = np.searchsorted(written.offsets, gaps, "right") - 1
        inner = gaps + 1 < written.offsets[records + 1]
        if inner.any():
            self._inner = written.record_place(int(records[inner.argmax()]))
        elif written.unfinished and gaps[-1] + 1 == written.positions:
            self._last = written.record_place(len(written) - 1)

    def check(self) -> None:
        if self._inner and not (self._has_dashes or len(self._lengths) == 1 < self._records):
            raise DataError(
                f"{self._inner} has a `.`, which could be an alignment's gap or a stop; "
                "give --dots gap to drop it, or --dots stop to keep its place"
            )


def _letter_codes(points: NDArray[np.integer]) -> NDArray[np.integer]:
    """The code of a letter in either case. Any other character comes out as `STOP` or more."""
    codes = points | 32
    codes -= ord("a")
    return codes


def symbol_codes(vocabulary: Sequence[str]) -> dict[str, int]:
    """The code of each symbol, in the other letter case too where that is no symbol itself."""
    return {
        spelt(symbol): code
        for spelt in (str.lower, str.upper, str)
        for code, symbol in enumerate(vocabulary)
    }


def recoded(column: Symbols, target: Input, place: Place) -> Symbols:
    """The column in the vocabulary of an input with a closed alphabet."""
    known = symbol_codes(target.vocabulary)
    if target.kind in ALPHABETS:
        known[""] = STOP
    meanings = np.array([known.get(symbol, -1) for symbol in column.vocabulary], np.int32)
    if (meanings < 0).any() and (foreign := (meanings < 0)[column.codes]).any():
        at = int(foreign.argmax())
        raise foreign_symbol(place(at), column.vocabulary[column.codes[at]], target)
    codes = meanings.astype(code_type(len(target.vocabulary))).take(column.codes)
    return Symbols(codes, target.vocabulary)


def foreign_symbol(place: str, symbol: str, target: Input | None) -> DataError:
    shown = quoted(symbol) if symbol else "an empty cell"
    if target is None:
        return DataError(f"{place}: {shown} is not a residue or a base")
    alphabet = target.kind if target.kind in ALPHABETS else listed(target.alphabet)
    return DataError(f"{place}: {shown} is not in the alphabet of `{target.name}` ({alphabet})")


def code_points(
    text: NDArray[np.uint8], offsets: NDArray[np.int64]
) -> tuple[NDArray[np.integer], NDArray[np.int64]]:
    """UTF-8 as one number for each character, with offsets that count characters."""
    if not len(text) or text.max() < 128:
        return text, offsets
    points = np.frombuffer(text.tobytes().decode().encode("utf-32-le"), "<u4")
    return points, offsets - np.searchsorted(np.flatnonzero(text & 0xC0 == 0x80), offsets)


def characters(points: NDArray[np.integer]) -> Symbols:
    """Code points as symbols, with those that occur as the vocabulary."""
    if points.dtype == np.uint8:
        text = points.tobytes()
        possible = range(points.min(initial=128), int(points.max(initial=0)) + 1)
        present = bytes(point for point in possible if point in text)
        codes = text.translate(bytes.maketrans(present, bytes(range(len(present)))))
        return Symbols(np.frombuffer(codes, np.uint8), tuple(present.decode()))
    distinct, inverse = np.unique(points, return_inverse=True)
    return Symbols(inverse.astype(code_type(len(distinct))), tuple(map(chr, distinct.tolist())))


def _without(
    values: NDArray[np.integer], offsets: NDArray[np.int64], dropped: NDArray[np.int64]
) -> tuple[NDArray[np.integer], NDArray[np.int64]]:
    if not len(dropped):
        return values, offsets
    offsets = offsets - np.searchsorted(dropped, offsets)
    if values.dtype != np.uint8 or 64 * len(dropped) > len(values):
        return np.delete(values, dropped), offsets
    runs = np.append(0, dropped + 1), np.append(dropped, len(values))
    return Texts.between(values.view(np.uint8), *runs).data, offsets


def quoted(text: str) -> str:
    """Text from a file as a message shows it: short, and with no control character."""
    shown = text if len(text) <= 40 else text[:37] + "..."
    return f"`{shown}`" if shown.isprintable() else ascii(shown)


def listed(names: Iterable[str], most: int = 12) -> str:
    shown = [quoted(name) for name in names]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")
