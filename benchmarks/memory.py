"""The peak memory of an audit of 100,000 rows on 1,000 trees of depth 8."""

import resource
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import robustsat as rs
from benchmarks.harness import Bench, Result, Value
from benchmarks.workloads import MAGIC_LARGE, Case, Workload, cases, resample

ROWS = 100_000
NOISE = 0.01
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


def run(bench: Bench) -> Iterator[Result]:
    for case in cases(bench, [Workload(MAGIC_LARGE, 0.002, ROWS)]):
        yield in_fresh_process(audit_alone, bench, case)


def in_fresh_process(job: Callable[..., Value], *arguments: object) -> Value:
    # A child of the fork server, unlike a child of ours, does not inherit our peak.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(job, *arguments).result()


def peak_bytes() -> int:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_BYTES


def traced_peak(job: Callable[[], object]) -> int:
    """The most bytes that a job held at once, in Python's objects and in arrays, kernels' too."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def audit_alone(bench: Bench, case: Case) -> Result:
    X = resample(bench, case.fitted, bench.rows(ROWS), NOISE)
    model, threat = case.fitted.model, rs.Linf(case.radius)
    seconds, audit = bench.time(
        lambda: rs.audit(model, X, threat, timeout=1, n_jobs=1),
        warm_up=lambda: rs.audit(model, X[:100], threat, timeout=1, n_jobs=1),
    )
    return Result(
        case.name,
        seconds,
        rows=len(X),
        unsolved=list(audit.verdicts).count("unknown"),
        note=f"{peak_bytes() / 1e6:,.0f} MB at most, for the whole process with XGBoost's model",
    )
