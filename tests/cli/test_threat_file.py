from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robustsat as rs
from robustsat.inputs.threat_file import read_threat
from robustsat.spec.columns import Columns
from robustsat.spec.space import Space
from tests.cli.conftest import NAMES

FILE = """\ufefflinf = 0.1
[radii]
"Net Income" = [0, 0.3]
ratio = ">"
[domain]
lower = 0
upper = { RATIO = 1 }
frozen = [0]
"""


def test_a_file_states_what_the_library_can(command, frame, tree):
    Path("t.toml").write_text(FILE, "utf-8")
    radii = {"age": 0.1, "net income": (0, 0.3), "ratio": ">"}
    threat = rs.Linf(radii, rs.Domain(lower=0, upper={"ratio": 1}, frozen=["age"]))
    report = command("audit model.json data.csv --threat t.toml --json -").json
    assert report["threat"] == threat.to_json()
    assert [r["verdict"] for r in report["results"]] == rs.audit(tree, frame, threat).verdicts
    flagged = command("audit model.json data.csv --threat t.toml --linf 0.2 --json -").json
    assert flagged["threat"] == rs.Linf(radii | {"age": 0.2}, threat.domain).to_json()


def test_a_model_without_names_takes_the_tables(command, frame):
    rs.GrootTree(2).fit(frame[NAMES].to_numpy(), frame.risk).save("plain.json")
    Path("t.toml").write_text("[radii]\nratio = 0.5")
    line = "audit plain.json data.csv --label risk --threat t.toml --json -"
    assert command(line).json["threat"] == rs.Linf({2: 0.5}).to_json()
    Path("t.toml").write_text("linf = 1\ndomain.upper.ratio = 0.1")
    assert "column ratio: got" in command(line).error


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("linf = ", "not a threat file"),
        ("linf = " + "[" * 5000, "not a threat file"),
        ("epsilon = 1", "got the key 'epsilon'"),
        ("linf = 1\n[domain]\nfreeze = ['age']", "got the key 'freeze'"),
        ("l1 = 1\nl2 = 1", "got the budgets"),
        ("[linf]\nage = 1", "under [radii]"),
        ("linf = [1, 1, 1]\n[radii]\nage = 1", "[radii] with another ball"),
        ("[radii]\nwage = 1", "got the column 'wage'"),
        ("[radii]\nage = 1\nAGE = 2", "one column twice"),
        ("[radii]\nage = -1", "got the radius -1"),
        ("linf = 1\ndomain.frozen = 'age'", "expected a list of columns"),
        ("linf = 1\n[weights]\nage = 2", "[weights] without a budget"),
        ("l1 = 1\n[weights]\nage = nan", "got the weight nan"),
        ("linf = '5 percent'", "a share such as '5%'"),
        ("linf = 1\ndomain.from_data = true", "expected the path of a table"),
        ("linf = 1\ndomain.from_data = 'absent.csv'", "absent.csv"),
        ("[domain]\nlower = 0", "expected a ball"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_is_refused(command, contents, message):
    Path("t.toml").write_text(contents)
    assert message in command("audit model.json data.csv --threat t.toml").error


_KEYS = """linf hamming l2 radii radii.age weights weights.age
    domain.optional domain.dummies domain.unseen
    domain domain.lower domain.frozen domain.one_hot
    domain.free domain.categories domain.categories.age"""
_VALUES = st.recursive(
    st.sampled_from(["1", "-1", "0.5", "nan", "inf", "true", "'age'", "'>'", "1979-05-27"]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{','.join(items)}]")
        | inner.map("{{age={}}}".format)
    ),
    max_leaves=4,
)


@settings(max_examples=300)
@given(st.dictionaries(st.sampled_from(_KEYS.split()), _VALUES, max_size=2))
def test_any_file_is_read_or_refused(tmp_path_factory, entries):
    path = tmp_path_factory.getbasetemp() / "fuzz.toml"
    path.write_text("".join(f"{key} = {value}\n" for key, value in ({"linf": 1} | entries).items()))
    with suppress(rs.InputError):
        threat = read_threat(path).threat(NAMES, by_name=False)
        assert (Space.of(threat, Columns.numeric(3)).reach >= 0).all()
