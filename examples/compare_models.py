"""Is a retrained model a safe replacement? Compare its robustness, and find where the two differ.

With files, the last question is `robustsat audit new.json test.csv --target old.json --linf 0.1`.
"""

import numpy as np
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import robustsat as rs

X, X_test, y, y_test = train_test_split(*load_iris(return_X_y=True), random_state=0)
old = rs.load(RandomForestClassifier(9, max_depth=3, random_state=0).fit(X[:40], y[:40]))
new = rs.load(RandomForestClassifier(9, max_depth=3, random_state=0).fit(X, y))
threat = rs.Linf(0.1)

before, after = (rs.audit(model, X_test, threat, y_test) for model in (old, new))
print(
    f"Robust accuracy: {before.robust_accuracy[0]:.1%} then, and {after.robust_accuracy[0]:.1%} now"
)
was_safe, is_safe = (np.array(audit.verdicts) == "robust" for audit in (before, after))
print("Rows that gained their guarantee:", np.flatnonzero(is_safe & ~was_safe).tolist())
print("Rows that lost it:", np.flatnonzero(was_safe & ~is_safe).tolist())

agreement = rs.audit(new, X_test, threat, target=old)
print(f"The models agree all over the ball at {agreement.robust_accuracy[0]:.1%} of the rows")
for row, point in list(agreement.counterexamples.items())[:3]:
    labels = [int(model.predict([point])[0]) for model in (old, new)]
    print(f"  near row {row}, at {point.tolist()}, the old says {labels[0]}, the new {labels[1]}")
