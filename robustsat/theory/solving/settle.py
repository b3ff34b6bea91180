"""From one size of a claim to formulas, and from their solutions back to instances."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from robustsat.cnf.clauses import Clauses, Tick
from robustsat.engines.sat.solver import CADICAL, Solver
from robustsat.errors import LimitExceeded
from robustsat.theory.indexed import Sampler, has_unknown, tuples
from robustsat.theory.instances import Instance, named_values
from robustsat.theory.opaque import CannotFollow, SizeTimedOut
from robustsat.theory.reports import SizeProof
from robustsat.theory.solving.classes import representative
from robustsat.theory.solving.introspection import refusing_introspection
from robustsat.theory.solving.network import ClaimNetwork
from robustsat.theory.solving.unknowns import UnknownNumber, UnknownRegion, UnknownTruth
from robustsat.theory.steps import Compare, Given, checked_conclusion, steps_of


class Settled(NamedTuple):
    counterexample: Instance | None
    witness: Instance | None  # an instance that meets the hypothesis
    proofs: tuple[SizeProof, ...]


def settle(
    test: Callable[..., Any],
    spaces: Mapping[str, Any],
    n: int,
    factor: Fraction | None,
    timeout: float,
    proof: bool,
) -> Settled:
    """One formula for each value of the variables that have no unknown. Raises CannotFollow."""
    if drawn := [key for key, space in spaces.items() if isinstance(space, Sampler)]:
        raise CannotFollow(f"{drawn[0]} ranges over a sampler")
    unknown = {key: space for key, space in spaces.items() if has_unknown(space)}
    listed = {key: space for key, space in spaces.items() if key not in unknown}
    if not unknown:
        raise CannotFollow("no variable ranges over a space that it can encode")
    tick, witness, proofs = _deadline(timeout, n), None, []
    try:
        for row in tuples(*listed.values()):
            tick()
            case = _Case(test, unknown, named_values(listed, row), factor, tick)
            witness = witness or case.find(case.meets)[0]
            counterexample, drup = case.find(case.fails, proof)
            if counterexample:
                return Settled(counterexample, None, ())
            if proof:
                proofs.append(SizeProof(n, case.fixed, case.network.clauses, drup))
    except LimitExceeded as error:
        raise CannotFollow(str(error)) from error
    return Settled(None, witness, tuple(proofs))


class _Case:
    """The claim at one value of the listed variables."""

    def __init__(
        self,
        test: Callable[..., Any],
        unknown: Mapping[str, Any],
        fixed: Instance,
        factor: Fraction | None,
        tick: Tick,
    ) -> None:
        self.network, self.fixed, self.tick = ClaimNetwork(Clauses(tick)), fixed, tick
        self.members = {key: space.unknown(self.network) for key, space in unknown.items()}
        arguments = {key: member.unknown for key, member in self.members.items()} | fixed
        with refusing_introspection():
            try:
                self.fails, self.meets = self._follow(steps_of(test, arguments), factor)
            except Exception as error:  # a real fault is raised again by a definite instance
                kind = type(error).__name__
                raise CannotFollow(f"on unknowns the claim raises {kind}") from error
            if self.network.refusal:
                raise CannotFollow(self.network.refusal)
        members = self.members.values()
        leader = next((m for m in members if m.in_order is not None), next(iter(members)))
        self.base = self.network.required + representative(self.network, leader)

    def find(self, goal: int, proof: bool = False) -> tuple[Instance | None, list[str]]:
        """An instance at which the signal is true; or None, and if asked for, the refutation."""
        network, solver = self.network, Solver(CADICAL, proof)
        if goal == -network.true and not proof:
            return None, []
        network.clauses.rows += [[network.literal(signal)] for signal in self.base]
        self.base, unit = [], [network.literal(goal)]
        solver.catch_up([*network.clauses.rows, unit], self.tick)
        solution = solver.solve(self.tick)
        if solution is None:
            if proof:  # the proof needs the goal among the clauses, and nothing is asked later
                network.clauses.add(unit)
            return None, solver.refutation() if proof else []
        true = set(solution)

        def value(signal: int) -> bool:
            return network.variables.get(signal) in true

        return {key: member.read(value) for key, member in self.members.items()} | self.fixed, []

    def _follow(self, steps: Iterator[Any], factor: Fraction | None) -> tuple[int, int]:
        """The signals that an instance fails, and that it is not vacuous, as the checker judges."""
        network, failures = self.network, []
        reached = network.true
        for step in steps:
            if isinstance(step, Given):
                met = network.any_of(map(self._signal, step.readings(factor)))
                reached = network.all_of([reached, met])
            else:
                forms = [step if type(step) is UnknownTruth else checked_conclusion(step)]
                forms += [step.tightened(factor)] if factor and isinstance(step, Compare) else []
                failures.append(
                    network.all_of([reached, -network.all_of(map(self._signal, forms))])
                )
            if reached == -network.true:
                break
        fails = network.any_of(failures)
        return fails, network.any_of([fails, reached]) if failures else -network.true

    def _signal(self, condition: Any) -> int:
        if isinstance(condition, Compare):
            condition = condition.outcome()
        if type(condition) is UnknownRegion:
            return -condition.is_empty().signal
        if type(condition) is UnknownNumber:
            condition = condition != 0
        if type(condition) is UnknownTruth:
            return condition.signal
        return self.network.constant(bool(condition))


def _deadline(timeout: float, n: int) -> Tick:
    end = time.monotonic() + timeout

    def tick() -> None:
        if time.monotonic() > end:
            raise SizeTimedOut(f"it did not finish n = {n} in the timeout of {timeout:g} s")

    return tick
