"""The Poisson, gamma and Cox losses and their metrics, against independent answers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import approx_fprime, minimize
from sklearn.linear_model import GammaRegressor, PoissonRegressor
from sklearn.metrics import d2_tweedie_score

from evolvent.datasets.construction import make_dataset
from evolvent.estimators.losses import REGRESSION_LOSSES, CoxLoss, PoissonLoss
from evolvent.estimators.metrics.classification import ScoringContext
from evolvent.estimators.metrics.sample import WeightedSample
from evolvent.estimators.metrics.survival import compute_concordance, estimate_kaplan_meier

ROW_COUNT = 60
# The leukaemia remission times of Freireich and others (1963), in weeks. Negative is censored.
TREATED_WEEKS = [6, 6, 6, -6, 7, -9, 10, -10, -11, 13, 16, -17, -19, -20, 22, 23, -25, -32, -32]
TREATED_WEEKS += [-34, -35]
PLACEBO_WEEKS = [1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23]


def make_problem(loss_name):
    """Return features, and a weighted dataset with an exposure or with tied durations."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROW_COUNT, 2))
    weights = rng.uniform(1, 3, ROW_COUNT)
    exposure = rng.integers(1, 6, ROW_COUNT)
    means = exposure * np.exp(X @ [0.5, -0.3])
    if loss_name == "cox":
        y = pd.DataFrame({"event": rng.random(ROW_COUNT) < 0.7, "duration": exposure})
        return X, make_dataset(X, y, weights, is_survival=True)
    y = rng.poisson(means) if loss_name == "poisson" else rng.gamma(3, means)
    data = make_dataset(X, y, weights, is_regression=True, exposure=exposure)
    return X, data.assign_loss(loss_name)


def fit_linear_model(loss, data, X):
    """Return the intercept and coefficients that minimize `loss`."""
    target = loss.encode_target(data)
    design = np.column_stack([np.ones(len(X)), X])

    def evaluate(coefficients):
        derivatives = loss.compute_gradient_hessian(target, (design @ coefficients)[np.newaxis])
        return derivatives.loss, derivatives.gradient[0] @ design

    intercept, *coefficients = minimize(evaluate, np.zeros(design.shape[1]), jac=True).x
    return intercept + target.offset, coefficients


