import numpy as np
import pytest
from numpy.random import default_rng

from evolvent.ga import Ragged
from evolvent.ga.population import Population
from evolvent.gp.symbolic.formula.symbols import evaluate
from evolvent.gp.symbolic.search.insertion import Insertion
from evolvent.gp.symbolic.search.linearization import differentiate
from evolvent.gp.symbolic.search.regression_data import RegressionData
from evolvent.gp.symbolic.search.scoring import Scorer
from evolvent.gp.symbolic.search.survival import FrontSurvival
from evolvent.gp.symbolic.search.tuning import TuneConstants

X = default_rng(0).uniform(0.5, 3, (300, 3))
A, B, C = X.T

EXPECTED_VALUES = {
    "(add #0 (mul 1.3 (square #1)))": A + 1.3 * B**2,
    "(mul #2 (sub #0 (mul 1.3 #1)))": C * (A - 1.3 * B),
    "(div (add #0 1.3) (add #1 1.3))": (A + 1.3) / (B + 1.3),
    "(pow (add #0 1.3) (mul 1.3 #1))": (A + 1.3) ** (1.3 * B),
    "(square (add #0 1.3))": (A + 1.3) ** 2,
    "(sqrt (add #0 1.3))": np.sqrt(A + 1.3),
    "(exp (mul 1.3 #0))": np.exp(1.3 * A),
    "(log (add #0 1.3))": np.log(A + 1.3),
    "(sin (mul 1.3 #0))": np.sin(1.3 * A),
    "(cos (mul 1.3 #0))": np.cos(1.3 * A),
    "(tanh (sub #0 1.3))": np.tanh(A - 1.3),
    "(abs (sub #0 1.3))": np.abs(A - 1.3),
    "(min #0 (mul 1.3 #1))": np.minimum(A, 1.3 * B),
    "(max (mul 1.3 #0) #1)": np.maximum(1.3 * A, B),
    "(tan (div #0 (add 1.3 #0)))": np.tan(A / (1.3 + A)),
    "(asin (div (sub #0 1.3) 2))": np.asin((A - 1.3) / 2),
    "(acos (div (sub #0 1.3) 2))": np.acos((A - 1.3) / 2),
    "(atan (sub 1.3 (square #0)))": np.atan(1.3 - A**2),
}


