"""A small model and table in a scratch folder, and the command run inside this process."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import robustsat as rs
from robustsat.cli import run

NAMES = ["age", "net income", "ratio"]


def read_results(path):
    return pd.read_csv(path, engine="pyarrow")  # the default of pandas 2 rounds


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """The message of a refusal, which has to be one line."""
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self.err
        return self.err


@pytest.fixture(scope="session")
def frame():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((60, 3)).round(2), columns=NAMES)
    score = table.age + table.ratio + rng.normal(0, 0.1, len(table))
    return table.assign(risk=np.where(score > 1, "high", "low"))


@pytest.fixture(scope="session")
def tree(frame):
    return rs.GrootTree(max_depth=3, attack_model=0.02).fit(frame[NAMES], frame.risk)


@pytest.fixture
def command(tmp_path, monkeypatch, capfd, frame, tree):
    """Runs in a folder that holds model.json and data.csv."""
    monkeypatch.chdir(tmp_path)
    tree.save("model.json")
    frame.to_csv("data.csv", index=False)

    def invoke(line, *more):
        capfd.readouterr()
        status = run([*line.split(), *map(str, more)])
        out, err = capfd.readouterr()
        return Outcome(
            status,
            out,
            err.replace("robustsat: compiling kernels; they are cached for later\n", ""),
        )

    return invoke
