"""Minimal explanations, and smallest ones.

They hold over all values that the model accepts. For scale, the logs of VoTE-XAI give 228 s a row
for smallest explanations on spambase, with its own model and machine.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

import robustsat as rs
from benchmarks.harness import ROW_BY_ROW, TABLE, Bench, Result
from benchmarks.workloads import Case, Recipe, Workload, cases

MINIMAL = [
    Workload(Recipe(data, "XGBoost", 300, 6), None, 100)
    for data in ("magic", "wine", "spambase", "adult")
]
SMALLEST = [
    Workload(Recipe("spambase", "XGBoost", 50, 4), None, 10),
    Workload(Recipe("spambase", "XGBoost", 300, 6), None, 3),
]
LIMIT = 8.0


def run(bench: Bench) -> Iterator[Result]:
    for case in cases(bench, MINIMAL):
        yield from minimal(bench, case)
    for case in cases(bench, SMALLEST, "smallest: "):
        yield smallest(bench, case)


def minimal(bench: Bench, case: Case) -> Iterator[Result]:
    explain, rows = partial(rs.explain, case.fitted.model), len(case.X)
    warm_up = partial(explain, case.fitted.X[case.fitted.spare])
    seconds, found = bench.time(partial(explain, case.X), warm_up)
    size = np.mean([why.size for why in found])
    note = f"{1000 * seconds / rows:.1f} ms a row; {size:.1f} of {case.X.shape[1]} features"
    yield Result(case.name, seconds, rows=rows, note=note, group=TABLE)
    times = [bench.time(partial(explain, x), bool).seconds for x in case.X]
    note = "mean {:.1f} ms, median {:.1f}, worst {:.0f}".format(
        *(1000 * summary(times) for summary in (np.mean, np.median, np.max))
    )
    name = f"{case.name}, row by row"
    yield Result(name, sum(times), rows=rows, note=note, group=ROW_BY_ROW, calls=rows)


def smallest(bench: Bench, case: Case) -> Result:
    model, limit = case.fitted.model, 0.1 if bench.quick else LIMIT
    explain = partial(rs.explain, model, smallest=True, timeout=limit)
    rs.explain(model, case.fitted.X[case.fitted.spare])
    times, found = zip(*(bench.time(partial(explain, x), bool) for x in case.X), strict=True)
    lower, size = np.mean([(why.lower_bound, why.size) for why in found], axis=0)
    first = np.mean([why.size for why in rs.explain(model, case.X)])
    note = (
        f"median {np.median(times):.2f} s, limit {limit:g} s; {size:.1f} features and a bound of "
        f"{lower:.1f}, against {first:.1f} in a minimal one"
    )
    unsolved = sum(not why.is_smallest for why in found)
    counts = {"rows": len(found), "calls": len(found), "unsolved": unsolved}
    return Result(case.name, sum(times), note=note, group="smallest", **counts)
