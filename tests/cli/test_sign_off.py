"""`verify` and `check --spec`: gates, bad specs, tampering, and runs that are cut short."""

import gzip
import hashlib
import json
import shutil
import signal
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import robustsat as rs
from robustsat.inputs import tables
from robustsat.inputs.tables import source
from robustsat.signoff.workshop import opened_database
from tests.cli.conftest import NAMES
from tests.cli.test_resume import UNFINISHED, asked, long_audit, start  # noqa: F401

HEAD = """
model = "forest.json"
[data]
path = "people.csv"
label = "risk"
id = "customer"
[domain]
lower = 0
"""
CHECKS = """
[[check]]
name = "Noise"
linf = 0.08
at_least = 0.3
by = "region"

[[check]]
l1 = 0.05
at_least = "30%"
by = "risk"

[[check]]
predicts = "high"
domain = { lower = 0.9 }
"""
VIOLATED = '[[check]]\nindependent_of = "age"\n'
VERIFY, CHECK = "verify spec.toml --output out", "check out --spec spec.toml"
ROWS = Path("out/evidence/check-1.rows.gz")


@pytest.fixture(scope="module")
def forest(frame):
    return rs.GrootForest(12, max_depth=4, random_state=0).fit(frame[NAMES], frame.risk)


@pytest.fixture
def people(command, frame, forest):
    forest.save("forest.json")
    table = frame.assign(customer=[f"C{n:03}" for n in range(60)], region=["north", "south"] * 30)
    table.to_csv("people.csv", index=False)
    return table


@pytest.fixture
def verify(command, people):
    def run(checks=CHECKS, head=HEAD, options=""):
        Path("spec.toml").write_text(head + checks)
        return command(f"{VERIFY} {options}")

    return run


@pytest.fixture
def refusal(command, verify):
    """What `check` says about a folder that was right until the test edited something."""
    assert verify(CHECKS + VIOLATED).status == 1
    assert "bears out every figure" in command(CHECK).out

    def reason():
        outcome = command(CHECK)
        assert (outcome.status, outcome.err) == (1, "") and outcome.out.startswith("out: invalid: ")
        return outcome.out

    return reason


def edit(path, old, new, count=1):
    path = Path(path)
    read, write = (gzip.decompress, gzip.compress) if path.suffix == ".gz" else (bytes, bytes)
    contents = read(path.read_bytes())
    assert old.encode() in contents
    path.write_bytes(write(contents.replace(old.encode(), new.encode(), count)))


def row_lines(path=ROWS):
    header, *lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    return header, [line.split(" ", 2) for line in lines]


def write_lines(header, lines):
    ROWS.write_bytes(gzip.compress("\n".join([header, *map(" ".join, lines), ""]).encode()))


def cover_up(name, old_contents):
    """Record an edited file's new hash, as a forger would."""
    old, new = (hashlib.sha256(c).hexdigest() for c in (old_contents, Path(name).read_bytes()))
    edit("out/results.json", old, new)


