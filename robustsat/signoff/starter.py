"""A first spec for a model and a table, with comments, which runs as it is.

Users' text reaches the file only through the TOML writer, so it stays text in comments too.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from robustsat.arrays import Bools
from robustsat.errors import Error, InputError
from robustsat.inputs.models import Models
from robustsat.inputs.names import Names
from robustsat.inputs.reading import DECIMAL_MARKS, Reading
from robustsat.inputs.tables import TableFile
from robustsat.query.assertion import Assertion
from robustsat.signoff import keys
from robustsat.signoff.survey import TableSurvey, guess_roles
from robustsat.spec.properties import Agrees, Decreasing, Increasing, Independent, Property

Table = dict[str, Any]
RADIUS_SHARE = 0.05  # of a feature's spread
TOLERANCE_SHARE = 0.2  # of the spread of a regressor's outputs
ROW_SECONDS, PROPERTY_SECONDS = 10, 60
_WIDTH = 100
_OPENING = """\
# The checks that a model has to pass. Paths are relative to this file.
#
#   robustsat verify SPEC --output DIR     runs them, and writes the report and the evidence
#   robustsat check DIR --spec SPEC        confirms that folder
#
# The radii and gates are first guesses from the table. Replace them with what your case demands.
"""
_EXAMPLES = '# More kinds of check. To use one, remove the "# " from the start of its lines.\n'
_GUESSES = {
    "label": "Guessed: the only column that holds just the model's classes.",
    "id": "Guessed: the only column that gives each row a name of its own.",
}
_NO_LABEL = "With no `label` column, each row is held to the model's own prediction for it."
_DOMAIN_NOTES = {
    "lower": "The table has no negative number in these.",
    "upper": "The table has only 0 and 1 in these.",
    "integer": "The table has only whole numbers in these.",
}


def first_spec(models: Models, data: Path, reading: Reading, folder: Path) -> bytes:
    """The contents of a spec that is to lie in `folder`."""
    guessed = guess_roles(data, models, reading)
    reading = replace(
        reading, label=guessed.get("label", reading.label), id=guessed.get("id", reading.id)
    )
    starter = _Starter(models, TableFile.for_models(data, models, reading), folder)
    parts = [_OPENING, starter.top(), starter.data(guessed), starter.domain(), *starter.audits()]
    examples = [_commented(_check(example)) for example in starter.examples()]
    try:
        return "\n".join([*parts, _EXAMPLES, *examples]).encode()
    except UnicodeEncodeError as error:
        raise InputError("got a path or a name that is not Unicode, as TOML demands") from error


class _Starter:
    def __init__(self, models: Models, table: TableFile, folder: Path) -> None:
        self._models, self._table, self._folder = models, table, folder
        self._model, _ = models.for_rows(table.row_type(), table.names)
        self._survey = survey = TableSurvey.of(table, self._model)
        columns, known = self._model.columns, Names(table.names)
        self._names = np.array(  # a name that stands twice gives way to its position
            [name if known.find(name) == [p] else str(p) for p, name in enumerate(table.names)],
            dtype=object,
        )
        self._is_used = ~np.array(list(map(columns.ignores, range(len(columns)))))
        self._is_number = ~np.isin(np.arange(len(columns)), list(columns.categories))
        seen_as_flag = survey.is_whole & (survey.lowest == 0) & (survey.highest == 1)
        self._is_flag = self._is_number & (seen_as_flag | columns.booleans | columns.bits)
        self._is_amount = self._is_number & ~self._is_flag
        self._is_choice = self._is_used & ~self._is_amount
        self._is_bounded = self._is_number & (survey.lowest >= 0) & (not columns.bits)

    def top(self) -> str:
        given = {key: getattr(self._models, key) for key in keys.LOADING}
        given = {key: v for key, v in given.items() if v is not None and v is not False}
        if isinstance(names := given.get("feature_names"), str):
            given["feature_names"] = names.split(",")
        notes = {
            "allow_pickle": "A pickle can run any code, so `check` also needs --allow-pickle.",
            "timeout": "Seconds for each row. A row that takes longer is unknown, and not robust.",
        }
        model = self._relative(self._models.model_path)
        return _entries({"model": model, **given, "timeout": ROW_SECONDS}, notes)

    def data(self, guessed: Mapping[str, str]) -> str:
        reading = self._table.reading
        words = {mark: word for word, mark in DECIMAL_MARKS.items()}
        given = vars(reading) | {"decimal": reading.decimal and words[reading.decimal]}
        given["path"] = self._relative(self._table.path)
        stated = {key: given[key] for key in keys.DATA if given[key] not in (None, ())}
        text = "[data]\n" + _entries(stated, {role: _GUESSES[role] for role in guessed})
        return text if self._table.labelled else f"{text}# {_NO_LABEL}\n"

    def domain(self) -> str:
        is_whole = self._survey.is_whole & ~np.isnan(self._survey.lowest)
        stated = {
            "lower": dict.fromkeys(self._among(self._is_bounded), 0),
            "upper": dict.fromkeys(self._among(self._is_bounded & self._is_flag), 1),
            "integer": self._among(self._is_number & is_whole & (not self._model.columns.bits)),
        }
        heading = "# The valid records. Also: frozen, categories, one_hot, dummies and optional.\n"
        return heading + _section("domain", {k: v for k, v in stated.items() if v}, _DOMAIN_NOTES)

    def audits(self) -> Iterator[str]:
        gate = self._gate() | self._by_class()
        notes = {
            "at_least": "The share of the rows that has to be proved robust.",
            "by": "Each class has to pass on its own.",
            "tolerance": "How far the output may lie from the label, or else from the row's own.",
            "radii": f"About {RADIUS_SHARE:.0%} of each column's spread, and at least 1 for whole "
            "numbers. Other columns stay.",
            "hamming": "Columns that encode one category need one_hot or dummies under [domain].",
        }
        if radii := self._radii():
            yield _check({"name": "Small errors in the numbers", **gate, "radii": radii}, notes)
        if self._is_choice.any():
            check = {"name": "One category or flag changes", "hamming": 1, **gate}
            frozen = self._among(self._is_amount)
            yield _check(check | ({"domain": {"frozen": frozen}} if frozen else {}), notes)
        elif not radii:
            yield _check({"name": "One column changes", "hamming": 1, **gate}, notes)

    def examples(self) -> Iterator[Table]:
        for name, check in self._other_audits():
            yield {"name": name} | self._gate() | check
        for name, check in self._properties():
            # Bounds leave out missing values, unless the column is optional.
            optional = self._among(self._is_bounded & self._survey.has_gaps)
            domain = ({"optional": optional} if optional else {}) | check.pop("domain", {})
            limits = {"timeout": PROPERTY_SECONDS} | ({"domain": domain} if domain else {})
            yield {"name": name} | check | limits

    def _other_audits(self) -> Iterator[tuple[str, Table]]:
        radii, labels = self._radii(), self._labels()
        ball = {"linf": "1%"} if radii else {"hamming": 1}
        yield "Any two columns change", {"hamming": 2}
        if radii:
            yield "Each number is off by up to 5% of itself", {"linf": "5%"}
            weights = {"weights": {name: _rounded(1 / radius) for name, radius in radii.items()}}
            yield "The moves add up to a budget, at a cost for each unit", {"l1": 2} | weights
            yield "The length of the weighted move is limited", {"l2": 2} | weights
        if labels:
            aim = {"attackers": labels[-1], "into": labels[0]}
            yield "One class cannot pass for another", ball | aim | self._by_class()
        for group in self._among(self._is_choice)[:1] if self._table.named else ():
            yield "Every group passes on its own", ball | {"by": group}
        if labels and (target := self._other_model("target")):
            yield "Another model agrees near each row (put its path here)", ball | target

    def _properties(self) -> Iterator[tuple[str, Table]]:
        labels = self._labels()
        score = {"score_of": labels[-1]} if labels else {}
        label = self._model.classes.tolist()[-1] if self._model.classes is not None else None
        numbers = [*np.flatnonzero(self._is_amount), *np.flatnonzero(self._is_flag)]
        rising = Increasing, "increasing", "More of this column never lowers the score"
        falling = Decreasing, "decreasing", "More of this column never raises the score"
        for (kind, key, name), p in zip((rising, falling), numbers * 2, strict=False):
            if self._takes(kind(self._model.columns.name(p), label=label)):
                yield name, {key: [self._names[p]]} | score
        p = int(np.argmax(self._is_choice * 1 + self._is_used))  # a category, if there is one
        effect = "never changes the label" if labels else "barely moves the output"
        for name, details in (
            (f"This column {effect}", self._tolerance()),
            ("This column never turns a clear no into a clear yes", {"between": [0.2, 0.8]}),
        ):  # fmt: skip
            if self._takes(Independent(self._model.columns.name(p), **details)):
                yield name, {"independent_of": [self._names[p]]} | details
        if labels:
            rule = {"predicts": labels[0], "domain": self._some_records()}
            yield "Every record of this check's domain gets one label", rule
        target = self._other_model("agrees_with")
        if target and self._takes(Agrees(self._model, **self._tolerance())):
            yield "Another model agrees everywhere (put its path here)", target | self._tolerance()

    def _takes(self, stated: Property) -> bool:
        """Not every model has a score, or a probability."""
        try:
            _ = Assertion(self._model, stated, None).obligations
        except Error:
            return False
        return True

    def _some_records(self) -> Table:
        """Those in which one number is at its least. This replaces the file's upper bounds."""
        upper = dict.fromkeys(self._among(self._is_bounded & self._is_flag), 1)
        for p in np.flatnonzero(self._is_number & ~np.isnan(self._survey.lowest))[:1]:
            return {"upper": upper | {self._names[p]: self._survey.lowest.item(p)}}
        return {}

    def _other_model(self, key: str) -> Table:
        """The model stands in for it, unless its file needs options that no second model gets."""
        models = self._models
        needs = models.base_margin, models.objective, models.n_features, models.feature_names
        if models.float_columns or any(need is not None for need in needs):
            return {}
        threshold = {} if models.threshold is None else {"target_threshold": models.threshold}
        return {key: self._relative(models.model_path)} | threshold

    def _radii(self) -> dict[str, float]:
        survey, radii = self._survey, {}
        for p in np.flatnonzero(self._is_amount & (survey.spread > 1e-300)):
            radius = _rounded(RADIUS_SHARE * survey.spread[p])
            radii[self._names[p]] = max(radius, 1) if survey.is_whole[p] else radius
        return radii

    def _gate(self) -> Table:
        return self._tolerance(self._survey.usual_error) | {"at_least": "80%"}

    def _tolerance(self, error: float = 0.0) -> Table:
        tolerance = _rounded(error + TOLERANCE_SHARE * self._survey.output_spread)
        return {"tolerance": tolerance} if self._model.classes is None else {}

    def _by_class(self) -> Table:
        if not self._table.labelled or self._model.classes is None:
            return {}
        return {"by": self._table.reading.label or "0"}  # LIBSVM has the label first

    def _labels(self) -> list[Any]:
        labels = [] if self._model.classes is None else self._model.classes.tolist()
        return [label if isinstance(label, int | float) else str(label) for label in labels]

    def _among(self, chosen: Bools) -> list[str]:
        return list(self._names[chosen])

    def _relative(self, path: Path) -> str:
        path = path.parent.resolve() / path.name  # a link keeps its name, which tells its format
        if path.drive != (folder := self._folder.resolve()).drive:
            return path.as_posix()
        return Path(os.path.relpath(path, folder)).as_posix()


