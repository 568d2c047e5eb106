"""Compiled code never uses a stale value or stale code."""

import importlib
import sys
from collections import namedtuple
from operator import sub
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

from evolvent import gp

Pair = namedtuple("Pair", "first second")


def call_program(program):
    return program()


def make_leaf_program(function):
    return gp.Trees([gp.primitive(function, "get_value")]).parse("get_value")


def test_recompilation_after_each_kind_of_change(compile_strictly):
    nested = (1, Pair(2, np.array([3])))
    default = np.array([4])
    large = np.zeros(200_000)
    record = np.zeros(1, [("size", np.int64)])[0]
    package = ModuleType("package")
    package.module = ModuleType("module")
    package.module.VALUE = 5

    def get_value(default=default):
        values = nested[1].second[0], default[0], record["size"], package.module.VALUE, large[-1]
        return np.array(values)

    run = compile_strictly(call_program)
    program = make_leaf_program(get_value)
    assert run(program).tolist() == [3, 4, 0, 5, 0]
    for change in (
        lambda: nested[1].second.fill(30),
        lambda: default.fill(40),
        lambda: record.__setitem__("size", 7),
        lambda: setattr(package.module, "VALUE", 50),
        lambda: large.fill(1),
    ):
        change()
        assert run(program).tolist() == get_value().tolist()


def test_equal_arrays_share_code_but_not_changes(compile_strictly):
    def make_array_reader(array):
        return make_leaf_program(lambda: array[0])

    first = np.zeros(200_000)
    second = np.zeros(200_000)
    run = compile_strictly(call_program)
    programs = [make_array_reader(first), make_array_reader(second)]
    assert run(programs).tolist() == [0, 0]
    first[0] = 1
    assert run(programs[1]) == 0


def test_recompilation_after_module_reload(compile_strictly, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "reloaded.py").write_text("def helper(): return 1")
    reloaded = importlib.import_module("reloaded")

    def get_value():
        return reloaded.helper()

    run = compile_strictly(call_program)
    program = make_leaf_program(get_value)
    assert run(program) == 1
    (tmp_path / "reloaded.py").write_text("def helper(): return 22")
    importlib.reload(reloaded)
    assert run(program) == 22
    reloaded.helper.__code__ = (lambda: 333).__code__  # As IPython's autoreload does.
    assert run(program) == 333
    del sys.modules["reloaded"]


def test_global_record_writes(compile_strictly):
    record = np.zeros(1, [("count", np.int64)])[0]

    def get_value():
        record["count"] += 1
        return record["count"]

    assert compile_strictly(call_program)([make_leaf_program(get_value)] * 3).tolist() == [1, 2, 3]
    assert record["count"] == 3

    def call_on_table(program):
        return program.over(np.zeros((2, 0)))

    program = gp.Trees([sub, get_value]).parse("(sub get_value get_value)")
    assert compile_strictly(call_on_table)(program).tolist() == [4 - 5, 6 - 7]


def test_lazy_import_resolution(compile_strictly):
    namespace = {}
    exec("lazy from colorsys import ONE_THIRD\ndef get_value(): return ONE_THIRD", namespace)
    assert compile_strictly(call_program)(make_leaf_program(namespace["get_value"])) == 1 / 3


def test_untrackable_value_rejection():
    settings = SimpleNamespace(size=1)
    array = np.zeros(1)

    def write_global(array=array):
        array[0] = 1
        return 1

    def write_alias(program, alias):
        alias[0] += 1
        return array[0]

    with pytest.raises(gp.CompileError, match="settings is a SimpleNamespace"):
        gp.compiled(call_program)(make_leaf_program(lambda: settings.size))
    with pytest.raises(gp.CompileError, match=r"readonly(.|\n)*array\[0\] = 1"):
        gp.compiled(call_program)(make_leaf_program(write_global))
    with pytest.raises(gp.CompileError, match="also reads as a global"):
        gp.compiled(write_alias)(gp.Trees([1]).parse("1"), array)
