"""Prove whether a classifier can be fooled near a point."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each name is imported on first use, so that `import robustsat` stays instant.
_HOMES = {
    "concepts": "Concept Conjunction DecisionList DecisionTree Dictator Formula Parity",
    "errors": "Error InputError InvalidProof LimitExceeded MissingDependency "
    "ReplayMismatch UnsupportedModel",
    "models": "Ensemble load",
    "proofs": "Proof check_proof",
    "theory": "Product robust_risk",
    "threats": "Domain Hamming L1 L2 Linf",
    "train": "GrootForest GrootTree accuracy_bound relabel robust_scorer",
    "verify": "Audit Certificate OutputRange Radius Verdict "
    "audit certify output_range radius to_cnf",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_HOME_OF)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOME_OF:
            raise AttributeError(f"module 'robustsat' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"robustsat.{_HOME_OF[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
