"""Audit a learned tree against the rules that labelled its data, and check a proof."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import robustsat as rs

rules = rs.DecisionList([("x0 & x1", 1), ("x2 & ~x3", 0), ("x4 & x5 & x6", 1)], default=0, n=16)
train, test = np.split(np.random.default_rng(0).integers(2, size=(1500, 16)), [500])
tree = rs.load(DecisionTreeClassifier(max_depth=6, random_state=0).fit(train, rules.predict(train)))

for flips in range(4):
    share, _ = rs.audit(tree, test, rs.Hamming(flips), target=rules).robust_accuracy
    print(f"{share:6.1%} of the rows have no disagreement within {flips} flips")

proofs = rs.audit(tree, test[:50], rs.Hamming(1), target=rules, proof=True).proofs
next(iter(proofs.values())).save("proof.json")
print("checked:", rs.check_proof("proof.json", tree, target=rules))
