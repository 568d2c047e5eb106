import itertools
import math

import numpy as np
import pytest
from blocks_reference import parse_expression

from evolvent import ga
from evolvent.problems import Ant, EvenParity, Multiplexer, Quartic

GATES = {
    "AND": lambda a, b: a and b,
    "OR": lambda a, b: a or b,
    "NAND": lambda a, b: not (a and b),
    "NOR": lambda a, b: not (a or b),
    "NOT": lambda a: not a,
    "IF": lambda a, b, c: b if a else c,
}
# Koza's solution of the Santa Fe trail.
KOZA_SOLUTION = """(IF-FOOD-AHEAD MOVE (PROGN3 LEFT
    (PROGN2 (IF-FOOD-AHEAD MOVE RIGHT) (PROGN2 RIGHT (PROGN2 LEFT RIGHT)))
    (PROGN2 (IF-FOOD-AHEAD MOVE LEFT) MOVE)))"""


def sample_programs(problem, count):
    return problem.space.decode(problem.space.sample(count, np.random.default_rng(0)))


def evaluate_boolean(tree, values, bodies=None):
    """Evaluate one case of a Boolean program, given as nested lists."""
    if isinstance(tree, str):
        return values[tree]
    if tree[0] == "PROGRAM":
        bodies = {name.removeprefix("DEFINE-"): body for name, body in tree[1:]}
        return evaluate_boolean(bodies["RESULT"], values, bodies)
    arguments = [evaluate_boolean(child, values, bodies) for child in tree[1:]]
    if tree[0] in GATES:
        return GATES[tree[0]](*arguments)
    return evaluate_boolean(
        bodies[tree[0]], {f"ARG{i}": value for i, value in enumerate(arguments)}, bodies
    )


def is_even(values):
    return sum(values.values()) % 2 == 0


def get_addressed_bit(values):
    return values[f"D{values['A0'] + 2 * values['A1'] + 4 * values['A2']}"]


@pytest.mark.parametrize(
    ("problem", "target", "count"),
    [(Multiplexer(), get_addressed_bit, 4), (EvenParity(3, adfs=(2, 3)), is_even, 20)],
)
def test_bit_parallel_errors_match_reference(problem, target, count):
    names = problem.space.builder.grammar.inputs
    programs = sample_programs(problem, count)
    rows = itertools.product([0, 1], repeat=len(names))
    cases = [dict(zip(names, row[::-1], strict=True)) for row in rows]
    trees = [parse_expression(str(program)) for program in programs]
    expected = np.array(
        [[evaluate_boolean(tree, case) != target(case) for case in cases] for tree in trees]
    )
    assert (problem.errors(programs) == expected).all()
    assert (problem.error(programs) == expected.sum(axis=1)).all()


@pytest.mark.parametrize("options", [{}, {"select": ga.Lexicase(), "population": 300}])
def test_parity_solution_with_adfs(options):
    best = EvenParity(3, adfs=(2, 3)).evolve(seed=0, **options).best
    for row in itertools.product([False, True], repeat=3):
        assert best(*np.array(row)) == (sum(row) % 2 == 0)


def test_quartic_solution_extrapolates():
    runs = (Quartic().evolve(seed=seed, generations=20) for seed in range(20))
    best = next(run for run in runs if run.stopped_by == "target").best
    assert best(2.0) == pytest.approx(16 + 8 + 4 + 2)


def test_quartic_protected_functions():
    problem = Quartic()
    one = problem.space.parse("(+ (% x (- x x)) (rlog (- x x)))")
    assert problem.error(one) == pytest.approx(
        sum(abs(1 - x**4 - x**3 - x**2 - x) for x in problem.xs)
    )
    assert problem.error(problem.space.parse(f"{'(exp ' * 6}x{')' * 6}")) == math.inf


def test_koza_ant_on_santa_fe_trail():
    program = Ant.space.parse(KOZA_SOLUTION)
    assert (Ant().pellets, Ant().error(program)) == (89, 0)
    assert Ant(steps=300).error(program) > 0


@pytest.mark.parametrize(
    ("text", "steps", "uneaten"),
    [
        ("MOVE", 2, [0, 1, 1]),
        ("(PROGN2 RIGHT MOVE)", 2, [1, 0, 1]),
        ("(PROGN2 LEFT MOVE)", 2, [1, 1, 0]),
        ("(PROGN3 LEFT LEFT MOVE)", 2, [1, 1, 1]),
        ("(PROGN3 LEFT LEFT MOVE)", 3, [0, 1, 1]),
    ],
)
def test_ant_turns_wraparound_and_step_limit(text, steps, uneaten):
    assert Ant("S.#\n#..\n#..", steps).errors(Ant.space.parse(text)).tolist() == uneaten


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Ant("S#\n#"), "Row 2 of trail has 1 cells"),
        (lambda: Ant("S#x"), "'x'"),
        (lambda: Ant("##"), "exactly one S"),
        (lambda: Ant(""), "exactly one S"),
        (lambda: Multiplexer(11), "at most 4"),
        (lambda: EvenParity(40), "at most 20"),
    ],
)
def test_invalid_parameter_errors(make, message):
    with pytest.raises(ValueError, match=message):
        make()
