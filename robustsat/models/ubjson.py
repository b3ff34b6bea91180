"""Universal Binary JSON (ubjson.org, draft 12), with typed arrays read straight into NumPy."""

import struct
from typing import Any

import numpy as np

from robustsat.errors import InputError

_NUMBERS = {
    ord(marker): struct.Struct(f">{code}")
    for marker, code in zip("iUIlLdD", "bBhiqfd", strict=True)
}
_DTYPES = {marker: np.dtype(number.format) for marker, number in _NUMBERS.items()}
_CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}
_STRING, _ARRAY, _ARRAY_END, _OBJECT, _OBJECT_END, _TYPE, _COUNT = b"S[]{}$#"


def parse(data: bytes) -> Any:
    r"""The one value in `data`.

    >>> parse(b"{i\x01a[$U#i\x02\x07\x08}")
    {'a': array([7, 8], dtype=uint8)}
    """
    try:
        value, end = _value(data, 0)
    except (IndexError, struct.error) as error:
        raise InputError("the UBJSON ends early") from error
    if end != len(data):
        raise InputError(f"got more data after the UBJSON, at byte {end}")
    return value


def _value(data: bytes, at: int) -> tuple[Any, int]:
    """The value whose marker is at `at`, and where it ends."""
    marker = data[at]
    if marker == _ARRAY:
        return _array(data, at + 1)
    if marker == _OBJECT:
        return _object(data, at + 1)
    if marker == _STRING:
        return _text(data, at + 1)
    if number := _NUMBERS.get(marker):
        return number.unpack_from(data, at + 1)[0], at + 1 + number.size
    if marker not in _CONSTANTS:
        raise InputError(f"got {chr(marker)!r} at byte {at}; expected a UBJSON type marker")
    return _CONSTANTS[marker], at + 1


def _length(data: bytes, at: int) -> tuple[int, int]:
    if data[at] not in b"LiUIl":
        raise InputError(f"got {chr(data[at])!r} at byte {at}; expected a UBJSON length")
    number = _NUMBERS[data[at]]
    (length,) = number.unpack_from(data, at + 1)
    at += 1 + number.size
    if not 0 <= length <= len(data) - at:
        raise InputError(f"got the length {length} with {len(data) - at} bytes of UBJSON left")
    return length, at


def _text(data: bytes, at: int) -> tuple[str, int]:
    length, at = _length(data, at)
    return data[at : at + length].decode(), at + length


def _array(data: bytes, at: int) -> tuple[Any, int]:
    if data[at] == _TYPE:
        dtype = _DTYPES.get(data[at + 1])
        if dtype is None or data[at + 2] != _COUNT:
            raise InputError(f"expected a counted UBJSON array of numbers at byte {at}")
        count, at = _length(data, at + 3)
        return np.frombuffer(data, dtype, count, at), at + count * dtype.itemsize
    items = []
    if data[at] == _COUNT:
        count, at = _length(data, at + 1)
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
