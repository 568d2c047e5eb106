"""The tuned constants of the scorecard search.

They were chosen on every second benchmark dataset, and checked on the others.
"""

from typing import NamedTuple

from ..evolution import Budget


class ScorecardHyperparameters(NamedTuple):
    """The constants for every loss. Penalties are multiples of the penalty of one condition."""

    penalty_growth_exponent: float = 0.27
    """Penalties grow with this power of the sample size, to keep a large dataset's model short."""
    wide_table_features: int = 64
    """With more features, a penalty grows by the log of their ratio to this, as chance gains do."""
    interaction_penalty: float = 0.7
    """Added for each feature of a rule after its first, which is one choice among many more."""
    linear_term_penalty: float = 0.25
    """The penalty of a linear term. It is below 1 because there is no threshold to choose."""
    clipping_penalty: float = 0.85
    """Added for each end at which a linear term is clipped inside its feature's range."""
    shared_rule_penalty: float = 0.5
    """The penalty of giving a rule a coefficient for one more output."""
    final_prior_multiplier: float = 2.0
    """The final fit has a stronger prior, because the same rows selected the terms."""
    min_linear_bins: int = 4
    """A linear term spans at least this many bins, or all. A narrower one approximates a step."""
    min_rule_observations: int = 8
    """A rule must match this many observations, or a twentieth of a small dataset."""
    max_non_improving_moves: int = 2
    """Stepwise selection continues through this many, since one term may replace two."""
    single_feature_proposals: int = 5
    """Each round proposes this many single conditions, and as many linear terms."""
    variant_proposals: int = 4
    """Each round grows this many conjunctions from the current terms."""
    new_conjunction_proposals: int = 2
    """Each round grows this many conjunctions from new conditions."""
    max_thresholds: int = 24
    """The number of candidate thresholds for each numeric feature."""
    search_rows: int = 8_192
    """Evolution runs on a sample of about this many rows, times `effort`."""
    final_fit_rows: int = 131_072
    """The last local search and the final fit run on a sample of about this many rows."""


TUNING = ScorecardHyperparameters()
BUDGET = Budget(population=2, max_stalled_generations=1, max_failed_moves=1)
