"""The machine code and the exported source, against Python running the library's own functions."""

import ast
from dataclasses import replace

import numpy as np
import pytest

from evolvent.gp.synthesis.cost import compute_cost
from evolvent.gp.synthesis.library import LIBRARY
from evolvent.gp.synthesis.loops import LoopMutation
from evolvent.gp.synthesis.machine.distance import FAILURE_ERROR
from evolvent.gp.synthesis.machine.evaluator import EncodedCases, Evaluator
from evolvent.gp.synthesis.result import SynthesizedFunction
from evolvent.gp.synthesis.space import build_space
from evolvent.gp.synthesis.values import SCALAR_TYPES, TYPES, infer_type, is_close

ROWS = [
    (3, -2.5, True, "Éa b-12 é", [3, -1, 3, 0], [0.5, -4.0], [True, False], ["b", "", "-7", "AB"]),
    (-2, 9.0, False, " 42", [], [], [], []),
]
CONSTANTS = ["-", "{'\"\\\n}", "b"]


def compute_errors(space, programs, output, inputs):
    cases = EncodedCases.from_rows([(output, *inputs)], 1e-6)
    evaluator = Evaluator(space.builder.grammar, cases, 2000)
    return evaluator.compute_errors(programs, np.array([0]))[:, 0]


def build_full_space(output_type):
    return build_space(TYPES, output_type, CONSTANTS, (), 20, None)


def test_random_programs():
    rng = np.random.default_rng(0)
    used_functions = set()
    for output_type in TYPES:
        space = build_full_space(output_type)
        # Uniform weights and shallow trees exercise the rare functions too.
        space = replace(space, weights=(1,) * len(space.weights), initial_depth=(1, 3))
        programs = space.decode(space.sample(300 if output_type in SCALAR_TYPES else 80, rng))
        for inputs in ROWS:
            errors = compute_errors(space, programs, output_type(), inputs)
            for index in np.flatnonzero(errors < FAILURE_ERROR)[:: 1 if inputs[2] else 3]:
                program = programs[int(index)]
                output = program(*inputs)
                assert compute_errors(space, programs[index : index + 1], output, inputs) == 0, (
                    program
                )
                symbols = [program.grammar.symbols[opcode] for opcode in program.nodes["op"]]
                used_functions |= {getattr(symbol, "function", None) for symbol in symbols}
                if index % 5 == 0:
                    namespace = {}
                    exec(SynthesizedFunction((program,), TYPES, None, None).to_python(), namespace)
                    assert is_close(namespace["program"](*inputs), output, 1e-6), program
    assert set(LIBRARY) <= used_functions


@pytest.mark.parametrize(
    ("text", "exception"),
    [("(floor_divide 1 0)", ZeroDivisionError), ("(get_item x4 10)", IndexError)],
)
def test_failure_as_in_python(text, exception):
    space = build_full_space(int)
    programs = space.decode(space.encode([text]))
    assert compute_errors(space, programs, 0, ROWS[0]) == FAILURE_ERROR
    namespace = {}
    exec(SynthesizedFunction((programs[0],), TYPES, None, None).to_python(), namespace)
    for function in (programs[0], namespace["program"]):
        with pytest.raises(exception):
            function(*ROWS[0])


def test_rounding_and_numerals():
    space = build_full_space(str)
    texts = ["(format_fixed x1 x0)", "(format_fixed (round_to (parse_float x3) x0) 7)"]
    programs = space.decode(space.encode([*texts, "(format_thousands (truncate x1))"]))
    for number in (2.675, 0.125, 0.375, 1.005, -1234567.5, 0.5, 2.5, 999.995, 8.345, -1.45):
        for digits in range(3):
            inputs = (digits, number, True, f" {number}", *ROWS[1][4:])
            for index, program in enumerate(programs):
                assert compute_errors(space, programs, program(*inputs), inputs)[index] == 0


