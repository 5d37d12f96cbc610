"""Each bad theory marks, between `<<` and `>>`, the span that its one error must show."""

import pytest

import rulelang
from rulelang.program import limits

HEADER = "input s : protein. class c = C.\n"
NUMBERS = "input x : number.\n"

MISTAKES = [
    # Syntax
    ("p :- A<<\n>>q :- C.", "missing full stop"),
    ("p :- q<< >>q. q :- A.", "missing comma or full stop"),
    ("p :- A <<C>>.", "missing comma"),
    ("p :- A, <<.>>", "a condition is missing"),
    ("p :- <<(>>A or C.", "never closed"),
    ("p :- A. <</>>* note", "comment is never closed"),
    ('p :- s = <<">>A.', "string is never closed"),
    ("p :- s = <<\u201c>>A\u201d.", "LEFT DOUBLE QUOTATION MARK"),
    ("p :- A@<<\u2212>>1.", "write a plain `-`"),
    ("p :- A<<\u200b>>.", "U+200B ZERO WIDTH SPACE"),
    ("<<#>> note\np :- A.", "not how a comment starts"),
    ("p <<=>> A.", "a rule needs `:-`"),
    ("<<Helix>> :- A.", "cannot start with a capital"),
    ("p :- A <<OR>> C.", "write `or`"),
    ("p :- NOT <<A>>.", "write `not`"),
    ("p :- A, <<!>>.", "there is no cut"),
    ("p :- s not in <<{>>A}.", "there is no `not in`"),
    ("p :- count(K in <<0>>..2: A@K) > 1.", "an index starts with a small letter"),
    ("p :- <<true>>.", "a rule with no body"),
    ("p :- A <<&>> C.", "join conditions with"),
    ("p :- 1 < A <<<>> 2.", "cannot be chained"),
    ("p :- A > <<.>>5.", "must start with a digit"),
    ("p :- (A, C)<<@>>1.", "offset cannot follow a bracket"),
    ("<<tabel>> t = {A: 1}.", "did you mean `table`?"),
    ("<<p(X)>> :- A.", "rules have no variables"),
    ("p :- k=5 __ > A@k > 4 -- <<j>>=0", "must name one index"),
    ("p :- A > <<1e99>>.", "30 digits"),
    # Lists and views
    ('list l = <<"absent.txt">>. c :- A.', "there is no file `absent.txt`"),
    ('list l = {"A C"}. c :- <<l>>.', "a list reads words, but `s` has an alphabet"),
    ("list l = {A} with case = <<upper>>. c :- A.", "`any` or `same`"),
    ("c :- <<lower(s)>> = A.", "reads words"),
    ("c :- size(<<s>>) > 1.", "expected a list"),
    ('input w : symbol. c :- lower(w) = <<"The">>.', 'did you mean `"the"`?'),
    ("input w : symbol. c :- shape(w) = <<Xxxxx>>.", 'did you mean `"Xxx"`?'),
    ('input w : symbol. c :- suffix(w, 2) = <<"ing">>.', "can never be `ing`"),
    ('input w : symbol. c :- <<suffix(w)>> = "s".', "as in `suffix(w, 3)`"),
    ('input w : symbol. c :- prefix(w, <<0>>) = "s".', "from 1 to 100"),
    ("input w : symbol. c :- <<lower(w)>>.", "a view is a symbol"),
    # Tables on several symbols, places and steps
    ("table t = {AC: 1, CA: 2, <<ACD>>: 3}. c :- t > 0.", "has 3 symbols, but this table's keys"),
    ("table t = {AC: 1, <<AC: 2>>}. c :- t > 0.", "given twice"),
    ("table t = {<<ALA>>: 1.8, ARG: -4.5}. c :- t > 0.", "one letter for each residue"),
    ("table t(<<0>>) = {}.", "1 to 16 symbols"),
    ("table t(2) = {}. table t(<<3>>) = {}.", "another width"),
    ("table <<t>> = {ACDEFGH: 1}. c :- t > 0.", "65,536 words"),
    ("c :- since(A by <<0>>: count) > 1.", "a step is from 1"),
    ("c :- <<lenght>> > 3.", "did you mean `length`?"),
    ("c :- pvalue(<<s>>) < 0.1.", "expected a matrix"),
    ('table t = <<"absent.csv">>. c :- t > 0.', "there is no file `absent.csv`"),
    ('matrix m = <<"absent.meme">>. c :- m > 0.', "there is no file `absent.meme`"),
    # Grammars
    ("record --> c, <<record>>, c | c.", "only as its last item: record --> record"),
    ("record --> a. a --> c, b | c. b --> <<a>>*.", "b --> a --> b"),
    ("record --> <<record>>, c | c.", "not regular"),
    ("record --> c, (c, <<record>>){0..1: -1}.", "not regular"),
    ("record --> c, <<(c?)*>>.", "this loop can take no position"),
    ("record --> <<c | record>>.", "this loop can take no position"),
    ("<<record>> --> c, record.", "can never end"),
    ("<<record>> --> earn(1).", "takes no position"),
    ("record --> c+. strength c = <<label@-1 = c>>.", "cannot depend on `label`"),
    ("record --> c+, earn(p). p :- <<label = record>>.", "cannot depend on `label`"),
    ("record --> c+. c :- not <<label@1 = c>>.", "cannot depend on `label`"),
    ("record --> <<c{1000000000000}>>.", "over 5,000 states"),
    ("record --> (<<c{900}>>){900}.", "over 5,000 states"),
    ("record --> c{1..5, <<5..>>}.", "the count 5 is given twice"),
    ("record --> c{<<5..2>>}.", "this range of counts is empty"),
    ("record --> <<cc>>.", "did you mean `c`?"),
    ("record --> <<p>>. p :- A.", "`part p : CLASS.`"),
    ("record --> c, <<A>>.", "not of symbols"),
    ("record --> c<< >>c.", "missing comma"),
    ("record --> c, <<.>>", "an item is missing"),
    ("record <<:>>:= c.", "a phrase needs `-->`"),
    ("record --> <<c(3)>>.", "only `earn` takes brackets"),
    ("record --> c+. p :- <<c>>@1.", "write `label = c`"),
    ("record --> c+. part p : <<d>>.", "`d` is not a class"),
    ("record --> c+. <<anchor 3.>>", "cannot have an anchor"),
    ("record --> c+. decode <<fastest>>.", "`decode best.`"),
    ("record --> c+. <<probabilities>> :- A.", "reserved word"),
    ("record --> c+. <<c>> --> record.", "already a predicate"),
    # Names
    ("c :- <<init-helx>>. init-helix :- A.", "did you mean `init-helix`?"),
    ("c :- not <<init-helx>>. init-helix :- A.", "did you mean `init-helix`?"),
    ("const n = 2. c :- <<n-1>> > 0.", "write `n - 1`"),
    ("c :- any(k in 0..2: A@(<<k-1>>)).", "write `k - 1`"),
    ("c :- <<a>>.", "did you mean `A`?"),
    ("c :- <<frmer>>(s) > 1. former(A) = 1", "did you mean `former`?"),
    ("t(A) = 1 c :- t(<<seq>>) > 1.", "there is no input `seq`"),
    ("c :- <<seq>>@1 = A.", "there is no input `seq`"),
    ("p@1 :- A. c :- <<p@2>>.", "no rule defines `p@2`"),
    ("p@1 :- A. c :- <<p(input)>>.", "no rule defines `p@-1`"),
    ("p :- A. <<p@1>> :- C.", "both `p` and `p@1`"),
    ("set p = {A}. <<p>> :- C.", "already a set"),
    ("const n = 1. const <<n>> = 2.", "already a const"),
    ("<<pad>> :- A.", "reserved word"),
    ("class <<c>> = D.", "already a predicate"),
    ("class d = <<C>>.", "belongs to two classes"),
    ("default <<d>>.", "not a class"),
    ("strength c = 1. <<strength c = 2.>>", "given twice"),
    ("initially <<q>>.", "no rule defines `q`"),
    ("anchor <<0>>.", "counted from 1"),
    ("input t : <<protien>>.", "did you mean `protein`?"),
    ('include <<"nowhere.rules">>.', "there is no file"),
    # Symbols and tables
    ("c :- <<GP>>.", 'motif("GP")'),
    ("input t : dna. c :- t = <<E>>.", "not in the alphabet of `t`"),
    ("input t : dna. c :- <<A>>.", "several symbol inputs"),
    ("set q = {A, <<Ala>>}.", "not in the alphabet"),
    ("table t = {A: 1, <<A: 2>>}.", "`t(A)` is given twice"),
    ("t(A) = 1 <<t(A) = 1>>", "`t(A)` is given twice"),
    ("table t = {<<a>>: 1}.", "not a symbol"),
    ('c :- prosite(<<"A-[C">>).', "cannot read this PROSITE pattern"),
    ('c :- s matches <<"(">>.', "not a regular expression"),
    # Types
    ("t(A) = 1 c :- <<t(s)>>.", "a number, not a condition"),
    ("c :- <<s>> > 1.", "is a symbol"),
    ("c :- A@<<0.5>>.", "fixed whole number"),
    ("c :- A@(<<C>>).", "fixed whole number"),
    ("const n = <<A + 1>>.", "must be a fixed number"),
    ("value v = A. const n = <<v>>.", "must be a fixed number"),
    ("c :- count(k in <<5..0>>: A@k) > 1.", "range is empty"),
    ("c :- count(k in {0..2, <<2>>}: A@k) > 1.", "in this window twice"),
    ("t(A) = 1 c :- sum(k in 0..2: 1 / <<t(s@k)>>) > 1.", "divide only by a constant"),
    ("c :- since(A: <<total>> C) > 1.", "not an aggregate"),
    # Cycles
    ("a :- not <<b>>. b :- not a.", "a -> b -> a"),
    ("a :- <<a>> + C > 0.", "a -> a"),
    ("a :- any(k in -1..0: <<a@k>>).", "a -> a"),
    ("a :- 2 of (<<a>>, C, D).", "a -> a"),
    ("a :- <<v>> > 0. value v = a + 1.", "a -> v -> a"),
    ("a :- a@-1. a :- <<a@1>>.", "split it"),
    ("value v = <<v>>@-1 + 1.", "depends on itself"),
    ("const m = <<n>>. const n = m.", "depends on itself"),
    ("a :- <<since(a@-1: count)>> > 2.", "may not pass through `since`"),
    ("c :- <<label = c>>.", "c -> label -> c"),
    # Tests
    ('test "t": "AAA" gives <<"CC">>.', "2 results are expected for 3 positions"),
    ('test "t": "A<<1>>A" gives "CCC".', "not in the alphabet"),
    ('test "t": "AAA" gives "C<<H>>C".', "not a label"),
    ('test "t": "A" gives <<q>> "1".', "no rule defines `q`"),
    # Limits
    (f"c :- A@<<{limits.OFFSET + 1}>>.", "an offset may reach"),
    ("c :- count(k in <<0..1000000000000>>: A) > 1.", "a window may have"),
    ("<<c :- count(k in 0..9999: any(j in 0..9999: A@(j - k))) > 1.>>", "over 1,000,000 terms"),
    ("<<c :- any(k in 0..99999: " + " or ".join(["A@k"] * 10) + ").>>", "over 1,000,000 terms"),
    ("c :- " + "(" * 100 + "<<(A)>>" + ")" * 100 + ".", "nested more than 100 deep"),
    (NUMBERS + "c :- <<x * x * x * x * x>> > 1.", "could overflow"),
    (NUMBERS + "c :- <<x * x * x * x > 1e-30>>.", "could overflow"),
]


