"""How low and how high can a regressor's output go?"""

from __future__ import annotations

import math
import threading
from contextlib import closing, suppress
from functools import partial
from typing import Any

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.errors import InputError, Unsettled
from robustsat.question import Answers
from robustsat.threats import Threat
from robustsat.verify.arguments import checked_timeout, is_table
from robustsat.verify.descent import Bracket, descend
from robustsat.verify.results import OutputRange
from robustsat.verify.verifier import Verifier
from robustsat.verify.workers import Task, Workers, take


def output_range(
    regressor: Any,
    x: Any,
    threat: Threat,
    timeout: float | None = None,
    *,
    engine: str = "auto",
    n_jobs: int | None = None,
    client: Any = None,
) -> OutputRange:
    """The least and greatest output in the ball around one row, or around each row of a table.

    `timeout` is seconds for each row, half for each end. The rest is as for `audit`.
    """
    verifier = Verifier.of(regressor, threat, None, engine)
    if verifier.model.classes is not None:
        raise InputError("got a classifier; output_range expects a regressor")
    seconds = checked_timeout(timeout)
    many = is_table(x)
    if not many and verifier.model is regressor and n_jobs is None and client is None:
        with suppress(Unsettled):
            return OutputRange(*verifier.quick().output_range(x))
    rows = verifier.columns.encode(x) if many else verifier.columns.encode_point(x)
    points = verifier.space.encode(rows.values)

    witnesses, finished = np.empty((2, *points.shape)), np.zeros((2, len(points)), dtype=bool)
    with closing(Workers(verifier, n_jobs, client)) as workers:
        for end, sign in enumerate((-1, 1)):
            task = Task(_extremes, partial(_arguments, points, sign, seconds and seconds / 2))
            for chunk, found in workers.map(task, np.arange(len(points))):
                witnesses[end, chunk], finished[end, chunk] = found
    both = witnesses.reshape(-1, points.shape[1])
    outputs = verifier.question.decide(both)
    decoded = verifier.decode(both, rows, np.tile(np.arange(len(points)), 2))
    if many or verifier.model is not regressor:
        verifier.replay_outputs(decoded, outputs)
    low, high = np.where(finished, outputs.reshape(finished.shape), [[-np.inf], [np.inf]])
    low_points, high_points = decoded.reshape(witnesses.shape)
    if many:
        return OutputRange(low, high, low_points, high_points)
    return OutputRange(float(low[0]), float(high[0]), low_points[0], high_points[0])


def _arguments(points: Floats, sign: int, timeout: float | None, chunk: Ints) -> tuple[Any, ...]:
    return take(points, chunk), sign, timeout


def _extremes(
    verifier: Verifier,
    points: Floats,
    sign: int,
    timeout: float | None,
    stop: threading.Event | None = None,
) -> tuple[Floats, Bools]:
    """The points where `sign * output` is greatest, and which are proved to be."""
    if verifier.engines.searches:
        return verifier.engines.search.extreme(points, sign > 0, timeout, stop)
    witnesses, finished = points.copy(), np.zeros(len(points), dtype=bool)
    for row in range(len(points)):
        lower, upper, witnesses[row] = _climb(verifier, points[row : row + 1], sign, timeout)
        finished[row] = lower == upper
    return witnesses, finished


def _climb(verifier: Verifier, point: Floats, sign: int, timeout: float | None) -> Bracket:
    def probe(limit: float, seconds: float | None) -> Answers:
        allowed = sorted([-sign * math.nextafter(limit, math.inf), -sign * math.inf])
        return verifier.engines.solve(point, np.array([allowed]), seconds)

    def depth(witness: Floats) -> float:
        return -sign * float(verifier.question.decide(witness[None])[0])

    return descend(probe, depth, Bracket(-math.inf, depth(point[0]), point[0]), timeout)
