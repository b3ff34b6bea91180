"""The search engine: screen all rows in bulk, then branch on the few that are left."""

from __future__ import annotations

import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.models.ensemble import Ensemble
from robustsat.question import Answers, Question, Status
from robustsat.search import steps
from robustsat.search.branch import NO_JUMPS, BranchAndBound, Deadline, OutOfTime
from robustsat.search.evidence import Refutation, SearchEvidence, Step
from robustsat.search.forest import NORM_CODES, Records, pack_variables
from robustsat.search.packed import Packed, PackedGoal
from robustsat.search.problem import Problem
from robustsat.search.steps import CLOSED, FOUND, Batch, Task

UNKNOWN, ROBUST, VULNERABLE = (status.value for status in Status)


class Aim(NamedTuple):
    """One way in which some rows could be wrong."""

    rival: int  # a class; for a regressor, 0 is too low and 1 is too high
    goal: PackedGoal
    rows: Ints
    needs: Ints  # indexed by row


class SearchEngine:
    """Answers questions about a tree model and its labels. Threads may share it."""

    def __init__(self, question: Question) -> None:
        assert isinstance(question.model, Ensemble) and question.target is None
        self.question, self.model = question, question.model
        self.packed = Packed.of(self.model, question.space)
        self.variables = pack_variables(question.space)
        self.unit_variables = pack_variables(question.space.with_radius(1.0))

    def solve(
        self,
        points: Floats,
        references: np.ndarray,
        timeout: float | None = None,
        proof: bool = False,
        radii: Floats | None = None,
        stop: threading.Event | None = None,
    ) -> Answers:
        """See `Engine.solve`. Witnesses are readable, or with `radii` nearest in their cells."""
        job = _Job(self, points, references, radii, proof, stop)
        try:
            return job.run(math.inf if timeout is None else timeout)
        except OutOfTime:
            return Answers(np.zeros(len(points), np.int8), points.copy(), {})

    def problem(self) -> Problem:
        problem, space = self.packed.problem, self.question.space
        problem.state["norm"], problem.state["radius"] = NORM_CODES[space.norm], space.radius
        return problem

    def aims(self, references: np.ndarray) -> Iterator[Aim]:
        packed = self.packed
        if self.model.classes is None:
            for rising in (0, 1):
                goal = packed.fixed.output_goal(references[:, rising], bool(rising))
                yield Aim(rising, packed.pack(goal), np.arange(len(references)), goal.need)
            return
        for label in sorted(set(references.tolist())):
            rows = (references == label).nonzero()[0]
            for rival in range(len(self.model.classes)):
                if rival != label:
                    goal = packed.class_goal(rival, label)
                    yield Aim(rival, goal, rows, np.full(len(references), goal.need))


