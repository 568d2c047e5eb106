"""Survivor selection.

Each scheme takes a `pool` of the parents followed by their children, and the index of each child's
primary parent. It returns the indices in `pool` of as many survivors as there are parents.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..genomes import Floats, Indices, as_bytes
from ..population import Population
from ..support.hashing import check_and_add_hash, hash_bytes
from ..support.jit import kernel


@dataclass(frozen=True)
class Generational:
    """Children replace their parents: the oldest first, if there are fewer children."""

    role = "survive"

    def __call__(
        self, pool: Population, parent_indices: Indices, rng: np.random.Generator
    ) -> Indices:
        parent_count = len(pool) - len(parent_indices)
        if len(parent_indices) == parent_count:
            return np.arange(parent_count, len(pool))
        return np.lexsort((-pool.scores, pool.ages))[:parent_count]


@dataclass(frozen=True)
class ReplaceParent:
    """Each child replaces its own parent unless it is worse, so no lineage can take over.

    With `renew`, one child is also drawn at random. If it did not replace its parent but is better
    than the worst survivor, it replaces that. This removes individuals that are never selected.
    """

    renew: bool = False
    role = "survive"

    def __call__(
        self, pool: Population, parent_indices: Indices, rng: np.random.Generator
    ) -> Indices:
        parent_count = len(pool) - len(parent_indices)
        scores = pool.scores
        survivors = np.arange(parent_count)
        _run_parent_contests(scores, np.ascontiguousarray(parent_indices), survivors)
        if self.renew:
            child = int(rng.random() * len(parent_indices))
            worst = scores[survivors].argmin()
            has_lost = survivors[parent_indices[child]] != parent_count + child
            if has_lost and scores[parent_count + child] > scores[survivors[worst]]:
                survivors[worst] = parent_count + child
        return survivors


@dataclass(frozen=True)
class ReplaceOldest:
    """Children replace the oldest parents. Ties in age break at random."""

    role = "survive"

    def __call__(
        self, pool: Population, parent_indices: Indices, rng: np.random.Generator
    ) -> Indices:
        parent_count = len(pool) - len(parent_indices)
        return _replace_by_priority(pool.ages[:parent_count] + rng.random(parent_count), pool)


@dataclass(frozen=True)
class ReplaceRandom:
    """Children replace random parents."""

    role = "survive"

    def __call__(
        self, pool: Population, parent_indices: Indices, rng: np.random.Generator
    ) -> Indices:
        return _replace_by_priority(rng.random(len(pool) - len(parent_indices)), pool)


@dataclass(frozen=True)
class ReplaceWorst:
    """Children replace the worst parents, even if the children are worse: Whitley's GENITOR."""

    role = "survive"

    def __call__(
        self, pool: Population, parent_indices: Indices, rng: np.random.Generator
    ) -> Indices:
        return _replace_by_priority(-pool.scores[: len(pool) - len(parent_indices)], pool)


@dataclass(frozen=True)
class Truncation:
    """(μ + λ) selection: the best of the parents and children together survive.

    A duplicate genome survives only if there are too few unique ones. A child wins a tie with a
    parent, so that the population can drift across a plateau.
    """

    role = "survive"

    def __call__(
        self, pool: Population, parent_indices: Indices, rng: np.random.Generator
    ) -> Indices:
        survivors = np.empty(len(pool) - len(parent_indices), np.int64)
        if pool.objectives is not None and pool.violations is None:
            # Non-dominated sorting has already ranked duplicates lower.
            sorted_scores = pool.scores.copy()
            sorted_scores.sort()
            cutoff = sorted_scores[len(parent_indices)]
            best = (pool.scores >= cutoff).nonzero()[0]
            if len(best) == len(survivors):
                return np.asarray(best)
        hash_table = np.zeros(1 << (2 * len(survivors)).bit_length(), np.uint64)
        order = pool.scores.argsort(kind="stable")
        data, offsets = as_bytes(pool.genomes)
        _select_best_unique(order, pool.scores, data, offsets, hash_table, survivors)
        return survivors


def _replace_by_priority(removal_priorities: Floats, pool: Population) -> Indices:
    """Return the survivors after children replace the parents of highest removal priority.

    If there are more children than parents, the best children survive.
    """
    parent_count = len(removal_priorities)
    children = parent_count + (-pool.scores[parent_count:]).argsort(kind="stable")[:parent_count]
    survivors = np.arange(parent_count)
    replaced = (-removal_priorities).argpartition(len(children) - 1)[: len(children)]
    survivors[replaced] = children
    return survivors


@kernel
def _select_best_unique(
    order: Indices, scores: Floats, data: Any, offsets: Indices, hash_table: Any, survivors: Indices
) -> None:
    """Fill `survivors` from the end of the ascending `order`, skipping duplicate genomes.

    The survivors stay in ascending order, which speeds up the next generation's sort.
    """
    remaining_count = len(survivors)
    duplicate_count = 0
    previous_score = np.nan
    for rank in range(len(order) - 1, -1, -1):
        candidate = order[rank]
        # Duplicates have equal scores, so only tied genomes need hashing.
        score = scores[candidate]
        is_tied = score == previous_score or (rank > 0 and score == scores[order[rank - 1]])
        previous_score = score
        if is_tied and check_and_add_hash(
            hash_bytes(data, offsets[candidate], offsets[candidate + 1]), hash_table
        ):
            duplicate_count += 1
            order[-duplicate_count] = candidate  # This entry has already been read.
            continue
        remaining_count -= 1
        survivors[remaining_count] = candidate
        if not remaining_count:
            return
    for index in range(remaining_count):  # Too few unique genomes: add the best duplicates.
        survivors[index] = order[index - remaining_count]


@kernel
def _run_parent_contests(scores: Floats, parent_indices: Indices, survivors: Indices) -> None:
    for i in range(len(parent_indices)):
        child = len(survivors) + i
        index = parent_indices[i]
        if scores[child] >= scores[survivors[index]]:
            survivors[index] = child
