"""How far is each row from a wrong label, and how far can a forecast move?"""

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

import robustsat as rs

AGE, SEX, BMI, BLOOD_PRESSURE = range(4)

X, progress = load_diabetes(return_X_y=True, scaled=False)
train, test = X[:350], X[350:]
severe = progress > np.median(progress)

# Nobody changes their age or sex, and no measurement is negative.
domain = rs.Domain(lower=0, frozen=[AGE, SEX])

classifier = GradientBoostingClassifier(n_estimators=30, random_state=0).fit(train, severe[:350])
radii = rs.radius(classifier, test, "l1", severe[350:], domain=domain)
budgets = np.array([0, 0.1, 0.5, 2])
for budget, accuracy in zip(budgets, radii.robust_accuracy(budgets)[0], strict=True):
    print(f"robust accuracy within an L1 distance of {budget:g}: {accuracy:.1%}")

regressor = rs.load(
    GradientBoostingRegressor(n_estimators=30, random_state=0).fit(train, progress[:350])
)
errors = rs.Linf({BMI: 1, BLOOD_PRESSURE: 5}, domain)
print("forecasts for the first patient:", rs.output_range(regressor, test[0], errors))
print("within 10 of today's forecast:", rs.audit(regressor, test, errors, tolerance=10))
