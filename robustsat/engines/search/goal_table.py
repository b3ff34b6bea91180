"""The goals of a group of cases, laid out for the kernel."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustsat.arrays import Ints
from robustsat.engines.search.forest import Records, record
from robustsat.engines.search.kernel import JOB, GoalArrays
from robustsat.models.goals import NO_SUM, FixedPoint, Margin
from robustsat.query.violations import Cases

_MARGIN = record(**dict.fromkeys(Margin._fields, "i8"))


class GoalTable(NamedTuple):
    arrays: GoalArrays
    jobs: Records  # one for each case, still without its row

    def jobs_for(self, rows: Ints) -> Records:
        """Every case for each of these rows, as a matrix."""
        jobs = self.jobs[None].repeat(len(rows), axis=0)
        jobs["row"] = rows[:, None]
        return jobs

    @property
    def nbytes(self) -> int:
        return self.jobs.nbytes + sum(np.asarray(array).nbytes for array in self.arrays)


def make_table(cases: Cases, fixed_points: list[FixedPoint], trees: int) -> GoalTable:
    """Its size does not depend on that of the trees. The models' sums are numbered together."""
    events, goals, ends = cases.numbered
    margins = np.array([event.margin(fixed_points[event.model]) for event in events], _MARGIN)
    first_sums = np.cumsum([0, *(len(each.model.base) for each in fixed_points)])
    shifts = first_sums[[event.model for event in events]]
    for sums in (margins["plus"], margins["minus"]):
        sums += shifts * (sums != NO_SUM)

    jobs, roots = np.zeros(len(ends), JOB), list[Ints]([np.arange(trees)])
    jobs["case"], jobs["end_goal"], jobs["end_root"] = np.arange(len(ends)), ends, trees
    jobs["first_goal"][1:] = ends[:-1]
    leading = margins[goals[jobs["first_goal"]]]
    jobs["need"], jobs["band"] = leading["need"], leading["sure"] - leading["need"]
    # Where trees feed different sums, a lone goal of one model has no use for most of them.
    if len(fixed_points) == 1 and (fixed_point := fixed_points[0]).model.output.any():
        lone = np.flatnonzero(ends == jobs["first_goal"] + 1)
        owns = [fixed_point.trees_of(*pair) for pair in leading[["plus", "minus"]][lone].tolist()]
        roots += [own for own in owns if len(own) < trees]
        lone, bounds = lone[[len(own) < trees for own in owns]], np.cumsum(list(map(len, roots)))
        jobs["first_root"][lone], jobs["end_root"][lone] = bounds[:-1], bounds[1:]
    return GoalTable(GoalArrays(margins, goals, np.concatenate(roots), trees), jobs)
