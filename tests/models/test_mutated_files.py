"""A short seeded run of `mutations`."""

import pytest

from tests.models.mutations import FORMATS, outcomes


@pytest.mark.parametrize("name", FORMATS)
def test_a_mutant_is_refused_or_read_as_its_library_reads_it(name, tmp_path):
    counts = outcomes(name, 100, 1, tmp_path)
    assert counts["refused"] > 10
    assert counts["agreed" if FORMATS[name][1] else "loaded"] > 10
