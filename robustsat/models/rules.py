"""How a model turns its sums of leaves into a prediction, bit for bit.

A rule is a frozen dataclass of plain numbers and strings, because a model's digest covers it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from robustsat.arrays import Floats, Ints


@dataclass(frozen=True)
class Threshold:
    """Two classes and one sum: the second class wins when the sum is strictly above `cut`."""

    cut: float

    def apply(self, sums: Floats) -> Ints:
        return (sums[:, 0] > np.float64(self.cut)).astype(np.intp)


class Vote(ABC):
    """One sum per class. Equal sums favour the earlier class; only rounding blurs the rest."""

    @abstractmethod
    def apply(self, sums: Floats) -> Ints:
        """The position of each row's class."""

    @abstractmethod
    def blur(self, lowest: float, highest: float) -> float:
        """A gap such that a class whose sum trails another's by more is never predicted.

        All sums lie in [lowest, highest].
        """


@dataclass(frozen=True)
class FirstMaximum(Vote):
    """The first largest of the sums, after dividing them by `divisor`."""

    divisor: float = 1.0

    def apply(self, sums: Floats) -> Ints:
        return (sums / self.divisor).argmax(axis=1)

    def blur(self, lowest: float, highest: float) -> float:
        if self.divisor == 1:
            return 0.0
        # Quotients round alike only within two roundings of each other, or when they underflow.
        return max(-lowest, highest) * 2.0**-51 + self.divisor * 2.0**-1073


class Link(ABC):
    """A regressor: one sum, and an output that never falls as the sum rises."""

    @abstractmethod
    def apply(self, sums: Floats) -> Floats:
        """Each row's output as float64. `sums` has one column, in the model's precision."""


@dataclass(frozen=True)
class Mean(Link):
    """The sum divided by `divisor`."""

    divisor: float = 1.0

    def apply(self, sums: Floats) -> Floats:
        return (sums[:, 0] / self.divisor).astype(np.float64)


Rule = Threshold | Vote | Link
