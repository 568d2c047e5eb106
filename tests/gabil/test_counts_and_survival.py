"""Multiplicative and proportional-hazards scorecards, on data with a known generating model."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone

from evolvent.gabil import (
    ScorecardRegressor,
    ScorecardSurvivalAnalysis,
    cross_validate,
    evaluate,
    measure_stability,
    parse_rules,
)

ROW_COUNT = 3000
RATE_TEXT = """
START                                 0.2
IF      age <= 25                    ×1.8
ELSE IF age <= 35                    x1.25
PER     10 of power above 50, up to 150  *1.1
PER     5 of age below 70, down to 60    ×0.9
"""


def make_features(row_count=ROW_COUNT):
    rng = np.random.default_rng(0)
    columns = {
        "age": rng.integers(18, 80, row_count),
        "power": rng.uniform(40, 200, row_count).round(),
        "area": rng.choice(["city", "town", "rural"], row_count),
        "noise": rng.normal(size=row_count),
    }
    return pd.DataFrame(columns)


def compute_ratios(X):
    age_factors = np.select([X["age"] <= 25, X["age"] <= 40], [3, 1.7], 1)
    return age_factors * 1.01 ** (X["power"] - 100) * np.where(X["area"] == "city", 1.6, 1)


def list_multipliers(model):
    return [float(text) for text in re.findall(r"×([\d.]+\d|\d)", str(model))]


@pytest.fixture(scope="module")
def claims():
    rng = np.random.default_rng(1)
    X = make_features().assign(years=rng.uniform(0.1, 3, ROW_COUNT))
    y = pd.Series(rng.poisson(0.4 * compute_ratios(X) * X["years"]), name="claims")
    return X, y, ScorecardRegressor(random_state=0).fit(X, y, exposure="years")


@pytest.fixture(scope="module")
def patients():
    """Durations are whole years, so most are tied."""
    rng = np.random.default_rng(1)
    X = make_features()
    lifetimes = np.ceil(rng.exponential(20 / compute_ratios(X)))
    follow_ups = rng.integers(1, 16, ROW_COUNT)
    fields = lifetimes <= follow_ups, np.minimum(lifetimes, follow_ups)
    y = np.rec.fromarrays(fields, names=["died", "years"])
    return X, y, ScorecardSurvivalAnalysis(random_state=0).fit(X, y)


def test_worked_example_of_multipliers():
    X = pd.DataFrame({"age": [20, 30, 75, None], "power": [50, 75, 400, None]})
    expected = [0.2 * 1.8 * 0.9**2, 0.2 * 1.25 * 1.1**2.5 * 0.9**2, 0.2 * 1.1**10, 0.2]
    assert parse_rules(RATE_TEXT).predict(X) == pytest.approx(expected, rel=1e-12)


def test_worked_example_of_hazards():
    text = """
    IF smokes is yes  +4

    Hazard of death doubles every 2 points.
    Cumulative hazard by years for a total of 0: 0.1 at 5; 0.3 at 10.
    """
    model = ScorecardSurvivalAnalysis.from_rules(text)
    X = pd.DataFrame({"smokes": ["no", "yes"]})
    expected = np.exp(-np.outer([1, 4], [0, 0.1, 0.2]))
    assert model.predict_survival_function(X, [0, 5, 7.5]) == pytest.approx(expected)
    with pytest.warns(RuntimeWarning, match="baseline hazard ends at 10"):
        model.predict_survival_function(X, 11)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("START 2\nIF a > 1 +5", "Line 2.*either add points"),
        ("START 2\nIF a > 1 ×0", "must be above 0"),
        ("IF a > 1 ×2\n\nA total below 0 counts as 0.", "only one of"),
        ("IF a > 1 +2\n\nCumulative hazard by t for a total of 0: 1 at 5.", "add a sentence"),
        (
            "IF a > 1 +2\n\nHazard doubles every 2 points.\n"
            "Cumulative hazard by t for a total of 0: 1 at 5; 0.5 at 9.",
            "never fall",
        ),
    ],
)
def test_invalid_text(text, message):
    with pytest.raises(ValueError, match=message):
        parse_rules(text)


def test_rate_recovery_with_exposure(claims):
    X, y, model = claims
    assert set(model.rules_.inputs) == {"age", "power", "area"}
    assert np.mean(abs(np.log(model.predict(X) / compute_ratios(X) / 0.4))) < 0.06
    assert model.predict(X, exposure="years").sum() == pytest.approx(y.sum(), rel=0.01)


def test_round_multipliers_on_every_line(claims):
    X, y, model = claims
    assert "ELSE IF" in str(model.rules_)
    refitted = ScorecardRegressor.from_rules(RATE_TEXT).refit_points(X, y, exposure="years")
    for scorecard in *model.front_, refitted.rules_:
        assert all(float(f"{value:.4g}") == value for value in list_multipliers(scorecard))
    assert all(float(f"{value:.3g}") == value for value in list_multipliers(model.rules_))


def test_scores_with_exposure(claims):
    X, y, model = claims
    scores = cross_validate(model, X, y, folds=2, seed=0)
    assert scores.beats_baseline
    assert scores.by_size[model.rules_.size] == pytest.approx(1 - scores.d2)
    training_scores = evaluate(model, X, y)
    assert training_scores.d2 == pytest.approx(model.rules_.training_scores["d2"], abs=1e-4)
    assert training_scores.r2 == pytest.approx(model.score(X, y))
    with pytest.raises(ValueError, match="rate per unit of 'years'"):
        evaluate(model, X.drop(columns="years"), y)


def test_average_rate_for_missing_values(claims):
    X, _, model = claims
    with pytest.warns(RuntimeWarning, match="missing values"):
        (rate,) = model.predict(X[:1].assign(age=np.nan, power=np.nan, area=None))
    assert rate == pytest.approx(model.predict(X).mean(), rel=0.1)


def test_no_rules_on_overdispersed_noise():
    y = np.random.default_rng(1).negative_binomial(0.2, 0.01, 1000)
    assert not ScorecardRegressor(loss="poisson", random_state=0).fit(make_features(1000), y).rules_


def test_time_difference_as_exposure_in_days(recwarn):
    rng = np.random.default_rng(0)
    days = rng.integers(1, 300, 300)
    table = pd.DataFrame({"a": rng.normal(size=300), "cover": pd.to_timedelta(days, unit="D")})
    model = ScorecardRegressor(random_state=0).fit(table, rng.poisson(days / 100), exposure="cover")
    assert model.predict(table).mean() == pytest.approx(0.01, rel=0.15)
    assert not recwarn


def test_minimum_support_of_thresholds_in_tails():
    rng = np.random.default_rng(0)
    for _ in range(10):
        table = pd.DataFrame({"a": rng.normal(size=300)})
        model = ScorecardRegressor(loss="poisson", random_state=0)
        model.fit(table, rng.poisson(2 * np.exp(table["a"])))
        assert min(term.rows for term in model.rules_) >= 8


def test_automatic_loss_choice():
    rng = np.random.default_rng(1)
    X = make_features(1000)
    product = 100 * compute_ratios(X) * rng.gamma(25, 1 / 25, 1000)
    skewed_sum = 5 + 50 * (X["age"] < 25) + X["power"] / 10 + rng.normal(size=1000)
    for y, expected in (product, "poisson"), (skewed_sum, "squared_error"):
        model = ScorecardRegressor(effort=0.2, random_state=0).fit(X, y)
        assert model.rules_.regression_loss == expected


def test_floor_only_for_nonnegative_target():
    X = make_features(500)
    y = np.maximum(X["power"] - 2 * X["age"], 0)
    model = ScorecardRegressor(loss="squared_error", interactions=False, random_state=0)
    assert clone(model).fit(X, y - 1).predict(X).min() < -2
    assert model.fit(X, y).predict(X).min() == 0
    assert parse_rules(str(model.rules_)).predict(X).min() == 0


@pytest.mark.parametrize("task", ["claims", "patients"])
def test_constraints_and_special_values(task, request):
    X, y, model = request.getfixturevalue(task)
    X = X.assign(power=X["power"].mask(X["power"] > 180, -9))
    options = {"exposure": "years"} if task == "claims" else {}
    constrained = clone(model).set_params(
        monotonic_cst={"age": 1, "power": 1},
        special_values={"power": [-9]},
        required_columns=["noise"],
    )
    constrained.fit(X, y, **options)
    rows = X.iloc[[0] * 5]
    assert "noise" in constrained.rules_.inputs
    assert (np.diff(constrained.predict(rows.assign(age=[20, 30, 45, 60, 75]))) >= 0).all()
    assert (np.diff(constrained.predict(rows.assign(power=[40, 70, 90, 120, -9]))) >= 0).all()


@pytest.mark.parametrize("task", ["claims", "patients"])
def test_storage_round_trip(task, request, tmp_path):
    model = request.getfixturevalue(task)[2]
    model.save(tmp_path / "model.json")
    assert type(model).load(tmp_path / "model.json").front_ == model.front_


def test_survival_function_recovery(patients):
    X, _, model = patients
    expected = np.exp(-np.outer(compute_ratios(X), [2, 5, 10]) / 20)
    errors = model.predict_survival_function(X, [2, 5, 10]) - expected
    assert abs(errors).mean() < 0.025
    assert all(term.points.is_integer() for term in model.rules_)


def test_null_model_against_kaplan_meier(patients):
    X, y, model = patients
    expected = stats.ecdf(stats.CensoredData.right_censored(y["years"], ~y["died"])).sf
    times = np.arange(16)
    (survival,) = model.at_most(0).predict_survival_function(X[:1], times)
    assert survival == pytest.approx(expected.evaluate(times), abs=1e-3)


def test_survival_scores_and_report(patients):
    X, y, model = patients
    scores = cross_validate(model, X, y, groups=np.arange(ROW_COUNT) // 3, folds=2, seed=0)
    assert scores.concordance == pytest.approx(model.score(X, y), abs=0.02)
    assert scores.bands["predicted"].tolist() == pytest.approx(
        scores.bands["observed"].tolist(), abs=0.07
    )
    assert scores.survival_curves.iloc[50].is_monotonic_increasing
    assert "Survival by score band" in model.rules_.to_html(model.front_, scores)
    assert measure_stability(model, X[:600], y[:600], resamples=2, seed=0).disagreement < 1


def test_survival_refit_of_written_conditions(patients):
    X, y, _ = patients
    text = "IF area is city +1\n\nHazard doubles every 1 point."
    refitted = ScorecardSurvivalAnalysis.from_rules(text).refit_points(X, y).rules_
    assert 2 ** (refitted.terms[0].points / refitted.pdo) == pytest.approx(1.5, abs=0.15)
    assert "died by 10" in str(refitted)


def test_unfittable_targets():
    X = make_features(20)
    with pytest.raises(ValueError, match="'died' has no events"):
        ScorecardSurvivalAnalysis().fit(X, pd.DataFrame({"died": False, "days": X["age"]}))
    with pytest.raises(ValueError, match="'noise' must be at least 0"):
        ScorecardRegressor(loss="poisson").fit(X[["age"]], X["noise"])
    with pytest.raises(ValueError, match="loss= must be one of"):
        ScorecardRegressor(loss="cox").fit(X, X["age"])
