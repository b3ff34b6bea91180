"""XGBoost's Booster and its scikit-learn wrappers."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import xgboost

from robustsat.errors import InputError, UnsupportedModel
from robustsat.models import ubjson
from robustsat.models.boosters import as_codes, require_own_predict
from robustsat.models.ensemble import Ensemble
from robustsat.models.rules import Softmax, Threshold
from robustsat.models.xgboost_format import Wrapper, ensemble_from_model

Predictor = Callable[[np.ndarray], np.ndarray]


def read(model: Any) -> Ensemble:
    """The exact form of a fitted model. It predicts live through a private, one-thread copy."""
    name = type(model).__name__
    if not isinstance(model, xgboost.Booster | xgboost.XGBModel):
        raise UnsupportedModel(f"{name} is not an XGBoost model")
    is_bare = isinstance(model, xgboost.Booster)
    require_own_predict(model, "xgboost.core" if is_bare else "xgboost.sklearn")
    saved = _saved(model)
    wrapper = None if is_bare else _describe(model)
    ensemble = ensemble_from_model(ubjson.parse(bytes(saved)), wrapper, name)
    if wrapper and isinstance(ensemble.rule, Softmax) and len(ensemble.base) == 2:
        raise UnsupportedModel(
            f"{name} with multi:softprob and two classes predicts a matrix, not labels: "
            "load its get_booster() instead"
        )
    booster = xgboost.Booster({"nthread": 1}, model_file=saved)
    predict = _bare_predictor(booster, ensemble) if is_bare else _wrapped_predictor(booster, model)
    categories = ensemble.columns.categories
    return replace(ensemble, live_predict=lambda rows: predict(as_codes(rows, categories)))


def _saved(model: Any) -> bytearray:
    try:
        booster = model if isinstance(model, xgboost.Booster) else model.get_booster()
        return booster.save_raw("ubj")
    except ValueError as error:  # both NotFittedError and XGBoostError
        raise InputError(
            f"got an unfitted {type(model).__name__}; expected a fitted one"
        ) from error


def _describe(model: Any) -> Wrapper:
    with np.errstate(over="ignore"):
        missing = float(np.float32(model.missing))
    return Wrapper(isinstance(model, xgboost.XGBClassifier), missing)


def _wrapped_predictor(booster: xgboost.Booster, model: Any) -> Predictor:
    twin = copy.copy(model)
    twin._Booster = booster
    return lambda X: twin.predict(X, validate_features=False)


def _bare_predictor(booster: xgboost.Booster, ensemble: Ensemble) -> Predictor:
    """`Booster.predict`, with XGBClassifier's way from scores to labels."""
    rule, is_regressor = ensemble.rule, ensemble.classes is None

    def predict(X: np.ndarray) -> np.ndarray:
        scores = booster.predict(xgboost.DMatrix(X, nthread=1), validate_features=False)
        if isinstance(rule, Softmax):
            return scores.argmax(axis=1)
        if is_regressor:
            return scores
        return (scores > 0.5 if isinstance(rule, Threshold) else scores).astype(np.intp)

    return predict
