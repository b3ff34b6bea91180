"""The campaign's checks on models with dozens of trees, whose rare wrong points force branching.

python -m tests.engines.search.tangled 600 1     run for ten minutes from seed 1
"""

import copy
import json
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import robustsat as rs
from robustsat.models import rules
from tests.campaign import try_norms
from tests.oracle import INF, Axis, down
from tests.subjects import Subject, against
from tests.tally import summary
from tests.trial import THREATS, Trial
from tests.zoo_synthetic import CUTS, LARGEST, LEAVES, Synthetic, pick

TASKS = ("regressor", "binary", "multiclass", "pair")


def tangled(rng, classes):
    """A model that nearly always predicts class 0, with some points right on the boundary."""
    cuts = pick(rng, ["whole", "whole", "tenths", *CUTS])
    model = Synthetic(rng, pick(rng, ["ties", "votes", "tenths", *LEAVES]), classes, 6, cuts)
    model.pool = rng.permutation(model.pool)[:4]
    if rng.random() < 0.3:
        model.leaves, model.base[:] = rng.normal(size=50), 0
    model.trees = [model._grow(rng, rng.integers(2, 5)) for _ in range(rng.integers(15, 50))]
    model.outputs = rng.integers(len(model.base) - model.width + 1, size=len(model.trees))
    sums = model.sums(rng.choice([*model.pool, LARGEST], (500, model.features)))
    leads = sums[:, 0] if sums.shape[1] == 1 else sums[:, 1:].max(axis=1) - sums[:, 0]
    edge = np.quantile(leads, pick(rng, [0.9, 0.98, 1]), method="nearest")
    if sums.shape[1] == 1:
        model.cut = float(edge)
    else:
        model.base[0] += edge
    return model


def _subject(model, rule):
    """A rule of the libraries, if given, makes sums that differ tie."""
    axes = [Axis(model.cuts(c), -LARGEST, LARGEST, True) for c in range(model.features)]
    if rule is None:
        return Subject(model.ensemble(), model.predict, axes, {})
    loaded = replace(model.ensemble(), rule=rule)
    return Subject(loaded, lambda X: rule.apply(model.sums(X)), axes, {})


def _rule(rng, model):
    if rng.random() < 0.4 or (model.classes and len(model.base) == 1):
        return None
    if not model.classes:
        return rules.Sigmoid()
    if model.dtype == np.float32:
        return rules.Softmax("float32")
    wide = [rules.Softmax("float64", 3.0), rules.OneVersusAll(), rules.OneVersusAll(1.0, 8.0)]
    return pick(rng, [*wide, rules.ScaledMaximum(0.3, 100.0)])


def subject_for(task, rng):
    classes = {"regressor": 0, "binary": 2, "multiclass": 3, "pair": pick(rng, [2, 3])}[task]
    model = tangled(rng, classes)
    rule = _rule(rng, model)
    if task != "pair":
        return _subject(model, rule)
    twin = copy.deepcopy(model) if rng.random() < 0.3 else model.twin(rng)
    twin.trees, twin.outputs = twin.trees[::-1], twin.outputs[::-1]  # it rounds differently
    return against(_subject(model, rule), _subject(twin, rule))


class TangledTrial(Trial):
    def checks(self):
        self.engines = ["search"]  # SAT takes minutes on such sums
        yield from (check for check in super().checks() if check[0] != self.check_cnf)
        yield (self.check_stretched_proofs,)

    def check_stretched_proofs(self):
        """A proof for the largest robust ball must fail for the next one."""
        model, threat = self.subject.model, self.threat_of
        for row, radius in enumerate(self.radii):
            if 0 < radius < INF:
                below = (
                    radius - 1
                    if self.ball.norm == "hamming" and not self.ball.weights
                    else down(radius)
                )
                options = self.options | {"engine": "search", "proof": True}
                options |= {} if (target := self.subject.target) else {"y": self.labels[row]}
                proof = rs.certify(model, self.X[row], threat(below), **options).proof
                rs.check_proof(proof, model, target)
                with tempfile.TemporaryDirectory() as folder:
                    proof.save(path := Path(folder, "proof.json"))
                    document = json.loads(path.read_text())
                    document["claim"]["threat"] = threat(radius).to_json()
                    path.write_text(json.dumps(document))
                    with pytest.raises(rs.InvalidProof, match=r"too weak|not settled"):
                        rs.check_proof(path, model, target)
                self.counts["false proofs refused"] += 1


def failures(task, seed, counts, norms=tuple(THREATS)):
    rng = np.random.default_rng([seed, *task.encode()])
    for failure in try_norms(TangledTrial, rng, subject_for(task, rng), seed, counts, norms):
        yield f"{task}, seed {seed}: {failure}"


if __name__ == "__main__":
    counts, deadline = Counter(failures=0), time.monotonic() + float(sys.argv[1])
    for seed in count(int(sys.argv[2])):
        if time.monotonic() > deadline:
            break
        for task in TASKS:
            for failure in failures(task, seed, counts):
                print(failure, flush=True)
                counts["failures"] += 1
    print(summary(counts))
    sys.exit(counts["failures"] > 0)
