import itertools

import numba
import numpy as np
import pytest

from robustsat.train.criterion import Sides, split_gain
from tests.train import naive


@numba.njit
def _call(sides, to_beat):
    return split_gain(sides, to_beat)


def solve(least, most, total, to_beat=-1.0):
    sides = Sides.zeros(len(total))
    sides.least[:], sides.most[:], sides.total[:] = least, most, total
    return _call(sides, to_beat), sides.left


def random_box(rng, classes):
    total = rng.integers(1, rng.choice([4, 30, 1000], classes)).astype(float)
    least = rng.integers(0, total + 1)
    movable = rng.integers(0, total - least + 1) * (rng.random(classes) < 0.8)
    return least.astype(float), (least + movable).astype(float), total


def test_the_line_can_miss_the_box():
    gain, left = solve([0, 1], [0, 2], [1, 2])
    assert 4 / 9 - gain == pytest.approx(1 / 3)
    assert left.tolist() == [0, 1]


def test_two_classes_against_a_fine_grid_on_all_small_counts():
    along = np.linspace(0, 1, 61)
    for counts in itertools.product(range(3), repeat=6):
        least, right, movable = np.reshape(counts, (3, 2)).astype(float)
        total = least + right + movable
        if not total.all():
            continue
        a, b = np.meshgrid(*(least[k] + along * movable[k] for k in range(2)))
        c, d = total[0] - a, total[1] - b
        impurity = 2 * (a * b / (a + b + 1e-300) + c * d / (c + d + 1e-300)) / total.sum()
        gain, _ = solve(least, least + movable, total)
        assert naive.gini(total) - gain == pytest.approx(impurity.max(), abs=1e-9), counts


@pytest.mark.parametrize("classes", [2, 3, 4, 10])
def test_the_gain_is_a_numerical_optimum_and_is_attained(classes):
    rng = np.random.default_rng(classes)
    useful = 0
    for _ in range(40):
        least, most, total = random_box(rng, classes)
        gain, left = solve(least, most, total)
        assert gain == pytest.approx(naive.adversarial_gain(least, most, total), abs=1e-7)
        if gain > 0:
            useful += 1
            assert (least <= left).all() and (left <= most).all()
            assert naive.gini(total) - naive.split_impurity(left, total) == pytest.approx(gain)
    assert useful >= 15


def test_giving_up_early_leaves_an_upper_bound_below_the_target():
    rng = np.random.default_rng(0)
    for _ in range(300):
        box = random_box(rng, 6)
        exact, _ = solve(*box)
        assert solve(*box, exact * 0.99)[0] == exact
        assert exact - 1e-15 <= solve(*box, exact * 1.2)[0] <= exact * 1.2
