"""From a library's node arrays to `Trees`. Nothing malformed gets past this module."""

from __future__ import annotations

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustsat.arrays import Bools, Floats, Ints
from robustsat.errors import InputError, LimitExceeded
from robustsat.models.trees import LEAF, Trees

MAX_NODES = 2**31 - 1
LAST_WHOLE = 2.0**53  # an integer input ends where float64 stops holding every one


def cast_limit(kind: Any) -> float:
    """The largest float64 that stays finite in a narrower float type."""
    info = np.finfo(kind)
    return math.nextafter(2.0**info.maxexp - 2.0 ** (info.maxexp - info.nmant - 2), 0)


FLOAT32_LIMIT = cast_limit(np.float32)


class Nodes(NamedTuple):
    """One tree, or several end to end. A tree's root is its first node.

    Children count from their tree's root, and a leaf is a node whose children are both LEAF.
    A leaf's split, a split's value and all of an unreachable node are ignored.
    """

    feature: Ints
    threshold: Floats  # a float64 input goes left when it is <= this
    left: Ints
    right: Ints
    nan_left: Bools
    values: Floats  # (nodes,) or (nodes, sums), in the precision of the model's sums
    cuts: Mapping[int, ArrayLike] = MappingProxyType({})  # by node, in place of its threshold


def build_concatenated(nodes: Nodes, sizes: ArrayLike, n_features: int) -> tuple[Trees, Floats]:
    """`Ensemble.trees` and `.values` from trees that stand end to end, with `sizes` nodes each.

    No trees at all become one tree, whose only leaf is zero.
    """
    nodes, sizes = _as_arrays(nodes), _integers(sizes, "tree sizes")
    if (sizes < 1).any():
        raise InputError("got a tree with no nodes; expected at least a leaf")
    _check_lengths(nodes, sum(sizes.tolist()))
    if not len(sizes):
        zero = np.zeros((1, nodes.values.shape[1]), nodes.values.dtype)
        return build_concatenated(Nodes._make([[0], [0], [LEAF], [LEAF], [0], zero, {}]), [1], 0)
    nodes, roots = _link(nodes, sizes)
    is_split = nodes.left != LEAF
    features = nodes.feature[is_split]
    if len(stray := features[(features < 0) | (features >= n_features)]):
        raise InputError(f"got a split on feature {stray[0]}; expected 0 to {n_features - 1}")
    values = np.where(is_split[:, None], 0, nodes.values)
    if len(stray := values[~np.isfinite(values)]):
        raise InputError(f"got the leaf value {stray[0]}; expected finite")
    trees = Trees(
        roots.astype(np.int32),
        np.where(is_split, nodes.feature, LEAF).astype(np.int32),
        nodes.left.astype(np.int32),
        nodes.right.astype(np.int32),
        nodes.nan_left & is_split,
        *_lay_out_cuts(nodes, is_split),
    )
    return trees, np.ascontiguousarray(values)


def lone_leaves(values: Floats) -> Nodes:
    """A tree of one leaf for each row of `values`."""
    none, count = np.full(len(values), LEAF), len(values)
    return Nodes(none, np.zeros(count), none, none, np.zeros(count, bool), values)


def float32_cuts(thresholds: ArrayLike, strict: bool = False) -> Floats:
    """The largest float64 z with `float32(z) <= threshold`, or with `<` if strict.

    >>> float32_cuts([0.5]) - 0.5 == 2.0**-25
    array([ True])
    """
    return cast_cuts(thresholds, np.dtype(np.float32), strict)


def cast_cuts(thresholds: ArrayLike, kind: np.dtype, strict: bool = False) -> Floats:
    """The same for any float type that is narrower than float64."""
    given, up = np.asarray(thresholds, dtype=np.float64), kind.type(np.inf)
    overflow = math.nextafter(cast_limit(kind), math.inf)
    goes_left = np.less if strict else np.less_equal
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        nearest = given.astype(kind)
        across = np.nextafter(nearest, np.where(goes_left(nearest, given), up, -up))
        middle = np.add(nearest, across, dtype=np.float64) / 2
        middle = np.minimum(np.maximum(middle, -overflow), overflow)
        rounds_left = goes_left(middle.astype(kind), given)
        cuts = np.where(rounds_left, middle, np.nextafter(middle, -np.inf))
    return np.where(nearest == across, given, cuts)  # past an infinity, all inputs go one way


def truncation_cuts(cuts: Floats) -> Floats:
    """The largest float64 z with `trunc(z) <= cut`, as after a cast to an integer.

    >>> truncation_cuts(np.array([-1.5, 2.5])).tolist()
    [-2.0, 2.9999999999999996]
    """
    whole = np.floor(cuts.clip(-2 * LAST_WHOLE, 2 * LAST_WHOLE))
    return np.where(whole < 0, whole, np.maximum(whole, np.nextafter(whole + 1, 0)))


def category_cuts(goes_left: ArrayLike) -> Floats:
    """The cuts that send position p left when `goes_left[p]`, which covers every position.

    >>> category_cuts([False, True, True, False])
    array([-0.5,  0.5,  2.5])
    """
    changes = np.flatnonzero(np.diff(np.asarray(goes_left, dtype=bool), prepend=True))
    return changes - 0.5 if len(changes) else np.array([np.inf])


