"""Checking a universal claim on small cases: on all of them, or on a seeded sample."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from itertools import chain, product
from random import Random
from typing import Any, NamedTuple

import numpy as np

from robustsat.errors import InputError, LimitExceeded
from robustsat.theory.arguments import fraction, whole
from robustsat.theory.spaces import Indexed, Sampler, tuples

SAMPLES = 2000
_RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}

Spaces = Callable[[int], Mapping[str, Any]]


class Compare(NamedTuple):
    """A number against its bound, such as Compare(risk, "<=", bound).

    Unlike a plain comparison it shows both numbers in a counterexample, and can be tightened.
    """

    value: Any
    relation: str
    bound: Any

    def __bool__(self) -> bool:
        if self.relation not in _RELATIONS:
            raise InputError(f"got the relation {self.relation!r}; expected one of {[*_RELATIONS]}")
        return bool(_RELATIONS[self.relation](self.value, self.bound))

    def tightened(self, factor: Fraction) -> Compare:
        scale = 1 / factor if self.relation.startswith("<") else factor
        return self._replace(bound=self.bound * scale)

    def __str__(self) -> str:
        return f"{_number(self.value)} {self.relation} {_number(self.bound)}"


class Given(NamedTuple):
    """A hypothesis. An instance that does not meet it is vacuous, and goes no further."""

    condition: Any


class Effort(NamedTuple):
    """The options of `Claim.check`."""

    seed: int = 0
    budget: int | None = None
    samples: int | None = None
    tighten: Fraction = Fraction(1)


@dataclass(frozen=True)
class Report:
    """What a check found. With `parts`, the counts are the sums of theirs."""

    claim: str
    instances: int
    non_vacuous: int  # how many instances met the hypothesis
    exhaustive: bool  # False if any size was sampled
    n: int  # the last size that was reached
    seed: int
    counterexample: dict[str, Any] | None = None  # the value of each variable
    failed: str | None = None  # the comparison that is false there, if it is one
    note: str = ""
    parts: tuple[Report, ...] = field(default=(), repr=False)

    @property
    def verdict(self) -> str:
        """One of "holds", "refuted" and "vacuous"."""
        if self.counterexample is not None:
            return "refuted"
        return "holds" if self.non_vacuous else "vacuous"

    def to_json(self) -> dict[str, Any]:
        plain = vars(self) | {"parts": [part.to_json() for part in self.parts]}
        if self.counterexample is not None:
            plain["counterexample"] = {k: _plain(v) for k, v in self.counterexample.items()}
        return {"claim": self.claim, "verdict": self.verdict} | plain

    def __str__(self) -> str:
        lines = [self._summary(), *filter(None, [self.note])]
        lines += [f"  {part._summary()}" for part in self.parts if len(self.parts) > 1]
        if self.counterexample is not None:
            lines.append("Counterexample:")
            lines += [f"  {name} = {_plain(value)}" for name, value in self.counterexample.items()]
            lines += [f"  where it is false that {self.failed}"] if self.failed else []
        return "\n".join(lines)

    def _summary(self) -> str:
        how = "exhaustive" if self.exhaustive else f"sampled with seed {self.seed}"
        return (
            f"{self.claim}: {self.verdict} ({self.non_vacuous:,} of {self.instances:,} instances "
            f"met the hypothesis; n <= {self.n}, {how})"
        )


@dataclass(frozen=True)
class Claim:
    """That `test` passes on every instance of every size. The decorator `claim` makes one.

    test: takes an instance as keyword arguments. It returns its conclusion, or yields `Given`
        hypotheses and then conclusions. A conclusion is a Boolean or a `Compare`.
    over: takes a size n, and gives each variable's space. The key "a, b" takes a space of pairs.
    n: the default size. All sizes from 1 up are checked, so the first counterexample is small.
    budget: a size is exhausted if it has at most so many instances, and is sampled otherwise.
    draws: how often, for each size, the variables that range over a `Sampler` are drawn.
    largest: a greater size is refused.
    """

    name: str
    test: Callable[..., Any]
    over: Spaces
    n: int = 3
    budget: int = 100_000
    draws: int = 30
    largest: int = 10

    def check(
        self,
        n: int | None = None,
        seed: int = 0,
        budget: int | None = None,
        samples: int | None = None,
        tighten: Any = 1,
    ) -> Report:
        """Check the sizes from 1 to n, and stop at the first counterexample.

        samples: how many instances to take from a size that is past the budget.
        tighten: strengthen the claim by this factor. It lowers the upper bounds that are
            concluded and raises the others, and does the reverse to the bounds that are `Given`.
        """
        return self.run(n, checked_effort(seed, budget, samples, tighten))

    def last_size(self, n: int | None) -> int:
        if n is not None and whole("n", n, 1) > (largest := max(self.largest, self.n)):
            raise LimitExceeded(f"got n = {n}; the limit for '{self.name}' is {largest}")
        return whole("n", self.n if n is None else n, 1)

    def run(self, n: int | None, effort: Effort) -> Report:
        instances = met = 0
        exhaustive = True
        factor = None if effort.tighten == 1 else effort.tighten
        for size in range(1, self.last_size(n) + 1):
            complete, cases = self._instances(size, effort)
            exhaustive &= complete
            for instance in cases:
                instances += 1
                outcome = self._judge(instance, factor)
                met += outcome is not None
                if outcome is not None and outcome is not True:
                    failed = str(outcome) if isinstance(outcome, Compare) else None
                    counts = instances, met, exhaustive, size, effort.seed
                    return Report(self.name, *counts, counterexample=instance, failed=failed)
        return Report(self.name, instances, met, exhaustive, size, effort.seed)

    def _judge(self, instance: dict[str, Any], factor: Fraction | None) -> Any:
        """True if the instance passes, None if it is vacuous, or else the false conclusion."""
        result, outcome = self.test(**instance), None
        for step in result if isinstance(result, Iterator) else [result]:
            if isinstance(step, Given):
                condition = step.condition
                if factor and isinstance(condition, Compare):
                    condition = condition.tightened(1 / factor)
                if not condition:
                    break
                continue
            if not isinstance(step, (bool, Compare, np.bool_)):
                raise InputError(
                    f"'{self.name}' gave {step!r:.60}; expected a Boolean or a Compare"
                )
            conclusion = step.tightened(factor) if factor and isinstance(step, Compare) else step
            if not conclusion:
                return conclusion
            outcome = True
        return outcome

    def _instances(self, size: int, effort: Effort) -> tuple[bool, Iterator[dict[str, Any]]]:
        """Whether these are all the instances of the size, and the instances."""
        spaces = self.over(size)
        samplers = {key: space for key, space in spaces.items() if isinstance(space, Sampler)}
        finite = {key: Indexed.of(space) for key, space in spaces.items() if key not in samplers}
        grid, draws = tuples(*finite.values()), self.draws if samplers else 1
        budget = self.budget if effort.budget is None else effort.budget
        fits = grid.size * draws <= budget
        per_draw = -(-(effort.samples or min(budget, SAMPLES)) // draws)
        rng = Random(f"{effort.seed} {size}")

        def one_draw() -> Iterator[dict[str, Any]]:
            drawn = _named(samplers, [sampler.draw(rng) for sampler in samplers.values()])
            sample = (grid.at(rng.randrange(grid.size)) for _ in range(per_draw))
            rows = product(*finite.values()) if fits else sample
            return (_named(finite, row) | drawn for row in rows)

        if grid.size == 0:
            return True, iter(())
        return fits and not samplers, chain.from_iterable(one_draw() for _ in range(draws))


def claim(over: Spaces, name: str = "", **settings: int) -> Callable[[Callable[..., Any]], Claim]:
    """Turn a function into a `Claim` over these spaces.

    >>> from robustsat.theory import robust_risk, spaces
    >>> @claim(lambda n: {"h": spaces.parities(n), "c": spaces.parities(n)})
    ... def parities_are_far_apart(h, c):
    ...     yield Given(h != c)
    ...     yield Compare(robust_risk(h, c, rho=0), ">=", 0.5)
    >>> print(parities_are_far_apart.check(n=2))
    parities are far apart: holds (68 of 80 instances met the hypothesis; n <= 2, exhaustive)
    """
    checked = {key: whole(key, value, 1) for key, value in settings.items()}
    return lambda test: Claim(name or test.__name__.replace("_", " "), test, over, **checked)


def checked_effort(seed: int, budget: int | None, samples: int | None, tighten: Any) -> Effort:
    return Effort(
        whole("seed", seed),
        None if budget is None else whole("budget", budget, 1),
        None if samples is None else whole("samples", samples, 1),
        fraction("tighten", tighten, 1, None),
    )


def _named(keys: Any, values: Any) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for key, value in zip(keys, values, strict=True):
        if "," in key:
            named.update(zip(key.replace(" ", "").split(","), value, strict=True))
        else:
            named[key] = value
    return named


def _number(value: Any) -> str:
    """Exactly, unless that takes more digits than anyone would read."""
    if isinstance(value, int | Fraction) and max(abs(value.numerator), value.denominator) > 10**30:
        return f"{Decimal(value.numerator) / value.denominator:.15g}"
    return str(value)


def _plain(value: Any) -> Any:
    """A value as JSON can hold it."""
    if type(value) in (list, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bool | int | float | str):
        return value
    text = str(value)
    return repr(value) if "\n" in text else text
