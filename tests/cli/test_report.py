import re
from dataclasses import replace

import numpy as np
import pytest

import robustsat as rs
from robustsat.spec.columns import Rows
from robustsat.verify.report import Findings, Subject, audit_html, curve, findings, render_page
from tests.cli.conftest import NAMES


def gathered(audit, parts=1):
    found = Findings(Subject(audit.model, audit.threat, NAMES))
    for rows in np.array_split(np.arange(len(audit)), parts):
        part = replace(
            audit, rows=Rows(*(array[rows] for array in audit.rows)), labels=audit.labels[rows],
            status=audit.status[rows], points=audit.points[np.isin(audit.vulnerable_rows, rows)],
        )  # fmt: skip
        found.add(part, rows)
    return found


@pytest.fixture(autouse=True)
def _no_hurry(monkeypatch):
    monkeypatch.setattr(curve, "BUDGET_SECONDS", 600)
    monkeypatch.setattr(curve, "ROW_SECONDS", 60)


def test_the_figures_are_the_audits(frame, tree):
    audit = rs.audit(tree, frame, rs.Linf(0.1), frame.risk)
    found, page = gathered(audit, parts=4), audit._repr_html_()
    changes = [audit.changes(row) for row in audit.vulnerable_rows]
    assert found.moves_by_feature.tolist() == [sum(n in moved for moved in changes) for n in NAMES]
    assert found.tally.already_wrong == (tree.predict(frame[NAMES]) != frame.risk).sum()
    assert all(e.changes == audit.changes(e.row) for e in found.tally.examples)
    robust = np.array(audit.verdicts) == "robust"
    for label in ("high", "low"):
        share = robust[frame.risk == label].mean()
        assert re.search(rf">{label}</th><td>\d+</td><td><b>{share:.1%}</b>", page)
    for expected in (
        f'"figure">{robust.mean():.1%}<',
        audit.model.digest,
        rs.__version__,
        "all 60",
    ):
        assert expected in page
    assert not re.search(r"<script|<link|src=|href=|url\(|@import", page)


@pytest.mark.parametrize(
    "threat_at",
    [
        lambda k: rs.L2(0.125 * k),
        lambda k: rs.Linf({"age": (0, 0.25 * k), "ratio": ">"}, rs.Domain(upper=1)),
    ],
)
def test_the_curve_is_an_audit_at_each_radius(frame, tree, threat_at):
    found = gathered(rs.audit(tree, frame, threat_at(1), frame.risk))
    traced = curve.trace(found.subject, found.sample)
    audits = [rs.audit(tree, frame, threat_at(step / 8), frame.risk) for step in range(17)]
    assert traced.lower == traced.upper == [audit.robust_accuracy[0] for audit in audits]
    assert traced.lower[0] > traced.lower[-1]


def test_a_curve_with_no_time_has_wide_but_true_bounds(frame, tree, monkeypatch):
    found = gathered(rs.audit(tree, frame, rs.Linf(0.1), frame.risk))
    exact = curve.trace(found.subject, found.sample)
    monkeypatch.setattr(curve, "BUDGET_SECONDS", 0)
    monkeypatch.delattr(curve, "Question")
    rough = curve.trace(found.subject, found.sample)
    assert (np.diff([rough.lower, exact.lower, rough.upper], axis=0) >= 0).all()
    assert "not decided in the time allowed" in render_page(found)


def test_a_large_audit_gives_a_small_page_however_it_arrives(tree):
    X = np.random.default_rng(0).random((20_000, 3))
    audit = rs.audit(tree, X[np.argsort(X[:, 0])], rs.Linf(0.1))
    whole, parts = gathered(audit), gathered(audit, parts=7)
    assert len(whole.sample.rows) == findings.SAMPLE_ROWS
    assert np.histogram(whole.sample.rows, 4, (0, 20_000))[0].min() > 90
    page = render_page(whole)
    assert page == render_page(parts) and len(page) < 30_000 and "sample of 500" in page


@pytest.mark.parametrize("threat", [rs.Linf(0), rs.Linf(np.inf), rs.Hamming(0), rs.Hamming(99)])
@pytest.mark.parametrize("rows", [0, 1])
def test_degenerate_audits_have_a_page(frame, tree, threat, rows):
    page = audit_html(rs.audit(tree, frame[:rows], threat))
    assert f"{rows} row" in page and "nan" not in page


def test_the_command_shows_its_gate_on_the_page(command, tmp_path):
    line = "audit model.json data.csv --label risk --linf 0.1 --fail-under 0.99 --html r.html"
    assert command(line).status == 1
    page = (tmp_path / "r.html").read_text("utf-8")
    assert page.count('<table id="results">') == 1 and "at least 99%" in page and "Failed" in page


def test_of_many_classes_the_weakest_are_shown():
    X = np.arange(20.0)[:, None] ** 2
    tree = rs.GrootTree(None).fit(np.repeat(X, 2, axis=0), np.arange(40) // 2)
    page = audit_html(rs.audit(tree, X, rs.Linf(2)))
    assert "the weakest 12 of 20" in page and ">0</th>" in page and ">19</th>" not in page
