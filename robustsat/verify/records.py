"""The records of an answer about a whole domain, in words and as tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from robustsat.errors import abbreviate
from robustsat.models.probability import thresholds_in_words, thresholds_of
from robustsat.query.assertion import Assertion
from robustsat.spec.categories import is_missing
from robustsat.spec.columns import Columns
from robustsat.spec.dtypes import FLOAT64, in_words
from robustsat.spec.space import moved
from robustsat.verify.frames import as_table
from robustsat.verify.results import plain
from robustsat.verify.tables import GivenTable

SHOWN_CELLS = 20


def for_predict(assertion: Assertion, records: np.ndarray | None) -> Any:
    """A DataFrame if the columns have names or types of their own, or else an array."""
    columns = assertion.columns
    if records is None:
        records = columns.decode(np.empty((0, len(columns))))
    is_frame = columns.names is not None or not isinstance(columns.dtype, str)
    given = GivenTable(list(columns.names or range(len(columns))) if is_frame else None)
    rewritten, rows = np.ones(records.shape, dtype=bool), np.arange(len(records))
    return as_table(records, assertion.models, columns, given, rewritten, rows)


def differences(columns: Columns, records: np.ndarray) -> list[int]:
    """The columns in which the first record differs from the last."""
    values = columns.encode_found(records)
    return list(np.flatnonzero(moved(values[0], values[-1])).tolist())


def moves_in_words(columns: Columns, records: np.ndarray, names: Sequence[str]) -> list[str]:
    """Each difference, as "feature: first → second"."""
    return [
        f"{names[column]}: {' → '.join(map(cell_in_words, records[:, column].tolist()))}"
        for column in differences(columns, records)
    ]


def shared_in_words(columns: Columns, records: np.ndarray, names: Sequence[str]) -> list[str]:
    """A line with the values that the records have in common, if they have any."""
    differing = differences(columns, records)
    shared = [
        f"{names[column]} = {cell_in_words(cell)}"
        for column, cell in enumerate(records[0].tolist())
        if column not in differing and not columns.ignores(column)
    ]
    return [f"where {abbreviate(shared, SHOWN_CELLS, str)}"] if shared else []


def domain_in_words(assertion: Assertion, names: Sequence[str]) -> list[str]:
    """Which records count, with the missing and unseen values that are easy to forget."""
    columns = assertion.columns
    words = "the stated domain" if assertion.domain else "all that the model accepts"
    if columns.dtype != FLOAT64:
        words += f", on {in_words(columns.dtype, names)}"
    lines = [f"Over {words}{thresholds_in_words(thresholds_of(*assertion.models))}"]
    odd = {"missing values": assertion.missing, "unseen categories": assertion.unseen}
    for kind, found in odd.items():
        if shown := [names[c] for c in map(columns.position, found)]:
            lines.append(f"  including {kind} in {abbreviate(shown, show=str)}")
    return lines


def cell_in_words(cell: Any) -> str:
    return "missing" if is_missing(cell) else plain(cell)
