import pickle
from collections import Counter
from collections.abc import Callable
from operator import add, mul, neg

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolvent import ga, gp


def is_less(a: float, b: float) -> bool:
    return a < b


def logical_and(a: bool, b: bool) -> bool:
    return a and b


@gp.lazy
def choose(condition: Callable[[], bool], a: Callable[[], float], b: Callable[[], float]) -> float:
    return a() if condition() else b()


def scale(a: float, times: int) -> float:
    return a * times


UNTYPED = [add, mul, neg, "x", "y", gp.Constants(-1.0, 1.0)]
# No leaf is a bool, and only leaves are ints.
TYPED = [add, is_less, logical_and, choose, scale, "x", "y", gp.Constants(1, 3, int)]
PRIMITIVE_SETS = {
    "untyped": UNTYPED,
    "typed": TYPED,
    "adfs": [*TYPED, gp.ADF("F", 2), gp.ADF("G", [bool], bool)],
}
MUTATIONS = [gp.SubtreeMutation(), gp.PointMutation(), gp.HoistMutation(), gp.ShrinkMutation()]
seeds = st.integers(0, 2**32)


def sample_programs(trees, count, seed=0):
    return trees.decode(trees.sample(count, np.random.default_rng(seed)))


def compute_text_depth(program):
    """Return the depth, computed from the text alone."""
    return max(np.cumsum([(c == "(") - (c == ")") for c in str(program)]))


def count_offspring(operator, trees, *texts, count=2000):
    parents = [trees.encode([trees.parse(text)] * count) for text in texts]
    rng = np.random.default_rng(0)
    if len(parents) == 1:
        return Counter(map(str, trees.decode(operator(parents[0], trees, rng))))
    batches = [map(str, trees.decode(batch)) for batch in operator(parents, trees, rng)]
    return Counter(zip(*batches, strict=True))


@pytest.mark.parametrize("name", PRIMITIVE_SETS)
@given(seeds, st.integers(4, 7), st.integers(12, 40))
def test_operators_preserve_types_and_limits(name, seed, max_depth, max_size):
    trees = gp.Trees(PRIMITIVE_SETS[name], returns=float, max_depth=max_depth, max_size=max_size)
    rng = np.random.default_rng(seed)
    parents = [trees.sample(4, rng), trees.sample(4, rng)]
    before = parents[0].data.copy()
    children = [*gp.SubtreeCrossover()(parents, trees, rng)]
    children += [mutate(parents[0], trees, rng) for mutate in MUTATIONS]
    assert (parents[0].data == before).all()
    for batch in parents + children:
        assert len(batch) == 4
        for program in trees.decode(batch):
            assert compute_text_depth(program) == program.depth <= max_depth
            assert len(str(program).split()) == len(program) <= max_size
            assert (trees.parse(str(program)).nodes == program.nodes).all()


@pytest.mark.parametrize("mutate", MUTATIONS)
def test_size_maximization_reaches_limits(mutate):
    seen = []

    def record_sizes(programs):
        seen.extend((len(program), program.depth) for program in programs)
        return programs.sizes

    trees = gp.Trees(UNTYPED, max_depth=6, max_size=30)
    ga.maximize(
        record_sizes, trees, vectorized=True, mutate=mutate, population=40, generations=15, seed=0
    )
    assert np.max(seen, axis=0).tolist() == [30, 6]


def test_full_grow_and_ramped_initialization():
    def sample_sizes(method, depths):
        return sample_programs(gp.Trees([add, "x"], method=method, initial_depth=depths), 600).sizes

    assert Counter(sample_sizes("full", (1, 3))) == {3: 200, 7: 200, 15: 200}
    assert set(sample_sizes("grow", (3, 3))) == {3, 5, 7, 9, 11, 13, 15}
    assert 300 <= Counter(sample_sizes("ramped", (4, 4)))[31] <= 305


def test_crossover_reproduces_mitchell_example():
    functions = {"+": add, "^": mul, "sin": neg, "sqrt": neg}
    symbols = [gp.primitive(function, name) for name, function in functions.items()]
    trees = gp.Trees([*symbols, "x", "y", gp.Constants(2, 2)])
    parents = "(+ (sin x) (^ 2 (+ x y)))", "(+ (sin x) (sqrt (+ (^ x 2) y)))"
    children = "(+ (sin x) (^ 2 (^ x 2)))", "(+ (sin x) (sqrt (+ (+ x y) y)))"
    assert children in count_offspring(gp.SubtreeCrossover(), trees, *parents)


def test_crossover_internal_node_probability():
    pairs = count_offspring(gp.SubtreeCrossover(), gp.Trees(UNTYPED), "(add x x)", "y")
    assert pairs["y", "(add x x)"] / 2000 == pytest.approx(0.9, abs=0.025)
    assert pairs["(add y x)", "x"] / 2000 == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize(
    ("mutate", "children"),
    [
        (gp.PointMutation(), {"(mul x (neg y))", "(add y (neg y))", "(add x (neg x))", "same"}),
        (gp.HoistMutation(), {"x", "y", "(neg y)", "(add x y)"}),
        (gp.ShrinkMutation(), {"x", "y", "(add x x)", "(add x y)"}),
        (gp.SubtreeMutation(0.0), {"same"}),
    ],
)
def test_mutation_offspring_sets(mutate, children):
    parent = "(add x (neg y))"
    counts = count_offspring(mutate, gp.Trees([add, mul, neg, "x", "y"]), parent)
    assert set(counts) == {child.replace("same", parent) for child in children}


