"""Training against bit flips: certified test accuracy, and the time of a fit beside LightGBM's.

Each accuracy is the percentage of test rows that are certified under `rs.Hamming(ρ)`, where every
bit is a feature, as the mean of three shuffles. The booster has its defaults. The forest is
scikit-learn's, with 100 trees of depth 8. `GrootTree` cannot train against flips: the plain tree is
one without an attack, and at ε = 1 it is the constant. LightGBM is not robust, and has the
booster's rounds and default depth, rate and share of features.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import robustsat as rs
from benchmarks.boosting import percentages
from benchmarks.boosting_speed import lightgbm_like
from benchmarks.harness import Bench, Result

NAMES = ["vote", "mushroom", "splice", "kr-vs-kp"]
RADII = [1, 2]
SEEDS = 3
REPEATS = 3
TIMEOUT = 5.0  # seconds for a row, after which it counts as not robust


def run(bench: Bench) -> Iterator[Result]:
    seeded = [replace(bench, seed=bench.seed + k) for k in range(1 if bench.quick else SEEDS)]
    cases, means = [(name, radius) for name in NAMES for radius in RADII], []
    for name, radius in cases:
        if bench.wants(f"accuracy, {name}"):
            means.append(pd.DataFrame([_accuracies(each, name, radius) for each in seeded]).mean())
            test = bench.dataset(name).split()[1]
            title, note = f"{test.name}, ρ = {radius}", percentages(means[-1])
            yield Result(title, rows=len(test.y), note=note, group="certified accuracy")
    if len(means) == len(cases):
        note = percentages(pd.DataFrame(means).mean())
        yield Result("mean", note=note, group="certified accuracy")
    for name, radius in cases:
        if bench.wants(f"fit, {name}"):
            yield _against_lightgbm(bench, name, radius)


def _booster(bench: Bench, radius: int) -> Any:
    return rs.RobustBoostClassifier(
        attack_model=rs.Hamming(radius), n_jobs=1, random_state=bench.seed
    )


def _accuracies(bench: Bench, name: str, radius: int) -> dict[str, float]:
    training, test = bench.dataset(name).split()
    models = {
        "constant": rs.GrootTree(max_depth=0),
        "forest": RandomForestClassifier(100, max_depth=8, random_state=bench.seed),
        "plain tree": rs.GrootTree(random_state=bench.seed),
        "booster": _booster(bench, radius),
    }
    certified = rs.robust_scorer(rs.Hamming(radius), TIMEOUT)
    return {
        title: certified(model.fit(training.X, training.y), test.X, test.y)
        for title, model in models.items()
    }


def _against_lightgbm(bench: Bench, name: str, radius: int) -> Result:
    (title, X, y, _), ours = bench.dataset(name).split()[0], _booster(bench, radius)
    theirs = lightgbm_like(ours)
    seconds, peer_seconds = (
        bench.time(partial(model.fit, X, y), repeats=REPEATS).seconds for model in (ours, theirs)
    )
    workload = f"fit on {title}, ρ = {radius}"
    return Result(workload, seconds, "LightGBM", peer_seconds, len(y), group="fit", rival=False)
