"""CatBoost with text categories, against a model of the same size on their codes.

CatBoost has its defaults, and adult's text categories stay fixed. An audit is the first of its
loaded model, so it includes what the engine prepares.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
from catboost import CatBoostClassifier

import robustsat as rs
from benchmarks.datasets import Dataset
from benchmarks.harness import Bench, Result
from benchmarks.memory import traced_peak
from benchmarks.workloads import QUICK_TREES, fit_cached

RADII = (0.01, 0.05)
YARDSTICK = "the same on codes"


def run(bench: Bench) -> Iterator[Result]:
    trees = QUICK_TREES if bench.quick else 1000
    # The stand-ins have no categories.
    if not bench.data or not bench.wants(name := f"adult, CatBoost {trees}×6"):
        return
    data = bench.dataset("adult")
    table = pd.DataFrame(data.X, columns=data.columns)
    text = pd.from_dummies(table.filter(like="=").astype(int), sep="=")
    numbers = table.drop(columns=table.filter(like="=").columns)
    named, coded = numbers.join(text), numbers.join(text.apply(lambda c: c.factorize()[0]))
    ours = fitted(bench, data._replace(X=named), trees, cat_features=tuple(text))
    plain = fitted(bench, data._replace(X=coded), trees)
    seconds = [bench.time(partial(rs.load, model)).seconds for model in (ours, plain)]
    note = f"{traced_peak(partial(rs.load, ours)) / 1e6:.0f} MB at the peak, outside CatBoost"
    yield Result(f"{name}, load", seconds[0], YARDSTICK, seconds[1], note=note, rival=False)
    for radius in RADII:
        rows, threat = bench.rows(1000), rs.Linf(radius, rs.Domain(frozen=list(text)))
        first, second = (
            audit_seconds(bench, model, X.tail(rows), threat)
            for model, X in ((ours, named), (plain, coded))
        )
        yield Result(f"{name}, L∞ {radius}", first, YARDSTICK, second, rows, rival=False)


def fitted(bench: Bench, data: Dataset, trees: int, **options: Any) -> Any:
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = CatBoostClassifier(trees, random_seed=bench.seed, **quiet, **options)
    return fit_cached(bench, model, data.split()[0])


def audit_seconds(bench: Bench, estimator: Any, X: pd.DataFrame, threat: rs.Linf) -> float:
    """The first audit of a loaded model, so with all that the engine prepares."""
    fresh = [rs.load(estimator) for _ in range(3)]
    return bench.time(lambda: rs.audit(fresh.pop(), X, threat=threat), repeats=2).seconds
