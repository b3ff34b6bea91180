"""Orders of the variables. The size of a decision diagram depends on them exponentially."""

from collections.abc import Iterable, Sequence

import numpy as np

from robustsat.concepts import Circuit

_BEAM = 256
_SEARCH_WORK = 2 * 10**9  # multiplications; the beam narrows to stay within them
_GROWTH = 1.5  # roughly what one more unfinished term multiplies a level's size by
_JUST_OPENED = 0.7  # a term with one variable read costs less than a whole one


def variable_order(circuits: Iterable[Circuit]) -> list[int]:
    """The variables as a depth-first walk meets them, taking shallow inputs first.

    That keeps each term together, and puts a list's early tests and a tree's root on top.
    """
    order: dict[int, None] = {}
    for n, gates, output in circuits:
        height: dict[int, int] = {}
        for signal, gate in enumerate(gates, n + 1):
            height[signal] = 1 + max((height.get(abs(s), 0) for s in gate.inputs), default=0)
        pending, seen = [abs(output)], set()
        while pending:
            signal = pending.pop()
            if signal <= n:
                order[signal - 1] = None
            elif signal not in seen:
                seen.add(signal)
                inputs = sorted(
                    map(abs, gates[signal - n - 1].inputs), key=lambda s: height.get(s, 0)
                )
                pending += reversed(inputs)
    return list(order)


def candidate_orders(circuits: Sequence[Circuit]) -> list[list[int]]:
    """The distinct orders that are worth a trial."""
    walked = variable_order(circuits)
    orders = _narrow_order(circuits, walked), walked, sorted(walked)
    return [list(order) for order in dict.fromkeys(map(tuple, orders))]


def _narrow_order(circuits: Sequence[Circuit], walked: list[int]) -> list[int]:
    """Keep few terms partly read at any level, by a beam search from the bottom level up.

    A term here is the set of variables that one gate reads directly. Ties follow `walked`.
    """
    read = (
        frozenset(abs(signal) - 1 for signal in gate.inputs if abs(signal) <= circuit.n)
        for circuit in circuits
        for gate in circuit.gates
    )
    terms, variables = [term for term in dict.fromkeys(read) if len(term) > 1], walked[::-1]
    beam = min(_BEAM, _SEARCH_WORK // (len(variables) ** 2 * (len(terms) + 100) + 1))
    if not terms or not beam:
        return walked
    incidence = np.array([[v in term for v in variables] for term in terms], dtype=np.float32)
    sizes = incidence.sum(axis=1)

    def load(counts: np.ndarray) -> np.ndarray:
        return ((counts > 0) & (counts < sizes)) * np.where(counts == 1, _JUST_OPENED, 1)

    # One row per state of the beam. A cost is the logarithm of the estimated number of nodes.
    placed, cost = np.zeros((1, len(variables)), dtype=bool), np.zeros(1)
    paths = np.zeros((1, 0), dtype=np.intp)
    for _ in variables:
        counts = placed @ incidence.T
        now = load(counts)
        widths = now.sum(axis=1, keepdims=True) + (load(counts + 1) - now) @ incidence
        state, added = np.nonzero(~placed)
        costs = np.logaddexp(cost[state], np.log(_GROWTH) * widths[state, added].round(3))
        best = np.argsort(costs, kind="stable")[: 4 * beam]
        grown = placed[state[best]]
        grown[np.arange(len(best)), added[best]] = True
        distinct = np.sort(np.unique(np.packbits(grown, axis=1), axis=0, return_index=True)[1])
        placed, kept = grown[distinct[:beam]], best[distinct[:beam]]
        cost, paths = costs[kept], np.column_stack([paths[state[kept]], added[kept]])
    return [variables[position] for position in reversed(paths[0])]
