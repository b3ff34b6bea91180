"""ONNX graphs against onnxruntime, which the tests run through a session of their own."""

import pickle
from itertools import pairwise

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import helper, numpy_helper

import robustsat as rs
from robustsat.models.onnx import reader
from robustsat.models.probability import probability_of
from robustsat.models.probe import probe_rows
from tests.models.agreement import grid_rows, like
from tests.zoo_onnx import MODELS, TWO_CLASSES, Deployed

ML = "ai.onnx.ml"
FLOAT, INT64, DOUBLE = 1, 7, 11
EDGES = np.float32([-2, -1, -0.1, 0, 0.1, 0.5, 1, 1.5, 2, 3, 40])
LINE = np.r_[EDGES, np.nextafter(EDGES, -9), np.nextafter(EDGES, 99), np.nan][:, None]


def deployed(name):
    return MODELS[name](np.random.default_rng(0))


def hard_rows(model, X):
    points = [probe_rows(model, 100, seed) for seed in (1, 2)] + [grid_rows(model.columns)]
    ends = np.stack([model.columns.lower, model.columns.upper])
    ends[:, list(model.columns.categories)] = 0
    return like(X, model.columns.decode(np.concatenate([*points, ends])))


def as_float32(rows):
    if isinstance(rows, pd.DataFrame):
        return rows.astype(dict.fromkeys(rows.select_dtypes("float"), "float32"))
    return rows[(np.abs(np.nan_to_num(rows)) < 1e38).all(axis=1)].astype("float32")


def graph(*nodes, kind=FLOAT, shape=(None, 1), outputs=(("Y", FLOAT),), **constants):
    body = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info("X", kind, shape)],
        [helper.make_tensor_value_info(name, code, None) for name, code in outputs],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    version = 5 if any(node.op_type == "TreeEnsemble" for node in nodes) else 3
    opsets = [helper.make_opsetid("", 15), helper.make_opsetid(ML, version)]
    return helper.make_model(body, opset_imports=opsets, ir_version=10)


def splits(mode="LEQ", cuts=(0.1, 1.0), nan=0):
    """One tree, whose leaves are the nodes 1, 3 and 4."""
    return {
        "domain": ML,
        "nodes_treeids": [0] * 5,
        "nodes_nodeids": [0, 1, 2, 3, 4],
        "nodes_featureids": [0] * 5,
        "nodes_modes": [f"BRANCH_{mode}", "LEAF", f"BRANCH_{mode}", "LEAF", "LEAF"],
        "nodes_values": [cuts[0], 0.0, cuts[1], 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 3, 0, 0],
        "nodes_falsenodeids": [2, 0, 4, 0, 0],
        "nodes_missing_value_tracks_true": [nan, 0, 0, 0, 0],
    }


def regressor(source="X", tree=None, **changes):
    leaves = {"target_treeids": [0] * 3, "target_nodeids": [1, 3, 4], "target_ids": [0] * 3}
    leaves |= {"target_weights": [0.1, 0.2, 0.7], "n_targets": 1}
    attributes = (tree or splits()) | leaves | changes
    return helper.make_node("TreeEnsembleRegressor", [source], ["Y"], **attributes)


def assert_same(proto, rows=LINE):
    np.testing.assert_array_equal(rs.load(proto).predict(rows), Deployed(proto).predict(rows))


@pytest.mark.parametrize("name", MODELS)
def test_exports_agree_on_and_beside_each_cut(name, tmp_path):
    real, X = deployed(name)
    onnx.save(real.proto, tmp_path / "model.onnx")
    model = rs.load(tmp_path / "model.onnx")
    assert model.digest == rs.load(real.proto).digest
    rows = hard_rows(model, X)
    for table in (X, rows, as_float32(rows), rows[:1]):
        np.testing.assert_array_equal(model.predict(table), real.predict(table))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), real.predict(X))


@pytest.mark.parametrize("name", [*TWO_CLASSES, "onnx-forest-of-three"])
def test_probabilities_agree_to_the_last_bit(name):
    real, X = deployed(name)
    model = rs.load(real.proto)
    shares = real.predict_proba(rows := hard_rows(model, X))
    for label, column in zip(model.classes, shares.T, strict=True):
        np.testing.assert_array_equal(probability_of(model, label).predict(rows), column)
    if name in TWO_CLASSES:
        cut = rs.load(real.proto, threshold=float(shares[0, 1]))
        expected = model.classes[(shares[:, 1] >= shares[0, 1]).astype(int)]
        np.testing.assert_array_equal(cut.predict(rows), expected)


