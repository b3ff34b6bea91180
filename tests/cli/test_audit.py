import json
import os
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import robustsat as rs
from robustsat.inputs.tables import source
from tests.cli.conftest import NAMES, read_results

AUDIT = "audit model.json data.csv --label risk"


def assert_same(report, audit):
    assert [result["row"] for result in report["results"]] == list(range(len(audit)))
    assert [result["verdict"] for result in report["results"]] == audit.verdicts
    assert report["robust_accuracy"] == list(audit.robust_accuracy)
    assert {verdict: report[verdict] for verdict in rs.Verdict} == audit.counts
    assert report["rows"] == len(audit) and 0 < report["robust"] < len(audit)


@pytest.mark.parametrize(
    ("flags", "threat"),
    [
        ("--linf 0.1", rs.Linf(0.1)),
        ("--linf 0.1 --engine sat", rs.Linf(0.1)),
        ("--l1 0.1", rs.L1(0.1)),
        ("--l2 0.1 --jobs 2", rs.L2(0.1)),
        ("--hamming 0", rs.Hamming(0)),
    ],
)
def test_the_command_agrees_with_the_library(command, frame, tree, flags, threat, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_CELLS", 50)
    report = command(f"{AUDIT} {flags} --json - --csv out.csv.gz").json
    assert_same(report, rs.audit(tree, frame, threat, frame.risk))
    assert (report["model"], report["threat"]) == (rs.load(tree).digest, threat.to_json())
    table = read_results("out.csv.gz")
    assert list(table.columns) == ["row", "verdict", *NAMES]
    attacks = table[table.verdict == "vulnerable"]
    assert (tree.predict(attacks[NAMES]) != frame.risk[attacks.row]).all()
    points = [result["counterexample"] or [np.nan] * 3 for result in report["results"]]
    np.testing.assert_equal(table[NAMES].to_numpy(), points)


def test_results_are_on_standard_output_and_nothing_else_is_printed(command):
    status, out, err = command(f"{AUDIT} --linf 0.1")
    assert (status, err) == (0, "")
    assert out.startswith("60 rows: ") and "Robust accuracy: " in out and " → " in out


def test_a_terminal_gets_a_progress_bar(command, monkeypatch):
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda stream: True, raising=False)
    assert "60/60" in command(f"{AUDIT} --linf 0.1").err


def test_the_gate_compares_the_lower_bound(command):
    accuracy, _ = command(f"{AUDIT} --linf 0.1 --json -").json["robust_accuracy"]
    assert command(f"{AUDIT} --linf 0.1 --fail-under {accuracy}").status == 0
    assert command(f"{AUDIT} --linf 0.1 --fail-under {accuracy + 1e-9}").status == 1
    hurried = command(
        f"{AUDIT} --linf 0.1 --engine sat --timeout 0 --fail-under {accuracy} --json -"
    )
    lower, upper = json.loads(hurried.out)["robust_accuracy"]
    assert hurried.status == 1 and lower < accuracy <= upper


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes")
@pytest.mark.parametrize("flags", ["--csv -", ""])
@pytest.mark.parametrize(("gate", "status"), [(0.1, 0), (1, 1)])
def test_a_reader_that_stops_early_leaves_the_gates_status(command, flags, gate, status):
    line = f"-m robustsat {AUDIT} --linf 0.1 --engine sat --fail-under {gate} {flags}"
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        done = subprocess.run([sys.executable, *line.split()], stdout=closed, stderr=closed)
    assert done.returncode == status


def test_a_concept_against_a_target(command):
    h, c = rs.Conjunction("x0 & x1", n=3), rs.Conjunction("x0 & x1 & x2", n=3)
    h.save("h.json"), c.save("c.json")
    cube = (np.arange(8)[:, None] >> np.arange(3)) & 1
    np.save("cube.npy", cube)
    report = command(
        "audit h.json cube.npy --target c.json --hamming 1 --json - --html r.html"
    ).json
    assert_same(report, rs.audit(h, cube, rs.Hamming(1), target=c))
    assert report["target"] == c.digest and c.digest in Path("r.html").read_text("utf-8")


