"""Certified test accuracy and error of robust boosters, beside other learners'.

Accuracies are in percent, against L∞ within the domain [0, 1]. A row that is not decided in its
time limit counts as not robust. Every learner has its defaults, except on ten classes. The
booster's defaults were chosen on splits within the training rows of MNIST and of the first shuffle.

- A tabular set is shuffled with two seeds, and its figure is their mean. Models are fitted on 70%
  of the rows, at most 15,000, and certified on the other 30%, with 1 s for a row.
- MNIST has its official split, and 5 s for a row. Pairs of digits are certified on all their test
  rows, and ten classes on the first 1,000.
- A regressor predicts one column from the others. Its figure is the mean, over 200 test rows, of
  the largest absolute error in the ball. Ours is the proved bound. LightGBM's is the worst error
  found in 1 s, which can only flatter it. The constant is the training median.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.base import clone

import robustsat as rs
from benchmarks.datasets import Dataset, load_mnist
from benchmarks.harness import Bench, Result
from benchmarks.workloads import QUICK_TREES

TABULAR = {
    "spambase": 0.02,
    "wine": 0.025,
    "magic": 0.02,
    "banknote": 0.05,
    "adult": 0.03,
    "ionosphere": 0.1,
    "breast-cancer": 0.2,
    "diabetes": 0.03,
}
SEEDS = 2
MOST_TRAINING_ROWS = 15_000
TIMEOUT = 1.0  # seconds for a row, after which it counts as not robust

PAIRS = [(2, 6), (1, 5)]
MNIST_RADIUS = 0.3
MNIST_TIMEOUT = 5.0
TEN_CLASSES: dict[str, Any] = {"n_estimators": 50, "max_depth": 20, "max_features": 0.4}
TEN_CLASS_ROWS = 1000

TARGETS = {"wine": 10, "magic": 0, "diabetes": 7}  # the column that a regressor predicts
REGRESSION_ROWS = 200
RANGE_TIMEOUT = 30.0  # for our regressor, whose error is infinite if a row is not decided


def run(bench: Bench) -> Iterator[Result]:
    yield from _tabular(bench)
    for pair in PAIRS:
        if bench.wants(pair_name(pair)):
            yield _mnist(bench, pair, {}, None)
    if bench.wants("ten classes"):
        yield _mnist(bench, None, TEN_CLASSES, bench.rows(TEN_CLASS_ROWS))
    for name in TARGETS:
        if bench.wants(f"regression, {name}"):
            yield _regression(bench, name)


def threat(radius: float) -> rs.Linf:
    return rs.Linf(radius, rs.Domain(0, 1))


def booster(bench: Bench, kind: type, radius: float, **settings: Any) -> Any:
    model = kind(attack_model=threat(radius), n_jobs=1, random_state=bench.seed, **settings)
    return model.set_params(n_estimators=QUICK_TREES) if bench.quick else model


def tabular_split(bench: Bench, name: str) -> tuple[Dataset, Dataset]:
    training, test = bench.dataset(name).split()
    return training.head(MOST_TRAINING_ROWS), test


def pair_name(pair: tuple[int, int]) -> str:
    return f"mnist {pair[0]}/{pair[1]}"


def mnist_split(bench: Bench, classes: tuple[int, ...] | None) -> tuple[Dataset, Dataset]:
    if bench.data is None or bench.quick:
        return bench.dataset("mnist-5k", classes).split()
    return load_mnist(bench.data, classes)


def baselines(bench: Bench, name: str) -> dict[str, float]:
    """The other learners' certified accuracies, which are kept in the cache folder."""
    given = {"attack_model": threat(TABULAR[name]), "random_state": bench.seed}
    models = {
        "constant": rs.GrootTree(max_depth=0, **given),
        "refined tree": rs.GrootTree(refine=True, **given),
        "forest": rs.GrootForest(**given),
    }
    cached = joblib.Memory(bench.cache, verbose=0).cache(_fit_and_certify)
    return {title: cached(model, *tabular_split(bench, name)) for title, model in models.items()}


