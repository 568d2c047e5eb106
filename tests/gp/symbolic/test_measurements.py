import math

import numpy as np
import pandas as pd
import pytest
import sympy
from matplotlib.mathtext import MathTextParser
from numpy.random import default_rng
from scipy.optimize import curve_fit

from evolvent.gp import SymbolicRegressor
from evolvent.gp.symbolic.finishing.estimation import UncertaintyEstimator
from evolvent.gp.symbolic.finishing.rounding import ConstantRounder
from evolvent.gp.symbolic.formula.closed_forms import _build_table
from evolvent.gp.symbolic.formula.printing import format_number
from evolvent.gp.symbolic.formula.simplify import Simplifier
from evolvent.gp.symbolic.formula.uncertainty import ConstantEstimate
from evolvent.gp.symbolic.search.linearization import LinearizedFit
from evolvent.gp.symbolic.search.noise import NoiseProfile, fit_noise


def fit_regressor(X, y, **parameters):
    return SymbolicRegressor(**{"random_state": 0, "generations": 12} | parameters).fit(X, y)


def draw_wide_table(row_count, seed=0):
    return pd.DataFrame(10 ** default_rng(seed).uniform(-1, 1, (row_count, 3)), columns=[*"abc"])


def draw_noise(row_count, seed=1):
    return default_rng(seed).standard_normal(row_count)


@pytest.mark.parametrize(
    ("additive", "proportional", "kind"),
    [(0.05, 0, "additive"), (0, 0.01, "proportional"), (0.05, 0.03, "mixed")],
)
def test_noise_model_recovery(additive, proportional, kind):
    X = draw_wide_table(400)
    y = X.a * X.b + np.hypot(additive, proportional * X.a * X.b) * draw_noise(400)
    model = fit_regressor(X, y)
    assert str(model.formula_) == "a*b" and model.noise_.kind == kind
    assert model.noise_[1:3] == pytest.approx((additive, proportional), rel=0.3)
    assert f"Noise: {kind}" in model.formula_.to_text()


def test_proportional_noise_on_narrow_range(table):
    y = table.mass * table.speed * (1 + 0.02 * draw_noise(150))
    assert fit_regressor(table, y).noise_.kind == "proportional"
    assert fit_regressor(table, y, loss="robust", generations=1).noise_.kind == "additive"


def test_additive_noise_is_rarely_mistaken(make_data):
    y_true = np.linspace(1, 20, 30)
    profile = NoiseProfile.from_predictions(y_true)
    samples = [make_data(y_true[:, None], y_true + draw_noise(30, seed)) for seed in range(100)]
    assert sum(fit_noise(data, y_true, profile).profile.is_additive for data in samples) >= 95


@pytest.mark.parametrize("loss", ["auto", "relative"])
def test_signed_product(loss):
    X = draw_wide_table(300).assign(c=default_rng(2).uniform(0, 6, 300))
    y = -X.a * X.b * np.cos(X.c) * (1 + 0.01 * draw_noise(300))
    assert str(fit_regressor(X, y, loss=loss, generations=30).formula_) == "-a*b*cos(c)"


@pytest.mark.parametrize("seed", range(3))
def test_power_law_from_few_noisy_rows(seed):
    X = draw_wide_table(30, seed) ** 2 * [1e20, 1e20, 1e8]
    y = 6.674e-11 * X.a * X.b / X.c**2 * (1 + 0.1 * draw_noise(30, seed + 3))
    assert str(fit_regressor(X, y).formula_).endswith("e-11*a*b/c**2")
    assert len(fit_regressor(X, y, loss="squared", guesses=["a*b/c**2"]).formula_) > 1


def test_long_power_law_preferred_to_constant():
    X = pd.DataFrame(10 ** default_rng(0).uniform(-2, 2, (30, 7)), columns=[*"abcdefg"])
    y = 1.37 * np.sqrt(X.a * X.b / X.c) * X.d / (X.e * X.f * X.g**2) * (1 + 0.2 * draw_noise(30))
    assert fit_regressor(X, y).formula_.inputs == [*"abcdefg"]


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(
    ("text", "high"), [("exp(-0.5*x**2)", 30), ("3*exp(1.3*x)", 60), ("2*exp(-3*x)", 150)]
)
def test_target_beyond_float32_range(text, high, noise):
    X = pd.DataFrame({"x": default_rng(0).uniform(0, high, 400)})
    y_true = eval(text, vars(np), dict(X))
    model = fit_regressor(X, y_true * (1 + noise * draw_noise(400)), generations=40)
    assert np.allclose(model.predict(X), y_true, rtol=0.02, atol=0) and len(model.formula_) < 9


def test_early_stop_on_simple_formula_with_noise():
    X = draw_wide_table(300)
    model = fit_regressor(X, X.a * X.b / X.c * (1 + 0.01 * draw_noise(300)), generations=200)
    assert str(model.formula_) == "a*b/c" and model.generations_ < 12


def test_outliers_under_proportional_noise():
    X = draw_wide_table(300)
    y = (X.a * X.b * (1 + 0.01 * draw_noise(300))).to_numpy(copy=True)
    y[[5, 50]] *= [100, 0.01]
    with pytest.warns(UserWarning, match="ignores 2 of 300"):
        assert str(fit_regressor(X, y).formula_) == "a*b"


def compute_saturation(x, maximum, half):
    return maximum * x / (x + half)


