"""What counts as wrong. A violation is exact on decisions, and is covered by *cases* for search.

A case is an AND of *events*, each of which `models/goals.py` turns into a goal on the leaves.
Wherever the violation holds, all the events of one of its cases happen.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np

from robustsat.arrays import Bools, Floats, Ints, largest_addend
from robustsat.models.goals import FixedPoint, Margin
from robustsat.query.inputs import Model, are_one_model

NO_LABEL = -1


class Wins(NamedTuple):
    """The event that a model predicts `rival`, measured against `label`."""

    model: int
    rival: int
    label: int

    def margin(self, fixed_point: FixedPoint) -> Margin:
        return fixed_point.class_margin(self.rival, self.label)


class Passes(NamedTuple):
    """The event that a regressor's output is strictly above (or below) `limit`."""

    model: int
    rising: bool
    limit: float = 0.0

    def margin(self, fixed_point: FixedPoint) -> Margin:
        margin = fixed_point.output_margin(np.array([self.limit]), self.rising)
        return margin._replace(
            need=np.asarray(margin.need).item(), sure=np.asarray(margin.sure).item()
        )


Event = Wins | Passes
Case = tuple[Event, ...]


@dataclass(frozen=True, eq=False)
class Cases:
    """Equal cases are mostly one object, so an engine can keep what it prepared for them."""

    listed: tuple[Case, ...]

    @cached_property
    def numbered(self) -> tuple[list[Event], Ints, Ints]:
        """The distinct events; their numbers, case after case; and where each case ends."""
        events = list(dict.fromkeys(chain.from_iterable(self.listed)))
        number_of = {event: number for number, event in enumerate(events)}.__getitem__
        members = np.fromiter(map(number_of, chain.from_iterable(self.listed)), np.int32)
        return events, members, np.fromiter(map(len, self.listed), np.intp).cumsum()


NEVER = Cases(())


class Group(NamedTuple):
    """Rows with the same cases."""

    rows: Ints
    cases: Cases
    limits: Floats | None = None  # for each row, in place of those in FALLS_OR_RISES


class Violation(Protocol):
    def at(self, rows: Ints | list[int]) -> Violation: ...

    def holds(self, decisions: Sequence[np.ndarray]) -> Bools:
        """Given each model's decisions, one for each row. A single row takes any number."""

    def cases(self, row: int) -> Sequence[Case]: ...

    def groups(self) -> Iterator[Group]:
        """Each row once."""


class WrongLabels(NamedTuple):
    """Classifiers give labels that are listed as wrong."""

    wrong: Bools  # with one axis for each model, along which lie its classes
    spared: Ints  # for each row, a class of the first model that is never wrong, or NO_LABEL
    attackers: Bools | None = None  # by class: nothing is wrong for a row that spares another

    @classmethod
    def other_than(cls, labels: Ints, model: Model) -> WrongLabels:
        assert model.classes is not None
        return cls(_every_class(len(model.classes)), labels)

    @classmethod
    def disagreement(cls, first: Model, second: Model, rows: int) -> WrongLabels:
        assert first.classes is not None and second.classes is not None
        ours, theirs = first.classes.tolist(), second.classes.tolist()
        wrong = np.array([[label != other for other in theirs] for label in ours])
        if ours == theirs and are_one_model(first, second):
            wrong[:] = False  # one model never gives two labels at one point
        return cls(wrong, np.full(rows, NO_LABEL))

    def at(self, rows: Ints | list[int]) -> WrongLabels:
        return WrongLabels(self.wrong, self.spared.take(rows), self.attackers)

    def holds(self, decisions: Sequence[np.ndarray]) -> Bools:
        holds = self.wrong[tuple(decisions)] & (decisions[0] != self.spared)
        return holds if self.attackers is None else holds & self.attackers[self.spared]

    def cases(self, row: int) -> Sequence[Case]:
        return self._cases(self.spared.item(row)).listed

    def groups(self) -> Iterator[Group]:
        for label in sorted(set(self.spared.tolist())):
            yield Group((self.spared == label).nonzero()[0], self._cases(label))

    def _cases(self, spared: int) -> Cases:
        if self.attackers is not None and not self.attackers[spared]:
            return NEVER
        return _label_cases(self.wrong.tobytes(), self.wrong.shape, spared)


@lru_cache
def _every_class(count: int) -> Bools:
    return np.ones(count, dtype=bool)


@lru_cache(1024)
def _label_cases(table: bytes, shape: tuple[int, ...], spared: int) -> Cases:
    """One case for each wrong choice of winners, in which each beats all the other classes.

    With one model it is enough that a rival beats the right classes. The spared one comes first.
    """
    wrong = np.frombuffer(table, dtype=bool).reshape(shape).copy()
    if spared != NO_LABEL:
        wrong[spared] = False
    winners = np.argwhere(wrong).tolist()
    if len(shape) == 1:
        right = sorted(np.flatnonzero(~wrong).tolist(), key=lambda label: label != spared)
        return Cases(tuple(tuple(Wins(0, rival, k) for k in right) for (rival,) in winners))

    @lru_cache(None)
    def victory(model: int, winner: int) -> Case:
        return tuple(Wins(model, winner, k) for k in range(shape[model]) if k != winner)

    return Cases(tuple(sum(map(victory, range(len(shape)), each), ()) for each in winners))


class Outside(NamedTuple):
    """A regressor's output lies outside an interval."""

    limits: Floats  # for each row, the least and the greatest output that is allowed

    @classmethod
    def tolerance(cls, labels: Floats, tolerance: float) -> Outside:
        """Where float64 computes `abs(output - label) > tolerance`."""
        return cls(largest_addend(labels[:, None] * [1, -1], tolerance) * [-1, 1])

    @classmethod
    def everything(cls, rows: int) -> Outside:
        """No output is allowed, so every point is a witness."""
        return cls(np.tile([np.inf, -np.inf], (rows, 1)))

    def at(self, rows: Ints | list[int]) -> Outside:
        return Outside(self.limits.take(rows, axis=0))

    def holds(self, decisions: Sequence[np.ndarray]) -> Bools:
        return (decisions[0] < self.limits[:, 0]) | (decisions[0] > self.limits[:, 1])

    def cases(self, row: int) -> Sequence[Case]:
        low, high = self.limits[row].tolist()
        return (Passes(0, False, low),), (Passes(0, True, high),)

    def groups(self) -> Iterator[Group]:
        yield Group(np.arange(len(self.limits)), FALLS_OR_RISES, self.limits)


FALLS_OR_RISES = Cases(((Passes(0, False),), (Passes(0, True),)))
