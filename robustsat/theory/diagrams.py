"""Sets of points as binary decision diagrams. This is the only module that uses OxiDD."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from operator import and_, xor
from typing import Any, NamedTuple, TypeVar

import numpy as np

from robustsat.arrays import Bools
from robustsat.concepts import Circuit
from robustsat.errors import LimitExceeded
from robustsat.theory.arguments import whole
from robustsat.theory.orders import candidate_orders, variable_order

NODE_BUDGET = 2**22
MAX_VARIABLES = 10_000  # OxiDD recurses once per variable, on the caller's stack
_MAX_NODE_BUDGET = 2**30  # OxiDD numbers its nodes in 32 bits
_TRIAL_CAPACITY = 2**16  # a manager takes time to make in proportion to its size

Node = Any  # an OxiDD function, with the operators & | ^ ~
Value = TypeVar("Value")


class OutOfNodes(LimitExceeded):
    """A diagram grew past its budget."""

    def __init__(self, budget: int) -> None:
        super().__init__(budget)
        self.budget = budget

    def __str__(self) -> str:
        return (
            f"the decision diagram needs more than {self.budget:,} nodes; pass a larger "
            "node_budget, or sample the risk with robustsat.theory.estimate_risk"
        )


class DiagramNode(NamedTuple):
    """A node of a flattened diagram. Its children are positions; 0 is false and 1 is true."""

    position: int
    variable: int
    if_one: int
    if_zero: int


class Flat(NamedTuple):
    branches: list[DiagramNode]  # children before their parents
    root: int


def with_diagram(
    order: Sequence[int],
    budget: int,
    job: Callable[[Diagram], Value],
    circuits: Sequence[Circuit] = (),
) -> Value:
    """Run `job` on a diagram over these variables, in a small manager first.

    If that is too small, the order changes to the one that best suits the `circuits`.
    """
    budget = whole("node_budget", budget, 1, _MAX_NODE_BUDGET)
    result = _attempt(order, min(budget, _TRIAL_CAPACITY), job)
    if result is None:
        result = _attempt(_best_order(circuits, budget) if circuits else order, budget, job)
    if result is None:
        raise OutOfNodes(budget)
    return result


def _attempt(order: Sequence[int], capacity: int, job: Callable[[Diagram], Value]) -> Value | None:
    from oxidd.util import DDMemoryError

    try:
        return job(Diagram(order, capacity))
    except (DDMemoryError, OutOfNodes):
        return None


def _best_order(circuits: Sequence[Circuit], budget: int) -> list[int]:
    """Building the circuits costs little beside their neighbourhoods, so try several orders."""

    def size(diagram: Diagram) -> int:
        return sum(diagram.of_circuit(circuit).node_count() for circuit in circuits)

    orders, capacity = candidate_orders(circuits), _TRIAL_CAPACITY
    while len(orders) > 1 and capacity <= budget // 8:
        sizes = [_attempt(order, capacity, size) or math.inf for order in orders]
        if min(sizes) < math.inf:
            return orders[sizes.index(min(sizes))]
        capacity *= 4
    return orders[0]


class Diagram:
    """A store of at most `capacity` nodes, which test the variables of `order` in that order."""

    def __init__(self, order: Sequence[int], capacity: int) -> None:
        from oxidd.bcdd import BCDDManager

        if len(order) > MAX_VARIABLES:
            raise LimitExceeded(
                f"the models read {len(order):,} variables, and the limit is {MAX_VARIABLES:,}; "
                "sample the risk with robustsat.theory.estimate_risk"
            )
        # Each manager has a worker thread, idle here, whose stack would otherwise reserve 1 GiB.
        os.environ.setdefault("OXIDD_STACK_SIZE", str(2**23))
        self.order, self.capacity = list(order), capacity
        self._manager = manager = BCDDManager(capacity, max(capacity // 4, 1024), 1)
        self.true, self.false = manager.true(), manager.false()
        self.variables = dict(
            zip(order, map(manager.var, manager.add_vars(len(order))), strict=True)
        )

    def of_circuit(self, circuit: Circuit) -> Node:
        built: list[Node] = []

        def node(signal: int) -> Node:
            gate = abs(signal) - circuit.n - 1
            plain = built[gate] if gate >= 0 else self.variables[abs(signal) - 1]
            return plain if signal > 0 else ~plain

        for op, inputs, k in circuit.gates:
            given = [node(signal) for signal in inputs]
            if op == "ite":
                built.append(given[0].ite(given[1], given[2]))
                continue
            given.sort(key=lambda f: -(f.node_level() or 0))  # each step then adds to the top
            if op == "and":
                built.append(reduce(and_, given, self.true))
            else:
                built.append(reduce(xor, given) if op == "xor" else self._at_least(k, given))
        return node(circuit.output)

    def of_truth_table(self, values: Bools, variables: Sequence[int]) -> Node:
        """Entry i is the value where `variables` spell i in binary, highest digit first."""
        nodes, entries = [self.false, self.true], values.astype(np.int64)
        for variable in reversed(variables):
            pairs, entries = np.unique(entries[1::2] << 32 | entries[::2], return_inverse=True)
            test = self.variables[variable]
            nodes = [
                test.ite(nodes[pair >> 32], nodes[pair & 2**32 - 1]) for pair in pairs.tolist()
            ]
        return nodes[entries[0]]

    def neighbourhood(self, points: Node, rho: int) -> Node:
        """The points within `rho` flips of these.

        With N(f, -1) empty and x the top variable of f,
        N(f, k) = ite(x, N(f1, k) | N(f0, k - 1), N(f0, k) | N(f1, k - 1)).
        A node is only asked for the k that a path from the root can leave it.
        """
        rho = min(rho, len(self.order))
        if rho == 0:
            return points
        branches, root = self.flatten(points)
        least = [rho] * (len(branches) + 2)
        for position, _, one, zero in reversed(branches):
            for child in (one, zero):
                least[child] = max(0, min(least[child], least[position] - 1))
        # near[node][k] is N(node, k); where it is absent, it is the whole cube.
        near: dict[int, dict[int, Node]] = {0: dict.fromkeys(range(rho + 1), self.false), 1: {}}
        for position, variable, one, zero in branches:
            flips = range(least[position], rho + 1)
            near[position] = self._dilate(variable, near[one], near[zero], flips)
            if self._manager.gc_count():  # the store is all but full, and would only thrash
                raise OutOfNodes(self.capacity)
        return near[root].get(rho, self.true)

    def weigh_product(self, points: Node, chances: Sequence[Fraction]) -> Fraction:
        """The probability of a set, when each variable v is 1 independently with `chances[v]`."""
        odds = {v: (chances[v].numerator, chances[v].denominator) for v in self.order}
        if set(odds.values()) <= {(1, 2)}:
            return Fraction(points.sat_count(len(odds)), 2 ** len(odds))
        branches, root = self.flatten(points)
        # No child tests its parent's variable, so that denominator still divides its value.
        scale = math.prod(odds[v][1] for v in {branch.variable for branch in branches})
        scaled = [0, scale, *[0] * len(branches)]
        for position, variable, one, zero in branches:
            ones, total = odds[variable]
            scaled[position] = scaled[zero] + (scaled[one] - scaled[zero]) // total * ones
        return Fraction(scaled[root], scale)

    def contains(self, points: Node, X: Bools) -> Bools:
        """Which rows lie in a set."""
        branches, root = self.flatten(points)
        _, variable, one, zero = np.array([(0, 0, 0, 0), (1, 0, 1, 1), *sorted(branches)]).T
        at = np.full(len(X), root)
        while len(walking := np.flatnonzero(at > 1)):
            here = at[walking]
            at[walking] = np.where(X[walking, variable[here]], one[here], zero[here])
        return at == 1

    def preimage(self, points: Node, bits: Sequence[Circuit]) -> tuple[Diagram, Node]:
        """The x whose image lies in a set, where the image's variable v is `bits[v]` of x."""
        flat = self.flatten(points)
        tested = list(dict.fromkeys(branch.variable for branch in reversed(flat.branches)))
        source = Diagram(variable_order(bits[v] for v in tested), self.capacity)
        return source, source._compose(flat, {v: source.of_circuit(bits[v]) for v in tested})

    def flatten_ascending(self, points: Node) -> Flat:
        """As `flatten`, but each path tests its variables in the order x0, x1, ..."""
        if self.order == sorted(self.order):
            return self.flatten(points)
        other = Diagram(sorted(self.order), self.capacity)
        return other.flatten(other._compose(self.flatten(points), other.variables))

    def flatten(self, points: Node) -> Flat:
        positions = {self.false: 0, self.true: 1}
        root = positions.setdefault(points, 2)
        nodes: list[Node] = list(positions)
        by_level: list[list[DiagramNode]] = [[] for _ in self.order]
        position = 2
        while position < len(nodes):
            children = []
            for child in nodes[position].cofactors():
                children.append(positions.setdefault(child, len(nodes)))
                if children[-1] == len(nodes):
                    nodes.append(child)
            level = nodes[position].node_level()
            by_level[level].append(DiagramNode(position, self.order[level], *children))
            position += 1
        return Flat([branch for level in reversed(by_level) for branch in level], root)

    def _compose(self, flat: Flat, tests: dict[int, Node]) -> Node:
        """Another diagram's set, with a node of this one in place of each variable."""
        nodes = {0: self.false, 1: self.true}
        for position, variable, one, zero in flat.branches:
            nodes[position] = tests[variable].ite(nodes[one], nodes[zero])
        return nodes[flat.root]

    def _dilate(
        self, variable: int, one: dict[int, Node], zero: dict[int, Node], flips: range
    ) -> dict[int, Node]:
        sets, test = {}, self.variables[variable]
        for k in flips:
            if_one, if_zero = one.get(k, self.true), zero.get(k, self.true)
            if k:
                if_one |= zero.get(k - 1, self.true)
                if_zero |= one.get(k - 1, self.true)
            grown = test.ite(if_one, if_zero)
            if grown.valid():
                break
            sets[k] = grown
        return sets

    def _at_least(self, k: int, inputs: list[Node]) -> Node:
        reached = [self.true] + [self.false] * k  # at j: j or more of the inputs so far are true
        for done, test in enumerate(inputs, 1):
            fewest_useful = max(1, k - (len(inputs) - done))
            for j in reversed(range(fewest_useful, min(done, k) + 1)):
                reached[j] = test.ite(reached[j - 1], reached[j])
        return reached[k]
