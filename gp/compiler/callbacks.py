"""Call a Python function from compiled code, by an address that is known only at run time.

Since the address is data, a kernel that makes such calls can be cached on disk.
"""

import ctypes
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_ARGUMENT_COUNT = 4

Callback = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_double] * _ARGUMENT_COUNT)
"""Wraps a function of four floats that returns a float. The wrapper acquires the GIL."""


@intrinsic  # type: ignore[untyped-decorator]
def call_address(typing_context: Any, address_type: Any, arguments_type: Any) -> Any:
    """Return the result of the `Callback` at an integer address, for a tuple of four floats."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        function_type = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * _ARGUMENT_COUNT)
        function = builder.inttoptr(args[0], function_type.as_pointer())
        arguments = [builder.extract_value(args[1], index) for index in range(_ARGUMENT_COUNT)]
        return builder.call(function, arguments)

    return types.float64(types.int64, types.UniTuple(types.float64, _ARGUMENT_COUNT)), lower
