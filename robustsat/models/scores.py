"""The one number that a property compares: a model's score, as a regressor."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from robustsat.errors import InputError, UnsupportedModel, abbreviate
from robustsat.models.ensemble import Ensemble
from robustsat.models.probability import as_read, probability_of, with_threshold
from robustsat.models.restate import Restated
from robustsat.models.rules import Link, Mean, Negated, Vote


def score_of(model: Ensemble, label: Any = None) -> Ensemble:
    """A regressor's output, a forest's probability or a two-class booster's margin.

    `label` is the class that it speaks for: by default, the second of two.
    """
    if model.classes is None and label is None:
        return model
    if isinstance(model, Restated):  # it has the nodes of the model that was loaded
        own = score_of(model.own, label)
        return replace(model, values=own.values, base=own.base, rule=own.rule, classes=None)
    original = as_read(model).for_rows(model.columns.dtype)
    if isinstance(original.rule, Vote) and original.probability is None:
        raise UnsupportedModel(
            f"{model.source} has a sum for each class, and so no score of one class alone; "
            "expected a property of the label"
        )
    if not original.has_score:
        raise UnsupportedModel(
            f"cannot reproduce the scores of this {model.source} to the last bit; "
            "expected a property of the label"
        )
    if model.classes is None or _scores_by_probability(original):
        return probability_of(model, label)
    if label is not None and label not in (labels := model.classes.tolist()):
        raise InputError(f"got label={label!r:.60}; expected one of {abbreviate(labels)}")
    link = original.probability.margin() if original.probability else Mean()
    score = original.view(rule=link, classes=None, probability=None, live=None)
    if label is None or label == model.classes[1]:
        return score
    return replace(score, values=0 - score.values, base=0 - score.base, rule=Negated(link))


def kind_of_score(model: Any) -> str:
    """What the score of a classifier or a concept is called."""
    if not isinstance(model, Ensemble):
        return "indicator"
    original = as_read(model.own if isinstance(model, Restated) else model)
    return "probability" if _scores_by_probability(original) else "margin"


def _scores_by_probability(model: Ensemble) -> bool:
    link = model.probability
    return isinstance(model.rule, Vote) or (link is not None and link.margin() is link)


def require_line(score: Ensemble, what: str) -> None:
    assert isinstance(score.rule, Link)
    if score.rule.line() is None:
        raise UnsupportedModel(
            f"cannot bound {what} of {score.source}: its score is not linear in the sum of its "
            "trees; expected a property of the label, or monotonicity with no tolerance"
        )


def at_both_ends(model: Ensemble, low: float, high: float) -> tuple[Ensemble, Ensemble]:
    """Classifiers by whether the probability is above `low`, and whether it is at least `high`."""
    reaches_high = with_threshold(model, high)
    link = as_read(model).probability
    assert link is not None
    kind = link.output_type(model.base.dtype).type
    if (above := float(np.nextafter(kind(low), kind(2)))) > kind(high):
        raise InputError(f"got between={low, high}, which {kind.__name__} cannot tell apart")
    return with_threshold(model, above), reaches_high
