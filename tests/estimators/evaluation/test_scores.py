import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from evolvent.estimators.evaluation.summary import format_summary
from evolvent.estimators.metrics.classification import (
    ScoringContext,
    compute_classification_metrics,
)
from evolvent.estimators.metrics.sample import RowPredictions, WeightedSample
from evolvent.gabil import GabilClassifier, Scorecard, evaluate, parse_rules
from evolvent.gabil.rules.terms import Term

RULE_TEXT = "IF a > 1.5 THEN no IF a > 0.5 THEN no IF b > 0 THEN no ELSE no"


def make_rare_outcomes(rows, seed=0, shift=0):
    """Return a table whose positive class is rare, and nowhere the more probable one."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(shift, size=(rows, 2)), columns=["a", "b"])
    return X, np.where(rng.random(rows) < np.where(X["a"] > 0.5, 0.3, 0.03), "yes", "no")


@pytest.fixture(scope="module")
def rules():
    return GabilClassifier.from_rules(RULE_TEXT, *make_rare_outcomes(4000)).rules_


def test_classification_metrics_match_scikit_learn():
    X, _ = make_rare_outcomes(300)
    y = np.digitize(X["a"] + X["b"], [-1, 0.5])
    scores = evaluate(parse_rules("IF a > 0.5 THEN 2 IF b < 0 THEN 0 ELSE 1"), X, y)
    y_pred = np.where(X["a"] > 0.5, 2, np.where(X["b"] < 0, 0, 1))
    assert scores.confusion.tolist() == metrics.confusion_matrix(y, y_pred).tolist()
    assert scores.accuracy == metrics.accuracy_score(y, y_pred)
    assert scores.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(y, y_pred))
    precision, recall, _, rows = metrics.precision_recall_fscore_support(y, y_pred, average=None)
    np.testing.assert_allclose(scores.per_class, np.column_stack([rows, recall, precision]))
    assert scores.baseline == rows.max() / 300
    assert np.isnan([scores.auc, scores.log_loss, scores.r2]).all()


def test_ranking_metrics_ignore_class_weights(rules):
    X, y = make_rare_outcomes(500, 1)
    weights, y_score = np.random.default_rng(0).random(500) + 1, rules.predict_rates(X)[:, 1]
    auc = metrics.roc_auc_score(y, y_score, sample_weight=weights)
    log_loss = metrics.log_loss(y, y_score, sample_weight=weights)
    for model in rules, rules.apply_class_weights(np.array([1.0, 9.0])):
        scores = evaluate(model, X, y, sample_weight=weights)
        assert (scores.auc, scores.log_loss) == pytest.approx((auc, log_loss))


def test_regression_metrics_match_scikit_learn(rules):
    scorecard = Scorecard((Term(rules.rules[1].conditions, 2.0),), (1.0,), rules.schema)
    X, _ = make_rare_outcomes(200)
    y, y_pred = X["a"] + 2, scorecard.predict(X)
    scores = evaluate(scorecard, X, y)
    expected = metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error
    assert [scores.r2, scores.rmse, scores.mae] == pytest.approx([f(y, y_pred) for f in expected])
    assert scores.beats_baseline and not evaluate(scorecard, X, -y).beats_baseline
    with_outlier = evaluate(scorecard, X, y.mask(y.index == 0, 1e9))
    assert (
        with_outlier.r2 < 0
        and with_outlier.beats_baseline
        and "extreme rows" in format_summary(with_outlier)[2]
    )
    assert with_outlier.median_error == pytest.approx(
        metrics.median_absolute_error(y, y_pred), rel=0.05
    )
    assert evaluate(scorecard, X, [0.1] * 200).to_dict()["r2"] is None


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans(), st.integers(1, 4)), max_size=12))
def test_gain_curve_interpolates_ties(rows):
    y_score, is_positive, weights = map(
        np.array, zip(*rows, (0, True, 1), (0, False, 1), strict=True)
    )
    sample = WeightedSample(is_positive * 1, weights * 1.0)
    predictions = RowPredictions(is_positive * 1, y_score, y_score / 4)
    gain = compute_classification_metrics(sample, predictions, ScoringContext((0, 1)), 1)["gain"]
    # Reference: cut each row in ten, and give each piece the rate of its level.
    rates = [np.average(is_positive[y_score == r], weights=weights[y_score == r]) for r in y_score]
    pieces = np.repeat(np.array(rates)[np.argsort(-y_score)], 10 * weights[np.argsort(-y_score)])
    assert gain[0.1] == pytest.approx(pieces[: weights.sum()].sum() / pieces.sum())


def test_standard_errors_match_resampling(rules):
    results = [evaluate(rules, *make_rare_outcomes(400, seed)) for seed in range(60)]
    for score, error in ("auc", "auc_error"), ("accuracy", "standard_error"):
        std = np.std([getattr(scores, score) for scores in results])
        assert np.mean([getattr(s, error) for s in results]) == pytest.approx(std, rel=0.25)


def test_weights_duplicates_and_groups_leave_standard_errors(rules):
    X, y = make_rare_outcomes(300, 1)
    plain, copied = evaluate(rules, X, y), (pd.concat([X] * 5), np.tile(y, 5))
    visits = copied[0].assign(visit=np.random.default_rng(0).random(1500))
    for scores in (
        evaluate(rules, X, y, sample_weight=[1000] * 300),
        evaluate(rules, *copied),
        evaluate(rules, visits, copied[1], groups=np.tile(range(300), 5)),
    ):
        assert scores.auc_error == pytest.approx(plain.auc_error, rel=0.01)
        assert scores.standard_error == pytest.approx(plain.standard_error, rel=0.01)


def test_frequency_table_matches_expanded_form(rules):
    X, y = make_rare_outcomes(2000, 1)
    table = X.round().assign(y=y)
    counts = table.value_counts().reset_index()
    short = evaluate(
        rules,
        counts[["a", "b"]],
        counts["y"],
        sample_weight=counts["count"],
        weight_type="frequency",
    )
    long = evaluate(rules, table[["a", "b"]], y)
    assert (short.auc, short.auc_error) == pytest.approx((long.auc, long.auc_error))


def test_ranking_alone_beats_baseline(rules):
    X, y = make_rare_outcomes(1000, 1)
    scores = evaluate(rules, X, y)
    assert scores.accuracy == scores.baseline and scores.beats_baseline
    assert "no better" not in (text := " ".join(format_summary(scores))) and "recall" not in text
    assert "no better" in " ".join(format_summary(evaluate(rules, X, np.roll(y, 1))))


@pytest.mark.parametrize(
    ("confusion", "balanced", "beats"),
    [
        ([70, 0, 30, 0], False, False),
        ([62, 8, 20, 10], False, False),
        ([2376, 0, 0, 24], False, True),
        ([98, 0, 0, 2], False, False),
        ([700, 250, 10, 40], False, False),
        ([700, 250, 10, 40], True, True),
    ],
)
def test_mcnemar_significance(confusion, balanced, beats):
    X = pd.DataFrame({"x": np.repeat([0, 1, 0, 1], confusion)})
    rules = replace(parse_rules("IF x > 0 THEN 1 ELSE 0"), class_weights=(1, 1 + balanced))
    assert evaluate(rules, X, np.repeat([0, 0, 1, 1], confusion)).beats_baseline == beats


def test_calibration_bins(rules):
    X, y = make_rare_outcomes(1000, 1)
    bins = evaluate(rules, X, y).calibration
    rates = pd.Series(y == "yes").groupby(rules.predict_rates(X)[:, 1]).mean()
    np.testing.assert_allclose(bins[["predicted", "observed"]], rates.reset_index())


def test_drift_detection(rules):
    X, y = make_rare_outcomes(2000, 1)
    same = evaluate(rules, X, y).drift
    assert not same["has_drifted"].any() and not evaluate(rules, X, y).miscalibration
    assert "expected a rate of 11%" in " ".join(
        format_summary(evaluate(rules, X, make_rare_outcomes(2000, 1, 1)[1]))
    )
    assert same["share"].tolist() == pytest.approx(np.bincount(rules.apply(X)) / 2000)
    assert evaluate(rules, *make_rare_outcomes(2000, 1, shift=0.5)).drift["has_drifted"][1]
    cured = evaluate(rules, X, np.where(X["a"] > 1.5, "no", y)).drift
    assert cured["has_drifted"].tolist() == [True, False, False, False]


def test_unknown_class_counts_as_error():
    scores = evaluate(parse_rules("ALWAYS a"), [[0], [0]], ["a", "b"])
    assert scores.accuracy == 0.5
    results = json.loads(json.dumps(scores.to_dict(), allow_nan=False))
    assert results["classes"][1] == {"class": "b", "rows": 1, "recall": 0, "precision": None}


def test_one_vs_rest_labels():
    rules = parse_rules('IF x0 = 2 THEN "2" ELSE "not 2"')
    assert evaluate(rules, [[1], [2], [3]], [1, 2, 3]).accuracy == 1


def test_evaluation_repr():
    X = pd.DataFrame({"age": [10, 17, 20, 50]})
    scores = evaluate(parse_rules("IF age > 15 THEN 1 ELSE 0"), X, [0, 1, 1, 1])
    assert str(scores) == "Accuracy 100.0% ± 0.0 (test; always predicting 1: 75.0%)"
