"""CatBoost with `cat_features`, against its own `predict`."""

import itertools
import json
import re

import catboost
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import robustsat as rs
from robustsat.cli import run
from robustsat.models import diagrams
from robustsat.models.boosters import catboost_categories
from robustsat.spec.hashes import category_hash, stand_in

VALUES = {"job": ["cook", "Köchin", "?", " clerk"], "zone": [-1, 7, 30], "member": ["yes", "no"]}
QUIET = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
EVERY_CTR = ["Borders:TargetBorderCount=3", "Buckets", "BinarizedTargetMeanValue", "Counter"]


def table(rows=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(values, rows) for name, values in VALUES.items()})
    X.insert(1, "pay", rng.integers(0, 6, rows) / 10)
    parity = (X.job < "d") & (X.job > "a") ^ (X.pay > 0.25) ^ (X.zone == 7) & (X.member == "no")
    X.loc[::15, "pay"] = np.nan
    return X, parity + (X.zone < 0) / 3 + (X.member == "no") / 4 + rng.normal(0, 0.2, rows)


def fit(classes=2, **options):
    X, y = table()
    kind = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
    options = {"iterations": 25, "depth": 5, "max_ctr_complexity": 4, "model_size_reg": 0} | options
    y = pd.qcut(y, classes, labels=False) if classes else y
    return kind(cat_features=list(VALUES), **QUIET | options).fit(X, y)


def document_of(model, folder, **options):
    model.save_model(folder / "model.json", format="json", **options)
    return json.loads((folder / "model.json").read_text())


def every_row(pay):
    cells = [*VALUES["job"], "new"], pay, [*VALUES["zone"], 8], [*VALUES["member"], "new"]
    return pd.DataFrame(itertools.product(*cells), columns=list(table()[0]))


def beside_cuts(model, dtype):
    cuts = np.array(model.get_borders()[1], np.float32)
    above = np.nextafter(cuts, np.float32(1))
    middle = (cuts.astype(float) + above) / 2
    pay = np.r_[cuts, above, middle, np.nextafter(middle, 0), np.nextafter(middle, 1), np.nan]
    return every_row(pay).astype({"pay": dtype})


@pytest.fixture(scope="module")
def model():
    return fit()


