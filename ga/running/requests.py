"""Request the fitness values of one generation, from the cache or from the caller of the run."""

import math
from collections.abc import Generator
from typing import Any

import numpy as np

from ..fitness import is_evaluated, pad_values
from ..genomes import Floats, join_batches, take_rows
from ..loop import Offspring
from .cache import FitnessCache

type BatchGenerator[T] = Generator[Any, Floats, T]
"""Yields batches of genomes, is sent their fitness values, and finally returns a `T`."""


def request_values(
    island_offspring: list[Offspring], budget: float, cache: FitnessCache | None
) -> BatchGenerator[tuple[list[Floats], int, bool]]:
    """Yield the offspring of all islands that `cache` lacks, as one batch of at most `budget`.

    Returns
    -------
    island_values : list of ndarray
        The fitness values for each island, with NaN for the genomes that were not evaluated.
    evaluation_count : int
    is_complete : bool
        Whether every genome has a value.
    """
    genomes = join_batches([offspring.to_evaluate for offspring in island_offspring])
    if cache:
        slots, miss_indices = cache.find_slots(genomes)
        if len(miss_indices) < len(slots):
            genomes = take_rows(genomes, miss_indices)
    values = yield genomes if len(genomes) <= budget else genomes[: int(budget)]

    has_padding = len(values) and math.isnan(values.item(values.argmin()))  # argmin finds NaN.
    count = int(is_evaluated(values).sum()) if has_padding else len(values)
    values = pad_values(values, len(genomes))
    if cache:
        values = cache.store_values(slots, values)
    island_values = [values]
    if len(island_offspring) > 1:
        sizes = [len(offspring.to_evaluate) for offspring in island_offspring[:-1]]
        island_values = np.split(values, np.cumsum(sizes))
    return island_values, count, count == len(genomes)
