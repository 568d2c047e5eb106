import numpy as np
import pandas as pd
import pytest

from evolvent.gp import SymbolicRegressor
from evolvent.gp.symbolic.formula.symbols import build_program, evaluate, resolve_primitives
from evolvent.gp.symbolic.search.evolution import FormulaEvolution
from evolvent.gp.symbolic.search.symmetries import SymmetryDetector
from evolvent.gp.symbolic.search.transforms import INVERSE_TEMPLATES, ProblemTransform

X = np.random.default_rng(0).uniform(1, 3, (400, 3))
A, B, C = X.T


@pytest.mark.parametrize(
    ("y", "variable_count"),
    [
        (A**2 / np.sqrt(1 + B / C), 1),
        (C * np.exp(-((A - B) ** 2)), 1),
        (A * np.exp(B * C**2 / 20), 1),
        ((A + B) / (1 + A * B / C**2), 2),
    ],
)
def test_symmetry_detection_without_formula(space, make_data, y, variable_count):
    detector = SymmetryDetector(make_data(X, y))
    detector.update(lambda rows: np.ones(len(rows)), np.random.default_rng(0))
    _, factor, variables = detector.reductions[-1]
    factor, *columns = (
        evaluate(build_program(text.split(), space.builder.grammar), X)
        for text in (factor, *variables)
    )
    # The remainder is a smooth function of the variables, so a polynomial fits it.
    columns = np.log(columns) if np.min(columns) > 0 else columns
    basis = np.polynomial.chebyshev.chebvander2d(
        *([*columns] * 2)[:2], [6, 6 * (variable_count - 1)]
    )
    remainder = np.log(y / factor)
    assert len(variables) == variable_count
    assert np.allclose(basis @ np.linalg.lstsq(basis, remainder)[0], remainder, atol=0.01)


@pytest.mark.parametrize("exponent", INVERSE_TEMPLATES)
def test_transform_inversion_and_error_weights(space, make_data, exponent):
    grammar = space.builder.grammar
    transform = ProblemTransform("#0", ["div #1 #2"], exponent)
    inner = space.parse("(add 1 #0)")
    y_true = evaluate(build_program(transform.invert(inner).split(), grammar), X)
    y = y_true + 1e-5 * np.random.default_rng(1).choice([-1, 1], 400)
    transformed = transform.apply(make_data(X, y), grammar, noise_std=0)
    losses = transformed.weights * (transformed.y - evaluate(inner, transformed.X)) ** 2
    assert losses.max() < 1e-10 and losses.min() > 0.99 * losses.max()


@pytest.mark.parametrize(
    "text",
    ["a/sqrt(1 + b**2/c**2)", "a/(exp(0.3*b/c) - 1)", "23*a**2 + 6*a + 1987", "(a - 32)/1.8"],
)
def test_exact_formula_preferred_to_approximation(text):
    def compute_target(rows):
        return eval(text, vars(np), dict(rows))

    rows = pd.DataFrame(X, columns=list("abc"))
    model = SymbolicRegressor(random_state=0).fit(rows, compute_target(rows))
    extrapolated = rows**3
    assert np.allclose(model.predict(extrapolated), compute_target(extrapolated), rtol=1e-9, atol=0)
    assert len(str(model.formula_)) <= len(text) + 4


def test_round_constants_beside_irrational_constant():
    temperature = 200 + 80 * A
    model = SymbolicRegressor(guesses=["1e5*exp(3800/(45 - x0))"], generations=0)
    model.fit(temperature[:, None], np.exp(11.7 - 3816 / (temperature - 46)))
    assert "exp(3816/(46 - x0))" in str(model.formula_)


def test_seed_with_non_finite_constant(make_data):
    evolution = FormulaEvolution(make_data(X, A), resolve_primitives([]), max_size=9)
    programs = evolution.parse_programs(["mul nan #0", "mul -inf #0", "mul 2 #0"])
    assert list(map(str, programs)) == ["(mul 2 #0)"]


def test_early_stop_on_rounded_data():
    model = SymbolicRegressor(random_state=0).fit(X, (A * B / C).round(5))
    assert str(model.formula_) == "x0*x1/x2" and model.generations_ < 30


def test_n_jobs_invariance():
    from joblib import parallel_config

    y = np.sin(A * B) / C + A**B
    parameters = {"generations": 13, "population": 15, "random_state": 0}
    with parallel_config("threading"):
        parallel = SymbolicRegressor(n_jobs=2, **parameters).fit(X, y)
    assert parallel.front_ == SymbolicRegressor(**parameters).fit(X, y).front_
