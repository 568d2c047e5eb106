"""Gene-pool optimal mixing (GOMEA), in a population pyramid that grows as needed."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ..genomes import Indices, hash_genomes
from ..population import ModelState, Population
from ..selection.survival import ReplaceParent
from ..support.jit import RngState, draw_integer, kernel, seed_rng_states, subroutine
from .linkage import build_linkage_tree, compute_dependence_matrix
from .model import SearchModel, Variation

MAX_LENGTH = 5000
INITIAL_BATCH_SIZE = 16
"""The number of new individuals in the first round."""
BATCH_GROWTH_FACTOR = 1.1
"""The growth per round, up to `INITIAL_BATCH_SIZE` individuals per gene.

Without that cap, the short rounds of small genomes would exhaust memory.
"""
RESAMPLE_PROBABILITY = 0.2
"""The probability of resampling each gene of a new individual that comes from crossover."""
MAX_DONORS = 64
MAX_ENUMERATED_VALUES = 8
"""Hill climbing tries every value of an integer gene that has at most this many."""

ACTIVE = -1
"""The level of the current round's new individuals, which are not in the pyramid."""
DONE = -1
"""The move count of an individual with no more moves in this phase."""
SAMPLING = -2
HILL_CLIMBING = -1
"""The first two phases of a round. In phase k ≥ 0, the active individuals mix with level k."""


class MixingKeys:
    """The keys of the arrays in the model state. Checkpoints store these strings."""

    PHASE = "phase"
    LEVELS = "levels"
    """Each individual's level in the pyramid, or `ACTIVE`."""
    MOVE_COUNTS = "tries"
    """The number of moves that each individual has tried in this phase, or `DONE`."""
    FAILURE_COUNTS = "misses"
    """The number of consecutive moves without an improvement."""
    HAS_IMPROVED = "gained"
    GENE_ORDER = "genes"
    GROUP_RANGES = "groups"
    """Each linkage group's start and exclusive end in the gene order."""


