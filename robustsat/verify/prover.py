"""Does a property hold for every record of a domain?"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.engines.interface import ROBUST, VULNERABLE, Deadline, Limits, OutOfTime, Results
from robustsat.errors import InputError, UnsupportedModel
from robustsat.models import Ensemble
from robustsat.models.probability import probability_of
from robustsat.query import Model, Query
from robustsat.query.assertion import Assertion
from robustsat.query.obligations import Obligation
from robustsat.spec.columns import Rows
from robustsat.spec.domain import Domain
from robustsat.spec.properties import Property
from robustsat.verify.arguments import checked_timeout, is_table
from robustsat.verify.confirm import outcomes_at
from robustsat.verify.dispatch import build_engine, engine_for
from robustsat.verify.pairs import Neighbours, climb, retreat
from robustsat.verify.progress import Progress
from robustsat.verify.rulings import Ruling
from robustsat.verify.screening import Vocabulary, compare_with_predict
from robustsat.verify.verifier import replay_decisions

if TYPE_CHECKING:
    from robustsat.proofs import Proof


def prove(
    model: Any,
    property: Property,
    domain: Domain | None = None,
    near: Any = None,
    timeout: float | None = None,
    proof: bool = False,
    *,
    engine: str = "auto",
) -> Ruling:
    """Decide whether a property holds for every record, and not only for those of a table.

    property: `rs.Increasing`, `rs.Decreasing`, `rs.Independent`, `rs.Agrees` or `rs.Predicts`.
    domain: the records that count; by default, all that the model accepts.
    near: a table. A counterexample is one of its rows where one will do, or else is near to one.
    timeout: seconds before the verdict is "unknown".
    proof: attach to "holds" a proof for `rs.check_proof`.
    engine: "auto", "sat" or "search".

    >>> import robustsat as rs
    >>> concept = rs.Formula("x0 & ~x1", n=2)
    >>> rs.prove(concept, rs.Increasing("x0")).verdict
    'holds'
    >>> rs.prove(concept, rs.Increasing("x1")).counterexample.tolist()
    [[1.0, 0.0], [1.0, 1.0]]
    """
    assertion, seconds = Assertion(model, property, domain), checked_timeout(timeout)
    is_typed = near is not None and not isinstance(near, Rows)
    assertion = assertion.for_rows(assertion.columns.row_type(near) if is_typed else None)
    _compile_trials(assertion.models, engine)
    rows, obligations = _accepted(assertion, near), assertion.obligations
    parts = []
    with Progress(len(obligations)) as progress:
        limits = Limits(seconds / max(len(obligations), 1), bool(proof), pulse=progress.pulse)
        prover = Prover(assertion, engine, limits)
        for obligation in obligations:
            finding = prover.settle(obligation)
            if not finding.holds and (found := prover.show(obligation, finding.violation, rows)):
                return Ruling("violated", assertion, *found)
            parts.append(finding)
            progress.done += 1
    if not all(part.holds for part in parts):
        return Ruling("unknown", assertion)
    return Ruling("holds", assertion, proof=_proof(assertion, parts) if proof else None)


def _compile_trials(models: tuple[Model, ...], choice: str) -> None:
    """The search needs Numba anyway, so trials may as well be compiled."""
    for model in models if choice != "sat" else ():
        if isinstance(model, Ensemble):
            model.evaluator.use_kernel()


def _accepted(assertion: Assertion, near: Any) -> Rows | None:
    if near is None or isinstance(near, Rows):
        return near
    columns = assertion.columns
    rows = columns.encode(near) if is_table(near) else columns.encode_point(near)
    if not len(rows.values):
        raise InputError("got no rows in near; expected a table of records, or None")
    if is_table(near):
        Vocabulary().check(columns, rows)
        for model in assertion.models:
            compare_with_predict(model, columns, near, rows)
    return rows


class Settlement(NamedTuple):
    """What became of an obligation. With neither part, time ran out."""

    violation: Ints | None = None
    refuted: tuple[str, Any] | None = None  # the query that has no witness, and any evidence

    @property
    def holds(self) -> bool:
        return self.refuted is not None


class Prover:
    def __init__(self, assertion: Assertion, choice: str, limits: Limits) -> None:
        self._assertion, self._choice, self._limits = assertion, choice, limits
        engine_for(assertion.models, choice, limits.proof)  # refuses a bad choice at once

    def start(self, obligation: Obligation) -> Deadline:
        _compile_trials(obligation.models, self._choice)
        return Deadline(self._limits, self._limits.seconds)

    def solve(self, query: Query, deadline: Deadline, share: float = 1.0) -> Results:
        """With this share of the time that is left."""
        name = engine_for(query.models, self._choice, self._limits.proof)
        with deadline.paused():  # it may compile
            engine = build_engine(name, query.models, query.region.space)
        return engine.solve(query, self._limits._replace(seconds=share * deadline.left()))

    def settle(self, obligation: Obligation) -> Settlement:
        """Ask the relaxed query, climb from its witness, and only then ask the exact one."""
        cells, deadline = obligation.centre, self.start(obligation)
        if obligation.is_violated(cells[None])[0]:
            return Settlement(cells)
        with suppress(OutOfTime):
            if relaxed := obligation.relaxed():
                results = self.solve(relaxed, deadline, 0.7)
                if results.status[0] == ROBUST:
                    return Settlement(refuted=("relaxed", results.evidence.get(0)))
                if results.status[0] == VULNERABLE:
                    cells = obligation.cells_of(results.witnesses[0])
                if obligation.is_violated(cells[None])[0]:
                    return Settlement(cells)
            climbed = climb(obligation, cells, Deadline(self._limits, deadline.left() / 2))
            if climbed is not None:
                return Settlement(climbed)
            results = self.solve(obligation.exact(), deadline)
            if results.status[0] == ROBUST:
                return Settlement(refuted=("exact", results.evidence.get(0)))
            if results.status[0] == VULNERABLE:
                return Settlement(obligation.cells_of(results.witnesses[0]))
        return Settlement()

    def show(
        self, obligation: Obligation, cells: Ints | None, rows: Rows | None = None
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """A violation's records and outcomes. The rows may hold one where the search found none."""
        if rows is not None and (found := self._among(rows, obligation)):
            return found
        if cells is None:
            return None
        if rows is None:
            return self.records(obligation, retreat(obligation, cells, obligation.centre))
        near = Neighbours(obligation, rows.values)
        row, cells = near.nearest(cells)
        return self.records(obligation, cells, near.points[row], rows.at([row]))

    def _among(self, rows: Rows, first: Obligation) -> tuple[np.ndarray, np.ndarray] | None:
        """A row that violates this obligation, or one that is yet to be settled."""
        obligations = self._assertion.obligations
        deadline = Deadline(self._limits, self._limits.seconds / 4)
        for obligation in obligations[obligations.index(first) :]:
            near = Neighbours(obligation, rows.values)
            if found := near.violation(deadline):
                row, cells = found[0], near.retreat(*found)
                return self.records(obligation, cells, near.points[row], rows.at([row]))
        return None

    def records(
        self, obligation: Obligation, cells: Ints, origin: Any = None, row: Rows | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Decoded and replayed, with what was judged at them."""
        X = rows_at(obligation, cells, origin)
        decoded = self.replayed(X, row and row.at([0] * len(X)))
        return decoded, outcomes_at(self._assertion, obligation, X)

    def replayed(self, X: Floats, origins: Rows | None = None) -> np.ndarray:
        """Encoded rows in the user's terms, once each library's `predict` has confirmed them."""
        decoded = self._assertion.columns.decode(X, origins)
        for model in self._assertion.models:
            for view in _views(model):
                replay_decisions(view, decoded, X)
        return decoded


def rows_at(obligation: Obligation, cells: Ints, origin: Floats | None = None) -> Floats:
    """The encoded record or pair in these cells that keeps what it can of `origin`."""
    lattice = obligation.lattice
    origin = lattice.centre if origin is None else origin
    points = [lattice.point_near(own[0], origin) for own in obligation.twins.points(cells[None])]
    return lattice.space.decode(np.array(points))


def _views(model: Model) -> list[Model]:
    """The model, and its probability if that is known to the last bit."""
    if isinstance(model, Ensemble) and model.live and model.classes is not None:
        with suppress(UnsupportedModel):
            return [model, probability_of(model, model.classes[-1])]
    return [model]


def _proof(assertion: Assertion, parts: list[Settlement]) -> Proof:
    from robustsat.proofs.proof import Proof
    from robustsat.proofs.property_claim import Discharges, PropertyStatement

    return Proof(PropertyStatement(assertion), Discharges([p.refuted for p in parts if p.refuted]))
