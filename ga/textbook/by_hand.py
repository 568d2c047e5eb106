"""The library's operators with their random choices as arguments, for worked examples.

Positions are 1-based, as in the textbooks, and a segment includes both of its ends. A genome is a
string with one gene per character, or a sequence. Children are returned in the same form.

Examples
--------
>>> from evolvent.ga import by_hand
>>> by_hand.mask_crossover("11101001000", "00001010101", mask="11111000000")
('11101010101', '00001001000')
>>> by_hand.order_crossover("123456789", "937826514", 4, 7)
('382456719', '347826591')
>>> by_hand.inversion("123456789", 2, 5)
'154326789'
"""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..crossover.arithmetic import blend_genes
from ..crossover.edge import EdgeCrossover
from ..crossover.mask import cross_by_mask
from ..crossover.multi_parent import cross_diagonally
from ..crossover.permutation import CycleCrossover, OrderCrossover, PartiallyMappedCrossover
from ..genomes import Indices
from ..mutation.permutation import Insert, Inversion, PermutationMutation, Scramble, Swap
from ..spaces.arrays import to_numeric_matrix
from ..spaces.bits import Bits
from ..spaces.items import encode_items
from ..spaces.permutations import Permutations
from ..support.checks import check_probability

Genome = Sequence[Any]
Children = tuple[Any, ...]


def mask_crossover(first: Genome, second: Genome, mask: Genome) -> Children:
    """Return two children. The first has the genes of `first` where `mask` is 1, else `second`."""
    (first_indices, second_indices), genes = _index_genes([first, second])
    masks = Bits(len(first)).encode([mask])
    return _decode_children(cross_by_mask(first_indices, second_indices, masks), genes, first)


def diagonal_crossover(parents: Sequence[Genome], cuts: Sequence[int]) -> Children:
    """Return the children of `DiagonalCrossover`, cutting `parents` after the positions `cuts`."""
    gene_indices, genes = _index_genes(parents)
    cut_points = _to_indices(parents[0], *cuts) + 1
    return _decode_children(cross_diagonally(gene_indices, cut_points), genes, parents[0])


def order_crossover(first: Genome, second: Genome, start: int, end: int) -> Children:
    """Return the two children of `OrderCrossover`, for the segment from `start` to `end`."""
    segment = _to_segment(first, start, end)
    children = OrderCrossover().cross(*_encode_permutations(first, second), segment)
    return _decode_children(children, first, first)


def partially_mapped_crossover(first: Genome, second: Genome, start: int, end: int) -> Children:
    """Return the two children of `PartiallyMappedCrossover`, for the segment `start` to `end`."""
    segment = _to_segment(first, start, end)
    children = PartiallyMappedCrossover().cross(*_encode_permutations(first, second), segment)
    return _decode_children(children, first, first)


def cycle_crossover(first: Genome, second: Genome) -> Children:
    """Return the two children of `CycleCrossover`, which is deterministic."""
    children = CycleCrossover().cross(*_encode_permutations(first, second))
    return _decode_children(children, first, first)


def edge_crossover(first: Genome, second: Genome, start: Any, seed: int | None = None) -> Any:
    """Return the child of `EdgeCrossover` that is built from item `start`. `seed` breaks ties."""
    start_item = str(start) if isinstance(first, str) else start
    start_items = encode_items([[start_item]], 1, first)[0]
    rng = np.random.default_rng(seed)
    child = EdgeCrossover().cross(*_encode_permutations(first, second), start_items, rng)
    return _decode_children([child], first, first)[0]


def insert(genome: Genome, first: int, second: int) -> Any:
    """Return `genome` with the item at position `second` moved next to the one at `first`."""
    if first == second:
        raise ValueError(f"first and second must be different positions, but both are {first!r}.")
    return _apply_mutation(Insert(), genome, _to_indices(genome, first, second))


