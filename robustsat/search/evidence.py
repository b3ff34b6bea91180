"""What a search leaves behind for the proof checker. docs/proofs.md defines the JSON."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from robustsat.arrays import Ints


class Step(NamedTuple):
    jumps: Ints  # rows of (cut, change of the multiplier across it)
    price: int
    then: (
        str  # "closed", "again", "settled", "below" or "above": the last two name the first branch
    )
    cut: int = -1

    def to_json(self) -> dict[str, Any]:
        step = {"then": self.then, "cut": self.cut, "price": self.price}
        step |= {"cuts": self.jumps[:, 0].tolist(), "jumps": self.jumps[:, 1].tolist()}
        return {key: value for key, value in step.items() if value != _DEFAULTS.get(key)}


_DEFAULTS = {"cut": -1, "price": 0, "cuts": [], "jumps": []}


class Refutation(NamedTuple):
    """The branch tree of one goal, depth first."""

    steps: list[Step]
    all_trees: bool = False


@dataclass
class SearchEvidence:
    """One refutation for each rival class, in order; for a regressor, too low and too high."""

    refutations: dict[int, Refutation] = field(default_factory=dict)
    engine = "search"

    def to_json(self) -> dict[str, Any]:
        goals = [
            {"all_trees": all_trees, "steps": [step.to_json() for step in steps]}
            for _, (steps, all_trees) in sorted(self.refutations.items())
        ]
        return {"goals": goals}