def test_constant_bounds_and_types():
    integers = sample_programs(gp.Trees([gp.Constants(np.int64(-1), 2)]), 100)
    assert {repr(program()) for program in integers} == {"-1", "0", "1", "2"}
    real = [program() for program in sample_programs(gp.Trees([gp.Constants(0.0, 1.0)]), 100)]
    assert len(set(real)) == 100
    assert 0 <= min(real) <= max(real) < 1


@pytest.mark.parametrize(
    ("text", "position", "cause"),
    [
        ("", 1, "no program"),
        ("(add x", 7, "1 unclosed '\\('"),
        ("(add x x))", 10, "unmatched"),
        ("x y", 3, "text after"),
        ("(())", 2, "a name must follow"),
        ("(add x)", 2, "takes 2 arguments, but has 1"),
        ("(ad x x)", 2, "Did you mean add"),
        ("(add x (is_less x x))", 9, "returns bool, where float is expected"),
        ("(scale x 1.5)", 10, "not a primitive"),
        ("(add x __import__)", 8, "not a primitive"),
        pytest.param("(add x " * 100_000, 125, "depth limit of 17", id="deep"),
        pytest.param("(add" + " x" * 100_000, 2, "but has more", id="long"),
        pytest.param("1" * 1_000_000 + "x", 1, "not a primitive", id="nearly a number"),
    ],
)
def test_parse_error_position_and_cause(text, position, cause):
    with pytest.raises(gp.ProgramError, match=cause) as error:
        gp.Trees(TYPED, returns=float).parse(text)
    assert error.value.position == position


def test_parse_size_limit_position():
    with pytest.raises(gp.ProgramError, match=r"character 13: .* limit of 3 nodes"):
        gp.Trees(UNTYPED, max_size=3).parse("(add x (neg x))")


@given(st.lists(st.sampled_from(["(", ")", " ", "add ", "neg ", "x ", "1e999", "é", "\n", "2 "])))
def test_parse_arbitrary_text(tokens):
    trees = gp.Trees(UNTYPED)
    try:
        program = trees.parse("".join(tokens))
    except gp.ProgramError as error:
        assert 1 <= error.position <= len("".join(tokens)) + 1
    else:
        assert trees.parse(str(program)) == program


@pytest.mark.parametrize(
    ("primitives", "options", "cause"),
    [
        ([], {}, "must not be empty"),
        ({"x", "y"}, {}, "must be a list"),
        (["x"], {"initial_depth": 3}, "such as"),
        ([add], {}, "No program can be built"),
        ([scale, "x"], {"returns": float}, "No tree of type int"),
        ([is_less, "x"], {}, "bool, float. Choose one"),
        ([add, "x", "x"], {}, "both named x"),
        ([lambda a: a, "x"], {}, "not a valid name"),
        ([add, [1.5]], {}, "not a function"),
        ([is_less, gp.Variable("x", float)], {"returns": bool, "max_depth": 0}, "No program fits"),
        ([add, "x"], {"max_depth": 101}, "at most 100"),
        (["x", gp.ADF("F", 1), gp.ADF("F", 2)], {}, "same name"),
        (["x", gp.ADF("F", 0)], {}, "in DEFINE-F can be built"),
    ],
)
def test_invalid_primitive_set_rejection(primitives, options, cause):
    with pytest.raises(ValueError, match=cause):
        gp.Trees(primitives, **options)


@pytest.mark.parametrize("name", PRIMITIVE_SETS)
def test_pickling_after_call(name):
    for program in sample_programs(gp.Trees(PRIMITIVE_SETS[name], returns=float), 10):
        value = program(0.5, 0.25)
        copy = pickle.loads(pickle.dumps(program))
        assert (copy, copy(0.5, 0.25)) == (program, value)


def test_initial_programs():
    trees = gp.Trees(UNTYPED)
    text = "(mul x (add y 0.123))"
    result = ga.minimize(lambda p: abs(p(2, 0) - 0.246), trees, initial=[text], generations=0)
    assert str(result.best) == text


def test_corrupt_node_rejection():
    trees = gp.Trees(UNTYPED)
    for field in ("op", "size"):
        programs = sample_programs(trees, 3)
        programs.trees.data[field][0] = 1000
        with pytest.raises(ValueError, match="not a well-typed program"):
            trees.encode(programs)


def test_distance_as_fraction_of_differing_nodes():
    trees = gp.Trees(UNTYPED)
    others = trees.encode(["(add x y)", "(add x (neg y))", "x"])
    assert trees.distance(trees.encode(["(add x y)"] * 3), others) == pytest.approx([0, 3 / 7, 1])


def test_drawing_node_positions():
    program = gp.Trees(UNTYPED).parse("(add (mul x (neg y)) 0.5)")
    assert program.draw() == "add\n├── mul\n│   ├── x\n│   └── neg\n│       └── y\n└── 0.5"
    texts = program.plot().texts
    assert [text.get_position()[1] for text in texts] == [0, 1, 2, 2, 3, 1]
    assert [text.get_text() for text in texts] == program.labels


def test_plot_labels_without_overlap():
    program = sample_programs(
        gp.Trees(PRIMITIVE_SETS["adfs"], returns=float, initial_depth=(3, 3), method="full"), 1
    )
    boxes = [text.get_window_extent() for text in program[0].plot().texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
