"""Small searches over every kind of genome, for the tests of islands, workers and checkpoints."""

from operator import add, mul

import numpy as np

from evolvent import ga, gp
from evolvent.gabil.genome.encoding import Encoding
from evolvent.gabil.genome.space import RuleSets


def make_searches():
    """Return (fitness, space, options) by name. Functions are local, as in a notebook."""

    def set_two_bits(bits, rng):
        bits[rng.integers(len(bits), size=2)] = 1
        return bits

    def compute_tree_fitness(program):
        return -min(abs(program(0.5) - 0.8) + abs(program(-0.3) - 0.1), 1e6)

    encoding = Encoding.of({"a": list("xyz"), "b": list("pq")}, ["no", "yes"])
    multi_objective = {"objectives": 2, "constraints": lambda x: x[2] - 0.3}
    mixed = ga.Mixed(n=ga.Integers(0, 99), x=ga.Reals(1, 9, log=True), order=ga.Permutations(6))
    return {
        "bits": (lambda bits: bits.sum(), ga.Bits(150), {}),
        "reals": (lambda x: -(x * x).sum(axis=1), ga.Reals(-5, 5, 6), {"vectorized": True}),
        "repeats": (lambda x: np.sum(x[1:] > x[:-1]), ga.Permutations("mississippiriver"), {}),
        "baldwin": (
            lambda bits: bits.sum(),
            ga.Bits(60),
            {"learning": ga.Baldwinian(set_two_bits)},
        ),
        "lamarck": (
            lambda bits: bits.sum(),
            ga.Bits(90),
            {"learning": ga.Lamarckian(set_two_bits, 0.5)},
        ),
        "cases": (lambda bits: bits, ga.Bits(40), {"select": ga.Lexicase()}),
        "front": (lambda x: (x[0], x[1] - x[0]), ga.Reals(0, 1, 3), multi_objective),
        "gaussian": (lambda x: -x @ x, ga.Reals(-5, 5, 4), {"model": ga.CMA()}),
        "linkage": (lambda bits: bits.sum(), ga.Bits(3), {"model": ga.LinkageTree()}),
        "mixed": (lambda genes: genes["n"] * genes["order"][0], mixed, {"keep": 3}),
        "trees": (
            compute_tree_fitness,
            gp.Trees([add, mul, "x"], max_size=25, initial_depth=(1, 3)),
            {},
        ),
        "rules": (lambda rules: str(rules).count("10"), RuleSets(encoding, 8), {}),
    }


SEARCHES = make_searches()
LAYOUTS = {
    "one": {"population": 20},
    "islands": {"population": 31, "islands": ga.Islands(3, interval=4)},
    "grid": {"grid": (4, 5)},
}
# A model uses the whole population, so it cannot run_search on a grid.
SETUPS = [
    (name, layout)
    for name, (_, _, options) in SEARCHES.items()
    for layout in LAYOUTS
    if layout != "grid" or "model" not in options
]


def run_search(search_name, layout, **options):
    fitness, space, required_options = SEARCHES[search_name]
    options = {"generations": 10, "seed": 1} | required_options | LAYOUTS[layout] | options
    return ga.maximize(fitness, space, **options)


def assert_same_result(result, expected):
    assert result.history.equals(expected.history)
    assert str(result.best) == str(expected.best)
    assert list(map(str, result.population)) == list(map(str, expected.population))
    assert result.fitnesses.tolist() == expected.fitnesses.tolist()