class _Job:
    """One call of `solve`. A row stays robust only while every aim at it has been refuted."""

    def __init__(
        self, engine: SearchEngine, points: Floats, references: np.ndarray, radii: Floats | None,
        proof: bool, stop: threading.Event | None,
    ) -> None:  # fmt: skip
        self.engine, self.question, self.problem = engine, engine.question, engine.problem()
        self.points = np.require(points, np.float64, "CW")  # one signature, one compilation
        self.references, self.proof, self.stop = references, proof, stop
        self.radii = np.full(len(points), np.nan) if radii is None else np.array(radii, np.float64)
        self.variables: Records = engine.variables if radii is None else engine.unit_variables
        self.status = np.full(len(points), ROBUST, np.int8)
        self.witnesses = np.empty_like(self.points)
        self.evidence: dict[int, SearchEvidence] = defaultdict(SearchEvidence)

    def run(self, timeout: float) -> Answers:
        hard: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for aim in self.engine.aims(self.references) if len(self.points) else ():
            for row in self._screen(aim):
                hard[row].append((aim.rival, int(aim.needs[row])))
        for row, rivals in hard.items():
            Deadline(math.inf, self.stop).check()
            deadline = Deadline(time.monotonic() + timeout, self.stop)
            try:
                for rival, need in rivals:
                    if self.status[row] == ROBUST:
                        self._branch(row, rival, need, deadline)
            except OutOfTime:
                self.status[row] = UNKNOWN
        proved = {row: e for row, e in self.evidence.items() if self.status[row] == ROBUST}
        return Answers(self.status, self.witnesses, proved)

    def _screen(self, aim: Aim) -> list[int]:
        """Settle what needs no branching, and return the other rows."""
        rows = aim.rows[self.status[aim.rows] == ROBUST]
        task = Task(self.engine.packed.forest, self.variables, aim.goal.roots, aim.goal.gain)
        outcomes, ends = np.empty((2, len(self.points)), np.int64)
        room = 2 * len(task.forest.cuts) + 2**12
        jumps = np.empty((room, 2), np.int64) if self.proof else NO_JUMPS
        batch = Batch(
            rows, self.points, self.radii, aim.needs, outcomes, self.witnesses, jumps, ends
        )
        done = 0
        while done < len(rows):
            if self.stop is not None and self.stop.is_set():
                raise OutOfTime
            first, done = done, steps.screen(task, self.problem, batch, aim.goal.band, done)
            if self.proof:
                self._keep_multipliers(aim.rival, batch, rows[first:done])
        rows = rows[outcomes[rows] != CLOSED]
        if not len(rows):
            return []
        found = rows[outcomes[rows] == FOUND]
        if len(found):
            inside, wrong = self._replay(found, self.witnesses[found])
            self.status[found[inside & wrong]] = VULNERABLE
        return rows[self.status[rows] == ROBUST].tolist()

    def _keep_multipliers(self, rival: int, batch: Batch, rows: Ints) -> None:
        ends = batch.jump_ends[rows].tolist()
        jumps, outcomes = batch.jumps[: ends[-1]].copy(), batch.outcomes[rows].tolist()
        for row, outcome, start, end in zip(
            rows.tolist(), outcomes, [0, *ends], ends, strict=False
        ):
            if outcome == CLOSED:
                step = Step(jumps[start:end], 0, "closed")
                self.evidence[row].refutations[rival] = Refutation([step])

    def _replay(self, rows: Ints, witnesses: Floats) -> tuple[Bools, Bools]:
        """Which witnesses are in their balls, and which are wrong? Both exactly."""
        space, points = self.question.space, self.points[rows]
        if self.variables is self.engine.variables:
            inside = space.contains(points, witnesses)
        else:
            inside = np.array([
                space.with_radius(radius).contains(x[None], z[None])[0]
                for radius, x, z in zip(self.radii[rows], points, witnesses, strict=True)
            ])  # fmt: skip
        return inside, self.question.is_wrong(witnesses, self.references[rows])

    def _branch(
        self, row: int, rival: int, need: int, deadline: Deadline, all_trees: bool = False
    ) -> None:
        packed, rows = self.engine.packed, np.array([row])
        goal = next(a.goal for a in self.engine.aims(self.references[rows]) if a.rival == rival)
        roots = packed.all_roots if all_trees else goal.roots
        task = Task(packed.forest, self.variables, roots, goal.gain)
        search = BranchAndBound(
            task, self.problem, self.points[row], self.radii[row], deadline, self.proof
        )
        search.aim(need, need + goal.band)
        for z in search.candidates():
            (inside,), (wrong,) = self._replay(rows, z[None])
            if inside and wrong:
                self.status[row], self.witnesses[row] = VULNERABLE, z
                return
            if inside and len(roots) < len(packed.all_roots) and not self._trails(z, rival, row):
                # So close a race hangs on how the other classes round the probabilities.
                return self._branch(row, rival, need, deadline, all_trees=True)
            if inside:
                search.mark_harmless()
        if search.steps is not None:
            self.evidence[row].refutations[rival] = Refutation(search.steps, all_trees)

    def _trails(self, z: Floats, rival: int, row: int) -> bool:
        sums = self.engine.model.sums(self.question.space.decode(z[None]))[0]
        return self.engine.packed.fixed.trails(sums, rival, int(self.references[row]))
