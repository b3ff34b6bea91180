"""Growing one tree greedily, depth first."""

import math
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.jit import kernel, subkernel
from robustsat.models.trees import LEAF
from robustsat.train.attack import Attack
from robustsat.train.bins import Bins, Tally, add_up
from robustsat.train.criterion import Sides
from robustsat.train.splitter import NO_SPLIT, Amount, Queues, fills_both, line_up, sweep
from robustsat.train.tree import Tree

_WEIGHT_BITS = 52
# Knuth's 64-bit linear congruential generator
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
_PENDING = np.dtype([(name, "i8") for name in ("parent", "first", "stop", "depth")])


class Limits(NamedTuple):
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    max_features: int


class _Rows(NamedTuple):
    number: Ints  # uint32
    weight: Ints


class _Nodes(NamedTuple):
    parent: Ints
    feature: Ints
    left: Ints
    right: Ints
    threshold: Floats
    weight: Floats


class _Work(NamedTuple):
    tally: Tally
    queues: Queues
    sides: Sides
    choice: Floats  # per class present, the weight that the attacker sends left at the best split
    features: Ints  # shuffled as they are drawn
    spent_until: Ints  # per feature: it cannot split a node whose rows stop at or before here
    random: Ints  # uint64: the generator's state
    spare: _Rows
    leaf: Amount  # the least that a leaf holds


def grow(
    bins: Bins, weights: Floats, labels: Ints, attack: Attack, limits: Limits, seed: int
) -> Tree:
    """Fit a tree to the rows of positive weight."""
    number = np.flatnonzero(weights).astype(np.uint32)
    exponent = _WEIGHT_BITS - math.frexp(weights.sum())[1]
    rows = _Rows(number, np.ceil(np.ldexp(weights[number], exponent)).astype(np.int64))
    classes, size = len(attack.share), int(np.diff(bins.start).max())
    work = _Work(
        Tally.zeros(len(number), size, counts_rows=limits.min_samples_leaf > 1),
        Queues.empty(min(size, len(number)), attack),
        Sides.zeros(classes),
        np.empty(classes),
        np.arange(bins.of_row.shape[1]),
        np.zeros(bins.of_row.shape[1], np.int64),
        np.array([seed], np.uint64),
        _Rows(np.empty_like(rows.number), np.empty_like(rows.weight)),
        Amount(float(limits.min_samples_leaf), limits.min_weight_fraction_leaf * rows.weight.sum()),
    )
    room = 2 * min(len(number), 2 ** min(limits.max_depth, 32))
    links = np.empty((4, room), np.int32)
    nodes = _Nodes._make([*links, np.empty(room), np.empty((room, classes))])
    pending = np.empty(min(len(number), limits.max_depth) + 1, _PENDING)
    region = attack._replace(lower=attack.lower.copy(), upper=attack.upper.copy())
    count = _grow(bins, labels, rows, attack, region, limits, work, nodes, pending)
    feature, left, right = links[1:, :count].copy()
    weight = np.ldexp(nodes.weight[:count], -exponent)
    return Tree.of(feature, nodes.threshold[:count].copy(), left, right, weight)


@kernel
def _grow(
    bins: Bins,
    labels: Ints,
    rows: _Rows,
    attack: Attack,
    region: Attack,
    limits: Limits,
    work: _Work,
    nodes: _Nodes,
    pending: np.ndarray,
) -> int:
    """Fill `nodes` in preorder and count them. Each pending node owns a stretch of `rows`."""
    _plan(pending[0], LEAF, 0, len(rows.number), 0)
    count, waiting = 0, 1
    while waiting:
        node, count, waiting = count, count + 1, waiting - 1
        task = pending[waiting]
        parent, first, stop, depth = task["parent"], task["first"], task["stop"], task["depth"]
        own = _Rows(rows.number[first:stop], rows.weight[first:stop])
        nodes.parent[node] = parent
        if parent != LEAF and node != parent + 1:
            nodes.right[parent] = node
        _start_leaf(nodes, node, own, labels)
        classes = _number_classes(nodes.weight[node], work)
        if classes == 1 or depth >= limits.max_depth or stop - first < limits.min_samples_split:
            continue
        _narrow(region, nodes, node)
        feature, threshold = _best_split(bins, own, stop, classes, region, limits, work)
        _widen(region, attack, nodes, node)
        middle = first if feature == LEAF else first + _partition(bins, feature, own, work)
        left = _amount(rows.weight[first:middle])
        if fills_both(_amount(own.weight), left, left, work.leaf):
            nodes.feature[node], nodes.threshold[node] = feature, threshold
            nodes.left[node] = node + 1
            _plan(pending[waiting], node, middle, stop, depth + 1)
            _plan(pending[waiting + 1], node, first, middle, depth + 1)
            waiting += 2
    return count


@subkernel
def _plan(task: np.void, parent: int, first: int, stop: int, depth: int) -> None:
    task["parent"], task["first"], task["stop"], task["depth"] = parent, first, stop, depth


@subkernel
def _amount(weights: Ints) -> Amount:
    total = 0
    for i in range(len(weights)):
        total += weights[i]
    return Amount(float(len(weights)), float(total))


