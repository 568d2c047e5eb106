"""Cache compiled kernels on disk, and invalidate them when anything that they use changes.

Numba's own cache checks only the file that defines a kernel, so it misses a change to a callee or
a constant elsewhere. It names its files after the function, so a digest of both goes in that name.
"""

import functools
import hashlib
import inspect
import linecache
import logging
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

_LOG = logging.getLogger("evolvent.compiling")
_UNTRACKED_PACKAGES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy", "scipy"}


class DiskCache:
    """Replaces the numba cache of `kernel`. An unreadable or unwritable file is a cache miss."""

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel

    @functools.cached_property
    def numba_cache(self) -> Any:
        """Numba's cache. It is created at the first call, when every global is defined."""
        function = self.kernel.py_func
        renamed_function = FunctionType(
            function.__code__, function.__globals__, closure=function.__closure__
        )
        renamed_function.__qualname__ = (
            f"{function.__qualname__}-{compute_fingerprint(self.kernel)}"
        )
        return numba.njit(cache=True)(renamed_function)._cache

    @property
    def cache_path(self) -> str | None:
        with suppress(RuntimeError):  # No directory is writable.
            return str(self.numba_cache.cache_path)
        return None

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self.cache_path is None:
            return None
        try:
            code = self.numba_cache.load_overload(signature, context)
            if code is not None:
                return code
        except Exception:  # A damaged pickle can raise anything.
            self.flush()
        _LOG.info("Compiling %s", self.kernel.__name__)
        return None

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(Exception):
            self.numba_cache.save_overload(signature, code)

    def flush(self) -> None:
        with suppress(OSError, RuntimeError):
            self.numba_cache.flush()


def compute_fingerprint(kernel: Any) -> str:
    """Return a digest of `kernel`, of its callees, and of the constants compiled into them."""
    description = repr(list(_describe_value(kernel, set())))
    return hashlib.sha256(description.encode()).hexdigest()[:12]


def _describe_value(value: Any, visited: set[Any]) -> Iterator[Any]:
    """Yield a description of `value` and its dependencies that is the same in every process."""
    children: Any = ()
    if isinstance(value, np.ndarray | np.generic):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, int | float | complex | str | bytes | np.dtype | Enum | None):
        yield value
    elif isinstance(value, tuple | list):
        yield len(value), getattr(value, "_fields", None)
        children = value
    elif isinstance(value, set | frozenset):
        children = sorted(value, key=repr)
    elif isinstance(value, CodeType):
        children = value.co_code, value.co_names, value.co_consts
    elif _is_compiled(value):
        children = value.__wrapped__, *getattr(value, "targetoptions", {}).items()
    elif isinstance(value, FunctionType | type):
        yield value.__module__, value.__name__
        if _is_tracked_module(value.__module__) and value not in visited:
            visited.add(value)
            if isinstance(value, FunctionType):
                children = _iterate_dependencies(value, visited)
            else:
                children = _list_members(value)
    for item in children:
        yield from _describe_value(item, visited)


def _iterate_dependencies(function: FunctionType, visited: set[Any]) -> Iterator[Any]:
    code = function.__code__
    names = set(_iterate_names(code))
    yield _hash_source(code.co_filename), code, function.__defaults__
    yield [cell.cell_contents for cell in function.__closure__ or ()]
    scope = function.__globals__
    for name in sorted(names & scope.keys()):
        yield from _resolve_attributes(scope[name], names)
    # Overloads and the fields of named-tuple arguments do not appear in the code's names.
    if id(scope) not in visited:
        visited.add(id(scope))
        yield [value for value in scope.values() if _is_compiled(value) or _is_named_tuple(value)]


def _resolve_attributes(value: Any, names: set[str]) -> Iterator[Any]:
    """Yield `value`, or for a module every attribute that a chain of `names` can reach."""
    if not isinstance(value, ModuleType):
        yield value
    elif _is_tracked_module(value.__name__):
        for name in sorted(names & vars(value).keys()):
            yield from _resolve_attributes(vars(value)[name], names - {name})


def _list_members(cls: type) -> Any:
    if issubclass(cls, Enum):
        return list(cls)
    fields = getattr(cls, "_fields", ())
    defaults = getattr(cls, "_field_defaults", {})
    return *fields, *defaults.items(), *inspect.get_annotations(cls).values()


def _iterate_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_names(constant)


def _is_compiled(value: Any) -> bool:
    return type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__")


def _is_named_tuple(value: Any) -> bool:
    return isinstance(value, type) and hasattr(value, "_fields")


def _is_tracked_module(module: str | None) -> bool:
    return str(module).partition(".")[0] not in _UNTRACKED_PACKAGES


@functools.cache
def _hash_source(path: str) -> str:
    return hashlib.sha256("".join(linecache.getlines(path)).encode()).hexdigest()
