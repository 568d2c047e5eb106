"""The `checkpoint` option: lock the file, read it, and write it periodically."""

import errno
import json
import math
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any, Self

import msgspec

from ..result import Result
from ..support.checks import check_count
from ..support.files import check_writable, remove_temporary_files
from .errors import CheckpointMismatchError, CheckpointWarning, report_damage, report_resume_failure
from .npz import read_archive, write_archive
from .resuming import RunConfig, SavedRun, check_settings_match, describe_settings
from .schema import FORMAT, VERSION, VERSION_1_UPGRADE, Header
from .snapshot import serialize_run

DEFAULT_INTERVAL_SECONDS = 2.0
# By default, the interval grows if saving would take more than this fraction of the run time.
MAX_TIME_FRACTION = 0.005

# The paths whose failed write was already reported. All stages of a chain share one warning.
_reported_paths: set[str] = set()


@dataclass(frozen=True)
class Checkpoint:
    """Where and how often a search is saved. Passing a plain path uses the defaults.

    A path that is not writable at the start raises `OSError`. A write that fails later does not
    stop the search: it issues one `CheckpointWarning`, and is retried at each later save.

    Parameters
    ----------
    path : str or path
    every : float, optional
        The seconds between saves. By default 2, or more if saves would take over 0.5% of the time.
    chain : JSON value, optional
        Identifies a series of searches that share this file, one after another.
    stage : int
        This search's index in the chain. It replaces a file from an earlier stage.
    notes : JSON value, optional
        Saved with the run, for the code that sets up this stage again. `latest` reads them back.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from evolvent import ga
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     checkpoint = ga.Checkpoint(pathlib.Path(directory, "run.npz"), every=60)
    ...     first = ga.maximize(sum, ga.Bits(50), generations=5, checkpoint=checkpoint)
    ...     longer = ga.maximize(sum, ga.Bits(50), generations=9, checkpoint=checkpoint)
    >>> longer.history[:6].equals(first.history)
    True
    """

    path: str | os.PathLike[str]
    every: float | None = None
    _: KW_ONLY
    chain: Any = None
    stage: int = 0
    notes: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise ValueError(f"checkpoint must be the path of a file, not {self.path!r}.")
        if not (self.every is None or (isinstance(self.every, Real) and self.every >= 0)):
            raise ValueError(f"every must be a number of seconds, not {self.every!r}.")
        check_count(0, stage=self.stage)
        if self.stage and self.chain is None:
            raise ValueError(
                f"stage={self.stage} replaces an existing file, so it requires chain=."
            )

    def latest(self) -> Self:
        """Return this checkpoint with the stage and notes from its file, if the file exists."""
        if not Path(self.path).exists():
            return self
        header = self._read_file().header
        return replace(self, stage=header.stage, notes=header.notes)

    @contextmanager
    def acquire(self) -> Iterator[SavedRun | None]:
        """Lock the file, and yield the run to resume, or None if this stage has not started.

        Raises
        ------
        CheckpointMismatchError
            If another run holds the lock, or the file is from another chain or a later stage.
        OSError
            If the path is not writable, unless this search follows an earlier stage of its chain.
        """
        with ExitStack() as stack:
            write_error = None
            try:
                stack.enter_context(_lock_file(self.path))
                check_writable(self.path)
            except OSError as error:
                write_error = error

            saved_run = self._read_file() if Path(self.path).exists() else None
            if saved_run and saved_run.header.stage < self.stage:
                saved_run = None
            # Failing at the start of a later stage would discard the work of the earlier ones.
            follows_earlier_stage = self.stage > 0 and saved_run is None
            if not follows_earlier_stage:
                if write_error:
                    raise write_error
                _reported_paths.discard(os.fspath(self.path))
            if saved_run:
                saved_stage = str(saved_run.header.stage)
                with report_resume_failure(self.path):
                    check_settings_match({"stage": saved_stage}, {"stage": self.stage})
            yield saved_run

    @contextmanager
    def open_writer(
        self, config: RunConfig, saved_run: SavedRun | None
    ) -> Iterator[CheckpointWriter]:
        """Yield an observer that saves the run of `config`, and save it again on any exit.

        `saved_run` is the value from `acquire`.
        """
        with suppress(OSError):
            remove_temporary_files(self.path)
        writer = CheckpointWriter(self, config, saved_run)
        try:
            yield writer
        finally:
            writer.flush()

    def _read_file(self) -> SavedRun:
        with report_resume_failure(self.path):
            with report_damage():
                if not Path(self.path).is_file():
                    raise ValueError("it is not a regular file")
                document, arrays = read_archive(self.path)
                if not isinstance(document, dict) or document.get("format") != FORMAT:
                    raise ValueError(f"its header does not have the format {FORMAT!r}")
            if document.get("version") == 1:
                document |= VERSION_1_UPGRADE
            version = document.get("version")
            if version != VERSION:
                raise ValueError(f"its format is version {version!r}, but Evolvent reads {VERSION}")
            with report_damage():
                header = msgspec.convert(document, Header)
            if header.chain != json.loads(json.dumps(self.chain)):
                raise CheckpointMismatchError(
                    f"it is from another search, whose chain was {header.chain}, not {self.chain}"
                )
        return SavedRun(self.path, header, arrays)


