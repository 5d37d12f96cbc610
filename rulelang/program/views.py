"""Views of a word: its lower case, shape, prefix or suffix, or one of those of another."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rulelang.program import limits

VIEWS = {"lower": None, "shape": 2, "prefix": 0, "suffix": 0}
"""For each: None if it takes no length, 0 if it needs one, or else the length by default."""


class _Shapes(dict[int, str]):
    """For `str.translate`: a capital is X, any other letter x, and a digit d."""

    def __missing__(self, code: int) -> str:
        c = chr(code)
        self[code] = "d" if c.isdigit() else c if not c.isalpha() else "X" if c.isupper() else "x"
        return self[code]


_SHAPES = _Shapes()


def _shapes(words: Sequence[str], longest: int) -> list[str]:
    """Each run of one character is cut to the `longest`."""
    whole = "\0".join(words).translate(_SHAPES).split("\0")
    if len(whole) != len(words):
        whole = [word.translate(_SHAPES) for word in words]
    excess = re.compile(rf"((.)\2{{{longest - 1}}})\2+", re.S)
    cut = {shape: excess.sub(r"\1", shape) for shape in set(whole)}
    return list(map(cut.__getitem__, whole))


@dataclass(frozen=True)
class View:
    """`steps` are names of `VIEWS` with their lengths, innermost first. With none it is false."""

    steps: tuple[tuple[str, int], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.steps)

    def then(self, name: str, length: int = 0) -> View:
        return View((*self.steps, (name, length)))

    def of(self, word: str) -> str:
        return self.of_all((word,))[0] if self.steps else word

    def of_all(self, words: Sequence[str]) -> Sequence[str]:
        for name, length in self.steps:
            if name == "lower":
                words = list(map(str.lower, words))
            elif name == "shape":
                words = _shapes(words, length)
            elif name == "prefix":
                words = [word[:length] for word in words]
            else:
                words = [word[-length:] for word in words]
        return words

    def sample(self, seen: str) -> str:
        """A word that is likely to be seen so."""
        return seen.replace("d", "0") if any(name == "shape" for name, _ in self.steps) else seen

    def written(self, word: str) -> str:
        """As a rule says it, such as `suffix(lower(word), 3)`."""
        for name, length in self.steps:
            is_usual = length in (0, VIEWS[name])
            word = f"{name}({word})" if is_usual else f"{name}({word}, {length})"
        return word

    @classmethod
    def from_plain(cls, steps: Any) -> View:
        """From the `steps` in a file. Raises ValueError if they are unsound."""
        view = cls(tuple((name, length) for name, length in steps))
        for name, length in view.steps:
            lengths = range(1) if VIEWS[name] is None else range(1, limits.VIEW + 1)
            if type(length) is not int or length not in lengths:
                raise ValueError("a view's length cannot be right")
        return view


PLAIN = View()
LOWER = PLAIN.then("lower")
