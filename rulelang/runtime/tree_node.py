"""The base of the two large families of dataclasses: the syntax tree's, and the Program's."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import dataclass_transform


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
class TreeNode:
    """Each subclass is a dataclass, which only the type checker keeps from being changed.

    Every method that `dataclass` writes is compiled at each start, so it writes only `__init__`.
    """

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or one is made from the signature, slowly
        dataclass(cls, eq=False, repr=False)

    def __repr__(self) -> str:
        shown = (each.name for each in fields(self) if each.repr)  # type: ignore[arg-type]
        return f"{type(self).__name__}({', '.join(f'{n}={getattr(self, n)!r}' for n in shown)})"
