"""Raw text: a record for each sentence or each line, and each token's place in the text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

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


class _Sentences:
    """Takes whole lines, and keeps the tokens of a sentence that may yet go on."""

    def __init__(self, by_line: bool) -> None:
        self._by_line, self._read, self._feeds = by_line, 0, 0
        """The characters so far, and the line ends since the last token."""
        self._words, self._places, self._ends = list[str](), list[tuple[int, int]](), list[int]()
        self._has_stopped = False

    def _end(self) -> None:
        if len(self._words) > (self._ends[-1] if self._ends else 0):
            self._ends.append(len(self._words))

    def add(self, text: str, is_last: bool = False) -> Batch:
        """The records that this text completes."""
        words, places, at, enough = self._words, self._places, 0, 1 if self._by_line else 2
        for token in tokeniser(text).finditer(text):
            word, (start, end) = token[0], token.span()
            touches = 0 < at == start and word in _CLOSERS
            if self._feeds + text.count("\n", at, start) >= enough or (
                self._has_stopped and not (touches or word[0].islower() or self._is_stop(word))
            ):
                self._end()
            self._has_stopped = self._is_stop(word) or (self._has_stopped and touches)
            words.append(word)
            places.append((self._read + start, self._read + end))
            at, self._feeds = end, 0
        self._read, self._feeds = self._read + len(text), self._feeds + text.count("\n", at)
        if is_last or self._feeds >= enough:
            self._end()
        offsets, self._ends = np.array([0, *self._ends], np.int64), []
        done = int(offsets[-1])
        characters = np.array(places[:done], np.int64).reshape(-1, 2)
        batch = Batch(offsets, {"word": Symbols.of(words[:done])}, characters=characters)
        del words[:done], places[:done]
        return batch

    def _is_stop(self, word: str) -> bool:
        return not (self._by_line or word[0].isalnum()) and bool(_STOPS.fullmatch(word))


def tokenise(text: str | Iterable[str], *, by_line: bool = False) -> Batch:
    """Raw text as records, which `predict` takes. Each token keeps its place in its text.

    text: a string, which gives a record for each sentence; or several, which give one each.
    by_line: a record for each line of the string instead.
    """
    if isinstance(text, str):
        return _Sentences(by_line).add(text, is_last=True)
    found = [list(tokeniser(each).finditer(each)) for each in text]
    places = np.array([token.span() for each in found for token in each], np.int64).reshape(-1, 2)
    words = Symbols.of(token[0] for each in found for token in each)
    return Batch(offsets_of(map(len, found)), {"word": words}, characters=places)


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
