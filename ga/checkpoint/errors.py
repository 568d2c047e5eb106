"""Errors and warnings for a checkpoint that cannot be resumed or written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


class CheckpointMismatchError(ValueError):
    """The checkpoint file belongs to another search, which either wrote it or has it locked.

    The file is unchanged. A damaged file raises a plain `ValueError` instead.
    """


class CheckpointWarning(UserWarning):
    """A checkpoint could not be written during a search. The search continues."""


@contextmanager
def report_resume_failure(path: str | os.PathLike[str]) -> Iterator[None]:
    """Add `path` and the remedy to the message of any `ValueError`."""
    try:
        yield
    except ValueError as error:
        is_mismatch = isinstance(error, CheckpointMismatchError)
        error_type = CheckpointMismatchError if is_mismatch else ValueError
        raise error_type(
            f"Cannot resume from {os.fspath(path)}: {error}. The file is unchanged. "
            "To start again, delete it or use another path. Each search needs its own file."
        ) from None


@contextmanager
def report_damage() -> Iterator[None]:
    """Report any `ValueError` as damage to the file."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"it is damaged, or not a checkpoint: {error}") from error
