"""A theory as a scikit-learn estimator."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from inspect import currentframe
from traceback import walk_stack
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from rulelang.api.theory import Theory
from rulelang.data import Batch, Symbols, Texts, bind, observed
from rulelang.data.labels import UNLABELLED, class_numbers, mismatch, with_labels
from rulelang.data.table.assembly import label_column
from rulelang.data.table.columns import from_values
from rulelang.engines.predictor import Predictor
from rulelang.errors import DataError, RulelangError
from rulelang.learning.look_ahead import LookAhead
from rulelang.program import Class
from rulelang.results.path_names import NO_PATH, with_chances
from rulelang.syntax import files
from rulelang.syntax.edits import Consts, with_consts

_CONST = "consts__"


class RuleClassifier(BaseEstimator):  # type: ignore[misc]
    """Labels by a theory's rules or, with `refine`, by the model that `fit` trains from them.

    A sample is a record, whose `y` is its labels (or its one label, with an anchor), or else a
    row of a table. Rows are read in the order given, so do not shuffle them.

    theory: a Theory, a path or a bundled name.
    consts: new values for some of its consts, by name. The parameter `consts__NAME` sets one.
    group: the column that names each row's record.
    labels: the distinct labels of your data, for when scikit-learn puts 0, 1, 2... in their place.
    refine: whether `fit` trains a model. Without it, the rules are used as they are written.

    The other parameters are those of `Theory.refine`. In each method, `X` is data in any form that
    `Theory.predict` takes, and `y` has the labels of each sample.
    """

    def __init__(
        self,
        theory: Theory | str | os.PathLike[str],
        *,
        consts: Consts | None = None,
        group: str | None = None,
        labels: Sequence[Any] | None = None,
        refine: bool = False,
        embed: str | bool | None = None,
        method: str = "default",
        look_ahead: LookAhead = None,
        maximise: str | None = None,
        seed: int = 0,
        epochs: int | None = None,
        members: int | None = None,
        hidden: int | None = None,
        rate: float | None = None,
        pull: float | None = None,
        class_weights: str | Mapping[str, float] | None = None,
        threads: int | None = None,
    ) -> None:
        self.theory, self.consts, self.group, self.refine = theory, consts, group, refine
        self.method, self.seed, self.epochs, self.members = method, seed, epochs, members
        self.hidden, self.rate, self.pull, self.class_weights = hidden, rate, pull, class_weights
        self.embed, self.threads, self.labels = embed, threads, labels
        self.look_ahead, self.maximise = look_ahead, maximise

    def set_params(self, **params: Any) -> RuleClassifier:
        consts = {
            name.removeprefix(_CONST): params.pop(name)
            for name in list(params)
            if name.startswith(_CONST)
        }
        super().set_params(**params)
        if consts:
            self.consts = {**(self.consts or {}), **consts}
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.string = tags.input_tags.allow_nan = True
        # scikit-learn stratifies a classifier's folds. That suits one label per record, but it
        # would pull a table's rows apart, and take each string of labels for a class.
        if not _is_choosing_folds() or self._written().program.anchor is not None:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags

    def fit(self, X: Any, y: Any) -> RuleClassifier:
        """Check the labels against the classes and, with `refine`, train."""
        theory = self._written()
        if not theory.program.classes:
            raise RulelangError(f"{theory.name} has no `class`, so it gives no labels")
        if self.consts:
            theory = Theory(with_consts(files.replay(theory.sources), self.consts))
        self.theory_ = theory
        self._meanings = self._decoding(y)
        batch, self._y_is_sequences = self._labelled(X, y)
        observed(batch, theory.program)
        self._spellings = self._spelt(None if self._y_is_sequences else np.asarray(y).ravel())
        self._order = np.argsort(self._spellings, kind="stable")
        self.classes_ = self._spellings[self._order]
        self.model_: Predictor = theory
        if self.refine:
            options = self.get_params(deep=False)
            for name in ("theory", "consts", "group", "labels", "refine"):
                del options[name]
            self.model_ = theory.refine(batch, **options)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Each sample's label, spelt as in `y`; or each record's labels."""
        check_is_fitted(self)
        result = self.model_.predict(self._bound(X), threads=self.threads)
        if self._y_is_sequences:
            return np.fromiter(result.labels, object, len(result))
        spellings = self._spellings
        if result.unfit:  # Such rows get `?` or, among numbers, a negative one that no class has.
            is_text = spellings.dtype.kind == "U"
            spellings = np.append(
                spellings, NO_PATH if is_text else min(int(spellings.min()), 0) - 1
            )
        return spellings[result.class_codes()[result.order]]

    @available_if(lambda self: self.refine or self._written().program.grammar)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> NDArray[Any]:
        """A column for each of `classes_`, and a row for each position (record, with an anchor)."""
        check_is_fitted(self)
        show = with_chances(self.model_.program)
        result = self.model_.predict(self._bound(X), show=show, threads=self.threads)
        return np.asarray(result.probabilities)[result.order][:, self._order]

    @available_if(lambda self: self.refine or self._written().program.grammar)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> NDArray[Any]:
        """The log of each probability or, with two classes, the log odds of the second."""
        chances = self.predict_proba(X)
        logs: NDArray[Any] = np.log(np.maximum(chances, np.finfo(chances.dtype).tiny))
        return logs[:, 1] - logs[:, 0] if len(self.classes_) == 2 else logs

    def score(self, X: Any, y: Any) -> float:
        """The share of the labelled positions (records, with an anchor) that are right."""
        check_is_fitted(self)
        result = self.model_.predict(self._labelled(X, y)[0], threads=self.threads)
        truth = observed(result.batch, result.program)
        if truth is None or not (labelled := np.count_nonzero(truth >= 0)):
            raise DataError("y has no labels to score against")
        return int(np.count_nonzero(truth == result.codes)) / int(labelled)

    def _written(self) -> Theory:
        return self.theory if isinstance(self.theory, Theory) else Theory.from_file(self.theory)

    def _bound(self, X: Any) -> Batch:
        batch = bind(X, self.theory_.program.inputs, group=self.group, label="")
        return replace(batch, labels=None, record_labels=None)

    def _labelled(self, X: Any, y: Any) -> tuple[Batch, bool]:
        """The data with their labels, and whether each sample has a sequence of them."""
        if self._meanings is not None and _are_codes(y, len(self._meanings)):
            y = self._meanings[np.asarray(y)]
        batch, is_flat = self._bound(X), hasattr(y, "__array__")
        cells = np.asarray(y).ravel() if is_flat and np.shape(y)[1:] == (1,) else y
        cells = np.asarray(cells) if is_flat else list(cells)
        anchored = self.theory_.program.anchor is not None
        fits = len(cells) == (len(batch) if anchored else batch.positions)
        if fits and (labels := _one_each(cells)) is not None:
            if anchored:
                return replace(batch, record_labels=labels), False
            labels = labels if batch.arrival is None else labels[batch.arrival]
            return replace(batch, labels=labels), False
        if len(cells) != len(batch) or not all(hasattr(cell, "__len__") for cell in cells):
            raise DataError(
                f"y has {len(cells):,} labels, but X has {len(batch):,} records and "
                f"{batch.positions:,} positions"
            )
        if all(isinstance(cell, str) for cell in cells):
            return with_labels(batch, Texts.of(cells)), True
        for record, (cell, length) in enumerate(zip(cells, batch.lengths.tolist(), strict=True)):
            if len(cell) != length:
                raise mismatch(batch.record_place(record), length, len(cell))
        return replace(batch, labels=Symbols.of(_text(c) for cell in cells for c in cell)), True

    def _decoding(self, y: Any) -> NDArray[np.str_] | None:
        """The label that each number stands for, where scikit-learn has put 0, 1, 2... for them."""
        program, count = self.theory_.program, len(self.theory_.program.classes)
        if self.labels is not None:
            given = np.unique(np.asarray(self.labels))
            if not _are_codes(y, len(given)):
                return None
            are_labels = {*np.ravel(y).tolist()} <= {*given.tolist()} and not _is_encoding_labels()
            return None if are_labels else given.astype(str)
        as_labels = set(class_numbers(tuple(map(str, range(count))), program).tolist())
        if not _are_codes(y, count) or as_labels == set(range(count)):
            return None
        if not _is_encoding_labels():
            return None
        if (ranked := _sorted_labels(program.classes)) is None:
            raise DataError(
                "scikit-learn has put numbers in the place of the labels, and the theory does not "
                "show which is which: give RuleClassifier the labels of your data, as `labels=`"
            )
        return np.array(ranked)

    def _spelt(self, y: NDArray[Any] | None) -> NDArray[Any]:
        """Each class as `y` writes it. One that `y` lacks has its own label, in the type of `y`."""
        program = self.theory_.program
        spellings: list[Any] = [each.labels[0] for each in program.classes]
        if y is None:
            return np.array(spellings)
        if self._meanings is not None:
            meant = class_numbers(tuple(self._meanings.tolist()), program).tolist()
            if lacking := [each for number, each in enumerate(spellings) if number not in meant]:
                raise DataError(f"`labels` must have one for each class, but lacks {lacking}")
            return np.array([meant.index(number) for number in range(len(spellings))])
        seen = list(dict.fromkeys(y.tolist()))
        numbers = class_numbers(tuple(map(_text, seen)), program).tolist()
        found = {n: label for n, label in zip(numbers[::-1], seen[::-1], strict=True) if n >= 0}
        spellings = [found.get(number, label) for number, label in enumerate(spellings)]
        if all(isinstance(label, str) for label in found.values()):
            return np.array(spellings)
        try:
            return np.array([float(label) for label in spellings]).astype(y.dtype)
        except ValueError:
            raise DataError(f"y holds numbers, but the classes are {spellings}") from None


