"""A progress bar on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from ..result import Result
from .run import Observer


@contextmanager
def show_progress(generations: int | None) -> Iterator[Observer]:
    """Yield an observer that updates a bar, which is shown only in a terminal or a notebook.

    `generations` is the length of the bar, or None if it is unknown.
    """
    console = Console(stderr=True)
    columns = BarColumn(20), TextColumn("{task.description}"), TimeElapsedColumn()
    is_hidden = not (console.is_terminal or console.is_jupyter)
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=is_hidden
    ) as bar:
        task = bar.add_task("starting", total=generations)

        def update_bar(result: Result) -> None:
            latest = result.records[result.generations]
            text = f"best {result.sign * latest.best_ever + 0.0:.6g}"
            if latest.violation > 0:
                text = f"none feasible, lowest violation {latest.violation:.3g}"
            elif latest.nadir:
                text = f"front of {latest.front}, hypervolume {latest.hypervolume:.6g}"
            text = f"generation {latest.generation:,}, {text}"
            bar.update(task, completed=latest.generation, description=text)

        yield update_bar
