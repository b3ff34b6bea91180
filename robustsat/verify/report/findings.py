"""What the page shows, gathered in memory that does not grow with the table."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from robustsat.arrays import Bools, Ints
from robustsat.engines.interface import ROBUST
from robustsat.errors import InputError, LimitExceeded
from robustsat.verify.arguments import encode_labels
from robustsat.verify.report.gates import Figures
from robustsat.verify.report.tally import Subject, Tally
from robustsat.verify.results import AuditResult

SAMPLE_ROWS = 500
MOST_GROUPS = 1000
_FATES = 4
_ROBUST, _OPEN, _ATTACKED, _WRONG = range(_FATES)  # as in `Figures`


class Sample(NamedTuple):
    rows: Ints
    X: np.ndarray
    labels: np.ndarray  # as `decide` gives them; against a target, the target's
    status: np.ndarray


class Findings:
    """`by` names the column whose groups are each gated. With `by_class`, that is the label."""

    def __init__(self, subject: Subject, by: str | None = None, by_class: bool = False) -> None:
        self.subject, self.by, self.by_class = subject, by, by_class
        self.tally = Tally(subject)
        self.judge = subject.target or subject.model  # whose classes the labels are
        self._labels = [] if self.judge.classes is None else self.judge.classes.tolist()
        if by_class and not self._labels:
            raise InputError("got a gate for each class of a regressor; expected a classifier")
        self.moves_by_feature = np.zeros(len(subject.names), np.int64)
        self.sample: Sample | None = None
        self._class_fates: Ints = np.zeros((len(self._labels), _FATES), np.int64)
        self._groups: dict[str, int] = {}  # their positions in the next two
        self._group_fates: Ints = np.zeros((0, _FATES), np.int64)
        self._group_labels: Ints = np.zeros((0, len(self._labels)), np.int64)

    def add(
        self, audit: AuditResult, rows: Ints, ids: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> None:  # fmt: skip
        """Count the rows at these positions. `ids` and `groups` hold a text for each of them."""
        members = self._positions(groups) if self.by is not None and not self.by_class else None
        if audit.labels is None:
            labels = self.judge.decide(audit.rows.values)
        else:
            labels = encode_labels(audit.labels, len(audit), self.judge)
        moves = self.tally.add(audit, rows, ids)
        self.moves_by_feature += moves.sum(axis=0)
        fates = np.where(audit.status == ROBUST, _ROBUST, _OPEN)
        fates[audit.vulnerable_rows] = np.where(moves.any(axis=1), _ATTACKED, _WRONG)
        if self._labels:
            self._class_fates = _counted(self._class_fates, labels, fates)
        if members is not None:
            self._group_fates = _counted(self._group_fates, members, fates)
            if self._labels:
                self._group_labels = _counted(self._group_labels, members, labels)
        sample = _thinned(Sample(rows, audit.rows.raw, labels, audit.status))
        if self.sample is not None:
            sample = _thinned(Sample(*map(np.concatenate, zip(self.sample, sample, strict=True))))
        self.sample = sample

    def total(self) -> Figures:
        tally, (robust, vulnerable, unknown) = self.tally, self.tally.counts
        fates = [robust, unknown + tally.pending, vulnerable - tally.already_wrong]
        hits = self._class_fates.sum(axis=1)[self._right].sum()
        return self._figures(np.array([*fates, tally.already_wrong]), hits)

    def classes(self) -> dict[Any, Figures]:
        """For every class of the model, in its order."""
        hits = self._class_fates.sum(axis=1) * self._right
        figures = map(self._figures, self._class_fates, hits)
        return dict(zip(self._labels, figures, strict=True))

    def groups(self) -> dict[Any, Figures]:
        """For each group that is gated: the classes, or the texts of `by` in sorted order."""
        if self.by_class:
            return self.classes()
        right = self._right
        return {
            name: self._figures(
                self._group_fates[at], self._group_labels[at, right].sum() if self._labels else 0
            )
            for name, at in sorted(self._groups.items())
        }

    @property
    def constant_label(self) -> Any:
        """What the best constant classifier predicts, or None where it sets no standard.

        No attack moves it, so it scores the share of the commonest label, whoever attacks. A label
        outside `into` is never wrong, and scores 100%. The same classifier serves every group.
        """
        return self._labels[self._constant] if self._has_constant else None

    @property
    def _has_constant(self) -> bool:
        tally = self.tally
        return bool(self.subject.labelled and self._labels and tally.rows and not tally.pending)

    @property
    def _harmless(self) -> Bools:
        into = self.subject.aim.into
        return np.array([into is not None and label not in into for label in self._labels], bool)

    @property
    def _constant(self) -> int:
        return int(
            np.argmax(self._class_fates.sum(axis=1) + self._harmless * (self.tally.rows + 1))
        )

    @property
    def _right(self) -> Bools:
        """The classes on whose rows the constant classifier is not wrong."""
        if not self._labels or self._harmless.any():
            return np.ones(len(self._labels), bool)
        return np.arange(len(self._labels)) == self._constant

    def _figures(self, fates: Ints, hits: int) -> Figures:
        rows = int(fates.sum())
        robust, unknown, attacked, wrong = fates.tolist()
        constant = int(hits) / rows if rows and self._has_constant else None
        return Figures(robust, unknown, attacked, wrong, constant)

    def _positions(self, groups: np.ndarray | None) -> Ints:
        if groups is None:
            raise InputError(f"got no groups; expected each row's value of {self.by}")
        texts = groups.tolist()
        new = [text for text in dict.fromkeys(texts) if text not in self._groups]
        if len(self._groups) + len(new) > MOST_GROUPS:
            raise LimitExceeded(
                f"got more than {MOST_GROUPS:,} different values in {self.by}; "
                f"expected a column with at most {MOST_GROUPS:,} groups"
            )
        self._groups |= {text: at for at, text in enumerate(new, len(self._groups))}
        return np.fromiter(map(self._groups.__getitem__, texts), np.intp, len(texts))


def _counted(counts: Ints, rows: Ints, columns: Ints) -> Ints:
    """The counts with one more in each of these cells, and with further rows where needed."""
    counts = np.pad(counts, ((0, max(int(rows.max(initial=-1)) + 1 - len(counts), 0)), (0, 0)))
    cells = rows.astype(np.intp) * counts.shape[1] + columns
    return counts + np.bincount(cells, minlength=counts.size).reshape(counts.shape)


def _thinned(sample: Sample) -> Sample:
    """The rows whose positions hash lowest: a fair sample, however the table was cut up."""
    keys = sample.rows.astype(np.uint64)
    for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
        keys = (keys + np.uint64(1)) * np.uint64(multiplier)
        keys ^= keys >> np.uint64(31)
    kept = (
        np.argpartition(keys, SAMPLE_ROWS)[:SAMPLE_ROWS]
        if len(keys) > SAMPLE_ROWS
        else np.arange(len(keys))
    )
    kept = kept[np.argsort(keys[kept])]
    return Sample(*(array[kept] for array in sample))
