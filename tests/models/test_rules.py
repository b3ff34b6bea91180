"""The rules against the libraries' own arithmetic, and the promises that goals rely on."""

import ctypes
import ctypes.util
import math

import lightgbm
import numpy as np
import pytest
import xgboost

from robustsat.models import libm, rules

CLASSES = 4


def near_ties(dtype, centre, spread, count=4000):
    """Sums a few roundings apart, with some classes far behind."""
    rng = np.random.default_rng(0)
    sums = centre + spread * rng.integers(-12, 13, (count, CLASSES))
    return (sums - rng.random(sums.shape) * (rng.random(sums.shape) < 0.3)).astype(dtype)


def xgboost_outputs(objective, margins):
    """What XGBoost makes of given margins, through a model without trees."""
    width = margins.shape[1]
    options = {"objective": objective, "nthread": 1} | ({"num_class": width} if width > 1 else {})
    booster = xgboost.train(options, xgboost.DMatrix([[0.0]], label=[1]), 0)
    return booster.inplace_predict(np.zeros((len(margins), 1)), base_margin=margins)


def lightgbm_outputs(objective, sums):
    """What LightGBM makes of given sums, through one tree per class with a leaf per row."""
    count, width = sums.shape

    def line(key, numbers):
        return f"{key}={' '.join(map(repr, numbers))}\n"

    chain = (
        f"num_leaves={count}\nnum_cat=0\n"
        + line("split_feature", [0] * (count - 1))
        + line("threshold", [row + 0.5 for row in range(count - 1)])
        + line("decision_type", [0] * (count - 1))
        + line("left_child", [~row for row in range(count - 1)])
        + line("right_child", [*range(1, count - 1), -count])
    )
    text = (
        f"tree\nversion=v4\nnum_class={width}\nnum_tree_per_iteration={width}\nlabel_index=0\n"
        f"max_feature_idx=0\nobjective={objective}\nfeature_names=x\nfeature_infos=[0:1]\n\n"
    )
    for k in range(width):
        text += f"Tree={k}\n{chain}{line('leaf_value', sums[:, k].tolist())}\n\n"
    booster = lightgbm.Booster(model_str=text + "end of trees\n\npandas_categorical:null\n")
    return booster.predict(np.arange(float(count))[:, None], num_threads=1)


def test_softmax_rounds_like_xgboost():
    sums = near_ties(np.float32, 0.01, 2.0**-27)
    chosen = rules.Softmax("float32").apply(sums)
    assert (chosen == xgboost_outputs("multi:softprob", sums).argmax(axis=1)).all()
    assert (chosen != sums.argmax(axis=1)).sum() > 100


@pytest.mark.parametrize(
    ("objective", "rule", "centre", "spread"),
    [
        ("multiclass num_class:4", rules.Softmax("float64"), 0.01, 2.0**-56),
        ("multiclassova num_class:4 sigmoid:0.7", rules.OneVersusAll(1, 0.7), 0.01, 2.0**-54),
        ("multiclassova num_class:4 sigmoid:1", rules.OneVersusAll(), 35.0, 0.1),
    ],
)
def test_votes_round_like_lightgbm(objective, rule, centre, spread):
    sums = near_ties(np.float64, centre, spread, 1500)
    chosen = rule.apply(sums)
    assert (chosen == lightgbm_outputs(objective, sums).argmax(axis=1)).all()
    assert (chosen != sums.argmax(axis=1)).sum() > 50


@pytest.mark.parametrize(
    ("objective", "link"),
    [
        ("reg:logistic", rules.Sigmoid()),
        ("count:poisson", rules.Exp()),
        ("reg:gamma", rules.Exp()),
        ("reg:tweedie", rules.Exp()),
        ("survival:cox", rules.Exp()),
        ("survival:aft", rules.WideExp()),
    ],
)
def test_links_round_like_xgboost(objective, link):
    sums = np.random.default_rng(0).normal(0, [[1], [60]], (2, 30_000)).astype(np.float32)
    sums = sums.reshape(-1, 1)
    np.testing.assert_array_equal(link.apply(sums), xgboost_outputs(objective, sums))


