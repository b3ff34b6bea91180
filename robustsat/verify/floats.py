"""The inverse of float64 addition."""

import math

import numpy as np

from robustsat.arrays import Floats

_WIDEST_GAP = 2.0**971


def largest_addend(start: Floats, limit: Floats | float) -> Floats:
    """The largest float64 h for which float64 computes `start + h <= limit`.

    The limit is finite. An infinite start gives the opposite infinity.

    >>> largest_addend(np.array([1.0]), 1.0)
    array([1.11022302e-16])
    """
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        gap = np.minimum(np.nextafter(limit, np.inf) - limit, _WIDEST_GAP)
        addend = (limit - start) + gap / 2  # within a few floats of the answer
        while (too_large := start + addend > limit).any():
            addend = np.where(too_large, np.nextafter(addend, -np.inf), addend)
        while (has_room := start + (following := np.nextafter(addend, np.inf)) <= limit).any():
            addend = np.where(has_room, following, addend)
    return addend


def least_reach(start: float, end: float) -> float:
    """The least radius whose box around `start` holds another number. It is for one pair.

    >>> least_reach(1.0, 1.0 + 2**-52)
    1.1102230246251568e-16
    """
    if end < start:
        start, end = -start, -end
    reach = (end - start) - (end - math.nextafter(end, -math.inf)) / 2  # within a few floats
    while start + reach >= end:
        reach = math.nextafter(reach, -math.inf)
    while start + reach < end:
        reach = math.nextafter(reach, math.inf)
    return reach
