"""The engine: it picks a way to solve, keeps time, and checks each witness."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from robustsat.arrays import Floats
from robustsat.cnf.export import exported
from robustsat.cnf.query import Encoder, Query
from robustsat.errors import ReplayMismatch
from robustsat.question import Answers, Question, Status
from robustsat.sat.incremental import Incremental
from robustsat.sat.refine import settle
from robustsat.sat.solver import as_pysat
from robustsat.sat.watch import OutOfTime, Watch
from robustsat.space import Space

_MOST_SOLVERS = 32


class SatEngine:
    """Implements `question.Engine` for every model, target, threat and domain."""

    def __init__(self, question: Question) -> None:
        self._question = question
        self._encoder = Encoder(question)
        self._solvers: dict[tuple[Any, float | None], Incremental] = {}

    def solve(
        self,
        points: Floats,
        references: np.ndarray,
        timeout: float | None = None,
        proof: bool = False,
        radii: Floats | None = None,
    ) -> Answers:
        question, watch = self._question, Watch()
        answers = Answers(np.zeros(len(points), dtype=np.int8), points.copy(), {})
        answers.status[question.is_wrong(points, references)] = Status.VULNERABLE

        def answer_rows() -> None:
            for row in np.flatnonzero(answers.status == Status.UNKNOWN).tolist():
                radius = None if radii is None else float(radii[row])
                with suppress(OutOfTime):
                    witness, evidence = self._answer(
                        points[row], references[row], radius, timeout, proof, watch
                    )
                    answers.status[row] = Status.ROBUST if witness is None else Status.VULNERABLE
                    if witness is not None:
                        answers.witnesses[row] = witness
                    elif proof:
                        answers.evidence[row] = evidence

        watch.run(answer_rows)
        self._replay(points, references, radii, answers)
        return answers

    def to_cnf(self, point: Floats, reference: Any) -> Any:
        """A pysat CNF that is satisfiable if and only if the ball holds a wrong point."""
        space, watch = self._question.space, Watch()
        query = Query(self._encoder, space, point, reference, digits=None)
        if self._encoder.has_sums:
            found = watch.run(lambda: settle(self._encoder, space, point, reference, watch.tick))
            for suspect in found.refutation.excluded:
                query.exclude(suspect)
        return as_pysat(*exported(query, space, point))

    def _answer(
        self,
        point: Floats,
        reference: Any,
        radius: float | None,
        timeout: float | None,
        proof: bool,
        watch: Watch,
    ) -> tuple[Floats | None, Any]:
        if self._question.space.columns.bits and not self._encoder.has_sums:
            watch.start(None)  # all rows share the solver, so none of them pays for it
            solver = self._incremental(reference, radius, watch)
            watch.start(timeout)
            witness = solver.witness(point, watch.tick)
            if witness is not None or not proof:
                return witness, None
        else:
            watch.start(timeout)
        return settle(self._encoder, self._space(radius), point, reference, watch.tick, proof)

    def _incremental(self, reference: Any, radius: float | None, watch: Watch) -> Incremental:
        key = int(reference) if self._question.target is None else None, radius
        if key not in self._solvers:
            if len(self._solvers) == _MOST_SOLVERS:
                self._solvers.clear()
            space = self._space(radius)
            self._solvers[key] = Incremental(self._encoder, space, reference, watch.tick)
        return self._solvers[key]

    def _space(self, radius: float | None) -> Space:
        space = self._question.space
        return space if radius is None else space.with_radius(radius)

    def _replay(
        self, points: Floats, references: np.ndarray, radii: Floats | None, answers: Answers
    ) -> None:
        rows = np.flatnonzero(answers.status == Status.VULNERABLE)
        valid = self._question.is_wrong(answers.witnesses[rows], references[rows]).all()
        for radius in [None] if radii is None else np.unique(radii[rows]).tolist():
            alike = rows if radii is None else rows[radii[rows] == radius]
            valid &= self._space(radius).contains(points[alike], answers.witnesses[alike]).all()
        if not valid:
            raise ReplayMismatch("the SAT solver gave a point that is no counterexample")
