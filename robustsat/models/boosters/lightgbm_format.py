"""LightGBM's text model. This module does not need LightGBM."""

from __future__ import annotations

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from robustsat.arrays import Floats, Ints
from robustsat.errors import InputError, UnsupportedModel
from robustsat.models import rules
from robustsat.models.boosters import common
from robustsat.models.boosters.common import checked_count
from robustsat.models.build import Nodes, build_concatenated
from robustsat.models.ensemble import Ensemble
from robustsat.models.keys import Keys
from robustsat.models.trees import LEAF
from robustsat.spec.categories import Categories
from robustsat.spec.columns import Columns
from robustsat.spec.dtypes import RowType, by_column, numpy_type

Fields = dict[str, str]

ZERO = float(np.float32(1e-35))  # inputs of up to this size are taken as 0
_ZERO_HOLE = (math.nextafter(-ZERO, -math.inf), ZERO)
CATEGORICAL, DEFAULT_LEFT = 1, 2  # bits of decision_type; the next two say what is missing:
_NOTHING, _ZERO_OR_NAN, ONLY_NAN = 0, 1, 2
_PLAIN = "custom regression regression_l1 huber fair quantile mape lambdarank rank_xendcg"
_LINKS: dict[str, Callable[[float], rules.Link]] = {
    **dict.fromkeys(_PLAIN.split(), rules.Mean),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], rules.Exp),
    **dict.fromkeys(["cross_entropy", "xentropy"], rules.Sigmoid),
    **dict.fromkeys(["cross_entropy_lambda", "xentlambda"], rules.Softplus),
}
_HEADER_KEYS = Keys(
    """tree version num_tree_per_iteration max_feature_idx objective average_output feature_names
    feature_infos tree_sizes num_class label_index monotone_constraints"""
)
_TREE_KEYS = Keys(
    """num_leaves split_feature threshold decision_type left_child right_child leaf_value is_linear
    cat_boundaries cat_threshold num_cat split_gain leaf_weight leaf_count internal_value
    internal_weight internal_count shrinkage"""
)
_OBJECTIVE_KEYS = Keys("sigmoid sqrt num_class")


