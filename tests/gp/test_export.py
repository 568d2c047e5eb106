"""The interpreter, the translation and the exported source all return the same results."""

import functools
import math
import operator
import subprocess
import sys
from collections import namedtuple
from collections.abc import Callable
from operator import add, mul, neg, sub

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolvent import gp
from evolvent.gp.translation import get_translator
from evolvent.problems import Ant

LIMIT = 5.0
TABLE = {"weights": np.array([0.5, np.inf]), "span": namedtuple("Span", "low high")(-1, LIMIT)}


def clip(a: float, low: float = -LIMIT) -> float:
    bounded: float = min(max(a, low), TABLE["span"].high)
    return bounded * float(TABLE["weights"][0])


def divide(a, b):
    try:
        return clip(a / b)
    except ZeroDivisionError:
        return math.e


@gp.lazy
def twice_if(world, condition: Callable[[], float], body: Callable[[], float]) -> float:
    return body() + body() if condition() > 0 else len(world)


def push(world, a):
    world.append(a)
    return len(world)


def make_scaling_primitive(LIMIT):
    return gp.primitive(lambda a: a * LIMIT, f"by-{LIMIT}")


def make_interpreted(program):
    return functools.partial(program.trace, lambda node: None)


def make_translated(program):
    return get_translator(program.grammar).translate_tree(program.nodes)


def make_exported(program):
    namespace = {}
    exec(program.to_python(), namespace)
    return namespace["program"]


def call_or_catch(run, *inputs):
    try:
        return repr(run(*inputs))
    except (ArithmeticError, TypeError, ValueError) as error:
        return type(error)


MIXED_TREES = gp.Trees(
    [
        *(
            sub,
            divide,
            twice_if,
            push,
            math.atan,
            np.tanh,
            make_scaling_primitive(2),
            make_scaling_primitive(3),
        ),
        gp.primitive(functools.partial(clip, low=0), "positive"),
        gp.primitive(min, takes=2),
        *("max", "a-b", -2, gp.Terminal(np.float32(1.5), "c"), gp.Constants(-1.0, 1.0)),
        *(gp.ADF("clip", 2), gp.ADF("G", 0)),
    ],
    initial_depth=(1, 3),
)
OPERATOR_NAMES = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "and_",
    "or_",
    "xor",
    "rshift",
    "neg",
]
OPERATOR_NAMES += ["invert", "not_", "lt", "le", "gt", "ge", "eq", "ne"]
OPERATOR_TREES = gp.Trees(
    [*(getattr(operator, name) for name in OPERATOR_NAMES), "x", gp.Constants(-5, 5)]
)


@pytest.mark.filterwarnings("ignore")
def test_backends_agree_with_world_lazy_primitives_and_adfs():
    for program in MIXED_TREES.decode(MIXED_TREES.sample(12, np.random.default_rng(0))):
        backends = make_interpreted(program), make_translated(program), make_exported(program)
        worlds = [[] for _ in backends]
        results = {
            call_or_catch(run, world, 0.5, 2) for run, world in zip(backends, worlds, strict=True)
        }
        assert len(results) == 1
        assert len(set(map(repr, worlds))) == 1


@pytest.mark.filterwarnings("ignore:Bitwise inversion")
@given(st.integers(0, 2**32))
def test_operator_parenthesization(seed):
    for program in OPERATOR_TREES.decode(OPERATOR_TREES.sample(5, np.random.default_rng(seed))):
        infix = eval(f"lambda x: {program.to_infix()}")
        backends = make_interpreted(program), make_translated(program), infix
        assert len({call_or_catch(run, 7) for run in backends}) == 1


@pytest.mark.parametrize(
    ("text", "infix"),
    [
        ("(mul 2 (sin x))", "2 * sin(x)"),
        ("(sub x (sub x (neg (add x -1))))", "x - (x - -(x + -1))"),
        ("(pow (pow -1 x) (pow x (neg x)))", "((-1) ** x) ** x ** (-x)"),
        ("(multiply (% x (add x 2)) x)", "x % (x + 2) * x"),
    ],
)
def test_infix_notation(text, infix):
    functions = add, sub, mul, neg, operator.pow, np.multiply, math.sin, gp.primitive(divide, "%")
    assert gp.Trees([*functions, "x", 2, -1]).parse(text).to_infix() == infix


def test_minimal_standalone_source():
    program = gp.Trees([add, mul, math.sin, "x", 2, math.pi]).parse("(mul 2 (sin x))")
    assert (
        program.to_python() == "from math import sin\n\n\ndef program(x):\n    return 2 * sin(x)\n"
    )
    ant = Ant.space.parse("(IF-FOOD-AHEAD MOVE (PROGN2 LEFT RIGHT))").to_python()
    subprocess.run([sys.executable, "-I", "-S", "-c", ant], check=True)


def test_export_from_command_line_source():
    command = (
        "from evolvent import gp\n"
        "def half(a): return a / 2\n"
        "print(gp.Trees([half, 'x']).parse('(half x)').to_python())"
    )
    source = subprocess.check_output([sys.executable, "-c", command], text=True)
    assert source.startswith("def half(a):\n    return a / 2\n")


def test_export_error_names_unsupported_value():
    namespace = {}
    handle = object()
    exec("def run_without_source(a): return 2 * a", namespace)

    def get_handle(a):
        return handle

    for function, message in (
        (namespace["run_without_source"], "source of run_without_source"),
        (get_handle, "handle cannot"),
    ):
        with pytest.raises(ValueError, match=message):
            gp.Trees([gp.primitive(function, "f"), "x"]).parse("(f x)").to_python()
