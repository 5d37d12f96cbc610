"""Generated grammars, and what they mean, found by trying every derivation."""

import math
import random
from fractions import Fraction
from typing import NamedTuple

CLASSES = {"x": "X", "y": "Y", "z": "Z"}
PARTS = {"x": "x", "y": "y", "z": "z", "x1": "x", "y1": "y"}
SYMBOLS = "ABC"


class Path(NamedTuple):
    parts: tuple
    phrases: tuple
    """The phrases round each position."""
    score: Fraction

    @property
    def labels(self):
        return "".join(CLASSES[PARTS[part]] for part in self.parts)


class Grammar:
    """Items are tuples. A phrase uses later ones anywhere, and itself only as its last item."""

    def __init__(self, seed):
        self.random = choose = random.Random(seed)
        self.coarse = choose.random() < 0.3  # many ties
        names = ["record", "p", "q"][: choose.randint(1, 3)]
        self.phrases = {
            name: [self.rule(name, names[k + 1 :], n > 0) for n in range(choose.randint(1, 2))]
            for k, name in enumerate(names)
        }
        self.strengths = {part: self.amount() for part in PARTS if choose.random() < 0.8}
        self.barred = {part: choose.choice(SYMBOLS) for part in PARTS if choose.random() < 0.25}

    def number(self):
        return Fraction(
            self.random.randint(-1, 1) if self.coarse else self.random.randint(-200, 200),
            1 if self.coarse else 100,
        )

    def amount(self):
        """(constant, weight, symbol, offset, divisor)"""
        choose = self.random
        symbol, offset = choose.choice(SYMBOLS), choose.randint(-1, 1)
        return self.number(), self.number(), symbol, offset, choose.choice([1, 1, 1, 3])

    def earning(self):
        return self.amount() if self.random.random() < 0.4 else (self.number(), 0, "A", 0, 1)

    def rule(self, name, later, may_recur):
        body = self.item(later, 3)
        if may_recur and self.random.random() < 0.5:
            return "series", [("name", self.random.choice(list(PARTS))), body, ("name", name)]
        return body

    def item(self, later, depth, solid=False):
        """A `solid` item takes at least one position."""
        choose = self.random
        kind = choose.choice(["name", "series", "series", "or", "repeat", "repeat", "earn"])
        if solid:
            first = "name", choose.choice(list(PARTS))
            rest = self.item(later, depth - 1)
            return first if choose.random() < 0.5 else ("series", choose.sample([first, rest], 2))
        if depth <= 0 or kind == "name":
            return "name", choose.choice([*PARTS, *later, *later])
        if kind == "earn":
            return "earn", self.earning()
        if kind != "repeat":
            return kind, [self.item(later, depth - 1) for _ in range(choose.randint(2, 3))]
        weight = self.earning()
        counts = choose.choice(
            [
                *([(0, 1, None)], [(0, None, None)], [(1, None, None)], [(1, None, None)]),
                *([(2, 2, None)], [(1, 3, None)], [(2, None, weight)]),
                [(0, 1, weight), (3, None, self.earning())],
            ]
        )
        return "repeat", self.item(later, depth - 1, counts[-1][1] is None), counts

    def text(self, decode="best"):
        lines = ["input s : {A, B, C}.", f"decode {decode}.", "part x1 : x.", "part y1 : y."]
        lines += [f"class {name} = {label}." for name, label in CLASSES.items()]
        lines += [f"strength {part} = {_written(each)}." for part, each in self.strengths.items()]
        lines += [f"{part} :- not {symbol}." for part, symbol in self.barred.items()]
        for name, rules in self.phrases.items():
            lines += [f"{name} --> {_item_text(rule)}." for rule in rules]
        return "\n".join(lines) + "\n"

    def paths(self, record):
        """In the order in which Prolog would find them, with longer repeats first."""

        def earned(amount, at):
            constant, weight, symbol, offset, divisor = amount
            holds = 0 <= at + offset < len(record) and record[at + offset] == symbol
            return (constant + weight * holds) / divisor

        def go(item, path, inside):
            at = len(path.parts)
            match item:
                case "name", name if name in self.phrases:
                    for rule in self.phrases[name]:
                        use = set() if name in inside else {name, (name, at)}  # and where it began
                        yield from go(rule, path, inside | use)
                case "name", name:
                    if at < len(record) and self.barred.get(name) != record[at]:
                        gain = earned(self.strengths[name], at) if name in self.strengths else 0
                        yield Path((*path.parts, name), (*path.phrases, inside), path.score + gain)
                case "earn", amount:
                    yield path._replace(score=path.score + earned(amount, at))
                case "series", []:
                    yield path
                case "series", [first, *rest]:
                    for longer in go(first, path, inside):
                        yield from go(("series", rest), longer, inside)
                case "or", items:
                    for each in items:
                        yield from go(each, path, inside)
                case "repeat", inner, counts:
                    yield from repeat(inner, counts, 0, path, inside)

        def repeat(inner, counts, done, path, inside):
            if counts[-1][1] is None or done < counts[-1][1]:
                for longer in go(inner, path, inside):
                    yield from repeat(inner, counts, done + 1, longer, inside)
            for first, last, weight in counts:
                if first <= done and (last is None or done <= last):
                    yield from go(("earn", weight) if weight else ("series", []), path, inside)

        every = go(("name", "record"), Path((), (), Fraction(0)), frozenset())
        return (path for path in every if len(path.parts) == len(record))


def probabilities(paths):
    top = max(path.score for path in paths)
    chances = [[0.0] * len(CLASSES) for _ in paths[0].parts]
    total = math.fsum(math.exp(path.score - top) for path in paths)
    for path in paths:
        for at, label in enumerate(path.labels):
            chances[at]["XYZ".index(label)] += math.exp(path.score - top) / total
    return chances


def _written(amount):
    constant, weight, symbol, offset, divisor = amount
    text = f"{float(constant)}" + (f" + {float(weight)} * {symbol}@{offset}" if weight else "")
    return text if divisor == 1 else f"({text}) / {divisor}"


def _item_text(item):
    match item:
        case "name", name:
            return name
        case "earn", amount:
            return f"earn({_written(amount)})"
        case "repeat", inner, counts:
            marks = {(0, 1, None): "?", (0, None, None): "*", (1, None, None): "+"}
            ranges = ", ".join(
                f"{first}{'' if last == first else '..' + str(last or '')}"
                + (f": {_written(weight)}" if weight else "")
                for first, last, weight in counts
            )
            return _item_text(inner) + marks.get(counts[0], f"{{{ranges}}}")
    return "(" + (", " if item[0] == "series" else " | ").join(map(_item_text, item[1])) + ")"