def test_a_sign_off_passes_and_is_borne_out(command, verify, people, forest):
    outcome = verify()
    assert outcome.status == 0, outcome
    assert sorted(p.relative_to("out").as_posix() for p in Path("out").rglob("*.*")) == [
        "evidence/check-1.rows.gz", "evidence/check-2.rows.gz", "evidence/check-3.proof.json.gz",
        "junit.xml", "report.html", "results.json",
    ]  # fmt: skip
    audit = rs.audit(forest, people[NAMES], rs.Linf(0.08, rs.Domain(lower=0)), people.risk)
    assert [verdict for _, verdict, _ in row_lines()[1]] == audit.verdicts
    results, page = json.loads(Path("out/results.json").read_text()), Path("out/report.html")
    for file in results["files"]:
        path = Path("out" if file["role"] == "evidence" else ".", file["path"])
        assert file["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
        assert file["sha256"] in page.read_text()
    assert not ElementTree.parse("out/junit.xml").findall(".//failure")
    checked = command(CHECK)
    assert checked.status == 0 and checked.out.splitlines()[:-1] == outcome.out.splitlines()[:-1]
    assert command("check out/evidence/check-3.proof.json.gz --model forest.json").status == 0


def test_python_gives_the_same(verify):
    lines = verify().out.splitlines()[:-1]
    signed = rs.sign_off("spec.toml", "other", n_jobs=2)
    assert signed and signed.result == "passed" and signed.lines() == lines
    assert rs.check_sign_off("other", "spec.toml").to_json() == signed.to_json()
    Path("other/junit.xml").unlink()
    with pytest.raises(rs.InvalidProof, match=r"junit\.xml is missing"):
        rs.check_sign_off("other", "spec.toml")


@pytest.mark.parametrize("by", ["risk", "region"])
def test_the_weakest_group_decides(command, verify, people, forest, by):
    audit = rs.audit(forest, people[NAMES], rs.Linf(0.08, rs.Domain(lower=0)), people.risk)
    robust = pd.Series(audit.verdicts) == "robust"
    weakest = robust.groupby(people[by]).mean().min()
    assert weakest < robust.mean()
    for gate, grouped in product([weakest, np.nextafter(weakest, 1)], [True, False]):
        status = int(grouped and gate > weakest)
        checks = f"[[check]]\nlinf = 0.08\nat_least = {gate}\n" + f'by = "{by}"' * grouped
        assert verify(checks).status == command(CHECK).status == status


def test_time_limits_give_status_3_and_more_time_does_only_the_rest(command, verify, asked):  # noqa: F811
    checks = '[[check]]\nlinf = 0.08\nat_least = 0.3\nengine = "sat"\ntimeout = {}\n'
    assert verify(checks.format(0)).status == command(CHECK).status == 3
    unknown = sum(verdict == "unknown" for _, verdict, _ in row_lines()[1])
    assert verify(checks.format(0) + VIOLATED).status == 1
    asked.clear()
    assert verify(checks.format(60)).status == command(CHECK).status == 0
    assert asked == [unknown] and not Path("out/.unfinished").exists()


@pytest.mark.parametrize(
    "checks",
    [
        'hamming = 1\ninto = "high"\nattackers = ["low"]',
        'l2 = 0.1\nlinf = "5%"\nweights = { age = 2 }',
        'linf = 0.05\ntarget = "model.json"\nby = "risk"',
        'radii = { age = [0, 0.2] }\ndomain = { from_data = "people.csv" }\nby = "age"',
        'linf = 0.05\nengine = "sat"',
        "hamming = 1e30",
        'agrees_with = "model.json"',
        'agrees_with = "forest.json"\ntolerance = 0',
        'increasing = ["age", "ratio"]\nscore_of = "high"',
        'decreasing = "age"\ntolerance = 1',
        'independent_of = "net income"\nbetween = [0.1, 0.9]',
        'predicts = "low"',
    ],
)
def test_every_kind_of_check_is_borne_out(command, verify, checks, monkeypatch):
    made = verify(f"[[check]]\n{checks}")
    monkeypatch.setattr(source, "BLOCK_CELLS", 100)  # the folder knows nothing of chunks
    monkeypatch.setattr(tables, "KEPT_CELLS", 100)
    checked = command(CHECK)
    assert made.status == checked.status < 2 and "bears out" in checked.out, (made, checked)


def test_categories_gaps_and_a_regressor(command):
    lightgbm = pytest.importorskip("lightgbm")
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"pay": rng.random(300), "job": pd.Categorical(rng.choice([*"abc"], 300))})
    y = X.pay + (X.job == "b")
    X.loc[::7, "pay"] = np.nan
    lightgbm.LGBMRegressor(n_estimators=8, verbose=-1).fit(X, y).booster_.save_model("m.txt")
    X.assign(y=y)[:40].to_parquet("rows.parquet")
    Path("spec.toml").write_text(
        'model = "m.txt"\n[data]\npath = "rows.parquet"\nlabel = "y"\n[domain]\n'
        'optional = ["pay"]\n[[check]]\nhamming = 1\ntolerance = 0.6\nby = "job"\n'
        '[[check]]\nindependent_of = "job"\ntolerance = 0.1\n'
    )
    assert command(VERIFY).status == 1 and "bears out" in command(CHECK).out
    assert any("job" in detail for _, _, detail in row_lines()[1])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("at_least = 0.3", "at_lest = 0.3", "check 1: got the key 'at_lest' (did you mean"),
        ("at_least = 0.3", "at_least = 30", "check 1: at_least: got 30"),
        ("linf = 0.08", "linf = -1", "check 1: linf: got the radius -1"),
        ("linf = 0.08", "", "check 1: got neither a ball nor a property"),
        ("l1 = 0.05", "l1 = 1\nweights = { agee = 1 }", "check 2: weights: got the column 'agee'"),
        ("l1 = 0.05", 'l1 = 1\ninto = "none"', "check 2: into: got 'none'"),
        pytest.param("lower = 0\n", f"categories.age = [{10**400}]\n", "beyond float64", id="huge"),
        ("l1 = 0.05", "l1 = 1\ntolerance = 1", "check 2: tolerance: "),
        ("l1 = 0.05", 'l1 = 1\ntarget = "no.json"', "check 2: target: found no file"),
        ("l1 = 0.05", 'l1 = 1\nname = "Noise"', "name: got 'Noise' twice"),
        ("l1 = 0.05", "l1 = 1\ntimeout = nan", "check 2: timeout: got nan"),
        ('by = "risk"', 'by = "sex"', "has no column 'sex' for the key by"),
        ('predicts = "high"', 'predicts = "mid"', "check 3: predicts: "),
        (
            'predicts = "high"',
            'increasing = ["wage"]',
            "check 3: increasing: got the column 'wage'",
        ),
        ('predicts = "high"', 'predicts = "high"\nby = "risk"', "check 3: got the key 'by' in a"),
        ("{ lower = 0.9 }", "{ frozen = ['age'] }", "check 3: domain.frozen: "),
        ("lower = 0\n", "lower = 'x'\n", "domain.lower: got the bound 'x'"),
        ("lower = 0\n", "lower = 0.5\n", "expected a number in the domain"),
        ("lower = 0\n", "lowr = 0\n", "[domain]: got the key 'lowr'"),
        ('label = "risk"', 'label = "y"', "has no column 'y' for the key data.label"),
        ('id = "customer"', "header = 1", "[data]: header: got 1"),
        ('model = "forest.json"', "", "has no key 'model'"),
        ('model = "forest.json"', 'model = "people.csv"', "model: people.csv"),
        ("[data]", "threshold = 2\n[data]", "threshold: got 2"),
        ("[data]", "[data", "is not a TOML file"),
    ],
)
def test_a_mistake_names_its_key_before_any_work(verify, old, new, words):
    assert words in verify((HEAD + CHECKS).replace(old, new), head="").error
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("top", "check", "words"),
    [
        ('dtype = "float7"', "linf = 0.1", "spec.toml: dtype: got"),
        ('dtype = { pay = "float32" }', 'predicts = "high"', "spec.toml: dtype: got 'pay'"),
        ("", 'independent_of = "age"\nscore_of = "high"', "got score_of = 'high', which"),
        ("", 'predicts = "high"\ntarget_threshold = 0.5', "expected the key agrees_with"),
        ("", "linf = 0.1\ntarget_threshold = 0.5", "expected the key target"),
    ],
)
def test_a_mistake_is_put_in_the_specs_own_words(verify, top, check, words):
    assert words in verify(f"[[check]]\n{check}", head=top + HEAD).error


