"""Predictions, and what is made of them: spans, scores and output files."""
