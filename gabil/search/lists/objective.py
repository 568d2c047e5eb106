"""The terms of a rule list's cost, which is a description length in nats."""

import math
from typing import Any

import numpy as np

from evolvent.ga.genomes import Floats
from evolvent.ga.support.jit import subroutine

OBJECTIVE_PARAMETERS = np.dtype(
    [
        ("label_code_weight", np.float64),  # Of the code of the labels within each rule.
        ("error_code_weight", np.float64),  # Of the code that lists the misclassified rows.
        ("exactness_weight", np.float64),  # Of log(1 + errors), which is steep near an exact fit.
        ("cost_per_error", np.float64),
        ("low_risk_penalty", np.float64),  # For a rule with less risk than the rows after it.
        ("tier_discount", np.float64),  # In conditions, for a rule with the majority class.
        ("full_tier_weight", np.float64),  # A rule of less weight gets a smaller discount.
        ("min_rule_weight", np.float64),
        ("majority_class", np.int64),
        ("positive_class", np.int64),
        ("default_class", np.int64),  # Or -1, to assign every rule its own majority class.
        ("max_rules", np.int64),
        ("max_conditions", np.int64),
    ]
)
INFEASIBLE_COST = 1e12
"""The cost of violating a hard constraint: `min_rows`, or the rule order that `positive` sets."""


@subroutine
def compute_code_length(class_counts: Floats, prior: Floats, marginal_lengths: Floats) -> float:
    """Return the Dirichlet-multinomial code length of one rule's labels.

    Parameters
    ----------
    class_counts, prior : ndarray of shape (class_count,)
        The observations and the pseudo-counts of each class.
    marginal_lengths : ndarray of shape (class_count,)
        Receives the code length of one more observation of each class.
    """
    total = 0.0
    prior_total = 0.0
    for label in range(len(class_counts)):
        total += class_counts[label]
        prior_total += prior[label]
    code_length = 0.0
    for label in range(len(class_counts)):
        posterior = class_counts[label] + prior[label]
        marginal_lengths[label] = math.log((total + prior_total) / posterior)
        if class_counts[label]:
            code_length -= math.lgamma(posterior) - math.lgamma(prior[label])
    return code_length + math.lgamma(total + prior_total) - math.lgamma(prior_total)


@subroutine
def compute_error_cost(
    objective: Any, errors: float, total_weight: float, class_count: int
) -> tuple[float, float]:
    """Return the cost of `errors` among `total_weight` observations, and that of one more error.

    The code states whether each row is misclassified and, if so, which other class it has.
    `objective` is a record of dtype `OBJECTIVE_PARAMETERS`.
    """
    other_classes = max(class_count - 1, 1)
    chance_errors = total_weight * other_classes / (other_classes + 1)
    clipped = min(max(errors, 0.0), chance_errors)
    error_rate = (clipped + 0.5) / (total_weight + 1)
    log_odds = math.log(other_classes * (1 - error_rate) / error_rate)
    code_length = clipped * log_odds - total_weight * math.log(1 - error_rate) + errors - clipped

    cost = objective["error_code_weight"] * code_length
    cost += objective["exactness_weight"] * math.log(1 + clipped)
    cost += objective["cost_per_error"] * errors
    marginal_cost = objective["error_code_weight"] * max(log_odds, 0.1)
    marginal_cost += objective["exactness_weight"] / (1 + clipped)
    marginal_cost += objective["cost_per_error"]
    return cost, marginal_cost


@subroutine
def compute_entropy(positive: float, negative: float) -> float:
    """Return the total entropy, in nats, of `positive` and `negative` observations."""
    if min(positive, negative) < 1e-9:
        return 0.0
    return positive * math.log1p(negative / positive) + negative * math.log1p(positive / negative)