def test_a_row_outside_the_domain_names_only_the_bound_that_it_passes(verify):
    error = verify(head=HEAD.replace("lower = 0", "lower = 0.5")).error
    assert error.endswith("expected a number in the domain, at least 0.5\n")


def test_advice_on_a_table_is_spelled_as_a_key(verify):
    Path("people.csv").write_bytes("âge".encode("cp1252") + Path("people.csv").read_bytes())
    assert 'as in data.encoding = "cp1252" or' in verify().error


def test_the_folder_is_named_after_the_spec_by_default(command, people):
    Path("spring.toml").write_text(HEAD + VIOLATED)
    summary = command("verify spring.toml").out
    assert summary.count("the stated domain") == 1
    assert "bears out" in command("check spring --spec spring.toml").out


def test_a_spec_is_not_taken_for_a_threat(command, people):
    Path("spec.toml").write_text(HEAD + CHECKS)
    assert "spec of a sign-off" in command("audit model.json data.csv --threat spec.toml").error


def test_a_tree_names_the_way_to_train_on_text(command, people):
    line = "train people.csv --label risk --id customer --linf 0.1 --output new.json"
    assert "use --booster or --ignore" in command(line).error


def test_reports_state_what_the_models_file_omits(command, verify):
    leaves = [{"nodeid": 1, "leaf": -1}, {"nodeid": 2, "leaf": 1}]
    split = {"nodeid": 0, "split": "f0", "split_condition": 0.5, "yes": 1, "no": 2, "missing": 2}
    Path("dump.json").write_text(json.dumps([split | {"children": leaves}]))
    head = 'model = "dump.json"\nmissing = -999\nbase_margin = 0\ndata.path = "one.csv"\n'
    named = 'feature_names = ["f0"]\ndtype = { f0 = "float32" }\n'
    Path("one.csv").write_text("f0\n0.1\n")
    assert verify("check = [{ linf = 0.1 }]", head + named).status == 0
    assert verify("check = [{ linf = 0.1 }, { predicts = 1 }]", head).status == 1
    words = "read with missing = -999 and base_margin = 0"
    assert Path("out/report.html").read_text(encoding="utf-8").count(words) == 2
    audit = "audit dump.json one.csv --missing -999 --base-margin 0 --linf 0.1 --html -"
    assert words in command(audit).out


