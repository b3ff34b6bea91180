import itertools

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import robustsat as rs

COLOURS = pd.CategoricalDtype(["blue", "green", "red"])
RECORDS = pd.DataFrame(
    itertools.product(COLOURS.categories, [0.0, 1.0, 2.0]), columns=["colour", "size"]
).astype({"colour": COLOURS})


@pytest.mark.parametrize("engine", ["sat", "search"])
def test_two_boosters_on_one_frame_can_be_compared(engine):
    table = pd.concat([RECORDS] * 120)
    is_red = table["colour"] == "red"
    model = XGBClassifier(n_estimators=5, enable_categorical=True).fit(table, is_red.astype(int))
    labels = (is_red & (table["size"] < 2)).astype(int)
    target = LGBMClassifier(n_estimators=30, verbose=-1).fit(table, labels)
    differs = model.predict(RECORDS) != target.predict(RECORDS)
    changes = (RECORDS.to_numpy()[:, None] != RECORDS.to_numpy()).sum(axis=2)
    expected = ((changes <= 1) & differs).any(axis=1).tolist()
    audit = rs.audit(model, RECORDS, rs.Hamming(1), target=target, engine=engine)
    assert [verdict == "vulnerable" for verdict in audit.verdicts] == expected
    assert set(expected) == {True, False}


@pytest.mark.parametrize("booster_is_target", [False, True])
def test_a_category_column_that_a_booster_would_read_as_codes_is_refused(booster_is_target):
    X, y = np.array([[10.0], [20.0]] * 30), [0, 1] * 30
    pair = [
        LGBMClassifier(n_estimators=3, verbose=-1).fit(X, y),
        DecisionTreeClassifier().fit(X, y),
    ]
    model, target = pair[:: -1 if booster_is_target else 1]
    with pytest.raises(rs.InputError, match="category dtype"):
        rs.audit(model, pd.DataFrame(X).astype("category"), rs.Linf(1), target=target)
