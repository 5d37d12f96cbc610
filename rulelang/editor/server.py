"""The language server: turns the protocol's messages into questions about a theory, and back."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path, uri_scheme

from rulelang.editor import hints
from rulelang.editor.names import Occurrence
from rulelang.editor.open_files import MarkedSource, OpenTheory, rename_places, views, views_sharing
from rulelang.errors import RulelangError, TheoryError
from rulelang.source import Diagnostic, Source, Span
from rulelang.syntax import ast
from rulelang.syntax.formatter import formatted

_ICONS = {
    "input": "Field",
    "class": "Class",
    "predicate": "Function",
    "const": "Constant",
    "part": "EnumMember",
    "phrase": "Struct",
}
"""The protocol's names for these kinds, which are the same in completions and in the outline."""


class Cursor(NamedTuple):
    view: OpenTheory
    source: Source
    offset: int

    @property
    def mention(self) -> Occurrence | None:
        return self.view.names.at(self.source, self.offset)


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("rulelang", version("rulelang"), lsp.TextDocumentSyncKind.Full)
        self.views: dict[str, OpenTheory] = {}
        """For each open document, the theory that it is judged as a part of."""
        self.was_shut_down = False

    @property
    def buffers(self) -> dict[Path, str]:
        return {_path(each.uri): each.source for each in self.workspace.text_documents.values()}

    def refresh(self, changed: str | None = None) -> None:
        """Analyse the changed document, then those that it touches; or else all of them."""
        buffers, touched = self.buffers, set[Path]()
        versions = {each.uri: each.version for each in self.workspace.text_documents.values()}
        for uri in sorted(versions, key=lambda uri: uri != changed):
            path, old = _path(uri), self.views.get(uri)
            if changed not in (None, uri) and old and not touched & {*old.paths.values()}:
                continue
            self.views[uri] = view = views(path, buffers)[0]
            touched |= {*view.paths.values(), *(old.paths.values() if old else ())}
            here = view.source(path)
            assert here is not None
            found = [self._diagnostic(each, view, here) for each in view.diagnostics]
            self.text_document_publish_diagnostics(
                lsp.PublishDiagnosticsParams(uri, [each for each in found if each], versions[uri])
            )

    def _diagnostic(
        self, found: Diagnostic, view: OpenTheory, here: Source
    ) -> lsp.Diagnostic | None:
        """An error in another file stands at the top of the main one, which it stops."""
        span, related = found.span or Span(here, 0, 0), found.related
        is_error = found.severity == "error"
        message = f"{found.message}\n{found.hint}".strip()
        if span.source is not here:
            if not is_error or here is not view.loaded.sources[0]:
                return None
            message, related = f"{span}: {message}", ((span, "here"), *related)
            span = Span(here, 0, len(here.lines[0]))
        return lsp.Diagnostic(
            self.range(span),
            message,
            lsp.DiagnosticSeverity.Error if is_error else lsp.DiagnosticSeverity.Warning,
            source="rulelang",
            related_information=[
                lsp.DiagnosticRelatedInformation(self.location(view, place), note)
                for place, note in related
            ],
        )

    def cursor(self, uri: str, position: lsp.Position | None = None) -> Cursor:
        view = self.views.get(uri) or OpenTheory(_path(uri), self.buffers)
        source = view.source(_path(uri))
        assert source is not None
        if position is None or position.line >= len(source.lines):
            return Cursor(view, source, len(source.text))
        # The line end is there so that a cursor may stand after the last character.
        line, start = source.lines[position.line] + "\n", lsp.Position(0, position.character)
        mark = _mark(source, position.line)
        found = self.workspace.position_codec.position_from_client_units([mark + line], start)
        column = min(max(found.character - len(mark), 0), len(line) - 1)
        return Cursor(view, source, source.line_starts[position.line] + column)

    def range(self, span: Span) -> lsp.Range:
        def position(at: Span) -> lsp.Position:
            before = _mark(at.source, at.line - 1) + at.source.lines[at.line - 1][: at.column - 1]
            return lsp.Position(at.line - 1, self.workspace.position_codec.client_num_units(before))

        return lsp.Range(position(span), position(span._replace(start=span.end)))

    def uri(self, path: Path) -> str:
        """An open file keeps the editor's spelling."""
        return next((uri for uri in self.views if _path(uri) == path), None) or path.as_uri()

    def location(self, view: OpenTheory, span: Span) -> lsp.Location:
        return lsp.Location(self.uri(view.paths[span.source]), self.range(span))

    def locations(self, places: Iterable[tuple[OpenTheory, Span]]) -> list[lsp.Location]:
        distinct = {(view.paths[span.source], span.start): (view, span) for view, span in places}
        return [self.location(*distinct[key]) for key in sorted(distinct)]


def _mark(source: Source, line: int) -> str:
    """What the editor has before the source's text on a line, which is counted from 0."""
    return "\ufeff" if isinstance(source, MarkedSource) and not line else ""


def _path(uri: str) -> Path:
    """A document that is not a file is taken to be in the working folder."""
    named = to_fs_path(uri) if uri_scheme(uri) == "file" else None
    return Path(named or quote(uri, safe="")).resolve()