def test_other_peoples_files_are_kept(verify):
    Path("out").mkdir()
    Path("out/report.html").write_text("mine")
    assert "is not from a sign-off" in verify().error
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]


def test_another_specs_sign_off_is_kept(command, verify):
    assert verify().status == 0
    Path("other.toml").write_text(HEAD + VIOLATED)
    assert "holds the sign-off of spec.toml" in command("verify other.toml --output out").error
    assert command(CHECK).status == 0


def test_two_runs_cannot_share_a_folder(verify):
    with opened_database(Path("out/.unfinished")):
        assert "another run is writing" in verify().error


def test_a_spec_cannot_make_its_checker_run_a_pickle(command, verify, forest):
    pd.to_pickle(forest, "forest.pkl")
    head = HEAD.replace("forest.json", "forest.pkl")
    assert "allow_pickle" in verify(head=head).error
    assert verify(head="allow_pickle = true" + head).status == 0
    assert "can run any code" in command(CHECK).error
    assert command(f"{CHECK} --allow-pickle").status == 0


@pytest.mark.parametrize("covered", [False, True])
@pytest.mark.parametrize("change", ["model", "row", "label"])
def test_changed_inputs_fail(refusal, people, frame, change, covered):
    name = "forest.json" if change == "model" else "people.csv"
    before, verdicts = Path(name).read_bytes(), [verdict for _, verdict, _ in row_lines()[1]]
    row = verdicts.index("robust")
    if change == "model":
        rs.GrootForest(12, random_state=1).fit(frame[NAMES], frame.risk).save(name)
    else:
        other = people[(people.risk != people.risk[row]) & (np.array(verdicts) == "robust")]
        columns = NAMES if change == "row" else ["risk"]
        people.loc[row, columns] = other.iloc[0][columns]
        people.to_csv(name, index=False)
    words = f"{name} is not the file that was signed off"
    if covered:
        cover_up(name, before)
        words = "model is" if change == "model" else f"row {row} (C{row:03}): the model is wrong"
    assert words in refusal()


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("spec.toml", "linf = 0.08", "linf = 0.09", "check 1 in results.json is not the spec's"),
        ("spec.toml", "lower = 0.9", "lower = 0.8", "check 3 in results.json is not the spec's"),
        ("spec.toml", "at_least = 0.3", "at_least = 0.2", "check 1 in results.json: "),
        ("spec.toml", '"region"', '"risk"', "check 1 in results.json: "),
        ("spec.toml", VIOLATED, "", "has 4 checks, and the spec 3"),
        ("spec.toml", "[data]", "# a remark\n[data]", "spec.toml is not the file"),
        ("out/results.json", '"robust": ', '"robust": 1', "check 1 in results.json: "),
        ("out/results.json", '"result": "failed"', '"result": "passed"', 'result is "passed"'),
        ("out/results.json", '"date": "2', '"date": "1', "report.html: line"),
        ("out/results.json", '"date"', '"title": "x", "date"', "a key is repeated"),
        ("out/report.html", "%</", "1%</", "report.html: line"),
        ("out/junit.xml", 'failures="', 'failures="0', "junit.xml: line"),
        (ROWS, '"radius":0.08', '"radius":0.01', "question.threat.radius is 0.01"),
        ("out/evidence/check-3.proof.json.gz", "0.9", "0.95", "claim.domain.lower"),
    ],
)
def test_changed_threats_and_figures_fail(refusal, name, old, new, words):
    edit(name, old, new)
    assert words in refusal()


