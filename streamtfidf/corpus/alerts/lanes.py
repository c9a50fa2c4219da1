"""The two tests that a search repeats most, written as vector instructions that LLVM fits to any processor.

Sketches and signatures are Bloom filters with one bit for each term, so a clear bit proves that a document lacks every
term that hashes to it. The query's side is a table with a 16-bit mass for each bit. Both tests add up the masses of the
clear bits.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from streamtfidf.corpus.alerts.postings import RATIO_SHIFT, RATIO_STEPS, SKETCH_BITS
from streamtfidf.corpus.alerts.summaries import SIGNATURE_BITS

GROUP = 32  # the postings that `postings_within` takes
SHORT, INT, LONG = ir.IntType(16), ir.IntType(32), ir.IntType(64)


def _load(context: Any, builder: Any, kind: Any, array: Any, at: Any, loaded: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.load(builder.bitcast(builder.gep(data, [at]), loaded.as_pointer()), align=1)


def _picked(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT, len(lanes))(lanes))


def _repeated(builder: Any, value: Any) -> Any:
    return _picked(builder, builder.bitcast(value, ir.VectorType(value.type, 1)), [0] * GROUP)


def _where_clear(builder: Any, bits: Any, wanted: list[int], masses: Any) -> Any:
    """Keeps the mass of each lane whose wanted bit is clear."""
    zeros = masses.type(None)
    return builder.select(builder.icmp_unsigned("==", builder.and_(bits, bits.type(wanted)), zeros), masses, zeros)


@intrinsic  # type: ignore[untyped-decorator]
def postings_within(
    typing_context: Any, items: Any, at: Any, masses: Any, row: Any, full_cost: Any, margin: Any
) -> Any:
    """`postings_within(items, at, masses, row, full_cost, margin)`: a bit for each of a group of postings from `at`.

    The bit is set if `margin` covers the posting's ratio, of which the largest costs `full_cost`, and `masses[row + i]`
    for each clear bit i of its sketch.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items, at, masses, row, full_cost, margin = arguments
        shorts, ints, longs = (ir.VectorType(lane, GROUP) for lane in (SHORT, INT, LONG))
        postings, lacked = _load(context, builder, signature.args[0], items, at, longs), shorts(None)
        for bit in range(SKETCH_BITS):
            mass = _load(context, builder, signature.args[2], masses, builder.add(row, LONG(bit)), SHORT)
            bits = builder.trunc(builder.lshr(postings, longs([bit // 16 * 16] * GROUP)), shorts)
            lacked = builder.add(lacked, _where_clear(builder, bits, [1 << bit % 16] * GROUP, _repeated(builder, mass)))
        steps = builder.trunc(builder.lshr(postings, longs([RATIO_SHIFT] * GROUP)), ints)
        steps = builder.and_(steps, ints([RATIO_STEPS - 1] * GROUP))
        cost = builder.mul(steps, _repeated(builder, builder.trunc(full_cost, INT)))
        cost = builder.add(builder.udiv(cost, ints([RATIO_STEPS] * GROUP)), builder.zext(lacked, ints))
        within = builder.icmp_signed("<=", cost, _repeated(builder, builder.trunc(margin, INT)))
        return builder.zext(builder.bitcast(within, ir.IntType(GROUP)), LONG)

    return types.int64(items, types.int64, masses, types.int64, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def mass_missing(typing_context: Any, masses: Any, words: Any, start: Any) -> Any:
    """`mass_missing(masses, words, start)`: the sum of `masses[i]` for each clear bit i of a signature."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        masses, words, start = arguments
        lanes = range(SIGNATURE_BITS)
        table = _load(context, builder, signature.args[0], masses, LONG(0), ir.VectorType(SHORT, len(lanes)))
        block = _load(context, builder, signature.args[1], words, start, ir.VectorType(SHORT, len(lanes) // 16))
        # Each lane tests its own bit. Casting the bits to a vector of flags is twenty times as slow without AVX-512.
        bits = _picked(builder, block, [lane // 16 for lane in lanes])
        missing = _where_clear(builder, bits, [1 << lane % 16 for lane in lanes], table)
        name = f"llvm.vector.reduce.add.v{len(lanes)}i16"
        add_up = get_or_insert_function(builder.module, ir.FunctionType(SHORT, [table.type]), name)
        return builder.zext(builder.call(add_up, [missing]), LONG)

    return types.int64(masses, words, types.int64), generate
