"""Generate the LLVM IR that evaluates a tree on one set of inputs.

Each opcode gets a handler: a small function with its primitive inlined. Evaluating a node is one
call through the dispatch table of handlers. Handlers follow numba's calling convention, so
exceptions propagate through them. A scope, allocated on the stack, holds the dispatch table, the
root, the innermost binding, the remaining steps, and slots for the ADFs' arguments and the inputs.
A binding holds the address of the enclosing one, and the value of a parameter that a higher-order
primitive passed.

Throughout, `context` is numba's target context, `builder` is an llvmlite ``IRBuilder``, a `node` is
the address of a ``NODE`` record, and a `program` is the pair of a root node and a step limit.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..interpreter import StepLimitError
from ..primitives import (
    Argument,
    BoundVariable,
    Call,
    Constants,
    Primitive,
    Terminal,
    Variable,
)
from .inference import SCALAR, Specialization
from .nodes import (
    NODE_OPCODE,
    POINTER,
    emit_dispatch_table,
    emit_opcode_lookup,
    emit_primitive_call,
    iterate_children,
    list_row_indices,
    load_constant,
    load_node_field,
)

SCOPE_HEADER = ir.LiteralStructType([POINTER, POINTER, POINTER, ir.IntType(64)])
SCOPE_TABLE, SCOPE_ROOT, SCOPE_BINDING, SCOPE_STEPS, SCOPE_FIRST_SLOT = range(5)
BINDING_PARENT, BINDING_VALUE = range(2)


def emit_program_call(
    context: Any, builder: Any, spec: Specialization, program: Any, inputs: list[Any]
) -> Any:
    """Emit the evaluation of `program`, and return its value.

    `inputs` holds a value for each input, or only the row if `spec` has a row type.
    """
    node, scope = _emit_scope(context, builder, spec, program, inputs)
    return emit_node_call(context, builder, node, scope, spec.result_type)


def emit_attempt(
    context: Any, builder: Any, spec: Specialization, program: Any, result_type: Any, args: Any
) -> Any:
    """Emit ``program.attempt(*args)``, whose default and value have the numba `result_type`."""
    default, *inputs = args
    node, scope = _emit_scope(context, builder, spec, program, inputs)
    status, wrapped = _emit_handler_call(context, builder, node, scope, spec.result_type)
    result = cgutils.alloca_once_value(builder, default)
    with builder.if_else(status.is_error) as (failure_block, success_block):
        with failure_block:
            context.nrt.incref(builder, result_type, default)
        with success_block:
            value = builder.extract_value(wrapped, 0)
            builder.store(context.cast(builder, value, spec.result_type, result_type), result)
    return builder.load(result)


def emit_step_limit_test(
    context: Any, builder: Any, spec: Specialization, program: Any, inputs: list[Any]
) -> Any:
    """Emit the evaluation of `program` on `inputs`, and return whether it ran out of steps."""
    node, scope = _emit_scope(context, builder, spec, program, inputs)
    status, value = _emit_handler_call(context, builder, node, scope, spec.result_type)
    steps = builder.load(_locate_header_field(builder, scope, SCOPE_STEPS))
    has_steps = builder.icmp_signed(">=", steps, steps.type(0))
    with builder.if_then(has_steps):
        with builder.if_then(status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        context.nrt.decref(builder, _wrap_type(spec.result_type), value)
    return builder.not_(has_steps)


def _emit_scope(
    context: Any, builder: Any, spec: Specialization, program: Any, inputs: list[Any]
) -> tuple[Any, Any]:
    """Return the node at which `program` starts, and the address of a new scope for it."""
    root, max_steps = cgutils.unpack_tuple(builder, program, 2)
    scope = cgutils.alloca_once(builder, _make_scope_type(context, spec))
    table = emit_dispatch_table(
        builder, spec, lambda opcode: _HandlerEmitter(context, builder.module, spec, opcode).emit()
    )
    first_input_field = SCOPE_FIRST_SLOT + len(spec.argument_slots)
    header = [(SCOPE_TABLE, table), (SCOPE_ROOT, root), (SCOPE_STEPS, max_steps)]
    for field, value in [*header, *enumerate(inputs, first_input_field)]:
        builder.store(value, cgutils.gep_inbounds(builder, scope, 0, field))
    adf_count = len(spec.grammar.adfs)
    entry_node = _locate_branch_body(builder, root, adf_count) if adf_count else root
    return entry_node, builder.bitcast(scope, POINTER)


def _emit_handler_call(context: Any, builder: Any, node: Any, scope: Any, return_type: Any) -> Any:
    """Return the status and the wrapped value of a call of the handler of `node`."""
    table_type = _make_handler_type(context, return_type).as_pointer().as_pointer()
    table = builder.load(builder.bitcast(scope, table_type.as_pointer()))
    handler = builder.load(builder.gep(table, [load_node_field(builder, node, NODE_OPCODE)]))
    return context.call_conv.call_function(
        builder, handler, _wrap_type(return_type), [types.voidptr] * 2, [node, scope]
    )


def emit_node_call(context: Any, builder: Any, node: Any, scope: Any, return_type: Any) -> Any:
    """Emit a call of the handler of `node` in `scope`, and return its value of `return_type`."""
    status, value = _emit_handler_call(context, builder, node, scope, return_type)
    with cgutils.if_unlikely(builder, builder.icmp_signed("!=", status.code, status.code.type(0))):
        context.call_conv.return_status_propagate(builder, status)
    return builder.extract_value(value, 0)


def emit_thunk_call(context: Any, builder: Any, thunk_type: Any, thunk: Any, values: Any) -> Any:
    """Emit a call of `thunk` with its parameters bound to `values`, and return its value."""
    node, scope = cgutils.unpack_tuple(builder, thunk)
    counter = _locate_header_field(builder, scope, SCOPE_STEPS)
    steps = builder.sub(builder.load(counter), counter.type.pointee(1))
    builder.store(steps, counter)
    with cgutils.if_unlikely(builder, builder.icmp_signed("<", steps, steps.type(0))):
        context.call_conv.return_user_exc(builder, StepLimitError, ())
    if not values:
        return emit_node_call(context, builder, node, scope, thunk_type.return_type)
    innermost = _locate_header_field(builder, scope, SCOPE_BINDING)
    enclosing = builder.load(innermost)
    for value_type, value in zip(thunk_type.parameter_types, values, strict=True):
        binding = cgutils.alloca_once(builder, _make_binding_type(context, value_type))
        parent = builder.load(innermost)
        builder.store(parent, cgutils.gep_inbounds(builder, binding, 0, BINDING_PARENT))
        builder.store(value, cgutils.gep_inbounds(builder, binding, 0, BINDING_VALUE))
        builder.store(builder.bitcast(binding, POINTER), innermost)
    result = emit_node_call(context, builder, node, scope, thunk_type.return_type)
    builder.store(enclosing, innermost)
    return result


class _HandlerEmitter:
    """Emits the handler of one opcode, which returns a new reference to a node's value.

    The methods that produce a value of unknown type return it with its numba type.
    """

    def __init__(self, context: Any, module: Any, spec: Specialization, opcode: int) -> None:
        self.context = context
        self.spec = spec
        self.opcode = opcode
        self.return_type = spec.get_numba_type(spec.grammar.symbols[opcode].returns)
        handler_type = _make_handler_type(context, self.return_type)
        self.function = ir.Function(module, handler_type, module.get_unique_name("handler"))
        self.function.linkage = "internal"
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        self.node, self.scope = context.call_conv.get_arguments(self.function)

    def emit(self) -> Any:
        """Emit the handler's body, and return its address."""
        context = self.context
        builder = self.builder
        wrapped_type = _wrap_type(self.return_type)
        value = self._cast_result(*self._emit_value())
        wrapped = context.make_tuple(builder, wrapped_type, [value])
        result = context.get_return_value(builder, wrapped_type, wrapped)
        context.call_conv.return_value(builder, result)
        return self.function.bitcast(POINTER)

    def _emit_value(self) -> tuple[Any, Any]:
        spec = self.spec
        symbol = spec.grammar.symbols[self.opcode]
        if isinstance(symbol, Constants | Terminal):
            return load_constant(self.context, self.builder, symbol, self.node)
        if isinstance(symbol, Variable) and spec.row_type is not None:
            index = emit_opcode_lookup(self.builder, list_row_indices(spec), self.node)
            return self._load_row_item(index), spec.input_types[0]
        if isinstance(symbol, Variable | Argument):
            slot = spec.get_slot_index(symbol)
            slot_type = spec.slot_types[slot]
            address = self._locate_scope_field(SCOPE_FIRST_SLOT + slot)
            return self._load_new_reference(address, slot_type), slot_type
        if isinstance(symbol, BoundVariable):
            return self._load_bound_variable(symbol.index), self.return_type
        operand_types = [spec.get_numba_type(type_) for type_ in symbol.takes]
        children = iterate_children(self.builder, self.node, len(operand_types))
        if isinstance(symbol, Primitive) and symbol.lazy:
            thunks = [cgutils.pack_array(self.builder, [child, self.scope]) for child in children]
            return self._call_primitive(thunks)
        operands = list(map(self._emit_operand, children, operand_types, strict=True))
        if isinstance(symbol, Call):
            result = self._call_adf(symbol, operands)
        else:
            result = self._call_primitive(operands)
        for operand_type, operand in zip(operand_types, operands, strict=True):
            self.context.nrt.decref(self.builder, operand_type, operand)
        return result

    def _emit_operand(self, child: Any, value_type: Any) -> Any:
        """Evaluate `child`. Half of a typical tree is inputs, which are loaded without a call."""
        builder = self.builder
        result = cgutils.alloca_once(builder, self.context.get_value_type(value_type))
        with ExitStack() as else_blocks:
            for locations, load in self._iterate_direct_loads(value_type):
                if max(locations) >= 0:
                    location = emit_opcode_lookup(builder, locations, child)
                    is_direct = builder.icmp_signed(">=", location, location.type(0))
                    then_block, else_block = else_blocks.enter_context(builder.if_else(is_direct))
                    with then_block:
                        builder.store(load(location), result)
                    else_blocks.enter_context(else_block)
            value = emit_node_call(self.context, builder, child, self.scope, value_type)
            builder.store(value, result)
        return builder.load(result)

    def _iterate_direct_loads(
        self, value_type: Any
    ) -> Iterator[tuple[list[int], Callable[[Any], Any]]]:
        """Yield, for the scope and for the row, each opcode's location or -1, and a loader."""
        spec = self.spec
        scope_type = _make_scope_type(self.context, spec)
        offsets = [-1] * len(spec.grammar.symbols)
        for opcode, leaf in enumerate(spec.grammar.symbols):
            if isinstance(leaf, Argument) or (isinstance(leaf, Variable) and spec.row_type is None):
                slot = spec.get_slot_index(leaf)
                if spec.slot_types[slot] == value_type:
                    field = SCOPE_FIRST_SLOT + slot
                    offsets[opcode] = scope_type.get_element_offset(self.context.target_data, field)

        def load_slot(offset: Any) -> Any:
            return self._load_new_reference(self.builder.gep(self.scope, [offset]), value_type)

        yield offsets, load_slot
        if spec.row_type is not None and spec.input_types[:1] == (value_type,):
            yield list_row_indices(spec), self._load_row_item

    def _call_adf(self, adf: Call, operands: list[Any]) -> tuple[Any, Any]:
        # ADFs cannot recurse, so each needs only one set of argument slots.
        for position, operand in enumerate(operands):
            slot = self.spec.argument_slots.index((adf.name, position))
            self.builder.store(operand, self._locate_scope_field(SCOPE_FIRST_SLOT + slot))
        root = self.builder.load(self._locate_scope_field(SCOPE_ROOT))
        body = _locate_branch_body(self.builder, root, list(self.spec.grammar.adfs).index(adf.name))
        value = emit_node_call(self.context, self.builder, body, self.scope, self.return_type)
        return value, self.return_type

    def _call_primitive(self, operands: list[Any]) -> tuple[Any, Any]:
        uses_world = len(self.spec.primitives[self.opcode].argument_types) > len(operands)
        if uses_world:
            operands = [self._load_input(0), *operands]
        return emit_primitive_call(self.context, self.builder, self.spec, self.opcode, operands)

    def _cast_result(self, value: Any, value_type: Any) -> Any:
        """Cast `value` to the handler's return type, broadcasting a scalar to an array."""
        context = self.context
        builder = self.builder
        return_type = self.return_type
        if isinstance(value_type, SCALAR) and isinstance(return_type, types.Array):
            index = self.spec.find_broadcast_input(return_type)
            assert index is not None
            dtype = return_type.dtype
            arguments = [self._load_input(index), context.cast(builder, value, value_type, dtype)]
            is_fortran = return_type.layout == "F"
            value_type = types.Array(dtype, return_type.ndim, "F" if is_fortran else "C")
            signature = value_type(self.spec.input_types[index], dtype)
            broadcast = _broadcast_fortran_order if is_fortran else _broadcast_c_order
            value = context.compile_internal(builder, broadcast, signature, arguments)
        return context.cast(builder, value, value_type, return_type)

    def _load_bound_variable(self, index: int) -> Any:
        builder = self.builder
        binding = builder.load(_locate_header_field(builder, self.scope, SCOPE_BINDING))
        for _ in range(index):  # The parent is the first field.
            binding = builder.load(builder.bitcast(binding, POINTER.as_pointer()))
        binding_type = _make_binding_type(self.context, self.return_type)
        binding = builder.bitcast(binding, binding_type.as_pointer())
        address = cgutils.gep_inbounds(builder, binding, 0, BINDING_VALUE)
        return self._load_new_reference(address, self.return_type)

    def _load_input(self, index: int) -> Any:
        """Return a borrowed reference to an input."""
        spec = self.spec
        if spec.row_type is None:
            field = SCOPE_FIRST_SLOT + len(spec.argument_slots) + index
            return self.builder.load(self._locate_scope_field(field))
        value = self._load_row_item(cgutils.int32_t(index))
        self.context.nrt.decref(self.builder, spec.input_types[0], value)  # The row keeps it alive.
        return value

    def _load_row_item(self, index: Any) -> Any:
        builder = self.builder
        spec = self.spec
        row = builder.load(self._locate_scope_field(SCOPE_FIRST_SLOT + len(spec.argument_slots)))
        signature = spec.input_types[0](spec.row_type, types.uintp)
        getitem = self.context.get_function(operator.getitem, signature)
        return getitem(builder, [row, builder.zext(index, cgutils.intp_t)])

    def _load_new_reference(self, address: Any, value_type: Any) -> Any:
        pointer_type = self.context.get_value_type(value_type).as_pointer()
        value = self.builder.load(self.builder.bitcast(address, pointer_type))
        self.context.nrt.incref(self.builder, value_type, value)
        return value

    def _locate_scope_field(self, field: int) -> Any:
        pointer_type = _make_scope_type(self.context, self.spec).as_pointer()
        scope = self.builder.bitcast(self.scope, pointer_type)
        return cgutils.gep_inbounds(self.builder, scope, 0, field)


