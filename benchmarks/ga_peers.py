"""One GA in four libraries: binary tournaments, crossover of 90% of pairs, no elite.

Each runner takes a case, a cost function, whether that is vectorised, and a number of generations.
Each peer is set up the fastest way that we found.
"""

import array
import random
import warnings
from typing import NamedTuple

import numpy as np
import pygad
from deap import algorithms, base, creator, tools
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.core.survival import Survival
from pymoo.operators.crossover.ox import OrderCrossover, ox
from pymoo.operators.crossover.pntx import TwoPointCrossover
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.mutation.inversion import InversionMutation
from pymoo.operators.mutation.pm import PM
from pymoo.optimize import minimize

from evolvent import ga

CROSSOVER_RATE = 0.9
BOUND = 5.12
SBX_ETA = 15
PM_ETA = 20


class Case(NamedTuple):
    space: ga.Space
    population: int
    offspring: int

    def sample_population(self):
        genomes = self.space.sample(self.population, np.random.default_rng(0))
        return self.space.decode(genomes)


def run_evolvent(case, cost, vectorized, generations):
    crossover, mutate = {
        "bits": (ga.TwoPointCrossover(), ga.BitFlip()),
        "permutations": (ga.OrderCrossover(), ga.Inversion()),
        "reals": (ga.SimulatedBinaryCrossover(SBX_ETA), ga.PolynomialMutation(eta=PM_ETA)),
    }[case.space.kind]
    is_steady_state = case.offspring < case.population
    ga.minimize(
        cost,
        case.space,
        vectorized=vectorized,
        population=case.population,
        offspring=case.offspring,
        select=ga.Tournament(2),
        crossover=crossover,
        crossover_rate=CROSSOVER_RATE,
        mutate=mutate,
        survive=ga.ReplaceWorst() if is_steady_state else ga.Generational(),
        generations=generations,
        seed=0,
    )


class KeepChildren(Survival):
    def _do(self, problem, pop, *args, n_survive=None, **kwargs):
        return pop[-n_survive:]


def run_pymoo(case, cost, vectorized, generations):
    class Costs(Problem):
        def _evaluate(self, x, out, *args, **kwargs):
            out["F"] = cost(x) if vectorized else np.array([cost(genome) for genome in x])

    kind = case.space.kind
    initial_population = case.sample_population()
    crossover, mutation = {
        "bits": (TwoPointCrossover(prob=CROSSOVER_RATE), BitflipMutation()),
        "permutations": (OrderCrossover(prob=CROSSOVER_RATE), InversionMutation()),
        "reals": (SBX(eta=SBX_ETA, prob=CROSSOVER_RATE), PM(eta=PM_ETA, prob=1)),
    }[kind]
    survival = {} if case.offspring < case.population else {"survival": KeepChildren(False)}
    algorithm = GA(
        case.population,
        initial_population.astype(bool) if kind == "bits" else initial_population,
        crossover=crossover,
        mutation=mutation,
        n_offsprings=case.offspring,
        eliminate_duplicates=False,
        **survival,
    )
    problem = Costs(n_var=case.space.length, n_obj=1, xl=-BOUND, xu=BOUND)
    minimize(problem, algorithm, ("n_gen", generations + 1), seed=0, copy_algorithm=False)


creator.create("Cost", base.Fitness, weights=(-1.0,))
creator.create("Integer", array.array, typecode="q", fitness=creator.Cost)
creator.create("Real", array.array, typecode="d", fitness=creator.Cost)


def run_deap(case, cost, vectorized, generations):
    kind = case.space.kind
    rate = 1 / case.space.length
    toolbox = base.Toolbox()
    if kind == "bits":
        toolbox.register("mate", tools.cxTwoPoint)
        toolbox.register("mutate", tools.mutFlipBit, indpb=rate)
    elif kind == "permutations":
        toolbox.register("mate", tools.cxOrdered)
        toolbox.register("mutate", tools.mutInversion)
    else:
        limits = {"low": -BOUND, "up": BOUND}
        toolbox.register("mate", tools.cxSimulatedBinaryBounded, eta=SBX_ETA, **limits)
        toolbox.register("mutate", tools.mutPolynomialBounded, eta=PM_ETA, indpb=rate, **limits)
    individual_type = creator.Real if kind == "reals" else creator.Integer
    toolbox.register("clone", individual_type)  # Far faster than the default, a deep copy.

    def evaluate_genomes(genomes):
        rows = [np.frombuffer(genome, genome.typecode) for genome in genomes]
        costs = cost(np.array(rows)) if vectorized else map(cost, rows)
        for genome, value in zip(genomes, costs, strict=True):
            genome.fitness.values = (float(value),)
        return genomes

    random.seed(0)
    population = evaluate_genomes(
        [individual_type(row.tobytes()) for row in case.sample_population()]
    )
    for _ in range(generations):
        parents = tools.selTournament(population, case.offspring, 2)
        children = evaluate_genomes(algorithms.varAnd(parents, toolbox, CROSSOVER_RATE, 1))
        surviving_parent_count = case.population - case.offspring
        population = (
            tools.selBest(population, surviving_parent_count) if surviving_parent_count else []
        ) + children


def cross_in_order(parents, shape, run):
    """PyGAD has no order crossover, so it uses pymoo's."""
    rng = np.random.default_rng(run.generations_completed)
    children = parents.copy()
    for i in np.flatnonzero(rng.random(shape[0]) < CROSSOVER_RATE):
        children[i] = ox(parents[i - 1], parents[i], random_state=rng)
    return children


def invert_segments(children, run):
    rng = np.random.default_rng(run.generations_completed)
    for child, (start, end) in zip(
        children, np.sort(rng.integers(children.shape[1], size=(len(children), 2))), strict=True
    ):
        child[start : end + 1] = child[start : end + 1][::-1]
    return children


def flip_bits(children, run):
    """PyGAD has no bit flip, and its random resetting is far slower than this."""
    rng = np.random.default_rng(run.generations_completed)
    return children ^ (rng.random(children.shape) < 1 / children.shape[1])


def run_pygad(case, cost, vectorized, generations):
    operators = {
        "bits": {"crossover_type": "two_points", "mutation_type": flip_bits},
        "permutations": {"crossover_type": cross_in_order, "mutation_type": invert_segments},
        "reals": {
            "crossover_type": "sbx",
            "sbx_crossover_eta": SBX_ETA,
            "mutation_type": "polynomial",
            "polynomial_mutation_eta": PM_ETA,
            "init_range_low": -BOUND,
            "init_range_high": BOUND,
        },
    }[case.space.kind]
    with warnings.catch_warnings(action="ignore"):
        pygad.GA(
            num_generations=generations,
            num_parents_mating=case.offspring,
            fitness_func=lambda run, genomes, index: -1.0 * cost(genomes),
            fitness_batch_size=case.population if vectorized else None,
            initial_population=case.sample_population(),
            gene_type=float if case.space.kind == "reals" else int,
            parent_selection_type="tournament",
            K_tournament=2,
            keep_parents=0,
            keep_elitism=case.population - case.offspring,
            random_seed=0,
            **operators,
        ).run()


PEERS = {"DEAP": run_deap, "PyGAD": run_pygad, "pymoo": run_pymoo}
