"""A cached kernel always matches its current source, whatever the state of the cache files."""

import importlib
import linecache
import sys

import numba
import pytest

from evolvent.ga.support import caching

FILES = {
    "tuned": """
from dataclasses import dataclass
from typing import NamedTuple
import numpy as np

class Inner(NamedTuple):
    depth: int = 1

class Tuning(NamedTuple):
    penalty: float = 2.0
    inner: Inner = Inner()

class Pair(NamedTuple):
    first: int; second: int

@dataclass(frozen=True)
class Frozen:
    rate: int = 3

TUNING, FROZEN, TABLE, PLAIN, DOTTED, DEEP = Tuning(), Frozen(), np.full(2000, 4), 5, 6, 7
""",
    "callee": """
from evolvent.ga.support.jit import subroutine
from tuned import DEEP

@subroutine
def helper():
    return DEEP * 8
""",
    "caller": """
import tuned
from callee import helper
from evolvent.ga.support.jit import kernel
from tuned import FROZEN, PLAIN, TABLE, TUNING, Pair

@kernel
def total(pair: Pair):
    own = TUNING.penalty + TUNING.inner.depth + RATE + TABLE[1000] + PLAIN
    return own + tuned.DOTTED + helper() + pair.first

RATE = FROZEN.rate
""",
}
TOTAL = 2 + 1 + 3 + 4 + 5 + 6 + 7 * 8 + 100


@pytest.fixture
def run_kernel(tmp_path, monkeypatch):
    """Return a function that reimports the kernel, and returns (result, whether it compiled)."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    for name, source in FILES.items():
        (tmp_path / f"{name}.py").write_text(source)

    def run_kernel():
        importlib.invalidate_caches()
        linecache.checkcache()
        caching._hash_source.cache_clear()
        try:
            caller = importlib.import_module("caller")
            result = caller.total(caller.Pair(first=100, second=200))
            return result, bool(caller.total.stats.cache_misses)
        finally:
            for name in FILES:
                del sys.modules[name]

    return run_kernel


def test_recompilation_after_callee_or_constant_change(run_kernel, tmp_path):
    assert [run_kernel(), run_kernel()] == [(TOTAL, True), (TOTAL, False)]
    expected = TOTAL
    for name, old, new, increase in [
        ("callee", "* 8", "* 9", 7),
        ("tuned", "6, 7", "6, 8", 9),
        ("tuned", "5, 6", "5, 7", 1),
        ("tuned", "), 5", "), 6", 1),
        ("tuned", "2000, 4", "2000, 5", 1),
        ("tuned", "rate: int = 3", "rate: int = 4", 1),
        ("tuned", "Tuning(),", "Tuning(3.0),", 1),
        ("tuned", "= Inner()", "= Inner(2)", 1),
        ("tuned", "first: int; second", "second: int; first", 0),
    ]:
        path = tmp_path / f"{name}.py"
        path.write_text(path.read_text().replace(old, new))
        expected += increase
        assert run_kernel() == (expected, True), new


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_truncated_cache_file_repair(run_kernel, tmp_path, suffix):
    run_kernel()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:40])
    assert [run_kernel(), run_kernel()] == [(TOTAL, True), (TOTAL, False)]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_inaccessible_cache_file(run_kernel, tmp_path, suffix):
    run_kernel()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.unlink()
    path.mkdir()
    assert run_kernel() == (TOTAL, True)
