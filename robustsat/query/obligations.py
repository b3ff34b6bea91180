"""A property of a whole domain as *obligations*, each of which one query can discharge.

Every record, or pair of records, that violates an obligation is a witness of each of its queries.
So it holds if any one of them has no witness. The checker builds the same queries.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from robustsat.arrays import FLOAT64_MAX, Bools, Floats, Ints
from robustsat.concepts import Builder, Concept, Formula
from robustsat.models.ensemble import Ensemble
from robustsat.models.gaps import Exceeds, GapEstimate, rounding_of
from robustsat.models.lattice import Lattice, cell_columns
from robustsat.models.rules import Threshold
from robustsat.models.trees import LEAF, Trees, join_trees
from robustsat.models.twins import Twins, compose
from robustsat.query.inputs import Model
from robustsat.query.query import Query
from robustsat.query.violations import NO_LABEL, Violation, WrongLabels
from robustsat.spec.balls import Balls
from robustsat.spec.columns import Columns
from robustsat.spec.space import Space
from robustsat.spec.threats import Linf

Sides = tuple[Ensemble, Ensemble]


@dataclass(frozen=True, eq=False)
class Obligation(ABC):
    """`cells` are rows of the lattice's cells, laid out as `twins` says."""

    lattice: Lattice
    twins: Twins
    models: tuple[Model, ...]
    reads: tuple[int, ...]  # the point that each model is asked about

    @abstractmethod
    def breaks(self, decisions: list[np.ndarray]) -> Bools:
        """From each model's decisions, at the point that it is asked about."""

    @abstractmethod
    def exact(self) -> Query:
        """Its witnesses are the violations."""

    def is_violated(self, cells: Ints) -> Bools:
        """Bit for bit."""
        return self.breaks(self.decide(cells))

    def is_violated_by(self, X: Floats) -> bool:
        """The same for one record or pair, as encoded rows."""
        asked = zip(self.models, self.reads, strict=True)
        return bool(self.breaks([model.decide(X[[point]]) for model, point in asked])[0])

    def relaxed(self) -> Query | None:
        """A far smaller query, which may have other witnesses too."""
        return None

    def shortfalls(self, cells: Ints) -> Floats | None:
        """A guide for local search: a few columns of sums, all negative at a violation."""
        return None

    def rows(self, cells: Ints) -> list[Floats]:
        """What each model is given."""
        points = self.twins.points(cells)
        return [self.lattice.space.decode(self.lattice.tops_of(points[k])) for k in self.reads]

    def decide(self, cells: Ints) -> list[np.ndarray]:
        return [model.decide(X) for model, X in zip(self.models, self.rows(cells), strict=True)]

    @property
    def sizes(self) -> Ints:
        return self.lattice.sizes[self.twins.sources]

    @property
    def centre(self) -> Ints:
        """Where the queries start. Its two points are the same."""
        return self.lattice.cells_of(self.lattice.centre)[self.twins.sources]

    def cells_of(self, witness: Floats) -> Ints:
        if self._has_concept:  # its queries count values, from the least that the domain allows
            return (witness - self.lattice.low[self.twins.sources]).astype(np.intp)
        return np.ceil(witness).astype(np.intp)

    @property
    def _has_concept(self) -> bool:
        return any(isinstance(model, Concept) for model in self.models)

    @cached_property
    def _region(self) -> Balls:
        space = Space.of(Linf(math.inf), cell_columns(self.sizes))
        return Balls.around(space, self.centre[None].astype(np.float64))

    def query(self, models: tuple[Model, ...], violation: Violation) -> Query:
        """About models on the numbers of cells."""
        return Query(models, self._region, violation)

    def _on(self, model: Ensemble, trees: Trees, values: Floats, output: Ints) -> Ensemble:
        values = np.where(trees.feature[:, None] == LEAF, values, 0)
        columns = self._region.space.columns
        return Ensemble(
            trees, values, output, model.base, model.rule, columns, model.classes, model.source
        )

    def _composed(self, only_differences: bool = False) -> Sides:
        """The two models, whose trees are the same, on the cells of a pair."""
        first, second = models = cast(Sides, self.models)
        trees, reached, kept = compose(
            self.lattice.trees_of(first), self.lattice.sizes, self.twins, only_differences
        )
        first, second = (
            self._on(model, trees, model.values[reached[point]], model.output[kept])
            for model, point in zip(models, self.reads, strict=True)
        )
        return first, second

    def _gap_in_sums(self) -> GapEstimate:
        error = 2 * rounding_of(cast(Ensemble, self.models[0]), in_sums=True)
        return GapEstimate.of(self._composed(only_differences=True), error, in_sums=True)

    def _second_class(self, model: Ensemble) -> Query:
        return self.query((model,), WrongLabels.other_than(np.zeros(1, np.intp), model))


