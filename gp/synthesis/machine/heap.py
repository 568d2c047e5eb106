"""The representation of values in compiled programs, and the limit on the cells that they use.

Every value is one float, so that a generic primitive is compiled only once. A number or a Boolean
is itself, and is below `MAX_NUMBER` in magnitude, where floats hold integers exactly. A larger
float is a reference to a run of heap cells: a string's code points, or a list's values. Sequences
are immutable, so a slice shares its cells. The heap is an arena that is reset for each example.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_NUMBER = 2.0**53
HEAP_SIZE = 2**21
MAX_DATA_SIZE = HEAP_SIZE // 2
"""The cells for the examples and constants. The others are for the running program."""
MAX_INPUTS = 12

# From the lowest bit, a reference has unused bits, a length, a start and a kind.
_LENGTH_SHIFT = 11
_START_SHIFT = 32
_KIND_SHIFT = 53
_LENGTH_UNIT = 1 << _LENGTH_SHIFT
_START_UNIT = 1 << _START_SHIFT
EMPTY_LIST = float(2 << _KIND_SHIFT)
EMPTY_TEXT = float(3 << _KIND_SHIFT)

CHARACTER_COUNT = 2**16
"""Characters above the Basic Multilingual Plane are treated as symbols that have no case."""
# The columns of the character table. They are floats, like every other argument of the runtime.
TO_UPPER, TO_LOWER, TO_TITLE = 0.0, 1.0, 2.0
IS_ALPHA, IS_DIGIT, IS_SPACE, IS_UPPER, IS_LOWER, IS_ALNUM = 3.0, 4.0, 5.0, 6.0, 7.0, 8.0

WORLD_DTYPE = np.dtype(
    [
        ("data_size", np.int64),
        ("heap_top", np.int64),
        ("max_cells", np.int64),
        ("remaining_cells", np.int64),
        ("case_start", np.int64),  # The heap index of the example's output, before its inputs.
        ("program_index", np.int64),
        ("callback_address", np.int64),
        ("tolerance", np.float64),
        ("match_masks", np.uint64, 256),  # Scratch memory for `distance`.
        ("characters", np.int32, (CHARACTER_COUNT, 9)),
        ("heap", np.float64, HEAP_SIZE),
    ]
)


def is_sequence(value: float) -> bool:
    """Return whether `value` is a reference."""
    return value >= EMPTY_LIST


def get_kind(sequence: float) -> float:
    """Return `EMPTY_TEXT` or `EMPTY_LIST`, whichever has the type of `sequence`."""
    return EMPTY_TEXT if sequence >= EMPTY_TEXT else EMPTY_LIST


def get_start(sequence: float) -> Any:
    """Return the heap index of the first cell of `sequence`."""
    return (np.int64(sequence) >> _START_SHIFT) & (HEAP_SIZE - 1)


def get_length(sequence: float) -> Any:
    """Return the number of cells in `sequence`."""
    return (np.int64(sequence) >> _LENGTH_SHIFT) & (HEAP_SIZE - 1)


def make_reference(kind: float, start: int, length: int) -> float:
    """Return the sequence of `kind` that has the `length` cells from the heap index `start`."""
    return kind + float(start * _START_UNIT + length * _LENGTH_UNIT)


def make_view(sequence: float, start: int, stop: int) -> float:
    """Return ``sequence[start:stop]``, for ``0 <= start <= stop <= len(sequence)``."""
    return make_reference(get_kind(sequence), get_start(sequence) + start, stop - start)


def charge_cells(world: Any, count: int) -> None:
    """Charge the running program for `count` cells, and stop it if that exceeds its limit."""
    world.remaining_cells -= count
    if world.remaining_cells < 0:
        raise MemoryError


def allocate(world: Any, kind: float, length: int) -> float:
    """Return a new sequence of `kind`. The cell limit is below the free heap space."""
    charge_cells(world, length)
    world.heap_top += length
    return make_reference(kind, world.heap_top - length, length)


def get_element(world: Any, sequence: float, index: int) -> Any:
    """Return ``sequence[index]``, for a valid `index` that is not negative."""
    if sequence >= EMPTY_TEXT:
        return make_reference(EMPTY_TEXT, get_start(sequence) + index, 1)
    return world.heap[get_start(sequence) + index]


def copy_cells(world: Any, sequence: float, destination: int) -> Any:
    """Copy the cells of `sequence` to the heap index `destination`, and return the next index."""
    start = get_start(sequence)
    for index in range(get_length(sequence)):
        world.heap[destination + index] = world.heap[start + index]
    return destination + get_length(sequence)


def create_world() -> Any:
    """Return a `WORLD_DTYPE` record with an empty heap."""
    world = np.zeros(1, WORLD_DTYPE)[0]
    world["characters"] = _build_character_table()
    return world


def encode_value(value: Any, cells: list[float], offset: int = 0) -> float:
    """Return the float for `value`, and append its cells to `cells`, which start at `offset`."""
    if not isinstance(value, str | list):
        return float(value)
    if isinstance(value, str):
        kind = EMPTY_TEXT
        items = [float(ord(character)) for character in value]
    else:
        kind = EMPTY_LIST
        items = [encode_value(item, cells, offset) for item in value]
    cells += items
    return make_reference(kind, offset + len(cells) - len(items), len(items))


def decode_value(value: float, type_: Any, heap: NDArray[np.float64]) -> Any:
    """Return the Python object of `type_` that `value` represents in `heap`."""
    if not is_sequence(value):
        return type_(value)
    start = get_start(value)
    cells = heap[start : start + get_length(value)].tolist()
    if type_ is str:
        return "".join(chr(int(cell)) for cell in cells)
    return [decode_value(cell, type_.__args__[0], heap) for cell in cells]


@functools.cache
def _build_character_table() -> NDArray[np.int32]:
    """Return Python's own case mappings and classes. A mapping to several characters is -1."""
    characters = list(map(chr, range(CHARACTER_COUNT)))
    columns = [
        [ord(text) if len(text) == 1 else -1 for text in map(convert, characters)]
        for convert in (str.upper, str.lower, str.title)
    ]
    for predicate in (str.isalpha, str.isdigit, str.isspace, str.isupper, str.islower, str.isalnum):
        columns.append(list(map(predicate, characters)))
    return np.array(columns, np.int32).T
