"""The losses, against numerical derivatives and scikit-learn's metrics."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, mean_squared_error

from evolvent.datasets.construction import make_dataset
from evolvent.estimators.losses import (
    BinomialLoss,
    MultinomialLoss,
    PseudoHuberLoss,
    SquaredErrorLoss,
    choose_loss,
)

ROW_COUNT = 30
STEP = 1e-4
LOG_LOSSES = [(BinomialLoss(0), 2), (BinomialLoss(1), 2), (MultinomialLoss(3), 3)]
REGRESSION_LOSSES = [(SquaredErrorLoss(), 0), (PseudoHuberLoss(delta=0.7), 0)]


def make_weighted_dataset(class_count):
    """Return a weighted dataset. 0 classes is regression."""
    rng = np.random.default_rng(0)
    y = np.arange(ROW_COUNT) % class_count if class_count else rng.normal(50, 9, ROW_COUNT)
    X = rng.random((ROW_COUNT, 2))
    return make_dataset(X, y, rng.uniform(1, 3, ROW_COUNT), is_regression=not class_count)


def make_problem(loss, class_count):
    """Return a dataset, its encoded target, and float64 raw predictions."""
    data = make_weighted_dataset(class_count)
    raw_prediction = np.random.default_rng(1).normal(size=(loss.output_count, ROW_COUNT))
    return data, loss.encode_target(data), raw_prediction


def compute_central_differences(function, point):
    """Return the derivative of `function` by each element of `point`, on the leading axes."""
    steps = STEP * np.eye(point.size).reshape(-1, *point.shape)
    slopes = np.array([(function(point + s) - function(point - s)) / (2 * STEP) for s in steps])
    return slopes.reshape(point.shape + slopes.shape[1:])


@pytest.mark.parametrize(("loss", "class_count"), LOG_LOSSES + REGRESSION_LOSSES)
def test_gradient_against_finite_differences(loss, class_count):
    _, target, raw_prediction = make_problem(loss, class_count)
    expected = compute_central_differences(
        lambda point: loss.compute_gradient_hessian(target, point).loss, raw_prediction
    )
    gradient = loss.compute_gradient_hessian(target, raw_prediction).gradient
    assert gradient == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("loss", "class_count"), LOG_LOSSES)
def test_log_loss_hessian_against_finite_differences(loss, class_count):
    _, target, raw_prediction = make_problem(loss, class_count)
    jacobian = compute_central_differences(
        lambda point: loss.compute_gradient_hessian(target, point).gradient, raw_prediction
    )
    derivatives = loss.compute_gradient_hessian(target, raw_prediction)
    assert derivatives.hessian == pytest.approx(np.einsum("kiki->ki", jacobian), abs=1e-5)
    if loss.output_count > 1:
        expected = -target.weights * derivatives.probabilities[0] * derivatives.probabilities[1]
        assert jacobian[0, :, 1].diagonal() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("loss", "class_count"), REGRESSION_LOSSES)
def test_regression_hessian_majorization(loss, class_count):
    """The Hessian is that of reweighted least squares, so its quadratic is an upper bound."""
    _, target, raw_prediction = make_problem(loss, class_count)
    value, gradient, hessian, _ = loss.compute_gradient_hessian(target, raw_prediction)
    assert raw_prediction - gradient / hessian == pytest.approx(target.y[np.newaxis])
    for step in np.random.default_rng(2).normal(size=(20, *raw_prediction.shape)):
        bound = value + (gradient * step + hessian * step**2 / 2).sum()
        assert loss.compute_gradient_hessian(target, raw_prediction + step).loss <= bound


@pytest.mark.parametrize(("loss", "class_count"), LOG_LOSSES)
def test_log_loss_against_scikit_learn(loss, class_count):
    data, target, raw_prediction = make_problem(loss, class_count)
    probabilities = loss.invert_link(raw_prediction.T)
    expected = log_loss(data.y, probabilities, sample_weight=data.weights) * target.sample_size
    assert loss.compute_gradient_hessian(target, raw_prediction).loss == pytest.approx(expected)


def test_squared_error_against_scikit_learn():
    loss = SquaredErrorLoss(min_variance=0)
    data, target, raw_prediction = make_problem(loss, 0)
    y_pred = loss.invert_link(target.offset + target.scale * raw_prediction.T)
    variance = mean_squared_error(data.y, y_pred, sample_weight=data.weights) / target.scale**2
    actual = loss.compute_gradient_hessian(target, raw_prediction).loss
    assert actual == pytest.approx(target.sample_size / 2 * np.log(variance), rel=1e-5)


def test_inverse_links():
    logits = np.array([[-800.0, 0, 2], [0.5, 1, 800]])
    assert MultinomialLoss(3).invert_link(logits) == pytest.approx(softmax(logits, axis=1))
    for positive in 0, 1:
        probabilities = BinomialLoss(positive).invert_link(logits[:, :1])
        assert probabilities[:, positive] == pytest.approx(expit(logits[:, 0]))


@pytest.mark.parametrize(("loss", "class_count"), LOG_LOSSES)
def test_log_loss_intercept(loss, class_count):
    data, target, _ = make_problem(loss, class_count)
    smoothed_counts = data.class_weight_sums / data.observation_weight + 0.5
    probabilities = loss.invert_link(loss.fit_intercept(target)[np.newaxis])[0]
    assert probabilities == pytest.approx(smoothed_counts / smoothed_counts.sum(), rel=1e-5)


def test_squared_error_intercept():
    loss = SquaredErrorLoss()
    data, target, _ = make_problem(loss, 0)
    intercept = target.offset + target.scale * loss.fit_intercept(target)[0]
    assert intercept == pytest.approx(np.average(data.y, weights=data.weights))


@pytest.mark.parametrize(("loss", "class_count"), LOG_LOSSES)
def test_log_loss_finiteness_at_extreme_logits(loss, class_count):
    _, target, raw_prediction = make_problem(loss, class_count)
    derivatives = loss.compute_gradient_hessian(target, (1e4 * raw_prediction).astype(np.float32))
    assert all(np.isfinite(part).all() for part in derivatives[:3])


@pytest.mark.parametrize(
    ("class_count", "positive", "expected"),
    [(0, None, SquaredErrorLoss()), (2, 0, BinomialLoss(0)), (3, None, MultinomialLoss(3))],
)
def test_loss_choice(class_count, positive, expected):
    assert choose_loss(make_weighted_dataset(class_count), positive) == expected
