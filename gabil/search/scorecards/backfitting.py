"""Search one class's terms at a time, so that a round takes the same time with any class count.

With the other outputs fixed, the softmax loss is a logistic loss with an offset in each row.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evolvent.estimators.losses import BinomialLoss
from evolvent.estimators.losses.base import Floats32

from ...genome.encoding import Words
from .genome import OUTPUT_INDEX
from .objective import Objective
from .selection import MAX_TERMS, ScorecardFit, TermSelector

type OutputSearch = Callable[[TermSelector, ScorecardFit, int], ScorecardFit]
"""Improves the fit of one output, given its selector and index. Its terms have the output 0."""

_SHARED_CANDIDATE_COUNT = 10


def sweep_outputs(selector: TermSelector, fit: ScorecardFit, search: OutputSearch) -> ScorecardFit:
    """Return the better of `fit` and the joint fit after `search` has improved each output.

    Each output may first adopt rules of the others, at the reduced penalty of a shared rule.
    """
    output_count = selector.objective.output_count
    raw_prediction = fit.design.compute_raw_prediction(fit.coefficients)
    column_outputs = fit.design.output_indices
    outputs = range(output_count)
    terms = [assign_output(fit.terms[column_outputs[output_count:] == i], 0) for i in outputs]
    coefficients = [fit.coefficients[column_outputs == index] for index in outputs]
    columns = fit.design.columns[output_count:]
    squared_columns = columns**2
    for index in outputs:
        other_terms = np.concatenate([*terms[:index], *terms[index + 1 :]])
        output_selector = replace(
            selector,
            objective=_condition_objective(selector.objective, raw_prediction, index),
            limits=selector.limits._replace(rules=MAX_TERMS - len(other_terms)),
            shared_rules=frozenset(term[:OUTPUT_INDEX].tobytes() for term in other_terms),
        )
        output_fit = output_selector.fit_terms(terms[index], coefficients[index])
        _, (gradient,), (hessian,), _ = output_fit.derivatives
        gains = (columns @ gradient) ** 2 / (squared_columns @ hessian + 1)
        ranking = np.argsort(-gains, kind="stable")[:_SHARED_CANDIDATE_COUNT]
        shared_terms = assign_output(fit.terms[ranking], 0)
        output_fit = output_selector.add_candidates(output_fit, shared_terms)
        output_fit = search(output_selector, output_fit, index)
        terms[index] = output_fit.terms
        coefficients[index] = output_fit.coefficients
        raw_prediction[index] = output_fit.design.compute_raw_prediction(output_fit.coefficients)[0]
    all_terms = np.concatenate([assign_output(terms[index], index) for index in outputs])
    intercepts = [values[0] for values in coefficients]
    all_coefficients = np.concatenate([intercepts, *(values[1:] for values in coefficients)])
    new_fit = selector.fit_terms(all_terms, all_coefficients)
    return new_fit if new_fit.cost < fit.cost else fit


def assign_output(terms: Words, output_index: int) -> Words:
    """Return a copy of `terms` (term_count, word_count) in which all add to `output_index`."""
    terms = terms.copy()
    terms[:, OUTPUT_INDEX] = output_index
    return terms


def _condition_objective(objective: Objective, raw_prediction: Floats32, index: int) -> Objective:
    """Return the objective of the output `index`, with the others fixed at `raw_prediction`."""
    others = np.delete(raw_prediction, index, axis=0).astype(float)
    shift = others.max(axis=0)
    log_normalizer = np.log(np.exp(others - shift).sum(axis=0)) + shift
    target = objective.target._replace(y=objective.target.y[[index]])
    offset = -log_normalizer.astype(np.float32)
    return replace(objective, loss=BinomialLoss(), target=target, row_offset=offset)
