"""The searches whose checkpoints are released fixtures.

Checkpoints store the qualified names of functions that are passed as primitives or operators, so
those functions cannot be renamed.
"""

from functools import partial
from operator import add, mul

import numpy as np
import pandas as pd

from evolvent import ga, gabil, gp
from evolvent.problems import TSP, BlocksWorld


def compute_case_errors(program):
    return [abs(program(0.5) - 0.8), abs(program(-0.3) - 0.1)]


def compute_tree_error(program):
    return sum(compute_case_errors(program))


def count_descents(genome):
    return np.sum(genome[1:] < genome[:-1])


def compute_squared_norm(genome):
    return genome @ genome


def compute_mixed_cost(genes):
    numeric_cost = genes["depth"] + genes["rate"] + sum(genes["mask"])
    return numeric_cost + (genes["kind"] == "p") + count_descents(genes["order"])


def clear_first_gene(genome, rng):
    return np.concatenate([[0], genome[1:]])


def clear_first_column(genomes, space, rng):
    return np.column_stack([np.zeros_like(genomes[:, 0]), genomes[:, 1:]])


ATTRIBUTES = {"a": list("xyz"), "b": list("pq")}
SPACES = {
    "bits": (sum, ga.Bits(60)),
    "integers": (sum, ga.Integers(0, 99, 8)),
    "reals": (compute_squared_norm, ga.Reals(-5, 5, 6)),
    "log-reals": (sum, ga.Reals(1e-4, 10, 4, log=True)),
    "categories": (count_descents, ga.Categories(list("pqrs"), 20)),
    "permutations": (count_descents, ga.Permutations(20)),
    "binary": (sum, ga.Binary(ga.Integers(0, 255, 4))),
    "gray": (sum, ga.Gray(ga.Reals(0, 1, 4), 10)),
    "mixed": (
        compute_mixed_cost,
        ga.Mixed(
            depth=ga.Integers(1, 20),
            rate=ga.Reals(0.01, 1, log=True),
            kind=ga.Categories(["p", "q"]),
            mask=ga.Bits(6),
            order=ga.Permutations(5),
        ),
    ),
    "trees": (compute_tree_error, gp.Trees([add, mul, "x"], max_size=25, initial_depth=(1, 3))),
    "trees-adf": (
        compute_tree_error,
        gp.Trees(
            [add, mul, "x", gp.Terminal(0.5, "half"), gp.Constants(-1.0, 1.0), gp.ADF("F", 1)],
            max_depth=6,
            max_size=30,
            initial_depth=(1, 3),
        ),
    ),
    "rule-sets": (
        lambda rules: str(rules).count("10"),
        gabil.RuleSets(gabil.Encoding.of(ATTRIBUTES, ["no", "yes"]), 8),
    ),
}


def run_search(space_name, checkpoint_path, generations, fitness=None, **options):
    default_fitness, space = SPACES[space_name]
    options = {"population": 20, "seed": 1, "generations": generations} | options
    return ga.minimize(fitness or default_fitness, space, checkpoint=checkpoint_path, **options)


def run_preset(preset, checkpoint_path, generations, seed=1, **options):
    return preset(
        sum, ga.Bits(60), checkpoint=checkpoint_path, generations=generations, seed=seed, **options
    )


def run_ask_tell(checkpoint_path, generations, seed=1):
    search = ga.Search(
        ga.Integers(0, 99, 8),
        direction="maximize",
        population=20,
        seed=seed,
        generations=generations,
        checkpoint=checkpoint_path,
    )
    while not search.done:
        search.tell(search.ask().sum(axis=1))
    search.close()
    return search.result


def run_tsp(checkpoint_path, generations, seed=1):
    cities = pd.DataFrame({"x": np.arange(30) * 37 % 101, "y": np.arange(30) ** 2 % 89})
    problem = TSP.from_table(cities)
    return problem.solve(seed=seed, generations=generations, checkpoint=checkpoint_path)


def run_blocks(checkpoint_path, generations, seed=1):
    return BlocksWorld("PLANET").evolve(
        seed=seed, population=30, generations=generations, checkpoint=checkpoint_path
    )


def bind_search(space_name, **options):
    return partial(run_search, space_name, **options)


