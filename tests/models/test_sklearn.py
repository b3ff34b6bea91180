import warnings

import numpy as np
import pandas as pd
import pytest

import robustsat as rs
from robustsat.models.probe import probe_rows
from tests.zoo_sklearn import MODELS


def like(X, rows):
    """Rows in the container that a model was fitted on."""
    return pd.DataFrame(rows, columns=X.columns).infer_objects() if hasattr(X, "columns") else rows


def library_predict(model, rows):
    with warnings.catch_warnings(action="ignore"):
        return model.predict(rows)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", MODELS)
def test_predictions_equal_the_librarys_on_and_beside_thresholds(kind, seed):
    model, X = MODELS[kind](np.random.default_rng(seed))
    with warnings.catch_warnings(action="error"):
        loaded = rs.load(model)
        points = np.concatenate([probe_rows(loaded, 100, seed) for seed in (1, 2, 3)])
        rows = loaded.columns.decode(points)
        live = loaded.live_predict(rows)
    expected = library_predict(model, like(X, rows))
    np.testing.assert_array_equal(loaded.predict(like(X, rows)), expected)
    np.testing.assert_array_equal(live, expected)
    np.testing.assert_array_equal(loaded.predict(X), library_predict(model, X))
