"""From a library's node arrays to `Trees`. Nothing malformed gets past this module."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustsat.arrays import Bools, Floats, Ints
from robustsat.errors import InputError, LimitExceeded
from robustsat.models.trees import LEAF, Trees

MAX_NODES = 2**31 - 1
_FLOAT32_OVERFLOW = 2.0**128  # where the float32 after the largest one would be
# The largest float64 that casts to a finite float32.
FLOAT32_LIMIT = float(np.nextafter(_FLOAT32_OVERFLOW - 2.0**103, 0))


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


def build_trees(trees: Sequence[Nodes], n_features: int) -> tuple[Trees, Floats]:
    """`Ensemble.trees` and `Ensemble.values` from one `Nodes` per tree.

    >>> stump = Nodes([0, 0, 0], [0.5, 0, 0], [1, -1, -1], [2, -1, -1], [True] * 3, [9, 1.0, 2.0])
    >>> trees, values = build_trees([stump, stump], n_features=1)
    >>> trees.left.tolist(), values.ravel().tolist()
    ([1, -1, -1, 4, -1, -1], [0.0, 1.0, 2.0, 0.0, 1.0, 2.0])
    """
    if not trees:
        return _zero_leaf(np.zeros((0, 1)))
    sizes = [len(tree.left) for tree in trees]
    for tree, size in zip(trees, sizes, strict=True):
        _check_lengths(tree, size)
    starts = np.cumsum([0, *sizes]).tolist()
    cuts = {
        start + node: node_cuts
        for tree, start in zip(trees, starts, strict=False)
        for node, node_cuts in tree.cuts.items()
    }
    arrays = map(np.concatenate, zip(*(tree[:-1] for tree in trees), strict=True))
    return build_concatenated(Nodes._make([*arrays, cuts]), sizes, n_features)


def build_concatenated(nodes: Nodes, sizes: ArrayLike, n_features: int) -> tuple[Trees, Floats]:
    """The same from trees that stand end to end, with `sizes` nodes each.

    No trees at all become one tree, whose only leaf is zero.
    """
    nodes, sizes = _as_arrays(nodes), _integers(sizes, "tree sizes")
    if (sizes < 1).any() or (sizes > len(nodes.left)).any():
        raise InputError(f"got a tree with no nodes or more than all {len(nodes.left)}")
    _check_lengths(nodes, int(sizes.sum()))
    if not len(sizes):
        return _zero_leaf(nodes.values)
    nodes, roots = _link(nodes, np.cumsum(sizes) - sizes, sizes)
    is_leaf = nodes.left == LEAF
    feature = np.where(is_leaf, LEAF, nodes.feature)
    stray = ~is_leaf & ((feature < 0) | (feature >= n_features))
    if stray.any():
        raise InputError(
            f"got a split on feature {feature[stray][0]}; expected 0 to {n_features - 1}"
        )
    values = np.where(is_leaf[:, None], nodes.values, 0)
    if not np.isfinite(values).all():
        raise InputError(f"got the leaf value {values[~np.isfinite(values)][0]}; expected finite")
    cut_start, cuts = _lay_out_cuts(nodes, is_leaf)
    trees = Trees(
        roots.astype(np.int32),
        feature.astype(np.int32),
        nodes.left.astype(np.int32),
        nodes.right.astype(np.int32),
        nodes.nan_left & ~is_leaf,
        cut_start.astype(np.int32),
        cuts,
    )
    return trees, np.ascontiguousarray(values)


def float32_cuts(thresholds: ArrayLike, strict: bool = False) -> Floats:
    """The largest float64 z with `float32(z) <= threshold`, or with `<` if strict.

    >>> float32_cuts([0.5]) - 0.5 == 2.0**-25
    array([ True])
    """
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        given = np.asarray(thresholds, dtype=np.float64)
        bound = np.nextafter(given, -np.inf) if strict else given
        nearest = bound.astype(np.float32)
        below = np.where(nearest > bound, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        above = np.nextafter(below, np.float32(np.inf))
        middle = (_widen(below) + _widen(above)) / 2
        cuts = np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)
    return np.where((given == (-np.inf if strict else np.inf)), given, cuts)


def category_cuts(goes_left: ArrayLike) -> Floats:
    """The cuts that send position p left when `goes_left[p]`, which covers every position.

    >>> category_cuts([False, True, True, False])
    array([-0.5,  0.5,  2.5])
    """
    changes = np.flatnonzero(np.diff(np.asarray(goes_left, dtype=bool), prepend=True))
    return changes - 0.5 if len(changes) else np.array([np.inf])


def join_records(tables: Sequence[np.ndarray]) -> np.ndarray:
    """Structured arrays end to end. Joining their bytes is many times faster than joining them."""
    return np.concatenate([table.view(np.uint8) for table in tables]).view(tables[0].dtype)


def renumbered(features: Ints, columns: Ints) -> Ints:
    """`columns[features]`. A feature out of range becomes -1, which no split may have."""
    known = (features >= 0) & (features < len(columns))
    return np.where(known, columns.take(features, mode="clip"), -1)


def _widen(values: Floats) -> Floats:
    return np.clip(values.astype(np.float64), -_FLOAT32_OVERFLOW, _FLOAT32_OVERFLOW)


def _zero_leaf(like: Floats) -> tuple[Trees, Floats]:
    none, value = np.array([LEAF]), np.zeros((1, like.shape[1]), like.dtype)
    leaf = Nodes(none, np.zeros(1), none, none, np.zeros(1, dtype=bool), value)
    return build_concatenated(leaf, [1], 0)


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


def _link(nodes: Nodes, roots: Ints, sizes: Ints) -> tuple[Nodes, Ints]:
    """Number all nodes together, children after parents, and drop the unreachable ones."""
    start, size = np.repeat(roots, sizes), np.repeat(sizes, sizes)
    is_split = (nodes.left != LEAF) | (nodes.right != LEAF)
    first, last = np.minimum(nodes.left, nodes.right), np.maximum(nodes.left, nodes.right)
    left = np.where(is_split, nodes.left + start, LEAF)
    right = np.where(is_split, nodes.right + start, LEAF)
    nodes = nodes._replace(left=left, right=right)
    stray = is_split & ((first < 0) | (last >= size))
    if not (stray | (is_split & (first <= np.arange(len(start)) - start))).any():
        parents = np.bincount(np.concatenate([roots, left[is_split], right[is_split]]))
        if len(parents) == len(start) and (parents == 1).all():
            return nodes, roots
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


def _lay_out_cuts(nodes: Nodes, is_leaf: Bools) -> tuple[Ints, Floats]:
    sets = {
        node: np.asarray(cuts, dtype=np.float64).ravel()
        for node, cuts in sorted(nodes.cuts.items(), key=lambda item: item[0])
        if not is_leaf[node]
    }
    counts = (~is_leaf).astype(np.int64)
    counts[list(sets)] = [len(cuts) for cuts in sets.values()]
    cuts = np.repeat(nodes.threshold, counts)
    if sets:
        owner = np.repeat(np.arange(len(counts)), counts)
        cuts[np.isin(owner, list(sets))] = np.concatenate(list(sets.values()))
        if (counts[~is_leaf] == 0).any() or (cuts[1:] <= cuts[:-1])[np.diff(owner) == 0].any():
            raise InputError("got a split whose cuts are absent or unsorted; expected them rising")
    if np.isnan(cuts).any():
        raise InputError("got a split at NaN; expected a number")
    return np.concatenate([[0], np.cumsum(counts)]), cuts
