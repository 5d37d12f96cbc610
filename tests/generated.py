"""Hypothesis strategies for whole theories, and for records to run them on.

`theories()` draws the text of a valid theory. Predicates are dealt into layers: a layer reads
earlier layers at any offset, and itself only in its own direction, or positively at one position.
"""

from decimal import Decimal
from pathlib import Path

import numpy as np
from hypothesis import reject
from hypothesis import strategies as st

import rulelang
from rulelang.data.batch import Batch, Numbers, Symbols, offsets_of

ALPHABETS = {"protein": "ACDE", "dna": "ACGTYN", "{A, B, C}": "ABC", "symbol": "ABC"}
RELATIONS = ["<", "<=", ">", ">=", "=", "!="]
NUMBERS = ["0", "1", "2", "-1", "3", "0.1", "0.3", "0.5", "-0.25", "1.37", "100", "-40000.5"]
MATRICES = Path(__file__).parent / "cases/sites.jaspar"
EDGE_LENGTHS = [0, 1, 2, 63, 64, 65, 127, 128, 129, 200]


class _Writer:
    """Writes a theory. One seeded generator makes the many small choices, for speed."""

    def __init__(self, random, domains, reach):
        self.random, self.domains, self.reach = random, domains, reach
        self.kind = self.pick(list(ALPHABETS) if domains else list(ALPHABETS)[:3])
        self.numbers = domains and self.chance(0.6)
        self.words = domains and self.chance(0.3)
        self.earlier, self.values, self.own, self.direction = [], [], [], 0
        self.label_offsets = []
        self.width = domains and self.pick([0, 2, 2, 3])
        self.matrix = domains and self.kind == "dna" and self.chance(0.6)

    def pick(self, options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def offset(self):
        if self.reach > 3 and self.chance(0.1):
            return self.pick([-1, 1]) * self.pick(
                [self.reach, min(self.reach, 63), self.reach // 2]
            )
        return self.random.randint(-min(self.reach, 3), min(self.reach, 3))

    def symbols(self):
        letters = ALPHABETS[self.kind]
        return "{" + ", ".join(self.random.sample(letters, self.random.randint(1, 2))) + "}"

    def table(self):
        keys = [*ALPHABETS[self.kind], "others", "pad"]
        keys = self.random.sample(keys, self.random.randint(1, len(keys)))
        return "{" + ", ".join(f"{key}: {self.pick(NUMBERS)}" for key in keys) + "}"

    def word_table(self):
        letters = self.random.choices(ALPHABETS[self.kind], k=40)
        words = {"".join(letters[at : at + self.width]) for at in range(self.pick([1, 5, 30]))}
        keys = sorted(words) + self.random.sample(["others", "pad"], self.pick([0, 1, 2]))
        return "{" + ", ".join(f"{key}: {self.pick(NUMBERS)}" for key in keys) + "}"

    def at(self, index):
        return f"@({index} + {self.offset()})" if index else f"@{self.offset()}"

    def state(self):
        """A read of this layer, at a position that its scan has passed."""
        name = self.pick(self.own)
        if self.direction == 1 and self.chance(0.4):
            return f"{name}(input)"
        distance = self.pick([1, 1, 1, 2, 3, max(abs(self.offset()), 1)])
        return f"{name}@{-self.direction * distance}"

    def atom(self, index, stateless):
        at = self.at(index)
        options = [f"s{at} in {self.symbols()}", f"s{at} = {self.pick(ALPHABETS[self.kind])}"]
        options += [f"pad{at}"] * self.chance(0.3)
        if not self.words:
            options += [f"{self.pick(ALPHABETS[self.kind])!r}{at}", f"group{at}"]
        else:
            options += [f'w{at} matches "^[A-Z]"', f'w{at} != "the"', f'w{at} in {{"a", Big}}']
            options += [f"names(w{at})", f"continues(names(w{at}))", f"size(names(w{at})) > 1"]
            options += [f'lower(w{at}) = "a"', f"shape(w{at}) != X"]
        if self.earlier:
            options += [f"{self.pick(self.earlier)}{at}"] * 3
        if self.own and self.direction and not stateless:
            options += [self.state()] * 4
        if self.label_offsets and not stateless:
            options += [f"label@{self.pick(self.label_offsets)} = {self.pick(self.classes)}"] * 2
        if self.domains and self.kind != "symbol" and not index and self.chance(0.2):
            a, b = self.random.sample(ALPHABETS[self.kind], 2)
            options += [f'motif("{a}{b}", s){at}', f'prosite("{a}-x(0,2)-{{{b}}}", s)']
        options += [f"pvalue(m(s{at})) < {self.pick([0.02, 0.3])}"] * self.matrix
        return self.pick(options)

    def window(self, functions, body, depth, stateless):
        index, first = f"k{depth}", self.offset()
        span = f"{first}..{first + self.pick([0, 1, 2, 3, min(self.reach, 17), self.reach])}"
        function = self.pick(functions)
        if self.chance(0.15):
            span += " by 2"
        elif function in ("sum", "count") and self.chance(0.3):
            span = f"{{{first - 2}: {self.pick(NUMBERS)}, {span}: {self.pick(NUMBERS)}}}"
        return f"{function}({index} in {span}: {body(min(depth - 1, 0), index, stateless)})"

    def scan(self, functions, body):
        kind, trigger = self.pick(["since", "until", "run"]), self.condition(0, None, True)
        trigger += self.pick(["", "", "", " by 2", " by 3"])
        return f"{kind}({trigger}: {self.pick(functions)} {body(0, None, True)})"

    def condition(self, depth, index=None, stateless=False):
        def inner():
            return self.condition(depth - 1, index, stateless)

        def number():
            return self.number(depth - 1, index, stateless)

        if depth <= 0 or self.chance(0.35):
            return "not " * self.chance(0.3) + self.atom(index, stateless)
        options = [
            lambda: f"not ({inner()}, {inner()})",
            lambda: f"({inner()} or {inner()})",
            lambda: f"{self.pick([1, 2])} of ({inner()}, {inner()}, {inner()})",
            lambda: self.window(["any", "all"], self.condition, depth, stateless),
            lambda: f"{number()} {self.pick(RELATIONS)} {number()}",
            lambda: f"{number()} {self.pick(RELATIONS)} {self.pick(NUMBERS)}",
            lambda: f"{number()} {self.pick(RELATIONS)} cutoff",
        ]
        if self.domains and self.chance(0.5):
            options.append(lambda: f"missing({number()})")
            options.append(lambda: self.scan(["any", "all"], self.condition))
            best = [self.scan(["best"], self.term), f"best({self.term(0, None, True)})"]
            options.append(lambda: self.pick(best))
        return self.pick(options)()

    def term(self, _depth, index, stateless):
        options = [f"f(s{self.at(index)})", f"g(s{self.at(index)})"] * 2
        options += [f"({self.condition(0, index, stateless)})", self.pick(NUMBERS)]
        options += [f"x{self.at(index)}"] * (4 * self.numbers)
        options += [f"h(s{self.at(index)})"] * 2 * bool(self.width)
        options += [f"m(s{self.at(index)})"] * self.matrix
        if self.domains and self.chance(0.3):
            options += [f"position{self.at(index)}", f"length{self.at(index)}"]
        options += [f"{index} * f(s@{index})"] if index else []
        options += [f"{self.pick(self.values)}{self.at(index)}"] * 2 if self.values else []
        return self.pick(options)

    def number(self, depth, index=None, stateless=False):
        def inner():
            return self.number(depth - 1, index, stateless)

        options = [
            lambda: self.term(0, index, stateless),
            lambda: self.window(["sum", "mean", "min", "max"], self.term, depth + 5, stateless),
            lambda: self.window(["count"], self.condition, min(depth, 0) + 1, stateless),
        ]
        if depth > 0:
            options.append(lambda: f"({inner()} {self.pick('+-*/')} {inner()})")
            options.append(lambda: f"{self.pick(['abs', '-'])}({inner()})")
        if self.domains and self.chance(0.4):
            options.append(lambda: self.scan(["sum", "mean", "min", "max"], self.term))
            options.append(lambda: self.scan(["count"], self.condition))
        return self.pick(options)()

    def theory(self, layers):
        lines = [f"input s : {self.kind}.", f"const cutoff = {self.pick(NUMBERS)}."]
        lines += ["input x : number(2)."] * self.numbers + ["input w : symbol."] * self.words
        lines += ['list names = {"a b", "the big a", "c"} with case = any.'] * self.words
        lines += [f"set group = {self.symbols()}."]
        lines += [f"table {name} = {self.table()}." for name in "fg"]
        lines += [f"table h({self.width}) = {self.word_table()}."] if self.width else []
        chosen = self.pick(["", " with id = M1"]) if self.matrix else ""
        lines += [f'matrix m = "{MATRICES}"{chosen}.'] * self.matrix
        for layer, (size, direction) in enumerate(layers):
            self.own, self.direction = [f"p{layer}{'abc'[n]}" for n in range(size)], direction
            if self.chance(0.4):
                lines.append(f"value v{layer} = {self.number(2, None, True)}.")
                self.values.append(f"v{layer}")
            if layer == len(layers) - 1:
                lines += self.class_lines()
            for name in self.own:
                lines += [f"initially {name}."] * self.chance(0.3)
                lines += [self.rule(name) for _ in range(self.random.randint(1, 3))]
            self.earlier += self.own
        return "\n".join(lines) + "\n"

    def class_lines(self):
        self.classes = self.own + self.earlier[-1:]
        lines = [f"class {name} = {'HEGT'[n]}." for n, name in enumerate(self.classes)]
        lines += ["class rest = L.", f"default {self.pick(['rest', *self.classes])}."]
        for name in self.classes:
            lines += [f"strength {name} = {self.number(1)}."] if self.chance(0.6) else []
        if self.domains and self.direction == 1 and self.chance(0.5):
            self.label_offsets = [-1, -1, -2]
        return lines

    def rule(self, name):
        body = [self.condition(2) for _ in range(self.random.randint(1, 2))]
        body += [self.pick(self.own)] * self.chance(0.15)
        return f"{name} {'::-' if self.chance(0.1) else ':-'} {', '.join(body)}."


@st.composite
def theory_texts(draw, domains=True, reach=3, max_layers=3, directions=(0, 1, 1, -1)):
    """Text that parses. `domains` adds numbers, open symbols, scans, patterns and `label@-1`."""
    layer = st.tuples(st.integers(1, 3), st.sampled_from(directions))
    layers = draw(st.lists(layer, min_size=1, max_size=max_layers))
    return _Writer(draw(st.randoms(use_true_random=True)), domains, reach).theory(layers)


@st.composite
def theories(draw, **options):
    """A Theory with classes; its text is `theory.text`. The options are `theory_texts`'."""
    try:
        return rulelang.parse(draw(theory_texts(**options)))
    except rulelang.TheoryError as error:
        if all("overflow" in d.message or "divide only" in d.message for d in error.diagnostics):
            reject()
        raise


@st.composite
def batches(draw, program, lengths=None, max_records=4):
    """Bound records for a generated theory, with runs, empty records and missing numbers."""
    if lengths is None:
        lengths = st.integers(0, 12) | st.sampled_from(EDGE_LENGTHS)
    offsets = offsets_of(draw(st.lists(lengths, min_size=1, max_size=max_records)))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    columns = {each.name: _column(each, int(offsets[-1]), random) for each in program.inputs}
    return Batch(offsets, columns)


def _column(source, size, random):
    def drawn(options):
        runs = random.choice([1, 1, 1, 2, 5, 70], size, p=[0.3, 0.3, 0.2, 0.1, 0.09, 0.01])
        return np.repeat(random.choice(options, size), runs)[:size]

    if source.kind == "number":
        pool = [int(Decimal(text).scaleb(source.places)) for text in NUMBERS]
        pool += [10**18 - 1, 1 - 10**18] if random.random() < 0.15 else []
        known = drawn([True] * 5 + [False]) | (random.random() < 0.3)
        return Numbers(np.where(known, drawn(pool), 0).astype(np.int64), known, source.places)
    if source.kind == "symbol":
        return Symbols.of(drawn(["A", "B", "C", "a", "the", "Big", "Z"]).tolist())
    letters = {"protein": "ACDEX*", "dna": "ACGTUYN"}.get(source.kind, source.alphabet)
    codes = [source.vocabulary.index(letter) for letter in letters]
    return Symbols(drawn(codes).astype(np.uint8), source.vocabulary)
