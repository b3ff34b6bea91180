"""One solver for all the balls of a question on bits. A row is a list of assumptions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from robustsat.arrays import Floats
from robustsat.cnf.clauses import Clauses, Tick
from robustsat.cnf.gates import Network
from robustsat.cnf.query import Encoder
from robustsat.cnf.region import Region
from robustsat.cnf.sums import at_most
from robustsat.sat.solver import Solver
from robustsat.space import Space

SOLVER = "Minicard"


class Incremental:
    """For models without sums, on bits: there every move that is not free costs exactly 1.

    Each atom has an *anchor*, which is assumed to be the atom's value at x. A variable counts as
    changed when one of its atoms differs from its anchor.
    """

    def __init__(self, encoder: Encoder, space: Space, reference: Any, tick: Tick) -> None:
        clauses = Clauses(tick)
        network = Network(clauses)
        region = Region(network, np.ceil(space.lower), np.floor(space.upper))
        clauses.add([network.literal(encoder.wrong(network, encoder.place(region), reference))])
        atoms = region.write_order()
        self._space = space
        self._variables = np.array([atom.variable for atom in atoms], dtype=np.intp)
        self._cuts = np.array([atom.cut for atom in atoms])
        self._literals = np.array([atom.literal for atom in atoms], dtype=np.intp)
        self._anchors = np.array([clauses.variable() for _ in atoms], dtype=np.intp)
        changes: dict[int, int] = {}
        for (variable, _, literal), anchor in zip(atoms, self._anchors.tolist(), strict=True):
            if space.cost(variable, 0.0, 1.0):
                changed = changes[variable] = changes.get(variable) or clauses.variable()
                clauses.rows += [[-literal, anchor, changed], [literal, -anchor, changed]]
        self._solver = Solver(SOLVER)
        if space.budget is not None and space.budget < len(changes):
            if SOLVER in ("Minicard", "Gluecard4", "Gluecard3"):
                self._solver.add_at_most(list(changes.values()), math.floor(space.budget))
            else:
                g = clauses.variable()
                clauses.add([g])
                at_most(clauses, g, [[(1, c)] for c in changes.values()], math.floor(space.budget))
        self._solver.catch_up(clauses.rows, tick)

    def witness(self, x: Floats, tick: Tick) -> Floats | None:
        """A wrong point of the ball around x, if there is one."""
        low, high = self._space.box(x)
        variables, cuts = self._variables, self._cuts
        at_x = x[variables] > cuts
        is_open = (low[variables] <= cuts) & (cuts < high[variables])
        pinned = np.concatenate(
            [
                np.where(at_x, self._anchors, -self._anchors),
                np.where(at_x, self._literals, -self._literals)[~is_open],
            ]
        )
        solution = self._solver.solve(tick, pinned.tolist())
        if solution is None:
            return None
        above = np.array(solution)[self._literals - 1] > 0
        z = x.copy()
        np.maximum.at(z, variables[above], cuts[above] + 1)
        np.minimum.at(z, variables[~above], cuts[~above])
        return z
