"""Python's operators and built-ins for numbers and sequences, on the values of `heap`.

Each returns what Python would, or raises. It may also raise where Python would not: at the cell
limit, or for a number that is too large. A cell that is scanned counts like one that is allocated.
"""

from typing import Any

from .heap import (
    EMPTY_LIST,
    EMPTY_TEXT,
    MAX_NUMBER,
    allocate,
    charge_cells,
    copy_cells,
    get_element,
    get_kind,
    get_length,
    get_start,
    is_sequence,
    make_view,
)

_SORT_CELLS_PER_ITEM = 8


def check_number(number: float) -> float:
    """Return `number`, unless it is too large to be exact, or NaN."""
    if not abs(number) < MAX_NUMBER:
        raise OverflowError
    return number


def add(world: Any, a: float, b: float) -> float:
    """Return ``a + b``."""
    if not is_sequence(a):
        return check_number(a + b)
    result = allocate(world, get_kind(a), get_length(a) + get_length(b))
    copy_cells(world, b, copy_cells(world, a, get_start(result)))
    return result


def multiply(world: Any, a: float, b: float) -> float:
    """Return ``a * b``, where `b` is a number."""
    if not is_sequence(a):
        return check_number(a * b)
    count = max(int(b), 0) if get_length(a) else 0
    result = allocate(world, get_kind(a), get_length(a) * count)
    end = get_start(result)
    for _ in range(count):
        end = copy_cells(world, a, end)
    return result


def compare(world: Any, a: float, b: float) -> float:
    """Return a number with the sign of ``a - b``, for two numbers or two strings."""
    if not is_sequence(a):
        return a - b
    for index in range(min(get_length(a), get_length(b))):
        charge_cells(world, 1)
        difference: float = world.heap[get_start(a) + index] - world.heap[get_start(b) + index]
        if difference:
            return difference
    return float(get_length(a) - get_length(b))


def is_equal(world: Any, a: float, b: float) -> bool:
    """Return ``a == b``."""
    if not is_sequence(a):
        return a == b
    if get_length(a) != get_length(b):
        return False
    for index in range(get_length(a)):
        charge_cells(world, 1)
        if compare(world, world.heap[get_start(a) + index], world.heap[get_start(b) + index]):
            return False
    return True


def get_item(world: Any, items: float, index: float) -> Any:
    """Return ``items[index]``."""
    offset = int(index) + get_length(items) if index < 0 else int(index)
    if not 0 <= offset < get_length(items):
        raise IndexError
    return get_element(world, items, offset)


def get_slice(items: float, start: float, stop: float) -> float:
    """Return ``items[start:stop]``."""
    length = get_length(items)
    first = max(int(start) + length, 0) if start < 0 else min(int(start), length)
    end = max(int(stop) + length, 0) if stop < 0 else min(int(stop), length)
    return make_view(items, first, max(first, end))


