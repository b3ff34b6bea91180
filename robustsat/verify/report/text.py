"""Users' names and values inside sentences, pages and XML."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from robustsat.verify.records import cell_in_words

# Controls, what XML or UTF-8 cannot hold, and the marks that reverse the text after them.
_UNSEEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    r"""With the characters that do not print spelled out.

    >>> print(visible("a\x00b\n"))
    a\x00b\n
    """
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text)


def quoted(value: Any) -> str:
    """A label or a category. Text gets quotes, so that it stands out from the sentence."""
    return f"“{value}”" if isinstance(value, str) else cell_in_words(value)


def listed(items: Iterable[str], last: str = "and") -> str:
    """
    >>> listed("abc"), listed("ab", "or"), listed("a")
    ('a, b and c', 'a or b', 'a')
    """
    *others, final = items
    return f"{', '.join(others)} {last} {final}" if others else final


def counted(number: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{plural * (number != 1)}"