def test_a_larger_threat_needs_new_proofs_whatever_the_files_say(refusal):
    for name, key in {
        "spec.toml": "= ",
        "out/results.json": '"radius": ',
        ROWS: '"radius":',
    }.items():
        edit(name, f"{key}0.08", f"{key}0.3", -1)
    assert "the proof is invalid" in refusal()


def test_missing_repeated_and_misplaced_rows_fail(refusal):
    header, lines = row_lines()
    robust = [n for n, line in enumerate(lines) if line[1] == "robust"]
    attacked = next(n for n, line in enumerate(lines) if line[2][:2] == '{"' and n not in robust)

    def with_line(verdict, detail, row=attacked):
        return [*lines[:row], [str(row), verdict, detail], *lines[row + 1 :]]

    for forged, words in [
        (lines[:5] + lines[6:], "row 5 is missing"),
        (lines[:-1], "row 59 is missing"),
        (lines[:6] + lines[5:], "row 5 is repeated"),
        ([lines[robust[0]]] * 60, "row "),
        ([*lines, lines[-1]], "goes on after the table's 60 rows"),
        ([lines[1], lines[0], *lines[2:]], "row 1's is in its place"),
        *(
            (with_line(*lines[n][1:]), f"row {attacked} (C{attacked:03}): the proof is invalid")
            for n in robust[:8]
        ),
        (with_line("robust", "null"), "the proof is invalid"),
        (with_line("vulnerable", "{}"), "the model is right on it as it stands"),
        (with_line("vulnerable", '{"age":7}'), "outside the ball"),
        (with_line("vulnerable", '{"age":-1}'), "is no record"),
        (with_line("vulnerable", '{"age":"x"}'), "expected a number"),
        (with_line("vulnerable", '{"wage":1}'), "got feature 'wage'"),
        (with_line("unknown", "null"), "check 1 in results.json: "),
        (with_line("sure", "null"), "malformed"),
    ]:
        write_lines(header, forged)
        assert words in refusal()


