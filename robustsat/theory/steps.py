"""What the test of a claim yields: hypotheses and conclusions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Generator, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from robustsat.errors import InputError

_RELATIONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}
_CONTAINERS = {list, tuple, dict, set, np.ndarray}


class Compare(NamedTuple):
    """A number against its bound, such as Compare(risk, "<=", bound).

    Unlike a plain comparison it shows both numbers in a counterexample, and can be tightened.
    """

    value: Any
    relation: str
    bound: Any

    def __bool__(self) -> bool:
        return bool(self.outcome())

    def outcome(self) -> Any:
        if self.relation not in _RELATIONS:
            raise InputError(f"got the relation {self.relation!r}; expected one of {[*_RELATIONS]}")
        return _RELATIONS[self.relation](self.value, self.bound)

    def tightened(self, factor: Fraction) -> Compare:
        """An upper bound falls and any other rises, whatever its sign. A factor under 1 loosens."""
        try:
            shrinks = self.relation.startswith("<") == bool(self.bound > 0)
            return self._replace(bound=self.bound * (1 / factor if shrinks else factor))
        except TypeError as error:
            raise InputError(f"got the bound {self.bound!r:.60}; expected a number") from error

    def __str__(self) -> str:
        return f"{_number(self.value)} {self.relation} {_number(self.bound)}"


class Given(NamedTuple):
    """A hypothesis. An instance that does not meet it is vacuous, and goes no further."""

    condition: Any

    def readings(self, factor: Fraction | None) -> Iterator[Any]:
        """It is met if any of these is: as written, or loosened as the claim is tightened."""
        yield self.condition
        if factor and isinstance(self.condition, Compare) and self.condition.relation != "==":
            yield self.condition.tightened(1 / factor)


def checked_conclusion(step: Any, name: str = "") -> Any:
    if not isinstance(step, (bool, Compare, np.bool_)):
        raise InputError(f"'{name}' gave {step!r:.60}; expected a Boolean or a Compare")
    return step


def steps_of(test: Callable[..., Any], instance: dict[str, Any]) -> Iterator[Any]:
    """What a test yields on an instance, and then what it returns."""
    result = test(**_copied(instance))
    if isinstance(result, Generator):
        returned = yield from result
        if returned is not None:
            yield returned
    else:
        yield from result if isinstance(result, Iterator) else [result]


def _copied(value: Any) -> Any:
    """Instances share their values, so a test that changed one would never meet the original."""
    kind = type(value)
    if kind is list or kind is tuple:
        return kind([_copied(item) if type(item) in _CONTAINERS else item for item in value])
    if kind is dict:
        return {key: _copied(item) for key, item in value.items()}
    return value.copy() if kind in _CONTAINERS else value


def _number(value: Any) -> str:
    """Exactly, unless that takes more digits than anyone would read."""
    if isinstance(value, int | Fraction) and max(abs(value.numerator), value.denominator) > 10**30:
        return f"{Decimal(value.numerator) / value.denominator:.15g}"
    return str(value)
