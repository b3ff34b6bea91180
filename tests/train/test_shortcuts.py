"""Each way that the trainer saves work, against the plain way."""

import numba
import numpy as np
import pytest

import robustsat as rs
from robustsat.train import bins, grow
from robustsat.train.binned import Binned
from robustsat.train.bootstrap import Urn
from robustsat.train.criterion import Sides, headroom
from robustsat.train.problem import prepare
from robustsat.train.tally import Tally, add_up
from tests.train import naive


@numba.njit
def _add_up(column, size, rows, weights, tally):
    return add_up(column, size, rows, weights, tally)


@numba.njit
def _headroom(sides, to_beat, proportion):
    return headroom(sides, to_beat, proportion)


@pytest.mark.parametrize("counts_rows", [False, True])
@pytest.mark.parametrize("size", [1, 3, 64, 512, 513, 4096, 20_000])
def test_a_tally_is_a_plain_count(size, counts_rows):
    rng = np.random.default_rng(size)
    column = rng.integers(0, size, 6000).astype(np.uint16)
    column[:2] = 0, size - 1
    tally = Tally.zeros(len(column), size, counts_rows)
    for count in (6000, 2, 600, 1, 40, 6000, 7):  # what one leaves behind must not harm the next
        rows, weights = np.arange(count, dtype=np.uint32), rng.integers(1, 1000, count)
        entries = _add_up(column, size, rows, weights, tally)
        occupied, repeats = np.unique(column[rows], return_counts=True)
        assert tally.occupied[:entries].tolist() == occupied.tolist()
        assert (tally.weight[:entries] == np.bincount(column[rows], weights)[occupied]).all()
        assert tally.rows[:entries].tolist() == repeats.tolist() * counts_rows


@pytest.mark.parametrize("classes", [3, 5])
def test_no_weight_within_the_headroom_beats_the_target(classes):
    rng, tried = np.random.default_rng(classes), 0
    for _ in range(20):
        sides = Sides.zeros(classes)
        sides.total[:] = rng.integers(100, 1000, classes)
        sides.least[:] = sides.total * rng.uniform(0, 0.8) * rng.uniform(0.5, 1, classes)
        sides.most[:] = sides.least + sides.total * rng.uniform(0, 0.2, classes)
        to_beat = naive.adversarial_gain(sides.least, sides.most, sides.total) + rng.random() / 20
        room = _headroom(sides, to_beat, sides.most.sum() / sides.total.sum())
        tried += room > 1
        for added in room * np.eye(classes):  # the gain is convex, so one class at a time is worst
            least = np.minimum(sides.least + added, sides.total)
            most = np.maximum(least, sides.most)
            assert naive.adversarial_gain(least, most, sides.total) <= to_beat + 1e-9
    assert tried > 10


