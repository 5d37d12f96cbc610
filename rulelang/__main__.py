"""`python -m rulelang` is the `rulelang` command."""

from rulelang.cli import main

main(prog_name="rulelang")
