"""Linkage learning: cluster genes by their statistical dependence in a population."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..genomes import Floats, Indices

MAX_PAIRS = 4000
OFFSET_POOLING_WEIGHT = 20


def compute_dependence_matrix(genomes: NDArray[Any]) -> Floats:
    """Return the pairwise dependence of genes, from 0 to 1, with shape (length, length).

    `genomes` has shape (genome_count, length). The dependence of two genes is the correlation,
    over pairs of genomes, between a mismatch in one gene and a mismatch in the other. It needs no
    contingency table, so it applies equally to bits, integers and categories.
    """
    genome_count = len(genomes)
    if genome_count * genome_count > 2 * MAX_PAIRS:
        first, second = np.random.default_rng(0).integers(genome_count, size=(2, MAX_PAIRS))
    else:
        first, second = np.triu_indices(genome_count, 1)
    mismatches = (genomes[first] != genomes[second]).astype(np.float32)
    # The product holds small counts, so it is exact in any order of summation.
    joint_frequencies = (mismatches.T @ mismatches).astype(float) / max(len(mismatches), 1)
    frequencies = joint_frequencies.diagonal().copy()
    stds = np.sqrt(np.maximum(frequencies * (1 - frequencies), 1e-12))
    covariance = joint_frequencies - np.outer(frequencies, frequencies)
    return np.asarray(np.clip(covariance / np.outer(stds, stds), 0, 1))


def build_linkage_tree(dependence_matrix: Floats) -> tuple[Indices, Indices]:
    """Return the linkage tree of the genes, built by average-linkage hierarchical clustering.

    Parameters
    ----------
    dependence_matrix : ndarray of shape (gene_count, gene_count)

    Returns
    -------
    gene_order : ndarray of shape (gene_count,)
        A permutation of the genes in which every group is contiguous.
    group_ranges : ndarray of shape (gene_count, 2)
        Each group's start and exclusive end in `gene_order`, from the smallest group to the
        largest. Unused rows are zero.
    """
    from scipy.cluster import hierarchy  # Lazy, to keep `import evolvent.ga` fast.

    gene_count = len(dependence_matrix)
    if gene_count < 3:
        return np.arange(gene_count), np.zeros((gene_count, 2), np.int64)
    merges = hierarchy.linkage(_compute_gene_distances(dependence_matrix), "average")
    sizes = [1] * gene_count + merges[:, 3].astype(int).tolist()
    starts = [0] * len(sizes)
    is_useful = [True] * len(sizes)
    for group, (left, right, distance, _) in reversed(list(enumerate(merges.tolist(), gene_count))):
        left = int(left)
        right = int(right)
        starts[left] = starts[group]
        starts[right] = starts[group] + sizes[left]
        is_separable = distance > 1e-9  # Perfectly linked subgroups are useful only together.
        is_useful[left] = is_separable
        is_useful[right] = is_separable
    groups = [group for group in range(gene_count, len(sizes) - 1) if is_useful[group]]
    group_ranges = np.zeros((gene_count, 2), np.int64)
    for row, group in enumerate(sorted(groups, key=sizes.__getitem__)):
        group_ranges[row] = starts[group], starts[group] + sizes[group]
    return np.argsort(starts[:gene_count]), group_ranges


def _compute_gene_distances(dependence_matrix: Floats) -> Floats:
    """Return the condensed matrix of distances between genes, for SciPy's `linkage`.

    A small population gives a noisy estimate for one pair of genes, but a precise one for all
    pairs at the same offset. Where an offset's dependence is significantly above the mean, as is
    common for adjacent genes, the distances of all its pairs are reduced.
    """
    first, second = np.triu_indices(len(dependence_matrix), 1)
    dependences = dependence_matrix[first, second]
    offsets = second - first
    excess_sums = np.bincount(offsets, dependences - dependences.mean())
    standard_errors = dependences.std() * np.bincount(offsets) ** 0.5
    significant_excess = np.maximum(excess_sums - 3 * standard_errors, 0) / len(dependence_matrix)
    shrinkage = 1 + OFFSET_POOLING_WEIGHT * significant_excess[offsets]
    return np.asarray((1 - dependences) / shrinkage)
