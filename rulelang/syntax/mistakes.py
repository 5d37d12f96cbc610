"""Syntax errors, named by what the user most likely meant."""

from __future__ import annotations

import re
import unicodedata

from rulelang.errors import did_you_mean
from rulelang.source import Diagnostic, Span

KEYWORDS = (
    *("anchor", "blur", "class", "const", "decode", "default", "fixed", "include", "initially"),
    *("feature", "strands"),
    *("input", "part", "property", "set", "strength", "table", "test", "unlabelled", "value"),
    *("list", "matrix"),
)

# Comments and strings: text in which a full stop or a bracket means nothing.
OPAQUE = re.compile(r"""%[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'""", re.S)

_TOKEN = re.compile(r"\w[\w-]*|::?-|[-=]>|\.\.|[<>=!]=|\S")

_PLAIN = {
    **dict.fromkeys("\u201c\u201d\u201e", '"'),
    **dict.fromkeys("\u2018\u2019", "'"),
    **dict.fromkeys("\u2010\u2011\u2013\u2014\u2212", "-"),
    "\u2264": "<=",
    "\u2265": ">=",
    "\u2260": "!=",
    "\u00d7": "*",
    "\u2026": "..",
}

_SYMBOL_IN_PHRASE = (
    "a phrase is made of classes, parts and phrases, not of symbols",
    "give a part a rule, as in `part start : gene.  start :- A.`",
)

_CONDITIONAL = "write `if condition then a else b`"
_DURATIONS = "write `ms`, `s`, `min`, `h` or `d` after the number with no space, as in `10min`"

# (what stands before the mistake, what stands at it, the message, the hint)
_KNOWN = [
    ("", r"/\*", "this comment is never closed", "end it with `*/`"),
    ("", r"""["'](?!.*["'])""", "this string is never closed", "end it on the same line"),
    ("", r"#|//", "this is not how a comment starts", "use `%`, or `/* */`"),
    (r"/\Z", "/", "this is not how a comment starts", "use `%`, or `/* */`"),
    (r"\A\s*[a-z][\w-]*\s*\Z", "->|=>|::=", "a phrase needs `-->`", "write `name --> items.`"),
    (r"(?s)-->.*([,|(]|\bor)\s*\Z|-->\s*\Z", r"[.|)]|\Z", "an item is missing", "`[]` is nothing"),
    (r"(?s)-->.*([,|(]|\bor)\s*\Z|-->\s*\Z", r"""[A-Z"'{]""", *_SYMBOL_IN_PHRASE),
    (r"(?s)\bif\s((?!\bthen\b).)*\Z", r"\.|else\b|\Z", "this `if` has no `then`", _CONDITIONAL),
    (r"(?s)\bthen\s((?!\belse\b).)*\Z", r"[.)]|\Z", "this `if` has no `else`", _CONDITIONAL),
    (r"[-+*/<>=]\s*if\s+\Z", "", "an `if` needs brackets here", "write `(if ... else ...)`"),
    (r"\b(within|for|gap)\s+[0-9.]+\s*\Z", "[a-z]", "this is not a duration", _DURATIONS),
    ("", r"&", "`&` is not an operator", "join conditions with `,`"),
    ("", r"\|", "`|` is not an operator", "write `or`"),
    ("", r"!\s*[.,]", "there is no cut: rules are not tried in order", "remove it"),
    (r"<\Z", ">", "`<>` is not an operator", "write `!=`"),
    ("", r"OR\b", "`OR` is a symbol here", "write `or`"),
    (r"\bNOT\s+\Z", "", "`NOT` is a symbol here", "write `not`"),
    (r"\bnot\s+in\s*\Z", "", "there is no `not in`", "write `not x in {A, B}`"),
    (r"\(\s*[A-Z]\w*\s+in\s*\Z", r"[-0-9]", "an index starts with a small letter", "as `k` does"),
    (r"\b[A-Z]\w*\s+is\b[^,]*\Z", "", "rules have no variables", "name a number with `value`"),
    ("", r"_\w*\s*[,)]", "rules have no variables", "write `p` or `p@1`"),
    ("", r"[!~](?!=)", "this is not an operator", "write `not`"),
    ("", r"\.[0-9]", "a number must start with a digit", "write `0.5`, not `.5`"),
    (r"\A\s*[a-z][\w@-]*\s*\Z", r"<-|:=|=|:", "a rule needs `:-`", "write `head :- body.`"),
    (r"\A\s*\Z", r"[A-Z]", "a statement cannot start with a capital", "names are in lower case"),
    (r"(,|\bor|\bAND|\bnot|:-)\s*\Z", r"\.|\Z", "a condition is missing", "expected one here"),
    (r"\)\s*\Z", "@", "an offset cannot follow a bracket", "put `@` on each name inside"),
    (r"@\s*\Z", "", "an offset is missing", "write `@2`, `@-1` or `@(k + 1)`"),
    (r"[<>][^,]*\Z", r"[<>]", "comparisons cannot be chained", "write two, joined by `,`"),
]


