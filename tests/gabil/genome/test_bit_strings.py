"""GABIL's encoding and operators, against Mitchell's examples and a string-based reference."""

import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from evolvent import ga, gabil
from evolvent.gabil import Encoding, RuleSets

TENNIS = Encoding.of(
    {"Outlook": ["Sunny", "Overcast", "Rain"], "Wind": ["Strong", "Weak"]}, ["No", "Yes"]
)
PAIRS = Encoding.of({"a1": "TF", "a2": "TF"}, "FT")
H1 = "10 01 1 11 10 0"
H2 = "01 11 0 10 01 0"


def format_bits(hypothesis):
    return str(hypothesis).replace(" ", "")


def count_mutants(operator, space, bits, count=2000):
    genomes = operator(space.encode([bits] * count), space, np.random.default_rng(0))
    return Counter(map(str, space.decode(genomes)))


def test_rule_encoding_round_trip():
    text = "IF Outlook in {Overcast, Rain} AND Wind is Strong THEN Yes"
    assert str(TENNIS.from_text(text)) == "011 10 1"
    assert str(TENNIS.from_text("IF Wind is Strong THEN No")) == "111 10 0"
    days = pd.DataFrame(
        {"Outlook": ["Sunny", "Rain", "Rain"], "Wind": ["Strong", "Strong", "Weak"]}
    )
    assert TENNIS.from_bits("011 10 1").to_rules("No").apply(days).tolist() == [1, 0, 1]


@given(st.lists(st.text("01", min_size=7, max_size=7), min_size=1, max_size=4))
def test_decoding_of_arbitrary_bit_strings(rules):
    encoding = Encoding.of({"a": "xyz", "b": "uv"}, "PQR")
    hypothesis = encoding.from_bits(" ".join(rules))
    assert format_bits(hypothesis) == "".join(rules)
    decoded = hypothesis.to_rules("P")
    for i, a in enumerate("xyz"):
        for j, b in enumerate("uv"):
            matching_labels = [
                int(rule[:4:-1], 2) % 3 for rule in rules if rule[i] == rule[3 + j] == "1"
            ]
            rule_indices = decoded.apply(pd.DataFrame({"a": [a], "b": [b]}))
            assert decoded.labels[rule_indices[0]] == [*matching_labels, 0][0]


@pytest.mark.parametrize("bits", ["", "011 10", "011 12 1"])
def test_malformed_bits_error(bits):
    with pytest.raises(ValueError, match="6 bits each"):
        TENNIS.from_bits(bits)


def test_mitchell_crossover_example():
    first = PAIRS.from_bits(H1)
    second = PAIRS.from_bits(H2)
    assert gabil.aligned_cuts((1, 8), second) == [(1, 3), (1, 8), (6, 8)]
    children = gabil.cross(first, second, (1, 8), (1, 3))
    assert list(map(str, children)) == ["11 10 0", "00 01 1 11 11 0 10 01 0"]
    with pytest.raises(ValueError, match="can only be cut at"):
        gabil.cross(first, second, (1, 8), (2, 3))


def test_crossover_distribution():
    first = H1.replace(" ", "")
    second = "011101001000111"
    expected = Counter()
    for i in range(10):
        for j in range(10):
            a, b = sorted((i, j))
            cuts = gabil.aligned_cuts((a, b), PAIRS.from_bits(second))
            for c, d in cuts:
                pair = first[:a] + second[c:d] + first[b:], second[:c] + first[a:b] + second[d:]
                expected[pair] += 200 / len(cuts)
    space = RuleSets(PAIRS)
    parents = [space.encode([first]), space.encode([second])]
    parents = [genomes[np.zeros(20_000, int)] for genomes in parents]
    children = gabil.AlignedCrossover()(parents, space, np.random.default_rng(0))
    observed = Counter(
        zip(*(map(format_bits, space.decode(batch)) for batch in children), strict=True)
    )
    assert set(observed) == set(expected)
    assert chisquare([observed[pair] for pair in expected], list(expected.values())).pvalue > 0.001

    page = Path(__file__).parents[3] / "docs" / "gabil.md"
    namespace = {}
    exec(re.search(r"import random\n.*?(?=```)", page.read_text("utf-8"), re.S)[0], namespace)
    random.seed(0)
    documented = Counter(namespace["crossover"](first, second, 5) for _ in range(20_000))
    assert (
        chisquare([documented[pair] for pair in expected], list(expected.values())).pvalue > 0.001
    )


@given(st.integers(0, 10**6))
def test_operators_valid_children_and_unmodified_parents(seed):
    rng = np.random.default_rng(seed)
    values = {"wide": [f"v{i}" for i in range(62)], "b": "xy"}
    space = RuleSets(Encoding.of(values, "PQR", permissions=True), max_rules=4)
    parents = space.sample(9, rng), space.sample(9, rng)
    before = [list(map(str, space.decode(genomes))) for genomes in parents]
    for parent_bits, children in zip(
        before, gabil.AlignedCrossover()(parents, space, rng), strict=True
    ):
        assert [str(child)[-2:] for child in space.decode(children)] == [
            bits[-2:] for bits in parent_bits
        ]
        for mutation in (gabil.PointMutation(0.2), gabil.AddAlternative(1), gabil.DropCondition(1)):
            assert len(space.encode(space.decode(mutation(children, space, rng)))) == 9
    assert before == [list(map(str, space.decode(genomes))) for genomes in parents]


def test_add_alternative_single_bit():
    observed = count_mutants(gabil.AddAlternative(0.5), RuleSets(TENNIS), "100 10 0")
    assert set(observed) == {"100 10 0", "110 10 0", "101 10 0", "100 11 0"}
    assert observed["100 10 0"] == pytest.approx(1000, abs=80)


def test_drop_condition_full_mask():
    observed = count_mutants(gabil.DropCondition(), RuleSets(TENNIS), "100 10 0")
    assert set(observed) == {"100 10 0", "111 10 0", "100 11 0"}
    assert observed["100 10 0"] == pytest.approx(800, abs=80)


@pytest.mark.parametrize("permitted", ["00", "10", "01", "11"])
def test_permission_bits(permitted):
    space = RuleSets(Encoding.of({"a": "xyz"}, "FT", permissions=True))
    bits = f"100 1 {permitted}"
    for operator, bit in zip(
        (gabil.AddAlternative(1), gabil.DropCondition(1)), permitted, strict=True
    ):
        assert (bits not in count_mutants(operator, space, bits, 20)) == (bit == "1")


def test_point_mutation_uniformity():
    space = RuleSets(Encoding.of({"a": "xyz"}, "FT", permissions=True))
    observed = count_mutants(gabil.PointMutation(0.25), space, "000 0 000 0 00")
    ones = sum(count * np.array(list(format_bits(bits)), int) for bits, count in observed.items())
    assert ones == pytest.approx([500] * 10, abs=70)


def test_rule_sets_space_with_custom_fitness():
    result = ga.maximize(lambda h: -abs(len(h) - 7), RuleSets(TENNIS), target=0, seed=0)
    assert len(result.best) == 7
