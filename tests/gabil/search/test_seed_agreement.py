"""The beam search, and its result against an evolved list: seeds agree on noisy labels."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from evolvent.datasets.construction import make_dataset
from evolvent.ga import Ragged
from evolvent.gabil import GabilClassifier
from evolvent.gabil.genome.discretise import build_encoding
from evolvent.gabil.search.coverage import encode_rows
from evolvent.gabil.search.lists import learner
from evolvent.gabil.search.lists.beam_search import run_beam_search
from evolvent.gabil.search.lists.searcher import ListSearcher
from evolvent.gabil.search.lists.selection import select_list
from evolvent.gabil.settings import SearchConfig


def make_additive_table(seed, row_count=800):
    """Return a table with six equal risk factors, which many different lists fit about as well."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 6)), columns=list("abcdef"))
    return X, rng.random(row_count) < expit(0.6 * X.sum(axis=1) - 1)


def make_searcher(X, y):
    data = make_dataset(X, y)
    encoding = build_encoding(data, 12)
    rows = encode_rows(data, encoding)
    return ListSearcher.from_rows(encoding, rows, SearchConfig(positive=1), data)


def search_from_empty_list(searcher):
    no_rules = np.empty((0, len(searcher.encoding.full_masks)), np.uint64)
    return run_beam_search(searcher, no_rules, 3)


def measure_disagreement():
    """Return the mean fraction of new rows on which the lists of two seeds differ."""
    X_test, _ = make_additive_table(100)
    fractions = []
    for table_seed in range(5):
        X, y = make_additive_table(table_seed)
        models = (GabilClassifier(random_state=seed).fit(X, y) for seed in range(3))
        predictions = [model.predict(X_test) for model in models]
        fractions += [np.mean(first != second) for first, second in combinations(predictions, 2)]
    return np.mean(fractions)


def test_seed_disagreement_against_evolution_alone(monkeypatch):
    disagreement = measure_disagreement()
    monkeypatch.setattr(learner, "run_beam_search", lambda *arguments: ())
    assert disagreement < measure_disagreement() / 2


def test_beam_order_and_independence_of_row_order():
    X, y = make_additive_table(0)
    searcher = make_searcher(X, y)
    beam = search_from_empty_list(searcher)
    reversed_beam = search_from_empty_list(make_searcher(X[::-1], y[::-1]))
    assert len(beam) == 3
    assert (np.diff(searcher.compute_costs(beam)) > 0).all()
    assert np.array_equal(beam.data, reversed_beam.data)


def test_beam_search_on_planted_concept():
    X = pd.DataFrame(np.random.default_rng(0).random((500, 8)) < 0.5, columns=list("abcdefgh"))
    searcher = make_searcher(X, X.eval("(a & b) | (c & ~d & e)"))
    best = searcher.prune(search_from_empty_list(searcher)[:1].data)
    assert best.is_exact
    assert best.size == 5


@pytest.mark.parametrize(
    ("positive_counts", "expected"),
    [
        # The positives of 200 rows with neither feature, only `a`, only `b`, and both.
        ([20, 100, 102, 180], "a"),  # A gain of 2 nats, with a standard error of 18.
        ([20, 70, 130, 180], "b"),
        ([0, 0, 200, 200], "b"),
    ],
)
def test_selection_by_standard_error(positive_counts, expected):
    cells = np.repeat(np.arange(4), 200)
    X = pd.DataFrame({"a": np.where(cells & 1, "y", "n"), "b": np.where(cells & 2, "y", "n")})
    y = np.concatenate([np.arange(200) < count for count in positive_counts])
    searcher = make_searcher(X, y)
    lists = {name: searcher.encoding.from_text(f"IF {name} is y THEN True").words for name in "ab"}
    cost_a, cost_b = searcher.compute_costs(Ragged.from_arrays(lists.values()))
    assert cost_b < cost_a
    assert select_list(searcher, lists["a"], lists["b"]) is lists[expected]
