"""A short run of the campaign on tangled models."""

from collections import Counter

import pytest

from tests.engines.search.tangled import TASKS, failures


@pytest.mark.parametrize("task", TASKS)
def test_the_search_agrees_with_brute_force(task):
    counts = Counter()
    assert list(failures(task, 0, counts)) == []
    assert 0 < counts["robust among the verdicts compared"] < counts["verdicts by search"]


@pytest.mark.parametrize("task", TASKS[:3])
def test_boxes_agree_however_soon_the_dual_takes_over(task):
    counts = Counter()
    assert [f for seed in range(1, 7) for f in failures(task, seed, counts, ["linf"])] == []
    assert 0 < counts["robust among the verdicts compared"] < counts["verdicts by search"]
