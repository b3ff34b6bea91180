"""What the readers of XGBoost, LightGBM and CatBoost have in common."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.errors import InputError, LimitExceeded, abbreviate
from robustsat.models.build import Nodes, lone_leaves
from robustsat.models.ensemble import Ensemble
from robustsat.models.live import LiveModel
from robustsat.models.rules import Link, Rule, Threshold
from robustsat.spec.categories import Categories

Predictor = Callable[[Any], Any]

MAX_COUNTS = {"features": 5_000_000, "classes": 10_000}


def checked_count(given: Any, what: str) -> int:
    """A number of features or classes that is safe to allocate."""
    count = int(given)
    if count < 1:
        raise InputError(f"got {count} {what}; expected at least 1")
    if count > MAX_COUNTS[what]:
        raise LimitExceeded(f"got {count:,} {what}; the limit is {MAX_COUNTS[what]:,}")
    return count


def checked_names(names: Sequence[Any], n_features: int) -> tuple[str, ...]:
    are_text = all(isinstance(name, str) for name in names)
    if not are_text or not len(names) == len(set(names)) == n_features:
        raise InputError(f"got the names {abbreviate(names):.300}; expected {n_features} distinct")
    return tuple(names)


def numbers(given: Any, name: str, whole: bool = False) -> np.ndarray:
    """A flat array from a parsed list, in which text and nulls are errors."""
    array = np.asarray(given)
    if array.ndim != 1 or (array.size and array.dtype.kind not in ("biu" if whole else "biuf")):
        raise InputError(f"got {given!r:.60} as {name}; expected a list of numbers")
    return array.astype(np.int64) if whole else array


def parsed_float32(values: np.ndarray) -> Floats:
    """The float32s nearest to decimals that were parsed as float64."""
    if values.dtype == np.float64:
        values = values.copy()
        # Parsing may have rounded a decimal onto a tie between two float32s. Undo that.
        for tie in (values.view(np.int64) & (2**29 - 1) == 2**28).nonzero()[0]:
            parsed = float(values[tie])
            side = float(Decimal(repr(parsed)).compare(Decimal(parsed)))
            values[tie] = parsed + side * abs(parsed) * 2.0**-40
    with np.errstate(over="ignore", under="ignore"):
        return values.astype(np.float32)


def hole_cuts(
    nodes: Ints, threshold: Floats, nan_left: Bools, hole: tuple[float, float]
) -> dict[int, list[float]]:
    """Cuts for those `nodes` whose split changes when inputs in (low, high] count as missing.

    No threshold lies strictly inside the hole.
    """
    low, high = hole
    nodes = nodes[(high <= threshold[nodes]) != nan_left[nodes]]
    return {
        node: sorted({low, high} ^ {cut})
        for node, cut in zip(nodes.tolist(), threshold[nodes].tolist(), strict=True)
    }


def with_last_leaves(nodes: Nodes, values: Floats) -> Nodes:
    """One more tree, a lone leaf, for each row of `values`: a constant that is added last."""
    leaves = lone_leaves(values)[:-1]
    return Nodes._make([*map(np.concatenate, zip(nodes[:-1], leaves, strict=True)), nodes.cuts])


def coded_categories(mentioned: Iterable[int]) -> Categories:
    """A column of bare codes: those that the model mentions, and one that stands for the rest."""
    codes = set(mentioned)
    codes.add(unlisted_code(codes))
    return Categories(tuple(sorted(codes)), allows_unseen=True, whole_numbers=True)


def unlisted_code(listed: Collection[Any]) -> int:
    return min(set(range(len(listed) + 1)).difference(listed))


def named_categories(names: Sequence[Any], allows_unseen: bool) -> Categories:
    """A column that was a DataFrame's categorical, so that a code is a position."""
    if len(set(names)) != len(names):
        raise InputError(f"got the categories {abbreviate(names):.300}; expected distinct ones")
    return Categories(tuple(names), allows_unseen, has_codes=True)


def set_cuts(codes: Iterable[int], column: Categories, go_left: bool) -> list[float]:
    """The cuts that send these codes one way and all others the other way."""
    edges = {-0.5} if go_left else set()
    for code in set(codes):
        if column.has_codes and not 0 <= code < len(column.values):
            raise InputError(f"got a split on category {code} of {len(column.values)}")
        position = code if column.has_codes else column.position(code)
        edges ^= {position - 0.5, position + 0.5}
    return sorted(edges) or [np.inf]


def with_live(
    model: Ensemble, predict: Predictor, sums: Predictor | None, probabilities: Predictor | None
) -> Ensemble:
    """Attach the library's own functions, which take categories as codes."""
    as_table = partial(_as_codes, categories=model.columns.categories)
    return replace(model, live=LiveModel(predict, as_table, sums, probabilities=probabilities))


def bare_predict(scores: Predictor, rule: Rule, X: Any) -> np.ndarray:
    """A bare Booster predicts scores. For classes, its wrapper takes the likeliest."""
    given = scores(X)
    if isinstance(rule, Link):
        return given
    if given.ndim == 2:
        return given.argmax(axis=1)
    return (given > 0.5 if isinstance(rule, Threshold) else given).astype(np.intp)


def bare_probabilities(scores: Predictor, X: Any) -> np.ndarray:
    """A bare Booster of two classes predicts the second column of its wrapper's `predict_proba`."""
    second = scores(X)
    return np.column_stack([1 - second, second])


def _as_codes(rows: np.ndarray, categories: dict[int, Categories]) -> Floats:
    if all(column.hashed for column in categories.values()):  # CatBoost takes the names
        return rows
    coded = rows.astype(object)
    for feature, column in categories.items():
        if column.has_codes:
            coded[:, feature] = column.positions(rows[:, feature].tolist())
    return coded.astype(np.float64)
