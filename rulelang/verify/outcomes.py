"""What came of each test, property or comparison, as text and as JUnit XML."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from rulelang.source import Span
from rulelang.verify.claims import Counterexample

Status = Literal["passed", "failed", "vacuous", "proved", "refuted", "unknown"]
FAULTS = ("failed", "refuted")
DOUBTS = ("vacuous", "unknown")


class Outcome(NamedTuple):
    """`remark` follows the title on its line, and `details` stand under it."""

    status: Status
    kind: Literal["test", "property", "comparison"]
    title: str
    span: Span | None
    remark: str = ""
    details: Sequence[str] = ()
    counterexample: Counterexample | None = None

    def __str__(self) -> str:
        name = self.title if self.kind == "comparison" else f'{self.kind} "{self.title}"'
        lines = [f"{self.status:8} {name}{': ' * bool(self.remark)}{self.remark}"]
        if self.span and self.status in (*FAULTS, *DOUBTS):
            lines.append(f"    --> {self.span}")
        return "\n".join([*lines, *(f"    {line}" for line in self.details)])


def tally(outcomes: Sequence[Outcome]) -> str:
    counts = Counter[str](outcome.status for outcome in outcomes)
    order = ("passed", "proved", *FAULTS, *DOUBTS)
    return ", ".join(f"{counts[status]:,} {status}" for status in order if status in counts)


def junit(suites: Mapping[str, Sequence[Outcome]]) -> bytes:
    """A suite for each theory. What is vacuous or unknown counts as skipped."""
    from xml.etree import ElementTree

    root = ElementTree.Element("testsuites")
    for name, outcomes in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", name=_legal(name), errors="0")
        suite.set("tests", str(len(outcomes)))
        suite.set("failures", str(sum(outcome.status in FAULTS for outcome in outcomes)))
        suite.set("skipped", str(sum(outcome.status in DOUBTS for outcome in outcomes)))
        for outcome in outcomes:
            case = ElementTree.SubElement(suite, "testcase", name=_legal(outcome.title))
            case.set("classname", _legal(f"{name}.{outcome.kind}"))
            if outcome.status in (*FAULTS, *DOUBTS):
                tag = "failure" if outcome.status in FAULTS else "skipped"
                message = _legal(f"{outcome.status}: {outcome.remark}")
                ElementTree.SubElement(case, tag, message=message).text = _legal(str(outcome))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _legal(text: str) -> str:
    """XML cannot hold a control character, even escaped."""
    return "".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in text)
