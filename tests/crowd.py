"""Hundreds of rows under one threat, in parts that reach the engines in different ways."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

import robustsat as rs
from tests import signed
from tests.domains import random_domain
from tests.trial import Trial

PARENTS = 32
ROWS = 800
PART_ROWS = 24
_DERIVED = "X", "radii", "verdicts", "audited"


class Crowd(Trial):
    def draw_rows(self, norm):
        """Each row takes each cell from some parent, so brute force lists few sets of moves."""
        ball, parents = random_domain(self.rng, self.subject, norm, PARENTS)
        rows = np.empty((3 * ROWS, parents.shape[1]))
        for columns in self.oracle.units(ball):
            rows[:, columns] = parents[:, columns][self.rng.integers(PARENTS, size=len(rows))]
        return ball, np.array(list({bytes(row + 0.0): row for row in rows}.values())[:ROWS])

    def part(self, size=PART_ROWS):
        """Some rows, with one of a known category in each column: a table without is refused."""
        axes = self.subject.axes
        known = [np.argmax(self.rows[:, c] < axes[c].categories) for c in self.subject.values]
        rows = np.unique([*self.rng.permutation(len(self.rows))[:size], *known])
        part = copy.copy(self)
        part.rows, part.labels = self.rows[rows], self.labels[rows]
        part.options = self.options | ({"y": part.labels} if "y" in self.options else {})
        for name in _DERIVED:
            vars(part).pop(name, None)
        return part

    def check_all(self):
        self.check_audit(self.audit(), "in bulk")

    def check_jobs(self):
        self.check_audit(self.audit(n_jobs=2), "with two jobs")

    def check_pickled(self):
        self.check_audit(self.audit(pickle.loads(pickle.dumps(self.untyped))), "on a pickle")

    def check_threads(self):
        """The threads share what the model has prepared."""
        parts = [self.part(PART_ROWS // 2) for _ in range(2)]
        with ThreadPoolExecutor(2) as pool:
            audits = list(pool.map(Trial.audit, parts))
        for part, audit in zip(parts, audits, strict=True):
            part.check_audit(audit, "in two threads")

    def check_hurried(self):
        """A time limit may leave a row open, and changes nothing else, then or later."""
        hurried = self.audit(timeout=0).verdicts
        for found, expected in zip(hurried, self.audited, strict=True):
            assert found in (expected, "unknown"), f"{hurried} are not {self.audited}"
        self.check_audit(self.audit(), "after a time limit")

    def check_reused(self):
        """An auditor has first started on the same rows in another type."""
        options = self.options | {"attackers": self.attackers}
        y, other = options.pop("y", None), self.subject.user_rows(self.rows)
        with rs.Auditor(self.untyped, self.threat, **options) as auditor:
            with suppress(rs.InputError, rs.UnsupportedModel), np.errstate(over="ignore"):
                next(auditor.stream(_retyped(other), y))
            self.check_audit(auditor.audit(self.X, y), "by a used auditor")

    def check_signed(self):
        signed.check_sign_off(self)
        self.count("verdicts", "in a sign-off")

    def checks(self):
        """All rows, and then a few in one of the slower ways."""
        engine, part = self.engines[-1], self.part()
        yield (self.check_all,)
        yield part.check_radii, engine
        if self.tolerance is not None:
            yield self.part(PART_ROWS // 3).check_ranges, engine, None
        ways = [part.check_pickled, self.check_threads, part.check_hurried, part.check_reused]
        ways += [part.check_signed] + [self.check_jobs] * (not self.subject.bits)
        yield (ways[self.rng.integers(len(ways))],)


def _retyped(table):
    """float32 in place of float64, and the other way round."""
    other = {"float32": "float64", "float64": "float32"}
    if isinstance(table, np.ndarray):
        return table.astype(other.get(table.dtype.name, table.dtype))
    return table.astype({name: other.get(str(kind), kind) for name, kind in table.dtypes.items()})
