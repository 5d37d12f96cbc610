"""Checking a theory: its tests and properties on drawn records, and proofs for all records."""
