"""The nodes that each of many balls may reach. All trees and rows are walked together, in NumPy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Bools, Ints
from robustsat.models.trees import LEAF, Trees
from robustsat.spec.balls import Balls

LANES = 2**15  # rows times trees in a block, so that its arrays stay in the processor's cache
MOST_LEAVES = 2**21  # that the rows of a block may reach between them


class Reached(NamedTuple):
    """Pairs of a row and a node."""

    rows: Ints
    nodes: Ints


class Walker:
    """It may list a node that no point of a ball reaches, but never omits one that some does."""

    def __init__(self, trees: Trees) -> None:
        self._trees, self._counts = trees, np.diff(trees.cut_start)
        self._feature, self._roots = trees.feature.astype(np.intp), trees.roots.astype(np.intp)
        self._children = np.column_stack([trees.left, trees.right]).ravel().astype(np.intp)
        self._cut = np.append(trees.cuts, np.nan)[trees.cut_start[:-1]]
        self._is_set = (trees.feature != LEAF) & (self._counts != 1)
        self._has_sets = self._is_set.any()
        # One rising key for each cut, so that one search counts the cuts of many nodes.
        self._values, ranks = np.unique(trees.cuts, return_inverse=True)
        self._keys = np.arange(len(self._counts)).repeat(self._counts) * len(self._values) + ranks

    def leaves(self, region: Balls, rows: Ints) -> Iterator[tuple[Ints, Reached]]:
        """Blocks of these rows, each with its leaves. Those count the rows within the block."""
        size = max(LANES // len(self._roots), 1)
        while len(rows):
            block, found, count = rows[:size], [], 0
            for _, leaves in self._levels(region.at(block)):
                found.append(leaves)
                if (count := count + len(leaves.rows)) > MOST_LEAVES and size > 1:
                    break
            else:
                yield block, Reached(*map(np.concatenate, zip(*found, strict=True)))
                rows = rows[size:]
                continue
            size //= 2

    def nodes(self, ball: Balls) -> Ints:
        """The splits and leaves of one ball."""
        return np.concatenate([part.nodes for level in self._levels(ball) for part in level])

    def _levels(self, region: Balls) -> Iterator[tuple[Reached, Reached]]:
        """The splits and the leaves at each depth."""
        count, width = region.centres.shape
        low, high, is_missing = region.low.ravel(), region.high.ravel(), np.isnan(region.centres)
        rows, nodes = np.tile(np.arange(count), len(self._roots)), self._roots.repeat(count)
        while len(nodes):
            is_leaf = (variables := self._feature.take(nodes)) == LEAF
            leaves = Reached(rows[is_leaf], nodes[is_leaf])
            if len(leaves.rows):
                rows, nodes, variables = rows[~is_leaf], nodes[~is_leaf], variables[~is_leaf]
            yield Reached(rows, nodes), leaves
            at = rows * width + variables
            right, both = self._sides(nodes, low.take(at), high.take(at))
            if is_missing.any():  # a missing value stays missing
                stays = np.flatnonzero(is_missing.take(at))
                right[stays], both[stays] = ~self._trees.nan_left[nodes[stays]], False
            edges, forks = 2 * nodes + right, np.flatnonzero(both)
            rows = np.concatenate([rows, rows[forks]])
            nodes = self._children.take(np.concatenate([edges, edges[forks] ^ 1]))

    def _sides(self, nodes: Ints, low: np.ndarray, high: np.ndarray) -> tuple[Bools, Bools]:
        """Does `low` go right, and does a cut lie between it and `high`?"""
        cuts = self._cut.take(nodes)
        right = low > cuts
        both = (high > cuts) & ~right
        if self._has_sets:
            sets = np.flatnonzero(self._is_set.take(nodes))
            least, most = (self._cuts_below(nodes[sets], end[sets]) for end in (low, high))
            right[sets], both[sets] = least % 2, least != most
        return right, both

    def _cuts_below(self, nodes: Ints, values: np.ndarray) -> Ints:
        keys = nodes * len(self._values) + self._values.searchsorted(values)
        return self._keys.searchsorted(keys) - self._trees.cut_start[nodes]