@pytest.mark.parametrize("robust_weight", [1, 0.5])
def test_clearances_are_those_of_the_balls(robust_weight):
    X, y = naive.blobs(0, 50, 70, step=0.125)
    X[:, 3], radii = np.arange(50) % 3, np.resize([0, 0.125, 0.3, 1.5, np.inf], 70)
    threat = rs.Linf(radii, rs.Domain(integer=[3]))
    problem = prepare(rs.GrootTree(attack_model=threat, robust_weight=robust_weight), X, y, None)
    words = Binned.of(X, problem.labels, problem.attack).clearances
    radii[3] = 1
    for feature, (x, radius) in enumerate(zip(X.T, radii, strict=True)):
        radius = radius if robust_weight == 1 else 0
        expected = (x - radius > x.min() + radius) + 2 * (x + radius < x.max() - radius)
        assert (words[feature // 32] >> 2 * (feature % 32) & 3).tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_a_tree_on_sparse_features_is_a_naive_one(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 5, (90, 40)) / 4 * (rng.random((90, 40)) < 0.15)
    X[:, ::2] = 1 - X[:, ::2]
    y = rng.integers(0, 2, 90)
    tree = rs.GrootTree(6, attack_model=3 / 16).fit(X, y).tree_
    assert len(tree.feature) > 9
    assert tree.weight.tolist() == naive.closed_form_tree(X, y, 3 / 16, 6)


@pytest.mark.parametrize("seed", range(4))
def test_the_root_of_many_classes_is_a_naive_splitters(seed):
    X, y = naive.blobs(seed, 60, 2, 6, spread=0.3)
    weights, reach = np.ones(len(y)), (0.03, 0.03)
    tree = rs.GrootTree(1, attack_model=0.03).fit(X, y).tree_
    gain = naive.threshold_gain(X[:, tree.feature[0]], y, weights, tree.threshold[0], *reach, 1)
    assert gain == pytest.approx(naive.best_gain(X, y, weights, [reach] * 2, 1), abs=1e-7)


def test_rows_of_weight_one_are_drawn_as_any_others():
    X, y = naive.blobs(0, 300)
    weights = np.arange(300) % 4 > 0
    problem = prepare(rs.GrootForest(), X, y, weights)
    doubled = problem._replace(sample_weight=2.0 * weights)
    for seed in range(5):
        even, uneven = (Urn(each, weights, 1.0).draw(seed) for each in (problem, doubled))
        assert (even == uneven).all()


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0.0], [np.nan]], [0, 1]),
        ([[0.0], [np.inf]], [0, 1]),
        ([[0.0], [1.0]], [0, 1, 1]),
        ([[0.0], [1.0]], [[0, 1], [1, 0]]),
        ([0.0, 1.0], [0, 1]),
        ([[], []], [0, 1]),
    ],
)
def test_plain_arrays_are_checked_as_lists_are(X, y):
    for given in ((X, y), (np.array(X), np.array(y))):
        with pytest.raises(rs.InputError):
            rs.GrootTree().fit(*given)


def test_a_fit_on_plain_arrays_forgets_earlier_names():
    frame = pytest.importorskip("pandas").DataFrame({"a": [0.0, 1], "b": [1.0, 0]})
    model = rs.GrootTree().fit(frame, [0, 1]).fit(np.eye(3), np.arange(3))
    assert (model.n_features_in_, hasattr(model, "feature_names_in_")) == (3, False)


@pytest.mark.parametrize(
    "options",
    [{}, {"max_depth": 4}, {"max_features": 2}, {"robust_weight": 0.6, "min_samples_leaf": 3}],
)
def test_subtrees_with_bins_of_their_own_grow_the_same(options, monkeypatch):
    X, y = naive.blobs(0, 2000, 4, 3, spread=0.4)
    X[:, 1:3] = X[:, 1:3].round(1)
    model = rs.GrootTree(**{"max_depth": None, **options}, attack_model=0.02, random_state=0)
    shared, copies, only = model.fit(X, y).tree_, [], Binned.only
    monkeypatch.setattr(grow, "CACHED_ROWS", 900)
    monkeypatch.setattr(Binned, "only", lambda *given: copies.append(1) or only(*given))
    for ours, plain in zip(model.fit(X, y).tree_, shared, strict=True):
        np.testing.assert_array_equal(ours, plain)
    assert copies or "max_depth" in options


def test_bins_do_not_depend_on_how_the_sort_breaks_ties(monkeypatch):
    """That varies with the CPU, and would decide which of two like rows the attacker moves."""
    rng, store = np.random.default_rng(0), bins._store_in_order
    X, labels = rng.random((3000, 3)).round(2), rng.integers(100, size=3000, dtype=np.uint32)

    def store_shuffled(found, orders, *rest):
        values = found.value[: len(orders), : orders.shape[1]]
        store(found, np.lexsort([rng.random(values.shape), values]), *rest)

    expected = bins.sort_into_bins(X, labels)
    monkeypatch.setattr(bins, "_store_in_order", store_shuffled)
    of_row, start, contents = bins.sort_into_bins(X, labels)
    assert (of_row == expected.of_row).all()
    own = contents[of_row.T + start[:-1]]
    assert (own["value"] == X).all() and (own["label"] == labels[:, None]).all()
