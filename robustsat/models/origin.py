"""Whose code makes an object's predictions. Nothing here imports a library."""

import re
from functools import lru_cache
from typing import Any

from robustsat.errors import UnsupportedModel

_LIBRARIES = ("sklearn", "xgboost", "lightgbm", "catboost", "robustsat")
_PREDICTS = re.compile(r"(?!set_|fit_).*(predict|decision_function|transform|_X$|_hstack)")


def library_of(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def library_class(model: Any) -> type:
    """The library's class that `model` behaves as; its own class if there is none.

    A subclass may change how a model is fitted, but not how it predicts.
    """
    cls, added, steps = _lineage(type(model))  # type: ignore[arg-type]
    for changed in (model, *added):
        if overridden := steps.intersection(getattr(changed, "__dict__", ())):
            raise unsupported(model, f"it overrides {cls.__name__}.{min(overridden)}")
    return cls


def unsupported(model: Any, reason: str) -> UnsupportedModel:
    return UnsupportedModel(f"cannot verify {type(model).__name__}: {reason}")


@lru_cache
def _lineage(own: type) -> tuple[type, list[type], frozenset[str]]:
    """The library's class, the classes that `own` adds to it, and the methods that predict."""
    for cls in own.__mro__:
        if library_of(cls) in _LIBRARIES and not cls.__name__.endswith(("Mixin", "BaseEstimator")):
            added = [other for other in own.__mro__ if other not in cls.__mro__]
            names = filter(_PREDICTS.match, dir(cls))
            return cls, added, frozenset(n for n in names if callable(getattr(cls, n, None)))
    return own, [], frozenset()
