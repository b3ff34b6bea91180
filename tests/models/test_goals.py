"""The two implications that every engine and checker relies on, tried on every leaf combination."""

import itertools

import numpy as np
import pytest

from robustsat.errors import UnsupportedModel
from robustsat.models import leaves
from robustsat.models.ensemble import Ensemble
from robustsat.models.goals import FixedPoint
from robustsat.models.rules import FirstMaximum, Mean, Threshold
from robustsat.models.trees import Trees
from robustsat.spec.columns import Columns

STUMPS = 7
BITS = np.array(list(itertools.product([0.0, 1.0], repeat=STUMPS)))
PALETTES = {
    "votes": [0, 1],
    "mostly pure": [0, 1, 0, 1, 1 / 3, 2 / 3],
    "tenths": [0.1, 0.2, 0.3, -0.1, -0.2, -0.3],
    "absorbed": [1e8, -1e8, 1, -1, 3e-9, -3e-9],
    "tiny": [1e-44, -1e-44, 3e-45, 0],
}


def stumps(rng, palette, dtype, sums, rule):
    """Stump i reads bit i, so the rows of BITS reach every combination of leaves."""
    node = np.arange(3 * STUMPS, dtype=np.int32)
    is_split = node % 3 == 0
    trees = Trees(
        node[is_split], np.where(is_split, node // 3, -1), np.where(is_split, node + 1, -1),
        np.where(is_split, node + 2, -1), is_split, np.append(0, np.cumsum(is_split)),
        np.full(STUMPS, 0.5),
    )  # fmt: skip
    values = (rng.choice(palette, (len(node), sums)) * ~is_split[:, None]).astype(dtype)
    classes = None if isinstance(rule, Mean) else np.arange(max(sums, 2))
    base, output = rng.choice(palette, sums).astype(dtype), np.zeros(STUMPS, np.int32)
    return Ensemble(trees, values, output, base, rule, Columns.numeric(STUMPS), classes, "stumps")


def totals(goal):
    return goal.gain[3 * np.arange(STUMPS) + 1 + BITS.astype(int)].sum(axis=1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("palette", PALETTES.values(), ids=PALETTES)
class TestBand:
    def test_classes(self, palette, dtype):
        rng = np.random.default_rng(0)
        votes = FirstMaximum(7.0 if dtype is np.float64 else 1.0)
        for sums, rule in [(1, Threshold(0.0)), (1, Threshold(0.5)), (2, votes), (3, votes)] * 10:
            model = stumps(rng, palette, dtype, sums, rule)
            fixed, predicted = FixedPoint(model), model.decide(BITS)
            for rival, label in itertools.permutations(model.classes, 2):
                goal = fixed.goal(fixed.class_margin(rival, label))
                assert (totals(goal)[predicted == rival] >= goal.need).all()
                assert (predicted[totals(goal) >= goal.sure] != label).all()

    def test_outputs(self, palette, dtype):
        rng = np.random.default_rng(1)
        for rising in [False, True] * 5:
            model = stumps(rng, palette, dtype, 1, Mean(3.0))
            outputs = model.decide(BITS)
            limits = np.append(np.unique(outputs), [-np.inf, np.inf])
            fixed = FixedPoint(model)
            goal = fixed.goal(fixed.output_margin(limits, rising))
            beyond = outputs[:, None] > limits if rising else outputs[:, None] < limits
            assert (totals(goal)[:, None] >= goal.need)[beyond].all()
            assert beyond[totals(goal)[:, None] >= goal.sure].all()

    def test_the_need_of_one_cut_is_that_of_many(self, palette, dtype):
        model = stumps(np.random.default_rng(4), palette, dtype, 1, Mean())
        fixed, tiny = FixedPoint(model), np.finfo(dtype).smallest_subnormal
        cuts = np.array([*np.unique(model.decide(BITS)), 0, tiny, -tiny, 2.0**120, -(2.0**120)])
        for rising in (True, False):
            singly = [fixed.output_margin(cuts[[k]], rising).need.item() for k in range(len(cuts))]
            assert singly == fixed.output_margin(cuts, rising).need.tolist()
            both = fixed.needs_outside(np.column_stack([cuts, cuts]))
            assert singly == both[:, int(rising)].tolist()


def test_pure_votes_have_no_band():
    model = stumps(np.random.default_rng(2), [0, 1], np.float64, 2, FirstMaximum(7.0))
    goal = FixedPoint(model).class_margin(1, 0)
    assert goal.need == goal.sure


def test_sums_that_can_overflow_are_refused():
    model = stumps(np.random.default_rng(3), [3e38], np.float32, 1, Mean())
    with pytest.raises(UnsupportedModel, match="overflow"):
        FixedPoint(model)


@pytest.mark.parametrize("palette", [[0, 1], [1, 3], [0, 0, 0, 0, 2, 4], [0] * 9 + [1, 0.5]])
def test_an_exact_need_is_rounded_up_to_the_steps_that_totals_take(palette):
    rng = np.random.default_rng(5)
    for _ in range(10):
        fixed = FixedPoint(stumps(rng, palette, np.float64, 4, FirstMaximum(1.0)))
        base = fixed.model.base * (unit := fixed.units.max() / fixed.model.values.max())
        for rival, label in itertools.permutations(range(4), 2):
            goal = fixed.goal(fixed.class_margin(rival, label))
            stride = np.gcd.reduce(np.diff(totals(goal))) or 1
            tie = base[label] - base[rival] + (rival > label)
            assert unit > 1 and tie <= goal.need < tie + stride
            assert (goal.need - totals(goal)[0]) % stride == 0


@pytest.mark.parametrize("collide", [False, True])
def test_leaves_of_one_kind_have_the_same_values(collide, monkeypatch):
    if collide:
        monkeypatch.setattr(leaves, "_hashes", lambda found: np.zeros(len(found.node), np.uint64))
    for seed in range(20):
        model = stumps(np.random.default_rng(seed), [0, -0.0, 1, -2], np.float32, 2, Mean())
        found, by_tree = leaves.LeafKinds.of(model), model.values.reshape(STUMPS, 3, 2)[:, 1:]
        assert (found.values[found.kind] == model.values).all()
        assert collide or len(found.values) == len(set(map(tuple, model.values.tolist())))
        assert (found.lowest == by_tree.min(axis=1)).all()
        assert (found.highest == by_tree.max(axis=1)).all()
