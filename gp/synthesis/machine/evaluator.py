"""Evaluate a task's programs with the one kernel that `gp.compiled` makes of the whole library.

That kernel's grammar has a single type, and no task's constants or inputs. A task's typed trees
are converted to it by a table lookup, so the kernel stays in the disk cache for every task.
"""

import ctypes
import functools
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from evolvent.ga.genomes import Floats, Indices, Ragged

from ...compiler.callbacks import Callback, call_address
from ...compiler.compiled import compiled
from ...grammar import Grammar
from ...primitives import (
    BoundVariable,
    Constants,
    Primitive,
    Symbol,
    Terminal,
    Variable,
    map_types,
)
from ...program import Programs
from ..library import LIBRARY, list_instances
from . import heap
from .custom import MIN_INTEGER_LIMIT, CustomFunction, find_max_integer
from .distance import FAILURE_ERROR, compute_error
from .lowering import lower_function
from .operations import check_number

MAX_CUSTOM_ARITY = 3
MAX_STEPS = 1_000_000
CELLS_PER_STEP = 3
"""The ratio of the cell limit to the step limit. A cell takes much less time than a step."""
_MAX_CELLS = heap.HEAP_SIZE - heap.MAX_DATA_SIZE - 1
_NUMBER_OPCODE = 0
_thread_state = threading.local()


def _evaluate_program(program: Any, world: Any, case_starts: Indices, errors: Floats) -> int:
    """Fill the next row of `errors`. Returning a row would cost more than running the program."""
    for case in range(len(case_starts)):
        world.case_start = case_starts[case]
        world.heap_top = world.data_size
        world.remaining_cells = world.max_cells
        output = program.attempt(math.nan, world)
        error = FAILURE_ERROR
        if not math.isnan(output):
            error = compute_error(world, output, world.heap[world.case_start], case)
        errors[world.program_index, case] = error
    world.program_index += 1
    return 0


_evaluate_programs = compiled(_evaluate_program, cache=True)


def _make_input_reader(index: int) -> Callable[[Any], Any]:
    def read_input(world: Any) -> Any:
        return world.heap[world.case_start + 1 + index]

    return read_input


def _call_custom(world: Any, opcode: float, a: float = 0.0, b: float = 0.0, c: float = 0.0) -> Any:
    result = call_address(world.callback_address, (opcode, a, b, c))
    return result if heap.is_sequence(result) else check_number(result)


@functools.cache
def _get_machine_grammar() -> Grammar:
    symbols: list[Symbol] = [Constants(0.0, 1.0, float)]
    for index in range(heap.MAX_INPUTS):
        reader = _make_input_reader(index)
        symbols.append(Primitive(f"input_{index}", reader, (), float, uses_world=True))
    for arity in range(MAX_CUSTOM_ARITY + 1):
        takes = (float,) * (1 + arity)
        symbols.append(Primitive(f"custom_{arity}", _call_custom, takes, float, uses_world=True))
    for function in LIBRARY:
        symbol = map_types(list_instances(function)[0], lambda _: float)
        assert isinstance(symbol, Primitive)
        lowered = lower_function(function)
        symbols.append(replace(symbol, name=function.__name__, function=lowered, uses_world=True))
    return Grammar.from_symbols(symbols, float)


@dataclass(frozen=True, eq=False)
class EncodedCases:
    """Examples of one output, as the initial contents of the heap.

    Attributes
    ----------
    cells : ndarray of shape (cell_count,)
    starts : ndarray of shape (case_count,)
        The index in `cells` of each example's output, which its inputs follow.
    max_integer : int
        The largest magnitude of an integer in the inputs.
    tolerance : float
        The largest absolute error of a number that is still right.
    """

    cells: Floats
    starts: Indices
    max_integer: int
    tolerance: float

    @property
    def sizes(self) -> Indices:
        """The number of cells that each example occupies."""
        column_count = len(self.cells) - self.starts[-1]
        return np.asarray(np.diff(self.starts + column_count, prepend=0))

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[Any]], tolerance: float) -> EncodedCases:
        """Return the encoding of `rows`, each of which is an output followed by its inputs."""
        cells: list[float] = []
        starts = []
        for row in rows:
            values = [heap.encode_value(value, cells) for value in row]
            starts.append(len(cells))
            cells += values
        max_integer = find_max_integer([row[1:] for row in rows])
        return cls(np.array(cells), np.array(starts), max_integer, tolerance)


