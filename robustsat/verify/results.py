"""What the questions return."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.engines.interface import VULNERABLE, Status
from robustsat.errors import InputError, abbreviate
from robustsat.models.probability import thresholds_in_words, thresholds_of
from robustsat.query import ANY_AIM, Aim, Model, shared_columns
from robustsat.query.aim import among
from robustsat.spec.columns import Columns, Rows
from robustsat.spec.dtypes import FLOAT64, in_words
from robustsat.spec.space import Space, moved
from robustsat.spec.threats import Threat
from robustsat.verify.arguments import encode_labels
from robustsat.verify.frames import BeforeAndAfter
from robustsat.verify.screening import count_unseen
from robustsat.verify.tables import GivenTable, pandas

if TYPE_CHECKING:
    from robustsat.proofs import Proof

SHOWN_CHANGES = 8


class Verdict(StrEnum):
    ROBUST = "robust"  # no point of the ball is wrong
    VULNERABLE = "vulnerable"  # the counterexample is
    UNKNOWN = "unknown"  # time ran out

    def __repr__(self) -> str:
        return repr(self.value)


VERDICTS = tuple(Verdict[status.name] for status in Status)  # indexed by Status
Changes = dict[str, tuple[Any, Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """The answer for one point. It is true in an `if` only when the verdict is robust."""

    verdict: Verdict
    counterexample: np.ndarray | None  # in the model's column order, like x
    proof: Proof | None
    x: np.ndarray
    label: Any  # what x was held to; None against a target
    threat: Threat
    space: Space
    thresholds: Mapping[str, float] = field(default_factory=dict, kw_only=True)  # the cut-offs
    aim: Aim = ANY_AIM

    @property
    def columns(self) -> Columns:
        return self.space.columns

    @property
    def unseen(self) -> dict[str, int]:
        """{column name: 1} where x holds a category that the model was not fitted on."""
        return count_unseen(self.columns, self.columns.encode_point(self.x).values)

    @property
    def changes(self) -> Changes:
        """{feature name: (from, to)} for each feature that the counterexample moves."""
        return changes_between(self.columns, self.x, self.counterexample)

    def __bool__(self) -> bool:
        return self.verdict is Verdict.ROBUST

    def __repr__(self) -> str:
        moves = "" if self.counterexample is None else f"; {describe(self.changes)}"
        return f"<Certificate: {self.verdict} under {_asked(self)}{moves}>"


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult:
    """The answers for many rows, which are numbered by position. `Audit` adds the page."""

    model: Model
    threat: Threat
    rows: Rows
    labels: np.ndarray | None  # what each row was held to; None against a target
    status: np.ndarray  # int8 values of Status
    points: np.ndarray  # the counterexamples, one for each of `vulnerable_rows`
    proofs: Mapping[int, Proof] = field(default_factory=dict)
    target: Model | None = None
    tolerance: float | None = None
    aim: Aim = ANY_AIM
    given: GivenTable = field(default_factory=GivenTable, kw_only=True)
    labelled: bool = field(default=False, kw_only=True)  # whether `labels` are the true ones

    @cached_property
    def attacking(self) -> Bools:
        """Which rows may move: all of them, unless `attackers` was given."""
        if self.aim.attackers is None:
            return np.ones(len(self), dtype=bool)
        listed = among(self.aim.attackers, self.model)
        if self.labels is None:
            return listed[self.model.decide(self.rows.values)]
        return listed[encode_labels(self.labels, len(self), self.model)]

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return list(map(VERDICTS.__getitem__, self.status.tolist()))

    @cached_property
    def vulnerable_rows(self) -> Ints:
        return np.flatnonzero(self.status == VULNERABLE)

    @cached_property
    def counterexamples(self) -> dict[int, np.ndarray]:
        return dict(zip(self.vulnerable_rows.tolist(), self.points, strict=True))

    @cached_property
    def columns(self) -> Columns:
        return shared_columns(self.model, self.target)

    @property
    def thresholds(self) -> Mapping[str, float]:
        """The cut-offs that the model and the target were loaded with."""
        return thresholds_of(self.model, self.target)

    @cached_property
    def space(self) -> Space:
        return Space.of(self.threat, self.columns)

    @property
    def unseen(self) -> dict[str, int]:
        """{column name: how many rows hold a category that the model was not fitted on}."""
        return count_unseen(self.columns, self.rows.values)

    @property
    def counts(self) -> dict[Verdict, int]:
        return {v: int(np.count_nonzero(self.status == Status[v.name].value)) for v in Verdict}

    @property
    def robust_accuracy(self) -> tuple[float, float]:
        """The share of robust rows, without and with the unknown ones. No rows give 0."""
        counts, total = self.counts, max(len(self), 1)
        robust = counts[Verdict.ROBUST]
        return robust / total, (robust + counts[Verdict.UNKNOWN]) / total

    def changes(self, row: int) -> Changes:
        """{feature name: (from, to)} for each feature that a row's counterexample moves."""
        return changes_between(self.columns, self.rows.raw[row], self.counterexamples.get(row))

    def to_frame(self) -> Any:
        """A DataFrame under X's index: each row's verdict, label, predictions and changes."""
        verdicts = pandas().Categorical.from_codes(self.status, [v.value for v in VERDICTS])
        return self._table.to_frame(verdict=verdicts)

    def attacks(self) -> Any:
        """The counterexamples of `vulnerable_rows`, as a table like X for the model's `predict`."""
        return self._table.attacks()

    @cached_property
    def _table(self) -> BeforeAndAfter:
        return BeforeAndAfter(
            self.model, self.target, self.columns, self.rows, self.labels,
            self.vulnerable_rows, self.points, self.given,
        )  # fmt: skip

    def __len__(self) -> int:
        return len(self.status)

    def __bool__(self) -> bool:
        """True only when there are rows and all are robust, so that `assert` is a safe gate."""
        return self.robust_accuracy[0] == 1

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in self.counts.items())
        shares = _span(*(f"{share:.1%}" for share in self.robust_accuracy))
        measure = name_of_share(self.labelled, self.target)
        return f"<Audit under {_asked(self)}: {counts}; {measure} {shares}>"