def explain(statement: Span, position: int, expected: set[str]) -> Diagnostic:
    """The error for a statement that the parser could not go on with at `position`."""
    text = statement.source.text
    token = _TOKEN.match(text, position)
    before = OPAQUE.sub(_blanked, text[statement.start : position])
    at_end = statement.start + len(before.rstrip())
    span = Span(statement.source, *(token.span() if token else (at_end, at_end + 1)))
    if token and not (token[0][0].isascii() and token[0][0].isprintable()):
        return _foreign_character(span)
    for behind, ahead, message, hint in _KNOWN:
        if re.compile(ahead).match(text, position) and re.search(behind, before[-200:]):
            return Diagnostic(message, span, hint)
    if (opening := _unclosed(before)) is not None and span.text in (".", ":-", "::-", ""):
        at = statement.start + opening
        return Diagnostic(f"this `{text[at]}` is never closed", Span(span.source, at, at + 1))
    if (first := re.match(r"\s*([a-z]+)\s+[\w\"]", before + span.text)) and first[
        1
    ] not in KEYWORDS:
        return _unknown_keyword(Span(span.source, *(statement.start + at for at in first.span(1))))
    if not token:
        return Diagnostic("the file ends in the middle of a statement", span)
    if "_AND" in expected and re.match(r"""[\w"'{(]""", span.text):
        return Diagnostic(
            f"missing comma before `{span.text}`", span, "conditions are joined by `,`"
        )
    if "MARK" in expected and re.match(r"[\w(]", span.text):
        return Diagnostic(f"missing comma before `{span.text}`", span, "items are joined by `,`")
    return Diagnostic(f"unexpected `{span.text}`", span, _expectation(expected))


def _blanked(found: re.Match[str]) -> str:
    return ('"' if found[0][0] in "\"'" else " ") * len(found[0])


def _foreign_character(span: Span) -> Diagnostic:
    character = span.text[0]
    name = f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()
    shown = f"`{character}` ({name})" if character.isprintable() else name
    plain = _PLAIN.get(character)
    hint = f"write a plain `{plain}`" if plain else "it may stand only in quotes or a comment"
    return Diagnostic(f"unexpected character {shown}", span._replace(end=span.start + 1), hint)


def _unclosed(text: str) -> int | None:
    opened: list[int] = []
    for bracket in re.finditer(r"[][(){}]", text):
        if bracket[0] in "([{":
            opened.append(bracket.start())
        elif opened:
            opened.pop()
    return opened[-1] if opened else None


def _expectation(expected: set[str]) -> str:
    words = {
        "NAME": "a name",
        "SYMBOL": "a symbol",
        "NUMBER": "a number",
        "STRING": "a quoted string",
        "COLON": "`:`",
        "EQUAL": "`=`",
        "LBRACE": "`{`",
        "_GIVES": "`gives`",
    }
    wanted = [word for terminal, word in words.items() if terminal in expected]
    return "expected " + " or ".join(wanted) if wanted and "STOP" not in expected else ""


def missing_stop(statement: Span) -> Diagnostic:
    """The error for a statement that is whole but for its full stop."""
    end = statement._replace(start=statement.end, end=statement.end + 1)
    unit = re.compile(r" ?[a-z]+").match(statement.source.text, statement.end)
    if unit and re.search(r"\bfor\s+[0-9.]+\Z", statement.text):
        return Diagnostic("this is not a duration", end._replace(end=unit.end()), _DURATIONS)
    if not re.compile(r"[ \t]+\w").match(statement.source.text, statement.end):
        return Diagnostic("missing full stop", end, "end the statement with `.`")
    if statement.text.isalpha():
        return _unknown_keyword(statement)
    return Diagnostic("missing comma or full stop", end, "write `,` or `.` here")


def _unknown_keyword(word: Span) -> Diagnostic:
    hint = did_you_mean(word.text, KEYWORDS) or "a rule is `head :- body.`"
    return Diagnostic(f"no statement starts with `{word.text}`", word, hint)
