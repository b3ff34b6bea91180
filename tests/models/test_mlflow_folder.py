"""Folders laid out as MLflow 3 saves them, and files that are refused for what they are."""

import json
import pickle
import struct
import sys

import numpy as np
import pandas as pd
import pytest
import skops.io
import yaml
from lightgbm import LGBMClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import robustsat as rs
from robustsat.cli import run

X = np.random.default_rng(0).random((60, 2))
Y = (X.sum(axis=1) > 1).astype(int)
WRAPPER = "xgboost.sklearn.XGBClassifier"
TREE = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, Y)


def folder_of(path, flavor, loader=None, inputs=None, params=None, **entries):
    served = {"loader_module": loader or f"mlflow.{flavor}"}
    signature = {"inputs": json.dumps(inputs), "params": params and json.dumps(params)}
    manifest = {"flavors": {flavor: entries, "python_function": served}, "signature": signature}
    (path / "MLmodel").write_text(yaml.dump(manifest))
    return path


def signed(path, model, inputs):
    (path / "model.pkl").write_bytes(pickle.dumps(model))
    folder = folder_of(path, "sklearn", inputs=inputs, pickled_model="model.pkl")
    return rs.load(folder, allow_pickle=True)


def columns(**types):
    return [{"type": kind, "name": name, "required": True} for name, kind in types.items()]


@pytest.mark.parametrize(
    ("model", "flavor", "entries", "save"),
    [
        (TREE, "sklearn", {"pickled_model": "model.skops"}, skops.io.dump),
        (
            XGBClassifier(n_estimators=3),
            "xgboost",
            {"data": "model.ubj", "model_class": WRAPPER},
            XGBClassifier.save_model,
        ),
        (
            LGBMClassifier(n_estimators=3, verbose=-1),
            "lightgbm",
            {"data": "model.lgb"},
            lambda model, path: model.booster_.save_model(path),
        ),
    ],
)
def test_a_folder_is_the_model_inside(model, flavor, entries, save, tmp_path):
    save(model.fit(X, Y), tmp_path / next(iter(entries.values())))
    folder = folder_of(tmp_path, flavor, **entries)
    assert rs.load(folder).digest == rs.load(folder / "MLmodel").digest == rs.load(model).digest
    assert "mlflow" not in sys.modules


LGB = LGBMClassifier(n_estimators=5, learning_rate=1, min_child_samples=2, verbose=-1)
CASTS = {"float": "f4", "double": "f8", "long": "i8", "integer": "i4", "boolean": "bool"}


@pytest.mark.parametrize("kind", CASTS)
@pytest.mark.parametrize(
    "model", [LGB, make_pipeline(StandardScaler(), FixedThresholdClassifier(LGB, threshold=0.3))]
)
def test_rows_are_cast_to_the_signature(model, kind, tmp_path):
    table = pd.DataFrame(X * 6 - 3 if kind != "boolean" else X, columns=["a", "b"])
    loaded = signed(tmp_path, model.fit(table, Y), columns(a=kind, b="float"))
    cuts = np.r_[rs.load(model).trees.cuts, loaded.trees.cuts]
    line = np.r_[cuts, np.nextafter(cuts, 9)].clip(table.a.min().round(), table.a.max().round())
    rows = pd.DataFrame([(a, b) for a in set(line) for b in set(line)], columns=["a", "b"])
    for given in (rows, rows.astype("float32")):
        cast = given.astype({"a": CASTS[kind], "b": "float32"})
        np.testing.assert_array_equal(loaded.predict(given), model.predict(cast))
        np.testing.assert_array_equal(loaded.predict_table(given), model.predict(cast))
        expected = model.predict_proba(cast)[:, 1] >= 0.6
        np.testing.assert_array_equal(rs.load(loaded, threshold=0.6).predict(given), expected)
    assert (loaded.predict(rows) != model.predict(rows)).any()


def test_a_cast_can_decide_a_verdict(tmp_path):
    model = LGB.fit(np.repeat([[0.1], [0.2]], 9, axis=0), [0] * 9 + [1] * 9)
    tensor = [{"type": "tensor", "tensor-spec": {"dtype": "float32", "shape": [-1, 1]}}]
    assert rs.certify(model, [0.1], rs.Linf(0.05)).verdict == "robust"
    found = rs.certify(signed(tmp_path, model, tensor), [0.1], rs.Linf(0.05)).counterexample
    assert model.predict(np.float32([found])) == 1


def test_a_signature_names_the_columns(tmp_path):
    loaded = signed(tmp_path, TREE, columns(a="double", b="double"))
    swapped = pd.DataFrame(X[:, ::-1], columns=["b", "a"])
    np.testing.assert_array_equal(loaded.predict(swapped), TREE.predict(X))


