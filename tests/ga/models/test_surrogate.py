"""The Gaussian process, and the search that it guides on a small budget."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from searches import assert_same_result
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from evolvent import ga
from evolvent.ga.models.gaussian_process import GaussianProcess

FEATURES = np.random.default_rng(0).random((15, 3))
TARGETS = np.sin(5 * FEATURES).sum(axis=1)
HYPERPARAMETERS = np.log([0.3, 0.8, 2.0, 1.5, 0.01])
SPACE = ga.Mixed(
    rate=ga.Reals(1e-6, 1, log=True), size=ga.Integers(1, 1000, log=True), kind=ga.Categories("pqr")
)


def compute_cost(genes):
    rate_error = np.log10(genes["rate"] / 1e-4)
    size_error = np.log10(genes["size"] / 30)
    return rate_error**2 + size_error**2 + (genes["kind"] != "q")


def test_posterior_matches_scikit_learn():
    kernel = 1.5 * Matern([0.3, 0.8, 2.0], nu=2.5)
    reference = GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None).fit(FEATURES, TARGETS)
    points = np.random.default_rng(1).random((9, 3))
    actual = GaussianProcess(FEATURES, TARGETS, HYPERPARAMETERS).predict(points)
    np.testing.assert_allclose(actual, reference.predict(points, return_std=True))


def test_likelihood_gradient_matches_finite_differences():
    def compute_loss(hyperparameters):
        return GaussianProcess(FEATURES, TARGETS, hyperparameters).compute_loss()

    expected = approx_fprime(HYPERPARAMETERS, lambda point: compute_loss(point)[0])
    np.testing.assert_allclose(compute_loss(HYPERPARAMETERS)[1], expected, rtol=1e-4, atol=1e-5)


def test_default_surrogate_beats_plain_search():
    surrogate_costs, plain_costs = (
        [ga.minimize(compute_cost, SPACE, evaluations=40, seed=s, **o).fitness for s in range(3)]
        for o in ({}, {"model": None})
    )
    assert np.median(surrogate_costs) < np.median(plain_costs) / 3


def test_resumed_surrogate_matches_unbroken_run(tmp_path):
    for budget in 17, 24:
        options = {"evaluations": budget, "seed": 0}
        result = ga.minimize(compute_cost, SPACE, checkpoint=tmp_path / "run.npz", **options)
    assert_same_result(result, ga.minimize(compute_cost, SPACE, **options))


def test_surrogate_with_invalid_fitness_and_exhausted_space():
    result = ga.maximize(lambda x: x or np.nan, ga.Integers(0, 13), evaluations=50, seed=0)
    assert (result.best, result.evaluations, result.stopped_by) == (13, 14 + 2, "exhausted")


def test_surrogate_under_detected_noise():
    noise = np.random.default_rng(0)
    with pytest.warns(ga.NoisyFitnessWarning):
        result = ga.minimize(
            lambda x: (x - 2) ** 2 + noise.normal(0, 0.1), ga.Reals(-9, 9), evaluations=50, seed=0
        )
    assert result.evaluations == 50
    assert abs(result.best - 2) < 0.5


def test_surrogate_with_concurrent_jobs():
    search = ga.Search(SPACE, "minimize", evaluations=40, seed=0)
    while not search.done:
        genomes = search.ask(7)
        search.tell(list(map(compute_cost, genomes)))
    assert search.result.evaluations == 40
    assert search.result.fitness < 0.5


def test_surrogate_limits():
    with pytest.raises(ValueError, match="at most 500 genes"):
        ga.maximize(sum, ga.Bits(501), model=ga.Surrogate())
    with pytest.raises(ValueError, match="not on permutations"):
        ga.maximize(len, ga.Mixed(order=ga.Permutations(5)), model=ga.Surrogate())
    with pytest.raises(ValueError, match="batch_size must be at most 100"):
        ga.Surrogate(101)
