"""Snapshot plain functions and their dependencies for numba, and detect stale snapshots.

Numba compiles every global into the machine code as a constant. So it never receives a user's
mutable object, only a private copy whose original is watched. Any other value is `_Unsupported`.
"""

import hashlib
import operator
from collections.abc import Callable, Iterable
from enum import Enum
from functools import partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.core.imputils import lower_constant
from numba.extending import models, register_model, typeof_impl
from numpy.typing import NDArray

from ..introspection import find_operands, get_referenced_globals
from .callbacks import call_address
from .checks import CheckedCompiler, sum_checked
from .linking import LinkOnlyCheckedCompiler

_LIBRARIES = ("numpy", "numba", "math", "cmath", "operator", "_operator", "random", "builtins")
_IMMUTABLE = (
    str | bytes | int | float | complex | np.number | np.bool_ | np.datetime64 | np.dtype | None
)
_MISSING = object()
_MAX_EMBEDDED_BYTES = 10**6  # Numba refers to a larger array by its address.
# Errors must raise as in Python, where a kernel would read out of bounds or return inf.
_JIT_OPTIONS = {
    "boundscheck": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


class Freezer:
    """Makes the frozen copies, and keeps a hash of everything that they depend on.

    Attributes
    ----------
    arrays : dict
        By id, each array that was copied, with the layout and the bytes that it had.
    is_cacheable : bool
        Whether the fingerprint is valid in another process, as the disk cache requires.
    shares_records : bool
        Whether the copies can write to a user's record that is not an argument.
    """

    def __init__(self) -> None:
        self._digest = hashlib.sha256()
        self._functions: dict[FunctionType, Any] = {}
        self._callers: list[FunctionType] = []
        self._has_recursion = False
        self._modules: dict[tuple[ModuleType, tuple[str, ...]], ModuleType] = {}
        self._getters: dict[tuple[int, str], Callable[[], Any]] = {}
        self._watched_values: list[Any] = []
        self.arrays: dict[int, tuple[NDArray[Any], Any, bytearray]] = {}
        self.is_cacheable = True
        self.shares_records = False

    @property
    def fingerprint(self) -> str:
        """A hash of the code, and of every value that numba compiles into it."""
        return self._digest.hexdigest()[:16]

    def is_current(self) -> bool:
        """Return whether every frozen copy still equals its original."""
        current_values = map(operator.call, self._getters.values())
        if not all(map(operator.is_, current_values, self._watched_values, strict=True)):
            return False
        for array, layout, contents in self.arrays.values():
            if _get_layout(array) != layout or contents != _get_bytes(array):
                return False
        return True

    def hash_values(self, *values: Any) -> None:
        """Add the ``repr`` of `values` to the fingerprint."""
        self._digest.update(repr(values).encode())

    def freeze(self, value: Any, name: str, attributes: Iterable[str] = ()) -> Any:
        """Return the object that numba compiles instead of `value`.

        Error messages call the value `name`. Of a module, only the `attributes` are copied.
        """
        if isinstance(value, ModuleType):
            return self._freeze_module(value, tuple(attributes))
        if isinstance(value, _IMMUTABLE) and not isinstance(value, Enum):
            self.hash_values(type(value), value.item() if isinstance(value, np.number) else value)
        elif isinstance(value, tuple):
            self.hash_values(len(value))
            class_ = self.freeze(type(value), name)
            return tuple.__new__(class_, [self.freeze(item, name, attributes) for item in value])
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return self._freeze_array(value)
        elif isinstance(value, np.void) and value.dtype.names:
            self._hash_identity(value)
            self.shares_records = True
            return _SharedRecord(value)
        elif value is sum:
            return self.freeze(sum_checked, name)
        elif value is call_address or _is_library_callable(value):
            self.hash_values(getattr(value, "__module__", ""), value.__name__)
        elif isinstance(value, FunctionType):
            return self._freeze_function(value)
        elif isinstance(value, type) and issubclass(value, tuple | Exception):
            members = (getattr(value, member, None) for member in ("_fields", "_field_defaults"))
            self.hash_values(value, *members)
        elif type(value) is type:
            return self._reject(f"{name} is a class. Use a named tuple or a NumPy record.")
        elif callable(value) or isinstance(value, Enum | slice | np.timedelta64):
            self._hash_identity(value)  # Numba reads no mutable state from these.
        else:
            return self._reject(
                f"{name} is a {type(value).__name__}, whose changes compiled code cannot track. "
                "Use a tuple or an array."
            )
        return value

    def _freeze_function(self, function: FunctionType) -> Any:
        if function in self._functions:
            self.hash_values(list(self._functions).index(function))
            self._has_recursion |= function in self._callers
            return self._functions[function]
        name = function.__name__
        code = self._watch(function, "__code__")
        if find_operands(code, "PUSH_EXC_INFO"):
            return self._reject(
                f"{name} uses try/except or with, and compiled code does not raise the errors that "
                "Python would. Check first, as in `a / b if b != 0 else 1.0`."
            )
        self.hash_values(_describe_code(code))
        attributes = find_operands(code, "LOAD_ATTR")
        code, defaults = self._make_parameters_positional(function, code)
        defaults = self.freeze(defaults, f"A default of {name}", attributes)

        # Register the copy before freezing its dependencies, which may refer back to it.
        namespace: dict[str, Any] = {"__name__": function.__module__}
        cells = tuple(CellType() for _ in code.co_freevars)
        copy = FunctionType(code, namespace, name, defaults, cells)
        jit = numba.njit(pipeline_class=self._make_compiler, **_JIT_OPTIONS)
        self._functions[function] = jit(copy)
        self._callers.append(function)

        closure = function.__closure__ or ()
        for variable, cell, original in zip(code.co_freevars, cells, closure, strict=True):
            value = self._watch(original, "cell_contents")
            cell.cell_contents = self.freeze(value, variable, attributes)
        global_values = get_referenced_globals(function)
        for variable in find_operands(code, "LOAD_GLOBAL"):
            self._watch(function.__globals__, variable)
            if variable in global_values:
                namespace[variable] = self.freeze(global_values[variable], variable, attributes)
            else:
                namespace[variable] = self._reject(f"The name {variable} is not defined.")
        # Code from the disk cache shares one symbol table with whatever is compiled later.
        copy.__qualname__ = f"{name}_{self.fingerprint}"
        self._callers.pop()
        return self._functions[function]

    def _make_compiler(self, *args: Any) -> Any:
        """Return numba's compiler for one function. A recursive call needs its own machine code."""
        return (CheckedCompiler if self._has_recursion else LinkOnlyCheckedCompiler)(*args)

    def _make_parameters_positional(
        self, function: FunctionType, code: CodeType
    ) -> tuple[CodeType, tuple[Any, ...]]:
        """Return code and defaults without keyword-only parameters, which numba mishandles."""
        keyword_defaults = self._watch(function, "__kwdefaults__") or {}
        defaults = list(self._watch(function, "__defaults__") or ())
        parameter_count = code.co_argcount + code.co_kwonlyargcount
        for parameter in code.co_varnames[:parameter_count]:
            if parameter in keyword_defaults:
                defaults.append(self._watch(keyword_defaults, parameter))
        if len(keyword_defaults) == code.co_kwonlyargcount:
            code = code.replace(co_argcount=parameter_count, co_kwonlyargcount=0)
        return code, tuple(defaults)

    def _freeze_module(self, module: ModuleType, attributes: tuple[str, ...]) -> ModuleType:
        self.hash_values(module.__name__)
        key = (module, attributes)
        if key not in self._modules:
            copy = ModuleType(module.__name__)
            self._modules[key] = copy
            for name in sorted(set(attributes).intersection(dir(module))):
                self.hash_values(name)
                vars(copy)[name] = self.freeze(self._watch(module, name), name, attributes)
        self.hash_values(list(self._modules).index(key))
        return self._modules[key]

    def _freeze_array(self, array: NDArray[Any]) -> NDArray[Any]:
        self.arrays[id(array)] = (array, _get_layout(array), bytearray(_get_bytes(array)))
        self.hash_values(type(array), _get_layout(array))
        self._digest.update(_get_bytes(array))
        self.is_cacheable &= array.nbytes <= _MAX_EMBEDDED_BYTES
        copy = array.copy("K")
        copy.flags.writeable = False  # A write to the copy would not reach the original.
        return copy

    def _watch(self, owner: Any, name: str) -> Any:
        """Return an attribute or dictionary entry, and have `is_current` check it from now on."""
        get = owner.get if isinstance(owner, dict) else partial(getattr, owner)
        getter = partial(get, name, _MISSING)
        key = (id(owner), name)
        if key not in self._getters:
            self._getters[key] = getter
            self._watched_values.append(getter())
        return getter()

    def _hash_identity(self, value: Any) -> None:
        self.is_cacheable = False
        self.hash_values(id(value))  # The kernel keeps the value alive, so the id is not reused.

    def _reject(self, message: str) -> _Unsupported:
        self.hash_values(message)
        return _Unsupported(message)


class _Unsupported:
    """A placeholder for a value that compiled code cannot use. Typing it raises `message`."""

    def __init__(self, message: str) -> None:
        self.message = message


@typeof_impl.register(_Unsupported)  # type: ignore[untyped-decorator]
def _raise_typing_error(value: _Unsupported, context: Any) -> None:
    raise TypingError(value.message)


class _SharedRecord:
    """A global record that compiled code accesses by address. Numba would write to a copy."""

    def __init__(self, record: np.void) -> None:
        self.record = record


class _SharedRecordType(types.Record):  # type: ignore[misc]
    pass


register_model(_SharedRecordType)(models.RecordModel)


@typeof_impl.register(_SharedRecord)  # type: ignore[untyped-decorator]
def _get_shared_record_type(value: _SharedRecord, context: Any) -> Any:
    record_type = numba.typeof(value.record)
    fields = [(name, field._asdict()) for name, field in record_type.fields.items()]
    return _SharedRecordType(fields, record_type.size, record_type.aligned)


@lower_constant(_SharedRecordType)  # type: ignore[untyped-decorator]
def _lower_shared_record(context: Any, builder: Any, record_type: Any, value: _SharedRecord) -> Any:
    address = np.frombuffer(value.record, np.uint8).ctypes.data
    pointer = context.add_dynamic_addr(builder, address, info="record")
    return builder.bitcast(pointer, context.get_value_type(record_type))


def _get_layout(array: NDArray[Any]) -> tuple[Any, ...]:
    return array.dtype, array.shape, array.strides


def _get_bytes(array: NDArray[Any]) -> memoryview:
    return np.asarray(array).ravel("K").view(np.uint8).data


def _describe_code(value: Any) -> Any:
    """Return the parts of a code object that affect behavior, omitting its source location."""
    if not isinstance(value, CodeType):
        return value
    parameters = (value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_varnames)
    return value.co_code, value.co_names, parameters, [*map(_describe_code, value.co_consts)]


def _is_library_callable(value: Any) -> bool:
    """Return whether `value` is a library function or class that its name identifies."""
    if isinstance(value, np.ufunc):
        return getattr(np, value.__name__, None) is value
    module_name = getattr(value, "__module__", "")
    if isinstance(value, FunctionType):
        module_name = value.__globals__.get("__name__")  # A wrapper can copy any __module__.
    is_named = callable(value) and hasattr(value, "__name__")
    return is_named and str(module_name).partition(".")[0] in _LIBRARIES
