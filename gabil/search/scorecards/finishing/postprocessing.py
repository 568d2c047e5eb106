"""From the selected terms to a front of rounded scorecards, by backward elimination."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.dataset import Dataset
from evolvent.ga.genomes import Floats

from ....genome.encoding import Encoding
from ....models import Scorecard
from ....rules.condition_groups import group_rules
from ....rules.terms import Term
from ....settings import SearchConfig
from ...front import FRONT_SIZE_RATIO, select_front
from ..objective import DesignMatrix, Objective
from ..required_columns import find_protected_terms, round_protected_points
from ..stepwise import SizeLimits
from .final_fit import TermDesign
from .rounding import RoundedFit, UnroundedFit
from .statistics import TrainingStatistics


def build_front(
    terms: Sequence[Term],
    sample: Dataset,
    data: Dataset,
    objective: Objective,
    config: SearchConfig,
    encoding: Encoding,
) -> list[Scorecard]:
    """Return rounded scorecards of increasing size, from no terms up to all of `terms`.

    Parameters
    ----------
    terms : sequence of Term
    sample : Dataset
        The rows on which points are fitted and scored.
    data : Dataset
        All training rows, on which each term's support is counted.
    objective : Objective
        The objective of the final fit, on `sample`.
    config : SearchConfig
    encoding : Encoding
        It defines the description length by which a scorecard must beat the null model.
    """
    template = Scorecard(
        tuple(terms),
        (0.0,) * objective.output_count,
        data.schema,
        () if data.is_regression else tuple(data.classes.tolist()),
        data.target_name,
        config.positive,
    )
    template = _drop_rare_rules(TrainingStatistics(data).attach_support(template), config.min_rows)
    statistics = TrainingStatistics(sample)
    scorecards = []
    losses = []
    for design, fit, rounded in _eliminate_backward(template.terms, sample, objective, config):
        scorecard = replace(
            template, terms=rounded.terms, intercept=rounded.intercept, pdo=rounded.pdo
        )
        point_sums = _sum_points(design, rounded)
        if scorecard.classes:
            point_sums = point_sums.round(3)  # So that float32 error breaks no tie of classes.
        scorecards.append(statistics.attach_scores(scorecard, point_sums))
        losses.append(objective.compute_loss(design.compute_raw_prediction(fit.coefficients)).loss)
    front = select_front(scorecards[::-1], losses[::-1], encoding, data, config.simplicity)
    required_columns = set(config.required_columns)
    if required_columns <= set(front[-1].columns):
        return front
    # The required columns carry no significant signal, so the shortest model with them is chosen.
    candidates = [each for each in scorecards if required_columns <= set(each.columns)]
    if not candidates:
        raise ValueError(
            f"max_conditions={config.max_conditions} is too small for the rules on "
            f"required_columns={list(config.required_columns)}."
        )
    shortest = candidates[-1]
    return [*(each for each in front if each.size < shortest.size), shortest]


def _sum_points(design: DesignMatrix, rounded: RoundedFit) -> Floats:
    """Return each row's points without the intercept, of shape (row_count, output_count)."""
    points = rounded.column_points.copy()
    points[: design.objective.output_count] = 0
    scale = abs(points).max() or 1.0  # The points themselves can be out of float32's range.
    return np.asarray(design.compute_raw_prediction(points / scale).T.astype(float) * scale)


def _drop_rare_rules(scorecard: Scorecard, min_rows: float) -> Scorecard:
    """Drop rules until each has a support of `min_rows` as printed, in its ELSE IF chain."""
    while min_rows and scorecard.terms:
        printed_terms = (rule[0] for group in group_rules(scorecard) for rule in group)
        rarest = min(printed_terms, key=lambda term: term.rows)
        if rarest.rows >= min_rows:
            break
        terms = tuple(term for term in scorecard.terms if term.conditions != rarest.conditions)
        scorecard = replace(scorecard, terms=terms)
    return scorecard


