"""The LLVM IR that `codegen` and `batches` share: nodes, opcode tables and calls of primitives.

Names are as in `codegen`.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..primitives import Constants, Frame, Terminal, Variable
from .checks import emit_range_check, is_range_checked
from .inference import Specialization

POINTER = ir.IntType(8).as_pointer()
TABLE_NAME = "opcode_table"
NODE_STRUCT = ir.LiteralStructType([ir.IntType(32), ir.IntType(32), ir.DoubleType()])
NODE_OPCODE, NODE_SIZE, NODE_VALUE = range(3)


def emit_dispatch_table(
    builder: Any, spec: Specialization, emit_handler: Callable[[int], Any]
) -> Any:
    """Return the address of a table with ``emit_handler(opcode)`` for each opcode of `spec`."""
    handlers: dict[Any, Any] = {}
    table = []
    for opcode, symbol in enumerate(spec.grammar.symbols):
        # Row variables of one type share a handler, or a wide table would be slow to compile.
        is_in_row = spec.row_type is not None and isinstance(symbol, Variable)
        key = (spec.normalize_type(symbol.returns),) if is_in_row else opcode
        if key not in handlers:
            handlers[key] = POINTER(None) if isinstance(symbol, Frame) else emit_handler(opcode)
        table.append(handlers[key])
    return builder.bitcast(_define_constant_table(builder.module, table), POINTER)


def emit_primitive_call(
    context: Any, builder: Any, spec: Specialization, opcode: int, operands: list[Any]
) -> tuple[Any, Any]:
    """Emit a call of the primitive `opcode` on `operands`. Return its value and numba type."""
    function_type, signature, operand_types = spec.primitives[opcode]
    casts = zip(operands, operand_types, signature.args, strict=False)
    arguments = [context.cast(builder, *cast) for cast in casts]
    # The type of an omitted parameter holds its default value.
    arguments += map(context.get_constant_null, signature.args[len(operand_types) :])
    result = context.get_function(function_type, signature)(builder, arguments)
    function = getattr(function_type, "typing_key", None)
    if is_range_checked(function, signature):
        emit_range_check(context, builder, function, signature, arguments, result)
    return result, signature.return_type


def load_constant(
    context: Any, builder: Any, leaf: Constants | Terminal, node: Any
) -> tuple[Any, Any]:
    """Return the value and the numba type of `node`, whose symbol is `leaf`."""
    if isinstance(leaf, Constants):
        return load_node_field(builder, node, NODE_VALUE), types.float64
    value_type = numba.typeof(leaf.value)
    return context.get_constant_generic(builder, value_type, leaf.value), value_type


def list_row_indices(spec: Specialization) -> list[int]:
    """Return, for each opcode of `spec`, its index in a row, or -1 if it is not a variable."""
    indices = spec.grammar.input_indices
    return [indices[s.name] if isinstance(s, Variable) else -1 for s in spec.grammar.symbols]


def emit_opcode_lookup(builder: Any, entries: list[int], node: Any) -> Any:
    """Emit ``entries[opcode]`` for the opcode of `node`, and return that 32-bit value."""
    table = _define_constant_table(builder.module, list(map(cgutils.int32_t, entries)))
    opcode = load_node_field(builder, node, NODE_OPCODE)
    return builder.load(cgutils.gep_inbounds(builder, table, 0, opcode))


def load_node_field(builder: Any, node: Any, field: int) -> Any:
    """Return a `field` of `node`: `NODE_OPCODE`, `NODE_SIZE` or `NODE_VALUE`."""
    record = builder.bitcast(node, NODE_STRUCT.as_pointer())
    return builder.load(cgutils.gep_inbounds(builder, record, 0, field))


def iterate_children(builder: Any, node: Any, count: int) -> Iterator[Any]:
    """Yield the addresses of the first `count` children of `node`."""
    for index in range(count):
        offset = load_node_field(builder, node, NODE_SIZE) if index else cgutils.int32_t(1)
        node = builder.gep(builder.bitcast(node, NODE_STRUCT.as_pointer()), [offset])
        node = builder.bitcast(node, POINTER)
        yield node


def _define_constant_table(module: Any, entries: list[Any]) -> Any:
    table = ir.Constant.literal_array(entries)
    return cgutils.global_constant(module, module.get_unique_name(TABLE_NAME), table)
