"""A Pygments lexer, made from the TextMate grammar so that the two cannot differ."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from pygments.lexer import RegexLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Text

GRAMMAR = Path(__file__).with_name("vscode") / "rulelang.tmLanguage.json"

_TOKENS = {
    "comment.line.percentage": Comment.Single,
    "comment.block": Comment.Multiline,
    "string.quoted": String,
    "keyword.control": Keyword,
    "keyword.operator.word": Operator.Word,
    "keyword.operator": Operator,
    "support.type": Keyword.Type,
    "support.function": Name.Builtin,
    "variable.language": Name.Builtin.Pseudo,
    "entity.name.function": Name.Function,
    "variable.other": Name,
    "constant.other.symbol": String.Symbol,
    "constant.numeric": Number,
    "punctuation.separator": Punctuation,
}


def _rule(pattern: dict[str, str]) -> tuple[str, Any]:
    regex = pattern.get("match") or rf"{pattern['begin']}[\s\S]*?(?:{pattern['end']}|\Z)"
    return regex, _TOKENS[pattern["name"].removesuffix(".rulelang")]


class RulelangLexer(RegexLexer):  # type: ignore[misc]
    name = "rulelang"
    aliases = ("rulelang",)
    filenames = ("*.rules",)
    flags = re.MULTILINE
    tokens = {  # noqa: RUF012
        "root": [*map(_rule, json.loads(GRAMMAR.read_bytes())["patterns"]), (r"\s+|.", Text)]
    }
