"""Rows in the form that a fitted scikit-learn object expects."""

from collections.abc import Collection
from typing import Any

import numpy as np

from robustsat.errors import require


def names_of(fitted: Any) -> tuple[str, ...] | None:
    names = getattr(fitted, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


def as_input(rows: np.ndarray, names: tuple[str, ...] | None, objects: Collection[int]) -> Any:
    """A fresh array, or a DataFrame if there are names. All but `objects` are float64 columns."""
    if not objects and names is None:
        return rows.astype(np.float64)
    table = rows.astype(object if objects else np.float64)
    if names is None:
        return table
    pandas = require("pandas", "pandas")
    if not objects:
        return pandas.DataFrame(table, columns=list(names), copy=False)
    return pandas.DataFrame(
        {
            name: pandas.Series(cells, dtype=object) if k in objects else cells.astype(np.float64)
            for k, (name, cells) in enumerate(zip(names, table.T, strict=True))
        }
    )