class CheckpointWriter:
    """An observer that saves the first result it receives, and later ones at intervals.

    Parameters
    ----------
    checkpoint : Checkpoint
    config : RunConfig
    saved_run : SavedRun or None
        The run that is being resumed.
    """

    def __init__(
        self, checkpoint: Checkpoint, config: RunConfig, saved_run: SavedRun | None
    ) -> None:
        self._checkpoint = checkpoint
        # Per-case scores are large, so they are saved only if they cannot be computed again.
        self._includes_cases = config.algorithm.objective.fitness is None
        self._header = Header(
            format=FORMAT,
            version=VERSION,
            settings={},
            explicit_options=[],
            initial_conditions=config.describe_initial_conditions(saved_run),
            revision=config.algorithm.space.revision,
            chain=checkpoint.chain,
            stage=int(checkpoint.stage),
            notes=checkpoint.notes,
            seed=0,  # Each save takes it from the result.
        )
        self._unsaved_result: Result | None = None
        self._next_save_time = -math.inf
        self.set_config(config)

    def set_config(self, config: RunConfig) -> None:
        """Record the settings of `config` with every later result."""
        self.flush()
        self._header.settings = describe_settings(config.settings)
        self._header.explicit_options = sorted(config.explicit_options & config.settings.keys())

    def __call__(self, result: Result) -> None:
        self._unsaved_result = result
        start_time = time.monotonic()
        if start_time < self._next_save_time:
            return
        self.flush()
        end_time = time.monotonic()
        interval = self._checkpoint.every
        if interval is None:
            interval = max(DEFAULT_INTERVAL_SECONDS, (end_time - start_time) / MAX_TIME_FRACTION)
        self._next_save_time = end_time + interval

    def flush(self) -> None:
        """Save the latest result, unless it is already saved. A failed write only warns."""
        result = self._unsaved_result
        if result is None:
            return
        self._header.seed = result.states[0].seed
        arrays = serialize_run(result, self._includes_cases)
        try:
            write_archive(self._checkpoint.path, self._header.to_document(), arrays)
        except OSError as error:
            _warn_of_failed_write(os.fspath(self._checkpoint.path), error)
        else:
            self._unsaved_result = None


def _warn_of_failed_write(path: str, error: OSError) -> None:
    if path in _reported_paths:
        return
    _reported_paths.add(path)
    warnings.warn(
        f"Cannot write the checkpoint {path}: {error.strerror or error}. The search continues and "
        "retries at each later save. Until one succeeds, the file is out of date or missing.",
        CheckpointWarning,
        stacklevel=2,
    )


@contextmanager
def _lock_file(path: str | os.PathLike[str]) -> Iterator[None]:
    """Hold an exclusive lock on a hidden file beside `path`."""
    import filelock  # Imported lazily: only a search with a checkpoint needs it.

    target = Path(path).resolve()
    if not target.parent.is_dir():  # filelock would create the directory.
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    lock_path = target.with_name(f".{target.name}.lock")
    lock = filelock.FileLock(lock_path)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise CheckpointMismatchError(
            f"Another run is using the checkpoint {os.fspath(path)}. "
            "Wait until it ends, or give each run its own file."
        ) from None
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        yield
    finally:
        with suppress(OSError):  # On Windows, only `release` can remove it.
            lock_path.unlink()
        lock.release()
