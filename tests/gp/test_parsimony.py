from operator import add, mul, neg, sub

import numpy as np
import pytest

from evolvent import ga, gp
from evolvent.ga.population import Population, State

XS = np.linspace(-1, 1, 10)


def apply_parsimony(parsimony, scores, sizes):
    trees = gp.Trees([neg, "x"])
    genomes = trees.encode("(neg " * (size - 1) + "x" + ")" * (size - 1) for size in sizes)
    population = Population(genomes, np.array(scores, float), np.zeros(len(sizes), int))
    return parsimony(State(population, population, 0, 0, 0, 0), trees)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("best_score", [0, 5, -5])
def test_rank_penalty_at_any_fitness_scale(scale, best_score):
    scores = scale * (best_score - np.array([0, 0, 1, np.inf]))
    sizes = [12, 11, 1, 1]
    assert np.argsort(-apply_parsimony(gp.Parsimony(0), scores, sizes)).tolist() == [1, 0, 2, 3]
    assert np.argsort(-apply_parsimony(gp.Parsimony(0.1), scores, sizes)).tolist() == [2, 1, 0, 3]


def test_cost_per_node():
    assert apply_parsimony(gp.Parsimony(cost=0.5), [3, 3], [2, 4]).tolist() == [2, 1]


def test_invalid_penalty_and_space_rejection():
    with pytest.raises(ValueError, match="places must be"):
        gp.Parsimony(-1)
    with pytest.raises(ValueError, match="works on trees"):
        ga.maximize(sum, ga.Bits(5), scale=gp.Parsimony())


def test_default_search_finds_short_exact_program():
    def compute_error(program):
        return np.abs(program(XS) - XS**3 - XS).sum().round(9)

    result = ga.minimize(compute_error, gp.Trees([add, sub, mul, "x"]), generations=20, seed=0)
    assert (result.fitness, len(result.best)) == (0, 7)
    assert result.population.sizes.mean() < 15