@pytest.mark.parametrize("step", ["(negate $0)", "(square $0)"])
def test_endless_loop(step):
    space = build_space([int], list[int], (), (), 20, None)
    function = SynthesizedFunction((space.parse(f"(unfold x0 True {step})"),), (int,), None, None)
    assert function.map_rows([(2,)]) == [None]
    namespace = {}
    exec(function.to_python(), namespace)
    assert "import" not in function.to_python()
    with pytest.raises(OverflowError):
        namespace["program"](2)


@pytest.mark.parametrize(
    ("preferred", "other"),
    [
        ("(take x0 x1)", "(take x0 147)"),
        ("(concatenate (drop x0 6) (take x0 5))", "(drop (concatenate x0 x0) 6)"),
        ("(to_text x1)", "(format_thousands x1)"),
    ],
)
def test_cost_order(preferred, other):
    space = build_space([str, int], str, (), (), 20, None)
    assert compute_cost(space.parse(preferred)) < compute_cost(space.parse(other))


def test_loop_mutation():
    space = build_space([list[int]], int, (), (), 20, None)
    rng = np.random.default_rng(0)
    offspring = space.decode(LoopMutation()(space.encode(["1"] * 300), space, rng))
    assert len(space.encode(offspring)) == 300
    assert np.mean(["$0" in program.labels for program in offspring]) > 0.5


def test_step_limit():
    space = build_space([int], int, (), (), 20, None)
    function = SynthesizedFunction((space.parse("(sum_items (range_to x0))"),), (int,), None, None)
    assert function.map_rows([(4,), (10**12,), ("4",)]) == [6, None, None]


@pytest.mark.parametrize(
    ("text", "inputs", "output_type", "expected"),
    [
        (
            "(sum_items (map_items[list[int],int] x0 (subtract (floor_divide $0 3) 2)))",
            [[1]],
            int,
            "sum(x // 3 - 2 for x in values)",
        ),
        (
            "(map_items[list[int],int] (filter_items (range_to x0) (less[int,int] 1 $0)) "
            "(add $0 -1))",
            [1],
            list[int],
            "[x - 1 for x in range(n) if x > 1]",
        ),
        ("(map_indexed[list[int],int] x0 (negate $0))", [[1]], list[int], "[-x for x in values]"),
        ("(sum_over[list[int],int] x0 2)", [[1]], int, "sum(2 for _ in values)"),
        ("(add x0 (subtract 2 7))", [1], int, "n - 5"),
        ("(concatenate '-' (pad_zeros (to_text x0) 5))", [1], str, "f'-{n:05}'"),
        ("(format_fixed x0 2)", [1.0], str, "f'{number:.2f}'"),
        ("(max_by[list[str],int] x0 (length[str] $0))", [["a"]], str, "max(texts, key=len)"),
        (
            "(flat_map[list[int],list[int]] x0 (range_to $0))",
            [[1]],
            list[int],
            "[y for x in values for y in range(x)]",
        ),
        (
            "(unfold x0 (less[int,int] 1 $0) (floor_divide $0 2))",
            [1],
            list[int],
            "iterate_while(n, lambda x: x > 1, lambda x: x // 2)",
        ),
        (
            "(choose (less[int,int] x0 9) (choose (less[int,int] x0 3) 0 1) 2)",
            [1],
            int,
            "2 if n >= 9 else 0 if n < 3 else 1",
        ),
        ("(surround (take x0 1) '-' (to_text x1))", ["", 1], str, "f'{text[:1]}-{n}'"),
    ],
)
def test_idioms(text, inputs, output_type, expected):
    types = tuple(map(infer_type, inputs))
    program = build_space(types, output_type, ["-"] * (output_type is str), (), 20, None).parse(
        text
    )
    source = SynthesizedFunction((program,), types, None, None).to_python()
    assert source.endswith(f"    return {expected}\n") and ast.parse(source)
