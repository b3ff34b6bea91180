"""The kernels that Python calls. Each returns within a fraction of a second, for Ctrl-C."""

from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats
from robustsat.jit import kernel, subkernel
from robustsat.search import attack, witness
from robustsat.search.branch import (
    CLOSED,
    FOUND,
    OPEN,
    ROOT_SWEEPS,
    Task,
    advance,
    begin,
    mark_harmless,
)
from robustsat.search.evidence import is_full
from robustsat.search.forest import HAMMING, L2, LINF, Records, record
from robustsat.search.problem import DEAD, SHARE_LIMIT, SURE_SHARE, Problem

WORK_PER_CALL = 3_000_000
WORK_PER_SECOND = 50_000_000

# `radius` is NaN for the space's own. `end` is where the row's log or candidates stop.
ROW = record(row="i8", need="i8", radius="f8", lower="f8", outcome="i8", end="i8")


class Batch(NamedTuple):
    rows: Records
    points: Floats  # indexed by `row`
    witnesses: Floats
    band: int
    work_per_row: int  # a row that takes more is left open


@subkernel
def _aim(state: Records, need: int, band: int) -> None:
    state.need, state.accept, state.sure = need, need, need + band
    state.accept_share, state.root_sweeps = SHARE_LIMIT, ROOT_SWEEPS


@subkernel
def _write_point(
    task: Task, problem: Problem, outcome: int, readable: bool, x: Floats, z: Floats
) -> None:
    """Write out a candidate. A settled one stands for its node, so it is not tidied."""
    state = problem.state[0]
    for v in range(len(x)):
        z[v] = x[v]
    if outcome == FOUND:
        witness.retreat(task.forest, state, problem.reach, problem.grid)
    if outcome == FOUND and readable:
        witness.write_readable(task.forest, task.variables, state, problem.reach, problem.grid, z)
    else:
        witness.write_nearest(task.variables, state, problem.grid, z)


@subkernel
def _attempt(task: Task, problem: Problem, batch: Batch, row: Records, radius: float) -> int:
    """Search up to the first candidate, which the caller has to replay."""
    state, x = problem.state[0], batch.points[row.row]
    _aim(state, row.need, batch.band)
    outcome = advance(task, problem) if begin(task, problem, x, radius) else CLOSED
    if outcome >= FOUND:
        _write_point(task, problem, outcome, np.isnan(radius), x, batch.witnesses[row.row])
    return outcome


@kernel
def screen(task: Task, problem: Problem, batch: Batch, first: int) -> int:
    """Attempt the rows from position `first` on. Return the next position."""
    state = problem.state[0]
    state.work = state.logged = 0
    for position in range(first, len(batch.rows)):
        if state.work > WORK_PER_CALL or is_full(state, task.log):
            return position
        row, state.work_limit = batch.rows[position], state.work + batch.work_per_row
        row.outcome = _attempt(task, problem, batch, row, row.radius)
        row.end = state.logged
    return len(batch.rows)


@kernel
def resume(task: Task, problem: Problem, x: Floats, radius: float, z: Floats, fresh: bool) -> int:
    """Begin or continue one row's search, whose aim the caller keeps in the state."""
    state = problem.state[0]
    state.work = state.logged = 0
    if fresh and not begin(task, problem, x, radius):
        return CLOSED
    outcome = advance(task, problem)
    if outcome >= FOUND:
        state.offered, state.offered_share = state.total, state.spent
        _write_point(task, problem, outcome, np.isnan(radius), x, z)
    return outcome


@kernel
def spare(details: Records, problem: Problem) -> None:
    """The last candidate was in the ball and not wrong."""
    mark_harmless(details, problem.state[0], problem.reach)


@kernel
def maximise(task: Task, problem: Problem, batch: Batch, first: int) -> int:
    """List for each row the points whose total is within the band of the greatest.

    They fill `witnesses` from the top; the row is closed if its list is complete.
    """
    state, written = problem.state[0], 0
    state.work = 0
    for position in range(first, len(batch.rows)):
        if state.work > WORK_PER_CALL or 2 * written > len(batch.witnesses):
            return position
        row, state.work_limit = batch.rows[position], state.work + batch.work_per_row
        written = row.end = _maximise_row(task, problem, batch, row, written)
    return len(batch.rows)


