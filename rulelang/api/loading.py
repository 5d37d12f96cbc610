"""Loading the theories and models of one job, with the consts and features that it was given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulelang.api.theory import Theory, load
from rulelang.errors import RulelangError
from rulelang.results.writers.registry import format_of
from rulelang.syntax import ast

if TYPE_CHECKING:
    from rulelang.learning.features.supply import Supply, Watch


@dataclass(frozen=True)
class FeatureSources:
    """The file or folder of given features, and the ESM-2 model. It is false if it has neither."""

    path: str | None
    embed: str | None
    watch: Watch = nullcontext

    def __bool__(self) -> bool:
        return bool(self.path or self.embed)

    @property
    def files(self) -> list[str]:
        """Those that are read, and that no output may replace."""
        found = []
        if self.path:  # A profile in a folder may have any suffix, but none of our own tables'.
            inside = Path(self.path).glob("*")
            found = [Path(self.path), *(f for f in inside if format_of(f.name) in (None, "text"))]
        if self.embed:
            from rulelang.learning.features.checkpoint import FILES

            found += [file for pattern in FILES for file in Path(self.embed).glob(pattern)]
        return list(map(str, found))

    def for_training(self) -> Supply | None:
        """The value of `refine`'s option `features`."""
        from rulelang.learning.features import Supply

        supply = Supply.of(self.path, self.embed)
        return supply and replace(supply, watch=self.watch)

    def onto(self, *predictors: Any) -> list[Any]:
        """Each model takes what it was trained with. It is an error if none takes a source."""
        result, unused = [], {"--features": self.path, "--embed": self.embed}
        for each in predictors:
            if (supply := getattr(each, "supply", None)) is not None:
                path, embed = self.path if supply.width else None, supply.embedder and self.embed
                each = each.with_features(path, embed=embed, watch=self.watch)
                each.supply.require(each.name)
                unused["--features"] = None if path else unused["--features"]
                unused["--embed"] = None if embed else unused["--embed"]
            result.append(each)
        for option in filter(unused.get, unused):
            names = " and ".join(each.name for each in predictors)
            raise RulelangError(f"{option} is for a model that was refined with it, unlike {names}")
        return result


def load_all(
    paths: Sequence[str],
    features: FeatureSources,
    consts: Mapping[str, str] | None = None,
    then: str | None = None,
    rival: str | None = None,
) -> list[Any]:
    """The theory or model at each path, ready to run.

    then: a theory that follows each of them. The consts that it declares are set in it alone.
    rival: one more for the end of the list, which gets no consts and is not followed.
    """
    consts, last = dict(consts or {}), Theory.from_file(then) if then is not None else None
    if then and last:
        declared = [s.name.text for s in last.statements if isinstance(s, ast.ConstStatement)]
        if own := {name: consts.pop(name) for name in declared if name in consts}:
            last = Theory.from_file(then, own)
    loaded = [load(path, consts=consts) for path in paths]
    loaded = features.onto(*loaded, *map(load, filter(None, [rival])))
    return [each.then(last) if last and at < len(paths) else each for at, each in enumerate(loaded)]
