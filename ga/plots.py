"""Plots of a run. Each function draws on `ax`, or on a new figure, and returns the axes."""

from typing import TYPE_CHECKING

import numpy as np

from .genomes import join_batches
from .models.linkage import build_linkage_tree, compute_dependence_matrix
from .models.mixing import LinkageTree
from .result import Result
from .textbook.schemata import SchemaTracker

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MIN_LOG_SCALE_RATIO = 1000
MAX_TICK_LABELS = 50


def plot_fitness(result: Result, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Plot the best and mean fitness per generation of `result`, and shade from best to worst.

    A minimised fitness that stays above zero and falls a thousandfold gets a logarithmic scale.
    A run with a `label` shows only its best, so that several can share the axes.

    Examples
    --------
    >>> from evolvent import ga
    >>> ax = ga.plot_fitness(ga.simple_ga(sum, ga.Bits(40), generations=30, seed=0))
    >>> ax.get_ylabel()
    'fitness'
    """
    ax = _prepare_generation_axes(ax, "fitness")
    history = result.history
    generations = history["generation"]
    best = history["best"]
    (line,) = ax.plot(generations, best, label=label or "best")
    if not label:
        ax.plot(generations, history["mean"], label="mean")
        ax.fill_between(
            generations,
            best,
            history["worst"],
            color=line.get_color(),
            alpha=0.15,
            lw=0,
            label="best to worst",
        )
    if result.sign < 0 and 0 < best.min() * MIN_LOG_SCALE_RATIO < best.max():
        ax.set_yscale("log")
    ax.legend()
    return ax


def plot_diversity(result: Result, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Plot the mean distance between genomes per generation of `result`, from 0 (equal) to 1."""
    ax = _prepare_generation_axes(ax, "diversity")
    ax.plot(result.history["generation"], result.history["diversity"], label=label)
    if label:
        ax.legend()
    ax.update_datalim([(0, 0)], updatex=False)
    return ax


def plot_schemata(tracker: SchemaTracker, ax: Axes | None = None) -> Axes:
    """Plot the count of each schema in `tracker`, and Holland's bound as a dashed line."""
    ax = _prepare_generation_axes(ax, "instances")
    for pattern, rows in tracker.history.groupby("schema", sort=False):
        (line,) = ax.plot(rows["generation"], rows["count"], label=pattern)
        ax.plot(rows["generation"], rows["bound"], "--", color=line.get_color(), lw=1)
    ax.plot([], [], "--", color="grey", lw=1, label="Holland's bound")
    ax.legend(prop={"family": "monospace"})
    return ax


def plot_front(result: Result, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Plot the Pareto front of `result`: points for two objectives, else parallel coordinates.

    Examples
    --------
    >>> from evolvent import ga
    >>> objectives = lambda x: (x**2, (x - 2) ** 2)
    >>> ax = ga.plot_front(ga.minimize(objectives, ga.Reals(-5, 5), objectives=2, generations=20))
    """
    front = result.front_fitnesses
    if front.shape[1] < 2:
        raise ValueError("A front needs several objectives. Run the search with objectives=.")
    ax = _get_axes(ax)
    names = [f"objective {column + 1}" for column in range(front.shape[1])]
    if len(names) == 2:
        ax.plot(*front.T, "o", ms=4, label=label)
        ax.set(xlabel=names[0], ylabel=names[1])
    elif len(front):
        low = front.min(axis=0)
        high = front.max(axis=0)
        normalized = (front - low) / np.where(high > low, high - low, 1)
        (line,) = ax.plot(normalized[0], lw=0.8, alpha=0.5, label=label)
        ax.plot(normalized[1:].T, lw=0.8, alpha=0.5, color=line.get_color())
        ticks = [f"{name}\n{low[i]:.3g} to {high[i]:.3g}" for i, name in enumerate(names)]
        ax.set_xticks(range(len(names)), ticks)
        ax.set_ylabel("fraction of the front's range")
    if label:
        ax.legend()
    return ax


def plot_linkage(result: Result, ax: Axes | None = None, grouped: bool = True) -> Axes:
    """Plot the pairwise dependence of genes in the last population of `result` as a heat map.

    With `grouped`, the genes are in the order of the linkage tree, where a block is a dark square.
    """
    LinkageTree().check(result.space)
    dependencies = compute_dependence_matrix(
        join_batches([state.population.genomes for state in result.states])
    )
    order = build_linkage_tree(dependencies)[0] if grouped else np.arange(len(dependencies))
    ax = _get_axes(ax)
    label = "genes, in the order of the linkage tree" if grouped else "gene"
    ax.imshow(dependencies[np.ix_(order, order)], "Blues", vmin=0, vmax=1, interpolation="nearest")
    ax.set(xlabel=label, ylabel=label)
    if grouped:
        tick_indices = np.arange(len(order) if len(order) <= MAX_TICK_LABELS else 0)
        ax.set_xticks(tick_indices, order[tick_indices], fontsize=6, rotation=90)
        ax.set_yticks(tick_indices, order[tick_indices], fontsize=6)
    return ax


def _get_axes(ax: Axes | None) -> Axes:
    import matplotlib.pyplot as plt  # Imported lazily: it is slow to load.

    return ax or plt.subplots(layout="constrained")[1]


def _prepare_generation_axes(ax: Axes | None, y_label: str) -> Axes:
    ax = _get_axes(ax)
    ax.set(xlabel="generation", ylabel=y_label)
    ax.locator_params(axis="x", integer=True)
    return ax
