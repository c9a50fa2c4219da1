"""Flat arrays: records, growth, and access to eight bytes at a time."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from streamtfidf.compiled.jit import inlined

Array = NDArray[Any]
Fields = Any  # one element of a structured array; kernels change it in place
PADDING = 16  # spare bytes after all text, so that it can be read and written a word at a time


def layout(**fields: str) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


def fields(dtype: np.dtype[Any], **values: Any) -> Fields:
    record = np.zeros(1, dtype)[0]
    for name, value in values.items():
        record[name] = value
    return record


def grown(array: Array, used: int, needed: int) -> Array:
    """The array if it is long enough, or else a longer one with its first `used` items and then zeros.

    Pages that are never written cost no memory, so growing generously is free and copies are rare.
    """
    if len(array) >= needed:
        return array
    larger = np.zeros(max(needed + needed // 2, 3 * len(array)), array.dtype)
    larger[:used].view(np.uint8)[:] = array[:used].view(np.uint8)
    return larger


def _word_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), ir.IntType(64).as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load_word(typing_context: Any, array: Any, at: Any) -> Any:
    """`load_word(bytes, at)`: the eight bytes from `at` as a little-endian uint64."""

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


@inlined
def copy_bytes(out: Array, at: int, source: Array, start: int, end: int) -> int:
    """Returns the position after the copy. Both arrays need `PADDING`, and up to eight more bytes are overwritten."""
    store_word(out, at, load_word(source, start))
    for offset in range(8, end - start, 8):
        store_word(out, at + offset, load_word(source, start + offset))
    return at + end - start
