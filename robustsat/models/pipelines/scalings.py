"""Linear steps in floating point, and their exact inverses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from robustsat.arrays import FLOAT64_MAX, Floats, Ints, last_float_where


class Scaling(NamedTuple):
    """clip((z - centre) / divisor * factor + offset, low, high). A default changes no bit.

    z and each result are rounded to a float of `size` bytes. Where the terms have that size too,
    this is that type's own arithmetic: float64 is wide enough for two roundings to equal one.
    """

    centre: float = 0.0
    divisor: float = 1.0
    factor: float = 1.0
    offset: float = 0.0
    low: float = -np.inf
    high: float = np.inf
    size: int = 8


class Scalings:
    """Chains of scalings alone, applied to many numbers at once."""

    def __init__(self, chains: Sequence[Sequence[Scaling]]) -> None:
        self.scales = np.array([bool(chain) for chain in chains], dtype=bool)
        depth = max(map(len, chains), default=0)
        padded = [(*chain, *[Scaling()] * (depth - len(chain))) for chain in chains]
        self._stages = np.array(padded).reshape(len(chains), depth, len(Scaling._fields)).T

    def function(self, which: Ints) -> Callable[[Floats], Floats]:
        """Chain `which[i]` for the i-th number. What overflows stays infinite."""
        stages = self._stages[:, :, which].swapaxes(0, 1).copy()
        fits = [_rounding(stage[-1]) for stage in stages]

        def apply(z: Floats) -> Floats:
            with np.errstate(all="ignore"):
                for (centre, divisor, factor, offset, low, high, _), fit in zip(
                    stages, fits, strict=True
                ):
                    z = fit(z)
                    scaled = fit(fit(fit(fit(z - centre) / divisor) * factor) + offset)
                    z = np.where(np.isinf(z), z, fit(scaled.clip(low, high)))
            return z

        return apply

    def pull_back(self, which: Ints, cuts: Floats) -> Floats:
        """The largest input that each chain takes to at most its cut; -inf if there is none."""
        function, end = self.function(which), np.full(len(cuts), FLOAT64_MAX)
        return last_float_where(lambda z: function(z) <= cuts, -end, end)


def distinct_cuts(which: Ints, cuts: Floats) -> tuple[Ints, Floats, Ints]:
    """Each pair of a chain and a cut once, and the place of each given pair among those."""
    pairs = which.astype(np.complex128)  # a pair that NumPy sorts quickly
    pairs.imag = cuts
    distinct, inverse = np.unique(pairs, return_inverse=True)
    return distinct.real.astype(int), distinct.imag, inverse


def _rounding(sizes: Floats) -> Callable[[Floats], Floats]:
    """Rounds the i-th number to a float of `sizes[i]` bytes."""
    narrow = [(f"f{size:.0f}", sizes == size) for size in np.unique(sizes[sizes < 8])]

    def rounded(z: Floats) -> Floats:
        for kind, chosen in narrow:
            z = np.where(chosen, z.astype(kind), z)
        return z

    return rounded