def test_a_softmax_has_no_range():
    real, X = deployed("onnx-xgboost-of-three")
    with pytest.raises(rs.UnsupportedModel, match="softmax"):
        rs.output_range(real.proto, X[0], rs.Linf(0.1), label=1)


def test_counterexamples_fool_onnxruntime():
    real, X = deployed("onnx-one-hot")
    result = rs.certify(real.proto, X.iloc[0], rs.Hamming(4))
    assert real.predict(like(X, result.counterexample[None])) != real.predict(X[:1])


@pytest.mark.parametrize("nan", [0, 1])
@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT"])
@pytest.mark.parametrize("kind", [FLOAT, DOUBLE, INT64])
def test_comparisons(kind, mode, nan):
    cuts = (0.1, 1.0) if mode[0] == "L" else (1.0, -1.0)
    scaler = helper.make_node("Scaler", ["X"], ["Z"], domain=ML, offset=[0.0], scale=[1.0])
    first = scaler if kind == INT64 else helper.make_node("Identity", ["X"], ["Z"])
    tree = regressor("Z", splits(mode, cuts, nan), base_values=[0.3], aggregate_function="AVERAGE")
    rows = LINE[:-1] if kind == INT64 else LINE
    assert_same(graph(first, tree, kind=kind), np.r_[rows, np.nextafter(rows.astype(float), 9)])


@pytest.mark.parametrize("mode", ["EQ", "NEQ"])
def test_a_column_that_is_tested_for_equality_holds_categories(mode):
    proto = graph(regressor(tree=splits(mode, (1.0, 40.0))))
    assert_same(proto, np.array([[-1, 0, 1, 2, 40, 1e30, np.nan]]).T)
    with pytest.raises(rs.InputError, match=r"got 1\.5"):
        rs.load(proto).predict([[1.5]])


def test_a_category_may_become_a_code_that_no_split_names():
    proto = graph(regressor(tree=splits("EQ", (0.0, 1.0)), target_weights=[0.0, 0.0, 5.0]))
    assert rs.certify(proto, [1], rs.Hamming(1), tolerance=1).verdict == "vulnerable"


def test_two_models_may_differ_on_a_code_that_neither_names():
    """The code that stands for the others in each is named by the other."""

    def naming(code, weights):
        node = helper.make_node(
            "TreeEnsembleClassifier", ["X"], ["L", "P"], **splits("EQ", (code, code)),
            classlabels_int64s=[0, 1], class_treeids=[0] * 3, class_nodeids=[1, 3, 4],
            class_ids=[0] * 3, class_weights=weights,
        )  # fmt: skip
        return graph(node, outputs=[("L", INT64), ("P", FLOAT)])

    first, second = naming(0.0, [1.0, 1.0, 0.0]), naming(1.0, [0.0, 0.0, 1.0])
    result = rs.certify(first, [0], rs.Hamming(1), target=second)
    assert result.verdict == "vulnerable"


def test_an_encoded_number_may_become_an_unseen_one():
    encoder = step("OneHotEncoder", domain=ML, cats_int64s=[1])[0]
    flatten = helper.make_node("Flatten", ["Z"], ["W"])
    proto = graph(encoder, flatten, regressor("W", target_weights=[5.0, 0.0, 0.0]))
    assert rs.certify(proto, [1], rs.Hamming(1), tolerance=1).verdict == "vulnerable"


def two_equalities(classes, nan=0):
    """Codes 1 and 2 each lead to a split at 0.5 on the second column, whose leaves vote."""
    side = ["BRANCH_EQ", "BRANCH_LEQ", "LEAF", "LEAF"]
    node = helper.make_node(
        "TreeEnsembleClassifier", ["X"], ["L", "P"], domain=ML, nodes_treeids=[0] * 9,
        nodes_nodeids=range(9), nodes_featureids=[0, 1, 0, 0] * 2 + [0],
        nodes_modes=[*side, *side, "LEAF"], nodes_values=[1.0, 0.5, 0, 0, 2, 0.5, 0, 0, 0],
        nodes_truenodeids=[1, 2, 0, 0, 5, 6, 0, 0, 0],
        nodes_falsenodeids=[4, 3, 0, 0, 8, 7, 0, 0, 0],
        nodes_missing_value_tracks_true=[0, nan] + [0] * 7, classlabels_int64s=[0, 1, 2],
        class_treeids=[0] * 5, class_nodeids=[2, 3, 6, 7, 8], class_ids=[*classes, 2],
        class_weights=[1.0] * 5, base_values=[0.0] * 3,
    )  # fmt: skip
    return graph(node, shape=(None, 2), outputs=[("L", INT64), ("P", FLOAT)])