def _callers() -> Iterator[FrameType]:
    return (frame for frame, _ in walk_stack(currentframe()))


def _is_choosing_folds() -> bool:
    """Whether `is_classifier` is being asked on behalf of `check_cv`.

    scikit-learn has one tag both for what an estimator is and for how to fold its data.
    """
    asker = next((f.f_back for f in _callers() if f.f_code.co_name == "is_classifier"), None)
    return asker is not None and "check_cv" in asker.f_code.co_names


def _is_encoding_labels() -> bool:
    """Whether an ensemble or `cross_val_predict` has numbered the labels, which `y` cannot show."""
    return any(
        frame.f_code.co_name == "_fit_single_estimator"
        or (frame.f_code.co_name == "_fit_and_predict" and frame.f_locals["method"] != "predict")
        for frame in _callers()
    )


def _are_codes(y: Any, count: int) -> bool:
    is_whole = getattr(getattr(y, "dtype", None), "kind", "") == "i"
    return is_whole and bool(np.isin(y, np.arange(count)).all())


def _sorted_labels(classes: Sequence[Class]) -> list[str] | None:
    """The labels in scikit-learn's order, unless another spelling of them would change that."""
    if any(len(each.labels) > 1 or each.takes_others for each in classes):
        return None
    try:
        return sorted((each.labels[0] for each in classes), key=float)
    except ValueError:
        by_name = [each.labels[0] for each in sorted(classes, key=lambda each: each.name)]
        return by_name if by_name == sorted(by_name) else None


def _one_each(cells: Any) -> Symbols | None:
    """The labels, unless some cell holds several."""
    if isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "biuf":
        return label_column(from_values(cells))
    if any(issubclass(kind, list | tuple | np.ndarray) for kind in set(map(type, cells))):
        return None
    return Symbols.of(map(_text, cells))


def _text(label: object) -> str:
    return UNLABELLED if label is None else str(label)
