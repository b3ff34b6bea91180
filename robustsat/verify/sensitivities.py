"""How much can some features alone change the score?"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.engines.interface import ROBUST, VULNERABLE, Deadline, Limits, OutOfTime
from robustsat.models import Ensemble
from robustsat.models.scores import require_line
from robustsat.query import Extreme, Outside
from robustsat.query.assertion import Assertion
from robustsat.query.obligations import GapObligation, Obligation
from robustsat.spec.domain import Domain
from robustsat.spec.properties import Independent
from robustsat.verify.arguments import checked_timeout
from robustsat.verify.confirm import outcomes_at
from robustsat.verify.explain_minimal import count_splits
from robustsat.verify.pairs import retreat
from robustsat.verify.progress import Progress
from robustsat.verify.prover import Prover, rows_at
from robustsat.verify.rulings import Sensitivities, Sensitivity

SHARE_FOR_MAXIMUM = 0.85  # of the time; the rest lowers the bound if that was not enough
PROBES = 4


class _Measure(NamedTuple):
    lower: float
    upper: float
    is_exact: bool
    pair: Floats  # the best one, encoded
    outcomes: np.ndarray


def sensitivity(
    model: Any,
    feature: Any = None,
    domain: Domain | None = None,
    timeout: float | None = None,
    *,
    label: Any = None,
    engine: str = "auto",
) -> Any:
    """The largest change in the score between two records that differ only in one feature.

    A list of features varies together. With none, this gives `Sensitivities`: each feature's own,
    the largest first. `timeout` is seconds for each. The rest is as for `prove`.

    >>> from sklearn.tree import DecisionTreeRegressor
    >>> model = DecisionTreeRegressor().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 2, 7])
    >>> [(each.feature, each.lower) for each in sensitivity(model)]
    [('x0', 6.0), ('x1', 5.0)]
    """
    stated = Independent(0 if feature is None else feature, tolerance=0, label=label)
    assertion = Assertion(model, stated, domain).for_rows(None)
    features = _each_feature(assertion) if feature is None else [feature]
    is_read = count_splits(assertion.model, assertion.space) > 0
    measures, keys = dict[bytes, _Measure](), []
    with Progress(len(features)) as progress:
        prover = Prover(assertion, engine, Limits(checked_timeout(timeout), pulse=progress.pulse))
        for each in features:
            obligation = assertion.independent(replace(stated, features=each))
            varying = obligation.twins.varying
            keys.append(key := varying[is_read[varying]].tobytes())  # unread features are all alike
            if key not in measures:
                measures[key] = _measure(prover, assertion, obligation)
            progress.done += 1
    # All at once, since a library's `predict` costs far more than most searches.
    decoded = prover.replayed(np.concatenate([measure.pair for measure in measures.values()]))
    records, found = dict(zip(measures, np.split(decoded, len(measures)), strict=True)), []
    for each, key in zip(features, keys, strict=True):
        lower, upper, is_exact, _, outcomes = measures[key]
        shown = records[key].copy(), outcomes.copy()
        found.append(Sensitivity(each, assertion, lower, upper, is_exact, *shown))
    return Sensitivities.ranked(found) if feature is None else found[0]


def _each_feature(assertion: Assertion) -> list[Any]:
    """A group counts once, as the list of its columns."""
    columns, features = assertion.columns, {}
    for column in range(len(columns)):
        if not columns.ignores(column):
            features[column] = [columns.name(column)]
    for members, _, _ in assertion.space.choices:
        features[members[0]] = [features.pop(member)[0] for member in members]
    return [names if names[1:] else names[0] for _, names in sorted(features.items())]


def _measure(prover: Prover, assertion: Assertion, obligation: Obligation) -> _Measure:
    lower, upper, is_exact, cells = _bounds(prover, obligation)
    pair = rows_at(obligation, cells)
    return _Measure(lower, upper, is_exact, pair, outcomes_at(assertion, obligation, pair))


def _bounds(prover: Prover, obligation: Obligation) -> tuple[float, float, bool, Ints]:
    """Also whether the search finished, and the best pair."""
    if not isinstance(obligation, GapObligation):  # a concept's score changes by 1, or not at all
        finding = prover.settle(obligation)
        if finding.violation is None:
            return 0.0, float(not finding.holds), finding.holds, obligation.centre
        return 1.0, 1.0, True, retreat(obligation, finding.violation, obligation.centre)
    require_line(cast(Ensemble, obligation.models[0]), "the sensitivity")
    cells, upper, is_exact = _maximise(prover, obligation)
    lower = obligation.gaps(cells[None]).item()
    if lower > 0:
        attained = replace(obligation, limit=math.nextafter(lower, 0))
        cells = retreat(attained, cells, obligation.centre)
    else:
        cells = obligation.centre
    return obligation.gaps(cells[None]).item(), upper, is_exact, cells


def _maximise(prover: Prover, obligation: GapObligation) -> tuple[Ints, float, bool]:
    """The pair whose leaves differ the most, a bound on every real gap, and if that was found."""
    deadline, (gap, error) = prover.start(obligation), obligation.estimate()
    if not gap.values.any():
        return obligation.centre, 0.0, True
    query = obligation.query((gap,), Outside.everything(1))
    results = prover.solve(
        query._replace(objective=Extreme(np.array([True]))), deadline, SHARE_FOR_MAXIMUM
    )
    assert results.bounds is not None
    best, (upper, lower) = results.witnesses[0], -results.bounds[0]
    is_exact = bool(lower == upper)
    if not is_exact:
        upper = min(upper, np.maximum.reduceat(gap.values[:, 0], gap.trees.roots).sum() + error)
        best, upper = _tighten(prover, obligation, gap, best, upper, deadline)
    return obligation.cells_of(best), math.nextafter(upper + error, math.inf), is_exact


def _tighten(
    prover: Prover, obligation: Obligation, gap: Ensemble, best: np.ndarray, upper: float,
    deadline: Deadline,
) -> tuple[np.ndarray, float]:  # fmt: skip
    """Bisect between the best pair and the bound. A limit that is too hard counts as a low one."""
    low = gap.decide(best[None]).item()
    with suppress(OutOfTime):
        for left in range(PROBES, 0, -1):
            limit = low + (upper - low) / 3
            query = obligation.query((gap,), Outside(np.array([[-np.inf, limit]])))
            results = prover.solve(query, deadline, 1 / left)
            if results.status[0] == VULNERABLE:
                best = results.witnesses[0]
            low, upper = (low, limit) if results.status[0] == ROBUST else (limit, upper)
            deadline.check()
    return best, upper
