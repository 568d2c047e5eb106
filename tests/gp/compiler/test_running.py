"""Programs run in Python and compiled, from the same source."""

import itertools
import signal
import sys
from operator import add, mul, sub

import cloudpickle
import numpy as np
import pytest

from evolvent import gp

STEP = 1
XS = np.linspace(-1, 1, 5)


def push(world, amount):
    world[0] = 2 * world[0] + amount
    return world[0]


def push_step(world):
    return push(world, STEP)


@gp.lazy
def twice_if(condition, body):
    return body() + body() if condition() > 0 else 0.0


def divide(a, b):
    return a / b


def get_item(world, index):
    return world[int(index)]


def run_in_world(program, x):
    world = np.zeros(1)
    return program(world, x), world[0]


PRIMITIVES = [push, push_step, twice_if, divide, get_item, sub, np.sin, "x", gp.Constants(-2, 2)]
TREES = gp.Trees([*PRIMITIVES, gp.ADF("F", 2), gp.ADF("G", 1)], initial_depth=(1, 3))
parametrize_backends = pytest.mark.parametrize(
    "run", [run_in_world, gp.compiled(run_in_world)], ids=["python", "compiled"]
)


def parse_program(result, f="ARG0", g="ARG0"):
    return TREES.parse(f"(PROGRAM (DEFINE-F {f}) (DEFINE-G {g}) (RESULT {result}))")


@parametrize_backends
def test_left_to_right_and_lazy_evaluation_order(run):
    assert run(parse_program("(sub push_step push_step)"), 0.0) == (1 - 3, 3)
    assert run(parse_program("(twice_if x push_step)"), 1.0) == (1 + 3, 3)
    assert run(parse_program("(twice_if x (divide push_step 0))"), -1.0) == (0, 0)


@parametrize_backends
def test_nested_adf_calls_with_eager_arguments(run):
    nested = parse_program("(F (G x) (F 1 (G 2)))", f="(sub ARG0 ARG1)", g="(sub (F 0 ARG0) ARG0)")
    assert run(nested, 5.0)[0] == -10 - (1 - -4)
    assert run(parse_program("(G push_step)", g="(sub ARG0 ARG0)"), 0.0) == (0, 1)


@pytest.mark.parametrize("body", ["x", "(F ARG0 ARG0)", "(G ARG0)"])
def test_adf_variable_and_recursion_rejection(body):
    with pytest.raises(gp.ProgramError, match="DEFINE-F"):
        parse_program("x", f=body)


@parametrize_backends
@pytest.mark.parametrize(
    ("text", "error"), [("(divide x x)", ZeroDivisionError), ("(get_item 2)", IndexError)]
)
def test_exception_propagation_through_lazy_primitives_and_adfs(run, text, error):
    with pytest.raises(error):
        run(parse_program(f"(sin (twice_if 1 (G {text})))"), 0.0)


@pytest.mark.filterwarnings("error")
def test_random_programs_match_python():
    programs = []
    expected = []
    for candidate in TREES.decode(TREES.sample(400, np.random.default_rng(0))):
        try:
            expected.append(run_in_world(candidate, 0.75))
            programs.append(candidate)
        except ArithmeticError, IndexError, RuntimeWarning:
            continue
    assert len(programs) > 100
    actual = gp.compiled(run_in_world)(TREES.decode(TREES.encode(programs)), 0.75)
    np.testing.assert_allclose(actual, expected)


def test_array_inputs():
    def call_on_array(program, xs):
        return program(xs)

    tree = gp.Trees([add, mul, "x"]).parse("(add x (mul x (add x x)))")
    xs = XS.copy()
    for _ in range(3):
        np.testing.assert_allclose(gp.compiled(call_on_array)(tree, xs), XS + 2 * XS**2)


def test_typed_program_results():
    def is_above(a: float, b: int) -> bool:
        return a > b

    def call_on_row(program, row):
        return program.at(row)

    trees = gp.Trees([is_above, gp.Variable("x", float), gp.Constants(0, 9, int)], returns=bool)
    for run in (call_on_row, gp.compiled(call_on_row)):
        assert bool(run(trees.parse("(is_above x 3)"), np.array([3.5]))) is True
        with pytest.raises(TypeError, match="input"):
            run(trees.parse("(is_above x 3)"), np.array([3.5, 1.0]))


def test_recompilation_after_global_change(monkeypatch):
    offsets = np.array([10])

    def get_value():
        return STEP + offsets[0]

    run = cloudpickle.loads(cloudpickle.dumps(gp.compiled(lambda program: program())))
    tree = gp.Trees([get_value]).parse("get_value")
    assert run(tree) == 11
    offsets[0] = 20
    assert run(tree) == 21
    monkeypatch.setitem(globals(), "STEP", 2)
    assert run(tree) == 22


def test_none_results_mixed_with_booleans():
    def step(world):
        world[0] += 1

    def is_far(world):
        return world[0] > 2

    @gp.lazy
    def until(condition, body):
        while not condition():
            body()

    def walk(program):
        world = np.zeros(1)
        program(world)
        return world[0]

    assert gp.compiled(walk)(gp.Trees([step, is_far, until]).parse("(until is_far step)")) == 3


def test_uncompilable_primitive_error():
    def lookup(key):
        return {1: object(), 2: "two"}[key]

    def run(program):
        return program(2)

    tree = gp.Trees([lookup, "x"]).parse("(lookup x)")
    assert run(tree) == "two"
    with pytest.raises(gp.CompileError, match="cannot compile lookup"):
        gp.compiled(run)(tree)


def test_wrong_input_count_error():
    def run(program):
        return program(1.0)

    for function in (run, gp.compiled(run)):
        with pytest.raises((TypeError, gp.CompileError), match=r"program\(world, x\)"):
            function(parse_program("x"))


def test_primitive_default_arguments():
    def divide_protected(a, b, min_divisor=0.5, *, fallback=7.0):
        return a / b if abs(b) > min_divisor else fallback

    def call_program(program, x):
        return program(x)

    quotient = gp.Trees([divide_protected, "x"]).parse("(divide_protected x x)")
    assert [gp.compiled(call_program)(quotient, x) for x in (0.25, 2.0)] == [7, 1]


@pytest.mark.parametrize("interrupt_index", [1, 3])
def test_interrupt_during_array_boxing(interrupt_index):
    def raise_interrupt(frame, event, _):
        # Numba calls this Python function for each array. The first program is run alone.
        is_array = event == "call" and frame.f_code.co_name == "_numba_unpickle"
        if is_array and next(array_counter) == interrupt_index:
            signal.raise_signal(signal.SIGINT)

    programs = [gp.Trees([add, "x"]).parse("x")] * 9
    array_counter = itertools.count(1)
    pair = gp.compiled(lambda program: np.full(2, program(1.0)))
    pair(programs)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.setprofile(raise_interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            pair(programs)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        sys.setprofile(None)
        signal.signal(signal.SIGINT, previous_handler)


def test_over_rejects_one_dimensional_array():
    with pytest.raises(gp.CompileError, match="over takes a 2-D array"):
        gp.compiled(lambda program, rows: program.over(rows))(gp.Trees(["x"]).parse("x"), XS)
