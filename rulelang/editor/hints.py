"""What an editor shows of a word, and what it offers at a cursor."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from rulelang.editor.names import Names, Thing
from rulelang.source import Source
from rulelang.syntax import ast
from rulelang.syntax.mistakes import OPAQUE

STATEMENTS = {
    "input": "`input light : number.` A column that the theory reads.",
    "class": "`class helix = H, G.` A predicate that can give the label; the first is printed.",
    "part": "`part cap, core : helix.` Kinds of position in a grammar, with their class's label.",
    "blur": "`blur helix 2.` Training takes the observed ends of a run to be right within 2.",
    "decode": "`decode likeliest.` How a grammar's labels are chosen: `best` or `likeliest`.",
    "default": "`default coil.` The label where no class holds.",
    "feature": "`feature CDS = gene.` Stretches to report: a phrase, a pattern, or `a to b`.",
    "strands": "`strands both.` DNA is read as it is given, and as its reverse complement.",
    "unlabelled": "`unlabelled U.` Observed labels that mean, as `?` does, that there is none.",
    "initially": "`initially coil.` Makes `coil(input)` true at the first position.",
    "anchor": "`anchor 31.` One label per record: the one at this position.",
    "include": '`include "scales.rules".` Another file, beside this one or bundled.',
    "set": "`set basic = {K, R}.` A name for some symbols.",
    "table": "`table charge = {K: 1, D: -1, others: 0}.` A number for each symbol, or each word.",
    "matrix": '`matrix sites = "jaspar.meme".` The weight matrices of a file; it gives a score.',
    "list": '`list places = "places.txt" with case = any.` Words and phrases, one on each line.',
    "const": "`const cutoff = 1.6.` A number that `--set` and training can change.",
    "fixed": "`fixed const n = 3.` A const or a table that training leaves alone.",
    "value": "`value rise = x - x@-1.` A number at each position.",
    "strength": "`strength helix = score - 4.` The strongest true class wins; a path earns it.",
    "test": '`test "title": "AAAAGS" gives "HHHHCC".` An example for `rulelang test`.',
    "property": '`property "title": p => not q.` What must hold everywhere.',
}
WORDS = {
    "sum": "`sum(k in 0..5: x@k)` The total over a window.",
    "mean": "`mean(k in -9..9: x@k)` The average over a window.",
    "count": "`count(k in 0..5: p@k)` At how many positions of a window something holds.",
    "min": "`min(k in 0..5: x@k)` The least in a window.",
    "max": "`max(k in 0..5: x@k)` The greatest in a window.",
    "any": "`any(k in 0..5: p@k)` Whether something holds anywhere in a window.",
    "all": "`all(k in 0..5: p@k)` Whether something holds throughout a window.",
    "since": "`since(p: count)` An aggregate from after the last `p` up to here.",
    "until": "`until(p: count)` An aggregate from here up to before the next `p`.",
    "run": "`run(p: mean x)` An aggregate over the whole run of `p` that holds here.",
    "best": "`best(x)` True at the one position where `x` is highest; also `run(p: best x)`.",
    "position": "`position <= 30` The number of this position in its record, from 1.",
    "length": "`length - position` How many positions the record has.",
    "pvalue": "`pvalue(m) < 1e-4` True where a site of the matrix `m` starts.",
    "continues": "`continues(places)` True at each word of a list's match but the first.",
    "size": "`size(places)` The words in the list's match that begins here, or 0.",
    "lower": '`lower(word) = "the"` The word in lower case.',
    "shape": '`shape(word) = "Xxx"` X for capitals, x for letters, d for digits; runs cut to 2.',
    "prefix": '`prefix(word, 2) = "un"` The first characters of the word.',
    "suffix": '`suffix(word, 3) = "ing"` The last characters of the word.',
    "std": "`std(within 24h: x)` The sample's standard deviation, to 9 places.",
    "median": "`median(k in -2..2: x@k)` The middle term, or the mean of the middle two.",
    "within": "`mean(within 24h: x)` Over this row, and those less than so long before it.",
    "for": "`p for 10min` Whether p has held at every row since one at least so long before.",
    "last": "`last(x)` The latest value that is not missing. `last(x, 6h)` forgets older ones.",
    "if": "`if p then a else b` One number or condition where p holds, and else the other.",
    "sqrt": "`sqrt(x)` The square root, to 9 places.",
    "log": "`log(x)` The natural logarithm, to 9 places.",
    "exp": "`exp(x)` e to that power, to 9 places.",
    "mod": "`mod(x, 60)` The remainder, with the sign of the divisor.",
    "hour": "`hour(at)` From 0 to 23, as the time is written.",
    "weekday": "`weekday(at)` From 1 for Monday to 7 for Sunday.",
    "abs": "`abs(x - x@-1)` A number without its sign.",
    "missing": "`missing(x)` Whether a number is missing.",
    "motif": '`motif("TATAWT")` True where a match starts; IUPAC codes on DNA.',
    "prosite": '`prosite("N-{P}-[ST]-{P}")` True where a match of a PROSITE pattern starts.',
    "matches": '`word matches "^[A-Z]"` Whether a regular expression is found in a symbol.',
    "label": "`label@-1 = helix` The class chosen there; with a grammar, also a part or phrase.",
    "pad": "`pad@-1` Whether a position lies past the record's ends.",
    "not": "`not p` True where `p` is false.",
    "or": "`p or q` It binds more loosely than the comma.",
    "of": "`2 of (p, q, r)` At least that many hold.",
}
ITEMS = {"earn": "`earn(-2)` In a phrase: takes no position, and adds to the path's score."}
DECODINGS = {
    "best": "The labels of the path with the highest score.",
    "likeliest": "Of the labellings that are allowed, the one whose labels are likeliest in sum.",
}
INPUT_KINDS = {
    "protein": "Amino acids, a letter each.",
    "dna": "Bases, with the IUPAC codes.",
    "symbol": "Any text, a cell each.",
    "number": "An exact decimal. `number(9)` rounds it to 9 places.",
    "time": "Each row's time, which orders the record. `time(gap 15min)` restarts after a gap.",
}
_MOST_SHOWN = 12


class Offer(NamedTuple):
    word: str
    kind: str
    """`keyword`, `index`, or the kind of a declared name."""
    about: str = ""


def about_thing(names: Names, thing: Thing) -> str:
    """Markdown: its statements, with their comments."""
    if thing.window:
        return f"the index of this window\n{_fenced(thing.window.text)}"
    statements = names.declarations.get(thing.name, [])
    lines = [_with_comments(each) for each in statements[:_MOST_SHOWN]]
    if (more := len(statements) - len(lines)) > 0:
        lines.append(f"% and {more} more")
    text = "\n".join(lines)
    return f"{names.kind(thing.name)} `{thing.name}`\n{_fenced(text)}" if lines else ""


def about_word(source: Source, offset: int) -> str:
    """Markdown for one of the language's own words."""
    code = _code(source.text)
    word = _last_word(code[:offset]) + re.split(r"[^\w-]", code[offset:], maxsplit=1)[0]
    return (STATEMENTS | WORDS | INPUT_KINDS | ITEMS | DECODINGS).get(word, "")


