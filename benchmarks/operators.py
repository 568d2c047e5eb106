"""Time every operator at a typical size, and with ten times the individuals or genes.

Run as ``python benchmarks/operators.py``. A growth factor of 10 means linear scaling.
"""

import time
from functools import partial
from operator import add, mul, neg

import numpy as np
import pandas as pd

from evolvent import ga, gp
from evolvent.ga.population import Population, State

POPULATION_SIZE = 500
LENGTH = 100
RNG = np.random.default_rng(0)

SPACES = {
    "bits": ga.Bits,
    "integers": partial(ga.Integers, 0, 99),
    "categories": partial(ga.Categories, "abcdefgh"),
    "reals": partial(ga.Reals, -5, 5),
    "Gray": lambda length: ga.Gray(ga.Reals(-5, 5, length // 10), bits=10),
    "permutations": ga.Permutations,
    "named items": lambda length: ga.Permutations([f"item {i}" for i in range(length)]),
    "trees": lambda length: gp.Trees(
        [add, mul, neg, "x", gp.Constants(0, 9)],
        max_size=length,
        method="full",
        initial_depth=(15, 15),
    ),
}
VARIATION = {
    "bits": [
        *(ga.OnePointCrossover(), ga.TwoPointCrossover(), ga.NPointCrossover(8)),
        *(ga.UniformCrossover(), ga.VotingCrossover(), ga.DiagonalCrossover()),
        *(ga.BitFlip(), ga.OneBitFlip()),
    ],
    "integers": [ga.DifferentialCrossover(), ga.RandomReset(), ga.Creep()],
    "reals": [
        *(ga.SingleArithmeticCrossover(), ga.SimpleArithmeticCrossover(), ga.DiscreteCrossover()),
        *(ga.WholeArithmeticCrossover(), ga.CenterOfMassCrossover(), ga.DifferentialCrossover()),
        *(ga.SimulatedBinaryCrossover(), ga.UniformMutation(), ga.Gaussian()),
        *(ga.PolynomialMutation(), ga.MultiscaleMutation()),
    ],
    "permutations": [
        *(ga.OrderCrossover(), ga.PartiallyMappedCrossover(), ga.CycleCrossover()),
        *(ga.EdgeCrossover(), ga.Swap(), ga.Insert(), ga.Inversion(), ga.Scramble()),
        ga.OneOf([ga.Swap(), ga.Inversion()]),
    ],
    "trees": [
        *(gp.SubtreeCrossover(), gp.SubtreeMutation(), gp.PointMutation()),
        *(gp.HoistMutation(), gp.ShrinkMutation()),
    ],
}
SELECTION = [
    *(ga.Roulette(), ga.StochasticUniversal(), ga.Tournament(), ga.LinearRanking()),
    *(ga.ExponentialRanking(), ga.Lexicase(), ga.EpsilonLexicase()),
]
SURVIVAL = [
    *(ga.Generational(), ga.ReplaceOldest(), ga.ReplaceRandom(), ga.ReplaceWorst()),
    *(ga.ReplaceParent(), ga.Truncation()),
]


def get_class_name(operator):
    return type(operator).__name__


def make_scored_population(space, count):
    return Population(space.sample(count, RNG), RNG.random(count), RNG.integers(9, size=count))


def iterate_variation_calls(count, length):
    for kind, make_space in SPACES.items():
        space = make_space(length)
        genomes = space.sample(count, RNG)
        yield f"sample, {kind}", partial(space.sample, count, RNG)
        yield f"decode, {kind}", partial(space.decode, genomes)
        yield f"encode, {kind}", partial(space.encode, space.decode(genomes))
        for operator in VARIATION.get(kind, []):
            inputs = genomes
            if isinstance(operator, ga.Crossover):
                parents, children = operator.family
                inputs = [space.sample(count // children, RNG) for _ in range(parents)]
            yield f"{get_class_name(operator)}, {kind}", partial(operator, inputs, space, RNG)


def iterate_selection_calls(count, length):
    """Yield a label and a call for each selection scheme. Lexicase has one case per gene."""
    space = ga.Bits(length)
    trees = SPACES["trees"](length)
    population = make_scored_population(space, count)
    pool = make_scored_population(space, 2 * count)
    state, tree_state = (
        State(individuals, individuals.best(), 0, 0, 0, 0, (0.0,))
        for individuals in (population, make_scored_population(trees, count))
    )
    cases = RNG.random((count, length))
    mating_arguments = ((count // 2, 2), space, RNG)
    for select in SELECTION:
        scores = cases if hasattr(select, "by_case") else population.scores
        yield get_class_name(select), partial(select, scores, count, RNG)
    yield "Tournament, no replacement", partial(ga.Tournament(5, False), cases[:, 0], count, RNG)
    for scale in ga.Windowing(), ga.SigmaScaling(), ga.Sharing(0.5):
        yield get_class_name(scale), partial(scale, state, space)
    yield "Parsimony", partial(gp.Parsimony(), tree_state, trees)
    yield (
        "RestrictedMating",
        partial(ga.RestrictedMating(), population, ga.Tournament(), *mating_arguments),
    )
    for select in ga.Tournament(), ga.Roulette(), ga.LinearRanking():
        yield (
            f"Grid, {get_class_name(select)}",
            partial(ga.Grid(count // 20, 20), population, select, *mating_arguments),
        )
    for survive in SURVIVAL:
        yield get_class_name(survive), partial(survive, pool, RNG.integers(count, size=count), RNG)
    yield "migration", partial(ga.Islands(4).migrate, [state] * 4)


def measure_milliseconds(call):
    """Return the minimum time of up to 20 calls, after a warm-up call."""
    call()
    times = []
    while len(times) < 20 and sum(times) < 0.02:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def measure_all(count, length):
    calls = (
        pair
        for source in (iterate_variation_calls, iterate_selection_calls)
        for pair in source(count, length)
    )
    return pd.Series({label: measure_milliseconds(call) for label, call in calls})


if __name__ == "__main__":
    baseline = measure_all(POPULATION_SIZE, LENGTH)
    table = pd.DataFrame(
        {
            "ms": baseline,
            "growth, 10x individuals": measure_all(10 * POPULATION_SIZE, LENGTH) / baseline,
            "growth, 10x genes": measure_all(POPULATION_SIZE, 10 * LENGTH) / baseline,
        }
    )
    print(table.sort_values("ms", ascending=False).to_string(float_format="{:.3g}".format))
