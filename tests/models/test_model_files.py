"""Loading files: every format, as people save them, and broken in many ways."""

import codecs
import gzip
import io
import json
import pickle
import random
import re
import subprocess
import sys
import zipfile
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import pytest
import skops.io
import xgboost
from sklearn.datasets import load_svmlight_file
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import robustsat as rs
from robustsat.models.boosters import ubjson
from robustsat.models.boosters.common import parsed_float32
from robustsat.models.goals import FixedPoint
from robustsat.models.probe import probe_rows
from tests.models.test_boosters import assert_reproduces, fitted
from tests.zoo_boosters import MODELS, gaps, xgb

CATEGORICAL = "xgboost-frame" if "xgboost-frame" in MODELS else "xgboost-codes"
TEXTS = [
    "xgboost-binary.json",
    f"{CATEGORICAL}.json",
    "xgboost-dart-softprob.json",
    "xgboost-multi-output.json",
    "xgboost-early-stopped.json",
    "xgboost-nan.dump",
    "lightgbm-frame.txt",
    "lightgbm-codes.txt",
    "lightgbm-forest-softmax.txt",
    "catboost-nan-max.json",
    "catboost-lossguide.json",
]
EMPTY_KEY = b"{L" + bytes(8)  # opens a UBJSON object
BINARIES = [f"{CATEGORICAL}.ubj", "xgboost-multi-output.ubj"]


@cache
def saved(name):
    kind, suffix = name.split(".")
    model = fitted(kind)[0]
    with TemporaryDirectory() as folder:
        path = Path(folder, name)
        if suffix == "dump":
            model.get_booster().dump_model(path, dump_format="json")
        elif kind.startswith("catboost"):
            model.save_model(path, format="json")
        else:
            getattr(model, "booster_", model).save_model(path)
        return path.read_bytes()


def options_for(name):
    return {"base_margin": 0.0} if name.endswith(".dump") else {}


@pytest.fixture
def load(tmp_path):
    def load_contents(contents, name="model", **options):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return rs.load(tmp_path / name, **options)

    return load_contents


@pytest.mark.parametrize("name", TEXTS)
def test_text_loads_alike_however_it_was_saved(load, name):
    text, options = saved(name).decode(), options_for(name)
    digests = {
        load(text, **options).digest,
        load(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(), **options).digest,
        load(text.encode("utf-16"), **options).digest,
        load(text + "\n\n", **options).digest,
        load(gzip.compress(text.encode()), "model.gz", **options).digest,
    }
    assert len(digests) == 1