@dataclass(frozen=True)
class LinkageTree(SearchModel):
    """Learns which genes are linked, and copies linked groups between genomes intact.

    Each round adds new individuals, which first hill-climb by changing one gene at a time. Each
    then copies every group of a linkage tree from a donor, and keeps each change unless it is
    worse: Thierens and Bosman's optimal mixing (2011). A generation is one move by each of them.

    The donors are individuals of earlier rounds, in the levels of Goldman and Punch's population
    pyramid (2014). An individual that improves by mixing with one level is promoted to the next.
    `gomea` runs this model.
    """

    suits = ("bits", "integers", "categories")
    is_synchronous: ClassVar = True  # Each child has a fixed role in its generation.
    implies: ClassVar = {"survive": ReplaceParent(), "population": INITIAL_BATCH_SIZE, "elite": 0}

    def check(self, space: Any) -> None:
        super().check(space)
        if space.length > MAX_LENGTH:
            raise ValueError(
                f"LinkageTree supports at most {MAX_LENGTH:,} genes, not {space.length:,}."
            )

    def initialize_state(self, population: Population, space: Any) -> ModelState:
        levels = np.full(len(population), ACTIVE)
        gene_order = np.arange(space.length)
        group_ranges = np.zeros((space.length, 2), np.int64)
        return _make_phase_state(HILL_CLIMBING, levels, gene_order, group_ranges)

    def generate_offspring(
        self,
        model_state: ModelState,
        parents: Population,
        vary: Variation,
        space: Any,
        rng: np.random.Generator,
    ) -> tuple[Any, Indices, ModelState]:
        phase = int(model_state[MixingKeys.PHASE][0])
        levels = model_state[MixingKeys.LEVELS]
        active_indices = (levels == ACTIVE).nonzero()[0]
        if phase == SAMPLING:
            batch_size = math.ceil(BATCH_GROWTH_FACTOR * max(len(active_indices), 1))
            batch_size = min(batch_size, INITIAL_BATCH_SIZE * space.length)
            children = _sample_new_individuals(batch_size, parents, space, rng)
            return children, np.zeros(len(children), np.int64), model_state
        children = parents.genomes.take(active_indices, 0)
        move_counts = model_state[MixingKeys.MOVE_COUNTS].copy()
        gene_order = model_state[MixingKeys.GENE_ORDER]
        if phase == HILL_CLIMBING:
            failure_counts = model_state[MixingKeys.FAILURE_COUNTS]
            low, high = space.limits
            is_ordinal = space.kind == "integers"
            _apply_hill_climbing_moves(
                children,
                active_indices,
                move_counts,
                failure_counts,
                gene_order,
                low,
                high,
                is_ordinal,
            )
        else:
            donors = (levels == phase).nonzero()[0]
            _apply_mixing_moves(
                children,
                active_indices,
                move_counts,
                parents.genomes,
                donors,
                gene_order,
                model_state[MixingKeys.GROUP_RANGES],
                seed_rng_states(rng),
            )
        return children, active_indices, model_state | {MixingKeys.MOVE_COUNTS: move_counts}

    def update_state(
        self,
        model_state: ModelState,
        pool: Population,
        survivors: Indices,
        space: Any,
        rng: np.random.Generator,
    ) -> tuple[Indices, ModelState]:
        phase = int(model_state[MixingKeys.PHASE][0])
        levels = model_state[MixingKeys.LEVELS]
        group_ranges = model_state[MixingKeys.GROUP_RANGES]
        if phase == SAMPLING:  # The new individuals replace the previous round's active ones.
            pyramid_indices = (levels != ACTIVE).nonzero()[0]
            new_indices = np.arange(len(survivors), len(pool))
            levels = np.concatenate([levels[pyramid_indices], np.full(len(new_indices), ACTIVE)])
            gene_order = rng.permutation(space.length)
            next_state = _make_phase_state(HILL_CLIMBING, levels, gene_order, group_ranges)
            return np.append(pyramid_indices, new_indices), next_state

        move_counts = model_state[MixingKeys.MOVE_COUNTS]
        failure_counts = model_state[MixingKeys.FAILURE_COUNTS].copy()
        has_improved = model_state[MixingKeys.HAS_IMPROVED].copy()
        has_moves_left = _record_move_results(
            pool.scores, survivors, levels, move_counts, failure_counts, has_improved
        )
        if has_moves_left:
            updates = {
                MixingKeys.FAILURE_COUNTS: failure_counts,
                MixingKeys.HAS_IMPROVED: has_improved,
            }
            return survivors, model_state | updates

        # The phase is over. Copy the improved individuals, without duplicates, to the next level.
        promoted = survivors[(levels == ACTIVE) & (has_improved | (phase == HILL_CLIMBING))]
        pyramid_hashes = hash_genomes(pool.genomes[survivors[levels != ACTIVE]])
        hashes, first_indices = np.unique(hash_genomes(pool.genomes[promoted]), return_index=True)
        promoted = promoted[first_indices[~np.isin(hashes, pyramid_hashes)]]
        survivors = np.append(survivors, promoted)
        levels = np.append(levels, np.full(len(promoted), phase + 1))
        if phase >= levels.max():
            gene_order = model_state[MixingKeys.GENE_ORDER]
            return survivors, _make_phase_state(SAMPLING, levels, gene_order, group_ranges)
        donors = pool.genomes[survivors[levels == phase + 1]]
        gene_order, group_ranges = build_linkage_tree(compute_dependence_matrix(donors))
        return survivors, _make_phase_state(phase + 1, levels, gene_order, group_ranges)


def _sample_new_individuals(
    count: int, parents: Population, space: Any, rng: np.random.Generator
) -> Any:
    """Return `count` genomes: half from crossover and mutation of the best, and half random.

    The random half supplies new building blocks.
    """
    genomes = space.sample(count, rng)
    crossed_count = count // 2
    elite = parents.genomes[parents.scalarize().ranking()[: max(crossed_count, 1)]]
    first, second = elite[rng.integers(len(elite), size=(2, crossed_count))]
    crossed = np.where(rng.random(first.shape) < 0.5, first, second)
    is_resampled = rng.random(first.shape) < RESAMPLE_PROBABILITY
    genomes[:crossed_count] = np.where(is_resampled, genomes[:crossed_count], crossed)
    return genomes


