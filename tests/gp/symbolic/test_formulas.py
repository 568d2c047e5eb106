import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

from evolvent.estimators.losses import SquaredErrorLoss
from evolvent.gp.symbolic.finishing.clipping import Clipper
from evolvent.gp.symbolic.finishing.rounding import ConstantRounder
from evolvent.gp.symbolic.formula.functions import FUNCTION_NAMES
from evolvent.gp.symbolic.formula.simplify import Simplifier
from evolvent.gp.symbolic.formula.symbols import evaluate
from evolvent.gp.symbolic.search.linearization import LinearizedFit

NUMPY_FUNCTIONS = {name: getattr(np, name) for name in FUNCTION_NAMES if hasattr(np, name)}
NUMPY_FUNCTIONS |= {"min": np.minimum, "max": np.maximum}
# Zeros and negative numbers take formulas out of their domains.
X = np.random.default_rng(0).choice([-2.5, -1, 0, 0.3, 1, 1.7, 4], (120, 3))
SEEDS = st.integers(0, 2**32)


def sample_programs(space, seed, count):
    return space.decode(space.sample(count, np.random.default_rng(seed)))


def evaluate_sympy(formula, X):
    function = sympy.lambdify(
        list(map(sympy.Symbol, formula.schema.columns)), formula.to_sympy(), "numpy"
    )
    with np.errstate(all="ignore"):
        return function(*X.T)


def find_stable_rows(formula):
    """Return a mask of the rows on which rounding barely changes the result."""
    with np.errstate(all="ignore"):
        perturbed = [
            formula(X * (1 + np.array(step) * 1e-12)) for step in ([1, -2, 3], [-1, 2, -3])
        ]
        return np.isclose(perturbed, formula(X), rtol=1e-8, atol=1e-9, equal_nan=True).all(axis=0)


def has_constant_subtree(formula):
    """Return whether a call has no variable. On floats, Python raises where NumPy returns NaN."""
    labels = formula.program.labels
    return any(
        size > 1 and "#" not in "".join(labels[node : node + size])
        for node, size in enumerate(formula.program.nodes["size"])
    )


@given(SEEDS)
def test_infix_and_sympy_match_predict(space, formula, seed):
    for model in map(formula, sample_programs(space, seed, 2)):
        if not has_constant_subtree(model):
            with np.errstate(all="ignore"):
                printed = eval(str(model), NUMPY_FUNCTIONS | dict(zip("abc", X.T, strict=True)))
            assert np.array_equal(printed + np.zeros(len(X)), model(X), equal_nan=True)
            is_close = np.isclose(evaluate_sympy(model, X), model(X), 1e-7, 1e-8, equal_nan=True)
            assert is_close[find_stable_rows(model)].all()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(div 1 #0)", [-1, np.inf, 0.25]),
        ("(div #0 #0)", [1, np.nan, 1]),
        ("(log #0)", [np.nan, -np.inf, np.log(4)]),
        ("(exp (log #0))", [np.nan, 0, 4]),
        ("(square (sqrt #0))", [np.nan, 0, 4]),
        ("(pow #0 1.5)", [np.nan, 0, 8]),
        ("(mul 0.12345678901234566 #0)", [-0.12345678901234566, 0, 0.49382715604938264]),
    ],
)
def test_sympy_matches_predict_outside_domain(formula, text, expected):
    rows = np.array([[-1.0] * 3, [0] * 3, [4] * 3])
    np.testing.assert_allclose(formula(text)(rows), expected, rtol=2e-16)
    np.testing.assert_allclose(evaluate_sympy(formula(text), rows), expected, rtol=2e-16)


