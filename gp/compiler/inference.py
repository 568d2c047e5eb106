"""Infer the numba type of each grammar type from the types of a program's inputs."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core.typing import signature
from numba.np.numpy_support import as_dtype

from ..grammar import Grammar, format_type, get_base_type
from ..primitives import (
    Argument,
    Constants,
    Primitive,
    Terminal,
    Variable,
    get_argument_types,
    get_parameter_types,
)
from .errors import CompileError, make_compile_error

SCALAR = types.Number | types.Boolean
_NUMBA_TYPES = {float: types.float64, int: types.int64, bool: types.boolean}
_MAX_ITERATIONS = 20


class CallableType(types.Callable):  # type: ignore[misc]
    """A numba type whose values can be called. The `calls` module lowers the calls."""

    def get_call_signatures(self) -> Any:
        return (), True

    def get_impl_key(self, call_signature: Any) -> Any:
        return type(self)


class ThunkType(CallableType):
    """The numba type of a lazy primitive's argument. Its value is a node and a scope pointer."""

    def __init__(self, return_type: Any, parameter_types: tuple[Any, ...]) -> None:
        super().__init__(f"Thunk({return_type}, {parameter_types})")
        self.return_type = return_type
        self.parameter_types = parameter_types

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        if kws or len(args) != len(self.parameter_types):
            return None
        actual_types = map(types.unliteral, args)
        unified_types = map(context.unify_pairs, actual_types, self.parameter_types, strict=True)
        if tuple(unified_types) != self.parameter_types:  # A cast would lose information.
            return None
        return signature(self.return_type, *self.parameter_types, recvr=self)


class TypedPrimitive(NamedTuple):
    """A primitive's numba type, its resolved signature, and the types that it is passed."""

    function_type: Any
    signature: Any
    argument_types: list[Any]


@dataclass
class Specialization:
    """The numba types of a grammar's values, for one combination of input types.

    Attributes
    ----------
    grammar : Grammar
    input_types : tuple of numba types
    row_type : numba type or None
        The type of the sequence that holds the inputs, or None if they are separate arguments.
    numba_types : dict
        The numba type of each grammar type.
    primitives : dict
        The typed primitive of each opcode.
    """

    grammar: Grammar
    input_types: tuple[Any, ...]
    row_type: Any = None
    numba_types: dict[Any, Any] = field(default_factory=dict)
    primitives: dict[int, TypedPrimitive] = field(default_factory=dict)

    def normalize_type(self, grammar_type: Any) -> Any:
        """Return the key of `grammar_type` in `numba_types`, which all branches share."""
        return get_base_type(grammar_type or self.grammar.returns)

    def get_numba_type(self, grammar_type: Any) -> Any:
        """Return the numba type of `grammar_type`, or None if it is not yet inferred."""
        return self.numba_types.get(self.normalize_type(grammar_type))

    @property
    def result_type(self) -> Any:
        """The numba type of a program's value."""
        return self.get_numba_type(self.grammar.result_type)

    @cached_property
    def slot_types(self) -> list[Any]:
        """The types of the scope's slots: every ADF's arguments, then the inputs or their row."""
        calls = self.grammar.adfs.values()
        argument_types = [self.get_numba_type(type_) for call in calls for type_ in call.takes]
        input_types = self.input_types if self.row_type is None else [self.row_type]
        return [*argument_types, *input_types]

    @cached_property
    def argument_slots(self) -> list[tuple[str, int]]:
        """The ADF name and the argument position of each of the first slots."""
        calls = self.grammar.adfs.values()
        return [(call.name, position) for call in calls for position in range(len(call.takes))]

    def get_slot_index(self, leaf: Variable | Argument) -> int:
        """Return the index of the slot that holds the value of `leaf`."""
        if isinstance(leaf, Variable):
            return len(self.argument_slots) + self.grammar.input_indices[leaf.name]
        return self.argument_slots.index((leaf.adf, leaf.position))

    def find_broadcast_input(self, array_type: Any) -> int | None:
        """Return the index of the input whose shape a scalar takes as an `array_type`, or None."""
        for index in range(self.grammar.uses_world, len(self.input_types)):
            input_type = self.input_types[index]
            if isinstance(input_type, types.Array) and input_type.ndim == array_type.ndim:
                return index
        return None


