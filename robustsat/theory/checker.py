"""Checking a universal claim on small cases: one by one, by solver, or on a seeded sample."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from random import Random
from typing import Any, NamedTuple

from robustsat.errors import InputError, LimitExceeded
from robustsat.theory.arguments import fraction, whole
from robustsat.theory.indexed import has_unknown
from robustsat.theory.instances import Instance, Instances, choose_instances, listed_once, with_size
from robustsat.theory.opaque import CannotFollow, SizeTimedOut
from robustsat.theory.reports import Coverage, Report, SizeProof
from robustsat.theory.steps import Compare, Given, checked_conclusion, steps_of

TIMEOUT = 30.0
_SPOT_CHECKS = 20

Spaces = Callable[[int], Mapping[str, Any]]


class CheckOptions(NamedTuple):
    """The options of `FiniteClaim.check`."""

    seed: int = 0
    budget: int | None = None
    samples: int | None = None
    tighten: Fraction = Fraction(1)
    solver: bool | None = None
    timeout: float | None = None
    proof: bool = False

    @property
    def factor(self) -> Fraction | None:
        return None if self.tighten == 1 else self.tighten


class Failure(NamedTuple):
    counterexample: Instance
    comparison: str | None


class CheckedSize(NamedTuple):
    coverage: Coverage
    failure: Failure | None
    proofs: tuple[SizeProof, ...] = ()


@dataclass(frozen=True)
class FiniteClaim:
    """That `test` passes on every instance of every size. The decorator `claim` makes one.

    test: takes an instance as keyword arguments, and the size as `n` if it has that parameter.
        It returns its conclusion, or yields `Given` hypotheses and then conclusions.
        A conclusion is a Boolean or a `Compare`.
    over: takes a size n, and gives each variable's space. The key "a, b" takes a space of pairs.
    n: the default size. All sizes from `start` up are checked, so a counterexample is small.
    budget: a size with at most so many instances is enumerated. Any other goes to the solver, and
        is sampled if the solver cannot follow the test, or needs more than `timeout` seconds.
    draws: how often, for each size, the variables that range over a `Sampler` are drawn. It
        takes more draws if that is the only way to reach the `samples` of a check.
    largest: a greater size is refused.
    scope: what the instances of size n are, in words. The report prints it.
    """

    name: str
    test: Callable[..., Any]
    over: Spaces
    n: int = 3
    budget: int = 100_000
    draws: int = 30
    largest: int = 10
    _: KW_ONLY
    scope: str = ""
    start: int = 1
    timeout: float = TIMEOUT

    def check(
        self,
        n: int | None = None,
        seed: int = 0,
        budget: int | None = None,
        samples: int | None = None,
        tighten: Any = 1,
        *,
        solver: bool | None = None,
        timeout: float | None = None,
        proof: bool = False,
    ) -> Report:
        """Check the sizes from `start` to n, and stop at the first counterexample.

        samples: how many instances to take from a size that is not exhausted.
        tighten: strengthen the claim by this factor. It lowers the upper bounds that are
            concluded and raises the others, and does the reverse to the bounds that are `Given`.
        solver: try it at every size, or at none. By default it takes the sizes past the budget,
            unless `samples` is given.
        proof: keep a DRUP proof of each solved size that holds, in the report's `proofs`.
        """
        options = checked_options(seed, budget, samples, tighten, solver, timeout, proof)
        return self.run(n, options)

    def last_size(self, n: int | None) -> int:
        last = whole("n", max(self.n, self.start) if n is None else n, self.start)
        if last > (largest := max(self.largest, self.n, self.start)):
            raise LimitExceeded(f"got n = {n}; the limit for '{self.name}' is {largest}")
        return last

    def run(self, n: int | None, options: CheckOptions) -> Report:
        sizes, fallbacks = [], []
        proofs: list[SizeProof] = []
        given_up: CannotFollow | None = None
        for size in range(self.start, self.last_size(n) + 1):
            checked, spaces = None, listed_once(self.over(size))
            if self._wants_solver(spaces, size, options):
                try:
                    if given_up:  # a greater size would only use up its time too
                        raise given_up
                    checked = self._solve(spaces, size, options)
                except CannotFollow as reason:
                    fallbacks.append((size, str(reason)))
                    given_up = reason if isinstance(reason, SizeTimedOut) else None
            checked = checked or self._enumerate(spaces, size, options)
            sizes.append(checked.coverage)
            proofs += checked.proofs
            if checked.failure:
                break
        counterexample, failed = (checked and checked.failure) or (None, None)
        return Report(
            *(self.name, options.seed, tuple(sizes), self.scope, options.tighten),
            counterexample=counterexample,
            failed=failed,
            fallbacks=tuple(fallbacks),
            proofs=tuple(proofs),
        )

    def _wants_solver(self, spaces: Mapping[str, Any], size: int, options: CheckOptions) -> bool:
        if options.solver is not None:
            return options.solver
        if options.samples or not any(map(has_unknown, spaces.values())):
            return False
        return self._instances(spaces, size, options).method == "sampled"

    def _solve(self, spaces: Mapping[str, Any], size: int, options: CheckOptions) -> CheckedSize:
        """Definite instances confirm what the solver finds, and a few more look for its faults."""
        from robustsat.theory.solving.settle import settle

        test, timeout = with_size(self.test, spaces, size), options.timeout or self.timeout
        settled = settle(test, spaces, size, options.factor, timeout, options.proof)
        found = settled.counterexample or settled.witness
        outcome = found and self._judge(test, found, options.factor)
        failure = _failure(found, outcome) if found else None
        if found and (outcome is None or (settled.counterexample and not failure)):
            raise CannotFollow("the exact code does not confirm the instance that it found")
        spot = self._enumerate(spaces, size, options._replace(budget=1, samples=_SPOT_CHECKS))
        if not settled.counterexample and (
            failure or spot.failure or (spot.coverage.met and not found)
        ):
            raise CannotFollow("the exact code contradicts its answer")
        met = found is not None
        coverage = Coverage(size, spot.coverage.total, int(met), met, "solved")
        return CheckedSize(coverage, failure, settled.proofs)

    def _instances(self, spaces: Mapping[str, Any], size: int, options: CheckOptions) -> Instances:
        budget, rng = options.budget or self.budget, Random(f"{options.seed} {size}")
        return choose_instances(spaces, budget, options.samples, self.draws, rng)

    def _enumerate(
        self, spaces: Mapping[str, Any], size: int, options: CheckOptions
    ) -> CheckedSize:
        total, method, chosen = self._instances(spaces, size, options)
        test, factor = with_size(self.test, spaces, size), options.factor
        tried, met, failure = 0, 0, None
        for instance in chosen:
            outcome = self._judge(test, instance, factor)
            tried += 1
            met += outcome is not None
            if failure := _failure(instance, outcome):
                break
        return CheckedSize(Coverage(size, total, tried, met, method), failure)

    def _judge(self, test: Callable[..., Any], instance: Instance, factor: Fraction | None) -> Any:
        """True if the instance passes, None if it is vacuous, or else the false conclusion.

        Whatever refutes the claim also refutes it when tightened: hypotheses only get weaker,
        and each conclusion is still checked as it was written.
        """
        outcome = None
        for step in steps_of(test, instance):
            if isinstance(step, Given):
                if not any(step.readings(factor)):
                    return None
                continue
            if not checked_conclusion(step, self.name):
                return step
            if factor and isinstance(step, Compare) and not (tight := step.tightened(factor)):
                return tight
            outcome = True
        return outcome


def claim(
    over: Spaces, name: str = "", *, scope: str = "", timeout: float = TIMEOUT, **settings: int
) -> Callable[[Callable[..., Any]], FiniteClaim]:
    """Turn a function into a `FiniteClaim` over these spaces.

    >>> from robustsat.theory import robust_risk, spaces
    >>> @claim(lambda n: {"h": spaces.parities(n), "c": spaces.parities(n)})
    ... def parities_are_far_apart(h, c):
    ...     yield Given(h != c)
    ...     yield Compare(robust_risk(h, c, rho=0), ">=", 0.5)
    >>> print(parities_are_far_apart.check(n=2))
    parities are far apart: holds (68 of 80 instances met the hypothesis; n <= 2, exhaustive)
      n  instances  tried  met
      1         16     16   12  exhaustive
      2         64     64   56  exhaustive
    """
    checked = {key: whole(key, value, 1) for key, value in settings.items()}
    return lambda test: FiniteClaim(
        name or test.__name__.replace("_", " "),
        test,
        over,
        scope=scope,
        timeout=_seconds(timeout),
        **checked,
    )


def checked_options(
    seed: int,
    budget: int | None,
    samples: int | None,
    tighten: Any,
    solver: bool | None = None,
    timeout: float | None = None,
    proof: bool = False,
) -> CheckOptions:
    if solver is not None and not isinstance(solver, bool):
        raise InputError(f"got solver = {solver!r:.60}; expected True, False or None")
    return CheckOptions(
        whole("seed", seed),
        None if budget is None else whole("budget", budget, 1),
        None if samples is None else whole("samples", samples, 1),
        fraction("tighten", tighten, 1, None),
        solver,
        None if timeout is None else _seconds(timeout),
        bool(proof),
    )


def _seconds(timeout: Any) -> float:
    if not (seconds := fraction("timeout", timeout, 0, 10**9)):
        raise InputError(f"got timeout = {timeout}; expected a positive number of seconds")
    return float(seconds)


def _failure(instance: Instance, outcome: Any) -> Failure | None:
    if outcome is None or outcome is True:
        return None
    return Failure(instance, str(outcome) if isinstance(outcome, Compare) else None)