def test_tests_that_onnxruntime_merges():
    rows = np.array([[code, x] for code in range(3) for x in (0, 1, np.nan)])
    assert_same(two_equalities([0, 1, 0, 1]), rows)
    for garbled in (two_equalities([0, 1, 1, 0]), two_equalities([0, 1, 0, 1], nan=1)):
        with pytest.raises(rs.UnsupportedModel, match="takes for one"):
            rs.load(garbled)


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC"])
@pytest.mark.parametrize("base", [[], [-0.3], [0.01, -0.3]])
@pytest.mark.parametrize("last", [0.5, -0.5])
@pytest.mark.parametrize("ids", [[0], [1], [0, 1]])
def test_the_binary_cases(ids, last, base, transform):
    weights = np.array([[0.25, -0.125], [0.75, 0.375], [last, 0.0]])[:, : len(ids)]
    node = helper.make_node(
        "TreeEnsembleClassifier", ["X"], ["L", "P"], **splits(), classlabels_int64s=[5, 7],
        class_treeids=[0] * weights.size, class_nodeids=np.repeat([1, 3, 4], len(ids)).tolist(),
        class_ids=ids * 3, class_weights=weights.ravel().tolist(), post_transform=transform,
        base_values=base or None,
    )  # fmt: skip
    proto = graph(node, outputs=[("L", INT64), ("P", FLOAT)])
    assert_same(proto)
    if (model := rs.load(proto)).probability:
        for label, column in zip(model.classes, Deployed(proto).predict_proba(LINE).T, strict=True):
            np.testing.assert_array_equal(probability_of(model, label).predict(LINE), column)


@pytest.mark.parametrize("aggregate", [0, 1])
@pytest.mark.parametrize(("kind", "dtype"), [(FLOAT, "float32"), (DOUBLE, "float64")])
def test_the_operator_of_opset_5(kind, dtype, aggregate):
    def tensor(*values):
        return numpy_helper.from_array(np.array(values, dtype))

    node = helper.make_node(
        "TreeEnsemble", ["X"], ["Y"], domain=ML, n_targets=1, aggregate_function=aggregate,
        tree_roots=[2, 0, 3], nodes_featureids=[0, 1, 0, 0], nodes_splits=tensor(0.1, 0, 1, 0),
        nodes_modes=numpy_helper.from_array(np.uint8([0, 6, 3, 0])),
        nodes_truenodeids=[0, 1, 3, 4], nodes_trueleafs=[1, 1, 1, 1],
        nodes_falsenodeids=[1, 2, 0, 4], nodes_falseleafs=[0, 1, 1, 1],
        nodes_missing_value_tracks_true=[0, 0, 1, 0], membership_values=tensor(0, 3, 70, np.nan),
        leaf_targetids=[0] * 5, leaf_weights=tensor(0.1, 0.7, -0.3, 1e-3, 5),
    )  # fmt: skip
    rows = np.array([[x, code] for x in LINE[:, 0] for code in (-1, 0, 1, 3, 70, np.nan)], float)
    assert_same(graph(node, kind=kind, shape=(None, 2), outputs=[("Y", kind)]), rows)


def test_a_fixed_number_of_rows():
    model = rs.load(graph(regressor(), shape=(4, 1)))
    np.testing.assert_array_equal(model.live_predict(LINE), model.predict(LINE))


def test_without_onnxruntime_nothing_is_replayed(monkeypatch):
    monkeypatch.setattr(reader, "find_spec", lambda name: None)
    assert rs.load(graph(regressor())).live is None
    assert_same(graph(regressor()))


def step(name, *inputs, **attributes):
    return helper.make_node(name, ["X", *inputs], ["Z"], **attributes), regressor("Z")