@pytest.mark.parametrize("loss_name", ["poisson", "gamma", "cox"])
def test_gradient_against_finite_differences(loss_name):
    loss = REGRESSION_LOSSES[loss_name]
    target = loss.encode_target(make_problem(loss_name)[1])
    point = np.random.default_rng(1).normal(size=ROW_COUNT)
    expected = approx_fprime(
        point, lambda values: loss.compute_gradient_hessian(target, values[np.newaxis]).loss, 1e-6
    )
    gradient = loss.compute_gradient_hessian(target, point[np.newaxis]).gradient
    assert gradient[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("loss_name", ["poisson", "cox"])
def test_hessian_as_upper_bound(loss_name):
    loss = REGRESSION_LOSSES[loss_name]
    target = loss.encode_target(make_problem(loss_name)[1])
    point = np.random.default_rng(1).normal(size=(1, ROW_COUNT)) / 3
    exact = approx_fprime(
        point[0], lambda row: loss.compute_gradient_hessian(target, row[np.newaxis]).gradient[0]
    )
    hessian = loss.compute_gradient_hessian(target, point).hessian[0]
    assert np.linalg.eigvalsh(np.diag(hessian) - exact).min() > -1e-4
    assert np.median(exact.diagonal() / hessian) > 0.9


@pytest.mark.parametrize("loss_name", ["poisson", "gamma", "cox"])
def test_finiteness_at_extreme_raw_predictions(loss_name):
    loss = REGRESSION_LOSSES[loss_name]
    target = loss.encode_target(make_problem(loss_name)[1])
    point = 1e3 * np.random.default_rng(1).normal(size=(1, ROW_COUNT)).astype(np.float32)
    assert all(np.isfinite(part).all() for part in loss.compute_gradient_hessian(target, point)[:3])


@pytest.mark.parametrize(
    ("loss_name", "reference"), [("poisson", PoissonRegressor), ("gamma", GammaRegressor)]
)
def test_coefficients_against_scikit_learn(loss_name, reference):
    X, data = make_problem(loss_name)
    exposure = data.exposure.values
    weights = data.weights * (exposure if loss_name == "poisson" else 1)
    expected = reference(alpha=0, tol=1e-8).fit(X, data.y / exposure, weights)
    intercept, coefficients = fit_linear_model(REGRESSION_LOSSES[loss_name], data, X)
    assert intercept == pytest.approx(expected.intercept_, abs=1e-4)
    assert coefficients == pytest.approx(expected.coef_, abs=1e-4)


@pytest.mark.parametrize("dispersion", [1, 10])
def test_chance_gain_under_overdispersion(dispersion):
    """Twice the gain of an irrelevant feature is chi-squared, so its mean is 1."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(0.3 / (dispersion - 0.999), dispersion - 0.999, 4000))
    data = make_dataset(rng.random((4000, 1)), counts, is_regression=True)
    target = PoissonLoss().encode_target(data)
    _, gradient, hessian, _ = PoissonLoss().compute_gradient_hessian(target, np.zeros((1, 4000)))
    features = rng.normal(size=(500, 4000))
    statistics = (features @ gradient[0]) ** 2 / (features**2 @ hessian[0])
    assert statistics.mean() == pytest.approx(1, abs=0.2)


def test_cox_coefficient_with_ties():
    """statsmodels' PHReg gives 1.509191 with Breslow's method."""
    weeks = np.array(TREATED_WEEKS + PLACEBO_WEEKS)
    X = np.repeat([[0], [1]], 21, axis=0)
    data = make_dataset(
        X, pd.DataFrame({"event": weeks > 0, "weeks": abs(weeks)}), is_survival=True
    )
    assert fit_linear_model(CoxLoss(), data, X)[1] == pytest.approx([1.509191], abs=1e-4)


@pytest.mark.parametrize(("loss_name", "power"), [("poisson", 1), ("gamma", 2)])
def test_d2_against_scikit_learn(loss_name, power):
    _, data = make_problem(loss_name)
    loss = REGRESSION_LOSSES[loss_name]
    exposure = data.exposure.values
    rates = np.random.default_rng(1).uniform(0.5, 2, ROW_COUNT)
    weights = data.weights * exposure ** (2 - power)
    expected = d2_tweedie_score(data.y / exposure, rates, sample_weight=weights, power=power)
    predictions = loss.score_rows(data.y, rates, rates * exposure)
    metrics = loss.compute_metrics(WeightedSample.from_dataset(data), predictions, ScoringContext())
    assert metrics["d2"] == pytest.approx(expected)


def test_kaplan_meier_against_scipy():
    weeks = np.array(TREATED_WEEKS)
    expected = stats.ecdf(stats.CensoredData.right_censored(abs(weeks), weeks < 0)).sf
    curve = estimate_kaplan_meier(WeightedSample(weeks > 0, np.ones(21)), abs(weeks))
    times = np.arange(0, 35, 0.5)
    survival, standard_errors = curve.evaluate(times)
    assert survival == pytest.approx(expected.evaluate(times))
    lower_bounds = expected.confidence_interval(0.6826895).low.evaluate(times)
    assert survival - standard_errors == pytest.approx(lower_bounds)


ROWS = st.tuples(st.booleans(), st.integers(0, 5), st.integers(0, 20), st.integers(1, 3))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(ROWS, min_size=1, max_size=30))
def test_concordance_against_all_pairs(rows):
    concordant = 0
    comparable = 0
    for is_event, duration, score, weight in rows:
        for other_is_event, other_duration, other_score, other_weight in rows:
            if is_event and (other_duration, not other_is_event) > (duration, False):
                comparable += weight * other_weight
                concordant += weight * other_weight * (np.sign(score - other_score) + 1) / 2
    events, durations, scores, weights = np.array(rows, float).T
    actual, _ = compute_concordance(WeightedSample(events, weights), durations, scores)
    assert actual == pytest.approx(concordant / comparable if comparable else np.nan, nan_ok=True)


def test_concordance_standard_error_against_simulation():
    rng = np.random.default_rng(0)
    results = []
    for _ in range(200):
        scores = rng.integers(0, 4, 150)
        durations = rng.exponential(np.exp(-scores / 2))
        sample = WeightedSample(durations < 0.7, np.ones(150))
        results.append(compute_concordance(sample, durations.clip(max=0.7), scores))
    estimates, standard_errors = np.array(results).T
    assert standard_errors.mean() == pytest.approx(estimates.std(), rel=0.15)
