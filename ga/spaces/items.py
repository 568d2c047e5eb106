"""Arbitrary user items, which genomes store as indices into a tuple."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def validate_items(items: Iterable[Any]) -> tuple[Any, ...]:
    """Return `items` as a non-empty tuple, in an order that is the same in every process."""
    if isinstance(items, set | frozenset):
        items = sorted(items, key=repr)
    if isinstance(items, np.ndarray) and items.ndim:
        items = items.tolist() if items.ndim == 1 else map(tuple, items.tolist())
    item_tuple = tuple(items) if isinstance(items, Iterable) else ()
    if not item_tuple:
        raise ValueError(f"items must be a list of at least one item, not {items!r}.")
    return item_tuple


def to_item_array(items: Sequence[Any]) -> NDArray[Any]:
    """Return `items` as a 1-D array: numeric if all have one numeric type, else of objects."""
    item_types = {type(item) for item in items}
    item_type = item_types.pop() if len(item_types) == 1 else object
    if issubclass(item_type, int | float | np.number):
        numbers = np.array(items)
        # NumPy converts integers to floats, with rounding, if some need all 64 bits.
        exact_kinds = "bi" if issubclass(item_type, int) else "if"
        if numbers.dtype.kind in exact_kinds:
            return numbers.astype({"b": np.bool_, "i": np.int64, "f": float}[numbers.dtype.kind])
    return np.fromiter(items, object, len(items))


def encode_items(genomes: Iterable[Any], length: int, items: Sequence[Any]) -> NDArray[np.int64]:
    """Return, for each gene of `genomes`, the index of the first of `items` that equals it.

    The result has shape (genome_count, length). Raise `ValueError` if a genome does not have
    `length` genes, or a gene is not in `items`.
    """
    genes: list[Any] = []
    for genome in genomes:
        row = list(genome) if np.iterable(genome) else None
        if row is None or len(row) != length:
            raise ValueError(f"Each genome must be a sequence of {length} items.")
        genes += row
    try:
        index_by_key = {item: index for index, item in reversed(list(enumerate(items)))}
        indices = [index_by_key[gene] for gene in genes]
    except TypeError, KeyError:  # Unhashable items need a linear search, once per object.
        objects = {id(gene): gene for gene in genes}
        index_by_key = {key: _find_item_index(gene, items) for key, gene in objects.items()}
        indices = [index_by_key[id(gene)] for gene in genes]
    return np.array(indices, np.int64).reshape(-1, length)


def _find_item_index(value: Any, items: Sequence[Any]) -> int:
    for index, item in enumerate(items):
        if item is value or _is_equal(item, value):
            return index
    raise ValueError(f"{value!r} is not one of the space's items.")


def _is_equal(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    return bool(first == second)