def test_hashes_are_catboosts(tmp_path):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcXYZ 09"), size)) for size in range(200)] + ["é" * 40]
    words += map(stand_in, (0, -1, 2**31 - 1, -(2**31)))
    pool = catboost.Pool([[w, k] for k, w in enumerate(words)], np.arange(len(words)), [0])
    fitted = catboost.CatBoostRegressor(1, **QUIET).fit(pool)
    listed = document_of(fitted, tmp_path, pool=pool)["features_info"]["cat_features_hash"]
    theirs = {entry["value"]: entry["hash"] for entry in listed}
    assert theirs == {word: category_hash(word.encode()) % 2**32 for word in words}
    assert [theirs[word] for word in words[-4:]] == [0, 2**32 - 1, 2**31 - 1, 2**31]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"classes": 3, "nan_mode": "Max"},
        {"classes": 0, "simple_ctr": EVERY_CTR, "combinations_ctr": EVERY_CTR},
        {"classes": 0, "simple_ctr": "Borders:Prior=0.3:CtrBorderCount=99"},
        {"one_hot_max_size": 3},
        {"one_hot_max_size": 9},
        {"ctr_leaf_count_limit": 3},
        {"grow_policy": "Depthwise", "depth": 4},
        {"grow_policy": "Lossguide", "max_leaves": 8},
        {"depth": 0},
    ],
    ids=str,
)
def test_every_combination_is_read_exactly(options, tmp_path):
    source = fit(**options)
    document_of(source, tmp_path)
    source.save_model(tmp_path / "model.cbm")
    loaded = [rs.load(given) for given in (source, tmp_path / "model.json", tmp_path / "model.cbm")]
    assert len({each.digest for each in loaded}) == 1
    for dtype in ("float64", "float32"):
        X, form = beside_cuts(source, dtype), loaded[1]
        sums = form.sums(form.columns.encode(X).values) + source.get_scale_and_bias()[1]
        expected = source.predict(X, prediction_type="RawFormulaVal")
        np.testing.assert_array_equal(sums.ravel(), expected.ravel())
        np.testing.assert_array_equal(form.predict(X), source.predict(X).ravel())


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("split", {"split_index": 10**6}, "split_index"),
        ("ctr", {"ctr_type": "FeatureFreq"}, "differs from its identifier"),
        ("table", {"hash_stride": 10**12}, "hash_stride"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(model, part, change, message, tmp_path):
    document = document_of(model, tmp_path)
    parts = {
        "split": document["oblivious_trees"][0]["splits"],
        "ctr": document["features_info"]["ctrs"],
        "table": [*document["ctr_data"].values()],
    }
    parts[part][0].update(change)
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(rs.InputError, match=message):
        rs.load(tmp_path / "model.json")


def test_the_models_above_hold_every_kind_of_element_and_ctr(tmp_path):
    source = fit(0, simple_ctr=EVERY_CTR, combinations_ctr=EVERY_CTR)
    ctrs = document_of(source, tmp_path)["features_info"]["ctrs"]
    assert len({ctr["ctr_type"] for ctr in ctrs}) == len(EVERY_CTR)
    assert len({e["combination_element"] for ctr in ctrs for e in ctr["elements"]}) == 3


@pytest.mark.parametrize("unseen", [True, False])
@pytest.mark.parametrize("engine", ["search", "sat"])
def test_a_category_ranges_over_every_hash_whatever_the_rows_hold(model, engine, unseen):
    X = every_row([0.0, 0.4])
    X["label"] = model.predict(X)
    X = X if unseen else X[(X.job != "new") & (X.zone != 8)]
    rows = X[(X.job == "cook") & (X.member == "yes")]
    for free in VALUES:
        varies = X.groupby([c for c in X if c not in (free, "label")]).label.transform("nunique")
        threat = rs.Linf(0, rs.Domain(free=[free], unseen=unseen))
        audit = rs.audit(model, rows.drop(columns="label"), threat=threat, engine=engine)
        attacks = audit.attacks()
        assert attacks.index.tolist() == rows.index[varies[rows.index] > 1].tolist()
        assert (model.predict(attacks) != rows.label[attacks.index]).all()


def test_names_come_from_the_rows_the_domain_or_the_file(model, tmp_path):
    X = table()[0]
    cooks = X[X.job == "cook"]

    def jobs(source, rows, **domain):
        threat = rs.Linf(0, rs.Domain(free=["job"], unseen=False, **domain))
        attacks = rs.audit(source, rows, threat=threat).attacks()
        assert len(attacks)
        assert (model.predict(attacks) != model.predict(rows.loc[attacks.index])).all()
        return set(attacks.job)

    assert all(job.endswith("#unnamed") for job in jobs(model, cooks))
    assert jobs(model, X) <= set(VALUES["job"])
    assert jobs(model, cooks, categories={"job": ["cook", "?"]}) == {"?"}
    document_of(model, tmp_path, pool=catboost.Pool(X, cat_features=list(VALUES)))
    assert jobs(tmp_path / "model.json", cooks) <= set(VALUES["job"])


def test_whole_numbers_stay_whole_in_a_table_of_numbers():
    X, y = table()
    X = X[["pay", "zone"]]
    source = catboost.CatBoostClassifier(9, cat_features=["zone"], **QUIET).fit(X, y > 0.5)
    attacks = rs.audit(source, X, threat=rs.Hamming(1, rs.Domain(unseen=False))).attacks()
    assert attacks.zone.dtype == X.zone.dtype
    assert len(attacks)
    assert (source.predict(attacks) != source.predict(X.loc[attacks.index])).all()


@pytest.mark.parametrize("cell", [np.nan, None, 1.5, 2**63])
def test_a_cell_that_catboost_refuses_is_refused(model, cell):
    with pytest.raises(rs.InputError, match="row 0, column zone"):
        rs.load(model).predict([["cook", 0.1, cell, "no"]])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_behind_a_pipeline(dtype):
    X, y = table()
    X.loc[::7, "job"] = np.nan
    front = make_column_transformer(
        (SimpleImputer(strategy="constant", fill_value="none"), ["job"]),
        ("passthrough", ["zone", "member"]),
        (StandardScaler(), ["pay"]),
    ).set_output(transform="pandas")
    last = catboost.CatBoostClassifier(20, cat_features=(0, 1, 2), max_ctr_complexity=4, **QUIET)
    source = make_pipeline(front, last).fit(X, y > 0.5)
    rows = pd.concat([X, every_row([0.1, 0.25, 0.3])], ignore_index=True).astype({"pay": dtype})
    np.testing.assert_array_equal(rs.load(source).predict(rows), source.predict(rows))
    attacks = rs.audit(source, rows[:40], threat=rs.Hamming(1)).attacks()
    assert len(attacks)
    assert (source.predict(attacks) != source.predict(rows.loc[attacks.index])).all()


def test_against_a_model_that_knows_only_some_of_the_names(model):
    X, y = table()
    known = X.job != "?"
    front = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["job", "member"]))
    other = make_pipeline(front, DecisionTreeClassifier()).fit(X[known], (y[known] > 0.5) * 1)
    rows = every_row([0.0, 0.4])
    for target in (other, fit(one_hot_max_size=4)):
        audit = rs.audit(model, rows, threat=rs.Linf(0), target=target)
        differ = rows.index[model.predict(rows) != target.predict(rows)]
        assert audit.attacks().index.tolist() == differ.tolist()


