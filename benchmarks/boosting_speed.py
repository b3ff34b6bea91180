"""Fitting robust boosters, against LightGBM's ordinary ones, and on a million rows.

LightGBM is not robust. It has the same rounds, depth, learning rate and share of features, and up
to 2^depth leaves. Both sides have one thread and the training rows of the `boosting` topic. Scaling
is measured on 50 uniform features, in a fresh process for each size. Its memory is that process's
peak over the size of the data, and includes the data, Python and the libraries.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier

import robustsat as rs
from benchmarks import boosting
from benchmarks.datasets import Dataset
from benchmarks.harness import Bench, Result
from benchmarks.memory import in_fresh_process, peak_bytes
from benchmarks.training import scaling

REPEATS = 3  # of a tabular fit; MNIST's are long enough to time once
SCALING_FEATURES = 50
SCALING_ROUNDS = 20


def run(bench: Bench) -> Iterator[Result]:
    for name, radius in boosting.TABULAR.items():
        if bench.wants(f"tabular, {name}"):
            yield _against_lightgbm(bench, boosting.tabular_split(bench, name)[0], radius, REPEATS)
    for pair in boosting.PAIRS:
        if bench.wants(boosting.pair_name(pair)):
            training = boosting.mnist_split(bench, pair)[0]
            yield _against_lightgbm(bench, training, boosting.MNIST_RADIUS, 1)
    if bench.wants("scaling"):
        sizes = (10**3, 10**4) if bench.quick else (10**5, 10**6)
        yield from scaling(sizes, partial(in_fresh_process, fit_alone, bench))


def lightgbm_like(ours: Any) -> LGBMClassifier:
    return LGBMClassifier(
        n_estimators=ours.n_estimators,
        learning_rate=ours.learning_rate,
        max_depth=ours.max_depth,
        num_leaves=2**ours.max_depth,
        colsample_bytree=ours.max_features,
        n_jobs=1,
        random_state=ours.random_state,
        verbose=-1,
    )


def _against_lightgbm(bench: Bench, data: Dataset, radius: float, repeats: int) -> Result:
    ours = boosting.booster(bench, rs.RobustBoostClassifier, radius)
    theirs = lightgbm_like(ours)
    seconds, peer_seconds = (_time_fit(bench, model, data, repeats) for model in (ours, theirs))
    return Result(
        f"{data.name}, ε = {radius}", seconds, "LightGBM", peer_seconds, len(data.y),
        note=f"{ours.n_iter_} rounds against {theirs.n_iter_}", group="fit", rival=False,
    )  # fmt: skip


def _time_fit(bench: Bench, model: Any, data: Dataset, repeats: int) -> float:
    fit = partial(model.fit, data.X, data.y)
    return bench.time(fit, partial(boosting.warm_up, model, data), repeats).seconds


def fit_alone(bench: Bench, rows: int) -> tuple[float, float]:
    """The seconds of a fit, and the process's peak memory over the size of the data."""
    rng = np.random.default_rng(bench.seed)
    X = rng.random((rows, SCALING_FEATURES))
    y = X[:, :5].mean(axis=1) + X[:, 5] * X[:, 6] + rng.normal(0, 0.1, rows) > 0.75
    model = boosting.booster(bench, rs.RobustBoostClassifier, 0.01, n_estimators=SCALING_ROUNDS)
    return _time_fit(bench, model, Dataset("", X, y, ()), 1), peak_bytes() / X.nbytes