@pytest.mark.parametrize(
    ("text", "infix", "latex"),
    [
        ("(sub #0 (sub #1 #2))", "a - (b - c)", r"a - \left(b - c\right)"),
        ("(add (mul -1 #0) -2)", "-a - 2", "-a - 2"),
        ("(div #0 (mul #1 #2))", "a/(b*c)", r"\frac{a}{b \cdot c}"),
        ("(pow -2 (sqrt #0))", "(-2)**sqrt(a)", r"{\left(-2\right)}^{\sqrt{a}}"),
        ("(mul 2e-9 (sin #0))", "2e-09*sin(a)", r"2 \cdot 10^{-9} \cdot \sin\left(a\right)"),
    ],
)
def test_infix_and_latex_notation(formula, text, infix, latex):
    assert (str(formula(text)), formula(text).to_latex()) == (infix, latex)
    assert MathTextParser("path").parse(f"${latex}$").width > 0


@pytest.mark.parametrize(
    ("name", "infix", "latex"),
    [
        ("größe", "größe", r"\text{größe}"),
        ("cost (EUR)", "`cost (EUR)`", r"\text{cost (EUR)}"),
        ("if", "`if`", r"\text{if}"),
        ("sin", "`sin`", r"\text{sin}"),
        ("-1", "`-1`", r"\text{-1}"),
        ("a`b\n", "`a``b\\n`", r"\text{a`b}\backslash\text{n}"),
        ("}$%_x", "`}$%_x`", r"\text{\}\$\%\_x}"),
        ("print(1)", "`print(1)`", r"\text{print(1)}"),
        ("E", "E", "E"),
    ],
)
def test_column_name_escaping(formula, name, infix, latex):
    doubled = formula("(mul 2 #0)", (name, "b", "c"))
    assert (str(doubled), doubled.to_latex()) == (f"2*{infix}", rf"2 \cdot {latex}")
    assert doubled.to_sympy().free_symbols == {sympy.Symbol(name)}
    assert doubled(pd.DataFrame({name: [21]})).tolist() == [42]
    assert np.array_equal(evaluate_sympy(doubled, X), 2 * X[:, 0])


