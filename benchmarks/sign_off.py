"""A sign-off as whole processes: `verify` beside the bare audit, the evidence, and `check`."""

import gzip
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.command import COMMAND, NAMES, Cost, Workshop, draw
from benchmarks.harness import Bench, Result

SPEC = (
    'model = "model.txt"\ndata = {{ path = "{}", label = "y" }}\n[[check]]\nat_least = 0\nlinf = {}'
)
RADIUS = 0.002  # at which about nine rows in ten are easy


def run(bench: Bench) -> Iterator[Result]:
    import lightgbm

    with tempfile.TemporaryDirectory() as name:
        shop, rng = Workshop(bench, folder := Path(name)), np.random.default_rng(bench.seed)
        X, y = draw(rng, 20_000)
        model = lightgbm.LGBMClassifier(n_estimators=300, max_depth=6, num_leaves=64, verbose=-1)
        model.fit(X, y, feature_name=NAMES).booster_.save_model(folder / "model.txt")
        for usual in (100_000, 1_000_000):
            if bench.wants(f"{(rows := bench.rows(usual)):,} rows"):
                yield from _measure(shop, shop.table(rows), rows)


def _measure(shop: Workshop, table: Path, rows: int) -> Iterator[Result]:
    name = f"{rows:,} rows, 300 trees"
    bare = shop.cost(*COMMAND, "audit", "model.txt", table, "--label", "y", "--linf", RADIUS)
    whole = _verify(shop, table)
    yield Result(
        f"verify, {name}", whole.seconds, "robustsat audit", bare.seconds, rows, rival=False,
        note=f"{whole.seconds / bare.seconds:.2f} times as long; {whole.megabytes:.0f} MB",
    )  # fmt: skip
    with gzip.open(shop.folder / "out" / "evidence" / "check-1.rows.gz") as file:
        is_easy = np.array([b'"steps":[{"then":"closed"}]' in line for line in file][1:])
    for kind, chosen in (("easy", is_easy), ("other", ~is_easy)):
        if count := int(chosen.sum()):
            part = shop.folder / f"{kind}.csv"
            pyarrow.csv.write_csv(pyarrow.csv.read_csv(table).filter(pa.array(chosen)), part)
            _verify(shop, part, repeats=1)
            size = (shop.folder / "out" / "evidence" / "check-1.rows.gz").stat().st_size
            cost = shop.cost(*COMMAND, "check", "out", "--spec", "spec.toml", repeats=1)
            yield Result(
                f"check, the {kind} rows of {name}", cost.seconds, rows=count,
                note=f"{size / count:,.1f} bytes a row; {cost.megabytes:.0f} MB",
            )  # fmt: skip


def _verify(shop: Workshop, table: Path, repeats: int = 3) -> Cost:
    shutil.rmtree(shop.folder / "out", ignore_errors=True)
    (shop.folder / "spec.toml").write_text(SPEC.format(table.name, RADIUS))
    return shop.cost(*COMMAND, "verify", "spec.toml", "--output", "out", repeats=repeats)
