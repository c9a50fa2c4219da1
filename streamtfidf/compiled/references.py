"""Passes named tuples to kernels by reference.

numba passes a tuple as all of its members, and an array as seven words, so a step that takes the store would have some
two hundred arguments. That makes calls slow and compiling slower. Here a kernel's entry copies a named tuple's members
to the stack once, and steps are given a pointer to them. Inside a kernel, such a tuple offers only its attributes.
"""

import hashlib
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox
from numba.np.arrayobj import populate_array

WORD = ir.IntType(64)
# Where an array, and a ctypes record too, has its data pointer, and where an array has the pointer to its shape.
DATA_OFFSET, SHAPE_OFFSET = object.__basicsize__, object.__basicsize__ + 16


class Reference(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, members: dict[str, Any]) -> None:
        self.members = members
        super().__init__(f"{name}_{hashlib.sha256(repr(members).encode()).hexdigest()[:12]}")


def type_of(value: Any) -> Any:
    """The numba type with which a kernel takes this argument."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return Reference(type(value).__name__, dict(zip(value._fields, map(type_of, value), strict=True)))
    if isinstance(value, np.void):
        raise TypeError("a record for a kernel must come from `fields`")
    return numba.typeof(value)


def fingerprint(value: Any) -> Any:
    """Equal for values of one numba type, and a hundred times as quick to work out."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.writeable
    return (type(value), *map(fingerprint, value)) if isinstance(value, tuple) else type(value)


def _is_flat(kind: Any) -> bool:
    return bool(isinstance(kind, types.Array) and kind.ndim == 1 and kind.layout == "C")


def _stored_type(manager: Any, kind: Any) -> Any:
    """How a member lies on the stack. A flat array needs only its data and its length."""
    if isinstance(kind, Reference):
        return ir.LiteralStructType([_stored_type(manager, member) for member in kind.members.values()])
    return ir.LiteralStructType([cgutils.voidptr_t, WORD]) if _is_flat(kind) else manager[kind].get_value_type()


@register_model(Reference)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, cgutils.voidptr_t)


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:
        return kind.members.get(name)


@lower_getattr_generic(Reference)  # type: ignore[untyped-decorator]
def _get_member(context: Any, builder: Any, kind: Reference, pointer: Any, name: str) -> Any:
    whole = builder.bitcast(pointer, _stored_type(context.data_model_manager, kind).as_pointer())
    member, place = kind.members[name], cgutils.gep_inbounds(builder, whole, 0, list(kind.members).index(name))

    def load(address: Any) -> Any:
        loaded = builder.load(address)
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))  # so it can be moved out of loops
        return loaded

    if isinstance(member, Reference):
        return builder.bitcast(place, cgutils.voidptr_t)
    if not _is_flat(member):
        return load(place)
    data, length = (load(cgutils.gep_inbounds(builder, place, 0, part)) for part in (0, 1))
    array, size = (
        context.make_array(member)(context, builder),
        context.get_abi_sizeof(context.get_data_type(member.dtype)),
    )
    populate_array(array, builder.bitcast(data, array.data.type), [length], [WORD(size)], WORD(size), None)
    return array._getvalue()


@unbox(Reference)  # type: ignore[untyped-decorator]
def _unbox(kind: Reference, value: Any, unboxer: Any) -> Any:
    builder, cleanups = unboxer.builder, []

    def field(address: Any, offset: int, stored: Any) -> Any:
        return builder.load(cgutils.pointer_add(builder, address, offset, stored.as_pointer()))

    def copy(member: Any, item: Any, place: Any) -> None:
        if isinstance(member, Reference):
            for i, inner in enumerate(member.members.values()):
                copy(inner, unboxer.pyapi.tuple_getitem(item, i), cgutils.gep_inbounds(builder, place, 0, i))
        elif _is_flat(member):
            length = builder.load(field(item, SHAPE_OFFSET, WORD.as_pointer()))
            builder.store(field(item, DATA_OFFSET, cgutils.voidptr_t), cgutils.gep_inbounds(builder, place, 0, 0))
            builder.store(length, cgutils.gep_inbounds(builder, place, 0, 1))
        elif isinstance(member, types.Record):
            builder.store(field(item, DATA_OFFSET, place.type.pointee), place)
        else:
            native = unboxer.unbox(member, item)
            builder.store(native.value, place)
            cleanups.append(native.cleanup)

    def clean_up() -> None:
        for cleanup in filter(None, cleanups):
            cleanup()

    whole = cgutils.alloca_once(builder, _stored_type(unboxer.context.data_model_manager, kind))
    copy(kind, value, whole)
    return NativeValue(builder.bitcast(whole, cgutils.voidptr_t), unboxer.pyapi.c_api_error(), clean_up)
