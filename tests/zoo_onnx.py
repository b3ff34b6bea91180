"""Tiny seeded models as their exporters write them to ONNX, with onnxruntime as their `predict`."""

import copy
import tempfile
import warnings
from functools import cached_property
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pandas as pd
import pytest
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, OrdinalEncoder, StandardScaler

from tests import zoo_sklearn
from tests.zoo_sklearn import BOOSTING, FOREST, SMALL, codes, fitted, piped, records, with_nan

TYPES = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(int64)": "int64"}


class Deployed:
    """What a service does: cast each column to its input's type, and run the session."""

    def __init__(self, proto):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self.proto = proto
        self.session = onnxruntime.InferenceSession(proto.SerializeToString(), options)

    def run(self, X):
        inputs = self.session.get_inputs()
        parts = [X] if len(inputs) == 1 else [X[[each.name]] for each in inputs]
        with np.errstate(all="ignore"):
            feed = {
                each.name: np.where(pd.isna(part), np.nan, part).astype(
                    TYPES.get(each.type, object)
                )
                for each, part in zip(inputs, parts, strict=True)
            }
        return self.session.run(None, feed)

    def predict(self, X):
        return self.run(X)[0].ravel()

    def predict_proba(self, X):
        """A regressor's finest scores are its outputs."""
        scores = self.run(X)[-1]
        if isinstance(scores, list):
            return np.float32([[row[label] for label in sorted(row)] for row in scores])
        return scores

    def scores(self, X):
        """Of each of two classes: a forest's probabilities, or else the margins."""
        if self._unlinked is None:
            return self.predict_proba(X)
        margin = self._unlinked.predict_proba(X)[:, 1]
        return np.column_stack([-margin, margin])

    @cached_property
    def _unlinked(self):
        """The same graph without its sigmoid, if it has one."""
        proto = copy.deepcopy(self.proto)
        links = [a for node in proto.graph.node for a in node.attribute if a.s == b"LOGISTIC"]
        for link in links:
            link.s = b"NONE"
        return Deployed(proto) if links else None


def export(model, X, dtype="float32"):
    library = type(model).__module__.partition(".")[0]
    if library == "sklearn":
        # Release 1.20 fails to import beside scikit-learn 1.10.
        skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
        is_frame = isinstance(X, pd.DataFrame)
        floats = dict.fromkeys(X.select_dtypes("float"), dtype) if is_frame else dtype
        texts = dict.fromkeys(X.select_dtypes(exclude="number"), object) if is_frame else None
        return skl2onnx.to_onnx(model, X.astype(floats | texts if is_frame else floats))
    if library == "catboost":
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(path := str(Path(folder, "model.onnx")), format="onnx")
            return onnx.load(path)
    convert = getattr(onnxmltools, f"convert_{library}")
    return convert(model, initial_types=[("X", FloatTensorType([None, X.shape[1]]))])


def exported(make, dtype="float32"):
    def deploy(rng):
        with warnings.catch_warnings(action="ignore"):
            model, X = make(rng)
            return Deployed(export(model, X, dtype)), X

    return deploy


def xgb(classes, kind=xgboost.XGBClassifier):
    return fitted(kind(**SMALL, n_jobs=1, min_child_weight=0), with_nan, classes)


def lgb(classes, kind=lightgbm.LGBMClassifier, data=with_nan, **fitting):
    def make(rng):
        X, small = data(rng), {"min_child_samples": 2, "min_data_per_group": 1, "cat_smooth": 0}
        model = kind(**SMALL, **small, max_cat_to_onehot=1, learning_rate=0.5, n_jobs=1, verbose=-1)
        return model.fit(X, zoo_sklearn.targets(rng, X, classes), **fitting), X

    return make


def cat(classes, kind=catboost.CatBoostClassifier, **options):
    def make(rng):
        X, quiet = with_nan(rng), {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
        model = kind(iterations=3, depth=2, **quiet, **options)
        return model.fit(X, zoo_sklearn.targets(rng, X, classes)), X

    return make


def encoded(encoder):
    steps = (StandardScaler(), ["size", "weight"]), (encoder, ["colour", "grade"])
    return piped(make_column_transformer(*steps), FOREST, data=records)


REGRESSOR = ensemble.RandomForestRegressor(**SMALL)
CODES = make_column_transformer((OneHotEncoder(), [1]), remainder=SimpleImputer())
MODELS = {
    "onnx-forest": exported(fitted(FOREST, labels=["no", "yes"])),
    "onnx-forest-of-three": exported(fitted(FOREST, classes=3)),
    "onnx-boosting": exported(fitted(BOOSTING)),
    "onnx-boosting-of-three": exported(fitted(BOOSTING, classes=3)),
    "onnx-imputed": exported(piped(SimpleImputer(), StandardScaler(), REGRESSOR, data=with_nan)),
    "onnx-double": exported(piped(StandardScaler(), FOREST, classes=3), "float64"),
    "onnx-double-clipped": exported(piped(MinMaxScaler(clip=True), FOREST), "float64"),
    "onnx-one-hot": exported(encoded(OneHotEncoder(handle_unknown="ignore", drop="first"))),
    "onnx-ordinal": exported(encoded(OrdinalEncoder())),
    "onnx-one-hot-codes": exported(piped(CODES, FOREST, data=codes)),
    "onnx-xgboost": exported(xgb(2)),
    "onnx-xgboost-of-three": exported(xgb(3)),
    "onnx-xgboost-regressor": exported(xgb(0, xgboost.XGBRegressor)),
    "onnx-lightgbm": exported(lgb(2)),
    "onnx-lightgbm-of-three": exported(lgb(3)),
    "onnx-lightgbm-codes": exported(lgb(0, lightgbm.LGBMRegressor, codes, categorical_feature=[1])),
    "onnx-catboost": exported(cat(2)),
    "onnx-catboost-of-three": exported(cat(3, nan_mode="Max")),
    "onnx-catboost-regressor": exported(cat(0, catboost.CatBoostRegressor)),
}
TWO_CLASSES = ["onnx-forest", "onnx-boosting", "onnx-xgboost", "onnx-lightgbm", "onnx-catboost"]
