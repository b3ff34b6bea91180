"""The one flat form of every concept: gates in topological order.

A *signal* is a DIMACS literal. Signals 1 to n are the variables x0 to x(n-1), signal n + 1 + i is
gate i, and a minus sign negates.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import xor
from typing import Literal, NamedTuple

import numpy as np

from robustsat.arrays import Bools, Floats, Ints

_WORKING_BITS = 2**29  # rows are evaluated in blocks, so that all signals fit in this many bits


class Gate(NamedTuple):
    """An "and" (true without inputs), "xor", "ite" (if, then, else), or "atleast" k inputs."""

    op: Literal["and", "xor", "ite", "atleast"]
    inputs: tuple[int, ...]
    k: int = 0


class Circuit(NamedTuple):
    """A function of n bits. Gates read only earlier signals, and `output` needs all of them."""

    n: int
    gates: tuple[Gate, ...]
    output: int

    def support(self) -> list[int]:
        """The positions of the variables that the circuit reads."""
        read = {abs(signal) for gate in self.gates for signal in gate.inputs} | {abs(self.output)}
        return sorted(signal - 1 for signal in read if signal <= self.n)

    def evaluate(self, X: Floats, support: Ints | None = None) -> Ints:
        """The output, 0 or 1, for each row of bits. A caller that has `support()` may pass it."""
        support = np.array(self.support(), np.intp) if support is None else support
        outputs = np.empty(len(X), dtype=np.intp)
        block = max(64, _WORKING_BITS // (len(support) + len(self.gates) + 1))
        for first in range(0, len(X), block):
            rows = X[first : first + block]
            columns = pack_columns(rows.take(support, axis=1) != 0)
            words = zip(support.tolist(), columns, strict=True)
            output = self.evaluate_words(words, (1 << len(rows)) - 1)
            outputs[first : first + block] = unpack_word(output, len(rows))
        return outputs

    def evaluate_words(self, words: Iterable[tuple[int, int]], ones: int) -> int:
        """Evaluate many rows at once, each as one bit of `ones`. `words` has (position, word)."""
        values = [0] * (2 * (self.n + len(self.gates)) + 1)  # negative signals index from the end
        for position, word in words:
            values[position + 1], values[-position - 1] = word, word ^ ones
        for signal, (op, inputs, k) in enumerate(self.gates, self.n + 1):
            if op == "and":
                word = ones
                for source in inputs:
                    word &= values[source]
            elif op == "ite":
                test, then, otherwise = inputs
                word = (values[test] & values[then]) | (values[-test] & values[otherwise])
            else:
                given = [values[source] for source in inputs]
                word = reduce(xor, given) if op == "xor" else _at_least(k, given, ones)
            values[signal], values[-signal] = word, word ^ ones
        return values[self.output]


def pack_columns(bits: Bools) -> list[int]:
    """Each column of a table as one integer, whose bit r is row r."""
    if len(bits) < 64:
        return ((1 << np.arange(len(bits), dtype=np.int64)) @ (bits != 0)).tolist()
    packed = np.packbits(np.ascontiguousarray(bits.T), axis=1, bitorder="little")
    data, size = packed.tobytes(), packed.shape[1]
    return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]


def unpack_words(words: Sequence[int], rows: int) -> Bools:
    """The inverse of `pack_columns`."""
    size = (rows + 7) // 8
    data = np.frombuffer(b"".join([word.to_bytes(size, "little") for word in words]), np.uint8)
    return np.unpackbits(data.reshape(-1, size), axis=1, count=rows, bitorder="little").T.view(bool)


def unpack_word(word: int, rows: int) -> np.ndarray:
    """The lowest bits of an integer, as 0s and 1s."""
    return unpack_words([word], rows)[:, 0].view(np.uint8)


def _at_least(k: int, words: list[int], ones: int) -> int:
    """Count in binary from 2**width - k, so that the counter overflows at the k-th true input."""
    width = len(words).bit_length()
    digits = [ones * ((2**width - k) >> place & 1) for place in range(width)]
    overflow = 0
    for carry in words:
        for place in range(width):
            digits[place], carry = digits[place] ^ carry, digits[place] & carry
        overflow |= carry
    return overflow


class Builder:
    """Makes a circuit on n variables. Constants fold away and equal gates are shared.

    >>> builder = Builder(3)
    >>> builder.finish(builder.all_of([1, -3, builder.true]))
    Circuit(n=3, gates=(Gate(op='and', inputs=(1, -3), k=0),), output=4)
    """

    def __init__(self, n: int) -> None:
        self.n = n
        self.gates: dict[int, Gate] = {}  # by signal
        self._signals: dict[Gate, int] = {}
        self.true = self._gate(Gate("and", ()))

    def constant(self, value: int) -> int:
        return self.true if value else -self.true

    def all_of(self, inputs: Iterable[int]) -> int:
        distinct = dict.fromkeys(signal for signal in inputs if signal != self.true)
        if -self.true in distinct or any(-signal in distinct for signal in distinct):
            return -self.true
        if len(distinct) == 1:
            return next(iter(distinct))
        return self._gate(Gate("and", tuple(distinct)))

    def any_of(self, inputs: Iterable[int]) -> int:
        return -self.all_of(-signal for signal in inputs)

    def xor(self, inputs: Iterable[int]) -> int:
        signals = list(inputs)
        odd = [signal for signal, count in Counter(map(abs, signals)).items() if count % 2]
        sign = (-1) ** (sum(signal < 0 for signal in signals) + (self.true in odd))
        varying = tuple(signal for signal in odd if signal != self.true)
        if len(varying) < 2:
            return sign * (varying[0] if varying else -self.true)
        return sign * self._gate(Gate("xor", varying))

    def ite(self, condition: int, then: int, otherwise: int) -> int:
        if abs(condition) == self.true or then == otherwise:
            return then if condition > 0 else otherwise
        if then == -otherwise:
            return self.xor([condition, otherwise])
        for test, branch, other in ((condition, then, otherwise), (-condition, otherwise, then)):
            if branch in (self.true, test):
                return self.any_of([test, other])
            if -branch in (self.true, test):
                return self.all_of([-test, other])
        return self._gate(Gate("ite", (condition, then, otherwise)))

    def at_least(self, k: int, inputs: Iterable[int]) -> int:
        signals = list(inputs)
        k -= signals.count(self.true)
        varying = tuple(signal for signal in signals if abs(signal) != self.true)
        if not 0 < k <= len(varying):
            return self.constant(k <= 0)
        if k in (1, len(varying)):
            return self.any_of(varying) if k == 1 else self.all_of(varying)
        return self._gate(Gate("atleast", varying, k))

    def majority(self, inputs: Sequence[int]) -> int:
        """Strictly more than half of the inputs."""
        return self.at_least(len(inputs) // 2 + 1, inputs)

    def include(self, circuit: Circuit, variables: Sequence[int] | None = None) -> int:
        """The output of another circuit, whose variable i is the signal `variables[i]`."""
        signals = [0, *(range(1, circuit.n + 1) if variables is None else variables)]
        for op, inputs, k in circuit.gates:
            given = [signals[signal] if signal > 0 else -signals[-signal] for signal in inputs]
            if op == "atleast":
                signals.append(self.at_least(k, given))
            elif op == "ite":
                signals.append(self.ite(*given))
            else:
                signals.append(self.all_of(given) if op == "and" else self.xor(given))
        return signals[circuit.output] if circuit.output > 0 else -signals[-circuit.output]

    def finish(self, output: int, variables: Sequence[int] | None = None) -> Circuit:
        """The circuit of one signal, without the gates that it does not need.

        With `variables`, which include all that it reads, its variable i is `variables[i]`.
        """
        needed = {abs(output)}
        for gate, signal in reversed(self._signals.items()):
            if signal in needed:
                needed.update(map(abs, gate.inputs))
        n = self.n if variables is None else len(variables)
        renamed = {s * old: s * new for new, old in enumerate(variables or (), 1) for s in (1, -1)}
        gates: list[Gate] = []
        for (op, inputs, k), signal in self._signals.items():
            if signal in needed:
                gates.append(Gate(op, tuple([renamed.get(old, old) for old in inputs]), k))
                renamed[signal], renamed[-signal] = n + len(gates), -n - len(gates)
        return Circuit(n, tuple(gates), renamed.get(output, output))

    def _gate(self, gate: Gate) -> int:
        signal = self._signals.setdefault(gate, self.n + 1 + len(self._signals))
        self.gates[signal] = gate
        return signal
