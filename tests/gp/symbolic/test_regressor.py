import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
import sympy
from scipy.special import erf

from evolvent import gp
from evolvent.gp import SymbolicRegressor


def fit_regressor(X, y, sample_weight=None, **parameters):
    return SymbolicRegressor(**{"random_state": 0} | parameters).fit(X, y, sample_weight)


def draw_noise(row_count, seed=1):
    return np.random.default_rng(seed).standard_normal(row_count)


def test_gp_import_loads_no_heavy_library():
    code = "import sys, evolvent.gp; sys.exit(bool({'sklearn', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_exact_fit_recovery_and_early_stop(table):
    model = fit_regressor(table, table.mass * table.speed**2 / 2 + 9.81 * table.height)
    assert str(model.formula_) == "0.5*mass*speed**2 + 9.81*height"
    assert model.generations_ < model.patience


def test_noise_is_not_overfitted(table):
    assert (
        len(fit_regressor(table, table.mass / table.speed + 0.05 * draw_noise(150)).formula_) <= 7
    )
    assert (
        len(fit_regressor(table, draw_noise(150)).formula_)
        == len(fit_regressor(table[:12], draw_noise(12)).formula_)
        == 1
    )


@pytest.mark.parametrize(
    ("scales", "shift"), [((1e12, 1e-9, 1), 0), ((1e-9, 1e-9, 1e6), 0), ((1, 1e3, 1e3), 1.7e9)]
)
def test_extreme_feature_scales(table, scales, shift):
    X = table * list(scales) + [0, 0, shift]
    y = 1e-7 * (table.mass / table.speed + np.exp(-table.height))
    assert fit_regressor(X, y).score(X, y) > 1 - 1e-9


@pytest.mark.parametrize(
    ("X", "y", "text"),
    [
        ([[1, 2]], [2.5], "2.5"),
        ([[1, 2], [3, 4], [5, 7]], [0, 0, 0], "0"),
        ([[1, 1]] * 4, [1, 3, 1, 3], "2"),
    ],
)
def test_degenerate_tables_yield_constant(X, y, text):
    assert str(fit_regressor(X, y, generations=3).formula_) == text


def test_subsample_keeps_rare_zero():
    x = np.append(np.random.default_rng(0).uniform(0.5, 9, 6000), 0)
    model = fit_regressor(x[:, None], np.log(np.maximum(x, 0.5)), generations=10)
    assert model.score(x[:, None], np.log(np.maximum(x, 0.5))) > 0.99


def test_determinism_by_seed_and_rows(table):
    y = np.sin(table.mass) + 0.3 * draw_noise(150)
    weights = np.arange(150) % 3
    repeated = np.random.default_rng(0).permutation(np.repeat(np.arange(150), weights))
    parameters = {"generations": 8, "weight_type": "frequency"}
    weighted = fit_regressor(table, y, weights, **parameters)
    assert weighted.front_ == fit_regressor(table.iloc[repeated], y[repeated], **parameters).front_
    assert weighted.front_ != fit_regressor(table, y, weights, random_state=1, **parameters).front_


def test_fractional_weights(table):
    assert str(fit_regressor(table, 3 * table.mass, np.full(150, 1 / 150)).formula_) == "3*mass"


def test_front_trades_size_for_error(table):
    y = table.mass * table.speed + np.sin(3 * table.height) + 0.1 * draw_noise(150)
    model = fit_regressor(table, y, max_size=15, generations=15)
    front = model.front_.to_frame()
    assert (np.diff(front["size"]) > 0).all() and (np.diff(front.error) < 0).all()
    assert front["size"].max() <= 15 and model.formula_ in model.front_
    assert model.front_.plot(model.formula_).lines[1].get_xdata() == [len(model.formula_)]
    for size, r2 in zip(front["size"], front.r2, strict=True):
        model.formula_ = model.front_.get_best_within(size)
        assert model.score(table, y) == pytest.approx(r2)
    with pytest.raises(ValueError, match="The least is 1"):
        model.front_.get_best_within(0)


def test_columns_matched_by_name(table):
    model = fit_regressor(table, table.mass - table.height)
    shuffled = table[["height", "mass", "speed"]].assign(note="text").set_index(draw_noise(150))
    assert np.array_equal(model.predict(shuffled), table.mass - table.height)
    with pytest.raises(ValueError, match="lacks: 'height'"):
        model.predict(table.drop(columns="height"))


def test_undefined_prediction_warning(table):
    model = fit_regressor(table, np.log(table.mass))
    with pytest.warns(RuntimeWarning, match="undefined or overflows on 2 of 3 rows"):
        predictions = model.predict(table[:3].assign(mass=[-1, 0, 1]))
    assert np.array_equal(predictions, [np.nan, -np.inf, 0], equal_nan=True)


