"""Compile functions with numba, and provide the bit operations and RNG that kernels share.

Kernels do no bounds checking, so validate user input before it reaches one. To debug a kernel, set
``NUMBA_DISABLE_JIT=1``, which runs it as plain Python.
"""

import contextlib
import gc
from collections.abc import Callable, Iterator
from typing import Any, cast

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from .caching import DiskCache

RngState = NDArray[np.uint64]

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""2⁶⁴ divided by the golden ratio: the increment of SplitMix64."""

_KERNEL_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SUBROUTINE_OPTIONS: dict[str, Any] = _KERNEL_OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}
with contextlib.suppress(ImportError):
    from .linking import LinkOnlyCompiler

    _SUBROUTINE_OPTIONS["pipeline_class"] = LinkOnlyCompiler


def kernel[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Return `function` compiled on first call, cached on disk, and releasing the GIL.

    `options` are passed to `numba.njit`.
    """
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # Compiled integers overflow silently.
    compiled = numba.njit(**(_KERNEL_OPTIONS | options))(function)
    compiled._cache = DiskCache(compiled)
    compiled.compile = _disable_garbage_collection()(compiled.compile)
    return cast(F, compiled)


def subroutine[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Return `function` compiled for calls from kernels only. It must not allocate arrays.

    It compiles faster than a kernel, and does no reference counting on its arguments. `options` are
    passed to `numba.njit`.
    """
    return cast(F, numba.njit(**(_SUBROUTINE_OPTIONS | options))(function))


@contextlib.contextmanager
def _disable_garbage_collection() -> Iterator[None]:
    """Disable garbage collection, which would take a tenth of the compiler's time."""
    with contextlib.ExitStack() as stack:
        if gc.isenabled():
            stack.callback(gc.enable)
            gc.disable()
        yield


def _replace_with_intrinsic[F: Callable[..., Any]](
    definition: Callable[..., Any],
) -> Callable[[F], F]:
    """Replace the decorated Python function by the intrinsic `definition`, if the JIT is on."""

    def decorate(fallback: F) -> F:
        return fallback if numba.config.DISABLE_JIT else cast(F, intrinsic(definition))

    return decorate


def _define_popcount(context: Any, word: Any) -> Any:
    return numba.int64(numba.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@_replace_with_intrinsic(_define_popcount)
def popcount(word: Any) -> int:
    """Return the number of set bits in the 64-bit `word`."""
    return int(word).bit_count()


def _define_trailing_zeros(context: Any, word: Any) -> Any:
    def generate_code(target: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], target.get_constant(numba.boolean, False))

    return numba.int64(numba.uint64), generate_code


@_replace_with_intrinsic(_define_trailing_zeros)
def count_trailing_zeros(word: Any) -> int:
    """Return the index of the lowest set bit of `word`, or 64 if it is zero."""
    return (int(word) & -int(word)).bit_length() - 1 if word else 64


def _define_load_word(context: Any, data: Any, start: Any) -> Any:
    def generate_code(target: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.gep(target.make_array(data)(target, builder, args[0]).data, [args[1]])
        word_type = target.get_value_type(numba.uint64)
        return builder.load(builder.bitcast(pointer, word_type.as_pointer()), align=1)

    return numba.uint64(data, numba.int64), generate_code


@_replace_with_intrinsic(_define_load_word)
def load_word(data: NDArray[np.uint8], start: int) -> np.uint64:
    """Return the eight bytes at index `start` of the contiguous array `data`, as one word."""
    return np.uint64(data[start : start + 8].view(np.uint64)[0])


@subroutine
def mix_hash(word: np.uint64) -> np.uint64:
    """Apply SplitMix64's finaliser (Steele, Lea and Flood, 2014), a bijection that maps 0 to 0."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


def seed_rng_states(rng: np.random.Generator, count: int = 1) -> RngState:
    """Return `count` SplitMix64 states drawn from `rng`. Each slice of length one is a state.

    Passing a NumPy generator into a kernel costs more than most operators' whole work.
    """
    return rng.bit_generator.random_raw(count)


@subroutine
def draw_word(rng_state: RngState) -> np.uint64:
    """Return 64 random bits, and advance `rng_state`."""
    rng_state[0] += GOLDEN
    return mix_hash(rng_state[0])


@subroutine
def draw_uniform(rng_state: RngState) -> float:
    """Return a uniform number in [0, 1), and advance `rng_state`."""
    return float(np.int64(draw_word(rng_state) >> np.uint64(11))) * 2.0**-53


@subroutine
def draw_integer(rng_state: RngState, limit: int) -> int:
    """Return a uniform integer from 0 to `limit` - 1, and advance `rng_state`."""
    return int(draw_uniform(rng_state) * limit)
