"""Predictions as files: the formats, and a safe way to replace a file."""

from rulelang.output.files import replacing

__all__ = ["replacing"]
