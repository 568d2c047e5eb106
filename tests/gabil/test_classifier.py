"""What the default learner finds, and how it behaves as a scikit-learn estimator."""

import itertools
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from evolvent import datasets
from evolvent.gabil import GabilClassifier

LOANS = datasets.loans()


def fit(X, y, **parameters):
    return GabilClassifier(**{"random_state": 0} | parameters).fit(X, y)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "concept",
    [
        datasets.play_tennis,
        datasets.tic_tac_toe,
        lambda: datasets.monks(1),
        lambda: datasets.multiplexer(3),
    ],
)
def test_small_exact_concepts(concept, seed):
    X, y = concept()
    assert fit(X, y, random_state=seed).score(X, y) == 1


def test_multiplexer_37():
    assert fit(*datasets.multiplexer(5, 10_000, 0)).score(*datasets.multiplexer(5, 5000, 1)) == 1


def test_parity_among_irrelevant_bits():
    model = fit(*datasets.parity(3, 30, 1000, 0))
    assert model.rules_.accuracy == 1
    assert len(model.rules_.columns) == 3


def test_planted_concept_in_large_table():
    X, y = datasets.planted(60_000, seed=0)
    assert fit(X, y).score(*datasets.planted(60_000, noise=0, seed=0)) > 0.999


def test_thread_count_leaves_rules():
    X, y = datasets.planted(3000, seed=1)
    alone, shared = fit(X, y), fit(X, y, n_jobs=2)
    assert alone.rules_ == shared.rules_
    assert alone.history_.equals(shared.history_)


@pytest.mark.parametrize("make", [GabilClassifier, GabilClassifier.textbook])
@pytest.mark.parametrize(
    ("rules", "conditions"), [(0, None), (2, None), (None, 0), (None, 4), (3, 7)]
)
def test_size_limits(make, rules, conditions):
    model = make(
        max_rules=rules, max_conditions=conditions, random_state=0, ga_options={"generations": 10}
    )
    fitted_rules = model.fit(*datasets.tic_tac_toe()).rules_
    assert rules is None or fitted_rules.n_rules <= rules
    assert conditions is None or fitted_rules.n_conditions <= conditions


def test_exact_concept_within_tight_limits():
    X, y = datasets.tic_tac_toe()
    assert fit(X, y, max_rules=8, max_conditions=24).score(X, y) == 1


def test_simplicity_shortens_rules():
    sizes = [fit(*LOANS, simplicity=s).rules_.n_conditions for s in (0.2, 1, 20)]
    assert sizes[0] > sizes[1] > sizes[2]


def test_front_trades_size_for_loss():
    model = fit(*LOANS)
    assert model.front_[0].n_conditions == 0 and model.front_[-1] is model.rules_
    for smaller, larger in itertools.pairwise(model.front_):
        assert smaller.n_conditions < larger.n_conditions
        assert smaller.training_scores["log_loss"] > larger.training_scores["log_loss"]
        picked = model.at_most(larger.n_conditions - 1)
        assert picked.score(*LOANS) == pytest.approx(smaller.accuracy)
    assert model.rules_ is model.front_[-1]


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_explicit_positive_rules(positive):
    model = fit(*LOANS, positive=positive)
    *labels, default = model.classes_[model.rules_.labels]
    assert set(labels) == {positive} and default != positive
    assert model.score(*LOANS) > fit(*LOANS).score(*LOANS) - 0.02


def test_initial_rules():
    X, y = datasets.parity(6, 40, 3000, 0)
    relevant = [name for name in X if name in solve_parity(X, y)]
    rules = [
        " AND ".join(f"{name} is {bit}" for name, bit in zip(relevant, bits, strict=True))
        for bits in X[relevant][y == y.max()].drop_duplicates().to_numpy()
    ]
    text = "\nELSE ".join(f"IF {rule} THEN {y.max()}" for rule in rules) + f"\nELSE {y.min()}"
    assert fit(X, y).score(X, y) < 0.9
    assert fit(X, y, initial_rules=text).score(X, y) == 1
    assert GabilClassifier.from_rules(text, X, y).rules_.accuracy == 1


