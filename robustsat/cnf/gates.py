"""Gates to clauses, in only the directions that are used (Plaisted and Greenbaum 1986)."""

from __future__ import annotations

from robustsat.cnf.clauses import Clauses
from robustsat.cnf.sums import at_most
from robustsat.concepts import Builder, Gate

_MOST_INPUTS = 2**30
_GATES_BETWEEN_CHECKPOINTS = 1000


class Network(Builder):
    """A circuit whose inputs are made on demand, and whose clauses are written on demand.

    Invariant: in every solution, a true literal of `literal(signal)` means a true signal. Every
    assignment of the inputs extends to a solution in which each literal equals its signal.
    """

    def __init__(self, clauses: Clauses) -> None:
        super().__init__(_MOST_INPUTS)
        self.clauses = clauses
        self.variables: dict[int, int] = {}  # the CNF variable of each signal that has one
        self._inputs = 0
        self._seen: set[int] = set()
        self._pending: list[int] = []

    def new_input(self) -> int:
        self._inputs += 1
        return self._inputs

    def literal(self, signal: int) -> int:
        """A literal that implies the signal."""
        literal = self._name(signal)
        while self._pending:
            self.clauses.checkpoint()
            self._define(self._pending.pop())
        return literal

    def _gate(self, gate: Gate) -> int:
        if len(self.gates) % _GATES_BETWEEN_CHECKPOINTS == 1:
            self.clauses.checkpoint()
        return super()._gate(gate)

    def _name(self, signal: int) -> int:
        if signal not in self._seen:
            self._seen.add(signal)
            if abs(signal) not in self.variables:
                self.variables[abs(signal)] = self.clauses.variable()
            if abs(signal) in self.gates:
                self._pending.append(signal)
        return self.variables[signal] if signal > 0 else -self.variables[-signal]

    def _define(self, signal: int) -> None:
        gate, sign = self.gates[abs(signal)], 1 if signal > 0 else -1
        name, add, unless = self._name, self.clauses.add, -self._name(signal)
        if gate.op == "and" and sign > 0:
            self.clauses.rows += [[unless, name(source)] for source in gate.inputs]
        elif gate.op == "and":
            add([unless, *[name(-source) for source in gate.inputs]])
        elif gate.op == "atleast":
            self._define_count(gate, sign, -unless)
        else:
            condition, then, otherwise = gate.inputs if gate.op == "ite" else self._as_ite(gate)
            add([unless, name(-condition), name(sign * then)])
            add([unless, name(condition), name(sign * otherwise)])

    def _as_ite(self, parity: Gate) -> tuple[int, int, int]:
        half = len(parity.inputs) // 2
        first, second = self.xor(parity.inputs[:half]), self.xor(parity.inputs[half:])
        return first, -second, second

    def _define_count(self, gate: Gate, sign: int, guard: int) -> None:
        """At least k hold when few fail; fewer than k hold when at most k - 1 do."""
        terms = [[(1, -self._name(sign * source))] for source in gate.inputs]
        at_most(self.clauses, guard, terms, len(terms) - gate.k if sign > 0 else gate.k - 1)
