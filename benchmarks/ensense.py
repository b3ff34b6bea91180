"""Every feature of the four models published with Ensense (ICLR 2026), over the whole domain.

The domain is all values that the models accept, missing ones included, and a feature has 10 s. A
name gives the data, the trees and their depth. A time is for all the features. The Ensense paper
allows an hour for each question.
"""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import robustsat as rs
from benchmarks.harness import Bench, Result
from benchmarks.tables import duration

MODELS = ["adult_t200_d5", "adult_t500_d6", "churn_t300_d6", "german_credit_t800_d6"]
BETWEEN = (0.2, 0.8)
LIMIT = 10.0
HASTY = 0.1

# Whether the question was settled for one feature, and what was found.
Question = Callable[[rs.Ensemble, str, float], tuple[bool, str]]


def swing(model: rs.Ensemble, feature: str, limit: float) -> tuple[bool, str]:
    verdict = rs.prove(model, rs.Independent(feature, between=BETWEEN), timeout=limit).verdict
    return verdict != "unknown", verdict


def largest_change(model: rs.Ensemble, feature: str, limit: float) -> tuple[bool, str]:
    found = rs.sensitivity(model, feature, timeout=limit)
    return found.is_exact, f"{found.lower:.3g} to {found.upper:.3g}"


QUESTIONS: dict[str, Question] = {"from 0.2 to 0.8": swing, "largest change": largest_change}


def run(bench: Bench) -> Iterator[Result]:
    if not bench.data:
        return
    for group, question in QUESTIONS.items():
        for name in MODELS:
            if bench.wants(workload := f"{name}, {group}"):
                model = rs.load(bench.data / "ensense" / f"{name}.json.gz")
                yield every_feature(bench, model, question, workload, group)


def every_feature(
    bench: Bench, model: rs.Ensemble, question: Question, workload: str, group: str
) -> Result:
    features = model.columns.shown_names[: 2 if bench.quick else None]
    limit = HASTY if bench.quick else LIMIT
    question(model, features[0], HASTY)
    times, unsolved = [], []
    for feature in features:
        seconds, (solved, found) = bench.time(partial(question, model, feature, limit), bool)
        times.append(seconds)
        if not solved:
            unsolved.append(f"{feature} ({found})")
    note = (
        f"{len(times) - len(unsolved)} of {len(times)} features; median {duration(median(times))}"
    )
    if unsolved:
        note += f"; open: {', '.join(unsolved)}"
    return Result(workload, sum(times), unsolved=len(unsolved), note=note, group=group)
