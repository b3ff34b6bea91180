"""The first run, which compiles kernels, against a later one, which finds them cached.

The jobs run in a new process with an empty Numba cache. Each pays for the kernels that the jobs
before it did not need.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import robustsat as rs
from benchmarks.harness import Bench, Result
from benchmarks.tables import duration
from benchmarks.workloads import Recipe, fit

ROWS = 100


def run(bench: Bench) -> Iterator[Result]:
    if not bench.wants("compilation"):
        return
    with TemporaryDirectory() as cache:
        first, later = (in_new_process(bench, cache) for _ in range(2))
    for job, seconds in first.items():
        yield Result(job, seconds, note=f"{duration(later[job])} in a later process")
    compiling = sum(first.values()) - sum(later.values())
    yield Result("all compilation", compiling, note="the first process's time less the later one's")


def in_new_process(bench: Bench, cache: str) -> dict[str, float]:
    child = subprocess.run(
        [sys.executable, "-m", __name__, json.dumps(bench.cpu_time)],
        cwd=Path(__file__).parent.parent,
        env=os.environ | {"NUMBA_CACHE_DIR": cache},
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(child.stdout)


def time_jobs(bench: Bench) -> dict[str, float]:
    booster = fit(bench, Recipe("wine", "XGBoost", 30, 4))
    regressor = fit(bench, Recipe("wine", "XGBoost regressor", 10, 3))
    X, y = booster.X[:ROWS], booster.y[:ROWS]
    jobs = {
        "load and an L∞ audit": lambda: rs.audit(booster.model, X, rs.Linf(0.03), y=y),
        "then Hamming": lambda: rs.audit(booster.model, X, rs.Hamming(1), y=y),
        "then L2": lambda: rs.audit(booster.model, X, rs.L2(0.03), y=y),
        "then proofs": lambda: rs.audit(booster.model, X, rs.Linf(0.03), y=y, proof=True),
        "then radii": lambda: rs.radius(booster.model, X[:10], y=y[:10]),
        "then an output range": lambda: rs.output_range(regressor.model, X[0], rs.Linf(0.03)),
        "then training": lambda: (
            rs.GrootTree(attack_model=0.03).fit(booster.X, booster.y).predict(X)
        ),
    }
    return {name: bench.time(job, warm_up=lambda: None).seconds for name, job in jobs.items()}


if __name__ == "__main__":
    print(json.dumps(time_jobs(Bench(cpu_time=json.loads(sys.argv[1])))))
