"""The attributes of the three tree operators, as one table of nodes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustsat.arrays import Bools, Floats, Ints
from robustsat.errors import InputError
from robustsat.models.onnx.graph import Operator

# In the order of TreeEnsemble's numbers for them.
LEQ, LT, GTE, GT, EQ, NEQ, MEMBER, END = range(8)
_NAMES = [f"BRANCH_{name}" for name in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
_MODES = {name: mode for mode, name in enumerate(_NAMES)} | {"LEAF": END}


class Branches(NamedTuple):
    """Nodes with their children numbered over all trees. A child may have several parents."""

    roots: Ints
    mode: Ints
    feature: Ints
    value: Floats
    if_true: Ints
    if_false: Ints
    nan_is_true: Bools
    members: dict[int, list[float]]  # for the nodes that test for equality


class Weights(NamedTuple):
    """One entry for each number that a leaf adds to a sum."""

    node: Ints
    target: Ints
    value: Floats


class Unfolded(NamedTuple):
    """Proper trees, end to end. Children count from their tree's root."""

    origin: Ints  # each node's place in `Branches`
    if_true: Ints
    if_false: Ints
    sizes: Ints


def read_branches(operator: Operator, precision: str) -> tuple[Branches, Weights]:
    read = _from_splits if operator.name == "TreeEnsemble" else _from_nodes
    branches, weights = read(operator)
    if len(set(map(len, branches[1:-1]))) > 1 or len(set(map(len, weights))) > 1:
        raise InputError(f"got a {operator.name} with lists of unequal lengths; expected equal")
    if np.isnan(branches.value[branches.mode < MEMBER]).any():
        raise InputError("got a split at NaN; expected a number")
    for node in np.flatnonzero(np.isin(branches.mode, (EQ, NEQ))).tolist():
        branches.members[node] = [branches.value.item(node)]
    if branches.nan_is_true[np.isin(branches.mode, (EQ, MEMBER))].any():
        # onnxruntime merges such tests with their neighbours, and may lose the flag.
        raise operator.refusal("takes NaN for a member of a set of categories")
    _join_equalities(branches)
    return branches, weights._replace(value=weights.value.astype(precision))


def unfold(branches: Branches) -> Unfolded:
    """Walk down from the roots, level by level. A shared leaf is copied."""
    is_split, seen = branches.mode != END, np.zeros(len(branches.mode), bool)
    level, owners = branches.roots, np.arange(len(branches.roots))
    levels, trees = [], []
    while len(level):
        if level.min() < 0 or level.max() >= len(seen):
            raise InputError("got a tree with a child or a root out of range; expected a node")
        levels.append(level)
        trees.append(owners)
        splits, owners = level[is_split[level]], owners[is_split[level]].repeat(2)
        if seen[splits].any() or len(np.unique(splits)) < len(splits):
            raise InputError("got a split that is in a cycle or has two parents; expected trees")
        seen[splits] = True
        level = np.column_stack([branches.if_true[splits], branches.if_false[splits]]).ravel()
    origin, tree = np.concatenate(levels), np.concatenate(trees)
    order, sizes = np.argsort(tree, kind="stable"), np.bincount(tree)
    place = np.argsort(order) - (sizes.cumsum() - sizes)[tree]
    children = np.full((len(origin), 2), -1)
    children[is_split[origin]] = place[len(branches.roots) :].reshape(-1, 2)
    return Unfolded(origin[order], children[order, 0], children[order, 1], sizes)


def check_rebuilding(operator: Operator, branches: Branches, weights: Weights, nodes: Ints) -> None:
    """Refuse what onnxruntime garbles as it rebuilds the trees. `nodes` are the reachable ones."""
    counts = np.bincount(weights.node, minlength=len(branches.mode))
    counts = counts[nodes[branches.mode[nodes] == END]]
    if not counts.all():
        raise operator.refusal("has a leaf without a weight")
    is_dropped = not np.isin(weights.node, nodes).all()
    if branches.members:
        if (counts > 1).any():  # it tells leaves apart by their first weight alone
            raise operator.refusal("tests for equality, and has several weights in a leaf")
        is_merged, differs = _merges(branches, weights, nodes)
        if (is_merged & differs).any():
            raise operator.refusal("has two tests for equality that onnxruntime takes for one")
        is_dropped |= bool(is_merged.any())
    if is_dropped and branches.mode[0] == END:  # the first node gets the weights of those it drops
        raise operator.refusal("starts with a lone leaf, and has leaves that are never reached")


