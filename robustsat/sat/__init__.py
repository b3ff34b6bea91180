"""The SAT engine, which answers every question."""

from robustsat.sat.engine import SatEngine

__all__ = ["SatEngine"]
