"""The counts and the few counterexamples that every report starts from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from robustsat.arrays import Bools, Ints
from robustsat.engines.interface import Status
from robustsat.errors import abbreviate
from robustsat.models.probability import thresholds_in_words, thresholds_of
from robustsat.query import ANY_AIM, Aim, Model, shared_columns
from robustsat.spec.dtypes import FLOAT64, in_words
from robustsat.spec.space import Space, moved
from robustsat.spec.threats import Threat
from robustsat.verify.report.gates import percent_span
from robustsat.verify.results import AuditResult, Changes, describe, name_of_share

KEPT_EXAMPLES = 8
PRINTED_EXAMPLES = 3


class Subject(NamedTuple):
    """What was audited."""

    model: Model
    threat: Threat
    names: list[str]
    target: Model | None = None
    tolerance: float | None = None
    labelled: bool = False  # whether true labels were given
    model_name: str | None = None
    table_name: str | None = None
    aim: Aim = ANY_AIM
    target_name: str | None = None
    omitted: Mapping[str, Any] | None = None  # by the model's file, and stated by the user

    @property
    def measure(self) -> str:
        return name_of_share(self.labelled, self.target)

    @property
    def space(self) -> Space:
        return Space.of(self.threat, shared_columns(self.model, self.target))

    @property
    def fixed(self) -> list[str]:
        """The columns that stay put because they are categories."""
        space = self.space
        return [self.names[space.columns.position(name)] for name in space.fixed]

    @property
    def row_type(self) -> str:
        return in_words(self.space.columns.dtype, self.names)


class Counts(NamedTuple):
    robust: int
    vulnerable: int
    unknown: int

    @classmethod
    def of(cls, by_status: Ints) -> Counts:
        return cls(*(int(by_status[Status[name.upper()]]) for name in cls._fields))


class Example(NamedTuple):
    row: int
    changes: Changes
    x: np.ndarray
    counterexample: np.ndarray
    id: str | None = None

    @property
    def name(self) -> str:
        return f"id {self.id}" if self.id else f"row {self.row}"


class Tally:
    """Takes an audit in parts, in the order of its rows, and keeps a fixed amount of it."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.pending = 0  # rows that an interrupted audit never decided
        self.already_wrong = 0
        self.examples: list[Example] = []  # the first of those that change the fewest features
        self._by_status = np.zeros(len(Status), np.int64)
        self._unseen: Counter[int] = Counter()

    def add(self, audit: AuditResult, rows: Ints, ids: np.ndarray | None = None) -> Bools:
        """Count the rows at these positions. Returns which features each counterexample moves."""
        vulnerable = audit.vulnerable_rows
        moves = moved(audit.rows.values[vulnerable], audit.columns.encode_found(audit.points))
        sizes = moves.sum(axis=1)
        attacked = np.flatnonzero(sizes)
        self._by_status += np.bincount(audit.status, minlength=len(Status))
        for name, count in audit.unseen.items():
            self._unseen[audit.columns.position(name)] += count
        self.already_wrong += len(vulnerable) - len(attacked)
        for rank in attacked[np.argsort(sizes[attacked], kind="stable")[:KEPT_EXAMPLES]]:
            x, z = audit.rows.raw[vulnerable[rank]].copy(), audit.points[rank].copy()
            pairs = zip(self.subject.names, x.tolist(), z.tolist(), moves[rank], strict=True)
            changes = {name: (was, now) for name, was, now, moving in pairs if moving}
            row, own_id = (
                int(rows[vulnerable[rank]]),
                None if ids is None else ids[vulnerable[rank]],
            )
            self.examples.append(Example(row, changes, x, z, own_id))
        self.examples.sort(key=lambda example: (len(example.changes), example.row))
        del self.examples[KEPT_EXAMPLES:]
        return moves

    @property
    def unseen(self) -> dict[str, int]:
        """How many rows have a category that the model was not fitted on, by column."""
        return {self.subject.names[column]: n for column, n in sorted(self._unseen.items())}

    @property
    def counts(self) -> Counts:
        return Counts.of(self._by_status)

    @property
    def rows(self) -> int:
        return sum(self.counts) + self.pending

    @property
    def robust_accuracy(self) -> tuple[float, float]:
        robust, vulnerable, _ = self.counts
        return robust / max(self.rows, 1), (self.rows - vulnerable) / max(self.rows, 1)

    def lines(self, at_least: float | None = None) -> list[str]:
        """With a gate, the share gets the digits that show on which side of it it lies."""
        counts = [f"{count:,} {name}" for name, count in self.counts._asdict().items()]
        if self.already_wrong:
            counts[1] += f" ({self.already_wrong:,} with no attack)"
        if self.pending:
            counts.append(f"{self.pending:,} not reached")
        examples = self.examples[:PRINTED_EXAMPLES]
        return [
            f"{self.rows:,} rows: {', '.join(counts)}",
            f"{self.subject.measure.capitalize()}: {percent_span(*self.robust_accuracy, at_least)}",
            *(f"  {example.name}: {describe(example.changes)}" for example in examples),
            *remarks(self.subject, self.unseen),
        ]


def remarks(subject: Subject, unseen: Mapping[str, int]) -> list[str]:
    """What a reader could not tell from the threat and the verdicts."""
    lines, (into, attackers) = [], subject.aim
    if thresholds := thresholds_of(subject.model, subject.target):
        lines.append(f"The verdicts are about the model{thresholds_in_words(thresholds)}")
    if into:
        lines.append(f"Only these predictions count as wrong: {abbreviate(into, len(into))}")
    if attackers:
        lines.append(f"Only rows of these classes move: {abbreviate(attackers, len(attackers))}")
    if fixed := subject.fixed:
        lines.append(fixed_in_words(fixed))
    if unseen:
        lines.append(unseen_in_words(unseen))
    if subject.space.columns.dtype != FLOAT64:
        lines.append(f"The verdicts are about {subject.row_type}")
    return lines


def fixed_in_words(fixed: list[str]) -> str:
    return f"Fixed, because they are categories: {', '.join(fixed)}"


def unseen_in_words(unseen: Mapping[str, int]) -> str:
    counts = (f"{count:,} in {name}" for name, count in unseen.items())
    return f"Categories that the model was not fitted on: {', '.join(counts)}"
