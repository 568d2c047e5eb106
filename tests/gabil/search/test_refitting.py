"""New points for given conditions, against logistic and linear regression."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

from evolvent.datasets.construction import make_dataset
from evolvent.gabil.models import Scorecard
from evolvent.gabil.rules.conditions import CategoricalCondition, IntervalCondition
from evolvent.gabil.rules.terms import LinearTerm, Term
from evolvent.gabil.search.scorecards.refitting import refit_points
from evolvent.gabil.settings import SearchConfig

ROW_COUNT = 3000
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"age": RNG.integers(18, 80, ROW_COUNT), "region": RNG.choice(["east", "west"], ROW_COUNT)}
)
LOG_ODDS = 0.04 * (X.age - 50) + 1.5 * (X.age > 60) - (X.region == "east")
LABELS = RNG.random(ROW_COUNT) < expit(LOG_ODDS)


def make_age_term(low, high=None):
    return Term((IntervalCondition("age", ((low, high),)),), 99)


TERMS = (
    Term((), 99, LinearTerm("age", step=10, low=18, high=79, origin=50)),
    make_age_term(60.0),
    Term((CategoricalCondition("region", ("east",)),), 99),
)


def refit_terms(terms, y, positive=1, directions=None):
    data = make_dataset(X, y, is_regression=positive is None)
    classes = () if positive is None else tuple(data.classes.tolist())
    scorecard = Scorecard(tuple(terms), (0.0,), data.schema, classes, positive=positive)
    config = SearchConfig(positive=None if positive is None else 1, directions=directions or {})
    refitted = refit_points(scorecard, data, config)
    assert [term.rule_key for term in refitted] == [term.rule_key for term in terms]
    assert refitted.rows == ROW_COUNT
    return refitted


FEATURES = np.column_stack([X.age, X.age > 60, X.region == "east"])


@pytest.mark.parametrize("positive", [0, 1])
def test_agreement_with_logistic_regression(positive):
    scorecard = refit_terms(TERMS, LABELS, positive, {"age": 1})
    expected = LogisticRegression(alpha=0).fit(FEATURES, LABELS).predict_proba(FEATURES)
    assert scorecard.predict_proba(X) == pytest.approx(expected, abs=0.03)


def test_agreement_with_linear_regression():
    y = 100 * LOG_ODDS + np.random.default_rng(1).normal(0, 20, ROW_COUNT)
    expected = LinearRegression().fit(FEATURES, y).predict(FEATURES)
    assert refit_terms(TERMS, y, positive=None).predict(X) == pytest.approx(expected, abs=3)


def test_collinear_and_constant_terms():
    west = replace(TERMS[2], conditions=(CategoricalCondition("region", ("west",)),))
    terms = [*TERMS, TERMS[1], west, make_age_term(200.0), make_age_term(0.0)]
    scorecard = refit_terms(terms, LABELS)
    assert [term.points for term in scorecard.terms[-2:]] == [0, 0]
    expected = refit_terms(TERMS, LABELS).predict_proba(X)
    assert scorecard.predict_proba(X) == pytest.approx(expected, abs=0.04)


def test_separating_term():
    scorecard = refit_terms(TERMS, X.age > 60)
    assert (scorecard.predict(X) == (X.age > 60)).all()
    assert 0 < scorecard.terms[1].points < 100


@pytest.mark.parametrize("positive", [0, 1])
def test_zero_points_against_monotonic_constraint(positive):
    scorecard = refit_terms([*TERMS, make_age_term(None, 30.0)], LABELS, positive, {"age": -1})
    assert [bool(term.points) for term in scorecard] == [False, False, True, False]


def test_two_sided_range_under_monotonic_constraint():
    with pytest.raises(ValueError, match="monotonic_cst= constrains 'age'"):
        refit_terms([make_age_term(30.0, 50.0)], LABELS, directions={"age": 1})


def test_three_classes():
    y = np.digitize(X.age, [40, 61])
    data = make_dataset(X, y)
    terms = make_age_term(None, 39.0), replace(make_age_term(60.0), output_index=2)
    scorecard = Scorecard(terms, (0.0,) * 3, data.schema, (0, 1, 2))
    assert (refit_points(scorecard, data, SearchConfig()).predict(X) == y).all()
