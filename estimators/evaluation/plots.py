"""Plots of loss against size, of the gain and ROC curves, of calibration and of survival."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..formatting import format_number, format_probability
from ..front import Front, create_axes
from ..model import Model
from .scores import Evaluation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REFERENCE_STYLE: dict[str, Any] = {"color": "0.6", "linewidth": 1}


def plot_front(
    front: Sequence[Model], ax: Axes | None = None, *, evaluation: Evaluation | None = None
) -> Axes:
    """Plot the minimised loss against size.

    Parameters
    ----------
    front : sequence of models
        An estimator's ``front_``.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    evaluation : Evaluation, optional
        From `cross_validate`. It adds the loss on held-out rows.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from evolvent.datasets import loans
    >>> from evolvent.gabil import GabilClassifier
    >>> plot_front(GabilClassifier(random_state=0).fit(*loans()).front_).get_ylabel()
    'log loss'
    """
    ax = Front(front).plot(ax=ax)
    if evaluation is not None and evaluation.by_size:
        sizes, losses = zip(*evaluation.by_size.items(), strict=True)
        ax.step(sizes, losses, ".--", where="post", label="held-out rows")
        ax.legend(frameon=False)
    return ax


def plot_gain(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """Plot the gain curve of `evaluation` on `ax` or a new figure, and return the axes."""
    gain = evaluation.gain
    if gain is None:
        raise ValueError("A gain curve needs probabilities, and rows of two classes.")
    ax = ax or create_axes()
    positive_weight = evaluation.confusion[evaluation.classes.index(evaluation.positive)].sum()
    positive_percent = 100 * positive_weight / evaluation.rows
    ax.plot(100 * gain.index, 100 * gain, label="model", zorder=3, clip_on=False)
    ax.plot([0, positive_percent, 100], [0, 100, 100], ":", label="perfect", **_REFERENCE_STYLE)
    ax.plot([0, 100], [0, 100], "--", label="chance", **_REFERENCE_STYLE)
    ax.set(xlabel="rows, the riskiest first (%)", ylabel="cases found (%)", xlim=0, ylim=0)
    ax.legend(frameon=False, loc="lower right")
    return ax


def plot_roc(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """Plot the ROC curve of `evaluation` on `ax` or a new figure, and return the axes."""
    if evaluation.roc is None:
        raise ValueError("A ROC curve needs probabilities, and rows of two classes.")
    ax = ax or create_axes()
    ax.plot(*(100 * evaluation.roc.to_numpy().T), label="model", zorder=3, clip_on=False)
    ax.plot([0, 100], [0, 100], "--", label="chance", **_REFERENCE_STYLE)
    ax.set(xlabel="false positive rate (%)", ylabel="true positive rate (%)", xlim=0, ylim=0)
    ax.legend(frameon=False, loc="lower right")
    return ax


def plot_survival(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """Plot the Kaplan-Meier curve of each score band on `ax` or a new figure. Return the axes."""
    curves = evaluation.survival_curves
    if curves is None or evaluation.bands is None or evaluation.horizon is None:
        raise ValueError("Survival curves need a survival analysis with a baseline hazard.")
    ax = ax or create_axes()
    for band, risk in evaluation.bands["predicted"][::-1].items():
        label = f"{band}: {format_probability(risk)}"
        ax.step(curves.index, 100 * curves[band], where="post", label=label, clip_on=False)
    ax.axvline(evaluation.horizon, linestyle=":", **_REFERENCE_STYLE)
    ax.set(xlabel="time", ylabel="still without an event (%)", xlim=0, ylim=(0, 100))
    title = f"band: predicted\nrisk by {format_number(evaluation.horizon)}"
    ax.legend(title=title, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def plot_calibration(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """Plot observed against predicted means on `ax` or a new figure, and return the axes.

    The bars are two standard errors of the bins of `evaluation`.
    """
    if evaluation.calibration is None:
        raise ValueError("A calibration plot needs a regression, or two classes' probabilities.")
    ax = ax or create_axes()
    bins = evaluation.calibration * (100 if evaluation.has_probabilities else 1)
    ax.errorbar(bins["predicted"], bins["observed"], 2 * bins["standard_error"], fmt="o")
    lows, highs = zip(ax.get_xlim(), ax.get_ylim(), strict=True)
    limits = (min(lows), max(highs))
    if evaluation.has_probabilities:
        limits = (0, min(max(highs), 102))
    ax.plot(limits, limits, "--", **_REFERENCE_STYLE)
    ax.locator_params(nbins=5)  # Tick labels of six digits would overlap.
    unit = "rate (%)" if evaluation.classes else "mean"
    if evaluation.horizon is not None:
        unit = f"risk by {format_number(evaluation.horizon)} (%)"
    ax.set(xlabel=f"predicted {unit}", ylabel=f"observed {unit}", xlim=limits, ylim=limits)
    return ax