@pytest.mark.parametrize("sigma_column", [None, "error"])
def test_standard_errors_match_curve_fit(sigma_column, tmp_path):
    x = np.linspace(0.5, 20, 60)
    sigmas = 0.02 * default_rng(0).uniform(1, 9, 60) if sigma_column else np.full(60, 0.05)
    y = compute_saturation(x, 7.31, 2.63) + sigmas * draw_noise(60)
    X = pd.DataFrame({"x": x} | ({"error": sigmas} if sigma_column else {}))
    parameters = {"sigma_column": sigma_column, "guesses": ["7*x/(x + 2.6)"], "generations": 0}
    fit_regressor(X, y, **parameters).save(tmp_path / "m.json")
    model = SymbolicRegressor.load(tmp_path / "m.json")
    expected, covariance = curve_fit(compute_saturation, x, y, (7, 2), sigmas, bool(sigma_column))
    assert np.allclose(model.constants_.estimate, expected, rtol=1e-3)
    assert np.allclose(model.constants_.standard_error, covariance.diagonal() ** 0.5, rtol=0.03)
    assert model.formula_.inputs == ["x"]
    if sigma_column:
        chi_square = np.square((y - compute_saturation(x, *expected)) / sigmas).sum()
        assert model.noise_.reduced_chi_square == pytest.approx(chi_square / 58, rel=0.01)


def test_standard_error_coverage_under_proportional_noise(space, make_data):
    X = draw_wide_table(200).to_numpy()
    y_true = 2.7 * X[:, 0] / (1 + 0.4 * X[:, 1])
    program = space.parse("(div (mul 2.7 #0) (add 1 (mul 0.4 #1)))")
    z_scores = []
    for seed in range(100):
        data = make_data(X, y_true * (1 + 0.1 * draw_noise(200, seed)))
        noise = NoiseProfile(y_true, crossover=1e-9)
        estimator = UncertaintyEstimator(data, noise, np.ones(200, bool), None)
        _, (factor, redundant, _) = estimator.estimate(program)
        z_scores.append((factor.estimate - 2.7) / factor.standard_error)
    assert redundant.standard_error is None
    assert abs(np.mean(z_scores)) < 0.3 and 0.8 < np.std(z_scores) < 1.2


@pytest.mark.parametrize(
    ("errors", "parameters", "message"),
    [
        (0.0, {}, "positive and finite, not 0.0"),
        ([np.nan, 1, 2] * 50, {}, "positive and finite, not nan"),
        (["low", "high"] * 75, {}, "must be numbers"),
        (1.0, {"sigma_column": "eror"}, "Did you mean 'error'"),
        (1.0, {"loss": "absolute"}, "omit loss='absolute'"),
    ],
)
@pytest.mark.filterwarnings("ignore:Set aside")
def test_invalid_known_errors(table, errors, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit_regressor(
            table.assign(error=errors), table.mass, **{"sigma_column": "error"} | parameters
        )


@pytest.mark.parametrize(
    ("estimate", "text"),
    [
        (ConstantEstimate(9.80712, 0.0123, "m/s**2"), "9.807 ± 0.012 m/s**2"),
        (ConstantEstimate(6.6743e-11, 2.1e-14), "(6.6743 ± 0.0021)e-11"),
        (ConstantEstimate(-12345.6, 789.0), "-12350 ± 790"),
        (ConstantEstimate(unit="m"), "m"),
    ],
)
def test_estimate_text(estimate, text):
    assert str(estimate) == text


def test_closed_form_text_evaluates_exactly():
    for value in _build_table()[0]:
        assert eval(format_number(-value).text, vars(math).copy()) == -value


@pytest.mark.parametrize(
    ("value", "noise", "infix", "latex"),
    [
        (2 * math.pi, 0.01, "2*pi*a", r"2\pi \cdot a"),
        (1 / 3, 0.01, "a/3", r"\frac{a}{3}"),
        (4 * math.pi / 3, 0, "4*pi/3*a", r"\frac{4\pi}{3} \cdot a"),
        ((2 * math.pi) ** -0.5, 0, "a/sqrt(2*pi)", r"\frac{a}{\sqrt{2\pi}}"),
        (6.31, 0.01, "6.31*a", r"6.31 \cdot a"),
        (2 * math.pi, 0.1, "6.3*a", r"6.3 \cdot a"),
    ],
)
def test_closed_form_constants(space, formula, make_data, value, noise, infix, latex):
    X = default_rng(0).uniform(1, 9, (400, 3))
    errors = noise * np.resize([1, -1], 400)
    X[1::2] = X[::2]  # So that the errors cancel.
    data = make_data(X, value * X[:, 0] * (1 + errors))
    fit = LinearizedFit.from_data(space.parse("(mul 5.1 #0)"), data).refit()
    model = formula(
        ConstantRounder(Simplifier(space.builder.grammar), 2 / 400).round_constants(fit)
    )
    assert (str(model), model.to_latex()) == (infix, latex)
    assert model.to_sympy().has(sympy.pi) == ("pi" in infix)
    assert float(model.to_sympy().subs("a", 1)) == pytest.approx(model([[1, 1, 1]])[0])


def test_column_named_pi(table):
    X = table.rename(columns={"mass": "pi"})
    model = fit_regressor(X, 2 * math.pi * X.pi, guesses=["2*pi*`pi`"], generations=0)
    assert str(model.formula_) == "2*pi*`pi`"


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("theta", r"\theta"),
        ("m_1", "m_{1}"),
        ("omega0", r"\omega_{0}"),
        ("E_n", "E_{n}"),
        ("v_max", r"v_{\text{max}}"),
        ("Delta_phi", r"\Delta_{\phi}"),
        ("λ", r"\lambda"),
        ("µ_0", r"\mu_{0}"),
        ("Ω", r"\Omega"),
        ("input_1", r"\text{input\_1}"),
    ],
)
def test_latex_symbols(formula, name, latex):
    assert formula("#0", (name, "b", "c")).to_latex() == latex
    assert MathTextParser("path").parse(f"${latex}$").width > 0
