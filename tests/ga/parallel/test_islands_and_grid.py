from dataclasses import replace

import numpy as np
import pytest
from searches import SEARCHES, run_search

from evolvent import ga
from evolvent.ga.population import Population, State
from evolvent.problems import trap

MODELS_AND_FRONTS = "front", "gaussian", "linkage"


def make_population(scores):
    scores = np.array(scores, float)
    return Population(scores[:, None].copy(), scores, np.zeros(len(scores), np.int64))


def migrate_scores(islands, *scores):
    populations = map(make_population, scores)
    states = [State(each, each.best(), 1, 0, 0, i) for i, each in enumerate(populations)]
    return [state.population.genomes[:, 0].tolist() for state in islands.migrate(states)]


def test_migrants_replace_worst():
    scores = [1, 4, 3, 2], [13, 11, 12, 14], [24, 23, 22, 21]
    ring = ga.Islands(3, migrants=1)
    assert migrate_scores(ring, *scores) == [[24, 4, 3, 2], [13, 4, 12, 14], [24, 23, 22, 14]]
    full = replace(ring, topology="full")
    assert migrate_scores(full, *scores) == [[24, 4, 3, 14], [13, 24, 4, 14], [24, 23, 4, 14]]
    assert migrate_scores(replace(ring, migrants=0), *scores) == list(scores)
    assert migrate_scores(replace(ring, migrants=9), *scores)[0] == [24, 4, 3, 23]


def test_migration_interval():
    def count_immigrant_genes(generations):
        result = ga.maximize(
            sum,
            ga.Integers(0, 1, 1),
            initial=[[0], [1]] * 4,
            population=8,
            islands=ga.Islands(2, interval=5),
            crossover=None,
            mutate=None,
            survive=ga.ReplaceParent(),
            generations=generations,
        )
        return result.population[:4].sum()

    assert (count_immigrant_genes(5), count_immigrant_genes(6)) == (0, 2)


@pytest.mark.parametrize("layout", ["islands", "grid"])
@pytest.mark.parametrize("search", [name for name in SEARCHES if name not in MODELS_AND_FRONTS])
def test_improvement_and_size_in_every_space(search, layout):
    result = run_search(search, layout, generations=20)
    assert len(result.population) == {"islands": 31, "grid": 20}[layout]
    assert result.fitness > result.history.best[0]


def test_toroidal_neighbours():
    assert sorted(ga.Grid(3, 4).neighbours[0]) == [1, 3, 4, 8]
    assert sorted(ga.Grid(3, 4, "moore").neighbours[0]) == [1, 3, 4, 5, 7, 8, 9, 11]


@pytest.mark.parametrize(
    ("select", "probabilities"),
    [(ga.Tournament(2), np.array([1, 3, 5, 7]) / 16), (ga.Roulette(), np.array([1, 3, 4, 8]) / 16)],
)
def test_selection_among_neighbours(select, probabilities):
    grid = ga.Grid(3, 4)
    population = make_population(range(12))
    rng = np.random.default_rng(0)
    matings = np.array([grid(population, select, (6, 5), None, rng) for _ in range(300)])
    assert (matings[:, :, 0] == np.arange(12)).all()
    frequencies = np.bincount(matings[:, 0, 1:].ravel())[[1, 3, 4, 8]] / 1200
    assert frequencies == pytest.approx(probabilities, abs=0.04)


@pytest.mark.parametrize("others", [{}, {"survive": ga.Generational()}, {"crossover": None}])
def test_gene_spread_rate(others):
    def cross_by_maximum(parents, space, rng):
        return [np.maximum(*parents), parents[1]]

    initial = [[cell == 60] for cell in range(121)]
    options = {"crossover": cross_by_maximum, "mutate": None, "generations": 4, "seed": 0} | others
    result = ga.maximize(sum, ga.Bits(1), grid=11, initial=initial, **options)
    distances = np.abs(np.argwhere(result.population.reshape(11, 11)) - 5).sum(axis=1)
    assert len(distances) > 4 and distances.max() <= 4


def test_monotonic_cell_fitness():
    results = []
    ga.minimize(sum, ga.Bits(40), grid=(3, 5), generations=15, callback=results.append, seed=0)
    assert (np.diff([result.fitnesses for result in results], axis=0) <= 0).all()
    *panels, _ = ga.Grid(3, 5).plot(results, panels=4).axes
    assert [panel.get_title()[11:] for panel in panels] == ["0", "5", "10", "15"]
    assert panels[-1].images[0].get_array().ravel().tolist() == results[-1].fitnesses.tolist()


@pytest.mark.parametrize("grid", [1, (1, 7), (2, 3)])
def test_tiny_grids_on_islands(grid):
    result = ga.maximize(sum, ga.Bits(9), grid=grid, islands=2, generations=25, seed=0)
    assert len(result.population) == 2 * np.prod(grid)


@pytest.mark.parametrize(
    "options",
    [{"grid": 0}, {"grid": (2, 2, 2)}, {"population": 10}, {"offspring": 2}, {"islands": 0}],
)
def test_invalid_grid_options(options):
    with pytest.raises(ValueError):
        ga.maximize(sum, ga.Bits(9), **{"grid": 3} | options)


def test_diversity_on_trap_function():
    def measure_diversity(**layout):
        options = {"vectorized": True, "population": 256, "generations": 60} | layout
        runs = [ga.maximize(trap, ga.Bits(40), seed=seed, **options) for seed in range(3)]
        return np.mean([result.history.diversity[-10:].mean() for result in runs])

    assert min(measure_diversity(islands=8), measure_diversity(grid=16)) > 1.3 * measure_diversity()


def test_migration_resets_survival_scores():
    """Otherwise an immigrant would be selected by the rank of the individual that it replaced."""
    states = run_search("front", "islands", generations=1).states
    assert all(state.survival_scores is not None for state in states)
    assert all(state.survival_scores is None for state in ga.Islands(3).migrate(states))
