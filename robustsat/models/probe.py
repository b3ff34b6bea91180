"""Compare an ensemble with the live model that it was read from, where they could differ."""

from __future__ import annotations

import math
from bisect import bisect_left

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.columns import Columns
from robustsat.errors import UnsupportedModel, abbreviate
from robustsat.models.ensemble import Ensemble
from robustsat.models.trees import LEAF, Trees

PROBED_SPLITS = 32
_SCATTERED = 48  # random cuts that each row lies beside


def probe(model: Ensemble) -> Ensemble:
    """Return the model, unless the library predicts otherwise for some row of `probe_rows`."""
    if model.live_predict is None:
        return model
    points = probe_rows(model, PROBED_SPLITS)
    rows, sums = model.columns.decode(points), model.sums(points)
    checks = [(model.predict_from(sums), model.live_predict)]
    if model.live_sums is not None:
        checks.append((sums, model.live_sums))
    for ours, live in checks:
        theirs = np.asarray(live(rows))
        if theirs.size != ours.size:
            raise UnsupportedModel(
                f"cannot verify {model.source}: it gives results of shape {theirs.shape}; "
                f"expected {ours.shape}"
            )
        theirs = theirs.reshape(ours.shape)
        for row in np.nonzero(ours != theirs)[0][:1]:
            raise UnsupportedModel(
                f"cannot verify {model.source}: at the row [{abbreviate(rows[row])}] it gives "
                f"{theirs[row : row + 1].tolist()[0]!r}, but its trees as read give "
                f"{ours[row : row + 1].tolist()[0]!r}"
            )
    return model


def probe_rows(model: Ensemble, count: int, seed: int = 0) -> Floats:
    """Encoded rows that reach up to `count` splits: on a cut, just above it, and missing.

    Features that are not needed to get there also lie on or beside cuts.
    """
    rng, trees, columns = np.random.default_rng(seed), model.trees, model.columns
    splits = np.flatnonzero(trees.feature != LEAF)
    grid = _Grid(columns)
    if not len(splits):
        return grid.clip(np.zeros((1, len(columns))))
    targets = rng.choice(splits, min(count, len(splits)), replace=False)
    points = _scatter(trees, grid, len(targets), rng)
    parents = np.full(len(trees.feature), LEAF)
    parents[trees.left[splits]] = parents[trees.right[splits]] = splits
    for point, target in zip(points, targets.tolist(), strict=True):
        _steer(point, target, trees, parents, grid)
    features = trees.feature[targets]
    cuts = trees.cuts[rng.integers(trees.cut_start[targets], trees.cut_start[targets + 1])]
    on, above = grid.beside(cuts, features)
    points = np.stack([points] * 3)
    points[:, np.arange(len(targets)), features] = on, above, np.full(len(targets), np.nan)
    return grid.clip(np.concatenate([*points[:2], points[2, columns.allows_nan[features]]]))


class _Grid:
    """The values that each column can hold."""

    def __init__(self, columns: Columns) -> None:
        self.allows_nan = columns.allows_nan
        self.lower, self.upper = columns.lower.copy(), columns.upper.copy()
        self.whole = np.full(len(columns), columns.bits)
        for column, categories in columns.categories.items():
            last = len(categories.values) - 1 + categories.allows_unseen
            self.whole[column], self.lower[column], self.upper[column] = True, 0, last

    def beside(self, cuts: Floats, features: Ints) -> tuple[Floats, Floats]:
        """The last value up to each cut, and the first one above it."""
        on = np.where(self.whole[features], np.floor(cuts), cuts)
        with np.errstate(over="ignore", under="ignore"):
            return on, np.where(self.whole[features], on + 1, np.nextafter(on, np.inf))

    def clip(self, points: Floats) -> Floats:
        return np.minimum(np.maximum(points, self.lower), self.upper)


def _scatter(trees: Trees, grid: _Grid, count: int, rng: np.random.Generator) -> Floats:
    """Random rows of values beside cuts. The features that none of these concern are zero."""
    points = np.zeros((count, len(grid.lower)))
    picks = rng.integers(len(trees.cuts), size=(count, min(2 * len(grid.lower), _SCATTERED)))
    features = trees.feature[np.searchsorted(trees.cut_start, picks, side="right") - 1]
    values = np.where(rng.random(picks.shape) < 0.5, *grid.beside(trees.cuts[picks], features))
    values[(rng.random(picks.shape) < 0.05) & grid.allows_nan[features]] = np.nan
    points[np.arange(count)[:, None], features] = values
    return grid.clip(points)


def _steer(point: Floats, target: int, trees: Trees, parents: Ints, grid: _Grid) -> None:
    """Move a point to a node, from the root down.

    Each move is the shortest that turns the point the right way. So it keeps to the earlier turns
    wherever they leave one interval, and on categories most of the time.
    """
    path = [target]
    while (parent := parents.item(path[-1])) != LEAF:
        path.append(parent)
    for node, child in zip(path[:0:-1], path[-2::-1], strict=True):
        feature, goes_left = trees.feature.item(node), trees.left.item(node) == child
        value, cuts = point.item(feature), trees.cuts_of(node).tolist()
        if value != value:
            if trees.nan_left.item(node) == goes_left:
                continue
            point[feature] = value = 0.0
        cell = bisect_left(cuts, value)
        if (cell % 2 == 0) == goes_left:
            continue
        below = cuts[cell - 1] if cell else -math.inf
        if below >= grid.lower.item(feature):
            point[feature] = math.floor(below) if grid.whole[feature] else below
        elif cell < len(cuts) and cuts[cell] < grid.upper.item(feature):
            cut = cuts[cell]
            point[feature] = cut // 1 + 1 if grid.whole[feature] else math.nextafter(cut, math.inf)
        elif grid.allows_nan[feature]:
            point[feature] = math.nan