def test_the_model_class_decides_on_early_stopping(tmp_path):
    model = XGBClassifier(n_estimators=9, early_stopping_rounds=2)
    model.fit(X, Y, eval_set=[(X, 1 - Y)], verbose=False).save_model(tmp_path / "model.ubj")
    for kind, served in ((WRAPPER, model), ("xgboost.core.Booster", model.get_booster())):
        folder = folder_of(tmp_path, "xgboost", data="model.ubj", model_class=kind)
        assert rs.load(folder).digest == rs.load(served).digest


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"inputs": columns(b="double", a="double")}, "columns 'b', 'a'"),
        ({"inputs": columns(a="double")}, "1 columns"),
        ({"inputs": columns(a="double", b="datetime")}, "b has the type 'datetime'"),
        ({"inputs": [{"type": "long", "required": False}] * 2}, "optional integer"),
        ({"params": [{"name": "iteration_range", "default": [0, 1]}]}, "iteration_range"),
        ({"model_class": "own.Classifier"}, "own.Classifier"),
    ],
)
def test_a_setting_that_is_not_reproduced_is_refused(settings, message, tmp_path):
    model = XGBClassifier(n_estimators=1).fit(pd.DataFrame(X, columns=["a", "b"]), Y)
    model.save_model(tmp_path / "model.ubj")
    with pytest.raises(rs.UnsupportedModel, match=message):
        rs.load(folder_of(tmp_path, "xgboost", data="model.ubj", **settings))


def test_a_pickle_inside_is_loaded_only_when_asked(tmp_path, capsys):
    (tmp_path / "model.pkl").write_bytes(stored := pickle.dumps(TREE))
    folder = folder_of(tmp_path, "sklearn", pickled_model="model.pkl")
    with pytest.raises(rs.InputError, match="allow_pickle"):
        rs.load(folder)
    pd.DataFrame(X).to_csv(table := tmp_path / "rows.csv", index=False, header=False)
    audit = ["audit", str(folder), str(table), "--linf", "0.1", "--allow-pickle"]
    assert run(audit) == 0
    assert run([*audit, "--json", str(folder / "model.pkl")]) == 2
    assert "also an input" in capsys.readouterr().err
    assert (folder / "model.pkl").read_bytes() == stored


@pytest.mark.parametrize(
    ("lay_out", "message"),
    [
        (lambda path: path, "a folder with MLmodel"),
        (lambda path: folder_of(path, "pytorch", data="data"), "MLflow model of .*'pytorch'"),
        (lambda path: folder_of(path, "xgboost", "mlflow.pyfunc.model", data="m"), "served by"),
        (lambda path: folder_of(path, "xgboost", data="../m"), "a file beside it"),
        (lambda path: (path / "MLmodel").write_text("flavors: ["), "not an MLflow manifest"),
        (lambda path: (path / "MLmodel").write_text("[" * 1000), "not an MLflow manifest"),
        (lambda path: (path / "MLmodel").write_text("[&a 1" + ", *a" * 99 + "]"), "aliases"),
        (lambda path: (path / "MLmodel").write_text("- 1"), "not an MLflow manifest"),
    ],
)
def test_another_folder_is_refused(lay_out, message, tmp_path):
    lay_out(tmp_path)
    with pytest.raises(rs.Error, match=message):
        rs.load(tmp_path)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b'<?xml version="1.0"?>\n<!-- exported -->\n<PMML version="4.4">', "PMML.*ONNX"),
        (
            struct.pack("<f132xQ", 0.5, 15) + b"binary:logistic\x06" + bytes(7) + b"gbtree",
            "old binary",
        ),
        (b"CONFIG-offset:" + bytes(200), "old binary"),
    ],
)
def test_a_format_that_is_not_read_is_named(contents, message, tmp_path):
    (tmp_path / "model").write_bytes(contents)
    with pytest.raises(rs.UnsupportedModel, match=message):
        rs.load(tmp_path / "model")


@pytest.mark.parametrize("stated", ["model", "model/MLmodel"])
def test_a_sign_off_covers_the_manifest(stated, tmp_path):
    (folder := tmp_path / "model").mkdir()
    skops.io.dump(TREE, folder / "model.skops")
    folder_of(folder, "sklearn", pickled_model="model.skops")
    pd.DataFrame(X, columns=["a", "b"]).to_csv(tmp_path / "rows.csv", index=False)
    (spec := tmp_path / "spec.toml").write_text(
        f'model = "{stated}"\n[data]\npath = "rows.csv"\n[[check]]\nname = "a"\nlinf = 0\n'
    )
    files = rs.sign_off(spec, tmp_path / "out").to_json()["files"]
    assert [f["path"] for f in files if f["role"] == "model"] == [
        "model/MLmodel",
        "model/model.skops",
    ]
    (folder / "MLmodel").write_text((folder / "MLmodel").read_text() + "run_id: other\n")
    with pytest.raises(rs.InvalidProof, match="MLmodel is not the file that was signed off"):
        rs.check_sign_off(tmp_path / "out", spec)
