"""Circuits to and from SymPy expressions. Importing this module imports SymPy."""

from typing import Any

import sympy

from robustsat.concepts.circuit import Builder, Circuit
from robustsat.concepts.text import FUNCTIONS, variable_signal
from robustsat.errors import InputError, LimitExceeded


def from_sympy(expression: Any, n: int) -> Circuit:
    builder = Builder(n)
    signals = {id(sympy.true): builder.true, id(sympy.false): -builder.true}  # hashing recurses
    pending = [expression]
    while pending:
        node = pending.pop()
        if id(node) in signals:
            continue
        if isinstance(node, sympy.Symbol):
            signals[id(node)] = variable_signal(node.name, n)
        elif not isinstance(node, sympy.Basic) or type(node).__name__ not in FUNCTIONS:
            raise InputError(f"got {node!r:.80}; expected text or a Boolean SymPy expression")
        elif waiting := [argument for argument in node.args if id(argument) not in signals]:
            pending += [node, *waiting]
        else:
            _, build = FUNCTIONS[type(node).__name__]
            signals[id(node)] = build(builder, [signals[id(given)] for given in node.args])
    return builder.finish(signals[id(expression)])


def to_sympy(circuit: Circuit) -> Any:
    forms = {position + 1: sympy.Symbol(f"x{position}") for position in circuit.support()}
    forms |= {-signal: ~symbol for signal, symbol in forms.items()}
    try:
        for signal, (op, inputs, k) in enumerate(circuit.gates, circuit.n + 1):
            given = [forms[source] for source in inputs]
            if op == "and":
                forms[signal] = sympy.And(*given)
                forms[-signal] = sympy.Or(*(forms[-source] for source in inputs))
            else:
                build = sympy.Xor if op == "xor" else sympy.ITE
                forms[signal] = _at_least(k, given) if op == "atleast" else build(*given)
                forms[-signal] = ~forms[signal]
    except RecursionError:
        raise LimitExceeded("this concept is nested more deeply than SymPy can hold") from None
    return forms[circuit.output]


def _at_least(k: int, inputs: list[Any]) -> Any:
    reached = [sympy.true] + [sympy.false] * k
    for given in inputs:
        reached[1:] = [reached[count + 1] | (given & reached[count]) for count in range(k)]
    return reached[k]
