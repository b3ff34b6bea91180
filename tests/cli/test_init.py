"""`robustsat init`: what it guesses, and that every check that it writes can be run."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import robustsat as rs
from tests.cli.conftest import NAMES

ODD = ['say "hi"', "two\nlines", "a.b", "esc\x1b\x7f", "größe\u2028€", "]\n[[check]]", "back\\"]


def uncommented(text):
    start, _, examples = text.partition("# More kinds of check")
    return start + re.sub(r"(?m)^# ", "", examples.partition("\n")[2])


def written(command, line, *more):
    outcome = command(f"init {line} --output -", *more)
    assert outcome.status == 0, outcome.err
    return tomllib.loads(outcome.out)


def run_with_examples(command, line, *more):
    """The spec with all of its examples, once it has been verified and checked."""
    assert (outcome := command(f"init {line}", *more)).status == 0, outcome.err
    path = Path("signoff.toml")
    path.write_bytes(uncommented(path.read_bytes().decode()).encode())
    verified = command("verify signoff.toml --output out")
    assert verified.status in (0, 1), verified.err
    checked = command("check out --spec signoff.toml")
    assert checked.status == verified.status and "bears out" in checked.out + checked.err
    return tomllib.loads(path.read_bytes().decode())


def keys_of(spec):
    return {key for check in spec["check"] for key in check}


def test_the_spec_runs_as_it_is_from_another_folder(command):
    Path("specs").mkdir()
    assert command("init model.json data.csv --output specs/first.toml").status == 0
    spec = tomllib.loads(text := Path("specs/first.toml").read_text())
    assert spec["model"] == "../model.json"
    assert spec["data"] == {"path": "../data.csv", "label": "risk"} and "# Guessed" in text
    [check] = spec["check"]
    assert check["by"] == "risk" and check["radii"].keys() == set(NAMES)
    assert all(0.01 <= radius <= 0.04 for radius in check["radii"].values())
    assert command("verify specs/first.toml --output out").status in (0, 1)
    assert Path("out").is_dir()


def test_odd_names_stay_text_and_every_example_runs(command):
    skops = pytest.importorskip("skops.io")
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40, len(ODD))).round(2), columns=ODD)
    X[ODD[1]], X[ODD[2]] = rng.integers(0, 2, 40), rng.integers(0, 90, 40)
    X.loc[3, ODD[2]] = np.nan
    y = np.where(X[ODD[0]] > 0, 'y"es', "n\no")
    skops.dump(RandomForestClassifier(3, max_depth=2, random_state=0).fit(X, y), "forest.skops")
    X.assign(**{"the\nlabel": y}).to_csv("odd.csv", index=False)
    spec = run_with_examples(command, "forest.skops odd.csv --threshold 0.4")
    assert spec["data"]["label"] == "the\nlabel"
    assert spec["check"][0]["radii"].keys() == set(ODD) - {ODD[1]}
    assert spec["domain"] == {
        "integer": ODD[1:3],
        "lower": dict.fromkeys(ODD[1:3], 0),
        "upper": {ODD[1]: 1},
    }
    assert keys_of(spec) >= {
        *("linf", "hamming", "l1", "l2", "weights", "into", "attackers", "target", "between"),
        *("increasing", "decreasing", "independent_of", "agrees_with", "predicts"),
    }
    assert all(c["domain"]["optional"] == [ODD[2]] for c in spec["check"] if "increasing" in c)


def test_a_regressor_gets_a_tolerance_and_no_guessed_label(command, frame):
    price = np.random.default_rng(0).permutation(60) * 100
    rs.RobustBoostRegressor(n_estimators=3).fit(frame[NAMES], price).save("prices.json")
    frame[NAMES].assign(price=price).to_csv("prices.csv", index=False)
    spec = run_with_examples(command, "prices.json prices.csv")
    assert spec["data"] == {"path": "prices.csv"} and spec["check"][0]["tolerance"] > 0
    assert keys_of(spec).isdisjoint({"by", "into", "predicts", "between"})
    [labelled] = written(command, "prices.json prices.csv --label price")["check"]
    assert labelled["tolerance"] > spec["check"][0]["tolerance"]  # it allows for the model's errors


def test_a_concept_is_attacked_by_flips(command):
    rs.Formula("x0 & ~x1", n=3).save("concept.json")
    Path("bits.csv").write_text("x0,x1,x2,y\n1,0,0,1\n0,0,0,0\n1,1,0,0\n")
    spec = run_with_examples(command, "concept.json bits.csv")
    assert spec["data"]["label"] == "y" and spec["check"][0]["hamming"] == 1


@pytest.mark.parametrize(
    ("more", "roles"),
    [
        ({"who": [f"c{n}" for n in range(60)]}, {"label": "risk", "id": "who"}),
        ({"who": np.arange(60) * 7, "score": np.arange(60) / 7}, {"label": "risk", "id": "who"}),
        ({"who": range(60), "also": range(60)}, {"label": "risk"}),
        ({"who": [0, *range(59)]}, {"label": "risk"}),
        ({"who": [None, *range(59)]}, {"label": "risk"}),
        ({"old": "low"}, {}),
        ({"risk": ["low"] * 59 + [None]}, {}),
    ],
)
def test_roles_are_guessed_only_where_one_column_fits(command, frame, more, roles):
    frame.assign(**more).to_csv("more.csv", index=False)
    assert written(command, "model.json more.csv")["data"] == {"path": "more.csv"} | roles


def test_columns_taken_in_order_need_the_others_set_aside(command, frame):
    frame.assign(who=range(60)).to_csv("bare.csv", index=False, header=False)
    data = written(command, "model.json bare.csv")["data"]
    assert data == {"path": "bare.csv", "label": "3", "id": "4"}
    assert written(command, "model.json bare.csv --label -2")["data"]["id"] == "4"
    frame.assign(pay=np.arange(60) * 7).to_csv("bare.csv", index=False, header=False)
    assert "set other columns aside" in command("init model.json bare.csv").error
    assert written(command, "model.json bare.csv --ignore 4")["data"]["label"] == "3"


def test_a_pipeline_may_drop_the_id_and_read_text(command, frame):
    skops = pytest.importorskip("skops.io")
    X = frame[NAMES].assign(who=[f"c{n}" for n in range(60)], job=["chef", "clerk"] * 30)
    steps = make_column_transformer((OneHotEncoder(), ["job"]), ("passthrough", NAMES))
    forest = RandomForestClassifier(2, max_depth=2, random_state=0)
    skops.dump(make_pipeline(steps, forest).fit(X, frame.risk), "pipeline.skops")
    X.assign(risk=frame.risk).to_parquet("jobs.parquet")
    spec = run_with_examples(command, "pipeline.skops jobs.parquet")
    assert spec["data"] == {"path": "jobs.parquet", "label": "risk", "id": "who"}
    assert spec["check"][1]["hamming"] == 1 and spec["check"][1]["domain"] == {"frozen": NAMES}


def test_options_are_written_down(command, frame):
    table = frame.assign(who=range(60), also=range(60), note="é")
    table.to_csv("eu.txt", index=False, sep=";", decimal=",", encoding="cp1252")
    spec = written(
        command,
        "model.json eu.txt --label risk --id who --ignore note --decimal comma --encoding cp1252 "
        "--format csv --header --dtype float32 --threshold 0",
    )
    assert (spec["dtype"], spec["threshold"]) == ("float32", 0)
    assert spec["data"] == {
        "path": "eu.txt",
        "label": "risk",
        "id": "who",
        "ignore": ["note"],
        "format": "csv",
        "header": True,
        "decimal": "comma",
        "encoding": "cp1252",
    }


def test_nothing_is_overwritten_and_bad_rows_leave_no_file(command, frame):
    Path("mine.toml").write_text("mine")
    assert "exists already" in command("init model.json data.csv --output mine.toml").error
    assert Path("mine.toml").read_text() == "mine"
    frame.assign(age=["old", *frame.age[1:]]).to_csv("bad.csv", index=False)
    assert "line 2" in command("init model.json bad.csv").error
    assert not Path("signoff.toml").exists()
