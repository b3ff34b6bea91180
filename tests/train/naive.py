"""Slow and plain versions of what the trainer computes. Nothing here comes from robustsat."""

import numpy as np
from scipy.optimize import minimize


def gini(weights):
    return 1 - ((weights / weights.sum()) ** 2).sum() if weights.sum() > 0 else 0.0


def split_impurity(left, total):
    right = total - left
    return (left.sum() * gini(left) + right.sum() * gini(right)) / total.sum()


def adversarial_gain(least, most, total):
    """A numerical maximum of the impurity over the real box, as a gain."""

    def gain(along):
        return gini(total) - split_impurity(least + along * (most - least), total)

    middle = np.full(len(total), 0.5)
    if (least == most).all():
        return gain(middle)
    options = {"ftol": 1e-15, "maxiter": 500}
    return minimize(gain, middle, method="SLSQP", bounds=[(0, 1)] * len(total), options=options).fun


def threshold_gain(x, y, weights, threshold, down, up, share):
    """The gain of one threshold, when `share[row]` of each row's weight attacks."""
    stays_left = weights * (1 - share) * (x <= threshold)
    least = np.bincount(y, stays_left + weights * share * (x + up <= threshold))
    most = np.bincount(y, stays_left + weights * share * (x - down <= threshold))
    return adversarial_gain(least, most, np.bincount(y, weights))


def best_gain(X, y, weights, reach, share):
    """The best gain over every place where anything changes."""
    return max(
        threshold_gain(x, y, weights, threshold, down, up, share)
        for x, (down, up) in zip(X.T, reach, strict=True)
        for threshold in np.unique([x - down, x, x + up])
        if np.isfinite(threshold)
    )


def closed_form_tree(X, y, epsilon, depth):
    """Two classes: the class counts in preorder, with rows moved as the attacker wants."""
    total = np.bincount(y, minlength=2)
    best, goes_left = 1e-12, None
    for x in X.T if depth and total.all() else ():
        for threshold in np.unique(x + epsilon):
            surely, possibly = x + epsilon <= threshold, x - epsilon <= threshold
            for k in (0, 1):
                left = np.where(y == k, surely, possibly)
                counts = np.bincount(y[left], minlength=2)
                gain = gini(total) - split_impurity(counts, total)
                if counts[k] * total[1 - k] > counts[1 - k] * total[k] and gain > best + 1e-12:
                    best, goes_left = gain, left
    sides = () if goes_left is None else (goes_left, ~goes_left)
    below = [closed_form_tree(X[side], y[side], epsilon, depth - 1) for side in sides]
    return [total.tolist(), *(counts for subtree in below for counts in subtree)]


def leaves_reached(tree, low, high, node=0):
    """The leaves of a `GrootTree.tree_` that a box meets."""
    feature, threshold = tree.feature[node], tree.threshold[node]
    if feature < 0:
        return [node]
    found = []
    if low[feature] <= threshold:
        clipped = high.copy()
        clipped[feature] = min(high[feature], threshold)
        found += leaves_reached(tree, low, clipped, tree.left[node])
    if high[feature] > threshold:
        clipped = low.copy()
        clipped[feature] = max(low[feature], np.nextafter(threshold, np.inf))
        found += leaves_reached(tree, clipped, high, tree.right[node])
    return found


def robust_rows(model, X, y, epsilon):
    labels = model.classes_[model.tree_.value.argmax(axis=1)]
    reached = [leaves_reached(model.tree_, x - epsilon, x + epsilon) for x in X]
    return np.array([(labels[leaves] == y[row]).all() for row, leaves in enumerate(reached)])


def blobs(seed, rows=120, features=3, classes=2, spread=0.2, step=None):
    """Overlapping classes in about [0, 1]; with `step`, on a grid, so that balls end on rows."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % classes
    X = rng.random((classes, features))[y] + rng.normal(0, spread, (rows, features))
    return (np.round(X / step) * step if step else X), y
