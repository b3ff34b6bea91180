"""The classes of a tree model on bits, as decision diagrams. Its own arithmetic is repeated."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from robustsat.arrays import Floats
from robustsat.models.ensemble import Ensemble
from robustsat.models.trees import LEAF
from robustsat.theory.diagrams import Diagram, Node, OutOfNodes

_TABLE_BLOCK_CELLS = 2**22


def tested_variables(model: Ensemble) -> list[int]:
    """The features that the trees read, as a depth-first walk meets them."""
    order: dict[int, None] = {}
    trees = model.trees
    feature, left, right = trees.feature.tolist(), trees.left.tolist(), trees.right.tolist()
    pending = trees.roots[::-1].tolist()
    while pending:
        if feature[node := pending.pop()] != LEAF:
            order[feature[node]] = None
            pending += [right[node], left[node]]
    return list(order)


def class_sets(diagram: Diagram, model: Ensemble) -> dict[Any, Node]:
    """The points of {0,1}^n that receive each label."""
    assert model.classes is not None
    n, tested = len(model.columns), set(tested_variables(model))
    encoded_bits = model.columns.encode([[0] * n, [1] * n]).values
    if len(model.output) == 1:
        leaf_sums = np.tile(model.base, (len(model.values), 1))
        _add(leaf_sums, model, 0, model.values)
        sets = _partition(diagram, model, 0, model.rule.apply(leaf_sums).tolist(), encoded_bits)
    elif 2 ** len(tested) <= diagram.capacity:
        sets = _by_table(diagram, model, [v for v in diagram.order if v in tested], encoded_bits)
    else:
        sets = _by_sums(diagram, model, encoded_bits)
    labels = model.classes.tolist()
    return {labels[position]: points for position, points in sets.items()}


def _by_table(
    diagram: Diagram, model: Ensemble, variables: list[int], encoded_bits: Floats
) -> dict[int, Node]:
    """Predict at every setting of the few variables that matter."""
    count, block = 2 ** len(variables), max(1, _TABLE_BLOCK_CELLS // len(model.columns))
    digits = np.arange(len(variables))[::-1]
    decided = np.empty(count, dtype=np.intp)
    for first in range(0, count, block):
        settings = np.arange(first, min(first + block, count))[:, None] >> digits & 1
        rows = np.tile(encoded_bits[0], (len(settings), 1))
        rows[:, variables] = encoded_bits[settings, variables]
        decided[first : first + block] = model.decide(rows)
    return {k: diagram.of_truth_table(decided == k, variables) for k in np.unique(decided).tolist()}


def _by_sums(diagram: Diagram, model: Ensemble, encoded_bits: Floats) -> dict[int, Node]:
    """Add tree by tree. Invariant: `sets` partitions the cube by the bytes of the sums so far."""
    leaves = [row.tobytes() for row in model.values]
    sets, work = {model.base.tobytes(): diagram.true}, 0
    for tree in range(len(model.output)):
        parts = _partition(diagram, model, tree, leaves, encoded_bits)
        work += len(sets) * len(parts)
        if work > diagram.capacity:
            raise OutOfNodes(diagram.capacity)
        refined: dict[bytes, Node] = defaultdict(lambda: diagram.false)
        for leaf, part in parts.items():
            sums = _unpack(sets, model)
            _add(sums, model, tree, np.frombuffer(leaf, model.values.dtype))
            for row, points in zip(sums, sets.values(), strict=True):
                if (both := points & part).satisfiable():
                    refined[row.tobytes()] |= both
        sets = refined
    classes: dict[int, Node] = defaultdict(lambda: diagram.false)
    for k, points in zip(
        model.rule.apply(_unpack(sets, model)).tolist(), sets.values(), strict=True
    ):
        classes[k] |= points
    return classes


def _unpack(sets: dict[bytes, Node], model: Ensemble) -> Floats:
    return np.frombuffer(bytearray().join(sets), model.base.dtype).reshape(len(sets), -1)


def _add(sums: Floats, model: Ensemble, tree: int, leaves: Floats) -> None:
    first = model.output[tree]
    sums[:, first : first + model.values.shape[1]] += leaves


def _partition(
    diagram: Diagram, model: Ensemble, tree: int, keys: Sequence[Hashable], encoded_bits: Floats
) -> dict[Any, Node]:
    """For each key, the points that reach a leaf of this tree with that key."""
    trees = model.trees
    end = trees.roots[tree + 1] if tree + 1 < len(trees.roots) else len(trees.feature)
    below: dict[int, dict[Any, Node]] = {}
    for node in reversed(range(trees.roots[tree], end)):
        if (feature := int(trees.feature[node])) == LEAF:
            below[node] = {keys[node]: diagram.true}
            continue
        sides = below.pop(trees.left[node]), below.pop(trees.right[node])
        cuts_below = np.searchsorted(trees.cuts_of(node), encoded_bits[:, feature])
        zero, one = (sides[count % 2] for count in cuts_below)
        test, nowhere = diagram.variables[feature], diagram.false
        below[node] = {
            key: test.ite(one.get(key, nowhere), zero.get(key, nowhere)) for key in zero | one
        }
    return below[trees.roots[tree]]
