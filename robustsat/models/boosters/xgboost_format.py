"""XGBoost's saved model, parsed from JSON or UBJSON. This module does not need XGBoost."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from robustsat.arrays import FLOAT64_MAX, Floats, Ints
from robustsat.categories import Categories
from robustsat.columns import Columns
from robustsat.errors import InputError, UnsupportedModel
from robustsat.models.boosters import common
from robustsat.models.boosters.common import checked_count, numbers, parsed_float32
from robustsat.models.boosters.xgboost_objectives import base_margin, classifies, rule_of
from robustsat.models.build import FLOAT32_LIMIT, Nodes, build_concatenated, float32_cuts
from robustsat.models.ensemble import Ensemble
from robustsat.models.rules import Link
from robustsat.models.trees import LEAF

Json = dict[str, Any]
_CODE_LIMIT = 2**24  # XGBoost takes larger codes as unseen


class Wrapper(NamedTuple):
    """The scikit-learn wrapper that predicts with a booster."""

    classifier: bool
    missing: float = math.nan  # a float32


def ensemble_from_file(document: Json) -> Ensemble:
    """A saved model, as the wrapper or the Booster that saved it predicts."""
    note = document["learner"].get("attributes", {}).get("scikit_learn")
    if note is None:
        return ensemble_from_model(document, None, "XGBoost file")
    by_objective = "classifier" if classifies(document["learner"]["objective"]["name"]) else None
    role = json.loads(note).get("_estimator_type", by_objective)
    return ensemble_from_model(document, Wrapper(role == "classifier"), "XGBoost file")


def ensemble_from_model(document: Json, wrapper: Wrapper | None, source: str) -> Ensemble:
    """The model as `wrapper` predicts with it, or as `Booster.predict` does."""
    learner = document["learner"]
    shape, objective = learner["learner_model_param"], learner["objective"]["name"]
    n_sums = max(int(shape["num_class"]), int(shape.get("num_target", 1)))
    n_sums = checked_count(n_sums, "classes")
    rule = rule_of(objective, n_sums, wrapper.classifier if wrapper else classifies(objective))
    model, weights = _tree_model(learner["gradient_booster"])
    base = _read_base(document, n_sums, bool(model["trees"]))
    count = _count_used_trees(learner, model, n_sums) if wrapper else len(model["trees"])
    trees = model["trees"][:count]
    sizes = [len(tree["left_children"]) for tree in trees]
    nodes = _read_nodes(trees, sizes, n_sums)
    output = numbers(model["tree_info"], "tree_info", whole=True)[:count]
    if ((output < 0) | (output > n_sums - nodes.values.shape[1])).any():
        raise InputError(f"got a tree for a class outside 0 to {n_sums - 1}")
    if weights is not None:
        nodes = _weigh(nodes, sizes, weights[:count], base[output] if wrapper else None)

    missing = wrapper.missing if wrapper else math.nan
    code_sets = _read_code_sets(trees, nodes)
    columns = _read_columns(learner, model, _by_feature(code_sets, nodes), wrapper)
    nodes = nodes._replace(cuts=_special_cuts(nodes, code_sets, columns.categories, missing))
    built, values = build_concatenated(nodes, sizes, len(columns))
    if (nodes.right != nodes.left + 1)[nodes.left != LEAF].any():  # XGBoost assumes this
        raise InputError("got a split whose right child does not follow its left child")
    classes = None if isinstance(rule, Link) else np.arange(max(n_sums, 2))
    output = output.astype(np.int32) if count else np.zeros(1, np.int32)
    return Ensemble(built, values, output, base, rule, columns, classes, source)


def _tree_model(booster: Json) -> tuple[Json, Floats | None]:
    """The part that holds the trees, and dart's weight for each."""
    if booster["name"] not in ("gbtree", "dart"):
        raise UnsupportedModel(f"the XGBoost booster {booster['name']!r:.60} has no trees")
    model, weights = booster.get("gbtree", booster)["model"], booster.get("weight_drop")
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


def _count_used_trees(learner: Json, model: Json, n_sums: int) -> int:
    """A wrapper stops after the best iteration."""
    best, total = learner.get("attributes", {}).get("best_iteration"), len(model["trees"])
    if best is None:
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
    """Apply dart's weights. A wrapper first adds each tree's base to its leaf and takes it off."""
    values = nodes.values
    if values.shape[1] > 1:
        raise UnsupportedModel("XGBoost dart with multi-output trees is unsupported")
    with np.errstate(all="ignore"):
        if bases is not None:
            offsets = np.repeat(bases, sizes)[:, None]
            values = (values + offsets) - offsets
        return nodes._replace(values=values * np.repeat(weights, sizes)[:, None])


