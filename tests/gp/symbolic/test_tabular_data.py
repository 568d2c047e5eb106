import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from evolvent.datasets.dataset import SetAsideWarning
from evolvent.gp import OutlierWarning, SymbolicRegressor
from evolvent.gp.symbolic.finishing.ridge import fit_ridge_formula
from evolvent.gp.symbolic.formula.functions import TRIGONOMETRIC
from evolvent.gp.symbolic.formula.symbols import build_program, evaluate
from evolvent.gp.symbolic.search.hyperparameters import HYPERPARAMETERS


def fit_regressor(X, y, sample_weight=None, **parameters):
    return SymbolicRegressor(**{"random_state": 0} | parameters).fit(X, y, sample_weight)


@pytest.fixture
def visits():
    rng = default_rng(0)
    return pd.DataFrame(
        {
            "ward": rng.choice(["north", "south", "east"], 300),
            "size": pd.Categorical(rng.choice(list("SML"), 300), list("SML"), ordered=True),
            "smokes": rng.random(300) < 0.3,
            "dose": np.where(rng.random(300) < 0.2, np.nan, rng.integers(1, 10, 300)),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 300), "D"),
        }
    )


@pytest.mark.parametrize(
    ("compute_target", "text"),
    [
        (
            lambda frame: 4 * (frame.ward == "east") + 3 * frame.smokes,
            "4*(ward == 'east') + 3*smokes",
        ),
        (lambda frame: 2 + 5 * (frame["size"] >= "M"), "5*(size >= 'M') + 2"),
        (
            lambda frame: 2 * frame.dose.fillna(5) + 7 * frame.dose.isna(),
            "2*fill(dose, 5) + 7*missing(dose)",
        ),
        (lambda frame: 0.5 * (frame.seen.dt.day_of_year - 1), "0.5*days('2024-01-01', seen)"),
        (lambda frame: 9 * (frame.seen.dt.day_of_week == 5), "9*(weekday(seen) == 'Sat')"),
    ],
)
def test_feature_kinds_print_and_save_round_trip(visits, compute_target, text, tmp_path):
    model = fit_regressor(visits, compute_target(visits))
    model.save(tmp_path / "m.json")
    loaded = SymbolicRegressor.load(tmp_path / "m.json")
    assert str(model.formula_) == str(loaded.formula_) == text
    assert np.allclose(loaded.predict(visits[loaded.formula_.inputs]), compute_target(visits))
    assert (
        str(fit_regressor(visits, compute_target(visits), guesses=[text], generations=0).formula_)
        == text
    )


def test_unseen_missing_value_and_unseen_category(visits):
    X = visits.assign(dose=visits.dose.fillna(5))
    model = fit_regressor(X, X.dose + 10 * (X.ward == "east"))
    with pytest.warns(RuntimeWarning, match="'dose' had no missing values in training"):
        y_pred = model.predict(pd.DataFrame({"dose": [np.nan, 2], "ward": ["east", "west"]}))
    assert y_pred.tolist() == [15, 2]


def test_saved_data_omits_unreferenced_values(visits, tmp_path):
    X = visits.assign(email=[f"p{i % 250}@example.org" for i in range(300)])
    y = 30 * (X.ward == "east") + 0.4 * (X.ward == "south") + default_rng(1).normal(0, 2, 300)
    with pytest.warns(SetAsideWarning, match="email"):
        model = fit_regressor(X, y, generations=10, checkpoint=tmp_path / "run.npz")
    small_model = model.at_most(5)
    small_model.save(tmp_path / "m.json")
    saved = [np.load(tmp_path / "run.npz")[key].tobytes() for key in np.load(tmp_path / "run.npz")]
    saved += [(tmp_path / "m.json").read_bytes(), pickle.dumps(small_model)]
    assert "east" in str(small_model.formula_)
    assert not any(
        value in content for content in saved for value in (b"example", b"north", b"south")
    )


def test_row_number_exclusion_and_numeric_text():
    price = default_rng(0).integers(100, 900, 200)
    X = pd.DataFrame({"price_index": price, "rate": (price % 17 / 4).astype(str)})
    y = X.price_index + 2 * X.rate.astype(float)
    X = X.iloc[y.argsort()].assign(n=range(200))
    y = y.sort_values()
    with pytest.warns(SetAsideWarning, match=r"Set aside: 'n' \([^)]*\)\. "):
        assert str(fit_regressor(X, y).formula_) == "price_index + 2*rate"
    assert str(fit_regressor(X, 2 * X.n, keep=["n"]).formula_) == "2*n"


