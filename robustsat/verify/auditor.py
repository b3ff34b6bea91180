"""Verdicts for many rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import orjson

from robustsat.arrays import Bools, Ints
from robustsat.engines.interface import VULNERABLE, Limits
from robustsat.query import Aim
from robustsat.spec.columns import Rows
from robustsat.spec.threats import Threat
from robustsat.verify.arguments import checked_timeout, checked_tolerance
from robustsat.verify.results import AuditResult
from robustsat.verify.screening import Vocabulary
from robustsat.verify.tables import GivenTable
from robustsat.verify.verifier import Question, Verifier
from robustsat.verify.workers import Answers, Workers

if TYPE_CHECKING:
    from robustsat.proofs import Proof


class Audit(AuditResult):
    """The answers for many rows. In a notebook they show as a report."""

    proofs: RowProofs

    def _repr_html_(self) -> str:
        from robustsat.verify.report import audit_html

        return audit_html(self)


class Batch(NamedTuple):
    """Rows that have finished."""

    rows: Ints  # their positions in X, rising
    status: np.ndarray  # int8 values of Status
    counterexamples: np.ndarray  # one for each of rows[status == VULNERABLE]
    proofs: RowProofs  # by position in X
    labels: np.ndarray | None  # what each row was held to; None against a target


class Auditor:
    """Prepares once, and then audits any number of tables. See `audit` for the arguments.

    Use it in a `with` block, which stops its workers.
    """

    def __init__(
        self,
        model: Any,
        threat: Threat,
        *,
        target: Any = None,
        into: Any = None,
        attackers: Any = None,
        tolerance: float | None = None,
        timeout: float | None = None,
        engine: str = "auto",
        n_jobs: int | None = None,
        client: Any = None,
        proof: bool = False,
    ) -> None:
        self._stated = self._verifier = verifier = Verifier.of(model, threat, target, engine)
        self.model, self.target, self.columns = verifier.model, verifier.target, verifier.columns
        self.threat, self.proof = threat, proof
        self.tolerance = checked_tolerance(tolerance, self.model)
        self.aim = Aim.of(self.model, self.target, into, attackers)
        self.timeout, self._limits = timeout, Limits(checked_timeout(timeout), bool(proof))
        self.vocabulary = Vocabulary()
        self._hire = partial(Workers, n_jobs=n_jobs, client=client)
        self._workers = self._hire(verifier)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self._workers.close()

    def audit(self, X: Any, y: Any = None) -> Audit:
        """All verdicts at once, with the counterexamples replayed in one batch."""
        rows, labels, question, wrong = self._pose(X, y)
        answers = self._workers.gather(question, wrong, self._limits, not isinstance(X, Rows))
        batch = self._finish(self._verifier, rows, labels, question, answers)
        given = GivenTable.of(X, self.columns, np.flatnonzero(batch.status == VULNERABLE))
        return Audit(
            self._verifier.model, self.threat, rows, batch.labels, batch.status,
            batch.counterexamples, batch.proofs, self._verifier.target, self.tolerance,
            aim=self.aim, given=given, labelled=y is not None,
        )  # fmt: skip

    def stream(self, X: Any, y: Any = None) -> Iterator[Batch]:
        """Yield each row once, as it finishes. Hard rows come last, and one at a time."""
        rows, labels, question, wrong = self._pose(X, y)
        verifier = self._verifier  # a table of another type may replace it between two batches
        for answers in self._workers.stream(question, wrong, self._limits):
            yield self._finish(verifier, rows, labels, question, answers)

    def _pose(self, X: Any, y: Any) -> tuple[Rows, np.ndarray, Question, Bools]:
        if (verifier := self._stated.for_rows(X)) is not self._verifier:
            self._workers.close()
            self._verifier, self._workers = verifier, self._hire(verifier)
        rows = verifier.accept(X, self.vocabulary)
        rows = rows.copy()  # the user may edit X later
        points = verifier.space.encode(rows.values)
        labels, violation, wrong = verifier.judge(points, y, self.tolerance, self.aim)
        return rows, labels, Question(points, violation), wrong

    def _finish(
        self,
        verifier: Verifier,
        rows: Rows,
        labels: np.ndarray,
        question: Question,
        answers: Answers,
    ) -> Batch:
        attacked = answers.rows[answers.status == VULNERABLE]
        counterexamples = verifier.decode(answers.witnesses, rows, attacked)
        verifier.replay(counterexamples, labels[attacked], self.tolerance, self.aim)
        proofs = RowProofs(verifier, question, answers.evidence)
        held_to = verifier.decode_labels(labels[answers.rows])
        return Batch(answers.rows, answers.status, counterexamples, proofs, held_to)


def audit(
    model: Any,
    X: Any,
    threat: Threat,
    y: Any = None,
    target: Any = None,
    timeout: float | None = None,
    engine: str = "auto",
    n_jobs: int | None = None,
    *,
    into: Any = None,
    attackers: Any = None,
    tolerance: float | None = None,
    proof: bool = False,
    client: Any = None,
) -> Audit:
    """Certify every row of X. The arguments are those of `certify`, and:

    y: one label per row.
    attackers: a label or a list. A row whose y, or else prediction, is another one cannot move.
    timeout: seconds for each row.
    n_jobs: how many cores to use; -1 is all of them.
    client: a `dask.distributed.Client`, whose workers then do the work.

    >>> import robustsat as rs
    >>> a = rs.audit(rs.Conjunction("x0 & x1", n=2), [[0, 0], [0, 1]], rs.Hamming(1))
    >>> a.robust_accuracy, a.counterexamples
    ((0.5, 0.5), {1: array([1., 1.])})
    """
    with Auditor(
        model, threat, target=target, tolerance=tolerance, timeout=timeout, engine=engine,
        n_jobs=n_jobs, client=client, proof=proof, into=into, attackers=attackers,
    ) as auditor:  # fmt: skip
        return auditor.audit(X, y)


class RowProofs(Mapping[int, "Proof"]):
    """The proof of each robust row, put together when it is asked for."""

    def __init__(self, verifier: Verifier, question: Question, evidence: dict[int, Any]) -> None:
        self._verifier, self._question, self._evidence = verifier, question, evidence

    def __getitem__(self, row: int) -> Proof:
        evidence = self._evidence[row]
        return self._verifier.proof(self._question.at(np.array([row])), evidence)

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._evidence))

    def __len__(self) -> int:
        return len(self._evidence)

    def parts(self) -> dict[int, bytes]:
        """For each row, rising: its proof's `engine` and `evidence`, as one line of JSON."""
        distinct = {id(evidence): evidence for evidence in self._evidence.values()}
        lines = {
            key: orjson.dumps({"engine": evidence.engine, "evidence": evidence.to_json()})
            for key, evidence in distinct.items()
        }
        return {row: lines[id(self._evidence[row])] for row in self}
