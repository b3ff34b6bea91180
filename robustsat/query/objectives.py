"""What makes one witness better than another. See `Objective`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.models.ensemble import Ensemble
from robustsat.query.query import Query
from robustsat.query.violations import Outside
from robustsat.spec.balls import Balls

MOST_DOUBLINGS = 6  # then the whole space is tried, which may hold no witness at all
_SAMPLED_TREES = 32


class Distance:
    """The least radius of a budget, or else multiple of a box, that takes in the witness."""

    def at(self, rows: Ints | list[int]) -> Distance:
        return self

    def start(self, query: Query) -> tuple[Floats, Floats]:
        return np.zeros(len(query.region.radii)), np.full(len(query.region.radii), np.inf)

    def values(self, query: Query, witnesses: Floats) -> Floats:
        return query.region.distances(witnesses)

    def within(self, query: Query, limits: Floats) -> Query:
        region = Balls.around(query.region.space, query.region.centres, limits)
        return Query(query.models, region, query.violation)

    def probes(self, query: Query, lower: Floats, upper: Floats, step: int) -> Floats:
        """Double up to a witness, then bisect; once the bracket is narrow, try just below it."""
        counts, ceiling = _are_counts(query), self.before(query, upper)
        with np.errstate(over="ignore", under="ignore"):
            # Under a budget the search trades each witness for nearer ones, so halving gains less.
            halves = step % 4 == 3 if query.region.space.costs else step % 2 == 1
            is_narrow = counts | ((not halves) & (lower > 0.45 * upper))
            inside = np.where(is_narrow, ceiling, np.clip(lower / 2 + ceiling / 2, lower, ceiling))
            wider = _first_guess(query) if step == 0 else 2 * (lower - counts)
        wider = np.maximum(wider, lower) if step < MOST_DOUBLINGS else upper
        return np.where(upper < np.inf, inside, wider)

    def somewhat_above(self, query: Query, lower: Floats, upper: Floats) -> Floats:
        """A small step into the bracket, since the work of a refutation grows steeply."""
        with np.errstate(over="ignore", under="ignore"):
            step = np.minimum((upper - lower) / 4, np.where(lower > 0, 0.4 * lower, np.inf))
            return lower + (np.floor(step) if _are_counts(query) else step)

    def after(self, query: Query, limits: Floats) -> Floats:
        with np.errstate(over="ignore", under="ignore"):
            return limits + 1 if _are_counts(query) else np.nextafter(limits, np.inf)

    def before(self, query: Query, limits: Floats) -> Floats:
        with np.errstate(under="ignore"):
            return limits - 1 if _are_counts(query) else np.nextafter(limits, 0)


def _are_counts(query: Query) -> bool:
    costs = query.region.space.costs
    return costs is not None and costs.are_counts


def _first_guess(query: Query) -> Floats:
    """A small part of the typical distance from each centre to the trees' first splits."""
    model, (space, x, *_) = query.models[0], query.region
    if (
        not isinstance(model, Ensemble)
        or (space.costs and not space.costs.power)
        or space.columns.bits
    ):
        return np.ones(len(x))
    roots = model.trees.roots[:_SAMPLED_TREES]
    roots = roots[model.trees.feature[roots] >= 0]
    features = model.trees.feature[roots]
    with np.errstate(all="ignore"):
        gaps = abs(x[:, features] - model.trees.cuts[model.trees.cut_start[roots]])
        if space.costs:
            gaps *= space.costs.weights.min(axis=0)[features]
        else:
            relative = 0 if space.relative is None else space.relative.max(axis=0)[features]
            gaps /= space.reach.max(axis=0)[features] + relative * abs(x[:, features])
    counted = (gaps > 0) & (gaps < np.inf)
    logarithms = np.log(np.where(counted, gaps, 1)).sum(axis=1)
    return np.exp(logarithms / counted.sum(axis=1).clip(min=1)) / 8


class Extreme(NamedTuple):
    """A regressor's output, negated in the rows that seek the greatest. It sets the violation."""

    rising: Bools

    def at(self, rows: Ints | list[int]) -> Extreme:
        return Extreme(self.rising.take(rows))

    def start(self, query: Query) -> tuple[Floats, Floats]:
        return np.full(len(self.rising), -np.inf), self.values(query, query.region.centres)

    def values(self, query: Query, witnesses: Floats) -> Floats:
        return np.where(self.rising, -1, 1) * query.decide(witnesses)[0]

    def within(self, query: Query, limits: Floats) -> Query:
        beyond, never = self.after(query, limits), np.full(len(limits), np.inf)
        allowed = np.where(self.rising, [-never, -beyond], [beyond, never])
        return Query(query.models, query.region, Outside(allowed.T))

    def probes(self, query: Query, lower: Floats, upper: Floats, step: int) -> Floats:
        """One just under the best value may end the descent; one halfway bounds its length."""
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            ceiling = np.nextafter(upper, -np.inf)
            if step % 2 == 0:
                return ceiling
            floor = np.where(lower > -np.inf, lower, upper - 4 * (self.start(query)[1] - upper))
            return np.fmax(np.fmin(floor / 2 + upper / 2, ceiling), lower)

    def after(self, query: Query, limits: Floats) -> Floats:
        with np.errstate(over="ignore", under="ignore"):
            return np.nextafter(limits, np.inf)
