"""Numbers, labels and categories as people write them. A number becomes its nearest float64.

Each `*_reader` returns a function of a cell's text, whose ValueError says what it expected.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from robustsat.errors import InputError, abbreviate
from robustsat.inputs.names import Names
from robustsat.spec.categories import Categories

# A whole part whose thousands may be grouped, by the mark that is not the decimal one or a space.
_NUMBER = (
    r"[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{0} '’][0-9]{{3}})+)(?:[{1}][0-9]*)?|[{1}][0-9]+)"
)
NUMBER = {
    mark: _NUMBER.format(other, mark) + "(?:[eE][+-]?[0-9]+)?" for mark, other in (".,", ",.")
}
_MISSING = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "none", "null")
_BOOLEANS = {"true": 1.0, "false": 0.0}
_WORDS = dict.fromkeys(_MISSING, math.nan) | _BOOLEANS
_WORDS |= {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}


def read_number(text: str, decimal: str | None) -> float | None:
    """The value of a cell, NaN if it is missing, or None if it is not a number.

    With no decimal mark given, the cell must mean one thing only.

    >>> read_number("1.234,5", ","), read_number("1,5", None), read_number("1,234", None)
    (1234.5, 1.5, None)
    """
    if decimal is None:
        readings = [value for mark in NUMBER if (value := read_number(text, mark)) is not None]
        return readings[0] if len(set(map(repr, readings))) == 1 else None
    # Not NFKC for all of it, which would read "10²" as 102.
    text = re.sub(r"\s", " ", text.strip()).replace("−", "-").lower()
    text = re.sub("[！-～]", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    if text in _WORDS:
        return _WORDS[text]
    if not re.fullmatch(NUMBER[decimal], text):
        return None
    return float(re.sub(f"[^0-9e+{decimal}-]", "", text).replace(",", "."))


def is_number(text: str) -> bool:
    """Is this a number under either decimal mark? Words such as "NA" and "true" count."""
    return any(read_number(text, mark) is not None for mark in NUMBER)


def number_reader(decimal: str | None) -> Callable[[str], float]:
    def read(text: str) -> float:
        if (number := read_number(text, decimal)) is not None:
            return number
        if not is_number(text):
            raise ValueError("a number")
        if decimal:
            mark = "point" if decimal == "." else "comma"
            raise ValueError(f"a decimal {mark}, as in the other numbers")
        raise ValueError("--decimal point or --decimal comma, since it could have either")

    return read


def class_reader(classes: Sequence[Any], decimal: str | None) -> Callable[[str], Any]:
    find = _finder(classes, decimal)

    def read(text: str) -> Any:
        if (found := find(text)) is None:
            raise ValueError(f"one of the model's labels: {abbreviate(classes)}")
        return classes[found]

    return read


def category_reader(known: Categories, decimal: str | None) -> Callable[[str], Any]:
    """Gives the model's own spelling. Whether another value will do is for the model to say."""
    find = _finder(known.values, decimal)
    textual = any(isinstance(value, str) for value in known.values)

    def read(text: str) -> Any:
        if known.hashed and (names := known.singled_out([text, text.strip()])):
            return names[0]
        if (found := find(text)) is not None:
            return known.values[found]
        if not textual:
            return number_reader(decimal)(text)
        return math.nan if is_missing(text) else text.strip()

    return read


def read_label(text: str, classes: Any, option: str) -> Any:
    """An option's value as one of an array of classes, or as a number if there is none."""
    reader = number_reader(".") if classes is None else class_reader(classes.tolist(), ".")
    return read_argument(reader, text, option)


def read_argument(reader: Callable[[str], Any], text: str, where: str) -> Any:
    try:
        return reader(text)
    except ValueError as expected:
        raise InputError(f"{where}: got {text!r:.60}; expected {expected}") from expected


def is_missing(text: str) -> bool:
    return text.strip().lower() in _MISSING


def are_booleans(cells: Iterable[str]) -> bool:
    words = (cell.strip().lower() for cell in cells if not is_missing(cell))
    return next(words, None) in _BOOLEANS and all(word in _BOOLEANS for word in words)


def _finder(values: Sequence[Any], decimal: str | None) -> Callable[[str], int | None]:
    """Finds a cell among values: as text, or else as a number, so that "1.0" is 1."""
    names = Names(values)
    numbers = Names(read_number(str(value), ".") for value in values)

    def find(text: str) -> int | None:
        found = names.find(text)
        if (
            not found
            and not is_missing(text)
            and (number := read_number(text, decimal)) is not None
        ):
            found = numbers.find(number)
        return found[0] if len(found) == 1 else None

    return find
