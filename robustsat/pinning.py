"""Named tuples of arrays that kernels take by reference.

Numba passes a tuple by value, seven words to an array, at every call and again from Python. A
pinned tuple is the address of a table that says where its arrays are. Kernels read its fields as
before, and the compiler has far less to optimise.
"""

import hashlib
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)
from numba.np.arrayobj import populate_array

Fields = TypeVar("Fields", bound=tuple[Any, ...])

_WORDS = 3  # to a field: its address, and up to two lengths


def pin(fields: Fields) -> Fields:
    """Its fields are arrays, or named tuples of those. It keeps them alive, and cannot change."""
    return cast(Fields, fields if isinstance(fields, _Pinned) else _Pinned(fields))


class _Pinned:
    def __init__(self, fields: Any) -> None:
        self._fields, words, layout = fields, [], []
        for name, value in zip(fields._fields, fields, strict=True):
            if isinstance(value, np.ndarray):
                if not (value.flags.c_contiguous and value.flags.aligned and 0 < value.ndim <= 2):
                    raise TypeError(f"cannot pin {name}: expected C order and one or two axes")
                words.append((value.ctypes.data, len(value), value.shape[-1]))
                layout.append((name, (value.dtype, value.ndim)))
            else:
                value = pin(value)
                words.append((value._address, 0, 0))
                layout.append((name, value._numba_type_))
            setattr(self, name, value)
        self._table = np.array(words, np.intp)
        self._address, self._numba_type_ = self._table.ctypes.data, _type_of(tuple(layout))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy's arrays lie elsewhere."""
        return pin, (self._fields,)


@cache
def _type_of(layout: tuple[tuple[str, Any], ...]) -> types.Type:
    """Each field is described by its own pinned type, or by a dtype and a count of axes."""
    members = dict(layout)
    for name, kind in layout:
        if not isinstance(kind, types.Type):
            members[name] = types.Array(numba.from_dtype(kind[0]), kind[1], "C")
    return _PinnedType(members)


class _PinnedType(types.Type):
    def __init__(self, members: dict[str, types.Type]) -> None:
        self.members = members
        # Numba makes symbols from the name. If two types shared one, so could two cached kernels.
        layout = ", ".join(f"{name}: {kind}" for name, kind in members.items())
        super().__init__(f"pinned_{hashlib.sha256(layout.encode()).hexdigest()[:16]}")


@register_model(_PinnedType)
class _Address(models.PrimitiveModel):
    def __init__(self, manager: Any, pinned: _PinnedType) -> None:
        super().__init__(manager, pinned, cgutils.intp_t.as_pointer())


@unbox(_PinnedType)
def _unbox(pinned: _PinnedType, value: Any, call: Any) -> NativeValue:
    number = call.pyapi.object_getattr_string(value, "_address")
    address = call.pyapi.long_as_voidptr(number)
    call.pyapi.decref(number)
    return NativeValue(call.builder.bitcast(address, cgutils.intp_t.as_pointer()))


@infer_getattr
class _FieldType(AttributeTemplate):
    key = _PinnedType

    def generic_resolve(self, pinned: _PinnedType, name: str) -> Any:  # type: ignore[override]
        return pinned.members.get(name)


@lower_getattr_generic(_PinnedType)
def _read_field(context: Any, builder: Any, pinned: _PinnedType, table: Any, name: str) -> Any:
    def word(offset: int) -> Any:
        position = _WORDS * list(pinned.members).index(name) + offset
        loaded = builder.load(cgutils.gep_inbounds(builder, table, position))
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))  # loops may hoist it
        return loaded

    member = pinned.members[name]
    if isinstance(member, _PinnedType):
        return builder.inttoptr(word(0), table.type)
    assert isinstance(member, types.Array)
    array = context.make_array(member)(context, builder)
    shape = [word(1 + axis) for axis in range(member.ndim)]
    size = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(member.dtype)))
    strides = [builder.mul(size, shape[1]), size] if member.ndim == 2 else [size]
    populate_array(array, builder.inttoptr(word(0), array.data.type), shape, strides, size, None)
    return array._getvalue()
