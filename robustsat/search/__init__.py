"""Branch and bound over a Lagrangian dual: the fast engine for sums of trees."""

from robustsat.search.engine import SearchEngine

__all__ = ["SearchEngine"]
