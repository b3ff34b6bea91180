"""CatBoost's JSON model. This module does not need CatBoost."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.errors import InputError, UnsupportedModel, abbreviate
from robustsat.models import rules
from robustsat.models.boosters.catboost_categories import (
    CTR_KEYS,
    CategoricalSplits,
    numbered_splits,
)
from robustsat.models.boosters.common import (
    checked_count,
    checked_names,
    numbers,
    parsed_float32,
    with_last_leaves,
)
from robustsat.models.build import Nodes, build_concatenated, float32_cuts
from robustsat.models.diagrams import Expansion, Variable
from robustsat.models.ensemble import Ensemble
from robustsat.models.keys import Keys
from robustsat.models.trees import LEAF, Trees
from robustsat.spec.columns import Columns

Json = dict[str, Any]
Splits = list[Json]

_BINARY, _MULTICLASS = ("Logloss", "CrossEntropy", "Focal"), ("MultiClass", "MultiClassOneVsAll")
_LABEL_TYPES = {"Boolean": bool, "Integer": np.int64, "Float": np.float64, "String": object}
_NAN_TREATMENTS = {"AsIs", "AsFalse", "AsTrue"}
_FEATURE_KEYS = Keys(
    "flat_feature_index feature_id feature_name has_nans nan_value_treatment feature_index borders"
)
_CATEGORY_KEYS = Keys(
    "flat_feature_index feature_id feature_name feature_index values string_values"
)
_MODEL_KEYS = Keys(  # model_info also holds training parameters and the user's own entries
    "model_info scale_and_bias trees ctr_data",
    features_info=Keys(
        "cat_features_hash",
        float_features=_FEATURE_KEYS,
        categorical_features=_CATEGORY_KEYS,
        ctrs=CTR_KEYS,
    ),
    oblivious_trees=Keys("splits leaf_values leaf_weights"),
)
_CLASS_KEYS = Keys("class_to_label class_names class_label_type classes_count")
_SPLIT_KEYS = Keys(
    "split_type float_feature_index border split_index "
    "cat_feature_index value ctr_target_border_idx"
)
_KINDS = ("float_features", "categorical_features")
_NODE_KEYS = Keys("split left right value weight")


def ensemble_from_json(
    document: Json, source: str = "CatBoost file", classifier: bool | None = None
) -> Ensemble:
    """The model as a classifier or a regressor; by default, as its loss suggests."""
    info, features = document.get("model_info", {}), document["features_info"]
    if kinds := [k for k in features if k.endswith("_features") and k not in _KINDS]:
        raise UnsupportedModel(
            f"CatBoost's {kinds[0]:.60} are unsupported; expected numbers and cat_features"
        )
    _MODEL_KEYS.check([document], "the CatBoost model")
    if "multiclass_params" in info or "scale_and_bias" not in document:
        raise UnsupportedModel(
            "this is from an early CatBoost: load the model in 1.0 or later and save it again"
        )
    loss = info.get("params", {}).get("loss_function", {}).get("type", "")
    if classifier is None:
        classifier = loss in _BINARY + _MULTICLASS or "class_params" in info
    scale, bias = _scale_and_bias(document)
    columns = _read_columns([feature for kind in _KINDS for feature in features.get(kind, ())])
    nodes, sizes, splits, split_of = _read_trees(document, len(bias))
    if scale <= 0:  # so that scores rise with sums; negation is exact
        nodes, scale = nodes._replace(values=nodes.values * np.sign(scale)), -scale or 1.0
    if scale == 1 and np.ptp(bias):  # CatBoost adds its bias last
        nodes, sizes, bias = with_last_leaves(nodes, bias[None]), [*sizes, 1], np.zeros_like(bias)
    rule = _class_rule(info, loss, scale, bias) if classifier else _link(loss, scale, bias)
    if "categorical_features" in features:
        trees, values = _expand(document, nodes, sizes, splits, split_of, columns)
    else:
        trees, values = build_concatenated(nodes, sizes, len(columns))
    classes = _read_classes(info.get("class_params"), max(len(bias), 2)) if classifier else None
    output, base = np.zeros(len(trees.roots), np.int32), np.zeros(len(bias))
    link = rules.AffineSigmoid(scale, float(bias[0])) if classifier and len(bias) == 1 else None
    return Ensemble(trees, values, output, base, rule, columns, classes, source, probability=link)


def _scale_and_bias(document: Json) -> tuple[float, Floats]:
    scale, bias = document["scale_and_bias"]
    both = numbers([scale, *np.atleast_1d(bias)], "scale_and_bias").astype(np.float64)
    checked_count(len(both) - 1, "classes")
    if not np.isfinite(both).all():
        raise InputError(f"got the scale and bias {both}; expected finite numbers")
    return float(both[0]), both[1:]


def _link(loss: str, scale: float, bias: Floats) -> rules.Link:
    if len(bias) > 1:
        raise UnsupportedModel(f"a CatBoost {loss:.60} model with {len(bias)} outputs")
    if loss in ("Poisson", "Tweedie"):
        raise UnsupportedModel(
            f"CatBoost's {loss} regressor is unsupported: it predicts through an exp of its own"
        )
    return rules.Affine(scale, float(bias[0]))


def _class_rule(info: Json, loss: str, scale: float, bias: Floats) -> rules.Rule:
    if loss in ("MultiLogloss", "MultiCrossEntropy"):
        raise UnsupportedModel(f"CatBoost's {loss} predicts several labels at once")
    if len(bias) == 1:
        chance = float(info.get("binclass_probability_threshold", 0.5))
        if not 0 < chance < 1:
            raise UnsupportedModel(f"got CatBoost's threshold {chance}; expected between 0 and 1")
        level = -math.log(1 / chance - 1)
        return rules.threshold_above(level, rules.Affine(scale, float(bias[0])), "float64")
    if np.ptp(bias):
        raise UnsupportedModel("multiclass CatBoost with both a scale and unequal biases")
    is_plain = scale == 1 and bias[0] == 0
    return rules.FirstMaximum() if is_plain else rules.ScaledMaximum(scale, float(bias[0]))


def _read_classes(given: Json | None, count: int) -> np.ndarray:
    if given is None:
        return np.arange(count)
    _CLASS_KEYS.check([given], "CatBoost's class_params")
    order = numbers(given["class_to_label"], "class_to_label").tolist()
    if len(order) != count or order != sorted(set(order)) or order[0] < 0:
        raise InputError(f"got class_to_label {order!r:.60}; expected {count} rising positions")
    names = given["class_names"]
    labels = [names[int(position)] for position in order] if names else order
    if len(set(labels)) != count:
        raise InputError(f"got the labels {labels!r:.60}; expected distinct ones")
    return np.array(labels, dtype=_LABEL_TYPES[given["class_label_type"]])


def _read_columns(features: list[Json]) -> Columns:
    count = checked_count(len(features), "features")
    features = sorted(features, key=lambda feature: feature["flat_feature_index"])
    if any(feature["flat_feature_index"] != place for place, feature in enumerate(features)):
        raise UnsupportedModel("this CatBoost model does not list all its columns in order")
    names = [feature.get("feature_id", "") for feature in features]
    is_unnamed = all(name in ("", str(place)) for place, name in enumerate(names))
    return Columns.numeric(
        count, allows_nan=True, names=None if is_unnamed else checked_names(names, count)
    )


def _read_trees(document: Json, width: int) -> tuple[Nodes, list[int], Splits, Ints]:
    """Nodes and sizes, then the splits and each node's. Only `_expand` reads categories."""
    if not isinstance(document.get("oblivious_trees", document.get("trees")), list):
        raise InputError("got no list of trees; expected one as oblivious_trees or trees")
    if "oblivious_trees" in document:
        splits, split_of, left, leaves, sizes = _unfold(document["oblivious_trees"], width)
    else:
        splits, split_of, left, leaves, sizes = _flatten(document["trees"], width)
    info = document["features_info"]
    kinds = {"FloatFeature", *["OneHotFeature", "OnlineCtr"] * ("categorical_features" in info)}
    if unknown := {split["split_type"] for split in splits} - kinds:
        raise UnsupportedModel(
            f"CatBoost's splits of type {abbreviate(unknown):.60} are unsupported"
        )
    _SPLIT_KEYS.check(splits, "a CatBoost split")
    features = info.get("float_features", [])
    if unknown := {column["nan_value_treatment"] for column in features} - _NAN_TREATMENTS:
        raise UnsupportedModel(f"got the unknown nan_value_treatment {abbreviate(unknown):.60}")
    if not all(isinstance(column["has_nans"], bool) for column in features):
        raise InputError("got a has_nans that is not a Boolean; expected true or false")
    _check_numbering(info, splits)
    padding = {"float_feature_index": LEAF, "border": 0}
    numeric = [split if split["split_type"] == "FloatFeature" else padding for split in splits]
    # A leaf's entry in split_of is LEAF, which picks the padding.
    feature, cuts, nan_left = _cuts([*numeric, padding], features)
    is_leaf = left == LEAF
    values = np.zeros((len(left), width))
    values[is_leaf] = numbers(leaves, "leaf values").reshape(-1, width)
    right = np.where(is_leaf, LEAF, left + 1)
    nodes = Nodes(feature[split_of], cuts[split_of], left, right, nan_left[split_of], values)
    return nodes, sizes, splits, split_of


