"""Robust risk against sample size for monotone conjunctions, as ρ passes log n.

For each ρ the target is a conjunction of 2ρ variables, and the learner sees its first positive
example only after about 4^ρ draws. Until then its error is tiny, and its robust risk is not.
Up to ρ = log2 n that wait is about n² at most; for ρ = ω(log n) it outgrows every polynomial.
"""

import matplotlib.pyplot as plt
import numpy as np

import robustsat as rs
from robustsat.theory import Uniform, learn_monotone_conjunction

N, TRIALS = 16, 8
SIZES = [4**power for power in range(1, 9)]

samples = [Uniform(N).sample(SIZES[-1], seed) for seed in range(TRIALS)]
figure, (ordinary, robust) = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
print("examples  ", *(f"{size:6}" for size in SIZES))
for rho in (1, 2, 3, 4, 5, 6):
    target = rs.Conjunction(range(1, 2 * rho + 1), n=N)
    risks = np.zeros((2, len(SIZES)))
    for X in samples:
        y = target.predict(X)
        for column, size in enumerate(SIZES):
            h = learn_monotone_conjunction(X[:size], y[:size])
            risks[:, column] += [float(rs.robust_risk(h, target, r)) / TRIALS for r in (0, rho)]
    label = f"ρ = {rho}" + " = log₂ n" * (2**rho == N)
    ordinary.semilogx(SIZES, risks[0], marker="o", label=label)
    robust.semilogx(SIZES, risks[1], marker="o")
    print(f"risk at {rho}:", *(f"{risk:6.3f}" for risk in risks[1]))

ordinary.set(title="Ordinary error", xlabel="examples", ylabel=f"mean of {TRIALS} exact risks")
robust.set(title="Robust risk", xlabel="examples (the line is n²)")
robust.axvline(N**2, color="grey", linestyle=":")
ordinary.legend()
figure.suptitle(f"Learning a conjunction of 2ρ of n = {N} variables")
figure.savefig("theory_conjunctions.png")