@dataclass(frozen=True, eq=False, repr=False)
class Radius:
    """Bounds on the least radius at which a row is vulnerable; inf if there is none.

    They are equal unless time ran out. `counterexample` lies at the distance `upper`. For many
    rows these are arrays, and a row with no counterexample is all NaN.
    """

    lower: Any
    upper: Any
    counterexample: np.ndarray | None
    norm: str
    aim: Aim = ANY_AIM
    _table: BeforeAndAfter | None = field(default=None, kw_only=True)

    def to_frame(self) -> Any:
        """As for an audit, with `lower` and `upper` in place of the verdict."""
        return self._of_table().to_frame(lower=self.lower, upper=self.upper)

    def attacks(self) -> Any:
        """As for an audit: the counterexamples of the rows that have one."""
        return self._of_table().attacks()

    def _of_table(self) -> BeforeAndAfter:
        if self._table is None:
            raise InputError("got the radius of one point; expected that of a table, such as [x]")
        return self._table

    def robust_accuracy(self, radius: Any) -> tuple[Any, Any]:
        """What `audit` would report at a radius, or at each of an array of radii."""
        radii = np.asarray(radius)
        if radii.dtype.kind not in "iuf" or not (radii >= 0).all():
            raise InputError(f"got the radius {radius!r}; expected numbers that are 0 or more")
        return _share_above(self.lower, radii), _share_above(self.upper, radii)

    def __repr__(self) -> str:
        asked = f"{self.norm}{self.aim.in_words()}"
        if np.ndim(self.lower) == 0:
            return f"<Radius in {asked}: {_span(repr(self.lower), repr(self.upper))}>"
        exact = np.count_nonzero(self.lower == self.upper)
        medians = (f"{np.median(ends):g}" for ends in (self.lower, self.upper))
        median = f"; median {_span(*medians)}" if len(self.lower) else ""
        return f"<Radius in {asked}: {len(self.lower)} rows, {exact} exact{median}>"


@dataclass(frozen=True, eq=False, repr=False)
class OutputRange:
    """The least and greatest output in the ball, and points that attain them.

    If time ran out on an end, that end is infinite and its point is the best that was found.
    For many rows all four are arrays.
    """

    low: Any
    high: Any
    low_point: np.ndarray
    high_point: np.ndarray

    def __repr__(self) -> str:
        if np.ndim(self.low) == 0:
            return f"<OutputRange: {self.low!r} to {self.high!r}>"
        return f"<OutputRange: {len(self.low)} rows>"


def changes_between(columns: Columns, x: np.ndarray, z: np.ndarray | None) -> Changes:
    """The features in which a counterexample differs from its row, both in the user's terms."""
    if z is None:
        return {}
    before, after = columns.encode_point(x).values[0], columns.encode_found(z[None])[0]
    was, now = x.tolist(), z.tolist()
    moves = np.flatnonzero(moved(before, after)).tolist()
    return {columns.name(column): (was[column], now[column]) for column in moves}


def describe(changes: Changes) -> str:
    """Changes on one line, as "feature: from → to"."""
    moves = [f"{name}: {plain(was)} → {plain(now)}" for name, (was, now) in changes.items()]
    if len(moves) > SHOWN_CHANGES:
        moves[SHOWN_CHANGES:] = [f"and {len(moves) - SHOWN_CHANGES} more"]
    return ", ".join(moves) or "wrong as it stands"


def name_of_share(labelled: bool, target: Model | None) -> str:
    """What the share of robust rows is called. Only true labels make it an accuracy."""
    if target is not None:
        return "robust agreement"
    return "robust accuracy" if labelled else "stability"


def plain(value: Any) -> str:
    """A cell as text, with a whole float as an integer."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _asked(result: Certificate | AuditResult) -> str:
    """The threat, with all that it does not show by itself."""
    columns, words = result.columns, result.threat.in_words(result.space.fixed)
    words += thresholds_in_words(result.thresholds)
    words += result.aim.in_words()
    if columns.dtype != FLOAT64:
        words += f", on {in_words(columns.dtype, columns.shown_names)}"
    if result.unseen:
        words += f", with unseen values in {abbreviate(result.unseen, show=str)}"
    return words


def _span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def _share_above(ends: Floats | float, radii: np.ndarray) -> Any:
    ordered = np.sort(np.atleast_1d(ends))
    reached = np.searchsorted(ordered[np.isfinite(ordered)], radii, side="right")
    share = (len(ordered) - reached) / max(len(ordered), 1)
    return share if radii.ndim else float(share)
