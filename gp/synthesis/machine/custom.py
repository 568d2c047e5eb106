"""Call a user's Python function from a running program, within that program's limits."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...primitives import Primitive
from ..values import convert_value
from . import heap

MIN_INTEGER_LIMIT = 10_000
"""An integer argument may be this large, or else as large as an input or a constant. Nothing could
stop one built-in operation, such as ``2**n`` or ``"-" * n``, on a huge evolved number."""
_CELLS_PER_CALL = 10
_MAX_CACHE_SIZE = 2_000_000
"""The approximate limit on the characters and items of one function's cached calls."""
_CACHE_ENTRY_SIZE = 20


class _LineLimitExceeded(BaseException):
    """Stops a user's function. Its own ``except Exception`` cannot catch this."""


class _Outcome(NamedTuple):
    """A call's `output`, or None if it failed. If it `is_cut_short`, more lines might suffice."""

    output: Any
    line_count: int
    is_cut_short: bool = False


@dataclass
class CustomFunction:
    """Calls the function of `symbol`, but with no integer above `max_integer` in magnitude.

    Most programs of a population make the same calls, so their outcomes are cached.
    """

    symbol: Primitive
    max_integer: int
    _outcomes: dict[Any, _Outcome] = field(default_factory=dict)
    _cache_size: int = 0

    def call(self, world: Any, values: tuple[float, ...]) -> float:
        """Return the encoded result for the encoded `values`, or NaN if the call fails.

        Each line that the function executes costs one of the cells that remain in `world`.
        """
        remaining_cells = int(world["remaining_cells"]) - _CELLS_PER_CALL
        output, line_count, _ = self._get_outcome(world, values, remaining_cells)
        if output is None:
            return math.nan
        cells: list[float] = []
        top = int(world["heap_top"])
        result = heap.encode_value(output, cells, top)
        remaining_cells -= line_count + len(cells)
        if remaining_cells < 0:
            return math.nan
        world["remaining_cells"] = remaining_cells
        if cells:
            world["heap"][top : top + len(cells)] = cells
            world["heap_top"] = top + len(cells)
        return result

    def _get_outcome(self, world: Any, values: tuple[float, ...], max_lines: int) -> _Outcome:
        heap_cells = world["heap"]
        typed_values = zip(values, self.symbol.takes, strict=False)
        arguments = [heap.decode_value(*pair, heap_cells) for pair in typed_values]
        key = repr(arguments)
        outcome = self._outcomes.get(key)
        if outcome is None or (outcome.is_cut_short and outcome.line_count < max_lines):
            outcome = self._compute_outcome(arguments, max_lines)
            if self._cache_size > _MAX_CACHE_SIZE:
                self._outcomes.clear()
                self._cache_size = 0
            self._outcomes[key] = outcome
            self._cache_size += _CACHE_ENTRY_SIZE + len(key) + _count_items(outcome.output)
        return outcome

    def _compute_outcome(self, arguments: list[Any], max_lines: int) -> _Outcome:
        if find_max_integer(arguments) > self.max_integer:
            return _Outcome(None, 0)
        try:
            output, line_count = _call_with_line_limit(self.symbol.function, arguments, max_lines)
            if _count_items(output) > max_lines:
                raise _LineLimitExceeded
            return _Outcome(convert_value(output, self.symbol.returns), line_count)
        except _LineLimitExceeded:
            return _Outcome(None, max_lines, is_cut_short=True)
        except Exception:
            return _Outcome(None, 0)


def find_max_integer(value: Any) -> int:
    """Return the largest magnitude of the integers in `value`, which may be nested, or 0."""
    if isinstance(value, list | tuple):
        return max(map(find_max_integer, value), default=0)
    return abs(value) if isinstance(value, int) else 0


def _count_items(value: Any) -> int:
    return len(value) if isinstance(value, str | list) else 0


def _call_with_line_limit(
    function: Callable[..., Any], arguments: list[Any], max_lines: int
) -> tuple[Any, int]:
    """Return ``function(*arguments)``, and the number of lines and calls that it executed."""
    line_count = 0

    def count_line(frame: Any, event: str, argument: Any) -> Any:
        nonlocal line_count
        line_count += 1
        if line_count > max_lines:
            raise _LineLimitExceeded
        return count_line

    previous_tracer = sys.gettrace()
    sys.settrace(count_line)
    try:
        output = function(*arguments)
    finally:
        sys.settrace(previous_tracer)
    return output, line_count