@subkernel
def _start_leaf(nodes: _Nodes, node: int, rows: _Rows, labels: Ints) -> None:
    nodes.feature[node] = nodes.left[node] = nodes.right[node] = LEAF
    nodes.threshold[node] = 0.0
    for label in range(nodes.weight.shape[1]):
        nodes.weight[node, label] = 0.0
    for i in range(len(rows.number)):
        nodes.weight[node, labels[rows.number[i]]] += rows.weight[i]


@subkernel
def _number_classes(weight: Floats, work: _Work) -> int:
    """Number the classes that are present, and count them: deep nodes have few, and often two."""
    count = 0
    for label in range(len(weight)):
        if weight[label] > 0:
            work.queues.number[label], work.sides.total[count] = count, weight[label]
            count += 1
    return count


@subkernel
def _narrow(region: Attack, nodes: _Nodes, node: int) -> None:
    """Cut the bounds down to the values that reach a node."""
    while nodes.parent[node] != LEAF:
        parent = nodes.parent[node]
        feature, threshold = nodes.feature[parent], nodes.threshold[parent]
        if node == nodes.left[parent]:
            region.upper[feature] = min(region.upper[feature], threshold)
        else:
            region.lower[feature] = max(region.lower[feature], np.nextafter(threshold, np.inf))
        node = np.int64(parent)  # type: ignore[assignment]


@subkernel
def _widen(region: Attack, whole: Attack, nodes: _Nodes, node: int) -> None:
    """Undo `_narrow`."""
    while nodes.parent[node] != LEAF:
        node = np.int64(nodes.parent[node])  # type: ignore[assignment]
        feature = nodes.feature[node]
        region.lower[feature], region.upper[feature] = whole.lower[feature], whole.upper[feature]


@subkernel
def _best_split(
    bins: Bins, rows: _Rows, stop: int, classes: int, region: Attack, limits: Limits, work: _Work
) -> tuple[int, float]:
    """The feature (or LEAF) and threshold; `work.choice` receives the attacker's choice.

    As in scikit-learn, drawing goes on past `max_features` until some feature can be split at all,
    and a split that gains nothing is still made, but only on a feature that nobody can move.
    """
    total, least, most, left, pinned = work.sides
    sides = Sides(
        total[:classes], least[:classes], most[:classes], left[:classes], pinned[:classes]
    )
    counts_rows = len(work.tally.rows) > 0  # any split has room for one row a side
    node, leaf = _amount(rows.weight), Amount(counts_rows * work.leaf.rows, work.leaf.weight)
    best_feature, best_threshold, best_gain = LEAF, 0.0, NO_SPLIT
    can_split = False
    for drawn in range(len(work.features)):
        if drawn >= limits.max_features and can_split:
            break
        feature = _draw(work, drawn) if limits.max_features < len(work.features) else drawn
        if stop <= work.spent_until[feature]:
            continue
        count = add_up(bins, feature, rows.number, rows.weight, work.tally)
        if counts_rows:
            for i in range(len(rows.number)):
                work.tally.rows[work.tally.of_row[i]] += 1
        line_up(bins, feature, work.tally.occupied[:count], work.tally, region, work.queues)
        to_beat = max(best_gain, 0.0) if region.down[feature] + region.up[feature] else best_gain
        gain, threshold = sweep(work.queues, sides, node, leaf, to_beat, work.choice)
        if gain == NO_SPLIT:
            work.spent_until[feature] = stop  # of the nodes to come, that is those below this one
        else:
            can_split = True
        if gain > to_beat:
            best_feature, best_threshold, best_gain = feature, threshold, gain
    return best_feature, best_threshold


@subkernel
def _draw(work: _Work, drawn: int) -> int:
    """One step of a Fisher-Yates shuffle."""
    work.random[0] = work.random[0] * _MULTIPLIER + _INCREMENT
    features = work.features
    other = drawn + np.int64(work.random[0] >> np.uint64(32)) % (len(features) - drawn)
    features[drawn], features[other] = features[other], features[drawn]
    return features[drawn]


@subkernel
def _partition(bins: Bins, feature: int, rows: _Rows, work: _Work) -> int:
    """Carry out the attacker's choice: put the left child's rows first, and count them.

    Each class fills its chosen weight with its lowest values. The choice lies between what must
    and what can go left, so no row crosses the threshold unless its ball does.
    """
    tally, contents = work.tally, bins.contents[bins.start[feature] :]
    occupied = tally.occupied[: add_up(bins, feature, rows.number, rows.weight, tally)]
    for each in occupied:  # from here on the tally holds each bin's quota
        k = work.queues.number[contents[each]["label"]]
        tally.weight[each] = min(tally.weight[each], np.int64(work.choice[k]))
        work.choice[k] -= tally.weight[each]
    left = right = 0
    for i in range(len(rows.number)):
        row, weight, own = rows.number[i], rows.weight[i], tally.of_row[i]
        goes_left = 2 * tally.weight[own] >= weight
        tally.weight[own] -= weight
        rows.number[left] = work.spare.number[right] = row
        rows.weight[left] = work.spare.weight[right] = weight
        left, right = left + goes_left, right + 1 - goes_left
    for i in range(right):
        rows.number[left + i], rows.weight[left + i] = work.spare.number[i], work.spare.weight[i]
    for each in occupied:
        tally.weight[each] = 0
    return left
