"""Batches of genomes: a 2-D array with one row per genome, or a `Ragged` if lengths differ."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .support.hashing import hash_bytes
from .support.jit import kernel

type Floats = NDArray[np.float64]
type Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Ragged:
    """Genomes of different lengths. Genome i is ``data[offsets[i]:offsets[i + 1]]``.

    Attributes
    ----------
    data : ndarray of shape (n_items, ...)
        All genomes, concatenated and contiguous. An item is a number, a record or a row.
    offsets : ndarray of shape (n_genomes + 1,)
    """

    data: NDArray[Any]
    offsets: Indices

    @classmethod
    def from_arrays(cls, genomes: Iterable[NDArray[Any]]) -> Self:
        """Return a batch of `genomes`, which are one or more arrays."""
        arrays = list(genomes)
        return cls(np.concatenate(arrays), compute_offsets([len(array) for array in arrays]))

    @property
    def lengths(self) -> Indices:
        """The number of items in each genome."""
        return self.offsets[1:] - self.offsets[:-1]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self.data[start:end] for start, end in pairwise(self.offsets.tolist()))

    def __getitem__(self, key: Indices | NDArray[np.bool_] | slice) -> Self:
        starts = self.offsets[:-1][key]
        offsets = compute_offsets(self.offsets[1:][key] - starts)
        data = np.empty((offsets[-1], *self.data.shape[1:]), self.data.dtype)
        item_size = _get_item_size(self.data)
        _gather_segments(
            _as_uint8(self.data), starts * item_size, _as_uint8(data), offsets * item_size
        )
        return type(self)(data, offsets)


type Genomes = NDArray[Any] | Ragged


def compute_offsets(lengths: Sequence[int] | Indices) -> Indices:
    """Return the offsets, of shape (n_genomes + 1,), of genomes with these `lengths`."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:])
    return offsets


def take_rows(genomes: Any, indices: Indices) -> Any:
    """Return ``genomes[indices]``. For an array, `ndarray.take` is faster than indexing."""
    if type(genomes) is type(indices) is np.ndarray and indices.dtype.kind != "b":
        return genomes.take(indices, 0)
    return genomes[indices]


def take_batches(genomes: Any, indices: Indices) -> Any:
    """Return one batch of `genomes` per row of `indices`, of shape (n_batches, batch_size).

    The result is a 3-D array if `genomes` is an array, and otherwise a list.
    """
    if type(genomes) is np.ndarray:
        return genomes.take(indices, 0)
    return [genomes[row] for row in indices]


def join_batches(batches: Sequence[Any]) -> Any:
    """Return the concatenation of `batches`, which are all arrays or all `Ragged`."""
    if len(batches) == 1:
        return batches[0]
    if isinstance(batches, np.ndarray):
        return batches.reshape(-1, *batches.shape[2:])
    if isinstance(batches[0], Ragged):
        lengths = np.concatenate([batch.lengths for batch in batches])
        arrays = [batch.data for batch in batches]
        if arrays[0].dtype.names and arrays[0].ndim == 1:
            # NumPy copies records field by field, which is slower than copying their bytes.
            data = np.concatenate(list(map(_as_uint8, arrays))).view(arrays[0].dtype)
            return Ragged(data, compute_offsets(lengths))
        return Ragged(np.concatenate(arrays), compute_offsets(lengths))
    return np.concatenate(batches)


def replace_genomes(genomes: Any, indices: Indices, replacements: Any) -> Any:
    """Return a copy of `genomes` with the batch `replacements` at `indices`."""
    if isinstance(genomes, Ragged):
        source_indices = np.arange(len(genomes))
        source_indices[indices] = len(genomes) + np.arange(len(indices))
        return join_batches([genomes, replacements])[source_indices]
    genomes = genomes.copy()
    genomes[indices] = replacements
    return genomes


def compute_changed_mask(
    children: Genomes, parents: Genomes, parent_indices: Indices
) -> NDArray[np.bool_]:
    """Return for each i whether ``children[i]`` differs from ``parents[parent_indices[i]]``."""
    is_changed = np.empty(len(children), np.bool_)
    parent_indices = np.ascontiguousarray(parent_indices)
    _compare_segments(*as_bytes(children), *as_bytes(parents), parent_indices, is_changed)
    return is_changed


def hash_genomes(genomes: Genomes) -> NDArray[np.uint64]:
    """Return a 64-bit hash of each of `genomes`. Checkpoints store these as cache keys."""
    hashes = np.empty(len(genomes), np.uint64)
    _hash_segments(*as_bytes(genomes), hashes)
    return hashes


def as_bytes(genomes: Genomes) -> tuple[NDArray[np.uint8], Indices]:
    """Return a flat byte view of `genomes`, and byte offsets of shape (n_genomes + 1,)."""
    if isinstance(genomes, Ragged):
        return _as_uint8(genomes.data), genomes.offsets * _get_item_size(genomes.data)
    return _as_uint8(genomes), _compute_row_offsets(len(genomes), genomes.nbytes)


@functools.lru_cache(maxsize=16)
def _compute_row_offsets(row_count: int, byte_count: int) -> Indices:
    return np.arange(row_count + 1) * (byte_count // max(row_count, 1))


def _as_uint8(data: NDArray[Any]) -> NDArray[np.uint8]:
    """View any dtype as bytes, so that each kernel below compiles only once."""
    return data.ravel().view(np.uint8)


def _get_item_size(data: NDArray[Any]) -> int:
    return data.nbytes // max(len(data), 1)


@kernel
def _gather_segments(
    source: NDArray[np.uint8], source_starts: Indices, out: NDArray[np.uint8], out_offsets: Indices
) -> None:
    for i in range(len(source_starts)):
        segment = source[source_starts[i] :]
        destination = out[out_offsets[i] : out_offsets[i + 1]]
        for j in range(len(destination)):
            destination[j] = segment[j]


@kernel
def _compare_segments(
    child_data: NDArray[np.uint8],
    child_offsets: Indices,
    parent_data: NDArray[np.uint8],
    parent_offsets: Indices,
    parent_indices: Indices,
    out: NDArray[np.bool_],
) -> None:
    for i in range(len(out)):
        parent_index = parent_indices[i]
        child = child_data[child_offsets[i] : child_offsets[i + 1]]
        parent = parent_data[parent_offsets[parent_index] : parent_offsets[parent_index + 1]]
        is_changed = len(child) != len(parent)
        if not is_changed:
            for j in range(len(child)):  # With no early exit, this loop is vectorised.
                is_changed |= child[j] != parent[j]
        out[i] = is_changed


@kernel
def _hash_segments(data: NDArray[np.uint8], offsets: Indices, out: NDArray[np.uint64]) -> None:
    for i in range(len(out)):
        out[i] = hash_bytes(data, offsets[i], offsets[i + 1])