@dataclass(eq=False)
class Evaluator:
    """Computes the errors on `cases` of the programs of `grammar`, within `max_steps` for each.

    `execution_count` is the number of times that it has run a program on a case.
    """

    grammar: Grammar
    cases: EncodedCases
    max_steps: int
    execution_count: int = field(default=0, init=False)
    _cells: Floats = field(init=False, repr=False)

    def __post_init__(self) -> None:
        max_steps = min(self.max_steps, MAX_STEPS)
        self._machine_grammar = replace(_get_machine_grammar(), max_steps=max_steps)
        machine_symbols = self._machine_grammar.symbols
        opcode_by_name = {symbol.name: opcode for opcode, symbol in enumerate(machine_symbols)}
        self._opcodes = np.full(len(self.grammar.symbols), _NUMBER_OPCODE, np.int32)
        self._values = np.zeros(len(self._opcodes))
        self._is_custom = np.zeros(len(self._opcodes), np.bool_)
        max_integer = max(self.cases.max_integer, MIN_INTEGER_LIMIT)
        constant_cells: list[float] = []
        for opcode, symbol in enumerate(self.grammar.symbols):
            match symbol:
                case Terminal(value):
                    offset = len(self.cases.cells)
                    self._values[opcode] = heap.encode_value(value, constant_cells, offset)
                    max_integer = max(max_integer, find_max_integer(value))
                case Variable(name):
                    index = self.grammar.input_indices[name]
                    self._opcodes[opcode] = opcode_by_name[f"input_{index}"]
                case BoundVariable(name):
                    self._opcodes[opcode] = opcode_by_name[name]
                case Primitive(function=function) if function in LIBRARY:
                    self._opcodes[opcode] = opcode_by_name[function.__name__]
                case Primitive(takes=takes):
                    self._opcodes[opcode] = opcode_by_name[f"custom_{len(takes)}"]
                    self._is_custom[opcode] = True
        self._cells = np.concatenate([self.cases.cells, constant_cells])
        self._custom_functions = {
            opcode: CustomFunction(symbol, max_integer)
            for opcode, symbol in enumerate(self.grammar.symbols)
            if isinstance(symbol, Primitive) and self._is_custom[opcode]
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Evaluator, (self.grammar, self.cases, self.max_steps)

    def compute_errors(self, programs: Programs, case_indices: Indices) -> Floats:
        """Return the errors of `programs`, of shape (program_count, len(case_indices))."""
        world = self._load_world()
        callback = Callback(functools.partial(self._call_custom_function, world))
        world["callback_address"] = ctypes.cast(callback, ctypes.c_void_p).value
        world["program_index"] = 0
        errors = np.empty((len(programs), len(case_indices)))
        machine_programs = Programs(self._convert_trees(programs.trees), self._machine_grammar)
        _evaluate_programs(machine_programs, world, self.cases.starts[case_indices], errors)
        self.execution_count += errors.size
        return errors

    def _load_world(self) -> Any:
        """Return this thread's world, with the examples and constants in its heap."""
        if not hasattr(_thread_state, "world"):
            _thread_state.world = heap.create_world()
            _thread_state.cells = None
        world = _thread_state.world
        if _thread_state.cells is not self._cells:
            world["heap"][: len(self._cells)] = self._cells
            _thread_state.cells = self._cells
        world["data_size"] = len(self._cells)
        world["tolerance"] = self.cases.tolerance
        world["max_cells"] = min(CELLS_PER_STEP * self.max_steps, _MAX_CELLS)
        return world

    def _convert_trees(self, trees: Ragged) -> Ragged:
        opcodes = trees.data["op"]
        nodes = np.empty_like(trees.data)
        nodes["op"] = self._opcodes.take(opcodes)
        nodes["size"] = trees.data["size"]
        nodes["value"] = trees.data["value"] + self._values.take(opcodes)
        if not self._is_custom.any():
            return Ragged(nodes, trees.offsets)
        # The call of a custom function gets an extra first child: its opcode, as a number.
        calls = np.flatnonzero(self._is_custom[opcodes])
        indices = np.arange(len(nodes))
        nodes["size"] += calls.searchsorted(indices + nodes["size"]) - calls.searchsorted(indices)
        children = np.zeros(len(calls), nodes.dtype)
        children["op"] = _NUMBER_OPCODE
        children["size"] = 1
        children["value"] = opcodes[calls]
        offsets = trees.offsets + calls.searchsorted(trees.offsets)
        return Ragged(np.insert(nodes, calls + 1, children), offsets)

    def _call_custom_function(self, world: Any, opcode: float, *values: float) -> float:
        return self._custom_functions[int(opcode)].call(world, values)