@pytest.mark.parametrize(
    ("objective", "link"),
    [
        ("binary sigmoid:0.3", rules.Sigmoid(1, 0.3)),
        ("cross_entropy", rules.Sigmoid()),
        ("cross_entropy_lambda", rules.Softplus()),
        ("gamma", rules.Exp()),
        ("regression sqrt", rules.SignedSquare()),
        ("quantile sqrt", rules.SignedSquare()),
        ("poisson sqrt", rules.Exp()),
    ],
)
def test_links_round_like_lightgbm(objective, link):
    sums = np.random.default_rng(0).normal(0, [[1], [500]], (2, 700)).reshape(-1, 1)
    np.testing.assert_array_equal(link.apply(sums), lightgbm_outputs(objective, sums))


@pytest.mark.parametrize("centre", [0.0, -1.0, 1e-3, 7.0, 36.0, -800.0, 1e9])
@pytest.mark.parametrize(
    ("rule", "dtype"),
    [
        (rules.Softmax("float32"), np.float32),
        (rules.Softmax("float64"), np.float64),
        (rules.Softmax("float64", 7.0), np.float64),
        (rules.OneVersusAll(), np.float64),
        (rules.OneVersusAll(3.0, 0.2), np.float64),
        (rules.ScaledMaximum(0.3, 5.0), np.float64),
        (rules.FirstMaximum(7.0), np.float64),
    ],
)
def test_a_winner_trails_by_no_more_than_the_blur_and_no_earlier_class(rule, dtype, centre):
    for roundings in (0.1, 1, 30, 1e4):
        sums = near_ties(dtype, centre, roundings * np.finfo(dtype).eps * max(abs(centre), 1), 500)
        chosen = rule.apply(sums)[:, None]
        leads = sums.astype(np.float64) - np.take_along_axis(sums, chosen, axis=1)
        assert leads.max() <= rule.blur(float(sums.min()), float(sums.max()))
        assert (leads[np.arange(CLASSES) < chosen] < 0).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("exp", [libm.exp, lambda x: np.exp(x.astype(float))], ids=["C", "NumPy"])
def test_exp_never_falls_where_its_tables_meet(dtype, exp):
    seams = ((np.arange(-600, 600) / 2) * math.log(2) / 128).astype(dtype)[:, None]
    x = seams + np.arange(-40, 41, dtype=dtype) * np.abs(np.spacing(seams))
    assert (np.diff(exp(x), axis=1) >= 0).all()


def test_the_quick_expf_is_the_c_librarys():
    expf = ctypes.CDLL(ctypes.util.find_library("m")).expf
    expf.restype, expf.argtypes = ctypes.c_float, [ctypes.c_float]
    x = np.random.default_rng(0).uniform(-110, 95, 50_000).astype(np.float32)
    assert libm.exp(x).tolist() == [expf(value) for value in x.tolist()]


def test_the_cut_of_a_binary_objective_is_not_zero():
    assert rules.threshold_above(0.5, rules.Sigmoid(), "float32").cut == 3 * 2.0**-25
    assert rules.threshold_above(0.5, rules.Sigmoid(), "float64").cut == 3 * 2.0**-54
    cut = rules.threshold_above(0.5, rules.Sigmoid(1, 0.3), "float64").cut
    beside = np.array([[cut], [np.nextafter(cut, 1)]])
    assert (lightgbm_outputs("binary sigmoid:0.3", beside) > 0.5).tolist() == [False, True]


@pytest.mark.parametrize("cut", [0.1, float(np.float32(0.1))])
def test_a_threshold_compares_one_row_and_many_in_float64(cut):
    sums, rule = np.full((2, 1), 0.1, np.float32), rules.Threshold(cut)
    expected = int(cut == 0.1)  # the float32 nearest to 0.1 lies above it
    assert rule.apply(sums[:1]).tolist() * 2 == rule.apply(sums).tolist() == [expected] * 2