def _check_numbering(info: Json, splits: Splits) -> None:
    """A split is spelled out and also numbered, and CatBoost reads only the number."""
    for kind in _KINDS:
        if any(each["feature_index"] != place for place, each in enumerate(info.get(kind, ()))):
            raise InputError(f"got {kind} out of order; expected each at its feature_index")
    places = [[each["flat_feature_index"] for each in info.get(kind, ())] for kind in _KINDS]
    if any(each != sorted(each) for each in places):
        raise InputError("got features out of order; expected a rising flat_feature_index")
    listed = numbered_splits(info)
    for split in splits:
        number = split["split_index"]
        if not (0 <= number < len(listed) and listed[number][0].items() <= split.items()):
            raise InputError(f"got the split {split!r:.200}; expected the one at its split_index")


def _cuts(splits: Splits, features: list[Json]) -> tuple[Ints, Floats, Bools]:
    """Each split's place among the numeric features, its cut, and whether NaN goes left."""
    feature = numbers([split["float_feature_index"] for split in splits], "features", whole=True)
    borders = parsed_float32(numbers([split["border"] for split in splits], "borders"))
    nan_high = [
        place
        for place, column in enumerate(features)
        if column["has_nans"] and column["nan_value_treatment"] == "AsTrue"
    ]
    return feature, float32_cuts(borders), ~np.isin(feature, nan_high)