def test_invariance_to_weight_scale_and_duplicated_rows(table):
    y = table.mass + default_rng(1).normal(0, 2, 150)
    expected = fit_regressor(table, y, generations=6).front_
    assert fit_regressor(table, y, np.full(150, 1000), generations=6).front_ == expected
    assert fit_regressor(pd.concat([table] * 8), np.tile(y, 8), generations=6).front_ == expected


def test_clone_keeps_reduced_size_limit(table):
    y = table.mass * table.speed + np.sqrt(table.height)
    small_model = fit_regressor(table, y).at_most(5).set_params(generations=6)
    assert len(clone(small_model).fit(table, y).formula_) <= 5


def test_arrow_table_input(table):
    arrow = pytest.importorskip("pyarrow").Table.from_pandas(table)
    model = fit_regressor(arrow, 2 * table.speed)
    assert str(model.formula_) == "2*speed" and list(model.feature_names_in_) == list(table)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert np.array_equal(model.predict(table.to_numpy()), model.predict(arrow))


def test_predictions_stay_bounded_without_trigonometry():
    rng = default_rng(2)
    X = pd.DataFrame({"area": rng.lognormal(7, 0.4, 400), "age": rng.integers(1, 90, 400)})
    y = 0.9 * X.area**1.7 * np.exp(-X.age / 60 + rng.normal(0, 0.25, 400))
    model = fit_regressor(X, y, generations=40)
    extremes = pd.DataFrame({"area": [100, 100, 30_000, 30_000], "age": [0, 150, 0, 150]})
    assert (model.predict(extremes) >= 0).all() and (model.predict(extremes) < 2 * y.max()).all()
    assert not {*model.formula_.program.labels} & {*TRIGONOMETRIC}


@pytest.mark.parametrize("corrupt", [lambda y: y * 100, lambda y: y + 60, lambda y: -1e6 * y])
def test_outlier_exclusion_and_warning(table, corrupt):
    y = (table.mass * table.speed / table.height).to_numpy(copy=True)
    y[[7, 70, 140]] = corrupt(y[[7, 70, 140]])
    with pytest.warns(OutlierWarning, match="3 of 149 rows"):
        model = fit_regressor(table, y, np.arange(150) > 0)
    assert str(model.formula_) == "mass*speed/height" and model.outliers_.tolist() == [7, 70, 140]
    assert not len(fit_regressor(table, y, loss="squared", generations=3).outliers_)


def test_ridge_fallback_keeps_many_weak_effects():
    X = default_rng(7).normal(0, 1, (2060, 8))
    y = X.sum(axis=1) + default_rng(8).normal(0, 2.5, 2060)
    model = fit_regressor(X[:60], y[:60], generations=20)
    assert len(model.formula_.inputs) >= 6 and model.score(X[60:], y[60:]) > 0.4


def test_ridge_formula_matches_scikit_learn(space, make_data, table):
    X = table.to_numpy()
    y = (table.mass - table.height + default_rng(9).normal(0, 2, 150)).to_numpy()
    text, _ = fit_ridge_formula(make_data(X, y), penalty_per_nat=2 / 150, max_terms=2)
    y_pred = evaluate(build_program(text.split(), space.builder.grammar), X)
    Z = scale(X[:, [0, 2]])
    assert any(
        np.allclose(y_pred, Ridge(alpha).fit(Z, y).predict(Z))
        for alpha in HYPERPARAMETERS.ridge_alphas
    )


def test_no_term_for_few_rows_of_close_fit():
    x = np.linspace(1, 2, 200)
    y = 100 / x + default_rng(0).normal(0, 0.02, 200)
    y[-2:] += [0.2, 0.6]
    guesses = ["100/x0", "100/x0 + 0.6*exp(200*x0 - 400)"]
    assert len(fit_regressor(x[:, None], y, guesses=guesses, generations=0).formula_) == 3


