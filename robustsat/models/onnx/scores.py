"""What onnxruntime makes of the leaves, after its tree_ensemble_aggregator.h.

Each sum starts at zero and takes the trees in order, for one row as for many. The base comes last.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.errors import InputError, LimitExceeded
from robustsat.models import libm
from robustsat.models.boosters.common import MAX_COUNTS
from robustsat.models.onnx.branches import END, Branches, Unfolded, Weights
from robustsat.models.onnx.graph import Operator
from robustsat.models.rules import FirstMaximum, Line, Link, Mean, Rule, threshold_above

_MOST_PADDED = 100_000_000  # weights, once every node has one for each class
# In the order of TreeEnsemble's numbers for them.
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")


@dataclass(frozen=True)
class ShiftedMean(Link):
    """sum / `divisor` + `bias` in the sums' precision, and then rounded to `precision`."""

    bias: float
    precision: str
    divisor: float = 1.0

    def apply(self, sums: Floats) -> Floats:
        with np.errstate(over="ignore", under="ignore"):
            return (sums[:, 0] / self.divisor + self.bias).astype(self.precision).astype(np.float64)

    def line(self) -> Line | None:
        return Line(1 / self.divisor, self.bias, self.precision)


@dataclass(frozen=True)
class MirroredSigmoid(Link):
    """onnxruntime's float32 logistic function of sum + `bias`: below zero, 1 - f(-x)."""

    bias: float

    def apply(self, sums: Floats) -> Floats:
        scores = sums[:, 0] + self.bias
        upper = 1 / (1 + libm.exp(-np.abs(scores)))
        return np.where(scores < 0, 1 - upper, upper).astype(np.float64)

    def margin(self) -> Link:
        return ShiftedMean(self.bias, "float32")


class Scoring(NamedTuple):
    values: Floats  # by unfolded node
    output: Ints
    rule: Rule
    classes: np.ndarray | None = None
    probability: Link | None = None
    last: Floats | None = None  # what is added to each of several sums at the end