def make_regression_data(X, y, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    return RegressionData(X, y, weights / weights.sum(), len(y))


def make_scorer(space, X, y, weights=None):
    return Scorer(space.primitives, make_regression_data(X, y, weights), space.max_size)


@pytest.mark.parametrize("text", EXPECTED_VALUES)
def test_function_values_match_numpy(space, text):
    assert np.array_equal(evaluate(space.parse(text), X), EXPECTED_VALUES[text])
    assert (
        make_scorer(space, X, EXPECTED_VALUES[text]).compute_errors(space.encode([text]))[0] < 1e-11
    )


@pytest.mark.parametrize(
    ("name", "x"),
    [
        ("sin", np.linspace(-900, 900, 999)),
        ("cos", np.linspace(-900, 900, 999)),
        ("atan", np.sinh(np.linspace(-30, 30, 999))),
        ("asin", np.linspace(-1, 1, 999)),
        ("acos", np.linspace(-1, 1, 999)),
        ("exp", np.linspace(-70, 30, 999)),
        ("log", np.geomspace(1e-30, 1e30, 999)),
    ],
)
def test_polynomial_accuracy_over_wide_range(space, name, x):
    x = x.astype(np.float32).astype(float)
    scorer = make_scorer(space, np.column_stack([x] * 3), getattr(np, name)(x))
    assert scorer.compute_errors(space.encode([f"({name} #0)"]))[0] < 1e-12


@pytest.mark.parametrize("text", EXPECTED_VALUES)
def test_constant_recovery_through_each_function(space, text):
    scorer = make_scorer(space, X, 2 * EXPECTED_VALUES[text] - 7)
    initial = text.replace("1.3", "1.15")
    tuned = TuneConstants(scorer)(space.encode([initial]), space, default_rng(0))
    assert scorer.compute_errors(tuned)[0] < 1e-9


@pytest.mark.parametrize("text", EXPECTED_VALUES)
def test_derivatives_match_finite_differences(space, text):
    perturbed = [evaluate(space.parse(text.replace("1.3", c)), X) for c in ("1.299999", "1.300001")]
    program = space.parse(text)
    values = program.nodes["value"][program.nodes["op"] == 0]
    derivatives = np.array(differentiate(program, X)[1])[values == 1.3]
    assert np.allclose(sum(derivatives), (perturbed[1] - perturbed[0]) / 2e-6, rtol=1e-5, atol=1e-7)


def test_coefficients_match_weighted_least_squares(space):
    y = 3 * A - 2 * np.log(B) + 5 + default_rng(1).normal(0, 0.1, 300)
    weights = default_rng(2).uniform(1, 3, 300)
    scorer = make_scorer(space, X, y, weights)
    tuned = TuneConstants(scorer)(
        space.encode(["(add #0 (add (log #1) #0))"]), space, default_rng(0)
    )
    design = np.column_stack([A, np.log(B), np.ones(300)])
    expected = np.linalg.lstsq(design * weights[:, None] ** 0.5, y * weights**0.5)[0]
    assert np.allclose(evaluate(space.decode(tuned)[0], X), design @ expected, atol=1e-4)
    assert tuned.lengths[0] == 10


@pytest.mark.parametrize(
    "text",
    [
        "(log (sub #0 1))",
        "(sqrt (sub #0 1))",
        "(div #0 (sub #1 #1))",
        "(exp (exp (exp #0)))",
        "(min (log (sub #0 1)) 1)",
    ],
)
def test_nan_and_overflow_score_worst(space, text):
    assert make_scorer(space, X, A)(space.decode(space.encode([text])))[0] == np.inf


def test_instability_penalty_for_pole_inside_data(space):
    trees = space.encode(["(div 1 (sub #0 1.7))", "(div 1 (add #0 1.7))"])
    pole_penalty, safe_penalty = make_scorer(space, X, 1 / A).compute_instability_penalties(
        trees, np.ones(2)
    )
    assert pole_penalty > safe_penalty == 0


def test_hinge_requires_rows_on_both_sides(space):
    trees = space.encode(["(max #0 2.99)", "(mul #1 (min 0.51 #0))", "(max #0 2)"])
    assert make_scorer(space, X, A).compute_instability_penalties(trees, np.ones(3)).tolist() == [
        np.inf,
        np.inf,
        0,
    ]


def test_float32_errors_match_float64(space):
    trees = space.sample(400, default_rng(3))
    data: RegressionData = make_regression_data(X, A * B)
    float32_errors = make_scorer(space, X, A * B).compute_errors(trees)
    with np.errstate(all="ignore"):
        float64_errors = np.array(
            [data.compute_error(evaluate(program, data.X)) for program in space.decode(trees)]
        )
    is_moderate = float32_errors < 100
    assert (
        is_moderate.sum() > 100
        and np.isclose(float32_errors[is_moderate], float64_errors[is_moderate], rtol=1e-2).all()
    )


def test_insertion_and_tuning_preserve_tree_validity(space):
    rng = default_rng(4)
    scorer = make_scorer(space, X, np.sin(A * B) / C)
    trees = space.sample(100, rng)
    for generation in range(30):
        parents = trees
        parent_bytes = parents.data.tobytes()
        trees = Insertion(make_regression_data(X, A))(parents, space, rng)
        if generation % 6 == 5:
            trees = TuneConstants(scorer)(trees, space, rng)
        assert parents.data.tobytes() == parent_bytes
        assert space.encode(space.decode(trees)).lengths.max() <= space.max_size


def test_survival_keeps_front_and_unique_structures(space):
    errors = {
        "(add (mul 2 #0) #1)": 1,
        "(add #1 (mul #0 3))": 2,
        "(sub (mul 2 #0) #1)": 3,
        "(sub #1 (mul 2 #0))": 4,
        "#0": 9,
    }
    trees = Ragged.from_arrays(space.parse(text).nodes for text in errors)
    pool = Population(trees, -np.array(list(errors.values()), float), np.zeros(5, np.int64))
    assert FrontSurvival()(pool, np.zeros(1, np.int64), default_rng(0)).tolist() == [0, 4, 2, 3]
