import json
import os
import shutil
import signal
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import pytest

import robustsat as rs
from robustsat.cli.results import ResultFiles
from robustsat.inputs.tables import source
from robustsat.jobs.journal import Decided, open_journal
from robustsat.verify import Auditor
from tests.cli.conftest import NAMES

AUDIT = "audit model.json data.csv --label risk --linf 0.1 --json -"
LONG_AUDIT = "audit forest.json long.npy --linf 0.03 --json out.json"
FIXTURES = Path(__file__).parent / "fixtures"
# The command, waiting before its last rows so that it cannot outrun a signal.
UNFINISHED = """
import time
from robustsat.cli import main
from robustsat.verify import Auditor

def held_back(auditor, X, y, stream=Auditor.stream):
    left = len(X.values)
    for batch in stream(auditor, X, y):
        left -= len(batch.rows)
        for _ in range(0 if left else 600):
            time.sleep(0.1)
        yield batch

Auditor.stream = held_back
main()
"""


@pytest.fixture
def asked(monkeypatch):
    """How many rows each call gave the engines."""
    counts, stream = [], Auditor.stream

    def counting(auditor, rows, y):
        counts.append(len(rows.values))
        return stream(auditor, rows, y)

    monkeypatch.setattr(Auditor, "stream", counting)
    return counts


@pytest.fixture(scope="module")
def long_audit(tmp_path_factory):
    """A model and a table that take several batches."""
    folder, rng = tmp_path_factory.mktemp("long"), np.random.default_rng(0)
    X = rng.random((20_000, 6)).round(3)
    y = X[:2000].sum(axis=1) + rng.normal(0, 0.3, 2000) > 3
    rs.GrootForest(30, max_depth=6, random_state=0).fit(X[:2000], y).save(folder / "forest.json")
    np.save(folder / "long.npy", X)
    return folder


@pytest.fixture
def unbroken(command, long_audit):
    shutil.copytree(long_audit, ".", dirs_exist_ok=True)
    assert command(LONG_AUDIT).status == 0
    return Path("out.json").rename("unbroken.json").read_bytes()


def start(line, program=("-m", "robustsat"), **options):
    arguments = [sys.executable, *program, *line.split()]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
@pytest.mark.parametrize("fate", ["SIGKILL", "SIGTERM", "full disk"])
def test_a_broken_audit_resumes_to_the_unbroken_result(command, unbroken, asked, fate):
    import resource

    line, journal = f"{LONG_AUDIT} --resume journal", Path("journal")
    if fate == "full disk":
        process = start(
            line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000,) * 2)
        )
    else:
        process = start(line, ("-c", UNFINISHED))
        while process.poll() is None and not (journal.exists() and journal.stat().st_size > 1000):
            time.sleep(0.005)
        process.send_signal(signal.Signals[fate])
    _, err = process.communicate()
    assert process.returncode == {"SIGKILL": -9, "SIGTERM": 130, "full disk": 2}[fate], err
    assert b"Traceback" not in err and Path("out.json").exists() == (fate == "SIGTERM")
    assert command(line).status == 0
    assert 0 < sum(asked) < 20_000
    assert Path("out.json").read_bytes() == unbroken and journal.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_while_workers_start_prints_no_traceback(long_audit):
    process = start(
        "audit forest.json long.npy --linf 0.03 --engine sat --jobs 2",
        cwd=long_audit,
        start_new_session=True,
    )
    while process.poll() is None and len(psutil.Process(process.pid).children()) < 4:
        time.sleep(0.005)  # until two workers have joined the two resource trackers
    time.sleep(0.05)
    os.killpg(process.pid, signal.SIGINT)
    _, err = process.communicate()
    assert process.returncode == 130 and b"Traceback" not in err, err


def test_ctrl_c_without_a_journal_reports_what_was_decided(command, monkeypatch):
    whole, stream = command(AUDIT).json, Auditor.stream

    def interrupted(auditor, X, y):
        yield from islice(stream(auditor, X, y), 2)
        raise KeyboardInterrupt

    monkeypatch.setattr(Auditor, "stream", interrupted)
    status, out, err = command(AUDIT, "--html=r.html", "--fail-under=0")
    part = json.loads(out)
    assert (
        status == 130
        and "interrupted" in err
        and "interrupted" in Path("r.html").read_text("utf-8")
    )
    assert 0 < len(part["results"]) == 60 - part["pending"] < part["rows"] == 60
    assert all(result == whole["results"][result["row"]] for result in part["results"])
    assert part["robust_accuracy"] == [part["robust"] / 60, (60 - part["vulnerable"]) / 60]


