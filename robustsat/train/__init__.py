"""Training trees that resist an attacker."""

from robustsat.train.estimators import GrootForest, GrootTree

__all__ = ["GrootForest", "GrootTree"]
