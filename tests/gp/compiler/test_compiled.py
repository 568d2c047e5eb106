"""Compiled code returns the results of the same source in Python."""

import math
import operator
from operator import add, lt, mul, sub

import numpy as np
import pandas as pd
import pytest

from evolvent import gp

ROWS = np.random.default_rng(0).uniform(-2, 2, (600, 4))


def sample_programs(trees, count=40):
    return trees.decode(trees.sample(count, np.random.default_rng(0)))


def divide(a: float, b: float) -> float:
    return a / b if b != 0 else 1.0


def choose(condition: bool, a: float, b: float) -> float:
    return a if condition else b


@gp.lazy
def choose_lazily(condition, a, b):
    return a() if condition() > 0 else b()


def call_on_value(program, x):
    return program(x)


def call_on_table(program, rows):
    by_row = np.array([program.at(rows[i]) for i in range(len(rows))])
    return np.stack((by_row, program.over(rows)))


TYPED = gp.Trees(
    [
        gp.primitive(lt, takes=[float, float], returns=bool),
        gp.primitive(operator.and_, takes=[bool, bool], returns=bool),
        *(divide, choose, True, math.pi, gp.Constants(0, 3)),
        *(gp.Variable(name, float) for name in "abcd"),
    ],
    returns=bool,
    initial_depth=(1, 4),
)
ADF_TREES = gp.Trees([choose_lazily, sub, 1, *"abcd", gp.ADF("F", 2)], initial_depth=(1, 3))


@pytest.mark.parametrize("trees", [TYPED, ADF_TREES], ids=["in batches", "row by row"])
def test_over_matches_row_evaluation(compile_strictly, trees):
    programs = list(sample_programs(trees))
    expected = [[[program(*row) for row in ROWS]] * 2 for program in programs]
    assert compile_strictly(call_on_table)(programs, rows=ROWS).tolist() == expected
    assert [call_on_table(program, ROWS).tolist() for program in programs] == expected
    with pytest.raises(TypeError, match="input"):
        gp.compiled(call_on_table)(programs[0], ROWS[:, :3].copy())


def test_keyword_tuple_and_list_inputs(compile_strictly):
    def call_each_way(program, x, y):
        return program(y=y, x=x), program(x, y=y), program.at((x, y)), program.at([x, y])

    assert compile_strictly(call_each_way)(
        gp.Trees([sub, "x", "y"]).parse("(sub x y)"), y=1, x=5
    ) == (4, 4, 4, 4)


def test_constant_broadcasting(compile_strictly):
    def compute_error(program, columns):
        return np.sum((program.at(columns) - columns[0]) ** 2)

    programs = sample_programs(gp.Trees([np.add, mul, np.sin, *"abcd", 2, gp.Constants(-1.0, 1.0)]))
    expected = [compute_error(program, ROWS.T) for program in programs]
    np.testing.assert_allclose(compile_strictly(compute_error)(programs, ROWS.T), expected)


def test_broadcast_sensitive_primitive_rejection():
    with pytest.raises(gp.CompileError, match="cumsum returns different results for a scalar"):
        gp.compiled(call_on_value)(gp.Trees([np.cumsum, "x", 1]).parse("x"), np.ones(4))


def test_integer_overflow_fallback(compile_strictly):
    def shift(a, b):
        return a << b

    def sum_pair(a, b):
        return sum((a, b))

    trees = gp.Trees([add, mul, operator.neg, pow, shift, sum_pair, "x", 62, -1, -(2**63)])
    texts = "(mul x x)", "(add x x)", "(pow x 62)", "(shift x 62)", "(sum_pair x x)", "(pow x -1)"
    programs = [trees.parse(text) for text in (*texts, f"(neg {-(2**63)})")]
    for x in 2, 2**62:
        assert [gp.compiled(call_on_value)(p, x) for p in programs] == [p(x) for p in programs]
    assert compile_strictly(call_on_value)(programs[:5], 1).tolist() == [1, 2, 1, 2**62, 2]
    assert gp.compiled(call_on_value)(programs[:2] * 2, 2**40).tolist() == [2**80, 2**41] * 2


def test_math_range_error_fallback(compile_strictly):
    def compute_root(a):
        return a**0.5

    trees = gp.Trees([math.exp, compute_root, "x"])
    programs = trees.parse("(exp x)"), trees.parse("(compute_root x)")
    with pytest.raises(OverflowError):
        gp.compiled(call_on_value)(programs[0], 1000.0)
    assert gp.compiled(call_on_value)(programs[1], -4.0) == (-4.0) ** 0.5
    assert compile_strictly(call_on_value)(programs, 0.0).tolist() == [1, 0]
    assert np.isnan(compile_strictly(call_on_value)(programs, math.nan)).all()


def test_result_view_outlives_data(compile_strictly):
    def get_tail(program, numbers):
        return numbers[1:]

    view = compile_strictly(get_tail)(gp.Trees([1]).parse("1"), np.arange(1e6))
    assert view[-1] == 999_999


def test_subtree_of_other_type_rejection():
    with pytest.raises(ValueError, match="type of a complete program"):
        gp.compiled(call_on_table)(TYPED.parse("(lt a b)").subtree(1), ROWS)


def invert_or_one(a):
    try:
        return 1 / a
    except ZeroDivisionError:
        return 1


def call_guarded(a):
    return invert_or_one(a)


def sum_generator(a):
    return sum(a * i for i in range(3))


def call_misspelled(a):
    return np.sqroot(a)


def mix_types(a):
    return "none" if a else a


@pytest.mark.parametrize(
    ("function", "value", "cause"),
    [
        (invert_or_one, 1.0, "invert_or_one uses try/except"),
        (call_guarded, 1.0, "compile call_guarded: invert_or_one uses try/except"),
        (sum_generator, 1.0, r"generator expression.*\n.*return sum"),
        (call_misspelled, 1.0, "no attribute 'sqroot'"),
        (mix_types, 1.0, "cannot be both"),
        (abs, pd.Series([1.0]), "contains a Series"),
    ],
)
def test_compile_error_root_cause(function, value, cause):
    with pytest.raises(gp.CompileError, match=cause):
        gp.compiled(call_on_value)(gp.Trees([function, "x"]).parse("x"), value)