def _rounded(number: float) -> float:
    """To one significant digit."""
    rounded = float(f"{number:.1g}")
    return int(rounded) if rounded.is_integer() and rounded < 1e15 else rounded


def _check(check: Table, notes: Mapping[str, str] | None = None) -> str:
    return _section("check", check, notes or {}, heading="[[check]]")


def _section(name: str, table: Table, notes: Mapping[str, str], heading: str = "") -> str:
    """Plain values first, since a table's heading ends them."""
    inner = {key: value for key, value in table.items() if isinstance(value, dict)}
    plain = {key: value for key, value in table.items() if key not in inner}
    heading = heading or f"[{name}]"
    return f"{heading}\n{_entries(plain, notes)}{_entries(inner, notes, name)}"


def _entries(table: Table, notes: Mapping[str, str], inside: str = "") -> str:
    text = ""
    for key, value in table.items():
        written = tomli_w.dumps({inside: {key: value}} if inside else {key: value})
        text += f"# {notes[key]}\n" if key in notes else ""
        text += re.sub(r"\[\n((?: .*\n)+)\]", _on_one_line, written).replace("\n\n", "\n")
    return text


def _on_one_line(array: re.Match[str]) -> str:
    """The writer gives each item a line, and escapes every newline within one."""
    line = "[" + " ".join(item.lstrip(" ") for item in array[1].split("\n")[:-1])[:-1] + "]"
    return line if len(line) < _WIDTH - 20 else array[0]


def _commented(text: str) -> str:
    return re.sub(r"(?m)^(?=.)", "# ", text)