def get_strided(world: Any, items: float, step: float) -> float:
    """Return ``items[::step]``."""
    length = get_length(items)
    stride = int(step)
    result = allocate(world, get_kind(items), (length + abs(stride) - 1) // abs(stride))
    first = get_start(items) + (length - 1 if stride < 0 else 0)
    for index in range(get_length(result)):
        world.heap[get_start(result) + index] = world.heap[first + index * stride]
    return result


def find_item(world: Any, items: float, item: float, start: int) -> int:
    """Return the first index from `start` of a list's `item` or a string's substring, or -1."""
    is_text = items >= EMPTY_TEXT
    width = get_length(item) if is_text else 1
    first_cell = world.heap[get_start(item)] if is_text else item
    can_skip = width > 0 and not is_sequence(first_cell)
    for index in range(start, get_length(items) - width + 1):
        charge_cells(world, 1)
        cell = world.heap[get_start(items) + index]
        if can_skip and cell != first_cell:
            continue
        if not compare(world, make_view(items, index, index + width) if is_text else cell, item):
            return index
    return -1


def get_index(world: Any, items: float, item: float) -> float:
    """Return ``items.index(item)``."""
    index = find_item(world, items, item, 0)
    if index < 0:
        raise ValueError
    return float(index)


def count_item(world: Any, items: float, item: float) -> float:
    """Return ``items.count(item)``."""
    width = max(get_length(item), 1) if items >= EMPTY_TEXT else 1
    count = 0.0
    index = find_item(world, items, item, 0)
    while index >= 0:
        count += 1
        index = find_item(world, items, item, index + width)
    return count


def make_singleton(world: Any, kind: float, cell: float) -> float:
    """Return a sequence of `kind` with one `cell`."""
    result = allocate(world, kind, 1)
    world.heap[get_start(result)] = cell
    return result


def make_list(world: Any, items: float) -> float:
    """Return ``list(items)``, in new cells."""
    result = allocate(world, EMPTY_LIST, get_length(items))
    for index in range(get_length(items)):
        world.heap[get_start(result) + index] = get_element(world, items, index)
    return result


def make_range(world: Any, start: float, stop: float, step: float) -> float:
    """Return ``list(range(start, stop, step))``."""
    length = max(-((int(start) - int(stop)) // int(step)), 0)
    result = allocate(world, EMPTY_LIST, length)
    for index in range(length):
        world.heap[get_start(result) + index] = int(start) + index * int(step)
    return result


def sort_items(world: Any, items: float) -> float:
    """Return ``sorted(items)``, by Shell's method."""
    charge_cells(world, _SORT_CELLS_PER_ITEM * get_length(items))
    result = add(world, items, get_kind(items))  # A string's copy is sorted as code points.
    start = get_start(result)
    gap = get_length(result)
    while gap > 1:
        gap = gap // 3 + 1
        for index in range(start + gap, start + get_length(result)):
            item = world.heap[index]
            hole = index
            while hole - gap >= start and compare(world, item, world.heap[hole - gap]) < 0:
                charge_cells(world, 1)
                world.heap[hole] = world.heap[hole - gap]
                hole -= gap
            world.heap[hole] = item
    return make_list(world, result) if result >= EMPTY_TEXT else result


def sum_items(world: Any, items: float) -> float:
    """Return ``sum(items)``. Python's sum of floats is compensated, so the last bits may differ."""
    charge_cells(world, get_length(items))
    total = 0.0
    for index in range(get_start(items), get_start(items) + get_length(items)):
        total = check_number(total + world.heap[index])
    return total


def accumulate_items(world: Any, items: float) -> float:
    """Return ``list(accumulate(items))``."""
    result = make_list(world, items)
    for index in range(get_start(result) + 1, get_start(result) + get_length(result)):
        world.heap[index] = check_number(world.heap[index - 1] + world.heap[index])
    return result


def find_extreme(world: Any, items: float, sign: float) -> float:
    """Return ``max(items)`` for a `sign` of 1, and ``min(items)`` for -1."""
    charge_cells(world, get_length(items))
    extreme: float = sign * get_item(world, items, 0.0)
    for index in range(get_start(items), get_start(items) + get_length(items)):
        extreme = max(extreme, sign * world.heap[index])
    return sign * extreme


def reduce_items(world: Any, function: Any, items: float, initial: float) -> float:
    """Return ``reduce(function, items, initial)``."""
    result = initial
    for index in range(get_length(items)):
        result = function(result, get_element(world, items, index))
    return result


def find_max_by(world: Any, items: float, key: Any) -> float:
    """Return ``max(items, key=key)``, for a `key` that returns numbers."""
    best_item: float = get_item(world, items, 0.0)
    best_key = -MAX_NUMBER
    for index in range(get_length(items)):
        item = get_element(world, items, index)
        item_key = key(item)
        if item_key > best_key:
            best_item = item
            best_key = item_key
    return best_item


def unfold_number(world: Any, value: float, test: Any, step: Any) -> float:
    """Return ``iterate_while(value, test, step)``. The list doubles its capacity when full."""
    values = make_singleton(world, EMPTY_LIST, value)
    count = 1
    while test(value):
        next_value = step(value)
        if next_value == value:  # The loop would only end at the step limit.
            raise OverflowError
        value = next_value
        if count == get_length(values):
            values = add(world, values, values)
        world.heap[get_start(values) + count] = value
        count += 1
    return make_view(values, 0, count)


def deduplicate_items(world: Any, items: float) -> float:
    """Return ``list(dict.fromkeys(items))``."""
    result = make_list(world, items)
    count = 0
    for index in range(get_length(items)):
        item = get_element(world, items, index)
        if find_item(world, make_view(result, 0, count), item, 0) < 0:
            world.heap[get_start(result) + count] = item
            count += 1
    return make_view(result, 0, count)


def concatenate_all(world: Any, separator: float, parts: float) -> float:
    """Return ``separator.join(parts)``, or its equivalent if the list `parts` holds lists."""
    start = get_start(parts)
    count = get_length(parts)
    charge_cells(world, count)
    length = get_length(separator) * max(count - 1, 0)
    for index in range(count):
        length += get_length(world.heap[start + index])
    result = allocate(world, get_kind(separator), length)
    end = get_start(result)
    for index in range(count):
        if index:
            end = copy_cells(world, separator, end)
        end = copy_cells(world, world.heap[start + index], end)
    return result
