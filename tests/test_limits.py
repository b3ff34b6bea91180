"""Very deep, very many and very wide: what must work, and what must be refused at once."""

import json
from dataclasses import replace

import numpy as np
import pytest

import robustsat as rs
from robustsat.models.build import Nodes
from robustsat.models.rules import Exp, OneVersusAll, Threshold
from robustsat.proofs.nodes import CellGrid, SearchNode
from robustsat.proofs.reach import Walker
from robustsat.spec.balls import Balls
from robustsat.spec.columns import Columns
from robustsat.spec.space import Space
from tests.trees import build_trees

DEPTH = 5000
ENGINES = ["search", "sat"]


def classifier(trees, features):
    shape, values = build_trees(trees, features)
    output, columns = np.zeros(len(trees), np.int32), Columns.numeric(features)
    return rs.Ensemble(
        shape, values, output, np.zeros(1), Threshold(0.0), columns, np.arange(2), "limits"
    )


def chain(features, cuts):
    """A tree that gives 1 to a point above every cut, and -1 to the others."""
    node = np.arange(2 * len(cuts) + 1)
    is_split = (node % 2 == 0) & (node < node[-1])
    feature, threshold = (np.append(np.repeat(part, 2), 0) for part in (features, cuts))
    left, right = np.where(is_split, node + 1, -1), np.where(is_split, node + 2, -1)
    return Nodes(feature, threshold, left, right, is_split, np.where(node < node[-1], -1.0, 1.0))


def check_boundary(model, x, radius, engine):
    """Under L∞, x is robust up to `radius`, and no further."""
    beyond = np.nextafter(radius, np.inf)
    robust = rs.certify(model, x, rs.Linf(radius), engine=engine, proof=True)
    rs.check_proof(robust.proof, model)
    assert rs.audit(model, [x], rs.Linf(beyond), engine=engine).verdicts == ["vulnerable"]
    found = rs.radius(model, x, engine=engine)
    assert found.lower == found.upper == beyond


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("features", [1, DEPTH])
def test_a_tree_5000_levels_deep(features, engine):
    level = np.arange(DEPTH)
    model = classifier([chain(level % features, level + 0.5)], features)
    check_boundary(model, np.zeros(features), DEPTH - 0.5, engine)


def test_10000_trees_on_100000_features():
    """Half of the stumps have to change, and one more."""
    stumps = [chain([10 * k], [k + 0.5]) for k in range(10_000)]
    check_boundary(classifier(stumps, 100_000), np.zeros(100_000), 5000.5, "search")


def test_a_one_hot_group_past_the_limit_is_refused():
    model, x = classifier([chain([0], [0.5])], 100_000), np.zeros(100_000)
    with pytest.raises(rs.LimitExceeded, match="100,000 features; expected at most 10,000"):
        rs.certify(model, x, rs.Hamming(1, rs.Domain(one_hot=[range(100_000)])))


def test_a_proof_cannot_inflate_a_group_by_repeating_a_feature(tmp_path):
    model, path = classifier([chain([0], [0.5])], 1), tmp_path / "proof.json"
    rs.certify(model, [0], rs.Linf(0.1), proof=True).proof.save(path)
    document = json.loads(path.read_text())
    document["claim"]["threat"]["domain"] = {"one_hot": [[0] * 300_000]}
    path.write_text(json.dumps(document))
    with pytest.raises(rs.InvalidProof, match="x0 twice"):
        rs.check_proof(path, model)


def stump(cut, low, high):
    return Nodes([0] * 3, [cut] * 3, [1, -1, -1], [2, -1, -1], [True] * 3, [0.0, low, high])


@pytest.mark.parametrize("count", [600, 1000, 1800])
def test_a_blur_over_many_trees_does_not_overflow(count):
    """Saturated sigmoids blur the whole range of sums."""
    trees = [stump(-9, 0, 0.003), stump(-9, 0, 0.001)] * (count // 2)
    output = np.append(np.arange(count) % 2, 1).astype(np.int32)
    changes = {"output": output, "base": np.zeros(2), "rule": OneVersusAll()}
    model = replace(classifier([*trees, stump(0.5, 0, 0)], 1), **changes)
    target = replace(classifier([*trees, stump(0.5, 0, 1000.1)], 1), **changes)
    assert rs.certify(model, [0], rs.Linf(1), target=target).verdict == "vulnerable"


@pytest.mark.parametrize("count", [2000, 3000, 6000])
def test_trees_that_cancel_do_not_overflow(count):
    """All running sums are small, but the trees that the ball leaves fixed add up to much more."""
    trees = [stump(-9, 1.1, 1.1), stump(0.5, -1.1, -1.1 + 1e-9)] * count
    model = classifier([*trees, stump(0.5, -0.1, 0.1)], 1)
    target = classifier([stump(0.5, -1, -2)], 1)
    assert rs.certify(model, [0], rs.Linf(1), target=target).verdict == "vulnerable"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("engine", ENGINES)
def test_only_infinity_is_near_a_prediction_that_overflows(engine):
    model = replace(classifier([stump(0.5, 1, 800)] * 2, 1), rule=Exp(), classes=None)
    audit = rs.audit(model, [[1], [9]], rs.Linf(1), tolerance=1, engine=engine)
    assert audit.verdicts == ["vulnerable", "robust"]


def test_the_checker_keeps_no_empty_branch():
    """Otherwise a proof that branches on one cut for ever would stack up a region for each."""
    model = classifier([stump(0.5, -1, 1)], 1)
    ball = Balls.around(Space.of(rs.Linf(1), model.columns), np.zeros((1, 1)))
    grid, routes = CellGrid(model.trees, ball, [0]), Walker(model.trees).routes(ball)
    below = SearchNode(grid, grid.everything, {0: grid.leaves(0, routes)}).side(0, upper=False)
    assert below.side(0, upper=False) == below
    assert below.side(0, upper=True) is None
