"""`max_steps`, in the interpreter and in compiled code."""

from dataclasses import replace

import pytest

from evolvent import ga, gp


@gp.lazy
def WHILE(condition, body):
    while condition():
        body()
    return 0


@gp.lazy
def TIMES(count, body):
    total = 0
    for _ in range(count()):
        total += body()
    return total


def factorial(n):
    return 1 if n == 0 else n * factorial(n - 1)


def divide(a, b):
    return a // b


def run_both_ways(program, x):
    return program.attempt(-1, x), program.exceeds_step_limit(x)


TREES = gp.Trees([WHILE, TIMES, divide, "x", 1], max_steps=13)
BACKENDS = [run_both_ways, gp.compiled(run_both_ways)]


@pytest.mark.parametrize("run", BACKENDS)
def test_exact_step_count(run):
    text = "(TIMES x (TIMES 1 x))"  # One step for the count, and three for each iteration.
    program = TREES.parse(text)
    assert {run(program, 4) for _ in range(70)} == {(16, False)}  # Each call has a new budget.
    assert run(program, 5) == (-1, True)
    assert run(replace(TREES, max_steps=12).parse(text), 4) == (-1, True)
    assert run(replace(TREES, max_steps=None).parse(text), 500) == (250_000, False)
    assert run(TREES.parse("(WHILE 1 x)"), 0) == (-1, True)


@pytest.mark.parametrize("run", BACKENDS)
def test_other_exception(run):
    with pytest.raises(ZeroDivisionError):
        run(TREES.parse("(TIMES 1 (divide 1 x))"), 0)


def test_error_message():
    with pytest.raises(gp.StepLimitError, match="max_steps=13"):
        TREES.parse("(WHILE 1 x)")(0)
    with pytest.raises(ValueError, match="max_steps"):
        replace(TREES, max_steps=0)


def test_shared_budget_of_adfs():
    trees = replace(TREES, primitives=[TIMES, "x", 1, gp.ADF("F", 1)])
    program = trees.parse("(PROGRAM (DEFINE-F (TIMES ARG0 1)) (RESULT (F (F x))))")
    assert [program.exceeds_step_limit(x) for x in (5, 6)] == [False, True]


def test_search_with_endless_loops():
    result = ga.minimize(lambda program: abs(program.attempt(99, 3) - 9), TREES, target=0, seed=0)
    assert result.best(3) == 9


def test_recursive_primitive():
    program = gp.Trees([factorial, "x"]).parse("(factorial x)")
    assert gp.compiled(run_both_ways)(program, 5) == (120, False)