def renumbered(features: Ints, columns: Ints) -> Ints:
    """`columns[features]`. A feature out of range becomes -1, which no split may have."""
    known = (features >= 0) & (features < len(columns))
    return np.where(known, columns.take(features, mode="clip"), -1)


def _integers(array: ArrayLike, name: str) -> Ints:
    array = np.asarray(array)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise InputError(f"got {name} of type {array.dtype} {array.shape}; expected integers")
    return array.astype(np.int64, copy=False)


def _as_arrays(nodes: Nodes) -> Nodes:
    values = np.asarray(nodes.values)
    values = values[:, None] if values.ndim == 1 else values
    threshold, nan_left = np.asarray(nodes.threshold, np.float64), np.asarray(nodes.nan_left, bool)
    if values.ndim != 2 or not values.shape[1] or threshold.ndim != 1 or nan_left.ndim != 1:
        raise InputError("got nested or empty node data; expected one entry per node")
    return Nodes(
        _integers(nodes.feature, "features"),
        threshold,
        _integers(nodes.left, "children"),
        _integers(nodes.right, "children"),
        nan_left,
        values if values.dtype == np.float32 else values.astype(np.float64, copy=False),
        nodes.cuts,
    )


def _check_lengths(nodes: Nodes, count: int) -> None:
    if count > MAX_NODES:
        raise LimitExceeded(f"got {count} nodes; the limit is {MAX_NODES}")
    for name in Nodes._fields[:-1]:
        if (length := len(getattr(nodes, name))) != count:
            raise InputError(f"got {length} entries of '{name}'; expected {count}, one per node")
    if any(not 0 <= node < count for node in nodes.cuts):
        raise InputError(f"got a set of cuts for a node outside 0 to {count - 1}")


def _link(nodes: Nodes, sizes: Ints) -> tuple[Nodes, Ints]:
    """Number all nodes together, children after parents, and drop the unreachable ones."""
    roots = sizes.cumsum() - sizes
    start, is_split = roots.repeat(sizes), (nodes.left & nodes.right) != LEAF
    first, last = np.minimum(nodes.left, nodes.right), np.maximum(nodes.left, nodes.right)
    stray = is_split & ((first < 0) | (last >= sizes.repeat(sizes)))
    shift = start * is_split
    left, right = nodes.left + shift, nodes.right + shift
    nodes = nodes._replace(left=left, right=right)
    if not (stray | (is_split & (first + start <= np.arange(len(start))))).any():
        entered = np.concatenate([roots, left[is_split], right[is_split]])
        if len(entered) == np.count_nonzero(np.bincount(entered)) == len(start):
            return nodes, roots  # a valid numbering stays, and the digest depends on it
    order = _walk(nodes, roots, is_split, stray)
    order = order[np.argsort(start[order], kind="stable")]
    number = np.full(len(start) + 1, LEAF)  # the extra entry maps LEAF to itself
    number[order] = np.arange(len(order))
    cuts = {int(number[node]): cuts for node, cuts in nodes.cuts.items() if number[node] != LEAF}
    kept = Nodes._make([*(array[order] for array in nodes[:-1]), cuts])
    return kept._replace(left=number[kept.left], right=number[kept.right]), number[roots]


def _walk(nodes: Nodes, roots: Ints, is_split: Bools, stray: Bools) -> Ints:
    """The reachable nodes, level by level. `stray` marks splits with a child outside the tree."""
    visit = np.full(len(is_split), -1)
    levels, level = [], roots
    while len(level):
        seen, turns = visit[level] >= 0, np.arange(len(level))
        visit[level] = turns
        for faulty, fault in (
            (stray[level], "has a child index out of range"),
            (seen | (visit[level] != turns), "is in a cycle or has two parents"),
        ):
            if faulty.any():
                node = level[faulty][0]
                tree = np.searchsorted(roots, node, side="right") - 1
                raise InputError(f"node {node - roots[tree]} of tree {tree} {fault}")
        levels.append(level)
        splits = level[is_split[level]]
        level = np.column_stack([nodes.left[splits], nodes.right[splits]]).ravel()
    return np.concatenate(levels)


def _lay_out_cuts(nodes: Nodes, is_split: Bools) -> tuple[Ints, Floats]:
    """`Trees.cut_start` and `Trees.cuts`."""
    owners = sorted(node for node in nodes.cuts if is_split[node])
    sets = [np.asarray(nodes.cuts[node], dtype=np.float64).ravel() for node in owners]
    counts = is_split.astype(np.int64)
    counts[owners] = [len(cuts) for cuts in sets]
    cuts, owner = nodes.threshold.repeat(counts), np.arange(len(counts)).repeat(counts)
    cuts[np.isin(owner, owners)] = np.concatenate([[], *sets])
    if np.isnan(cuts).any():
        raise InputError("got a split at NaN; expected a number")
    if (counts[is_split] == 0).any() or (cuts[1:] <= cuts[:-1])[np.diff(owner) == 0].any():
        raise InputError("got a split whose cuts are absent or unsorted; expected them rising")
    return np.append(0, counts.cumsum()).astype(np.int32), cuts
