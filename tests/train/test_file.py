import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robustsat as rs
from robustsat.models.groot_file import ensemble_from_document
from tests.train import naive

VERSION_1 = Path(__file__).with_name("version_1.json")
DOCUMENT = json.loads(VERSION_1.read_text())


@pytest.mark.parametrize("name", ["model.json", "model.json.gz"])
@pytest.mark.parametrize(
    "labels", [["no", "sí", "1"], [-1, 5, 2**62], [1.0, 2.0], [False, True], [7]]
)
def test_a_file_gives_the_same_model(tmp_path, name, labels):
    X, y = naive.blobs(0, classes=len(labels))
    X, y = pd.DataFrame(X, columns=["a b", "ü", "c"]), np.array(labels)[y]
    for model in (rs.GrootTree(attack_model=[0.1, ">", 0]), rs.GrootForest(4, attack_model=0.05)):
        model.fit(X, y).save(tmp_path / name)
        loaded = rs.load(tmp_path / name)
        assert loaded.digest == model.to_ensemble().digest
        assert repr(loaded.predict(X[["c", "ü", "a b"]]).tolist()) == repr(
            model.predict(X).tolist()
        )


def test_version_1_opens_without_the_trainer():
    code = f"""
import sys, robustsat as rs
print(*rs.load({str(VERSION_1)!r}).predict([[0, 0], [3, 0], [3, 3]]))
print([name for name in ("sklearn", "numba", "scipy", "robustsat.train") if name in sys.modules])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["low mid high", "[]"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2"),
        ({"classes": ["a", "a", "b"]}, "distinct labels"),
        ({"classes": ["a", "b"]}, "3 by 2 finite numbers"),
        ({"features": 1, "names": None}, "feature 1"),
        ({"features": 10**12}, "limit"),
        ({"names": ["a"]}, "2 distinct names"),
        ({"sizes": []}, "at least one tree"),
        ({"left": [1, 2, 3, 4, -1]}, "more leaves than splits"),
        ({"sizes": [4]}, "expected 4"),
        ({"left": [0, -1, 3, -1, -1]}, "cycle"),
        ({"right": [9, -1, 4, -1, -1]}, "out of range"),
        ({"feature": [0.5, -1, 1, -1, -1]}, "integers"),
        ({"thresholds": [1, float("nan")]}, "finite"),
        ({"thresholds": [1, "2"]}, "finite"),
        ({"leaves": [[2, 0, 0]] * 3}, "from 0 to 1"),
    ],
)
def test_malformed_files(change, message):
    with pytest.raises(rs.InputError, match=message):
        ensemble_from_document(DOCUMENT | change)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 6)
    | st.integers()
    | st.floats()
    | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.text(max_size=1), inner),
    max_leaves=6,
)


@settings(max_examples=150)
@given(st.sampled_from(sorted(DOCUMENT)), st.none() | st.integers(0, 5), JSON)
def test_any_damage_is_refused_or_harmless(key, position, value):
    if position is not None and isinstance(old := DOCUMENT[key], list):
        value = [*old[:position], value, *old[position + 1 :]]
    try:
        model = ensemble_from_document(DOCUMENT | {key: value})
    except rs.InputError:
        return
    assert model.predict(np.zeros((1, len(model.columns))))[0] in model.classes
