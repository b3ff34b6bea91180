"""Where two circuits differ. What they have in common cancels before any clause is written."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from robustsat.concepts import Builder

Pair = tuple[int, int]


class _Step(NamedTuple):
    """A difference in terms of smaller ones."""

    parts: list[Pair]
    combine: Callable[..., int]


def difference(builder: Builder, first: int, second: int) -> int:
    """A signal for `first ^ second`.

    >>> builder = Builder(3)
    >>> difference(builder, builder.xor([1, 2, 3]), builder.xor([1, 3]))
    2
    """
    known: dict[Pair, int] = {}
    steps: dict[Pair, _Step] = {}
    most_steps = len(builder.gates)  # pairs of shared gates could be quadratic in number
    pending = [(first, second)]
    while pending:
        pair = pending[-1]
        if pair not in steps:
            steps[pair] = (
                _factor(builder, *pair) if len(steps) < most_steps else _xor(builder, pair)
            )
            pending += steps[pair].parts
        elif pending.pop() not in known:
            known[pair] = steps[pair].combine(*(known[part] for part in steps[pair].parts))
    return known[first, second]


def _factor(builder: Builder, first: int, second: int) -> _Step:
    one, other = builder.gates.get(abs(first)), builder.gates.get(abs(second))
    sign = 1 if (first > 0) == (second > 0) else -1
    if not one or not other or one == other or one.op != other.op:
        return _xor(builder, (first, second))
    if one.op == "ite" and one.inputs[0] == other.inputs[0]:
        branches = list(zip(one.inputs[1:], other.inputs[1:], strict=True))
        return _Step(branches, lambda *parts: sign * builder.ite(one.inputs[0], *parts))
    if one.op == "and" and (common := set(one.inputs) & set(other.inputs)):
        ours, theirs = (
            builder.all_of(s for s in gate.inputs if s not in common) for gate in (one, other)
        )
        shared = [signal for signal in one.inputs if signal in common]
        return _Step([(ours, theirs)], lambda part: sign * builder.all_of([*shared, part]))
    return _xor(builder, (first, second))


def _xor(builder: Builder, pair: Pair) -> _Step:
    """The plain difference. Parities are opened, so that their common inputs cancel."""
    inputs: list[int] = []
    for signal in pair:
        gate = builder.gates.get(abs(signal))
        is_parity = gate is not None and gate.op == "xor"
        inputs += [*gate.inputs, builder.constant(signal < 0)] if gate and is_parity else [signal]
    return _Step([], lambda: builder.xor(inputs))
