"""Bloom filters with one bit for each term, and how to weigh a query against one.

A clear bit proves that a document lacks every term that hashes to it. The query's side is a table with one 16-bit mass
for each bit, so adding up the masses of the clear bits takes the processor only a few vector instructions.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from streamtfidf.compiled.jit import inlined

BLOCK_WORDS = 4  # the 64-bit words that `mass_missing_from_block` takes


@inlined
def hash_of(term: int) -> int:
    """Returns 32 well-mixed bits."""
    return int(np.uint64(term) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32))


def _load(context: Any, builder: Any, kind: Any, array: Any, at: Any, vector: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.load(builder.bitcast(builder.gep(data, [at]), vector.as_pointer()), align=1)


def _sum_where_clear(context: Any, builder: Any, signature: Any, arguments: Any, bits: Any, count: int) -> Any:
    vector = ir.VectorType(ir.IntType(16), count)
    masses = _load(context, builder, signature.args[0], arguments[0], arguments[1], vector)
    missing = builder.select(builder.bitcast(bits, ir.VectorType(ir.IntType(1), count)), vector(None), masses)
    name = f"llvm.vector.reduce.add.v{count}i16"
    add_up = get_or_insert_function(builder.module, ir.FunctionType(ir.IntType(16), [vector]), name)
    return builder.zext(builder.call(add_up, [missing]), ir.IntType(64))


@intrinsic  # type: ignore[untyped-decorator]
def mass_missing_from_word(typing_context: Any, masses: Any, at: Any, word: Any) -> Any:
    """`mass_missing_from_word(masses, at, word)`: the sum of `masses[at + i]` for each clear bit i of the low 32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _sum_where_clear(context, builder, signature, arguments, builder.trunc(arguments[2], ir.IntType(32)), 32)

    return types.int64(masses, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def mass_missing_from_block(typing_context: Any, masses: Any, at: Any, words: Any, start: Any) -> Any:
    """`mass_missing_from_block(masses, at, words, start)`: the same for the block of words from `start`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block = ir.VectorType(ir.IntType(64), BLOCK_WORDS)
        bits = _load(context, builder, signature.args[2], arguments[2], arguments[3], block)
        return _sum_where_clear(context, builder, signature, arguments, bits, 64 * BLOCK_WORDS)

    return types.int64(masses, types.int64, words, types.int64), generate