@dataclass(frozen=True, eq=False)
class LabelObligation(Obligation):
    """The models never give labels that are listed as wrong."""

    wrong: Bools  # with one axis for each model

    def breaks(self, decisions: list[np.ndarray]) -> Bools:
        return self.wrong[tuple(decisions)]

    def exact(self) -> Query:
        violation = WrongLabels(self.wrong, np.array([NO_LABEL]))
        if self._has_concept:
            return Query(*self._on_bits(), violation)
        if not len(self.twins.varying):
            models = cast(Sides, self.models)
            on_cells = (self._on(m, self.lattice.trees_of(m), m.values, m.output) for m in models)
            return self.query(tuple(on_cells), violation)
        first, second = self._composed()
        if np.array_equal(first.values, second.values) and first.rule == second.rule:
            violation = violation._replace(wrong=self.wrong & np.eye(len(self.wrong), dtype=bool))
        return self.query((first, second), violation)

    def relaxed(self) -> Query | None:
        """The second point's sum has to be above the first's, by what lies between the cuts."""
        if (cuts := self._cuts) is None or not (least := cuts[1] - cuts[0]) >= 0:
            return None
        limit = min(least * (1 - 2.0**-50), FLOAT64_MAX / 4)
        return self._second_class(self._gap_in_sums().above(limit, needs_rise=True))

    def shortfalls(self, cells: Ints) -> Floats | None:
        if self._has_concept or not len(self.twins.varying):
            return None
        first, second = map(cast(Ensemble, self.models[0]).sums, self.rows(cells))
        if (cuts := self._cuts) is not None:
            return np.column_stack([first[:, 0] - cuts[0], cuts[1] - second[:, 0]])
        # The leader at the first point has to lead there, and trail at the second.
        is_leader = first.argmax(axis=1)[:, None] == np.arange(first.shape[1])
        before, after = (
            sums[is_leader] - np.where(is_leader, -np.inf, sums).max(axis=1)
            for sums in (first, second)
        )
        return np.column_stack([-before, after])

    @property
    def _cuts(self) -> tuple[float, float] | None:
        """In a pair of one sum each: the most that the first may be, and what the second passes."""
        first, second = (getattr(model, "rule", None) for model in (self.models * 2)[:2])
        if (
            len(self.twins.varying)
            and isinstance(first, Threshold)
            and isinstance(second, Threshold)
        ):
            return first.span[1], second.span[0]
        return None

    def _on_bits(self) -> tuple[tuple[Model, ...], Balls]:
        space, models, twins = self.lattice.space, self.models, self.twins
        if len(twins.varying):
            space = _with_twins(space, twins)
            models = tuple(
                _reading(cast(Concept, model), twins, point)
                for model, point in zip(models, self.reads, strict=True)
            )
        return models, Balls.around(space, self.lattice.centre[twins.sources][None])


@dataclass(frozen=True, eq=False)
class GapObligation(Obligation):
    """The second regressor's output is never above the first's by more than the limit."""

    limit: float

    def gaps(self, cells: Ints) -> Floats:
        first, second = self.decide(cells)
        return second - first

    def breaks(self, decisions: list[np.ndarray]) -> Bools:
        first, second = decisions
        return second - first > self.limit

    def shortfalls(self, cells: Ints) -> Floats:
        return (self.limit - self.gaps(cells))[:, None]

    def estimate(self) -> GapEstimate:
        """Of a pair's gap, from only the trees in which its points can part."""
        return GapEstimate.of(self._composed(only_differences=True), self._error(False), False)

    def relaxed(self) -> Query | None:
        if not self._is_of_pair:
            return None
        estimate = self._gap_in_sums() if self._in_sums else self.estimate()
        return self._second_class(estimate.above(self.limit, needs_rise=True))

    def exact(self) -> Query:
        sides = self._composed() if self._is_of_pair else self._end_to_end()
        estimate = GapEstimate.of(sides, self._error(self._in_sums), self._in_sums)
        bound = estimate.above(self.limit, needs_rise=self._is_of_pair)
        return self._second_class(Exceeds.of(sides, self.limit, bound))

    @property
    def _is_of_pair(self) -> bool:
        """Rounding and links never fall, so one model's output rises only if some leaf does."""
        return len(self.twins.varying) > 0

    @property
    def _in_sums(self) -> bool:
        """For the same reason, it rises only if its sum does."""
        return self.limit == 0 and self._is_of_pair

    def _error(self, in_sums: bool) -> float:
        errors = {model: rounding_of(model, in_sums) for model in set(cast(Sides, self.models))}
        return sum(errors[model] for model in cast(Sides, self.models))

    def _end_to_end(self) -> Sides:
        """Each model on the trees of both, of which the other's add 0."""
        first, second = cast(Sides, self.models)
        trees = join_trees(self.lattice.trees_of(first), self.lattice.trees_of(second))
        output = np.zeros(len(trees.roots), np.int32)
        return (
            self._on(first, trees, np.pad(first.values, [(0, len(second.values)), (0, 0)]), output),
            self._on(
                second, trees, np.pad(second.values, [(len(first.values), 0), (0, 0)]), output
            ),
        )


def _with_twins(space: Space, twins: Twins) -> Space:
    """A space of bits, with the twins after them."""
    place = dict(zip(twins.varying.tolist(), range(twins.width, len(twins.sources)), strict=True))
    copies = tuple(
        choice._replace(columns=[place[column] for column in choice.columns])
        for choice in space.choices
        if choice.columns[0] in place
    )
    names = "reach", "lower", "upper", "integer", "nominal", "frozen"
    arrays = {name: getattr(space, name)[..., twins.sources] for name in names}
    columns = Columns.boolean(len(twins.sources))
    return replace(space, columns=columns, choices=space.choices + copies, **arrays)


def _reading(concept: Concept, twins: Twins, point: int) -> Concept:
    """The concept at one point of a pair."""
    builder, signals = Builder(len(twins.sources)), list(range(1, twins.width + 1))
    for twin, column in enumerate(twins.varying.tolist() if point else (), twins.width + 1):
        signals[column] = builder.any_of([column + 1, twin]) if twins.is_ordered else twin
    return Formula(builder.finish(builder.include(concept.circuit, signals)), builder.n)
