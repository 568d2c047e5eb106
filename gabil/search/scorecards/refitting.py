"""Fit the points of a scorecard whose conditions are given."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import CategoricalColumn
from evolvent.estimators.losses import choose_loss
from evolvent.ga.genomes import Floats

from ...models import Scorecard
from ...rules.terms import Term
from ...settings import SearchConfig
from ..fitting import attach_statistics
from .finishing.final_fit import TermDesign
from .finishing.rounding import UnroundedFit
from .objective import Objective


def refit_points(scorecard: Scorecard, data: Dataset, config: SearchConfig) -> Scorecard:
    """Return `scorecard` with points that are fitted to `data` and rounded, and its statistics.

    Every term keeps its conditions, its output, and any linear range and step. A term gets 0 points
    if it is constant on `data`, or if its effect would violate a monotonic constraint. The prior
    divides the points among collinear terms, and keeps those of a separating term finite.

    Parameters
    ----------
    scorecard : Scorecard
        It has the schema and classes of `data`, as from `adapt_rules`. Its points are ignored, and
        its `decision_offset` is cleared.
    data : Dataset
    config : SearchConfig
        Its `directions` constrain the points.

    Raises
    ------
    ValueError
        If a term on a constrained column is monotonic with neither sign of its points.
    """
    sample = data.drop_duplicates()
    objective = Objective.for_final_fit(choose_loss(sample, scorecard.positive), sample)
    required_signs = _find_required_signs(scorecard, config.directions, sample)
    if scorecard.positive != config.positive:  # The directions refer to the other class.
        required_signs = -required_signs
    design = TermDesign.from_terms(list(map(_reset_step, scorecard)), sample, objective)
    fit, term_mask = _fit_with_signs(design, required_signs)
    steps = np.array([term.linear_term.step if term.linear_term else 1.0 for term in scorecard])
    rounded = objective.settings.round_points(fit._replace(steps=steps[term_mask]))
    unit_points = np.zeros(len(scorecard))
    unit_points[term_mask] = rounded.column_points[fit.intercept_count :] / fit.feature_scales
    terms = tuple(map(_assign_unit_points, scorecard, unit_points.tolist(), strict=True))
    refitted = replace(
        scorecard, terms=terms, intercept=rounded.intercept, pdo=rounded.pdo, decision_offset=()
    )
    refitted = replace(refitted, baseline=None)
    result: Scorecard = attach_statistics(refitted, data, scorecard.positive)
    return result


def _reset_step(term: Term) -> Term:
    if not term.linear_term:
        return term
    return replace(term, linear_term=replace(term.linear_term, step=1.0))


def _assign_unit_points(term: Term, unit_points: float) -> Term:
    """Return `term` with `unit_points` for a match, or for each unit of its linear feature."""
    step = term.linear_term.step if term.linear_term else 1.0
    return replace(term, points=float(f"{unit_points * step:.12g}") + 0.0)


def _fit_with_signs(
    design: TermDesign, required_signs: Floats
) -> tuple[UnroundedFit, NDArray[np.bool_]]:
    """Return the fit of the non-constant terms that can have their required signs, and their mask.

    Terms of the wrong sign are removed one at a time, since each removal changes the other signs.
    """
    intercepts = design.matrix.objective.fit_intercepts()
    term_mask = np.ptp(design.matrix.columns[len(intercepts) :], axis=1) > 0
    while True:
        initial_coefficients = np.append(intercepts, np.zeros(term_mask.sum()))
        fit = design.select_terms(term_mask).fit_coefficients(initial_coefficients)
        z_scores = fit.coefficients / np.sqrt(np.linalg.inv(fit.hessian).diagonal())
        signed_scores = z_scores[len(intercepts) :] * required_signs[term_mask]
        if (signed_scores >= 0).all():
            return fit, term_mask
        term_mask[np.flatnonzero(term_mask)[signed_scores.argmin()]] = False


def _find_required_signs(
    scorecard: Scorecard, directions: Mapping[str, int], data: Dataset
) -> Floats:
    """Return the sign that `directions` require of each term's points, or 0 if there is none."""
    required_signs = np.zeros(len(scorecard))
    for index, term in enumerate(scorecard):
        names = [name for name in term.columns if name in directions]
        signs = {
            directions[name] * sign
            for name in names
            for sign in _find_slope_signs(term, name, data)
        }
        if len(signs) > 1:
            raise ValueError(
                f"monotonic_cst= constrains {', '.join(map(repr, names))}, but a rule on "
                f"{', '.join(map(repr, term.columns))} is not monotonic with either sign of its "
                "points. Use one-sided thresholds, as in an IF / ELSE IF chain."
            )
        required_signs[index] = sum(signs)
    return required_signs


def _find_slope_signs(term: Term, name: str, data: Dataset) -> set[int]:
    """Return the signs of the changes in the multiplier of `term` as the column `name` rises."""
    column = data.columns[name]
    if isinstance(column, CategoricalColumn):
        values = data.schema[name].values
        column = CategoricalColumn(np.arange(len(values)), list(values))
        value_count = len(values)
    else:
        column = np.unique(column[~np.isnan(column)])
        value_count = len(column)
    own_factor, other_factor = term.factor(name)
    changes = np.diff(own_factor.compute_multipliers({name: column}, value_count))
    if linear_term := other_factor.linear_term:
        extremes = np.array([linear_term.low, linear_term.high])
        changes = np.outer(changes, linear_term.count_steps(extremes))
    return {int(sign) for sign in np.unique(np.sign(changes)) if sign}
