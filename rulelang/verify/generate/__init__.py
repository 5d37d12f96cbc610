"""Drawing records that exercise a theory, and shrinking those that break a property."""
