"""Growing one tree greedily, depth first."""

import math
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.jit import inlined
from robustsat.models.trees import LEAF
from robustsat.train.attack import Attack
from robustsat.train.bare import bare_kernel
from robustsat.train.bins import Bins, sort_into_bins
from robustsat.train.criterion import Sides
from robustsat.train.screen import Screen, find_clearances, rules_out
from robustsat.train.splitter import NO_SPLIT, Amount, Queues, fills_both, line_up, sweep
from robustsat.train.tally import Tally, add_up
from robustsat.train.tree import Tree

_WEIGHT_BITS = 52
# Knuth's 64-bit linear congruential generator
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
_PENDING = np.dtype([(name, "i8") for name in ("parent", "first", "stop", "depth")])
_BOUNDS = np.dtype([("feature", "i8"), ("lower", "f8"), ("upper", "f8")])


class Limits(NamedTuple):
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    max_features: int


class Binned(NamedTuple):
    """The training rows, as all the trees of one fit share them."""

    bins: Bins
    labels: Ints  # of the same type as a column of bins
    clearances: Ints

    @classmethod
    def of(cls, X: np.ndarray, labels: Ints, attack: Attack) -> "Binned":
        bins = sort_into_bins(X, labels)
        return cls(bins, labels.astype(bins.of_row.dtype), find_clearances(bins, attack))


class _Rows(NamedTuple):
    number: Ints  # uint32
    weight: Ints


class _Node(NamedTuple):
    """The node in hand."""

    number: int
    rows: _Rows
    stop: int  # where its rows end among all the rows
    amount: Amount
    classes: int  # how many are present


class _Nodes(NamedTuple):
    feature: Ints
    left: Ints
    right: Ints
    threshold: Floats
    weight: Floats


class _Borders(NamedTuple):
    """Per class present."""

    bin: Ints  # the first that does not go left whole
    quota: Ints  # the weight that goes left from that bin


class _Work(NamedTuple):
    screen: Screen
    tally: Tally
    queues: Queues
    sides: Sides
    choice: Floats  # per class present, the weight that the attacker sends left at the best split
    borders: _Borders
    features: Ints  # shuffled as they are drawn
    spent_until: Ints  # per feature: it cannot split a node whose rows stop at or before here
    random: Ints  # uint64: the generator's state
    spare: _Rows
    leaf: Amount  # the least that a leaf holds


def grow(data: Binned, weights: Floats, attack: Attack, limits: Limits, seed: int) -> Tree:
    """Fit a tree to the rows of positive weight."""
    number = np.flatnonzero(weights > 0).astype(np.uint32)
    exponent = _WEIGHT_BITS - math.frexp(weights.sum())[1]
    rows = _Rows(number, np.ceil(np.ldexp(weights[number], exponent)).astype(np.int64))
    work, classes = _workspace(data, rows, attack, limits, seed), len(attack.share)
    room = 2 * min(len(number), 2 ** min(limits.max_depth, 32))
    links = np.empty((3, room), np.int32)
    nodes = _Nodes._make([*links, np.empty(room), np.empty((room, classes))])
    pending = np.empty(min(len(number), limits.max_depth) + 1, _PENDING)
    trail = np.empty(len(pending), _BOUNDS)
    region = attack._replace(lower=attack.lower.copy(), upper=attack.upper.copy())
    count = _grow(data, rows, region, limits, work, nodes, pending, trail)
    feature, left, right = links[:, :count].copy()
    weight = np.ldexp(nodes.weight[:count], -exponent)
    return Tree.of(feature, nodes.threshold[:count].copy(), left, right, weight)


def _workspace(data: Binned, rows: _Rows, attack: Attack, limits: Limits, seed: int) -> _Work:
    features, size = len(attack.down), int(np.diff(data.bins.start).max())
    tally = Tally.zeros(len(rows.number), size, counts_rows=limits.min_samples_leaf > 1)
    least_weight = math.ceil(limits.min_weight_fraction_leaf * rows.weight.sum())
    return _Work(
        Screen.of(data.clearances),
        tally,
        Queues.of(tally, attack),
        Sides.zeros(len(attack.share)),
        np.empty(len(attack.share)),
        _Borders(*np.empty((2, len(attack.share)), np.int64)),
        np.arange(features, dtype=np.uint32),
        np.zeros(features, np.int64),
        np.array([seed], np.uint64),
        _Rows(np.empty_like(rows.number), np.empty_like(rows.weight)),
        Amount(float(limits.min_samples_leaf), least_weight),
    )


