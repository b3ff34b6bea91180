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
from robustsat.train.criterion import Sides, split_gain

NO_SPLIT = -1.0  # the gain of a feature on which the attacker can empty one side of any split
_ROW_SLACK = 1e-6  # fractions of rows are added up with rounding

# The weight of one bin that attacks, with the ends of its ball, or that stays at low = high.
_GROUP = np.dtype(
    [("low", "f8"), ("high", "f8"), ("weight", "f8"), ("rows", "f8"), ("label", "u4")], align=True
)


class Queues(NamedTuple):
    """Groups in rising order, each queue closed by a group at infinity."""

    movers: np.ndarray
    stayers: np.ndarray
    number: Ints  # per class: its position among those in the node, as groups have it

    @classmethod
    def empty(cls, size: int, attack: Attack) -> "Queues":
        some_stay = attack.share.min() < 1 or not np.maximum(attack.down, attack.up).all()
        movers, stayers = np.empty(size + 1, _GROUP), np.empty(size * some_stay + 1, _GROUP)
        return cls(movers, stayers, np.empty(len(attack.share), np.uint32))


class Amount(NamedTuple):
    rows: float
    weight: float


class Split(NamedTuple):
    gain: float
    threshold: float


@subkernel
def line_up(
    bins: Bins, feature: int, occupied: Ints, tally: Tally, attack: Attack, queues: Queues
) -> None:
    """Move a tally into the queues. Balls end as in `Space.box`, and at the node's region."""
    contents = bins.contents[bins.start[feature] :]
    down, up = attack.down[feature], attack.up[feature]
    lower, upper, integer = attack.lower[feature], attack.upper[feature], attack.integer[feature]
    movers = stayers = 0
    for each in occupied:
        value, label = contents[each]["value"], contents[each]["label"]
        weight, rows = float(tally.weight[each]), 0.0
        tally.weight[each] = 0
        if len(tally.rows):
            rows, tally.rows[each] = float(tally.rows[each]), 0
        low, high = max(value - down, lower), min(value + up, upper)
        if integer:
            low, high = np.ceil(low), np.floor(high)
        share = attack.share[label] if down + up > 0 else 0.0
        label = queues.number[label]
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
    queues: Queues, sides: Sides, node: Amount, leaf: Amount, to_beat: float, choice: Floats
) -> Split:
    """The first best threshold that can have the least amount of a `leaf` on each side.

    Its gain is exact if it exceeds `to_beat`, and then `choice` receives the attacker's choice.
    The gain can only rise where weight becomes surely left, and by at most twice that weight's
    share of the node. So a place is scored only if it could have caught up with the best, and the
    threshold lies midway to the next place where more weight can get left.
    """
    movers, stayers, _ = queues
    for k in range(len(sides.total)):
        sides.least[k] = sides.most[k] = 0.0
    opened = closed = passed = 0  # the next ball to begin, ball to end, and row that stays put
    sure = possible = Amount(0.0, 0.0)
    hopeless = to_beat * node.weight / 2  # scoring is in vain until more than this is surely left
    best = Split(NO_SPLIT, 0.0)
    while True:
        start = min(movers[closed]["high"], stayers[passed]["low"])
        if start == math.inf:
            return best
        while movers[opened]["low"] <= start:
            possible = _add(movers[opened], sides.most, possible)
            opened += 1
        while stayers[passed]["low"] <= start:
            possible = _add(stayers[passed], sides.most, possible)
            sure = _add(stayers[passed], sides.least, sure)
            passed += 1
        end = min(movers[opened]["low"], stayers[passed]["low"])
        while movers[closed]["high"] < end:
            start = max(start, movers[closed]["high"])
            sure = _add(movers[closed], sides.least, sure)
            closed += 1
        if end == math.inf or not fills_both(node, possible, sure, leaf):
            continue
        best = Split(max(best.gain, 0.0), best.threshold)
        if sure.weight > hopeless:
            gain = split_gain(sides, to_beat)
            if gain > to_beat:
                best, to_beat = Split(gain, _between(start, end)), gain
                _copy(sides.left, choice)
            hopeless = sure.weight + (to_beat - gain) * node.weight / 2


@subkernel
def fills_both(node: Amount, most_left: Amount, least_left: Amount, leaf: Amount) -> bool:
    """Can the left get as much as a leaf needs, and can the right?"""
    rows = min(most_left.rows, node.rows - least_left.rows) + _ROW_SLACK
    return (
        rows >= leaf.rows and min(most_left.weight, node.weight - least_left.weight) >= leaf.weight
    )


@subkernel
def _add(group: np.void, by_class: Floats, amount: Amount) -> Amount:
    by_class[group["label"]] += group["weight"]
    return Amount(amount.rows + group["rows"], amount.weight + group["weight"])


@subkernel
def _between(start: float, end: float) -> float:
    middle = start / 2 + end / 2
    return middle if start <= middle < end else start


@subkernel
def _copy(source: Floats, target: Floats) -> None:
    for k in range(len(source)):
        target[k] = source[k]
