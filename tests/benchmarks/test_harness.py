"""The benchmark command, from a topic's results to the published page."""

import shutil
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

import robustsat as rs
from benchmarks import __main__ as command
from benchmarks.harness import Bench, Result
from benchmarks.publish import publish
from benchmarks.store import Row, read_rows, write_rows
from benchmarks.tables import loss_tables

PARTS = ["summary", "losses", "topics", "machine", "toy"]


@pytest.fixture
def data(tmp_path):
    parts = (f"<!-- results: {name} -->\nstale\n<!-- end -->\n" for name in PARTS)
    (tmp_path / "page.md").write_text("Prose.\n" + "".join(parts))
    return tmp_path / "page.csv"


@pytest.fixture
def run(monkeypatch, data):
    """Run the command on topics whose workloads have these ratios. None is a failure."""
    monkeypatch.setattr(command, "discover_topics", lambda: {"toy": "A toy.", "other": ""})
    monkeypatch.setattr(command, "PUBLISHED", data)

    def run_with(*arguments, folder="results", **ratios):
        def results(bench):
            for name, ratio in ratios.items():
                if bench.wants(name):
                    yield Result(name, np.float64(0.5), "peer", 0.5 * ratio, rows=np.int64(3))

        for topic in ("toy", "other"):
            monkeypatch.setitem(sys.modules, f"benchmarks.{topic}", SimpleNamespace(run=results))
        options = ["--results", str(data.parent / folder)]
        status = command.main([*arguments, *options])
        assert command.main(["--publish", *options]) == 0
        return status

    return run_with


def published(data):
    return {(row.topic, row.workload): row.ratio for row in read_rows(data)}


def test_a_rerun_of_some_workloads_is_merged_and_published(run, data, monkeypatch):
    monkeypatch.setattr(rs, "__version__", "1.0")
    assert run("toy", first=32, second=99) == 0
    monkeypatch.setattr(rs, "__version__", "2.0")
    assert run("toy", "--only", "second", "--seed", "1", folder="new", first=1, second=0.5) == 0

    assert [row.options for row in read_rows(data)] == ["--seed 0", "--seed 1"]
    text = data.with_suffix(".md").read_text(encoding="utf-8")
    assert text.startswith("Prose.") and "stale" not in text
    assert "| toy | peer | 2 | 0.5× | 4× | 32× | 1.0, 2.0 |" in text
    assert "| toy | second | 500 ms | peer | 0.5× |" in text
    assert "| first | 3 | 500 ms | peer | 16 s | 32× |" in text
    dots = ElementTree.parse(data.with_suffix(".svg")).findall(".//{*}circle")
    assert [dot.get("class") for dot in dots] == [None, "loss"]


def test_a_whole_run_replaces_its_topic_and_keeps_the_others(run, data):
    run(first=2, second=2)
    run("toy", folder="new", first=3)
    assert published(data) == {("other", "first"): 2, ("other", "second"): 2, ("toy", "first"): 3}


def test_a_failing_topic_keeps_what_it_measured_and_what_it_did_not_reach(run, data):
    run("toy", first=2, second=2)
    assert run("toy", first=3, second=None) == 1
    assert published(data) == {("toy", "first"): 3, ("toy", "second"): 2}


def test_a_quick_run_is_never_published(run, data):
    run("toy", first=2)
    run("toy", "--quick", first=3)
    assert published(data) == {("toy", "first"): 2}


def row(workload, **fields):
    usual = {"topic": "toy", "release": "1.0", "options": "--seed 0", "machine": "one"}
    return Row(workload, **usual | fields)


def test_rows_are_read_as_they_were_written(data):
    rows = [
        row('a, "b"', seconds=1e-5, unsolved=0, rival=False, note="ρ = 2"),
        row("c", calls=7),
        row("d", machine="two"),
    ]
    write_rows(rows, data)
    assert read_rows(data) == rows
    assert data.read_text(encoding="utf-8").count("one") == 1


def test_short_calls_are_counted_unless_they_solve_less():
    slow = {"seconds": 0.05, "peer": "peer", "peer_seconds": 0.01}
    rows = [row("long", **slow), row("short", calls=100, **slow)]
    rows += [row("open", calls=100, unsolved=1, **slow), row("yardstick", rival=False, **slow)]
    text = loss_tables(rows)
    assert [each.workload for each in rows if f"| {each.workload} |" in text] == ["long", "open"]
    assert "| toy | 1 of 3 | 500 µs | 0.2× |" in text


def test_the_page_and_the_plot_follow_from_the_data_file(tmp_path):
    files = [command.PUBLISHED.with_suffix(suffix) for suffix in (".csv", ".md", ".svg")]
    copies = [Path(shutil.copy(file, tmp_path)) for file in files]
    publish(copies[0], command.discover_topics())
    for file, copy in zip(files, copies, strict=True):
        assert copy.read_bytes() == file.read_bytes(), "run python -m benchmarks --publish"


def test_topics_are_the_modules_that_define_run():
    topics = command.discover_topics()
    assert "linf" in topics and "harness" not in topics


def test_stand_ins_say_so_and_follow_the_seed():
    first, again, other = (Bench(seed=seed).dataset("diabetes") for seed in (0, 0, 1))
    assert first.name == "stand-in for diabetes"
    assert (first.X.min(), first.X.max()) == (0, 1)
    assert np.array_equal(first.X, again.X) and not np.array_equal(first.X, other.X)
