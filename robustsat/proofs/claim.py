"""What a proof proves, in the user's terms, and the question that those terms pose."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from robustsat.arrays import Bools, Floats
from robustsat.errors import InvalidProof, abbreviate
from robustsat.models.probability import thresholds_in_words, thresholds_of
from robustsat.query import (
    Aim,
    Model,
    Outside,
    Query,
    Violation,
    WrongLabels,
    aligned,
    shared_columns,
)
from robustsat.spec.balls import Balls
from robustsat.spec.columns import Columns
from robustsat.spec.dtypes import FLOAT64, in_words
from robustsat.spec.space import Space
from robustsat.spec.stated import per_feature
from robustsat.spec.threats import Domain, Hamming, Linf, Threat, threat_from_json


class ProofClaim(dict[str, Any]):
    """The `claim` of a proof file. It prints as a sentence."""

    def __str__(self) -> str:
        if "target" in self:
            holds = "agrees with its target"
        elif "outputs" in self:
            holds = "stays within {} and {}".format(*_limits(self["outputs"]))
        elif "into" in self:
            rivals = [label for label in self["into"] if label != self["label"]]
            holds = f"predicts none of {rivals}"
        else:
            holds = f"predicts {self['label']!r}"
        threat, x = threat_from_json(self["threat"]).in_words(self["fixed"]), self["x"]
        point = abbreviate(x)
        if names := self["columns"]:
            point = abbreviate((f"{n}={v!r}" for n, v in zip(names, x, strict=True)), show=str)
        words = f"the model {holds} throughout {threat} around [{point}]"
        if "attackers" in self and self["label"] not in self["attackers"]:
            words = (
                f"the model {holds} at [{point}] alone, "
                f"since {self['label']!r} is not among the attackers {self['attackers']}"
            )
        words += thresholds_in_words(self)
        if self["dtype"] == FLOAT64:
            return words
        return f"{words}, on {in_words(self['dtype'], names or [f'x{k}' for k in range(len(x))])}"


class Statement(NamedTuple):
    """A claim as engines and checkers take it."""

    query: Query  # of one row
    threat: Threat

    def to_claim(self) -> ProofClaim:
        (model, *targets), (space, point, *_), violation, *_ = self.query
        columns = space.columns
        x = row_to_json(space.decode(point)[0], columns)
        claim = ProofClaim(
            model=model.digest, columns=listed(columns.names), dtype=listed(columns.dtype), x=x
        )
        claim.update(thresholds_of(model, *targets))
        if targets:
            claim["target"] = targets[0].digest
        elif isinstance(violation, Outside):
            claim["outputs"] = [
                end if math.isfinite(end) else None for end in violation.limits[0].tolist()
            ]
        else:
            assert isinstance(violation, WrongLabels) and model.classes is not None
            claim["label"] = named(model.classes.tolist(), violation.spared.item(0))
            if not violation.wrong.all():
                claim["into"] = _all_named(model.classes.tolist(), violation.wrong)
            if violation.attackers is not None:
                claim["attackers"] = _all_named(model.classes.tolist(), violation.attackers)
        claim["threat"] = self.threat.to_json()
        claim["fixed"] = list(space.fixed)
        return claim

    @classmethod
    def from_claim(cls, claim: Any, version: int, model: Model, target: Model | None) -> Statement:
        """Raises InvalidProof or InputError unless the claim makes sense for these models."""
        about = "target" if target is not None else "outputs" if model.classes is None else "label"
        if isinstance(claim, dict) and "target" in claim and target is None:
            raise InvalidProof("the claim is about a target, so the checker needs that target too")
        since_2 = {"columns", "dtype", "fixed"} if version > 1 else set()
        since_2 |= _checked_thresholds(claim, thresholds_of(model, target))
        if version > 1 and about == "label" and isinstance(claim, dict):
            since_2 |= claim.keys() & Aim._fields
        _expect_keys(claim, {"model", "x", about, "threat"} | since_2, "the claim")
        model, target = aligned(model, target)
        dtype = shared_columns(model, target).stated_type(checked_type(claim))
        model, target = model.for_rows(dtype), target and target.for_rows(dtype)
        for name, side in (("model", model), ("target", target)):
            if side is not None and claim[name] != side.digest:
                raise InvalidProof(
                    f"the claim is about the {name} {claim[name]!r:.70}, not {side.digest!r}"
                )
        threat = threat_from_json(claim["threat"])
        columns = shared_columns(model, target)
        violation: Violation
        if target is not None:
            violation = WrongLabels.disagreement(model, target, 1)
        elif model.classes is None:
            violation = Outside(_limits(claim["outputs"])[None])
        else:
            violation = _wrong_labels(claim, model, row_from_json(claim["x"], columns))
        threat = threat if version > 1 else _as_version_1_took_it(threat, columns)
        space = Space.of(threat, columns)
        for key, found in (("columns", columns.names), ("fixed", space.fixed)):
            if key in claim and claim[key] != listed(found):
                raise InvalidProof(
                    f"the claim has {key}={claim[key]!r:.200}; expected {listed(found)!r:.200}"
                )
        region = Balls.around(space, space.encode(row_from_json(claim["x"], columns)[None]))
        return cls(Query((model, target) if target else (model,), region, violation), threat)


def _wrong_labels(claim: dict[str, Any], model: Model, row: Floats) -> WrongLabels:
    """A row that does not attack leaves the evidence nothing to show, so x is judged here."""
    assert model.classes is not None
    classes = model.classes.tolist()

    def labels(key: str) -> list[Any] | None:
        if key not in claim:
            return None
        if not isinstance(claim[key], list):
            raise InvalidProof(f"expected {key} to be a list of labels")
        return [classes[position_of(name, classes, f"a label of {key}")] for name in claim[key]]

    aim = Aim.of(model, None, *map(labels, Aim._fields))
    position = position_of(claim["label"], classes, "the label")
    violation = aim.violation(np.array([position]), model)
    stays = aim.attackers is not None and classes[position] not in aim.attackers
    if stays and violation.holds([model.decide(row[None])])[0]:
        raise InvalidProof("the model is wrong at x itself")
    return aim.after_moving(violation, model)


def _as_version_1_took_it(threat: Threat, columns: Columns) -> Threat:
    """No category became an unseen one, and L∞ entries never moved one, whatever they said."""
    domain = threat.domain or Domain()
    takes_unseen = any(known.allows_unseen for known in columns.categories.values())
    if takes_unseen and (isinstance(threat, Hamming) or domain.free):
        threat = replace(threat, domain=replace(domain, unseen=False))
    if not threat.is_by_feature:
        return threat
    nominal = Space.of(Linf(0, threat.domain), columns).nominal
    if not isinstance(threat.radius, Mapping):
        entries = per_feature(threat.radius, columns, 0.0, "radii")
        return Linf([0 if n else e for n, e in zip(nominal, entries, strict=True)], threat.domain)
    kept = {f: entry for f, entry in threat.radius.items() if not nominal[columns.position(f)]}
    return Linf(kept, threat.domain)


def _checked_thresholds(claim: Any, loaded: dict[str, float]) -> set[str]:
    """The keys that state cut-offs, which have to be those that the models were loaded with."""
    for key in ("threshold", "target_threshold") if isinstance(claim, dict) else ():
        if claim.get(key) != loaded.get(key) or isinstance(claim.get(key), bool):
            raise InvalidProof(
                f"the claim has {key}={claim.get(key)!r:.40}, but the check has {loaded.get(key)}"
            )
    return set(loaded)


def checked_type(claim: dict[str, Any]) -> str | list[str]:
    dtype = claim.get("dtype", FLOAT64)
    if not all(isinstance(name, str) for name in (dtype if isinstance(dtype, list) else [dtype])):
        raise InvalidProof("expected the dtype to be a name, or a list of names")
    return dtype


def listed(items: Any) -> Any:
    return list(items) if isinstance(items, tuple) else items


def row_to_json(row: Floats, columns: Columns) -> list[Any]:
    """An encoded row, with its categories by name."""
    cells: list[Any] = nan_to_null(row)
    for column, categories in columns.categories.items():
        if cells[column] is not None:
            cells[column] = named(categories.values, int(cells[column]))
    return cells


def nan_to_null(point: Floats) -> list[float | None]:
    """An optional field that is blank is infinite, and is missing too."""
    return [value if math.isfinite(value) else None for value in point.tolist()]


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


def named(values: Sequence[Any], position: int) -> Any:
    """A label or a category itself; or its position, if it is unseen or JSON cannot hold it."""
    value = values[position] if position < len(values) else None
    value = value.item() if isinstance(value, np.generic) else value
    is_plain = isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else {"position": position}


def _all_named(values: Sequence[Any], chosen: Bools) -> list[Any]:
    return [named(values, position) for position in np.flatnonzero(chosen).tolist()]


def position_of(name: Any, values: Sequence[Any], what: str, allows_unseen: bool = False) -> int:
    for position in range(len(values) + allows_unseen):
        if name == named(values, position):
            return position
    raise InvalidProof(f"got {name!r:.60} as {what}; expected one of {abbreviate(values)}")


def row_from_json(cells: Any, columns: Columns) -> Floats:
    if isinstance(cells, list) and len(cells) == len(columns):
        cells = list(cells)
        for column, known in columns.categories.items():
            if cells[column] is not None:
                what = f"the category of {columns.name(column)}"
                cells[column] = position_of(cells[column], known.values, what, known.allows_unseen)
    row = null_to_nan(cells, len(columns), "x")
    return replace(columns, categories={}).encode(row[None]).values[0]
