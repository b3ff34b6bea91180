"""Compare a loaded model with the library's own predict."""

import warnings

import numpy as np
import pandas as pd

import robustsat as rs
from robustsat.models.probe import probe_rows

GRID = [*np.arange(-8, 13) / 20, 5e-324, -5e-324, 1e-40, 1e30, -1e30]


def like(X, rows):
    """Rows in the container that a model was fitted on."""
    if not hasattr(X, "columns"):
        return rows
    kinds = {name: "category" for name, kind in X.dtypes.items() if kind == "category"}
    return pd.DataFrame(rows, columns=X.columns).infer_objects().astype(kinds)


def library_predict(model, rows):
    with warnings.catch_warnings(action="ignore"):
        return model.predict(rows.copy()).ravel()  # a scaler may work in place


def grid_rows(columns, count=300):
    """Encoded rows that owe nothing to the cuts that were read, so they show a lost one."""
    rng = np.random.default_rng(0)
    points = np.empty((count, len(columns)))
    for column in range(len(columns)):
        values = GRID
        if categories := columns.categories.get(column):
            values = range(len(categories.values) + categories.allows_unseen)
        points[:, column] = rng.choice(
            [*values, *[np.nan] * int(columns.allows_nan[column])], count
        )
    return points


def assert_agrees(model, X):
    """On and beside thresholds, on a grid, at the limits and on X. Our side must not warn."""
    with warnings.catch_warnings(action="error"):
        loaded = rs.load(model)
        points = [probe_rows(loaded, 100, seed) for seed in (1, 2)] + [grid_rows(loaded.columns)]
        ends = np.stack([loaded.columns.lower, loaded.columns.upper])
        ends[:, list(loaded.columns.categories)] = 0
        rows = loaded.columns.decode(np.concatenate([*points, ends]))
        live = loaded.live_predict(rows)
    expected = library_predict(model, like(X, rows))
    np.testing.assert_array_equal(loaded.predict(like(X, rows)), expected)
    np.testing.assert_array_equal(live, expected)
    np.testing.assert_array_equal(loaded.predict(X), library_predict(model, X))
    return loaded
