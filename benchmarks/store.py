"""Results as CSV, with how and where each was measured.

The published file holds every topic. A run saves each of its topics in a file of the same form.
"""

import csv
import io
import os
import platform
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import robustsat as rs
from benchmarks.harness import Bench, Result
from robustsat.files import atomic_writer

LIBRARIES = {
    "dtai-veritas", "numba", "numpy", "python-sat", "scikit-learn", "scipy", "treecf", "xgboost",
}  # fmt: skip
# The columns, each with the reader of its cells. An empty cell is the field's default.
FIELDS: dict[str, Callable[[str], Any]] = {
    "topic": str, "group": str, "workload": str, "rows": int, "calls": int, "seconds": float,
    "peer": str, "peer_seconds": float, "unsolved": int, "peer_unsolved": int,
    "rival": lambda cell: cell == "True", "note": str,
    "release": str, "options": str, "machine": str,
}  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Row(Result):
    """A result, with the conditions of its run."""

    topic: str
    release: str
    options: str
    machine: str


def conditions(bench: Bench) -> dict[str, str]:
    options, machine = _describe_options(bench), _describe_machine()
    return {"release": rs.__version__, "options": options, "machine": machine}


def read_rows(path: Path) -> list[Row]:
    if not path.exists():
        return []
    rows: list[Row] = []
    with path.open(encoding="utf-8", newline="") as file:
        reader = csv.DictReader(file)
        if reader.fieldnames != list(FIELDS):
            raise ValueError(f"got the columns {reader.fieldnames} in {path}; expected {[*FIELDS]}")
        for line in reader:
            line["machine"] = line["machine"] or rows[-1].machine
            rows.append(Row(**{name: FIELDS[name](cell) for name, cell in line.items() if cell}))
    return rows


def write_rows(rows: Iterable[Row], path: Path) -> None:
    """The machine is written only where it differs from the row above."""
    text, machine = io.StringIO(), None
    writer = csv.DictWriter(text, FIELDS, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        cells = {name: f"{v:.6g}" if isinstance(v, float) else v for name, v in asdict(row).items()}
        writer.writerow(cells | {"machine": "" if row.machine == machine else row.machine})
        machine = row.machine
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_writer(path) as file:
        file.write(text.getvalue().encode())


def merged_rows(published: Path, folder: Path) -> list[Row]:
    """The published rows, but for the topics that are saved in the folder, which replace theirs."""
    saved = [row for path in folder.glob("*.csv") for row in read_rows(path)]
    topics = {row.topic for row in saved}
    kept = [row for row in read_rows(published) if row.topic not in topics]
    return sorted(kept + saved, key=lambda row: row.topic)


def _describe_options(bench: Bench) -> str:
    options = {
        "--data DIR": bench.data,
        f"--seed {bench.seed}": True,
        "--quick": bench.quick,
        "--cpu-time": bench.cpu_time,
        f"--rows-scale {bench.rows_scale:g}": bench.rows_scale != 1,
    }
    return " ".join(option for option, given in options.items() if given)


def _describe_machine() -> str:
    libraries = sorted(
        f"{found.name} {found.version}"
        for found in distributions()
        if found.name.lower().replace("_", "-").removesuffix("-cpu") in LIBRARIES
    )
    return (
        f"{_processor()}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}; "
        f"Python {platform.python_version()}, {', '.join(libraries)}"
    )


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor())
