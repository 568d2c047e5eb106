"""Saved models: JSON files that name their format and its version. Reading one runs no code.

A document is a dataclass or a `msgspec.Struct`. msgspec checks its types, and its
``__post_init__`` raises `ValueError` for anything else that is wrong.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from evolvent.ga.support.files import atomic_write

type FilePath = str | os.PathLike[str]

MAX_BYTES = 64 * 2**20
MAX_VALUES = 8_000_000
"""Small values, such as empty lists, take far more space in memory than in a file."""


class _Header(msgspec.Struct):
    format: str
    version: Any = None


def write_document(path: FilePath, format: str, version: int, document: Any) -> None:
    """Write `document` to `path` atomically, under the given `format` name and `version`."""
    body = {"format": format, "version": version, **msgspec.to_builtins(document)}
    content = msgspec.json.format(msgspec.json.encode(body), indent=1) + b"\n"
    _check_size(content, "The model")
    with atomic_write(path) as file:
        file.write(content)


def read_document(path: FilePath, format: str, versions: Mapping[int, Any]) -> Any:
    """Return the document at `path`, decoded as the type that `versions` maps its version to.

    A file that is damaged, newer, or not in `format` raises `ValueError`.
    """
    content, header = _read_content(path)
    if header.format != format:
        raise ValueError(f"{path} is in the format {header.format[:60]!r}, not {format!r}.")
    if type(header.version) is not int or header.version < 1:
        raise ValueError(f"{path} is damaged: it has no valid version number.")
    if header.version not in versions:
        raise ValueError(
            f"{path} has version {header.version} of its format, and this Evolvent reads up to "
            f"version {max(versions)}. Upgrade Evolvent."
        )
    with report_damage(path):
        return msgspec.json.decode(content, type=versions[header.version])


def read_format(path: FilePath) -> str:
    """Return the format name of the model at `path`, such as "evolvent.formula"."""
    return _read_content(path)[1].format


@contextmanager
def report_damage(path: FilePath) -> Iterator[None]:
    """Re-raise an error about a document's contents as damage to the file at `path`."""
    try:
        yield
    except (ValueError, TypeError, OverflowError, msgspec.DecodeError) as error:
        raise ValueError(f"{path} is damaged: {error!s:.300}") from None


def to_json_value(value: Any) -> Any:
    """Return the parameter `value` as JSON can hold it, or None if it cannot."""
    if isinstance(value, Mapping):
        return [to_json_value(item) for item in value.items()]
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(to_json_value, value))
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else None


def _read_content(path: FilePath) -> tuple[bytes, _Header]:
    with Path(path).open("rb") as file:
        content = file.read(MAX_BYTES + 1).removeprefix(b"\xef\xbb\xbf")
    _check_size(content, os.fspath(path))
    try:
        return content, msgspec.json.decode(content, type=_Header)
    except msgspec.ValidationError:
        raise ValueError(f"{path} is not a model saved by Evolvent: it names no format.") from None
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise ValueError(
            f"{path} is damaged, or is not a saved model: it is not valid JSON ({error})."
        ) from None


def _check_size(content: bytes, subject: str) -> None:
    if len(content) > MAX_BYTES or content.count(b",") > MAX_VALUES:
        raise ValueError(
            f"{subject} exceeds the limit for a saved model: {MAX_BYTES >> 20} MB, and "
            f"{MAX_VALUES:,} values."
        )
