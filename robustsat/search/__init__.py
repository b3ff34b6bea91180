"""Branch and bound, with and without a Lagrangian dual: the fast engine for sums of trees."""

from robustsat.search.engine import SearchEngine
from robustsat.search.pairs import PairEngine
from robustsat.search.solo import Solo

__all__ = ["PairEngine", "SearchEngine", "Solo"]