def test_text_formats_need_no_library(tmp_path):
    for name in TEXTS + BINARIES:
        (tmp_path / name).write_bytes(saved(name))
    script = """if True:
        import pathlib, sys
        heavy = "xgboost lightgbm catboost numba scipy sklearn pandas sympy joblib"
        import robustsat as rs
        for path in pathlib.Path(sys.argv[1]).iterdir():
            model = rs.load(path, base_margin=0.0 if path.suffix == ".dump" else None)
            model.predict([[float("nan")] * len(model.columns)])
        assert not set(heavy.split()) & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


@pytest.mark.parametrize(
    ("options", "stated"),
    [
        ({"base_score": 0.5}, {"base_margin": 0.0}),
        ({"base_score": 0.5, "tree_method": "exact", "gamma": 1}, {"base_margin": 0}),
        ({"base_score": 0.5, "task": 3}, {"base_margin": [0.5] * 3}),
        ({"base_score": 0.1, "task": "real"}, {"base_margin": 0.1, "objective": "reg:linear"}),
    ],
)
def test_a_dump_is_exact_given_what_it_lacks(tmp_path, options, stated):
    booster, X = xgb(np.random.default_rng(0), data=gaps, bare=True, max_depth=4, **options)
    booster.dump_model(tmp_path / "dump", with_stats=True, dump_format="json")
    assert_reproduces(rs.load(tmp_path / "dump", n_features=X.shape[1], **stated), booster, X)


def test_a_dump_with_names_needs_their_order(load):
    text = saved("xgboost-reals.dump").decode()
    named = re.sub(r'"f(\d)"', lambda match: f'"{"cab"[int(match[1])]}"', text)
    with pytest.raises(rs.InputError, match="feature_names"):
        load(named, base_margin=0.0)
    model = load(named, base_margin=0.0, feature_names=["c", "a", "b"])
    assert model.columns.names == ("c", "a", "b")
    assert model.digest == load(text, base_margin=0.0, n_features=3).digest


def test_the_published_models_of_chen_et_al(shared):
    for name, points, width in (
        ("breast_cancer_robust.0008.json", "example_breast_cancer0.libsvm", 11),
        ("higgs_robust.0050.json.gz", "ori_higgs0", 28),
    ):
        model = rs.load(shared / "data/chen2019" / name, base_margin=0.0, n_features=width)
        X, y = load_svmlight_file(
            shared / "data/chen2019" / points, zero_based=True, n_features=width
        )
        assert (model.predict(X.toarray()) == y).all()


def test_decimals_are_rounded_once():
    parsed = parsed_float32(np.array([7.038531e-26, -7.038531e-26, 2.0**24 + 1]))
    assert parsed.view(np.uint32).tolist() == [0x15AE43FD, 0x95AE43FD, 0x4B800000]


def test_our_own_files(tmp_path):
    X, y = fitted("xgboost-binary")[1], np.arange(80) % 2
    rs.GrootTree(attack_model=0.1).fit(X, y).save(tmp_path / "tree.json")
    expected = rs.GrootTree(attack_model=0.1).fit(X, y).predict(X)
    assert (rs.load(tmp_path / "tree.json").predict(X) == expected).all()
    rs.Parity([0, 2], n=3).save(tmp_path / "parity.json")
    assert rs.load(tmp_path / "parity.json").predict([[1, 1, 0], [1, 0, 1]]).tolist() == [1, 0]


def test_skops_files(load):
    X, y = fitted("xgboost-binary")[1], np.arange(80) % 2
    search = GridSearchCV(RandomForestClassifier(2), {"max_depth": [2]}, scoring="f1", cv=2)
    pipeline = make_pipeline(StandardScaler(), HistGradientBoostingClassifier(max_iter=2))
    boosters = [fitted(f"{library}-binary")[0] for library in ("xgboost", "lightgbm", "catboost")]
    for model in (search.fit(X, y), pipeline.fit(X, y), *boosters):
        assert (load(skops.io.dumps(model)).predict(X) == model.predict(X)).all()


def test_skops_trusts_nothing_else(load):
    with pytest.raises(rs.UnsupportedModel, match=r"'builtins\.print', which we do not trust"):
        load(skops.io.dumps(FunctionTransformer(print)))
    with pytest.raises(rs.InputError, match="holds a str"):
        load(skops.io.dumps("another.json"))
    with pytest.raises(rs.InputError, match="skops file"):
        load(skops.io.dumps(fitted("xgboost-binary")[0])[:-40])


def test_a_skops_file_may_not_unpack_past_the_limit(load, monkeypatch):
    monkeypatch.setattr("robustsat.models.skops_file.MAX_FILE_BYTES", 10_000)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("schema.json", " " * 20_000)
    with pytest.raises(rs.LimitExceeded):
        load(packed.getvalue())


@pytest.mark.parametrize("compress", [0, 3, "gzip", "bz2", "xz", "lzma"])
def test_joblib_files_need_permission(tmp_path, compress):
    model, X = fitted("lightgbm-labels")
    joblib.dump(model, tmp_path / "model", compress)
    with pytest.raises(rs.InputError, match="allow_pickle=True"):
        rs.load(tmp_path / "model")
    assert (rs.load(tmp_path / "model", allow_pickle=True).predict(X) == model.predict(X)).all()


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickle_runs_only_with_permission(load, tmp_path, protocol):
    class MakesFolder:
        def __reduce__(self):
            return Path.mkdir, (tmp_path / "made",)

    with pytest.raises(rs.InputError, match="allow_pickle=True"):
        load(pickle.dumps(MakesFolder(), protocol))
    assert not (tmp_path / "made").exists()
    model, X = fitted("xgboost-sentinel")
    assert_reproduces(load(pickle.dumps(model, protocol), allow_pickle=True), model, X)


@pytest.mark.parametrize(
    ("contents", "options", "message"),
    [
        (b"", {}, "starts with b''"),
        (b"a,b\n1,2\n", {}, "expected XGBoost JSON"),
        (b"CBM1....", {}, "CatBoost cannot read it"),
        (b"booster[0]:\n", {}, "text dump"),
        (b'{"tree_info": []}', {}, "LightGBM's JSON dump"),
        (b'{"format": "robustsat-proof"}', {}, "robustsat-proof"),
        (b'[{"leaf": 1}]', {}, "state base_margin"),
        (b'[{"leaf": 1}]', {"base_margin": np.nan}, "finite"),
        (b'[{"leaf": 1}]', {"base_score": 0.5}, "base_score"),
        (b'{"learner": {}}', {"base_margin": 0.0}, "only an XGBoost dump"),
        (b'{"learner": {}}', {}, "lacks the entry"),
        (b"\x80\x04broken", {"allow_pickle": True}, "cannot be unpickled"),
        (b"[" * 100_000, {}, "nests deeper"),
        (EMPTY_KEY * 100_000, {}, "nests deeper"),
        (EMPTY_KEY + b"[$d#L" + b"\xff" * 8 + b"}", {}, "malformed"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_errors_say_what_is_wrong(load, contents, options, message):
    with pytest.raises(rs.InputError, match=message):
        load(contents, **options)


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "message"),
    [
        ("xgboost-binary.json", r'(left_children":\[1,)3', r"\g<1>0", "cycle"),
        ("xgboost-binary.json", r'(left_children":\[1,)3', r"\g<1>99", "out of range"),
        ("xgboost-binary.json", r'(split_indices":\[)\d', r"\g<1>77", "feature 77"),
        ("xgboost-binary.json", r'(tree_info":\[)0', r"\g<1>1", "class outside"),
        ("xgboost-binary.json", r'(num_feature":")\d', r"\g<1>4000000000", "limit"),
        ("xgboost-softprob.json", r'(num_class":")3', r"\g<1>2000000000", "limit"),
        ("lightgbm-binary.txt", r"(left_child=)\S+", r"\g<1>0", "cycle"),
        ("lightgbm-binary.txt", r"(left_child=)\S+", r"\g<1>3", "out of range"),
        ("lightgbm-binary.txt", r"(left_child=)\S+", r"\g<1>-9", "out of range"),
        ("lightgbm-binary.txt", r"(num_leaves=)\d", r"\g<1>4000000000", "num_leaves"),
        ("lightgbm-binary.txt", r"(leaf_value=)\S+", r"\g<1>nan", "finite"),
        ("lightgbm-binary.txt", r"(threshold=)\S+", r"\g<1>nan", "NaN"),
        ("catboost-binary.json", r'(float_feature_index":\s*)\d', r"\g<1>77", "index': 77"),
    ],
)
def test_a_malformed_model_is_named(load, name, pattern, replacement, message):
    with pytest.raises(rs.InputError, match=f"model: .*{message}"):
        load(re.sub(pattern, replacement, saved(name).decode()))


@pytest.mark.parametrize("name", TEXTS + BINARIES)
def test_a_truncated_file_is_refused(load, name):
    whole = saved(name).rstrip()
    for length in {*range(0, len(whole), len(whole) // 40), len(whole) - 1}:
        if whole[:length].rstrip().endswith(b"end of parameters"):
            continue  # where LightGBM's command line ends its files
        with pytest.raises(rs.InputError):
            load(whole[:length], **options_for(name))


TOKEN = re.compile(rb'"[^"]*"|-?[0-9][0-9.eE+-]*|\[[^][]*\]|\w+')
ODDITIES = b"""0 1 -1 2 3 7 0.5 1e999 NaN nan null true [] {} [[1]] "" "x" "0" "-1" "7" "[]" "[NaN]"
    2147483648 -9223372036854775808 99999999999999999999999 "4000000000" """.split()


def mutated(contents, rng):
    """The file with one token or byte changed, dropped or doubled."""
    tokens = list(TOKEN.finditer(contents.partition(b"\nparameters:")[0]))
    start, end = rng.choice(tokens).span()
    if contents.startswith(b"{L") or rng.random() < 0.1:
        start = rng.randrange(len(contents))
        return (
            contents[:start] + bytes([rng.choice(b"\0\1\2\x7f\xff[{LUd")]) + contents[start + 1 :]
        )
    other = rng.choice([*ODDITIES, b"", contents[start:end] * 2, *rng.choices(tokens, k=9)])
    return contents[:start] + (other if isinstance(other, bytes) else other[0]) + contents[end:]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TEXTS + BINARIES)
def test_a_mutated_file_is_refused_or_usable(load, name, mutations=80):
    rng, refused = random.Random(name), 0
    for _ in range(mutations):
        try:
            model = load(mutated(saved(name), rng), **options_for(name))
            FixedPoint(model)
        except rs.InputError:
            refused += 1
            continue
        assert len(model.output) == len(model.trees.roots)
        assert len(model.values) == len(model.trees.feature)
        assert model.values.dtype == model.base.dtype
        assert (
            0 <= model.output.min() <= model.output.max() <= len(model.base) - model.values.shape[1]
        )
        assert model.trees.feature.max() < len(model.columns)
        if len(model.columns) < 100:
            model.predict(model.columns.decode(probe_rows(model, 2)))
    assert 0 < refused < mutations


def test_ubjson_agrees_with_json():
    def plain(value):
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | np.ndarray):
            return [plain(item) for item in value]
        return str(np.float32(value)) if isinstance(value, float | np.floating) else value

    binary, text = saved(f"{CATEGORICAL}.ubj"), saved(f"{CATEGORICAL}.json")
    assert plain(ubjson.parse(binary)) == plain(json.loads(text))
    assert ubjson.parse(b"[ZTFSL\0\0\0\0\0\0\0\2hi[]]") == [None, True, False, "hi", []]


def test_a_tree_of_5000_levels(load):
    document, depth = json.loads(saved("xgboost-regressor.json")), 5000
    nodes = np.arange(2 * depth + 1)
    is_split = (nodes % 2 == 0) & (nodes < 2 * depth)
    tree = document["learner"]["gradient_booster"]["model"]["trees"][0]
    tree["tree_param"]["num_nodes"] = str(len(nodes))
    zeros = dict.fromkeys(("split_indices", "split_type", "default_left"), 0 * nodes)
    floats = ("split_conditions", "base_weights", "loss_changes", "sum_hessian")
    arrays = zeros | dict.fromkeys(floats, nodes / 2)
    arrays["left_children"] = np.where(is_split, nodes + 1, -1)
    arrays["right_children"] = np.where(is_split, nodes + 2, -1)
    arrays["parents"] = np.where(nodes, (nodes - 1) // 2 * 2, 2**31 - 1)
    tree.update({key: array.tolist() for key, array in arrays.items()})
    model = load(json.dumps(document))
    X = np.random.default_rng(0).uniform(0, depth + 500, (30, len(model.columns)))
    booster = xgboost.Booster(model_file=bytearray(json.dumps(document).encode()))
    assert (model.predict(X) == booster.inplace_predict(X)).all()
