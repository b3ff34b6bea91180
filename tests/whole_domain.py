"""The campaign's part on every record: `prove` and `sensitivity` against all pairs of cells."""

import json
import tempfile
import traceback
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pytest

import robustsat as rs
from robustsat.models.probability import as_read
from robustsat.models.rules import Affine, Mean
from robustsat.models.scores import kind_of_score
from robustsat.query.obligations import GapObligation, LabelObligation
from robustsat.verify import prover
from robustsat.verify.confirm import confirm_violation, records_to_json
from tests import subjects
from tests.domains import random_domain, stated_domain
from tests.oracle import Oracle, down, up
from tests.records import Records
from tests.tally import count_once
from tests.zoo_synthetic import pick

KINDS = subjects.KINDS | {
    "regressor-against-twin": subjects.regressor_twins,
    "xgboost-against-lightgbm": subjects.rivals,
    "cutoff-against-uncut": subjects.recut,
}
DOMAINS = 3  # for each model


class Claim(NamedTuple):
    """A property, and how brute force judges it."""

    stated: object
    outcome: Callable  # of the oracle's rows
    breaks: Callable  # from the outcomes of each record
    cells: list  # for each feature that varies on its own, the cells of each record
    allows: Callable = lambda *records: True


class Inquiry:
    """One model and one domain."""

    def __init__(self, rng, subject, counts):
        self.rng, self.subject, self.counts = rng, subject, counts
        self.oracle = Oracle(subject.predict, subject.axes)
        self.model, self.ball, self.near = subject.model, None, []
        self._counted = set()
        self.engines = ["sat", "auto" if subject.bits else "search"]
        self.classes = [0, 1] if subject.bits else subject.model.classes

    def draw_domain(self):
        self.ball, rows = random_domain(self.rng, self.subject, "linf")
        self.ball.frozen, self.ball.free = [], []
        self.records = Records(self.oracle, self.ball)
        self.domain = stated_domain(self.subject, self.ball)
        is_given = self.rng.random() < 0.5
        self.near = [row for row in rows.tolist() if is_given and self.records.contains(row)]
        self.near = self.near if self.subject.has_known_categories(self.near) else []

    def __repr__(self):
        return f"{self.domain!r}, near={self.near} as {self.subject.dtypes}"

    def count(self, question, way, stated):
        count_once(self.counts, self._counted, question, way, [repr((stated, self.domain))])

    def table(self, outcome):
        return np.asarray(outcome(self.oracle.rows))

    def beside(self, attained):
        """Mostly the largest value or the float below it, since those decide."""
        attained = np.unique(np.asarray(attained, dtype=float))
        top, some = (float(v) for v in (attained.max(initial=0), pick(self.rng, [0, *attained])))
        return max(pick(self.rng, [top, top, down(top), down(top), some, down(some), 0.0]), 0.0)

    def draw_score(self, is_linear=True):
        """A label, and its real score; with a target, the difference from the target's."""
        position, label = -1, None
        if self.classes is not None and (len(self.classes) > 2 or self.rng.random() < 0.4):
            position = int(self.rng.integers(len(self.classes)))
            position = 1 if is_linear and self._has_complement else position
            label = np.asarray(self.classes).tolist()[position]

        def score(rows):
            scores = np.asarray(self.subject.scores(np.array(rows)), dtype=float)
            if self.subject.target is None:
                return scores[:, position]
            return np.subtract(*(side[:, position] for side in np.hsplit(scores, 2)))

        return label, score

    @property
    def is_linear(self):
        return self.classes is not None or type(self.model.rule) in (Mean, Affine)

    @property
    def _has_complement(self):
        """The first class's probability is one minus the second's, and takes no tolerance."""
        is_share = self.classes is not None and kind_of_score(self.model) == "probability"
        return is_share and len(as_read(self.model).base) == 1

    @property
    def has_probability(self):
        return bool(self.subject.probability and self.model.probability)

    def draw_features(self, features):
        return self.rng.permutation(features)[: pick(self.rng, [1, 1, 2])].tolist()

    def differ_only_in(self, features, first, second):
        free = [c for k in self.records.units_of(features) for c in self.records.units[k]]
        return np.array_equal(np.delete(first, free), np.delete(second, free), equal_nan=True)

    def claims(self):
        subject = self.subject
        if subject.target is not None:
            yield from self._agreements()
            return
        features = self.draw_features(len(subject.axes))
        independent = partial(
            Claim,
            cells=[self.records.pairs(features)],
            allows=partial(self.differ_only_in, features),
        )
        if self.classes is not None:
            label = pick(self.rng, self.oracle.table[self.records.cells].ravel()[:9].tolist())
            cells = [[self.records.cells]]
            yield Claim(rs.Predicts(label), subject.predict, lambda found: found != label, cells)
            yield independent(rs.Independent(features), subject.predict, np.not_equal)
        if self.has_probability:
            low, high = self._draw_ends(independent.keywords["cells"][0])
            if np.float32(low) < np.float32(high):  # or else it may be refused
                stated = rs.Independent(features, between=(low, high))
                yield independent(
                    stated, subject.probability, lambda a, b: (a <= low) & (b >= high)
                )
        if subject.scores is None:
            return
        yield from self._monotone(rs.Increasing, 1)
        yield from self._monotone(rs.Decreasing, -1)
        if self.is_linear:
            label, score = self.draw_score()
            first, second = map(self.table(score).take, self.records.pairs(features))
            tolerance = self.beside(second - first)
            stated = rs.Independent(features, tolerance=tolerance, label=label)
            yield independent(stated, score, lambda a, b: b - a > tolerance)

    def _draw_ends(self, cells):
        """The probabilities of some pair, or those beside them in either precision."""
        first, second = (self.table(self.subject.probability)[side].ravel() for side in cells)
        pair = pick(self.rng, [np.argmax(second - first), self.rng.integers(len(first))])

        def around(p):
            beside = [np.nextafter(p, p.dtype.type(end)) for end in (0, 1)]
            chosen = pick(self.rng, [p, p, p, *beside, up(float(p)), down(float(p))])
            return min(max(float(chosen), 0.0), 1.0)

        return sorted([around(first[pair]), around(second[pair])])

    def _agreements(self):
        target, cells = self.subject.target, [[self.records.cells]]
        if self.classes is not None:
            yield Claim(rs.Agrees(target), self.subject.predict, np.asarray, cells)
        are_alike = kind_of_score(self.model) == kind_of_score(target)  # or else it is refused
        for _ in range(2 if self.subject.scores and are_alike else 0):
            label, gap = self.draw_score()
            limit = self.beside(abs(self.table(gap)[self.records.cells]))
            stated = rs.Agrees(target, tolerance=limit, label=label)
            yield Claim(stated, gap, lambda gaps, limit=limit: abs(gaps) > limit, cells)

    @property
    def ordered(self):
        return list(filter(self._is_ordered, range(len(self.subject.axes))))

    def _is_ordered(self, column):
        axis, known = self.subject.axes[column], self.model.columns.categories.get(column)
        is_grouped = any(column in group for group in self.ball.one_hot)
        return not is_grouped and (not known or (axis.numbers and not known.whole_numbers))

    def _monotone(self, kind, sign):
        if not (features := self.draw_features(self.ordered)):
            return
        label, score = self.draw_score(
            is_linear=not self._has_complement or self.rng.random() < 0.5
        )
        is_linear = self.is_linear and not (self._has_complement and label == self.classes[0])
        cells, scores = list(map(self.records.rising_pairs, features)), self.table(score)
        falls = np.concatenate([sign * (scores[a] - scores[b]).ravel() for a, b in cells])
        tolerance = self.beside(falls) if is_linear and self.rng.random() < 0.6 else 0

        def allows(first, second):
            return any(
                self.differ_only_in([c], first, second)
                and self.records.number(c, first[c]) < self.records.number(c, second[c])
                for c in features
            )

        stated = kind(features, tolerance=tolerance, label=label)
        yield Claim(stated, score, lambda a, b: sign * (a - b) > tolerance, cells, allows)

    def check_ruling(self, claim, engine, proof):
        outcomes = self.table(claim.outcome)
        is_violated = any(claim.breaks(*map(outcomes.take, each)).any() for each in claim.cells)
        near = self.subject.user_rows(self.near) if self.near else None
        found = rs.prove(self.model, claim.stated, self.domain, near, proof=proof, engine=engine)
        assert found.verdict == ("violated" if is_violated else "holds"), f"got {found.verdict}"
        assert bool(found) != is_violated
        if is_violated:
            records = self._valid(found.counterexample, claim.allows)
            assert claim.breaks(*claim.outcome(records)), f"{records} do not violate it"
            self._check_outcomes(claim, records, found.outcomes)
            self._check_confirmed(found)
            if self._some_row_will_do(claim, outcomes):
                is_near = [np.array_equal(z, x, equal_nan=True) for z in records for x in self.near]
                assert any(is_near), f"{records} are not among the rows"
                self.counts["counterexamples among the rows"] += 1
        elif proof:
            with tempfile.TemporaryDirectory() as folder:
                found.proof.save(path := Path(folder, "proof.json"))
                rs.check_proof(path, self.model, target=self.subject.target)
            self.counts["proofs of properties"] += 1
        self.count(type(claim.stated).__name__, f"{found.verdict} by {engine}", claim.stated)

    def _check_confirmed(self, found):
        stored = json.loads(json.dumps(records_to_json(found), allow_nan=False))
        again = confirm_violation(found.assertion, stored)
        assert again.outcomes.tolist() == found.outcomes.tolist(), f"{again} is not {found}"
        rows = ([*map(self.subject.oracle_row, each.counterexample)] for each in (found, again))
        assert np.array_equal(*rows, equal_nan=True), f"{again} is not {found}"

    def _check_outcomes(self, claim, records, shown):
        real = claim.outcome(records)
        if isinstance(claim.stated, rs.Agrees):
            shown = [
                shown[0] != shown[1] if claim.stated.tolerance is None else shown[0] - shown[1]
            ]
        elif getattr(claim.stated, "between", None) and not isinstance(shown[0], float):
            return  # a probability that is not known to the last bit is shown as labels
        elif self.subject.bits:  # the first label's score is 0 or 1 there, and -1 or 0 here
            return
        assert list(shown) == list(real), f"the outcomes {shown} are not {real}"

    def _some_row_will_do(self, claim, outcomes):
        """A dropped column is never missing in the domain, so a row with a gap there is none."""
        dropped = [c for c in self.subject.values if self.model.columns.ignores(c)]
        rows = [x for x in self.near if not np.isnan([x[c] for c in dropped]).any()]
        cells = [self.oracle.offset(range(len(x)), x) for x in rows]
        for sides in claim.cells:
            broken = claim.breaks(*map(outcomes.take, sides))
            if any(np.isin(side[broken], cells).any() for side in sides):
                return True
        return False

    def _valid(self, counterexample, allows):
        records = np.array([self.subject.oracle_row(row) for row in counterexample])
        assert all(map(self.records.contains, records)), f"{records} leave the domain"
        assert allows(*records), f"{records} differ where they may not"
        return records

    def check_sensitivity(self, feature, engine):
        label, score = self.draw_score()
        scores = self.table(score)
        first, second = map(scores.take, self.records.pairs([feature]))
        largest = (second - first).max()
        found = rs.sensitivity(self.model, feature, self.domain, label=label, engine=engine)
        assert found.lower <= largest <= found.upper, f"{found} leaves out {largest!r}"
        assert found.is_exact, f"{found} is not finished"
        records = self._valid(found.counterexample, partial(self.differ_only_in, [feature]))
        assert np.diff(score(records)) == found.lower, f"{records} do not attain {found.lower!r}"
        self.count("sensitivities", f"by {engine}", (feature, label))
        self.counts["sensitivities to the last bit"] += found.lower == found.upper

    def check_stretched_proof(self, feature, engine):
        """The proof for the largest change must fail for the float below it."""
        label, score = self.draw_score()
        first, second = map(self.table(score).take, self.records.pairs([feature]))
        if not (largest := (second - first).max()):
            return
        stated = rs.Independent(feature, tolerance=largest, label=label)
        proof = rs.prove(self.model, stated, self.domain, proof=True, engine=engine).proof
        with tempfile.TemporaryDirectory() as folder:
            proof.save(path := Path(folder, "proof.json"))
            document = json.loads(path.read_text())
            document["claim"]["property"]["tolerance"] = down(largest)
            path.write_text(json.dumps(document))
            with pytest.raises(rs.InvalidProof):
                rs.check_proof(path, self.model)
        self.counts["false proofs of properties refused"] += 1

    def check_direction(self, feature):
        """A wrapper or an export hides the margin, but its probability has to follow it."""
        found = rs.prove(self.model, rs.Increasing(feature), self.domain)
        if found:
            shares = self.table(self.subject.probability)
            first, second = map(shares.take, self.records.rising_pairs(feature))
        else:
            second, first = self.subject.probability(
                self._valid(found.counterexample, lambda *_: True)
            )
        assert np.all(first - second < 1e-6), f"the probability belies {found.verdict}"
        self.counts["directions of probabilities"] += 1

    def checks(self, is_thorough):
        """Unless it `is_thorough`, one engine gives a proof of each claim and the other none."""
        for claim in self.claims():
            proving = None if is_thorough else pick(self.rng, self.engines)
            for engine in self.engines:
                for proof in (False, True) if is_thorough else [engine == proving]:
                    yield claim.stated, partial(self.check_ruling, claim), engine, proof
        if self.subject.target is None and self.has_probability and self.ordered:
            yield "direction", self.check_direction, pick(self.rng, self.ordered)
        if self.subject.target is None and self.subject.scores and self.is_linear:
            feature = int(self.rng.integers(len(self.subject.axes)))
            for engine in self.engines:
                yield "sensitivity", self.check_sensitivity, feature, engine
                yield "stretched proof", self.check_stretched_proof, feature, engine


@contextmanager
def varied_prover(seed):
    """The relaxed query and the climb find most violations, so some seeds do without them."""
    with ExitStack() as stack:
        if seed % 3:
            stack.enter_context(patch.object(prover, "climb", return_value=None))
        for kind in (GapObligation, LabelObligation) if seed % 3 == 2 else ():
            stack.enter_context(patch.object(kind, "relaxed", return_value=None))
        yield


def failures(kind, seed, counts, domains=DOMAINS):
    """Make one model, try each property on it, and yield a description of each failure."""
    rng = np.random.default_rng([seed, *kind.encode()])
    for failure in try_domains(rng, KINDS[kind](rng), seed, counts, domains):
        yield f"{kind}, seed {seed}: {failure}"


def try_domains(rng, subject, seed, counts, domains, is_thorough=True):
    inquiry = Inquiry(rng, subject, counts)
    for number in range(domains):
        inquiry.draw_domain()
        for name, check, *arguments in inquiry.checks(is_thorough):
            try:
                with varied_prover(seed + number):
                    check(*arguments)
            except (Exception, pytest.fail.Exception):
                yield f"{name} {arguments}\n{inquiry}\n{traceback.format_exc(-4)}"
