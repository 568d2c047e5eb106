"""Named arrays and a JSON header in one `.npz` file, which is read as untrusted input."""

import io
import json
import os
import tokenize
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..support.files import atomic_write
from .schema import ArrayKey

Arrays = dict[str, NDArray[Any]]

# What zipfile, NumPy's header parser and json raise for malformed input.
_PARSE_ERRORS = (
    zipfile.BadZipFile,
    tokenize.TokenError,
    EOFError,
    LookupError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def write_archive(path: str | os.PathLike[str], header: dict[str, Any], arrays: Arrays) -> None:
    """Write the JSON `header` and the `arrays` to `path`, atomically."""
    members: dict[str, Any] = {ArrayKey.HEADER: np.array(json.dumps(header).encode()), **arrays}
    if any(array.dtype.hasobject for array in members.values()):
        raise ValueError("A checkpoint cannot hold genomes that are stored as Python objects.")
    with atomic_write(path) as file:
        np.savez(file, **members)


def read_archive(path: str | os.PathLike[str]) -> tuple[Any, Arrays]:
    """Return the header and the arrays in the file at `path`, or raise `ValueError`.

    `numpy.load` allocates whatever size a file declares. Here memory is bounded by the file's size.
    """
    content = Path(path).read_bytes()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()
            is_compressed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
            if is_compressed or sum(member.compress_size for member in members) > len(content):
                raise ValueError("its members are compressed, or larger than the file")
            arrays = {
                member.filename.removesuffix(".npy"): _parse_npy(archive.read(member))
                for member in members
            }
        encoded_header = arrays.pop(ArrayKey.HEADER)
        return json.loads(encoded_header.tobytes()), arrays
    except _PARSE_ERRORS as error:
        raise ValueError(f"it cannot be unpacked ({error})") from error


def _parse_npy(content: bytes) -> NDArray[Any]:
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    # `frombuffer` rejects object dtypes, so nothing is ever unpickled.
    items = np.frombuffer(bytearray(file.read()), dtype)
    return np.asarray(items.reshape(shape, order="F" if is_fortran_order else "C"), order="C")
