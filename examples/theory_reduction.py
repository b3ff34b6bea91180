"""The reduction of Section 6: robust learning is as hard as the problem that it hides.

On lifted examples, reading the last bit has no error and no robustness. A robust learner has to
find the hidden parity, and so it can be turned back into an ordinary learner of parities.
"""

import matplotlib.pyplot as plt

import robustsat as rs
from robustsat.theory import MajorityEncoding, Uniform, learn_parity

N, K, TRIALS = 12, 2, 10
SIZES = range(2, 25, 2)

encoding, source = MajorityEncoding(N, K), Uniform(N)
target = rs.Parity([0, 3, 4, 8, 11], n=N)
lifted_target, lifted_source = encoding.lift(target), encoding.lift_distribution(source, target)
learn_robustly = encoding.robust_learner(learn_parity)


def risks(size: int, seed: int) -> dict[str, float]:
    X = source.sample(size, seed)
    y = target.predict(X)
    Z = encoding.encode(X, y)
    last_bit, robust = encoding.learn_last_bit(Z, y), learn_robustly(Z, y)
    brought_back = encoding.pac_learner(learn_robustly)(X, y)
    exact = {
        "last bit: error": rs.robust_risk(last_bit, lifted_target, 0, lifted_source),
        "last bit: robust risk": rs.robust_risk(last_bit, lifted_target, K, lifted_source),
        "robust learner: robust risk": rs.robust_risk(robust, lifted_target, K, lifted_source),
        "the way back: error": rs.robust_risk(brought_back, target, 0, source),
    }
    return {name: float(risk) for name, risk in exact.items()}


runs = [[risks(size, seed) for seed in range(TRIALS)] for size in SIZES]
figure, axes = plt.subplots(layout="constrained")
for name, style in zip(runs[0][0], ("-", "-", "o-", "x--"), strict=True):
    means = [sum(run[name] for run in trials) / TRIALS for trials in runs]
    axes.plot(SIZES, means, style, label=name)
    print(f"{name:28}", *(f"{mean:.2f}" for mean in means))
axes.set(title=f"A parity of {N} bits, lifted to {encoding.lifted_n}", xlabel="examples")
axes.legend()
figure.savefig("theory_reduction.png")

z = lifted_source.sample(1, seed=0)[0]
for flips in (K, K + 1):
    print(
        f"the lifted target at {flips} flips:",
        rs.certify(lifted_target, z, rs.Hamming(flips)).verdict,
    )
