"""What the paths of a walk take from their budgets at the least, in whole shares."""

from __future__ import annotations

import numpy as np

from robustsat.arrays import FLOAT64_MAX, Bools, Floats, Ints
from robustsat.spec.costs import Costs

WHOLE_BUDGET = 2**30
_TINY = 1e-290  # below this, a float's rounding is no longer small beside it


@np.errstate(all="ignore")
def least_shares(costs: Costs, radii: Floats, variables: Ints, x: Floats, ends: Floats) -> Ints:
    """For moves from x to `ends` or beyond: never more than their part of WHOLE_BUDGET.

    Floats err by far less than the one share that is taken off. Any overflow is rounded down.
    """
    weights = np.minimum(costs.weights[(ends >= x).astype(np.intp), variables], FLOAT64_MAX)
    is_flat = costs.flat[variables] | (costs.power == 0)
    lengths = np.where(is_flat, 1, np.minimum(abs(ends - x), FLOAT64_MAX))
    amounts = np.minimum(weights * lengths, FLOAT64_MAX)
    amounts[(x == np.inf) | (ends == np.inf)] = costs.power == 0  # to fill or blank a field
    parts = np.minimum(amounts / np.maximum(radii, _TINY), 2) ** (costs.power or 1)
    shares: Ints = np.maximum((parts * WHOLE_BUDGET).astype(np.int64) - 1, 0)
    return shares


class Ledger:
    """Each entry is a move that a path has paid for, and links to the one before. 0 is none."""

    def __init__(self) -> None:
        self._entries = np.zeros((4, 1), np.int64)

    def pay(self, last: Ints, variables: Ints, shares: Ints) -> tuple[Bools, Ints]:
        """Which paths can afford one more move each, and the new last entries of those.

        A path pays only for each variable's dearest move.
        """
        before, moved, paid, spent = self._entries
        credit, entries = np.zeros_like(shares), last
        while entries.any():
            credit = np.maximum(credit, paid[entries] * (moved[entries] == variables))
            entries = before[entries]
        totals = spent[last] + np.maximum(shares - credit, 0)
        fits = totals <= WHOLE_BUDGET
        is_new, last = fits & (shares > credit), last.copy()
        added = np.array([column[is_new] for column in (last, variables, shares, totals)])
        last[is_new] = len(before) + np.arange(added.shape[1])
        self._entries = np.hstack([self._entries, added])
        return fits, last[fits]
