import random
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2_contingency

from evolvent import ga, problems


def test_mitchell_ga_exact_crossover_and_mutation_fractions():
    pair_counts = []

    def record_pair_count(parents, space, rng):
        pair_counts.append(len(parents[0]))
        return parents

    options = {"initial": np.zeros((50, 20)), "generations": 1, "crossover": record_pair_count}
    result = ga.mitchell_ga(sum, ga.Bits(20), None, p=50, r=0.4, m=0.1, **options)
    assert pair_counts == [10]
    assert sorted(result.fitnesses) == [0] * 45 + [1] * 5


def test_mitchell_ga_threshold():
    result = ga.mitchell_ga(problems.x_squared, ga.Bits(8), 255**2, 40, 0.6, 0.1, seed=0)
    assert (result.best.tolist(), result.stopped_by) == ([1] * 8, "target")


def test_simple_ga_proportionate_selection_and_full_replacement():
    options = {"initial": ["01", "11"] * 2000, "generations": 1, "seed": 0}
    copied = ga.simple_ga(sum, ga.Bits(2), pc=0, pm=0, **options)
    assert copied.population[:, 0].mean() == pytest.approx(2 / 3, abs=0.03)
    assert not ga.simple_ga(sum, ga.Bits(2), pc=0, pm=1, **options).population[:, 1].any()


def test_schema_order_and_defining_length():
    assert (ga.Schema("0*1**0*").order, ga.Schema("0*1**0*").defining_length) == (3, 5)
    assert (ga.Schema("***").order, ga.Schema("***").defining_length) == (0, 0)
    assert ga.Schema("***").matches([0, 1, 0])
    with pytest.raises(ValueError, match="0, 1 and"):
        ga.Schema("1#0")
    with pytest.raises(ValueError, match="5 bits"):
        ga.simple_ga(sum, ga.Bits(5), callback=ga.SchemaTracker("1*", 0.7, 0.1))


def test_goldberg_schema_example():
    tracker = ga.SchemaTracker(["1****", "*10**", "1***0"], pc=1, pm=0)
    options = {"initial": ["01101", "11000", "01000", "10011"], "population": 4, "generations": 1}
    ga.simple_ga(problems.x_squared, ga.Bits(5), 1, 0, callback=tracker, **options)
    first, second = (rows for _, rows in tracker.history.groupby("generation"))
    assert first["count"].tolist() == [2, 2, 1]
    assert first["fitness"].tolist() == [468.5, 320, 576]
    assert_allclose(second["bound"], [2 * 468.5 / 292.5, 2 * 320 / 292.5 * 0.75, 0])


def test_mean_schema_counts_above_bound():
    schemata = ["11**********", "1**********1", "***0*0******", "*1*1*1******"]
    tracker = ga.SchemaTracker(schemata, 0.7, 0.02)
    surpluses = []
    options = {"vectorized": True, "generations": 6, "callback": tracker}
    for seed in range(60):
        ga.simple_ga(problems.one_max, ga.Bits(12), 0.7, 0.02, seed=seed, **options)
        surpluses.append((tracker.history["count"] - tracker.history["bound"]).dropna())
    standard_errors = np.std(surpluses, axis=0) / 60**0.5
    assert (np.mean(surpluses, axis=0) > -2 * standard_errors).all()
    assert np.mean(surpluses) > 0


@pytest.mark.parametrize(("r", "m"), [(0.6, 0.05), (0.2, 0.5)])
def test_mitchell_ga_matches_manual_implementation(r, m):
    page = Path(__file__).parents[3] / "docs" / "textbook.md"
    namespace = {}
    exec(
        re.search(r"import random\n.*?(?=\n\ndef GA)", page.read_text("utf-8"), re.S)[0], namespace
    )
    parents = [[0, 0, 0, 1], [1, 1, 1, 0], [0, 1, 0, 0], [1, 0, 1, 1]] * 1000
    bit_values = [8, 4, 2, 1]

    def count_genomes(children):
        return np.bincount(np.dot(children, bit_values), minlength=16)

    random.seed(0)
    reference_counts = count_genomes(
        namespace["make_next_generation"](parents, np.dot(parents, bit_values).tolist(), r, m)
    )
    for rates, should_match in ((r, m), True), ((r + 0.2, m), False), ((r, m + 0.15), False):
        options = {"initial": parents, "generations": 1, "vectorized": True, "seed": 0}
        result = ga.mitchell_ga(lambda x: x @ bit_values, ga.Bits(4), None, 4000, *rates, **options)
        assert (
            chi2_contingency([reference_counts, count_genomes(result.population)]).pvalue > 0.01
        ) == should_match
