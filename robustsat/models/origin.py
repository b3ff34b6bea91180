"""Whose code makes an object's predictions. Nothing here imports a library."""

import inspect
import re
from functools import cache
from types import CodeType
from typing import Any

from robustsat.errors import UnsupportedModel

_LIBRARIES = ("sklearn", "xgboost", "lightgbm", "catboost", "robustsat")
_PREDICTS = re.compile(r"(?!set_|fit_|.*_oob_).*(predict|decision_function|transform|_X$|_hstack)")
# Predictions call these too, but a subclass needs them for its parameters, names and fitting.
_FREE = re.compile(r"__|(partial_|_)?fit(_|$)|set_|_?get_(xgb_)?param|get_feature_names_out")


def library_of(cls: type) -> str:
    if cls.__module__ == "imblearn.pipeline":  # it predicts as scikit-learn's, without its samplers
        return "sklearn"
    return cls.__module__.partition(".")[0]


def library_class(model: Any) -> type:
    """The library's class that `model` behaves as; its own class if there is none.

    A subclass may change how a model is fitted, but not how it predicts.
    """
    own = type(model)
    for cls in own.__mro__:
        if library_of(cls) in _LIBRARIES and not cls.__name__.endswith(("Mixin", "BaseEstimator")):
            for changed in (model, *(other for other in own.__mro__ if other not in cls.__mro__)):
                for name in sorted(getattr(changed, "__dict__", ())):
                    if name in _predicting_methods(cls):
                        raise unsupported(model, f"it overrides {cls.__name__}.{name}")
            return cls
    return own


@cache
def _predicting_methods(cls: type) -> frozenset[str]:
    """Those with the name of a prediction, and all that their code names, directly or not."""
    methods = {name for name in dir(cls) if callable(getattr(cls, name, None))}
    found = [name for name in methods if _PREDICTS.match(name)]
    methods = {name for name in methods.difference(found) if not _FREE.match(name)}
    for name in found:
        for owner in (each for each in cls.__mro__ if name in vars(each)):
            called = methods & _names_in(
                getattr(inspect.unwrap(getattr(owner, name)), "__code__", 0)
            )
            found += called
            methods -= called
    return frozenset(found)


def _names_in(code: Any) -> set[str]:
    if not isinstance(code, CodeType):
        return set()
    return set(code.co_names).union(*map(_names_in, code.co_consts))


def unsupported(model: Any, reason: str) -> UnsupportedModel:
    return UnsupportedModel(f"cannot verify {type(model).__name__}: {reason}")
