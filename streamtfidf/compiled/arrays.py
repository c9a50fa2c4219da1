"""Flat arrays: records, growth, and access to eight bytes at a time."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, from_dtype, types
from numba.core.cgutils import do_boundscheck, get_or_insert_function
from numba.extending import intrinsic, typeof_impl
from numpy.typing import NDArray

from streamtfidf.compiled.jit import inlined

Array = NDArray[Any]
Fields = Any  # a record, alone or in an array; kernels change it in place
PADDING = 16  # spare bytes after all text, so that it can be read and written a word at a time
LINE_BYTES = 64  # of the processor's cache
BYTE, INT32, INT64 = map(np.dtype, ("u1", "i4", "i8"))
ONES = np.uint64(0x0101010101010101)
HIGH_BITS = np.uint64(0x8080808080808080)


def layout(**fields: str) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


def fields(dtype: np.dtype[Any], **values: Any) -> Fields:
    """One record, with attributes in Python as in kernels. ctypes is ten times as quick here as a numpy scalar."""
    return _structure(dtype)(**values)


@cache
def _structure(dtype: np.dtype[Any]) -> Any:
    members = [(name, np.ctypeslib.as_ctypes_type(dtype[name])) for name in dtype.names or ()]
    structure = type("Fields", (ctypes.Structure,), {"_fields_": members, "data": property(memoryview)})
    typeof_impl.register(structure)(lambda *_: from_dtype(dtype))
    return structure


def aligned_zeros(length: int, dtype: np.dtype[Any]) -> Array:
    """Zeros that start on a line of the cache, so that no item or vector of a line's size or less straddles two."""
    memory = np.zeros(length * dtype.itemsize + LINE_BYTES, BYTE)
    return np.ndarray(length, dtype, memory, -memory.ctypes.data % LINE_BYTES)


def zero_records(length: int, dtype: np.dtype[Any]) -> Array:
    """`np.zeros` for a batch's records. numpy itself first inspects every field, which takes five times as long."""
    return np.ndarray(length, dtype, bytearray(length * dtype.itemsize))


def grown(array: Array, used: int, needed: int) -> Array:
    """The array if it is long enough, or else a longer one with its first `used` items and then zeros.

    Pages that are never written cost no memory, so growing generously is free and copies are rare.
    """
    if len(array) >= needed:
        return array
    larger = aligned_zeros(max(needed + needed // 2, 3 * len(array)), array.dtype)
    larger[:used].view(np.uint8)[:] = array[:used].view(np.uint8)
    return larger


def _word_pointer(context: Any, builder: Any, signature: Any, arguments: Any, checked: bool = True) -> Any:
    """Under `NUMBA_BOUNDSCHECK`, a checked word that is not wholly inside its array raises IndexError."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    if checked and config.BOUNDSCHECK:
        first = arguments[1]
        for item in (first, builder.add(first, first.type(64 // signature.args[0].dtype.bitwidth - 1))):
            do_boundscheck(context, builder, item, array.nitems)
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), ir.IntType(64).as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load_word(typing_context: Any, array: Any, at: Any) -> Any:
    """`load_word(array, at)`: the eight bytes from item `at` as a little-endian uint64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_word_pointer(context, builder, signature, arguments), align=1)

    return types.uint64(array, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def store_word(typing_context: Any, array: Any, at: Any, word: Any) -> Any:
    """`store_word(bytes, at, word)`: the reverse of `load_word`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _word_pointer(context, builder, signature, arguments), align=1)
        return context.get_dummy_value()

    return types.void(array, types.int64, types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, array: Any, at: Any) -> Any:
    """`prefetch(array, at)`: starts loading an item into the cache. Any position is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, whole = _word_pointer(context, builder, signature, arguments, checked=False), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, whole, whole, whole])
        function = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, whole(0), whole(3), whole(1)])  # to read, into every level, as data
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


@inlined
def copy_bytes(out: Array, at: int, source: Array, start: int, end: int) -> int:
    """Returns the position after the copy. Both arrays need `PADDING`, and up to eight more bytes are overwritten."""
    store_word(out, at, load_word(source, start))
    for offset in range(8, end - start, 8):
        store_word(out, at + offset, load_word(source, start + offset))
    return at + end - start


@inlined
def bytes_between(word: np.uint64, least: int, most: int) -> np.uint64:
    """The high bit of each byte of a word that is an ASCII character in this range."""
    low = word & ~HIGH_BITS
    above, beyond = low + ONES * np.uint64(0x80 - least), low + ONES * np.uint64(0x7F - most)
    return np.uint64(above & ~(beyond | word) & HIGH_BITS)
