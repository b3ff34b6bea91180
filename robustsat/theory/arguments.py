"""Checks on the arguments of the public functions."""

from fractions import Fraction
from numbers import Rational
from typing import Any

import numpy as np

from robustsat.arrays import Bools
from robustsat.concepts.base import is_whole
from robustsat.errors import InputError

Seed = int | np.random.Generator | None


def whole(name: str, value: Any, least: int = 0, most: int | None = None) -> int:
    """An integer in a closed range."""
    if is_whole(value) and least <= value and (most is None or value <= most):
        return int(value)
    span = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise InputError(f"got {name} = {value!r:.60}; expected a whole number {span}")


def fraction(name: str, value: Any, least: int = 0, most: int | None = 1) -> Fraction:
    """A rational in a closed range. A float means the decimal that it prints as: 0.1 is 1/10."""
    try:
        if isinstance(value, Rational):
            exact = Fraction(int(value.numerator), int(value.denominator))
        else:
            exact = Fraction(str(value))
        if least <= exact and (most is None or exact <= most):
            return exact
    except (ValueError, ZeroDivisionError):
        pass
    span = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise InputError(f"got {name} = {value!r:.60}; expected a number or fraction {span}")


def bits(name: str, values: Any, dimensions: int) -> Bools:
    """A vector or a table of 0s and 1s. A vector may also be a string such as "0110"."""
    expected = f"expected a {'vector' if dimensions == 1 else 'table'} of 0s and 1s"
    if isinstance(values, str):
        values = [ord(digit) - ord("0") for digit in values]
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"got ragged rows in {name}; {expected}") from error
    if array.ndim != dimensions:
        raise InputError(f"got shape {array.shape} for {name}; {expected}")
    ones = array == 1
    if len(others := array[~(ones | (array == 0))]):
        raise InputError(f"got {others[:1].tolist()[0]!r:.60} in {name}; {expected}")
    return ones


def labelled_sample(X: Any, y: Any) -> tuple[Bools, Bools]:
    rows, labels = bits("X", X, 2), bits("y", y, 1)
    if len(rows) != len(labels):
        raise InputError(f"got {len(rows)} rows and {len(labels)} labels; expected equal numbers")
    return rows, labels


def generator(seed: Seed) -> np.random.Generator:
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(whole("seed", seed))