def test_guess_constants_are_fitted(table):
    X = table.rename(columns={"mass": "m (kg)"}) * [1, 1e4, 1]
    y = np.sin(7.3 * X["m (kg)"] + X.height**2) * X.speed
    model = fit_regressor(X, y, guesses=["speed * sin(7.25*`m (kg)` + height^2)"], generations=0)
    assert str(model.formula_) == "speed*sin(7.3*`m (kg)` + height**2)"


def test_callback_stops_only_on_true(table):
    results = []
    model = fit_regressor(
        table, 2 * table.mass, callback=lambda result: results.append(result) or len(results)
    )
    assert 1 < len(results) == model.generations_ + 1 < 30
    assert (
        fit_regressor(
            table, draw_noise(150), callback=lambda result: result.generations == 2
        ).generations_
        == 2
    )


def test_zero_time_limit_yields_formula(table):
    model = fit_regressor(table, draw_noise(150), seconds=0)
    assert model.generations_ == 0 and np.isfinite(model.predict(table)).all()


def ramp(x):
    return x if x > 0 else 0.0


def lookup_erfc(x):
    """Return erfc(x), in a way that neither NumPy nor numba can vectorize."""
    return {"f": math.erfc, "unused": None}["f"](x)


def log(x):
    return np.log(np.abs(x))


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (ramp, "ramp"),
        (erf, "erf"),
        (lookup_erfc, "lookup_erfc"),
        (log, "my_log"),
        (np.tanh, "tanh"),
    ],
)
def test_user_functions(table, function, name):
    y = 4 * np.vectorize(function)(table.mass - 2.7) + 1
    model = fit_regressor(table[["mass"]], y, functions=[function], population=20, max_size=12)
    assert name in str(model.formula_) and model.score(table, y) > 1 - 1e-9
    exported = sympy.lambdify(sympy.Symbol("mass"), model.formula_.to_sympy())
    copy = pickle.loads(pickle.dumps(model))
    assert np.allclose([exported(table.mass.to_numpy()), copy.predict(table)], y)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"functions": ["sine"]}, "not a built-in"),
        ({"functions": "sin"}, "must be a list"),
        ({"functions": [lambda x: x]}, "needs a name"),
        (
            {"functions": [gp.primitive(lambda x: "text", "word")]},
            "word must return one real number",
        ),
        (
            {"functions": [gp.primitive(lambda x: x - x.mean(), "centered")]},
            "depends on the others",
        ),
        ({"functions": [ramp, gp.primitive(erf, "ramp")]}, "Two functions"),
        ({"max_size": 101}, "at most 100"),
        ({"population": 0}, "population"),
        ({"population": 10**9}, "at most 100,000"),
        ({"loss": "huber"}, "one of auto, robust"),
        ({"seconds": -1}, "seconds="),
        ({"n_jobs": 0}, "n_jobs"),
        ({"guesses": ["2*weight"]}, "weight is not a number, a column"),
        ({"guesses": ["open('x', 'w')"]}, "Cannot read the guess"),
        ({"guesses": ["(" * 999]}, "Cannot read the guess"),
    ],
)
def test_invalid_parameter_rejection(table, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit_regressor(table, table.mass, **parameters)


def make_failing_function(failing_call, error):
    calls = []

    def compute_cbrt(x):
        calls.append(None)
        if len(calls) == failing_call:
            raise error
        return np.cbrt(x)

    return compute_cbrt


def test_user_function_exception_propagation(table):
    with pytest.raises(KeyError, match="oops"):
        fit_regressor(table, table.mass, functions=[make_failing_function(50, KeyError("oops"))])


def test_interrupted_fit_keeps_best_and_resumes(table, tmp_path):
    y = np.sin(table.mass * table.speed) + 0.1 * draw_noise(150)
    path = tmp_path / "run.npz"
    parameters = {"generations": 12, "population": 20, "random_state": 0}
    model = SymbolicRegressor(
        functions=[make_failing_function(900, KeyboardInterrupt)], checkpoint=path, **parameters
    )
    with pytest.raises(KeyboardInterrupt):
        model.fit(table, y)
    assert 0 < model.generations_ < 12 and np.isfinite(model.predict(table)).all()
    resumed = model.fit(table, y).front_
    with pytest.raises(ValueError, match="Cannot resume"):
        model.fit(table, y + table.height)
    assert resumed == model.set_params(checkpoint=None).fit(table, y).front_
