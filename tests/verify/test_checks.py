"""Gates, and what the reports say of them."""

import hashlib
import json
import pickle
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from html import unescape
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import robustsat as rs
from robustsat.engines.interface import ROBUST, UNKNOWN
from robustsat.verify.report import (
    AuditCheck,
    File,
    Findings,
    PropertyCheck,
    Provenance,
    Subject,
    audit_html,
    junit_xml,
    overall,
    percent,
    render_page,
    render_report,
)
from robustsat.verify.report.gates import Figures, exact_percent

NAMES = ["income", "debt", "rents", "owns"]
PROVENANCE = Provenance("2031-05-06", {"robustsat": "9.9"}, [File("model", "m.txt", "ab" * 32)])
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.integers(0, [10, 10, 2, 2], (90, 4)), columns=NAMES, dtype=float)
X["owns"] = 1 - X.rents
Y = np.where(X.income - X.debt + RANDOM.normal(0, 2, 90) > -2, "grant", "refuse")
GROUPS = RANDOM.choice(["north", "east", ""], 90).astype(object)
IDS = np.array([f"C{row}" for row in range(90)], object)


@pytest.fixture(scope="module")
def model():
    return rs.load(DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, Y))


@pytest.fixture(scope="module")
def audit(model):
    return rs.audit(model, X, rs.Linf(1), Y)


def gathered(audit, by=None, by_class=False, parts=1, groups=GROUPS, ids=IDS, names=NAMES):
    subject = Subject(audit.model, audit.threat, names, audit.target, audit.tolerance)
    found = Findings(subject._replace(labelled=audit.labelled, aim=audit.aim), by, by_class)
    for rows in np.array_split(np.arange(len(audit)), parts):
        part = replace(
            audit, rows=audit.rows.at(rows), status=audit.status[rows],
            labels=None if audit.labels is None else audit.labels[rows],
            points=audit.points[np.isin(audit.vulnerable_rows, rows)],
        )  # fmt: skip
        found.add(part, rows, ids[rows], None if by_class else groups[rows])
    return found


def with_unknown(audit, rows):
    return replace(audit, status=np.where(rows & (audit.status == ROBUST), UNKNOWN, audit.status))


def text_of(*checks):
    page = render_report(checks, PROVENANCE, "Title")
    return unescape(re.sub(r"<[^>]*>", "", page[page.index("<body") :]))


def outputs(checks, title="Title"):
    said = [(check.lines(), json.dumps(check.to_json(), allow_nan=False)) for check in checks]
    return render_report(checks, PROVENANCE, title), junit_xml(checks, PROVENANCE, title), said


