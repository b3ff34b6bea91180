"""Processor instructions that LLVM has and Numba does not offer. Only kernels can call them."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

_instruction: Any = intrinsic  # callers leave out the first argument, which its annotations miss


@_instruction
def bit_count(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _context, builder, _signature, values: builder.ctpop(
        values[0]
    )


@_instruction
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading an item of a contiguous array into the cache."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(first, [values[1]]), cgutils.voidptr_t)
        to_read, keep_near, is_data = map(cgutils.int32_t, (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(hint, [address, to_read, keep_near, is_data])
        return context.get_dummy_value()

    return types.none(array, types.intp), build
