"""What the files of our own trees and boosters have in common."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from robustsat.arrays import Ints
from robustsat.errors import InputError, LimitExceeded
from robustsat.models.ensemble import Ensemble
from robustsat.models.trees import LEAF
from robustsat.spec.columns import Columns

MAX_FEATURES = 10**7


def shared_entries(model: Ensemble, training: dict[str, Any]) -> dict[str, Any]:
    """The labels, columns and trees' shape. `training` is for people: reading ignores it."""
    trees = model.trees
    shift = trees.roots[trees.tree_of_node()] * (trees.feature != LEAF)
    return {
        "training": training,
        "classes": None if model.classes is None else [plain(c, "label") for c in model.classes],
        "features": len(model.columns),
        "names": model.columns.names,
        "sizes": np.diff(trees.roots, append=len(shift)).tolist(),
        "feature": trees.feature.tolist(),
        "left": (trees.left - shift).tolist(),
        "right": (trees.right - shift).tolist(),
    }


def plain(value: Any, what: str) -> Any:
    """A label or a category, as JSON holds it."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    if not isinstance(value, str | int | float):
        raise InputError(f"got the {what} {value!r}; a file holds strings, numbers or Booleans")
    return value


def _is_list_of(items: Any, *kinds: type) -> bool:
    return isinstance(items, list | tuple) and any(
        all(type(item) is kind for item in items) for kind in kinds
    )


class TreeFile(NamedTuple):
    """A parsed file, whose entries are checked as they are read."""

    document: dict[str, Any]
    title: str

    def shape(self) -> tuple[Ints, Ints, Ints, Ints]:
        """The trees' sizes, and each node's feature and children."""
        sizes, feature, left, right = (
            self.numbers(key, int, (-1,)) for key in ("sizes", "feature", "left", "right")
        )
        if not len(sizes):
            raise self.malformed("sizes", "at least one tree")
        if 2 * np.count_nonzero(left != LEAF) >= len(left):
            raise self.malformed("left", "more leaves than splits")
        return sizes, feature, left, right

    def malformed(self, key: str, expected: str) -> InputError:
        got = f"{key}={self.document[key]!r:.80}" if key in self.document else f"no '{key}'"
        return InputError(f"got a {self.title} file with {got}; expected {expected}")

    def classes(self) -> np.ndarray:
        labels: Any = self.document.get("classes")
        are_plain = _is_list_of(labels, str, int, float, bool)
        if not (are_plain and 0 < len(set(labels)) == len(labels)):
            raise self.malformed("classes", "a list of distinct labels of one type")
        if isinstance(labels[0], float) and not np.isfinite(labels).all():
            raise self.malformed("classes", "finite labels")
        # A fixed width would pad every label to the longest, and drop trailing NULs.
        as_objects = isinstance(labels[0], str) or max(map(abs, labels)) >= 2**63
        return np.array(labels, dtype=object if as_objects else None)

    def columns(self, allows_nan: bool = False) -> Columns:
        count, names = self.document.get("features"), self.document.get("names")
        if type(count) is not int or count < 1:
            raise self.malformed("features", "a count of 1 or more")
        if count > MAX_FEATURES:
            raise LimitExceeded(
                f"got a {self.title} file of {count} features; the limit is {MAX_FEATURES:,}"
            )
        if names is None:
            return Columns.numeric(count, allows_nan=allows_nan)
        if not _is_list_of(names, str) or not len(names) == len(set(names)) == count:
            raise self.malformed("names", f"null or {count} distinct names")
        return Columns.numeric(count, allows_nan=allows_nan, names=tuple(names))

    def numbers(self, key: str, kind: type, shape: tuple[int, ...]) -> np.ndarray:
        """An array of `int` or of finite `float`. A length of -1 is any length."""
        what = "integers" if kind is int else f"{' by '.join(map(str, shape))} finite numbers"
        # Objects first: NumPy would pad every entry to the length of a stray string.
        try:
            cells = np.array(self.document.get(key), dtype=object)
            fits = cells.ndim == len(shape) and shape in (cells.shape, (-1,))
            if fits and set(map(type, cells.flat)) <= {int, kind}:
                array: np.ndarray = cells.astype(kind)
                if np.isfinite(array).all():
                    return array
        except (ValueError, OverflowError) as error:
            raise self.malformed(key, f"a list of {what}") from error
        raise self.malformed(key, f"a list of {what}")
