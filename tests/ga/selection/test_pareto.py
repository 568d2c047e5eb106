"""Compare the kernel with a direct implementation of NSGA-II's definitions."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from evolvent.ga.selection.pareto import compute_front_indices, compute_rank_and_crowding

SHAPES = st.tuples(st.integers(1, 30), st.integers(2, 5))
VALUES = st.sampled_from([0.0, 1.0, 2.0, 3.0, 1e308, -1e308, np.inf])


def compute_reference_fronts(scores):
    def is_dominant(a, b):
        return (scores[a] >= scores[b]).all() and ((scores[a] > scores[b]).any() or a > b)

    ranks = np.zeros(len(scores), int)
    remaining = set(range(len(scores)))
    while remaining := {b for b in remaining if any(is_dominant(a, b) for a in remaining)}:
        ranks[list(remaining)] += 1
    return ranks


def compute_reference_crowding(scores, ranges):
    distances = np.zeros(len(scores))
    for column, value_range in zip(scores.T, ranges, strict=True):
        order = column.argsort()
        distances[order[1:-1]] += (column[order[2:]] - column[order[:-2]]) / value_range
        distances[order[[0, -1]]] = np.inf
    return distances


@settings(max_examples=60, derandomize=True, deadline=None)
@given(arrays(float, SHAPES, elements=VALUES, fill=st.nothing()), st.integers(1, 30))
def test_fronts_match_reference(scores, survivor_count):
    expected = compute_reference_fronts(scores).tolist()
    assert (
        compute_front_indices(scores).tolist()
        == (-np.floor(compute_rank_and_crowding(scores, survivor_count))).tolist()
        == expected
    )


def test_iterative_pruning_matches_reference():
    for objectives in 2, 3:
        scores = np.random.default_rng(objectives).dirichlet([1] * objectives, 40)
        survivors = list(range(40))
        ranges = np.ptp(scores, axis=0)
        while len(survivors) > 15:
            survivors.pop(compute_reference_crowding(scores[survivors], ranges).argmin())
        values = compute_rank_and_crowding(scores, survivor_count=15)
        assert sorted(values.argsort()[-15:]) == survivors
        crowding = compute_reference_crowding(scores[survivors], ranges)
        assert (values[survivors].argsort(stable=True) == crowding.argsort(stable=True)).all()
