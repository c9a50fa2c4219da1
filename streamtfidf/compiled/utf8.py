"""Code points in and out of valid UTF-8."""

import numpy as np

from streamtfidf.compiled.arrays import Array
from streamtfidf.compiled.jit import inlined


@inlined
def width(lead: int) -> int:
    return 1 + (lead >= 0x80) + (lead >= 0xE0) + (lead >= 0xF0)


@inlined
def read_point(data: Array, at: int) -> tuple[int, int]:
    """The code point at `at`, and the position after it."""
    lead = np.int64(data[at])
    size = width(int(lead))
    point = lead if size == 1 else lead & (0x7F >> size)
    for i in range(1, size):
        point = point << 6 | data[at + i] & 0x3F
    return int(point), at + size


@inlined
def write_point(out: Array, at: int, point: int) -> int:
    if point < 0x80:
        out[at] = point
        return at + 1
    size = 2 + (point >= 0x800) + (point >= 0x10000)
    for i in range(size - 1, 0, -1):
        out[at + i] = 0x80 | point & 0x3F
        point >>= 6
    out[at] = (0xF00 >> size) & 0xFF | point
    return at + size
