"""LightGBM's Booster and its scikit-learn wrappers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import lightgbm
import numpy as np

from robustsat.errors import InputError, UnsupportedModel
from robustsat.models.boosters import as_codes, require_own_predict
from robustsat.models.ensemble import Ensemble
from robustsat.models.lightgbm_format import ensemble_from_text


def read(model: Any) -> Ensemble:
    """The exact form of a fitted model. It predicts live through a private, one-thread copy."""
    if not isinstance(model, lightgbm.Booster | lightgbm.LGBMModel):
        raise UnsupportedModel(f"{type(model).__name__} is not a LightGBM model")
    is_bare = isinstance(model, lightgbm.Booster)
    require_own_predict(model, "lightgbm.basic" if is_bare else "lightgbm.sklearn")
    # The text stops at the best iteration, as predict does.
    text = (model if is_bare else _booster_of(model)).model_to_string()
    classifier = None if is_bare else isinstance(model, lightgbm.LGBMClassifier)
    ensemble = ensemble_from_text(text, type(model).__name__, classifier)
    if classifier:
        ensemble = _relabelled(ensemble, np.array(model.classes_))
    booster, categories = lightgbm.Booster(model_str=text), ensemble.columns.categories

    def predict(rows: np.ndarray) -> np.ndarray:
        scores = booster.predict(as_codes(rows, categories), num_threads=1)
        if ensemble.classes is None:
            return scores
        chosen = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 1 - scores).astype(int)
        return ensemble.classes[chosen]

    return replace(ensemble, live_predict=predict)


def _booster_of(model: Any) -> lightgbm.Booster:
    name = type(model).__name__
    if not model.__sklearn_is_fitted__():
        raise InputError(f"got an unfitted {name}; expected a fitted one")
    if str(model.get_params().get("pred_early_stop", False)).lower() not in ("false", "-", "none"):
        raise UnsupportedModel(f"{name} with pred_early_stop skips trees row by row")
    return model.booster_


def _relabelled(ensemble: Ensemble, classes: np.ndarray) -> Ensemble:
    expected = max(len(ensemble.base), 2)
    if len(classes) != expected:
        raise UnsupportedModel(
            f"this {ensemble.source} chooses among {expected} classes but has {len(classes)} labels"
        )
    return replace(ensemble, classes=classes)
