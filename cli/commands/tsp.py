"""`evolvent tsp`: find a short tour of the cities in a file."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..options import Checkpoint, Drop, Jobs, Json, ReadOptions, Seed, add_table_options
from ..output import INTERRUPTED_EXIT_CODE, get_output_width, print_json, print_note
from ..paths import check_outputs

if TYPE_CHECKING:
    from evolvent.ga import Result
    from evolvent.problems import TSP


@add_table_options()
def tsp(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="A TSPLIB file, or a table of x and y, latitude and longitude, or distances.",
        ),
    ],
    seed: Seed = 0,
    as_json: Json = False,
    plot: Annotated[
        Path | None, typer.Option(help="Plot the tour to a .png, .svg or .pdf.")
    ] = None,
    checkpoint: Checkpoint = None,
    population: Annotated[
        int | None,
        typer.Option(min=1, help="Population size. Larger is slower, and finds shorter tours."),
    ] = None,
    generations: Annotated[
        int | None, typer.Option(min=0, help="Generations to run. Default: until no improvement.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(min=0, help="Time limit in seconds.")] = None,
    islands: Annotated[int, typer.Option(min=1, help="Number of subpopulations.")] = 1,
    jobs: Jobs = 1,
    drop: Drop = None,
    numbers: Annotated[
        list[str] | None,
        typer.Option("--number", metavar="COLUMN", help="Read as numbers. Can be repeated."),
    ] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Find a short closed tour of the cities in a file.

    Cities are numbered from 1. Ctrl-C prints the best tour so far.
    """
    from evolvent import ga
    from evolvent.problems.tsp.problem import DEFAULT_PATIENCE

    from ..cities import read_cities

    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"--plot needs a name that ends in .png, .svg or .pdf, not {plot}.")
    check_outputs({"--plot": plot, "--checkpoint": checkpoint}, [file])
    problem = read_cities(file, drop=drop or [], numbers=numbers or [], **reading)
    options = ga.Options(seed=seed, islands=islands, n_jobs=jobs, checkpoint=checkpoint)
    options |= ga.Options(generations=generations, seconds=seconds, progress=True)
    if generations is None:
        options["patience"] = DEFAULT_PATIENCE
    if population:
        options["population"] = population
    try:
        result = problem.solve(**options)
    except ga.Interrupted as interruption:
        result = interruption.result
        print_note("Interrupted. This is the best tour so far.")
    try:
        _print_tour(problem, result, as_json)
    finally:  # The plot is saved even if printing fails on a closed pipe.
        if plot:
            _save_plot(problem, result, plot)
    if result.stopped_by == "interrupt":
        raise typer.Exit(INTERRUPTED_EXIT_CODE)


def _print_tour(problem: TSP, result: Result, as_json: bool) -> None:
    order = problem.normalize_tour(result.best).tolist()
    tour = [city + 1 for city in order]
    labels = [problem.labels[city] for city in order] if problem.labels else []
    if as_json:
        length = int(result.fitness) if result.fitness.is_integer() else result.fitness
        print_json({"length": length, "tour": tour} | ({"labels": labels} if labels else {}))
        return
    print(problem.describe(order))
    lines = [
        f"{city:>6}  {_replace_unprintable(label)}"
        for city, label in zip(tour, labels, strict=False)
    ]
    print("\n".join(lines or textwrap.wrap(" ".join(map(str, tour)), get_output_width())))


def _replace_unprintable(label: str) -> str:
    return "".join(character if character.isprintable() else " " for character in label)


def _save_plot(problem: TSP, result: Result, path: Path) -> None:
    from matplotlib.figure import Figure

    from evolvent.ga.support.files import atomic_write

    figure = Figure((7, 6), dpi=150, layout="constrained")
    problem.plot(result.best, figure.add_subplot())
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())
