"""Track the genomes of an ask-and-tell search, whose fitness values may arrive in any order."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..genomes import Floats, Indices, hash_genomes, join_batches, take_rows
from ..space import Space


class PendingGenomes:
    """The genomes of `space` whose fitness the run has not yet received.

    The first `batch_size` are the batch that the run is waiting for. The others are extra genomes,
    bred because the user asked for more than that batch.

    Attributes
    ----------
    genomes : batch of genomes
    batch_size : int
    is_asked : ndarray of shape (n_genomes,)
        Whether the user has received each genome.
    values : dict
        The fitness values that the user has told, by index in `genomes`.
    """

    def __init__(self, space: Space) -> None:
        self._space = space
        self.genomes: Any = ()
        self.batch_size = 0
        self.is_asked = np.zeros(0, np.bool_)
        self.values: dict[int, Any] = {}

    @property
    def extra_count(self) -> int:
        """The number of extra genomes."""
        return len(self.is_asked) - self.batch_size

    @property
    def is_batch_told(self) -> bool:
        """Whether every genome of the batch has a fitness value."""
        return all(index in self.values for index in range(self.batch_size))

    def start_batch(self, genomes: Any, is_distinct: bool) -> None:
        """Put the run's next batch of `genomes` before the extra genomes.

        If `is_distinct`, an extra genome that is also in the batch is not asked for again.
        """
        is_asked = np.zeros(len(genomes), np.bool_)
        if is_distinct and self.extra_count:
            batch_hashes = hash_genomes(genomes)
            extra_hashes = hash_genomes(self.genomes)
            is_asked = np.isin(batch_hashes, extra_hashes)
            self._remove(np.isin(extra_hashes, batch_hashes).nonzero()[0])
        self.genomes = join_batches([genomes, self.genomes]) if self.extra_count else genomes
        self.batch_size = len(genomes)
        self.is_asked = np.concatenate([is_asked, self.is_asked])
        self.values = {index + len(genomes): value for index, value in self.values.items()}

    def add_extra(self, genomes: Any) -> None:
        """Append extra `genomes`, which the user has not yet received."""
        self.genomes = join_batches([self.genomes, genomes])
        self.is_asked = np.concatenate([self.is_asked, np.zeros(len(genomes), np.bool_)])

    def list_untold(self) -> Indices:
        """Return the indices of the genomes that have no fitness value."""
        return np.delete(np.arange(len(self.is_asked)), list(self.values))

    def find_indices(self, individuals: Iterable[Any]) -> Indices:
        """Return the index of each of the decoded `individuals`, which must await a fitness."""
        space = self._space
        untold_indices = self.list_untold()
        candidates = untold_indices[self.is_asked[untold_indices]]
        indices_by_hash = defaultdict(list)
        if len(candidates):
            # Decoding may round, so both sides are compared after the same round trip.
            genomes = space.encode(space.decode(take_rows(self.genomes, candidates)))
            for genome_hash, index in zip(hash_genomes(genomes), candidates, strict=True):
                indices_by_hash[genome_hash].append(index)
        indices = []
        for position, genome_hash in enumerate(hash_genomes(space.encode(individuals))):
            if not indices_by_hash[genome_hash]:
                raise ValueError(
                    f"genomes[{position}] does not await a fitness. "
                    "Tell each genome once, exactly as ask returned it."
                )
            indices.append(indices_by_hash[genome_hash].pop(0))
        return np.array(indices, np.int64)

    def pop_batch(self) -> Floats:
        """Remove the batch, all of which is told, and return its fitness values."""
        values = np.array([self.values[index] for index in range(self.batch_size)])
        self._remove(np.arange(self.batch_size))
        self.batch_size = 0
        return values

    def pop_told(self) -> tuple[Any, Floats]:
        """Remove the extra genomes that are told, and return them with their fitness values."""
        indices = np.array(list(self.values), np.int64)
        told = take_rows(self.genomes, indices), np.array(list(self.values.values()))
        self._remove(indices)
        return told

    def _remove(self, indices: Indices) -> None:
        kept_indices = np.delete(np.arange(len(self.is_asked)), indices)
        self.genomes = take_rows(self.genomes, kept_indices)
        self.is_asked = self.is_asked[kept_indices]
        self.values = {
            new_index: self.values[old_index]
            for new_index, old_index in enumerate(kept_indices.tolist())
            if old_index in self.values
        }