@bare_kernel
def _grow(
    data: Binned,
    rows: _Rows,
    region: Attack,
    limits: Limits,
    work: _Work,
    nodes: _Nodes,
    pending: np.ndarray,
    trail: np.ndarray,
) -> int:
    """Fill `nodes` in preorder and count them. Each pending node owns a stretch of `rows`.

    `trail` has a line for each of the `cuts` that have narrowed `region`, from the root down.
    """
    _plan(pending[0], LEAF, 0, len(rows.number), 0)
    count, waiting, cuts = 0, 1, 0
    while waiting:
        node, count, waiting = count, count + 1, waiting - 1
        task = pending[waiting]
        parent, first, stop, depth = task["parent"], task["first"], task["stop"], task["depth"]
        own = _Rows(rows.number[first:stop], rows.weight[first:stop])
        if parent != LEAF:
            if node != parent + 1:
                nodes.right[parent] = node
            _widen(region, trail[depth - 1 : cuts])
            _narrow(region, nodes, parent, node, trail[depth - 1])
            cuts = depth
        amount, classes = _start_leaf(nodes, node, own, data.labels, work)
        if classes == 1 or depth >= limits.max_depth or stop - first < limits.min_samples_split:
            continue
        in_hand = _Node(node, own, stop, amount, classes)
        feature, threshold = _best_split(data, in_hand, region, limits, work)
        if feature == LEAF:
            continue
        _find_borders(data.bins, feature, in_hand, work)
        left = _partition(own, data.labels, work)
        if fills_both(amount, left, left, work.leaf):
            middle = first + int(left.rows)
            nodes.feature[node], nodes.threshold[node] = feature, threshold
            nodes.left[node] = node + 1
            _plan(pending[waiting], node, middle, stop, depth + 1)
            _plan(pending[waiting + 1], node, first, middle, depth + 1)
            waiting += 2
    return count


@inlined
def _plan(task: np.void, parent: int, first: int, stop: int, depth: int) -> None:
    task["parent"], task["first"], task["stop"], task["depth"] = parent, first, stop, depth


@inlined
def _start_leaf(
    nodes: _Nodes, node: int, rows: _Rows, labels: Ints, work: _Work
) -> tuple[Amount, int]:
    """Weigh a node, and number and count its classes: deep nodes have few, and often two."""
    nodes.feature[node] = nodes.left[node] = nodes.right[node] = LEAF
    nodes.threshold[node] = 0.0
    for label in range(nodes.weight.shape[1]):
        nodes.weight[node, label] = 0.0
    tally, weight = work.tally, 0
    classes = add_up(labels, nodes.weight.shape[1], rows.number, rows.weight, tally)
    for k in range(classes):
        nodes.weight[node, tally.occupied[k]] = work.sides.total[k] = tally.weight[k]
        work.queues.number[tally.occupied[k]] = k
        weight += tally.weight[k]
    return Amount(float(len(rows.number)), weight), classes


@inlined
def _narrow(region: Attack, nodes: _Nodes, parent: int, child: int, before: np.void) -> None:
    """Cut a parent's region down to the values that reach a child, and note what it was."""
    feature, threshold = nodes.feature[parent], nodes.threshold[parent]
    lower, upper = region.lower[feature], region.upper[feature]
    before["feature"], before["lower"], before["upper"] = feature, lower, upper
    if child == nodes.left[parent]:
        region.upper[feature] = min(upper, threshold)
    else:
        region.lower[feature] = max(lower, np.nextafter(threshold, np.inf))


@inlined
def _widen(region: Attack, trail: np.ndarray) -> None:
    """Undo a run of `_narrow`s, last first."""
    for i in range(len(trail) - 1, -1, -1):
        feature = trail[i]["feature"]
        region.lower[feature], region.upper[feature] = trail[i]["lower"], trail[i]["upper"]