def _side_of(features: list[Json], split: Json) -> Variable:
    (place,), (cut,), (nan_left,) = (part.tolist() for part in _cuts([split], features))
    if not 0 <= place < len(features) or math.isnan(cut):
        raise InputError(f"got a split on numeric feature {place} of {len(features)} at {cut}")
    return Variable(False, 2, features[place]["flat_feature_index"], cut, nan_left)


def _expand(
    document: Json, nodes: Nodes, sizes: list[int], splits: Splits, split_of: Ints, columns: Columns
) -> tuple[Trees, Floats]:
    """The trees of a model with categories, which are added to `columns`."""
    info = document["features_info"]
    reader = CategoricalSplits(document, partial(_side_of, info.get("float_features", [])))
    columns.categories.update(reader.categories)
    columns.allows_nan[list(reader.categories)] = False
    names = [entry["value"] for entry in info.get("cat_features_hash") or ()]
    for known in reader.categories.values():  # an export that was given a Pool has the names
        known.positions(known.singled_out(names))
    distinct = {repr(split): split for split in splits}
    diagrams = {name: reader.diagram(split) for name, split in distinct.items()}
    tests = np.array([*(diagrams[repr(split)] for split in splits), 0])[split_of]
    roots = np.cumsum([0, *sizes])[:-1]
    left = np.where(nodes.left == LEAF, LEAF, nodes.left + roots.repeat(sizes))
    span = max(1, max(sizes, default=1).bit_length() - 1) if "oblivious_trees" in document else 1
    expansion = Expansion(reader.diagrams, np.pad(tests, (0, len(left) - len(tests))), left, span)
    return expansion.trees(roots, nodes.values, len(columns))


def _unfold(trees: list[Json], width: int) -> tuple[Splits, Ints, Ints, list[float], list[int]]:
    """Symmetric trees as full ones: splits, each node's split and left child, leaves, sizes.

    Split i sets bit i of a leaf's number, so with the last split at the root, the leaves stand
    in their stored order.
    """
    splits: Splits = []
    split_of, left, leaves = [np.zeros(0, int)], [np.zeros(0, int)], []
    for tree in trees:
        depth = len(tree["splits"] or ())
        if len(tree["leaf_values"]) != width << depth:
            raise InputError(f"got {len(tree['leaf_values'])} leaf values at depth {depth}")
        levels, no_children = np.arange(depth), np.full(1 << depth, LEAF)
        split_of.append(np.append(np.repeat(len(splits) + levels, 1 << levels), no_children))
        left.append(np.append(np.arange(1, (2 << depth) - 1, 2), no_children))
        splits += reversed(tree["splits"] or ())
        leaves += tree["leaf_values"]
    sizes = [len(nodes) for nodes in left[1:]]
    return splits, np.concatenate(split_of), np.concatenate(left), leaves, sizes


def _flatten(trees: list[Json], width: int) -> tuple[Splits, Ints, Ints, list[float], list[int]]:
    """The same from the nested trees of the other grow policies."""
    splits: Splits = []
    split_of, left, leaves, sizes = [], [], [], []
    for tree in trees:
        queue = [tree]
        for node in queue:
            if "value" not in node:
                split_of.append(len(splits))
                left.append(len(queue))
                splits.append(node["split"])
                queue += [node["left"], node["right"]]
                continue
            value = node["value"] if isinstance(node["value"], list) else [node["value"]]
            if len(value) != width:
                raise InputError(f"got a leaf of {len(value)} values; expected {width}")
            split_of.append(LEAF)
            left.append(LEAF)
            leaves += value
        _NODE_KEYS.check(queue, "a CatBoost node")
        sizes.append(len(queue))
    return splits, np.array(split_of, int), np.array(left, int), leaves, sizes
