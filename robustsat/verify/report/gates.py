"""Shares of robust rows, the gates on them, and how both are printed."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

PASSED, FAILED, UNDECIDED = "passed", "failed", "undecided"
_MOST_DECIMALS = 12  # beyond them, a float times 100 shows its rounding


class Figures(NamedTuple):
    """Some rows, by what became of them."""

    robust: int
    open: int  # unknown, or never reached
    attacked: int
    wrong: int  # with no attack
    constant: float | None = None  # the constant classifier's score on these rows

    @property
    def rows(self) -> int:
        return self.robust + self.open + self.attacked + self.wrong

    @property
    def lower(self) -> float:
        return self.robust / max(self.rows, 1)

    @property
    def upper(self) -> float:
        return (self.robust + self.open) / max(self.rows, 1)

    def result(self, at_least: float | None) -> str:
        """No rows are no evidence, so they fail every gate."""
        if at_least is None:
            return PASSED
        if not self.rows or self.upper < at_least:
            return FAILED
        return PASSED if self.lower >= at_least else UNDECIDED

    def needed(self, at_least: float) -> int:
        """The fewest robust rows that would pass."""
        return bisect_left(range(self.rows + 1), at_least, key=lambda n: n / max(self.rows, 1))

    def shown(self, at_least: float | None = None) -> str:
        return percent_span(self.lower, self.upper, at_least) if self.rows else "no rows"


def worst(results: Iterable[str]) -> str:
    return max(results, key=(PASSED, UNDECIDED, FAILED).index, default=PASSED)


def percent(share: float, gate: float | None = None) -> str:
    """To one decimal, or as many more as keep it from a false 0%, 100% or side of the gate.

    >>> percent(0.8), percent(0.99999), percent(1), percent(0.7996, gate=0.8)
    ('80.0%', '99.999%', '100.0%', '79.96%')
    """
    for decimals in range(1, _MOST_DECIMALS):
        shown = Decimal(f"{100 * share:.{decimals}f}")
        false_end = 0 < share < 1 and shown in (0, 100)
        false_side = gate is not None and (shown >= _hundredfold(gate)) != (share >= gate)
        if not (false_end or false_side):
            return f"{shown:f}%"
    return exact_percent(share)


def percent_span(lower: float, upper: float, gate: float | None = None) -> str:
    low = percent(lower, gate)
    return low if lower == upper else f"{low} to {percent(upper, gate)}"


def exact_percent(share: float) -> str:
    """With all the digits that the number was written with.

    >>> exact_percent(0.8), exact_percent(0.07125), exact_percent(1)
    ('80%', '7.125%', '100%')
    """
    return f"{_hundredfold(share):f}%"


def _hundredfold(share: float) -> Decimal:
    return Decimal(f"{Decimal(repr(float(share))):f}e2")  # exact in any decimal context
