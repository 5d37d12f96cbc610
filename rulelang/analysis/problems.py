"""Collecting a theory's errors, so that all are reported at once."""

from __future__ import annotations

from collections.abc import Iterable

from rulelang.errors import TheoryError
from rulelang.source import Diagnostic, Span

_MOST = 100


class Mistake(Exception):
    """Abandons the piece of syntax in hand. Whoever catches it reports it and goes on."""

    def __init__(
        self, message: str, span: Span, hint: str = "", related: Iterable[tuple[Span, str]] = ()
    ) -> None:
        self.diagnostic = Diagnostic(message, span, hint, tuple(related))


class Reported(Mistake):
    """Abandons a piece of syntax because of an error that stands elsewhere."""

    def __init__(self) -> None:
        pass


class Problems:
    """The errors so far. `with problems:` reports a Mistake that is raised inside it."""

    def __init__(self, errors: Iterable[Diagnostic] = ()) -> None:
        self._errors = dict.fromkeys(errors)
        self.count = len(self._errors)
        """How often an error was met, repeats included."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if isinstance(error, Mistake):
            self.add(error)
        return isinstance(error, Mistake)

    def add(self, mistake: Mistake) -> None:
        self.count += 1
        if not isinstance(mistake, Reported):
            self._errors[mistake.diagnostic] = None
        if len(self._errors) >= _MOST:
            self.stop()

    def stop(self) -> None:
        """Raise the errors, in the order of the text, if there are any."""
        if self._errors:
            raise TheoryError(*in_order(self._errors))


def in_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(
        diagnostics, key=lambda d: (d.span.source.name, d.span.start) if d.span else ("", 0)
    )
