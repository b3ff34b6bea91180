"""Structure-aware mutations of model files that the tests generate.

A mutant must load or raise one of our errors. Where its library loads it too, the two must agree.
For a long run: `python -m tests.models.mutations onnx 3000 1` (format, cases, seed).
"""

import copy
import json
import math
import multiprocessing
import os
import random
import sys
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import numpy as np
import pandas as pd

import robustsat as rs
from robustsat.models.probe import probe_rows
from tests.models.agreement import grid_rows

ODD = [0, 1, -1, 2, 3, 33, 0.5, -0.5, 1e-40, 1e39, 2**31, 2**62, 10**30, math.nan, math.inf]
ODD += [None, True, "", "1", "inf", [], [[]], {}]
ML = "ai.onnx.ml"


def places(value):
    """Each container with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value if isinstance(value, dict) else range(len(value))):
            yield value, key
            yield from places(value[key])


def mutate(document, rng):
    """Change, drop, repeat or transplant one entry. Each name of a key is as likely as another."""
    by_name, name = {}, None
    for owner, key in places(document):
        name = key if isinstance(key, str) else name
        by_name.setdefault((name, isinstance(key, str)), []).append((owner, key))
    if not by_name:
        return
    alike = rng.choice(list(by_name.values()))
    (owner, key), (donor, at), move = rng.choice(alike), rng.choice(alike), rng.random()
    if move < 0.3:
        owner[key] = copy.deepcopy(donor[at])
    elif move < 0.55 and isinstance(owner[key], int | float):
        owner[key] = rng.choice([owner[key] + 1, owner[key] - 1, -owner[key], owner[key] * 2])
    elif move < 0.8:
        owner[key] = copy.deepcopy(rng.choice(ODD))
    elif move < 0.9 or isinstance(owner, dict):
        del owner[key]
    else:
        owner.insert(key, copy.deepcopy(owner[key]))


def mutant(seeds, rng):
    document = copy.deepcopy(rng.choice(seeds))
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        mutate(document, rng)
    return document


def onnx_files(folder, rng):
    import onnx
    from google.protobuf import json_format

    from tests.zoo_onnx import MODELS

    names = "forest boosting-of-three imputed double-clipped one-hot-codes xgboost lightgbm-codes"
    protos = [MODELS[f"onnx-{name}"](np.random.default_rng(0))[0].proto for name in names.split()]
    while True:
        proto = copy.deepcopy(rng.choice(protos))
        for _ in range(rng.choice([1, 1, 2, 3])):
            try:
                proto = rng.choice([_edit_entry, _edit_lists, _edit_lists, _insert_step])(
                    proto, rng
                )
            except (json_format.Error, OverflowError, TypeError, ValueError, IndexError):
                continue  # protobuf cannot hold that
        onnx.save(proto, folder / "model")
        yield folder / "model", {}


def _edit_entry(proto, rng):
    from google.protobuf import json_format

    document = json_format.MessageToDict(proto, use_integers_for_enums=True)
    mutate(document, rng)
    return json_format.ParseDict(document, type(proto)())


def _edit_lists(proto, rng):
    """Keep the lengths, so that more mutants load."""
    attributes = [each for node in proto.graph.node for each in node.attribute]
    chosen = rng.choice([each for each in attributes if each.ints or each.floats or each.strings])
    items = chosen.ints or chosen.floats or chosen.strings
    others = [0, 1, 2, -1] if chosen.ints else [0, 1, 2, -0.5, 3e38, math.inf, math.nan]
    if chosen.strings:
        others = [b"BRANCH_" + mode for mode in b"LEQ LT GTE GT EQ NEQ".split()]
    for _ in range(rng.choice([1, 1, 5])):
        items[rng.randrange(len(items))] = rng.choice(rng.choice([others, items]))
    return proto


def _insert_step(proto, rng):
    from onnx import helper, numpy_helper

    position, made = rng.randrange(len(proto.graph.node)), f"t{rng.random()}"
    node, term = proto.graph.node[position], rng.choice([0.0, 1.0, 0.1, 3.0, 1e-30, 1e30])
    name, inputs, attributes = rng.choice(
        [
            *[(name, [f"{made}c"], {}) for name in ("Add", "Sub", "Mul", "Div", "Clip")],
            ("Cast", [], {"to": rng.choice([1, 7, 11])}),
            ("Scaler", [], {"domain": ML, "offset": [0.1], "scale": [term]}),
            (
                "Imputer",
                [],
                {"domain": ML, "imputed_value_floats": [term], "replaced_value_float": math.nan},
            ),
        ]
    )
    kind = "float64" if proto.graph.input[0].type.tensor_type.elem_type == 11 else "float32"
    proto.graph.initializer.append(numpy_helper.from_array(np.array(term, kind), f"{made}c"))
    step = helper.make_node(name, [node.input[0], *inputs], [made], **attributes)
    node.input[0] = made
    proto.graph.node.insert(position, step)
    return proto


def run_onnx(path, rows):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options, enable_fallback=False)
    (given,) = session.get_inputs()
    kind = {"tensor(float)": "f4", "tensor(double)": "f8", "tensor(int64)": "i8"}[given.type]
    outputs = [each.name for each in session.get_outputs() if "prob" not in each.name]
    return session.run(outputs[:1], {given.name: rows.astype(kind)})[0].ravel()


def json_files(seeds, folder, rng):
    while True:
        (folder / "model").write_text(json.dumps(mutant(seeds, rng)))
        yield folder / "model", {}


def catboost_files(folder, rng):
    from tests.models.test_catboost_categories import document_of, fit

    small = {"iterations": 6, "depth": 3, "learning_rate": 0.7}
    kinds = {"classes": 0}, {"classes": 3}, {"grow_policy": "Depthwise", "nan_mode": "Max"}
    seeds = [document_of(fit(**small | options), folder) for options in kinds]
    for document in seeds:  # most of a file is training parameters
        info, kept = document["model_info"], ("loss_function", "cat_feature_params")
        info["params"] = {key: info["params"][key] for key in kept}
        document["model_info"] = {
            key: info[key] for key in info.keys() & {"params", "class_params"}
        }
        document["model_info"] = dict(sorted(document["model_info"].items()))
    return json_files(seeds, folder, rng)


def run_catboost(path, rows):
    import catboost

    if not isinstance(json.loads(Path(path).read_text())["scale_and_bias"][1], list):
        return None  # early releases wrote a bare bias, which later ones ignore
    with Path(os.devnull).open("w") as silence:  # it remarks on the parameters that were left out
        os.dup2(silence.fileno(), 1)
        os.dup2(silence.fileno(), 2)
    model = catboost.CatBoost().load_model(path, "json")
    scores = model.predict(rows, prediction_type="RawFormulaVal", thread_count=1)
    return scores, model.predict(rows, prediction_type="Class", thread_count=1).ravel()


def booster_files(folder, rng):
    X = pd.DataFrame({"size": np.arange(60.0) % 7, "colour": list("abcd") * 15})
    X.loc[::9, "size"], y, seeds = np.nan, np.arange(60) % 7 // 3 + (X.colour == "b"), []
    for kind in (rs.RobustBoostClassifier, rs.RobustBoostRegressor):
        kind(n_estimators=2).fit(X, y).save(folder / "seed.json")
        seeds.append(json.loads((folder / "seed.json").read_text()) | {"training": {}})
    return json_files(seeds, folder, rng)


def _booster():
    import xgboost

    X = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"])
    return xgboost.XGBClassifier(n_estimators=2, max_depth=2).fit(X, X.a > X.b).get_booster()


def dump_files(folder, rng):
    options = {"base_margin": [0.5], "objective": "binary:logistic", "n_features": 2}
    options |= {"feature_names": ["a", "b"], "float_columns": True, "missing": 0.5}
    trees = list(map(json.loads, _booster().get_dump(dump_format="json")))
    while True:
        dump, stated = mutant([{"dump": trees, "options": options}], rng), {}
        (folder / "model").write_text(json.dumps(dump.get("dump")))
        if isinstance(dump.get("options"), dict):
            stated = {key: dump["options"][key] for key in options if key in dump["options"]}
        yield folder / "model", stated


def mlflow_files(folder, rng):
    import yaml

    _booster().save_model(folder / "model.ubj")
    entries = {"data": "model.ubj", "model_class": "xgboost.core.Booster"}
    flavors = {"xgboost": entries, "python_function": {"loader_module": "mlflow.xgboost"}}
    tensor = {"type": "tensor", "tensor-spec": {"dtype": "float32", "shape": [-1, 2]}}
    columns = [{"type": "long", "name": "a", "required": True}, {"type": "boolean", "name": "b"}]
    signatures = [{"inputs": inputs, "params": None} for inputs in ([tensor], columns)]
    while True:
        document = mutant([{"flavors": flavors, "signature": each} for each in signatures], rng)
        if isinstance(signature := document.get("signature"), dict) and rng.random() < 0.95:
            document["signature"] = {key: json.dumps(part) for key, part in signature.items()}
        (folder / "MLmodel").write_text(yaml.safe_dump(document))
        yield folder, {}


FORMATS = {
    "onnx": (onnx_files, run_onnx),
    "catboost": (catboost_files, run_catboost),
    "booster": (booster_files, None),
    "dump": (dump_files, None),
    "mlflow": (mlflow_files, None),
}


class Library:
    """Runs in a process of its own, since a mutant may crash it."""

    def __init__(self):
        self._pool = None

    def predict(self, run, path, rows):
        """None where the library fails."""
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        error = (job := self._pool.submit(run, str(path), rows)).exception()
        if isinstance(error, BrokenProcessPool):
            self.close()
        return None if error else job.result()

    def close(self):
        if self._pool:
            self._pool.shutdown()
        self._pool = None


def outcome(path, options, run, library):
    try:
        model = rs.load(path, **options)
    except rs.Error:
        return "refused"
    rows = model.columns.decode(np.vstack([probe_rows(model, 60, 1), grid_rows(model.columns, 60)]))
    try:
        ours = model.predict(rows)
    except rs.Error:  # the grid lies past its limits
        ours = model.predict(rows := rows[:-60])
    if (theirs := run and library.predict(run, path, rows)) is None:
        return "loaded"
    if run is run_catboost and model.classes is None:  # its reader alters the last bits of leaves
        np.testing.assert_allclose(ours, theirs[0], rtol=1e-9, atol=1e-12)
    else:
        np.testing.assert_array_equal(ours, theirs[1] if run is run_catboost else theirs)
    return "agreed"


def outcomes(name, count, seed, folder):
    """A count of each. At a fault, the mutant is left in the folder."""
    (files, run), library = FORMATS[name], Library()
    try:
        with warnings.catch_warnings(action="ignore"):
            cases = zip(range(count), files(folder, random.Random(seed)), strict=False)
            return Counter(outcome(*case, run, library) for _, case in cases)
    finally:
        library.close()


if __name__ == "__main__":
    print(kept := Path(tempfile.mkdtemp()))
    print(outcomes(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), kept))
