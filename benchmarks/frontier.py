"""The questions that no peer finishes, against release 0.1, with a second for each row."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from benchmarks.datasets import Dataset
from benchmarks.harness import Bench, Result
from benchmarks.peers.release import against_release
from benchmarks.workloads import SPAM_FOREST, Case, Fitted, Recipe, Workload, cases, fit_cached

ROWS = 20
_MAGIC_REGRESSOR = Recipe("magic", "XGBoost regressor", 300, 6, rate=0.1)
QUESTIONS = [
    ("audit", "hamming", Workload(Recipe("mnist-5k", "forest", 100, None), 3, ROWS)),
    ("radius", "linf", Workload(SPAM_FOREST, None, ROWS)),
    ("radius", "l1", Workload(SPAM_FOREST, None, ROWS)),
    ("radius", "hamming", Workload(SPAM_FOREST, None, ROWS)),
    ("radius", "linf", Workload(Recipe("magic", "extra trees", 100, None), None, ROWS)),
    ("range", "linf", Workload(_MAGIC_REGRESSOR, 0.05, ROWS // 2)),  # each row has two ends
    ("range", "linf", Workload(_MAGIC_REGRESSOR, 0.1, ROWS // 2)),
]
ROWS_PER_CLASS, FEATURES, EASY_ROWS = 50, 20, 10


def run(bench: Bench) -> Iterator[Result]:
    with against_release(bench) as contest:
        for question, norm, workload in QUESTIONS:
            for case in cases(bench, [workload], f"{question}, {norm}: "):
                yield contest(case, question, norm)
        for classes in (10, 30, 100):
            if bench.wants(name := f"audit, linf: {classes} Gaussian classes, extra trees 100"):
                case = Case(name, *_many_classes(bench, classes), 0.001)
                yield replace(contest(case, "audit", "linf"), note="easy rows")


def _many_classes(bench: Bench, classes: int) -> tuple[Fitted, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(bench.seed)
    y = rng.permutation(np.arange(classes * (4 if bench.quick else ROWS_PER_CLASS)) % classes)
    X = rng.normal(size=(classes, FEATURES))[y] + rng.normal(size=(len(y), FEATURES))
    training, held_out = Dataset("", X, y, ()).split()
    forest = fit_cached(bench, ExtraTreesClassifier(random_state=bench.seed), training)
    kept = np.flatnonzero(forest.predict(held_out.X) == held_out.y)[: bench.rows(EASY_ROWS)]
    X, y = held_out.X[kept], held_out.y[kept]
    return Fitted(forest, X, y), X, y
