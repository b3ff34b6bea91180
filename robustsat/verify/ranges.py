"""How low and how high can a regressor's output, or a classifier's probability, go?"""

from __future__ import annotations

from typing import Any

import numpy as np

from robustsat.engines.interface import Limits
from robustsat.models import load
from robustsat.models.probability import probability_of
from robustsat.query import Extreme, Outside
from robustsat.spec.columns import Rows
from robustsat.spec.threats import Threat
from robustsat.verify.arguments import checked_timeout, is_table
from robustsat.verify.results import OutputRange
from robustsat.verify.verifier import Question, Verifier
from robustsat.verify.workers import Workers


def output_range(
    regressor: Any,
    x: Any,
    threat: Threat,
    timeout: float | None = None,
    *,
    label: Any = None,
    engine: str = "auto",
    n_jobs: int | None = None,
    client: Any = None,
) -> OutputRange:
    """The least and greatest output in the ball around one row, or around each row of a table.

    A classifier's output is its `predict_proba` for `label`: by default, the second of two classes.
    `timeout` is seconds for each row, which its ends share. The rest is as for `audit`.
    """
    model = load(regressor)
    just_loaded = model is not regressor
    if model.classes is not None or label is not None:
        model = probability_of(model, label)
    verifier = Verifier.of(model, threat, None, engine)
    seconds = checked_timeout(timeout)
    many, verifier = is_table(x), verifier.for_rows(x)
    rows = verifier.accept(x) if many else verifier.columns.encode_point(x)
    # Each row is asked twice: for its least output, and then for its greatest.
    points = verifier.space.encode(rows.values).repeat(2, axis=0)
    rising = np.arange(len(points)) % 2 == 1
    question = Question(points, Outside.everything(len(points)), Extreme(rising))
    with Workers(verifier, n_jobs, client) as workers:
        settled, is_shown = np.zeros(len(points), dtype=bool), not isinstance(x, Rows)
        found = workers.gather(question, settled, Limits(seconds / 2), is_shown)
    assert found.bounds is not None
    lower, upper = found.bounds.T
    bound, outputs = np.where(rising, -1, 1) * np.array(
        [np.where(lower == upper, lower, -np.inf), upper]
    )
    decoded = verifier.decode(found.witnesses, rows, np.arange(len(points)) // 2)
    if many or just_loaded:
        verifier.replay_outputs(decoded, outputs)
    if many:
        return OutputRange(bound[0::2], bound[1::2], decoded[0::2], decoded[1::2])
    return OutputRange(*bound.tolist(), *decoded)
