"""`predict` on a loaded model, against the faster of the library's own and Veritas's.

Ours is timed in compiled code, to which a model turns at its first audit, or once NumPy has cost it
as much as loading Numba would. Veritas's evaluator returns raw sums.
"""

from collections.abc import Callable, Iterator

import numpy as np

from benchmarks import workloads
from benchmarks.harness import Bench, Result
from benchmarks.peers import veritas
from benchmarks.workloads import Case, Recipe, Workload, cases

RECIPES = [
    Recipe("diabetes", "XGBoost", 20, 4),
    Recipe("wine", "LightGBM", 200, 8),
    workloads.MAGIC_FOREST,
    workloads.MAGIC_XGB,
    workloads.SPAM_FOREST,
    workloads.MNIST_XGB,
    Recipe("mnist-5k", "XGBoost", 50, 4),
]
CALLS = 30
BATCH = 5000


def run(bench: Bench) -> Iterator[Result]:
    for case in cases(bench, [Workload(recipe, None, CALLS) for recipe in RECIPES]):
        case.fitted.model.evaluator.use_kernel()
        yield contest(bench, case, "one row per call", list(case.X[:, None]))
        batch = np.resize(case.fitted.X, (bench.rows(BATCH), case.X.shape[1]))
        yield contest(bench, case, "one batch", [batch])


def contest(bench: Bench, case: Case, group: str, batches: list[np.ndarray]) -> Result:
    def time(predict: Callable[[np.ndarray], np.ndarray]) -> tuple[float, list[np.ndarray]]:
        return bench.time(lambda: [predict(batch) for batch in batches], repeats=2)

    estimator = case.fitted.estimator
    seconds, labels = time(case.fitted.model.predict)
    library_seconds, expected = time(estimator.predict)
    np.testing.assert_array_equal(labels, expected)
    peer_seconds, peer = min(
        (library_seconds, type(estimator).__name__),
        (time(veritas.prepared(estimator, bench).ensemble.eval)[0], veritas.NAME),
    )
    rows = sum(map(len, batches))
    return Result(case.name, seconds, peer, peer_seconds, rows, group=group, calls=len(batches))