SEARCHES = {name: bind_search(name) for name in SPACES} | {
    "islands": bind_search("bits", islands=ga.Islands(2, interval=2)),
    "grid": bind_search("bits", grid=(4, 5)),
    "grid-moore": bind_search("bits", grid=ga.Grid(4, 5, "moore")),
    "default-reals": bind_search("reals", population=None),
    "cma": bind_search("reals", model=ga.CMA(share=0.5)),
    "linkage-tree": bind_search("categories", model=ga.LinkageTree()),
    "gomea": partial(run_preset, ga.gomea),
    "simple-ga": partial(run_preset, ga.simple_ga, population=20),
    "mitchell-ga": partial(run_preset, ga.mitchell_ga, threshold=60, p=20),
    "objectives": bind_search("reals", fitness=lambda x: (x @ x, sum(abs(x - 2))), objectives=2),
    "constraints": bind_search("reals", constraints=lambda x: [1 - x[0], x[1] + 2]),
    "noisy": bind_search("integers", noisy=True),
    "cache": bind_search("bits", fitness=lambda x: x.sum(axis=1), vectorized=True, cache=True),
    "no-cache": bind_search("bits", cache=False, keep=3, initial=[[0, 1] * 30]),
    "ask-tell": run_ask_tell,
    "tsp": run_tsp,
    "blocks": run_blocks,
    "one-point": bind_search(
        "bits",
        crossover=ga.OnePointCrossover(),
        crossover_rate=ga.Exactly(0.6),
        mutate=[ga.BitFlip(0.05), ga.OneBitFlip(ga.Exactly(0.2))],
        scale=ga.Windowing(2),
        select=ga.Roulette(),
        survive=ga.Generational(),
        elite=2,
    ),
    "two-point": bind_search(
        "bits",
        crossover=ga.TwoPointCrossover(),
        scale=ga.SigmaScaling(1.5),
        select=ga.StochasticUniversal(),
        survive=ga.Truncation(),
        learning=ga.Baldwinian(clear_first_gene, 0.5),
    ),
    "n-point": bind_search(
        "bits",
        crossover=ga.NPointCrossover(3),
        select=ga.LinearRanking(1.8),
        survive=ga.ReplaceWorst(),
        offspring=6,
        learning=ga.Lamarckian(clear_first_gene, 0.5),
    ),
    "uniform": bind_search(
        "integers",
        crossover=ga.UniformCrossover(0.3),
        mutate=ga.OneOf([ga.Creep(0.3, 4), ga.RandomReset(0.2)], weights=[2, 1], rate=0.9),
        select=ga.ExponentialRanking(0.8),
        survive=ga.ReplaceOldest(),
        offspring=6,
    ),
    "diagonal": bind_search(
        "integers",
        crossover=ga.DiagonalCrossover(4),
        select=ga.Tournament(3, replacement=False, p=0.9),
        survive=ga.ReplaceRandom(),
        offspring=8,
        repair=ga.PerGenome(clear_first_gene),
    ),
    "voting": bind_search(
        "bits", crossover=ga.VotingCrossover(5), repair=ga.Vectorized(clear_first_column)
    ),
    "simulated-binary": bind_search(
        "reals",
        crossover=ga.SimulatedBinaryCrossover(5),
        mutate=[ga.PolynomialMutation(0.3, 10), ga.Gaussian(0.2, 0.05, half_life=5)],
        mate=ga.RestrictedMating(4),
    ),
    "differential": bind_search(
        "reals",
        crossover=ga.DifferentialCrossover(0.7),
        mutate=[ga.MultiscaleMutation(0.2, 3), ga.UniformMutation(0.05)],
        survive=ga.ReplaceParent(renew=True),
    ),
    "sharing": partial(run_preset, ga.maximize, population=20, scale=ga.Sharing(0.4, 2)),
    "center-of-mass": bind_search("reals", crossover=ga.CenterOfMassCrossover(4)),
    "discrete": bind_search("reals", crossover=ga.DiscreteCrossover(0.3)),
    "simple-arithmetic": bind_search("reals", crossover=ga.SimpleArithmeticCrossover(0.3)),
    "single-arithmetic": bind_search("reals", crossover=ga.SingleArithmeticCrossover(0.3)),
    "whole-arithmetic": bind_search("reals", crossover=ga.WholeArithmeticCrossover(None)),
    "cycle": bind_search("permutations", crossover=ga.CycleCrossover(), mutate=ga.Swap(0.5)),
    "edge": bind_search("permutations", crossover=ga.EdgeCrossover(), mutate=ga.Insert(0.5)),
    "order": bind_search("permutations", crossover=ga.OrderCrossover(), mutate=ga.Scramble(0.5)),
    "partially-mapped": bind_search(
        "permutations", crossover=ga.PartiallyMappedCrossover(), mutate=ga.Inversion(0.5)
    ),
    "subtree": bind_search(
        "trees",
        crossover=gp.SubtreeCrossover(0.7),
        mutate=[
            gp.SubtreeMutation(0.3, 2),
            gp.PointMutation(0.2),
            gp.HoistMutation(0.1),
            gp.ShrinkMutation(0.1),
        ],
        scale=gp.Parsimony(0.01),
    ),
    "parsimony-cost": bind_search("trees", scale=gp.Parsimony(cost=0.01)),
    "lexicase": bind_search("trees", fitness=compute_case_errors, select=ga.Lexicase()),
    "epsilon-lexicase": bind_search(
        "trees", fitness=compute_case_errors, select=ga.EpsilonLexicase(0.05)
    ),
    "aligned": bind_search(
        "rule-sets",
        crossover=gabil.AlignedCrossover(),
        mutate=[gabil.PointMutation(0.02), gabil.AddAlternative(0.1), gabil.DropCondition(0.2)],
    ),
}
