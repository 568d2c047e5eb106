"""Draw a stratified sample of row numbers in one pass, in memory that the table does not affect."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..inference.columns import Floats, Indices

MAX_WHOLE_GROUP_ROWS = 250
"""A group's first rows, up to this many, are drawn together. Any more are drawn singly."""
_GROUP_BUCKET_COUNT = 2**22
_MIN_STRATUM_ROWS = 20
"""With this many rows expected, the chance that a stratum gets none is negligible."""


class RowSample(NamedTuple):
    """The rows that were drawn from a table.

    Attributes
    ----------
    weights : pandas.Series
        By row number, in ascending order: how many rows of the table each stands for.
    table_row_count : int
        The number of rows that they were drawn from.
    """

    weights: pd.Series[float]
    table_row_count: int


class _Candidates(NamedTuple):
    """Rows that were in the sample when they arrived. Each array has the shape (row_count,)."""

    row_numbers: Indices
    stratum_indices: Indices
    keys: Floats
    weights: Floats


class StratifiedSampler:
    """Draws about `size` rows uniformly, and up to half as many again from the rare strata.

    Each row gets a random key from 0 to 1, and is drawn if that is below the probability of its
    stratum. The probabilities only fall as rows arrive, so a row that is rejected never returns,
    and neither the order of the rows nor the size of the blocks favours any.

    Examples
    --------
    >>> sampler = StratifiedSampler(1000, seed=0)
    >>> sampler.add_block(pd.RangeIndex(100_000), (np.arange(100_000) < 30).astype(int))
    >>> weights = sampler.get_sample().weights
    >>> float(weights.loc[:29].sum()), round(weights.sum())
    (30.0, 100000)
    """

    def __init__(self, size: int, seed: int) -> None:
        self._size = size
        self._rng = np.random.default_rng(seed)
        self._row_counts = np.zeros(0)
        self._weight_sums = np.zeros(0)
        self._probabilities = np.zeros(0)
        no_indices = np.zeros(0, np.int64)
        self._blocks = [_Candidates(no_indices, no_indices, np.zeros(0), np.zeros(0))]
        self._group_buckets: tuple[Floats, Indices] | None = None

    def add_block(
        self,
        row_numbers: pd.Index,
        strata: Indices,
        weights: Floats | None = None,
        groups: pd.Series | None = None,
    ) -> None:
        """Offer the next rows of the table.

        Parameters
        ----------
        row_numbers : pandas.Index of shape (row_count,)
        strata : ndarray of shape (row_count,)
            The index of each row's stratum, from 0.
        weights : ndarray of shape (row_count,), optional
            The rows' own positive weights, whose sum in each stratum the sample is to reproduce.
        groups : pandas.Series of shape (row_count,), optional
            Rows with equal values are drawn together.
        """
        row_counts = np.bincount(strata, minlength=len(self._row_counts))
        weight_sums = (
            row_counts if weights is None else np.bincount(strata, weights, len(row_counts))
        )
        padding = 0, len(row_counts) - len(self._row_counts)
        self._row_counts = np.pad(self._row_counts, padding) + row_counts
        self._weight_sums = np.pad(self._weight_sums, padding) + weight_sums
        uniform_probability = self._size / max(self._row_counts.sum(), 1)
        rare_probabilities = self._compute_stratum_size() / np.maximum(self._row_counts, 1)
        self._probabilities = np.minimum(
            np.pad(self._probabilities, padding, constant_values=1),
            np.maximum(uniform_probability, rare_probabilities),
        )

        keys = self._rng.random(len(strata))
        if groups is not None:
            keys = self._share_keys(keys, groups)
        drawn = np.flatnonzero(keys < self._probabilities.take(strata))
        drawn_weights = np.ones(len(drawn)) if weights is None else weights[drawn]
        drawn_numbers = row_numbers.take(drawn).to_numpy()
        self._blocks.append(_Candidates(drawn_numbers, strata[drawn], keys[drawn], drawn_weights))
        if sum(len(block.keys) for block in self._blocks[1:]) > self._size:
            self._blocks = [self._collect_candidates()]

    def get_sample(self) -> RowSample:
        """Return the rows drawn so far, weighted so that each stratum has its true total."""
        row_numbers, stratum_indices, _, weights = self._collect_candidates()
        drawn_sums = np.bincount(stratum_indices, weights)[stratum_indices]
        factors = self._weight_sums[stratum_indices] / drawn_sums
        return RowSample(pd.Series(factors, row_numbers), int(self._row_counts.sum()))

    def _collect_candidates(self) -> _Candidates:
        """Return the rows of all blocks whose keys are below the current probabilities."""
        rows = _Candidates(*map(np.concatenate, zip(*self._blocks, strict=True)))
        is_kept = rows.keys < self._probabilities.take(rows.stratum_indices)
        return _Candidates._make(array[is_kept] for array in rows)

    def _compute_stratum_size(self) -> float:
        """Return the rows that each stratum gets at least, if it has them.

        The strata share half of `size` equally, and the smaller ones pass on what they cannot use.
        """
        counts = np.sort(self._row_counts)
        shares = (self._size / 2 - (counts.cumsum() - counts)) / np.arange(len(counts), 0, -1)
        return float(max(min(shares.max(initial=0), self._size / 4), _MIN_STRATUM_ROWS))

    def _share_keys(self, keys: Floats, groups: pd.Series) -> Floats:
        """Return `keys`, with one key for the first `MAX_WHOLE_GROUP_ROWS` rows of each group.

        Groups are hashed into a fixed number of buckets. Every key is still uniform, so groups that
        share a bucket bias nothing.
        """
        if self._group_buckets is None:
            row_counts = np.zeros(_GROUP_BUCKET_COUNT, np.int64)
            self._group_buckets = self._rng.random(_GROUP_BUCKET_COUNT), row_counts
        bucket_keys, row_counts = self._group_buckets
        if groups.dtype.kind in "iu":  # A block with a missing value has floats instead.
            groups = groups.astype(float)
        hashes = pd.util.hash_pandas_object(groups, index=False) % _GROUP_BUCKET_COUNT
        buckets = hashes.to_numpy(np.int64)
        ranks = row_counts[buckets] + hashes.groupby(buckets, sort=False).cumcount().to_numpy()
        np.add.at(row_counts, buckets, 1)
        return np.where(ranks < MAX_WHOLE_GROUP_ROWS, bucket_keys[buckets], keys)
