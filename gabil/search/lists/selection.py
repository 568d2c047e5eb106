"""Choose between two rule lists by the standard error of the difference in their costs."""

import math

import numpy as np

from evolvent.ga.genomes import Floats, Ragged

from ...genome.encoding import CLASS, Words
from .refine import EPSILON
from .searcher import ListSearcher
from .tuning import HYPERPARAMETERS


def select_list(searcher: ListSearcher, baseline: Words, candidate: Words) -> Words:
    """Return `candidate` if its cost is clearly lower than that of `baseline`, or else `baseline`.

    On noisy labels, many different lists have nearly the lowest cost, and their order is sampling
    error. As in Vuong's test, the standard error comes from the rows' differences in log loss. A
    `candidate` that fits exactly needs no margin. Both have shape (rule_count, field_count + 2).
    """
    baseline_cost, cost = searcher.compute_costs(Ragged.from_arrays([baseline, candidate]))
    gain = baseline_cost - cost
    if gain <= EPSILON:
        return baseline
    if searcher.prune(candidate).is_exact:
        return candidate
    row_gains = _compute_row_losses(searcher, baseline) - _compute_row_losses(searcher, candidate)
    standard_error = math.sqrt(searcher.rows.row_info["weight"] @ row_gains**2)
    return candidate if gain > HYPERPARAMETERS.min_standard_errors * standard_error else baseline


def _compute_row_losses(searcher: ListSearcher, words: Words) -> Floats:
    """Return the log loss of each of the searcher's rows under the list `words`."""
    rows = searcher.rows
    rule_indices = np.full(len(rows.codes), len(words))
    for index in reversed(range(len(words))):
        field_indices = np.flatnonzero(words[index, :CLASS] != searcher.encoding.full_masks[:CLASS])
        is_allowed = words[index, field_indices] >> rows.codes[:, field_indices] & 1
        rule_indices[is_allowed.all(axis=1)] = index
    labels = rows.row_info["label"]
    counts = np.tile(searcher.prior, (len(words) + 1, 1))
    np.add.at(counts, (rule_indices, labels), rows.row_info["weight"])
    probabilities = counts / counts.sum(axis=1, keepdims=True)
    return np.asarray(-np.log(probabilities[rule_indices, labels]))
