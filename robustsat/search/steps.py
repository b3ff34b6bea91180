"""The kernels that Python calls. Each returns within a fraction of a second, for Ctrl-C."""

from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.jit import kernel, subkernel
from robustsat.search import attack, dual, restrict, shrink, witness
from robustsat.search.ball import set_ball
from robustsat.search.forest import Forest, Records
from robustsat.search.problem import ALIVE, SHARE_LIMIT, Problem
from robustsat.search.reach import walk_trees

OPEN, CLOSED, FOUND = range(3)  # as the values of Status
ROOT_SWEEPS = 20
WORK_PER_CALL = 3_000_000


class Task(NamedTuple):
    """One goal in one space."""

    forest: Forest
    variables: Records
    roots: Ints
    gain: Ints


class Batch(NamedTuple):
    """Rows for `screen`. All but `rows` and `jumps` are indexed by row."""

    rows: Ints
    points: Floats
    radii: Floats  # NaN for the space's own
    needs: Ints
    outcomes: Ints
    witnesses: Floats
    jumps: Ints  # the multipliers that closed the rows, if there is room for any
    jump_ends: Ints


@subkernel
def _open(task: Task, problem: Problem, x: Floats, radius: float) -> bool:
    """Set up the search around x. Return False if the best leaves are hopeless already."""
    state, reach, grid, forest = problem.state[0], problem.reach, problem.grid, task.forest
    set_ball(state, reach.spans, task.variables, x, radius)
    walk_trees(forest, task.variables, task.roots, task.gain, state, reach)
    if state.bound < state.need:
        state.slots = 0
        return False
    shrink.link_splits(forest, state, reach, problem.index.used_ranks)
    shrink.make_cells(forest, state, reach.spans, grid, problem.index)
    shrink.make_slots(forest, state, reach, grid, problem.index)
    if state.budgeted:
        shrink.price_cells(task.variables, state, reach.spans, grid)
    return True


@subkernel
def _tighten(forest: Forest, problem: Problem, sweeps: int) -> int:
    """Sweep and attack in turn, while a sweep closes a twentieth of the gap."""
    state, reach, grid = problem.state[0], problem.reach, problem.grid
    stop = state.work + WORK_PER_CALL
    for _ in range(sweeps):
        gap = state.bound - state.need
        dual.sweep(state, reach.trees, grid)
        if state.bound < state.need:
            return CLOSED
        attack.start_from_favourites(state, grid)
        attack.place(forest, state, reach, grid)
        if attack.succeeds(state) or state.bound - state.need > 0.95 * gap or state.work > stop:
            break
    attack.climb(forest, state, reach, grid)
    return FOUND if attack.succeeds(state) else OPEN


@subkernel
def _write_witness(task: Task, problem: Problem, readable: bool, z: Floats) -> None:
    state = problem.state[0]
    witness.retreat(task.forest, state, problem.reach, problem.grid)
    if readable:
        witness.write_readable(task.forest, task.variables, state, problem.reach, problem.grid, z)
    else:
        witness.write_nearest(task.variables, state, problem.grid, z)


@kernel
def screen(task: Task, problem: Problem, batch: Batch, band: int, first: int) -> int:
    """Settle the rows that need no branching, from position `first`. Return the next position."""
    state, written = problem.state[0], 0
    state.work, state.accept_share = 0, SHARE_LIMIT
    for position in range(first, len(batch.rows)):
        if state.work > WORK_PER_CALL or 2 * written > len(batch.jumps):
            return position
        row, outcome = batch.rows[position], CLOSED
        state.need = state.accept = batch.needs[row]
        state.sure = state.need + band
        if _open(task, problem, batch.points[row], batch.radii[row]):
            outcome = OPEN if state.budgeted else _tighten(task.forest, problem, ROOT_SWEEPS)
        if outcome == FOUND:
            for v in range(batch.points.shape[1]):
                batch.witnesses[row, v] = batch.points[row, v]
            _write_witness(task, problem, np.isnan(batch.radii[row]), batch.witnesses[row])
        elif outcome == CLOSED and len(batch.jumps):
            written = dual.write_multipliers(state, problem.grid, batch.jumps, written)
        batch.outcomes[row], batch.jump_ends[row] = outcome, written
    return len(batch.rows)


@kernel
def start(task: Task, problem: Problem, x: Floats, radius: float) -> bool:
    return _open(task, problem, x, radius)


@kernel
def enter(problem: Problem, depth: int, boundary: int, upper: bool) -> bool:
    """Go to a node of the branch tree. Return False if it holds no point."""
    state, reach, grid = problem.state[0], problem.reach, problem.grid
    state.depth = depth
    restrict.enter_branch(state, reach.leaves, grid, boundary, upper)
    if not restrict.propagate(state, reach, grid):
        return False
    dual.evaluate(state, reach.trees, reach.leaves, grid)
    return True


@kernel
def tighten(task: Task, problem: Problem, sweeps: int) -> int:
    return _tighten(task.forest, problem, sweeps)


@kernel
def divide(problem: Problem) -> tuple[bool, int]:
    """Delete what is hopeless. Return whether anything was, and where to branch."""
    state = problem.state[0]
    deleted = restrict.delete_hopeless(state, problem.reach, problem.grid)
    return deleted, restrict.choose_boundary(state, problem.grid)


@kernel
def write_witness(task: Task, problem: Problem, readable: bool, z: Floats) -> None:
    _write_witness(task, problem, readable, z)


@kernel
def write_multipliers(problem: Problem, jumps: Ints) -> int:
    return dual.write_multipliers(problem.state[0], problem.grid, jumps, 0)


@kernel
def settle(task: Task, problem: Problem, z: Floats) -> int:
    """Move z from x to the nearest live point, or return a boundary to branch on first.

    Rounded shares cannot tell which side of x is nearer, so the live cells must lie on one.
    """
    state, grid = problem.state[0], problem.grid
    for f in range(state.features):
        feature = grid.features[f]
        below, above = np.int64(feature.home), np.int64(feature.home)
        while below >= feature.first_cell and grid.cells[below].died != ALIVE:
            below -= 1
        while above < feature.end_cell and grid.cells[above].died != ALIVE:
            above += 1
        if state.budgeted and feature.first_cell <= below < above < feature.end_cell:
            return above
        feature.at = above if above < feature.end_cell else below
    attack.place(task.forest, state, problem.reach, grid)
    witness.write_nearest(task.variables, state, grid, z)
    return -1
