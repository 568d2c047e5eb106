"""What scorecards learn, and their behavior as scikit-learn estimators."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import log_loss

from evolvent import datasets
from evolvent.gabil import GabilClassifier, ScorecardClassifier, ScorecardRegressor, parse_rules
from evolvent.gabil.genome.crossover import AlignedCrossover
from evolvent.gabil.genome.mutation import PointMutation


def make_houses(row_count=800, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "area": rng.uniform(30, 200, row_count).round(1),
            "view": rng.choice(["sea", "road", "park"], row_count),
            "age": rng.integers(0, 100, row_count).astype(float),
            "lift": rng.random(row_count) < 0.5,
            "sold": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(1500, size=row_count), "D"),
        }
    )
    price = 50_000 + 2000 * X.area + 60_000 * (X["view"] == "sea") - 50_000 * (X.age > 60) * ~X.lift
    X.loc[rng.random(row_count) < 0.02, "sold"] = None
    return X, (price + rng.normal(0, 8000, row_count)).rename("price")


X, PRICE = make_houses()


def test_known_coefficient_recovery_in_round_numbers():
    scorecard = ScorecardRegressor(random_state=0).fit(X, PRICE).rules_
    area, view, age = sorted(scorecard, key=lambda term: len(term.conditions))
    assert area.points / area.linear_term.step == pytest.approx(2000, rel=0.02)
    assert (view.points, age.points) == pytest.approx((60_000, -50_000), rel=0.05)
    assert (view.points % 100, age.points % 100, scorecard.n_conditions) == (0, 0, 4)


def test_linear_step_for_integer_and_fractional_features():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"children": rng.integers(6, size=3000), "rate": rng.random(3000) / 10})
    y = rng.random(3000) < expit(1.5 * table.children + 20 * table.rate - 5)
    scorecard = ScorecardClassifier(random_state=0).fit(table, y).rules_
    steps = {t.linear_term.column: t.linear_term.step for t in scorecard if t.linear_term}
    assert steps["children"] in (1, 2)
    assert steps["rate"] < 0.1


def test_bounded_extrapolation():
    model = ScorecardRegressor(random_state=0).fit(X, PRICE)
    for area in 1e12, -1e12, np.inf, np.nan:
        y_pred = model.predict(X.assign(area=area))
        assert 0 < y_pred.min() < y_pred.max() < 6e5


def test_rare_segment_term():
    rng = np.random.default_rng(0)
    plan = pd.Series(rng.choice(["basic", "pro", "enterprise"], 1200, p=[0.65, 0.32, 0.03]))
    table = pd.DataFrame({"plan": plan, "seats": rng.integers(1, 50, 1200)})
    revenue = 20_000 * (plan == "enterprise") + table.seats * np.where(plan == "basic", 10, 25)
    revenue += rng.normal(0, 20, 1200)
    model = ScorecardRegressor(random_state=0).fit(table, revenue)
    assert "plan is enterprise" in str(model.rules_)
    predicted_means = pd.Series(model.predict(table)).groupby(plan).mean()
    assert np.allclose(predicted_means, revenue.groupby(plan).mean(), rtol=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_mean_prediction_for_heavy_tailed_target(seed):
    rng = np.random.default_rng(seed)
    y = X.area * rng.lognormal(sigma=2, size=len(X)) * (rng.random(len(X)) < 0.5)
    weights = rng.uniform(1, 2, len(X))
    for scorecard in ScorecardRegressor(random_state=0).fit(X, y, weights).front_:
        assert weights @ scorecard.predict(X) == pytest.approx(weights @ y, rel=0.006)


def test_mean_prediction_for_subsampled_heavy_tail():
    rng = np.random.default_rng(0)
    table = rng.integers(3, size=(300_000, 1))
    y = rng.lognormal(sigma=3.5, size=len(table))
    model = ScorecardRegressor(random_state=0).fit(table, y)
    assert model.predict(table).mean() == pytest.approx(y.mean(), rel=0.01)


def make_discrete_orders(row_count):
    """Return skewed discrete features, which have few unique rows."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "country": rng.choice(list("ABC"), row_count, p=[0.85, 0.1, 0.05]),
            "payment": rng.choice(["card", "invoice"], row_count, p=[0.8, 0.2]),
            "items": rng.choice([1, 2, 3, 4], row_count, p=[0.7, 0.2, 0.07, 0.03]),
            "express": rng.random(row_count) < 0.1,
        }
    )


