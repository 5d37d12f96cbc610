"""Predictions as files: a writer for each format, and the parts that they share."""
