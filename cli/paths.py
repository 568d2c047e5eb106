"""Validate output paths before any work starts, so that no input or result is lost."""

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Check that every input exists, and that every output is a distinct, writable file.

    Parameters
    ----------
    outputs : mapping
        The path that each flag names, or None if the flag is not set.
    inputs : iterable
        The input paths. "-" is standard input, and None is ignored.

    Raises
    ------
    OSError
        If an input does not exist.
    ValueError
        If an output cannot be written, or is also an input or another output.
    """
    sources = [source for source in inputs if source is not None]
    for source in sources:
        if source != "-":
            Path(source).stat()  # A missing test file must fail before training, not after it.
    flags_by_path: dict[Path, str] = {}
    for flag, path in outputs.items():
        if path is None:
            continue
        if path.is_dir():
            raise ValueError(f"{flag} needs the name of a file, but {path} is a directory.")
        if path.exists() and not path.is_file():  # A pipe or a device has no content to overwrite.
            continue
        if any(_is_same_file(path, source) for source in sources):
            raise ValueError(f"{flag} would overwrite the input {path}. Choose another name.")
        real_path = Path(os.path.realpath(path))
        first_flag = flags_by_path.setdefault(real_path, flag)
        if first_flag != flag:
            raise ValueError(f"{first_flag} and {flag} both name {path}. Choose two names.")
        if not real_path.parent.is_dir():
            raise ValueError(f"{flag} cannot write {path}: there is no directory {path.parent}.")
        existing_paths = filter(Path.exists, (real_path.parent, real_path))
        if not all(os.access(existing, os.W_OK) for existing in existing_paths):
            raise ValueError(f"{flag} cannot write {path}: permission denied.")


def _is_same_file(path: Path, source: str | Path) -> bool:
    with suppress(OSError):
        source_stat = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
        return os.path.samestat(path.stat(), source_stat)
    return False
