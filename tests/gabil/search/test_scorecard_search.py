"""The components of the scorecard search, against brute-force references."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, minimize
from scipy.special import log_softmax

from evolvent.datasets.construction import make_dataset
from evolvent.estimators.losses import choose_loss
from evolvent.gabil import Encoding
from evolvent.gabil.rules.conditions import CategoricalCondition
from evolvent.gabil.rules.terms import Term
from evolvent.gabil.search.scorecards.finishing.rounding import UnroundedFit, round_to_integers
from evolvent.gabil.search.scorecards.genome import OUTPUT_INDEX, TERM_KIND, ScorecardEncoding
from evolvent.gabil.search.scorecards.objective import DesignMatrix, Objective
from evolvent.gabil.search.scorecards.stepwise import SizeLimits, build_tableau, select_terms
from evolvent.gabil.search.scorecards.terms import TERM_INFO

ROW_COUNT = 60
SEEDS = st.integers(0, 10**6)


def make_problem(seed, class_count):
    """Return a random design, its reference loss, and coefficients. 0 classes is regression."""
    rng = np.random.default_rng(seed)
    y = np.arange(ROW_COUNT) % class_count if class_count else rng.normal(size=ROW_COUNT)
    X = rng.random((ROW_COUNT, 2))
    data = make_dataset(X, y, rng.uniform(1, 2, ROW_COUNT), is_regression=not class_count)
    objective = Objective.for_search(choose_loss(data, positive=1), data)
    outputs = np.arange(objective.output_count)
    weights = data.weights / data.observation_weight
    columns = np.vstack([np.ones((len(outputs), ROW_COUNT)), rng.random((4, ROW_COUNT)) < 0.4])
    output_indices = np.append(outputs, rng.integers(len(outputs), size=4))

    def compute_pseudo_huber(values, scale):
        return scale**2 * (np.sqrt(1 + (values / scale) ** 2) - 1)

    def compute_reference_loss(coefficients):
        raw_prediction = (coefficients * (output_indices == outputs[:, np.newaxis])) @ columns
        prior = compute_pseudo_huber(coefficients[len(outputs) :], objective.settings.prior_scale)
        prior_loss = objective.prior_precision * prior.sum()
        if class_count == 2:
            raw_prediction = np.vstack([np.zeros(ROW_COUNT), raw_prediction])
        if class_count:
            log_probabilities = log_softmax(raw_prediction, axis=0)[y, np.arange(ROW_COUNT)]
            return prior_loss - weights @ log_probabilities
        residuals = (y - objective.target.offset) / objective.target.scale - raw_prediction[0]
        errors = 2 * compute_pseudo_huber(residuals, objective.loss.delta)
        variance = np.average(errors, weights=weights) + objective.loss.min_variance
        return prior_loss + weights.sum() / 2 * np.log(variance)

    design = DesignMatrix(objective, columns.astype(np.float32), output_indices)
    return design, compute_reference_loss, rng.normal(0, 0.5, len(columns))


@given(SEEDS, st.sampled_from([0, 2, 3]))
def test_loss_gradient_and_minimum(seed, class_count):
    design, compute_reference_loss, coefficients = make_problem(seed, class_count)
    derivatives = design.compute_loss(coefficients)
    assert derivatives.loss == pytest.approx(compute_reference_loss(coefficients), abs=1e-3)
    gradient = design.compute_gradient(coefficients, derivatives)
    assert gradient == pytest.approx(approx_fprime(coefficients, compute_reference_loss), abs=0.01)
    _, minimum = design.fit_coefficients(coefficients)
    expected_minimum = minimize(compute_reference_loss, coefficients).fun
    assert minimum.loss == pytest.approx(expected_minimum, abs=0.1)


@given(SEEDS, st.sampled_from([2, 3]))
def test_log_loss_hessian(seed, class_count):
    design, compute_reference_loss, coefficients = make_problem(seed, class_count)
    coefficients[design.objective.output_count :] = 0

    def compute_reference_gradient(point):
        return approx_fprime(point, compute_reference_loss, 1e-4)

    expected = approx_fprime(coefficients, compute_reference_gradient, 1e-4)
    hessian = design.compute_hessian(coefficients, design.compute_loss(coefficients))
    assert hessian == pytest.approx(expected, abs=0.01)


@given(SEEDS, st.integers(0, 7))
def test_stepwise_selection_local_optimality(seed, max_conditions):
    rng = np.random.default_rng(seed)
    columns = np.vstack([np.ones(40), rng.normal(size=(6, 40)) + rng.normal(size=40)])
    hessian = columns @ columns.T
    gradient = -columns @ rng.normal(0, 3, 40)
    term_info = np.zeros(6, TERM_INFO)
    term_info["condition_count"] = 1
    term_info["penalty"] = rng.uniform(0.5, 3, 6)
    term_info["rule_index"] = range(6)

    def fit_subset(term_mask):
        column_mask = np.append(True, term_mask)
        solution = np.linalg.solve(hessian[column_mask][:, column_mask], -gradient[column_mask])
        cost = term_info["penalty"][term_mask].sum() + solution @ gradient[column_mask] / 2
        return cost, solution

    tableau = build_tableau(hessian, gradient, np.zeros(7))
    limits = SizeLimits(max_conditions, rules=9)
    is_selected, coefficients = select_terms(
        tableau, term_info, rng.random(6) < 0.5, np.ones(6), limits, max_moves=99
    )
    cost, expected_coefficients = fit_subset(is_selected)
    assert is_selected.sum() <= max_conditions
    assert coefficients[np.append(True, is_selected)] == pytest.approx(expected_coefficients)
    for other in map(np.array, itertools.product([False, True], repeat=6)):
        is_neighbor = max((other > is_selected).sum(), (other < is_selected).sum()) == 1
        if is_neighbor and other.sum() <= max_conditions:
            assert fit_subset(other)[0] > cost - 0.11


@pytest.mark.parametrize("output_count", [1, 3, 4])
def test_term_packing_round_trip(output_count):
    fields = Encoding.of({"a": "TF", "b": "TF"}, "FT").fields
    encoding = ScorecardEncoding(fields, range(output_count))
    pairs = list(itertools.product(range(3), range(output_count)))
    terms = np.tile(encoding.full_masks, (len(pairs), 1))
    terms[:, [TERM_KIND, OUTPUT_INDEX]] = pairs
    assert not (terms & ~encoding.full_masks).any()
    rules = encoding.pack_terms(terms)
    assert rules[:, OUTPUT_INDEX].tolist() == list(range(len(pairs)))  # The classes of release 0.2.
    assert np.array_equal(encoding.unpack_terms(rules), terms)


def test_rounding_error_compensation():
    """Two nearly collinear terms of 1.4 points become 1 and 2, not 1 and 1."""
    rng = np.random.default_rng(0)
    first = rng.random(1000) < 0.5
    second = first ^ (rng.random(1000) < 0.01)
    columns = np.array([np.ones(1000), first, second])
    terms = [Term((CategoricalCondition(name, ("true",)),), 0) for name in "ab"]
    coefficients = np.array([0, 1.4, 1.4]) * np.log(2)
    hessian = columns @ columns.T / 100
    fit = UnroundedFit(terms, coefficients, hessian, np.ones(2), np.zeros(2), sample_size=40)
    rounded = round_to_integers(fit)
    assert rounded.pdo == 1
    assert [term.points for term in rounded.terms] == [1, 2]
    assert rounded.intercept == (-0.1,)


@pytest.mark.parametrize("margin", [6, 12, 18])
@pytest.mark.parametrize("seed", range(3))
def test_softmax_hessian_definiteness_near_certainty(seed, margin):
    """The Hessian p - p² of a class with p near 1 is below the float32 error of either part."""
    rng = np.random.default_rng(seed)
    row_count = 20_000
    y = np.where(rng.random(row_count) < 0.9, 0, rng.integers(1, 5, row_count))
    data = make_dataset(rng.random((row_count, 1)), y)
    objective = Objective.for_final_fit(choose_loss(data, positive=None), data)
    indicators = y == np.arange(1, 5)[:, np.newaxis]
    columns = np.vstack([np.ones((5, row_count)), indicators]).astype(np.float32)
    design = DesignMatrix(objective, columns, np.array([*range(5), *range(1, 5)]))
    coefficients = margin * np.array([1.0, 0, 0, 0, 0, 2, 2, 2, 2]) + rng.normal(0, 0.3, 9)
    hessian = design.compute_hessian(coefficients, design.compute_loss(coefficients))
    min_precision = design.compute_prior_precisions(coefficients).min()
    assert np.linalg.eigvalsh(hessian).min() > 0.99 * min_precision