def _read_code_sets(trees: list[Json], nodes: Nodes) -> dict[int, set[int]]:
    """The codes that go right at each categorical split."""
    sets: dict[int, set[int]] = {}
    start = 0
    for tree in trees:
        size, listed = len(tree["left_children"]), tree.get("categories_nodes", ())
        if len(listed) != np.count_nonzero(tree.get("split_type", ())):
            raise InputError("got a tree whose categorical splits and category sets differ")
        if len(listed):
            sets |= {start + node: codes for node, codes in _sets_of(tree, size).items()}
        start += size
    return {node: codes for node, codes in sets.items() if nodes.left[node] != LEAF}


def _sets_of(tree: Json, size: int) -> dict[int, set[int]]:
    keys = ("categories", "categories_nodes", "categories_segments", "categories_sizes")
    codes, listed, starts, lengths = (numbers(tree[key], key, whole=True).tolist() for key in keys)
    if listed != np.flatnonzero(tree["split_type"][:size]).tolist():
        raise InputError("got a tree whose categorical splits and category sets differ")
    ends = np.cumsum([0, *lengths]).tolist()
    if ends != [*starts, len(codes)] or ends != sorted(ends):
        raise InputError("got category sets that do not stand end to end")
    if not all(0 <= code < _CODE_LIMIT for code in codes):
        raise InputError(f"got a category outside 0 to {_CODE_LIMIT - 1}")
    return {node: set(codes[a:b]) for node, (a, b) in zip(listed, pairwise(ends), strict=True)}


def _by_feature(code_sets: dict[int, set[int]], nodes: Nodes) -> dict[int, set[int]]:
    mentioned: dict[int, set[int]] = defaultdict(set)
    for node, codes in code_sets.items():
        mentioned[int(nodes.feature[node])] |= codes
    return mentioned


def _read_columns(
    learner: Json, model: Json, mentioned: dict[int, set[int]], wrapper: Wrapper | None
) -> Columns:
    count = checked_count(learner["learner_model_param"]["num_feature"], "features")
    names, kinds = learner.get("feature_names"), learner.get("feature_types", ())
    stored = model.get("cats", {}).get("enc", ())
    sentinel = {int(wrapper.missing)} if wrapper and wrapper.missing.is_integer() else set()
    categories = {}
    for feature in sorted({*mentioned, *(f for f, kind in enumerate(kinds) if kind == "c")}):
        if not 0 <= feature < count:
            raise InputError(f"got the categorical feature {feature}; expected 0 to {count - 1}")
        if stored and len(stored[feature]["values"]):
            categories[feature] = common.named_categories(_category_names(stored[feature]), False)
        else:
            categories[feature] = common.coded_categories(mentioned.get(feature, set()) | sentinel)
    if categories and names and "cats" not in model:
        raise UnsupportedModel("XGBoost before 3.1 does not record a DataFrame's categories")
    return Columns.numeric(
        count,
        FLOAT64_MAX if wrapper else FLOAT32_LIMIT,  # a DMatrix refuses what casts to infinity
        allows_nan=True,
        names=common.checked_names(names, count) if names else None,
        categories=categories,
        reads_codes=True,
    )


def _category_names(stored: Json) -> list[Any]:
    values: Ints = numbers(stored["values"], "category names", whole=True)
    if "offsets" not in stored:
        return values.tolist()
    if ((values < 0) | (values > 127)).any():
        raise UnsupportedModel(
            "XGBoost garbles category names that are not ASCII: rename them or train on codes"
        )
    text, offsets = values.astype(np.uint8).tobytes().decode(), list(stored["offsets"])
    if offsets != sorted(offsets):
        raise InputError("got category names that overlap")
    return [text[start:end] for start, end in pairwise(offsets)]


def _special_cuts(
    nodes: Nodes, code_sets: dict[int, set[int]], categories: dict[int, Categories], missing: float
) -> dict[int, list[float]]:
    """The splits that one threshold cannot describe."""
    cuts = {}
    is_numeric = nodes.left != LEAF
    is_numeric[list(code_sets)] = False
    if categories and np.isin(nodes.feature[is_numeric], list(categories)).any():
        raise UnsupportedModel("an XGBoost column with both thresholds and sets of categories")
    if not math.isnan(missing):
        hole = float(float32_cuts(missing, strict=True)), float(float32_cuts(missing))
        cuts = common.hole_cuts(np.flatnonzero(is_numeric), nodes.threshold, nodes.nan_left, hole)
    for node, codes in code_sets.items():
        column = categories[int(nodes.feature[node])]
        if _is_a_code(missing, column):
            codes = codes - {int(missing)} if nodes.nan_left[node] else codes | {int(missing)}
        cuts[node] = common.set_cuts(codes, column, go_left=False)
    return cuts


def _is_a_code(missing: float, column: Categories) -> bool:
    """Does the sentinel stand for a code of this column?"""
    if column.whole_numbers:
        ambiguous = abs(missing) >= _CODE_LIMIT  # many whole numbers share its float32
    else:
        ambiguous = missing.is_integer() and 0 <= missing < len(column.values)
    if ambiguous:
        raise UnsupportedModel(f"XGBoost's missing={missing} collides with codes of categories")
    return column.whole_numbers and missing.is_integer()
