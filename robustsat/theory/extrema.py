"""The instance that makes a quantity largest or least, found by refuting bounds on it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, NamedTuple

from robustsat.errors import InputError
from robustsat.theory.arguments import whole
from robustsat.theory.checker import FiniteClaim, Spaces, checked_options
from robustsat.theory.instances import Instance, listed_once, with_size
from robustsat.theory.opaque import Unknown
from robustsat.theory.reports import Report
from robustsat.theory.steps import Compare, Given, steps_of


class Extremum(NamedTuple):
    """The best instance that was found. It and its value are None if none met the constraints."""

    value: Any
    instance: Instance | None
    optimal: bool  # whether every instance was covered
    report: Report  # of the claim that none is better


def maximise(
    objective: Callable[..., Any],
    over: Spaces,
    n: int,
    *,
    timeout: float = 60,
    solver: bool | None = None,
    seed: int = 0,
) -> Extremum:
    """The largest value of `objective` at size n. The solver has `timeout` seconds in all.

    The objective is written like the test of a claim: it yields `Given` constraints, and then one
    number. The other arguments are those of `claim` and its `check`.

    >>> from robustsat.theory import spaces
    >>> def reach(f):
    ...     yield Given(f.mass() <= 1 / 16)
    ...     yield f.neighbourhood(1).mass()
    >>> maximise(reach, lambda n: {"f": spaces.functions(n)}, n=5).value
    Fraction(3, 8)
    """
    return _search(objective, over, n, 1, timeout, solver, seed)


def minimise(
    objective: Callable[..., Any],
    over: Spaces,
    n: int,
    *,
    timeout: float = 60,
    solver: bool | None = None,
    seed: int = 0,
) -> Extremum:
    """The least value of `objective` at size n. See `maximise`."""
    return _search(objective, over, n, -1, timeout, solver, seed)


def _search(
    objective: Callable[..., Any],
    over: Spaces,
    n: int,
    sign: int,
    timeout: float,
    solver: bool | None,
    seed: int,
) -> Extremum:
    options = checked_options(seed, None, None, 1, solver, timeout)
    spaces, end = listed_once(over(whole("n", n, 1))), time.monotonic() + (options.timeout or 0)
    objective = with_size(objective, spaces, n)
    best: Any = None
    instance, stride = None, 0
    while True:
        test = _bounded(objective, sign, None if best is None else best + stride)
        bounded = FiniteClaim("no instance is better", test, lambda _: spaces, n, start=n)
        report = bounded.run(n, options._replace(timeout=max(end - time.monotonic(), 1e-9)))
        if (found := report.counterexample) is not None:
            value = next(s for s in steps_of(objective, found) if not isinstance(s, Given))
            # Ask for twice the last gain: a solver tends to give the least that it is asked for.
            stride = 0 if best is None else 2 * (value - best)
            best, instance = value, found
        elif stride:
            stride = 0
        else:
            return Extremum(best, instance, report.exhaustive, report)


def _bounded(objective: Callable[..., Any], sign: int, bound: Any) -> Callable[..., Any]:
    """The test that no value is past the bound; without one, that there is no value at all."""

    def test(**instance: Any) -> Iterator[Any]:
        steps = steps_of(objective, instance)
        for step in steps:
            if isinstance(step, Given):
                yield step
                continue
            if not isinstance(step, Unknown) and (not isinstance(step, Real) or step != step):
                raise InputError(f"the objective gave {step!r:.60}; expected a number")
            if next(steps, None) is not None:
                raise InputError("the objective went on after its number; expected that to be last")
            yield bound is not None and Compare(step, "<=" if sign > 0 else ">=", bound)

    return test
