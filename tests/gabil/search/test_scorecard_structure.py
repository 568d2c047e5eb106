"""The structure of learned scorecards: conventional cards, required columns and readable terms."""

import os
import platform
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from evolvent.datasets.construction import make_dataset
from evolvent.gabil import ScorecardClassifier
from evolvent.gabil.genome.discretise import build_encoding
from evolvent.gabil.models import Scorecard
from evolvent.gabil.rules.condition_groups import group_rules
from evolvent.gabil.rules.terms import LinearTerm, Term
from evolvent.gabil.search.scorecards.finishing.partitioning import partition_terms
from evolvent.gabil.search.scorecards.learner import learn_scorecard
from evolvent.gabil.search.scorecards.selection import TermSelector
from evolvent.gabil.settings import SearchConfig

ROW_COUNT = 1500


def make_table(class_count):
    """Return features with missing values, and a target. 0 classes is regression."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.uniform(18, 80, ROW_COUNT).round(),
            "job": rng.choice(list("abcdef"), ROW_COUNT),
            "grade": pd.Categorical(rng.choice(list("wxyz"), ROW_COUNT), ordered=True),
            "sex": rng.integers(1, 3, ROW_COUNT),
            "noise": rng.normal(size=ROW_COUNT),
            "color": rng.choice(["red", "green", "blue"], ROW_COUNT),
            "constant": 1.0,
        }
    )
    signal = abs(X.age - 45) / 8 + X.job.map(dict(zip("abcdef", [2, 2, 1, 0, 0, 0], strict=True)))
    signal += (X.grade == "x") + (X.sex == 1) * (1 + (X.age > 60)) - 4
    X.loc[rng.random(ROW_COUNT) < 0.1, ["age", "job"]] = np.nan
    y = signal + rng.logistic(size=ROW_COUNT)
    return X, pd.qcut(y, class_count, labels=False) if class_count else y


def learn_front(class_count, **options):
    data = make_dataset(*make_table(class_count), is_regression=not class_count)
    config = SearchConfig(positive=1 if class_count == 2 else None, **options)
    return learn_scorecard(data, config, None, 1, {"seed": 0}).front


@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_one_chain_per_column_in_conventional_card(class_count):
    front = learn_front(class_count, interactions=False, linear_terms=False)
    assert set(front[-1].columns) >= {"age", "job", "grade", "sex"}
    for scorecard in front:
        assert all(len(term.columns) == 1 and not term.linear_term for term in scorecard)
        assert len(group_rules(scorecard)) == len(scorecard.columns)


def test_linear_terms_without_interactions():
    scorecard = learn_front(0, interactions=False)[-1]
    assert any(term.linear_term for term in scorecard)
    assert all(len(term.columns) == 1 for term in scorecard)
    assert "sex = " in str(scorecard) or "sex is " in str(scorecard)


@pytest.mark.parametrize("class_count", [0, 2, 3])
@pytest.mark.parametrize("limit", [{}, {"max_conditions": 3}, {"max_rules": 2}])
def test_required_noise_columns(class_count, limit):
    front = learn_front(class_count, required_columns=("noise", "color"), **limit)
    assert 2 <= front[-1].size <= limit.get("max_conditions", 99)
    assert front[-1].n_rules <= limit.get("max_rules", 99)
    for scorecard in front:
        columns = {name for term in scorecard if term.points for name in term.columns}
        assert len(columns & {"noise", "color"}) == min(2, scorecard.size)


@pytest.mark.parametrize("direction", [-1, 1])
def test_required_column_under_monotonic_constraint(direction):
    scorecard = learn_front(2, required_columns=("sex",), directions={"sex": direction})[-1]
    X, _ = make_table(2)
    changes = scorecard.predict_proba(X.assign(sex=2)) - scorecard.predict_proba(X.assign(sex=1))
    assert (direction * changes[:, 1] > 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required_columns": ("constant",)}, "'constant', which is constant"),
        ({"required_columns": ("height",)}, "'height', which is not a column"),
        ({"required_columns": ("age", "job"), "max_conditions": 1}, "max_conditions=1"),
    ],
)
def test_unsatisfiable_required_columns(options, message):
    with pytest.raises(ValueError, match=message):
        learn_front(2, **options)


DATA = make_dataset(*make_table(3))
FIELDS = build_encoding(DATA, max_thresholds=5).fields


@given(st.integers(0, 10**6), st.sampled_from(FIELDS))
def test_partition_equivalence(seed, field):
    rng = np.random.default_rng(seed)
    terms = []
    for value_mask in rng.integers(1, field.full_mask, 4).tolist():
        conditions = tuple(field.decode_conditions(value_mask))
        low, high = sorted(rng.choice(np.arange(20.0, 80, 10), 2, replace=False).tolist())
        linear_term = LinearTerm("age", 1.0, low, high, origin=min(max(45.0, low), high))
        terms.append(Term(conditions, rng.normal(), output_index=int(rng.integers(3))))
        terms.append(Term((), rng.normal(), linear_term))
    original = Scorecard(tuple(terms), (0.0,) * 3, DATA.schema, (0, 1, 2))
    new_terms = partition_terms(terms, DATA)
    partitioned = Scorecard(tuple(new_terms), original.intercept, DATA.schema, original.classes)
    differences = original.sum_points(DATA.columns, ROW_COUNT)
    differences -= partitioned.sum_points(DATA.columns, ROW_COUNT)
    assert np.ptp(differences, axis=0).max() < 1e-6
    slopes = [term.linear_term for term in partitioned if term.linear_term]
    bounds = [bound for slope in slopes for bound in (slope.low, slope.high)]
    assert bounds == sorted(bounds)
    assert len(group_rules(partitioned)) == 1 + len(slopes)


@pytest.mark.parametrize("seed", range(2))
def test_noisy_xor_among_200_bits(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 2, (3000, 200))
    y_true = X[:, 17] ^ X[:, 140]
    y = y_true ^ (rng.random(3000) < 0.1)
    model = ScorecardClassifier(random_state=seed).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y_true[1000:]) > 0.99


@pytest.mark.parametrize("thread_count", [1, 2])
def test_interrupt_before_first_generation(monkeypatch, thread_count):
    add_candidates = TermSelector.add_candidates
    call_counts = iter(range(10**6))

    def interrupt_fourth_call(*arguments, **options):
        if next(call_counts) == 3:
            raise KeyboardInterrupt
        return add_candidates(*arguments, **options)

    monkeypatch.setattr(TermSelector, "add_candidates", interrupt_fourth_call)
    X, y = make_table(3)
    model = ScorecardClassifier(random_state=0, n_jobs=thread_count)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.score(X, y) > pd.Series(y).value_counts(normalize=True).max()


@pytest.mark.parametrize(("class_count", "feature_count"), [(4, 6), (8, 3), (8, 6)])
def test_many_classes_against_logistic_regression(class_count, feature_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, feature_count))
    logits = 2 * X @ rng.normal(size=(feature_count, class_count))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    expected = LogisticRegression().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    model = ScorecardClassifier(random_state=0).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > expected - 0.02


FIT_PROGRAM = """
import numpy as np
from evolvent.gabil import ScorecardClassifier

rng = np.random.default_rng(0)
X = rng.integers(0, 100, (400, 5))
signal = X[:, 0] + X[:, 1] * (X[:, 2] > 50) + abs(X[:, 3] - 40) + rng.integers(0, 40, 400)
models = [
    ScorecardClassifier(random_state=0).fit(X, signal * class_count // 250 % class_count)
    for class_count in (5, 7)
]
text = "".join(f"{model.rules_}\\n{model.history_.best.tolist()}" for model in models)
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="X86_V3 is a feature of x86-64")
def test_same_scorecard_without_avx2():
    namespace = {}
    exec(FIT_PROGRAM, namespace)
    environment = os.environ | {"NPY_DISABLE_CPU_FEATURES": "X86_V3"}
    command = [sys.executable, "-c", FIT_PROGRAM + "print(text, end='')"]
    assert subprocess.check_output(command, env=environment, text=True) == namespace["text"]
