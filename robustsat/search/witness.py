"""Turn the attack's cells into a readable point."""

import numpy as np

from robustsat.arrays import Floats
from robustsat.decimals import short_number as _short_number
from robustsat.jit import subkernel
from robustsat.search.attack import move
from robustsat.search.ball import share_of
from robustsat.search.forest import HAMMING, Forest, Records
from robustsat.search.problem import SURE_SHARE, Grid, Reach
from robustsat.search.shrink import nearest_value

short_number = subkernel(_short_number)


@subkernel
def write_nearest(variables: Records, state: Records, grid: Grid, z: Floats) -> None:
    """Move z, which holds x, to the nearest point of the attack's cells."""
    for f in range(state.features):
        feature = grid.features[f]
        v = feature.variable
        z[v] = nearest_value(feature, grid.cells, feature.at, z[v], variables[v].integer)


@subkernel
def retreat(forest: Forest, state: Records, reach: Reach, grid: Grid) -> None:
    """Send features home for as long as the point keeps the total that counts."""
    enough, f, idle = min(state.sure, state.total), 0, 0
    while idle < state.features:
        feature = grid.features[f]
        idle += 1
        if feature.at != feature.home:
            cell = feature.at
            move(forest, state, reach, grid, f, feature.home)
            if state.total >= enough:
                idle = 1
            else:
                move(forest, state, reach, grid, f, cell)
        f = (f + 1) % state.features


@subkernel
def write_readable(
    forest: Forest, variables: Records, state: Records, reach: Reach, grid: Grid, z: Floats
) -> None:
    """Like `write_nearest`, with the fewest digits that keep the point wrong and in the ball."""
    enough = min(state.sure, state.total)
    for f in range(state.features):
        feature, cells = grid.features[f], grid.cells
        if feature.at == feature.home:
            continue
        span, variable, cell = (
            reach.spans[feature.variable],
            variables[feature.variable],
            feature.at,
        )
        near = nearest_value(feature, cells, cell, span.x, variable.integer)
        rising = cell > feature.home
        far = span.high if rising else span.low
        z[feature.variable] = near
        for _ in range(_ATTEMPTS):
            value = short_number(near, far)
            landing = _cell_of(feature, cells, value)
            extra = 0.0
            if state.budgeted and state.norm != HAMMING:
                extra = (
                    share_of(state, variable.nominal, abs(value - span.x)) - cells[landing].share
                )
            if landing != cell:
                move(forest, state, reach, grid, f, landing)
            if state.total >= enough and (
                state.norm == HAMMING or state.spent + extra <= SURE_SHARE
            ):
                z[feature.variable] = value
                state.spent += extra
                break
            if landing != cell:
                move(forest, state, reach, grid, f, cell)
            far = np.nextafter(value, near)


_ATTEMPTS = 40


@subkernel
def _cell_of(feature: Records, cells: Records, value: float) -> int:
    cell = np.int64(feature.at)
    while cell + 1 < feature.end_cell and cells[cell + 1].floor < value:
        cell += 1
    while cell > feature.first_cell and cells[cell].floor >= value:
        cell -= 1
    return cell
