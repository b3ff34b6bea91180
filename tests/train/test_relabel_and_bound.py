import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import robustsat as rs
from robustsat.train import bound, relabeling
from tests.train import naive

WHOLE = rs.Domain(integer=[0, 1])
# Each threat, with the steps between points that show all of a ball, and a test of its moves.
THREATS = [
    (rs.Linf(1), 0.5, lambda move: abs(move).max(axis=-1) <= 1),
    (rs.Linf(0.5), 0.5, lambda move: abs(move).max(axis=-1) <= 0.5),
    (rs.Linf(1.5, WHOLE), 1, lambda move: abs(move).max(axis=-1) <= 1.5),
    (rs.Linf([">", 0]), 0.5, lambda move: (move[..., 0] >= 0) & (move[..., 1] == 0)),
    (rs.Hamming(1), 1, lambda move: (move != 0).sum(axis=-1) <= 1),
    (rs.L1(1), 0.25, lambda move: abs(move).sum(axis=-1) <= 1),
    (rs.L2(1), 0.125, lambda move: (move**2).sum(axis=-1) <= 1),
]
NAMES = [repr(threat) for threat, _, _ in THREATS]


def small_case(seed, step, allows, rows):
    """Rows, labels, a fine grid of points, and which points are in each row's ball."""
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 7, (rows, 2)).astype(float), np.arange(rows) % 2
    points = np.array(list(itertools.product(np.arange(-2, 9, step), repeat=2)))
    return X, y, points, allows(points - X[:, None])


@pytest.mark.parametrize(("threat", "step", "allows"), THREATS, ids=NAMES)
def test_the_bound_is_the_largest_set_of_rows_without_a_clash(threat, step, allows):
    for seed in range(6):
        X, y, _, inside = small_case(seed, step, allows, 11)
        clash = (inside @ inside.T) & (y != y[:, None])
        kept = np.array(list(itertools.product([False, True], repeat=len(y))))
        largest = kept[~((kept @ clash) & kept).any(axis=1)].sum(axis=1).max()
        assert rs.accuracy_bound(X, y, threat) == largest / len(y)


@pytest.mark.parametrize("ours", [False, True])
@pytest.mark.parametrize(("threat", "step", "allows"), THREATS[:-1], ids=NAMES[:-1])
def test_relabeling_is_the_best_of_all_labellings(threat, step, allows, ours):
    for seed in range(3):
        X, y, points, inside = small_case(seed, step / 2 if step < 1 else 1, allows, 24)
        y = np.where(np.arange(24) < 16, X[:, 0] > 3, y).astype(int)
        tree = rs.GrootTree(3) if ours else DecisionTreeClassifier(max_depth=3, random_state=0)
        before = tree.fit(X, y).predict(points)
        if ours:
            homes = np.ravel([naive.leaves_reached(tree.tree_, z, z) for z in points])
        _, first, homes = np.unique(homes if ours else tree.apply(points), True, True)
        best = max(
            (robust(inside, np.array(labels)[homes], y), -(labels != before[first]).sum())
            for labels in itertools.product([0, 1], repeat=len(first))
        )
        after = rs.relabel(tree, X, y, threat).predict(points)
        assert (robust(inside, after, y), -(after != before)[first].sum()) == best
        assert (tree.predict(points) == before).all()


def robust(inside, predicted, y):
    return (~(inside & (predicted != y[:, None])).any(axis=1)).sum()


@pytest.mark.parametrize("make", [rs.GrootTree, DecisionTreeClassifier])
def test_relabeling_with_names_helps_and_stays_below_the_bound(make):
    X, y = naive.blobs(3, 400, spread=0.3)
    X, y = pd.DataFrame(X, columns=list("abc")), np.array(["no", "yes"])[y]
    threat, tree = rs.Linf({"a": 0.1, "c": 0.1}), make(max_depth=8).fit(X, y)
    score, relabeled = rs.robust_scorer(threat), rs.relabel(tree, X[list("cab")], y, threat)
    assert score(tree, X, y) < score(relabeled, X, y) <= rs.accuracy_bound(X, y, threat)
    np.testing.assert_allclose(relabeled.predict_proba(X).sum(axis=1), 1)


def test_a_missing_value_stays_missing():
    X, y = np.array([[0], [0.1], [0.2], [np.nan], [np.nan]]), [0, 0, 0, 1, 1]
    tree = DecisionTreeClassifier().fit(X, y)
    assert rs.relabel(tree, X, y, rs.Linf(9)).predict(X).tolist() == y


def test_groups_meet_only_where_they_may_change():
    X, y, group = np.eye(3), [0, 0, 1], [[0, 1, 2]]
    assert rs.accuracy_bound(X, y, rs.Linf(5, rs.Domain(one_hot=group))) == 1
    assert rs.accuracy_bound(X, y, rs.L1(0, rs.Domain(one_hot=group, free=[0]))) == 2 / 3
    assert rs.accuracy_bound(X, y, rs.Hamming(1, rs.Domain(one_hot=group))) == 2 / 3


def test_one_class():
    X, y = [[0], [1]], ["a", "a"]
    assert rs.accuracy_bound(X, y, rs.Linf(1)) == 1
    assert rs.relabel(rs.GrootTree().fit(X, y), X, y, rs.Linf(1)).predict(X).tolist() == y


def test_refusals(monkeypatch):
    X, y = naive.blobs(0, classes=3)
    tree = rs.GrootTree().fit(X, y % 2)
    for message, call in [
        ("two classes", lambda: rs.accuracy_bound(X, y, 0.1)),
        ("120, 119", lambda: rs.accuracy_bound(X, y[1:], 0.1)),
        ("3 classes", lambda: rs.relabel(rs.GrootTree().fit(X, y), X, y, 0.1)),
        ("got a GrootForest", lambda: rs.relabel(rs.GrootForest(), X, y, 0.1)),
        ("the label 2", lambda: rs.relabel(tree, X, y, 0.1)),
    ]:
        with pytest.raises(rs.InputError, match=message):
            call()
    monkeypatch.setattr(bound, "MAX_PAIRS", 100)
    monkeypatch.setattr(relabeling, "MAX_REACHED", 100)
    with pytest.raises(rs.LimitExceeded):
        rs.accuracy_bound(X, y % 2, 1)
    with pytest.raises(rs.LimitExceeded):
        rs.relabel(tree, X, y % 2, 1)
