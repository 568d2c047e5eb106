"""Atomic file writes."""

import glob
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_MAX_SYMLINK_DEPTH = 40


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only once it is complete and on disk.

    A pipe, a device or a name such as ``/dev/stdout`` is written to directly.
    """
    target = Path(os.path.realpath(path))
    temporary_path = _make_temporary_path(target)
    try:
        with _open_special_file(Path(path)) or _replace_on_exit(target, temporary_path) as file:
            yield file
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(temporary_path)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise `OSError` unless a file can be written beside `path`. `path` itself is not modified."""
    temporary_path = _make_temporary_path(Path(os.path.realpath(path)))
    try:
        with temporary_path.open("xb") as file:
            file.write(b"\0")  # An empty file can be created even on a full disk.
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _make_temporary_path(target: Path) -> Path:
    return target.parent / f".{target.name}.{secrets.token_hex(4)}.tmp"


def _open_special_file(path: Path) -> AbstractContextManager[BinaryIO] | None:
    """Open `path` if it is a pipe, a device or a descriptor. Return None for a regular file."""
    link = path
    for _ in range(_MAX_SYMLINK_DEPTH):
        # Reopening /dev/stdout would truncate a log file that the shell is appending to.
        if link.name.isdecimal() and link.parent.resolve() == Path("/dev/fd").resolve():
            sys.stdout.flush()
            return os.fdopen(os.dup(int(link.name)), "wb")
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return path.open("wb") if path.exists() and not path.is_file() else None


@contextmanager
def _replace_on_exit(target: Path, temporary_path: Path) -> Iterator[BinaryIO]:
    """Yield an anonymous file, which a killed process cannot leave behind, and link it at exit."""
    try:
        with _open_anonymous_file(target.parent) as file:
            yield file
            file.flush()
            _link_file(file, temporary_path, target)
        temporary_path.replace(target)
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _open_anonymous_file(directory: Path) -> BinaryIO:
    with suppress(AttributeError, OSError):  # Only Linux can link an anonymous file later.
        return os.fdopen(os.open(directory, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    try:
        return tempfile.TemporaryFile(dir=directory)
    except OSError as error:  # Omit the random file name from the message.
        raise OSError(error.errno, error.strerror) from None


def _link_file(file: BinaryIO, temporary_path: Path, target: Path) -> None:
    """Link or else copy `file` to `temporary_path`, with the permissions of `target`."""
    with suppress(NotImplementedError, OSError):
        descriptor_path = f"/proc/self/fd/{file.fileno()}"
        if target.exists():
            shutil.copymode(target, descriptor_path)
        os.fsync(file.fileno())
        # Without src_dir_fd, Python would link to the symlink itself, and not to its file.
        os.link(descriptor_path, temporary_path, src_dir_fd=file.fileno())
        return
    with temporary_path.open("xb") as copy:
        if target.exists():
            shutil.copymode(target, temporary_path)
        file.seek(0)
        shutil.copyfileobj(file, copy)
        copy.flush()
        os.fsync(copy.fileno())


def remove_temporary_files(path: str | os.PathLike[str]) -> None:
    """Remove the files that `atomic_write` left beside `path`, if it was killed before renaming."""
    target = Path(path).resolve()
    for temporary_path in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.tmp"):
        temporary_path.unlink(missing_ok=True)
