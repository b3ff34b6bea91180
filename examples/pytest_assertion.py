"""Robustness as a unit test. Run it with `pytest examples/pytest_assertion.py`."""

import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import robustsat as rs

X, X_test, y, y_test = train_test_split(*load_iris(return_X_y=True), random_state=0)
MEASURING_ERROR = rs.Linf(0.1)


@pytest.fixture(scope="module")
def model():
    return rs.load(RandomForestClassifier(30, random_state=0).fit(X, y))


def test_most_flowers_are_safe_from_measuring_errors(model):
    audit = rs.audit(model, X_test, MEASURING_ERROR, y_test)
    proved, _ = audit.robust_accuracy  # the lower bound, so that "unknown" never passes
    assert proved >= 0.8, audit


def test_a_typical_setosa_is_never_misread(model):
    # A certificate is true only when robust. If it fails, pytest shows the counterexample.
    assert rs.certify(model, [5.0, 3.4, 1.5, 0.2], MEASURING_ERROR, y=0)


if __name__ == "__main__":
    raise SystemExit(pytest.main(["-q", "-p", "no:cacheprovider", __file__]))
