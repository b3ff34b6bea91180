"""Parities are learned exactly, and so robustly against any number of flips.

A wrong parity has robust risk 1 and the right one has 0, so the mean risk is the chance that
elimination has not yet found the target. It falls away soon after n + 1 examples.
"""

import matplotlib.pyplot as plt

import robustsat as rs
from robustsat.theory import learn_parity

N, RHO, TRIALS = 40, 10, 20
SIZES = range(30, 62, 2)

target = rs.Parity(range(0, N, 3), bias=1, n=N)
figure, axes = plt.subplots(layout="constrained")
for chance in ("1/2", "1/5", "1/10"):
    distribution = rs.Product([chance] * N)
    samples = [distribution.sample(SIZES[-1], seed) for seed in range(TRIALS)]
    means = []
    for size in SIZES:
        learned = [learn_parity(X[:size], target.predict(X[:size])) for X in samples]
        risks = [rs.robust_risk(h, target, RHO, distribution) for h in learned]
        means.append(float(sum(risks) / TRIALS))
    axes.plot(SIZES, means, marker="o", label=f"α = {distribution.alpha}")
    print(f"alpha = {distribution.alpha}:", *(f"{mean:.2f}" for mean in means))

axes.axvline(N + 1, color="grey", linestyle=":")
axes.set(title=f"A parity on n = {N} bits", xlabel="examples", ylabel=f"robust risk at ρ = {RHO}")
axes.legend()
figure.savefig("theory_parities.png")
