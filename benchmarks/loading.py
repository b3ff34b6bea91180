"""`rs.load` of a fitted model, its probe included, against Veritas's conversion.

`rs.load` always compares the model with its library. Veritas leaves that to a call of its own,
which a second group of rows adds.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from catboost import CatBoostClassifier
from sklearn.base import is_regressor
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer
from veritas import test_conversion
from xgboost import XGBClassifier

import robustsat as rs
from benchmarks import workloads
from benchmarks.harness import Bench, Result
from benchmarks.peers import veritas
from benchmarks.workloads import Recipe, Workload, cases
from robustsat.models.objects import load_object
from robustsat.models.probe import PROBED_SPLITS, probe_rows

RECIPES = [
    Recipe("diabetes", "forest", 1, 4),
    Recipe("diabetes", "forest", 5, 4),
    Recipe("diabetes", "forest", 10, 4),
    Recipe("diabetes", "forest regressor", 20, 4),
    Recipe("mnist-5k", "forest", 10, 4, (4, 9)),
    Recipe("diabetes", "XGBoost", 5, 4),
    Recipe("diabetes", "XGBoost", 20, 4),
    Recipe("diabetes", "LightGBM", 5, 4),
    Recipe("diabetes", "LightGBM", 20, 4),
    Recipe("wine", "LightGBM", 200, 8),
    workloads.MAGIC_FOREST,
    workloads.MAGIC_XGB,
    workloads.MAGIC_LARGE,
    workloads.SPAM_FOREST,
    workloads.MNIST_FOREST,
    workloads.MNIST_XGB,
]
CHECKED = "against Veritas's conversion and its `test_conversion`, on as many rows as we probe"
ALONE = "models that Veritas does not convert"


def run(bench: Bench) -> Iterator[Result]:
    for case in cases(bench, [Workload(recipe, None, 1) for recipe in RECIPES]):
        yield from contests(bench, case.name, case.fitted.estimator)
    for case in cases(bench, [Workload(workloads.MAGIC_FOREST._replace(scaled=True), None, 1)]):
        yield Result(case.name, seconds_to_load(bench, case.fitted.estimator), group=ALONE)
    yield from behind_quantiles(bench)
    trees = workloads.QUICK_TREES if bench.quick else 100
    others = {
        "gradient boosting": GradientBoostingClassifier(n_estimators=trees, max_depth=6),
        "histogram gradient boosting": HistGradientBoostingClassifier(max_iter=trees, max_depth=6),
        "CatBoost": CatBoostClassifier(trees, depth=6, verbose=0, allow_writing_files=False),
    }
    data = bench.dataset("diabetes")
    for kind, estimator in others.items():
        if bench.wants(name := f"{data.name}, {kind} {trees}×6"):
            estimator.set_params(random_state=bench.seed).fit(data.X, data.y)
            if kind == "gradient boosting":
                yield from contests(bench, name, estimator)
            else:
                yield Result(name, seconds_to_load(bench, estimator), group=ALONE)


def behind_quantiles(bench: Bench) -> Iterator[Result]:
    """Continuous columns and noisy labels, so that the trees are full and their cuts many."""
    rng, trees = np.random.default_rng(bench.seed), workloads.QUICK_TREES if bench.quick else 500
    X = rng.lognormal(size=(10_000, 50))
    y = np.log(X).sum(axis=1) > rng.normal(scale=5, size=len(X))
    for output in ("uniform", "normal"):
        if bench.wants(name := f"50 log-normal columns, {output} quantiles, XGBoost {trees}×6"):
            step = QuantileTransformer(output_distribution=output, random_state=bench.seed)
            model = make_pipeline(step, XGBClassifier(n_estimators=trees, max_depth=6, n_jobs=1))
            yield Result(name, seconds_to_load(bench, model.fit(X, y)), group=ALONE)


def contests(bench: Bench, name: str, estimator: Any) -> Iterator[Result]:
    peer_seconds, _ = bench.time(partial(veritas.convert, estimator), repeats=3)
    seconds = seconds_to_load(bench, estimator)
    yield Result(name, seconds, veritas.NAME, peer_seconds)
    # Random rows, as Veritas's check is not meant for rows that lie on thresholds.
    shape = len(probe_rows(load_object(estimator), PROBED_SPLITS)), estimator.n_features_in_
    rows = np.random.default_rng(bench.seed).random(shape)
    checked, agrees = bench.time(partial(convert_and_check, estimator, rows), repeats=3)
    yield Result(
        f"{name}, checked", seconds, veritas.NAME, checked, len(rows),
        note="" if agrees else "its check fails", group=CHECKED, rival=False,
    )  # fmt: skip


def convert_and_check(estimator: Any, rows: np.ndarray) -> bool:
    """Every classifier here has two classes."""
    regresses = is_regressor(estimator)
    outputs = estimator.predict(rows) if regresses else estimator.predict_proba(rows)[:, 1]
    return test_conversion(veritas.convert(estimator), rows, outputs, silent=True)


def seconds_to_load(bench: Bench, estimator: Any) -> float:
    return bench.time(partial(rs.load, estimator), repeats=3).seconds