def _broadcast_c_order(prototype: Any, scalar: Any) -> Any:
    return np.full(prototype.shape, scalar)


def _broadcast_fortran_order(prototype: Any, scalar: Any) -> Any:
    return np.full(prototype.shape[::-1], scalar).T


def _locate_branch_body(builder: Any, root: Any, branch_index: int) -> Any:
    *_, branch = iterate_children(builder, root, branch_index + 1)
    return next(iterate_children(builder, branch, 1))


def _locate_header_field(builder: Any, scope: Any, field: int) -> Any:
    header = builder.bitcast(scope, SCOPE_HEADER.as_pointer())
    return cgutils.gep_inbounds(builder, header, 0, field)


def _make_binding_type(context: Any, value_type: Any) -> Any:
    return ir.LiteralStructType([POINTER, context.get_value_type(value_type)])


def _make_handler_type(context: Any, return_type: Any) -> Any:
    return context.call_conv.get_function_type(_wrap_type(return_type), [types.voidptr] * 2)


def _wrap_type(return_type: Any) -> Any:
    """Handlers return a 1-tuple, since numba would pass a bare None through the status code."""
    return types.UniTuple(return_type, 1)


def _make_scope_type(context: Any, spec: Specialization) -> Any:
    slots = map(context.get_value_type, spec.slot_types)
    return ir.LiteralStructType([*SCOPE_HEADER.elements, *slots])
