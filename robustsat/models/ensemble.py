"""The one exact form of every tree model."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from robustsat.arrays import FLOAT64_MAX, Floats, Ints
from robustsat.models.build import FLOAT32_LIMIT
from robustsat.models.casts import cast_limits, cast_rows, cast_trees, narrow_columns
from robustsat.models.evaluate import Evaluator
from robustsat.models.live import LiveModel
from robustsat.models.program import Program
from robustsat.models.rules import Link, Rule
from robustsat.models.trees import LEAF, Trees
from robustsat.spec.columns import Columns
from robustsat.spec.dtypes import FLOAT64, RowType, own_floats

KEPT_FORMS = 4
_SUMMED = "trees", "values", "output", "base"


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """A tree model as `rs.load` returns it: a rule applied to sums of leaves.

    The sums start at `base`. Each tree in turn adds its leaf's row of `values` to the sums from
    `output[tree]` on, rounding to the dtype that `values` and `base` share.
    """

    trees: Trees
    values: Floats  # (nodes, 1), or (nodes, sums) where a leaf feeds every sum; 0 at splits
    output: Ints  # int32, one per tree
    base: Floats  # one per sum
    rule: Rule
    columns: Columns
    classes: np.ndarray | None  # the labels in the rule's order; None for a regressor
    source: str  # what was read, such as "XGBClassifier"
    live: LiveModel | None = None  # the estimator that was read, unless that was a file
    # The float type that the library makes of each column, in a table of some type and width.
    floats_of: Callable[[RowType, int], list[np.dtype]] = own_floats
    # A pipeline's steps compute in their own types, so it has to be read anew for each.
    read_for: Callable[[RowType], Ensemble] | None = None
    plain: Ensemble | None = None  # the form for float64 rows, if this is for others
    # What makes a probability of a forest's sum for a class, or of a booster's only sum.
    probability: Link | None = None
    threshold: float | None = None  # the cut-off on that probability, if `rule` stands for one
    uncut: Ensemble | None = None  # and then the classifier as it was read
    floats: tuple[np.dtype, ...] = ()  # in such a form, what each column is rounded to
    has_score: bool = True  # False if the sum decides the label, but is no output of the library

    def for_rows(self, dtype: RowType | None) -> Ensemble:
        """The exact form of `predict` on rows of this type. It still takes float64 points."""
        if dtype is None or dtype == self.columns.dtype:
            return self
        return (self.plain or self)._form_for(dtype)

    @cached_property
    def _form_for(self) -> Callable[[RowType], Ensemble]:
        return lru_cache(KEPT_FORMS)(self._new_form)

    def _new_form(self, dtype: RowType) -> Ensemble:
        if dtype == FLOAT64:
            return self
        form = self.read_for(dtype) if self.read_for else self._rounded(dtype)
        columns = replace(form.columns, dtype=dtype)
        return replace(form, columns=columns, source=self.source, plain=self)

    def _rounded(self, dtype: RowType) -> Ensemble:
        floats = tuple(self.floats_of(dtype, len(self.columns)))
        narrow = narrow_columns(floats, self.columns)
        trees, columns = cast_trees(self.trees, narrow), cast_limits(self.columns, narrow)
        if live := self.live:
            as_table = live.as_table
            live = replace(live, as_table=lambda rows: as_table(cast_rows(rows, narrow)))
        return replace(self, trees=trees, columns=columns, live=live, floats=floats)

    @property
    def live_predict(self) -> Callable[[np.ndarray], np.ndarray] | None:
        """The estimator's own `predict`, on rows as `Columns.decode` gives them."""
        return self.live.predict_rows if self.live else None

    @property
    def predict_table(self) -> Callable[[Any], np.ndarray] | None:
        """The same on a table as the user gave it, with the columns in the model's order."""
        return self.live.predict_table if self.live else None

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(Program.of(self.trees, self.values, self.output, self.base))

    def view(self, **changes: Any) -> Ensemble:
        """A copy with these changes. If they leave the sums alone, it shares the evaluator."""
        copy = replace(self, **changes)
        if all(getattr(copy, name) is getattr(self, name) for name in _SUMMED):
            vars(copy)["evaluator"] = self.evaluator
        return copy

    def sums(self, X: Floats) -> Floats:
        """The sums of encoded rows."""
        return self.evaluator.sums(X)

    def sums_of_leaves(self, trees: Ints, leaves: Ints) -> Floats:
        """The base, with a leaf of each of these trees added in turn."""
        totals = self.base.copy()
        for first, values in zip(self.output[trees].tolist(), self.values[leaves], strict=True):
            totals[first : first + len(values)] += values
        return totals

    def decide(self, X: Floats) -> np.ndarray:
        """For encoded rows: positions in `classes`, or a regressor's outputs."""
        return self.rule.apply(self.sums(X))

    def predict(self, X: Any) -> np.ndarray:
        """What the source model predicts for these rows, in the type that they have."""
        form = self.for_rows(self.columns.row_type(X))
        return form.predict_from(form.sums(form.columns.encode(X).values))

    def predict_from(self, sums: Floats) -> np.ndarray:
        """The labels, or a regressor's outputs, that these sums lead to."""
        decided: np.ndarray = self.rule.apply(sums)
        return decided if self.classes is None else self.classes[decided]

    @cached_property
    def digest(self) -> str:
        """SHA-256 of all that decides a prediction for an encoded row.

        A wrapper and its Booster agree: whether inputs end where float32 does is left out.
        """
        ends = np.array([self.columns.lower, self.columns.upper])
        ends = np.where(np.abs(ends) == FLOAT32_LIMIT, np.copysign(FLOAT64_MAX, ends), ends)
        arrays = (*self.trees, self.values, self.output, self.base + 0, *ends)  # -0.0 + 0 is 0.0
        rule = [type(self.rule).__name__, asdict(self.rule)]  # type: ignore[arg-type]
        header: list[Any] = [*rule, [a.shape for a in arrays]]
        if self.threshold is not None:  # two cut-offs can share a rule
            header.append(self.threshold)
        digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
        for array in arrays:
            digest.update(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes())
        return digest.hexdigest()

    def __getstate__(self) -> dict[str, Any]:
        """Pickles carry the exact form alone: no cache, and no need for the source library."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {"live": None}

    def __repr__(self) -> str:
        task = "regressor" if self.classes is None else f"classes={len(self.classes)}"
        if self.threshold is not None:
            task += f", threshold={self.threshold!r}"
        return (
            f"<Ensemble from {self.source}: trees={len(self.output)}, "
            f"leaves={np.count_nonzero(self.trees.feature == LEAF)}, "
            f"features={len(self.columns)}, {task}>"
        )
