"""One tree model audited against another, against a MILP that holds both.

Is there a point of the ball where the model differs from the target c?
"""

from collections.abc import Iterator

import robustsat as rs
from benchmarks.contest import audit_contest
from benchmarks.harness import Bench, Result
from benchmarks.peers import Peer, milp
from benchmarks.workloads import Case, Fitted, Recipe, Workload, cases, fit
from robustsat.spec.threats import Threat

LIMIT = 1.0
PAIRS = [
    (rs.Linf, Workload(Recipe("diabetes", "forest", 10, 4), 0.02, 100), ("XGBoost", 10, 3)),
    (rs.Linf, Workload(Recipe("magic", "forest", 50, 6), 0.01, 50), ("XGBoost", 50, 4)),
    (rs.Linf, Workload(Recipe("magic", "XGBoost", 100, 6), 0.01, 20), ("XGBoost", 200, 6)),
    (rs.Hamming, Workload(Recipe("kr-vs-kp", "XGBoost", 5, 5), 1, 50), ("XGBoost", 20, 4)),
    (rs.Hamming, Workload(Recipe("splice", "XGBoost", 20, 4), 1, 30), ("XGBoost", 40, 4)),
]


def run(bench: Bench) -> Iterator[Result]:
    for ball, workload, other in PAIRS:
        recipe = Recipe(workload.recipe.data, *other)
        for case in cases(bench, [workload], prefix=f"{ball.__name__}, c = {recipe.describe()}: "):
            target, threat = fit(bench, recipe), ball(case.radius)
            yield audit_contest(bench, case, threat, pair_peer(bench, case, target, threat), target)


def pair_peer(bench: Bench, case: Case, target: Fitted, threat: Threat) -> Peer:
    program = milp.Program([case.fitted.model, target.model], bench.clock)
    return Peer(milp.NAME, lambda x, _, deadline: program.compare(x, threat, deadline), LIMIT)
