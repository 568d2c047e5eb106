"""Koza's artificial ant, which must eat a broken trail of food on a torus."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolvent import ga, gp
from evolvent.ga.support.checks import check_count

from .programs import ProgramProblem

Action = Callable[[], None]
START = "S"
FOOD = "#"
EMPTY = "."
_ANT_FIELDS = ("row", "column", "row_step", "column_step", "remaining_steps")
_ANT_DTYPE = np.dtype([(name, np.int64) for name in _ANT_FIELDS])


class _World(NamedTuple):
    ant: Any
    food: NDArray[np.bool_]


def MOVE(world: _World) -> None:
    """Move forward one cell, and eat any food there."""
    if _take_step(world.ant):
        world.ant.row, world.ant.column = _get_cell_ahead(world)
        world.food[world.ant.row, world.ant.column] = False


def LEFT(world: _World) -> None:
    """Turn left by 90°."""
    ant = world.ant
    if _take_step(ant):
        ant.row_step, ant.column_step = -ant.column_step, ant.row_step


def RIGHT(world: _World) -> None:
    """Turn right by 90°."""
    ant = world.ant
    if _take_step(ant):
        ant.row_step, ant.column_step = ant.column_step, -ant.row_step


@gp.lazy
def IF_FOOD_AHEAD(world: _World, then: Action, otherwise: Action) -> None:
    """Branch on whether the cell ahead has food. This takes no step."""
    if world.food[_get_cell_ahead(world)]:
        then()
    else:
        otherwise()


def PROGN2(first: None, second: None) -> None:
    """Run two actions in sequence. Evaluating the arguments has already done so."""


def PROGN3(first: None, second: None, third: None) -> None:
    """Run three actions in sequence."""


def _take_step(ant: Any) -> bool:
    """Count a step, and return whether it is within the limit."""
    ant.remaining_steps -= 1
    return bool(ant.remaining_steps >= 0)


def _get_cell_ahead(world: _World) -> tuple[int, int]:
    ant = world.ant
    row_count, column_count = world.food.shape
    return (ant.row + ant.row_step) % row_count, (ant.column + ant.column_step) % column_count


def _find_uneaten_pellets(
    program: gp.Program, ant: Any, initial_state: tuple[int, int, int], food: Any, pellets: Any
) -> Any:
    ant.row, ant.column, ant.remaining_steps = initial_state
    ant.row_step = 0
    ant.column_step = 1
    world = _World(ant, food.copy())
    while world.ant.remaining_steps > 0:
        program(world)
    is_uneaten = np.empty(len(pellets), np.bool_)
    for i in range(len(pellets)):
        is_uneaten[i] = world.food[pellets[i, 0], pellets[i, 1]]
    return is_uneaten


_find_uneaten_compiled = gp.compiled(_find_uneaten_pellets, cache=True)


class Ant(ProgramProblem):
    """Control an ant, whose program repeats until the step limit. The error is the uneaten food.

    Parameters
    ----------
    trail : str, optional
        Rows of equal length, with ``#`` for food, ``.`` for none, and one ``S`` where the ant
        starts, facing right. The edges wrap around. By default the Santa Fe trail, of 89 pellets.
    steps : int
        The step limit. Each move and each turn takes one step.

    Examples
    --------
    >>> problem = Ant("S#.#", steps=2)
    >>> int(problem.error(problem.space.parse("MOVE")))
    1
    """

    space = gp.Trees(
        [gp.primitive(IF_FOOD_AHEAD, "IF-FOOD-AHEAD"), PROGN2, PROGN3, MOVE, LEFT, RIGHT],
        initial_depth=(2, 4),
    )
    settings = ga.Options(population=2000)

    def __init__(self, trail: str | None = None, steps: int = 600) -> None:
        check_count(1, steps=steps)
        if trail is None:
            trail = files(__package__).joinpath("santa_fe.txt").read_text()
        grid = _parse_trail(trail)
        start_row, start_column = np.argwhere(grid == START)[0]
        self._food = grid == FOOD
        self._pellet_cells = np.ascontiguousarray(np.argwhere(self._food))
        self._initial_state = (int(start_row), int(start_column), int(steps))
        self.pellets = len(self._pellet_cells)

    def errors(self, programs: gp.Program | gp.Programs) -> Any:
        ant = np.zeros(1, _ANT_DTYPE).view(np.recarray)[0]
        return _find_uneaten_compiled(
            programs, ant, self._initial_state, self._food, self._pellet_cells
        )


def _parse_trail(trail: str) -> NDArray[np.str_]:
    rows = [row.strip() for row in trail.strip().splitlines()]
    for number, row in enumerate(rows, 1):
        if invalid := set(row) - {START, FOOD, EMPTY}:
            raise ValueError(f"Row {number} of trail has {min(invalid)!r}. Use 'S', '#' and '.'.")
        if len(row) != len(rows[0]):
            raise ValueError(f"Row {number} of trail has {len(row)} cells, not {len(rows[0])}.")
    if trail.count(START) != 1 or FOOD not in trail:
        raise ValueError(
            "trail needs exactly one S for the start, and at least one # for food, "
            f"not {trail.count(START)} and {trail.count(FOOD)}."
        )
    return np.array([list(row) for row in rows])
