"""One short class for each loss: its link, gradient, Hessian, intercept and metrics."""

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.targets import RegressionLoss

from .base import EncodedTarget, Loss, LossDerivatives
from .classification import BinomialLoss, MultinomialLoss
from .multiplicative import GammaLoss, PoissonLoss
from .regression import PseudoHuberLoss, SquaredErrorLoss
from .survival import CoxLoss

__all__ = [
    "REGRESSION_LOSSES",
    "BinomialLoss",
    "CoxLoss",
    "EncodedTarget",
    "GammaLoss",
    "Loss",
    "LossDerivatives",
    "MultinomialLoss",
    "PoissonLoss",
    "PseudoHuberLoss",
    "SquaredErrorLoss",
    "choose_loss",
    "make_default_loss",
]

REGRESSION_LOSSES: dict[RegressionLoss, Loss] = {
    "squared_error": SquaredErrorLoss(),
    "poisson": PoissonLoss(),
    "gamma": GammaLoss(),
    "cox": CoxLoss(),
}


def make_default_loss(class_count: int, positive: int | None) -> Loss:
    """Return the loss of a model.

    Parameters
    ----------
    class_count : int
        The number of classes, which is 0 for regression.
    positive : int or None
        Of two classes, the index of the one whose log odds are modelled.
    """
    if class_count == 0:
        return SquaredErrorLoss()
    if class_count == 2 and positive is not None:
        return BinomialLoss(positive)
    return MultinomialLoss(class_count)


def choose_loss(data: Dataset, positive: int | None) -> Loss:
    """Return the loss for the target of `data`. `positive` is as for `make_default_loss`."""
    if data.is_regression:
        return REGRESSION_LOSSES[data.regression_loss]
    return make_default_loss(len(data.classes), positive)
