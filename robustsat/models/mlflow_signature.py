"""A model behind an MLflow signature, which orders its columns and casts them.

MLflow's server casts each column with `astype`. Its Python `predict` refuses the rows that such a
cast would change, and treats the others alike.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from robustsat.arrays import Bools, Floats
from robustsat.errors import UnsupportedModel, abbreviate
from robustsat.models.boosters.common import checked_names
from robustsat.models.build import LAST_WHOLE, truncation_cuts
from robustsat.models.casts import with_moved_cuts
from robustsat.models.ensemble import Ensemble
from robustsat.models.live import LiveModel
from robustsat.spec.columns import Columns
from robustsat.spec.dtypes import FLOAT64, OBJECT, PLAIN_NAMES, RowType, frame_type, own_floats

Spec = dict[str, Any]

_COLUMN_TYPES = {
    "boolean": "bool", "integer": "int32", "long": "int64", "float": "float32", "double": FLOAT64,
    "string": OBJECT,
}  # fmt: skip
_TENSOR_TYPES = {name: name for name in PLAIN_NAMES} | {"object": OBJECT, "str": OBJECT}


def with_signature(model: Ensemble, inputs: list[Spec]) -> Ensemble:
    """The model on rows of any type, which are first cast to that of the `inputs`."""
    columns = model.columns
    if any(known.has_codes for known in columns.categories.values()):
        raise _refusal("it takes away the category dtype, by which the booster knows names")
    dtype: RowType
    if len(inputs) == 1 and inputs[0]["type"] == "tensor":
        if inputs[0]["tensor-spec"]["shape"][1:] not in ([-1], [len(columns)]):
            raise _refusal(f"its tensor is not a table of the model's {len(columns)} columns")
        kinds, names = [_type_of(inputs[0], columns, 0)] * len(columns), columns.names
        dtype = FLOAT64 if kinds[0] == OBJECT else kinds[0]
    else:
        names = _names(inputs, columns)
        dtype = frame_type(kinds := [_type_of(s, columns, k) for k, s in enumerate(inputs)])
    return _cast(model, dtype, np.array(kinds), names)


def _refusal(reason: str) -> UnsupportedModel:
    return UnsupportedModel(
        f"cannot verify the model behind this signature: {reason}; "
        "pass the file inside the folder for the model without it"
    )


def _names(inputs: list[Spec], columns: Columns) -> tuple[str, ...] | None:
    """MLflow puts named columns in its own order, and a booster may take them by position."""
    if len(inputs) != len(columns):
        raise _refusal(f"it has {len(inputs)} columns, and the model {len(columns)}")
    given = [spec.get("name") for spec in inputs]
    if given in ([None] * len(given), list(range(len(given)))):
        return columns.names
    names = checked_names([columns.spelling(name) for name in given], len(columns))
    if columns.names not in (None, names):
        raise _refusal(
            f"it has the columns {abbreviate(names):.200}, "
            f"and the model {abbreviate(columns.names):.200}"
        )
    return names


def _type_of(spec: Spec, columns: Columns, column: int) -> str:
    is_tensor, name = spec["type"] == "tensor", columns.name(column)
    stated = spec["tensor-spec"]["dtype"] if is_tensor else spec["type"]
    kind = (_TENSOR_TYPES if is_tensor else _COLUMN_TYPES).get(stated)
    if kind is None and not columns.ignores(column):
        raise _refusal(f"its {name} has the type {stated!r:.60}, and not a number or text")
    if kind and np.dtype(kind).kind in "iu" and not spec.get("required", True):
        raise _refusal(f"its {name} is an optional integer, whose cast depends on the other rows")
    return kind or OBJECT


def _cast(model: Ensemble, dtype: RowType, kinds: np.ndarray, names: Any) -> Ensemble:
    """The form for this type of rows, as a model of its own with the casts to whole numbers."""
    form = model.for_rows(dtype)
    is_numeric = ~np.isin(np.arange(len(kinds)), list(form.columns.categories))
    is_whole, is_bool = (
        is_numeric & (np.char.find(kinds, "int") >= 0),
        is_numeric & (kinds == "bool"),
    )
    cuts, features = form.trees.cuts, form.trees.feature_of_cut()
    cuts = np.where(is_whole[features], truncation_cuts(cuts), cuts)
    cuts = np.where(is_bool[features] & (cuts >= 0) & (cuts < 1), 0, cuts)  # all but 0 are true
    columns = replace(_limited(form.columns, kinds), names=names, dtype=FLOAT64, objects_as=None)
    return replace(
        form,
        trees=with_moved_cuts(form.trees, cuts),
        columns=columns,
        live=form.live and _casting(form.live, columns, is_whole, is_bool),
        uncut=model.uncut and _cast(model.uncut, dtype, kinds, names),
        floats_of=own_floats,
        floats=(),
        read_for=None,
        plain=None,
    )


def _limited(columns: Columns, kinds: np.ndarray) -> Columns:
    """A whole number ends where its type does, and cannot be missing."""
    lower, upper, allows_nan = columns.lower.copy(), columns.upper.copy(), columns.allows_nan.copy()
    for column, kind in enumerate(map(np.dtype, kinds.tolist())):
        if kind.kind not in "biu" or columns.ignores(column):
            continue
        allows_nan[column] &= kind.kind == "b"
        if column in columns.categories:
            continue
        ends = None if kind.kind == "b" else np.iinfo(kind.name)
        first, last = (ends.min, ends.max) if ends else (0, 1)
        lower[column] = max(np.ceil(lower[column]), first, -LAST_WHOLE)
        upper[column] = min(np.floor(upper[column]), last, LAST_WHOLE)
    return replace(columns, lower=lower, upper=upper, allows_nan=allows_nan)


def _casting(live: LiveModel, columns: Columns, is_whole: Bools, is_bool: Bools) -> LiveModel:
    """The user's own tables have to pass the casts too, so these stand in `predict`."""

    def cast(function: Callable[[Any], Any] | None) -> Any:
        return function and (lambda X: function(live.as_table(rows_of(X))))

    def rows_of(X: Any) -> np.ndarray:
        rows = columns.encode(X)
        points: Floats = np.where(is_whole, np.trunc(rows.values), rows.values)
        return columns.decode(np.where(is_bool, np.ceil(points), points), rows)

    return LiveModel(
        cast(live.predict), one_thread=live.one_thread, probabilities=cast(live.probabilities)
    )