@subkernel
def _maximise_row(task: Task, problem: Problem, batch: Batch, row: Records, start: int) -> int:
    state, reach, grid, x = problem.state[0], problem.reach, problem.grid, batch.points[row.row]
    _aim(state, DEAD, 0)
    begin(task, problem, x, np.nan)
    state.root_sweeps, state.sure = 2, -DEAD
    state.accept_share = SHARE_LIMIT if state.norm == HAMMING else SURE_SHARE
    for f in range(state.features):
        grid.features[f].at = grid.features[f].home
    attack.place(task.forest, state, reach, grid)
    best, end, row.outcome = DEAD, start, FOUND
    while row.outcome >= FOUND and end < len(batch.witnesses):
        if row.outcome == FOUND:
            state.accept = -DEAD
            attack.climb(task.forest, state, reach, grid)
        is_inside = state.spent <= state.accept_share
        if is_inside and state.total > best + batch.band:
            end = start
        _write_point(task, problem, row.outcome, True, x, batch.witnesses[end])
        end += 1
        if is_inside:
            best = max(best, state.total)
            mark_harmless(task.forest.details, state, reach)
        state.need, state.accept = best - batch.band + 1, best + 1
        row.outcome = advance(task, problem) if state.work <= state.work_limit else OPEN
    return end


@kernel
def approach(task: Task, problem: Problem, batch: Batch, first: int) -> int:
    """Bracket each row's least radius, as a head start for the exact descent.

    The ball of radius `lower` is hopeless, or that is -1. `radius` starts as the distance of the
    row's witness, or infinity, and falls to about that of each nearer candidate.
    """
    state = problem.state[0]
    state.work = 0
    for position in range(first, len(batch.rows)):
        if state.work > WORK_PER_CALL:
            return position
        row, state.work_limit = batch.rows[position], state.work + batch.work_per_row
        _approach_row(task, problem, batch, row)
    return len(batch.rows)


@subkernel
def _approach_row(task: Task, problem: Problem, batch: Batch, row: Records) -> None:
    state, x = problem.state[0], batch.points[row.row]
    whole = state.norm == HAMMING
    row.lower, just_below = -1.0, True
    for _ in range(_MOST_PROBES):
        ceiling = row.radius - 1 if whole else row.radius * (1 - 1e-8)
        if row.lower >= ceiling or state.work > state.work_limit:
            return
        if row.radius == np.inf:
            probe = 2 * row.lower if row.lower > 0 else 1.0 if whole else _first_guess(task, x)
        else:
            probe = ceiling if just_below or whole else (max(row.lower, 0) + ceiling) / 2
        outcome = _attempt(task, problem, batch, row, probe)
        if outcome == OPEN:
            return
        if outcome == CLOSED:
            row.lower = probe
        else:
            row.radius = min(probe, _distance(state, task.variables, x, batch.witnesses[row.row]))
        just_below = not just_below and row.lower > 0.7 * row.radius


_MOST_PROBES = 64


@subkernel
def _first_guess(task: Task, x: Floats) -> float:
    """A small part of the typical distance from x to the trees' first splits."""
    logarithms, count = 0.0, 0
    for root in task.roots:
        node = task.forest.nodes[root]
        distance = abs(x[node.feature] - node.cut)  # NaN at a leaf or a set
        if 0 < distance < np.inf:
            logarithms, count = logarithms + np.log(distance), count + 1
    return np.exp(logarithms / max(count, 1)) / 8


@subkernel
def _distance(state: Records, variables: Records, x: Floats, z: Floats) -> float:
    total = 0.0
    for v in range(len(x)):
        move = abs(z[v] - x[v])
        if move > 0:
            if state.norm == HAMMING:
                total += 1
            elif not variables[v].nominal:
                size = move * move if state.norm == L2 else move
                total = max(total, size) if state.norm == LINF else total + size
    return np.sqrt(total) if state.norm == L2 else total
