"""The error of a program's output: 0 if it is right, and otherwise a measure of how close it is."""

from typing import Any

import numpy as np

from .heap import get_length, get_start, is_sequence

FAILURE_ERROR = 1.25
"""The error of a program that raises. That of a wrong output is between 0.5 and 1."""
_HALF_ERROR_DISTANCE = 10.0
_WORD_BITS = 64


def compute_error(world: Any, actual: float, expected: float, case: int) -> float:
    """Return the error of the output `actual`. A sum of errors roughly counts the wrong outputs.

    The measure varies with the index `case`, so that lexicase selection rewards several kinds of
    progress: a similar sequence, close items, a right beginning, and a right ending.
    """
    if _is_close(world, actual, expected):
        return 0.0
    if not is_sequence(expected):
        distance = abs(actual - expected)
    else:
        length = get_length(expected)
        length_error = abs(get_length(actual) - length)
        if case % 4 == 2:
            distance = _measure_item_distance(world, actual, expected) + length_error
        elif case % 4 == 0:
            common_length = _measure_common_subsequence(world, actual, expected)
            distance = max(get_length(actual), length) - common_length + length_error / 4
        else:
            common_length = _measure_common_affix(world, actual, expected, case % 4 == 1)
            distance = length - common_length + length_error / 64
    return 0.5 + 0.5 * distance / (distance + _HALF_ERROR_DISTANCE)


def _is_close(world: Any, actual: float, expected: float) -> bool:
    if not is_sequence(expected):
        return bool(abs(actual - expected) <= world.tolerance)
    if get_length(actual) != get_length(expected):
        return False
    for index in range(get_length(expected)):
        left = world.heap[get_start(actual) + index]
        right = world.heap[get_start(expected) + index]
        if not is_sequence(right):
            if abs(left - right) > world.tolerance:
                return False
        elif not _is_same_text(world, left, right):
            return False
    return True


def _is_same_text(world: Any, left: float, right: float) -> bool:
    if get_length(left) != get_length(right):
        return False
    for index in range(get_length(left)):
        if world.heap[get_start(left) + index] != world.heap[get_start(right) + index]:
            return False
    return True


def _hash_cell(world: Any, index: int) -> Any:
    """Return a byte that equal cells share. A string in a list is hashed by its two ends."""
    cell = world.heap[index]
    if not is_sequence(cell):
        return np.int64(cell) & 255
    length = get_length(cell)
    if length == 0:
        return 0
    ends = world.heap[get_start(cell)] + 7 * world.heap[get_start(cell) + length - 1]
    return (np.int64(ends) + 31 * length) & 255


def _measure_item_distance(world: Any, actual: float, expected: float) -> float:
    """Return a sum of distances, each from 0 to 1, between the cells that have the same index."""
    total = 0.0
    for index in range(min(get_length(actual), get_length(expected))):
        left = world.heap[get_start(actual) + index]
        right = world.heap[get_start(expected) + index]
        if is_sequence(right):
            total += not _is_same_text(world, left, right)
        else:
            total += abs(left - right) / (abs(left - right) + 1)
    return total


def _measure_common_affix(world: Any, actual: float, expected: float, is_prefix: bool) -> Any:
    """Return the length of the common prefix of two sequences, or else of their common suffix."""
    left = get_start(actual) + (0 if is_prefix else get_length(actual) - 1)
    right = get_start(expected) + (0 if is_prefix else get_length(expected) - 1)
    direction = 1 if is_prefix else -1
    max_length = min(get_length(actual), get_length(expected))
    for length in range(max_length):
        offset = direction * length
        if _hash_cell(world, left + offset) != _hash_cell(world, right + offset):
            return length
    return max_length


def _measure_common_subsequence(world: Any, actual: float, expected: float) -> Any:
    """Return the length of the longest common subsequence of the first 64 cells of each.

    This is the bit-parallel algorithm, in which a zero bit marks a matched cell of `expected`.
    """
    one = np.uint64(1)
    expected_start = get_start(expected)
    width = min(get_length(expected), _WORD_BITS)
    for index in range(width):
        world.match_masks[_hash_cell(world, expected_start + index)] |= one << np.uint64(index)
    unmatched = ~np.uint64(0)
    for index in range(min(get_length(actual), _WORD_BITS)):
        matches = unmatched & world.match_masks[_hash_cell(world, get_start(actual) + index)]
        unmatched = (unmatched + matches) | (unmatched - matches)
    common_length = 0
    for index in range(width):
        world.match_masks[_hash_cell(world, expected_start + index)] = 0
        common_length += ((unmatched >> np.uint64(index)) & one) == 0
    return common_length
