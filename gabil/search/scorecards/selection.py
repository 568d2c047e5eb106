"""Fit a set of terms, and select the best subset of it and of some candidates."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolvent.estimators.losses import LossDerivatives
from evolvent.ga.genomes import Floats

from ...genome.encoding import Words
from .genome import OUTPUT_INDEX, TERM_KIND
from .objective import DesignMatrix, Objective
from .stepwise import SizeLimits, build_tableau, select_terms
from .terms import TERM_INFO, SearchData, allocate_row_bitsets, evaluate_terms
from .tuning import TUNING

MAX_TERMS = 400


class ScorecardFit(NamedTuple):
    """Encoded terms with their optimal coefficients.

    Attributes
    ----------
    terms : ndarray of shape (term_count, word_count)
    design : DesignMatrix
    coefficients : ndarray of shape (output_count + term_count,)
        The intercepts, then the terms' coefficients.
    derivatives : LossDerivatives
        At `coefficients`. Its loss includes the prior.
    condition_count : int
    cost : float
        That loss plus the complexity penalty.
    """

    terms: Words
    design: DesignMatrix
    coefficients: Floats
    derivatives: LossDerivatives
    condition_count: int
    cost: float


class _TermPool(NamedTuple):
    """The terms to select from, with the coefficients from which a fit starts."""

    terms: Words
    term_info: NDArray[np.void]
    design: DesignMatrix
    coefficients: Floats


@dataclass(frozen=True, eq=False)
class TermSelector:
    """Fits and selects terms on one dataset, within the size limits and monotonic constraints."""

    data: SearchData
    limits: SizeLimits
    objective: Objective = field(compare=False)
    shared_rules: frozenset[bytes] = field(default=frozenset(), compare=False)
    """The rules that outputs outside `objective` have already paid for."""

    def fit_terms(self, terms: Words, initial_coefficients: Floats | None = None) -> ScorecardFit:
        """Return the fit of `terms`, without any that are invalid or violate a constraint.

        `initial_coefficients` has the shape (output_count + term_count,).
        """
        output_count = self.objective.output_count
        intercept_columns = np.ones((output_count, len(self.data.rows.codes)), np.float32)
        design = DesignMatrix(self.objective, intercept_columns, np.arange(output_count))
        intercepts = self.objective.fit_intercepts()
        pool = self._build_pool(terms[:0], design, intercepts, terms[:MAX_TERMS])
        if initial_coefficients is not None:
            pool = pool._replace(coefficients=initial_coefficients)
        return self._fit_subset(pool, pool.term_info["condition_count"] > 0)

    def add_candidates(
        self, fit: ScorecardFit, candidates: Words, max_moves: int = MAX_TERMS
    ) -> ScorecardFit:
        """Return `fit` improved by up to `max_moves` stepwise moves, or else `fit` itself.

        A move removes a term, adds one of `candidates` (candidate_count, word_count), or both.
        """
        pool = self._build_pool(fit.terms, fit.design, fit.coefficients, candidates)
        hessian, tableau = _approximate_loss(pool, fit.derivatives)
        is_current = np.arange(len(pool.terms)) < len(fit.terms)
        # Many moves can leave the region where the approximation holds. A single move seldom does.
        for move_limit in min(2 * len(candidates), max_moves), 1:
            is_selected, coefficients = self._select_subset(pool, tableau, is_current, move_limit)
            if (is_selected == is_current).all() or is_selected.sum() > MAX_TERMS:
                break
            new_pool = pool._replace(coefficients=coefficients)
            new_fit = self._fit_subset(new_pool, is_selected, hessian)
            if new_fit.cost < fit.cost:
                return new_fit
        return fit

    def reselect_terms(self, fit: ScorecardFit, candidates: Words) -> ScorecardFit:
        """Return the better of `fit` and a selection from scratch among its terms and `candidates`.

        Unlike `add_candidates`, this can replace many terms by a few equivalent ones.
        """
        pool = self._build_pool(fit.terms, fit.design, fit.coefficients, candidates)
        hessian, tableau = _approximate_loss(pool, fit.derivatives)
        # The prior's precision is highest at 0, which would keep a candidate from replacing a term
        # with a large coefficient. So the candidates get the lowest precision of any term.
        precisions = pool.design.compute_prior_precisions(pool.coefficients)
        min_precision = precisions[self.objective.output_count :].min()
        new_columns = np.arange(len(fit.coefficients), len(pool.coefficients))
        tableau[new_columns, new_columns] -= precisions[new_columns] - min_precision
        empty_selection = np.zeros(len(pool.terms), np.bool_)
        is_selected, coefficients = self._select_subset(pool, tableau, empty_selection, MAX_TERMS)
        is_current = np.arange(len(pool.terms)) < len(fit.terms)
        if (is_selected == is_current).all():
            return fit
        new_fit = self._fit_subset(pool._replace(coefficients=coefficients), is_selected, hessian)
        return new_fit if new_fit.cost < fit.cost else fit

    def force_best_candidate(self, fit: ScorecardFit, candidates: Words) -> ScorecardFit:
        """Return `fit` plus the valid candidate and output of highest gain, whatever its penalty.

        The size limits are ignored, and only the new coefficient is fitted, by one Newton step. If
        every candidate has the wrong sign, the least harmful gets a negligible coefficient.
        """
        pool = self._build_pool(fit.terms, fit.design, fit.coefficients, candidates)
        term_info = pool.term_info[len(fit.terms) :]
        columns = pool.design.columns[len(fit.coefficients) :].astype(float)
        is_valid = (term_info["condition_count"] > 0) & (np.ptp(columns, axis=1) > 0)
        if not is_valid.any():
            return fit
        columns -= columns.mean(axis=1, keepdims=True)
        gradients = columns @ fit.derivatives.gradient.T
        steps = -gradients / (columns**2 @ fit.derivatives.hessian.T + self.data.l2_regularization)
        required_signs = term_info["required_sign"][:, np.newaxis]
        signs = np.where(required_signs, required_signs, np.copysign(1, steps))
        gains = -gradients * abs(steps) * signs / 2 - term_info["penalty"][:, np.newaxis]
        gains[~is_valid] = -np.inf
        index, output_index = np.unravel_index(gains.round(6).argmax(), gains.shape)
        term = candidates[[index]]
        term[:, OUTPUT_INDEX] = output_index
        pool = self._build_pool(fit.terms, fit.design, fit.coefficients, term)
        sign = signs[index, output_index]
        pool.coefficients[-1] = sign * np.clip(sign * steps[index, output_index], 1e-3, 1)
        derivatives = pool.design.compute_loss(pool.coefficients)
        return fit._replace(
            terms=pool.terms,
            design=pool.design,
            coefficients=pool.coefficients,
            derivatives=derivatives,
        )

    def _build_pool(
        self, current_terms: Words, design: DesignMatrix, coefficients: Floats, candidates: Words
    ) -> _TermPool:
        """Return the current terms and `design`, plus `candidates` with coefficients of 0."""
        output_count = self.objective.output_count
        terms = np.concatenate([current_terms, candidates])
        # An operator from `ga_options` can produce any bit pattern, and kernels check no bounds.
        terms[:, OUTPUT_INDEX] %= np.uint64(output_count)
        terms[:, TERM_KIND] %= np.uint64(1 + len(self.data.fields))
        current_count, row_count = design.columns.shape
        columns = np.empty((current_count + len(candidates), row_count), np.float32)
        columns[:current_count] = design.columns
        term_info = np.empty(len(terms), TERM_INFO)
        scratch = allocate_row_bitsets(self.data)
        evaluate_terms(self.data, terms, term_info, columns[current_count:], scratch)
        if self.shared_rules:
            is_shared = [term[:OUTPUT_INDEX].tobytes() in self.shared_rules for term in terms]
            multipliers = TUNING.shared_rule_penalty / np.maximum(term_info["condition_count"], 1)
            term_info["penalty"] *= np.where(is_shared, multipliers, 1)
        output_indices = np.append(np.arange(output_count), term_info["output_index"])
        design = DesignMatrix(self.objective, columns, output_indices)
        coefficients = np.append(coefficients, np.zeros(len(candidates)))
        return _TermPool(terms, term_info, design, coefficients)

    def _select_subset(
        self, pool: _TermPool, tableau: Floats, initial_selection: NDArray[np.bool_], max_moves: int
    ) -> tuple[NDArray[np.bool_], Floats]:
        """Return the result of `select_terms` for `pool`."""
        term_coefficients = pool.coefficients[self.objective.output_count :]
        selected_coefficients = np.where(initial_selection, term_coefficients, 0.0)
        saturation = selected_coefficients / self.objective.settings.saturation_scale
        removal_loss_factors = 1 + saturation**4
        return select_terms(
            tableau, pool.term_info, initial_selection, removal_loss_factors, self.limits, max_moves
        )

    def _fit_subset(
        self, pool: _TermPool, is_selected: NDArray[np.bool_], hessian: Floats | None = None
    ) -> ScorecardFit:
        """Fit the selected terms, removing some until the limits and required signs hold.

        `hessian` is for the whole pool, at nearby coefficients.
        """
        output_count = self.objective.output_count
        coefficients = pool.coefficients.copy()
        while True:
            column_mask = np.append(np.ones(output_count, np.bool_), is_selected)
            design = pool.design[column_mask]
            initial_hessian = None if hessian is None else hessian[column_mask][:, column_mask]
            fitted, derivatives = design.fit_coefficients(
                coefficients[column_mask], initial_hessian
            )
            term_info = pool.term_info[is_selected]
            _, first_terms = np.unique(term_info["rule_index"], return_index=True)
            rule_info = term_info[first_terms]
            condition_count = int(rule_info["condition_count"].sum())
            is_within_limits = (
                condition_count <= self.limits.conditions and len(rule_info) <= self.limits.rules
            )
            has_wrong_sign = (fitted[output_count:] * term_info["required_sign"] < 0).any()
            if is_within_limits and not has_wrong_sign:
                break
            coefficients = np.zeros(len(column_mask))
            coefficients[column_mask] = fitted
            hessian = pool.design.compute_hessian(coefficients, derivatives)
            tableau = build_tableau(hessian, np.zeros(len(coefficients)), coefficients)
            pool = pool._replace(coefficients=coefficients)
            is_selected, coefficients = self._select_subset(pool, tableau, is_selected, max_moves=0)
        cost = derivatives.loss + _compute_penalty(term_info, rule_info)
        terms = pool.terms[is_selected]
        return ScorecardFit(terms, design, fitted, derivatives, condition_count, cost)


def _approximate_loss(pool: _TermPool, derivatives: LossDerivatives) -> tuple[Floats, Floats]:
    """Return the Hessian and the tableau at the pool's coefficients."""
    hessian = pool.design.compute_hessian(pool.coefficients, derivatives)
    gradient = pool.design.compute_gradient(pool.coefficients, derivatives)
    return hessian, build_tableau(hessian, gradient, pool.coefficients)


def _compute_penalty(term_info: NDArray[np.void], rule_info: NDArray[np.void]) -> float:
    """Return the complexity penalty of some terms. `rule_info` has the first term of each rule."""
    term_sum = (term_info["penalty"] / term_info["condition_count"]).sum()
    rule_sum = (rule_info["penalty"] / rule_info["condition_count"]).sum()
    sharing_penalty = TUNING.shared_rule_penalty * (term_sum - rule_sum)
    return float(rule_info["penalty"].sum() + sharing_penalty)
