"""Matching the names and labels that people type to the ones that a model holds."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable


def fold(name: object) -> str:
    """Text without its letter case, stray spaces or Unicode spelling.

    Underscores count as spaces, because LightGBM writes one for the other.

    >>> fold(" Net_Income ")
    'net income'
    """
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


class Names:
    """Finds a name in a list, by the strictest spelling that finds anything."""

    def __init__(self, names: Iterable[object]) -> None:
        self._positions: dict[tuple[int, str], list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            for key in self._keys(name):
                self._positions[key].append(position)

    def find(self, name: object) -> list[int]:
        return next((self._positions[k] for k in self._keys(name) if k in self._positions), [])

    def _keys(self, name: object) -> Iterable[tuple[int, str]]:
        return enumerate((str(name), str(name).strip(), fold(name)))
