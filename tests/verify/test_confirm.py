"""Stored counterexamples. `tests.whole_domain` also confirms each one that it finds."""

import json
import math
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import robustsat as rs
from robustsat.models.evaluate import numpy_only
from robustsat.query.assertion import Assertion
from robustsat.spec.categories import OTHER
from robustsat.verify.confirm import confirm_violation, records_to_json
from tests.whole_domain import KINDS, Inquiry
from tests.zoo_synthetic import pick


def forged(inquiry, stated):
    """Records of the domain that differ where they may, and often one cell from anywhere."""
    rng, records = inquiry.rng, inquiry.records
    features = list(getattr(stated, "features", []))
    rows = np.zeros((2 if features else 1, len(inquiry.subject.axes)))
    for unit, values in zip(records.units, records.values, strict=True):
        rows[:, unit] = pick(rng, values)
        if set(unit) & set(features) and rng.random() < 0.8:
            rows[-1, unit] = pick(rng, values)
    if rng.random() < 0.5:
        column = rng.integers(rows.shape[1])
        cell = pick(rng, [*inquiry.oracle.rows[:, column], math.nan])
        rows[pick(rng, [0, -1, slice(None)]), column] = cell
    return rows


def forgeries(kind, seed, trials=25):
    """Count the answers, each of which has to be brute force's."""
    rng, counts = np.random.default_rng([seed, *kind.encode()]), Counter()
    inquiry = Inquiry(rng, KINDS[kind](rng), counts)
    for _ in range(3):
        inquiry.draw_domain()
        for claim in inquiry.claims():
            assertion = Assertion(inquiry.model, claim.stated, inquiry.domain).for_rows(None)
            for rows in (forged(inquiry, claim.stated) for _ in range(trials)):
                try:
                    points = [inquiry.subject.user_point(row) for row in rows]
                    data = records_to_json(rs.Ruling("violated", assertion, points))
                except rs.InputError:  # the model itself refuses them
                    continue
                if is_beside_the_point(assertion.columns, rows):
                    continue
                expected = judged(inquiry, claim, rows)
                assert is_confirmed(assertion, data) == (expected == "violation"), (claim, data)
                counts[expected] += 1
    return counts


def is_beside_the_point(columns, rows):
    """A domain has no gap in a dropped column, and one stand-in for all of CatBoost's others."""
    return any(
        np.isnan(rows[:, column]).any() if known.ignored else len(known.values) in rows[:, column]
        for column, known in columns.categories.items()
        if known.ignored or OTHER in known.values
    )


def judged(inquiry, claim, rows):
    if not all(map(inquiry.records.contains, rows)):
        return "outside"
    if not claim.allows(*rows):
        return "unrelated"
    outcomes = claim.outcome(rows)
    orders = [outcomes, outcomes[::-1]] if isinstance(claim.stated, rs.Independent) else [outcomes]
    return "violation" if any(claim.breaks(*order) for order in orders) else "harmless"


def is_confirmed(assertion, data):
    try:
        with numpy_only():
            return confirm_violation(assertion, data).verdict == "violated"
    except rs.InvalidProof:
        return False


def test_forged_records_are_judged_as_brute_force_judges_them():
    kinds = [
        "sklearn-one-hot-with-unseen-cutoff",
        "lightgbm-frame-typed",
        "synthetic-tenths-regressor",
        "xgboost-against-lightgbm",
    ]
    counts = sum((forgeries(kind, 0) for kind in kinds), Counter())
    assert counts.keys() == {"outside", "unrelated", "harmless", "violation"}


@pytest.fixture(scope="module")
def falling():
    X = pd.DataFrame({"income": [0.0, 2.0], "age": [30.0, 30.0]})
    tree = DecisionTreeClassifier().fit(X, [1, 0])
    return Assertion(tree, rs.Increasing("income"), rs.Domain({"age": 18}, integer=["age"]))


def test_the_ruling_shows_the_very_records(falling):
    ruling = confirm_violation(falling, [[0.1, 40], [1.7, 40]])
    assert ruling.changes == {"income": (0.1, 1.7)} and ruling.outcomes.tolist() == [1, 0]
    assert records_to_json(ruling) == [[0.1, 40], [1.7, 40]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "a list of two records"),
        ([[0, 40]], "a list of two records"),
        ([[0, 40], [2]], "record 2 .* a list of 2 values"),
        ([[0, 40], ["2", 40]], "record 2 .* numbers and nulls"),
        ([[False, 40], [2, 40]], "record 1 .* numbers and nulls"),
        ([[0, 40], [10**400, 40]], "record 2 .* too large"),
        ([[0, 40], [math.inf, 40]], "record 2 .* column income"),
        ([[0, 17], [2, 17]], "record 1 .* column age: got 17"),
        ([[0, 40.5], [2, 40.5]], "column age: .* a whole number"),
        ([[0, None], [2, None]], "column age: got nan; expected a value of the domain"),
        ([[0, 40], [2, 41]], "differ in 'income', 'age'; expected .* just one of 'income'"),
        ([[2, 40], [0, 40]], "a greater number in the second"),
        ([[0, 40], [None, 40]], "a greater number in the second"),
        ([[0, 40], [0, 40]], "differ in nothing"),
        ([[0, 40], [1, 40]], "does not violate"),
    ],
)
def test_a_refusal_gives_its_reason(falling, data, message):
    with pytest.raises(rs.InvalidProof, match=message):
        confirm_violation(falling, data)


def test_a_ruling_that_holds_has_no_records():
    with pytest.raises(rs.InputError, match="'holds'"):
        records_to_json(rs.prove(rs.Formula("x0", n=1), rs.Increasing("x0")))


def test_confirming_never_loads_numba(tmp_path):
    rs.GrootTree().fit([[0.0], [1.0]], [1, 0]).save(path := tmp_path / "tree.json")
    data = records_to_json(rs.prove(path, rs.Increasing(0)))
    program = f"""
import sys, robustsat as rs
from robustsat.query.assertion import Assertion
from robustsat.verify.confirm import confirm_violation
confirm_violation(Assertion(sys.argv[1], rs.Increasing(0), None), {json.dumps(data)})
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, path], check=True)
