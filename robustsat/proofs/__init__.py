"""Proofs of robust verdicts: their file format and their checker, which imports no engine."""

from robustsat.proofs.checker import check_proof
from robustsat.proofs.claim import Claim
from robustsat.proofs.proof import Proof

__all__ = ["Claim", "Proof", "check_proof"]
