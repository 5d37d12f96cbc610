"""Proofs for records of every length, by the z3 solver."""