class Leaves:
    """The weights of the unfolded trees' leaves."""

    def __init__(self, op: Operator, branches: Branches, weights: Weights, trees: Unfolded) -> None:
        self._operator, self._weights, self._trees = op, weights, trees
        self._count = len(branches.mode)
        self._is_leaf = branches.mode[trees.origin] == END
        self._roots = trees.sizes.cumsum() - trees.sizes
        self._precision = weights.value.dtype.name
        self._base = np.asarray(op.attributes.get("base_values", ()), weights.value.dtype)
        self._transform = self._choice("post_transform", _TRANSFORMS, "NONE")
        if not np.isfinite(self._base).all():
            raise InputError(f"got the base_values {self._base}; expected finite")

    def scoring(self) -> Scoring:
        given = self._operator.attributes
        if self._operator.name != "TreeEnsembleClassifier":
            self._check_targets(1 if given["n_targets"] == 1 else 0)
            return self._regressor()
        labels = given.get("classlabels_strings", ())
        labels = labels.astype(str) if len(labels) else given["classlabels_int64s"]
        if len(labels) > (limit := MAX_COUNTS["classes"]):
            raise LimitExceeded(f"got {len(labels)} classes; the limit is {limit}")
        if len(labels) < 2 or len(set(labels.tolist())) < len(labels):
            raise self._operator.refusal("has only one class, or a label twice")
        self._check_targets(len(labels))
        return self._binary(labels) if len(labels) == 2 else self._vote(labels)

    def _check_targets(self, count: int) -> None:
        node, target, _ = self._weights
        if not count:
            raise self._operator.refusal("has several outputs")
        if target.min() < 0 or target.max() >= count or len(self._base) > count:
            raise InputError(f"got a weight or a base for another sum; expected 0 to {count - 1}")
        if len(np.unique(node * count + target)) < len(node):
            raise self._operator.refusal("has a leaf that adds to one sum twice")

    def _regressor(self) -> Scoring:
        aggregate = self._choice("aggregate_function", _AGGREGATES, "SUM")
        if aggregate not in ("SUM", "AVERAGE") or self._transform != "NONE":
            raise self._operator.refusal(
                f"has aggregate_function={aggregate:.20} and post_transform={self._transform:.20}"
                ", and not SUM or AVERAGE with NONE"
            )
        rule = ShiftedMean(
            float(self._base.sum()),
            self._precision if self._operator.name == "TreeEnsemble" else "float32",
            float(len(self._roots)) if aggregate == "AVERAGE" else 1.0,
        )
        return Scoring(self._column(0), np.zeros(len(self._roots), np.int32), rule)

    def _binary(self, labels: np.ndarray) -> Scoring:
        """One score decides, whatever the transform. Which one depends on the weights and bases."""
        targets, base = set(self._weights.target.tolist()), self._base.tolist()
        if 1 in targets and not self._weighted(1).any():
            raise self._operator.refusal("scores its second class only in some leaves")
        if targets == {0}:
            which, bias = 0, base[0] if base else 0.0
        else:
            which, bias = (0, base[1]) if len(base) == 2 else (1, 0.0)
        is_share = len(targets) == 1 and bool((self._weights.value >= 0).all())
        rule = threshold_above(0.5 * is_share, ShiftedMean(bias, self._precision), self._precision)
        if len(targets) == 2 and labels.dtype.kind == "i":
            labels = np.arange(2)  # it then gives these, in place of the labels
        # Only in these cases do the two outputs add up to one.
        if targets == {0}:
            is_pair = len(base) < 2
        else:
            is_pair = not base and np.array_equal(self._column(0), -self._column(1))
        links = {
            ("NONE", True): ShiftedMean(bias, "float32") if targets == {0} else None,
            ("LOGISTIC", False): MirroredSigmoid(bias),
        }
        link = links.get((self._transform, is_share))
        link = link if is_pair and self._precision == "float32" else None
        return Scoring(
            self._column(which), np.zeros(len(self._roots), np.int32), rule, labels, link
        )

    def _vote(self, labels: np.ndarray) -> Scoring:
        """The first largest score wins, before any transform. A class with no score cannot."""
        count, base = len(labels), self._base if len(self._base) else None
        if len(self._base) not in (0, count):
            raise InputError(f"got {len(self._base)} base_values; expected {count}")
        if base is None and not all(self._weighted(k).any() for k in range(count)):
            raise self._operator.refusal("scores some class only in some leaves")
        node, target, value = self._weights
        fed = self._by_node(node, target)[self._is_leaf]
        firsts = np.cumsum(np.r_[0, np.add.reduceat(self._is_leaf, self._roots)])
        output = fed[firsts[:-1]]
        if len(np.unique(node)) == len(node) and (fed == output.repeat(np.diff(firsts))).all():
            values = self._by_node(node, value)[:, None]
            return Scoring(values, output.astype(np.int32), FirstMaximum(), labels, last=base)
        if len(self._is_leaf) * count > max(_MOST_PADDED, 4 * len(node)):
            raise LimitExceeded(
                f"got {len(self._is_leaf):,} nodes that each leave out most of {count} classes; "
                f"the limit of their product is {_MOST_PADDED:,}"
            )
        values = np.hstack([self._column(k) for k in range(count)])
        is_mean = self._transform == "NONE" and base is None and self._precision == "float32"
        link = Mean() if is_mean and 0 <= values.min() <= values.max() <= 1 else None
        return Scoring(values, np.zeros(len(output), np.int32), FirstMaximum(), labels, link, base)

    def _by_node(self, nodes: Ints, entries: np.ndarray) -> np.ndarray:
        spread = np.zeros(self._count, entries.dtype)
        spread[nodes] = entries
        return spread[self._trees.origin]

    def _column(self, target: int) -> Floats:
        chosen = self._weights.target == target
        return self._by_node(self._weights.node[chosen], self._weights.value[chosen])[:, None]

    def _weighted(self, target: int) -> Bools:
        """For each tree, whether all its leaves have a weight for this sum."""
        nodes = self._weights.node[self._weights.target == target]
        has_weight = self._by_node(nodes, np.ones(len(nodes), bool))
        return np.logical_and.reduceat(has_weight | ~self._is_leaf, self._roots)

    def _choice(self, name: str, choices: tuple[str, ...], default: str) -> str:
        value = self._operator.attributes.get(name, default)
        if (chosen := dict(enumerate(choices)).get(value, value)) not in choices:
            raise self._operator.refusal(f"has {name}={value!r:.60}")
        return chosen
