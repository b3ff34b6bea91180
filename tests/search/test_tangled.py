"""A short run of the campaign on tangled models."""

from collections import Counter

import pytest

from tests.search.tangled import TASKS, failures


@pytest.mark.parametrize("task", TASKS)
def test_the_search_agrees_with_brute_force(task):
    counts = Counter()
    assert list(failures(task, 0, counts)) == []
    assert counts["robust by search"] and counts["vulnerable by search"]
