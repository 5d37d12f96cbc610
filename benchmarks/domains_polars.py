"""The bundled theories by hand in Polars. Each function gives class numbers, as `codes` does.

The frames are laid out to suit Polars: symbols are enums or codes, and no query needs a
group-by, since each row knows its distance from its record's ends, or nulls part the records.
"""

import polars as pl
from polars import col

from rulelang.program.alphabets import LETTERS


def promoters(frame):
    """`sequence` is each record's text. The rules are anchored regular expressions."""

    def matches(*rules):
        regexes = []
        for rule in rules:
            letters = ["."] * 50
            for offset, motif in rule.items():
                letters[50 + offset : 50 + offset + len(motif)] = motif
            regexes.append("".join(letters).rstrip("."))
        return col("sequence").str.contains(f"(?s)^(?:{'|'.join(regexes)})")

    minus_35 = matches({-37: "CTTGAC"}, {-36: "TTG.CA"}, {-36: "TTGACA"}, {-36: "TTGAC"})
    minus_10 = matches({-14: "TATAAT"}, {-13: "TA.A.T"}, {-13: "TATAAT"}, {-12: "TA...T"})
    conformation = matches(
        {-47: "CAA.TT.AC", -22: "G...T.C", -8: "GCGCC.CC"},
        {-45: "AA..A"},
        {-49: "A....T", -27: "T....A...T.TG", -1: "A"},
        {-45: "A...A", -28: "TT...T.AA..T.T", -4: "T"},
    )
    return frame.select((~(minus_35 & minus_10 & conformation)).cast(pl.UInt8))


def splice(frame):
    text, stop = col("sequence").str, "(?:TAA|TAG|TGA)"
    donor = text.contains("^.{27}[ACM]AGGT[AGR]AGT") & ~text.contains("^.{25,27}" + stop)
    acceptor = text.contains("^.{27}[CTY]AGG") & ~text.contains("^.{30,32}" + stop)
    # Counting is the dear part, so it is done only where it can matter.
    rich = pl.when(acceptor).then(col("sequence")).str.slice(15, 10).str.count_matches("[CTY]")
    return frame.lazy().select(_first([donor, rich >= 6], [0, 1], 2)).collect()


def lamps(frame):
    light = col("light")
    switch = pl.when(light > 385).then(False).when(light <= 290).then(True)
    return frame.select(switch.forward_fill().fill_null(True).cast(pl.UInt8))


def membrane(frame, hydropathy):
    """`code` is the residue, and `whole` says that 9 more lie on each side."""
    tenths = pl.Series([hydropathy.get(letter, 0) for letter in LETTERS], dtype=pl.Int32)
    total = pl.lit(tenths).gather(col("code")).cum_sum()
    core = col("whole") & (col("t").shift(-9) - col("t").shift(10, fill_value=0) > 304)
    return (
        frame.lazy()
        .with_columns(t=total)
        .select(cores=core.fill_null(False).cast(pl.Int32).cum_sum())
        .select(
            (col("cores").shift(-9).forward_fill() == col("cores").shift(10, fill_value=0)).cast(
                pl.UInt8
            )
        )
        .collect()
    )


def cpg_islands(frame):
    """One record, with the base in `code`."""
    c, g = (col("code") == LETTERS.index(base) for base in "CG")
    totals = {"c": c, "g": g, "cpg": c & g.shift(-1, fill_value=False)}

    def window(name, width):
        return col(name).shift(1 - width) - col(name).shift(1, fill_value=0)

    rich = (col("cs") + col("gs") > 100) & (1000 * col("pairs") > 3 * col("cs") * col("gs"))
    return (
        frame.lazy()
        .select(**{name: each.cast(pl.Int32).cum_sum() for name, each in totals.items()})
        .select(cs=window("c", 200), gs=window("g", 200), pairs=window("cpg", 199))
        .select(rich=rich.fill_null(False).cast(pl.Int32).cum_sum())
        .select((col("rich") == col("rich").shift(200, fill_value=0)).cast(pl.UInt8))
        .collect()
    )


def _first(conditions, values, otherwise):
    """The value of the first condition that holds."""
    chain = pl
    for condition, value in zip(conditions, values, strict=True):
        chain = chain.when(condition).then(_byte(value))
    return chain.otherwise(_byte(otherwise))


def _byte(value):
    return value if isinstance(value, pl.Expr) else pl.lit(value, pl.UInt8)


