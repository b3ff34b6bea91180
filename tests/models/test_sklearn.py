import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import robustsat as rs
from robustsat.models.probe import probe, probe_rows
from tests.models.agreement import assert_agrees, library_predict
from tests.zoo_sklearn import BOOSTING, FOREST, MODELS, TREE, histogram, numbers, targets

X = numbers(np.random.default_rng(0))
y = targets(np.random.default_rng(0), X, 2)


@pytest.mark.parametrize("kind", MODELS)
def test_predictions_equal_the_librarys(kind):
    assert_agrees(*MODELS[kind](np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (TREE, np.zeros(len(X))),
        (ensemble.AdaBoostClassifier(), np.zeros(len(X))),
        (ensemble.AdaBoostClassifier(), X[:, 0] > 0),  # stops after one perfect stump
        (ensemble.GradientBoostingClassifier(n_iter_no_change=1, random_state=0), y),
        (ensemble.GradientBoostingClassifier(n_estimators=2), np.arange(len(X)) % 11),
        (ensemble.GradientBoostingClassifier(n_estimators=2, init=DummyClassifier()), y),
        (ensemble.GradientBoostingRegressor(n_estimators=2, loss="huber"), X[:, 0]),
        (histogram(early_stopping=True, n_iter_no_change=1), y),
        (ensemble.HistGradientBoostingRegressor("gamma", max_iter=5), 1.0 + y),
        (ensemble.BaggingClassifier(max_samples=4, random_state=0), np.arange(len(X)) % 7),
        (ensemble.RandomForestClassifier(3, class_weight="balanced"), y),
        (DecisionTreeClassifier(monotonic_cst=[1] * X.shape[1]), y),
        (DecisionTreeClassifier(max_leaf_nodes=9, ccp_alpha=0.01), y),
        (RandomizedSearchCV(TREE, {"max_depth": [1, 2]}, n_iter=2, cv=2), y),
    ],
)
def test_unusual_fits(model, labels):
    assert_agrees(clone(model).fit(X, labels), X)


@pytest.mark.parametrize("kind", ["forest", "gradient boosting", "adaboost", "histogram"])
def test_limits_are_where_predict_stops_accepting(kind):
    model, rows = MODELS[kind](np.random.default_rng(0))
    columns = rs.load(model).columns
    library_predict(model, [columns.lower, columns.upper])
    with np.errstate(over="ignore"):
        beyond = np.nextafter(columns.upper, np.inf)
    if kind != "histogram":
        with pytest.raises(ValueError, match="too large"):
            library_predict(model, [beyond])
    if not columns.allows_nan.all():
        with pytest.raises(ValueError, match="NaN"):
            library_predict(model, rows * np.nan)


class Contrary(DecisionTreeClassifier):
    def predict(self, X):
        return 1 - super().predict(X)


class Weighted(DecisionTreeClassifier):
    def fit(self, X, y):
        return super().fit(X, y, sample_weight=1.0 + y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression(), "LogisticRegression"),
        (ensemble.AdaBoostRegressor(n_estimators=2), "AdaBoostRegressor.*weighted median"),
        (ensemble.AdaBoostClassifier(FOREST, n_estimators=2), "made of RandomForestClassifier"),
        (ensemble.BaggingClassifier(LogisticRegression(), 2), "made of LogisticRegression"),
        (ensemble.BaggingClassifier(Contrary(), 2), "Contrary.*overrides"),
        (ensemble.GradientBoostingRegressor(n_estimators=2, init=LinearRegression()), "init"),
        (ensemble.VotingClassifier([("tree", TREE)]), "VotingClassifier"),
        (GridSearchCV(TREE, {"max_depth": [1]}, cv=2, refit=False), "refit=False"),
        (make_pipeline(StandardScaler()), "StandardScaler"),
        (Contrary(), "Contrary: it overrides DecisionTreeClassifier.predict"),
    ],
)
def test_other_models_are_refused_by_name(model, message):
    with pytest.raises(rs.UnsupportedModel, match=message):
        rs.load(clone(model).fit(X, y))


@pytest.mark.parametrize("method", ["score_samples", "_compute_score_samples"])
def test_an_override_of_what_predict_calls_is_refused(method):
    def same(self, *given):
        return getattr(ensemble.IsolationForest, method)(self, *given)

    model = type("Own", (ensemble.IsolationForest,), {method: same})(n_estimators=2).fit(X)
    with pytest.raises(rs.UnsupportedModel, match=f"overrides IsolationForest.{method}"):
        rs.load(model)


def test_other_objects_are_refused():
    patched = clone(FOREST).fit(X, y)
    patched.predict_proba = print
    for given, message in [
        (patched, "overrides"),
        (clone(TREE).fit(X, np.c_[y, y]), "2 outputs"),
        ({"a": 1}, "dict"),
        (None, "NoneType"),
        (DecisionTreeClassifier, "the class DecisionTreeClassifier"),
    ]:
        with pytest.raises(rs.InputError, match=message):
            rs.load(given)
    with pytest.raises(rs.InputError, match="base_margin"):
        rs.load(patched, base_margin=0.0)