@inlined
def _best_split(
    data: Binned, node: _Node, region: Attack, limits: Limits, work: _Work
) -> tuple[int, float]:
    """The feature (or LEAF) and threshold; `work.choice` receives the attacker's choice.

    As in scikit-learn, drawing goes on past `max_features` until some feature can be split at all,
    and a split that gains nothing is still made, but only on a feature that nobody can move.
    """
    bins, rows, classes = data.bins, node.rows, node.classes
    total, least, most, left, pinned = work.sides
    sides = Sides(
        total[:classes], least[:classes], most[:classes], left[:classes], pinned[:classes]
    )
    counts_rows = len(work.tally.rows) > 0  # any split has room for one row a side
    leaf = Amount(counts_rows * work.leaf.rows, work.leaf.weight)
    best_feature, best_threshold, best_gain = LEAF, 0.0, NO_SPLIT
    can_split = False
    for drawn in range(len(work.features)):
        if drawn >= limits.max_features and can_split:
            break
        feature = _draw(work, drawn) if limits.max_features < len(work.features) else drawn
        if node.stop <= work.spent_until[feature]:
            continue
        if rules_out(work.screen, data.clearances, feature, node.number, rows.number):
            continue
        contents = bins.contents[bins.start[feature] : bins.start[feature + 1]]
        count = add_up(bins.of_row[feature], len(contents), rows.number, rows.weight, work.tally)
        line_up(contents, work.tally.occupied[:count], feature, region, work.queues)
        to_beat = max(best_gain, 0.0) if region.down[feature] + region.up[feature] else best_gain
        gain, threshold = sweep(work.queues, sides, node.amount, leaf, to_beat, work.choice)
        if gain == NO_SPLIT:
            work.spent_until[feature] = node.stop  # of the nodes to come, those below this one
        else:
            can_split = True
        if gain > to_beat:
            best_feature, best_threshold, best_gain = feature, threshold, gain
    return best_feature, best_threshold


@inlined
def _draw(work: _Work, drawn: int) -> int:
    """One step of a Fisher-Yates shuffle."""
    work.random[0] = work.random[0] * _MULTIPLIER + _INCREMENT
    features = work.features
    other = np.uint64(drawn) + (work.random[0] >> np.uint64(32)) % np.uint64(len(features) - drawn)
    features[drawn], features[other] = features[other], features[drawn]
    return features[drawn]


@inlined
def _find_borders(bins: Bins, feature: int, node: _Node, work: _Work) -> None:
    """Each class fills the attacker's choice with its lowest values: find where that ends.

    The choice lies between what must and what can go left, so no row crosses the threshold unless
    its ball does.
    """
    tally, contents = work.tally, bins.contents[bins.start[feature] : bins.start[feature + 1]]
    count = add_up(bins.of_row[feature], len(contents), node.rows.number, node.rows.weight, tally)
    border, quota = work.borders
    for k in range(node.classes):
        border[k], quota[k] = len(contents), np.int64(work.choice[k])
    for entry in range(count):
        own = tally.occupied[entry]
        k = work.queues.number[contents[own]["label"]]
        if own < border[k]:
            if tally.weight[entry] > quota[k]:
                border[k] = own
            else:
                quota[k] -= tally.weight[entry]


@inlined
def _partition(rows: _Rows, labels: Ints, work: _Work) -> Amount:
    """After `_find_borders`, put the left child's rows first, and measure them."""
    border, quota = work.borders
    left = right = np.uint64(0)
    left_weight = 0
    for i in range(len(rows.number)):
        row, weight, own = rows.number[i], rows.weight[i], work.tally.of_row[i]
        k = work.queues.number[labels[row]]
        goes_left = own < border[k]
        if own == border[k]:
            goes_left = 2 * quota[k] >= weight
            quota[k] -= weight
        rows.number[left] = work.spare.number[right] = row
        rows.weight[left] = work.spare.weight[right] = weight
        left, right = left + np.uint64(goes_left), right + np.uint64(not goes_left)
        left_weight += weight * goes_left
    for i in range(right):
        rows.number[left + i], rows.weight[left + i] = work.spare.number[i], work.spare.weight[i]
    return Amount(float(left), left_weight)
