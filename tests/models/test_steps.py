"""Steps that act on one column at a time, against the pipeline's own predict."""

import category_encoders as ce
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, make_pipeline, make_union
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    Normalizer,
    PolynomialFeatures,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeClassifier

import robustsat as rs
from robustsat.models.pipelines.crossings import crossings
from robustsat.models.pipelines.curves import FUNCTIONS, QUANTILES, StepCurve, function_shape
from tests.models.agreement import assert_agrees, library_predict
from tests.models.test_pipelines import LGB, XGB, fit
from tests.zoo_sklearn import BOOSTING, TREE, gappy_records, numbers, records, targets
from tests.zoo_steps import bins, positive

LOG = FunctionTransformer(np.log)
NORMAL = QuantileTransformer(n_quantiles=20, output_distribution="normal")
CURVED = {
    **{f.__name__: [FunctionTransformer(f), XGB] for f in FUNCTIONS},
    "log that ends": [LOG, StandardScaler(), BOOSTING],
    "log of a scaled column": [StandardScaler(), LOG, LGB],
    "uniform": [QuantileTransformer(n_quantiles=20), XGB],
    "normal": [NORMAL, LGB],
    "yeo-johnson": [StandardScaler(), PowerTransformer(), XGB],
    "box-cox": [PowerTransformer("box-cox", standardize=False), LGB],
    "two curves": [FunctionTransformer(np.log1p), NORMAL, BOOSTING],
    "ordinal bins": [bins("ordinal"), StandardScaler(), XGB],
    "sparse bins": [bins("onehot"), XGB],
    "dense bins": [LOG, bins("onehot-dense"), TREE],
    "binarizer": [Binarizer(threshold=0.6), TREE],
    "union": [
        FeatureUnion(
            [("a", NORMAL), ("b", "drop"), ("c", bins("onehot")), ("d", "passthrough")],
            transformer_weights={"a": 0.3},
        ),
        XGB,
    ],
}


def beside_cuts(form, X, dtype):
    """Training rows, with one column moved to each of the floats around each of its cuts."""
    rows, trees = [], form.trees
    for column, cut in set(zip(trees.feature_of_cut(), trees.cuts, strict=True)):
        with np.errstate(all="ignore"):
            values = [dtype(cut)]
            for _ in range(3):
                ends = np.nextafter([values[0], values[-1]], np.array([-np.inf, np.inf], dtype))
                values = [ends[0], *values, ends[1]]
        for value in values:
            if form.columns.lower[column] <= float(value) <= form.columns.upper[column]:
                rows.append(X.astype(dtype))
                rows[-1][:, column] = value
    return np.vstack(rows)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("name", CURVED)
def test_curves_agree_beside_every_cut(name):
    model, X = fit(*CURVED[name], data=positive)
    loaded = rs.load(model)
    for dtype in (np.float64, np.float32):
        rows = beside_cuts(rs.load(loaded, dtype=dtype), X, dtype)
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(loaded.predict(rows), library_predict(model, rows))


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_function_does_not_depend_on_the_batch(function, dtype):
    X = np.random.default_rng(0).lognormal(size=(101, 7)).astype(dtype)
    alone = np.reshape([function(np.array([cell]))[0] for cell in X.ravel()], X.shape)
    gappy = np.where(np.arange(7) == 3, dtype(np.nan), X)
    np.testing.assert_array_equal(function(X), alone)
    np.testing.assert_array_equal(function(np.asfortranarray(X)), alone)
    np.testing.assert_array_equal(function(gappy[:, ::2]), alone[:, ::2])
    np.testing.assert_array_equal(function(gappy)[:, :3], alone[:, :3])


def assert_crossings_are_complete(curve, transform, centres, offsets):
    cuts = transform(centres[:, None])[:, 0].astype(float)
    owners, inputs = crossings(curve, np.zeros(len(cuts), int), cuts)
    for k, (centre, cut) in enumerate(zip(centres, cuts, strict=True)):
        z = (centre + offsets(centre)).astype(centres.dtype)
        ours = np.searchsorted(np.sort(inputs[owners == k]), z) % 2 == 1
        np.testing.assert_array_equal(ours, transform(z[:, None])[:, 0] > cut)
    return len(inputs) - len(cuts)


@pytest.mark.parametrize("function", [np.log, np.log1p, np.exp, np.tanh])
def test_irregular_floats_become_cells(function):
    curve = StepCurve(FunctionTransformer(function), function_shape(function), 4, 0)
    centres = np.random.default_rng(0).uniform(0.1, 3, 300).astype(np.float32)
    around = np.arange(-2000, 2000)
    assert_crossings_are_complete(curve, function, centres, lambda z: around * np.spacing(z))


def test_a_few_falls_far_from_the_crossing_become_cells():
    """Where a curve levels off, one result has thousands of inputs."""
    odd = np.float32([1.3, 1.3001, 1.7003])

    def stairs(z):
        return np.float32(1000) + z / 1000 - np.isin(z, odd) * np.float32(2e-4)

    curve = StepCurve(FunctionTransformer(stairs), function_shape(np.exp), 4, 0)
    centres, around = odd - np.float32(0.1), np.arange(-(2**20), 2**20) * 2.0**-23
    assert assert_crossings_are_complete(curve, stairs, centres, lambda _: around) > 0


