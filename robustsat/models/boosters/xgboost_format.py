"""XGBoost's saved model, parsed from JSON or UBJSON. This module does not need XGBoost."""

from __future__ import annotations

import json
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from robustsat.arrays import FLOAT64_MAX, Floats
from robustsat.errors import InputError, UnsupportedModel
from robustsat.models.boosters import common
from robustsat.models.boosters.common import checked_count, numbers, parsed_float32
from robustsat.models.boosters.xgboost_categories import (
    by_feature,
    read_categories,
    read_code_sets,
    read_sentinel,
    special_cuts,
)
from robustsat.models.boosters.xgboost_keys import MODEL_KEYS
from robustsat.models.boosters.xgboost_objectives import (
    base_margin,
    classifies,
    probability_link,
    rule_of,
)
from robustsat.models.build import FLOAT32_LIMIT, Nodes, build_concatenated, float32_cuts
from robustsat.models.ensemble import Ensemble
from robustsat.models.rules import Link
from robustsat.models.trees import LEAF
from robustsat.spec.categories import Categories
from robustsat.spec.columns import Columns

Json = dict[str, Any]


class Wrapper(NamedTuple):
    """The scikit-learn wrapper that predicts with a booster."""

    classifier: bool
    in_place: bool = True  # it predicts without a DMatrix
    labels: list[Any] | None = None  # only XGBoost 1.x had others than 0 to K - 1
    tree_limit: int | None = None  # before XGBoost 1.4: how many trees it uses for each class


def ensemble_from_file(
    document: Json, missing: float | None = None, by_wrapper: bool | None = None
) -> Ensemble:
    """A saved model, as a wrapper or a Booster predicts: by default, the one that saved it."""
    learner, wrapper = document["learner"], None
    text = learner.get("attributes", {}).get("scikit_learn")
    if text is not None if by_wrapper is None else by_wrapper:
        note = json.loads(text or "{}")
        if "_estimator_type" in note:
            wrapper = Wrapper(note["_estimator_type"] == "classifier")
        elif "type" in note:
            wrapper = Wrapper("classes_" in note)
        else:
            wrapper = Wrapper(classifies(learner["objective"]["name"]))
        if list(document["version"]) < [2]:  # later releases neither write nor read these
            missing = note.get("missing") if missing is None else missing
            wrapper = wrapper._replace(
                in_place=note.get("predictor") in (None, "auto"),
                labels=note.get("_le", {}).get("classes_"),
                tree_limit=note.get("best_ntree_limit"),
            )
    return ensemble_from_model(document, wrapper, "XGBoost file", missing)


def ensemble_from_model(
    document: Json, wrapper: Wrapper | None, source: str, missing: float | None = None
) -> Ensemble:
    """The model as `wrapper` predicts with it, or as `Booster.predict` does."""
    learner = document["learner"]
    shape, objective = learner["learner_model_param"], learner["objective"]["name"]
    model, weights = _tree_model(learner["gradient_booster"])
    MODEL_KEYS.check([document], "the XGBoost model")
    version = list(document["version"])
    n_sums = max(int(shape["num_class"]), int(shape.get("num_target", 1)))
    n_sums = checked_count(n_sums, "classes")
    rule = rule_of(objective, n_sums, wrapper.classifier if wrapper else classifies(objective))
    base = _read_base(document, n_sums, bool(model["trees"]))
    count = _count_used_trees(document, model, n_sums, wrapper)
    trees = model["trees"][:count]
    sizes = [len(tree["left_children"]) for tree in trees]
    nodes = _read_nodes(trees, sizes, n_sums)
    output = numbers(model["tree_info"], "tree_info", whole=True)[:count]
    if ((output < 0) | (output > n_sums - nodes.values.shape[1])).any():
        raise InputError(f"got a tree for a class outside 0 to {n_sums - 1}")
    if weights is not None:
        is_offset = wrapper and wrapper.in_place and [1, 4] <= version < [3, 3]
        nodes = _weigh(nodes, sizes, weights[:count], base[output] if is_offset else None)

    sentinel = read_sentinel(missing)
    code_sets = read_code_sets(trees, nodes, version)
    limit = FLOAT64_MAX if wrapper else FLOAT32_LIMIT  # a DMatrix refuses what casts to infinity
    categories = read_categories(document, model, by_feature(code_sets, nodes), sentinel)
    columns = _read_columns(learner, limit, categories)
    nodes = nodes._replace(cuts=special_cuts(nodes, code_sets, categories, sentinel))
    if version < ([1, 3] if weights is None else [1, 4]) and base.any():  # they add the base last
        nodes, sizes = common.with_last_leaves(nodes, base[:, None]), sizes + [1] * n_sums
        output, base = np.append(output, np.arange(n_sums)), np.zeros_like(base)
    built, values = build_concatenated(nodes, sizes, len(columns))
    if (nodes.right != nodes.left + 1)[nodes.left != LEAF].any():  # XGBoost assumes this
        raise InputError("got a split whose right child does not follow its left child")
    classes = None if isinstance(rule, Link) else _read_labels(wrapper, max(n_sums, 2))
    output = output.astype(np.int32) if len(output) else np.zeros(1, np.int32)
    link = probability_link(objective, rule)
    return Ensemble(built, values, output, base, rule, columns, classes, source, probability=link)


def _read_labels(wrapper: Wrapper | None, count: int) -> np.ndarray:
    if wrapper is None or wrapper.labels is None:
        return np.arange(count)
    labels = wrapper.labels
    if not len(labels) == len(set(labels)) == count:
        raise UnsupportedModel(f"got the labels {labels!r:.60}; expected {count} distinct ones")
    return np.array(labels, dtype=object if isinstance(labels[0], str) else None)


