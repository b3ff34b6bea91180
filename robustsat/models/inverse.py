"""From a regressor's outputs back to its sums, exactly."""

import numpy as np

from robustsat.arrays import Floats, last_float_where
from robustsat.models.rules import Link

_NEIGHBOURS = 3  # on each side of a guess


def last_low_sums(link: Link, dtype: np.dtype, is_low: np.ufunc, limits: Floats) -> Floats:
    """For each limit, the greatest finite sum with `is_low(its output, limit)`, or else -inf.

    Bisection takes 64 rounds even for one row, so a line first tries the floats around its inverse.
    """
    sums = np.full(len(limits), np.nan)
    with np.errstate(all="ignore"):
        if (line := link.line()) is not None:
            tried = _neighbours(((limits - line.bias) / line.slope).astype(dtype))
            lows = is_low(link.apply(tried.reshape(-1, 1)).reshape(tried.shape), limits).sum(axis=0)
            last = tried[lows - 1, np.arange(len(limits))]
            is_enclosed = (lows > 0) & (lows < len(tried)) & np.isfinite(last)
            sums[is_enclosed] = last[is_enclosed]
        if (left := np.isnan(sums)).any():
            sums[left] = _by_bisection(link, dtype, is_low, limits[left])
    return sums


def _neighbours(guesses: Floats) -> Floats:
    """Rising rows of consecutive floats."""
    towards = np.full((2 * _NEIGHBOURS + 1, len(guesses)), np.inf, guesses.dtype)
    towards[0] = guesses - _NEIGHBOURS * np.spacing(abs(guesses))
    return np.nextafter.accumulate(towards)


def _by_bisection(link: Link, dtype: np.dtype, is_low: np.ufunc, limits: Floats) -> Floats:
    def holds(sums: Floats) -> np.ndarray:
        return is_low(link.apply(_round_down(sums, dtype)[:, None]), limits)

    end = np.full(len(limits), np.finfo(dtype).max, dtype=np.float64)
    return _round_down(last_float_where(holds, -end, end), dtype)


def _round_down(values: Floats, dtype: np.dtype) -> Floats:
    nearest = values.astype(dtype)
    return np.where(nearest > values, np.nextafter(nearest, dtype.type(-np.inf)), nearest)
