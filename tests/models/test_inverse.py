import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from robustsat.models import rules
from robustsat.models.inverse import last_low_sums

LINKS = [rules.Mean(), rules.Mean(7.0), rules.Mean(200.0), rules.SignedSquare(3.0)]
LINKS += [rules.Affine(0.3, -2.5), rules.Negated(rules.Mean(7.0))]


@pytest.mark.parametrize("link", LINKS, ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("is_low", [np.less, np.less_equal])
@settings(max_examples=10)
@given(st.lists(st.floats(allow_nan=False) | st.floats(-9, 9, width=32), max_size=30))
@example([0.0, -0.0, 5e-324, 1e-45, 0.1, 3.4e38, -3.5e38, 1.7e308, np.inf, -np.inf])
def test_the_sum_is_low_and_the_next_is_not(link, dtype, is_low, limits):
    limits = np.array(limits, np.float64)
    found = last_low_sums(link, np.dtype(dtype), is_low, limits)
    with np.errstate(over="ignore", under="ignore"):
        sums = found.astype(dtype)
        following = np.nextafter(sums, dtype(np.inf))
        here, there = (is_low(link.apply(s[:, None]), limits) for s in (sums, following))
    assert (sums == found).all() and (sums < np.inf).all()
    assert (here | (sums == -np.inf)).all() and (~there | (following == np.inf)).all()