def with_external_data():
    proto = graph(*step("Add", "c"), c=np.float32([1]))
    onnx.external_data_helper.set_external_data(proto.graph.initializer[0], "terms.bin")
    return proto


REFUSED = {
    "'Log'": graph(*step("Log")),
    "'my.ops.Identity'": graph(*step("Identity", domain="my.ops")),
    "attribute 'shrink'": graph(regressor(shrink=1)),
    "Add combines columns": graph(*step("Add", "X")),
    "Mul has a term": graph(*step("Mul", "c"), c=np.float32([-1])),
    "Concat works across rows": graph(*step("Concat", "X", axis=0)),
    "cast to integers": graph(*step("Cast", to=INT64)),
    "Imputer replaces 0": graph(*step("Imputer", domain=ML, imputed_value_floats=[1.0])),
    "Add changes what": graph(regressor(), helper.make_node("Add", ["Y", "Y"], ["W"])),
    "aggregate_function=MAX": graph(regressor(aggregate_function="MAX")),
    "post_transform=PROBIT": graph(regressor(post_transform="PROBIT")),
    "several outputs": graph(regressor(n_targets=2)),
    "the category 0.5": graph(regressor(tree=splits("EQ", (0.5, 1.0)))),
    "type FLOAT16": graph(regressor(), kind=10),
    "stated width": graph(regressor(), shape=(None, None)),
    "0 tree ensembles": graph(helper.make_node("Identity", ["X"], ["Y"])),
    "negative index": graph(*step("ArrayFeatureExtractor", "c", domain=ML), c=np.int64([-1])),
    "without a weight": graph(regressor(target_nodeids=[1, 3, 2])),
    "never reached": graph(regressor(nodes_modes=["LEAF"] * 5, target_nodeids=[0, 3, 4])),
    "external data": with_external_data(),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_refusals_name_their_cause(reason):
    with pytest.raises(rs.UnsupportedModel, match=reason):
        rs.load(REFUSED[reason])


def test_a_small_graph_cannot_ask_for_much_memory():
    names = [*(f"T{k}" for k in range(2100)), "Z"]
    steps = [helper.make_node("Add", [a, "c"], [b]) for a, b in pairwise(["X", *names])]
    long = graph(*steps, regressor("Z"), c=np.float32([1]))
    for proto in (long, *(graph(regressor(), shape=s) for s in [(2**40, 1), (None, 10**6)])):
        with pytest.raises(rs.LimitExceeded):
            rs.load(proto)


def test_a_session_is_refused_with_advice():
    with pytest.raises(rs.UnsupportedModel, match=r"InferenceSession.*path"):
        rs.load(Deployed(graph(regressor())).session)


@pytest.mark.parametrize(
    "changes",
    [
        {"nodes_truenodeids": [0, 0, 3, 0, 0]},
        {"nodes_falsenodeids": [9, 0, 4, 0, 0]},
        {"nodes_featureids": [1] * 5},
        {"nodes_values": [0.0]},
        {"nodes_modes": None},
        {"target_nodeids": [1, 3, 9]},
        {"target_weights": [0.0, 1.0, float("inf")]},
    ],
)
def test_malformed_trees(changes):
    with pytest.raises(rs.InputError):
        rs.load(graph(regressor(**changes)))


def test_a_file_that_is_cut_short(tmp_path):
    contents = graph(regressor()).SerializeToString()
    for length in range(3, len(contents) - 25, 37):
        (tmp_path / "model.onnx").write_bytes(contents[:length])
        with pytest.raises(rs.InputError, match=r"model\.onnx"):
            rs.load(tmp_path / "model.onnx")


def test_a_forests_score_is_its_probability_of_either_class():
    session, _ = deployed("onnx-forest")
    for position, label in enumerate(["no", "yes"]):
        claims = (kind(0, label=label) for kind in (rs.Increasing, rs.Decreasing))
        ruling = next(r for claim in claims if not (r := rs.prove(session.proto, claim)))
        shares = session.predict_proba(ruling.counterexample)[:, position]
        assert ruling.outcomes.tolist() == shares.tolist() and "probability" in str(ruling)


def test_a_score_that_is_no_output_is_refused():
    model = deployed("onnx-double-clipped")[0].proto
    with pytest.raises(rs.UnsupportedModel, match="scores"):
        rs.prove(model, rs.Agrees(model, tolerance=0))