@pytest.mark.parametrize("row_count", [2000, 200_000])
def test_exact_concept_on_equal_rows(row_count):
    orders = make_discrete_orders(row_count)
    y = (orders.country == "C") & (orders.payment == "invoice")
    y |= orders.express & (orders["items"] > 2)
    assert ScorecardClassifier(random_state=0).fit(orders, y).score(orders, y) == 1


@pytest.mark.parametrize("row_count", [2000, 200_000])
def test_exact_tariff_on_equal_rows(row_count):
    orders = make_discrete_orders(row_count)
    y = 5 + 2 * orders["items"] + 10 * orders.express + 7 * (orders.country == "C")
    model = ScorecardRegressor(random_state=0).fit(orders, y)
    assert model.score(orders, y) > 0.999
    assert model.rules_.n_conditions == 3


def test_round_intercept_for_centered_target():
    scorecard = ScorecardRegressor(random_state=0).fit(X, PRICE - PRICE.mean()).rules_
    assert scorecard.intercept[0] % 100 == 0


@pytest.mark.parametrize("scale", [1e-200, 1e-6, 1e200])
def test_target_scale_invariance(scale):
    model = ScorecardRegressor(random_state=0).fit(X, PRICE * scale)
    assert np.allclose(model.predict(X) / scale, PRICE, atol=40_000)


@pytest.mark.parametrize("seed", range(5))
def test_intercept_only_model_for_noise_target(seed):
    noise = np.random.default_rng(seed).lognormal(size=len(X))
    scorecard = ScorecardRegressor(random_state=0).fit(X, noise).rules_
    assert len(scorecard) == 0
    assert scorecard.points_to_means(np.zeros((1, 1))) == pytest.approx(noise.mean(), rel=0.1)


@pytest.mark.parametrize(
    "load_dataset", [lambda: datasets.monks(1), lambda: datasets.multiplexer(2, 500, 0)]
)
def test_interactions_without_main_effects(load_dataset):
    assert ScorecardClassifier(random_state=0).fit(*load_dataset()).score(*load_dataset()) == 1


@pytest.mark.parametrize("class_count", [2, 4])
def test_small_integer_points_and_training_scores(class_count):
    noisy_price = PRICE + np.random.default_rng(0).normal(0, 4e4, len(X))
    y = pd.qcut(noisy_price, class_count, labels=False)
    model = ScorecardClassifier(random_state=0).fit(X, y)
    assert all(term.points % 1 == 0 and 0 < abs(term.points) < 60 for term in model.rules_)
    for scorecard in model.front_:
        expected = log_loss(y, scorecard.predict_rates(X))
        assert scorecard.training_scores["log_loss"] == pytest.approx(expected, rel=1e-3)
    parsed = parse_rules(str(model.rules_))
    assert (parsed.predict(X) == model.predict(X)).all()
    assert parsed.predict_proba(X) == pytest.approx(model.predict_proba(X))


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from([-1, 1]), st.booleans())
def test_monotonic_constraints(seed, direction, is_regression):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((500, 3)), columns=list("abc")).assign(d=rng.random(500) < 0.5)
    table.loc[::9, "a"] = np.nan
    y = np.sin(9 * table.a.fillna(0.5)) * (1 + table.b) + (table.a > 0.5) * (table.c - table.d)
    estimator_class = ScorecardRegressor if is_regression else ScorecardClassifier
    constraints = {"a": direction, "d": 1}
    model = estimator_class(monotonic_cst=constraints, simplicity=0.3, random_state=seed)
    model.fit(table, y if is_regression else rng.random(500) < expit(3 * y - 3))
    grids = {"a": np.linspace(-0.1, 1.1, 40), "d": [False, True]}
    for scorecard, (name, values) in itertools.product(model.front_, grids.items()):
        inputs = [table[:40].assign(**{name: value}) for value in values]
        if is_regression:
            outputs = [scorecard.predict(rows) for rows in inputs]
        else:
            outputs = [scorecard.predict_proba(rows)[:, 1] for rows in inputs]
        assert (constraints[name] * np.diff(outputs, axis=0) >= -1e-9).all()


