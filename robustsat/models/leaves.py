"""An ensemble's leaves in brief. With many classes most values are 0, and most leaves are alike."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.models.ensemble import Ensemble
from robustsat.models.trees import LEAF

_MIX = np.uint64(0x9E3779B97F4A7C15)  # odd, with no pattern in its bits


class _Addends(NamedTuple):
    """The values that are not 0, node by node."""

    node: Ints
    sum: Ints
    value: Floats


class LeafKinds(NamedTuple):
    """Nodes of one *kind* add the same values to the same sums. Kind 0 adds nothing."""

    kind: Ints  # of each node
    values: Floats  # (kinds, width)
    output: Ints  # of each kind: the first sum that it feeds
    lowest: Floats  # (trees, width): of each tree's leaves
    highest: Floats

    @classmethod
    def of(cls, model: Ensemble) -> LeafKinds:
        """This is the only pass over all of `model.values`."""
        owners = model.trees.tree_of_node()
        nodes, columns = np.divmod(np.flatnonzero(model.values != 0), model.values.shape[1])
        trees, found = owners[nodes], model.values[nodes, columns]
        kind = _kinds(_Addends(nodes, model.output[trees] + columns, found), len(owners))
        examples = np.zeros(kind.max() + 1, np.intp)
        examples[kind] = np.arange(len(kind))
        values = model.values[examples]
        values[0] = 0
        extremes = _extremes(model, trees * values.shape[1] + columns, found)
        return cls(kind, values, model.output[owners[examples]], *extremes)


def _kinds(addends: _Addends, nodes: int) -> Ints:
    """A hash proposes which nodes are alike, and their addends decide."""
    starts = np.flatnonzero(np.diff(addends.node, prepend=-1))
    counts = np.diff(starts, append=len(addends.node))
    hashes, proposed = np.unique(np.add.reduceat(_hashes(addends), starts), return_inverse=True)
    examples = np.zeros(len(hashes), np.intp)
    examples[proposed] = np.arange(len(starts))
    like = examples[proposed]
    twins = np.arange(len(addends.node)) + (starts[like] - starts).repeat(counts)
    differs = addends.sum != addends.sum.take(twins, mode="clip")
    differs |= addends.value != addends.value.take(twins, mode="clip")
    apart = np.flatnonzero(np.logical_or.reduceat(differs, starts) | (counts != counts[like]))
    proposed[apart] = len(hashes) + np.arange(len(apart))
    kind = np.zeros(nodes, np.intp)
    kind[addends.node[starts]] = proposed + 1
    return kind


def _hashes(addends: _Addends) -> np.ndarray:
    mixed = addends.value.astype(np.float64).view(np.uint64) + addends.sum.astype(np.uint64) * _MIX
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(32))) * _MIX
    return mixed


def _extremes(model: Ensemble, places: Ints, values: Floats) -> list[Floats]:
    """Given where each value that is not 0 belongs in a flat table of trees by columns."""
    leaves = np.add.reduceat(model.trees.feature == LEAF, model.trees.roots, dtype=np.intp)
    width = model.values.shape[1]
    has_zero = np.bincount(places, minlength=len(leaves) * width) < leaves.repeat(width)
    found = []
    for extreme, neutral in ((np.minimum, np.inf), (np.maximum, -np.inf)):
        table = np.where(has_zero, 0, neutral).astype(values.dtype)
        with np.errstate(invalid="ignore"):
            extreme.at(table, places, values)
        found.append(table.reshape(-1, width))
    return found
