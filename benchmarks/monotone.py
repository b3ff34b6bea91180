"""Proving that boosters which were trained with monotone constraints keep them.

Each model is trained to rise with three features, and one call of `rs.prove` shows that it does,
over all values that it accepts.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from xgboost import XGBClassifier

import robustsat as rs
from benchmarks.datasets import Dataset
from benchmarks.harness import Bench, Result
from benchmarks.workloads import QUICK_TREES, fit_cached

DATA = ["adult", "magic"]
TREES, DEPTH, RATE = 500, 6, 0.1
CONSTRAINED = 3
LIMIT = 10.0


def learners(trees: int, signs: list[int], seed: int) -> dict[str, Any]:
    shared = {"max_depth": DEPTH, "learning_rate": RATE, "random_state": seed}
    boosted = shared | {"n_estimators": trees, "n_jobs": 1}
    return {
        "XGBoost": XGBClassifier(monotone_constraints=tuple(signs), **boosted),
        "LightGBM": LGBMClassifier(monotone_constraints=signs, verbose=-1, **boosted),
        "HistGradientBoosting": HistGradientBoostingClassifier(
            monotonic_cst=signs, max_iter=trees, early_stopping=False, **shared
        ),
    }


def rising_features(training: Dataset) -> list[int]:
    """The features of more than two values that rise most with the label."""
    graded = [f for f, column in enumerate(training.X.T) if len(np.unique(column)) > 2]
    return sorted(graded, key=lambda f: -np.corrcoef(training.X[:, f], training.y)[0, 1])


def run(bench: Bench) -> Iterator[Result]:
    trees = QUICK_TREES if bench.quick else TREES
    for data in DATA:
        training, _ = bench.dataset(data).split()
        features = rising_features(training)[:CONSTRAINED]
        signs = [int(f in features) for f in range(training.X.shape[1])]
        for library, learner in learners(trees, signs, bench.seed).items():
            if bench.wants(name := f"{training.name}, {library} {trees}×{DEPTH}"):
                yield measure(bench, name, rs.load(fit_cached(bench, learner, training)), features)


def measure(bench: Bench, name: str, model: rs.Ensemble, features: list[int]) -> Result:
    prove = partial(rs.prove, property=rs.Increasing(features), timeout=LIMIT)
    seconds, ruling = bench.time(lambda: prove(replace(model)))
    return Result(name, seconds, note=f"{ruling.verdict} for {len(features)} features")
