"""Generate the LLVM IR that evaluates a tree on a batch of rows, one node at a time.

Each opcode's handler is a loop over the batch with its primitive inlined, which LLVM vectorizes.
The tree is thus traversed once per batch, and not once per row. Names are as in `codegen`.
"""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..primitives import Constants, Primitive, Terminal, Variable, get_argument_types
from . import nodes
from .inference import SCALAR, Specialization
from .nodes import NODE_OPCODE, POINTER

BATCH_SIZE = 512
MAX_BATCH_ARITY = 4
"""This bounds the stack usage: each child, at each depth, has a buffer of one batch there."""
_PARAMETER_TYPES = [types.voidptr] * 4
"""A handler takes the dispatch table, its node, the batch's array and an output buffer. It returns
the address of its results, which for a variable may be a column of the array itself."""


def is_batchable(spec: Specialization) -> bool:
    """Return whether every node under `spec` runs exactly once per row, and returns a scalar."""
    grammar = spec.grammar
    has_lazy = any(isinstance(symbol, Primitive) and symbol.lazy for symbol in grammar.symbols)
    if has_lazy or grammar.uses_world or grammar.adfs:
        return False
    value_types = [*spec.input_types, *spec.numba_types.values()]
    is_scalar = all(isinstance(value_type, SCALAR) for value_type in value_types)
    return is_scalar and int(grammar.tables.arity.max()) <= MAX_BATCH_ARITY


def emit_batch_call(
    context: Any,
    builder: Any,
    spec: Specialization,
    rows_type: Any,
    root: Any,
    rows: Any,
    output: Any,
) -> None:
    """Emit the evaluation of the tree at `root`, and store a result per row at `output`.

    `rows` is an array of the numba type `rows_type` and the shape (row_count, input_count), with
    at most `BATCH_SIZE` rows.
    """
    emit_handler = partial(_emit_handler, context, builder.module, spec, rows_type)
    table = nodes.emit_dispatch_table(builder, spec, emit_handler)
    batch = cgutils.alloca_once_value(builder, rows)
    results = _emit_node_call(context, builder, table, root, batch, spec.result_type)
    shape = context.make_array(rows_type)(context, builder, rows).shape
    cgutils.memcpy(builder, output, results, builder.extract_value(shape, 0))


def _emit_node_call(
    context: Any, builder: Any, table: Any, node: Any, batch: Any, return_type: Any
) -> Any:
    """Emit a call of the handler of `node`, and return the address of its results."""
    buffer = cgutils.alloca_once(builder, context.get_data_type(return_type), BATCH_SIZE)
    buffer.align = 64
    handlers = builder.bitcast(table, _make_handler_type(context).as_pointer().as_pointer())
    opcode = nodes.load_node_field(builder, node, NODE_OPCODE)
    handler = builder.load(builder.gep(handlers, [opcode]))
    arguments = [builder.bitcast(pointer, POINTER) for pointer in (table, node, batch, buffer)]
    status, results = context.call_conv.call_function(
        builder, handler, types.voidptr, _PARAMETER_TYPES, arguments
    )
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return builder.bitcast(results, buffer.type)


def _emit_handler(
    context: Any, module: Any, spec: Specialization, rows_type: Any, opcode: int
) -> Any:
    symbol = spec.grammar.symbols[opcode]
    name = module.get_unique_name("batch_handler")
    handler = ir.Function(module, _make_handler_type(context), name)
    handler.linkage = "internal"
    builder = ir.IRBuilder(handler.append_basic_block())
    table, node, batch, output = context.call_conv.get_arguments(handler)
    output.add_attribute("noalias")
    rows = builder.load(builder.bitcast(batch, context.get_value_type(rows_type).as_pointer()))
    rows = context.make_array(rows_type)(context, builder, rows)

    operand_types = [spec.get_numba_type(type_) for type_ in get_argument_types(symbol)]
    children = nodes.iterate_children(builder, node, len(operand_types))
    buffers = [
        _emit_node_call(context, builder, table, child, batch, operand_type)
        for child, operand_type in zip(children, operand_types, strict=True)
    ]

    return_type = spec.get_numba_type(symbol.returns)
    if isinstance(symbol, Variable):
        column_index = nodes.emit_opcode_lookup(builder, nodes.list_row_indices(spec), node)
        row_stride, column_stride = cgutils.unpack_tuple(builder, rows.strides)
        offset = builder.mul(builder.zext(column_index, column_stride.type), column_stride)
        column = builder.gep(builder.bitcast(rows.data, POINTER), [offset])
        if return_type == rows_type.dtype and rows_type.aligned:
            is_contiguous = builder.icmp_signed("==", row_stride, rows.itemsize)
            with builder.if_then(is_contiguous):
                context.call_conv.return_value(builder, column)

    results = builder.bitcast(output, context.get_data_type(return_type).as_pointer())
    with cgutils.for_range(builder, builder.extract_value(rows.shape, 0)) as loop:
        if isinstance(symbol, Constants | Terminal):
            value, value_type = nodes.load_constant(context, builder, symbol, node)
        elif isinstance(symbol, Variable):
            address = builder.gep(column, [builder.mul(loop.index, row_stride)])
            address = builder.bitcast(address, rows.data.type)
            value_type = rows_type.dtype
            value = context.unpack_value(builder, value_type, address, align=1)
        else:
            operands = [
                context.unpack_value(builder, operand_type, builder.gep(buffer, [loop.index]))
                for operand_type, buffer in zip(operand_types, buffers, strict=True)
            ]
            value, value_type = nodes.emit_primitive_call(context, builder, spec, opcode, operands)
        value = context.cast(builder, value, value_type, return_type)
        context.pack_value(builder, return_type, value, builder.gep(results, [loop.index]))
    context.call_conv.return_value(builder, output)
    return handler.bitcast(POINTER)


def _make_handler_type(context: Any) -> Any:
    return context.call_conv.get_function_type(types.voidptr, _PARAMETER_TYPES)
