"""The cellular (fine-grained) model: individuals on a torus mate only with their neighbours."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ..algorithm import Survival
from ..custom import check_callable, check_indices
from ..genomes import Indices
from ..population import Population
from ..result import Result
from ..selection.mating import Selection
from ..selection.parents import Roulette, Tournament
from ..selection.ranking import Ranking
from ..selection.survival import ReplaceParent
from ..space import Space
from ..support.checks import check_count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ORTHOGONAL_OFFSETS = [(-1, 0), (1, 0), (0, -1), (0, 1)]
_DIAGONAL_OFFSETS = [(-1, -1), (-1, 1), (1, -1), (1, 1)]
_NEIGHBOUR_OFFSETS = {
    "von neumann": _ORTHOGONAL_OFFSETS,
    "moore": _ORTHOGONAL_OFFSETS + _DIAGONAL_OFFSETS,
}


@dataclass(frozen=True)
class Grid:
    """A cellular GA. Each cell mates with a neighbour, and their child competes for that cell.

    Parameters
    ----------
    rows, columns : int
        The population fills the grid in row-major order, and the edges wrap around.
    neighbourhood : {"von neumann", "moore"}
        The four cells that share a side, or the eight that share a side or a corner.

    Examples
    --------
    >>> from evolvent import ga
    >>> ga.maximize(sum, ga.Bits(30), grid=ga.Grid(8, 8), target=30, seed=0).fitness
    30.0
    """

    rows: int
    columns: int
    neighbourhood: Literal["von neumann", "moore"] = "von neumann"
    is_synchronous = True  # Each cell has exactly one child in a generation.

    def __post_init__(self) -> None:
        check_count(1, rows=self.rows, columns=self.columns)
        if self.neighbourhood not in _NEIGHBOUR_OFFSETS:
            raise ValueError(
                f"neighbourhood must be 'von neumann' or 'moore', not {self.neighbourhood!r}."
            )

    @property
    def cells(self) -> int:
        """The number of individuals on the grid."""
        return self.rows * self.columns

    @functools.cached_property
    def neighbours(self) -> Indices:
        """The indices of the cells that each cell may mate with, of shape (cells, 4 or 8)."""
        cells = np.arange(self.cells).reshape(self.rows, self.columns)
        offsets = _NEIGHBOUR_OFFSETS[self.neighbourhood]
        shifted = [np.roll(cells, offset, (0, 1)).ravel() for offset in offsets]
        return np.column_stack(shifted)

    def __call__(
        self,
        population: Population,
        select: Selection,
        shape: tuple[int, int],
        space: Space,
        rng: np.random.Generator,
    ) -> Indices:
        """Return one row of parent indices per cell: the cell, then neighbours from `select`.

        ``shape[1]`` is the number of parents per mating. If it is 1, as it is without crossover,
        the parent is a neighbour, since otherwise no gene could leave its cell.
        """
        if len(population) != self.cells:
            raise ValueError(
                f"The grid has {self.cells} cells, but the population is {len(population)}. "
                "Pass a Grid as grid=, which sets the population size."
            )
        cells = np.arange(self.cells)
        mate_count = max(1, shape[1] - 1)
        neighbour_count = self.neighbours.shape[1]
        scores = population.scores if population.cases is None else population.cases
        # `choices` has shape (cells, mate_count), and holds column indices of `neighbours`.
        if isinstance(select, Tournament) and select == Tournament(select.size):
            # Vectorised over all cells, which is many times faster.
            entrants = rng.integers(neighbour_count, size=(self.cells, mate_count, select.size))
            winners = scores[self.neighbours[cells[:, None, None], entrants]].argmax(axis=2)
            choices = np.take_along_axis(entrants, winners[..., None], axis=2)[..., 0]
        elif isinstance(select, Roulette | Ranking):  # These accept one row of scores per cell.
            choices = select(scores[self.neighbours], mate_count, rng)
        else:
            rows = [select(scores[indices], mate_count, rng) for indices in self.neighbours]
            choices = np.array(
                [check_indices(row, mate_count, neighbour_count, select) for row in rows]
            )
        matings = np.column_stack([cells, self.neighbours[cells[:, None], choices]])
        return matings[:, -shape[1] :]

    def plot(self, results: Sequence[Result], panels: int = 6) -> Figure:
        """Return a figure of each cell's fitness at `panels` evenly spaced generations.

        Collect `results` with ``callback=results.append``. Only the first island is drawn.
        """
        from matplotlib import colors, pyplot

        check_count(1, panels=panels)
        if not results or len(results[0].states[0].population) != self.cells:
            raise ValueError("results must be collected by a callback from a run on this grid.")
        indices = np.unique(np.linspace(0, len(results) - 1, panels).round().astype(int))
        snapshots = [results[index] for index in indices]
        fitness = np.ma.masked_invalid([result.fitnesses[: self.cells] for result in snapshots])
        is_maximizing = results[0].sign > 0
        # The colour range starts at the first panel's mean, to keep contrast among good values.
        best = fitness.max() if is_maximizing else fitness.min()
        norm = colors.Normalize(*sorted([fitness[0].mean(), best]))
        colormap = "viridis" if is_maximizing else "viridis_r"  # Brighter is better.
        size = (2 * len(snapshots) + 1, 2.4)
        figure, axes = pyplot.subplots(
            1, len(snapshots), figsize=size, layout="compressed", squeeze=False
        )
        for panel, result, values in zip(axes[0], snapshots, fitness, strict=True):
            image = panel.imshow(values.reshape(self.rows, self.columns), colormap, norm)
            panel.set(title=f"generation {result.generations}", xticks=[], yticks=[])
        figure.colorbar(image, ax=axes, label="fitness", extend="min" if is_maximizing else "max")
        return figure


@dataclass(frozen=True)
class GridSurvival:
    """Wraps a survivor selection, so that each survivor stays in its cell if that cell is free.

    The others fill the vacant cells. With crossover, a child's cell is that of its first parent.
    Without it, child i belongs to cell i.
    """

    survive: Survival
    has_crossover: bool

    def __call__(
        self, pool: Population, parent_indices: Indices, rng: np.random.Generator
    ) -> Indices:
        cell_count = len(pool) - len(parent_indices)
        child_cells = parent_indices if self.has_crossover else np.arange(cell_count)
        survivors = self.survive(pool, child_cells, rng)
        survivors = check_indices(survivors, cell_count, len(pool), self.survive)
        survivor_cells = np.concatenate([np.arange(cell_count), child_cells])[survivors]
        occupied_cells, first_claimants = np.unique(survivor_cells, return_index=True)
        survivor_by_cell = np.full(cell_count, -1)
        survivor_by_cell[occupied_cells] = survivors[first_claimants]
        survivor_by_cell[survivor_by_cell < 0] = np.delete(survivors, first_claimants)
        return survivor_by_cell


def apply_grid_options(
    explicit: dict[str, Any], defaults: dict[str, Any], island_count: int
) -> dict[str, Any]:
    """Return the user's `explicit` options, plus those that ``explicit["grid"]`` requires.

    `defaults` are those of the space. Each of the `island_count` islands is one grid.
    """
    grid = explicit["grid"]
    if isinstance(grid, tuple | list) and len(grid) == 2:
        grid = Grid(*grid)
    elif not isinstance(grid, Grid):
        grid = Grid(grid, grid)
    for name in ("mate", "offspring"):
        if name in explicit:
            raise ValueError(f"On a grid, each cell has one child with a neighbour. Omit {name}=.")
    if explicit.get("model") is not None:
        raise ValueError(f"model={explicit['model']!r} uses the whole population. Omit grid=.")
    population_size = grid.cells * island_count
    if explicit.get("population") not in (None, population_size):
        raise ValueError(
            f"The grid holds {population_size} individuals. "
            f"Omit population={explicit['population']!r}."
        )
    has_crossover = (defaults | explicit).get("crossover") is not None
    survive = GridSurvival(check_callable(explicit.get("survive", ReplaceParent())), has_crossover)
    required = {"mate": grid, "population": population_size, "offspring": None, "survive": survive}
    # A default lexicase selection must stay, since it determines the shape of the fitness.
    select = defaults["select"] if hasattr(defaults.get("select"), "by_case") else Tournament()
    return {"select": select, "elite": 0} | explicit | required
