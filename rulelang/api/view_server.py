"""The server behind `rulelang view`. It has four addresses, all under a random token.

    /TOKEN/          the page             /TOKEN/ask/N    an answer about the theory and the data
    /TOKEN/states    each new state       /TOKEN/consts   the sliders' values

None names a file. The token keeps out other users of the machine and other pages in the browser,
and the check of `Host` keeps out a page whose own name has been made to lead here.
"""

from __future__ import annotations

import asyncio
import json
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from rulelang.api.viewing import Viewer
from rulelang.errors import RulelangError
from rulelang.report.answers import as_json
from rulelang.report.page import page_html

LOOPBACK = "127.0.0.1"
_LONGEST_BODY = 1 << 16
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _Guarded(RequestHandler):
    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        # Any port is let through, since a tunnel such as `ssh -L` may use another.
        if (
            self.request.host_name not in (LOOPBACK, "localhost")
            or "Host" not in self.request.headers
        ):
            raise HTTPError(403)
        token = "".join(self.request.path.split("/")[1:2])
        if not secrets.compare_digest(token.encode(), self.settings["token"].encode()):
            raise HTTPError(403)

    def write_error(self, status_code: int, **_: Any) -> None:
        self.set_header("Content-Type", "text/plain")
        self.finish(f"{status_code}: open the whole address that `rulelang view` printed\n")

    async def _reply(self, worker: str, work: Callable[[], Any]) -> None:
        reply = self.settings["workers"][worker].submit(lambda: as_json(work()))
        self.set_header("Content-Type", "application/json")
        self.write(await asyncio.wrap_future(reply))


class _Missing(_Guarded):
    def prepare(self) -> None:
        super().prepare()
        raise HTTPError(404)


class _Page(_Guarded):
    def get(self) -> None:
        self.write(self.settings["html"])


class _Ask(_Guarded):
    async def get(self, version: str) -> None:
        question = _parsed(self.get_argument("q"))
        is_slow = isinstance(question, list) and question[:1] in (["why"], ["curves"])
        work = partial(self.settings["viewer"].answer, int(version), question)
        await self._reply("facts" if is_slow else "labels", work)


class _Consts(_Guarded):
    async def post(self) -> None:
        await self._reply(
            "sliders", partial(self.settings["viewer"].slide, _parsed(self.request.body))
        )


class _States(_Guarded, WebSocketHandler):
    def open(self, *_: str, **__: str) -> None:
        self.set_nodelay(True)
        self.settings["pages"].add(self)
        self.tell()

    def tell(self) -> None:
        with suppress(WebSocketClosedError):
            sent = self.write_message(as_json(self.settings["viewer"].state))
            sent.add_done_callback(lambda done: done.cancelled() or done.exception())

    def on_message(self, message: str | bytes) -> None:
        pass

    def on_close(self) -> None:
        self.settings["pages"].discard(self)


def _parsed(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise HTTPError(400) from None


def serve(viewer: Viewer, port: int, ready: Callable[[str], None]) -> None:
    """Until Ctrl-C. A `port` of 0 is any free one. `ready` is given the page's address."""
    try:
        sockets = bind_sockets(port, LOOPBACK)
    except OSError as error:
        raise RulelangError(f"cannot listen on port {port}: {error.strerror}") from None
    viewer.start()
    token, pages = secrets.token_urlsafe(24), set[_States]()
    # Each kind of work has its own queue, so that labels never wait for a chromosome's proof.
    workers = {kind: ThreadPoolExecutor(1) for kind in ("labels", "facts", "sliders")}
    routes: list[Any] = [
        (r"/[^/]+/", _Page),
        (r"/[^/]+/ask/([0-9]{1,9})", _Ask),
        (r"/[^/]+/consts", _Consts),
        (r"/[^/]+/states", _States),
    ]
    settings: dict[str, Any] = {
        "token": token,
        "pages": pages,
        "workers": workers,
        "viewer": viewer,
    }
    # A request is not logged, since its path holds the token.
    settings |= {"html": page_html(), "log_function": lambda _: None}

    def tell_all() -> None:
        for page in list(pages):
            page.tell()

    async def listen() -> None:
        loop = asyncio.get_running_loop()

        def changed() -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(tell_all)

        viewer.changed = changed
        application = Application(routes, default_handler_class=_Missing, **settings)
        HTTPServer(application, max_body_size=_LONGEST_BODY).add_sockets(sockets)
        ready(f"http://{LOOPBACK}:{sockets[0].getsockname()[1]}/{token}/")
        try:
            await asyncio.Event().wait()
        finally:
            for page in list(pages):
                page.close(1001)

    try:
        asyncio.run(listen())
    finally:
        for worker in workers.values():
            worker.shutdown(wait=False, cancel_futures=True)
