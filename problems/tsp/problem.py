"""The symmetric travelling-salesman problem: the shortest closed tour of a set of cities."""

import math
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from evolvent import ga
from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.parallel.workers import count_workers
from evolvent.ga.stopping import StoppingCriteria

from . import tsplib
from .distances import METRIC_CODES, fill_tour_lengths, make_distance_data, validate_tours
from .space import Tours

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

DEFAULT_PATIENCE = 30
MAX_MAGNITUDE = 1e100
_SINGLE_TOUR_OPTIONS = {"vectorized", "learning", "repair", "constraints"}


class TSP:
    """A symmetric TSP instance: cities, indexed from 0, and the distances between them.

    Parameters
    ----------
    cities : array
        A row of two or three coordinates for each city, or a symmetric matrix of distances.
    metric : str
        "euclidean"; "earth" for latitude and longitude in degrees, giving kilometres; "matrix";
        or one of TSPLIB's rounded distances, "EUC_2D", "EUC_3D", "CEIL_2D", "ATT" and "GEO".
    name : str
        The instance's name, for titles.
    labels : sequence of str, optional
        The cities' names.
    positions : array, optional
        Coordinates for plotting the cities of a distance matrix.

    Examples
    --------
    >>> from evolvent.problems import TSP
    >>> tsp = TSP([(0, 0), (3, 4), (3, 0), (0, 4)])
    >>> result = tsp.solve(seed=0)
    >>> result.fitness, tsp.normalize_tour(result.best)
    (14.0, array([0, 2, 1, 3]))
    """

    def __init__(
        self,
        cities: ArrayLike,
        metric: str = "euclidean",
        *,
        name: str = "",
        labels: Sequence[str] | None = None,
        positions: ArrayLike | None = None,
    ) -> None:
        if metric not in METRIC_CODES:
            raise ValueError(f"metric must be one of {', '.join(METRIC_CODES)}, not {metric!r}.")
        self.cities = _validate_cities(cities, metric)
        self.metric = metric
        self.name = name
        self._distance_data = make_distance_data(self.cities, metric)
        self.labels = None if labels is None else list(labels)
        self.positions = None if positions is None else _validate_cities(positions, "euclidean")
        for parameter, values in ("labels", self.labels), ("positions", self.positions):
            if values is not None and len(values) != len(self):
                raise ValueError(
                    f"{parameter} must have an entry for each of the {len(self)} cities, "
                    f"not {len(values)}."
                )
        if self.positions is None and metric != "matrix":
            self.positions = self.cities[:, [1, 0] if metric in ("earth", "GEO") else [0, 1]]

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Return the instance in the TSPLIB file at `path`, which may be gzipped.

        For other tables, see `from_table`.
        """
        with Path(path).open("rb") as file:
            return cls.parse(tsplib.read_text(file))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Return the instance in `text`, the contents of a TSPLIB file."""
        instance = tsplib.parse(text)
        return cls(
            instance.table, instance.metric, name=instance.name, positions=instance.positions
        )

    @classmethod
    def from_table(cls, table: pd.DataFrame, name: str = "") -> Self:
        """Return the instance called `name` that has a city for each row of `table`.

        The coordinate columns are latitude and longitude, or x, y and optionally z, or else the
        only two numeric columns. A text column supplies the labels. The table may instead hold
        distances: a square matrix, one triangle of it, or a row for each pair of names.
        `evolvent.datasets.read_table` reads such a table from a file.
        """
        from .table import find_cities

        cities, metric, labels = find_cities(table)
        return cls(cities, metric, name=name, labels=labels)

    def __len__(self) -> int:
        return len(self.cities)

    def __repr__(self) -> str:
        prefix = f"{self.name}: " if self.name else ""
        return f"<TSP {prefix}{len(self)} cities, {self.metric}>"

    @cached_property
    def space(self) -> Tours:
        """The search space, for `evolvent.ga.minimize`. Its defaults are those of `solve`."""
        return Tours.from_distance_data(self._distance_data)

    def length(self, tours: ArrayLike) -> Any:
        """Return the length of one tour, or an array of lengths if `tours` has a row for each."""
        tour_array = np.asarray(tours)
        rows = validate_tours(np.atleast_2d(tour_array), len(self))
        lengths = np.empty(len(rows))
        fill_tour_lengths(self._distance_data, rows, lengths)
        return lengths if tour_array.ndim == 2 else float(lengths[0])

    def solve(self, **options: Unpack[ga.Options]) -> ga.Result:
        """Return the result of evolving a short tour, by edge assembly, 2-opt and Or-opt.

        `options` are those of `evolvent.ga.minimize`. With no stopping criterion, the run ends
        after 30 generations without improvement. Without islands, ``n_jobs`` is a number of
        threads. Ctrl-C and ``seconds`` also abort a long generation, and the result then has the
        best tour of the earlier generations.
        """
        settings: Any = {"vectorized": True, **options}
        if all(settings.get(rule.name) is None for rule in fields(StoppingCriteria)):
            settings["patience"] = DEFAULT_PATIENCE
        has_islands = settings.get("islands", 1) != 1
        threads = 1 if has_islands else count_workers(settings.pop("n_jobs", 1))
        seconds = StoppingCriteria(seconds=settings.get("seconds")).seconds
        deadline = math.inf if seconds is None else time.time() + seconds
        if isinstance(settings.get("initial"), Iterable):
            settings["initial"] = list(settings["initial"])
        result = self._find_fallback_result(settings)
        if seconds is not None:
            settings["seconds"] = max(deadline - time.time(), 0)
        try:
            space = replace(self.space, threads=threads, deadline=deadline)
            return ga.minimize(self.length, space, **settings)
        except KeyboardInterrupt as interrupt:
            if isinstance(interrupt, ga.Interrupted):
                result = interrupt.result
            if time.time() >= deadline:
                return replace(result, stopped_by="seconds")
            raise ga.Interrupted(replace(result, stopped_by="interrupt")) from None

    def _find_fallback_result(self, settings: dict[str, Any]) -> ga.Result:
        """Return a one-tour result, for a run that is aborted during a long first generation."""
        options = {name: settings[name] for name in settings.keys() & _SINGLE_TOUR_OPTIONS}
        initial_tours = settings.get("initial")
        if isinstance(initial_tours, list) and initial_tours:
            options["initial"] = [initial_tours[self.length(initial_tours).argmin()]]
        return ga.minimize(self.length, self.space, population=1, generations=0, seed=0, **options)

    def normalize_tour(self, tour: ArrayLike) -> Indices:
        """Return `tour` starting at city 0, and continuing to its lower-indexed neighbour."""
        order: Indices = validate_tours(np.atleast_2d(tour), len(self))[0].astype(np.int64)
        order = np.roll(order, -order.argmin())
        return np.roll(order[::-1], 1) if len(order) > 2 and order[1] > order[-1] else order

    def plot(self, tour: ArrayLike, ax: Axes | None = None) -> Axes:
        """Draw `tour` on `ax` or on a new figure, and return the axes.

        Cities without coordinates are positioned by multidimensional scaling.
        """
        from .plot import embed_in_plane, plot_tour

        points = embed_in_plane(self.cities) if self.positions is None else self.positions[:, :2]
        is_geographic = self.metric in ("earth", "GEO")
        ax = plot_tour(points, self.normalize_tour(tour), self.labels, is_geographic, ax)
        ax.set_title(self.describe(tour), parse_math=False)
        return ax

    def describe(self, tour: ArrayLike) -> str:
        """Return a one-line summary of `tour`: the name, the number of cities and the length."""
        prefix = f"{self.name}: " if self.name else ""
        length = self.length(tour)
        length_text = f"{length:,.0f}" if length.is_integer() or length >= 1e6 else f"{length:,.6g}"
        unit = " km" if self.metric in ("earth", "GEO") else ""
        noun = "cities" if len(self) > 1 else "city"
        return f"{prefix}{len(self):,} {noun}, length {length_text}{unit}"


