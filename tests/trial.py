"""Questions about a few rows, each put to both engines and to brute force."""

import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from pysat.solvers import Solver

import robustsat as rs
from tests.domains import ROWS, random_domain, stated_domain
from tests.oracle import INF, Share, down, same
from tests.tally import count_once
from tests.zoo_synthetic import pick

THREATS = {"linf": rs.Linf, "hamming": rs.Hamming, "l1": rs.L1, "l2": rs.L2}
WEIGHTS = [0.0, 0.001, 0.1, 0.3, 0.5, 1.0, 1.0, 2.0, 7.0, INF]


def as_stated(radius):
    if isinstance(radius, list | tuple):
        return list(map(as_stated, radius))
    return f"{100 * radius:.0f}%" if isinstance(radius, Share) else radius


class Trial:
    """One model, one norm, one domain, a few rows and their labels."""

    def __init__(self, rng, subject, oracle, norm, counts):
        self.rng, self.subject, self.oracle, self.counts = rng, subject, oracle, counts
        self.free_ball, self.rows = self.draw_rows(norm)
        self._counted = set()
        if norm != "linf":
            self._add_weights_and_box()
        self.labels = np.array([oracle.at(row) for row in self.rows.tolist()], oracle.table.dtype)
        self.options = {"target": subject.target}
        self.tolerance = None
        if subject.target is None and rng.random() < 0.4:
            third = len(self.rows) // 3
            self.labels[len(self.rows) - third :] = rng.choice(oracle.table, third)
            self.options = {"y": self.labels}
        if subject.model.classes is None:
            gap = abs(float(rng.choice(oracle.table)) - float(self.labels[0]))
            self.tolerance = self.options["tolerance"] = max(
                pick(rng, [gap, down(gap), gap / 3]), 0
            )
        self.into, self.attackers = self._random_labels(0.4), self._random_labels(0.3)
        self.options |= {"into": self.into} if self.into else {}
        self.engines = ["sat", "auto" if subject.bits else "search"]
        radius = self._random_radius()
        self.ball = replace(self.free_ball, radius=radius)
        if norm == "linf":
            self.ball.radius, self.ball.by_feature = self._entries(radius), isinstance(radius, list)
        self.threat = self.threat_of(radius)

    def draw_rows(self, norm):
        return random_domain(self.rng, self.subject, norm)

    @cached_property
    def X(self):
        return self.subject.user_rows(self.rows)

    @cached_property
    def radii(self):
        return list(map(self._radius_of, range(len(self.rows))))

    @cached_property
    def verdicts(self):
        return [
            "vulnerable"
            if self.oracle.is_vulnerable(x, self.ball, self.is_wrong(row))
            else "robust"
            for row, x in enumerate(self.rows.tolist())
        ]

    @cached_property
    def audited(self):
        """The verdicts of an audit, in which only the attackers move."""
        return [
            verdict if self._attacks(row) or self.is_wrong(row)(self.oracle.at(x)) else "robust"
            for row, (x, verdict) in enumerate(zip(self.rows.tolist(), self.verdicts, strict=True))
        ]

    def _attacks(self, row):
        return not self.attackers or self.labels[row] in self.attackers

    def _radius_of(self, row):
        return self.oracle.radius(self.rows[row].tolist(), self.free_ball, self.is_sought(row))

    def count(self, question, way, rows=None):
        """A row counts once for a question, in however many ways it is asked."""
        rows = (self.rows if rows is None else self.rows[rows]) + 0.0  # -0.0 + 0.0 is 0.0
        count_once(self.counts, self._counted, question, way, map(bytes, rows))

    def __repr__(self):
        options = self.options | {"attackers": self.attackers}
        return f"{self.threat!r}, X={self.rows.tolist()} as {self.subject.dtypes}, {options}"

    def _random_labels(self, chance):
        """Some classes, from a stream of their own that leaves the other draws as they are."""
        classes, (rng,) = self.subject.model.classes, self.rng.spawn(1)
        if classes is None or self.subject.target is not None or rng.random() > chance:
            return None
        return rng.choice(classes, rng.integers(1, 3)).tolist()

    def threat_of(self, radius):
        ball, domain = self.free_ball, self.domain()
        if ball.norm == "linf":
            return rs.Linf(as_stated(radius), domain)
        threat = THREATS[ball.norm](radius, domain, weights=ball.weights)
        box = ball.box and (ball.box if ball.by_feature else ball.box[0][0])
        return threat if ball.box is None else threat & rs.Linf(as_stated(box), domain)

    def _entries(self, radius):
        return radius if isinstance(radius, list) else [(radius, radius)] * len(self.subject.axes)

    def _add_weights_and_box(self):
        rng, ball, axes = self.rng, self.free_ball, self.subject.axes
        if rng.random() < 0.4:
            for columns in self.oracle.units(ball):
                fall, rise = (pick(rng, WEIGHTS) for _ in range(2))
                is_flat = (
                    columns in ball.one_hot
                    or axes[columns[0]].categories
                    or columns[0] in ball.categories
                )
                if rng.random() < 0.7:
                    ball.weights[columns[-1]] = fall, fall if is_flat else rise
        if rng.random() < 0.3:
            box = self._random_box(pick(rng, [0.1, 0.25, 0.5, 1.0]))
            ball.box, ball.by_feature = self._entries(box), isinstance(box, list)

    def _random_radius(self):
        """Mostly the least radius that fools some row, or the float below it."""
        rng, norm = self.rng, self.free_ball.norm
        if norm == "hamming" and not self.free_ball.weights:
            return pick(rng, [0, 1, 1, 1, 2, 2, 3, 9])
        radii = map(self._radius_of, range(min(ROWS, len(self.rows))))
        edge = pick(rng, [r for r in radii if r > 0] or [0.25])
        radius = pick(rng, [edge, down(edge)] * 4 + [0.0, INF, rng.random(), edge * 1.5])
        if norm == "linf":
            return self._random_box(radius)
        return 9 if (norm, radius) == ("hamming", INF) else radius

    def _random_box(self, radius):
        """One radius for all features, or an entry for each."""
        rng, share = self.rng, Share(pick(self.rng, [5, 50, 100, 250]) / 100)
        if rng.random() < 0.5:
            return share if rng.random() < 0.2 else radius
        choices = (
            [radius, radius, 0.0, INF, rng.random(), share] if rng.random() < 0.6 else [radius]
        )
        return [self._random_entry(column, choices) for column in range(len(self.subject.axes))]

    def _random_entry(self, column, choices):
        """Text, groups and unseen categories have no distances, so they move freely or stay."""
        axis, rng = self.subject.axes[column], self.rng
        is_grouped = any(column in group for group in self.free_ball.one_hot)
        is_unseen = axis.categories and (self.rows[:, column] >= axis.categories).any()
        if is_grouped or is_unseen or (axis.categories and not axis.numbers):
            moves = rng.random() < 0.4 and not self.subject.model.columns.ignores(column)
            return (INF, INF) if moves else (0.0, 0.0)
        choices = [0.0, 1.0, 2.0, down(2), 3.5, INF, Share(0.5)] if axis.categories else choices
        return pick(rng, choices), pick(rng, choices)

    def domain(self):
        return stated_domain(self.subject, self.free_ball)

    def is_wrong(self, row):
        if self.subject.target is not None:
            return np.asarray
        if self.into:
            return lambda outputs: self._is_into(outputs) & (outputs != self.labels[row])
        if self.tolerance is None:
            return lambda outputs: outputs != self.labels[row]
        return lambda outputs: abs(np.float64(outputs) - float(self.labels[row])) > self.tolerance

    def is_sought(self, row):
        """By `radius`, which without y also takes the row's own class."""
        if self.into and "y" not in self.options:
            return self._is_into
        return self.is_wrong(row)

    def _is_into(self, outputs):
        return np.logical_or.reduce([outputs == label for label in self.into])

    @property
    def untyped(self):
        """The model for a table, which carries its own type."""
        return self.subject.model.for_rows("float64")

    def audit(self, model=None, **options):
        options |= self.options | {"attackers": self.attackers}
        return rs.audit(model or self.untyped, self.X, self.threat, **options)

    def check_verdicts(self, engine, proof):
        audit = self.audit(engine=engine, proof=proof)
        self.check_audit(audit, f"by {engine}")
        for row, verdict in enumerate(self.audited):
            if proof and verdict == "robust":
                self._check_proof(audit.proofs[row])

    def check_audit(self, audit, way):
        assert audit.attacking.tolist() == list(map(self._attacks, range(len(self.rows))))
        for row, (found, expected) in enumerate(zip(audit.verdicts, self.audited, strict=True)):
            assert found == expected, f"row {row} is {found}, and brute force says {expected}"
        for row, point in zip(audit.vulnerable_rows.tolist(), audit.points.tolist(), strict=True):
            self._check_counterexample(row, point, self.ball)
        self.count("verdicts", way)
        self.counts["robust among the verdicts compared"] += self.audited.count("robust")

    def _check_counterexample(self, row, point, ball, is_wrong=None):
        x, z = self.rows[row].tolist(), self.subject.oracle_row(point)
        is_wrong = is_wrong or self.is_wrong(row)
        assert self.oracle.contains(x, z, ball), f"row {row}: {z} is outside the ball"
        assert is_wrong(self.oracle.at(z)), f"row {row}: {z} is not wrong"
        if is_wrong(self.oracle.at(x)):
            assert same(x, z), f"row {row} is its own counterexample"
        for columns in self.oracle.units(ball):
            undone = [x[c] if c in columns else cell for c, cell in enumerate(z)]
            if not same(undone, z):
                assert not is_wrong(self.oracle.at(undone)), f"row {row}: {z} has a needless move"

    def _check_proof(self, proof):
        with tempfile.TemporaryDirectory() as folder:
            proof.save(path := Path(folder, "proof.json"))
            rs.check_proof(path, self.untyped, target=self.subject.target)
        self.counts["proofs"] += 1

    def _check_nearest(self, row, point):
        if (radius := self.radii[row]) < INF:
            is_box = self.ball.norm == "linf"
            reach = [(radius, radius)] * len(self.subject.axes) if is_box else radius
            ball = replace(self.free_ball, radius=reach)
            self._check_counterexample(row, point, ball, self.is_sought(row))

    def _check_range(self, row, ends, points):
        x = self.rows[row].tolist()
        expected = self.oracle.output_range(x, self.ball)
        assert ends == expected, f"row {row}: the range {ends} is not {expected}"
        for end, z in zip(ends, map(self.subject.oracle_row, points), strict=True):
            assert self.oracle.contains(x, z, self.ball) and self.oracle.at(z) == end

    def _ask(self, question, row, threat=None):
        options = self.options | ({"y": self.labels[row]} if "y" in self.options else {})
        x = self.subject.user_point(self.rows[row])
        return question(self.subject.model, x, threat or self.threat, **options)

    def check_certify(self):
        for row, expected in enumerate(self.verdicts):
            found = self._ask(rs.certify, row)
            assert found.verdict == expected, f"row {row} is {found.verdict}"
            if expected == "vulnerable":
                self._check_counterexample(row, found.counterexample, self.ball)
        self.count("verdicts", "by certify")

    def check_single_radii(self):
        for row, expected in enumerate(self.radii):
            found = self._ask(rs.radius, row, self.threat_of(1))
            assert found.lower == found.upper == expected, f"row {row} has {found}, not {expected}"
            self._check_nearest(row, found.counterexample)
        self.count("radii", "one at a time")

    def check_single_ranges(self):
        for row in range(len(self.rows)):
            x = self.subject.user_point(self.rows[row])
            found = rs.output_range(self.subject.model, x, self.threat)
            self._check_range(row, (found.low, found.high), (found.low_point, found.high_point))
        self.count("ranges", "one at a time")

    def check_cnf(self):
        with Solver("minisat22", bootstrap_with=self._ask(rs.to_cnf, 0).clauses) as solver:
            assert solver.solve() == (self.verdicts[0] == "vulnerable"), "the CNF of row 0 is wrong"
        self.count("verdicts", "as a CNF", [0])

    def check_radii(self, engine):
        norm, options = self.threat_of(1), self.options | {"engine": engine}
        if not (self.ball.weights or self.ball.box):
            norm, options["domain"] = self.ball.norm, self.domain()
        found = rs.radius(self.subject.model, self.X, norm, **options)
        bounds = found.lower.tolist(), found.upper.tolist()
        assert bounds == (self.radii, self.radii), f"radii {bounds} are not {self.radii}"
        for row, point in enumerate(found.counterexample):
            self._check_nearest(row, point)
        self.count("radii", f"by {engine}")

    def check_multiples(self, engine):
        """The least multiple of a box succeeds, and the float below it does not."""
        found = rs.radius(self.subject.model, self.X, self.threat, engine=engine, **self.options)
        assert found.lower.tolist() == found.upper.tolist()

        def times(multiple):
            def scaled(r):
                return r if r in (0, INF) else type(r)(r * multiple)

            return replace(self.ball, radius=[tuple(map(scaled, e)) for e in self.ball.radius])

        for row, (x, least) in enumerate(zip(self.rows, found.upper.tolist(), strict=True)):
            if least > 0:
                assert not self.oracle.is_vulnerable(x, times(down(least)), self.is_sought(row))
            if least < INF:
                self._check_counterexample(
                    row, found.counterexample[row], times(least), self.is_sought(row)
                )
        self.count("multiples of a box", f"by {engine}")

    def check_ranges(self, engine, count=3):
        found = rs.output_range(self.subject.model, self.X, self.threat, engine=engine)
        for row in (rows := list(range(len(self.rows)))[:count]):
            points = found.low_point[row], found.high_point[row]
            self._check_range(row, (found.low[row], found.high[row]), points)
        self.count("ranges", f"by {engine}", rows)

    def checks(self):
        """Each check, with its arguments. Asking for a proof can change an engine's path."""
        for engine in self.engines:
            yield self.check_verdicts, engine, False
            yield self.check_verdicts, engine, True
            yield self.check_radii, engine
            if self.ball.norm == "linf":
                yield self.check_multiples, engine
            if self.tolerance is not None:
                yield self.check_ranges, engine
        yield (self.check_certify,)
        yield (self.check_cnf,)
        if self.ball.norm == "linf":
            yield (self.check_single_radii,)
            if self.tolerance is not None:
                yield (self.check_single_ranges,)
