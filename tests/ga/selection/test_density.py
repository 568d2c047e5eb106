"""Density by direction, for four or more objectives."""

import numpy as np
import pytest

from evolvent import ga
from evolvent.ga.selection.density import compute_sparsity


def list_removals(scores, survivor_count):
    """Remove the most crowded row repeatedly, recomputing every distance each time."""
    gaps = (scores.max(axis=0) - scores) / np.ptp(scores, axis=0)
    directions = gaps / gaps.sum(axis=1, keepdims=True)
    norms = np.linalg.norm(gaps, axis=1)
    distances = np.linalg.norm(directions[:, None] - directions, axis=2) * norms / norms[:, None]
    np.fill_diagonal(distances, np.inf)
    removals = []
    while len(removals) < len(scores) - survivor_count:
        removals.append(distances.min(axis=1).argmin())
        distances[removals[-1]] = np.inf
        distances[:, removals[-1]] = np.inf
    return removals


@pytest.mark.parametrize("survivor_count", [1, 12, 30])
def test_removal_order_matches_reference(survivor_count):
    scores = np.random.default_rng(0).dirichlet(np.ones(6), 30) * np.logspace(0, 5, 6)
    values = compute_sparsity(scores, survivor_count)
    assert values.argsort()[: 30 - survivor_count].tolist() == list_removals(scores, survivor_count)
    assert (values >= 0.5).sum() == survivor_count


@pytest.mark.parametrize("value", [0, 1e308, np.inf, -np.inf])
def test_duplicate_rows_and_extreme_scores(value):
    scores = np.vstack([np.eye(4), np.eye(4), np.full((2, 4), value)])
    values = compute_sparsity(scores, 3)
    assert np.isfinite(values).all()
    assert (values >= 0.5).sum() == 3


def test_outlier_does_not_change_survivors():
    scores = -np.random.default_rng(0).dirichlet(np.ones(5), 40)
    scores = np.vstack([scores, -np.eye(5)])
    with_outlier = np.vstack([scores, [-1000, 0, 0, 0, 0]])
    is_survivor = compute_sparsity(with_outlier, 20) == 0.5
    assert is_survivor.tolist() == [*(compute_sparsity(scores, 20) == 0.5), False]


def test_convergence_with_eight_objectives():
    def compute_costs(x):  # The Pareto front is on the unit sphere.
        directions = x[:, :8] + 1e-9
        radii = 1 + ((x[:, 8:] - 0.5) ** 2).sum(axis=1, keepdims=True)
        return radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)

    options = {"objectives": 8, "vectorized": True, "generations": 100, "seed": 0}
    front = ga.minimize(compute_costs, ga.Reals(0, 1, 18), **options).front_fitnesses
    assert np.median(np.linalg.norm(front, axis=1)) < 1.1  # Random genomes have 1.8.
    assert front.max(axis=0).min() > 0.5
