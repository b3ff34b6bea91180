"""A sign-off as whole processes: `verify` beside the bare audit, the evidence, and `check`.

The table is held-out rows, resampled with a little noise, and the model's own predictions are its
labels. A row is easy if its proof closes at once. The radius makes nine in ten of a sample easy.
`check` is timed on the easy rows and on some of the others, each as a sign-off of its own.
`--only 1,000,000` times `verify` on a million rows, which a default run leaves out.
"""

import gzip
import json
import shutil
import tempfile
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import robustsat as rs
from benchmarks.command import COMMAND, Cost, Workshop
from benchmarks.harness import Bench, Result
from benchmarks.workloads import MAGIC_XGB, Fitted, fit, resample, title

ROWS, MANY_ROWS, SAMPLE_ROWS = 100_000, 1_000_000, 2000
MOST_OTHER_ROWS = 2000  # their proofs are slow to check
NOISE = 0.002
EASY_SHARE = 0.9
RADII = [step / 20_000 for step in range(1, 64)]
CLOSED_AT_ONCE = b'"steps":[{"then":"closed"}]'
MODEL, TABLE, EVIDENCE = "model.json", "rows.csv", "out/evidence/check-1.rows.gz"
SPEC = f"""
model = "{MODEL}"
data = {{ path = "{TABLE}", label = "y" }}
[[check]]
at_least = 0
"""


def run(bench: Bench) -> Iterator[Result]:
    for usual in (ROWS, MANY_ROWS) if bench.only else (ROWS,):
        rows = SAMPLE_ROWS if bench.quick else bench.rows(usual)
        if bench.wants(name := f"{title(bench, MAGIC_XGB)}, {rows:,} rows"):
            fitted = fit(bench, MAGIC_XGB)
            with tempfile.TemporaryDirectory() as folder:
                shop, table = Workshop(bench, Path(folder)), _table(bench, fitted, rows)
                fitted.estimator.save_model(shop.folder / MODEL)
                yield _beside_audit(shop, name, table, _calibrated_radius(bench, fitted))
                if usual == ROWS:
                    yield from _checks(shop, name, table)


def _table(bench: Bench, fitted: Fitted, rows: int) -> pa.Table:
    X = resample(bench, fitted, rows, NOISE).round(6)
    return pa.table([*X.T, fitted.estimator.predict(X)], [*fitted.columns, "y"])


def _calibrated_radius(bench: Bench, fitted: Fitted) -> float:
    X = resample(bench, fitted, SAMPLE_ROWS, NOISE)

    def too_few_are_easy(radius: float) -> bool:
        proofs = rs.audit(fitted.model, X, rs.Linf(radius), proof=True, n_jobs=1).proofs.values()
        lines = (json.dumps(proof.to_json(), separators=(",", ":")).encode() for proof in proofs)
        return sum(CLOSED_AT_ONCE in line for line in lines) < EASY_SHARE * len(X)

    return RADII[max(bisect_left(RADII, True, key=too_few_are_easy) - 1, 0)]


def _beside_audit(shop: Workshop, name: str, table: pa.Table, radius: float) -> Result:
    (shop.folder / "spec.toml").write_text(f"{SPEC}linf = {radius}")
    repeats = 3 if len(table) < MANY_ROWS else 1
    whole = _verify(shop, table, repeats)
    question = [MODEL, TABLE, "--label", "y", "--linf", radius]
    bare = shop.cost(*COMMAND, "audit", *question, repeats=repeats)
    return Result(
        f"verify, {name}", whole.seconds, "robustsat audit", bare.seconds, len(table), rival=False,
        note=f"{whole.seconds / bare.seconds:.2f} times as long; {whole.megabytes:.0f} MB; "
        f"radius {radius:g}, {_easy_rows(shop).mean():.1%} easy",
    )  # fmt: skip


def _checks(shop: Workshop, name: str, table: pa.Table) -> Iterator[Result]:
    is_easy = _easy_rows(shop)
    parts = {"easy": table.filter(is_easy), "other": table.filter(~is_easy)[:MOST_OTHER_ROWS]}
    for kind, part in parts.items():
        if rows := len(part):
            _verify(shop, part, repeats=1)
            size = (shop.folder / EVIDENCE).stat().st_size
            cost = shop.cost(*COMMAND, "check", "out", "--spec", "spec.toml", repeats=1)
            yield Result(
                f"check, {kind} rows of {name}", cost.seconds, rows=rows,
                note=f"{size / rows:,.1f} bytes a row; {cost.megabytes:.0f} MB",
            )  # fmt: skip


def _verify(shop: Workshop, table: pa.Table, repeats: int) -> Cost:
    shutil.rmtree(shop.folder / "out", ignore_errors=True)
    pyarrow.csv.write_csv(table, shop.folder / TABLE)
    return shop.cost(*COMMAND, "verify", "spec.toml", "--output", "out", repeats=repeats)


def _easy_rows(shop: Workshop) -> np.ndarray:
    """By the evidence of the latest sign-off, whose first line is a header."""
    with gzip.open(shop.folder / EVIDENCE) as file:
        return np.array([CLOSED_AT_ONCE in line for line in file][1:])
