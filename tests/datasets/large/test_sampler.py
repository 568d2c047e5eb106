import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolvent.datasets.large.sampler import MAX_WHOLE_GROUP_ROWS, StratifiedSampler
from evolvent.datasets.large.training_sample import draw_training_sample
from evolvent.datasets.reader.table_reader import TableReader


def draw_weights(strata, size, block_size, seed=0, weights=None, groups=None):
    sampler = StratifiedSampler(size, seed)
    for start in range(0, len(strata), block_size):
        block = slice(start, start + block_size)
        sampler.add_block(
            pd.RangeIndex(len(strata))[block],
            strata[block],
            None if weights is None else weights[block],
            None if groups is None else pd.Series(groups[block]),
        )
    return sampler.get_sample().weights


@settings(max_examples=20)
@given(st.lists(st.integers(0, 4000), min_size=1, max_size=6), st.integers(500, 9000))
def test_stratum_totals_and_sample_size(stratum_sizes, block_size):
    strata = np.repeat(np.arange(len(stratum_sizes)), stratum_sizes)
    weights = np.random.default_rng(0).exponential(size=len(strata))
    factors = draw_weights(strata, 400, block_size, weights=weights)
    rows = factors.index.to_numpy()
    totals = np.bincount(strata[rows], factors * weights[rows], len(stratum_sizes))
    assert totals == pytest.approx(np.bincount(strata, weights, len(stratum_sizes)))
    assert 0.8 * min(400, len(strata)) <= len(rows) <= 700


def test_complete_rare_stratum():
    strata = (np.arange(50_000) % 1000 == 7).astype(int)
    weights = draw_weights(strata, 1000, 4096)
    assert weights.loc[np.flatnonzero(strata)].tolist() == [1] * 50


def test_uniformity_over_sorted_table():
    strata = np.repeat([0, 1, 2], [30_000, 9000, 1000])
    counts = np.zeros(40)
    for seed in range(40):
        weights = draw_weights(strata, 1000, 3000, seed)
        counts += np.bincount(weights.index // 1000, weights, 40) / 40
    assert counts == pytest.approx(1000, rel=0.12)  # That is four standard errors.


def test_whole_small_groups_beside_one_large_group():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.append(np.arange(1, 3001).repeat(10), [0] * 30_000))
    weights = draw_weights(np.zeros(len(groups), int), 6000, 7000, groups=groups)
    large_count, *small_counts = np.bincount(groups[weights.index])
    assert set(small_counts) == {0, 10}
    assert large_count == pytest.approx(3000, abs=MAX_WHOLE_GROUP_ROWS + 200)


def test_continuous_target_among_zeros():
    values = np.where(np.arange(100_000) % 50, 0, np.random.default_rng(0).random(100_000))
    file = io.BytesIO(pd.DataFrame({"x": 1, "y": values}).to_parquet())
    weights = draw_training_sample(TableReader(file, target="y"), None, 8000, 0).weights
    is_nonzero = values[weights.index - 1] > 0
    assert weights[is_nonzero].tolist() == [1] * 2000
    assert weights.sum() == pytest.approx(100_000)
