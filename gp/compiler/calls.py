"""Numba extensions for ``program(x, y)``, its methods, and ``child()`` in a lazy primitive."""

import inspect
import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, typing
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_builtin, lower_getattr, overload_method, register_model
from numba.np.numpy_support import as_dtype

from ..grammar import Grammar
from .batches import BATCH_SIZE, emit_batch_call, is_batchable
from .codegen import emit_attempt, emit_program_call, emit_step_limit_test, emit_thunk_call
from .errors import CompileError
from .freezing import Freezer
from .inference import SCALAR, CallableType, Specialization, ThunkType, infer_types
from .nodes import POINTER


class ProgramType(CallableType):
    """The numba type of the programs of `grammar`. Its value is a root node and a step limit.

    `functions` holds each opcode's function as `freezer` froze it, or None for other symbols.
    """

    def __init__(self, grammar: Grammar, functions: list[Any], freezer: Freezer) -> None:
        super().__init__(f"Program_{freezer.fingerprint}")
        self.grammar = grammar
        self.functions = functions
        self.has_side_effects = freezer.shares_records
        self.specializations: dict[Any, Specialization] = {}

    def get_specialization(
        self, context: Any, input_types: tuple[Any, ...], row_type: Any = None
    ) -> Specialization:
        """Return the cached specialization for `input_types`, inferring it on first use."""
        key = (input_types, row_type)
        if key not in self.specializations:
            spec = Specialization(self.grammar, input_types, row_type)
            self.specializations[key] = infer_types(spec, self.functions, context)
        return self.specializations[key]

    def get_row_specialization(self, context: Any, row_type: Any) -> Specialization:
        """Return the specialization for inputs that are the items of a sequence of `row_type`."""
        getitem = context.resolve_function_type(operator.getitem, (row_type, types.uintp), {})
        input_types = (getitem.return_type,) * len(self.grammar.inputs)
        return self.get_specialization(context, input_types, row_type)

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        try:
            input_types = tuple(map(types.unliteral, self.grammar.bind_inputs(tuple(args), kws)))
        except TypeError as error:
            raise CompileError(*error.args) from None
        result_type = self.get_specialization(context, input_types).result_type
        signature = typing.signature(result_type, *input_types, recvr=self)
        if not kws:
            return signature
        # Numba orders keyword arguments by pysig. The other names may not be valid identifiers.
        names = [name if name in kws else f"_{i}" for i, name in enumerate(self.grammar.inputs)]
        parameters = [inspect.Parameter(n, inspect.Parameter.POSITIONAL_OR_KEYWORD) for n in names]
        return signature.replace(pysig=inspect.Signature(parameters))


class _MethodType(CallableType):
    """The numba type of a bound method of `program_type`. Its value is the program.

    Its call is emitted in the caller. An overload would compile every handler twice more.
    """

    def __init__(self, program_type: ProgramType) -> None:
        super().__init__(f"{type(self).__name__}({program_type})")
        self.program_type = program_type


class _AttemptType(_MethodType):
    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        if kws or not args:
            return None
        call = self.program_type.get_call_type(context, args[1:], {})
        result_type = context.unify_pairs(types.unliteral(args[0]), call.return_type)
        if result_type is None:
            raise CompileError(
                f"program.attempt needs a default of the program's type, {call.return_type}, "
                f"not {types.unliteral(args[0])}."
            )
        return typing.signature(result_type, result_type, *call.args, recvr=self)


class _StepLimitTestType(_MethodType):
    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        call = self.program_type.get_call_type(context, args, {})
        return None if kws else typing.signature(types.boolean, *call.args, recvr=self)


_METHOD_TYPES = {"attempt": _AttemptType, "exceeds_step_limit": _StepLimitTestType}


class _ProgramAttributes(AttributeTemplate):  # type: ignore[misc]
    def generic_resolve(self, program_type: ProgramType, name: str) -> Any:
        return _METHOD_TYPES[name](program_type) if name in _METHOD_TYPES else None


_PROGRAM_FIELDS = types.Tuple([types.voidptr, types.int64])
for _type in (ProgramType, *_METHOD_TYPES.values()):
    register_model(_type)(lambda manager, _: manager.lookup(_PROGRAM_FIELDS))
for _name in _METHOD_TYPES:
    lower_getattr(ProgramType, _name)(lambda context, builder, program_type, program: program)
register_model(ThunkType)(lambda manager, _: manager.lookup(types.UniTuple(types.voidptr, 2)))


