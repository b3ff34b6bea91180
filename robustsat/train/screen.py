"""Ruling out features on which all of a node's balls meet, 32 features at a time.

If every ball meets that of a feature's lowest value, they share a point and no threshold parts
them; and likewise for its highest value. On sparse and binary features, that is most draws.
"""

from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.jit import innermost, kernel
from robustsat.train.attack import Attack
from robustsat.train.bins import Bins

_BOTH = np.uint64(3)


class Screen(NamedTuple):
    seen: Ints  # per word of the clearances: the union of a node's rows
    node: Ints  # per word: which node that is

    @classmethod
    def of(cls, clearances: Ints) -> "Screen":
        return cls(np.zeros(len(clearances), np.uint64), np.full(len(clearances), -1))


def find_clearances(bins: Bins, attack: Attack) -> Ints:
    """A (words, rows) array of uint64, with two bits per feature.

    They say if the row's ball is clear of the lowest value's, and if it is of the highest value's.
    """
    features, rows = bins.of_row.shape
    reach = np.array([attack.down, attack.up])  # a shorter one only rules out less
    if attack.share.min() < 1:
        reach[:] = 0
    down, up = np.floor(reach, out=reach, where=attack.integer)
    clearances = np.zeros((-(-features // 32), rows), np.uint64)
    _fill_clearances(bins, down, up, clearances)
    return clearances


@kernel
def _fill_clearances(bins: Bins, down: Floats, up: Floats, clearances: Ints) -> None:
    for feature in range(len(down)):
        first, last = bins.start[feature], bins.start[feature + 1] - 1
        lowest_end = bins.contents[first]["value"] + up[feature]
        highest_start = bins.contents[last]["value"] - down[feature]
        meet_lowest = below_highest = 0  # how many bins, from the first
        for each in range(first, last + 1):
            meet_lowest += bins.contents[each]["value"] - down[feature] <= lowest_end
            below_highest += bins.contents[each]["value"] + up[feature] < highest_start
        for row in range(clearances.shape[1]):
            own = bins.of_row[feature, row]
            pair = np.uint64((own >= meet_lowest) + 2 * (own < below_highest))
            clearances[feature >> 5, row] |= pair << np.uint64(2 * (feature & 31))


@innermost
def rules_out(screen: Screen, clearances: Ints, feature: int, node: int, rows: Ints) -> bool:
    """True only if no threshold can part the balls of this node's rows."""
    word = feature >> 5
    if screen.node[word] != node:
        seen = np.uint64(0)
        for i in range(len(rows)):
            seen |= clearances[word, rows[i]]
        screen.node[word], screen.seen[word] = node, seen
    return screen.seen[word] >> np.uint64(2 * (feature & 31)) & _BOTH != _BOTH
