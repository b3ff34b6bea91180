"""The points of a ball that a search proof has not yet ruled out, in exact integers.

The cuts inside the box divide each variable into cells, and a set of cells is a bit mask. Every
operation keeps this invariant: a point of the ball that reaches the goal, and lies on this branch
of the proof, has live cells and reaches live leaves.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property
from itertools import accumulate, starmap
from math import inf, lcm
from typing import NamedTuple

import numpy as np

from robustsat.arrays import FLOAT64_MAX
from robustsat.models.trees import LEAF, Trees
from robustsat.proofs.reach import Routes
from robustsat.spec.balls import Balls
from robustsat.spec.space import Space

# For each (tree, variable): by how much the multiplier changes on entering a cell from below.
Multipliers = dict[tuple[int, int], dict[int, int]]
Gains = dict[int, int]  # by node


class LeafCells(NamedTuple):
    node: int
    cells: dict[int, int]  # for the variables that its path restricts


Leaves = dict[int, list[LeafCells]]  # by tree


class CellGrid:
    """The cells of one ball, and what it costs to reach each."""

    def __init__(self, trees: Trees, region: Balls, cuts: Iterable[int]) -> None:
        """`cuts` are positions in `trees.cuts`; those outside the box make no cell."""
        self.trees, self._x = trees, region.centres[0].tolist()
        self._low, self._high = region.low[0].tolist(), region.high[0].tolist()
        listed = np.array(list(cuts), trees.cut_start.dtype)
        variables = trees.feature[trees.cut_start.searchsorted(listed, "right") - 1]
        values = trees.cuts[listed]
        # Only a blank, which is infinite, lies above the ball's greatest number.
        values[(region.top[0, variables] <= values) & (values < inf)] = FLOAT64_MAX
        places = list(zip(variables.tolist(), values.tolist(), strict=True))
        self._places = dict(zip(listed.tolist(), places, strict=True))
        inside = defaultdict(set)
        for variable, value in places:
            if self._low[variable] <= value < self._high[variable]:
                inside[variable].add(value)
                if self._high[variable] == inf:
                    inside[variable].add(FLOAT64_MAX)
        self._cuts = {variable: sorted(values) for variable, values in inside.items()}
        self.everything = {v: (2 << len(values)) - 1 for v, values in self._cuts.items()}
        self.budget, self.costs = self._whole_costs(region.space, region.budget(0))

    def cell_above(self, cut: int) -> tuple[int, int]:
        """A cut's variable and the first cell above it, which is past the last if none is."""
        variable, value = self._places[cut]
        cuts = self._cuts.get(variable, ())
        return variable, bisect_left(cuts, value) + (value >= self._low[variable])

    def cheapest(self, variable: int, mask: int) -> int:
        """The least cost of any of these cells; beyond the budget if there is none."""
        costs, masks = self._by_cost[variable]
        count = bisect_left(masks, 1, key=mask.__and__)
        return costs[count - 1] if count < len(masks) else (self.budget or 0) + 1

    def costing_at_most(self, variable: int, limit: int) -> int:
        costs, masks = self._by_cost[variable]
        return masks[bisect_right(costs, limit)]

    @cached_property
    def _by_cost(self) -> dict[int, tuple[list[int], list[int]]]:
        """Each variable's costs, rising; and for each count from 0, that many cheapest cells."""
        found = {}
        for variable, costs in self.costs.items():
            cells = sorted(range(len(costs)), key=costs.__getitem__)
            found[variable] = sorted(costs), [0, *accumulate(1 << cell for cell in cells)]
        return found

    def leaves(self, tree: int, routes: Routes) -> list[LeafCells]:
        """The leaves that some point of the ball may reach. The grid needs the routes' cuts."""
        trees, found = self.trees, []
        pending: list[tuple[int, dict[int, int]]] = [(trees.roots.item(tree), {})]
        while pending:
            node, cells = pending.pop()
            while node in routes.forced:
                node = routes.forced[node]
            if (variable := trees.feature.item(node)) == LEAF:
                found.append(LeafCells(node, cells))
                continue
            allowed = cells.get(variable, self.everything.get(variable, 1))
            right = allowed & self._right_side(node)
            for children, side in ((trees.left, allowed & ~right), (trees.right, right)):
                if side and (child := children.item(node)) in routes.nodes:
                    pending.append((child, cells if side == allowed else cells | {variable: side}))
        return found

    def _right_side(self, node: int) -> int:
        mask = 0
        for cut in range(self.trees.cut_start.item(node), self.trees.cut_start.item(node + 1)):
            mask ^= -1 << self.cell_above(cut)[1]
        return mask

    def _whole_costs(
        self, space: Space, budget: Fraction | None
    ) -> tuple[int | None, dict[int, list[int]]]:
        """The budget, and the cost of each cell's nearest value, over one denominator."""
        if budget is None or space.costs is None:
            return None, {v: [0] * (len(cuts) + 1) for v, cuts in self._cuts.items()}
        costs = {}
        for variable, cuts in self._cuts.items():
            x = self._x[variable]
            home = bisect_left(cuts, x)
            nearest = [*cuts[:home], x, *(space.above(variable, cut) for cut in cuts[home:])]
            costs[variable] = [space.costs.of_move(variable, x, value) for value in nearest]
        scale = lcm(budget.denominator, *(c.denominator for row in costs.values() for c in row))
        return int(budget * scale), {v: [int(c * scale) for c in row] for v, row in costs.items()}