@pytest.mark.parametrize("gate", ["0", "0.07", "0.3", "0.55", "0.7", "0.999", "1"])
def test_a_gate_agrees_with_fractions(gate):
    for rows in (1, 3, 10, 20, 100):
        for robust in range(rows + 1):
            for unknown in {0, (rows - robust) // 2, rows - robust}:
                figures, bar = Figures(robust, unknown, rows - robust - unknown, 0), Fraction(gate)
                low, high = Fraction(robust, rows), Fraction(robust + unknown, rows)
                expected = "passed" if low >= bar else "failed" if high < bar else "undecided"
                assert figures.result(float(gate)) == expected
                assert figures.needed(float(gate)) == -(-bar * rows // 1)
    assert Figures(0, 0, 0, 0).result(float(gate)) == "failed"


@pytest.mark.parametrize("gate", [0.8, 0.8004, 0.07125, 5 / 6, 2 / 3, 1e-20, 0.99995])
def test_a_percentage_stays_on_its_side_of_the_gate(gate):
    shown_gate = Decimal(exact_percent(gate)[:-1])
    near = [gate + sign * 0.4 * 0.1**digits for digits in range(17) for sign in (-1, 0, 1)]
    for share in [*near, float(np.nextafter(gate, 0))]:
        if 0 <= share <= 1:
            shown = Decimal(percent(share, gate)[:-1])
            assert (shown >= shown_gate) == (share >= gate)
            assert abs(float(shown) - 100 * share) < 0.0501


def test_each_group_has_its_own_figures_and_the_same_constant_classifier(audit):
    data = AuditCheck(None, gathered(audit, "region"), 0.1).to_json()
    robust, commonest = audit.status == ROBUST, pd.Series(Y).mode()[0]
    assert data["constant_label"] == commonest and data == json.loads(json.dumps(data))
    assert [group["group"] for group in data["groups"]] == ["", "east", "north"]
    for figures in [data, *data["groups"]]:
        rows = figures.get("group", GROUPS) == GROUPS
        assert (figures["rows"], figures["robust"]) == (rows.sum(), robust[rows].sum())
        assert figures["already_wrong"] == (audit.model.predict(X) != Y)[rows].sum()
        assert figures["constant_score"] == (Y[rows] == commonest).mean()


@pytest.mark.parametrize(
    "aim", [{}, {"into": "grant"}, {"into": ["grant", "refuse"]}, {"attackers": "refuse"}]
)
def test_the_constant_score_is_that_of_the_best_constant_classifier(model, aim):
    def score(label):
        tree = DecisionTreeClassifier().fit(X[:3] * 0, ["grant", "refuse", label])
        return rs.audit(tree, X, rs.Linf(1), Y, **aim).robust_accuracy[0]

    found = gathered(rs.audit(model, X, rs.Linf(1), Y, **aim))
    assert found.total().constant == score(found.constant_label) == max(map(score, set(Y)))


def test_a_weak_class_fails_a_gate_that_the_total_passes(audit):
    gate, shares = audit.robust_accuracy[0], pd.Series(audit.status == ROBUST).groupby(Y).mean()
    total = AuditCheck("Noise", gathered(audit), gate)
    each = AuditCheck("Noise", gathered(audit, "decision", by_class=True), gate)
    assert (total.result, each.result, overall([total, each])) == ("passed", "failed", "failed")
    assert each.lines()[0] == "failed: Noise"
    assert f"decision = “{shares.idxmin()}” failed: {shares.min():.1%}" in each.lines()[-1]
    table = re.findall(r'<table id="results">.*?</table>', outputs([total, each])[0], re.S)
    assert len(table) == 1 and re.findall("Passed|Failed", table[0]) == ["Passed", "Failed"]


def test_a_class_with_no_rows_fails(model):
    audit = rs.audit(model, X[Y == "grant"], rs.Linf(0), Y[Y == "grant"])
    check = AuditCheck(None, gathered(audit, "decision", by_class=True), 0)
    assert check.result == "failed" and "has no rows in the table" in text_of(check)
    assert check.lines()[-1].endswith("“refuse” failed: the table has no such rows")


def test_unknown_rows_leave_a_gate_undecided_unless_it_fails(audit):
    open_north = with_unknown(audit, GROUPS == "north")
    undecided, failed = (AuditCheck(None, gathered(open_north, "r"), g) for g in (0.1, 0.99))
    passed = AuditCheck(None, gathered(open_north), None)
    assert [group.result for group in undecided.groups] == ["passed", "passed", "undecided"]
    assert overall([passed]) == "passed" and overall([passed, undecided]) == "undecided"
    assert overall([undecided, failed, passed]) == "failed"
    root = ElementTree.fromstring(outputs([undecided, failed, passed])[1])
    tags = [case[0].tag for case in root.iter("testcase")]
    assert tags == ["system-out", "system-out", "error", *["failure"] * 3, "system-out"]
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["7", "3", "1"]
    assert len({case.get("name") for case in root.iter("testcase")}) == 7


def test_rows_that_were_not_reached_keep_every_group_open(audit):
    found = gathered(audit, "region")
    found.tally.pending = 1
    assert AuditCheck(None, found, 0.1).result == "undecided"
    assert "? Undecided" in render_page(found, with_curve=False, at_least=0.1)


@pytest.mark.parametrize("by_class", [False, True])
def test_nothing_depends_on_the_chunks(audit, by_class):
    whole, *cut = (
        outputs([AuditCheck(None, gathered(audit, "by", by_class, parts), 0.6)])
        for parts in (1, 7, 100)
    )
    assert cut == [whole, whole]


def test_too_many_groups_are_refused(model):
    audit = rs.audit(model, X.sample(1001, replace=True, random_state=0), rs.Linf(0))
    texts = np.arange(1001).astype(str).astype(object)
    with pytest.raises(rs.LimitExceeded, match="more than 1,000 different values in zip"):
        gathered(audit, "zip", parts=3, groups=texts, ids=texts)
    texts[0] = "1"
    assert len(gathered(audit, "zip", parts=3, groups=texts, ids=texts).groups()) == 1000


def test_rows_go_by_their_ids(audit):
    found = gathered(audit, parts=3)
    row = found.tally.examples[0].row
    assert f"id C{row}: " in found.tally.lines()[2]
    assert f"C{row} predicts" in (text := text_of(AuditCheck(None, found, None)))
    assert f"Row {row}" not in text


def test_only_true_labels_give_an_accuracy(model, audit):
    other = DecisionTreeClassifier(max_depth=1).fit(X, Y)
    regressor = DecisionTreeRegressor(max_depth=2).fit(X, X.income)
    for each, measure in [
        (audit, "robust accuracy"),
        (rs.audit(model, X, rs.Linf(1)), "stability"),
        (rs.audit(model, X, rs.Linf(1), target=other), "robust agreement"),
        (rs.audit(regressor, X, rs.Linf(1), tolerance=0.5), "stability"),
    ]:
        found = gathered(each, "region")
        said = each, audit_html(each), found.tally.lines(), outputs([AuditCheck(None, found, 0.5)])
        for text in (str(part).lower() for part in said):
            assert measure in text and ("accuracy" in text) == (each is audit)
        assert (found.total().constant is not None) == (each is audit)


GROUP = [["rents", "owns"]]
THREATS = [
    (
        rs.Linf({"income": ("5%", 2), "debt": "<"}, rs.Domain(one_hot=GROUP)),
        "income may fall by up to 5% of its size or rise by up to 2|debt may only fall, by any "
        "amount|rents and owns may not change|Exactly one of rents and owns is 1",
    ),
    (
        rs.Linf(0.5, rs.Domain(0, {1: 9}, [0], [1], dummies=GROUP, free=["owns"])),
        "may move by up to 0.5 either way|income may not change|debt must be a whole number, from "
        "0 to 9|At most one of rents and owns|any valid category, at no cost: rents, owns",
    ),
    (
        rs.L2(2, rs.Domain(one_hot=GROUP), weights={"debt": (0, np.inf), "owns": 3})
        & rs.Linf("<>", rs.Domain(upper=99, one_hot=GROUP, free=["rents"])),
        "squared costs of all moves may add up to the square of 2|income may change at a cost of 1 "
        "per unit|debt may fall at no cost, and may not rise|rents and owns may change at a cost "
        "of 3.|Every feature must be at most 99",
    ),
    (
        rs.Hamming(1, rs.Domain(categories={"rents": [0, 1]}, optional=["debt"]))
        & rs.Linf(3, rs.Domain(optional=["debt"])),
        "Up to 1 of the features|income, debt and owns may move by up to 3|categories: rents|rents "
        "is 0 or 1|filled with any valid value: debt|That is one change",
    ),
]


@pytest.mark.parametrize(("threat", "phrases"), THREATS)
def test_a_threat_is_stated_in_words(model, threat, phrases):
    text = text_of(AuditCheck(None, gathered(rs.audit(model, X[:3], threat)), None))
    assert [phrase for phrase in phrases.split("|") if phrase not in text] == []
    assert not re.search(r"[{}\[\]]|Domain|\binf\b", text)


def test_categories_and_row_types_are_stated_however_the_table_is_cut():
    table = pd.DataFrame({"job": GROUPS + "j", "town": GROUPS[::-1] + "t", "debt": X.debt})
    table = table.astype({"debt": "float32"})
    encoder = OneHotEncoder(handle_unknown="ignore"), ["job", "town"]
    front = make_column_transformer(encoder, remainder="passthrough")
    model = make_pipeline(front, DecisionTreeClassifier(random_state=0)).fit(table, Y)
    table.loc[0, "town"] = table.loc[89, "job"] = "new"
    audit = rs.audit(model, table, rs.Linf({"job": "<>"}), Y)
    whole, cut = (
        AuditCheck(None, gathered(audit, parts=parts, names=list(table)), 0.5) for parts in (1, 5)
    )
    assert outputs([whole]) == outputs([cut])
    for phrase in (
        "job may take any valid value", "because they are categories: town", "1 in job, 1 in town",
        "may be one that the model was not fitted on", "debt must come as float32", "job: ",
    ):  # fmt: skip
        assert phrase in text_of(whole)


def test_a_wide_threat_names_every_exception():
    threat = rs.Linf({f"x{n}": 1 + n for n in range(20)})
    page = audit_html(rs.audit(rs.Dictator(0, n=40), np.zeros((0, 40)), threat))
    assert all(f"x{n} may move by up to {n + 1} either" in page for n in range(20))
    assert "No other feature may change" in page


@pytest.mark.parametrize(
    ("stated", "words"),
    [
        (rs.Increasing([0, 1], 0.5), "income or debt, with all else the same, never lowers the "
         "probability of refuse by more than 0.5"),
        (rs.Decreasing("debt", label="grant"), "never raises the probability of grant,"),
        (rs.Independent("rents"), "differ only in rents or owns have the same label"),
        (rs.Independent("debt", between=(0.2, 0.8)), "at most 0.2 for one and at least 0.8"),
        (rs.Independent("debt", 1), "differ by at most 1 in the probability of refuse"),
        (rs.Agrees(DecisionTreeClassifier(max_depth=1).fit(X, Y)), "old.txt have the same label"),
        (rs.Predicts("grant"), "gets the label “grant”, within the stated domain"),
    ],
)  # fmt: skip
def test_a_property_is_stated_in_words_with_its_records(model, stated, words):
    ruling = rs.prove(model, stated, rs.Domain(one_hot=GROUP))
    check = PropertyCheck(None, ruling, NAMES, "old.txt")
    text, data = text_of(check), check.to_json()
    assert words in text and "That includes missing values in " in text
    assert check.result == ("passed" if ruling else "failed")
    assert data == json.loads(json.dumps(data, allow_nan=False))
    if not ruling:
        records = np.array(data["counterexample"], float)
        assert np.array_equal(records, ruling.counterexample, equal_nan=True)
        shown = text[text.index("Counterexample") :]
        for value in [*records.ravel().tolist(), *data["outcomes"]]:
            assert str(value).removesuffix(".0").replace("nan", "missing") in shown
    unknown = replace(ruling, verdict="unknown", counterexample=None, outcomes=None)
    assert b"<error " in outputs([PropertyCheck(None, unknown, NAMES)])[1]


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.seen = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.seen.append((tag, [name for name, _ in attributes]))


def test_users_text_stays_text():
    def made(text):
        names, y = [f"{text}{n}" for n in range(4)], np.array([text + label for label in Y], object)
        model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X.to_numpy(), y)
        audit = rs.audit(model, X.to_numpy(), rs.Linf([1, 2, 0, 0]), y, into=y[0])
        found = gathered(audit, text, groups=text + GROUPS, ids=text + IDS, names=names)
        ruling = rs.prove(model, rs.Independent(0))
        checks = [AuditCheck(text, found, 1), PropertyCheck(None, ruling, names, text)]
        provenance = Provenance(text, {text: text}, [File(text, text, text)])
        return render_report(checks, provenance, text), junit_xml(checks, provenance, text)

    page, xml = made('"></table><script a=b>{{7*7}}]]>&amp;\x00\x1b\ud800\uffff\u202e\n')
    assert Tags(page).seen == Tags(made("plain")[0]).seen
    assert "{{7*7}}" in page and not re.search("[\x00\x1b\u202e]", page.encode().decode())
    assert ElementTree.fromstring(xml).get("name").endswith(r"&amp;\x00\x1b\ud800\uffff\u202e\n")


@pytest.mark.skipif(not shutil.which("sha256sum"), reason="needs sha256sum")
def test_the_hashes_can_be_pasted_into_sha256sum(tmp_path):
    names = ["a b.txt", "<&>.csv", "back\\slash\n"]
    for name in names:
        (tmp_path / name).write_text(name)
    files = [File("data", name, hashlib.sha256(name.encode()).hexdigest()) for name in names]
    page = render_report([], PROVENANCE._replace(files=files), "Title")
    lines = unescape(re.sub(r"<[^>]*>", "", re.search(r"<pre>\n(.*)</pre>", page, re.S)[1]))
    command = ["sha256sum", "--check", "--strict"]
    done = subprocess.run(command, input=lines, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count(": OK") == 3


def test_another_process_renders_the_same_bytes_without_numba(model, audit):
    ruling = rs.prove(model, rs.Independent("debt"))
    checks = [AuditCheck(None, gathered(audit, "r"), 0.5), PropertyCheck(None, ruling, NAMES)]
    code = (
        "import pickle, sys; from robustsat.verify.report import junit_xml, render_report\n"
        "given = pickle.load(sys.stdin.buffer)\n"
        "sys.stdout.buffer.write(render_report(*given).encode() + junit_xml(*given))\n"
        "assert 'numba' not in sys.modules"
    )
    given = pickle.dumps((checks, PROVENANCE, "Title"))
    done = subprocess.run([sys.executable, "-c", code], input=given, capture_output=True)
    page, xml, _ = outputs(checks)
    assert (done.returncode, done.stdout) == (0, page.encode() + xml), done.stderr
