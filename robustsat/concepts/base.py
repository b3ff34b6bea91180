"""What every concept can do, and the checks on their arguments."""

from __future__ import annotations

import hashlib
import json
from abc import ABC, abstractmethod
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.concepts.circuit import Builder, Circuit
from robustsat.errors import InputError, LimitExceeded
from robustsat.files import PathLike, write_document
from robustsat.spec.columns import Columns

FORMAT_VERSION = 1
MAX_VARIABLES = 1_000_000


class Concept(ABC):
    """A function from {0,1}^n to {0,1}, on the variables x0, x1, ... It never changes.

    Concepts are equal when they are of one kind and are written alike.
    """

    kind: ClassVar[str]  # its name in files
    n: int

    def __init__(self, n: int) -> None:
        if not is_whole(n) or n < 1:
            raise InputError(f"got n={n!r:.40}; expected a number of variables that is 1 or more")
        if n > MAX_VARIABLES:
            raise LimitExceeded(f"got n={n}; the limit is {MAX_VARIABLES:,} variables")
        self.n = int(n)

    @abstractmethod
    def _build(self, builder: Builder) -> int:
        """Add the concept's gates, and return its signal."""

    @abstractmethod
    def _fields(self) -> dict[str, Any]:
        """The structure as plain data, without deep nesting."""

    @classmethod
    def _from_fields(cls, n: int, fields: dict[str, Any]) -> Concept:
        return cls(n=n, **fields)

    @abstractmethod
    def _arguments(self) -> str:
        """The constructor's arguments before n, as Python."""

    @cached_property
    def circuit(self) -> Circuit:
        builder = Builder(self.n)
        return builder.finish(self._build(builder))

    @cached_property
    def _support(self) -> Ints:
        return np.array(self.circuit.support(), np.intp)

    @cached_property
    def columns(self) -> Columns:
        return Columns.boolean(self.n)

    def for_rows(self, dtype: object) -> Concept:
        """Bits are the same in every type."""
        return self

    @property
    def classes(self) -> Ints:
        return np.array([0, 1])

    def decide(self, X: Floats) -> Ints:
        """The labels of rows that `columns` has already checked."""
        return self.circuit.evaluate(X, self._support)

    def predict(self, X: Any) -> Ints:
        """The label, 0 or 1, of each row of bits."""
        return self.decide(self.columns.encode(X).values)

    def to_sympy(self) -> Any:
        """An equivalent SymPy expression in the symbols x0, x1, ..."""
        from robustsat.concepts.symbolic import to_sympy

        return to_sympy(self.circuit)

    def save(self, path: PathLike) -> None:
        """Write a JSON file that `rs.load` reads."""
        write_document(path, "concept", FORMAT_VERSION, self._body())

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the concept's kind and structure."""
        return hashlib.sha256(json.dumps(self._body(), sort_keys=True).encode()).hexdigest()

    def _body(self) -> dict[str, Any]:
        return {"kind": self.kind, "n": self.n, **self._fields()}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__:  # the circuit and the digest would go stale
            raise AttributeError(f"a concept's {name} cannot change; make a new concept")
        super().__setattr__(name, value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Concept) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._arguments()}, n={self.n})"


def is_whole(value: Any) -> bool:
    """An integer of any type, but not a Boolean."""
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def checked_bit(value: Any, what: str) -> int:
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise InputError(f"got {value!r:.60} as {what}; expected 0 or 1")
    return int(value)


def checked_position(value: Any, n: int) -> int:
    if not is_whole(value) or not 0 <= value < n:
        raise InputError(f"got the variable {value!r:.60}; expected a position from 0 to {n - 1}")
    return int(value)


def checked_list(items: Any, expected: str) -> list[Any]:
    if isinstance(items, str | bytes) or not np.iterable(items):
        raise InputError(f"got {items!r:.60}; expected {expected}")
    return list(items)


def checked_literals(literals: Any, most: int) -> tuple[int, ...]:
    given = checked_list(literals, "a list of DIMACS literals")
    for literal in given:
        if not is_whole(literal) or not 0 < abs(literal) <= most:
            raise InputError(f"got the literal {literal!r:.60}; expected ±1 to ±{most} (x0 is 1)")
    return tuple(map(int, given))
