"""What a table shows: which columns are the label and the id, and what each feature holds."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Bools, Floats
from robustsat.errors import InputError
from robustsat.inputs.models import Models
from robustsat.inputs.names import Names
from robustsat.inputs.reading import Reading
from robustsat.inputs.tables import TableFile
from robustsat.inputs.values import class_reader, is_number, read_number
from robustsat.query import Model
from robustsat.spec.categories import Categories
from robustsat.verify.screening import Vocabulary

SAMPLED_ROWS = 2000  # of each chunk
_AS_TEXT = Categories(("",), allows_unseen=True)


def guess_roles(path: Path, models: Models, reading: Reading) -> dict[str, str]:
    """The label's column and the id's, where it was not stated and only one column could be it."""
    model = models.model
    try:
        features = TableFile.for_models(path, models, reading).names
    except InputError:  # perhaps it has more columns than the model, and no names to go by
        features = []
    with suppress(InputError):  # no column is left, or the table's reader will say what is wrong
        # A pipeline may list the id among its inputs, and drop it.
        used = [name for p, name in enumerate(features) if not model.columns.ignores(p)]
        spare = TableFile(path, None, replace(reading, ignore=(*reading.ignore, *used)))
        if features:
            roles = _roles(spare, model, are_spare=True) if spare.named else {}
            is_input = Names(features).find
            return {role: c for role, c in roles.items() if role == "id" or not is_input(c)}
        surplus = len(spare.names) - len(model.columns)
        if surplus in (1, 2) and not (spare.named and model.columns.names):
            roles = _roles(spare, model, are_spare=False)
            return roles if len(roles) == surplus else {}
    return {}


def _roles(table: TableFile, model: Model, are_spare: bool) -> dict[str, str]:
    """Unless the columns `are_spare`, the features are among them."""
    wants_label = not table.labelled and model.classes is not None
    labels = set(range(len(table.names) if wants_label else 0))
    ids: dict[int, set[str]] = {p: set() for p in range(len(table.names)) if not table.reading.id}
    if not (labels or ids):
        return {}
    table.categories = dict.fromkeys(range(len(table.names)), _AS_TEXT)
    for chunk in table.chunks():
        cells = chunk.X.T.tolist()
        labels = {p for p in labels if _are_classes(cells[p], model, table.reading.decimal)}
        ids = {p: seen for p, seen in ids.items() if _adds_names(seen, cells[p])}
    # Distinct whole numbers may as well be a feature, or what a regressor predicts.
    are_amounts = not are_spare or (model.classes is None and not table.labelled)
    named = {p for p, seen in ids.items() if not (are_amounts and _could_be_amounts(seen))}
    found = {"label": labels, "id": named - labels}
    return {role: _references(table)[min(p)] for role, p in found.items() if len(p) == 1}


def _are_classes(cells: list[str | float], model: Model, decimal: str | None) -> bool:
    assert model.classes is not None
    read = class_reader(model.classes.tolist(), decimal)
    try:
        for cell in set(cells):
            read(str(cell))
    except ValueError:
        return False
    return True


def _adds_names(seen: set[str], cells: list[str | float]) -> bool:
    """Add the cells, and say if all were new. Neither a gap nor a fraction names a row."""
    expected = len(seen) + len(cells)
    for cell in cells:
        if not isinstance(cell, str) or (read_number(cell, None) or 0) % 1:
            return False
        seen.add(cell)
    return len(seen) == expected


def _could_be_amounts(cells: set[str]) -> bool:
    """Numbers do, unless they count the rows."""
    if not all(map(is_number, cells)):
        return False
    numbers = np.array([read_number(cell, None) for cell in cells], dtype=float)
    return not (np.diff(np.sort(numbers)) == 1).all()


def _references(table: TableFile) -> list[str]:
    """How `[data]` names each column that is not set aside: by name, or else by position."""
    if table.named:
        return table.names
    stated = table.reading.label, table.reading.id, *table.reading.ignore
    aside = {table.note(column, "--ignore") for column in stated if column is not None}
    return [str(p) for p in range(len(table.names) + len(aside)) if p not in aside]


class TableSurvey(NamedTuple):
    """Each array has an entry for each feature."""

    lowest: Floats  # NaN where it has only gaps
    highest: Floats
    is_whole: Bools
    has_gaps: Bools
    spread: Floats  # in a sample of the rows
    output_spread: float  # of a regressor
    usual_error: float  # nine in ten of its outputs are this near to their labels, if any

    @classmethod
    def of(cls, table: TableFile, model: Model) -> TableSurvey:
        """Raises InputError for a row that the model does not accept."""
        vocabulary, parts, samples, errors = Vocabulary(), [], [], []
        for chunk in table.chunks():
            with table.locating(chunk.start):
                vocabulary.check(model.columns, rows := model.columns.encode(chunk.X))
            X = rows.values
            has_fractions, has_gaps = (np.floor(X) < X).any(axis=0), np.isnan(X).any(axis=0)
            parts.append((np.fmin.reduce(X), np.fmax.reduce(X), has_fractions, has_gaps))
            chosen = np.random.default_rng(0).permutation(len(X))[:SAMPLED_ROWS]
            samples.append(X[chosen])
            if model.classes is None and chunk.y is not None:
                errors.append(abs(model.decide(X[chosen]) - chunk.y[chosen]))
        lowest, highest, fractions, gaps = map(np.array, zip(*parts, strict=True))
        sample = np.concatenate(samples)
        return cls(
            np.fmin.reduce(lowest), np.fmax.reduce(highest), ~np.logical_or.reduce(fractions),
            np.logical_or.reduce(gaps), np.array(list(map(_spread, sample.T))),
            _spread(model.decide(sample)) if model.classes is None else 0.0,
            float(np.percentile(np.concatenate(errors), 90)) if errors else 0.0,
        )  # fmt: skip


@np.errstate(all="ignore")
def _spread(values: Floats) -> float:
    """The interquartile range; or where most values are the same, the standard deviation."""
    if len(np.unique(values := values[~np.isnan(values)])) < 2:
        return 0.0
    spread = float(np.ptp(np.percentile(values, [25, 75])) or values.std())
    return spread if np.isfinite(spread) else 0.0
