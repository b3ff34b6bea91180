"""An ordinary tree and a robust one on the same points, with each point's ball and verdict."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from sklearn.datasets import make_moons
from sklearn.preprocessing import minmax_scale
from sklearn.tree import DecisionTreeClassifier

import robustsat as rs

EPSILON = 0.05
THREAT = rs.Linf(EPSILON)
BALL_STYLES = {
    "robust": {"edgecolor": "0.35", "linewidth": 0.6, "fill": False},
    "vulnerable": {"edgecolor": "crimson", "linewidth": 1.4, "linestyle": "--", "fill": False},
}


def draw(ax, name, model, X, y):
    audit = rs.audit(model, X, THREAT, y=y)
    axis = np.linspace(-0.1, 1.1, 400)
    pixels = np.stack(np.meshgrid(axis, axis), axis=-1)
    regions = model.predict(pixels.reshape(-1, 2)).reshape(pixels.shape[:2])
    ax.pcolormesh(axis, axis, regions, cmap=ListedColormap(["#dbe9f6", "#fde8cf"]))
    ax.scatter(*X.T, c=y, s=14, cmap=ListedColormap(["tab:blue", "tab:orange"]), zorder=3)
    for x, verdict in zip(X, audit.verdicts, strict=True):
        ax.add_patch(Rectangle(x - EPSILON, 2 * EPSILON, 2 * EPSILON, **BALL_STYLES[verdict]))
    title = f"{name}: {model.score(X, y):.0%} right, {audit.robust_accuracy[0]:.0%} proved robust"
    ax.set(title=title, aspect="equal")
    print(title)


X, y = make_moons(80, noise=0.2, random_state=0)
X = minmax_scale(X)
models = {
    "Ordinary tree": DecisionTreeClassifier(max_depth=5, random_state=0),
    "GROOT tree": rs.GrootTree(max_depth=5, attack_model=THREAT),
}
figure = Figure(figsize=(11, 6.2), layout="constrained")
for ax, (name, model) in zip(figure.subplots(1, 2), models.items(), strict=True):
    draw(ax, name, model.fit(X, y), X, y)
legend = [Patch(label=f"{verdict} ball", **style) for verdict, style in BALL_STYLES.items()]
figure.legend(handles=legend, loc="outside lower center", ncols=2)
figure.savefig("robust_tree_2d.png", dpi=100)
print(f"No classifier can pass {rs.accuracy_bound(X, y, THREAT):.0%}. Wrote robust_tree_2d.png.")
