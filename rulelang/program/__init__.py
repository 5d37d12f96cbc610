"""The checked and ordered theory that every back end reads."""

from rulelang.program.definitions import (
    LABEL,
    PATH,
    Class,
    Definition,
    Group,
    Input,
    Program,
    Property,
    Quantity,
    Role,
    Test,
)

__all__ = [
    "LABEL",
    "PATH",
    "Class",
    "Definition",
    "Group",
    "Input",
    "Program",
    "Property",
    "Quantity",
    "Role",
    "Test",
]
