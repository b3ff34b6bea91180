"""The best threshold on one feature, in one sweep over a node's bins.

Weights are whole numbers that add up to less than 2**53, so every sum here is exact.
"""

import math
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.jit import subkernel
from robustsat.train.attack import Attack
from robustsat.train.bins import Bins, Tally
from robustsat.train.criterion import Sides, many_class_gain, two_class_gain

NO_SPLIT = -1.0  # the gain of a feature on which the attacker can empty one side of any split

# The weight of one bin that attacks, with the ends of its ball, or that stays at low = high.
_GROUP = np.dtype(
    [("low", "f8"), ("high", "f8"), ("weight", "f8"), ("rows", "f8"), ("label", "u4")], align=True
)


class Queues(NamedTuple):
    """Groups in rising order, each queue closed by a group at infinity."""

    movers: np.ndarray
    stayers: np.ndarray

    @classmethod
    def empty(cls, size: int) -> "Queues":
        return cls(np.empty(size + 1, _GROUP), np.empty(size + 1, _GROUP))


class Split(NamedTuple):
    gain: float
    threshold: float


@subkernel
def line_up(
    bins: Bins, feature: int, occupied: Ints, tally: Tally, attack: Attack, queues: Queues
) -> None:
    """Move a tally into the queues. Balls end as in `Space.box`, and at the node's region."""
    values, labels = bins.value[bins.start[feature] :], bins.label[bins.start[feature] :]
    down, up = attack.down[feature], attack.up[feature]
    lower, upper, integer = attack.lower[feature], attack.upper[feature], attack.integer[feature]
    movers = stayers = 0
    for each in occupied:
        value, label = values[each], labels[each]
        weight, rows = float(tally.weight[each]), float(tally.rows[each])
        tally.weight[each] = tally.rows[each] = 0
        low, high = max(value - down, lower), min(value + up, upper)
        if integer:
            low, high = np.ceil(low), np.floor(high)
        share = attack.share[label] if down + up > 0 else 0.0
        moving = np.rint(share * weight)
        if moving > 0:
            _fill(queues.movers[movers], low, high, moving, share * rows, label)
            movers += 1
        if moving < weight:
            value = min(max(value, low), high)  # the row may have been moved into this node
            _fill(
                queues.stayers[stayers], value, value, weight - moving, rows - share * rows, label
            )
            stayers += 1
    queues.movers[movers]["low"] = queues.movers[movers]["high"] = math.inf
    queues.stayers[stayers]["low"] = math.inf


@subkernel
def _fill(group: np.void, low: float, high: float, weight: float, rows: float, label: int) -> None:
    group["low"], group["high"], group["label"] = low, high, label
    group["weight"], group["rows"] = weight, rows


@subkernel
def sweep(
    queues: Queues, sides: Sides, fewest: float, most: float, to_beat: float, choice: Floats
) -> Split:
    """The first best threshold that leaves from `fewest` to `most` rows on the left, come what may.

    Its gain is exact if it exceeds `to_beat`, and then `choice` receives the attacker's choice.
    The gain can only rise where weight becomes surely left, so only those places are scored, and
    the threshold lies midway to the next place where more weight can get left.
    """
    movers, stayers = queues
    for k in range(len(choice)):
        sides.least[k] = sides.most[k] = 0.0
    opened = closed = passed = 0  # the next ball to begin, ball to end, and row that stays put
    surely_left = maybe_left = 0.0
    best = Split(NO_SPLIT, 0.0)
    while True:
        start = min(movers[closed]["high"], stayers[passed]["low"])
        if start == math.inf:
            return best
        while movers[opened]["low"] <= start:
            maybe_left += _add(movers[opened], sides.most)
            opened += 1
        while stayers[passed]["low"] <= start:
            maybe_left += _add(stayers[passed], sides.most)
            surely_left += _add(stayers[passed], sides.least)
            passed += 1
        end = min(movers[opened]["low"], stayers[passed]["low"])
        while movers[closed]["high"] < end:
            start = max(start, movers[closed]["high"])
            surely_left += _add(movers[closed], sides.least)
            closed += 1
        if end < math.inf and surely_left >= fewest and maybe_left <= most:
            best = _better(best, start, end, sides, max(best.gain, to_beat), choice)


@subkernel
def _add(group: np.void, weights: Floats) -> float:
    weights[group["label"]] += group["weight"]
    return group["rows"]


@subkernel
def _better(
    best: Split, start: float, end: float, sides: Sides, to_beat: float, choice: Floats
) -> Split:
    """The split between `start` and `end` if it beats `to_beat`, or else `best`."""
    gain = two_class_gain(sides) if len(choice) == 2 else many_class_gain(sides, to_beat)
    if gain <= to_beat:
        return Split(max(best.gain, 0.0), best.threshold)
    for k in range(len(choice)):
        choice[k] = sides.left[k]
    middle = start / 2 + end / 2
    return Split(gain, middle if start <= middle < end else start)
