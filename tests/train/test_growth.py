import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import robustsat as rs
from tests.train import naive

INF = np.inf
ATTACKS = [
    (0.125, [(0.125, 0.125)] * 2),
    ([(0, 0.25), ""], [(0, 0.25), (0, 0)]),
    ([">", 0.1], [(0, INF), (0.1, 0.1)]),
    (["<", "<>"], [(INF, 0), (INF, INF)]),
]


@pytest.mark.parametrize("seed", range(32))
def test_the_root_is_a_naive_splitters(seed):
    attack_model, reach = ATTACKS[seed % 4]
    classes = 2 + seed // 4 % 2
    fraction, alone = [(1, False), (1, True), (0.5, False), (0.3, True)][seed // 8]
    X, y = naive.blobs(seed, 15, 2, classes, step=0.125)
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(y))
    share = fraction * ((y == classes - 1) | (not alone))
    model = rs.GrootTree(
        1, attack_model=attack_model, robust_weight=fraction, one_adversarial_class=alone
    )
    tree = model.fit(X, y, weights).tree_
    feature, gain = tree.feature[0], 0
    if feature >= 0:
        x = X[:, feature]
        gain = naive.threshold_gain(x, y, weights, tree.threshold[0], *reach[feature], share)
    assert gain == pytest.approx(naive.best_gain(X, y, weights, reach, share), abs=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_a_whole_tree_is_a_naive_one(seed):
    X, y = naive.blobs(seed, 150, 2, spread=0.3, step=[None, 1 / 16][seed % 2])
    tree = rs.GrootTree(4, attack_model=1 / 32).fit(X, y).tree_
    assert len(tree.feature) > 7
    assert tree.weight.tolist() == naive.closed_form_tree(X, y, 1 / 32, 4)


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    "leaf", [{}, {"min_samples_leaf": 150}, {"min_weight_fraction_leaf": 0.02}]
)
def test_without_an_attack_the_splits_are_ordinary(classes, leaf):
    X, y = naive.blobs(classes, 9000, 4, classes, spread=0.5)
    X = X.astype(np.float32)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    limits = {"max_depth": 6, "min_samples_split": 200, **leaf}
    ours = rs.GrootTree(**limits).fit(X, y, weights)
    theirs = DecisionTreeClassifier(**limits, random_state=0).fit(X, y, weights)
    assert ours.get_n_leaves() == theirs.get_n_leaves() > 20
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-3)


def test_more_bins_than_sixteen_bits_can_number():
    X, y = naive.blobs(0, 70_000, 2, spread=0.5)
    X = X.astype(np.float32)
    ours = rs.GrootTree(4, min_samples_leaf=500).fit(X, y)
    theirs = DecisionTreeClassifier(max_depth=4, min_samples_leaf=500).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_without_an_attack_a_split_need_not_gain_at_once():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert rs.GrootTree().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("engine", ["sat", "search"])
def test_trainer_and_verifier_agree_at_exactly_epsilon(engine):
    rng, splits = np.random.default_rng(0), 0
    for _ in range(12):
        first, epsilon = rng.normal() * 10.0 ** rng.integers(-3, 3), rng.random()
        second = first + epsilon + epsilon
        for steps in range(-3, 4):
            X = np.array([[first], [second + steps * abs(np.spacing(second))]])
            model = rs.GrootTree(attack_model=epsilon).fit(X, [0, 1])
            apart = X[0, 0] + epsilon < X[1, 0] - epsilon
            audit = rs.audit(model, X, rs.Linf(epsilon), y=[0, 1], engine=engine)
            assert (model.get_n_leaves(), audit.robust_accuracy[0]) == (1 + apart, 0.5 + apart / 2)
            splits += apart
    assert 20 < splits < 64


