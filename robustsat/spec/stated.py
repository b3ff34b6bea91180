"""The values in threats and domains: checked, made immutable, and spelled in JSON."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NoReturn, TypeVar

import numpy as np

from robustsat.arrays import FLOAT64_MAX
from robustsat.errors import InputError
from robustsat.spec.columns import Columns

Class = TypeVar("Class")


def _refuse_edit(self: object, *arguments: Any, **options: Any) -> NoReturn:
    # A loaded model keeps what it prepared for a threat, so an edit would get stale answers.
    raise TypeError("a threat or a domain cannot be changed; make a new one")


class Entries(dict[Any, Any]):
    """A mapping by feature that cannot be edited."""

    __setitem__ = __delitem__ = __ior__ = _refuse_edit
    clear = pop = popitem = setdefault = update = _refuse_edit

    @classmethod
    def of(cls, pairs: Iterable[tuple[Any, Any]]) -> Entries:
        listed = [(as_python(feature), value) for feature, value in pairs]
        for feature, count in Counter(feature for feature, _ in listed).most_common(1):
            if count > 1:
                raise InputError(f"got the feature {feature!r} twice; expected it once")
        return cls(listed)

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Entries, (dict(self),)


def immutable(cls: type[Class]) -> type[Class]:
    """A frozen dataclass would raise AttributeError, which `hasattr` and the like swallow."""
    for method in ("__setattr__", "__delattr__"):
        setattr(cls, method, _refuse_edit)
    return cls


def per_feature(stated: Any, columns: Columns, default: Any, what: str) -> list[Any]:
    """Spread one value, a tuple or a mapping over the columns."""
    if isinstance(stated, Mapping):
        stated = tuple(columns.spread(stated, default, what))
    if not isinstance(stated, tuple):
        return [default if stated is None else stated] * len(columns)
    if len(stated) != len(columns):
        raise InputError(
            f"got {len(stated)} {what}; expected one for each of {len(columns)} features"
        )
    return [default if value is None else value for value in stated]


def is_many(value: Any) -> bool:
    return (
        isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0
    )


def as_python(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value


def check_each(stated: Any, check: Any) -> Any:
    """Check one value, each of a sequence, or each of a mapping (a Series is one)."""
    if hasattr(stated, "items"):
        return Entries.of((feature, check(value)) for feature, value in stated.items())
    return tuple(map(check, stated)) if is_many(stated) else check(stated)


def as_tuple(items: Any, what: str = "") -> tuple[Any, ...]:
    if what and not (is_many(items) and len(items := tuple(items))):
        raise InputError(f"got {items!r} as {what}; expected a list that is not empty")
    if items is None:
        return ()
    return tuple(map(as_python, items if is_many(items) else [items]))


def is_number(value: Any) -> bool:
    """A real number that float64 can hold, or an infinity."""
    if isinstance(value, int):
        return not isinstance(value, bool) and abs(value) <= FLOAT64_MAX
    return isinstance(value, Real) and not math.isnan(value)


def to_json(value: Any) -> Any:
    """JSON has no infinity and no integer keys, so both are spelled out."""
    if isinstance(value, Mapping):
        return {"by_feature": [[feature, to_json(v)] for feature, v in value.items()]}
    if isinstance(value, tuple):
        return [to_json(item) for item in value]
    if isinstance(value, int) and is_number(value) and not -(2**63) <= value < 2**64:
        return float(value) if float(value) == value else value  # orjson ends at 64 bits
    return {"infinity": int(np.sign(value))} if value in (math.inf, -math.inf) else value


def from_json(value: Any) -> Any:
    if isinstance(value, dict) and "infinity" in value:
        return math.inf * value["infinity"]
    if isinstance(value, dict):
        return Entries.of((feature, from_json(v)) for feature, v in value["by_feature"])
    return [from_json(item) for item in value] if isinstance(value, list) else value