def _fit_and_certify(model: Any, training: Dataset, test: Dataset) -> float:
    certified = rs.robust_scorer(model.attack_model, TIMEOUT)
    return certified(clone(model).fit(training.X, training.y), test.X, test.y)


def _tabular(bench: Bench) -> Iterator[Result]:
    seeded = [replace(bench, seed=bench.seed + k) for k in range(1 if bench.quick else SEEDS)]
    means = []
    for name, radius in TABULAR.items():
        if bench.wants(f"tabular, {name}"):
            means.append(pd.DataFrame([_accuracies(each, name) for each in seeded]).mean())
            test = tabular_split(bench, name)[1]
            title = f"{test.name}, ε = {radius}"
            yield Result(title, rows=len(test.y), note=percentages(means[-1]), group="tabular")
    if len(means) == len(TABULAR):
        yield Result("mean", note=percentages(pd.DataFrame(means).mean()), group="tabular")


def _accuracies(bench: Bench, name: str) -> dict[str, float]:
    ours = booster(bench, rs.RobustBoostClassifier, TABULAR[name])
    return baselines(bench, name) | {"booster": _fit_and_certify(ours, *tabular_split(bench, name))}


def percentages(scores: pd.Series) -> str:
    return ", ".join(f"{name} {100 * score:.1f}" for name, score in scores.items())


def _mnist(
    bench: Bench, classes: tuple[int, ...] | None, settings: dict[str, Any], rows: int | None
) -> Result:
    training, test = mnist_split(bench, classes)
    X, y = test.X[:rows], test.y[:rows]
    model = booster(bench, rs.RobustBoostClassifier, MNIST_RADIUS, **settings)
    seconds, _ = bench.time(lambda: model.fit(training.X, training.y), lambda: warm_up(model, test))
    audit = rs.audit(model, X, model.attack_model, y, timeout=MNIST_TIMEOUT, n_jobs=1)
    stated = ", ".join(f"{name}={value}" for name, value in settings.items()) or "the defaults"
    return Result(
        f"{test.name}{'' if classes else ', ten classes'}, ε = {MNIST_RADIUS}",
        rows=len(y),
        unsolved=list(audit.verdicts).count("unknown"),
        note=f"certified {100 * audit.robust_accuracy[0]:.2f}, "
        f"clean {100 * model.score(X, y):.2f}; fitted in {seconds:.0f} s with {stated}",
        group="MNIST",
    )


def warm_up(model: Any, data: Dataset) -> None:
    """A short fit, which loads the kernels."""
    clone(model).set_params(n_estimators=2).fit(data.X[:1000], data.y[:1000])


def _regression(bench: Bench, name: str) -> Result:
    column, radius = TARGETS[name], TABULAR[name]
    training, test = (
        part._replace(X=np.delete(part.X, column, axis=1), y=part.X[:, column])
        for part in tabular_split(bench, name)
    )
    title, X, y, columns = test.head(bench.rows(REGRESSION_ROWS))
    ours = booster(bench, rs.RobustBoostRegressor, radius).fit(training.X, training.y)
    theirs = LGBMRegressor(n_jobs=1, random_state=bench.seed, verbose=-1)
    theirs = rs.load(theirs.fit(training.X, training.y))
    proved = rs.output_range(ours, X, threat(radius), RANGE_TIMEOUT, n_jobs=1)
    found = rs.output_range(theirs, X, threat(radius), TIMEOUT, n_jobs=1)
    ends = {
        "constant": [np.median(training.y)],
        "LightGBM": [theirs.predict(found.low_point), theirs.predict(found.high_point)],
        "booster": [proved.low, proved.high],
    }
    errors = {who: np.abs(np.array(both) - y[np.newaxis]).max(axis=0) for who, both in ends.items()}
    return Result(
        f"{title}, {columns[column]}, ε = {radius}",
        rows=len(y),
        note=", ".join(f"{who} {worst.mean():.4f}" for who, worst in errors.items()),
        group="regression: mean worst-case error",
    )