def infer_types(spec: Specialization, functions: list[Any], context: Any) -> Specialization:
    """Fill in and return `spec`, by widening each type to a fixed point.

    `functions` holds each opcode's frozen function, and `context` is numba's typing context.
    """
    grammar = spec.grammar
    base_types = map(get_base_type, grammar.types)
    spec.numba_types = {t: _NUMBA_TYPES[t] for t in base_types if t in _NUMBA_TYPES}
    # With the leaves first, most functions compile only once.
    symbols = sorted(enumerate(grammar.symbols), key=lambda item: bool(get_argument_types(item[1])))
    types_with_scalars = set()
    for _ in range(_MAX_ITERATIONS):
        previous_types = dict(spec.numba_types)
        for opcode, symbol in symbols:
            if isinstance(symbol, Variable):
                value_type = spec.input_types[grammar.input_indices[symbol.name]]
            elif isinstance(symbol, Constants):
                value_type = _NUMBA_TYPES[grammar.constant_types[opcode]]
            elif isinstance(symbol, Terminal):
                value_type = numba.typeof(symbol.value)
            elif isinstance(symbol, Primitive) and all(map(spec.get_numba_type, symbol.takes)):
                typed = _resolve_primitive(spec, symbol, functions[opcode], context)
                spec.primitives[opcode] = typed
                value_type = types.unliteral(typed.signature.return_type)
            else:
                continue
            key = spec.normalize_type(symbol.returns)
            spec.numba_types[key] = _widen_type(spec, key, symbol.name, value_type, context)
            if isinstance(value_type, SCALAR):
                types_with_scalars.add(key)
        if spec.numba_types == previous_types:
            broadcast_types = {
                key for key in types_with_scalars if isinstance(spec.numba_types[key], types.Array)
            }
            _check_broadcasting(spec, broadcast_types)
            return spec
    raise CompileError("The return types of the primitives do not converge. Annotate them.")


def _widen_type(
    spec: Specialization, grammar_type: Any, symbol_name: str, value_type: Any, context: Any
) -> Any:
    """Return a numba type that holds both `value_type` and the values of `grammar_type` so far."""
    current_type = spec.numba_types.get(grammar_type, value_type)
    for scalar, array in (current_type, value_type), (value_type, current_type):
        if isinstance(scalar, SCALAR) and isinstance(array, types.Array):
            # NumPy keeps an array's dtype beside a Python scalar, unless that has a wider kind.
            python_scalar = np.zeros((), as_dtype(scalar)).item()
            dtype = as_dtype(array.dtype)
            keeps_dtype = np.result_type(dtype, python_scalar) == dtype
            if keeps_dtype and spec.find_broadcast_input(array) is not None:
                return array
    unified_type = context.unify_pairs(current_type, value_type)
    if unified_type is None:
        raise CompileError(
            f"{symbol_name} returns {value_type}, but other values of type "
            f"{format_type(grammar_type)} are {current_type}. Compiled programs need one machine "
            "type for each type: pass the inputs as floats, or distinguish the types with "
            "annotations."
        )
    return unified_type


def _check_broadcasting(spec: Specialization, broadcast_types: set[Any]) -> None:
    """Reject a primitive, such as a sum, whose result changes when a scalar is broadcast."""
    for symbol in spec.grammar.symbols:
        if not isinstance(symbol, Primitive) or symbol.lazy or symbol.uses_world:
            continue
        if broadcast_types.isdisjoint(map(spec.normalize_type, symbol.takes)):
            continue
        try:
            with np.errstate(all="ignore"):
                scalar_result = symbol.function(*_make_arguments(spec, symbol, broadcast_types))
                array_result = symbol.function(*_make_arguments(spec, symbol, ()))
                is_invariant = np.allclose(scalar_result, array_result, equal_nan=True)
        except Exception:  # Python has no result for a scalar, so there is none to differ from.
            continue
        if not is_invariant:
            raise CompileError(
                f"{symbol.name} returns different results for a scalar and for an array filled "
                "with it, which compiled code would pass. Use a separate type for scalars."
            )


def _make_arguments(
    spec: Specialization, primitive: Primitive, scalar_types: Collection[Any]
) -> list[Any]:
    """Return example arguments for `primitive`, with scalars for the arrays of `scalar_types`."""
    arguments = []
    for grammar_type in map(spec.normalize_type, primitive.takes):
        numba_type = spec.numba_types[grammar_type]
        if not isinstance(numba_type, types.Array):
            arguments.append(as_dtype(numba_type).type(2))
        elif grammar_type in scalar_types:
            arguments.append(as_dtype(numba_type.dtype).type(2))
        else:
            arguments.append(np.full((3,) * numba_type.ndim, 2, as_dtype(numba_type.dtype)))
    return arguments


def _resolve_primitive(
    spec: Specialization, primitive: Primitive, function: Any, context: Any
) -> TypedPrimitive:
    """Compile `function`, the frozen copy of `primitive`, for the types inferred so far."""
    argument_types = [spec.get_numba_type(type_) for type_ in primitive.takes]
    if primitive.lazy:
        binds = [tuple(map(spec.get_numba_type, each)) for each in get_parameter_types(primitive)]
        argument_types = list(map(ThunkType, argument_types, binds, strict=True))
    if primitive.uses_world:
        argument_types.insert(0, spec.input_types[0])
    try:
        function_type = context.resolve_value_type(function)
        call_signature = context.resolve_function_type(function_type, tuple(argument_types), {})
    except Exception as error:  # Numba's errors have no common base class.
        raise make_compile_error(primitive.name, error) from error
    if call_signature is None:
        type_names = ", ".join(map(str, argument_types))
        raise make_compile_error(primitive.name, f"it does not accept ({type_names})")
    return TypedPrimitive(function_type, call_signature, argument_types)
