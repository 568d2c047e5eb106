"""Operations on lists, most of which apply to strings too."""

from collections.abc import Sequence
from itertools import accumulate

from .registry import COMMON, RARE, register


@register(COMMON)
def length[T](items: Sequence[T]) -> int:
    return len(items)


@register(COMMON)
def concatenate[T](a: Sequence[T], b: Sequence[T]) -> Sequence[T]:
    return a + b  # type: ignore[operator, no-any-return]


@register()
def get_item[T](items: Sequence[T], index: int) -> T:
    return items[index]


@register()
def get_first[T](items: Sequence[T]) -> T:
    return items[0]


@register()
def get_last[T](items: Sequence[T]) -> T:
    return items[-1]


@register(COMMON)
def take[T](items: Sequence[T], stop: int) -> Sequence[T]:
    return items[:stop]


@register(COMMON)
def drop[T](items: Sequence[T], start: int) -> Sequence[T]:
    return items[start:]


@register(COMMON)
def get_slice[T](items: Sequence[T], start: int, stop: int) -> Sequence[T]:
    return items[start:stop]


@register()
def reverse[T](items: Sequence[T]) -> Sequence[T]:
    return items[::-1]


@register(RARE)
def take_alternate[T](items: Sequence[T]) -> Sequence[T]:
    return items[::2]


@register(RARE)
def repeat[T](items: Sequence[T], times: int) -> Sequence[T]:
    return items * times  # type: ignore[operator, return-value]


@register()
def contains[T](items: Sequence[T], item: T) -> bool:
    return item in items


@register()
def count[T](items: Sequence[T], item: T) -> int:
    return items.count(item)


@register()
def find_index[T](items: Sequence[T], item: T) -> int:
    return items.index(item)


@register(RARE)
def make_list[T](item: T) -> list[T]:
    return [item]


@register()
def sort[T: (int, float, str)](items: Sequence[T]) -> list[T]:
    return sorted(items)


@register(RARE)
def deduplicate[T: (int, str)](items: Sequence[T]) -> list[T]:
    return list(dict.fromkeys(items))


@register(COMMON)
def sum_items[N: (int, float)](items: list[N]) -> N:
    return sum(items)


@register()
def min_item[N: (int, float)](items: list[N]) -> N:
    return min(items)


@register()
def max_item[N: (int, float)](items: list[N]) -> N:
    return max(items)


@register()
def running_sums[N: (int, float)](items: list[N]) -> list[N]:
    return list(accumulate(items))


@register()
def range_to(stop: int) -> list[int]:
    return list(range(stop))


@register()
def range_between(start: int, stop: int) -> list[int]:
    return list(range(start, stop))


@register()
def range_by(start: int, stop: int, step: int) -> list[int]:
    return list(range(start, stop, step))


@register()
def list_indices[T](items: Sequence[T]) -> list[int]:
    return list(range(len(items)))
