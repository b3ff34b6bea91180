"""The concept classes of learning theory. A *term* is a tuple of DIMACS literals: ~x0 is -1."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from robustsat.concepts.base import (
    Concept,
    checked_bit,
    checked_list,
    checked_literals,
    checked_position,
)
from robustsat.concepts.circuit import Builder
from robustsat.concepts.text import literal_text, variable_signal
from robustsat.errors import InputError

Term = tuple[int, ...]


class Dictator(Concept):
    """The value of the variable at position `variable`."""

    kind = "dictator"

    def __init__(self, variable: int, n: int) -> None:
        super().__init__(n)
        self.variable = checked_position(variable, self.n)

    def _build(self, builder: Builder) -> int:
        return self.variable + 1

    def _fields(self) -> dict[str, Any]:
        return {"variable": self.variable}

    def _arguments(self) -> str:
        return str(self.variable)

    def __str__(self) -> str:
        return f"x{self.variable}"


class Conjunction(Concept):
    """True when all of `literals` are. They are given as text or as DIMACS integers.

    >>> Conjunction("~x2 & x0", n=4).literals
    (1, -3)
    """

    kind = "conjunction"

    def __init__(self, literals: str | Iterable[int], n: int) -> None:
        super().__init__(n)
        self.literals = _term(literals, self.n)

    def _build(self, builder: Builder) -> int:
        return builder.all_of(self.literals)

    def _fields(self) -> dict[str, Any]:
        return {"literals": self.literals}

    def _arguments(self) -> str:
        return repr(str(self))

    def __str__(self) -> str:
        return _term_text(self.literals)


class Parity(Concept):
    """`bias` plus the variables at the positions `variables`, modulo 2."""

    kind = "parity"

    def __init__(self, variables: Iterable[int], bias: int = 0, *, n: int) -> None:
        super().__init__(n)
        given = checked_list(variables, "a list of variables' positions")
        self.variables = tuple(sorted(checked_position(variable, self.n) for variable in given))
        if len(set(self.variables)) < len(given):
            raise InputError(f"got the variables {given!r:.80}; expected each at most once")
        self.bias = checked_bit(bias, "the bias")

    def _build(self, builder: Builder) -> int:
        return builder.xor([builder.constant(self.bias), *(v + 1 for v in self.variables)])

    def _fields(self) -> dict[str, Any]:
        return {"variables": self.variables, "bias": self.bias}

    def _arguments(self) -> str:
        return f"{list(self.variables)}, bias={self.bias}"

    def __str__(self) -> str:
        return " ^ ".join([f"x{v}" for v in self.variables] + ["True"] * self.bias) or "False"


class DecisionList(Concept):
    """The label of the first of `rules`, each (term, label), whose term holds; else `default`.

    `k` is the length of the longest term.

    >>> print(DecisionList([("x0 & ~x2", 1), ([2], 0)], default=1, n=4))
    if x0 & ~x2: 1
    elif x1: 0
    else: 1
    """

    kind = "decision-list"

    def __init__(self, rules: Iterable[tuple[Any, int]], default: int = 0, *, n: int) -> None:
        super().__init__(n)
        given = checked_list(rules, "a list of rules")
        self.rules = tuple(_rule(rule, self.n) for rule in given)
        self.default = checked_bit(default, "the default")
        self.k = max((len(term) for term, _ in self.rules), default=0)

    def _build(self, builder: Builder) -> int:
        signal = builder.constant(self.default)
        for label, run in groupby(reversed(self.rules), key=lambda rule: rule[1]):
            sign = 1 if label else -1  # neighbours with one label share one gate
            signal = sign * builder.any_of([*(builder.all_of(t) for t, _ in run), sign * signal])
        return signal

    def _fields(self) -> dict[str, Any]:
        return {"rules": self.rules, "default": self.default}

    def _arguments(self) -> str:
        rules = [(_term_text(term), label) for term, label in self.rules]
        return f"{rules}, default={self.default}"

    def __str__(self) -> str:
        tests = "el".join(f"if {_term_text(term)}: {label}\n" for term, label in self.rules)
        return f"{tests}else: {self.default}" if tests else str(self.default)


def _term(given: Any, n: int) -> Term:
    """The distinct literals, in the order of their variables."""
    if isinstance(given, str):
        words = [word.strip() for word in given.split("&") if given.strip() not in ("", "True")]
        given = [
            -variable_signal(word[1:].strip(), n) if word[:1] == "~" else variable_signal(word, n)
            for word in words
        ]
    return tuple(sorted(sorted(set(checked_literals(given, n))), key=abs))


def _term_text(term: Term) -> str:
    return " & ".join(map(literal_text, term)) or "True"


def _rule(given: Any, n: int) -> tuple[Term, int]:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InputError(f"got the rule {given!r:.60}; expected (term, label)")
    return _term(given[0], n), checked_bit(given[1], "a rule's label")
