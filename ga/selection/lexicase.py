"""Lexicase selection, which filters individuals by one fitness case at a time."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..genomes import Floats, Indices, hash_genomes
from ..support.checks import check_positive
from ..support.jit import RngState, draw_integer, kernel, seed_rng_states, subroutine
from .survival import Generational

BLOCK_SIZE = 32
"""The number of rows that are processed together, so that they fit in the CPU cache."""


@dataclass(frozen=True)
class Lexicase:
    """Spector's lexicase selection. The fitness function returns one number for each case.

    For each parent, the cases are shuffled, and each in turn keeps only the candidates with the
    best score on it. A specialist can therefore be selected over a generalist. The reported
    fitness is the sum over the cases. The default survivor selection becomes `Generational`.

    Examples
    --------
    >>> from evolvent import ga
    >>> score_each_bit = lambda bits: bits
    >>> ga.maximize(score_each_bit, ga.Bits(20), select=ga.Lexicase(), target=20, seed=0).fitness
    20.0
    """

    by_case: ClassVar = True
    implies: ClassVar = {"scale": None, "survive": Generational()}
    role = "select"

    def compute_tolerances(self, case_scores: Floats) -> Floats:
        """Return, for each case, how far below the best score a candidate may be and still pass.

        `case_scores` has shape (case_count, individual_count), and the result (case_count,).
        """
        return np.zeros(len(case_scores))

    def __call__(self, scores: Floats, count: int, rng: np.random.Generator) -> Indices:
        scores = np.ascontiguousarray(scores, float)
        case_scores = _transpose_in_blocks(scores)
        # No case separates individuals with identical scores, so one represents each such group.
        _, representatives, group_indices, group_sizes = np.unique(
            hash_genomes(scores), return_index=True, return_inverse=True, return_counts=True
        )
        tolerances = self.compute_tolerances(case_scores)
        is_informative = case_scores.min(axis=1) < case_scores.max(axis=1) - tolerances
        cached_pools = np.empty((len(case_scores) + 1, len(representatives)), np.int64)
        cached_sizes = np.zeros(len(case_scores), np.int64)
        tie_ids = np.zeros(len(scores), np.int64)
        selected = np.empty(count, np.int64)
        _select_parents(
            case_scores,
            tolerances,
            representatives,
            group_sizes[group_indices],
            np.flatnonzero(is_informative),
            cached_pools,
            cached_sizes,
            tie_ids,
            seed_rng_states(rng),
            selected,
        )
        # Replace each selected representative with a random member of its group.
        selected_groups = group_indices[selected]
        members = group_indices.argsort(kind="stable")
        last_offsets = group_sizes.cumsum()[selected_groups] - 1
        return np.asarray(members[last_offsets - rng.integers(group_sizes[selected_groups])])


@dataclass(frozen=True)
class EpsilonLexicase(Lexicase):
    """La Cava's semi-dynamic ε-lexicase selection, for real-valued errors.

    Each case keeps the candidates within `epsilon` of the best remaining candidate. By default,
    `epsilon` is the median absolute deviation of the population's scores on that case.
    """

    epsilon: float | None = None

    def __post_init__(self) -> None:
        if self.epsilon is not None and self.epsilon != 0:
            check_positive(epsilon=self.epsilon)

    def compute_tolerances(self, case_scores: Floats) -> Floats:
        if self.epsilon is not None:
            return np.full(len(case_scores), float(self.epsilon))
        with np.errstate(invalid="ignore", over="ignore"):
            deviations = []
            for start in range(0, len(case_scores), BLOCK_SIZE):
                block = case_scores[start : start + BLOCK_SIZE]
                medians = _compute_row_medians(block)
                deviations.append(_compute_row_medians(abs(block - medians[:, None])))
        return np.nan_to_num(np.concatenate(deviations), posinf=0)


def _compute_row_medians(rows: Floats) -> Floats:
    """Return each row's median. A vectorised sort is several times as fast as `np.median`."""
    sorted_rows = np.sort(rows, axis=1)
    count = rows.shape[1]
    return (sorted_rows[:, (count - 1) // 2] + sorted_rows[:, count // 2]) / 2


def _transpose_in_blocks(scores: Floats) -> Floats:
    """Return a contiguous transpose of `scores`, copied in cache-sized blocks."""
    case_scores = np.empty(scores.shape[::-1])
    for start in range(0, len(scores), BLOCK_SIZE):
        case_scores[:, start : start + BLOCK_SIZE] = scores[start : start + BLOCK_SIZE].T
    return case_scores


@kernel
def _select_parents(
    case_scores: Floats,
    tolerances: Floats,
    representatives: Indices,
    group_sizes: Indices,
    case_order: Indices,
    cached_pools: Indices,
    cached_sizes: Indices,
    tie_ids: Indices,
    rng_state: RngState,
    selected: Indices,
) -> None:
    """Fill `selected` with representatives chosen by lexicase selection.

    ``cached_pools[case, :cached_sizes[case]]`` caches the candidates that pass `case` when it is
    first in the order. The last row is scratch memory. Individuals with the same non-zero entry
    in `tie_ids` are known to pass every case together.
    """
    scratch = cached_pools[-1]
    for parent in range(len(selected)):
        pool = representatives
        pool_size = len(representatives)
        for step in range(len(case_order)):
            if pool_size == 1 or _is_known_tie(pool, pool_size, tie_ids):
                break
            swap_index = step + draw_integer(rng_state, len(case_order) - step)
            case_order[step], case_order[swap_index] = case_order[swap_index], case_order[step]
            case = case_order[step]
            if step:
                pool_size = _filter_by_case(
                    case_scores[case], tolerances[case], pool, pool_size, scratch
                )
                pool = scratch
                continue
            if not cached_sizes[case]:
                cached_sizes[case] = _filter_by_case(
                    case_scores[case], tolerances[case], pool, pool_size, cached_pools[case]
                )
            pool = cached_pools[case]
            pool_size = cached_sizes[case]
        else:  # No case separates these candidates, nor any subset of them.
            for i in range(pool_size):
                tie_ids[pool[i]] = parent + 1
        # Reservoir sampling, weighted by the size of each representative's group.
        cumulative_size = 0
        for i in range(pool_size):
            cumulative_size += group_sizes[pool[i]]
            if draw_integer(rng_state, cumulative_size) < group_sizes[pool[i]]:
                selected[parent] = pool[i]


@subroutine
def _is_known_tie(pool: Indices, pool_size: int, tie_ids: Indices) -> bool:
    """Return whether the pool is a subset of a pool that no case could separate."""
    tie_id = tie_ids[pool[0]]
    tied_count = 1
    while tie_id and tied_count < pool_size and tie_ids[pool[tied_count]] == tie_id:
        tied_count += 1
    return tied_count == pool_size


@subroutine
def _filter_by_case(
    scores: Floats, tolerance: float, pool: Indices, pool_size: int, out: Indices
) -> int:
    """Write the candidates within `tolerance` of the best to `out`, and return their count."""
    best = scores[pool[0]]
    for i in range(pool_size):
        score = scores[np.uint64(pool[i])]
        best = score if score > best else best
    kept_count = 0
    for i in range(pool_size):
        individual = pool[i]
        out[np.uint64(kept_count)] = individual
        kept_count += not scores[np.uint64(individual)] < best - tolerance
    return kept_count
