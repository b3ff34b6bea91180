"""Mutate each file of a sign-off. Only our own errors may come out, and no other verdict.

python -m tests.mutations 600 1     run for ten minutes from seed 1
"""

import copy
import gzip
import json
import shutil
import sys
import tempfile
import time
import tomllib
import traceback
from collections import Counter
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
from lightgbm import LGBMClassifier

import robustsat as rs
from tests.zoo_synthetic import pick

SPEC = """
title = "Loans"
model = "model.txt"
threshold = 0.4
dtype = { debt = "float32" }
data = { path = "rows.csv", label = "y", id = "id", ignore = ["note"], decimal = "point" }
domain = { lower = 0, upper = { pay = 9 }, optional = ["debt"], integer = ["kids"] }
"""
CHECKS = """
  { name = "a", linf = 0.1, radii = { pay = ["5%", 1], job = "" }, at_least = "10%", by = "job" },
  { hamming = 1, weights = { pay = 2, debt = [2, 3] }, into = 1, attackers = [0], engine = "sat" },
  { l2 = 0.5, target = "model.txt", target_threshold = 0.5, domain = { frozen = ["kids"] } },
  { increasing = ["pay"], tolerance = 9, score_of = 1, timeout = 60 },
  { independent_of = "job", between = [0.01, 0.99], engine = "sat" },
  { decreasing = "pay" },
  { predicts = 0, domain = { categories = { job = ["a", "b"] } } },
  { agrees_with = "model.txt", target_threshold = 0.4 },
"""
VALUES = [
    *(0, 1, -1, 2, 7, 2**31, 2**63, -(2**63) - 1, 10**30, 10**400, True, False, None),
    *(0.5, -0.0, 1.0, 5e-324, 1e30, 1e308, -1e308, float("inf"), float("nan")),
    *("", " ", "a", "pay", "job", "0", "<>", "5%", "nan%", "1e999%", "sat", "passed", "failed"),
    *("\0", "\ud800", "é" * 300, "rows.csv", "model.txt", "."),
    *([], [[]], [0], [0, 0], ["pay"], [None], {}, {"pay": 1}, {"infinity": 1}, {"by_feature": 1}),
]
KEYS = """
    linf hamming l1 radii weights into tolerance target by one_hot dummies free unseen from_data
    categories missing base_margin objective n_features feature_names float_columns dtype header
    format encoding sheet first_index absent label unseen threshold steps then pay job
"""
SLOW_SECONDS = 5


def write_inputs(folder):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((80, 2)).round(2) * 4, columns=["pay", "debt"])
    X = X.assign(kids=rng.integers(3, size=80), job=pd.Categorical(rng.choice([*"abc"], 80)))
    y = (X.pay - X.debt + (X.job == "b") + X.kids / 2 > 1).astype(int)
    X.loc[::9, "debt"] = np.nan
    small = {"min_child_samples": 3, "min_data_per_group": 1, "cat_smooth": 0, "verbose": -1}
    model = LGBMClassifier(n_estimators=4, num_leaves=5, learning_rate=0.5, n_jobs=1, **small)
    model.fit(X, y).booster_.save_model(folder / "model.txt")
    X.assign(y=y, id=range(80), note="")[:12].to_csv(folder / "rows.csv", index=False)


def write_sign_off(folder, check):
    """One check to a folder, because most of the time goes into reading the spec."""
    shutil.copytree(folder.parent / "inputs", folder)
    (folder / "spec.toml").write_text(f"{SPEC}check = [{check}]")
    return folder, rs.sign_off(folder / "spec.toml", folder / "out")


def _places(document):
    """Each container and key, down to the leaves."""
    is_list = isinstance(document, list)
    for key in range(len(document)) if is_list else document if isinstance(document, dict) else ():
        yield document, key
        yield from _places(document[key])