def _fenced(text: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}rulelang\n{text}\n{fence}"


def _with_comments(statement: ast.Statement) -> str:
    """A statement, the comment lines just above it, and the comment that ends its last line."""
    source, _, end = span = statement.span
    first = last = span.line - 1
    while first and source.lines[first - 1].lstrip().startswith("%"):
        first -= 1
    beside = re.compile(r"[ \t]*(%[^\n]*)").match(source.text, end)
    return "\n".join([*source.lines[first:last], span.text + (f"  {beside[1]}" if beside else "")])


def _code(text: str) -> str:
    """The text with its comments blanked, and the insides of its strings."""
    return OPAQUE.sub(lambda found: (" " if found[0][0] in "%/" else '"') * len(found[0]), text)


def _last_word(text: str) -> str:
    backwards = re.match(r"[\w-]*", text[:-200:-1])
    return backwards[0][::-1].lstrip("-") if backwards else ""


def offers(names: Names, source: Source, offset: int) -> tuple[int, list[Offer]]:
    """Where the word at the cursor starts, and what may stand there."""
    # A letter is added, so that it shows whether the cursor is in a comment or a string.
    before = _code(f"{source.text[:offset]}x{source.text[offset:]}")[: offset + 1]
    if not before.endswith("x"):
        return offset, []
    start = offset - len(_last_word(before[:-1]))
    statement = re.split(r"(?<!\.)\.(?![.0-9])", before[:start])[-1].strip()
    return start, list(_offers(names, statement))


def _offers(names: Names, statement: str) -> Iterator[Offer]:
    def keywords(words: dict[str, str]) -> Iterator[Offer]:
        return (Offer(word, "keyword", about) for word, about in words.items())

    def declared(*kinds: str) -> Iterator[Offer]:
        for name in names.declarations:
            if (kind := names.kind(name) or "") in kinds or not kinds:
                yield Offer(name, kind, about_thing(names, Thing(name)))

    if not statement:
        yield from keywords(STATEMENTS)
        yield from declared("predicate", "class", "part", "phrase")
    elif re.fullmatch(r"input\s+\S+\s*:", statement):
        yield from keywords(INPUT_KINDS)
    elif statement in ("default", "blur") or re.fullmatch(r"part\s[^:]+:", statement):
        yield from declared("class")
    elif statement == "strength":
        yield from declared("class", "part")
    elif re.search(r"(?<![\w-])label(@\S+)?\s*!?=$", statement):
        yield from declared("class", "part", "phrase")
    elif statement == "decode":
        yield from keywords(DECODINGS)
    elif _expects_item(statement):
        yield from declared("class", "part", "phrase")
        yield from keywords(ITEMS)
    elif statement == "fixed":
        yield from keywords({word: STATEMENTS[word] for word in ("const", "table")})
    elif statement not in STATEMENTS or statement == "initially":
        indices = re.findall(r"\(\s*([a-z][\w-]*)\s+in\b", statement)
        yield from (Offer(index, "index") for index in dict.fromkeys(indices))
        yield from declared()
        yield from keywords(WORDS)


def _expects_item(statement: str) -> bool:
    """Whether this is the start of a phrase's rule that stops outside any `earn` or count."""
    _, arrow, body = statement.partition("-->")
    opened: list[str] = []
    for bracket in re.findall(r"(?<![\w-])earn\s*\(|[(){}]", body):
        opened = opened[:-1] if bracket in ")}" else [*opened, bracket]
    return bool(arrow) and set(opened) <= {"("}
