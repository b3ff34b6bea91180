import itertools

import numpy as np
import pytest

import robustsat as rs
from tests.train import naive


def cost(model, X, y, epsilon, weights=1, share=1):
    robust, right = naive.robust_rows(model, X, y, epsilon), model.predict(X) == y
    errors = (weights * (share * ~robust + (1 - share) * ~right)).sum()
    return errors + 1.5 * (model.get_n_leaves() - 1)


@pytest.mark.parametrize("classes", [2, 4])
def test_refining_lowers_the_cost_within_the_limits(classes):
    X, y = naive.blobs(1, 300, 3, classes, spread=0.3)
    given = {"max_depth": 3, "attack_model": 0.08, "min_samples_leaf": 8, "random_state": 0}
    grown, refined = (rs.GrootTree(**given, refine=each).fit(X, y) for each in (False, True))
    assert cost(refined, X, y, 0.08) < cost(grown, X, y, 0.08)
    assert refined.get_depth() <= 3
    homes = [naive.leaves_reached(refined.tree_, x, x) for x in X]
    counts = np.unique(homes, return_counts=True)[1]
    assert len(counts) == refined.get_n_leaves() and counts.min() >= 8
    assert str(rs.GrootTree(**given, refine=True).fit(X, y)) == str(refined)


@pytest.mark.parametrize(("fraction", "alone"), [(1, False), (0.4, False), (1, True)])
@pytest.mark.parametrize("seed", range(2))
def test_a_refined_stump_is_the_best_stump(seed, fraction, alone):
    X, y = naive.blobs(seed, 80, 2, 3, step=1 / 16)
    weights, share = 1 + np.arange(80) % 3, fraction * ((y == 2) | (not alone))
    costs = []
    for x, left, right in itertools.product(X.T, range(3), range(3)):
        for t in np.arange(-1, 2, 1 / 16):
            lost = ((x - 1 / 8 <= t) & (y != left)) | ((x + 1 / 8 > t) & (y != right))
            wrong = np.where(x <= t, left, right) != y
            costs.append(weights @ (share * lost + (1 - share) * wrong) + 1.5 * (left != right))
    given = {"attack_model": 1 / 8, "robust_weight": fraction, "one_adversarial_class": alone}
    model = rs.GrootTree(1, **given, refine=True, random_state=0).fit(X, y, weights)
    assert cost(model, X, y, 1 / 8, weights, share) == pytest.approx(min(costs))


def test_refined_leaves_keep_their_share_of_the_weight():
    X, y = naive.blobs(1, 300, spread=0.5)
    model = rs.GrootTree(min_weight_fraction_leaf=0.2, refine=True, random_state=0).fit(X, y)
    assert 60 <= model.tree_.weight.sum(axis=1).min() < 300


def test_a_high_price_leaves_the_majority():
    X, y = naive.blobs(0, 101)
    model = rs.GrootTree(refine=True, split_penalty=100, random_state=0).fit(X, y)
    assert str(model) == "0 (50%)"


def test_the_papers_protocol(shared):
    """Five folds of three of the paper's sets, against groot-trees' measured scores."""
    import pandas as pd
    from sklearn.model_selection import StratifiedKFold, cross_val_score

    reference = pd.read_csv(shared / "data/groot_reference.csv")
    reference = reference.query("method == 'groot' and cv_seed == 1").set_index("dataset")
    folds, gains = StratifiedKFold(5, shuffle=True, random_state=1), []
    for name in ("banknote", "breast-cancer", "ionosphere"):
        table, epsilon = pd.read_csv(shared / f"data/{name}.csv.gz"), reference.epsilon[name]
        limits = {"max_depth": 4, "min_samples_split": 10, "min_samples_leaf": 5}
        model = rs.GrootTree(**limits, attack_model=epsilon, refine=True, random_state=1)
        y = table.pop("label")
        scores = cross_val_score(model, table, y, cv=folds, scoring=rs.robust_scorer(epsilon))
        gains.append(scores.mean() - reference.adversarial_accuracy[name])
    assert np.mean(gains) > 0.005
