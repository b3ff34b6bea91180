"""Where a curve crosses a cut: once in exact arithmetic, but any odd number of times in floats."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from robustsat.arrays import FLOAT64_MAX, Floats, Ints, last_float_where
from robustsat.models.build import cast_cuts
from robustsat.models.live import quietly
from robustsat.models.pipelines.curves import StepCurve

# A cut's *band* has the inputs whose result is within rounding of it.
_NEIGHBOURS = 32  # floats on each side of a crossing that are always tried
_REACH = {2: 2**16, 4: 2**22, 8: 2**9}  # and as far as the band goes, by the bytes of a float
_SPREAD = np.linspace(0, 1, 129)  # over each half of the band
_BATCH_CUTS, _BATCH_FLOATS = 1024, 2**18


def crossings(curve: StepCurve, columns: Ints, cuts: Floats) -> tuple[Ints, Floats]:
    """Each input after which the result changes sides, and the position of the cut that it is for.

    `columns` has the step's column for each cut. Below its edge, a curve counts as -inf.
    """
    with quietly():
        noise = curve.shape.noise(cuts) * float(np.finfo(f"f{curve.size}").eps)
        noise = np.where(np.isfinite(np.abs(cuts) + noise), noise, 0)
        levels = np.concatenate([cuts - noise, cuts, cuts + noise])
        function, end = _function(curve, np.tile(columns, 3)), np.full(len(levels), FLOAT64_MAX)
        found = last_float_where(lambda z: function(z) <= levels, -end, end).reshape(3, -1)
        is_noisy = (noise > 0) & (np.abs(found[1]) < FLOAT64_MAX)
        parts = [(np.flatnonzero(~is_noisy), found[1, ~is_noisy])]
        for column in np.unique(columns[is_noisy]):
            chosen = np.flatnonzero(is_noisy & (columns == column))
            for batch in np.array_split(chosen, len(chosen) // _BATCH_CUTS + 1):
                owners, inputs = _scan(curve, column, cuts[batch], found[:, batch])
                parts.append((batch[owners], inputs))
    all_owners, all_inputs = zip(*parts, strict=True)
    return np.concatenate(all_owners), np.concatenate(all_inputs)


def _scan(curve: StepCurve, column: int, cuts: Floats, found: Floats) -> tuple[Ints, Floats]:
    """Every change of side among some samples. Those at -inf and inf keep the count odd."""
    function, kind = _of_column(curve, column), np.dtype(f"f{curve.size}")
    bands = _finite_bands(found, float(np.finfo(kind).max))
    falls = _falls_across(function, cuts, bands.astype(kind))
    ends = np.tile([-np.inf, np.inf], (len(cuts), 1))
    samples = np.sort(np.hstack([_spread(bands), falls, ends]).astype(kind), axis=1)
    is_above = function(samples) > cuts[:, None]
    owners, places = np.nonzero(is_above[:, 1:] != is_above[:, :-1])
    low, high = samples[owners, places], samples[owners, places + 1]
    inputs = low.astype(np.float64) if curve.size == 8 else cast_cuts(low, samples.dtype)
    if (wide := np.nextafter(low, high) < high).any():
        levels, side = cuts[owners[wide]], is_above[owners, places][wide]
        inputs[wide] = last_float_where(
            lambda z: (function(z) > levels) == side, low[wide], high[wide]
        )
    return owners, inputs


def _finite_bands(found: Floats, top: float) -> Floats:
    """Where a curve levels off, a band has no end. It then mirrors its other half."""
    low, middle, high = found.clip(-top, top)
    mirrored = middle + (middle - np.array([high, low]))
    low, high = np.where(np.abs([low, high]) == top, mirrored.clip(-top, top), [low, high])
    return np.array([low, middle, high])


def _spread(bands: Floats) -> Floats:
    """A step may round millions of inputs to one number, and only then apply what is irregular."""
    low, middle, high = bands
    halves = [np.outer(end / 2 - middle / 2, _SPREAD) * 2 for end in (low, high)]
    return middle[:, None] + np.hstack(halves)


def _falls_across(function: Callable[[Floats], Floats], cuts: Floats, bands: Floats) -> Floats:
    """A padded row for each cut: the floats before and after each fall from above it."""
    rows: list[list[float]] = [[] for _ in cuts]
    for inputs in _floats_in(bands):
        results = function(inputs)
        for at in np.flatnonzero(results[1:] < results[:-1]).tolist():
            for owner in np.flatnonzero((results[at + 1] <= cuts) & (cuts < results[at])).tolist():
                rows[owner] += inputs[at : at + 2].tolist()
    width = max(map(len, rows))
    return np.array([row + [np.inf] * (width - len(row)) for row in rows])


def _floats_in(bands: Floats) -> Iterator[Floats]:
    """Those within reach of the crossings, rising, in batches that overlap by one."""
    size, whole = bands.itemsize, np.dtype(f"i{bands.itemsize}")
    last = int(np.finfo(bands.dtype).max.view(whole))
    low, middle, high = np.abs(bands).view(whole) * np.where(bands < 0, -1, 1)  # floats from zero
    # Near zero, floats are so dense that all within reach would be next to nothing of the band.
    reach = np.where(np.abs(bands[1]) < (bands[2] - bands[0]) / 64, 0, _REACH[size])
    firsts = (np.clip(low, middle - reach, middle) - _NEIGHBOURS).clip(min=-last)
    lasts = (np.clip(high, middle, middle + reach) + _NEIGHBOURS).clip(max=last)
    order = firsts.argsort()
    lasts = np.maximum.accumulate(lasts[order])
    ends = np.cumsum(lasts - np.maximum(firsts[order], np.r_[-last, lasts[:-1] + 1]) + 1)
    for start in range(0, ends[-1], _BATCH_FLOATS):
        places = np.arange(start, min(start + _BATCH_FLOATS + 1, ends[-1]))
        band = ends.searchsorted(places, "right")
        steps = lasts[band] - (ends[band] - 1 - places)
        yield np.abs(steps).astype(whole).view(bands.dtype) * np.sign(steps).astype(bands.dtype)


def _of_column(curve: StepCurve, column: int) -> Callable[[np.ndarray], Floats]:
    transform = curve.shape.transform(curve.step, np.array([column]))
    return lambda z: _apply(curve, transform, z.reshape(-1, 1)).reshape(z.shape)


def _function(curve: StepCurve, columns: Ints) -> Callable[[Floats], Floats]:
    """Column `columns[i]` for the i-th number. They share a table, as a call costs much."""
    used, places, counts = np.unique(columns, return_inverse=True, return_counts=True)
    rows = np.empty(len(columns), int)
    starts = (counts.cumsum() - counts).repeat(counts)
    rows[np.argsort(places, kind="stable")] = np.arange(len(columns)) - starts
    transform = curve.shape.transform(curve.step, used)
    table = np.ones((counts.max(), len(used)), order="F")

    def apply(z: Floats) -> Floats:
        table[rows, places] = z
        return _apply(curve, transform, table)[rows, places]

    return apply


def _apply(
    curve: StepCurve, transform: Callable[[np.ndarray], np.ndarray], z: np.ndarray
) -> Floats:
    """What overflows stays infinite."""
    z = z.astype(f"f{curve.size}")
    is_below = z < np.float64(curve.shape.edge)
    is_taken = np.isfinite(z) & ~is_below
    results = np.asarray(transform(np.where(is_taken, z, 1)), dtype=np.float64)
    return np.where(is_taken, results, np.where(is_below, -np.inf, z))
