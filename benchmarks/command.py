"""The command as a whole process: start-up, overhead on the library, cores and scale.

"Arrow and rs.audit" writes no file. With JSON and a journal, the audit of one tree writes about
340 MB, and that is most of its extra time.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

import robustsat as rs
from benchmarks.harness import Bench, Result

NAMES = [f"f{position}" for position in range(10)]
RADIUS = 0.02
JOURNAL = "journal"
COMMAND = ["-m", "robustsat"]

# The same job by hand, with the quickest CSV reader that we know.
_BY_HAND = f"""
import sys, numpy as np, pyarrow.csv, robustsat as rs
table = pyarrow.csv.read_csv(sys.argv[2], pyarrow.csv.ReadOptions(use_threads=False))
*X, y = (np.concatenate([np.from_dlpack(part) for part in c.chunks]) for c in table.columns)
print(rs.audit(rs.load(sys.argv[1]), np.column_stack(X), rs.Linf({RADIUS}), y))
"""
# A child's peak memory starts from its parent's, so a small process stands in between.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, peak)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Workshop:
    """A folder of models and tables, each made when it is first needed."""

    def __init__(self, bench: Bench, folder: Path) -> None:
        self.bench, self.folder = bench, folder

    def model(self, trees: int) -> Path:
        path = self.folder / f"{trees}-trees.json"
        if not path.exists():
            forest = rs.GrootForest(
                trees, max_depth=6, max_features="sqrt", random_state=self.bench.seed
            )
            forest.fit(*draw(np.random.default_rng(self.bench.seed), 5000)).save(path)
        return path

    def table(self, rows: int) -> Path:
        path, rng = self.folder / f"{rows}-rows.csv", np.random.default_rng(self.bench.seed + 1)
        if not path.exists():
            with path.open("wb") as file:
                for start in range(0, rows, 100_000):
                    X, y = draw(rng, min(rows - start, 100_000))
                    options = pyarrow.csv.WriteOptions(include_header=not start)
                    pyarrow.csv.write_csv(pa.table([*X.T, y], [*NAMES, "y"]), file, options)
        return path

    def audit(self, trees: int, rows: int, *options: object, repeats: int = 3) -> Cost:
        question = [self.model(trees), self.table(rows), "--label", "y", "--linf", RADIUS]
        return self.cost(*COMMAND, "audit", *question, *options, repeats=repeats)

    def cost(self, *arguments: object, repeats: int = 3) -> Cost:
        """The quickest of some runs of Python with these arguments."""
        line, costs = [sys.executable, "-c", _METER, *map(str, arguments)], []
        for _ in range(1 if self.bench.quick else repeats):
            (self.folder / JOURNAL).unlink(missing_ok=True)  # or the run would only resume
            wall, cpu, peak = map(float, subprocess.check_output(line, cwd=self.folder).split())
            costs.append(Cost(cpu if self.bench.cpu_time else wall, peak / 1e6))
        return min(costs)


def run(bench: Bench) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        shop = Workshop(bench, Path(folder))
        shop.audit(10, 10_000, repeats=1)  # compiles the kernels, if they are not cached yet
        for measure in (_start_up, _overhead, _cores, _scale):
            yield from measure(shop)


def draw(rng: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
    X = rng.random((rows, len(NAMES))).round(6)
    score = X[:, :3].sum(axis=1) + X[:, 3] * X[:, 4] + rng.normal(0, 0.1, rows)
    return X, (score > 1.75).astype(np.int64)


def _start_up(shop: Workshop) -> Iterator[Result]:
    for trees in (1, 10):
        if shop.bench.wants(workload := f"certify, {_trees(trees)}"):
            question = [shop.model(trees), "--point", ",".join(["0.95"] * 10), "--linf", RADIUS]
            ours = shop.cost(*COMMAND, "certify", *question, repeats=5)
            theirs = shop.cost("-c", "import sklearn.ensemble", repeats=5)
            yield Result(
                workload, ours.seconds, "import sklearn.ensemble", theirs.seconds,
                group="Start-up", rival=False,
            )  # fmt: skip


def _overhead(shop: Workshop) -> Iterator[Result]:
    outputs = {"": [], ", JSON and journal": ["--json", "out.json", "--resume", JOURNAL]}
    for trees, usual in ((1, 3_000_000), (10, 1_000_000), (100, 100_000)):
        rows, by_hand = shop.bench.rows(usual), None
        for label, options in outputs.items():
            if shop.bench.wants(workload := f"audit, {_trees(trees)}{label}"):
                by_hand = by_hand or shop.cost("-c", _BY_HAND, shop.model(trees), shop.table(rows))
                ours = shop.audit(trees, rows, *options)
                yield Result(
                    workload, ours.seconds, "Arrow and rs.audit", by_hand.seconds, rows,
                    note=f"{ours.seconds / by_hand.seconds:.2f} times as long",
                    group="The command against the library", rival=False,
                )  # fmt: skip


def _cores(shop: Workshop) -> Iterator[Result]:
    for trees, usual in ((10, 10_000_000), (100, 1_000_000)):
        if shop.bench.wants(workload := f"--jobs 2, {_trees(trees)}"):
            rows = shop.bench.rows(usual)
            one, two = (shop.audit(trees, rows, "--jobs", jobs, repeats=2) for jobs in (1, 2))
            yield Result(
                workload, two.seconds, "--jobs 1", one.seconds, rows, group="Cores", rival=False
            )


def _scale(shop: Workshop) -> Iterator[Result]:
    if shop.bench.wants(workload := "ten times the rows, 10 trees, all reports"):
        rows = shop.bench.rows(1_000_000)
        reports = ["--json", "out.json", "--csv", "out.csv", "--html", "out.html"]
        few, many = shop.audit(10, rows, *reports), shop.audit(10, 10 * rows, *reports, repeats=1)
        yield Result(
            workload, many.seconds, rows=10 * rows, group="Scale", rival=False,
            note=f"{many.seconds / few.seconds:.1f} times the time of {rows:,} rows; "
            f"peak memory {many.megabytes:.0f} MB",
        )  # fmt: skip


def _trees(count: int) -> str:
    return f"{count} tree{'s' * (count > 1)}"
