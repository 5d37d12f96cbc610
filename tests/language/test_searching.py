"""A `matches` pattern gives the answers of `re`, and never hangs."""

import random
import re

import pytest

import rulelang
from rulelang.program import searching
from rulelang.program.regexes import parser

ATOMS = ["a", "b", "A", ".", r"\w", "[^a]", " ", "^", "$", r"\b", r"\B", "", "(?<=a)", "(?<!b)"]
REPEATS = ["*", "+", "?", "{2}", "{1,2}", "{2,}", "*?", "+?", "??", "{0,2}?", "*+", "?+"]
LONG = "a" * 60 + "!"


def pattern_from(rng, depth):
    if not depth:
        return rng.choice(ATOMS)
    one, other = pattern_from(rng, depth - 1), pattern_from(rng, rng.randrange(depth))
    return rng.choice(
        [
            *(one + other, other + one, f"(?:{one}|{other})"),
            *(f"(?:{one}){rng.choice(REPEATS)}{after}" for after in ("", other)),
            f"(?{rng.choice(['=', '!', '>', 'i:', 'm:'])}{one}){other}",
        ]
    )


def test_the_careful_search_agrees_with_re(count=1500):
    rng = random.Random(0)
    for _ in range(count):
        text = pattern_from(rng, 3)
        forms = ["{}", "^{}$", r"({})b?\1$", r"(?i)(.){}\1", r"^(a)?{}(?(1)b|$)"]
        pattern = re.compile(rng.choice(forms).format(text))
        careful = searching._Search(pattern, parser.parse(pattern.pattern), 1).is_found
        for length in range(7):
            symbol = "".join(rng.choices("aaabbA \n", k=length))
            assert careful(symbol) == bool(pattern.search(symbol)), (pattern.pattern, symbol)


@pytest.mark.parametrize("engine", ["reference", "native"])
@pytest.mark.parametrize(
    ("pattern", "missed", "found"),
    [
        (r"^(\w+\s?)+$", LONG, LONG[:-1]),
        (r"^(?!b)(a|aa)+\b$", LONG, LONG[:-1]),
        (r"^(?=(a*)*$)", LONG, LONG[:-1]),
        (r"^(a+)+\1$", LONG, LONG[:-1]),
        (r"^(a?){40}a{40}$", LONG, LONG[:-1]),
        (r"^(a?){32}a{32}$", "a" * 32 + "!", "a" * 32),
        (r".*a.*a.*a.*a.*b$", "b" + "a" * 3000, "a" * 3000 + "b"),
    ],
    ids=lambda text: text[:20],
)
def test_patterns_that_backtrack_are_answered(pattern, missed, found, engine):
    theory = rulelang.parse(f'input word : symbol. p :- word matches "{pattern}".')
    result = theory.predict({"word": [missed, found]}, engine=engine)
    assert result["p"].tolist() == [False, True]


def test_a_listed_alphabet_is_searched_as_safely():
    theory = rulelang.parse(f'input w : {{"{LONG}", "ab"}}. p :- w matches "^(\\w+)+$".')
    assert theory.predict({"w": [LONG, "ab"]})["p"].tolist() == [False, True]


def test_past_the_limit_the_pattern_is_named():
    theory = rulelang.parse(r'input w : symbol. p :- w matches "(a*)(a*)(a*)(a*)\1\2\3\4$[bc]?!".')
    with pytest.raises(rulelang.DataError, match="takes too many steps on a symbol of 61"):
        theory.predict({"w": [LONG]})
