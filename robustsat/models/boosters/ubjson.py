"""Universal Binary JSON (ubjson.org) as XGBoost writes it, where every length has 64 bits.

Typed arrays, which hold nearly all of a model, become NumPy views without being copied.
"""

import struct
from typing import Any

import numpy as np

from robustsat.errors import InputError

_CODES = dict(zip(b"iUIlLdD", "bBhiqfd", strict=True))
_NUMBERS = {marker: struct.Struct(f">{code}") for marker, code in _CODES.items()}
_CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}
_STRING, _ARRAY, _ARRAY_END, _OBJECT, _OBJECT_END, _COUNT, _INT64 = b"S[]{}#L"
_DTYPES = {b"[$%c#L" % marker: np.dtype(f">{code}") for marker, code in _CODES.items()}
_LENGTH = struct.Struct(">BQ").unpack_from  # read unsigned, so that a negative one is too long
_ARRAY_LENGTH = struct.Struct(">5xQ").unpack_from
_LENGTH_BYTES, _OPENING_BYTES, _ARRAY_HEADER_BYTES = 9, 5, 13


def parse(data: bytes) -> Any:
    r"""The one value in `data`.

    >>> parse(b"[T[$U#L\0\0\0\0\0\0\0\2\7\10]")
    [True, array([7, 8], dtype=uint8)]
    """
    try:
        value, end = _value(data, 0)
    except (IndexError, OverflowError, ValueError, struct.error) as error:
        raise InputError(f"the UBJSON is malformed or ends early: {error}") from error
    if end != len(data):
        raise InputError(f"got {len(data)} bytes of UBJSON; expected {end}")
    return value


def _value(data: bytes, at: int) -> tuple[Any, int]:
    """The value whose marker is at `at`, and where it ends."""
    if (dtype := _DTYPES.get(data[at : at + _OPENING_BYTES])) is not None:
        array = np.frombuffer(data, dtype, _ARRAY_LENGTH(data, at)[0], at + _ARRAY_HEADER_BYTES)
        return array, at + _ARRAY_HEADER_BYTES + array.nbytes
    marker = data[at]
    if marker == _STRING:
        return _text(data, at + 1)
    if marker == _OBJECT:
        return _object(data, at + 1)
    if marker == _ARRAY:
        return _array(data, at + 1)
    if number := _NUMBERS.get(marker):
        return number.unpack_from(data, at + 1)[0], at + 1 + number.size
    if marker not in _CONSTANTS:
        raise ValueError(f"got {chr(marker)!r} at byte {at}; expected a type marker")
    return _CONSTANTS[marker], at + 1


def _text(data: bytes, at: int) -> tuple[str, int]:
    marker, length = _LENGTH(data, at)
    if marker != _INT64:
        raise ValueError(f"got {chr(marker)!r} at byte {at}; expected a length")
    at += _LENGTH_BYTES
    return data[at : at + length].decode(), at + length


def _array(data: bytes, at: int) -> tuple[list[Any], int]:
    items = []
    if data[at] == _COUNT:
        count, at = _value(data, at + 1)
        if type(count) is not int or count < 0:
            raise ValueError(f"expected a length before byte {at}")
        for _ in range(count):
            item, at = _value(data, at)
            items.append(item)
        return items, at
    while data[at] != _ARRAY_END:
        item, at = _value(data, at)
        items.append(item)
    return items, at + 1


def _object(data: bytes, at: int) -> tuple[dict[str, Any], int]:
    members: dict[str, Any] = {}
    while data[at] != _OBJECT_END:
        key, at = _text(data, at)
        members[key], at = _value(data, at)
    return members, at + 1
