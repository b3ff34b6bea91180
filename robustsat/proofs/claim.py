"""What a proof proves, in the user's terms, and the question that those terms pose."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from robustsat.arrays import Floats
from robustsat.columns import Columns
from robustsat.errors import InvalidProof, abbreviate
from robustsat.question import Model, Question, shared_columns
from robustsat.space import Space
from robustsat.threats import Threat, threat_from_json


class Claim(dict[str, Any]):
    """The `claim` of a proof file. It prints as a sentence."""

    def __str__(self) -> str:
        if "target" in self:
            holds = "agrees with its target"
        elif "outputs" in self:
            holds = "stays within {} and {}".format(*_limits(self["outputs"]))
        else:
            holds = f"predicts {self['label']!r}"
        threat = threat_from_json(self["threat"])
        return f"the model {holds} throughout {threat!r} around [{abbreviate(self['x'])}]"


class Statement(NamedTuple):
    """A claim as engines and checkers take it."""

    question: Question
    threat: Threat
    x: Floats  # as `Columns.encode` gives it
    reference: Any

    @property
    def point(self) -> Floats:
        return self.question.space.encode(self.x[None])[0]

    def to_claim(self) -> Claim:
        model, target = self.question.model, self.question.target
        x: list[Any] = nan_to_null(self.x)
        for column, categories in self.question.space.columns.categories.items():
            if x[column] is not None:
                x[column] = _named(categories.values, int(x[column]))
        claim = Claim(model=model.digest, x=x)
        if target is not None:
            claim["target"] = target.digest
        elif model.classes is None:
            claim["outputs"] = [
                float(end) if math.isfinite(end) else None for end in self.reference
            ]
        else:
            claim["label"] = _named(model.classes.tolist(), int(self.reference))
        claim["threat"] = self.threat.to_json()
        return claim

    @classmethod
    def from_claim(cls, claim: Any, model: Model, target: Model | None) -> Statement:
        """Raises InvalidProof or InputError unless the claim makes sense for these models."""
        about = "target" if target is not None else "outputs" if model.classes is None else "label"
        if isinstance(claim, dict) and "target" in claim and target is None:
            raise InvalidProof("the claim is about a target, so the checker needs that target too")
        _expect_keys(claim, {"model", "x", about, "threat"}, "the claim")
        for name, named in (("model", model), ("target", target)):
            if named is not None and claim[name] != named.digest:
                raise InvalidProof(
                    f"the claim is about the {name} {claim[name]!r:.70}, not {named.digest!r}"
                )
        threat = threat_from_json(claim["threat"])
        _expect_keys({"domain": {}} | claim["threat"], {"norm", "radius", "domain"}, "the threat")
        columns = shared_columns(model, target)
        reference: Any = 0
        if model.classes is None:
            reference = _limits(claim["outputs"])
        elif target is None:
            reference = _position(claim["label"], model.classes.tolist(), "the label")
        question = Question(model, Space.of(threat, columns), target)
        return cls(question, threat, _row(claim["x"], columns), reference)


def nan_to_null(point: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in point.tolist()]


def null_to_nan(cells: Any, count: int, what: str) -> Floats:
    if not isinstance(cells, list) or len(cells) != count:
        raise InvalidProof(f"expected {what} to be a list of {count} values")
    if any(type(cell) not in (int, float, type(None)) for cell in cells):
        raise InvalidProof(f"expected {what} to hold numbers and nulls")
    return np.array(cells, dtype=np.float64)


def _expect_keys(data: Any, keys: set[str], what: str) -> None:
    if not isinstance(data, dict) or data.keys() != keys:
        raise InvalidProof(f"expected {what} to have exactly the keys {abbreviate(sorted(keys))}")


def _limits(outputs: Any) -> Floats:
    ends = null_to_nan(outputs, 2, "the outputs")
    return np.where(np.isnan(ends), [-np.inf, np.inf], ends)


def _named(values: Sequence[Any], position: int) -> Any:
    """A label or a category itself; or its position, if it is unseen or JSON cannot hold it."""
    value = values[position] if position < len(values) else None
    value = value.item() if isinstance(value, np.generic) else value
    is_plain = isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else {"position": position}


def _position(name: Any, values: Sequence[Any], what: str, allows_unseen: bool = False) -> int:
    for position in range(len(values) + allows_unseen):
        if name == _named(values, position):
            return position
    raise InvalidProof(f"got {name!r:.60} as {what}; expected one of {abbreviate(values)}")


def _row(cells: Any, columns: Columns) -> Floats:
    if isinstance(cells, list) and len(cells) == len(columns):
        cells = list(cells)
        for column, known in columns.categories.items():
            if cells[column] is not None:
                what = f"the category of {columns.name(column)}"
                cells[column] = _position(cells[column], known.values, what, known.allows_unseen)
    row = null_to_nan(cells, len(columns), "x")
    return replace(columns, categories={}).encode(row[None]).values[0]
