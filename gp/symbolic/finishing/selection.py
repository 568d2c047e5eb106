"""Post-process the best formulas of each size, and select one by minimum description length."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evolvent.ga.genomes import Floats

from ...program import Program
from ..formula.simplify import Simplifier
from ..formula.symbols import build_program, count_variables, evaluate
from ..search.description_length import PenaltyTable, compute_readability_penalty
from ..search.hyperparameters import HYPERPARAMETERS
from ..search.linearization import EXACT_FIT_ERROR, LinearizedFit
from ..search.losses import LossName, compute_absolute_loss_weights, compute_winsorized_error
from ..search.regression_data import RegressionData
from .clipping import Clipper
from .ridge import fit_ridge_formula
from .rounding import ConstantRounder

_IRLS_SMOOTHING_SCHEDULE = np.geomspace(0.3, 0.01, 12)
_MIN_LEAVE_ONE_OUT_CAP = 3
"""The leave-one-out error is capped, but never below this multiple of the training error."""
_MAX_ROUGH_FIT_ERROR = 0.25
_MAX_NODES_PER_ROW = 0.7
"""A longer formula could fit pure noise closely."""
_MAX_REWRITE_ERROR = 1e-10
_MAX_REWRITE_GAIN = 2
"""An equivalent form has about the same error, so its cost can hardly be lower by more."""
_MAX_FRONT_ERROR_RATIO = 0.995
"""The error of a member of the front, relative to that of the next shorter member."""


class Candidate(NamedTuple):
    """A post-processed formula.

    Attributes
    ----------
    program : Program
    error : float
        The training loss, as a fraction of the best constant's.
    cost : float
        The logarithm of the estimated error on new rows, plus the penalties. Lower is better.
    """

    program: Program
    error: float
    cost: float


class FitResult(NamedTuple):
    """The formulas from the shortest to the longest, and the index of the selected one."""

    front: list[Candidate]
    selected_index: int


def select_formulas(
    programs: Sequence[tuple[Program, float]],
    data: RegressionData,
    simplifier: Simplifier,
    max_size: int,
    loss: LossName,
) -> FitResult:
    """Return the front of the post-processed `programs`, and the best of them.

    Parameters
    ----------
    programs : sequence of (Program, float)
        Simplified formulas, the best first, each with its instability penalty. A constant and a
        ridge regression compete with them.
    data : RegressionData
        The rows in their original units, without outliers.
    simplifier : Simplifier
    max_size : int
        The maximum number of nodes in a result.
    loss : {"auto", "robust", "squared", "absolute", "relative"}
    """
    best_program, _ = programs[0]
    y_pred = evaluate(best_program, data.X)
    discounted = _discount_heavy_tails(data, y_pred)
    # An accurate formula has small penalties, so a term could pay for itself on a few rows.
    is_accurate = data.compute_error(y_pred) < HYPERPARAMETERS.full_penalty_error
    winsorizes = is_accurate and loss != "squared"
    postprocessor = _Postprocessor(discounted, simplifier, max_size, loss, winsorizes)
    constant = simplifier.make_constant_program(data.y_mean)
    programs = list(dict.fromkeys([(constant, 0.0), *programs]))
    results = [postprocessor.process(program, penalty) for program, penalty in programs]
    candidates = [candidate for candidate, _ in results]
    ranking = np.argsort([candidate.cost for candidate in candidates], kind="stable")
    max_cost = candidates[ranking[0]].cost + _MAX_REWRITE_GAIN
    for index in ranking[: HYPERPARAMETERS.rewrite_count]:
        if candidates[index].cost > max_cost:
            break
        _, unrounded = results[index]
        _, penalty = programs[index]
        for form in postprocessor.list_equivalent_forms(unrounded):
            alternative, _ = postprocessor.process(form, penalty)
            if alternative.cost < candidates[index].cost:
                candidates[index] = alternative
    best = _select_candidate(candidates, data)
    if best.error > HYPERPARAMETERS.close_fit_error and loss != "absolute":
        ridge = postprocessor.fit_ridge()
        if ridge.cost < min(candidate.cost for candidate in candidates):
            candidates.append(ridge)
            best = _select_candidate(candidates, data)
    return _build_front(best, candidates)


def _discount_heavy_tails(data: RegressionData, y_pred: Floats) -> RegressionData:
    """Return `data` with a smaller sample size if the residuals of `y_pred` have heavy tails.

    The variance of the log error is (kurtosis - 1)/n, where the penalties assume 2/n.
    """
    losses = data.compute_losses(y_pred)
    kurtosis = np.nan_to_num(np.mean(np.square(losses / losses.mean())))
    factor = np.clip((kurtosis - 1) / 2, 1, HYPERPARAMETERS.max_heavy_tail_factor)
    return replace(data, effective_sample_size=data.effective_sample_size / factor)


def _select_candidate(candidates: list[Candidate], data: RegressionData) -> Candidate:
    """Return the candidate with the lowest cost, but no constant in place of a far better fit.

    If a few rows dominate the error, even the true formula has a poor leave-one-out error.
    """
    ranked = sorted(candidates, key=lambda candidate: candidate.cost)
    if count_variables(ranked[0].program):
        return ranked[0]
    # On a wide range, the best constant is about 0, which is of no use.
    max_error = _MAX_ROUGH_FIT_ERROR if data.has_wide_range else HYPERPARAMETERS.close_fit_error
    max_size = _MAX_NODES_PER_ROW * data.effective_sample_size
    better = (
        candidate
        for candidate in ranked
        if candidate.error < max_error
        and len(candidate.program) <= max_size
        and candidate.cost < math.inf
    )
    return next(better, ranked[0])


def _build_front(selected: Candidate, candidates: list[Candidate]) -> FitResult:
    """Return a front of `selected`, and of each candidate that clearly beats all shorter ones."""
    front: list[Candidate] = []
    selected_size = len(selected.program)
    for candidate in sorted(candidates, key=lambda item: (len(item.program), item.error)):
        size = len(candidate.program)
        # A formula that dominates the selected one was rejected for its penalties, so omit it.
        is_rejected = size == selected_size or (
            size < selected_size and candidate.error <= selected.error
        )
        max_error = math.inf
        if front:
            max_error = front[-1].error * _MAX_FRONT_ERROR_RATIO - EXACT_FIT_ERROR
        if candidate is selected or (candidate.error < max_error and not is_rejected):
            front.append(candidate)
    return FitResult(front, front.index(selected))


class _Postprocessor:
    """Fits constants to a subsample of `data`, and measures errors on all of it."""

    def __init__(
        self,
        data: RegressionData,
        simplifier: Simplifier,
        max_size: int,
        loss: LossName,
        winsorizes: bool,
    ) -> None:
        self._winsorizes = winsorizes
        self._data = data
        self._simplifier = simplifier
        self._max_size = max_size
        self._loss = loss
        self._subsample = data.subsample(HYPERPARAMETERS.max_refit_rows)
        self._penalties = PenaltyTable(simplifier.grammar.symbols, self._subsample)
        self._rounder = ConstantRounder(simplifier, self._penalties.penalty_per_nat)
        self._clipper = Clipper(data)

    def process(self, program: Program, instability_penalty: float) -> tuple[Candidate, Program]:
        """Return the final form of `program`, and its form before rounding and clipping."""
        fit = self._rounder.snap_constants(self._refit(program))
        rounded = self._round(fit)
        clipped = rounded
        if not fit.is_exact:
            clipped = self._clipper.add_bounds(rounded, _can_extrapolate(fit, instability_penalty))

        y_pred = evaluate(clipped, self._data.X)
        is_valid = len(clipped) <= self._max_size and np.isfinite(clipped.nodes["value"]).all()
        error = self._data.compute_error(y_pred) if is_valid else math.inf
        variance = error
        if self._loss == "absolute" and error < math.inf:
            error = self._data.compute_absolute_error(y_pred)
            variance = error**2  # For Laplace noise, this determines the description length.
        elif self._winsorizes and error < math.inf:
            variance = compute_winsorized_error(self._data, y_pred)

        expected_error = EXACT_FIT_ERROR
        if not (fit.is_exact and error < 1e-12):
            # One dominant row must not make an accurate formula seem worse than a constant.
            max_variance = max(variance**0.25, _MIN_LEAVE_ONE_OUT_CAP * variance)
            expected_error += min(variance * fit.estimate_leave_one_out_ratio(), max_variance)
        complexity_penalty = self._penalties.compute_formula_penalty(rounded, error)
        complexity_penalty += compute_readability_penalty(rounded, error)
        # The search rejects such hinges, but the refit can move a threshold. A guess may have one.
        is_unsupported = not fit.is_exact and _has_unsupported_hinge(rounded, self._data.X)
        if is_unsupported and not _has_unsupported_hinge(program, self._data.X):
            instability_penalty = math.inf
        cost = math.log(expected_error) + complexity_penalty + instability_penalty
        return Candidate(clipped, error, cost), fit.program

    def list_equivalent_forms(self, program: Program) -> list[Program]:
        """Return the alternative forms of `program` that have the same values on the data."""
        X = self._subsample.X
        predictions = replace(self._subsample, y=evaluate(program, X))
        return [
            form
            for form in sorted(self._simplifier.list_alternative_forms(program), key=str)
            if len(form) <= 2 * self._max_size
            and predictions.compute_error(evaluate(form, X)) < _MAX_REWRITE_ERROR
        ]

    def fit_ridge(self) -> Candidate:
        """Return the best ridge regression. A refit would undo its shrinkage, so there is none."""
        # A term has four nodes. The intercept and two bounds take five.
        max_terms = max(self._max_size - 5, 0) // 4
        text, cost = fit_ridge_formula(self._subsample, self._penalties.penalty_per_nat, max_terms)
        program = self._simplifier(build_program(text.split(), self._simplifier.grammar))
        rounded = self._round(LinearizedFit.from_data(program, self._subsample))
        clipped = self._clipper.add_bounds(rounded, can_extrapolate=False)
        error = self._data.compute_error(evaluate(clipped, self._data.X))
        cost += compute_readability_penalty(rounded, error)
        return Candidate(clipped, error, cost if error < math.inf else math.inf)

    def _round(self, fit: LinearizedFit) -> Program:
        """Return the program of `fit` with rounded constants, and any that its units require."""
        rounded = self._rounder.round_constants(fit)
        return self._data.units.make_consistent(rounded) if self._data.units else rounded

    def _refit(self, program: Program) -> LinearizedFit:
        """Return `program` with its constants fitted to the loss in float64."""
        data = self._subsample
        fit = LinearizedFit.from_data(program, data, freeze_round_constants=False).refit()
        if self._loss == "absolute":
            for smoothing in _IRLS_SMOOTHING_SCHEDULE:
                if not fit.error < np.inf:
                    break
                y_pred = evaluate(fit.program, data.X)
                weighted = data.reweight(compute_absolute_loss_weights(data, y_pred, smoothing))
                fit = LinearizedFit.from_data(fit.program, weighted, freeze_round_constants=False)
                fit = fit.refit()
        return fit


def _has_unsupported_hinge(program: Program, X: Floats) -> bool:
    """Return whether a `min` or `max` selects one argument on too few rows of `X`."""
    for node, label in enumerate(program.labels):
        if label in ("min", "max"):
            second = node + 1 + program.nodes["size"][node + 1]
            is_less = evaluate(program.subtree(node + 1), X) < evaluate(program.subtree(second), X)
            if np.bincount(is_less, minlength=2).min() < HYPERPARAMETERS.min_hinge_rows:
                return True
    return False


def _can_extrapolate(fit: LinearizedFit, instability_penalty: float) -> bool:
    """Return whether `fit` is accurate, simple and stable enough to be the true function."""
    is_simple_or_near_exact = (
        fit.error < HYPERPARAMETERS.near_exact_error
        or len(fit.free_nodes) <= HYPERPARAMETERS.max_close_fit_constants
    )
    is_stable = instability_penalty < HYPERPARAMETERS.instability_penalty / 4
    return is_simple_or_near_exact and fit.is_close and is_stable
