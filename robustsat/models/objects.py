"""Hand a live model to its library's reader, and check what comes back."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

from robustsat.errors import InputError
from robustsat.models.ensemble import Ensemble
from robustsat.models.origin import library_class, library_of, unsupported
from robustsat.models.probe import probe

_READERS = {  # each imports its library
    "sklearn": ".scikit.reader",
    "xgboost": ".boosters.xgboost_reader",
    "lightgbm": ".boosters.lightgbm_reader",
    "catboost": ".boosters.catboost_reader",
}


def load_object(model: Any) -> Ensemble:
    if isinstance(model, type):
        raise InputError(f"got the class {model.__name__}; expected a fitted model")
    if library_of(library_class(model)) != "sklearn":
        return probe(_read_predictor(model))
    from robustsat.models.scikit.reader import quicken
    from robustsat.models.scikit.wrappers import unwrap

    transformers, predictor = unwrap(model)
    if transformers:
        from robustsat.models.pipelines.reader import read_pipeline

        library = library_of(library_class(predictor))
        ensemble = read_pipeline(transformers, library, partial(_read_predictor, predictor))
    else:
        ensemble = _read_predictor(predictor)
    if predictor is not model:
        ensemble = replace(ensemble, source=f"{type(model).__name__} of {ensemble.source}")
    return quicken(probe(ensemble), predictor)


def _read_predictor(model: Any, **options: Any) -> Ensemble:
    library = library_of(library_class(model))
    if library == "robustsat" and hasattr(model, "to_ensemble"):
        from robustsat.models.scikit.wrappers import require_fitted

        require_fitted(model)
        return model.to_ensemble()
    if library in _READERS:
        return import_module(_READERS[library], __package__).read(model, **options)
    raise unsupported(
        model,
        "expected a concept, a path, or a tree model of scikit-learn, XGBoost, LightGBM, "
        "CatBoost or robustsat",
    )