server = Server()


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
def opened(params: lsp.DidOpenTextDocumentParams) -> None:
    server.refresh()


@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def changed(params: lsp.DidChangeTextDocumentParams) -> None:
    server.refresh(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
@server.feature(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def written(params: object) -> None:
    server.refresh()


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def closed(params: lsp.DidCloseTextDocumentParams) -> None:
    server.views.pop(uri := params.text_document.uri, None)
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))
    server.refresh()


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def definition(params: lsp.DefinitionParams) -> list[lsp.Location]:
    view, _, _ = cursor = server.cursor(params.text_document.uri, params.position)
    found = view.names.of(mention.thing) if (mention := cursor.mention) else []
    return server.locations((view, each.span) for each in found if each.declares)


@server.feature(lsp.TEXT_DOCUMENT_REFERENCES)
def references(params: lsp.ReferenceParams) -> list[lsp.Location]:
    cursor = server.cursor(params.text_document.uri, params.position)
    if not (mention := cursor.mention):
        return []
    return server.locations(
        (view, each.span)
        for view in views_sharing(cursor.view, mention.thing, server.buffers)
        for each in view.names.of(mention.thing)
        if params.context.include_declaration or not each.declares
    )


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def hover(params: lsp.HoverParams) -> lsp.Hover | None:
    view, source, offset = cursor = server.cursor(params.text_document.uri, params.position)
    if mention := cursor.mention:
        text, place = hints.about_thing(view.names, mention.thing), server.range(mention.span)
    else:
        text, place = hints.about_word(source, offset), None
    return lsp.Hover(_markdown(text), place) if text else None


def _markdown(text: str) -> lsp.MarkupContent:
    return lsp.MarkupContent(lsp.MarkupKind.Markdown, text)


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION)
def completion(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    view, source, offset = server.cursor(params.text_document.uri, params.position)
    start, offers = hints.offers(view.names, source, offset)
    # An editor's own idea of a word may stop at a hyphen, so each item says what it replaces.
    typed = server.range(Span(source, start, offset))
    return [
        lsp.CompletionItem(
            word,
            kind=lsp.CompletionItemKind[(_ICONS | {"keyword": "Keyword"}).get(kind, "Variable")],
            detail=kind,
            documentation=_markdown(about),
            text_edit=lsp.TextEdit(typed, word),
        )
        for word, kind, about in offers
    ]


@server.feature(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def outline(params: lsp.DocumentSymbolParams) -> list[lsp.DocumentSymbol]:
    view, source, _ = server.cursor(params.text_document.uri)
    symbols = []
    for name, statements in view.names.declarations.items():
        here: list[ast.Statement] = [each for each in statements if each.span.source is source]
        if here:
            kind, place = view.names.kind(name) or "", server.range(here[0].span)
            shown = lsp.SymbolKind[_ICONS.get(kind, "Variable")]
            symbols.append(lsp.DocumentSymbol(name, shown, place, place, kind))
    return symbols


@server.feature(lsp.TEXT_DOCUMENT_PREPARE_RENAME)
def prepare_rename(params: lsp.PrepareRenameParams) -> lsp.Range | None:
    mention = server.cursor(params.text_document.uri, params.position).mention
    return server.range(mention.span) if mention else None


@server.feature(lsp.TEXT_DOCUMENT_RENAME, lsp.RenameOptions(prepare_provider=True))
def rename(params: lsp.RenameParams) -> lsp.WorkspaceEdit:
    uri, new = params.text_document.uri, params.new_name
    cursor = server.cursor(uri, params.position)
    try:
        if not (mention := cursor.mention):
            raise RulelangError("there is no name here, or its statement has a syntax error")
        places = rename_places(_path(uri), mention.thing, new, server.buffers, cursor.view)
    except RulelangError as error:
        raise JsonRpcException(str(error), lsp.LSPErrorCodes.RequestFailed.value) from None
    changes: dict[str, list[lsp.TextEdit]] = {}
    for path, start in sorted(places):
        edit = lsp.TextEdit(server.range(places[path, start]), new)
        changes.setdefault(server.uri(path), []).append(edit)
    return lsp.WorkspaceEdit(changes)


@server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def formatting(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit]:
    """A file with a syntax error is left alone: its diagnostics say why."""
    source = server.cursor(params.text_document.uri).source
    try:
        text = formatted(source)
    except TheoryError:
        return []
    whole = server.range(Span(source, 0, len(source.text)))
    return [] if text == source.text else [lsp.TextEdit(whole, text)]


@server.feature(lsp.SHUTDOWN)
def shut_down(params: None) -> None:
    server.was_shut_down = True


def serve() -> int:
    """The protocol's exit code: 0 if the editor asked for a shutdown before the end, else 1."""
    # A refused rename is an answer to the editor, not a traceback for its log.
    logging.getLogger("pygls").addHandler(logging.NullHandler())
    # pygls closes the stream that it is given, and the command still flushes standard output.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        server.start_io(stdout=output)
    return 0 if server.was_shut_down else 1
