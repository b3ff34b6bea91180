"""Explanations against brute force over every set of features."""

from dataclasses import replace
from itertools import chain, combinations

import numpy as np

import robustsat as rs
from tests.domains import random_domain
from tests.oracle import INF, Oracle
from tests.tally import count_once


class Case:
    """A model, a domain and rows, with the oracle's judgement of any set of features."""

    def __init__(self, subject, rng):
        self.subject, self.oracle = subject, Oracle(subject.predict, subject.axes)
        ball, self.rows = random_domain(rng, subject, "linf")
        ball = replace(ball, frozen=[], free=[])
        self.domain = self._domain_of(ball)
        limited = {*ball.lower, *ball.upper, *ball.categories, *chain(*ball.one_hot)}
        limited -= {c for c, axis in enumerate(subject.axes) if axis.categories}
        limited |= {*ball.categories}
        gaps = [c for c, axis in enumerate(subject.axes) if axis.has_nan and c not in limited]
        self.ball = replace(
            ball, radius=[(INF, INF)] * len(subject.axes), by_feature=True,
            optional=sorted({*ball.optional, *gaps}),
        )  # fmt: skip
        self.units = self.oracle.units(ball)
        self.rows = self.rows[~np.isnan(np.delete(self.rows, self.ball.optional, 1)).any(axis=1)]

    def _domain_of(self, ball):
        values = self.subject.values
        listed = {
            column: [values[column][int(v)] for v in allowed] if column in values else allowed
            for column, allowed in ball.categories.items()
        }
        groups = {"dummies" if ball.may_be_empty else "one_hot": ball.one_hot}
        return rs.Domain(
            ball.lower, ball.upper, integer=ball.integer, categories=listed,
            optional=ball.optional, unseen=ball.unseen, **groups,
        )  # fmt: skip

    def explain(self, **options):
        table = self.subject.user_rows(self.rows)
        return zip(
            self.rows, rs.explain(self.subject.model, table, self.domain, **options), strict=True
        )

    def suffice(self, x, units):
        ball, label = replace(self.ball, frozen=list(chain(*units))), self.oracle.at(x)
        return not self.oracle.is_vulnerable(x, ball, lambda labels: labels != label)

    def check(self, x, why):
        """Each of the result's claims."""
        names = self.subject.model.columns.shown_names
        held = [unit for unit in self.units if any(names[c] in why.features for c in unit)]
        assert (why.label, why.size) == (self.oracle.at(x), len(held))
        assert self.suffice(x, held)
        if why.is_minimal and held:
            assert not any(self.suffice(x, fewer) for fewer in combinations(held, len(held) - 1))
        if why.lower_bound:
            smaller = combinations(self.units, why.lower_bound - 1)
            assert not any(self.suffice(x, units) for units in smaller)


def check_explanations(subject, rng, counts):
    case, counted = Case(subject, rng), set()
    if not len(case.rows) or not subject.has_known_categories(case.rows):
        return
    for engine, smallest in (("auto", False), ("auto", True), ("sat", rng.random() < 0.5)):
        for x, why in case.explain(engine=engine, smallest=smallest):
            case.check(x, why)
            assert why.is_minimal and (why.is_smallest or not smallest)
        count_once(counts, counted, "explanations", f"by {engine}", map(bytes, case.rows + 0.0))