def swap(genome: Genome, first: int, second: int) -> Any:
    """Return `genome` with the items at positions `first` and `second` exchanged."""
    return _apply_mutation(Swap(), genome, _to_indices(genome, first, second))


def inversion(genome: Genome, start: int, end: int) -> Any:
    """Return `genome` with the segment from `start` to `end` reversed."""
    return _apply_mutation(Inversion(), genome, np.sort(_to_indices(genome, start, end)))


def scramble(genome: Genome, start: int, end: int, seed: int | None = None) -> Any:
    """Return `genome` with the segment from `start` to `end` shuffled, using `seed`."""
    return _apply_mutation(Scramble(), genome, np.sort(_to_indices(genome, start, end)), seed)


def single_arithmetic(x: Genome, y: Genome, gene: int, alpha: float = 0.5) -> Children:
    """Return the two children of `x` and `y`, blended by `alpha` at position `gene`."""
    return _apply_blend(x, y, _to_segment(x, gene, gene), alpha)


def simple_arithmetic(x: Genome, y: Genome, after: int, alpha: float = 0.5) -> Children:
    """Return the two children of `x` and `y`, blended by `alpha` after position `after`."""
    start = _to_indices(x, after).item() + 1
    return _apply_blend(x, y, np.array([[start, len(x)]]), alpha)


def whole_arithmetic(x: Genome, y: Genome, alpha: float = 0.5) -> Children:
    """Return the two children of `x` and `y`, blended by `alpha` in every gene."""
    return _apply_blend(x, y, _to_segment(x, 1, len(x)), alpha)


def _to_indices(genome: Genome, *positions: int) -> Indices:
    """Validate 1-based `positions`, and return 0-based indices of shape (1, position_count)."""
    if not all(
        isinstance(position, Integral) and 1 <= position <= len(genome) for position in positions
    ):
        raise ValueError(f"Positions must be integers from 1 to {len(genome)}, not {positions}.")
    return np.array([positions], np.int64) - 1


def _to_segment(genome: Genome, start: int, end: int) -> Indices:
    """Return the 0-based half-open range of a 1-based inclusive segment, with shape (1, 2)."""
    segment = np.sort(_to_indices(genome, start, end))
    segment[0, 1] += 1
    return segment


def _index_genes(parents: Sequence[Genome]) -> tuple[Indices, Genome]:
    """Return a unique index for each gene of each parent, and the genes in index order."""
    lengths = [len(parent) for parent in parents]
    if len(set(lengths)) != 1:
        raise ValueError(f"The parents must have the same length, not {lengths}.")
    genes = [gene for parent in parents for gene in parent]
    return np.arange(len(genes)).reshape(len(parents), 1, -1), genes


def _encode_permutations(first: Genome, second: Genome) -> tuple[NDArray[Any], NDArray[Any]]:
    genomes = Permutations(first).encode([first, second])
    return genomes[:1], genomes[1:]


def _decode_children(batches: Iterable[NDArray[Any]], genes: Genome, template: Genome) -> Children:
    """Return the `genes` that each batch's only row indexes, as a string if `template` is one."""
    children = ([genes[index] for index in batch[0]] for batch in batches)
    return tuple("".join(child) if isinstance(template, str) else child for child in children)


def _apply_mutation(
    mutation: PermutationMutation, genome: Genome, positions: Indices, seed: int | None = None
) -> Any:
    order = np.arange(len(genome), dtype=np.int32)[None]
    mutation.rearrange(order, np.arange(1), positions, np.random.default_rng(seed))
    return _decode_children([order], genome, genome)[0]


def _apply_blend(x: Genome, y: Genome, gene_ranges: Indices, alpha: float) -> Children:
    check_probability(alpha=alpha)
    parents = to_numeric_matrix([x, y], len(x)).astype(float)
    children = blend_genes(parents[:1], parents[1:], np.array([float(alpha)]), gene_ranges)
    return tuple(children[:, 0])
