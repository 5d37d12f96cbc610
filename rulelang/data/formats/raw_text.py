"""Raw text: a record for each sentence or each line, and each token's place in the text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from rulelang.data.batch import Batch, Symbols, Texts, offsets_of
from rulelang.data.text_input import TextInput
from rulelang.errors import DataError
from rulelang.program import Input
from rulelang.program.tokens import tokeniser

TEXT_FORMATS = ("text", "text-lines")
_STOPS = re.compile(r"[.!?\u2026\u3002\uff01\uff1f\u0964]+")
_SENTENCE = re.compile(r"(?!\S*[,;]\S).*[^\W_][.!?][\"')\u2019\u201d]?\s*")
"""A line that ends in a stop, and does not start with the cells of a table."""
_CLOSERS = frozenset("\"')]\u2019\u201d\u00bb")


def _tokens(text: str) -> tuple[list[str], NDArray[np.int64], list[str]]:
    """The tokens, each one's start and end, and the gaps before, between and after them."""
    parts = tokeniser(text).split(text)
    return parts[1::2], offsets_of(map(len, parts))[1:-1].reshape(-1, 2), parts[::2]


class _Sentences:
    """Takes whole lines, and keeps the tokens of a sentence that may yet go on."""

    def __init__(self, by_line: bool) -> None:
        self._by_line, self._read, self._feeds = by_line, 0, 0
        """The characters so far, and the line ends since the last token."""
        self._open = list[tuple[Symbols, NDArray[np.int64]]]()
        self._has_stopped = False

    def add(self, text: str, is_last: bool = False) -> Batch:
        """The records that this text completes."""
        tokens, places, gaps = _tokens(text)
        words, places = Symbols.of(tokens), places + self._read
        feeds = np.fromiter(map(str.count, gaps, repeat("\n")), np.int64)
        feeds[0] += self._feeds
        self._read, self._feeds = self._read + len(text), int(feeds[-1])
        parts_here = feeds >= (1 if self._by_line else 2)
        parts_here[-1] |= is_last
        if tokens and not self._by_line:
            parts_here[:-1] |= self._after_stops(words, places)
        ends = np.flatnonzero(parts_here)
        cut, done = 0, []
        if len(ends):
            cut, done, self._open = int(ends[-1]), self._open, []
        if cut < len(tokens):
            self._open.append((Symbols.of(tokens[cut:]), places[cut:]))
        ends += sum(len(each) for each, _ in done)
        done.append((words[:cut], places[:cut]))
        column = Symbols.concat([each for each, _ in done])
        characters = np.concatenate([each for _, each in done])
        return Batch(np.union1d([0], ends), {"word": column}, characters=characters)

    def _after_stops(self, words: Symbols, places: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Whether each token starts a sentence, after a stop and the closers that touch it."""
        kinds = [
            (bool(_STOPS.fullmatch(x)), x in _CLOSERS, x[0].islower()) for x in words.vocabulary
        ]
        is_stop, touches, is_lower = np.array(kinds)[words.codes].T
        touches &= np.r_[False, places[1:, 0] == places[:-1, 1]]
        untouched = np.maximum.accumulate(np.where(touches, 0, np.arange(len(words))))
        has_stopped = np.r_[self._has_stopped, is_stop[untouched]]
        self._has_stopped = bool(has_stopped[-1])
        return np.asarray(has_stopped[:-1] & ~(touches | is_lower | is_stop))


def tokenise(text: str | Iterable[str], *, by_line: bool = False) -> Batch:
    """Raw text as records, which `predict` takes. Each token keeps its place in its text.

    text: a string, which gives a record for each sentence; or several, which give one each.
    by_line: a record for each line of the string instead.
    """
    if isinstance(text, str):
        return _Sentences(by_line).add(text, is_last=True)
    found = [_tokens(each)[:2] for each in text]
    places = np.concatenate([np.empty((0, 2), np.int64), *(each for _, each in found)])
    words = Symbols.of(chain.from_iterable(each for each, _ in found))
    return Batch(offsets_of(len(each) for each, _ in found), {"word": words}, characters=places)


def require_words(inputs: Sequence[Input], source: str) -> None:
    if [each.kind for each in inputs] != ["symbol"]:
        names = ", ".join(f"`{each.name}`" for each in inputs)
        raise DataError(
            f"{source}: raw text suits a theory with one `symbol` input, but this reads {names}; "
            "give a table or CoNLL columns with a column for each input"
        )


def read_text(stream: TextInput, by_line: bool) -> Iterator[Batch]:
    """A record's name is the file's and its number there."""
    sentences, count = _Sentences(by_line), 0

    def batches() -> Iterator[Batch]:
        yield from (sentences.add(piece.decode()) for piece in stream.lines())
        yield sentences.add("", is_last=True)

    for batch in filter(len, batches()):
        names = Texts.of(f"{stream.name}:{count + k + 1}" for k in range(len(batch)))
        yield replace(batch, headers=names, named=True, source=stream.name, first_record=count)
        count += len(batch)


def is_prose(lines: Sequence[str], inputs: Sequence[Input]) -> bool:
    """Whether a file's first lines are raw text, for a theory that reads words."""
    if not any(each.has_words or (each.kind, each.name) == ("symbol", "word") for each in inputs):
        return False
    if (
        not lines
        or lines[0].startswith(">")
        or 2 * sum("\t" in each for each in lines) > len(lines)
    ):
        return False
    delimiters = ({line.count(mark) for line in lines} for mark in ",;")
    sizes = [len(line.split()) for line in lines]
    if min(sizes) > 2 and all(map(_SENTENCE.fullmatch, lines)):
        return True
    if len(lines) > 2 and any(len(counts) == 1 and 0 not in counts for counts in delimiters):
        return False
    if len(lines) == 1:  # One line of tokens with spaces between them is a sequence.
        return sizes[0] > 2 and bool(re.search(r"[^\W\dA-Z]{3}[.,!?](\s|$)", lines[0]))
    is_ragged = max(Counter(sizes).values()) < 0.7 * len(lines)
    ends_in_tags = any(re.search(r"^-DOCSTART-|\s(O|[BI]-\S+)\s*$", line) for line in lines[:5])
    return is_ragged and max(sizes) > 4 and not ends_in_tags