def errors_in(text):
    with pytest.raises(rulelang.TheoryError) as raised:
        rulelang.parse(text, name="t.rules")
    return raised.value


@pytest.mark.parametrize(("marked", "words"), MISTAKES, ids=[m[:50] for m, _ in MISTAKES])
def test_an_error_shows_its_span_and_its_cause(marked, words):
    before, rest = (HEADER + marked).split("<<", 1)
    inside, _, after = rest.rpartition(">>")
    (error,) = errors_in(before + inside + after).diagnostics
    assert words in str(error)
    assert (error.span.start, error.span.text) == (len(before), inside)


def test_the_form_of_an_error():
    text = "input s : protein.\n" + "\n" * 58 + "init-helix :- A.\nhelix(output) :- init-helx.\n"
    assert str(errors_in(text)) == (
        "error: no rule defines `init-helx`\n"
        "  --> t.rules:61:18\n"
        "   |\n"
        "61 | helix(output) :- init-helx.\n"
        "   |                  ^^^^^^^^^ did you mean `init-helix`?"
    )


def test_all_errors_are_reported_at_once_and_none_follows_from_another():
    lines = ["p :- A & C.", "q :- p, nope, Ala.", "r :- not r.", "t :- (A.", "u :- t, gone."]
    found = errors_in(HEADER + "\n".join(lines)).diagnostics
    assert [(e.span.line, e.span.text) for e in found] == [
        (2, "&"), (3, "nope"), (3, "Ala"), (4, "r"), (5, "("), (6, "gone"),
    ]  # fmt: skip


