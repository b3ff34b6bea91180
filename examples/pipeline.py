"""Audit a pipeline on raw records, with text columns and missing values."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import robustsat as rs

rng = np.random.default_rng(0)
loans = pd.DataFrame(
    {
        "income": rng.integers(15, 120, 500) * 1000.0,
        "debt": rng.integers(0, 40, 500) * 1000.0,
        "home": rng.choice(["owns", "rents", "shares"], 500),
    }
)
granted = loans["income"] - 2 * loans["debt"] + 15_000 * (loans["home"] == "owns") > 30_000
loans.loc[rng.random(500) < 0.1, "debt"] = np.nan

columns = make_column_transformer(
    (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), ["income", "debt"]),
    (OneHotEncoder(), ["home"]),
)
pipeline = make_pipeline(columns, GradientBoostingClassifier(n_estimators=20, random_state=0))
model = rs.load(pipeline.fit(loans[:400], granted[:400]))
applicants = loans[400:].reset_index(drop=True)

threats = {
    "Misstating income and debt by up to 2,000": rs.Linf(2000),
    "Misstating the home": rs.Hamming(1, domain=rs.Domain(frozen=["income", "debt"])),
}
for description, threat in threats.items():
    changed = rs.audit(model, applicants, threat).counterexamples
    print(f"{description} changes {len(changed)} of {len(applicants)} decisions. For example:")
    row = min(changed)
    print(f"  {applicants.to_numpy()[row]} -> {changed[row]}")
