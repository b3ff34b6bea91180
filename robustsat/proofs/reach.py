"""The nodes that each of many balls may reach. All trees and rows are walked together, in NumPy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.models.trees import LEAF, Trees
from robustsat.proofs.spending import WHOLE_BUDGET, Ledger, least_shares
from robustsat.spec.balls import Balls

LANES = 2**15  # rows times trees in a block, so that its arrays stay in the processor's cache
MOST_LEAVES = 2**19  # that the rows of a block may reach between them


class Reached(NamedTuple):
    """Pairs of a row and a node."""

    rows: Ints
    nodes: Ints


class Routes(NamedTuple):
    """The part of the trees that one ball may reach."""

    nodes: set[int]
    forced: dict[int, int]  # the child, where the whole box goes one way
    cuts: list[int]  # of the other splits, as positions in `Trees.cuts`


class _Level(NamedTuple):
    leaves: Reached
    splits: Ints
    children: Ints  # one of each split
    forks: Ints  # the positions of the splits that the box lies on both sides of


class Walker:
    """It may list a node that no point of a ball reaches, but never omits one that some does."""

    def __init__(self, trees: Trees) -> None:
        self._trees, self._counts = trees, np.diff(trees.cut_start)
        self._feature, self._roots = trees.feature.astype(np.intp), trees.roots.astype(np.intp)
        self._children = np.column_stack([trees.left, trees.right]).ravel().astype(np.intp)
        self._cuts = np.append(trees.cuts, np.nan)
        self._first_cut = self._cuts[trees.cut_start[:-1]]
        self._is_set = (trees.feature != LEAF) & (self._counts != 1)
        self._has_sets = self._is_set.any()
        # One rising key for each cut of a set, so that one search counts them for many nodes.
        owners = np.arange(len(self._counts)).repeat(self._counts)
        in_set = self._is_set[owners]
        self._values, ranks = np.unique(trees.cuts[in_set], return_inverse=True)
        self._keys = owners[in_set] * len(self._values) + ranks

    def leaves(self, region: Balls) -> Iterator[tuple[Ints, Reached]]:
        """Blocks of rows, each with its leaves. Those count the rows within the block."""
        rows, size = np.arange(len(region.centres)), max(LANES // len(self._roots), 1)
        while len(rows):
            if (leaves := self._leaves_if_few(region.at(rows[:size]))) is None:
                size = min(size, len(rows)) // 2
            else:
                yield rows[:size], leaves
                rows = rows[size:]

    def routes(self, ball: Balls) -> Routes:
        routes, starts = Routes(set(), {}, []), self._trees.cut_start
        for leaves, splits, children, forks in self._levels(ball):
            routes.nodes.update(leaves.nodes.tolist(), splits.tolist())
            routes.forced.update(zip(splits.tolist(), children.tolist(), strict=True))
            for node in splits[forks].tolist():
                del routes.forced[node]
                routes.cuts.extend(range(starts.item(node), starts.item(node + 1)))
        return routes

    def _leaves_if_few(self, region: Balls) -> Reached | None:
        found, count = [], 0
        for level in self._levels(region):
            found.append(level.leaves)
            count += len(level.leaves.rows)
            if count + len(level.splits) > MOST_LEAVES and len(region.centres) > 1:
                return None
        return Reached(*map(np.concatenate, zip(*found, strict=True)))

    def _levels(self, region: Balls) -> Iterator[_Level]:
        """Each lane is a row at a node. It always goes on, and at a fork it may start another."""
        count, width = region.centres.shape
        x, low, high = region.centres.ravel(), region.low.ravel(), region.high.ravel()
        rows, nodes = np.tile(np.arange(count), len(self._roots)), self._roots.repeat(count)
        ledger, entries, has_missing = Ledger(), np.zeros_like(rows), np.isnan(x).any()
        while len(nodes):
            is_leaf = (variables := self._feature.take(nodes)) == LEAF
            leaves = Reached(rows[is_leaf], nodes[is_leaf])
            if len(leaves.rows):
                lanes = rows, nodes, variables, entries
                rows, nodes, variables, entries = (each[~is_leaf] for each in lanes)
            at = rows * width + variables
            least, most = (self._cuts_below(nodes, end.take(at)) for end in (low, high))
            sides, is_fork = least & 1, least != most
            if has_missing:  # a missing value stays missing
                stays = np.flatnonzero(np.isnan(x.take(at)))
                sides[stays], is_fork[stays] = ~self._trees.nan_left[nodes[stays]], False
            taken = forks = np.flatnonzero(is_fork)
            paid: Ints = entries[forks]
            if region.space.costs:  # the side that x takes is free, and the other is paid for
                home = self._cuts_below(nodes[forks], x[at[forks]])
                shares = self._shares_to_leave(region, rows[forks], nodes[forks], home)
                fits, paid = ledger.pay(paid, variables[forks], shares)
                sides[forks], taken = home & 1, forks[fits]
            edges = 2 * nodes + sides
            children = self._children.take(edges)
            yield _Level(leaves, nodes, children, forks)
            rows, entries = np.append(rows, rows[taken]), np.append(entries, paid)
            nodes = np.append(children, self._children.take(edges[taken] ^ 1))

    def _cuts_below(self, nodes: Ints, values: Floats) -> Ints:
        """How many of each node's cuts lie strictly below its value."""
        counts: Ints = (values > self._first_cut.take(nodes)).astype(np.int32)
        if self._has_sets:
            sets = np.flatnonzero(self._is_set.take(nodes))
            firsts = nodes[sets] * len(self._values)
            keys = firsts + self._values.searchsorted(values[sets])
            counts[sets] = self._keys.searchsorted(keys) - self._keys.searchsorted(firsts)
        return counts

    def _shares_to_leave(self, region: Balls, rows: Ints, nodes: Ints, home: Ints) -> Ints:
        """To change sides, x has to cross the cut below it or the one above, or be blanked."""
        assert region.space.costs is not None
        variables, above = self._feature[nodes], self._trees.cut_start[nodes] + home
        x, radii = region.centres[rows, variables], region.radii[rows]
        blanks = np.full(len(rows), np.inf)
        options: list[tuple[Bools, Floats]] = [
            (home > 0, self._cuts[above - 1]),
            (home < self._counts[nodes], self._cuts[above]),
            (region.high[rows, variables] == np.inf, blanks),
        ]
        least = np.full(len(rows), 2 * WHOLE_BUDGET)
        for exists, ends in options:
            k = np.flatnonzero(exists)
            shares = least_shares(region.space.costs, radii[k], variables[k], x[k], ends[k])
            least[k] = np.minimum(least[k], shares)
        return least
