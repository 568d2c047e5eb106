"""Special values, missing values, scaling, refitting and reasons, against the known process."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score

from evolvent.datasets.construction import make_dataset
from evolvent.gabil import GabilClassifier, Scorecard, ScorecardClassifier, ScorecardRegressor
from evolvent.gabil.rules.conditions import CategoricalCondition, IntervalCondition
from evolvent.gabil.rules.terms import Term
from evolvent.gabil.special_values import merge_special_values, separate_special_values

ROW_COUNT = 4000
TYPED_CARD = """
IF bureau <= 660 +1
IF home is rent +1
IF guarantor is true +1
Odds of bad to good are even at a total of 2, and double every 10 points.
"""


@pytest.fixture(scope="module")
def credit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "bureau": rng.normal(680, 50, ROW_COUNT).round(),
            "months": rng.integers(0, 80, ROW_COUNT).astype(float),
            "noise": rng.normal(size=ROW_COUNT).round(2),
            "home": rng.choice(["own", "rent", "family"], ROW_COUNT),
            "guarantor": rng.random(ROW_COUNT) < 0.3,
        }
    )
    codes = rng.choice([0, -9, -8], ROW_COUNT, p=[0.7, 0.15, 0.15])
    month_effects = np.select([codes == -9, codes == -8], [1.5, -2], (40 - X["months"]) / 30)
    logits = (680 - X["bureau"]) / 40 + month_effects + 0.8 * (X["home"] == "rent")
    risks = expit(logits - 1.2 * X["guarantor"] - 1.5)
    X["months"] = np.where(codes, codes, X["months"])
    return X, np.where(rng.random(ROW_COUNT) < risks, "bad", "good"), risks


@pytest.fixture(scope="module")
def card(credit):
    X, y, _ = credit
    return ScorecardClassifier(
        special_values={"months": [-9, -8]},
        monotonic_cst={"months": -1},
        positive="bad",
        effort=0.3,
        random_state=0,
    ).fit(X, y)


def test_special_values_are_outside_the_constraint(credit, card):
    X, y, risks = credit
    rows = X.iloc[[0] * 82].assign(months=[-9, -8, *range(80)])
    points = card.compute_contributions(rows)["months"].to_numpy()
    assert (np.diff(points[2:]) <= 0).all()
    assert points[1] < points[2:].min() + card.rules_.pdo < points[0]
    auc = roc_auc_score(y == "bad", card.predict_proba(X)[:, 0])
    assert auc > roc_auc_score(y == "bad", risks) - 0.01


@pytest.mark.parametrize("has_missing", [False, True])
def test_merged_special_values_keep_every_prediction(has_missing):
    numbers = np.array([-9, -8, 1, 5, 7, np.nan if has_missing else 3] * 10)
    X = pd.DataFrame({"x": numbers, "z": np.arange(60) % 7})
    data = make_dataset(X, np.arange(60) % 11 / 2, is_regression=True)
    special_values = {"x": (-9.0, -8.0)}
    separated = separate_special_values(data, special_values)
    code_name = separated.schema.attributes[-1].name
    conditions = [
        IntervalCondition("x", ((2.0, None),), missing=True),
        IntervalCondition("x", ((None, 6.0),)),
        CategoricalCondition("x", missing=True),
        CategoricalCondition("x", missing=True, negated=True),
        CategoricalCondition(code_name, ("-9.0",)),
        CategoricalCondition(code_name, ("-8.0",), negated=True),
    ]
    other = IntervalCondition("z", ((3.0, None),))
    rules = [(c,) for c in conditions] + [(c, other) for c in conditions]
    terms = tuple(Term(rule, 2.0**index) for index, rule in enumerate(rules))
    scorecard = Scorecard(terms, (0.0,), separated.schema)
    merged = merge_special_values(scorecard, data, special_values)
    assert merged.predict(X).tolist() == scorecard.sum_points(separated.columns, 60)[:, 0].tolist()


def test_missing_values_score_the_base_rate(credit, card):
    X, y, _ = credit
    with pytest.warns(RuntimeWarning, match="1 in 'bureau'"):
        risk = card.predict_proba(pd.DataFrame({key: [None] for key in X}))[0, 0]
    assert risk == pytest.approx(np.mean(y == "bad"), abs=0.025)


def test_missing_values_predict_the_mean_of_a_regression(credit):
    X, _, risks = credit
    y = 100 * logit(risks)
    model = ScorecardRegressor(effort=0.2, random_state=0).fit(X, y)
    with pytest.warns(RuntimeWarning, match="average points"):
        prediction = model.predict(pd.DataFrame({key: [None] for key in X}))[0]
    assert prediction == pytest.approx(y.mean(), abs=0.05 * y.std())


def test_rescale_follows_the_scaling_formula(credit, card):
    X, _, _ = credit
    scaled = card.rescale(base_score=600, base_odds=50, pdo=40)
    odds = np.exp(-logit(scaled.predict_proba(X)[:, 0]))
    scores = scaled.predict_score(X)
    assert scores.dtype == np.int64
    assert scores == pytest.approx(600 + 40 * np.log2(odds / 50), abs=1)
    assert scaled.predict_proba(X) == pytest.approx(card.predict_proba(X), abs=0.03)
    assert card.rules_.pdo > 0 and clone(scaled).scale == (600, 50, 40)


def test_scaled_card_survives_text_and_file(credit, card, tmp_path):
    X, _, _ = credit
    scaled = card.rescale()
    scaled.save(tmp_path / "card.json")
    for copy in (
        ScorecardClassifier.load(tmp_path / "card.json"),
        ScorecardClassifier.from_rules(str(scaled.rules_)),
    ):
        assert copy.predict_score(X).tolist() == scaled.predict_score(X).tolist()
        assert copy.predict(X).tolist() == scaled.predict(X).tolist()


def test_refit_points_matches_logistic_regression(credit):
    X, y, _ = credit
    typed = ScorecardClassifier.from_rules(TYPED_CARD)
    refitted = typed.refit_points(X, y)
    indicators = np.c_[X["bureau"] <= 660, X["home"] == "rent", X["guarantor"]]
    expected = LogisticRegression(alpha=0).fit(indicators, y).predict_proba(indicators)
    assert refitted.predict_proba(X) == pytest.approx(expected, abs=0.05)  # Rounded.
    assert refitted.rules_.texts == typed.rules_.texts
    assert [term.points for term in typed.rules_] == [1, 1, 1]


def test_refit_points_keeps_a_typed_scale(credit, card):
    X, y, _ = credit
    scaled = card.rescale(600, 50, 40)
    refitted = ScorecardClassifier.from_rules(str(scaled.rules_)).refit_points(X, y)
    assert refitted.rules_.special_values == {"months": (-9, -8)}
    assert abs(refitted.predict_score(X) - scaled.predict_score(X)).mean() < 8


def test_contributions_and_decision_function(credit, card):
    X, _, _ = credit
    contributions = card.compute_contributions(X)
    assert list(contributions) == list(X)
    assert contributions.sum(axis=1).to_numpy() == pytest.approx(card.explain(X)["total"])
    assert card.decision_function(X) == pytest.approx(logit(card.predict_proba(X)[:, 1]))


def test_reason_codes_are_the_largest_losses(credit, card):
    X, _, _ = credit
    contributions = card.compute_contributions(X)
    losses = contributions - contributions.min()
    for index, text in card.explain(X[:50])["text"].items():
        reasons = [reason.removesuffix(")").split(" (") for reason in text.split("; ")]
        amounts = [float(amount) for _, amount in reasons]
        assert amounts == pytest.approx([losses.loc[index, name] for name, _ in reasons], abs=1)
        assert amounts == pytest.approx(losses.loc[index].nlargest(len(reasons)).tolist(), abs=1)


def test_bins_match_the_training_rows(credit, card):
    X, y, _ = credit
    bins = card.rules_.tabulate_bins().set_index(["feature", "bin"])
    for feature, label, mask in [
        ("months", "= -9", X["months"] == -9),
        ("guarantor", "true", X["guarantor"]),
    ]:
        rows, rate, points = bins.loc[feature, label]
        assert (rows, rate) == pytest.approx((mask.sum(), np.mean(y[mask] == "bad")), abs=1e-3)
        assert set(card.compute_contributions(X[mask])[feature]) == {points}


@pytest.mark.parametrize("learner", [GabilClassifier, ScorecardClassifier])
def test_min_recall_leaves_probabilities_calibrated(credit, learner):
    X, y, _ = credit
    model = learner(min_recall=0.9, positive="bad", effort=0.2, random_state=0).fit(X, y)
    assert recall_score(y, model.predict(X), pos_label="bad") >= 0.9
    assert model.predict_proba(X)[:, 0].mean() == pytest.approx(np.mean(y == "bad"), abs=0.01)
    importances = pd.Series(model.feature_importances_, X.columns)
    assert importances.sum() == pytest.approx(1)
    assert importances["bureau"] > 0.2 > 4 * importances["noise"]
    assert "bureau &" in model._repr_mimebundle_()["text/html"].replace("of bureau", "bureau &")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"special_values": {"home": [1]}}, "'home', which is not a numeric column"),
        ({"special_values": ["x"]}, "must be finite numbers"),
        ({"required_columns": ["salary"]}, "'salary', which is not a column"),
        ({"scale": (600, 0, 20)}, "base_odds"),
        ({"scale": 600}, "scale= must be"),
    ],
)
def test_invalid_parameters(credit, parameters, message):
    X, y, _ = credit
    with pytest.raises(ValueError, match=message):
        ScorecardClassifier(**parameters).fit(X, y)
