"""Exact depths, sizes and rates of initialization, mutation and encoding."""

from operator import add, neg

import numpy as np
import pytest

from evolvent import gp


def apply_mutation(mutation, trees, text, count=400):
    return trees.decode(mutation(trees.encode([text] * count), trees, np.random.default_rng(0)))


def sample_programs(trees, count=50):
    return trees.decode(trees.sample(count, np.random.default_rng(0)))


@pytest.mark.parametrize(("name", "limit"), [("max_depth", 2), ("max_size", 3)])
def test_encode_limit_boundary(name, limit):
    programs = [gp.Trees([neg, "x"]).parse("(neg (neg x))")]
    assert len(gp.Trees([neg, "x"], **{name: limit}).encode(programs)) == 1
    with pytest.raises(ValueError, match=f"exceeds {name}={limit - 1}"):
        gp.Trees([neg, "x"], **{name: limit - 1}).encode(programs)


def test_full_initialization_reaches_size_limit():
    trees = gp.Trees([add, "x"], method="full", initial_depth=(4, 4), max_size=9)
    assert set(sample_programs(trees).sizes) == {9}


def test_initial_depth_applies_to_each_adf_branch():
    trees = gp.Trees([neg, "x", gp.ADF("F", 1)], method="full", initial_depth=(2, 2))
    for program in sample_programs(trees):
        assert str(program.subtree(2)) == "(neg (neg ARG0))"
        assert program.subtree(6).depth == 2


def test_subtree_mutation_depth():
    offspring = apply_mutation(gp.SubtreeMutation(depth=2), gp.Trees([add, "x"]), "x")
    assert {program.depth for program in offspring} == {0, 1, 2}


def test_point_mutation_resamples_constants():
    offspring = apply_mutation(gp.PointMutation(), gp.Trees([gp.Constants(1.0, 2.0)]), "1.5")
    values = {program() for program in offspring}
    assert len(values) == len(offspring)
    assert 1 <= min(values) < max(values) <= 2


@pytest.mark.parametrize("mutation_class", [gp.PointMutation, gp.HoistMutation, gp.ShrinkMutation])
def test_mutation_rate(mutation_class):
    trees = gp.Trees([neg, abs, "x", "y"])
    offspring = apply_mutation(mutation_class(0.25), trees, "(neg x)", count=1000)
    changed = [str(program) != "(neg x)" for program in offspring]
    assert np.mean(changed) == pytest.approx(0.25, abs=0.05)
