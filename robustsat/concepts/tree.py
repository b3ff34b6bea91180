"""Decision trees on bits, of any depth."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator
from typing import Any

from robustsat.concepts.base import Concept, checked_bit, checked_position
from robustsat.concepts.circuit import Builder
from robustsat.concepts.text import variable_signal
from robustsat.errors import InputError, LimitExceeded

MAX_NODES = 2_000_000
_DEEPEST_INDENT = 40


class DecisionTree(Concept):
    """A tree is a label, or (variable, tree if it is 0, tree if it is 1).

    `preorder` lists the nodes, each split before its 0 side and then its 1 side. A split is its
    variable's name, and a leaf is its label. `root` gives the nested form back.

    >>> DecisionTree((0, 0, (2, 1, 0)), n=4).preorder
    ('x0', 0, 'x2', 1, 0)
    """

    kind = "decision-tree"

    def __init__(self, root: Any, n: int) -> None:
        super().__init__(n)
        self.preorder = tuple(_flatten(root, self.n))

    @property
    def root(self) -> Any:
        return _nest(self.preorder, self.n)

    def _build(self, builder: Builder) -> int:
        built: list[int] = []
        for node in reversed(self.preorder):
            if isinstance(node, str):
                built.append(builder.ite(-variable_signal(node, self.n), built.pop(), built.pop()))
            else:
                built.append(builder.constant(node))
        return built[0]

    def _fields(self) -> dict[str, Any]:
        return {"preorder": self.preorder}

    @classmethod
    def _from_fields(cls, n: int, fields: dict[str, Any]) -> DecisionTree:
        return cls(_nest(fields["preorder"], n), n)

    def _arguments(self) -> str:
        pieces, endings = [], [""]
        for node in self.preorder:
            if isinstance(node, str):
                pieces.append(f"({node[1:]}, ")
                endings += [")", ", "]
                continue
            pieces.append(str(node))
            while pieces[-1] not in (", ", ""):
                pieces.append(endings.pop())
        return "".join(pieces)

    def __str__(self) -> str:
        lines, branches = [], [(0, "")]
        for node in self.preorder:
            depth, branch = branches.pop()
            if isinstance(node, str):
                branches += [(depth + 1, f"{node} = 1:"), (depth + 1, f"{node} = 0:")]
            outcome = "" if isinstance(node, str) else f" {node}"
            lines.append("  " * min(depth - 1, _DEEPEST_INDENT) + branch + outcome)
        return "\n".join(lines).strip()


def _flatten(root: Any, n: int) -> Iterator[str | int]:
    pending = [root]
    for _ in range(MAX_NODES):
        node = pending.pop()
        if not isinstance(node, tuple | list):
            yield checked_bit(node, "a leaf")
        elif len(node) != 3 or isinstance(node[0], tuple | list):
            raise InputError(f"got the node {reprlib.repr(node)}; expected (variable, if 0, if 1)")
        else:
            yield f"x{checked_position(node[0], n)}"
            pending += [node[2], node[1]]
        if not pending:
            return
    raise LimitExceeded(f"got a tree of more than the limit of {MAX_NODES:,} nodes")


def _nest(preorder: Any, n: int) -> Any:
    built: list[Any] = []
    for node in reversed(preorder):
        if isinstance(node, str):
            node = (variable_signal(node, n) - 1, built.pop(), built.pop())
        built.append(node)
    if len(built) != 1:
        raise InputError(f"got the nodes of {len(built)} trees; expected one tree")
    return built[0]
