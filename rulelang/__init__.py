"""A rule engine for sequences."""