def test_ctrl_c_during_a_write_leaves_counts_and_results_in_step(command, monkeypatch):
    add = ResultFiles.add

    def interrupted(results, fields):
        add(results, fields)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(source, "BLOCK_CELLS", 40)
    monkeypatch.setattr(ResultFiles, "add", interrupted)
    status, out, _ = command(AUDIT)
    part = json.loads(out)
    assert (status, len(part["results"]), part["pending"]) == (130, 10, 50)


def test_a_finished_journal_answers_alone_however_the_table_is_cut(command, asked, monkeypatch):
    first = command(AUDIT, "--resume=j").json
    monkeypatch.setattr(source, "BLOCK_CELLS", 50)
    assert command(AUDIT, "--resume=j").json == first
    assert sum(asked) == 60


def test_a_longer_timeout_retries_only_the_unknown_rows(command, asked):
    line = f"{AUDIT} --engine sat --resume j"
    hurried = command(line, "--timeout=0").json
    assert 0 < hurried["unknown"] < 60
    assert command(line, "--timeout=0").json == hurried
    assert command(line, "--timeout=60").json["unknown"] == 0
    assert command(line, "--timeout=0").json["unknown"] == 0
    assert asked == [60, 0, hurried["unknown"], 0]


def test_a_lost_proof_is_made_again(command, asked):
    command(AUDIT, "--resume=j", "--proofs=p")
    (lost := next(Path("p").iterdir())).unlink()
    command(AUDIT, "--resume=j", "--proofs=p")
    assert asked == [60, 1] and lost.exists()


def test_a_journal_of_anything_else_is_refused_and_kept(command, frame):
    Path("j").touch()
    command(AUDIT, "--resume=j")
    kept = Path("j").read_bytes()
    assert "another threat;" in command(AUDIT, "--resume=j", "--linf=0.2").error
    assert "another table;" in command(AUDIT.replace("--label", "--ignore"), "--resume=j").error
    frame[:-1].to_csv("data.csv", index=False)
    assert "another table;" in command(AUDIT, "--resume=j").error
    rs.GrootTree(1).fit(frame[NAMES], frame.risk).save("model.json")
    assert "another model and table;" in command(AUDIT, "--resume=j").error
    assert Path("j").read_bytes() == kept
    Path("notes").write_text("my notes\n")
    assert "not a journal" in command(AUDIT, "--resume=notes").error
    assert Path("notes").read_text() == "my notes\n"


def test_a_torn_or_damaged_record_is_dropped_with_all_after_it(tmp_path):
    path, ends = tmp_path / "j", []
    with open_journal(path, {"model": "m"}, 2) as journal:
        for row in range(3):
            ends.append(path.stat().st_size)
            journal.record(Decided(np.array([row]), np.array([2]), np.array([[row, 0.5]])), None)
    whole = path.read_bytes()
    for at in range(ends[0], len(whole)):
        flipped = whole[:at] + bytes([whole[at] ^ 0x80]) + whole[at + 1 :]
        for contents in (whole[:at], flipped):
            path.write_bytes(contents)
            with open_journal(path, {"model": "m"}, 2) as journal:
                points = [decided.points.tolist() for decided in journal.recall(0, 3, None)]
            kept = sum(end <= at for end in ends[1:])
            assert points == [[[row, 0.5]] for row in range(kept)]
            assert path.read_bytes() == whole[: ends[kept]]


def test_a_version_1_journal_still_resumes(command, asked):
    shutil.copy(FIXTURES / "version-1.journal", "j")
    rs.Conjunction("x0 & x1", n=2).save("h.json")
    Path("d.csv").write_bytes(b"0,0\n0,1\n")
    results = command("audit h.json d.csv --hamming 1 --resume j --json -").json["results"]
    assert [result["counterexample"] for result in results] == [None, [1, 1]]
    command("audit h.json d.csv --hamming 1 --resume j")
    assert asked == [1, 0]  # its robust row is solved again, and only once
