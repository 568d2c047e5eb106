"""Derive an independent random generator for each island and generation."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.typing import DTypeLike, NDArray

BATCH_SIZE = 16


def make_rng(seed: int, island: int, generation: int) -> np.random.Generator:
    """Return a generator that depends only on the run's `seed`, `island` and `generation`."""
    seed_sequence: Any = _HashedSeedSequence(f"{seed} {island} {generation}")
    return np.random.Generator(np.random.PCG64(seed_sequence))


def generate_rngs(
    seed: int, islands: Sequence[int], first_generation: int
) -> Iterator[np.random.Generator]:
    """Yield `make_rng` for each of `islands` in turn, from `first_generation` on.

    They are created in batches, which is many times faster than interleaving with other work.
    """
    keys = (
        (island, generation)
        for generation in itertools.count(first_generation)
        for island in islands
    )
    for batch in itertools.batched(keys, BATCH_SIZE, strict=True):
        yield from [make_rng(seed, *key) for key in batch]


class _HashedSeedSequence(ISpawnableSeedSequence):
    """Replaces `numpy.random.SeedSequence`, which takes as long as a small generation."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.spawn_count = 0

    def generate_state(self, n_words: int, dtype: DTypeLike = np.uint32) -> NDArray[Any]:
        size = n_words * np.dtype(dtype).itemsize
        return np.frombuffer(hashlib.shake_128(self.key.encode()).digest(size), dtype)

    def spawn(self, n_children: int) -> list[Any]:
        first = self.spawn_count
        self.spawn_count += n_children
        return [
            _HashedSeedSequence(f"{self.key} {child}") for child in range(first, self.spawn_count)
        ]
