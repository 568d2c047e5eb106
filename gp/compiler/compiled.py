"""Compile a fitness function, and the primitives of the programs that it runs."""

import copy
import functools
import inspect
import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np

from evolvent.ga.genomes import Indices, Ragged
from evolvent.ga.support.interrupts import defer_interrupt, is_interrupt
from evolvent.ga.support.jit import kernel

from ..binding import check_variables
from ..grammar import NODE, Grammar
from ..primitives import Primitive
from ..program import Program, Programs
from ..structure import Nodes
from . import calls
from .errors import CompileError, make_compile_error
from .freezing import Freezer

_SINGLE_ROOT = np.zeros(1, np.int64)
_UNLIMITED_STEPS = 2**63 - 1
_TARGET_CHUNK_SECONDS = 0.02
"""Ctrl-C is handled between chunks of a generation. Chunks grow until one takes this long."""
_KERNELS: dict[tuple[str, bool], Any] = {}
"""Keyed by fingerprint, so a worker compiles once, however often it receives the same function."""


def compiled(function: Callable[..., Any], *, cache: bool = False) -> Compiled:
    """Compile ``function(program, *data)`` with numba, along with the program's primitives.

    The source is plain Python, and may call other plain functions. It is recompiled when a global
    that it reads has changed, so pass large or frequently changing values as `data`. On an
    exception, a 64-bit integer overflow, or a domain or range error in a power or a `math`
    function, that program is evaluated again in Python.

    Parameters
    ----------
    function : callable
        Runs a program, and returns a number, or an array or tuple of numbers.
    cache : bool
        Cache the machine code on disk for later processes.

    Returns
    -------
    callable
        Takes a `Program`, or a sequence of them for an array with a result for each, and then the
        `data`. It raises `CompileError` if numba cannot compile some function.

    Examples
    --------
    >>> from operator import add, mul
    >>> from evolvent import gp
    >>> def compute_error(program):
    ...     return abs(program(3.0) - 10)
    >>> gp.compiled(compute_error)(gp.Trees([add, mul, "x"]).parse("(mul x x)"))
    1.0
    """
    if not isinstance(function, FunctionType):
        raise ValueError(f"function must be a plain Python function, not {function!r}.")
    return Compiled(function, cache)


@dataclass(frozen=True)
class Compiled:
    """The callable that `compiled` returns. `function` is the original."""

    function: Callable[..., Any]
    cache: bool = False
    _kernels: dict[Grammar, Any] = field(default_factory=dict, repr=False, compare=False)

    vectorized = True
    """A search may pass a whole generation in one call."""

    @property
    def __name__(self) -> str:
        return self.function.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.function, self.cache)

    def __call__(self, programs: Program | Sequence[Program], /, *data: Any, **kwargs: Any) -> Any:
        if kwargs:
            bound = inspect.signature(self.function).bind(programs, *data, **kwargs)
            bound.apply_defaults()
            if bound.kwargs:
                raise CompileError(
                    f"{self.__name__} cannot have keyword-only parameters: {list(bound.kwargs)}."
                )
            data = bound.args[1:]
        if isinstance(programs, Program):
            nodes = _get_checked_nodes(programs)
            return _copy_result(self._evaluate(programs.grammar, nodes, _SINGLE_ROOT, data)[0])
        if not isinstance(programs, Programs):
            return np.array(self._evaluate_iterable(programs, data))
        trees = programs.trees
        return np.array(self._evaluate(programs.grammar, trees.data, trees.offsets[:-1], data))

    def _evaluate_iterable(self, programs: Any, data: tuple[Any, ...]) -> list[Any]:
        items = list(programs) if isinstance(programs, Iterable) else [programs]
        if not all(isinstance(item, Program) for item in items):
            raise TypeError(f"{self.__name__} takes a Program or a list, not {programs!r:.60}.")
        results = []
        groups = itertools.groupby(items, lambda item: (item.grammar, item.grammar.max_steps))
        for (grammar, _), group in groups:
            trees = Ragged.from_arrays(map(_get_checked_nodes, group))
            results += self._evaluate(grammar, trees.data, trees.offsets[:-1], data)
        return results

    def _evaluate(self, grammar: Grammar, nodes: Nodes, roots: Indices, data: Any) -> list[Any]:
        """Return the result for the tree at each of the `roots` in `nodes`."""
        dispatcher, freezer = self._kernels.get(grammar, (None, None))
        if dispatcher is None or not freezer.is_current():
            dispatcher, freezer = _build_kernel(self.function, grammar, self.cache)
            self._kernels[grammar] = (dispatcher, freezer)
        nodes = np.ascontiguousarray(nodes, NODE)
        max_steps = min(int(grammar.max_steps or _UNLIMITED_STEPS), _UNLIMITED_STEPS)
        results: list[Any] = []
        chunk_size = 1
        while len(results) < len(roots):
            chunk = roots[len(results) : len(results) + chunk_size]
            start_time = time.perf_counter()
            chunk_results = self._run_kernel(dispatcher, nodes, chunk, max_steps, data)
            if time.perf_counter() - start_time < _TARGET_CHUNK_SECONDS:
                chunk_size = min(8 * chunk_size, len(roots))
            if data and freezer.arrays and not freezer.is_current():
                raise CompileError(
                    f"{self.__name__} modified data that it also reads as a global, of which "
                    "compiled code has only a copy. Use the argument throughout."
                )
            results += chunk_results
            if len(chunk_results) < len(chunk):  # The next program raised: fall back to Python.
                root = chunk[len(chunk_results)]
                program = Program(nodes[root : root + nodes["size"][root]], grammar)
                results.append(self.function(program, *data))
        return results

    def _run_kernel(
        self, dispatcher: Any, nodes: Nodes, roots: Indices, max_steps: int, data: Any
    ) -> list[Any]:
        try:
            if len(roots) == 1:  # The first call compiles, and Ctrl-C must be able to stop that.
                return list(dispatcher(nodes, roots, max_steps, data))
            with defer_interrupt():
                return list(dispatcher(nodes, roots, max_steps, data))
        except CompileError:
            raise
        except Exception as error:
            if is_interrupt(error):
                raise KeyboardInterrupt from None
            # Kernels catch their runtime errors, so this is a compilation error.
            cause = _describe_unsupported_data(data) or error
            raise make_compile_error(self.__name__, cause) from error


