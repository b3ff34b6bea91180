"""Models on which a verifier that reads thresholds naively gives the wrong verdict."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import robustsat as rs

pytestmark = pytest.mark.parametrize("engine", ["sat", "search"])


def fit(model, values, labels):
    return model.fit(np.repeat(values, 20)[:, None].astype(float), np.repeat(labels, 20))


def is_robust(model, x, radius, engine, y=None):
    certificate = rs.certify(model, [x], rs.Linf(radius), y=y, engine=engine)
    if certificate.verdict == "vulnerable":
        label = model.predict([[x]])[0] if y is None else y
        assert model.predict([certificate.counterexample])[0] != label
        assert x - radius <= certificate.counterexample[0] <= x + radius
    return {"robust": True, "vulnerable": False}[certificate.verdict]


def test_the_cast_hides_a_crossing(engine):
    model = fit(DecisionTreeClassifier(), [0, 1], [0, 1])
    assert is_robust(model, 0, 0.50000002, engine)
    assert not is_robust(model, 0, 0.50000003, engine)


def test_the_cast_creates_a_crossing(engine):
    model = fit(DecisionTreeClassifier(), [0.1, 0.2], [0, 1])
    assert model.tree_.threshold[0] > 0.15
    assert is_robust(model, 0.15, 0, engine, y=1)
    assert not is_robust(model, 0.15, 0, engine, y=0)


@pytest.mark.parametrize(
    ("model", "label"),
    [
        (GradientBoostingClassifier(n_estimators=1), 1),
        (HistGradientBoostingClassifier(max_iter=1), 0),
        (DecisionTreeClassifier(), 0),
    ],
)
def test_an_exact_tie(model, label, engine):
    fit(model, [0, 0], [0, 1])
    for radius in (0, 1):
        assert is_robust(model, 0, radius, engine, y=label)
        assert not is_robust(model, 0, radius, engine, y=1 - label)


def test_the_order_of_trees_decides_a_near_tie(engine):
    model = fit(RandomForestClassifier(3), [0, 0], [0, 1])
    for tree, leaf in zip(model.estimators_, [[0.7, 0.3], [0.2, 0.8], [0.6, 0.4]], strict=True):
        tree.tree_.value[0, 0] = leaf
    for label in (0, 1):
        assert is_robust(model, 0, 1, engine, y=label)
        assert not is_robust(model, 0, 0, engine, y=1 - label)
        model.estimators_.reverse()


@pytest.mark.parametrize(("scaler", "robust"), [(StandardScaler(), False), (MinMaxScaler(), True)])
def test_a_scaler_moves_the_boundary(scaler, robust, engine):
    model = fit(make_pipeline(scaler, DecisionTreeClassifier()), [0, 10], [0, 1])
    assert is_robust(model, 0, 5.0000001, engine) == robust


def test_an_imputers_sentinel_can_be_reached(engine):
    imputer = SimpleImputer(missing_values=0, strategy="constant", fill_value=9)
    model = fit(make_pipeline(imputer, DecisionTreeClassifier()), [-1, 0, 1], [0, 1, 0])
    assert is_robust(model, 0.25, 0.24, engine)
    assert not is_robust(model, 0.25, 0.25, engine)


def test_columns_are_matched_by_name(engine):
    model = DecisionTreeClassifier().fit(pd.DataFrame({"a": [0, 1], "b": 0}), [0, 1])
    assert rs.certify(model, pd.DataFrame({"b": [0], "a": [1]}), rs.Linf(0.1), y=1, engine=engine)


def test_a_counterexample_is_a_raw_record(engine):
    X = pd.DataFrame({"colour": ["red", "green", "blue"], "shape": ["round", "round", "flat"]})
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(X, [0, 1, 0])
    audit = rs.audit(model, X[:1], rs.Hamming(1), engine=engine)
    assert audit.counterexamples[0].tolist() == ["green", "round"]
    assert rs.certify(model, X[:1], rs.Linf(5), engine=engine)
