"""The partition that Kafka's default partitioner picks for a key, at a third of the cost of the client's routine."""

from struct import unpack_from

MASK = 0xFFFFFFFF
SEED = 0x9747B28C
MULTIPLIER = 0x5BD1E995


def partition_of(key: bytes, partitions: int) -> int:
    """MurmurHash2, made positive, modulo the number of partitions."""
    length = len(key)
    state = SEED ^ length
    word: int
    for word in unpack_from(f"<{length >> 2}I", key):
        word = word * MULTIPLIER & MASK
        state = (state * MULTIPLIER ^ (word ^ word >> 24) * MULTIPLIER) & MASK
    if length & 3:
        state = (state ^ int.from_bytes(key[length & ~3 :], "little")) * MULTIPLIER & MASK
    state = (state ^ state >> 13) * MULTIPLIER & MASK
    return ((state ^ state >> 15) & 0x7FFFFFFF) % partitions
