"""The cost of a rule list against a reference implementation, and its local search."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from evolvent.datasets.construction import make_dataset
from evolvent.ga import Ragged
from evolvent.gabil import RuleSets
from evolvent.gabil.genome.discretise import build_encoding
from evolvent.gabil.search.coverage import build_bitsets, encode_rows, sample_rows
from evolvent.gabil.search.fitting import attach_statistics, make_rule_set
from evolvent.gabil.search.lists.searcher import ListSearcher
from evolvent.gabil.settings import SearchConfig


def make_problem(seed, row_count, weights=(1,), class_count=3):
    """Return noisy data, its searcher, four random genomes and a generator."""
    rng = np.random.default_rng(seed)
    a = rng.choice(["x", "y", "z", None], row_count)
    b, c = rng.random((2, row_count))
    y = ((b > 0.5) + (a == "x") * (rng.random(row_count) < 0.9).astype(int)) % class_count
    X = pd.DataFrame({"a": a, "b": b, "c": c})
    data = make_dataset(X, y, rng.choice(weights, row_count))
    encoding = build_encoding(data, 6)
    config = SearchConfig(positive=1 if len(data.classes) == 2 else None)
    searcher = ListSearcher.from_rows(encoding, encode_rows(data, encoding), config, data)
    return data, searcher, RuleSets(encoding).sample(4, rng), rng


def compute_prequential_code_length(labels, prior):
    """Return the total log loss of predicting each label from those before it."""
    counts = list(prior)
    code_length = 0.0
    for label in labels:
        code_length -= math.log(counts[label] / sum(counts))
        counts[label] += 1
    return code_length


def compute_reference_cost(model, data, searcher):
    objective = searcher.objective[0]
    rule_indices = model.compute_rule_indices(data.columns, len(data))
    names = [field.name for field in searcher.encoding.fields]
    penalties = dict(zip(names, searcher.fields["penalty"], strict=True))
    cost = 0
    errors = 0
    discount = 0
    for index, rule in enumerate(model.rules):
        labels = data.labels[rule_indices == index]
        later_labels = data.labels[rule_indices > index]
        penalty = sum(each.size * penalties[each.column] for each in rule.conditions)
        code_length = compute_prequential_code_length(labels, searcher.prior)
        cost += penalty + objective["label_code_weight"] * code_length
        errors += len(labels) - np.bincount(labels, minlength=1).max()
        if not len(later_labels):
            continue
        if rule.label == model.rules[-1].label == objective["majority_class"]:
            breadth = min(len(labels) / objective["full_tier_weight"], 1)
            discount += objective["tier_discount"] * breadth * penalty / rule.size
        if len(data.classes) == 2 and labels.mean() < later_labels.mean():
            cost += objective["low_risk_penalty"]
    error_rate = (errors + 0.5) / (len(data) + 1)
    error_code = -errors * math.log(error_rate / (len(data.classes) - 1))
    error_code -= (len(data) - errors) * math.log(1 - error_rate)
    cost += objective["error_code_weight"] * error_code
    cost += objective["exactness_weight"] * math.log(1 + errors)
    minority_count = np.bincount(data.labels).min()
    return cost - discount * min(2 * errors / max(minority_count, 1e-9), 1)


@given(st.integers(0, 10**6), st.sampled_from([2, 3]))
def test_cost_matches_reference_description_length(seed, class_count):
    data, searcher, genomes, rng = make_problem(seed, 150, class_count=class_count)
    for genome in searcher.scale_penalties(0.1).run_local_search(genomes, 2, rng):
        words, rules = searcher.scale_penalties(0.01).prune(genome)
        expected = compute_reference_cost(make_rule_set(rules, data), data, searcher)
        assert searcher.compute_costs(Ragged.from_arrays([words]))[0] == pytest.approx(expected)


@given(st.integers(0, 10**6), st.integers(2, 300))
@example(512, 20)
def test_local_search_monotonic_cost_and_correct_counts(seed, row_count):
    data, searcher, genomes, rng = make_problem(seed, row_count, (1, 1, 2.5))
    improved = searcher.run_local_search(genomes, 2, rng)
    children = searcher.recombine(improved, genomes, rng)
    assert (searcher.compute_costs(improved) <= searcher.compute_costs(genomes) + 1e-6).all()
    assert (searcher.compute_costs(children) <= searcher.compute_costs(improved) + 1e-6).all()
    for words in [*genomes, *children]:
        pruned = searcher.prune(words)
        model = make_rule_set(pruned.rules, data)
        expected_counts = attach_statistics(model, data, None).counts
        assert model.counts * data.observation_weight == pytest.approx(expected_counts)
        pruned_cost, cost = searcher.compute_costs(Ragged.from_arrays([pruned.words, words]))
        assert pruned_cost <= cost + 1e-6


@pytest.mark.parametrize("total_weight", [300, 30_000])
def test_sample_preserves_weighted_class_fractions(total_weight):
    labels = np.repeat([0, 1], [100, 4900])
    weights = np.where(labels == 0, 0.9 / 100, 0.1 / 4900) * total_weight
    rows = build_bitsets(np.zeros((5000, 1), np.uint8), labels, weights, np.array([0, 1]), 2)
    sample = sample_rows(rows, 1000).row_info
    expected = np.array([0.9, 0.1]) * min(total_weight, 1000)
    assert np.bincount(sample["label"], sample["weight"]) == pytest.approx(expected)
