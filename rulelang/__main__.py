"""`python -m rulelang` is the `rulelang` command."""

from rulelang.cli import run

run()