@dataclass(frozen=True)
class SearchNode:
    grid: CellGrid
    cells: dict[int, int]  # the live cells of each variable that has several
    leaves: Leaves  # the live leaves of each tree

    def side(self, cut: int, upper: bool) -> SearchNode | None:
        """The part above a cut, or the rest. None if empty, so idle branches hold no memory."""
        variable, cell = self.grid.cell_above(cut)
        if variable not in self.cells:
            return self if upper else None
        kept = self.cells[variable] & (-1 << cell if upper else ~(-1 << cell))
        return replace(self, cells=self.cells | {variable: kept}) if kept else None

    def consistent(self) -> SearchNode | None:
        """Delete what no point can use, until nothing changes. None if no point is left."""
        region = self
        while all(region.cells.values()) and all(region.leaves.values()):
            smaller = region._supported()._affordable()
            if smaller.cells == region.cells and smaller._leaf_count() == region._leaf_count():
                return region
            region = smaller
        return None

    def _leaf_count(self) -> int:
        return sum(map(len, self.leaves.values()))

    def _supported(self) -> SearchNode:
        """A leaf needs a live cell of each variable, and a cell needs a live leaf of each tree."""
        cells, leaves = dict(self.cells), {}
        is_live = cache(lambda variable, mask: self.cells[variable] & mask)
        for tree, before in self.leaves.items():
            live = [leaf for leaf in before if all(starmap(is_live, leaf.cells.items()))]
            leaves[tree] = live
            # A variable that any leaf leaves free keeps its cells.
            for variable in min((leaf.cells for leaf in live), key=len, default=()):
                reached = 0
                for leaf in live:
                    reached |= leaf.cells.get(variable, -1)
                cells[variable] &= reached
        return SearchNode(self.grid, cells, leaves)

    def _affordable(self) -> SearchNode:
        """Every variable pays for its cheapest live cell; the rest must fit in what is left."""
        grid = self.grid
        if grid.budget is None or not all(self.cells.values()):
            return self
        least = {v: grid.cheapest(v, live) for v, live in self.cells.items()}
        extra = cache(lambda v, mask: grid.cheapest(v, mask & self.cells[v]) - least[v])
        left = grid.budget - sum(least.values())

        def fits(leaf: LeafCells) -> bool:
            return sum(starmap(extra, leaf.cells.items())) <= left

        return SearchNode(
            grid,
            {v: live & grid.costing_at_most(v, least[v] + left) for v, live in self.cells.items()},
            {tree: list(filter(fits, live)) for tree, live in self.leaves.items()},
        )