def solve_parity(X, y):
    """Solve the parity by Gaussian elimination over GF(2)."""
    rows = np.column_stack([X.to_numpy(int), y.to_numpy(int)]) % 2
    for column in range(X.shape[1]):
        pivot = column + rows[column:, column].argmax()
        rows[[column, pivot]] = rows[[pivot, column]]
        others = (rows[:, column] == 1) & (np.arange(len(rows)) != column)
        rows[others] ^= rows[column]
    return set(X.columns[rows[: X.shape[1], -1] == 1])


def test_parallel_grid_search_and_pickle():
    pipeline = make_pipeline(FunctionTransformer(), GabilClassifier(random_state=0))
    grid = {"gabilclassifier__max_conditions": [0, 12]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2).fit(*LOANS)
    assert search.best_params_ == {"gabilclassifier__max_conditions": 12}
    assert (pickle.loads(pickle.dumps(search)).predict(LOANS[0]) == search.predict(LOANS[0])).all()


@pytest.mark.parametrize(
    "model",
    [
        GabilClassifier(class_weight={"no": 2}, random_state=3),
        GabilClassifier.textbook(generations=3),
    ],
)
def test_save_and_load(model, tmp_path):
    model.fit(*LOANS).save(tmp_path / "model.json")
    loaded = GabilClassifier.load(tmp_path / "model.json")
    assert loaded.get_params() == model.get_params()
    assert loaded.front_ == model.front_
    pd.testing.assert_frame_equal(loaded.explain(LOANS[0]), model.explain(LOANS[0]))


def test_interrupt_and_resume(tmp_path):
    def interrupt(result):
        if result.generations == 1:
            raise KeyboardInterrupt

    model = GabilClassifier(random_state=0, checkpoint=tmp_path / "run.npz")
    with pytest.raises(KeyboardInterrupt):
        model.set_params(ga_options={"callback": interrupt}).fit(*LOANS)
    assert model.rules_.n_conditions > 0
    resumed, unbroken = model.set_params(ga_options=None).fit(*LOANS), fit(*LOANS)
    assert resumed.history_.equals(unbroken.history_) and resumed.rules_ == unbroken.rules_
    with pytest.raises(ValueError, match="Cannot resume"):
        model.fit(LOANS[0][:500], LOANS[1][:500])


@pytest.mark.parametrize(
    "parameter",
    [
        {"effort": 0},
        {"simplicity": -1},
        {"max_rules": 1.5},
        {"positive": "maybe"},
        {"class_weight": {"No": 2}},
        {"algorithm": "textbook"},
    ],
)
def test_invalid_parameter_errors(parameter):
    with pytest.raises(ValueError, match=next(iter(parameter))):
        fit(*LOANS, **parameter)


def test_more_values_than_word_bits():
    X = np.random.default_rng(0).random((8000, 2))
    model = fit(X, np.sin(12 * X.sum(axis=1)) > 0, simplicity=0.3, effort=0.1)
    thresholds = {
        end for rule in model.rules_ for condition in rule.conditions for end in condition.ranges[0]
    }
    assert len(thresholds) > 2 * 62 and model.rules_.accuracy > 0.95
    codes = np.arange(4000) % 150
    for X, y in [(codes[:, None], codes // 2), (pd.DataFrame(codes, dtype="category"), codes % 2)]:
        assert fit(X, y, effort=0.1).score(X, y) == 1


def test_positive_with_initial_rules_and_limits():
    X = pd.DataFrame(np.random.default_rng(0).random((400, 3)), columns=list("abc"))
    y = ~((X["a"] <= 0.5) & (X["c"] <= 0.5)) & (X["b"] > 0.2)
    text = "IF a <= 0.5 AND c <= 0.5 THEN False ELSE IF b > 0.2 THEN True ELSE False"
    assert fit(X, y, positive=True, initial_rules=text).rules_.labels[:-1].all()
    y = (X["a"] > 0.6) | (X["c"] > 0.75)
    assert fit(X, y, positive=False, max_conditions=1).score(X, y) > 0.8


def test_searches_without_jit():
    program = """
from evolvent import datasets, gabil
X, y = (part[:100] for part in datasets.loans())
for make in gabil.GabilClassifier, gabil.ScorecardClassifier:
    assert make(effort=0.1, random_state=0).fit(X, y).score(X, y) > 0.9
"""
    plain = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    assert subprocess.run([sys.executable, "-c", program], env=plain).returncode == 0