def _merges(branches: Branches, weights: Weights, nodes: Ints) -> tuple[Bools, Bools]:
    """For tests for equality in a row: whether their true sides look alike, and yet differ.

    onnxruntime compares neither the classes of leaves nor the ways of NaN.
    """
    _, mode, feature, value, if_true, if_false, nan_is_true, _ = branches
    is_leaf, is_set = mode == END, np.isin(mode, (EQ, MEMBER))
    weight, target = np.zeros((2, len(mode)))
    weight[weights.node], target[weights.node] = weights.value, weights.target
    value = np.where(is_leaf, weight, np.where(is_set, 0, value))
    seen = np.column_stack([np.where(is_set, EQ, mode), feature * ~is_leaf, value])
    unseen = np.where(is_leaf, target, nan_is_true)
    tests = nodes[is_set[nodes]]
    tests = tests[is_set[if_false[tests]] & (feature[if_false[tests]] == feature[tests])]
    owners, pairs = np.arange(len(tests)), if_true[np.array([tests, if_false[tests]])]
    looks_alike, differs = np.ones(len(tests), bool), np.zeros(len(tests), bool)
    while len(owners):
        looks_alike[owners[(seen[pairs[0]] != seen[pairs[1]]).any(axis=1)]] = False
        differs[owners[unseen[pairs[0]] != unseen[pairs[1]]]] = True
        go_on = looks_alike[owners] & ~is_leaf[pairs[0]]
        owners, pairs = np.tile(owners[go_on], 2), pairs[:, go_on]
        pairs = np.hstack([if_true[pairs], if_false[pairs]])
    return looks_alike, differs


def _from_nodes(operator: Operator) -> tuple[Branches, Weights]:
    """The older operators name a node by its tree and its number, and list leaves among them."""
    given = operator.attributes
    trees, prefix = given["nodes_treeids"], "class" if "class_ids" in given else "target"
    roots = np.flatnonzero(np.r_[True, trees[1:] != trees[:-1]])
    keys = _keys(trees, given["nodes_nodeids"])
    known, firsts = np.unique(keys, return_index=True)
    if len(known) < len(keys) or len(np.unique(trees)) < len(roots):
        raise InputError("got nodes that repeat or stand apart from their tree; expected each once")

    def find(owners: Ints, numbers: Ints) -> Ints:
        wanted = _keys(owners, numbers)
        at = known.searchsorted(wanted).clip(max=len(known) - 1)
        return np.where(known[at] == wanted, firsts[at], -1)

    if unknown := set(given["nodes_modes"].tolist()) - _MODES.keys():
        raise operator.refusal(f"has the mode {min(unknown)!r:.60}")
    branches = Branches(
        roots,
        np.array([_MODES[name] for name in given["nodes_modes"].tolist()]),
        given["nodes_featureids"],
        given["nodes_values"].astype(np.float64),
        find(trees, given["nodes_truenodeids"]),
        find(trees, given["nodes_falsenodeids"]),
        _nan_is_true(operator, len(trees)),
        {},
    )
    leaves = find(given[f"{prefix}_treeids"], given[f"{prefix}_nodeids"])
    if (leaves < 0).any():
        raise InputError("got a weight for a node that does not exist; expected one for a leaf")
    return branches, Weights(leaves, given[f"{prefix}_ids"], given[f"{prefix}_weights"])


def _from_splits(operator: Operator) -> tuple[Branches, Weights]:
    """TreeEnsemble lists its leaves apart. Here they follow the splits."""
    given = operator.attributes
    modes, count = given["nodes_modes"].astype(np.int64), len(given["leaf_weights"])
    if len(unknown := modes[(modes < LEQ) | (modes > MEMBER)]):
        raise operator.refusal(f"has the mode {unknown[0]}")

    def children(side: str) -> Ints:
        numbers, is_leaf = given[f"nodes_{side}nodeids"], given[f"nodes_{side}leafs"] != 0
        exists = (numbers >= 0) & (numbers < np.where(is_leaf, count, len(modes)))
        return np.pad(np.where(exists, numbers + len(modes) * is_leaf, -1), (0, count))

    listed = given.get("membership_values", np.empty(0))
    sets = [part[~np.isnan(part)] for part in np.split(listed, np.flatnonzero(np.isnan(listed)))]
    branches = Branches(
        np.where(given["tree_roots"] < len(modes), given["tree_roots"], -1),
        np.pad(modes, (0, count), constant_values=END),
        np.pad(given["nodes_featureids"], (0, count)),
        np.pad(given["nodes_splits"].astype(np.float64), (0, count)),
        children("true"),
        children("false"),
        np.pad(_nan_is_true(operator, len(modes)), (0, count)),
        {int(node): sets[k].tolist() for k, node in enumerate(np.flatnonzero(modes == MEMBER))},
    )
    leaves = len(modes) + np.arange(count)
    return branches, Weights(leaves, given["leaf_targetids"], given["leaf_weights"])


def _keys(trees: Ints, numbers: Ints) -> Ints:
    if max(np.abs(trees).max(), np.abs(numbers).max()) >= 2**31:
        raise InputError("got a tree or a node whose number is 2**31 or more; expected less")
    return trees * 2**32 + numbers


def _nan_is_true(operator: Operator, count: int) -> Bools:
    flags = operator.attributes.get("nodes_missing_value_tracks_true", ())
    return flags == 1 if len(flags) else np.zeros(count, bool)


def _join_equalities(branches: Branches) -> None:
    """LightGBM's set of categories is exported as a chain of tests that share a child."""
    _, mode, feature, _, if_true, if_false, _, members = branches
    joined = set()
    for node in np.flatnonzero(mode == EQ).tolist():
        while node not in joined and (other := if_false.item(node)) not in (node, -1):
            is_alike = (feature[other], if_true[other]) == (feature[node], if_true[node])
            if mode[other] != EQ or not is_alike or other in joined:
                break
            members[node] += members[other]
            if_false[node] = if_false[other]
            joined.add(other)