@given(SEEDS)
def test_simplification_preserves_defined_values(space, seed):
    rows = np.random.default_rng(seed).uniform(-3, 3, (50, 3))
    for program in sample_programs(space, seed, 6):
        with np.errstate(all="ignore"):
            simplified = evaluate(Simplifier(space.builder.grammar)(program), rows)
            values = evaluate(program, rows)
            perturbed = evaluate(program, rows * (1 + 1e-11))
            is_stable = (
                (np.abs(values - perturbed) < 1e-8) & (np.abs(values) < 1e3) & (values != perturbed)
            )
        assert np.allclose(simplified[is_stable], values[is_stable], atol=1e-7)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(add (mul 2 #0) (sub #0 (mul #1 (div 3 #1))))", "3*a - 3"),
        ("(mul (mul #0 #0) (mul 2 #0))", "2*a**3"),
        ("(add (mul 2.5 #0) (mul -2.5 #1))", "2.5*(a - b)"),
        ("(exp (mul 0.5 (log #0)))", "sqrt(a)"),
        ("(sin (sub 1.5707963267948966 #0))", "cos(a)"),
        ("(sqrt (square #0))", "sqrt(a**2)"),
        ("(div #0 (add (mul 2 #1) 4))", "0.5*a/(b + 2)"),
        ("(add 7 (add (mul 6 #0) (mul 23 (square #0))))", "23*a**2 + 6*a + 7"),
        ("(div (mul -1 #0) (sub #1 #2))", "a/(c - b)"),
        ("(exp (add (mul 2 (log #0)) #1))", "a**2*exp(b)"),
        ("(min 4 (sub 2 (mul 2 #0)))", "2 - 2*max(a, -1)"),
    ],
)
def test_simplified_forms(space, formula, text, expected):
    program = Simplifier(space.builder.grammar)(space.parse(text))
    assert str(formula(program)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(mul 2 (square (add #0 3)))", "2*a**2 + 12*a + 18"),
        ("(add (mul #0 #1) (mul #0 #2))", "a*(b + c)"),
        ("(mul #0 (sqrt (add 1 (square (div #1 #0)))))", "sqrt(a**2 + b**2)"),
        ("(div #2 (sqrt (square (sub #0 #1))))", "c/(a - b)"),
        ("(div 1 (add 1 (div #0 #1)))", "b/(a + b)"),
        ("(sqrt (div (square #0) (sub 4 (square #1))))", "a/sqrt(4 - b**2)"),
        ("(sqrt (pow (div 1 (add #0 1)) (mul -2 #1)))", "(a + 1)**b"),
        ("(add 6 (mul 2 (max (add #0 (mul 3 #1)) -3)))", "max(2*a + 6*b + 6, 0)"),
    ],
)
def test_alternative_forms(space, formula, text, expected):
    forms = Simplifier(space.builder.grammar).list_alternative_forms(space.parse(text))
    assert expected in {str(formula(form)) for form in forms}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(sqrt (sub #0 #1))", "sqrt(max(a - b, 0))"),
        ("(pow (sub #0 #1) 1.5)", "max(a - b, 0)**1.5"),
        ("(div 1 (sub 3.5 #0))", "1/max(3.5 - a, 0.5)"),
        ("(log #2)", "log(max(c, 1))"),
        ("(asin (div #0 3))", "asin(min(a/3, 1))"),
        ("(exp (mul 2 #0))", "min(exp(2*a), 500)"),
        ("(mul -300 #0)", "max(-300*a, -500)"),
        ("(pow (sub #0 #1) 3)", "(a - b)**3"),
        ("(log (sub 9 #0))", "log(9 - a)"),
        ("(sqrt (add (square (sub #0 #1)) #2))", "sqrt((a - b)**2 + c)"),
    ],
)
def test_clipping_only_where_necessary(space, formula, make_data, text, expected):
    data = make_data(np.array([[1.001, 1, 1], [2, 1, 2], [3, 1, 5]]), np.array([-500.0, 0, 500]))
    with np.errstate(all="ignore"):
        clipped = Clipper(data).add_bounds(space.parse(text), can_extrapolate=False)
    assert str(formula(clipped)) == expected


@pytest.mark.parametrize(("skews", "expected"), [(False, "sqrt(max(a, 0))"), (True, "sqrt(a)")])
def test_root_of_feature_that_may_turn_negative(space, formula, make_data, skews, expected):
    X = np.random.default_rng(0).normal(0, 1, (200, 3))
    X = np.exp(X) if skews else X - X.min(axis=0) + 0.3
    clipper = Clipper(make_data(X, np.sqrt(X[:, 0]) + [-9, 9] * 100))
    clipped = clipper.add_bounds(space.parse("(sqrt #0)"), can_extrapolate=False)
    assert str(formula(clipped)) == expected


def test_rounding_removes_redundant_constants_and_digits(space, formula, make_data):
    X = np.random.default_rng(0).uniform(1, 3, (100, 3))
    data = make_data(X, 2.75 * X[:, 0] ** 2 + X[:, 1] + X[:, 2] / 7)
    initial = "(add (mul 2.7 (pow #0 2.01)) (add (mul 1.01 #1) (add (mul 0.1 #2) 0.01)))"
    rounder = ConstantRounder(Simplifier(space.builder.grammar), 0.02)
    fit = rounder.snap_constants(LinearizedFit.from_data(space.parse(initial), data).refit())
    assert str(formula(rounder.round_constants(fit))) == "2.75*a**2 + b + c/7"


def test_leave_one_out_ratio_matches_refitting(space, make_data):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(30, 3))
    y = rng.normal(size=30)
    fit = LinearizedFit.from_data(space.parse("(add (mul 0.3 #0) 0.3)"), make_data(X, y)).refit()
    lines = [np.polyfit(np.delete(X[:, 0], i), np.delete(y, i), 1) for i in range(30)]
    residuals = y - [np.polyval(line, x) for line, x in zip(lines, X[:, 0], strict=True)]
    assert fit.error * fit.estimate_leave_one_out_ratio() == pytest.approx(
        np.mean(residuals**2) / y.var(), rel=1e-4
    )


def test_formula_loss_is_squared_error(formula):
    assert formula("#0").loss == SquaredErrorLoss()