@pytest.mark.parametrize(
    ("max_rules", "max_conditions"), [(0, None), (2, None), (None, 0), (None, 3), (3, 7)]
)
@pytest.mark.parametrize("class_count", [2, 3])
def test_size_limits(max_rules, max_conditions, class_count):
    model = ScorecardClassifier(max_rules=max_rules, max_conditions=max_conditions, random_state=0)
    scorecard = model.fit(X, pd.qcut(PRICE, class_count, labels=False)).rules_
    assert max_rules is None or scorecard.n_rules <= max_rules
    assert max_conditions is None or scorecard.n_conditions <= max_conditions


def test_reason_code_order():
    model = ScorecardRegressor(random_state=0).fit(X, PRICE)
    rows = X[:2].assign(area=[190, 115], view="sea", age=1)
    large_area_reasons, median_area_reasons = model.explain(rows)["text"]
    assert large_area_reasons.index("area") < large_area_reasons.index("view is sea")
    assert "view" in median_area_reasons.split(";")[0]


def test_reproducibility_with_threads_and_checkpoint(tmp_path):
    def raise_interrupt(result):
        if result.generations == 1:
            raise KeyboardInterrupt

    options = {"patience": 2}
    expected = ScorecardRegressor(effort=8, random_state=0, ga_options=options).fit(X, PRICE)
    model = ScorecardRegressor(effort=8, random_state=0, n_jobs=2, checkpoint=tmp_path / "run.npz")
    with pytest.raises(KeyboardInterrupt):
        model.set_params(ga_options=options | {"callback": raise_interrupt}).fit(X, PRICE)
    assert model.score(X, PRICE) > 0.9
    assert model.set_params(ga_options=options).fit(X, PRICE).rules_ == expected.rules_


def test_custom_gabil_operators():
    """These can write any bit pattern to a term's kind and output index."""
    options = {"crossover": AlignedCrossover(), "mutate": PointMutation(0.2)}
    y = pd.qcut(PRICE, 3, labels=False)
    assert ScorecardClassifier(ga_options=options, random_state=0).fit(X, y).score(X, y) > 0.9


def test_warm_start_from_initial_rules():
    table = pd.DataFrame(np.random.default_rng(0).random((2000, 40)) < 0.5).add_prefix("b")
    y = table.iloc[:, :5].sum(axis=1) % 2
    conjunctions = [
        " AND ".join(f"b{index} is {bit}" for index, bit in enumerate(bits))
        for bits in itertools.product(["false", "true"], repeat=5)
        if bits.count("true") % 2
    ]
    text = "".join(f"IF {conjunction} +9\n" for conjunction in conjunctions)
    text += "\nOdds of 1 to 0 are even at a total of 4.5, and double every 1 point."
    assert ScorecardClassifier(random_state=0).fit(table, y).score(table, y) < 0.9
    classifier = ScorecardClassifier(initial_rules=text, random_state=0)
    assert classifier.fit(table, y).score(table, y) == 1
    regressor = ScorecardRegressor(initial_rules=ScorecardRegressor().fit(X, PRICE).rules_)
    assert regressor.fit(X, PRICE).score(X, PRICE) > 0.99


def test_load_error_for_other_model_type(tmp_path):
    ScorecardRegressor(random_state=0).fit(X, PRICE).save(tmp_path / "model.json")
    with pytest.raises(ValueError, match="for a ScorecardRegressor, not a GabilClassifier"):
        GabilClassifier.load(tmp_path / "model.json")


def test_separable_rare_classes():
    """Probabilities near 1 once made the Hessian indefinite, which raised `LinAlgError`."""
    table = np.random.default_rng(0).lognormal(size=(5472, 10))
    y = np.select(list((np.log(table[:, :4]) > [2.55, 2.1, 2.15, 1.53]).T), [1, 2, 3, 4], 0)
    assert ScorecardClassifier(random_state=0).fit(table, y).score(table, y) > 0.99
