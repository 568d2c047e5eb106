"""Open a path, a file object or standard input as a seekable file, and decode its text."""

import codecs
import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

Source = str | os.PathLike[str] | IO[bytes]
type TableSource = IO[bytes] | Path
"""A seekable binary file, or a directory of Parquet files."""

UNKNOWN_FORMAT_MESSAGE = "This is not a text file, a workbook or a Parquet file."
_MEGABYTE = 1_000_000
_SAMPLE_BYTES = 20_000
_GZIP_SIGNATURE = b"\x1f\x8b"
_WESTERN_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_OTHER_ENCODINGS = ["cp1250", "cp1251", "koi8-r", "gb18030", "big5", "cp932", "euc-jp", "cp949"]
_NON_WESTERN_PATTERN = re.compile(
    rb"(?:[\x80-\xff][\x40-\xff]){2}|(?<![A-Za-z])[\x80-\xff]{2}"  # Runs of non-ASCII letters.
    rb"|[\x8a\x8c-\x8f\x9a\x9c-\x9f]|[\xa3\xa5\xaf\xb3\xb9][a-z]|[a-z]{2}[\xb3\xb9\xbf]|\xf1[cks]"
)
"""Bytes that are unlikely in Windows-1252, where Polish has a symbol inside a word: "Wroc³aw"."""


@contextmanager
def open_source(source: Source) -> Iterator[IO[bytes]]:
    """Yield the content of `source` as a seekable binary file, decompressed if it is gzipped.

    `source` is a path, a binary file object, or "-" for standard input.
    """
    with ExitStack() as stack:

        def copy_stream(stream: IO[bytes] | gzip.GzipFile) -> IO[bytes]:
            copy = stack.enter_context(tempfile.SpooledTemporaryFile(32 * _MEGABYTE))
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            return copy

        if not isinstance(source, str | os.PathLike):
            file = source
        elif source == "-":
            file = sys.stdin.buffer
        else:
            file = stack.enter_context(Path(source).open("rb"))
        if not isinstance(file.read(0), bytes):
            raise ValueError(
                "source must be a path, or a file opened in binary mode ('rb') such as BytesIO, "
                f"not {type(file).__name__}."
            )
        if not (file.seekable() and file.tell() == 0):
            file = copy_stream(file)
        if read_prefix(file, 2) == _GZIP_SIGNATURE:
            limit = compute_decompression_limit(file)
            decompressed = gzip.GzipFile(fileobj=file, mode="rb")
            try:
                check_decompressed_size(decompressed.seek(limit + 1), limit)
                decompressed.seek(0)
                file = copy_stream(decompressed)
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise ValueError(f"The gzipped file is corrupt or truncated: {error}.") from None
        yield file


@contextmanager
def open_table_source(source: Source) -> Iterator[TableSource]:
    """Yield the path of `source` if it is a directory, or else what `open_source` yields."""
    if isinstance(source, str | os.PathLike) and source not in ("", "-") and Path(source).is_dir():
        yield Path(source)
    else:
        with open_source(source) as file:
            yield file


def read_prefix(file: IO[bytes], size: int) -> bytes:
    """Return the first `size` bytes of `file`, and rewind it."""
    file.seek(0)
    prefix = file.read(size)
    file.seek(0)
    return prefix


def compute_decompression_limit(file: IO[bytes]) -> int:
    """Return the maximum size in bytes to which the compressed `file` may expand."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return min(max(100 * size, 100 * _MEGABYTE), 2_000 * _MEGABYTE)


def check_decompressed_size(size: int, limit: int) -> None:
    """Raise ValueError if `size` exceeds `limit`, both in bytes."""
    if size > limit:
        raise ValueError(
            f"The file expands to more than {limit // _MEGABYTE:,} MB, which is the limit for a "
            "compressed file of its size. If it is a valid table, save it as uncompressed CSV."
        )


def detect_encoding(file: IO[bytes]) -> str:
    """Return the name of the Python codec of `file`, or raise ValueError if it is not text."""
    sample = read_prefix(file, _SAMPLE_BYTES)
    if b"\0" not in sample:  # UTF-16 cannot be split into lines as bytes.
        sample = _sample_non_ascii_lines(file)
    if not sample:
        return "utf-8"

    import chardet  # Deferred: ASCII files do not need it.

    # Given every candidate, chardet reads a short file's "Köln" as Big5, and its "£" as "Ł".
    candidates = _WESTERN_ENCODINGS
    if _NON_WESTERN_PATTERN.search(sample):
        candidates = _WESTERN_ENCODINGS + _OTHER_ENCODINGS
    detection = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=candidates)
    if detection["encoding"] is None:
        raise ValueError(UNKNOWN_FORMAT_MESSAGE)
    return codecs.lookup(detection["encoding"]).name


def _sample_non_ascii_lines(file: IO[bytes]) -> bytes:
    """Return the first non-ASCII lines. They may be at the end, and ASCII only adds noise."""
    sample = b""
    while len(sample) < _SAMPLE_BYTES and (chunk := file.read(_SAMPLE_BYTES)):
        lines = chunk + file.readline(_MEGABYTE)
        if not lines.isascii():
            sample += b"".join(line for line in lines.splitlines(True) if not line.isascii())
    return sample


@contextmanager
def open_text(file: IO[bytes], encoding: str) -> Iterator[io.TextIOWrapper]:
    """Yield `file` decoded with `encoding`, after any byte-order mark, with line ends intact."""
    file.seek(0)
    try:
        stream = io.TextIOWrapper(file, encoding, newline="")
    except LookupError:
        raise ValueError(
            f"encoding={encoding!r} is not a known encoding, such as 'cp1250'."
        ) from None
    try:
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        yield stream
    except UnicodeError as error:
        raise ValueError(
            f"The file is not {encoding} text ({error}). Set its encoding with encoding=."
        ) from None
    finally:
        if not file.closed:
            stream.detach()


def read_text(source: Source, encoding: str | None = None) -> str:
    """Return the text of `source`, which may be gzipped. By default `encoding` is detected."""
    with open_source(source) as file, open_text(file, encoding or detect_encoding(file)) as stream:
        return stream.read()
