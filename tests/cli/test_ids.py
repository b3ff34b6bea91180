"""The column of --id reaches every output."""

import pytest

from robustsat.cli import measure
from robustsat.inputs.tables import source
from tests.cli.conftest import read_results

QUESTIONS = ["audit --linf 0.05", "radius", "range --linf 0.05", "explain"]


@pytest.fixture
def ids(command, frame, monkeypatch):
    monkeypatch.setattr(measure, "FIRST_SLICE", 2)
    monkeypatch.setattr(source, "BLOCK_CELLS", 30)
    ids = ["=1+1", "a\x1b[2Jb", *(f"00{n}x" for n in range(10))]
    frame[:12].assign(customer=ids).to_csv("named.csv", index=False)
    return ids


@pytest.mark.parametrize("question", QUESTIONS)
def test_ids_stand_beside_the_positions(command, ids, question):
    results = command(f"{question} model.json named.csv --id customer --json - --csv out.csv").json
    assert [(each["row"], each["id"]) for each in results["results"]] == list(enumerate(ids))
    assert read_results("out.csv")["id"].tolist() == ["'=1+1", *ids[1:]]
    unnamed = command(f"{question} model.json named.csv --json -").json["results"]
    assert unnamed == [{k: v for k, v in each.items() if k != "id"} for each in results["results"]]


@pytest.mark.parametrize("question", QUESTIONS[1:])
def test_printed_rows_have_their_ids(command, ids, question):
    lines = command(f"{question} model.json named.csv --id customer").out.splitlines()
    assert lines[1].startswith(r"row 1 (a\x1b[2Jb): ") and lines[11].startswith("row 11 (009x): ")