@pytest.mark.parametrize("width", [1, 1e-6])
def test_irregular_runs_of_floats_become_cells(width):
    """Near zero, a million inputs share a rank, and the normal quantile is irregular in ranks."""
    step = QuantileTransformer(n_quantiles=2, output_distribution="normal").fit([[-1.0], [6.0]])
    centres = np.random.default_rng(0).uniform(-0.5, 0.5, 200) * width
    curve, around = StepCurve(step, QUANTILES["normal"], 8, 0), np.arange(-500, 500) * 2e-17
    assert assert_crossings_are_complete(curve, step.transform, centres, lambda _: around) > 0


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_ball_follows_nan_past_a_pole(dtype):
    X = np.array([[-1.0], [-2], [1], [2]], dtype)
    model = make_pipeline(LOG, DecisionTreeClassifier()).fit(X, [0, 0, 1, 1])
    assert rs.certify(model, X[2], rs.Linf(0.9)).verdict == "robust"
    found = rs.certify(model, X[2], rs.Linf(3)).counterexample
    assert found < 0
    assert model.predict(np.array([found], dtype)) == 0
    assert rs.certify(model, X[0], rs.Linf(3)).verdict == "vulnerable"


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("engine", ["search", "sat"])
@pytest.mark.parametrize("integer", [[], [0]])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_pole_is_no_counterexample(dtype, integer, engine):
    X, domain = np.array([[-1.0], [-2], [1], [2]], dtype), rs.Domain(integer=integer)
    model = make_pipeline(LOG, DecisionTreeClassifier()).fit(X, [0, 0, 1, 1])
    assert rs.certify(model, X[0], rs.Linf(1, domain), engine=engine).verdict == "robust"
    found = rs.certify(model, X[0], rs.Linf(3, domain), engine=engine).counterexample
    assert model.predict(np.array([found], dtype)) == 1
    assert not integer or found[0] % 1 == 0


def test_a_sentinel_below_the_numbers_that_a_step_takes_is_refused():
    steps = SimpleImputer(missing_values=-1), PowerTransformer("box-cox"), TREE
    with pytest.raises(rs.UnsupportedModel, match="sentinel -1 but not"):
        rs.load(fit(*steps, data=positive)[0])


def test_a_ball_ends_where_predict_raises():
    model, X = fit(LOG, BOOSTING, data=positive)
    assert (rs.load(model).columns.lower == 5e-324).all()
    with pytest.raises(rs.InputError):
        rs.load(model).predict(-X)


def test_an_imputer_does_not_hide_the_codes_that_a_booster_leaves_out():
    """The booster names only code 1, so 0 stands for the others. The imputer turns 0 into 1."""
    X = np.repeat([[1.0], [2], [3], [4]], 30, axis=0)
    imputer = SimpleImputer(missing_values=0, strategy="constant", fill_value=1)
    booster = LGBMClassifier(n_estimators=3, learning_rate=1, verbose=-1, max_cat_to_onehot=9)
    model = make_pipeline(imputer, booster)
    model.fit(X, X[:, 0] == 1, lgbmclassifier__categorical_feature=[0])
    assert rs.certify(model, [1], rs.Hamming(1)).verdict == "vulnerable"


ENCODERS = (
    "BackwardDifference BaseN Binary CatBoost Count Gray Helmert JamesStein LeaveOneOut "
    "MEstimate OneHot Ordinal Polynomial Quantile RankHot Sum Target WOE"
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ENCODERS.split())
def test_category_encoders(name):
    encoder = getattr(ce, f"{name}Encoder")(cols=["colour", "grade"])
    noise = {"sigma": 0.1, "randomized": True}
    encoder.set_params(**{k: v for k, v in noise.items() if k in encoder.get_params()})
    model, X = fit(encoder, XGB)
    rows = X.assign(colour=pd.Series([None, "red", "pink"] * 20, dtype=object))
    np.testing.assert_array_equal(assert_agrees(model, X).predict(rows), model.predict(rows))


def test_an_encoder_on_an_array_behind_an_imputer():
    steps = SimpleImputer(strategy="constant", fill_value="red"), ce.TargetEncoder(), TREE
    assert_agrees(*fit(*steps, data=lambda rng: gappy_records(rng)[["colour"]].to_numpy(object)))
    assert_agrees(*fit(ce.CountEncoder(cols=[1]), TREE, data=lambda rng: records(rng).to_numpy()))


def test_a_target_encoder_has_a_column_for_each_class():
    rng = np.random.default_rng(0)
    X = gappy_records(rng)
    columns = make_column_transformer((TargetEncoder(), ["colour", "grade"]), (NORMAL, ["size"]))
    assert_agrees(make_pipeline(columns, DecisionTreeClassifier()).fit(X, targets(rng, X, 3)), X)


IN_PLACE = StandardScaler(copy=False)


def ratio(X):
    return X[:, :1] / (1 + X[:, 1:2])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (make_union(StandardScaler(), PCA()), "PCA: each of its outputs mixes.*Refit without"),
        (make_column_transformer((FunctionTransformer(np.exp), [1, 0])), "columns in reverse"),
        (FeatureUnion([("a", "drop"), ("b", Binarizer())]), "first part is 'drop'"),
        (Normalizer(), "Normalizer: it divides"),
        (PolynomialFeatures(), "PolynomialFeatures: it multiplies"),
        (FunctionTransformer(ratio), "its function ratio may fall, or combine"),
        (make_union(Binarizer(copy=False), "passthrough"), "FeatureUnion: .*copy=True"),
        (make_union(make_column_transformer((IN_PLACE, slice(2))), "passthrough"), "copy=True"),
        (make_column_transformer((IN_PLACE, slice(2)), ("passthrough", [0])), "copy=True"),
        (ce.HashingEncoder(cols=[0, 1, 2, 3], max_process=1), "HashingEncoder: it reads the parts"),
        (ce.OrdinalEncoder(cols=[0], mapping=[{"col": 0, "mapping": {0.1: 0.5}}]), "whole codes"),
    ],
)
def test_refusals_name_the_step(step, message):
    with pytest.raises(rs.UnsupportedModel, match=message):
        rs.load(fit(step, TREE, data=numbers)[0])
