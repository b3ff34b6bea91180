"""Fitting robust trees and forests, against scikit-learn's ordinary ones and groot-trees.

The forests grow full trees as scikit-learn's do, with `min_samples_leaf=1`, `max_features="sqrt"`
and `lean=False`. groot-trees is left out unless GROOT_PYTHON is set; see docs/training.md.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import robustsat as rs
from benchmarks.harness import Bench, Result
from benchmarks.memory import traced_peak
from benchmarks.peers.groot_trees import groot_trees

# Radii at which robust trees grow about as large as ordinary ones: an early stop would flatter us.
RADII = {
    "diabetes": 0.01,
    "spambase": 0.005,
    "wine": 0.01,
    "magic": 0.01,
    "adult": 0.02,
    "mnist-5k": 0.1,
}
# Forests that are hard for us: at these radii they grow far more nodes than ordinary ones.
WIDE_RADII = {"mnist-5k": 0.4, "spambase": 0.05}
# Trees as scikit-learn's forests grow them, so that both sides do the same work.
FULL_TREES = {"min_samples_leaf": 1, "max_features": "sqrt", "lean": False}
DEPTHS = (4, 8)
REPEATS = 3


def run(bench: Bench) -> Iterator[Result]:
    for name in RADII:
        for depth in DEPTHS:
            ours = rs.GrootTree(depth, attack_model=RADII[name])
            theirs = DecisionTreeClassifier(max_depth=depth, random_state=bench.seed)
            yield from _against_scikit_learn(bench, name, f"depth {depth}", "trees", ours, theirs)
    for name, radius in [*RADII.items(), *WIDE_RADII.items()]:
        given = {"n_estimators": bench.rows(50), "random_state": bench.seed}
        ours = rs.GrootForest(**given, **FULL_TREES, attack_model=radius)
        theirs = RandomForestClassifier(**given)
        shape = f"forest of {given['n_estimators']}" + ", wide radius" * (radius != RADII[name])
        yield from _against_scikit_learn(bench, name, shape, "forests", ours, theirs)
    yield from _against_groot_trees(bench)
    if bench.wants("scaling"):
        sizes = (10**3, 10**4) if bench.quick else (10**4, 10**5, 10**6)
        yield from scaling(sizes, partial(_fit_distinct_values, bench))


def _against_scikit_learn(
    bench: Bench, name: str, shape: str, kind: str, ours, theirs
) -> Iterator[Result]:
    if not bench.wants(f"{name}, {shape}"):
        return
    title, X, y, _ = bench.dataset(name)
    for method, arguments in (("fit", (X, y)), ("predict", (X,))):
        repeats = 1 if (method, kind) == ("fit", "forests") else REPEATS
        jobs = [partial(getattr(model, method), *arguments) for model in (ours, theirs)]
        seconds, peer_seconds = (bench.time(job, repeats=repeats).seconds for job in jobs)
        leaves = [_leaves(model) for model in (ours, theirs)]
        yield Result(
            f"{title}, {shape}, {method}", seconds, "scikit-learn", peer_seconds, len(X),
            note=f"ε = {ours.attack_model}; {leaves[0]:,} leaves against {leaves[1]:,}",
            group=f"{kind}: {method}",
        )  # fmt: skip


def _leaves(model) -> int:
    return sum(tree.get_n_leaves() for tree in getattr(model, "estimators_", [model]))


def _against_groot_trees(bench: Bench) -> Iterator[Result]:
    with groot_trees(bench) as their_fit:
        for name, depth in product(RADII if their_fit else (), DEPTHS):
            if bench.wants(f"{name}, depth {depth}, groot-trees"):
                title, X, y, _ = bench.dataset(name, (4, 9) if name == "mnist-5k" else None)
                fit = partial(rs.GrootTree(depth, attack_model=RADII[name]).fit, X, y)
                yield Result(
                    f"{title}, depth {depth}, groot-trees",
                    bench.time(fit, repeats=REPEATS).seconds,
                    "groot-trees",
                    their_fit(X, y, RADII[name], 1 + REPEATS, max_depth=depth).seconds,
                    len(X),
                    group="trees: fit, against groot-trees",
                )


def scaling(
    sizes: Iterable[int], measure: Callable[[int], tuple[float, float]]
) -> Iterator[Result]:
    """Sizes rise tenfold. `measure` gives a fit's seconds, and its peak memory over the data's."""
    earlier = None
    for rows in sizes:
        seconds, memory = measure(rows)
        note = f"peak memory {memory:.1f} times the data"
        if earlier:
            note += f"; {seconds / earlier:.1f} times the time for a tenth of the rows"
        yield Result(f"scaling, {rows:,} rows", seconds, rows=rows, note=note, group="scaling")
        earlier = seconds


def _fit_distinct_values(bench: Bench, rows: int) -> tuple[float, float]:
    """Ten features with no repeated value, which is the worst case for time and memory."""
    rng = np.random.default_rng(bench.seed)
    X = rng.random((rows, 10))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(0, 0.2, rows) > 0.75
    fit = partial(rs.GrootTree(8, attack_model=0.01).fit, X, y)
    seconds = bench.time(fit, repeats=2).seconds
    return seconds, traced_peak(fit) / X.nbytes
