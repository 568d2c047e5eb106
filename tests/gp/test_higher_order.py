"""Generic primitives, bound variables, text constants, and their operators."""

from collections.abc import Callable, Sequence

import numpy as np
import pytest

from evolvent import gp


def add(a: int, b: int) -> int:
    return a + b


@gp.lazy
def sum_below(stop: Callable[[], int], term: Callable[[int], int]) -> int:
    total = 0
    for index in range(stop() % 4):
        total += term(index)
    return total


@gp.lazy
def apply(a: Callable[[], int], b: Callable[[], int], body: Callable[[int, int], int]) -> int:
    return body(a(), b())


def length[T](items: Sequence[T]) -> int:
    return len(items)


def pair[N: (int, float)](a: N, b: N) -> list[N]:
    return [a, b]


def call_on_seven(program):
    return program(7)


TREES = gp.Trees([add, sum_below, apply, "x", gp.Constants(1, 3)], max_size=30)


def test_nested_scopes():
    program = TREES.parse("(sum_below 3 (apply x $0 (add $1 (add $2 $0))))")
    assert program(7) == sum(7 + index + index for index in range(3))
    assert program.to_infix() == (
        "sum_below(lambda: 3, lambda v0: "
        "apply(lambda: x, lambda: v0, lambda v1, v2: v1 + (v0 + v2)))"
    )


def test_agreement_of_evaluators():
    programs = TREES.decode(TREES.sample(100, np.random.default_rng(0)))
    expected = [program.trace(lambda node: None, 7) for program in programs]
    assert gp.compiled(call_on_seven)(programs).tolist() == expected
    for program, value in zip(programs[:10], expected, strict=False):
        namespace = {}
        exec(program.to_python(), namespace)
        assert namespace["program"](7) == value
        assert {program(7) for _ in range(70)} == {value}  # The last calls are translated.


def test_variable_out_of_scope():
    with pytest.raises(gp.ProgramError, match=r"\$1 is not inside"):
        TREES.parse("(sum_below 3 $1)")
    body = TREES.parse("(sum_below 3 (add $0 x))").subtree(2)
    for run in (call_on_seven, gp.compiled(call_on_seven), gp.Program.to_python):
        with pytest.raises(ValueError, match=r"\$0 is not inside"):
            run(body)


@pytest.mark.parametrize(
    "mutate",
    [
        gp.SubtreeMutation(),
        gp.PointMutation(),
        gp.HoistMutation(),
        gp.ShrinkMutation(),
        gp.InsertionMutation(),
        gp.DeletionMutation(),
        lambda trees, space, rng: gp.SubtreeCrossover()([trees, trees[::-1]], space, rng)[0],
    ],
)
def test_scopes_of_offspring(mutate):
    rng = np.random.default_rng(0)
    offspring = TREES.decode(mutate(TREES.sample(300, rng), TREES, rng))
    assert len(TREES.encode(offspring)) == 300
    assert any("$1" in program.labels for program in offspring)


def test_insertion_and_deletion():
    trees = gp.Trees([add, "x", "y"])
    rng = np.random.default_rng(0)

    def list_offspring(mutate, text):
        return set(map(str, trees.decode(mutate(trees.encode([text] * 200), trees, rng))))

    inserted = list_offspring(gp.InsertionMutation(depth=1), "x")
    assert inserted == {"(add x x)", "(add x y)", "(add y x)"}
    deleted = list_offspring(gp.DeletionMutation(), "(add (add x y) y)")
    assert deleted == {"y", "(add x y)", "(add y y)"}
    assert list_offspring(gp.InsertionMutation(0), "x") == {"x"}


def test_generic_primitives_and_text_constants():
    types = [int, str, list[int]]
    functions = [*gp.instantiate(length, types), *gp.instantiate(pair, types)]
    assert [each.name for each in functions] == ["length[list[int]]", "length[str]", "pair"]
    trees = gp.Trees([*functions, gp.Terminal("a (b)"), 1], returns=list[int])
    program = trees.parse(r"(pair (length[str] 'a\x20\x28b\x29') (length[list[int]] (pair 1 1)))")
    assert program() == [5, 2] and trees.parse(str(program)) == program
    assert "'a (b)'" in program.to_python()


def test_simplification_within_scopes():
    program = TREES.parse("(apply 2 3 (sum_below 3 (add $0 (apply 1 1 x))))")
    simplified = gp.simplify(program, lambda programs: [p(7) == 24 for p in programs])
    assert simplified(7) == 24 and len(simplified) == 5
