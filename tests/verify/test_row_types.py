"""A verdict is about `predict` on rows of the type that the user gave."""

import json
import pickle
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import robustsat as rs
from robustsat.cli import run


def assert_robust_where_right(model, X, y):
    """At radius 0 a row is robust exactly if the real `predict` gets it right."""
    right = model.predict(X) == y
    np.testing.assert_array_equal(rs.load(model).predict(X), model.predict(X))
    audit = rs.audit(model, X, rs.Linf(0), y, proof=True)
    assert audit.verdicts == np.where(right, "robust", "vulnerable").tolist()
    return audit


@pytest.fixture(scope="module")
def counts():
    """XGBoost splits at the training values themselves, so a last bit decides many rows."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 90, (1500, 3)), columns=["age", "hours", "years"])
    return X, (np.sin(X).sum(axis=1) + rng.normal(0, 0.5, len(X)) > 0).to_numpy(int)


@pytest.fixture(scope="module")
def scaled(counts):
    X, y = counts
    return make_pipeline(StandardScaler(), XGBClassifier(n_estimators=20)).fit(X.astype("f4"), y)


@pytest.fixture(scope="module")
def hourly():
    X = np.random.default_rng(0).integers(1_700_000_000, 1_700_100_000, (3000, 1))
    y = X[:, 0] // 3600 % 2
    return LGBMClassifier(verbose=-1).fit(X.astype(float), y), X, y


def test_adult_as_float32_behind_a_scaler(shared):
    table = pd.read_csv(shared / "data" / "adult.csv.gz")
    X, y = table.iloc[:15_000, :-1].astype("float32"), pd.factorize(table.iloc[:15_000, -1])[0]
    model = make_pipeline(StandardScaler(), XGBClassifier()).fit(X[:10_000], y[:10_000])
    assert_robust_where_right(model, X[10_000:], y[10_000:])


@pytest.mark.parametrize(
    "dtype",
    [
        "float32", "float16", "int16", "Float32",
        {"age": "float32", "hours": "int8", "years": "uint8"},
        {"age": "float32"},
    ],
    ids=str,
)  # fmt: skip
def test_a_scaler_computes_in_the_type_of_the_table(scaled, counts, dtype):
    assert_robust_where_right(scaled, counts[0].astype(dtype), counts[1])


def test_the_types_really_differ(scaled, counts):
    assert (scaled.predict(counts[0]) != scaled.predict(counts[0].astype("f4"))).sum() > 10


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_each_branch_computes_in_its_own_type(counts, output):
    X, y = counts[0].astype({"age": "float32", "hours": "int8"}), counts[1]
    sentinel = make_pipeline(SimpleImputer(missing_values=7), RobustScaler())
    branches = make_column_transformer((sentinel, ["age", "hours"]), (MinMaxScaler(), ["years"]))
    branches.set_params(transformer_weights={"pipeline": 0.3}).set_output(transform=output)
    model = make_pipeline(branches, StandardScaler(), XGBClassifier(n_estimators=20))
    assert_robust_where_right(model.fit(X, y), X, y)


def test_one_column_in_two_float_types_is_refused_by_name(counts):
    X, y = counts[0].astype({"age": "float32", "hours": "int8"}), counts[1]
    steps = (StandardScaler(), ["age", "hours"]), (MinMaxScaler(), ["hours"])
    model = make_pipeline(make_column_transformer(*steps), DecisionTreeClassifier()).fit(X, y)
    with pytest.raises(rs.UnsupportedModel, match="both float32 and float64"):
        rs.audit(model, X, rs.Linf(0))


def test_lightgbm_casts_an_integer_array_but_no_dataframe(hourly):
    model, X, y = hourly
    assert (model.predict(X) != model.predict(pd.DataFrame(X))).any()
    for table in (X, pd.DataFrame(X), X.astype("f4")):
        assert_robust_where_right(model, table, y)
    passing = make_pipeline(make_column_transformer(("passthrough", [0])), model)
    passing[0].fit(X)
    assert_robust_where_right(passing, X, y)


def test_a_point_is_rounded_to_a_float_and_never_to_an_integer():
    model = HistGradientBoostingClassifier(min_samples_leaf=1).fit([[0], [1]] * 9, [0, 1] * 9)
    assert rs.certify(model, np.array([0]), rs.Linf(0.6)).changes == {"x0": (0, 0.6)}
    assert rs.radius(model, np.zeros(1)).upper == np.nextafter(0.5, 1)
    assert rs.radius(model, np.zeros(1, "f4")).upper == np.nextafter(0.5 + 2.0**-25, 1)


def test_a_point_carries_its_type_or_takes_the_stated_one(scaled, counts):
    X = counts[0].astype("float32")
    row = X[scaled.predict(X) != scaled.predict(counts[0])].iloc[0]
    label, plain = scaled.predict(row.to_frame().T)[0], rs.load(scaled)
    for x in (row, row.to_frame().T, row.to_numpy(), list(row.to_numpy()), dict(row)):
        assert rs.certify(plain, x, rs.Linf(0), label)
    assert not rs.certify(plain, row.tolist(), rs.Linf(0), label)
    for dtype in ("float32", np.float32, X.dtypes, dict(X.dtypes), ["f4"] * 3):
        stated = rs.load(scaled, dtype=dtype)
        assert rs.certify(stated, row.tolist(), rs.Linf(0), label)
        assert not rs.certify(stated, row.astype(float), rs.Linf(0), label)
    assert rs.certify(pickle.loads(pickle.dumps(plain)), row, rs.Linf(0), label)


@pytest.mark.parametrize(
    ("dtype", "message"),
    [("floaty", "dtype 'floaty'"), ("str", "dtype 'str'"), (["f4"], "1 dtypes"), ({"z": int}, "z")],
)
def test_a_bad_dtype_is_named(scaled, dtype, message):
    with pytest.raises(rs.InputError, match=message):
        rs.load(scaled, dtype=dtype)


def test_a_proof_records_the_type(scaled, counts, tmp_path):
    audit = assert_robust_where_right(scaled, counts[0].astype("float32"), counts[1])
    assert "on float32 rows" in repr(audit) and "float32 rows" in audit._repr_html_()
    next(iter(audit.proofs.values())).save(path := tmp_path / "proof.json")
    assert str(rs.check_proof(path, scaled)).endswith("on float32 rows")
    document = json.loads(path.read_text())
    document["claim"]["dtype"] = "float64"
    path.write_text(json.dumps(document))
    with pytest.raises(rs.InvalidProof, match="is about the model"):
        rs.check_proof(path, scaled)


def test_an_audit_raises_where_the_real_predict_differs(hourly):
    model, X, _ = hourly
    unaware = replace(rs.load(model), floats_of=lambda dtype, count: [np.dtype(float)] * count)
    wrong = X[model.predict(X) != model.predict(X.astype(float))]
    with pytest.raises(rs.ReplayMismatch, match="row 0 as it was given"):
        rs.audit(unaware, wrong, rs.Linf(0))


def test_the_command_takes_the_type_from_the_file_or_the_option(hourly, tmp_path, monkeypatch):
    model, X, y = hourly
    monkeypatch.chdir(tmp_path)
    model.booster_.save_model("model.txt")
    np.save("rows.npy", np.column_stack([X, y]))
    pd.DataFrame({"t": X[:, 0], "y": y}).to_csv("rows.csv", index=False)
    pd.DataFrame({"t": X[:, 0].astype("f4"), "y": y}).to_parquet("rows.parquet")

    def audit(arguments):
        status = run(f"audit model.txt --label -1 --linf 0 --json o.json {arguments}".split())
        found = json.loads((tmp_path / "o.json").read_text())
        return status or (found["dtype"], found["robust"])

    narrow, wide = ((model.predict(rows) == y).sum() for rows in (X, X.astype(float)))
    assert audit("rows.npy") == audit("rows.csv --dtype int64") == ("int64", narrow)
    assert audit("rows.parquet") == audit("rows.csv --dtype t=float32") == (["float32"], narrow)
    assert audit("rows.csv --resume journal") == ("float64", wide) and narrow != wide
    assert audit("rows.csv --resume journal --dtype float32") == 2


@pytest.mark.parametrize("as_table", [np.array, pd.DataFrame])
def test_an_integer_that_would_round_twice_is_refused(as_table):
    tree = DecisionTreeClassifier().fit([[2.0**60 - 2**38], [2.0**60 + 3 * 2**37]], [0, 1])
    beside_a_tie, further = (as_table([[2**60 + 2**36 + step]]) for step in (1, 1000))
    assert tree.predict(beside_a_tie) != tree.predict(beside_a_tie.astype(float))
    with pytest.raises(rs.InputError, match="cannot tell which float32"):
        rs.certify(tree, beside_a_tie, rs.Linf(0), y=0)
    assert rs.certify(tree, further, rs.Linf(0), y=tree.predict(further)[0])


def test_a_counterexample_on_such_a_tie_is_shown():
    X = np.array([[2**60], [2**60 + 2**38]])
    tree = DecisionTreeClassifier().fit(X, [0, 1])
    found = rs.radius(tree, X[:1])
    assert found.counterexample.item() == 2**60 + 3 * 2**36
    assert found.to_frame()["prediction_after"].tolist() == tree.predict(found.attacks()) == [1]
    assert rs.certify(tree, X[0], rs.Linf(found.upper.item())).changes


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_a_missing_category_among_integer_columns_stays_missing():
    X = pd.DataFrame({"grade": pd.Categorical([1, 2, None] * 30), "n": 0})
    y = X["grade"].isna()
    model = lightgbm.LGBMClassifier(min_data_per_group=1, verbose=-1).fit(X, y)
    found = rs.audit(model, X[:3], rs.Linf(0))
    assert np.isnan(found.rows.values[:, 0]).tolist() == [False, False, True]
    with pytest.raises(rs.InputError, match="categorical column with a missing value"):
        rs.audit(DecisionTreeClassifier().fit(X.astype(float), y), X[:3], rs.Linf(0))


def test_a_stream_keeps_its_type_while_the_auditor_takes_another():
    model = rs.load(DecisionTreeClassifier().fit([[0], [1]], [0, 1]))
    X = np.array([[1.0], [0.25]])
    with rs.Auditor(model, rs.Linf(0), proof=True) as auditor:
        stream = auditor.stream(X, [0, 0])
        next(stream)
        auditor.audit(X.astype("float16"))
        assert rs.check_proof(next(stream).proofs[1], model)["dtype"] == "float64"
