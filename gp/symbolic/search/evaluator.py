"""Evaluate a tree and its derivatives in float32, on one block of rows at a time.

One flat buffer holds a block of values for each node, a block of adjoints for each node, and then
the data, column by column. A variable is read directly from its column, without a copy.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.support.jit import subroutine

from ...compiler.simd import (
    LANE_COUNT,
    broadcast_scalar,
    call_python_object,
    inline_subroutine,
    load_vector,
    store_vector,
)
from ...primitives import Primitive, Symbol
from ...structure import Nodes
from ..formula.functions import (
    CONSTANT,
    SQUARE,
    USER_FUNCTION,
    VARIABLE,
    apply_function_simd,
    compute_vjp_simd,
)
from ..formula.symbols import get_function_code

type Flags = NDArray[np.bool_]

BLOCK_SIZE = 256

# Special values in a callback: an opcode that passes one argument, and an argument index that
# requests the function's value instead of a derivative.
_PUSH_ARGUMENT = -1
_NO_DERIVATIVE = -1

# Numba compiles a function again for each integer literal that it is called with, unless cast.
int64: Any = np.int64


class Evaluator(NamedTuple):
    """The state that kernels need to evaluate trees. It is not thread-safe."""

    buffer: NDArray[np.float32]
    function_codes: Indices
    """The code in `formula.functions` of each opcode."""
    arities: Indices
    column_offsets: Indices
    """The offset in `buffer` of each variable's column, by opcode."""
    adjoint_offset: int
    target_offset: int
    weight_offset: int
    """The offset of the square roots of the row weights, which are 0 for padding rows."""
    callback_address: int
    """The address of an `EvaluatorContext`, which must outlive the evaluator."""


class EvaluatorContext:
    """Owns an `evaluator`, and runs user functions when its kernels call back.

    Parameters
    ----------
    symbols : sequence of Symbol
    table : ndarray of shape (n_rows, n_features + 2)
        The features, then the target, then the square roots of the weights.
    max_size : int
        The maximum number of nodes in a tree.
    """

    def __init__(self, symbols: Sequence[Symbol], table: Floats, max_size: int) -> None:
        row_count = len(table)
        adjoint_offset = max_size * BLOCK_SIZE
        data_offset = 2 * adjoint_offset
        self._symbols = symbols
        self._arguments: list[Any] = []
        self._buffer = _allocate_aligned(data_offset + table.size)
        self._buffer[data_offset:] = table.T.ravel()
        function_codes = np.array(list(map(get_function_code, symbols)))
        column_indices = np.cumsum(function_codes == VARIABLE) - 1
        arities = [len(symbol.takes) if isinstance(symbol, Primitive) else 0 for symbol in symbols]
        self.evaluator = Evaluator(
            buffer=self._buffer,
            function_codes=function_codes,
            arities=np.array(arities),
            column_offsets=data_offset + column_indices * row_count,
            adjoint_offset=adjoint_offset,
            target_offset=len(self._buffer) - 2 * row_count,
            weight_offset=len(self._buffer) - row_count,
            callback_address=id(self),
        )

    def __call__(
        self, op: int, argument_index: int, offset: int, row_count: int, row_mask: int
    ) -> None:
        """Push the argument at `offset`, or call the function `op` and store its result there."""
        if op == _PUSH_ARGUMENT:
            length = row_count if row_mask else 1
            self._arguments.append(self._buffer[offset : offset + length])
            return
        function: Any = self._symbols[op].function  # type: ignore[union-attr]
        # Ctrl-C can leave the arguments of an earlier call on the stack.
        arguments = self._arguments[-function.arity :]
        self._arguments = []
        if argument_index == _NO_DERIVATIVE:
            result = function(*arguments)
        else:
            result = function.compute_vjp(argument_index, 1, arguments, None)
        self._buffer[offset : offset + row_count] = result


def _allocate_aligned(length: int) -> NDArray[np.float32]:
    """Return zeros that start at a 64-byte cache line, so that no load straddles two."""
    padded = np.zeros(length + 16, np.float32)
    start = -padded.ctypes.data % 64 // padded.itemsize
    return padded[start : start + length]


@inline_subroutine
def locate_values(tree: Nodes, node: int, evaluator: Evaluator, start: int) -> tuple[int, int]:
    """Return the offset and the mask of the values of `node`, for the block at row `start`.

    Row i of the block is at ``buffer[offset + (i & mask)]``. The mask is 0 for a constant.
    """
    op = tree[node]["op"]
    code = evaluator.function_codes[op]
    offset = evaluator.column_offsets[op] + start if code == VARIABLE else node * BLOCK_SIZE
    return offset, 0 if code == CONSTANT else -1


