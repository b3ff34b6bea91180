"""What each option of an audit costs, beside the plain audit that searches about as much.

Ours is the plain question, and the peer is our own with the option, so the ratio is the option's
price. Each has the least time of three runs. The note counts the vulnerable rows without the option
and with it.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import robustsat as rs
from benchmarks.domains import one_hot_groups
from benchmarks.harness import Bench, Result
from benchmarks.workloads import ADULT_XGB, MAGIC_XGB, Case, Recipe, Workload, cases, learner

WORKLOADS = [
    Workload(ADULT_XGB, 0.002, 10_000),
    Workload(MAGIC_XGB, 0.001, 4000),
    Workload(Recipe("wine", "XGBoost", 50, 4), 0.002, 1400),
]
REPEATS = 3


class Pair(NamedTuple):
    option: str
    plain: Callable[[], Any]
    asked: Callable[[], Any]


def run(bench: Bench) -> Iterator[Result]:
    for workload in WORKLOADS:
        for case in cases(bench, [workload]):
            pairs = [*decisions(case), *attackers(case), *tables(bench, case, workload.recipe)]
            yield from (contest(bench, case, pair) for pair in pairs)


def contest(bench: Bench, case: Case, pair: Pair) -> Result:
    """The sides take turns, so that a slow moment of the machine falls on both."""
    _, plain, asked = pair
    counts = [getattr(job(), "counts", None) for job in (plain, asked)]
    times = [[bench.time(job, bool).seconds for job in (plain, asked)] for _ in range(REPEATS)]
    plain_seconds, seconds = np.min(times, axis=0)
    vulnerable = [f"{count[rs.Verdict.VULNERABLE]:,}" for count in counts if count]
    note = " and ".join(vulnerable) + " vulnerable" if vulnerable else ""
    name = f"{case.name}: {pair.option}"
    return Result(name, plain_seconds, "with it", seconds, len(case.X), note=note, rival=False)


def domain_of(case: Case, **fields: Any) -> rs.Domain:
    return rs.Domain(one_hot=one_hot_groups(case.fitted.columns), **fields)


def decisions(case: Case) -> Iterator[Pair]:
    """Both sides ask the same of the same trees."""
    estimator, model = case.fitted.estimator, case.fitted.model
    threat, first = rs.Linf(case.radius, domain_of(case)), case.y == 0
    audit = partial(rs.audit, threat=threat, y=case.y)
    cut = rs.load(estimator, threshold=0.5)
    yield Pair("cut-off", partial(audit, model, case.X), partial(audit, cut, case.X))

    one_class = partial(audit, model, case.X[first], y=case.y[first])
    yield Pair("`into=`", one_class, partial(one_class, into=1))
    yield Pair("`attackers=`", one_class, partial(audit, model, case.X, attackers=0))

    margins = estimator.get_booster().copy()
    margins.set_param("objective", "reg:squarederror")
    ranges = (partial(rs.output_range, each, case.X, threat) for each in (rs.load(margins), model))
    yield Pair("range of a probability", *ranges)


def attackers(case: Case) -> Iterator[Pair]:
    """The threats of a pair differ, but little."""
    radius, domain, groups = case.radius, domain_of(case), one_hot_groups(case.fitted.columns)
    numbers = [column for column, name in enumerate(case.fitted.columns) if "=" not in name]

    def audit(threat: Any) -> Any:
        return rs.audit(case.fitted.model, case.X, threat, case.y)

    def pair(option: str, plain: Any, asked: Any) -> Pair:
        return Pair(option, partial(audit, plain), partial(audit, asked))

    means = {column: 2 * radius * case.X[:, column].mean() for column in numbers}
    shares = dict.fromkeys(numbers, f"{200 * radius:g}%")
    yield pair("relative radii", rs.Linf(means, domain), rs.Linf(shares, domain))

    budget, weights = rs.L1(radius, domain), dict.fromkeys(numbers, (0.9, 1.1))
    yield pair("weights", budget, rs.L1(radius, domain, weights=weights))
    yield pair("budget & box", budget, budget & rs.Linf(0.8 * radius))

    least_used = min(numbers, key=case.fitted.estimator.feature_importances_.__getitem__)
    loose = rs.Linf(dict.fromkeys(numbers, radius) | {least_used: ">"}, domain)
    yield pair("`optional=`", loose, rs.Linf(radius, domain_of(case, optional=[least_used])))

    if groups:
        free = groups[-1][:1]
        dummies = rs.Linf(radius, rs.Domain(dummies=groups, free=free))
        yield pair("`dummies=`", rs.Linf(radius, domain_of(case, free=free)), dummies)

    yield Pair(
        "`from_data`",
        lambda: audit(rs.Linf(radius, domain_of(case, lower=0, upper=1))),
        lambda: audit(rs.Linf(radius, rs.Domain.from_data(case.X, one_hot=groups))),
    )


def tables(bench: Bench, case: Case, recipe: Recipe) -> Iterator[Pair]:
    """Questions on DataFrames. One target lacks a column, and the other never splits on it."""
    training = bench.dataset(recipe.data).split()[0].head(5000)
    seen, X = (pd.DataFrame(rows, columns=training.columns) for rows in (training.X, case.X))

    def fitted(table: pd.DataFrame, trees: int) -> Any:
        return rs.load(learner(bench, recipe._replace(trees=trees, depth=4)).fit(table, training.y))

    audit = partial(rs.audit, fitted(seen, 50), X, rs.Linf(case.radius, domain_of(case)))
    same = fitted(seen.assign(**{training.columns[1]: 0.0}), 20)
    other = fitted(seen.drop(columns=training.columns[1]).iloc[:, ::-1], 20)
    yield Pair("target with another schema", *(partial(audit, target=c) for c in (same, other)))

    def then(method: Callable[[Any], Any]) -> Any:
        method(done := audit())
        return done

    yield Pair("`to_frame()`", audit, partial(then, rs.Audit.to_frame))
    yield Pair("`attacks()`", audit, partial(then, rs.Audit.attacks))