def test_the_command_reads_a_binary_file_and_names_in_a_table(model, tmp_path):
    X = table()[0][:60]
    model.save_model(tmp_path / "model.cbm")
    X.assign(label=model.predict(X)).to_csv(tmp_path / "rows.csv", index=False)
    files = [str(tmp_path / name) for name in ("model.cbm", "rows.csv", "out.csv")]
    run(["audit", *files[:2], "--label", "label", "--hamming", "1", "--csv", files[2]])
    written = (tmp_path / "out.csv").read_text()
    assert written.count("vulnerable") == len(rs.audit(model, X, threat=rs.Hamming(1)).attacks())
    assert "job" in written
    assert "#unnamed" not in written


def test_a_binary_file_that_is_cut_short_anywhere_is_named(model, tmp_path):
    model.save_model(path := tmp_path / "model.cbm")
    whole = path.read_bytes()
    for length in np.linspace(4, len(whole) - 1, 200, dtype=int):
        path.write_bytes(whole[:length])
        with pytest.raises(rs.InputError, match="CatBoost cannot read it"):
            rs.load(path)


def test_what_the_export_loses_is_refused(model):
    with pytest.raises(rs.UnsupportedModel, match="different borders"):
        rs.load(fit(0, simple_ctr=["Borders:TargetBorderCount=3", "Borders:TargetBorderCount=1"]))
    with pytest.raises(rs.UnsupportedModel, match="sum of models"):
        rs.load(catboost.sum_models([model, model]))
    X, y = table()
    later = catboost.CatBoostClassifier(3, cat_features=list(VALUES), **QUIET)
    with pytest.raises(rs.UnsupportedModel, match="init_model"):
        rs.load(later.fit(X[:99], (y[:99] > 1) * 1, init_model=model))


@pytest.mark.parametrize(
    ("module", "limit", "words"),
    [
        (catboost_categories, "MAX_CATEGORIES", "most of them in column job"),
        (diagrams, "MAX_EXPANDED_NODES", "over 4 nodes"),
        (diagrams, "MAX_CUTS", "over 4 cuts"),
        (diagrams, "MAX_BRANCHES", "max_ctr_complexity=1"),
    ],
)
def test_a_model_past_a_limit_is_refused(model, monkeypatch, module, limit, words):
    monkeypatch.setattr(module, limit, 4)
    with pytest.raises(rs.LimitExceeded, match=re.escape(words)):
        rs.load(model)
