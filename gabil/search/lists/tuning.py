"""The hyperparameters of the rule list search.

They were tuned on every second benchmark data set, and validated on the others.
"""

from typing import NamedTuple

from ..evolution import Budget


class ListHyperparameters(NamedTuple):
    """The hyperparameters. Costs are in nats, and sample sizes in observations."""

    penalty_scale: float = 1.15
    """A condition's penalty for each nat of its code length, on up to 1,000 observations."""
    penalty_exponent: float = 0.2
    """Penalties grow with this power of the sample size, to keep models of large data readable."""
    threshold_weight: float = 0.6
    """The multiplier for a threshold's code length, since adjacent thresholds hardly differ."""
    error_weight: float = 0.16
    """The weight of the code that lists the misclassified rows, which rewards accuracy."""
    exactness_weight: float = 1 / 500
    """The weight of log(1 + errors) for each observation, up to three times the highest penalty.
    Without it, the model of a large noise-free concept can keep a few errors."""
    determinism_weight: float = 24.0
    """A further weight of log(1 + errors), in conditions, if the labels are surely free of noise.
    It pays for the rules of an exact concept that cover only one or two rows."""
    max_tier_discount: float = 0.75
    """The fraction of one condition's penalty that is waived for a *risk tier*: a rule with the
    majority class. Such a rule rarely changes a prediction, so it needs less evidence."""
    tier_discount_slope: float = 1.5
    """Up to that maximum, the discount is this times the difference of the class proportions."""
    full_tier_fraction: float = 0.1
    """A tier with less than this fraction of the rows gets a proportionally smaller discount."""
    prior_strength: float = 2.0
    """The total pseudo-count of the prior on a rule's class probabilities."""
    low_risk_penalty: float = 0.05
    """The penalty, in conditions, for a rule that selects low risk. High risk reads better."""
    inversion_bonus: float = 0.3
    """The number of conditions that post-processing may add to invert one such rule."""
    initial_penalty_scale: float = 0.4
    """The multiplier for penalties in the initial population, to make it longer and more varied.
    Noisy labels do not need it, but exact concepts of many rules do."""
    first_rule_attempts: int = 6
    """The multiplier for the failed moves of an empty list. The first rule is hardest to find."""
    error_seed_probability: float = 0.35
    """The probability that a new rule is grown to cover misclassified rows."""
    split_probability: float = 0.3
    """The probability that it is grown within one rule's rows. Otherwise it may replace rules."""
    copied_start_probability: float = 0.25
    """The probability that a new rule starts with the conditions of another."""
    random_start_probability: float = 0.15
    """The probability that it starts with random conditions. Otherwise it starts with none."""
    min_gain_ratio: float = 0.5
    """A rule is evaluated if its estimated gain is this fraction of its penalty, since it may make
    other rules redundant."""
    min_growth_sample: int = 128
    max_growth_sample: int = 8192
    """The bounds on the random number of rows from which a rule's next condition is chosen."""
    beam_width: int = 3
    """The number of lists that the beam search keeps, times the cube root of `effort`."""
    max_beam_steps: int = 10
    """A longer list is left to the GA, since a step takes time in proportion to the length."""
    min_standard_errors: float = 0.5
    """The gain, in standard errors, by which an evolved list must beat that of the beam search."""
    min_relative_gain: float = 0.003
    """Evolution stalls if it gains less than this fraction of the beam search's cost."""
    max_thresholds: int = 24
    """The number of thresholds of each numeric feature, or two for each class if that is more."""
    sample_size: int = 16_384
    """The GA runs on about this many rows, times `effort`."""
    sample_growth: int = 8
    """Local search then runs on samples that grow by this factor, up to all rows."""


HYPERPARAMETERS = ListHyperparameters()
BUDGET = Budget(population=8, max_stalled_generations=3, max_failed_moves=5)
BUDGET_AFTER_BEAM_SEARCH = BUDGET._replace(max_stalled_generations=2)
"""The beam search does the work of the first generations."""