def make_program_getter(program_type: ProgramType) -> Any:
    """Return an intrinsic that makes a `program_type` of ``(nodes, root, max_steps)``."""
    # Numba registers the methods of callable types for one type instance at a time.
    overload_method(program_type, "at", jit_options={"forceinline": True})(_compile_at)
    overload_method(program_type, "over")(_compile_over)
    infer_getattr(type("ProgramAttributes", (_ProgramAttributes,), {"key": program_type}))

    def get_program(typing_context: Any, nodes_type: Any, root_type: Any, steps_type: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            nodes = context.make_array(nodes_type)(context, builder, args[0])
            root = builder.bitcast(builder.gep(nodes.data, [args[1]]), POINTER)
            return context.make_tuple(builder, _PROGRAM_FIELDS, [root, args[2]])

        return program_type(nodes_type, types.intp, types.int64), lower

    return intrinsic(get_program)


@intrinsic  # type: ignore[untyped-decorator]
def strip_refcounts(typing_context: Any, data_type: Any) -> Any:
    """Return a tuple with its arrays' reference counting off, which saves 20 ns per ``X[i]``.

    No view of those arrays may outlive the call, so a tuple that holds a list is left unchanged.
    """

    def is_strippable(value_type: Any) -> bool:
        if isinstance(value_type, types.BaseTuple):
            return all(map(is_strippable, value_type))
        return isinstance(value_type, SCALAR | types.Array | types.Record)

    def strip_value(context: Any, builder: Any, value_type: Any, value: Any) -> Any:
        if isinstance(value_type, types.BaseTuple):
            items = cgutils.unpack_tuple(builder, value, len(value_type))
            stripped = [
                strip_value(context, builder, item_type, item)
                for item_type, item in zip(value_type, items, strict=True)
            ]
            return context.make_tuple(builder, value_type, stripped)
        if isinstance(value_type, types.Array):
            array = context.make_array(value_type)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        return value

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        if is_strippable(data_type):
            value = strip_value(context, builder, data_type, value)
        context.nrt.incref(builder, data_type, value)
        return value

    return data_type(data_type), lower


# An overload receives numba types, and returns an implementation with the same parameter names.
def _compile_at(program, row):  # type: ignore[no-untyped-def]
    input_count = len(program.grammar.inputs)
    if isinstance(row, types.BaseTuple):
        return lambda program, row: program(*row)
    if not isinstance(row, types.Array | types.List):
        raise CompileError(f"program.at takes an array, a list or a tuple, not {row}.")

    def evaluate_row(program, row):  # type: ignore[no-untyped-def]
        if len(row) != input_count:
            raise TypeError("row must have one value for each input of the program.")
        return _call_on_row(program, row)

    return evaluate_row


def _compile_over(program, rows):  # type: ignore[no-untyped-def]
    if not isinstance(rows, types.Array) or rows.ndim != 2:
        raise CompileError(f"program.over takes a 2-D array, not {rows}.")
    input_count = len(program.grammar.inputs)
    spec = program.get_row_specialization(cpu_target.typing_context, rows.copy(ndim=1, layout="A"))
    if not isinstance(spec.result_type, SCALAR):
        raise CompileError(
            f"program.over needs a program that returns a scalar, not {spec.result_type}."
        )
    dtype = as_dtype(spec.result_type)

    def evaluate_rows(program, rows):  # type: ignore[no-untyped-def]
        results = np.empty(len(rows), dtype)
        for i in range(len(rows)):
            results[i] = program.at(rows[i])
        return results

    def evaluate_batches(program, rows):  # type: ignore[no-untyped-def]
        if rows.shape[1] != input_count:
            raise TypeError("rows must have one column for each input of the program.")
        results = np.empty(len(rows), dtype)
        for start in range(0, len(rows), BATCH_SIZE):
            _call_on_batch(program, rows[start : start + BATCH_SIZE], results[start:])
        return results

    can_batch = is_batchable(spec) and not program.has_side_effects
    return evaluate_batches if can_batch else evaluate_rows


@intrinsic  # type: ignore[untyped-decorator]
def _call_on_row(typing_context: Any, program_type: Any, row_type: Any) -> Any:
    spec = program_type.get_row_specialization(typing_context, row_type)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        program, row = args
        return emit_program_call(context, builder, spec, program, [row])

    return spec.result_type(program_type, row_type), lower


@intrinsic  # type: ignore[untyped-decorator]
def _call_on_batch(
    typing_context: Any, program_type: Any, rows_type: Any, results_type: Any
) -> Any:
    spec = program_type.get_row_specialization(typing_context, rows_type.copy(ndim=1, layout="A"))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        program, rows, results = args
        root = builder.extract_value(program, 0)
        output = context.make_array(results_type)(context, builder, results).data
        emit_batch_call(context, builder, spec, rows_type, root, rows, output)

    return types.none(program_type, rows_type, results_type), lower


@lower_builtin(ThunkType, ThunkType, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
def _lower_thunk_call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return emit_thunk_call(context, builder, signature.args[0], args[0], args[1:])


@lower_builtin(ProgramType, ProgramType, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
def _lower_program_call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    program_type, *input_types = signature.args
    program, *inputs = args
    spec = program_type.specializations[tuple(input_types), None]
    return emit_program_call(context, builder, spec, program, inputs)


@lower_builtin(_AttemptType, _AttemptType, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
def _lower_attempt(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    method_type, result_type, *input_types = signature.args
    spec = method_type.program_type.specializations[tuple(input_types), None]
    return emit_attempt(context, builder, spec, args[0], result_type, args[1:])


@lower_builtin(_StepLimitTestType, _StepLimitTestType, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
def _lower_step_limit_test(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    method_type, *input_types = signature.args
    spec = method_type.program_type.specializations[tuple(input_types), None]
    return emit_step_limit_test(context, builder, spec, args[0], args[1:])
