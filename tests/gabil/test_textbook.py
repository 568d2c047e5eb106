"""The published GABIL: its fitness, its fits and batch-incremental learning."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolvent import datasets
from evolvent.datasets.construction import make_dataset
from evolvent.gabil import GabilClassifier, Textbook, batch_incremental
from evolvent.gabil.textbook import SquaredAccuracy


@given(st.integers(0, 10**6), st.integers(1, 200), st.integers(2, 5))
def test_squared_accuracy_matches_row_by_row_reference(seed, row_count, class_count):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.choice(["x", "y", None], row_count), "b": rng.random(row_count)})
    y = rng.integers(class_count, size=row_count)
    weights = rng.integers(1, 4, row_count)
    data = make_dataset(X, y, weights)
    space = Textbook().build_space(data)
    hypotheses = space.decode(space.sample(5, rng))
    fitness = SquaredAccuracy.from_dataset(data, space.encoding)
    for hypothesis, score in zip(hypotheses, fitness(hypotheses), strict=True):
        rules = hypothesis.to_rules(data.classes[fitness.default])
        y_pred = data.classes[rules.labels[rules.compute_rule_indices(data.columns, row_count)]]
        assert score == pytest.approx(np.average(y_pred == y, weights=weights) ** 2)


@pytest.mark.parametrize(
    "settings", [{}, {"adaptive": True}, {"add_alternative": 0, "drop_condition": 0}]
)
def test_play_tennis_exact_fit(settings):
    X, y = datasets.play_tennis()
    model = GabilClassifier.textbook(random_state=0, **settings).fit(X, y)
    assert model.score(X, y) == 1
    assert model.history_["best"].iloc[-1] == 1


def test_pruning_preserves_training_predictions():
    X, y = datasets.monks(2)
    model = GabilClassifier.textbook(random_state=1, generations=20).fit(X, y)
    assert model.score(X, y) ** 2 == pytest.approx(model.history_["best_ever"].iloc[-1])
    unpruned = model.hypothesis_.to_rules(y.mode()[0])
    assert (model.classes_[unpruned.labels[unpruned.apply(X)]] == model.predict(X)).all()


def test_batch_incremental_evolution_only_after_errors():
    X, y = datasets.ndmc(2, 1)
    order = np.random.default_rng(0).permutation(len(X))[:120]
    run = batch_incremental(X.iloc[order], y.iloc[order], seed=0)
    history = run.history
    assert (history["right"] == (history["prediction"] == y.iloc[order[1:]].to_numpy())).all()
    assert not history["generations"][history["right"]].any()
    assert history["right"].tail(40).mean() >= 0.95
    assert run.rules.accuracy == 1
