"""The entry point, which registers the commands and reports input errors without a traceback.

A command imports the rest of Evolvent inside its function, so that `--help` starts quickly.
"""

import atexit
import gc
import io
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from .commands.blocks import blocks
from .commands.formula import formula
from .commands.learn import learn
from .commands.predict import predict
from .commands.score import score
from .commands.show import show
from .commands.synthesize import synthesize
from .commands.tsp import tsp
from .compiling import install_compilation_notice
from .flags import rewrite_as_flags, set_active_command

_LIBRARY_SETTINGS = {
    "MIMALLOC_ARENA_RESERVE": "64MiB",  # pyarrow's allocator would reserve 1 GiB at once.
    "OMP_THREAD_LIMIT": "4",  # pyarrow would start a thread for each core.
    "OPENBLAS_NUM_THREADS": "1",  # No matrix here is large enough to gain from more.
}
"""Each thread reserves address space, which `ulimit -v` counts. These keep it under 2 GB."""

app = typer.Typer(
    help="Learn readable rules, and evolve programs, formulas and tours.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (learn, predict, score, show):
    app.command()(command)
app.command()(formula)
app.command()(synthesize)
app.command()(tsp)
app.add_typer(blocks, name="blocks")


@app.callback(invoke_without_command=True)
def print_version(
    is_requested: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if is_requested:
        print(f"evolvent {version('evolvent')}")
        raise typer.Exit


def main() -> None:
    """Run the command line."""
    # On Windows a pipe defaults to a legacy code page, which cannot encode every name.
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")
    gc.set_threshold(100_000)  # At the default, collections take a sixth of the start-up time.
    atexit.register(gc.freeze)  # This skips the final collection, which takes 0.2 s.
    for name, value in _LIBRARY_SETTINGS.items():
        os.environ.setdefault(name, value)
    install_compilation_notice()
    set_active_command(app, sys.argv[1:])
    try:
        app(prog_name="evolvent")
    except OSError as error:
        prefix = f"{error.filename}: " if error.filename else ""
        sys.exit(f"Error: {prefix}{error.strerror or error}")
    except ValueError as error:
        sys.exit(f"Error: {rewrite_as_flags(str(error))}")
    except MemoryError:
        sys.exit("Error: There is not enough memory for this input.")