def _validate_cities(cities: ArrayLike, metric: str) -> Floats:
    try:
        table = np.array(cities, np.float64)
    except TypeError, ValueError:
        raise ValueError("cities must be rows of numbers, all of the same length.") from None
    if table.ndim != 2 or not len(table):
        raise ValueError(
            f"cities must have at least one city, with a row for each, not shape {table.shape}."
        )
    limit = tsplib.MAX_MATRIX_CITIES if metric == "matrix" else tsplib.MAX_CITIES
    if len(table) > limit:
        raise ValueError(f"There are {len(table):,} cities, and the limit is {limit:,}.")
    column_counts = {"matrix": [len(table)], "euclidean": [2, 3], "EUC_3D": [3]}.get(metric, [2])
    if table.shape[1] not in column_counts:
        expected = " or ".join(map(str, column_counts))
        raise ValueError(
            f"With metric={metric!r}, each city needs {expected} numbers, "
            f"not {table.shape[1]}. For a table of distances, pass metric='matrix'."
        )
    if metric == "matrix":
        np.fill_diagonal(table, 0)
    _reject_cities(
        ~(np.abs(table) <= MAX_MAGNITUDE), "has a number that is missing, or beyond 1e100"
    )
    if metric == "earth":
        _reject_cities(np.abs(table) > (90, 360), "is not at a latitude and longitude in degrees")
    if metric == "matrix":
        _reject_cities(table < 0, "has a negative distance")
        is_asymmetric = np.abs(table - table.T) > 1e-9 * table
        _reject_cities(is_asymmetric, "has an asymmetric distance, but the TSP is symmetric")
        table = np.maximum(table, table.T)
    return table


def _reject_cities(is_invalid: Any, problem: str) -> None:
    """Raise `ValueError` naming the first city whose row of `is_invalid` has a true entry."""
    if is_invalid.any():
        city_number = is_invalid.any(axis=1).argmax() + 1
        raise ValueError(f"City {city_number} (counting from 1) {problem}.")
