"""What one feature can do anywhere in the domain, against the better of Veritas and CP-SAT.

`rs.sensitivity` and `rs.Independent(feature, between=(0.2, 0.8))` over [0, 1], with 10 s a
question. Our time, after a warm-up on another feature, includes composing the model of two points
and comparing its probabilities with the library's. It varies by a third between runs. A peer's time
is its search alone. Each peer that finishes has its answer compared with ours.

- Veritas searches two instances of the model. For the largest change it runs A* over the trees that
  read the feature. It takes only one goal, so for "from 0.2 to 0.8" it lists the pairs that are far
  enough apart, until one fits.
- OR-Tools' CP-SAT 9.15 has one worker, and the encoding of Ensense (ICLR 2026): two copies that
  share the leaves to which no split on the feature leads. It optimises with its full linear
  relaxation, and decides with neither that nor presolve, the best of seven settings for each. It is
  left out unless ORTOOLS_PYTHON names an interpreter that has `ortools`.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit

import robustsat as rs
from benchmarks.contest import steady
from benchmarks.harness import Bench, Result, Timed
from benchmarks.peers import PairSearch, cp_sat, veritas_pairs
from benchmarks.workloads import Fitted, Recipe, fit, title

LIMIT = 10.0
HASTY = 0.1
ROUNDING = 1e-3  # CP-SAT rounds each leaf, and neither peer sums in float32
BETWEEN = (0.2, 0.8)
LEVELS = tuple(logit(BETWEEN).tolist())
DOMAIN = rs.Domain(0, 1)  # bounded, since the peers know no missing values


def booster(data: str, trees: int, depth: int) -> Recipe:
    return Recipe(data, "XGBoost", trees, depth, rate=0.1)


LARGEST_CHANGE = [
    (booster("wine", 40, 4), 10),
    (booster("adult", 100, 4), 45),
    (booster("wine", 100, 4), 3),
    (booster("spambase", 300, 6), 6),
]
SWING = [
    (booster("adult", 100, 4), 0),
    (booster("wine", 100, 4), 3),
    (booster("spambase", 100, 4), 6),
    (booster("adult", 300, 6), 45),
    (booster("adult", 100, 4), 45),
]


def run(bench: Bench) -> Iterator[Result]:
    limit = HASTY if bench.quick else LIMIT
    for question, contest, workloads in (
        ("largest change", largest_change, LARGEST_CHANGE),
        ("from 0.2 to 0.8", swing, SWING),
    ):
        for recipe, feature in workloads:
            if bench.wants(name := f"{title(bench, recipe)}, feature {feature}, {question}"):
                yield contest(bench, name, fit(bench, recipe), feature, limit)


def largest_change(bench: Bench, name: str, fitted: Fitted, feature: int, limit: float) -> Result:
    seconds, ours = time_ours(bench, fitted.model, our_largest_change, feature, limit)
    searches = ask_peers(bench, fitted, feature, None, limit)
    note = f"{ours.lower:.3f}" if ours.is_exact else f"{ours.lower:.3f} to {ours.upper:.3f}"
    for search in searches:
        change = 0.0 if search.pair is None else np.diff(margins(fitted, search.pair)).item()
        if change > ours.upper + ROUNDING:
            raise AssertionError(f"{name}: the bound {ours.upper} fails at {search.pair.tolist()}")
        if search.solved:
            note += remark(search, change > ours.lower - ROUNDING)
    return outcome(name, Timed(seconds, ours.is_exact), searches, limit, note)


def swing(bench: Bench, name: str, fitted: Fitted, feature: int, limit: float) -> Result:
    seconds, ours = time_ours(bench, fitted.model, our_swing, feature, limit)
    searches = ask_peers(bench, fitted, feature, LEVELS, limit)
    note = ours.verdict
    for search in searches:
        if search.pair is not None and ours.verdict == "holds":
            low, high = fitted.estimator.predict_proba(search.pair)[:, 1]
            if low <= BETWEEN[0] and high >= BETWEEN[1]:
                raise AssertionError(f"{name}: the property fails at {search.pair.tolist()}")
        if search.solved and ours.verdict != "unknown":
            note += remark(search, (search.pair is None) == (ours.verdict == "holds"))
    return outcome(name, Timed(seconds, ours.verdict != "unknown"), searches, limit, note)


def our_largest_change(model: rs.Ensemble, feature: int, limit: float) -> rs.Sensitivity:
    return rs.sensitivity(model, feature, DOMAIN, limit)


def our_swing(model: rs.Ensemble, feature: int, limit: float) -> rs.Ruling:
    return rs.prove(model, rs.Independent(feature, between=BETWEEN), DOMAIN, timeout=limit)


def time_ours(
    bench: Bench, model: rs.Ensemble, ask: Callable[..., Any], feature: int, limit: float
) -> Timed:
    """Each run has its own copy of the model, which is warmed up on another feature."""

    def run_once() -> Timed:
        copy, other = replace(model), (feature + 1) % len(model.columns)
        return bench.time(partial(ask, copy, feature, limit), partial(ask, copy, other, HASTY))

    ask(replace(model), feature, HASTY)  # loads every kernel
    return steady(bench, run_once)


def ask_peers(
    bench: Bench, fitted: Fitted, feature: int, levels: tuple[float, float] | None, limit: float
) -> list[PairSearch]:
    if levels:
        searches = [veritas_pairs.swing(bench, fitted.estimator, feature, levels, limit)]
    else:
        searches = [veritas_pairs.largest_change(bench, fitted.estimator, feature, limit)]
    if cp_sat.is_installed():
        searches.append(cp_sat.search_pairs(bench, fitted.model, feature, levels, limit))
    return searches


def margins(fitted: Fitted, pair: np.ndarray) -> np.ndarray:
    return fitted.estimator.predict(pair, output_margin=True)


def remark(search: PairSearch, agrees: bool) -> str:
    return f"; {search.peer} {'agrees' if agrees else 'is wrong'}"


def outcome(
    name: str, ours: Timed[bool], searches: list[PairSearch], limit: float, note: str
) -> Result:
    solved = [search for search in searches if search.solved]
    neither = PairSearch(" and ".join(search.peer for search in searches), limit, False, None)
    best = min(solved, key=lambda search: search.seconds, default=neither)
    return Result(
        name,
        ours.seconds,
        best.peer,
        min(best.seconds, limit),
        unsolved=int(not ours.value),
        peer_unsolved=int(not best.solved),
        note=note,
    )
