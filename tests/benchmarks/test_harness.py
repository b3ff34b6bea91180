"""The benchmark command, from a topic's results to the published page."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import __main__ as command
from benchmarks.harness import Bench, Result
from benchmarks.store import read_records


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run the command with one topic, whose two workloads have the ratios that are asked for."""
    monkeypatch.setattr(command, "discover_topics", lambda: {"toy": ""})
    monkeypatch.setattr(command, "PAGE", tmp_path / "page.md")

    def run_with(*arguments, ratios=()):
        def results(bench):
            for name, ratio in zip(["first", "second"], ratios, strict=True):
                if bench.wants(name):
                    yield Result(name, 0.5, "peer", 0.5 * ratio, rows=np.int64(3))

        monkeypatch.setitem(sys.modules, "benchmarks.toy", SimpleNamespace(run=results))
        return command.main([*arguments, "--results", str(tmp_path)])

    return run_with


def test_a_rerun_is_merged_and_published(run, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Prose.\n<!-- results: losses -->\nstale\n<!-- end -->\n")
    assert run(ratios=[32, 99]) == run("--only", "second", ratios=[1, 0.5]) == run("--publish") == 0

    text = page.read_text(encoding="utf-8")
    assert text.startswith("Prose.") and "stale" not in text
    assert "| toy | second | peer | 0.5× |" in text
    assert "**4×**" in text
    assert "<svg" in page.with_suffix(".svg").read_text(encoding="utf-8")
    run("--publish")
    assert page.read_text(encoding="utf-8") == text


def test_results_under_other_options_are_not_merged(run, tmp_path):
    run(ratios=[2, 2])
    run("--only", "second", "--seed", "1", ratios=[2, 2])
    assert [len(record.results) for record in read_records(tmp_path)] == [1]


def test_a_failing_topic_keeps_what_it_measured(run, tmp_path):
    assert run(ratios=[2]) == 1
    assert [len(record.results) for record in read_records(tmp_path)] == [1]


def test_topics_are_the_modules_that_define_run():
    topics = command.discover_topics()
    assert "linf" in topics and "harness" not in topics


def test_stand_ins_say_so_and_follow_the_seed():
    first, again, other = (Bench(seed=seed).dataset("diabetes") for seed in (0, 0, 1))
    assert first.name == "stand-in for diabetes"
    assert (first.X.min(), first.X.max()) == (0, 1)
    assert np.array_equal(first.X, again.X) and not np.array_equal(first.X, other.X)
