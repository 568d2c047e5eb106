"""Hash rows, merge equal ones, and tell duplicates from rows that are equal by chance."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .columns import CategoricalColumn, Column, Floats, Indices, factorize_column, take_rows

type Hashes = NDArray[np.uint64]

_FALSE_DISCOVERY_RATE = 0.05
_MAX_EXPECTED_MATCHES = 0.1
"""A row that chance may match even once is no duplicate, since features are seldom independent."""
_MAX_PROFILE_COUNT = 100
_MIN_PROFILE_ROWS = 10
"""A few distinct rows that each recur this often are profiles, such as products, and no copies."""
_MIN_TILED_ROWS = 30
"""This many distinct rows do not have a common factor in their counts by chance."""
_MAX_TILED_COVERAGE = 0.5
"""A table that has more of the possible rows, equally often, is a replicated design."""


class UniqueRows(NamedTuple):
    """The index of one row from each set of equal rows, and the set's total weight.

    They are sorted by hash, so the order of the table does not affect them.
    """

    indices: Indices
    weights: Floats


def hash_rows(columns: Iterable[Column], row_count: int) -> Hashes:
    """Return a hash of each row of `columns`, of shape (row_count,)."""
    hashes = np.zeros(row_count, np.uint64)
    for column in columns:
        if isinstance(column, CategoricalColumn):
            words = column.compute_ranks().view(np.uint64)
        else:  # Adding zero makes -0.0 equal 0.0, and `fmin` makes all NaNs equal.
            words = np.fmin(column + 0.0, 1e308).view(np.uint64)
        hashes = pd.util.hash_array(hashes + words)
    return hashes


def hash_with_target(feature_hashes: Hashes, y: Floats) -> Hashes:
    """Return a hash of each row's features, given as `feature_hashes`, and its target `y`."""
    target_hashes = hash_rows([y], len(y))
    # A plain sum would be the same where a feature's value and the target are swapped.
    return feature_hashes + target_hashes + (target_hashes >> np.uint64(40))


def merge_equal_rows(hashes: Hashes, weights: Floats) -> UniqueRows:
    """Return one row for each distinct value of `hashes`, with the sum of their `weights`."""
    order = hashes.argsort()
    sorted_hashes = hashes[order]
    starts = np.flatnonzero(np.concatenate([[True], sorted_hashes[1:] != sorted_hashes[:-1]]))
    return UniqueRows(order[starts], np.add.reduceat(weights[order], starts))


def find_originals(features: Sequence[Column], feature_hashes: Hashes, y: Floats) -> Indices | None:
    """Find the duplicate rows: the repeats that chance cannot explain.

    Rows of a few discrete values repeat naturally, and each is an observation. A row of continuous
    measurements does not. The test is made separately for each repeated row.

    Parameters
    ----------
    features : sequence of columns
    feature_hashes : ndarray of shape (row_count,)
        The result of `hash_rows` for `features`.
    y : ndarray of shape (row_count,)
        The target.

    Returns
    -------
    ndarray of shape (row_count,) or None
        For each row, the index of the first row that it duplicates, or else its own index. None if
        there is no duplicate.
    """
    row_codes, unique_hashes = pd.factorize(hash_with_target(feature_hashes, y))
    if len(unique_hashes) == len(y):
        return None
    # `factorize` numbers the rows in order of appearance, so each new code raises the maximum.
    first_indices = np.flatnonzero(np.diff(np.maximum.accumulate(row_codes), prepend=-1))
    counts = np.bincount(row_codes)
    expected_matches = _estimate_chance_matches(features, feature_hashes, y, first_indices, counts)
    copy_count = _count_table_copies(counts, expected_matches)
    is_duplicated = _test_repeats(counts, expected_matches)
    if copy_count == 1 and (not is_duplicated.any() or _are_profiles(counts)):
        return None
    # Within each set of equal rows, every `copy_count` in turn have the first as their original.
    order = row_codes.argsort(kind="stable")
    originals = np.empty(len(y), np.int64)
    originals[order] = order[::copy_count].repeat(copy_count)
    return np.where(is_duplicated[row_codes], first_indices[row_codes], originals)