def test_a_tree_that_claims_more_nodes_than_it_has_is_refused():
    model = clone(TREE).fit(X, y)
    model.tree_.__setstate__(model.tree_.__getstate__() | {"node_count": 10**6})
    with pytest.raises(rs.InputError, match="damaged"):
        rs.load(model)


def test_a_subclass_may_change_fitting():
    assert assert_agrees(Weighted().fit(X, y), X).source == "Weighted"


@pytest.mark.parametrize(
    "model",
    [
        TREE,
        FOREST,
        BOOSTING,
        histogram(),
        GridSearchCV(TREE, {}),
        make_pipeline(StandardScaler(), TREE),
    ],
)
def test_unfitted_models_say_so(model):
    with pytest.raises(rs.InputError, match="unfitted"):
        rs.load(model)


@pytest.mark.parametrize(
    ("model", "more"),
    [
        (TREE, {}),
        (FOREST, {"warm_start": True, "n_estimators": 30}),
        (BOOSTING, {"warm_start": True, "n_estimators": 30}),
        (histogram(), {"warm_start": True, "max_iter": 30}),
        (ensemble.BaggingClassifier(n_estimators=2), {"warm_start": True, "n_estimators": 30}),
        (ensemble.AdaBoostClassifier(n_estimators=3), {}),
        (make_pipeline(StandardScaler(), TREE), {}),
    ],
)
def test_refitting_leaves_a_loaded_model_alone(model, more):
    model = clone(model).fit(X, y)
    loaded, before = rs.load(model), model.predict(X)
    model.set_params(**more).fit(X if more else X - 0.2, 1 - y)
    assert (model.predict(X) != before).any()
    np.testing.assert_array_equal(loaded.predict(X), before)
    np.testing.assert_array_equal(loaded.live_predict(X), before)


@pytest.mark.parametrize("kind", ["tree", "forest with nan", "histogram", "standard scaler"])
def test_the_probe_notices_an_error_of_one_float(kind):
    loaded = rs.load(MODELS[kind](np.random.default_rng(0))[0])
    shifted = loaded.trees._replace(cuts=np.nextafter(loaded.trees.cuts, np.inf))
    for wrong in (
        replace(loaded, trees=shifted),
        replace(loaded, values=loaded.values * (1 + 1e-15)),
    ):
        with pytest.raises(rs.UnsupportedModel, match="at the row"):
            probe(wrong)


WRAPPERS = [make_pipeline(StandardScaler(), TREE), GridSearchCV(TREE, {}, cv=2)]


@pytest.mark.parametrize("model", [TREE, FOREST, BOOSTING, histogram(), *WRAPPERS])
def test_the_replay_calls_the_librarys_predict(model, monkeypatch):
    predict, told = type(model).predict, []
    monkeypatch.setattr(type(model), "predict", lambda self, X: predict(self, X) + len(told))
    loaded = rs.load(clone(model).fit(X, y))
    told.append("to differ")
    np.testing.assert_array_equal(loaded.live_predict(X), loaded.predict(X) + 1)


def test_a_search_over_generated_folds_loads_and_stays_as_it_was():
    search = GridSearchCV(clone(FOREST).set_params(n_jobs=2), {}, cv=KFold(2).split(X)).fit(X, y)
    np.testing.assert_array_equal(rs.load(search).live_predict(X), search.predict(X))
    assert search.best_estimator_.n_jobs == 2


@pytest.mark.parametrize("model", [FOREST, BOOSTING, *WRAPPERS])
def test_the_probe_calls_the_librarys_predict(model, monkeypatch):
    fitted, predict = clone(model).fit(X, y), type(model).predict
    monkeypatch.setattr(type(model), "predict", lambda self, rows: 1 - predict(self, rows))
    with pytest.raises(rs.UnsupportedModel, match="at the row"):
        rs.load(fitted)


def test_the_probe_compares_the_sums_of_gradient_boosting():
    loaded = rs.load(clone(BOOSTING).fit(X, y))
    with pytest.raises(rs.UnsupportedModel, match="at the row"):
        probe(replace(loaded, values=loaded.values * (1 + 1e-15)))


def test_loading_a_forest_keeps_the_warning_filters():
    forest, before = clone(FOREST).fit(X, y), list(warnings.filters)
    digest = rs.load(forest).digest
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(rs.load, forest).result().digest == digest
    assert warnings.filters == before


def test_probe_rows_reach_deep_splits():
    rng = np.random.default_rng(0)
    model = DecisionTreeClassifier(random_state=0).fit(
        rng.random((300, 3)), rng.integers(2, size=300)
    )
    reached = model.apply(probe_rows(rs.load(model), 1000))
    assert len(set(reached)) == model.get_n_leaves()


def test_loaded_models_pass_through_and_pickle_without_the_library():
    loaded, concept = rs.load(clone(FOREST).fit(X, y)), rs.Dictator(0, n=2)
    assert rs.load(loaded) is loaded
    assert rs.load(concept) is concept
    script = (
        "import pickle, sys; model = pickle.load(sys.stdin.buffer);"
        f"print(model.predict({X.tolist()}).tolist(), {{'sklearn', 'numba'}} & set(sys.modules))"
    )
    ran = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(loaded), capture_output=True, check=True
    )
    assert ran.stdout.decode().strip() == f"{loaded.predict(X).tolist()} set()"
