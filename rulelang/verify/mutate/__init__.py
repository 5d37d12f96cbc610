"""Mutation testing: whether a theory's tests notice small slips in its rules."""