def _make_phase_state(
    phase: int, levels: Indices, gene_order: Indices, group_ranges: Indices
) -> ModelState:
    """Return the model state at the start of `phase`, with every counter at zero."""
    return {
        MixingKeys.PHASE: np.array([phase]),
        MixingKeys.LEVELS: levels,
        MixingKeys.MOVE_COUNTS: np.zeros(len(levels), np.int64),
        MixingKeys.FAILURE_COUNTS: np.zeros(len(levels), np.int64),
        MixingKeys.GENE_ORDER: gene_order,
        MixingKeys.GROUP_RANGES: group_ranges,
        MixingKeys.HAS_IMPROVED: np.zeros(len(levels), np.bool_),
    }


@kernel
def _apply_hill_climbing_moves(
    children: NDArray[Any],
    active_indices: Indices,
    move_counts: Indices,
    failure_counts: Indices,
    gene_order: Indices,
    low: Indices,
    high: Indices,
    is_ordinal: bool,
) -> None:
    """Change the next gene of each child, unless every move has failed since it last improved."""
    length = len(gene_order)
    max_moves_per_gene = 1
    for gene in range(length):
        max_moves_per_gene = max(
            max_moves_per_gene, _count_gene_moves(high[gene] - low[gene] + 1, is_ordinal)
        )
    for child, individual in enumerate(active_indices):
        if move_counts[individual] < 0 or failure_counts[individual] >= max_moves_per_gene * length:
            move_counts[individual] = DONE
            continue
        start_offset = child * length // len(active_indices)  # Children start at different genes.
        gene = gene_order[(move_counts[individual] + start_offset) % length] % length
        value = np.int64(children[child, gene])
        value_count = high[gene] - low[gene] + 1
        move = move_counts[individual] // length % _count_gene_moves(value_count, is_ordinal)
        if is_ordinal and value_count > MAX_ENUMERATED_VALUES:
            # Step up and down by half of the range, then by a quarter, and so on.
            magnitude = max(value_count >> (move // 2 + 1), 1)
            step = -magnitude if move % 2 else magnitude
            children[child, gene] = min(max(value + step, low[gene]), high[gene])
        else:
            children[child, gene] = low[gene] + (value - low[gene] + move + 1) % value_count
        move_counts[individual] += 1


@subroutine
def _count_gene_moves(value_count: int, is_ordinal: bool) -> int:
    """Return the number of hill-climbing moves for a gene with `value_count` values."""
    if is_ordinal and value_count > MAX_ENUMERATED_VALUES:
        return 2 * int(math.log2(value_count))
    return max(value_count - 1, 1)


@kernel
def _apply_mixing_moves(
    children: NDArray[Any],
    active_indices: Indices,
    move_counts: Indices,
    genomes: NDArray[Any],
    donors: Indices,
    gene_order: Indices,
    group_ranges: Indices,
    rng_state: RngState,
) -> None:
    """Copy into each child the next linkage group in which some donor differs from it."""
    for child, individual in enumerate(active_indices):
        is_changed = False
        while not is_changed and 0 <= move_counts[individual] < len(group_ranges):
            move = move_counts[individual]
            group = gene_order[group_ranges[move, 0] : group_ranges[move, 1]]
            first = draw_integer(rng_state, len(donors))
            for attempt in range(min(len(donors), MAX_DONORS)):
                donor = genomes[donors[(first + attempt) % len(donors)]]
                is_changed = _copy_group(donor, children[child], group)
                if is_changed:
                    break
            move_counts[individual] += 1
        if not is_changed:
            move_counts[individual] = DONE


@subroutine
def _copy_group(donor: NDArray[Any], child: NDArray[Any], group: Indices) -> bool:
    """Copy the genes in `group` from `donor` to `child`, and return whether any changed."""
    is_changed = False
    for index in range(len(group)):
        gene = min(max(group[index], 0), len(child) - 1)  # A checkpoint may be corrupt.
        is_changed |= child[gene] != donor[gene]
        child[gene] = donor[gene]
    return is_changed


@kernel
def _record_move_results(
    scores: Any,
    survivors: Indices,
    levels: Indices,
    move_counts: Indices,
    failure_counts: Indices,
    has_improved: Any,
) -> bool:
    """Record whether each active individual improved, and return whether any has moves left."""
    has_moves_left = False
    for row in range(len(levels)):
        if levels[row] == ACTIVE:
            is_improvement = scores[survivors[row]] > scores[row]
            failure_counts[row] = 0 if is_improvement else failure_counts[row] + 1
            has_improved[row] = has_improved[row] or is_improvement
            has_moves_left |= move_counts[row] >= 0
    return has_moves_left