@pytest.mark.parametrize("engine", ["sat", "search"])
@pytest.mark.parametrize("classes", [2, 3])
def test_both_engines_certify_trees_and_forests(engine, classes):
    X, y = naive.blobs(1, 60, 2, classes, step=0.05)
    tree = rs.GrootTree(attack_model=0.05).fit(X, y)
    verdicts = rs.audit(tree, X, rs.Linf(0.05), y=y, engine=engine).verdicts
    assert [v == "robust" for v in verdicts] == naive.robust_rows(tree, X, y, 0.05).tolist()

    forest = rs.GrootForest(4, max_depth=3, attack_model=0.05, random_state=0).fit(X, y)
    cuts = np.concatenate([each.tree_.threshold for each in forest.estimators_])
    verdicts = rs.audit(forest, X[:15], rs.Linf(0.05), y=y[:15], engine=engine).verdicts
    for x, label, verdict in zip(X, y, verdicts, strict=False):
        axes = [np.clip([*cuts, INF], value - 0.05, value + 0.05) for value in x]
        points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        assert (verdict == "robust") == (forest.predict(points) == label).all()


@pytest.mark.parametrize(
    ("domain", "splits"),
    [(None, False), (rs.Domain(integer=[0]), True), (rs.Domain(frozen=[0]), True)],
)
def test_the_domain_shrinks_the_ball(domain, splits):
    threat = rs.Linf(0.9, domain)
    model = rs.GrootTree(attack_model=threat).fit([[0], [1]], [0, 1])
    assert model.get_n_leaves() == 1 + splits


@pytest.mark.parametrize("free", [False, True])
def test_a_one_hot_group_moves_only_if_it_is_free(free):
    X, y = np.eye(3), [0, 0, 1]
    threat = rs.Linf(2.0, rs.Domain(one_hot=[[0, 1, 2]], free=[1] if free else []))
    model = rs.GrootTree(attack_model=threat).fit(X, y)
    assert model.get_n_leaves() == 2 - free
    assert rs.robust_scorer(threat)(model, X, y) == (2 / 3 if free else 1)


def test_no_leaf_is_empty_when_some_rows_are_moved_and_others_not():
    for seed in range(20):
        X, y = naive.blobs(seed, 80, 2, 3, spread=0.4)
        tree = rs.GrootTree(None, attack_model=0.2, robust_weight=0.6).fit(X, y).tree_
        everywhere = naive.leaves_reached(tree, np.full(2, -INF), np.full(2, INF))
        assert len(everywhere) == (tree.feature < 0).sum() > 4
        assert tree.weight[everywhere].sum() == len(X)


def test_limits_hold_for_the_rows_as_moved():
    X, y = naive.blobs(0, 600, spread=0.4)
    model = rs.GrootTree(6, attack_model=0.03, min_samples_leaf=0.01, min_samples_split=40)
    tree = model.fit(X, y).tree_
    rows = tree.weight.sum(axis=1)
    assert (model.get_depth(), rows.min() >= 6) == (6, True)
    assert rows[tree.feature >= 0].min() >= 40


@pytest.mark.filterwarnings("ignore:invalid value")  # scikit-learn adds up X to look for NaN
@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("scale", [5e-324, 1e-300, 8e307])
def test_extreme_values(scale, refine):
    X, y = np.repeat([[-2.0], [-1], [0], [1], [2]], 5, axis=0) * scale, np.arange(25) // 5 % 2
    assert rs.GrootTree(refine=refine).fit(X, y).score(X, y) == 1
    assert rs.GrootTree(attack_model=1.7e308, refine=refine).fit(X, y).get_n_leaves() == 1


def test_a_tree_thousands_of_levels_deep(tmp_path):
    X, y = np.arange(5001.0)[:, None], np.arange(5001) % 2
    model = rs.GrootTree(None, attack_model=0.25).fit(X, y)
    assert model.get_depth() == 5000
    assert len(model.to_text()) < 4_000_000
    model.save(tmp_path / "deep.json")
    assert (rs.load(tmp_path / "deep.json").predict(X) == y).all()
    with pytest.raises(rs.LimitExceeded, match="depth 5000"):
        model.set_params(refine=True).fit(X, y)