def test_guess_with_inactive_bound():
    x = np.linspace(1, 2, 200)
    y = np.sin(9 * x) / x + default_rng(0).normal(0, 0.01, 200)
    model = fit_regressor(x[:, None], y, guesses=["max(sin(9*x0)/x0, -5)"], generations=0)
    assert model.score(x[:, None], y) > 0.99


def test_no_hinge_for_single_corrupted_edge_row():
    x = np.sort(default_rng(5).uniform(1, 2, 200))
    y = 100 / x + default_rng(6).normal(0, 0.2, 200)
    y[-1] += 15
    model = fit_regressor(x[:, None], y, loss="squared", generations=20)
    assert model.predict([[2.1]])[0] == pytest.approx(100 / 2.1, rel=0.1)


def test_long_equation_line_breaks(formula):
    model = formula("(max (sub (mul 2 (add #0 #1)) #2) 0)", ["a", "b", "x + (y"])
    assert model.to_text() == "y = max(2*(a + b) - `x + (y`, 0)"
    assert model.to_text(20) == "y = max(2*(a + b)\n    - `x + (y`, 0)"


def test_skewed_target_has_no_outliers(table):
    y = table.mass * default_rng(3).lognormal(0, 1.5, 150)
    assert not len(fit_regressor(table, y, generations=10).outliers_)


@pytest.mark.parametrize(
    ("loss", "compute_optimum"),
    [
        ("squared", np.mean),
        ("absolute", np.median),
        ("relative", lambda y: (1 / y).sum() / (1 / y**2).sum()),
    ],
)
def test_optimal_constant_for_each_loss(loss, compute_optimum):
    y = default_rng(4).lognormal(5, 0.8, 2001)
    model = fit_regressor(np.ones((2001, 1)), y, loss=loss, generations=1)
    assert model.predict([[1]])[0] == pytest.approx(compute_optimum(y), rel=0.03)


def test_infinite_feature_and_zero_relative_target_rejection(table):
    with pytest.raises(ValueError, match="'speed' is infinite"):
        fit_regressor(table.assign(speed=[np.inf, *table.speed[1:]]), table.mass)
    with pytest.raises(ValueError, match="never 0"):
        fit_regressor(table, table.mass // 2, loss="relative")


@pytest.fixture
def orders():
    """2,000 rows of skewed, discrete features, of which 28 are distinct."""
    rng = default_rng(0)
    return pd.DataFrame(
        {
            "plan": rng.choice(["basic", "plus", "pro", "max"], 2000, p=[0.8, 0.15, 0.04, 0.01]),
            "seats": rng.choice([1, 2, 3, 5, 10], 2000, p=[0.75, 0.15, 0.06, 0.03, 0.01]),
            "rush": rng.random(2000) < 0.08,
        }
    )


PLAN_FEES = {"basic": 10, "plus": 25, "pro": 60, "max": 400}


@pytest.mark.parametrize(
    ("columns", "compute_target"),
    [
        pytest.param(["plan"], lambda X: X.plan.map(PLAN_FEES), id="one_distinct_row_per_category"),
        pytest.param(
            ["plan", "seats", "rush"],
            lambda X: X.plan.map(PLAN_FEES) * X.seats + 15 * X.rush,
            id="interaction",
        ),
        pytest.param(
            ["plan", "seats", "rush"],
            lambda X: 10 + 5 * X.rush + 300 * (X.seats >= 5),
            id="mostly_equal_targets",
        ),
    ],
)
def test_exact_tariff_on_equal_rows(orders, columns, compute_target):
    y = compute_target(orders)
    model = fit_regressor(orders[columns], y, generations=30)
    assert model.score(orders[columns], y) > 1 - 1e-9
    assert not len(model.outliers_)


@pytest.mark.parametrize(
    "weights",
    [
        pytest.param(default_rng(1).lognormal(0, 2, 30), id="lognormal"),
        pytest.param(default_rng(2).lognormal(3, 1.5, 30).round() + 1, id="large_integers"),
        pytest.param([1e4] + [1] * 29, id="one_dominant_row"),
    ],
)
def test_uneven_relative_weights_do_not_overfit(weights):
    rng = default_rng(0)
    model = fit_regressor(rng.uniform(1, 5, (30, 3)), rng.normal(size=30), weights, generations=20)
    assert len(model.formula_) <= 3
    assert not len(model.outliers_)
