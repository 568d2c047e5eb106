"""Plot a tour."""

from collections.abc import Sequence

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

from evolvent.ga.genomes import Floats, Indices

MAX_LABELS = 40


def plot_tour(
    points: Floats,
    tour: Indices,
    labels: Sequence[str] | None,
    is_geographic: bool,
    ax: Axes | None,
) -> Axes:
    """Draw a closed tour with its first city highlighted, and return the axes.

    Parameters
    ----------
    points : ndarray of shape (city_count, 2)
    tour : ndarray of shape (city_count,)
    labels : sequence of str or None
        They are drawn only for up to `MAX_LABELS` cities.
    is_geographic : bool
        Whether `points` holds longitudes and latitudes.
    ax : Axes or None
        None creates a figure.
    """
    if ax is None:
        ax = pyplot.subplots(figsize=(7, 6), layout="constrained")[1]
    marker_size = float(np.clip(30 / len(tour) ** 0.5, 0.3, 4))
    ax.plot(
        *points[np.append(tour, tour[0])].T,
        "o-",
        ms=marker_size,
        lw=min(1.2, marker_size),
        mfc="k",
        mew=0,
    )
    ax.plot(*points[tour[0]], "o", color="tab:red")
    if labels and len(labels) <= MAX_LABELS:
        for label, (x, y) in zip(labels, points, strict=True):
            ax.annotate(label, (x, y), (4, 4), textcoords="offset points", size=8, parse_math=False)
    # A degree of longitude shrinks toward the poles.
    longitude_scale = max(0.2, np.cos(np.radians(points[:, 1].mean()))) if is_geographic else 1
    ax.set_aspect(1 / longitude_scale, adjustable="datalim")
    if is_geographic:
        ax.set(xlabel="longitude", ylabel="latitude")
    return ax


def embed_in_plane(distances: Floats) -> Floats:
    """Return points of shape (city_count, 2) that approximate the matrix `distances`.

    The method is classical multidimensional scaling.
    """
    squares = distances**2
    double_centred = squares - squares.mean(0) - squares.mean(1)[:, None] + squares.mean()
    eigenvalues, eigenvectors = np.linalg.eigh(-double_centred / 2)
    largest = [-1, -min(2, len(eigenvalues))]
    return np.asarray(eigenvectors[:, largest] * np.sqrt(np.maximum(eigenvalues[largest], 0)))
