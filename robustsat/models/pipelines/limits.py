"""The raw numbers that a pipeline takes."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from robustsat.arrays import FLOAT64_MAX
from robustsat.models.pipelines.front import Survey
from robustsat.models.pipelines.wires import Chains, Wire
from robustsat.spec.columns import Columns, Pole


class RawLimits:
    """`finite` has the numbers that stay finite on the way, and end within the model's limits."""

    def __init__(
        self,
        count: int,
        final: list[Wire],
        inner: Columns,
        read: Collection[Wire],
        categorical: Collection[int],
    ) -> None:
        wires, ends = [*final, *read], np.full(len(read), FLOAT64_MAX)
        numeric = np.flatnonzero([wire.source not in categorical for wire in wires])
        self._wires = [wires[k] for k in numeric]
        self._sources = np.array([wire.source for wire in self._wires], dtype=int)
        with np.errstate(over="ignore", under="ignore"):
            too_low = np.nextafter(np.append(inner.lower, -ends), -np.inf)
            cuts = np.append(too_low[numeric], np.append(inner.upper, ends)[numeric])
            pulled = Chains([wire.chain() for wire in wires]).pull_back(np.tile(numeric, 2), cuts)
            self._firsts = np.nextafter(pulled.highest[: len(numeric)], np.inf)
        self.finite = Columns.numeric(count)
        np.maximum.at(self.finite.lower, self._sources, self._firsts)
        np.minimum.at(self.finite.upper, self._sources, pulled.lowest[len(numeric) :])

    def plain_number(self, column: int) -> float:
        """Zero, or else a whole number if that fits, since every type of row can hold those."""
        lower, upper = self.finite.lower.item(column), self.finite.upper.item(column)
        return 0.0 if lower <= 0 <= upper else min(float(np.ceil(lower + 0.5)), upper)

    def accepted(self, survey: Survey) -> tuple[Columns, list[Pole]]:
        """With the numbers that a function turns into NaN, if the rest of the steps take that."""
        columns, followed = Columns.numeric(len(self.finite)), self._followed(survey)
        columns.upper[:] = self.finite.upper
        firsts = dict.fromkeys(followed, -np.inf)
        for wire, first in zip(self._wires, self._firsts.tolist(), strict=True):
            if (start := wire.before_nan()) in firsts:
                firsts[start] = max(firsts[start], first)
            else:
                columns.lower[wire.source] = max(columns.lower[wire.source], first)
        return columns, [Pole(wire.source, followed[wire], firsts[wire]) for wire in followed]

    def _followed(self, survey: Survey) -> dict[Wire, float]:
        """The inputs of functions whose NaN is accepted, with the last raw number that gives it."""
        found = list(dict.fromkeys(filter(None, map(Wire.before_nan, self._wires))))
        edges = np.array([wire.exceptions[-1][2] for wire in found])
        lasts = Chains([w.chain() for w in found]).pull_back(np.arange(len(found)), edges).lowest
        tried: dict[int, list[float]] = {}
        for wire, last in zip(found, lasts.tolist(), strict=True):
            tried.setdefault(wire.source, []).append(last)
        accepted = survey.run(tried, ()).accepted
        return {
            wire: last
            for wire, last in zip(found, lasts.tolist(), strict=True)
            if accepted[wire.source][tried[wire.source].index(last)]
        }