def _count_table_copies(counts: Indices, expected_matches: Floats) -> int:
    """Return how many times the whole table is repeated, from the `counts` of its unique rows."""
    copy_count = int(np.gcd.reduce(counts)) if len(counts) >= _MIN_TILED_ROWS else 1
    is_dense = np.median(expected_matches) > _MAX_TILED_COVERAGE * copy_count
    return 1 if is_dense and not np.ptp(counts) else copy_count


def _are_profiles(counts: Indices) -> bool:
    """Return whether the `counts` of the unique rows are those of a sample from a few profiles.

    The features of a profile depend on each other, so their frequencies understate its matches.
    """
    is_frequent = np.median(counts) >= _MIN_PROFILE_ROWS
    return bool(len(counts) <= _MAX_PROFILE_COUNT and is_frequent and np.ptp(counts))


def _test_repeats(counts: Indices, expected_matches: Floats) -> NDArray[np.bool_]:
    """Mark the unique rows whose `counts` are significantly above their `expected_matches`."""
    is_tested = (counts > 1) & (expected_matches < _MAX_EXPECTED_MATCHES)
    if not is_tested.any():
        return is_tested
    from scipy.special import gammainc  # Imported here, since few tables need it.

    p_values = np.ones(len(counts))
    p_values[is_tested] = gammainc(counts[is_tested] - 1, expected_matches[is_tested])  # Poisson.
    return _select_discoveries(p_values)


def _estimate_chance_matches(
    features: Sequence[Column],
    feature_hashes: Hashes,
    y: Floats,
    first_indices: Indices,
    counts: Indices,
) -> Floats:
    """Return how many other observations would equal each unique row by chance.

    The unique rows are at `first_indices`, and occur `counts` times.
    """
    matches = np.full(len(counts), float(len(y)))
    is_repeated = counts > 1
    for column in features:
        if matches[is_repeated].max() < _FALSE_DISCOVERY_RATE / len(counts):
            break  # More features cannot change the decision.
        matches *= _estimate_match_probability(take_rows(column, first_indices), counts)

    # Copies cannot differ in their target, so pairs of rows that do show the rate of chance
    # matches, however the features depend on each other.
    pattern_codes = pd.factorize(feature_hashes)[0]
    pattern_counts = np.bincount(pattern_codes)
    conflicting_pairs = _count_pairs(pattern_counts) - _count_pairs(counts)
    unequal_target_pairs = len(y) ** 2 - _count_pairs(np.bincount(pd.factorize(y)[0]))
    matches = np.maximum(matches, len(y) * conflicting_pairs / max(unequal_target_pairs, 1))

    # An equal target is a further coincidence only where the features do not determine it.
    has_conflict = pattern_counts[pattern_codes[first_indices]] > counts
    target_probabilities = _estimate_match_probability(y[first_indices], counts)
    matches[has_conflict] *= target_probabilities[has_conflict]
    return np.asarray(matches)


def _estimate_match_probability(column: Column, counts: Indices) -> Floats:
    """Return the probability that a new observation has each unique row's value in `column`.

    A row's own `counts` are left out of its estimate. The lower bound of one in all unique rows
    means that no single column can make a repeat a duplicate.
    """
    codes = factorize_column(column) + 1
    if isinstance(column, CategoricalColumn) and 2 * codes.max() >= len(codes):
        return np.ones(len(codes))  # A name for the row, such as a product, is no measurement.
    other_counts = np.bincount(codes, counts)[codes] - counts
    frequencies = other_counts / np.maximum(counts.sum() - counts, 1)
    return np.asarray(np.maximum(frequencies, 1 / len(codes)))


def _count_pairs(group_sizes: Indices) -> float:
    return float(group_sizes @ group_sizes.astype(float))


def _select_discoveries(p_values: Floats) -> NDArray[np.bool_]:
    """Mark the significant `p_values`, by the Benjamini-Hochberg procedure."""
    ordered = np.sort(p_values)
    bounds = _FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1) / len(ordered)
    return np.asarray(p_values <= ordered[ordered <= bounds].max(initial=-1))