def ensemble_from_text(
    text: str, source: str = "LightGBM file", classifier: bool | None = None, sparse: bool = False
) -> Ensemble:
    """The model as a classifier or a regressor; by default, as its objective suggests.

    With `sparse`, it is the model of rows that arrive in a sparse matrix.
    """
    body, footer = _split_at_footer(text)
    opening, *blocks = body.lstrip().split("\nTree=")
    header, trees = _fields(opening), [_fields(block.partition("\n")[2]) for block in blocks]
    if header["version"] not in ("v2", "v3", "v4"):
        raise UnsupportedModel(f"got LightGBM format {header['version']!r:.20}; expected v2 to v4")
    n_sums = checked_count(header["num_tree_per_iteration"], "classes")
    listed = len(header["tree_sizes"].split()) if "tree_sizes" in header else len(trees)
    if len(trees) != listed or len(trees) % n_sums:
        raise InputError(f"got {len(trees)} trees; expected {listed}, {n_sums} for each iteration")
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        raise UnsupportedModel("LightGBM's linear trees (linear_tree=True) are unsupported")
    _HEADER_KEYS.check([header], "the LightGBM header")
    _TREE_KEYS.check(trees, "a LightGBM tree")
    divisor = max(len(trees) // n_sums, 1) if "average_output" in header else 1
    objective = header.get("objective", "custom")
    rule, probability = rule_of(objective, n_sums, float(divisor), classifier)
    if isinstance(rule, rules.Softplus) and _is_before_3_3(header, footer):
        rule = rules.PlainSoftplus(rule.divisor)
    nodes, sizes, columns = _read_trees(trees, header, footer, sparse)
    if classifier is None and not any(known.has_codes for known in columns.categories.values()):
        columns = replace(columns, objects_as="float32")  # a wrapper makes float64 of them first
    if header["version"] == "v2" and "average_output" in header:
        rule = _early_forest_rule(rule, divisor, nodes.values[nodes.left == LEAF])
    return Ensemble(
        *build_concatenated(nodes, sizes, len(columns)),
        output=np.arange(max(len(trees), 1), dtype=np.int32) % n_sums,
        base=np.zeros(n_sums),
        rule=rule,
        columns=columns,
        classes=None if isinstance(rule, rules.Link) else np.arange(max(n_sums, 2)),
        source=source,
        floats_of=_floats_of,
        probability=probability,
    )


def _floats_of(dtype: RowType, count: int) -> list[np.dtype]:
    """LightGBM casts an integer array to float32, and a DataFrame to a type that holds it all."""
    kinds = [numpy_type(name) for name in by_column(dtype, count)]
    shared = np.dtype(np.float32) if isinstance(dtype, str) else np.result_type("f4", *set(kinds))
    return [kind if kind.kind == "f" else shared for kind in kinds]


def _split_at_footer(text: str) -> tuple[str, str]:
    """The header with the trees, and the rest. A model cut off there may have lost categories."""
    body, end, footer = text.partition("\nend of trees")
    if not end:  # LightGBM 2.1 has no such line
        body, end, footer = text.partition("\nfeature importances:")
    last = footer.rstrip().rpartition("\n")[2]
    if last == "end of parameters" or last.startswith("pandas_categorical:"):
        return body, footer
    advice = ", or is from 2.1: then load it in a later release and save it again"
    raise InputError("the LightGBM model ends early" + advice * ("importances" in end))


def _fields(block: str) -> Fields:
    lines = filter(str.strip, block.split("\n"))
    return {key: value for key, _, value in map(str.partition, lines, repeat("="))}


def _is_before_3_3(header: Fields, footer: str) -> bool:
    """The format v3 spans 2.3 to 3.3, and only the last lists this parameter."""
    return header["version"] != "v4" and "\n[precise_float_parser:" not in footer


def _early_forest_rule(rule: rules.Rule, divisor: int, leaves: Floats) -> rules.Rule:
    """Up to 2.2.2 a forest applies no link, while 2.2.3 does, and both write the format v2.

    The earlier leaves are means of labels. So a leaf that cannot be one shows the later release.
    """
    if isinstance(rule, rules.Vote) and (leaves >= 0).all():  # some class's score would be negative
        return rules.FirstMaximum(float(divisor))
    are_signs = isinstance(rule, rules.Threshold) and (abs(leaves) <= 1).all()
    may_be_means = are_signs or (leaves >= 0).all() or isinstance(rule, rules.SignedSquare)
    if may_be_means and not isinstance(rule, rules.Mean):
        raise UnsupportedModel(
            "this rf model may be from LightGBM 2.2.2 or earlier, which applied no link to it: "
            "refit it, or if it is from 2.2.3, load it in a later release and save it again"
        )
    return rule


def rule_of(
    objective: str, n_sums: int, divisor: float, classifier: bool | None
) -> tuple[rules.Rule, rules.Link | None]:
    """What `predict` applies, and what gives the probability of the second of two classes."""
    name, *words = objective.split()
    options = dict(word.partition(":")[::2] for word in words)
    _OBJECTIVE_KEYS.check([options], "the LightGBM objective")
    slope = float(options.get("sigmoid", 1))
    if not 0 < slope < math.inf:
        raise InputError(f"got sigmoid:{slope}; expected a positive number")
    if classifier is None:
        classifier = name in ("binary", "multiclass", "multiclassova")
    if classifier and n_sums > 1 and name == "multiclass":
        return rules.Softmax("float64", divisor), None
    if classifier and n_sums > 1 and name == "multiclassova":
        return rules.OneVersusAll(divisor, slope), None
    if n_sums > 1 or name not in {"binary", *_LINKS} or (classifier and name == "custom"):
        role = "a classifier" if classifier else "a regressor"
        raise UnsupportedModel(
            f"the LightGBM objective {name!r:.60} with {n_sums} outputs is unsupported for {role}"
        )
    link: rules.Link
    if name == "binary":
        link = rules.Sigmoid(divisor, slope)
    elif "sqrt" in options and _LINKS[name] is rules.Mean:
        link = rules.SignedSquare(divisor)
    else:
        link = _LINKS[name](divisor)
    if not classifier:
        return link, None
    # LGBMClassifier asks whether p > 1 - p, which is whether p > 0.5.
    rule = rules.threshold_above(0.5, link, "float64")
    return rule, link if isinstance(link, rules.Sigmoid) else None


def _joined(trees: list[Fields], key: str, counts: Ints, dtype: type) -> np.ndarray:
    """One line of numbers from every tree, end to end."""
    lines = [tree.get(key, "").strip() for tree in trees]
    array: np.ndarray = np.array(" ".join(lines).split(), dtype=dtype)
    found = [line.count(" ") + bool(line) for line in lines]
    if found != counts.tolist() or len(array) != sum(found):
        raise InputError(f"got a tree whose {key} does not match its num_leaves")
    return array


def _read_trees(
    trees: list[Fields], header: Fields, footer: str, sparse: bool
) -> tuple[Nodes, Ints, Columns]:
    """Each tree's splits and then its leaves, which LightGBM numbers apart."""
    leaves = np.array([tree["num_leaves"] for tree in trees], dtype=np.int64)
    leaf_values = _joined(trees, "leaf_value", leaves, np.float64)
    splits = leaves - 1
    feature, kinds, left, right = (
        _joined(trees, key, splits, np.int64)
        for key in ("split_feature", "decision_type", "left_child", "right_child")
    )
    is_split = np.array([True, False] * len(trees), bool).repeat(
        np.array([splits, leaves]).ravel("F")
    )
    is_leaf, first_leaf = ~is_split, splits.repeat(splits)
    if (np.maximum(left, right) >= first_leaf).any():
        raise InputError("got a child index out of range")

    def spread(at_splits: np.ndarray, at_leaves: float | Floats) -> np.ndarray:
        array = np.empty(len(is_split), at_splits.dtype)
        array[is_split], array[is_leaf] = at_splits, at_leaves
        return array

    kinds = spread(kinds, 0)
    threshold = spread(_joined(trees, "threshold", splits, np.float64), 0)
    nodes = Nodes(
        spread(feature, LEAF),
        _around_zero(threshold, kinds, sparse),
        spread(np.where(left < 0, first_leaf + ~left, left), LEAF),
        spread(np.where(right < 0, first_leaf + ~right, right), LEAF),
        _nan_goes_left(kinds, threshold),
        spread(np.zeros(len(feature)), leaf_values),
    )
    sizes = splits + leaves
    code_sets = _read_code_sets(trees, sizes, (kinds & CATEGORICAL).nonzero()[0], threshold)
    columns = _read_columns(header, footer, code_sets, nodes.feature)
    return nodes._replace(cuts=_special_cuts(nodes, kinds, code_sets, columns)), sizes, columns


def _around_zero(threshold: Floats, kinds: Ints, sparse: bool) -> Floats:
    """Tiny inputs all go one way: in a dense row they become 0, and they count as a missing 0."""
    return np.where((kinds >> 2 == _ZERO_OR_NAN) | (not sparse), off_zero(threshold), threshold)


def off_zero(cuts: Floats) -> Floats:
    """The cuts that send a number where these send it once a tiny one has become 0."""
    low, high = _ZERO_HOLE
    return np.where(np.abs(cuts) <= ZERO, np.where(cuts < 0, low, high), cuts)


def _nan_goes_left(kinds: Ints, threshold: Floats) -> np.ndarray:
    if ((kinds < 0) | (kinds >> 2 > ONLY_NAN)).any():
        raise InputError("got an unknown decision_type; expected 0 to 11")
    numeric_way = np.where(kinds >> 2 == _NOTHING, threshold >= 0, kinds & DEFAULT_LEFT != 0)
    return numeric_way & (kinds & CATEGORICAL == 0)


def _read_code_sets(
    trees: list[Fields], sizes: Ints, categorical: Ints, threshold: Floats
) -> dict[int, list[int]]:
    """The codes that go left at each categorical split, whose threshold numbers a bit set."""
    owners = np.searchsorted(np.cumsum(sizes), categorical, side="right").tolist()
    bit_sets = {owner: _bit_sets(trees[owner]) for owner in set(owners)}
    # Each set serves one split, so that a small file cannot describe a huge model.
    return {
        node: bit_sets[owner].pop(threshold[node])
        for node, owner in zip(categorical.tolist(), owners, strict=True)
    }


def _bit_sets(tree: Fields) -> dict[float, list[int]]:
    words = np.array(tree["cat_threshold"].split(), dtype="<u4")
    ends = [int(end) for end in tree["cat_boundaries"].split()]
    if ends != sorted(ends) or ends[:1] != [0] or ends[-1] != len(words):
        raise InputError("got cat_boundaries that do not divide cat_threshold")
    bits = np.unpackbits(words.view(np.uint8), bitorder="little")
    return {
        number: np.flatnonzero(bits[32 * start : 32 * end]).tolist()
        for number, (start, end) in enumerate(pairwise(ends))
    }


def _read_columns(
    header: Fields, footer: str, code_sets: dict[int, list[int]], feature: Ints
) -> Columns:
    count = checked_count(int(header["max_feature_idx"]) + 1, "features")
    names = common.checked_names(header["feature_names"].split(" "), count)
    mentioned: dict[int, set[int]] = defaultdict(set)
    infos = header["feature_infos"].split()  # a numeric column's range, or another's codes
    for column, info in zip(range(count), infos, strict=True):
        if info != "none" and info[0] != "[":
            mentioned[column] = {int(code) for code in info.split(":")} - {-1}
    for node, codes in code_sets.items():
        mentioned[int(feature[node])].update(codes)
    if declared := re.search(r"\n\[categorical_feature: ([0-9,]+)\]$", footer, re.MULTILINE):
        for column in map(int, declared[1].split(",")):
            mentioned.setdefault(column, set())
    if not all(0 <= column < count for column in mentioned):
        raise InputError(f"got a categorical feature outside 0 to {count - 1}")
    is_unnamed = all(name == f"Column_{column}" for column, name in enumerate(names))
    return Columns.numeric(
        count,
        allows_nan=True,
        names=None if is_unnamed else names,
        categories=_categories(dict(sorted(mentioned.items())), set(infos), footer),
        underscored=True,
        reads_codes=True,
    )


def _categories(
    mentioned: dict[int, set[int]], infos: set[str], footer: str
) -> dict[int, Categories]:
    _, found, listing = footer.rpartition("\npandas_categorical:")
    stored = json.loads(listing) if found else None
    if not stored:
        return {column: common.coded_categories(codes) for column, codes in mentioned.items()}
    # The model lists the DataFrame's categories without saying which columns had them.
    pairs = list(zip(mentioned, stored, strict=False))
    if len(stored) != len(mentioned) or not all(
        _belong_together(mentioned[column], names, infos) for column, names in pairs
    ):
        raise UnsupportedModel(
            "this LightGBM model does not record which columns its pandas categories belong to: "
            "give every categorical feature, and no other, an unordered category dtype"
        )
    return {column: common.named_categories(names, True) for column, names in pairs}


def _belong_together(codes: set[int], names: list[Any], infos: set[str]) -> bool:
    """Do these categories fit a column's codes, and no numeric column's range better?

    Text needs no such care: in a column that we took for numeric, it would be refused.
    """
    spare = len(names) - 1 - max(codes, default=-1)
    has_rival = f"[0:{len(names) - 1}]" in infos and Categories(tuple(names)).are_numbers
    return spare == 0 or (spare > 0 and not has_rival)


def _special_cuts(
    nodes: Nodes, kinds: Ints, code_sets: dict[int, list[int]], columns: Columns
) -> dict[int, list[float]]:
    """The splits that one threshold cannot describe."""
    is_numeric = kinds & CATEGORICAL == 0
    if columns.categories and np.isin(nodes.feature[is_numeric], list(columns.categories)).any():
        raise UnsupportedModel("a LightGBM column with both thresholds and sets of categories")
    holed = (is_numeric & (kinds >> 2 == _ZERO_OR_NAN)).nonzero()[0]
    cuts = common.hole_cuts(holed, nodes.threshold, nodes.nan_left, _ZERO_HOLE)
    for node, codes in code_sets.items():
        column = columns.categories[int(nodes.feature[node])]
        cuts[node] = common.set_cuts(codes, column, go_left=True)
    return cuts
