"""`rs.load` of a fitted model, its probe included, against Veritas's conversion."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from catboost import CatBoostClassifier
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier

import robustsat as rs
from benchmarks import workloads
from benchmarks.harness import Bench, Result
from benchmarks.peers import veritas
from benchmarks.workloads import Recipe, Workload, cases

RECIPES = [
    Recipe("diabetes", "forest", 10, 4),
    Recipe("diabetes", "XGBoost", 20, 4),
    Recipe("diabetes", "LightGBM", 20, 4),
    Recipe("wine", "LightGBM", 200, 8),
    workloads.MAGIC_FOREST,
    workloads.MAGIC_XGB,
    workloads.MAGIC_LARGE,
    workloads.SPAM_FOREST,
    workloads.MNIST_FOREST,
    workloads.MNIST_XGB,
]
ALONE = "models that Veritas does not convert"


def run(bench: Bench) -> Iterator[Result]:
    for case in cases(bench, [Workload(recipe, None, 1) for recipe in RECIPES]):
        yield contest(bench, case.name, case.fitted.estimator)
    for case in cases(bench, [Workload(workloads.MAGIC_FOREST._replace(scaled=True), None, 1)]):
        yield Result(case.name, seconds_to_load(bench, case.fitted.estimator), group=ALONE)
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
                yield contest(bench, name, estimator)
            else:
                yield Result(name, seconds_to_load(bench, estimator), group=ALONE)


def contest(bench: Bench, name: str, estimator: Any) -> Result:
    peer_seconds, _ = bench.time(partial(veritas.convert, estimator), repeats=3)
    return Result(name, seconds_to_load(bench, estimator), veritas.NAME, peer_seconds)


def seconds_to_load(bench: Bench, estimator: Any) -> float:
    return bench.time(partial(rs.load, estimator), repeats=3).seconds
