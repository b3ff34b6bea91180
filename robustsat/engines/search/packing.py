"""From a model's trees and a space to the kernel's records."""

import numpy as np

from robustsat.arrays import Ints
from robustsat.engines.search.forest import (
    CUT,
    DETAIL,
    NODE,
    VARIABLE,
    WIDTH_BITS,
    PackedForest,
    Records,
)
from robustsat.errors import LimitExceeded
from robustsat.models.goals import FixedPoint
from robustsat.models.recode import recode
from robustsat.models.trees import LEAF, JointTrees, Trees
from robustsat.spec.space import Space

_MOST_UNITS = 2**31 - 1  # a node holds a position among them


def pack_forest(trees: Trees, kinds: Ints, rows: Ints, units: Ints, space: Space) -> PackedForest:
    """Each node has a kind, and each leaf a row of the units."""
    trees = recode(trees, space)
    splits = np.flatnonzero(trees.feature != LEAF)
    children = np.column_stack([trees.left[splits], trees.right[splits]])
    origin = np.concatenate([trees.roots, children.ravel()])
    left = rows.astype(np.int32)
    left[splits] = len(trees.roots) + 2 * np.arange(len(splits))

    details = np.zeros(len(origin), DETAIL)
    details["first_cut"], details["end_cut"] = trees.cut_start[origin], trees.cut_start[origin + 1]
    details["nan_left"], details["kind"] = trees.nan_left[origin], kinds[origin]
    nodes = np.zeros(len(origin), NODE)
    nodes["feature"], nodes["left"], nodes["cut"] = trees.feature[origin], left[origin], np.nan
    plain = details["end_cut"] - details["first_cut"] == 1
    nodes["cut"][plain] = trees.cuts[details["first_cut"][plain]]

    cuts = np.zeros(len(trees.cuts), CUT)
    cuts["value"], cuts["feature"] = trees.cuts, trees.feature_of_cut()
    cuts["rank"], representatives = _ranks(cuts["feature"], cuts["value"])
    details["rank"] = -1
    details["rank"][plain] = cuts["rank"][details["first_cut"][plain]]
    return PackedForest(nodes, details, cuts, cuts[representatives], units)


def pack_units(joint: JointTrees, fixed_points: list[FixedPoint]) -> tuple[Ints, Ints]:
    """The position of each node's row, and the table that gains.py describes."""
    own_kinds = [joint.spread(k, each.leaves.kind) for k, each in enumerate(fixed_points)]
    kinds = joint_kinds(own_kinds)
    examples = np.zeros(kinds.max() + 1, np.intp)
    examples[kinds] = np.arange(len(kinds))
    found, first_sum = [], 0
    for each, own in zip(fixed_points, own_kinds, strict=True):
        cells = (2 * each.units + each.is_rounded[:, None])[kind := own[examples]]
        rows, columns = np.divmod(np.flatnonzero(cells != 0), cells.shape[1])
        sums = first_sum + each.leaves.output[kind[rows]] + columns
        found.append((rows, sums, cells[rows, columns]))
        first_sum += len(each.model.base)
    rows, sums, cells = map(np.concatenate, zip(*found, strict=True))

    firsts, ends = np.full(len(examples), first_sum), np.zeros(len(examples), np.int64)
    np.minimum.at(firsts, rows, sums)
    np.maximum.at(ends, rows, sums + 1)
    widths = np.maximum(ends - firsts, 0)
    starts = np.cumsum(widths + 2) - widths
    if (size := starts[-1] + widths[-1] + 2) > _MOST_UNITS:
        raise LimitExceeded(f"got {size:,} distinct leaf values; expected at most {_MOST_UNITS:,}")
    units = np.zeros(size, np.int64)
    units[starts] = firsts << WIDTH_BITS | widths
    units[(starts + 1 - firsts)[rows] + sums] = cells
    return starts[kinds], units


def pack_variables(space: Space) -> Records:
    variables = np.zeros(len(space.columns), VARIABLE)
    variables["integer"] = space.integer
    if space.costs:
        variables["fall"], variables["rise"] = space.costs.weights
        variables["flat"] = space.costs.flat
    return variables


def joint_kinds(kinds: list[Ints]) -> Ints:
    """One number for the nodes that are of the same kinds in every model."""
    return kinds[0] if len(kinds) == 1 else _ranks(*kinds)[0]


def _ranks(*keys: np.ndarray) -> tuple[Ints, Ints]:
    """Number the distinct rows of these columns in order; also give one row for each number."""
    order = np.lexsort(keys[::-1])
    is_new = np.ones(len(order), dtype=bool)
    is_new[1:] = np.any([key[order[1:]] != key[order[:-1]] for key in keys], axis=0)
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.cumsum(is_new) - 1
    return ranks, order[is_new]