class Bound:
    """An upper bound on the total gain in a consistent region, for any multipliers and price.

    Add to each tree its multipliers at the point, take them from the variables again, and add
    price · (1 - cost / budget) >= 0. No total has fallen, and now each tree and each variable is
    at most its own maximum.
    """

    def __init__(self, region: SearchNode, gain: Gains, jumps: Multipliers, price: int) -> None:
        self._region, self._price = region, price
        self._levels: dict[int, dict[int, list[tuple[int, int]]]] = defaultdict(dict)
        tallies = {variable: _CellSums(mask) for variable, mask in region.cells.items()}
        for (tree, variable), changes in jumps.items():
            if tree in region.leaves and variable in region.cells:
                self._levels[tree][variable] = levels = _levels(changes, region.cells[variable])
                for level, mask in levels:
                    tallies[variable].add(mask, -level)
        self._scores = {
            tree: [gain[leaf.node] for leaf in leaves] for tree, leaves in region.leaves.items()
        }
        self._terms = {tree: self._terms_of(tree) for tree in self._levels}
        for tree, terms in self._terms.items():
            for position, term in enumerate(terms):
                self._scores[tree][position] += sum(term.values())
        self._best_of_tree = {tree: max(scores) for tree, scores in self._scores.items()}
        self._best_of_variable = {v: max(self._priced(v, t).values()) for v, t in tallies.items()}
        self.value = price + sum(self._best_of_tree.values()) + sum(self._best_of_variable.values())

    def without_hopeless(self, need: int) -> SearchNode:
        """Drop each leaf and cell whose choice would bring the bound below `need`."""
        region, slack = self._region, self.value - need
        tallies = {variable: _CellSums(mask) for variable, mask in region.cells.items()}
        leaves = {}
        for tree, live in region.leaves.items():
            losses = [score - self._best_of_tree[tree] for score in self._scores[tree]]
            leaves[tree] = [leaf for leaf, loss in zip(live, losses, strict=True) if -loss <= slack]
            self._tally_marginals(tree, losses, tallies)
        cells = {
            variable: _mask(
                cell
                for cell, total in self._priced(variable, tally).items()
                if self._best_of_variable[variable] - total <= slack
            )
            for variable, tally in tallies.items()
        }
        return SearchNode(region.grid, cells, leaves)

    def _tally_marginals(self, tree: int, losses: list[int], tallies: dict[int, _CellSums]) -> None:
        """Give each cell the tree's best score with it, without that variable's multiplier.

        That adds 0 for a variable that has no multiplier and that the best leaf leaves free.
        """
        leaves = self._region.leaves[tree]
        terms = self._terms.get(tree) or [{}] * len(leaves)
        for variable in leaves[losses.index(0)].cells.keys() | self._levels.get(tree, ()):
            options = {
                (loss - term.get(variable, 0), leaf.cells.get(variable, -1))
                for leaf, loss, term in zip(leaves, losses, terms, strict=True)
            }
            unserved = self._region.cells[variable]
            for score, mask in sorted(options, reverse=True):
                tallies[variable].add(mask & unserved, score)
                unserved &= ~mask

    def _terms_of(self, tree: int) -> list[dict[int, int]]:
        """The greatest multipliers on each leaf's live cells. On a free variable that is 0."""
        levels = self._levels[tree]
        return [
            {
                variable: next(level for level, mask in levels[variable] if mask & cells[variable])
                for variable in levels.keys() & cells.keys()
            }
            for _, cells in self._region.leaves[tree]
        ]

    def _priced(self, variable: int, tally: _CellSums) -> dict[int, int]:
        costs, budget = self._region.grid.costs[variable], self._region.grid.budget
        return {
            cell: total - (self._price * costs[cell] // budget if budget else 0)
            for cell, total in tally.totals().items()
        }


class _CellSums:
    """A sum for each live cell of a variable, kept as differences."""

    def __init__(self, live: int) -> None:
        self._live, self._changes = live, [0] * (live.bit_length() + 1)

    def add(self, mask: int, amount: int) -> None:
        for edge in _members(mask ^ (mask << 1)):
            self._changes[edge] += amount if mask >> edge & 1 else -amount

    def totals(self) -> dict[int, int]:
        running = list(accumulate(self._changes))
        return {cell: running[cell] for cell in _members(self._live)}


def _levels(changes: dict[int, int], live: int) -> list[tuple[int, int]]:
    """A multiplier's values on live cells, greatest first and shifted to start at 0."""
    levels, level, rest = [], 0, live
    for cell in sorted(changes):
        levels.append((level, rest & ~(-1 << cell)))
        level, rest = level + changes[cell], rest & -1 << cell
    levels = sorted((pair for pair in [*levels, (level, rest)] if pair[1]), reverse=True)
    return [(level - levels[0][0], mask) for level, mask in levels]


def _members(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def _mask(cells: Iterable[int]) -> int:
    return sum(1 << cell for cell in cells)
