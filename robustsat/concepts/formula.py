"""The most general concept."""

from __future__ import annotations

from typing import Any

from robustsat.concepts.base import Concept, checked_literals
from robustsat.concepts.circuit import Builder, Circuit, Gate
from robustsat.concepts.text import parse, render
from robustsat.errors import InputError


class Formula(Concept):
    """Any Boolean function, from text, a SymPy expression or a `Circuit`. Text is never run.

    >>> Formula("(x0 ^ x1) & ~x2", n=3).predict([[1, 0, 0], [1, 1, 0]])
    array([1, 0])

    `text` is the text that was given, or None.
    """

    kind = "formula"

    def __init__(self, expression: Any, n: int) -> None:
        super().__init__(n)
        self.text = expression if isinstance(expression, str) else None
        if isinstance(expression, str | bool):
            self.circuit = parse(str(expression), self.n)
        elif isinstance(expression, Circuit):
            if expression.n != self.n:
                raise InputError(f"got a circuit on {expression.n} variables; expected {self.n}")
            self.circuit = expression
        else:
            from robustsat.concepts.symbolic import from_sympy

            self.circuit = from_sympy(expression, self.n)

    def _build(self, builder: Builder) -> int:
        return builder.include(self.circuit)

    def _fields(self) -> dict[str, Any]:
        if self.text is not None:
            return {"text": self.text}
        return {"gates": self.circuit.gates, "output": self.circuit.output}

    @classmethod
    def _from_fields(cls, n: int, fields: dict[str, Any]) -> Formula:
        if isinstance(fields.get("text"), str):
            return cls(fields["text"], n)
        gates = tuple(_checked_gate(gate, last) for last, gate in enumerate(fields["gates"], n))
        (output,) = checked_literals([fields["output"]], n + len(gates))
        return cls(Circuit(n, gates, output), n)

    def _arguments(self) -> str:
        return repr(str(self))

    def __str__(self) -> str:
        return render(self.circuit) if self.text is None else self.text


def _checked_gate(stored: Any, last_signal: int) -> Gate:
    op, inputs, k = stored
    inputs = checked_literals(inputs, last_signal)
    fits = {
        "and": k == 0,
        "xor": k == 0 and len(inputs) > 0,
        "ite": k == 0 and len(inputs) == 3,
        "atleast": 0 < k <= len(inputs),
    }
    if type(k) is not int or not fits.get(op):
        raise InputError(f"got the gate {stored!r:.80}; expected [operation, inputs, k]")
    return Gate(op, inputs, k)
