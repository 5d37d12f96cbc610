"""pygls's own client, driving `rulelang lsp` over standard input and output."""

import asyncio
import sys

from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient


class Editor:
    def __init__(self):
        self.loop, self.problems, self.versions = asyncio.new_event_loop(), {}, {}
        self.client, self._published = LanguageClient("tests", "1"), asyncio.Event()

        @self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def publish(params):
            self.problems[params.uri] = params
            self._published.set()

        self.wait(self.client.start_io(sys.executable, "-m", "rulelang", "lsp"))
        can = lsp.TextDocumentClientCapabilities(
            rename=lsp.RenameClientCapabilities(prepare_support=True)
        )
        start = lsp.InitializeParams(lsp.ClientCapabilities(text_document=can))
        self.capabilities = self.wait(self.client.initialize_async(start)).capabilities
        self.client.initialized(lsp.InitializedParams())

    def wait(self, work):
        return self.loop.run_until_complete(asyncio.wait_for(work, 30))

    def write(self, uri, text):
        """Open or change a document, and give its diagnostics."""
        version = self.versions[uri] = self.versions.get(uri, 0) + 1
        if version == 1:
            item = lsp.TextDocumentItem(uri, "rulelang", version, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        else:
            document = lsp.VersionedTextDocumentIdentifier(version, uri)
            change = [lsp.TextDocumentContentChangeWholeDocument(text)]
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, change))
        while uri not in self.problems or self.problems[uri].version != version:
            self._published.clear()
            self.wait(self._published.wait())
        return list(self.problems[uri].diagnostics)

    def ask(self, method, uri, **fields):
        kind = lsp.METHOD_TO_TYPES[name := f"textDocument/{method}"][2]

        async def request():
            params = kind(text_document=lsp.TextDocumentIdentifier(uri), **fields)
            return await self.client.protocol.send_request_async(name, params)

        return self.wait(request())

    def close(self, uri):
        document = lsp.TextDocumentIdentifier(uri)
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(document))
        del self.versions[uri]

    def stop(self):
        self.wait(self.client.shutdown_async(None))
        self.client.exit(None)
        self.wait(self.client.stop())
        self.loop.close()