def test_an_entry_given_twice_shows_both_places():
    (error,) = errors_in(HEADER + "t(A) = 1\nt(C) = 1\nt(A) = 2\n").diagnostics
    assert (error.span.line, error.related[0][0].line) == (4, 2)


@pytest.mark.parametrize("opening", ["(", "not ", "-", "abs(", "2 of (", "any(k in 0..0: "])
def test_deep_nesting_is_refused_without_running_out_of_stack(opening):
    closing = ")" if "(" in opening else ""
    assert "nested" in str(errors_in(HEADER + f"c :- {opening * 3000} A {closing * 3000}."))


@pytest.mark.parametrize(
    ("wrapper", "levels"),
    [("not {}", 1), ("abs({})", 1), ("max(k in 0..0: {})", 1), ("1 of ({})", 1), ("(A / {})", 2)],
)
def test_the_deepest_nesting_runs_on_both_engines(wrapper, levels):
    text = "A"
    for _ in range((limits.NESTING - 4) // levels):
        text = wrapper.format(text)
    theory = rulelang.parse(f"{HEADER} class d = D. c :- ({text}) > 0.")
    assert [theory.predict("AC", engine=e).labels for e in ("reference", "native")] == [["CD"]] * 2


def test_a_theory_needs_an_input():
    assert "no input" in str(errors_in("% nothing here"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("c :- A. p :- C.", ["`p` is unused"]),
        ("c :- A. p :- q. q :- p@-1.", ["`p` is unused", "`q` is unused"]),
        ("c :- A, C@1. c :- C@1, A@0.", ["this rule for `c` is a duplicate"]),
        ("c :- A. const n = 1. t(A) = 1", ["the const `n` is unused", "the table `t` is unused"]),
        ("word :- A.", []),
        ("record --> c+. part p : c.", ["no path reaches the part `p`"]),
        ("record --> c+ | p, q. q --> c, q. part p : c.", ["no path reaches the part `p`"]),
        ("record --> c+. class d = D.", ["no path reaches the class `d`"]),
        (
            "record --> p+. part p : c. strength c = 1.",
            ["the rules and strength of `c` have no effect"],
        ),
        ("word --> c.", ["`word` is unused: the theory has no grammar"]),
        ("record --> w+. w --> p. part p : c. q :- label = p, label = w, label = c.", []),
        ("c :- part, decode, earn, record. part. decode. earn. record.", []),
        ("c :- position, length, best, pvalue, with. position. length. best. pvalue. with.", []),
        ("c :- matrix, best(input). matrix :- A. best :- C.", []),
        ("c :- list, size, lower(input), shape. list. size. lower :- A. shape.", []),
        (
            'input word : symbol. c :- motif("York", word).',
            ["a motif with no space in it is read letter by letter"],
        ),
        ("strength c = 1.", ["the strength of `c` is unused"]),
        ('c :- A. p :- C. property "p": p => not c.', []),
        ("c :- A. p :- C. value shown = count(k in 0..3: p@k).", []),
    ],
)
def test_warnings(text, expected):
    assert [each.message for each in rulelang.parse(HEADER + text).warnings] == expected