def test_a_regressor_from_a_pickle(command, frame):
    frame = frame.assign(price=frame.age * 10)
    model = DecisionTreeRegressor(max_depth=3).fit(frame[NAMES], frame.price)
    joblib.dump(model, "m.joblib"), frame.to_csv("d.csv", sep=";", decimal=",")
    line = "audit m.joblib d.csv --label price --linf 0.03 --tolerance 1 --json - --html r.html"
    assert "--allow-pickle" in command(line).error
    expected = rs.audit(model, frame, rs.Linf(0.03), frame.price, tolerance=1)
    assert_same(command(line, "--allow-pickle").json, expected)


def test_text_stays_text_in_every_report(command):
    name, values = "=cmd|<b>", ["@SUM(1)", "<script>, x"]
    rows = pd.DataFrame({name: values * 2, "n\x1b[2J": [-1.0] * 4})
    labels = ["<i>", "&amp;"] * 2
    encoder = make_column_transformer((OneHotEncoder(), [name]), remainder="passthrough")
    joblib.dump(make_pipeline(encoder, DecisionTreeClassifier()).fit(rows, labels), "m.joblib")
    rows.assign(y=labels).to_csv("d.csv")
    line = "audit m.joblib d.csv --label y --hamming 1 --allow-pickle --resume j"
    for _ in ("fresh", "from the journal"):
        report = command(f"{line} --json - --csv o.csv --html o.html").json
        assert report["results"][0]["counterexample"] == [values[1], -1]
        assert Path("o.csv").read_text().splitlines()[:3] == [
            "row,verdict,'=cmd|<b>,n\x1b[2J",
            '0,vulnerable,"<script>, x",-1.0',
            "1,vulnerable,'@SUM(1),-1.0",
        ]
        page = Path("o.html").read_text("utf-8")
        assert (
            "=cmd|&lt;b&gt;" in page and "&lt;i&gt; → &amp;amp;" in page and "<script" not in page
        )
    assert "\x1b" not in command("certify m.joblib --allow-pickle --linf 1 --point @SUM(1),x").error


def test_each_robust_row_gets_a_proof_that_checks(command):
    command(f"{AUDIT} --linf 0.01 --proofs proofs")
    report = command(f"{AUDIT} --linf 0.1 --proofs proofs --json -").json
    robust = {f"row-{r['row']}.json.gz" for r in report["results"] if r["verdict"] == "robust"}
    assert {path.name for path in Path("proofs").iterdir()} == robust
    status, out, _ = command("check proofs --model model.json")
    assert status == 0 and out.endswith(f"{len(robust)} of {len(robust)} proofs are valid\n")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "expected a ball"),
        ("--l1 1 --l2 1", "--l1 and --l2"),
        ("--linf -1", "--linf"),
        ("--linf nan", "nan is not a number"),
        ("--linf 1 --fail-under 80", "--fail-under"),
        ("--linf 1 --fail-under nan", "--fail-under"),
        ("--linf 1 --jobs 0", "n_jobs=0"),
        ("--linf 1 --encoding hex", "not a text encoding"),
        ("--linf 1 --target model.json", "both --label and --target"),
        ("--linf 1 --tolerance 1", "for a classifier"),
        ("--linf 1 --ignore age", "'age' is one of the model's features"),
        ("--linf 1 --frobnicate", "No such option"),
        ("--linf 1 --csv data.csv", "also an input"),
        ("--linf 1 --csv link.csv", "also an input"),
        ("--linf 1 --resume ./model.json", "also an input"),
        ("--linf 1 --json x --resume x", "two outputs"),
        ("--linf 1 --json - --csv -", "two outputs"),
        ("--linf 1 --html nowhere/r.html", "cannot write nowhere"),
        ("--linf 1 --proofs data.csv/p", "data.csv/p"),
    ],
)
def test_bad_input_is_one_line_before_any_work(command, flags, message, monkeypatch):
    os.link("data.csv", "link.csv")
    monkeypatch.delattr("robustsat.verify.Auditor.stream")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in command(f"{AUDIT} {flags}").error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_late_bad_cell_is_placed_and_leaves_the_old_report(command, frame, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_CELLS", 50)
    frame.assign(ratio=frame.ratio.where(frame.index != 50)).to_csv("data.csv", index=False)
    Path("r.json").write_text("old")
    error = command(f"{AUDIT} --linf 0.1 --json r.json").error
    assert "data.csv: line 52 (row 50, counted from 0), column ratio: got nan" in error
    assert Path("r.json").read_text() == "old" and len(list(Path().iterdir())) == 3
    assert "row 50" in command(f"{AUDIT} --linf 0.1 --csv -").error  # and standard output is empty
