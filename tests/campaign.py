"""A seeded differential campaign: every question on every kind of model, against brute force.

python -m tests.campaign --seconds 600 --seed 1     run for ten minutes, and print the counts
python -m tests.campaign --kind concept --seed 7    repeat one model that failed
"""

import argparse
import sys
import time
import traceback
import warnings
from collections import Counter
from contextlib import contextmanager
from fnmatch import fnmatch
from itertools import count
from unittest.mock import patch

import numpy as np
import pytest

from robustsat.engines.search import decision, extremes, forest, nearest
from tests import whole_domain
from tests.crowd import Crowd
from tests.explained import check_explanations
from tests.oracle import INF, Oracle
from tests.subjects import KINDS
from tests.tally import summary
from tests.trial import THREATS, Trial
from tests.zoo_synthetic import pick

CAUGHT = Exception, pytest.fail.Exception


@contextmanager
def varied_search(seed):
    """Small models seldom outlast the first bounds or the screen, so most seeds cut them short."""
    with (
        patch.object(forest, "FIRST_PATIENCE", (forest.FIRST_PATIENCE, 0, 2)[seed % 3]),
        patch.object(decision, "SCREEN_SECONDS", (decision.SCREEN_SECONDS, 0)[seed // 3 % 2]),
        patch.object(extremes, "BULK_SECONDS", (extremes.BULK_SECONDS, 0)[seed // 3 % 2]),
        patch.object(nearest, "STALE", (nearest.STALE, 0)[seed // 6 % 2]),
    ):
        yield


def failures(kind, seed, counts, norms=tuple(THREATS), make_trial=Trial):
    """Make one model, try each norm on it, and yield a description of each failure."""
    rng = np.random.default_rng([seed, *kind.encode()])
    for failure in try_norms(make_trial, rng, KINDS[kind](rng), seed, counts, norms):
        yield f"{kind}, seed {seed}: {failure}"


def try_norms(make_trial, rng, subject, seed, counts, norms):
    oracle = Oracle(subject.predict, subject.axes)
    for norm in norms:
        trial = make_trial(rng, subject, oracle, norm, counts)
        for check, *arguments in trial.checks():
            try:
                with varied_search(seed):
                    check(*arguments)
            except CAUGHT:
                asked = f"{check.__name__}{tuple(arguments)}\n{check.__self__!r:.4000}"
                yield f"{asked}\n{traceback.format_exc(-4)}"


def _balls(rng, subject, seed, counts):
    return try_norms(Trial, rng, subject, seed, counts, [pick(rng, list(THREATS))])


def _crowds(rng, subject, seed, counts):
    return try_norms(Crowd, rng, subject, seed, counts, THREATS)


def _properties(rng, subject, seed, counts):
    return whole_domain.try_domains(rng, subject, seed, counts, 1, is_thorough=False)


def _explanations(rng, subject, seed, counts):
    if subject.target is None and subject.model.classes is not None:
        with varied_search(seed):
            check_explanations(subject, rng, counts)
    return ()


PARTS = {
    "balls": _balls,
    "crowds": _crowds,
    "properties": _properties,
    "explanations": _explanations,
}


def try_model(kind, seed, counts, parts=tuple(PARTS)):
    """Fit one model for all parts. Each has its own draws, so that it can be repeated alone."""
    rng = np.random.default_rng([seed, *kind.encode()])
    try:
        subject = whole_domain.KINDS[kind](rng)
        counts["models"] += 1
        for part, draws in zip(PARTS, rng.spawn(len(PARTS)), strict=True):
            if part in parts and (kind in KINDS or part == "properties"):
                variant = int(draws.integers(12))
                yield from (f"({part}) {f}" for f in PARTS[part](draws, subject, variant, counts))
    except pytest.skip.Exception:
        counts["models skipped for want of a library"] += 1
    except CAUGHT:
        yield traceback.format_exc(-6)


def _turns(kinds, seeds):
    """Each pass is shuffled, so that one that is cut short still has all sorts of model."""
    for seed in seeds:
        yield from (
            (kind, seed) for kind in np.random.default_rng(seed).permutation(kinds).tolist()
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=0, help="by default, one pass")
    parser.add_argument("--seed", type=int, default=0, help="that of the first pass")
    parser.add_argument("--kind", default="*", help="a pattern, such as 'xgboost-*'")
    parser.add_argument("--only", choices=PARTS, action="append", help="by default, all parts")
    options = parser.parse_args()
    kinds = [kind for kind in whole_domain.KINDS if fnmatch(kind, options.kind)]
    if not kinds:
        parser.error(f"no kind matches; the kinds are {', '.join(whole_domain.KINDS)}")
    warnings.filterwarnings("ignore", module=r"(?!robustsat)")  # of fitting on so few rows
    counts, tried, deadline = Counter(), set(), time.monotonic() + (options.seconds or INF)
    for kind, seed in _turns(kinds, count(options.seed) if options.seconds else [options.seed]):
        if time.monotonic() > deadline:
            break
        tried.add(kind)
        for failure in try_model(kind, seed, counts, options.only or PARTS):
            print(f"--kind {kind} --seed {seed}: {failure}", flush=True)
            counts["failures"] += 1
    print(summary(counts))
    print(f"{len(tried)} of {len(kinds)} kinds of model, in {time.process_time():.0f} CPU seconds")
    return int(counts["failures"] > 0)


if __name__ == "__main__":
    sys.exit(main())
