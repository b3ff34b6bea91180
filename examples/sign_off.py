"""A whole sign-off: state the checks, prove them, and have the evidence checked.

On the command line the last two steps are `robustsat verify signoff.toml --output signoff` and
`robustsat check signoff --spec signoff.toml`.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import robustsat as rs

SPEC = """\
title = "Loan model, first release"
model = "model.json"

[data]
path = "test.csv"
label = "decision"
id = "customer"

[domain]
lower = 0

[[check]]
name = "Measurement noise"
linf = "3%"
at_least = 0.8
by = "decision"

[[check]]
name = "Overstated income, in every region"
radii = { income = [0, "10%"] }
into = "approve"
at_least = 0.85
by = "region"

[[check]]
name = "No loan without income"
predicts = "refuse"
domain = { upper = { income = 10 }, lower = { income = 0, debt = 30 } }
"""
FEATURES = ["income", "debt", "age"]


def write_inputs() -> None:
    """Made-up applicants, a model fitted on some of them, and the others as a test table."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.integers([5, 0, 18], [120, 60, 80], (3000, 3)), columns=FEATURES)
    is_sound = people.income - 1.5 * people.debt + rng.normal(0, 5, len(people)) > 15
    people["decision"] = np.where(is_sound, "approve", "refuse")
    people["region"] = rng.choice(["north", "south", "east"], len(people))
    people["customer"] = [f"C-{number:04}" for number in range(len(people))]
    train, test = people[:2000], people[2000:]
    model = rs.RobustBoostClassifier(attack_model=rs.Linf("3%"), n_estimators=30, random_state=0)
    model.fit(train[FEATURES].astype(float), train.decision).save("model.json")
    test.to_csv("test.csv", index=False)
    Path("signoff.toml").write_text(SPEC)


write_inputs()
print(rs.sign_off("signoff.toml", "signoff"))

# The reviewer's side needs no engine, and raises rs.InvalidProof if anything was changed.
assert rs.check_sign_off("signoff", "signoff.toml")
print("Checked. Open signoff/report.html")
