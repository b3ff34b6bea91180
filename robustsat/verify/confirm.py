"""A property's counterexample as JSON, and its confirmation, which needs no engine."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from robustsat.arrays import Floats
from robustsat.concepts import Concept
from robustsat.errors import InputError, InvalidProof, UnsupportedModel, abbreviate
from robustsat.models.lattice import Lattice
from robustsat.models.probability import probability_of
from robustsat.proofs.claim import row_from_json, row_to_json
from robustsat.query.assertion import Assertion
from robustsat.query.obligations import Obligation
from robustsat.spec.columns import BadCell
from robustsat.spec.costs import moved
from robustsat.spec.properties import Independent, Monotone, Predicts
from robustsat.verify.rulings import Ruling


def records_to_json(ruling: Ruling) -> list[list[Any]]:
    """The one record or two of a violated ruling, each spelled as a proof's claim spells x."""
    if ruling.counterexample is None:
        raise InputError(f"got a ruling of {ruling.verdict!r}; expected one with a counterexample")
    columns = ruling.assertion.columns
    return [row_to_json(row, columns) for row in columns.encode_found(ruling.counterexample)]


def confirm_violation(assertion: Assertion, data: Any) -> Ruling:
    """The ruling that these records prove, or else InvalidProof. Nothing in `data` is trusted.

    The assertion has to be for the type of row that is meant, as a ruling's own is.
    """
    X = _records(assertion, data)
    related = [each for each in assertion.obligations if _are_related(each, X)]
    if len(X) > 1 and not related:
        raise InvalidProof(_how_unrelated(assertion, X))
    orders = [X, X[::-1].copy()] if isinstance(assertion.stated, Independent) else [X]
    for obligation in related:
        for records in filter(obligation.is_violated_by, orders):
            outcomes = outcomes_at(assertion, obligation, records)
            return Ruling("violated", assertion, assertion.columns.decode(records), outcomes)
    raise InvalidProof("the counterexample does not violate the property")


def outcomes_at(assertion: Assertion, obligation: Obligation, X: Floats) -> np.ndarray:
    """At each record of a pair; or at one record, the model's and then the target's."""
    judges = list(obligation.models)
    if getattr(assertion.stated, "between", None):
        with suppress(UnsupportedModel, InputError):
            judges = [probability_of(assertion.model)]
    if len(X) == 1 and obligation is not assertion.obligations[0]:
        judges.reverse()
    decided = [(judge, judge.decide(X)) for judge in judges[: 1 if len(X) > 1 else None]]
    shown = [d if judge.classes is None else judge.classes[d] for judge, d in decided]
    if isinstance(judges[0], Concept) and not isinstance(assertion.stated, Predicts):
        shown = [1 - part for part in shown] if vars(assertion.stated)["label"] == 0 else shown
    return np.array([each for part in shown for each in part.tolist()], dtype=object)


def _records(assertion: Assertion, data: Any) -> Floats:
    """Encoded, and known to lie in the domain."""
    is_pair = isinstance(assertion.stated, Monotone | Independent)
    if not isinstance(data, list) or len(data) != 1 + is_pair:
        count = "two records" if is_pair else "one record"
        raise InvalidProof(f"expected the counterexample to be a list of {count}")
    rows, lattice = [], assertion.lattice
    for number, cells in enumerate(data, 1):
        where = f"record {number} of the counterexample"
        try:
            rows.append(row_from_json(cells, assertion.columns))
            _points(lattice, rows[-1][None])
        except BadCell as error:
            raise InvalidProof(f"{where}, column {error.column}: {error.problem}") from error
        except (InvalidProof, OverflowError) as error:
            raise InvalidProof(f"{where}: {error}") from error
    return np.array(rows)


def _points(lattice: Lattice, X: Floats) -> Floats:
    """Rows in the lattice's variables. Raises BadCell for one outside its domain."""
    space = lattice.space
    points = space.encode(X)  # which lets a ball's centre have any gap or unseen category
    inside = (lattice.low <= points) & (points <= lattice.top)
    inside[:, space.optional] |= points[:, space.optional] == np.inf
    for row, column in np.argwhere(~inside)[:1]:
        cell = space.columns.decode(X)[row, column]
        raise space.columns.bad_cell(row, column, cell, "a value of the domain")
    return points


def _are_related(obligation: Obligation, X: Floats) -> bool:
    """Are these records, which are of the assertion's domain, some that the obligation is about?"""
    try:
        points = _points(obligation.lattice, X)
    except BadCell:  # a feature that has to rise holds no number
        return False
    first, second, twins = points[0], points[-1], obligation.twins
    if twins.is_ordered and not (first < second)[twins.varying].all():
        return False
    return not np.delete(first != second, twins.varying).any()


def _how_unrelated(assertion: Assertion, X: Floats) -> str:
    columns, stated = assertion.columns, assertion.stated
    assert isinstance(stated, Monotone | Independent)
    differing = abbreviate(map(columns.name, np.flatnonzero(moved(X[0], X[1])).tolist()))
    allowed = abbreviate(columns.name(columns.position(feature)) for feature in stated.features)
    expected = (
        f"in just one of {allowed}, with a greater number in the second"
        if isinstance(stated, Monotone)
        else f"only in {allowed}"
    )
    return (
        f"got records that differ in {differing or 'nothing'}; expected them to differ {expected}"
    )