def _eliminate_backward(
    terms: Sequence[Term], sample: Dataset, objective: Objective, config: SearchConfig
) -> Iterator[tuple[DesignMatrix, UnroundedFit, RoundedFit]]:
    """Yield the fit of `terms`, then of smaller and smaller subsets, down to the empty one.

    The protected terms of the required columns are removed last.
    """
    design = TermDesign.from_terms(terms, sample, objective)
    intercept_count = objective.output_count
    term_coefficients = design.feature_scales * [term.points for term in terms]
    coefficients = np.append(objective.fit_intercepts(), term_coefficients)
    is_constrained = [not config.directions.keys().isdisjoint(term.columns) for term in terms]
    required_signs = np.where(is_constrained, np.sign(term_coefficients), 0)
    is_protected = np.zeros(len(terms), np.bool_)
    is_protected[find_protected_terms(terms, config)] = True
    limits = SizeLimits(config.max_conditions, config.max_rules)
    while True:
        fit = design.fit_coefficients(coefficients)
        term_coefficients = fit.coefficients[intercept_count:]
        has_wrong_sign = (term_coefficients * required_signs < 0) & ~is_protected
        if not has_wrong_sign.any() and _is_within_limits(fit.terms, limits):
            signs = np.where(required_signs, required_signs, np.copysign(1, term_coefficients))
            round_points = objective.settings.round_points
            rounded = round_protected_points(fit, signs * is_protected, round_points)
            yield design.matrix, fit, rounded
            if not fit.terms:
                return
            max_conditions = int(FRONT_SIZE_RATIO * _count_conditions(fit.terms))
            protected_count = _count_conditions(list(compress(fit.terms, is_protected)))
            if protected_count < _count_conditions(fit.terms):
                max_conditions = max(max_conditions, protected_count)
            limits = limits._replace(conditions=max_conditions)
        column_mask, coefficients = _prune_terms(fit, required_signs, is_protected, limits)
        term_mask = column_mask[intercept_count:]
        design = design.select_terms(term_mask)
        required_signs = required_signs[term_mask]
        is_protected = is_protected[term_mask]


def _prune_terms(
    fit: UnroundedFit, required_signs: Floats, is_protected: NDArray[np.bool_], limits: SizeLimits
) -> tuple[NDArray[np.bool_], Floats]:
    """Remove terms of the wrong sign, then those with the lowest Wald statistic per condition.

    Return the mask of the remaining columns, and their approximately refitted coefficients.
    """
    coefficients = fit.coefficients
    covariance = np.linalg.inv(fit.hessian)
    intercept_count = fit.intercept_count
    column_mask = np.ones(len(coefficients), np.bool_)
    condition_counts = [term.size for term in fit.terms]
    while True:
        term_mask = column_mask[intercept_count:]
        term_coefficients = coefficients[intercept_count:]
        is_removable = term_mask & ~is_protected
        has_wrong_sign = is_removable & (term_coefficients * required_signs < 0)
        remaining_terms = list(compress(fit.terms, term_mask))
        if _is_within_limits(remaining_terms, limits) and not has_wrong_sign.any():
            return column_mask, coefficients[column_mask]
        variances = np.maximum(covariance.diagonal()[intercept_count:], 1e-300)
        importances = term_coefficients**2 / variances / condition_counts
        importances[has_wrong_sign] = 0
        importances[~(is_removable if is_removable.any() else term_mask)] = np.inf
        column = intercept_count + int(importances.round(6).argmin())
        column_mask[column] = False
        # Condition the Gaussian approximation on this coefficient being 0.
        regression = covariance[column] / covariance[column, column]
        coefficients = coefficients - regression * coefficients[column]
        covariance = covariance - np.outer(regression, covariance[column])


def _is_within_limits(terms: Sequence[Term], limits: SizeLimits) -> bool:
    rule_sizes = {term.rule_key: term.size for term in terms}
    return len(rule_sizes) <= limits.rules and sum(rule_sizes.values()) <= limits.conditions


def _count_conditions(terms: Sequence[Term]) -> int:
    return sum({term.rule_key: term.size for term in terms}.values())
