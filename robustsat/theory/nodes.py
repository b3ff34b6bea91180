"""The nodes of decision lists and trees, and agreement up to a depth or a cover size.

As in the paper, the nodes of a list are numbered from 1, which is also their depth, and the
default is the last node. The depth of a tree's leaf is the number of tests above it.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from robustsat.arrays import Ints
from robustsat.concepts import Builder, DecisionList, DecisionTree, Formula
from robustsat.errors import InputError
from robustsat.theory.arguments import whole
from robustsat.theory.covers import minimum_cover
from robustsat.theory.opaque import Unknown
from robustsat.theory.resolution import CLAUSE_LIMIT, resolution_closure
from robustsat.theory.risk import probability

Branching = DecisionList | DecisionTree


class LabelledPath(NamedTuple):
    path: tuple[int, ...]  # the DIMACS literals that lead to it, from the root on
    label: int


def minimal_list(c: DecisionList) -> DecisionList:
    """The same 1-decision list with each variable tested at most once (Section 5.2).

    >>> from robustsat import DecisionList
    >>> minimal_list(DecisionList([("x0", 1), ("x0", 0), ("x1", 0), ("~x0", 1)], default=0, n=2))
    DecisionList([('x0', 1), ('x1', 0)], default=1, n=2)
    """
    if _checked_decision_list(c).k > 1:
        raise InputError(f"got a {c.k}-decision list; expected a 1-decision list")
    labels: dict[int, int] = {}
    default = c.default
    for term, label in c.rules:
        if not term or -term[0] in labels:  # every input that gets here stops here
            default = label
            break
        labels.setdefault(term[0], label)
    return DecisionList([([literal], label) for literal, label in labels.items()], default, n=c.n)


def activated_nodes(c: Branching, X: Any) -> Ints:
    """The node that each row activates (Definition 15). A tree's leaves count from 1, in order."""
    rows = _checked_branching(c).columns.encode(X).values == 1
    nodes = np.zeros(len(rows), dtype=np.intp)
    if isinstance(c, DecisionList):
        waiting = np.arange(len(rows))
        for node, (term, _) in enumerate(list_nodes(c), 1):
            passes = np.ones(len(waiting), dtype=bool)
            for literal in term:
                passes &= rows[waiting, abs(literal) - 1] == (literal > 0)
            nodes[waiting[passes]], waiting = node, waiting[~passes]
        return nodes
    pending, leaves_seen = [np.arange(len(rows))], 0
    for entry in c.preorder:
        here = pending.pop()
        if isinstance(entry, str):
            ones = rows[here, int(entry[1:])]
            pending += [here[ones], here[~ones]]
        else:
            nodes[here] = leaves_seen = leaves_seen + 1
    return nodes


def list_nodes(c: DecisionList) -> list[tuple[tuple[int, ...], int]]:
    """The (term, label) of each node. The default has the empty term."""
    return [*_checked_decision_list(c).rules, ((), c.default)]


def leaves(c: DecisionTree) -> Iterator[LabelledPath]:
    """A tree's leaves, in order."""
    pending: list[tuple[int, ...]] = [()]
    for entry in c.preorder:
        path = pending.pop()
        if isinstance(entry, str):
            signal = int(entry[1:]) + 1
            pending += [(*path, signal), (*path, -signal)]
        else:
            yield LabelledPath(path, entry)


def consistent_to_depth(c: Branching, h: Branching, d: int) -> bool:
    """c =_d h: they agree wherever both stop at depth d or less (Definition 16, Section 5.4)."""
    if isinstance(c, Unknown) and isinstance(h, Unknown):
        early = c.stops_by(whole("d", d)) & h.stops_by(d)
        return (early & (c.region ^ h.region)).is_empty()
    _check_same_bits(_checked_branching(c), _checked_branching(h))
    builder, d = Builder(c.n), whole("d", d)
    differ = builder.xor([builder.include(c.circuit), builder.include(h.circuit)])
    early = builder.all_of([_stops_by(builder, c, d), _stops_by(builder, h, d), differ])
    return probability(Formula(builder.finish(early), c.n)) == 0


def activation_clauses(c: DecisionList, node: int) -> list[list[int]]:
    """The CNF whose models are the inputs that activate this node."""
    nodes = list_nodes(c)
    *earlier, (term, _) = nodes[: whole("node", node, 1, len(nodes))]
    return [[-literal for literal in t] for t, _ in earlier] + [[literal] for literal in term]


def activation_formula(
    c: DecisionList,
    h: DecisionList,
    i: int,
    j: int,
    limit: int = CLAUSE_LIMIT,
    keep_tautologies: bool = False,
) -> list[list[int]]:
    """φ_ij: the closed CNF of the inputs that activate node i of c and j of h (Definition 19)."""
    _check_same_bits(_checked_decision_list(c), _checked_decision_list(h))
    clauses = activation_clauses(c, i) + activation_clauses(h, j)
    return resolution_closure(clauses, limit, keep_tautologies)


def equivalent_to_cover_size(
    c: DecisionList, h: DecisionList, s: int, limit: int = CLAUSE_LIMIT
) -> bool:
    """c ≡_s h: no φ_ij of two nodes with different labels has a cover of size s (Definition 21)."""
    s = whole("s", s)
    _check_same_bits(_checked_decision_list(c), _checked_decision_list(h))
    for (i, (_, ours)), (j, (_, theirs)) in product(
        enumerate(list_nodes(c), 1), enumerate(list_nodes(h), 1)
    ):
        if ours != theirs:
            formula = activation_formula(c, h, i, j, limit)
            if [] not in formula and len(minimum_cover(formula)) <= s:
                return False
    return True


def _stops_by(builder: Builder, c: Branching, d: int) -> int:
    """The signal that an input activates a node of depth at most d."""
    if isinstance(c, DecisionList):
        return builder.any_of(builder.all_of(term) for term, _ in list_nodes(c)[:d])
    depths, pending = [], [0]
    for entry in c.preorder:
        depths.append(pending.pop())
        pending += [depths[-1] + 1] * (2 if isinstance(entry, str) else 0)
    built: list[int] = []
    for entry, depth in zip(reversed(c.preorder), reversed(depths), strict=True):
        if isinstance(entry, str):
            built.append(builder.ite(-int(entry[1:]) - 1, built.pop(), built.pop()))
        else:
            built.append(builder.constant(depth <= d))
    return built[0]


def _checked_decision_list(c: Any) -> DecisionList:
    if not isinstance(c, DecisionList):
        raise InputError(f"got {c!r:.60}; expected a DecisionList")
    return c


def _checked_branching(c: Any) -> Branching:
    if not isinstance(c, Branching):
        raise InputError(f"got {c!r:.60}; expected a DecisionList or a DecisionTree")
    return c


def _check_same_bits(c: Branching, h: Branching) -> None:
    if c.n != h.n:
        raise InputError(f"got concepts on {c.n} and {h.n} bits; expected the same number")