def _copy_result(result: Any) -> Any:
    """Copy a result that may be a view of the data, which it would not keep alive."""
    if isinstance(result, np.ndarray):
        return result if result.base is not None else result.copy()
    return copy.deepcopy(result) if isinstance(result, tuple | list) else result


def _get_checked_nodes(program: Program) -> Nodes:
    """Return the nodes, but reject a subtree of another type, which a kernel would misread."""
    grammar = program.grammar
    if len(grammar.types) > 1 and grammar.tables.return_types[program.nodes["op"][0]] != 0:
        raise ValueError(f"{program} does not have the type of a complete program.")
    check_variables(program.nodes, grammar)
    return program.nodes


def _describe_unsupported_data(data: tuple[Any, ...]) -> str | None:
    for value in data:
        try:
            numba.typeof(value)
        except Exception:
            return (
                f"data contains a {type(value).__name__}. Pass numbers, tuples, arrays or records"
            )
    return None


def _build_kernel(
    function: Callable[..., Any], grammar: Grammar, cache: bool
) -> tuple[Any, Freezer]:
    freezer = Freezer()
    freezer.hash_values(grammar.returns, _read_compiler_source() if cache else "")
    frozen_fitness = freezer.freeze(function, function.__name__)
    frozen_primitives = []
    for symbol in grammar.symbols:
        primitive_function = symbol.function if isinstance(symbol, Primitive) else None
        frozen_primitives.append(freezer.freeze(primitive_function, symbol.name))
        freezer.hash_values(type(symbol), vars(symbol) | {"function": None})
    key = (freezer.fingerprint, cache)
    if key not in _KERNELS:
        program_type = calls.ProgramType(grammar, frozen_primitives, freezer)
        # Numba cannot cache a function that receives or closes over another, so these are globals.
        namespace = {
            "__name__": __name__,
            "_fitness_function": frozen_fitness,
            "_get_program": calls.make_program_getter(program_type),
            "_strip_refcounts": calls.strip_refcounts,
        }
        instance = FunctionType(_evaluate_programs.__code__, namespace)
        instance.__qualname__ = f"{function.__name__}_{freezer.fingerprint}"
        jit = kernel if cache and freezer.is_cacheable else numba.njit
        _KERNELS[key] = jit(instance, nogil=True, error_model="python")
    return _KERNELS[key], freezer


@functools.cache
def _read_compiler_source() -> str:
    paths = sorted(Path(__file__).parent.glob("*.py"))
    return "".join(path.read_text("utf-8") for path in paths)


# Placeholders: `_build_kernel` binds these in the globals of each copy of `_evaluate_programs`.
_fitness_function: Any = None
_get_program: Any = None
_strip_refcounts: Any = None


def _evaluate_programs(
    nodes: Nodes, roots: Indices, max_steps: int, data: tuple[Any, ...]
) -> list[Any]:
    """The template of every kernel. Return the results before the first program that raises."""
    results = []
    borrowed_data = _strip_refcounts(data)
    for root in roots:
        arguments = (_get_program(nodes, root, max_steps), *borrowed_data)
        try:
            result = _fitness_function(*arguments)
        except Exception:
            break
        results.append(result)
    return results
