"""What a topic is given, and what it hands back.

A topic is a module of this package with `def run(bench: Bench) -> Iterator[Result]`. The first
line of its docstring says what it measures, and the rest how its method differs from the usual.
"""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from benchmarks.datasets import Dataset, load_dataset

Value = TypeVar("Value")
TABLE, ROW_BY_ROW = "one call for all rows", "one call per row"  # groups of results
QUICK_ROWS = 10
QUICK_DATA_ROWS = 1000


@dataclass(frozen=True)
class Result:
    """One line of a table. Times are seconds for the whole workload; any field may be absent."""

    workload: str  # unique within its topic
    seconds: float | None = None
    peer: str | None = None
    peer_seconds: float | None = None
    rows: int | None = None
    unsolved: int | None = None
    peer_unsolved: int | None = None
    note: str = ""  # any other measured value
    group: str = ""  # each group of a topic has its own table and geometric mean
    rival: bool = True  # False when `peer` is only a yardstick: the ratio stays out of the plot
    calls: int = 1  # of ours, within `seconds`

    @property
    def ratio(self) -> float | None:
        """The peer's time over ours."""
        return self.peer_seconds / self.seconds if self.seconds and self.peer_seconds else None


class Timed(NamedTuple, Generic[Value]):
    seconds: float
    value: Value


@dataclass(frozen=True)
class Bench:
    """The options of a run."""

    data: Path | None = None  # the folder of data sets; without it, stand-ins are generated
    seed: int = 0
    quick: bool = False  # tiny sizes, to see that everything runs
    cpu_time: bool = False
    only: str = ""  # a regular expression that selects workloads by name
    rows_scale: float = 1.0
    cache: Path | None = None  # a folder for fitted models

    def dataset(self, name: str, classes: tuple[int, ...] | None = None) -> Dataset:
        """A data set scaled to [0, 1] and shuffled; with `classes`, only those, renumbered."""
        dataset = load_dataset(name, self.data, self.seed, classes)
        return dataset.head(QUICK_DATA_ROWS) if self.quick else dataset

    def wants(self, workload: str) -> bool:
        """Whether `--only` selects this workload. Ask before doing any work for it."""
        return re.search(self.only, workload) is not None

    def rows(self, usual: int) -> int:
        """How many rows to take where a default run takes `usual`."""
        return max(1, round((min(usual, QUICK_ROWS) if self.quick else usual) * self.rows_scale))

    def clock(self) -> float:
        """Seconds of wall time, or of this process's CPU time."""
        return time.process_time() if self.cpu_time else time.perf_counter()

    def time(
        self,
        job: Callable[[], Value],
        warm_up: Callable[[], object] | None = None,
        repeats: int = 1,
    ) -> Timed[Value]:
        """The least time of `repeats` runs of `job`, after `warm_up` (by default, `job` itself)."""
        (warm_up or job)()
        times = []
        for _ in range(repeats):
            start = self.clock()
            value = job()
            times.append(self.clock() - start)
        return Timed(min(times), value)
