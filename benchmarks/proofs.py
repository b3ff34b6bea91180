"""What proofs cost: an L∞ audit with them against one without, their size, and their checking.

The peer is the same audit with `proof=True`, so the ratio is the price of proofs. Sizes are of
gzipped files, and checking includes reading the file.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import robustsat as rs
from benchmarks.contest import time_ours
from benchmarks.harness import Bench, Result
from benchmarks.tables import duration
from benchmarks.workloads import LINF, Case, cases

LIMIT = 1.0
CHECKED = 20  # proofs per workload


def run(bench: Bench) -> Iterator[Result]:
    for case in cases(bench, LINF):
        yield contest(bench, case)


def contest(bench: Bench, case: Case) -> Result:
    def audit(model: rs.Ensemble, X: Any, **options: Any) -> tuple[int, list[rs.Proof]]:
        """Proofs are put together on demand, so taking them is part of the time."""
        done = rs.audit(model, X, rs.Linf(case.radius), **options)
        return done.counts[rs.Verdict.UNKNOWN], list(done.proofs.values())

    plain_seconds, (plain_unsolved, _) = time_ours(bench, case, audit, LIMIT)
    seconds, (unsolved, proofs) = time_ours(bench, case, partial(audit, proof=True), LIMIT)
    return Result(
        case.name,
        plain_seconds,
        "with proofs",
        seconds,
        rows=len(case.X),
        unsolved=plain_unsolved,
        peer_unsolved=unsolved,
        note=describe(bench, case.fitted.model, proofs[: bench.rows(CHECKED)]),
        rival=False,
    )


def describe(bench: Bench, model: rs.Ensemble, proofs: list[rs.Proof]) -> str:
    """Save and check each proof."""
    if not proofs:
        return "no robust row"
    sizes, times = [], []
    with TemporaryDirectory() as folder:
        path = Path(folder, "proof.json.gz")
        for proof in proofs:
            proof.save(path)
            sizes.append(path.stat().st_size / 1000)
            times.append(bench.time(lambda: rs.check_proof(path, model), lambda: None).seconds)
    return (
        f"{len(proofs)} checked: median {median(sizes):,.1f} kB and {duration(median(times))}, "
        f"at most {max(sizes):,.1f} kB and {duration(max(times))}"
    )
