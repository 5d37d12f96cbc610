"""Coverage-guided fuzzing of the rule parser, the analysis and the pattern parsers. Needs atheris.

    python benchmarks/fuzz_theories.py SECONDS

Anything but a TheoryError is a fault, and so is a theory that the reference engine cannot run.
"""

import sys
from pathlib import Path

import atheris
from fuzzing import fuzz

with atheris.instrument_imports(include=["rulelang"]):
    import rulelang.api.theory

ROOT = Path(__file__).parent.parent


def one_input(data):
    text = data.decode(errors="replace")
    if "include" in text:  # It would read whatever file the fuzzer happened to name.
        return
    try:
        theory = rulelang.parse(text)
        str(theory.warnings)
        if [each.kind for each in theory.program.inputs] in (["protein"], ["dna"]):
            theory.predict("ACGT", show=[*theory.program.values], engine="reference")
    except rulelang.RulelangError as error:
        str(error)


def seeds():
    """Small theories: each case file's declarations, with a few of its other lines."""
    for path in [*ROOT.glob("tests/cases/*.rules"), *ROOT.glob("theories/*.rules")]:
        lines = [line for line in path.read_text().splitlines() if line and line[0] != "%"]
        header = [line for line in lines if line.startswith("input ")]
        for at in range(0, len(lines), 4):
            body = [line for line in lines[at : at + 6] if line not in header]
            yield "\n".join(header + body).encode()


if __name__ == "__main__":
    fuzz(one_input, seeds(), float(sys.argv[1]), 600)