def mutated(rng, document):
    root = [document]
    places = list(_places(root))
    (holder, key), (other, at) = pick(rng, places), pick(rng, places)
    change, value = rng.integers(8), copy.deepcopy(pick(rng, VALUES))
    if change == 0 and holder is not root:
        del holder[key]
    elif change == 1:
        holder[key] = copy.deepcopy(other[at])
    elif change == 2 and isinstance(holder, dict):
        holder[pick(rng, KEYS.split())] = value
    elif change == 2 and holder is not root:
        holder.append(copy.deepcopy(holder[key]))
    elif change == 3 and type(holder[key]) in (int, float):
        holder[key] += pick(rng, [1, -1])
    else:
        holder[key] = value
    return root[0]


def _damaged(rng, contents):
    start = int(rng.integers(len(contents)))
    filler = pick(rng, [b"", b"\n", b" ", b"[" * 3000, b"9" * 5000, rng.bytes(1)])
    return contents[:start] + filler + contents[start + pick(rng, [0, 1, 9, len(contents)]) :]


def _mutated_text(rng, name, text):
    if rng.random() < 0.1:
        return _damaged(rng, text)
    if name.endswith(".toml"):
        try:
            return tomli_w.dumps(mutated(rng, tomllib.loads(text.decode()))).encode()
        except (TypeError, AttributeError, UnicodeError):  # TOML cannot hold that value
            return _damaged(rng, text)
    if not name.endswith(".rows.gz"):
        return _json(mutated(rng, json.loads(text)))
    lines = text.splitlines()
    at = int(rng.integers(len(lines)))
    *words, detail = lines[at].split(b" ", 2 if at else 0)
    if words and rng.random() < 0.2:
        words[1] = pick(rng, [b"robust", b"vulnerable"])
    lines[at] = b" ".join([*words, _json(mutated(rng, json.loads(detail)))])
    return b"\n".join([*lines, b""])


def _json(document):
    return json.dumps(document).replace("Infinity", "1e999").encode()


def mutated_file(rng, path):
    if path.suffix != ".gz":
        return _mutated_text(rng, path.name, path.read_bytes())
    if rng.random() < 0.03:
        return _damaged(rng, path.read_bytes())
    return gzip.compress(_mutated_text(rng, path.name, gzip.decompress(path.read_bytes())))


def _judge(folder, path, honest):
    """Whether the file was taken. A spec that is taken has to give a folder that is borne out."""
    spec = folder / "spec.toml"
    with tempfile.TemporaryDirectory() as output:
        try:
            found = (
                rs.sign_off(spec, output)
                if path == spec
                else rs.check_sign_off(folder / "out", spec)
            )
        except rs.Error as error:
            str(error).encode()  # the command has to print it
            return False
        if path == spec:
            assert rs.check_sign_off(output, spec).to_json() == found.to_json()
        else:
            assert found.to_json()["checks"] == honest.to_json()["checks"]
    return True


def failures(seeds, counts):
    with tempfile.TemporaryDirectory() as name:
        (inputs := Path(name, "inputs")).mkdir()
        write_inputs(inputs)
        checks = enumerate(CHECKS.strip().splitlines())
        signed = [write_sign_off(Path(name, str(number)), check) for number, check in checks]
        for seed in seeds:
            folder, honest = pick(rng := np.random.default_rng(seed), signed)
            (evidence,) = (folder / "out/evidence").iterdir()
            path = pick(rng, [*[folder / "spec.toml", evidence] * 2, folder / "out/results.json"])
            original, start = path.read_bytes(), time.process_time()
            path.write_bytes(mutated_file(rng, path))
            try:
                counts[path.name, "taken" if _judge(folder, path, honest) else "refused"] += 1
            except Exception:
                yield f"seed {seed}, {path.name}: {traceback.format_exc(-3)}"
            counts["slow"] += time.process_time() - start > SLOW_SECONDS
            path.write_bytes(original)


if __name__ == "__main__":
    tally, deadline = Counter(failures=0), time.monotonic() + float(sys.argv[1])
    in_time = takewhile(lambda _: time.monotonic() < deadline, count(int(sys.argv[2])))
    for failure in failures(in_time, tally):
        print(failure.encode(errors="backslashreplace").decode(), flush=True)
        tally["failures"] += 1
    print(*sorted(map(str, tally.items())), sep="\n")
    sys.exit(tally["failures"] > 0)
