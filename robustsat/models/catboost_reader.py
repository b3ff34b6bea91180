"""CatBoost's estimators."""

from __future__ import annotations

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import catboost
import numpy as np

from robustsat.errors import InputError, UnsupportedModel
from robustsat.models.boosters import require_own_predict
from robustsat.models.catboost_format import ensemble_from_json
from robustsat.models.ensemble import Ensemble


def read(model: Any) -> Ensemble:
    """The exact form of a fitted model. It predicts live through a private, one-thread copy."""
    name = type(model).__name__
    if not isinstance(model, catboost.CatBoost):
        raise UnsupportedModel(f"{name} is not a CatBoost model")
    require_own_predict(model, "catboost.core")
    if not model.is_fitted():
        raise InputError(f"got an unfitted {name}; expected a fitted one")
    for kind in ("cat", "text", "embedding"):
        if getattr(model, f"get_{kind}_feature_indices")():
            raise UnsupportedModel(f"{name} with {kind}_features is unsupported: only numeric are")
    classifier = None  # a bare CatBoost goes by its loss
    if isinstance(model, catboost.CatBoostClassifier | catboost.CatBoostRegressor):
        classifier = isinstance(model, catboost.CatBoostClassifier)
    ensemble = ensemble_from_json(_as_json(model), name, classifier)
    twin, asked = model.copy(), {} if ensemble.classes is None else {"prediction_type": "Class"}

    def predict(rows: np.ndarray) -> np.ndarray:
        return twin.predict(rows, thread_count=1, verbose=False, **asked).ravel()

    return replace(ensemble, live_predict=predict)


def _as_json(model: catboost.CatBoost) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:  # CatBoost exports JSON only to a file
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        return json.loads(path.read_bytes())
