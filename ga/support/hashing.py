"""A fast 64-bit hash and a hash set, for use in kernels."""

import numpy as np
from numpy.typing import NDArray

from .jit import GOLDEN as GOLDEN
from .jit import load_word, subroutine
from .jit import mix_hash as mix_hash


@subroutine
def hash_bytes(data: NDArray[np.uint8], start: int, end: int) -> np.uint64:
    """Return the hash of ``data[start:end]``."""
    word_count = (end - start) // 8
    digest = np.uint64(1)
    for j in range(start + 8 * word_count, end):
        digest = digest << np.uint64(8) | data[j]
    digest = mix_hash(digest + np.uint64(word_count + 1) * GOLDEN)
    for j in range(word_count):  # The terms are independent, so they pipeline.
        digest += mix_hash(load_word(data, start + 8 * j) + np.uint64(j + 1) * GOLDEN)
    return digest


@subroutine
def check_and_add_hash(key: np.uint64, table: NDArray[np.uint64]) -> bool:
    """Add the hash `key` to the set `table`, and return whether it was already present.

    `table` starts as zeros. Its length is a power of two, above the number of keys ever added.
    """
    mask = len(table) - 1
    slot = np.int64(key) & mask
    key = key | np.uint64(1)  # 0 marks an empty slot.
    while table[slot] and table[slot] != key:
        slot = (slot + 1) & mask
    was_present = bool(table[slot])
    table[slot] = key
    return was_present