def test_a_counterexample_has_to_fool_the_model(refusal, people):
    header, lines = row_lines()
    row = next(n for n, line in enumerate(lines) if line[1] == "robust")
    lines[row][1:] = "vulnerable", json.dumps({"age": people.age[row] + 0.01})
    write_lines(header, lines)
    assert "does not fool the model" in refusal()


def test_missing_damaged_and_misplaced_files_fail(refusal):
    shutil.copytree("out", "whole")
    files = sorted(path for path in Path("out").rglob("*") if path.is_file())
    for path in files:
        path.unlink()
        assert f"{path.name} is missing" in refusal()
        original = Path("whole", path.relative_to("out")).read_bytes()
        for contents in [
            original[: len(original) // 2],
            *(p.read_bytes() for p in files if p != path),
        ]:
            path.write_bytes(contents)
            assert path.name in refusal()
        path.write_bytes(original)
    shutil.copy(ROWS, "out/evidence/check-9.rows.gz")
    assert "check-9.rows.gz is the evidence of no check" in refusal()


def test_check_runs_no_engine(refusal):
    program = (
        "import sys, robustsat as rs; print(rs.check_sign_off('out', 'spec.toml').result, "
        "{'numba', 'pysat', 'robustsat.engines.search'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "failed set()\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
@pytest.mark.parametrize("fate", ["SIGKILL", "SIGTERM", "full disk"])
def test_a_broken_run_loses_nothing(command, long_audit, asked, fate):  # noqa: F811
    import resource

    shutil.copytree(long_audit, ".", dirs_exist_ok=True)
    spec = 'model = "forest.json"\n[data]\npath = "long.npy"\n[[check]]\nat_least = 0\nlinf = {}'
    Path("spec.toml").write_text(spec.format(0))
    assert command(VERIFY).status == 0
    earlier = {path: path.read_bytes() for path in Path("out").rglob("*.*")}
    Path("spec.toml").write_text(spec.format(0.002))
    assert command("verify spec.toml --output unbroken").status == 0
    if fate == "full disk":
        limit = resource.RLIMIT_FSIZE, (1_000_000,) * 2
        process = start(VERIFY, preexec_fn=lambda: resource.setrlimit(*limit))
    else:
        process = start(VERIFY, ("-c", UNFINISHED))
        while process.poll() is None and not any(
            path.stat().st_size > 1000 for path in Path("out").glob("*/*.journal")
        ):
            time.sleep(0.005)
        process.send_signal(signal.Signals[fate])
    _, err = process.communicate()
    assert process.returncode == {"SIGKILL": -9, "SIGTERM": 130, "full disk": 2}[fate], err
    assert b"Traceback" not in err
    assert {path: path.read_bytes() for path in earlier} == earlier
    asked.clear()
    assert command(VERIFY).status == command(CHECK).status == 0
    assert 0 < sum(asked) < 20_000 and not Path("out/.unfinished").exists()
    assert row_lines() == row_lines(Path("unbroken", ROWS.relative_to("out")))


def test_a_single_audit_takes_ids_and_gates_each_group(command, people, forest):
    robust = pd.Series(rs.audit(forest, people[NAMES], rs.Linf(0.08), people.risk).verdicts)
    weakest = (robust == "robust").groupby(people.region).mean().min()
    line = "audit forest.json people.csv --label risk --id customer --linf 0.08 --fail-under"
    assert command(line, weakest + 1e-9).status == command(line, weakest, "--by", "region").status
    outcome = command(line, weakest + 1e-9, "--by", "region")
    assert outcome.status == 1 and "region = " in outcome.err and "C0" in outcome.out


@pytest.mark.parametrize("key", ["date", "title"])
def test_half_a_surrogate_is_a_mismatch(refusal, key):
    edit("out/results.json", f'"{key}": "', f'"{key}": "\\ud800')
    assert key in refusal()


def test_an_overlong_path_is_named(verify):
    assert "model: found no file" in verify(head=HEAD.replace("forest", "f" * 300)).error
