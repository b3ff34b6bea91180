"""LightGBM's Booster and its scikit-learn wrappers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import lightgbm
import numpy as np

from robustsat.errors import InputError
from robustsat.models.boosters.common import Predictor, with_live
from robustsat.models.boosters.lightgbm_format import ensemble_from_text
from robustsat.models.ensemble import Ensemble
from robustsat.models.origin import unsupported


def read(model: Any, sparse: bool = False) -> Ensemble:
    """The exact form of a fitted model. It predicts live through a private, one-thread copy."""
    is_bare = isinstance(model, lightgbm.Booster)
    # The text stops at the best iteration, as predict does.
    text = (model if is_bare else _booster_of(model)).model_to_string()
    classifier = None if is_bare else isinstance(model, lightgbm.LGBMClassifier)
    ensemble = ensemble_from_text(text, type(model).__name__, classifier, sparse)
    if classifier:
        if len(model.classes_) != (choices := max(len(ensemble.base), 2)):
            raise unsupported(model, f"it has {len(model.classes_)} labels for {choices} classes")
        ensemble = replace(ensemble, classes=np.array(model.classes_))
    scores: Callable[..., Any] = partial(_copy_from(text).predict, num_threads=1)
    predict = scores if ensemble.classes is None else partial(_labels, scores, ensemble.classes)
    return with_live(ensemble, predict, partial(scores, raw_score=True))


def _booster_of(model: Any) -> lightgbm.Booster:
    if not isinstance(model, lightgbm.LGBMModel):
        raise unsupported(model, "expected LightGBM's Booster or a scikit-learn wrapper of one")
    if not model.__sklearn_is_fitted__():
        raise InputError(f"got an unfitted {type(model).__name__}; expected a fitted one")
    if str(getattr(model, "pred_early_stop", None)).lower() not in ("none", "false", "-"):
        raise unsupported(model, "pred_early_stop makes it skip trees, row by row")
    return model.booster_


def _copy_from(text: str) -> lightgbm.Booster:
    """A booster without the training parameters, which are slow to load and unused by `predict`."""
    trees, end, footer = text.partition("\nend of trees\n")
    return lightgbm.Booster(model_str=trees + end + footer.partition("\nend of parameters\n")[2])


def _labels(scores: Predictor, classes: np.ndarray, X: np.ndarray) -> np.ndarray:
    """LGBMClassifier's way from probabilities to labels."""
    p = scores(X)
    return classes[p.argmax(axis=1) if p.ndim == 2 else (p > 1 - p).astype(np.intp)]
