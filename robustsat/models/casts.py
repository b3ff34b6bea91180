"""Rounding a model's input to a narrower float type. Only the cuts and the limits move."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robustsat.arrays import Bools, Floats
from robustsat.models.build import cast_cuts, cast_limit
from robustsat.models.trees import LEAF, Trees
from robustsat.spec.columns import Columns

Narrow = dict[np.dtype, Bools]  # each float type below float64, and the columns that have it


def narrow_columns(floats: Sequence[np.dtype], columns: Columns) -> Narrow:
    """A category is a position here, so it is never rounded."""
    kinds = np.array([kind.itemsize for kind in floats])
    kinds[list(columns.categories)] = 8
    return {np.dtype(f"f{size}"): kinds == size for size in set(kinds.tolist()) - {8}}


def cast_trees(trees: Trees, narrow: Narrow) -> Trees:
    """Trees that send z where these send the rounded z."""
    cuts, features = trees.cuts.copy(), trees.feature_of_cut()
    for kind, columns in narrow.items():
        cuts[columns[features]] = cast_cuts(cuts[columns[features]], kind)
    return with_moved_cuts(trees, cuts)


def cast_limits(columns: Columns, narrow: Narrow) -> Columns:
    """The numbers that round to finite ones within the limits."""
    ends = np.array([-columns.lower, columns.upper])
    for kind, chosen in narrow.items():
        ends[:, chosen] = np.minimum(cast_cuts(ends[:, chosen], kind), cast_limit(kind))
    return replace(columns, lower=-ends[0], upper=ends[1])


def cast_rows(rows: np.ndarray, narrow: Narrow) -> np.ndarray:
    """The rounded rows: of the narrow type itself, if all columns share it."""
    rows = rows.copy()
    for kind, chosen in narrow.items():
        with np.errstate(under="ignore"):
            rounded = rows[:, chosen].astype(np.float64).astype(kind)
        if chosen.all():
            return rounded
        rows[:, chosen] = rounded
    return rows


def with_moved_cuts(trees: Trees, cuts: Floats) -> Trees:
    """Two cuts of a node that now coincide enclose no number, so they cancel."""
    if np.array_equal(cuts, trees.cuts):
        return trees
    node = np.repeat(np.arange(len(trees.feature)), np.diff(trees.cut_start))
    firsts = np.flatnonzero(np.r_[True, (cuts[1:] != cuts[:-1]) | (node[1:] != node[:-1])])
    kept = firsts[np.diff(firsts, append=len(cuts)) % 2 == 1]
    counts = np.bincount(node[kept], minlength=len(trees.feature))
    all_left = (counts == 0) & (trees.feature != LEAF)
    return trees._replace(
        cuts=np.insert(cuts[kept], counts.cumsum()[all_left], np.inf),
        cut_start=np.r_[0, (counts + all_left).cumsum()].astype(np.int32),
    )
