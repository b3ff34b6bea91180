"""Simulated annealing, for points that no climb finds. It is a heuristic: it proves nothing.

Each feature in turn goes to a random cell that is nearly its best. A budget is a penalty, whose
price rises while the point spends too much, or gains more than it needs.
"""

import numpy as np

from robustsat.engines.search import local_search
from robustsat.engines.search.forest import PackedForest, Records
from robustsat.engines.search.workspace import (
    DEAD,
    SHARE_LIMIT,
    WORK_PER_PHASE,
    FactorGraph,
    Reachable,
)
from robustsat.jit import indices, innermost, subkernel

FIRST_EFFORT = 100_000  # the bound's work before the first annealing, which spares the easy rows
_SEED = 0x1E3779B97F4A7C15
_SWEEPS = 20  # the n-th annealing gets n times the work of so many sweeps
_WAIT = 3  # and the bound then gets n times this multiple of that work
_HOTTEST, _COOLING = 0.5, 0.2  # of a tree's typical spread; and the last heat over the first
_PRICE_STEP, _PRICE_LEAP, _HIGHEST_PRICE = 1.1, 1.5, 2.0**62


@subkernel
def start(state: Records, effort: int) -> None:
    """The same job always draws the same numbers."""
    state.annealings, state.effort, state.random = 0, effort, _SEED


@subkernel
def anneal(forest: PackedForest, state: Records, reach: Reachable, graph: FactorGraph) -> None:
    """Cool down from the incumbent, and end at the best point in the ball that was met.

    Of points whose total is enough, the best is the cheapest.
    """
    state.annealings += 1
    work = min(_SWEEPS * state.annealings * state.size, WORK_PER_PHASE // 8)
    state.effort = _WAIT * state.annealings * work
    spread, started, best = _typical_spread(state, reach), state.work, DEAD
    enough, least = max(state.sure, state.accept), np.inf
    price = max(float(state.price), spread) * state.budgeted
    while state.work < started + work:
        heat = spread * _HOTTEST * _COOLING ** ((state.work - started) / work)
        for f in range(state.features):
            total = min(state.total, enough)
            is_better = total > best or (total == enough and state.spent < least)
            if is_better and state.spent <= state.accept_share:
                best, least = total, state.spent
                for feature in graph.features[: state.features]:
                    feature.kept = feature.at
            local_search.weigh_moves(forest, state, reach, graph, f)
            cell = _draw(state, graph.features[f], graph.cells, price, heat)
            if cell != graph.features[f].at:
                local_search.move(forest, state, reach, graph, f, cell)
        price = min(price * _price_factor(state, enough), _HIGHEST_PRICE)
        state.work += 1 + (state.cells + state.slots) // 2
    for feature in graph.features[: state.features]:
        feature.at = feature.kept if best > DEAD else feature.home
    local_search.place(forest, state, reach, graph)


@subkernel
def _price_factor(state: Records, enough: int) -> float:
    if state.spent > SHARE_LIMIT:
        return min(max(state.spent, _PRICE_STEP), 2.0)
    return _PRICE_LEAP if state.total >= enough else 1 / _PRICE_STEP


@subkernel
def _typical_spread(state: Records, reach: Reachable) -> float:
    """The mean gap between a tree's best leaf and its worst."""
    total = 0.0
    for tree in reach.trees[: state.trees]:
        best, worst = DEAD, -DEAD
        for leaf in reach.leaves[tree.first_leaf : tree.end_leaf]:
            best, worst = max(best, leaf.gain), min(worst, leaf.gain)
        total += best - worst
    return total / max(state.trees, 1)


@innermost
def _draw(state: Records, feature: Records, cells: Records, price: float, heat: float) -> int:
    """Any cell of the ball that falls short of the best by less than an exponential variate."""
    best = -np.inf
    for c in indices(feature.first_cell, feature.end_cell):
        best = max(best, _profit(cells[c], price))
    level, count = best + heat * np.log(1 - _uniform(state)), 0
    for c in indices(feature.first_cell, feature.end_cell):
        count += _profit(cells[c], price) >= level
    rank, cell = int(count * _uniform(state)), feature.first_cell - 1
    while rank >= 0:
        cell += 1
        rank -= _profit(cells[cell], price) >= level
    return cell


@innermost
def _profit(cell: Records, price: float) -> float:
    return cell.total - price * cell.share if cell.share <= SHARE_LIMIT else -np.inf


@innermost
def _uniform(state: Records) -> float:
    """From 0 to below 1, by a linear congruential generator."""
    state.random = state.random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (state.random >> np.uint64(11)) * 2.0**-53
