"""Noise-free concepts are learned exactly, at about their true size."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolvent.datasets.construction import make_dataset
from evolvent.gabil import GabilClassifier
from evolvent.gabil.search.lists.determinism import estimate_determinism


def make_skewed_table(rng, row_count):
    """Return five categorical features of 2 to 5 values, with geometric frequencies."""
    columns = {}
    for name in "abcde":
        frequencies = rng.uniform(0.15, 0.6) ** np.arange(rng.integers(2, 6))
        values = list("vwxyz"[: len(frequencies)])
        columns[name] = rng.choice(values, row_count, p=frequencies / frequencies.sum())
    return pd.DataFrame(columns)


def make_concept(rng, X, min_support):
    """Return the labels and the size of a random disjunction of up to three conjunctions.

    Each is built from a uniformly drawn feature vector that occurs at least `min_support` times,
    so it is often rare.
    """
    counts = X.value_counts()
    vectors = counts[counts >= min_support].index.to_frame(index=False)
    y = np.zeros(len(X), bool)
    size = 0
    for _ in range(rng.integers(1, 4)):
        vector = vectors.iloc[rng.integers(len(vectors))]
        names = rng.choice(X.columns, rng.integers(1, 4), replace=False)
        y |= (X[names] == vector[names]).all(axis=1).to_numpy()
        size += len(names)
    return y, size


def assert_concept_learned(seed, row_count):
    rng = np.random.default_rng(seed)
    X = make_skewed_table(rng, row_count)
    y, size = make_concept(rng, X, min_support=2)
    if min(y.sum(), (~y).sum()) < 4:
        return  # So few rows of a class cannot be told from noise.
    model = GabilClassifier(random_state=0).fit(X, y)
    assert model.rules_.accuracy == 1
    assert model.rules_.n_conditions <= size + 1


@settings(max_examples=40, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([40, 100, 400, 2000]))
def test_random_concept_exact_fit(seed, row_count):
    assert_concept_learned(seed, row_count)


@pytest.mark.parametrize("row_count", [20_000, 200_000])
def test_random_concept_exact_fit_large_table(row_count):
    assert_concept_learned(0, row_count)


@pytest.mark.parametrize(("repeat_count", "rare_count"), [(10, 1), (100, 2), (6000, 3)])
def test_rule_with_few_rows(repeat_count, rare_count):
    vectors = pd.MultiIndex.from_product([["no", "yes"]] * 5, names=list("abcde")).to_frame()
    is_rare = (vectors == ["no", "yes", "yes", "yes", "yes"]).all(axis=1)
    rows = np.repeat(np.arange(32), np.where(is_rare, rare_count, repeat_count))
    X = vectors.iloc[rows].reset_index(drop=True)
    y = (X["a"] == "yes") | is_rare.to_numpy()[rows]
    model = GabilClassifier(random_state=0).fit(X, y)
    assert model.rules_.accuracy == 1
    assert model.rules_.n_conditions == 5


def test_determinism_decreases_with_label_noise():
    rng = np.random.default_rng(0)
    X = make_skewed_table(rng, 5000)
    y = (X["a"] == "v").to_numpy()
    estimates = [
        estimate_determinism(make_dataset(X, y ^ (np.arange(len(y)) < flipped_count)))
        for flipped_count in (0, 1, 5, 50)
    ]
    assert estimates == sorted(estimates, reverse=True)
    assert estimates[0] > 0.8
    assert estimates[-1] < 0.01


@pytest.mark.parametrize("kind", ["number", "category"])
def test_400_classes_on_one_feature(kind):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(400), rng.integers(5, 10, 400))
    x = y + rng.random(len(y)) if kind == "number" else [f"c{label}" for label in y]
    X = pd.DataFrame({"x": x, "noise": rng.random(len(y))}).sample(frac=1, random_state=0)
    model = GabilClassifier(effort=0.1, random_state=0, ga_options={"generations": 1})
    model.fit(X, y[X.index])
    assert model.rules_.accuracy == 1
    assert model.rules_.n_conditions == 399


@pytest.mark.parametrize(
    ("concept", "expected_labels"),
    [
        ("a | b", [True, True, False]),
        ("a | (b & c)", [True, True, False]),
        ("~(a & b) & ~(c & d & e)", [False, False, True]),
        ("~(a & b & c) & ~(d & e & f) & ~(a & d & g)", [False, False, False, True]),
    ],
)
def test_rule_orientation_with_positive_majority(concept, expected_labels):
    X = pd.DataFrame(np.random.default_rng(0).random((1000, 7)) < 0.5, columns=list("abcdefg"))
    y = X.eval(concept)
    assert y.mean() > 0.5
    rules = GabilClassifier(random_state=0).fit(X, y).rules_
    assert rules.accuracy == 1
    assert [rules.classes[label] for label in rules.labels] == expected_labels
    assert rules.classes[rules.positive] is True
