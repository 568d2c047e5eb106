"""The size-loss front of a rule learner."""

from collections.abc import Sequence

from evolvent.datasets.dataset import Dataset

from ..genome.encoding import Encoding
from ..models import RuleSet, Scorecard
from .significance import has_significant_association, has_significant_model

FRONT_SIZE_RATIO = 0.8
"""Each model of a front has at most this fraction of the conditions of the next."""


def select_front[M: (RuleSet, Scorecard)](
    models: Sequence[M],
    losses: Sequence[float],
    encoding: Encoding,
    data: Dataset,
    simplicity: float,
) -> list[M]:
    """Return `drop_dominated(models)`, or only the null model if the target may be pure noise.

    The arguments are those of `has_significant_model`.
    """
    if len(models) > 1 and (
        has_significant_model(models, losses, encoding, data, simplicity)
        or has_significant_association(data)
    ):
        return drop_dominated(models)
    return [models[0]]


def drop_dominated[M: (RuleSet, Scorecard)](models: Sequence[M]) -> list[M]:
    """Return those of `models`, in order of size, with a lower training loss than all before."""
    front = [models[0]]
    for model in models:
        if model.training_loss < front[-1].training_loss:
            front = [smaller for smaller in front if smaller.size < model.size]
            front.append(model)
    return front
