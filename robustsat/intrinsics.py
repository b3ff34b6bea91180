"""Processor instructions that LLVM has and Numba does not offer.

Each is a plain function, which runs under NUMBA_DISABLE_JIT. Numba's low-level extension API gives
it a type and a translation for kernels.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable


def trailing_zeros(word: Any) -> int:
    """The position of the lowest bit that is set. There has to be one."""
    return (int(word) & -int(word)).bit_length() - 1


type_callable(trailing_zeros)(lambda _context: lambda word: word)


@lower_builtin(trailing_zeros, types.Integer)
def _cttz(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    return builder.cttz(values[0], ir.IntType(1)(0))


def highest_bit(word: Any) -> int:
    """The position of the highest bit that is set in a positive int64."""
    return int(word).bit_length() - 1


type_callable(highest_bit)(lambda _context: lambda word: word)


@lower_builtin(highest_bit, types.Integer)
def _ctlz(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    kind = values[0].type
    return builder.sub(kind(kind.width - 1), builder.ctlz(values[0], ir.IntType(1)(0)))