def _read_columns(learner: Json, limit: float, categories: dict[int, Categories]) -> Columns:
    count = checked_count(learner["learner_model_param"]["num_feature"], "features")
    names = learner.get("feature_names")
    return Columns.numeric(
        count,
        limit,
        allows_nan=True,
        names=common.checked_names(names, count) if names else None,
        categories=categories,
        reads_codes=True,
    )


def _tree_model(booster: Json) -> tuple[Json, Floats | None]:
    """The part that holds the trees, and the weight that dropout left to each."""
    if booster["name"] not in ("gbtree", "dart"):
        raise UnsupportedModel(f"the XGBoost booster {booster['name']!r:.60} has no trees")
    model = booster.get("gbtree", booster)["model"]
    weights = booster.get("weight_drop", model.get("weight_drop"))  # in the model since 3.4
    counts = {len(model["trees"]), len(model["tree_info"])}
    counts.add(int(model["gbtree_model_param"]["num_trees"]))
    if booster["name"] == "dart" or weights is not None:
        weights = parsed_float32(numbers(weights, "weight_drop"))
        counts.add(len(weights))
    if len(counts) > 1:
        raise InputError(f"got the counts of trees {sorted(counts)}; expected them to agree")
    return model, weights


def _read_base(document: Json, n_sums: int, has_trees: bool) -> Floats:
    learner, version = document["learner"], list(document["version"])
    shape = learner["learner_model_param"]
    scores = numbers(np.atleast_1d(json.loads(shape["base_score"])), "base_score")
    scores = parsed_float32(np.broadcast_to(scores, n_sums))
    if not has_trees and version >= [3, 1] and shape["boost_from_average"] == "1":
        return scores  # not estimated yet, and used as it stands
    return base_margin(learner["objective"]["name"], scores, version)


def _count_used_trees(document: Json, model: Json, n_sums: int, wrapper: Wrapper | None) -> int:
    """A wrapper stops after the best iteration."""
    attributes, total = document["learner"].get("attributes", {}), len(model["trees"])
    if wrapper is None:
        return total
    if (version := list(document["version"])) < [1, 6]:  # a round's number of trees is not saved
        limit = wrapper.tree_limit if version < [1, 4] else attributes.get("best_ntree_limit")
        if int(limit or 0) < 0:
            raise InputError(f"got best_ntree_limit {limit!r:.20}; expected 0 or more")
        return min(int(limit or 0) * n_sums, total) or total
    if (best := attributes.get("best_iteration")) is None:
        return total
    per_round = n_sums * int(model["gbtree_model_param"].get("num_parallel_tree", 1))
    ends = model.get("iteration_indptr", range(0, total + 1, per_round))[1:]
    if not 0 <= int(best) < len(ends) or not 0 < ends[int(best)] <= total:
        raise InputError(f"got best_iteration {best!r:.20}; expected 0 to {len(ends) - 1}")
    return int(ends[int(best)])


def _joined(trees: list[Json], key: str, sizes: list[int], whole: bool = True) -> np.ndarray:
    """One array of all trees, end to end."""
    parts = [tree[key] for tree in trees]
    if list(map(len, parts)) != sizes:
        raise InputError(f"got a tree whose {key} does not match its number of nodes")
    if parts and isinstance(parts[0], np.ndarray):
        return numbers(np.concatenate(parts), key, whole)
    return numbers(list(chain.from_iterable(parts)), key, whole)


def _read_nodes(trees: list[Json], sizes: list[int], n_sums: int) -> Nodes:
    left, right = _joined(trees, "left_children", sizes), _joined(trees, "right_children", sizes)
    conditions = parsed_float32(_joined(trees, "split_conditions", sizes, whole=False))
    widths = {max(int(tree["tree_param"]["size_leaf_vector"]), 1) for tree in trees}
    if widths <= {1}:
        values = conditions[:, None]
    elif widths == {n_sums}:
        values = np.concatenate([_leaf_vectors(tree, n_sums) for tree in trees])
    else:
        raise UnsupportedModel(f"XGBoost leaves of sizes {sorted(widths)} for {n_sums} classes")
    return Nodes(
        feature=_joined(trees, "split_indices", sizes),
        threshold=float32_cuts(conditions, strict=True),
        left=left,
        right=np.where(left == LEAF, LEAF, right),
        nan_left=_joined(trees, "default_left", sizes) != 0,
        values=values,
    )


def _leaf_vectors(tree: Json, width: int) -> Floats:
    """A row for each node of a multi-output tree."""
    key = "leaf_weights" if "leaf_weights" in tree else "base_weights"  # before XGBoost 3.2
    vectors = parsed_float32(numbers(tree[key], key)).reshape(-1, width)
    if key == "base_weights":
        return vectors
    is_leaf = np.equal(tree["left_children"], LEAF)
    rows = np.where(is_leaf, tree["right_children"], 0)
    if ((rows < 0) | (rows >= len(vectors))).any() or len(rows) > 2 * len(vectors):
        raise InputError(f"got a leaf outside the {len(vectors)} rows of leaf_weights")
    return vectors[rows]


def _weigh(nodes: Nodes, sizes: list[int], weights: Floats, bases: Floats | None) -> Nodes:
    """Apply dropout's weights, after adding each tree's base to its leaves and taking it off."""
    values = nodes.values
    if values.shape[1] > 1:
        raise UnsupportedModel("XGBoost dart with multi-output trees is unsupported")
    with np.errstate(all="ignore"):
        if bases is not None:
            offsets = np.repeat(bases, sizes)[:, None]
            values = (values + offsets) - offsets
        return nodes._replace(values=values * np.repeat(weights, sizes)[:, None])
