"""Catches a claim that could tell an unknown from a definite value without the unknown's knowing.

Python answers `is` and `type` itself, and a handler can catch an error that only an unknown raises.
A run on unknowns takes one path, so it is enough to look at the functions that it enters.
"""

import dis
import operator
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any

from robustsat.theory.opaque import CannotFollow

_INSPECTORS = (
    *(type, id, isinstance, hasattr, getattr, callable, vars, dir),
    *(operator.is_, operator.is_not, operator.attrgetter),
)
_NAME_BY_ID = {id(inspector): inspector.__name__ for inspector in _INSPECTORS}
_NAMES = {*_NAME_BY_ID.values(), "__class__", "__dict__"}
_KNOW_UNKNOWNS = {"robustsat", "fractions"}  # a Fraction leaves its operators to the unknown
_IMPORTERS = {"importlib", "lazy_loader"}
_DEPENDENCIES = {*sys.stdlib_module_names, "numpy", "sympy", "mpmath"}


@contextmanager
def refusing_introspection() -> Iterator[None]:
    """Raise CannotFollow after the block, if the claim's own code in it may have looked."""
    uses: list[str] = []

    def on_call(frame: FrameType, *_: Any) -> None:
        if not uses and not _is_trusted(frame):
            uses.extend([*_uses_in(frame.f_code), *_aliases_in(frame)])

    previous = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(previous)
    if uses:
        raise CannotFollow(f"the claim uses {uses[0]}")


def _is_trusted(frame: FrameType | None) -> bool:
    """Our code, the libraries that it calls, and imports. Whatever the claim calls is its own."""
    packages: set[str] = set()
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in _IMPORTERS:
            return True
        if package in _KNOW_UNKNOWNS:
            return packages <= _DEPENDENCIES
        packages.add(package)
        frame = frame.f_back
    return False


def _aliases_in(frame: FrameType) -> list[str]:
    values = [*frame.f_locals.values(), *map(frame.f_globals.get, frame.f_code.co_names)]
    return [_NAME_BY_ID[id(value)] for value in values if id(value) in _NAME_BY_ID]


@lru_cache(maxsize=1024)
def _uses_in(code: CodeType) -> list[str]:
    uses = [name for name in code.co_names if name in _NAMES]
    for before, step in pairwise(dis.get_instructions(code)):
        is_none = (before.opname, before.argval, step.is_jump_target) == ("LOAD_CONST", None, False)
        if step.opname == "IS_OP" and not is_none:
            uses.append("'is'")
        elif step.opname.startswith("MATCH_"):
            uses.append("'match'")
        elif step.opname == "PUSH_EXC_INFO":
            uses.append("'try' or 'with'")
    return uses
