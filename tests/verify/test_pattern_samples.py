import re
from itertools import product

import pytest

from rulelang.verify.patterns import samples


@pytest.mark.parametrize(
    "written",
    [
        ["^[A-Z]", "a$", r"\d"],
        [r"^a*$", r"^(aa)*\Z", "b|^$"],
        [r"\ba\b", r"a\B", r"(?a)\w", r"\W"],
        ["(?i)^A", "(?m)^a$", r"a.b", r"(?s)a.b"],
        ["^a{2,3}?$", "[^a]{2}", "(?i:B)a", "^(a|ab)+$"],
        ["^ab$", r"\Aab\Z", "^a"],
    ],
)
def test_every_short_text_matches_as_some_sample_does(written):
    patterns, named = tuple(map(re.compile, written)), frozenset(["ab", "a", "A1"])
    texts, opaque = samples(patterns, named)

    def ways(texts):
        return {tuple(bool(pattern.search(text)) for pattern in patterns) for text in texts}

    short = {"".join(text) for size in range(5) for text in product("abA1 é\n", repeat=size)}
    assert not opaque
    assert named.isdisjoint(texts)
    assert ways(short - named) <= ways(texts)


@pytest.mark.parametrize("written", [r"(a)\1", "(?=a)", "(?<!a)b", "a++a", "(?>a|ab)c", "a{9999}"])
def test_what_is_not_regular_or_too_large_is_opaque(written):
    patterns = re.compile(written), re.compile("^z")
    assert samples(patterns, frozenset()).opaque == {patterns[0]}
