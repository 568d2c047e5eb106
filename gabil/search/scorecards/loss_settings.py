"""What the scorecard search does differently for each loss.

To support another loss, add a `Loss` class and an entry in `LOSS_SETTINGS`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from evolvent.estimators.losses import (
    BinomialLoss,
    CoxLoss,
    GammaLoss,
    Loss,
    MultinomialLoss,
    PoissonLoss,
    PseudoHuberLoss,
    SquaredErrorLoss,
)

from .finishing.multipliers import round_to_multipliers
from .finishing.rounding import (
    RoundedFit,
    UnroundedFit,
    round_to_integers,
    round_to_significant_digits,
)


class LossSettings(NamedTuple):
    """Everything in the search that depends on the loss."""

    penalty_scale: float
    """A condition's penalty per nat of its description length, up to 1,000 observations."""
    prior_precision: float
    """The precision of the pseudo-Huber prior on a coefficient, near 0."""
    prior_scale: float
    """The size of coefficient at which that prior turns from Gaussian to Laplacian."""
    round_points: Callable[[UnroundedFit], RoundedFit]
    search_loss: Loss | None = None
    """Replaces the loss while terms are selected. The final fit uses the loss itself."""
    threshold_quantiles: tuple[float, ...] = ()
    """Thresholds are chosen to separate the bins between these quantiles of y, or its classes."""
    strata_quantiles: tuple[float, ...] = ()
    """A large dataset is sampled by the bins between these, so that a heavy tail is kept whole."""
    max_extra_rounds: float = 0.0
    """Extra local-search rounds as the loss nears 0, where the remainder is seldom noise."""
    saturation_scale: float = math.inf
    """The coefficient beyond which removing a term costs far more than the Hessian predicts."""
    clipped_tail_fraction: float = 0.0
    """Linear terms leave out this much of each tail, where a log link would extrapolate wildly."""


_LOG_LOSS_SETTINGS = LossSettings(
    penalty_scale=0.47,
    prior_precision=1.0,
    prior_scale=1.0,
    round_points=round_to_integers,
    max_extra_rounds=6.0,
    saturation_scale=3.0,
)
_OCTILES = tuple(index / 8 for index in range(1, 8))
_TAIL_QUANTILES = 0.001, 0.01, 0.99, 0.999
_LOG_LINK_SETTINGS = LossSettings(
    penalty_scale=0.52,
    prior_precision=6.0,
    prior_scale=0.5,
    round_points=round_to_multipliers,
    threshold_quantiles=_OCTILES,
    strata_quantiles=_TAIL_QUANTILES,
    clipped_tail_fraction=0.01,
)
LOSS_SETTINGS: dict[type[Loss], LossSettings] = {
    BinomialLoss: _LOG_LOSS_SETTINGS,
    MultinomialLoss: _LOG_LOSS_SETTINGS,
    SquaredErrorLoss: LossSettings(
        penalty_scale=0.85,
        prior_precision=4.0,
        prior_scale=0.3,
        round_points=round_to_significant_digits,
        search_loss=PseudoHuberLoss(delta=1.0),  # So that a few large residuals select no term.
        threshold_quantiles=_OCTILES,
        strata_quantiles=_TAIL_QUANTILES,
    ),
    PoissonLoss: _LOG_LINK_SETTINGS,
    GammaLoss: _LOG_LINK_SETTINGS,
    CoxLoss: LossSettings(
        penalty_scale=0.45,
        prior_precision=4.0,
        prior_scale=0.5,
        round_points=round_to_integers,
        threshold_quantiles=(0.0,),
        strata_quantiles=(0.0,),
        clipped_tail_fraction=0.01,
    ),
}
