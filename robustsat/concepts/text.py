"""Formulas as text: an operator-precedence parser and a printer. Neither recurses."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from robustsat.concepts.circuit import Builder, Circuit, Gate
from robustsat.errors import InputError, LimitExceeded

MAX_CHARACTERS = 10_000_000

# Name -> (the number of arguments, or None for any; how to build it). SymPy uses the same names.
FUNCTIONS: dict[str, tuple[int | None, Callable[[Builder, list[int]], int]]] = {
    "Not": (1, lambda _, given: -given[0]),
    "And": (None, Builder.all_of),
    "Or": (None, Builder.any_of),
    "Xor": (None, Builder.xor),
    "Nand": (None, lambda build, given: -build.all_of(given)),
    "Nor": (None, lambda build, given: -build.any_of(given)),
    "Xnor": (None, lambda build, given: -build.xor(given)),
    "ITE": (3, lambda build, given: build.ite(*given)),
    "Implies": (2, lambda build, given: build.any_of([-given[0], given[1]])),
    "Equivalent": (None, lambda b, given: b.any_of([b.all_of(given), -b.any_of(given)])),
    "Majority": (None, Builder.majority),
}
_CONSTANTS = {"True": 1, "False": 0, "1": 1, "0": 0}
_TOKEN = re.compile(r"AtLeast\s*\(\s*(?P<k>[0-9]{1,9})\s*,|(?P<call>\w++)\s*+\(|\w+|\S")
_VARIABLE = re.compile(r"x(0|[1-9][0-9]{0,8})")


def variable_signal(name: str, n: int) -> int:
    """The signal of a name such as "x3"."""
    if not _VARIABLE.fullmatch(name) or int(name[1:]) >= n:
        raise InputError(f"got {name[:40]!r}; expected a variable from x0 to x{n - 1}")
    return int(name[1:]) + 1


@dataclass(slots=True)
class _Bracket:
    """An open bracket, with the operands that wait at each level of precedence."""

    function: str = ""
    k: int = 0
    sign: int = 1  # of the next operand
    factors: list[int] = field(default_factory=list)  # joined by &
    terms: list[int] = field(default_factory=list)  # joined by ^
    options: list[int] = field(default_factory=list)  # joined by |
    arguments: list[int] = field(default_factory=list)

    def push(self, signal: int) -> None:
        self.factors.append(self.sign * signal)
        self.sign = 1

    def reduce(self, builder: Builder, operator: str) -> None:
        """Finish the levels that bind tighter than `operator`."""
        levels = (
            ("&", self.factors, builder.all_of, self.terms),
            ("^", self.terms, builder.xor, self.options),
            ("|", self.options, builder.any_of, self.arguments),
        )
        for symbol, operands, join, above in levels:
            if symbol == operator:
                return
            above.append(operands[0] if len(operands) == 1 else join(operands))
            operands.clear()

    def close(self, builder: Builder) -> int:
        self.reduce(builder, ")")
        if self.function == "AtLeast":
            return builder.at_least(self.k, self.arguments)
        if not self.function:
            return self.arguments[0]
        count, build = FUNCTIONS[self.function]
        if count not in (None, len(self.arguments)):
            raise InputError(
                f"got {len(self.arguments)} arguments for {self.function}; expected {count}"
            )
        return build(builder, self.arguments)


def parse(text: str, n: int) -> Circuit:
    """Read a formula. As in Python, ~ binds tightest, then &, then ^, then |."""
    if len(text) > MAX_CHARACTERS:
        raise LimitExceeded(f"got {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
    builder, brackets, wants_operand = Builder(n), [_Bracket()], True
    for token in _TOKEN.finditer(text):
        try:
            read = _read_operand if wants_operand else _read_operator
            wants_operand = read(token, builder, brackets)
        except InputError as error:
            raise InputError(f"at character {token.start() + 1} of the formula: {error}") from None
    if wants_operand or len(brackets) > 1:
        expected = "an operand" if wants_operand else "')'"
        raise InputError(f"got the end of the formula {text[-40:]!r}; expected {expected}")
    return builder.finish(brackets[0].close(builder))


def _read_operand(token: re.Match[str], builder: Builder, brackets: list[_Bracket]) -> bool:
    """Returns whether an operand comes next."""
    word = token.group()
    if word == "~":
        brackets[-1].sign *= -1
    elif token["k"]:
        brackets.append(_Bracket("AtLeast", int(token["k"])))
    elif word == "(" or token["call"] in FUNCTIONS:
        brackets.append(_Bracket(token["call"] or ""))
    elif token["call"]:
        known = ", ".join(FUNCTIONS)
        raise InputError(f"got {word[:40]!r}; expected one of {known} or AtLeast(k, ...)")
    elif word in _CONSTANTS:
        brackets[-1].push(builder.constant(_CONSTANTS[word]))
    else:
        brackets[-1].push(variable_signal(word, builder.n))
    return word[-1] in "~(,"


def _read_operator(token: re.Match[str], builder: Builder, brackets: list[_Bracket]) -> bool:
    """Returns whether an operand comes next."""
    word = token.group()
    if word == ")" and len(brackets) > 1:
        signal = brackets.pop().close(builder)
        brackets[-1].push(signal)
    elif word in ("&", "^", "|") or (word == "," and brackets[-1].function):
        brackets[-1].reduce(builder, word)
    else:
        raise InputError(f"got {word[:40]!r}; expected '&', '^' or '|'")
    return word != ")"


def literal_text(literal: int) -> str:
    return f"{'~' * (literal < 0)}x{abs(literal) - 1}"


def render(circuit: Circuit) -> str:
    """A circuit as a formula. Gates that are read twice get names, so the text stays short."""
    uses = Counter(abs(signal) for gate in circuit.gates for signal in gate.inputs)
    shared = sorted(signal for signal, count in uses.items() if count > 1 and signal > circuit.n)
    names = {signal: f"g{position}" for position, signal in enumerate(shared)}

    def text_of(top: int) -> Iterator[str]:
        pending: list[int | str] = [top]
        while pending:
            item = pending.pop()
            if isinstance(item, str):
                yield item
            elif abs(item) <= circuit.n:
                yield literal_text(item)
            elif abs(item) in names and item != top:
                yield "~" * (item < 0) + names[abs(item)]
            else:
                gate = circuit.gates[abs(item) - circuit.n - 1]
                pending += reversed(_pieces(gate, negated=item < 0, bare=item == top))

    definitions = "; ".join(f"{names[signal]} = {''.join(text_of(signal))}" for signal in shared)
    return "".join(text_of(circuit.output)) + (f" where {definitions}" if shared else "")


def _pieces(gate: Gate, negated: bool, bare: bool) -> list[int | str]:
    """The text of a gate, with signals standing for the text of its inputs."""
    inputs = gate.inputs
    if not inputs:
        return [str(not negated)]
    opening, separator = {
        "and": ("(", " & "),
        "xor": ("(", " ^ "),
        "ite": ("ITE(", ", "),
        "atleast": (f"AtLeast({gate.k}, ", ", "),
    }[gate.op]
    if negated and gate.op == "and":
        separator, inputs = " | ", tuple(-signal for signal in inputs)
    elif negated:
        opening = "~" + opening
    pieces: list[int | str] = [separator] * (2 * len(inputs) - 1)
    pieces[::2] = inputs
    return pieces if bare and opening == "(" else [opening, *pieces, ")"]
