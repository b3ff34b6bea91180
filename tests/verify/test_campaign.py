"""The quick version of the campaign, and evidence that it can fail."""

from collections import Counter

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from robustsat.spec.space import Space
from tests import mutations
from tests.campaign import failures, try_model
from tests.crowd import Crowd
from tests.oracle import Axis, Ball, Oracle, find_cuts
from tests.subjects import (
    GENERATED_KINDS,
    KINDS,
    LIBRARY_KINDS,
    PROBABILITY_KINDS,
    TYPED_KINDS,
    WRAPPER_KINDS,
)
from tests.tally import count_once, summary
from tests.trial import THREATS


@pytest.mark.filterwarnings("ignore:The argument 'eval_set'")
@pytest.mark.parametrize("kind", LIBRARY_KINDS)
def test_fitted_models_agree_with_brute_force(kind):
    others = list(THREATS)[1:]
    norms = "linf", others[list(LIBRARY_KINDS).index(kind) % len(others)]
    assert "\n".join(failures(kind, 0, Counter(), norms)) == ""


@pytest.mark.filterwarnings("ignore:The argument 'eval_set'")
@pytest.mark.parametrize("kind", TYPED_KINDS)
def test_rows_of_other_types_agree_with_brute_force(kind):
    assert "\n".join(failures(kind, 0, Counter(), ["linf"])) == ""


@pytest.mark.filterwarnings("ignore:The argument 'eval_set'")
@pytest.mark.parametrize("kind", list(PROBABILITY_KINDS)[::5])
def test_cutoffs_and_probabilities_agree_with_brute_force(kind):
    assert "\n".join(failures(kind, 0, Counter(), ["linf"])) == ""


@pytest.mark.parametrize("kind", list(WRAPPER_KINDS)[::7])
def test_wrappers_agree_with_brute_force(kind):
    assert "\n".join(failures(kind, 0, Counter(), ["linf"])) == ""


@pytest.mark.parametrize(
    "kind", ["one-hot", "xgboost-of-three-typed", "lightgbm-codes", "catboost-cutoff"]
)
def test_onnx_models_agree_with_brute_force(kind):
    assert "\n".join(failures(f"onnx-{kind}", 0, Counter(), ["linf", "hamming"])) == ""


@pytest.mark.parametrize("kind", GENERATED_KINDS)
def test_generated_models_agree_with_brute_force(kind):
    for seed in range(10 if kind in ("concept", "ensemble-against-twin") else 2):
        assert "\n".join(failures(kind, seed, Counter())) == ""


def test_a_ball_that_is_one_float_short_is_caught(monkeypatch):
    box = Space.box

    def short_box(space, x, radii=None):
        low, high = box(space, x, radii)
        return low, np.where(space.integer, high, np.maximum(np.nextafter(high, -np.inf), x))

    monkeypatch.setattr(Space, "box", short_box)
    found = (f for seed in range(20) for f in failures("sklearn-tree", seed, Counter(), ["linf"]))
    assert any("brute force says" in failure for failure in found)


def test_the_oracle_finds_the_cut_that_a_cast_moves():
    tree = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    cuts = find_cuts(tree.predict, np.zeros((1, 1)), {0: [0.0, 1.0]})
    assert cuts == {0: [0.5 + 2.0**-25]}


@pytest.mark.parametrize(("norm", "radius"), [("linf", 4), ("hamming", 2), ("l1", 7), ("l2", 5)])
def test_the_oracle_measures_a_known_distance(norm, radius):
    axes = [Axis([-3.0], -9, 9), Axis([-4.0], -9, 9)]
    oracle = Oracle(lambda rows: (rows <= [-3, -4]).all(axis=1), axes)
    assert oracle.radius([0.0, 0.0], Ball(norm), np.asarray) == radius


@pytest.mark.filterwarnings("ignore:The argument 'eval_set'")
@pytest.mark.parametrize("kind", ["lightgbm-frame-typed", "synthetic-tenths-regressor"])
def test_every_part_agrees_with_brute_force(kind):
    assert "\n".join(try_model(kind, 0, counts := Counter())) == ""
    assert counts["distinct verdicts"] > 100


def test_a_row_counts_once_however_it_is_asked():
    counts, counted = Counter(), set()
    count_once(counts, counted, "verdicts", "by sat", "aab")
    count_once(counts, counted, "verdicts", "by search", "bc")
    count_once(counts, counted, "radii", "by search", "a")
    assert "4  in all" in summary(counts) and counts["verdicts by sat"] == 3


def test_a_sign_off_agrees_with_brute_force():
    rng = np.random.default_rng(0)
    subject, counts = KINDS["sklearn-one-hot-with-unseen-typed"](rng), Counter()
    oracle = Oracle(subject.predict, subject.axes)
    for norm in THREATS:
        Crowd(rng, subject, oracle, norm, counts).part().check_signed()
    assert counts["forged sign-offs refused"]


def test_mutated_sign_offs_give_only_our_errors():
    assert "\n".join(mutations.failures(range(40), counts := Counter())) == ""
    assert counts["spec.toml", "refused"] and counts["results.json", "refused"]
