"""What every estimator shares: its front, losses, storage, exports and evaluation."""

from typing import TYPE_CHECKING, Any

from .exceptions import OutlierWarning
from .front import Front

if TYPE_CHECKING:
    from .feature_selection import GeneticFeatureSelector

__all__ = ["Front", "GeneticFeatureSelector", "OutlierWarning"]


def __getattr__(name: str) -> Any:
    """Import `GeneticFeatureSelector` on first use, since scikit-learn is slow to load."""
    if name != "GeneticFeatureSelector":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .feature_selection import GeneticFeatureSelector

    return GeneticFeatureSelector
