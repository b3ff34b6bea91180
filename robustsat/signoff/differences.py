"""Naming the first place at which a recorded file is not what it should be."""

import json
from itertools import takewhile, zip_longest
from operator import eq
from typing import Any

from robustsat.errors import InvalidProof
from robustsat.files import to_json

_ABSENT = object()


def require_same(recorded: Any, expected: Any, path: str) -> None:
    """`expected` counts as it would be written."""
    _compare(recorded, json.loads(to_json(expected)), path)


def require_same_lines(found: bytes, expected: bytes) -> None:
    for number, pair in enumerate(zip_longest(found.split(b"\n"), expected.split(b"\n")), 1):
        if pair[0] != pair[1]:
            ours, theirs = ((line or b"").decode(errors="replace") for line in pair)
            start = max(sum(takewhile(bool, map(eq, ours, theirs))) - 40, 0)
            raise InvalidProof(
                f"line {number} has {ours[start:][:80]!r}; expected {theirs[start:][:80]!r}"
            )


def _compare(recorded: Any, expected: Any, path: str) -> None:
    if isinstance(recorded, dict) and isinstance(expected, dict):
        for key in expected | recorded:
            inner = f"{path}.{key}" if path else key
            _compare(recorded.get(key, _ABSENT), expected.get(key, _ABSENT), inner)
    elif isinstance(recorded, list) and isinstance(expected, list):
        for position in range(max(len(recorded), len(expected))):
            ours, theirs = (
                c[position] if position < len(c) else _ABSENT for c in (recorded, expected)
            )
            _compare(ours, theirs, f"{path}[{position}]")
    elif recorded != expected or isinstance(recorded, bool) != isinstance(expected, bool):
        problem = f"{path} is {_shown(recorded)}; expected {_shown(expected)}"
        raise InvalidProof(problem.encode(errors="backslashreplace").decode())  # half a surrogate


def _shown(value: Any) -> str:
    return "absent" if value is _ABSENT else f"{json.dumps(value, ensure_ascii=False):.100}"
