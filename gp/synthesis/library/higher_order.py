"""Loops, whose bodies evolve. Each argument is a thunk, and a body receives bound variables."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise

from ...primitives import lazy
from .registry import COMMON, RARE, register


@register(COMMON)
@lazy
def map_items[T, U](items: Callable[[], Sequence[T]], body: Callable[[T], U]) -> list[U]:
    return [body(x) for x in items()]


@register(COMMON)
@lazy
def filter_items[T](items: Callable[[], Sequence[T]], test: Callable[[T], bool]) -> list[T]:
    return [x for x in items() if test(x)]


@register()
@lazy
def map_pairs[T, U](
    items: Callable[[], Sequence[T]], others: Callable[[], Sequence[T]], body: Callable[[T, T], U]
) -> list[U]:
    return [body(x, y) for x, y in zip(items(), others(), strict=False)]


@register(RARE)
@lazy
def map_adjacent[T, U](items: Callable[[], Sequence[T]], body: Callable[[T, T], U]) -> list[U]:
    return [body(x, y) for x, y in pairwise(items())]


@register(RARE)
@lazy
def flat_map[T, U](items: Callable[[], Sequence[T]], body: Callable[[T], list[U]]) -> list[U]:
    return [y for x in items() for y in body(x)]


@register()
@lazy
def map_indexed[T, U](items: Callable[[], Sequence[T]], body: Callable[[int, T], U]) -> list[U]:
    return [body(i, x) for i, x in enumerate(items())]


@register(COMMON)
@lazy
def sum_over[T, N: (int, float)](items: Callable[[], Sequence[T]], body: Callable[[T], N]) -> N:
    return sum(body(x) for x in items())


@register()
@lazy
def count_if[T](items: Callable[[], Sequence[T]], test: Callable[[T], bool]) -> int:
    return sum(1 for x in items() if test(x))


@register()
@lazy
def find_if[T](items: Callable[[], Sequence[T]], test: Callable[[T], bool]) -> int:
    return next(i for i, x in enumerate(items()) if test(x))


@register(RARE)
@lazy
def any_item[T](items: Callable[[], Sequence[T]], test: Callable[[T], bool]) -> bool:
    return any(test(x) for x in items())


@register(RARE)
@lazy
def all_items[T](items: Callable[[], Sequence[T]], test: Callable[[T], bool]) -> bool:
    return all(test(x) for x in items())


@register(COMMON)
@lazy
def join_over[T](items: Callable[[], Sequence[T]], body: Callable[[T], str]) -> str:
    return "".join(body(x) for x in items())


@register()
@lazy
def join_with(
    separator: Callable[[], str], items: Callable[[], list[str]], body: Callable[[str], str]
) -> str:
    return separator().join(body(x) for x in items())


@register()
@lazy
def filter_text(text: Callable[[], str], test: Callable[[str], bool]) -> str:
    return "".join(x for x in text() if test(x))


@register(RARE)
@lazy
def fold[T, U: (int, float, str)](
    body: Callable[[U, T], U], items: Callable[[], Sequence[T]], initial: Callable[[], U]
) -> U:
    return reduce(body, items(), initial())


@register(RARE)
@lazy
def max_by[T: (int, float, str)](items: Callable[[], Sequence[T]], key: Callable[[T], int]) -> T:
    return max(items(), key=key)


def iterate_while[N: (int, float)](
    value: N, test: Callable[[N], bool], step: Callable[[N], N]
) -> list[N]:
    """Return value, step(value) and so on, up to and including the first that fails test."""
    values = [value]
    while test(value):
        value = step(value)
        values.append(value)
        if len(values) > 1_000_000 or abs(value) >= 2**53:
            raise OverflowError("The loop does not converge.")
    return values


@register()
@lazy
def unfold[N: (int, float)](
    start: Callable[[], N], test: Callable[[N], bool], step: Callable[[N], N]
) -> list[N]:
    return iterate_while(start(), test, step)
