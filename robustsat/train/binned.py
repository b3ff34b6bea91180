"""The training rows in the form that growing reads."""

from typing import NamedTuple

import numpy as np

from robustsat.arrays import Ints
from robustsat.jit import kernel
from robustsat.train.attack import Attack
from robustsat.train.bins import Bins, sort_into_bins
from robustsat.train.screen import find_clearances
from robustsat.train.tally import Tally, add_up


class Binned(NamedTuple):
    bins: Bins
    labels: Ints  # of the same type as a column of bins
    clearances: Ints

    @classmethod
    def of(cls, X: np.ndarray, labels: Ints, attack: Attack) -> "Binned":
        bins = sort_into_bins(X, labels)
        return cls(bins, labels.astype(bins.of_row.dtype), find_clearances(bins, attack))

    def only(self, rows: Ints, weights: Ints, tally: Tally) -> "Binned":
        """These rows, numbered from 0, and the bins that hold them, in the same order."""
        of_row, start, contents = self.bins
        few = np.empty((len(of_row), len(rows)), of_row.dtype)
        bins = Bins(few, np.zeros_like(start), np.empty(few.size, contents.dtype))
        _keep_bins(self.bins, rows, weights, tally, bins)
        return Binned(bins, self.labels.take(rows), self.clearances.take(rows, axis=1))


@kernel
def _keep_bins(bins: Bins, rows: Ints, weights: Ints, tally: Tally, kept: Bins) -> None:
    for feature in range(len(bins.of_row)):
        contents = bins.contents[bins.start[feature] : bins.start[feature + 1]]
        count = add_up(bins.of_row[feature], len(contents), rows, weights, tally)
        kept.start[feature + 1] = kept.start[feature] + count
        own = kept.contents[kept.start[feature] :]
        for entry in range(count):
            own[entry] = contents[tally.occupied[entry]]
        for entry in range(count):
            tally.entry[tally.occupied[entry]] = entry
        for i in range(len(rows)):
            kept.of_row[feature, i] = tally.entry[tally.of_row[i]]