@inline_subroutine
def _find_last_child(tree: Nodes, node: int, code: int) -> int:
    """Return the second child of a binary built-in function, or the only child of a unary one."""
    return node + 1 + (int(tree[node + 1]["size"]) if code < SQUARE else 0)


@subroutine
def _call_user_function(
    tree: Nodes,
    node: int,
    argument_index: int,
    output_offset: int,
    evaluator: Evaluator,
    start: int,
    row_count: int,
) -> None:
    address = evaluator.callback_address
    child = node + 1
    while child < node + tree[node]["size"]:
        offset, mask = locate_values(tree, child, evaluator, start)
        call_python_object(address, (_PUSH_ARGUMENT, argument_index, offset, row_count, mask))
        child += tree[child]["size"]
    call_python_object(
        address, (int64(tree[node]["op"]), argument_index, output_offset, row_count, 0)
    )


@subroutine
def run_forward_pass(tree: Nodes, evaluator: Evaluator, start: int, row_count: int) -> None:
    """Compute the values of every node on one block of rows.

    Parameters
    ----------
    tree : ndarray of shape (n_nodes,)
        One or more consecutive trees.
    evaluator : Evaluator
        Its buffer receives the values, which `locate_values` finds.
    start : int
        The first row of the block.
    row_count : int
        A multiple of the SIMD width, up to `BLOCK_SIZE`.
    """
    buffer = evaluator.buffer
    for node in range(len(tree) - 1, -1, -1):
        code = evaluator.function_codes[tree[node]["op"]]
        output_offset = node * BLOCK_SIZE
        if code < USER_FUNCTION:
            last_child = _find_last_child(tree, node, code)
            a_offset, a_mask = locate_values(tree, node + 1, evaluator, start)
            b_offset, b_mask = locate_values(tree, last_child, evaluator, start)
            for i in range(0, row_count, LANE_COUNT):
                a = load_vector(buffer, a_offset + (i & a_mask))
                b = load_vector(buffer, b_offset + (i & b_mask))
                store_vector(buffer, output_offset + i, apply_function_simd(code, a, b))
        elif code == CONSTANT:
            store_vector(buffer, output_offset, broadcast_scalar(tree[node]["value"]))
        elif code == USER_FUNCTION:
            _call_user_function(
                tree, node, int64(_NO_DERIVATIVE), output_offset, evaluator, start, row_count
            )


@subroutine
def run_backward_pass(
    tree: Nodes, requires_grad: Flags, evaluator: Evaluator, start: int, row_count: int
) -> None:
    """Compute the adjoint of each node in `requires_grad`: the derivative of its root by it.

    `requires_grad` has one entry per node, and includes the ancestors of every marked node. The
    other parameters must be those of the preceding `run_forward_pass`.
    """
    buffer = evaluator.buffer
    next_root = 0
    for node in range(len(tree)):
        code = evaluator.function_codes[tree[node]["op"]]
        adjoint_offset = evaluator.adjoint_offset + node * BLOCK_SIZE
        if node == next_root:
            next_root += tree[node]["size"]
            for i in range(0, row_count, LANE_COUNT):
                store_vector(buffer, adjoint_offset + i, broadcast_scalar(1))
        child = node + 1
        argument_index = 0
        while requires_grad[node] and child < node + tree[node]["size"]:
            output_offset = evaluator.adjoint_offset + child * BLOCK_SIZE
            if requires_grad[child] and code == USER_FUNCTION:
                _call_user_function(
                    tree, node, argument_index, output_offset, evaluator, start, row_count
                )
                for i in range(0, row_count, LANE_COUNT):
                    derivative = load_vector(buffer, output_offset + i)
                    store_vector(
                        buffer,
                        output_offset + i,
                        derivative * load_vector(buffer, adjoint_offset + i),
                    )
            elif requires_grad[child]:
                last_child = _find_last_child(tree, node, code)
                a_offset, a_mask = locate_values(tree, node + 1, evaluator, start)
                b_offset, b_mask = locate_values(tree, last_child, evaluator, start)
                for i in range(0, row_count, LANE_COUNT):
                    a = load_vector(buffer, a_offset + (i & a_mask))
                    b = load_vector(buffer, b_offset + (i & b_mask))
                    adjoint = load_vector(buffer, adjoint_offset + i)
                    result = load_vector(buffer, node * BLOCK_SIZE + i)
                    child_adjoint = compute_vjp_simd(code, argument_index, adjoint, a, b, result)
                    store_vector(buffer, output_offset + i, child_adjoint)
            child += tree[child]["size"]
            argument_index += 1
