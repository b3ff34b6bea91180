"""Quiet, single-threaded calls into a scikit-learn model as it was when it was loaded."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from robustsat.arrays import Floats

Live = Callable[..., np.ndarray]


def snapshot(model: Any) -> Any:
    """A copy that refitting the original leaves alone, and that shares its trees.

    A refit makes new trees, but a warm start appends them to the lists that are there.
    """
    frozen = copy.copy(model)
    state = vars(frozen)
    state.update({k: v.copy() for k, v in state.items() if isinstance(v, list | np.ndarray)})
    state.update({k: v for k, v in (("n_jobs", 1), ("verbose", 0)) if k in state})
    return frozen


def call(model: Any, method: str) -> Live:
    """A method of a snapshot, for arrays: their columns are already in the model's order."""
    unnamed = copy.copy(model)
    vars(unnamed).pop("feature_names_in_", None)
    return partial(_quietly, getattr(unnamed, method))


def forest_sums(trees: Sequence[Any], rows: Any) -> Floats:
    """What a forest's `predict` accumulates from its compiled trees."""
    with np.errstate(under="ignore"):
        cast = (rows.tocsr() if issparse(rows) else rows).astype(np.float32)
    sums = trees[0].predict(cast)
    for tree in trees[1:]:
        sums += tree.predict(cast)
    return sums


def _quietly(method: Live, rows: Any, **options: Any) -> np.ndarray:
    with np.errstate(all="ignore"):  # validation adds up the rows, which may be huge
        return method(rows, **options)
