"""An entry of the catalogue, and what its finite forms have in common."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import numpy as np

from robustsat.arrays import Bools
from robustsat.theory.checker import CheckOptions, FiniteClaim
from robustsat.theory.reports import Report


class Standing(StrEnum):
    HOLDS = "holds"
    PROOF = "proof repaired"  # the statement is true, and a step of its proof is not
    FALSE = "statement repaired"
    ASYMPTOTIC = "asymptotic"  # only its finite ingredients can be checked


@dataclass(frozen=True)
class Proposition:
    """A result of the paper, with the finite claims that stand for it."""

    id: str
    standing: Standing
    summary: str  # of the form that is checked by default
    claims: tuple[FiniteClaim, ...] = ()
    printed: tuple[FiniteClaim, ...] = ()  # what the paper has instead, where it differs
    printed_summary: str = ""
    rests_on: tuple[Proposition, ...] = ()

    def ingredients(self, as_printed: bool) -> dict[FiniteClaim, str]:
        """Each finite claim once, with the id of the statement that it belongs to."""
        found = dict.fromkeys((as_printed and self.printed) or self.claims, self.id)
        for statement in self.rests_on:
            found |= statement.ingredients(as_printed)
        return found

    def check(self, n: int | None, as_printed: bool, options: CheckOptions) -> Report:
        ingredients = self.ingredients(as_printed)
        for claim in ingredients:
            claim.last_size(n)  # refuse before any work is done
        parts = tuple(
            replace(_run(claim, n, options), claim=f"{owner}, {claim.name}")
            for claim, owner in ingredients.items()
        )
        refuted = next((part for part in parts if part.verdict == "refuted"), None)
        return Report(
            self.id,
            options.seed,
            sizes=parts[0].sizes if len(parts) == 1 else (),
            scope=parts[0].scope if len(parts) == 1 else "",
            tighten=options.tighten,
            counterexample=None if refuted is None else refuted.counterexample,
            failed=None if refuted is None else refuted.failed,
            note=self._note(as_printed, refuted),
            parts=parts,
            fallbacks=parts[0].fallbacks if len(parts) == 1 else (),
            proofs=tuple(proof for part in parts for proof in part.proofs),
        )

    def _note(self, as_printed: bool, refuted: Report | None) -> str:
        if self.standing is Standing.ASYMPTOTIC:
            note = (
                f"{self.summary}\nThis is asymptotic: the verdict is about the finite claims that "
                "it rests on, not about the statement."
            )
            if not self.claims:
                others = " and ".join(statement.id for statement in self.rests_on)
                note += f"\nThis entry runs no check of its own, only those of {others}."
            if refuted is not None:
                note += f"\nWhat is refuted is the step '{refuted.claim}', not the statement."
            return note
        if as_printed and self.printed:
            return f"As printed: {self.printed_summary}"
        return f"Repaired: {self.summary}" if self.standing is Standing.FALSE else self.summary


# Asymptotic statements share ingredients, and the catalogue's claims never change.
_run = lru_cache(maxsize=256)(FiniteClaim.run)


def cube(n: int) -> Bools:
    """Every point of n bits. Row x is the point that a Region calls x."""
    return np.arange(2**n)[:, None] >> np.arange(n) & 1 == 1


def hundred(n: int) -> range:
    """The n-th hundred of the positive integers: size n of a claim about formulas alone."""
    return range(100 * n - 99, 100 * n + 1)


def bound(name: str, **values: Any) -> Any:
    """An expression of `bounds` at these values. It is exact unless it takes a logarithm."""
    return _compiled(name, tuple(values))(*map(Fraction, values.values()))


@cache
def _compiled(name: str, parameters: tuple[str, ...]) -> Callable[..., Any]:
    from sympy import lambdify

    from robustsat.theory import bounds

    symbols = [getattr(bounds, parameter) for parameter in parameters]
    return lambdify(symbols, getattr(bounds, name), "math")
