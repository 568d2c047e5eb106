"""The trade-off between size and loss: the best model found at each size."""

from typing import TYPE_CHECKING

import pandas as pd

from .model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MIN_PLOTTED_LOSS = 1e-16
"""A log scale cannot show an exact fit, so it is drawn at the precision of float64."""


class Front[M: Model](tuple[M, ...]):
    """Models from the smallest to the largest, each with a lower training loss than the last."""

    def get_best_within(self, size: int) -> M:
        """Return the best model that has at most `size` conditions or nodes."""
        candidates = [model for model in self if model.size <= size]
        if not candidates:
            smallest = self[0]
            raise ValueError(
                f"No model has {size} {smallest.size_name} or fewer. The least is {smallest.size}."
            )
        return candidates[-1]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each model, with its size and its scores on the training rows."""
        return pd.DataFrame([{"size": model.size, **model.training_scores} for model in self])

    def plot(self, chosen: M | None = None, ax: Axes | None = None) -> Axes:
        """Plot the training loss against size on `ax`, ring the `chosen` model, and return `ax`."""
        if not (self and all(model.training_scores for model in self)):
            raise ValueError("There is no front to plot. Give the front_ of a fitted estimator.")
        if ax is None:
            ax = create_axes()
        loss_name = next(iter(self[0].training_scores))
        sizes = [model.size for model in self]
        losses = [max(model.training_scores[loss_name], _MIN_PLOTTED_LOSS) for model in self]
        ax.step(sizes, losses, "o-", where="post", label="training rows")
        if chosen in self:
            i = self.index(chosen)
            ax.plot(sizes[i], losses[i], "o", markersize=14, fillstyle="none", label="chosen")
        scale = "log" if losses[-1] < losses[0] / 100 else "linear"
        ax.set(xlabel=self[0].size_name, ylabel=loss_name.replace("_", " "), yscale=scale)
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        ax.legend(frameon=False)
        return ax


def create_axes() -> Axes:
    """Return the axes of a new figure."""
    import matplotlib.pyplot as plt  # Imported here, since only a plot needs it.

    return plt.subplots(layout="constrained")[1]
