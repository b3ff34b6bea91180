"""A trial as files: its sign-off has to agree with brute force, and a forged one to be refused."""

import gzip
import pickle
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w

import robustsat as rs
from robustsat.query import shared_columns

ROWS_FILE = "out/evidence/check-1.rows.gz"


def check_sign_off(trial):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        spec = write_spec(trial, folder)
        written = rs.sign_off(spec, folder / "out")
        header, *lines = gzip.decompress((folder / ROWS_FILE).read_bytes()).splitlines()
        verdicts = [line.split()[1].decode() for line in lines]
        assert verdicts == trial.audited, f"{verdicts} are not {trial.audited}"
        assert bool(written) == (verdicts.count("robust") / len(verdicts) >= 0.5)
        checked = rs.check_sign_off(folder / "out", spec, allow_pickle=True)
        assert checked.to_json() == written.to_json()
        if len(set(verdicts)) == 2:
            _check_forgery(trial, folder, spec, header, lines)


def _check_forgery(trial, folder, spec, header, lines):
    """A row borrows the evidence of one with the other verdict."""
    verdicts = np.array(trial.audited)
    row = int(trial.rng.integers(len(lines)))
    lender = trial.rng.choice(np.flatnonzero(verdicts != verdicts[row]))
    lines[row] = b"%d %b" % (row, lines[lender].partition(b" ")[2])
    (folder / ROWS_FILE).write_bytes(gzip.compress(b"\n".join([header, *lines, b""])))
    with pytest.raises(rs.InvalidProof, match=f"rows.gz: row {row} "):
        rs.check_sign_off(folder / "out", spec, allow_pickle=True)
    trial.counts["forged sign-offs refused"] += 1


def write_spec(trial, folder):
    subject = trial.subject
    check = _threat_keys(trial.threat) | {"at_least": 0.5, "attackers": trial.attackers}
    check |= {key: trial.options.get(key) for key in ("into", "tolerance")}
    (folder / "model.pkl").write_bytes(pickle.dumps(trial.untyped))
    if subject.target is not None:
        (folder / "target.pkl").write_bytes(pickle.dumps(subject.target))
        check["target"] = "target.pkl"
    names = shared_columns(subject.model, subject.target).shown_names
    spec = {"model": "model.pkl", "allow_pickle": True, "check": [check]}
    spec |= _write_table(trial, names, folder)
    (path := folder / "spec.toml").write_text(tomli_w.dumps(_plain(spec)))
    return path


def _write_table(trial, names, folder):
    """Text carries no type, and Parquet only that of plain columns, so the spec states others."""
    table, dtypes = pd.DataFrame(trial.X).infer_objects().set_axis(names, axis=1), None
    data = {"path": "rows.csv" if trial.rng.random() < 0.5 else "rows.parquet"}
    if trial.subject.dtypes and isinstance(trial.X, np.ndarray):
        dtypes = trial.X.dtype.name
    elif trial.subject.dtypes:
        dtypes = dict(zip(names, trial.subject.dtypes, strict=True))
        if data["path"] == "rows.parquet" and "Float32" not in dtypes.values():
            dtypes = None
    table["name"], data["id"] = "row", "name"  # a line of text with only gaps would be no row
    if "y" in trial.options:
        table["truth"], data["label"] = trial.labels, "truth"
    if data["path"] == "rows.csv":  # with all the digits of a narrow float
        table.astype(object).to_csv(folder / data["path"], index=False)
    else:
        table.to_parquet(folder / data["path"])
    return {"data": data, "dtype": dtypes}


def _threat_keys(threat):
    keys = {"domain": threat.domain and threat.domain.stated()}
    if not isinstance(threat, rs.Linf):
        keys |= {threat.norm: threat.radius, "weights": threat.weights}
        threat = threat.box
    if threat and threat.is_by_feature:
        return keys | {"radii": dict(enumerate(threat.radius))}
    return keys | {"linf": threat and threat.radius}


def _plain(value):
    """What TOML can hold."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value
