"""Time a generational run of DEAP's tree GP, with the settings that both sides share."""

import operator
import random
import time

from deap import algorithms, base, creator, gp

creator.create("TreeFitness", base.Fitness, weights=(1.0,))
creator.create("Tree", gp.PrimitiveTree, fitness=creator.TreeFitness)


def measure_throughput(primitives, fitness, select, population, generations, seed):
    """Return the evaluations per second and the final mean tree size of one run.

    It uses ramped half-and-half from depth 2 to 6, 90% crossover, and a depth limit of 17.
    """
    random.seed(seed)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda tree: (fitness(gp.compile(tree, primitives)),))
    toolbox.register("select", select)
    toolbox.register("mate", gp.cxOnePointLeafBiased, termpb=0.1)
    toolbox.decorate("mate", gp.staticLimit(operator.attrgetter("height"), 17))
    start_time = time.perf_counter()
    trees = [creator.Tree(gp.genHalfAndHalf(primitives, 2, 6)) for _ in range(population)]
    trees, log = algorithms.eaSimple(trees, toolbox, 0.9, 0, generations, verbose=False)
    seconds = time.perf_counter() - start_time
    return sum(log.select("nevals")) / seconds, sum(map(len, trees)) / population
