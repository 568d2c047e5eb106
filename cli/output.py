"""Print results to standard output, and notes and progress to standard error."""

import json
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

INTERRUPTED_EXIT_CODE = 130
"""The exit code after SIGINT."""
_PIPE_WIDTH = 80
_MAX_TERMINAL_WIDTH = 120


def get_output_width() -> int:
    """Return the line width for results. It is fixed for a pipe, so that output is reproducible."""
    if not sys.stdout.isatty():
        return _PIPE_WIDTH
    return min(shutil.get_terminal_size().columns, _MAX_TERMINAL_WIDTH)


def print_note(text: str) -> None:
    """Print `text`, which is not part of the result, to standard error."""
    with suppress(OSError):  # A closed standard error must not abort the command.
        print(text, file=sys.stderr, flush=True)


def print_json(result: Any) -> None:
    """Print `result` as JSON to standard output."""
    write_text(json.dumps(result, indent=2, default=str), None)


def write_text(text: str, path: Path | None) -> None:
    """Write `text` and a final newline atomically to `path`, or to standard output for None."""
    from evolvent.ga.support.files import atomic_write

    text = text.removesuffix("\n")
    if path is not None:
        with atomic_write(path) as file:
            file.write(f"{text}\n".encode())
        return
    try:
        print(text, flush=True)
    except OSError as error:
        error.filename = "standard output"
        raise


class DeferredErrors:
    """A context manager that defers errors to its exit, so that one failed step loses no other."""

    def __enter__(self) -> Self:
        self.errors: list[Exception] = []
        return self

    def run_step(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """Return ``step(*arguments)``, or None if it raises OSError or ValueError."""
        try:
            return step(*arguments)
        except (OSError, ValueError) as error:
            self.errors.append(error)
            return None

    def __exit__(self, exception_type: object, *_: object) -> None:
        if self.errors and exception_type is None:
            # A broken pipe exits silently, so any other error takes precedence.
            raise min(self.errors, key=lambda error: isinstance(error, BrokenPipeError))


@contextmanager
def show_status() -> Iterator[Callable[[str], None]]:
    """Yield a function that sets a transient status line, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    from rich.console import Console

    with Console(stderr=True).status("") as status:
        yield status.update
