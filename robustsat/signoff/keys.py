"""The keys of a spec file: what each may hold, and errors that name it."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from decimal import Decimal
from typing import Any

from robustsat.errors import InputError, abbreviate
from robustsat.inputs.reading import ABSENT, DECIMAL_MARKS, FORMATS, Reading, known_encoding
from robustsat.inputs.threat_file import THREAT_KEYS, refuse_unknown

Kind = Callable[[Any], Any]  # gives the value as it is used, or raises InputError
_OPTION = re.compile(r"(?<![\w'\"-])--[a-z][a-z0-9-]*")
_SETTING = re.compile(r"(--(?:absent|decimal|encoding|first-index|format)) ([a-z0-9][\w-]*)")
# Where a key is not just the option or the argument in another spelling.
_REWORDED = {
    "got label=None": "got no score_of",
    "got label=": "got score_of = ",
    ", or one in --threat": ", or radii by column",
    "--header or --no-header": "--header = true or false",
    "pass allow_pickle=True or '--allow-pickle'": (
        "pass '--allow-pickle' (allow_pickle=True in Python), "
        "or for verify put allow_pickle = true at the top of the spec"
    ),
}
_DATA_KEYS = {item.name for item in fields(Reading)}


def key_of(option: str) -> str:
    """How a spec spells one of the command's options."""
    return option.removeprefix("--").replace("-", "_")


@contextmanager
def naming(key: str) -> Iterator[None]:
    """Put a key before an error. The readers speak of the command's options, which become keys."""

    def spelled(option: re.Match[str]) -> str:
        name = key_of(option[0])
        key = f"data.{name}" if name in _DATA_KEYS else name
        return f"the key {key}" if option.string[: option.start()].endswith("for ") else key

    try:
        yield
    except InputError as error:
        message = _SETTING.sub(_assignment, str(error))
        for words, ours in _REWORDED.items():
            message = message.replace(words, ours)
        message = _OPTION.sub(spelled, message).removeprefix(f"{key}: ")
        raise InputError(f"{key}: {message}") from error


def _assignment(setting: re.Match[str]) -> str:
    option, value = setting.groups()
    return f"{option} = {value}" if value.isdigit() else f'{option} = "{value}"'


def typed(table: dict[str, Any], kinds: dict[str, Kind]) -> dict[str, Any]:
    """A table's values, checked."""
    refuse_unknown(table, kinds)
    values = {}
    for key, value in table.items():
        with naming(key):
            values[key] = kinds[key](value)
    return values


def _kind(expected: str, *types: type, holds: Callable[[Any], Any] = lambda _: True) -> Kind:
    def checked(value: Any) -> Any:
        if type(value) not in types or not holds(value):
            raise InputError(f"got {value!r:.60}; expected {expected}")
        return value

    return checked


def _one_of(words: Collection[str]) -> Kind:
    return _kind(f"one of {abbreviate(words)}", str, holds=words.__contains__)


def _several(kind: Kind) -> Kind:
    """One value stands for a list of one."""
    some = _kind("at least one", list, holds=len)
    return lambda value: tuple(map(kind, some(value if isinstance(value, list) else [value])))


def _share(value: Any) -> float:
    with suppress(ArithmeticError):
        if isinstance(value, str) and value.endswith("%"):
            value = float(Decimal(value[:-1]) / 100)
    expected = 'a share from 0 to 1, such as 0.8 or "80%"'
    return float(_kind(expected, int, float, holds=lambda share: 0 <= share <= 1)(value))


def _column(value: Any) -> str:
    return str(_kind("a column's name or position", str, int)(value))


def _label(value: Any) -> str:
    return str(_kind("a label", str, int, float, bool)(value))


def _texts(values: Any) -> bool:
    values = values.values() if isinstance(values, dict) else values
    return all(isinstance(value, str) for value in values)


_TEXT = _kind("text in quotes", str, holds=str.strip)
_PATH = _kind("the path of a file", str, holds=lambda path: path and "\0" not in path)
_FLAG = _kind("true or false", bool)
_NUMBER = _kind("a number", int, float)
_AMOUNT = _kind("a number that is 0 or more", int, float, holds=lambda amount: amount >= 0)
_TABLE = _kind("a table", dict)
_EFFORT = {"timeout": _AMOUNT, "engine": _one_of(("auto", "sat", "search"))}
_CHECK = {"name": _TEXT, "tolerance": _AMOUNT, "target_threshold": _share, **_EFFORT}

LOADING: dict[str, Kind] = {
    "threshold": _share,
    "dtype": _kind("a type, or a table of types by column", str, dict, holds=_texts),
    "allow_pickle": _FLAG,
    "missing": _NUMBER,
    "base_margin": _NUMBER,
    "objective": _TEXT,
    "n_features": _kind("a whole number from 1 up", int, holds=lambda count: count > 0),
    "feature_names": _kind("a list of names", list, holds=_texts),
    "float_columns": _FLAG,
}
TOP: dict[str, Kind] = {
    "model": _PATH,
    "title": _TEXT,
    "data": _TABLE,
    "domain": _TABLE,
    "check": _kind("[[check]] tables", list, holds=lambda c: all(isinstance(t, dict) for t in c)),
    **_EFFORT,
    **LOADING,
}
DATA: dict[str, Kind] = {
    "path": _PATH,
    "label": _column,
    "id": _column,
    "ignore": lambda value: () if value == [] else _several(_column)(value),
    "format": _one_of(FORMATS),
    "header": _FLAG,
    "decimal": lambda value: DECIMAL_MARKS[_one_of(DECIMAL_MARKS)(value)],
    "encoding": lambda value: known_encoding(_TEXT(value)),
    "sheet": _TEXT,
    "first_index": _kind("0 or 1", int, holds=(0, 1).__contains__),
    "absent": _one_of(ABSENT),
}
AUDIT: dict[str, Kind] = {
    **dict.fromkeys(THREAT_KEYS, lambda value: value),  # the threat's reader checks these
    "domain": _TABLE,
    "at_least": _share,
    "by": _column,
    "into": _several(_label),
    "attackers": _several(_label),
    "target": _PATH,
    **_CHECK,
}
SUBJECTS: dict[str, Kind] = {
    **dict.fromkeys(("increasing", "decreasing", "independent_of"), _several(_column)),
    "agrees_with": _PATH,
    "predicts": _label,
}
PROPERTY: dict[str, Kind] = {
    **SUBJECTS,
    "between": _several(_share),
    "score_of": _label,
    "domain": _TABLE,
    **_CHECK,
}