def chunking(frame, sets):
    """`word` and `pos` are enums, and four rows of nulls part the sentences.

    The label before matters only as one of five states, so all that does not depend on it is
    worked out once, and the labels are then iterated until they are stable.
    """
    flags = {}

    def test(name, members, at):
        known = set(frame.schema[name].categories)
        key = f"{name}:{sorted(members)}"
        flags[key] = col(name).is_in([m for m in members if m in known]).fill_null(False)
        return col(key).shift(-at, fill_value=False) if at else col(key)

    def pos(members, at=0):
        return test("pos", members.split(), at)

    def word(members, at=0):
        return test("word", sets.get(members) or members.split(), at)

    def kind(tags):
        return lambda at=0: pos(tags, at)

    noun, name, number = kind("NN NNS NNP NNPS"), kind("NNP NNPS"), kind("CD $ #")
    nominal, adjective = kind("NN NNS NNP NNPS CD $ #"), kind("JJ JJR JJS")
    adverb, pronoun = kind("RB RBR RBS"), kind("PRP WP WDT EX")
    finite = kind("VBD VBP VBZ MD")
    verb = kind("VBD VBP VBZ MD VBN VBG VB")
    after_auxiliary = pos("MD TO", -1) | word("auxiliaries", -1)
    negation, day, starts = word("not n't"), word("days"), col("pos").is_null().shift(1)
    noun_ahead = (
        nominal(1)
        | (pos("JJ JJR JJS VBN VBG", 1) & nominal(2))
        | (adjective(1) & pos("JJ JJR JJS CC ,", 2) & (adjective(3) | nominal(3)) & ~verb(4))
    )
    verb_ahead = verb(1) | (adverb(1) & verb(2))
    shared = {"noun_ahead": noun_ahead, "verb_ahead": verb_ahead}
    noun_ahead, verb_ahead = map(col, shared)
    goes_on_np = (
        ~pos("NN NNS NNP NNPS PRP WP WDT EX CD", -1)
        & (
            pos("NN NNS NNP NNPS CD $ # JJ JJR JJS DT")
            | (pos("VBN VBG RB RBR RBS `` CC ,") & noun_ahead)
            | (adverb() & adjective(1))
        )
        | (noun() & ~pronoun(-1) & ~day)
        | ((number() | (adjective() & noun_ahead & ~day)) & (number(-1) | name(-1)))
        | (pos("CC") & name(-1) & name(1) & (word("&") | ~name(2)))
        | (pos("CC") & pos("NN NNS", -1) & pos("NN NNS", 1))
        | (word("than") & pos("JJR", -1) & number(1))
        | (pos("TO") & pos("CD", -1) & pos("$", -2) & pos("$", 1))
    )
    goes_on_vp = (
        (verb() & (~finite() | after_auxiliary | adverb(-1)))
        | (adverb() & verb_ahead)
        | (pos("TO") & (pos("VB", 1) | (adverb(1) & pos("VB", 2))))
        | (pos("CC") & pos("VB", 1) & pos("VB", -1))
        | (pos("TO", -1) & col("pos").is_not_null())
    )
    goes_on = [
        goes_on_np,
        goes_on_vp,
        (adjective() & pos("RB RBR RBS CC", -1)) | (pos("CC") & adjective(1) & ~nominal(2)),
        adverb() & ~negation & ~pos("WRB", -1),
        word("because", -1) & word("of"),
    ]
    alone = adjective() & ~noun_ahead & ~(word("than", 1) & number(2))
    small = "ago up down"
    begins = [
        pos("RP")
        | (verb(-1) & word("up out off down") & ~number(1) & ~word("of", 1) & ~after_auxiliary),
        (pos("IN") & word("openers") & ~word("of", 1))
        | (pos("IN") & pos("PRP", 1) & finite(2) & word("as after before since until")),
        (alone & pos("JJ")) | (adverb() & pos("JJ JJR", 1) & ~nominal(2) & ~negation),
        pos("NN NNS NNP NNPS CD $ # DT PDT PRP$ WP$ POS PRP WP WDT EX JJ JJR JJS")
        | (word("about around nearly almost roughly approximately only") & number(1))
        | (adverb() & adjective(1) & nominal(2) & ~negation & ~after_auxiliary)
        | (pos("VBN") & noun(1) & (pos("IN ,", -1) | starts)),
        (verb() & ~word("linking")) | (pos("TO") & verb_ahead & (pos("VB", 1) | pos("VB", 2))),
        (pos("IN TO") & ~word(small)) | word("linking"),
        (pos("RB RBR RBS WRB") & ~negation) | word(small),
        pos("UH"),
    ]
    ready = (
        frame.lazy()
        .with_columns(**flags)
        .with_columns(**shared)
        .select(
            *(each.alias(f"on{number}") for number, each in enumerate(goes_on)),
            fresh=_first(begins, range(5, 13), 13),
            alone=alone,
            real=col("pos").is_not_null(),
        )
        .collect()
    )
    before = col("label").shift(1)
    after = [(before == 0) | (before == 8), (before == 1) | (before == 9)]
    after += [(before == 2) | (before == 7), before == 11, before == 10]
    conditions = [state & col(f"on{number}") for number, state in enumerate(after)]
    conditions.append(after[1] & col("alone") & (col("fresh") > 7))
    step, labels = _first(conditions, [0, 1, 2, 3, 4, 7], col("fresh")), ready["fresh"]
    while not (new := ready.with_columns(label=labels).select(step).to_series()).equals(labels):
        labels = new
    return labels.filter(ready["real"]).to_frame()
