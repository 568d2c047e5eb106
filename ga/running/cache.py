"""Memoise fitness values, so that an expensive function is called once per distinct genome."""

from typing import Any

import numpy as np

from ..genomes import Floats, Indices, hash_genomes
from ..support.jit import kernel

MAX_GENOMES = 2**18
MAX_VALUES = 2**22


class FitnessCache:
    """Fitness values by genome hash. The cache is cleared when it is full.

    Each `find_slots` must be followed by one `store_values`. `contents` restores an earlier cache.
    """

    def __init__(self, contents: tuple[Any, Floats] | None = None) -> None:
        self._size = 0
        self._capacity = 0
        if contents is not None:
            keys, values = contents
            slots, _ = self._assign_slots(keys)
            self.store_values(slots, values)

    @property
    def contents(self) -> tuple[Any, Floats]:
        """Views of the hashes and the values so far. Later calls do not modify them."""
        return self._keys[: self._size], self._values[: self._size]

    def find_slots(self, genomes: Any) -> tuple[Indices, Indices]:
        """Return the slot of each of `genomes`, and the indices of the distinct cache misses."""
        return self._assign_slots(hash_genomes(genomes))

    def store_values(self, slots: Indices, values: Floats) -> Floats:
        """Store the `values` of the cache misses, and return the values of all `slots`."""
        if len(values) and not self._size:
            self._capacity = min(MAX_GENOMES, MAX_VALUES // values[0].size)
            self._values = np.empty((max(self._capacity, len(values)), *values.shape[1:]))
        if len(values):
            self._values[self._size : self._size + len(values)] = values
            self._size += len(values)
        return self._values.take(slots, 0)

    def _assign_slots(self, keys: Any) -> tuple[Indices, Indices]:
        if len(keys) and self._size + len(keys) > self._capacity:
            self._size = 0
            self._keys = np.empty(max(MAX_GENOMES, len(keys)), np.uint64)
            self._table = np.zeros(1 << len(self._keys).bit_length(), np.int32)
        slots = np.empty(len(keys), np.int64)
        miss_indices = np.empty(len(keys), np.int64)
        miss_count = _insert_keys(keys, self._table, self._keys, self._size, slots, miss_indices)
        return slots, miss_indices[:miss_count]


@kernel
def _insert_keys(
    keys: Any, table: Any, stored_keys: Any, size: int, slots: Indices, miss_indices: Indices
) -> int:
    """Append the new `keys` to the first `size` of `stored_keys`, and return how many are new.

    `table` is a hash table with linear probing. It holds slot + 1, or 0 for an empty bucket.
    `slots` and `miss_indices` are outputs.
    """
    mask = len(table) - 1
    miss_count = 0
    for i in range(len(keys)):
        bucket = np.int64(keys[i] >> np.uint64(1)) & mask
        while table[bucket] and stored_keys[table[bucket] - 1] != keys[i]:
            bucket = (bucket + 1) & mask
        if not table[bucket]:
            stored_keys[size + miss_count] = keys[i]
            miss_indices[miss_count] = i
            miss_count += 1
            table[bucket] = size + miss_count
        slots[i] = table[bucket] - 1
    return miss_count
