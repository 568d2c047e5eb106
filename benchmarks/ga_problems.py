"""The problems on which ga_quality.py compares defaults. All are vectorised and minimised.

Optima are shifted away from the centre of the box, so that no operator benefits from symmetry.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evolvent import ga, problems


class Problem(NamedTuple):
    name: str
    space: ga.Space
    cost: Callable


def evaluate_sphere(x):
    return (x**2).sum(axis=1)


def evaluate_ellipsoid(x):
    return x**2 @ np.logspace(0, 4, x.shape[1])


def evaluate_rosenbrock(x):
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


def evaluate_griewank(x):
    return (
        evaluate_sphere(x) / 4000 - np.cos(x / np.sqrt(np.arange(x.shape[1]) + 1)).prod(axis=1) + 1
    )


def evaluate_schwefel(x):
    return (418.9828872724338 - x * np.sin(np.sqrt(abs(x)))).sum(axis=1)


def evaluate_levy(x):
    w = 1 + x / 4
    middle = (w[:, :-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:, :-1] + 1) ** 2)
    last = (w[:, -1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[:, -1]) ** 2)
    return np.sin(np.pi * w[:, 0]) ** 2 + middle.sum(axis=1) + last


def evaluate_styblinski_tang(x):
    return ((x**4 - 16 * x**2 + 5 * x) / 2 + 39.16616570377142).sum(axis=1)


def evaluate_zakharov(x):
    weighted_sum = x @ np.arange(1, x.shape[1] + 1) / 2
    return evaluate_sphere(x) + weighted_sum**2 + weighted_sum**4


def evaluate_ridge(x):
    return evaluate_sphere(x.cumsum(axis=1))


def evaluate_largest_gene(x):
    return abs(x).max(axis=1)


def evaluate_michalewicz(x):
    x = (x + np.pi) / 2
    return -(np.sin(x) * np.sin(np.arange(1, x.shape[1] + 1) * x**2 / np.pi) ** 20).sum(axis=1)


def format_function_name(function):
    return function.__name__.removeprefix("evaluate_").replace("_", " ")


def make_real_problem(function, gene_count, bound, shift=0.4, rotated=False):
    rng = np.random.default_rng(gene_count)
    centre = bound * shift * rng.uniform(-1, 1, gene_count)
    rotation = np.linalg.qr(rng.normal(size=(gene_count, gene_count)))[0]

    def compute_cost(x):
        return function((x - centre) @ rotation if rotated else x - centre)

    prefix = "rotated " if rotated else ""
    name = f"{prefix}{format_function_name(function)}, {gene_count} reals"
    return Problem(name, ga.Reals(-bound, bound, gene_count), compute_cost)


def make_integer_problem(function, gene_count, bound, step_size):
    centre = np.random.default_rng(gene_count).integers(-bound // 2, bound // 2, gene_count)
    name = f"{format_function_name(function)}, {gene_count} integers to ±{bound}"
    return Problem(
        name, ga.Integers(-bound, bound, gene_count), lambda x: function((x - centre) * step_size)
    )


def make_one_max(bit_count):
    return Problem(
        f"OneMax, {bit_count} bits", ga.Bits(bit_count), lambda x: bit_count - x.sum(axis=1)
    )


def make_leading_ones(bit_count):
    name = f"LeadingOnes, {bit_count} bits"
    return Problem(name, ga.Bits(bit_count), lambda x: bit_count - x.cumprod(axis=1).sum(axis=1))


def make_trap(bit_count, size):
    name = f"traps of {size}, {bit_count} bits"
    return Problem(name, ga.Bits(bit_count), lambda x: bit_count - problems.trap(x, size))


def make_knapsack(item_count):
    knapsack = problems.Knapsack.random(item_count, seed=item_count)
    return Problem(f"knapsack, {item_count} bits", knapsack.space, lambda x: -knapsack(x))


def make_nk_landscape(bit_count, k):
    tables = np.random.default_rng(bit_count).random((bit_count, 2 ** (k + 1)))

    def compute_cost(x):
        patterns = sum(np.roll(x, -shift, axis=1) << shift for shift in range(k + 1))
        return tables[np.arange(bit_count), patterns].sum(axis=1)

    return Problem(f"NK landscape with K = {k}, {bit_count} bits", ga.Bits(bit_count), compute_cost)


def make_max_sat(bit_count):
    rng = np.random.default_rng(bit_count)
    shape = 3, round(4.3 * bit_count)
    variables = rng.integers(bit_count, size=shape)
    signs = rng.integers(2, size=shape)
    name = f"MAX-3SAT, {bit_count} bits"
    return Problem(name, ga.Bits(bit_count), lambda x: (x[:, variables] == signs).all(1).sum(1))


def make_max_cut(bit_count):
    edges = np.random.default_rng(bit_count).integers(bit_count, size=(2, 3 * bit_count))
    name = f"MAX-CUT, {bit_count} bits"
    return Problem(
        name, ga.Bits(bit_count), lambda x: (x[:, edges[0]] == x[:, edges[1]]).sum(axis=1)
    )


def make_distance_matrix(count):
    points = np.random.default_rng(count).random((count, 2))
    return np.linalg.norm(points[:, None] - points, axis=2)


def make_tsp(city_count):
    distances = make_distance_matrix(city_count)
    space = ga.Permutations(city_count)
    return Problem(
        f"tour, {city_count} cities", space, lambda x: distances[x, np.roll(x, 1, 1)].sum(1)
    )


def make_queens(count):
    return Problem(f"{count} queens", ga.Permutations(count), problems.queen_attacks)


def make_quadratic_assignment(count):
    distances = make_distance_matrix(count)
    flows = np.random.default_rng(0).integers(10, size=(count, count))

    def compute_cost(x):
        return (distances[x[:, :, None], x[:, None, :]] * flows).sum(axis=(1, 2))

    return Problem(f"quadratic assignment, {count} sites", ga.Permutations(count), compute_cost)


def make_flow_shop(job_count, machine_count):
    times = np.random.default_rng(job_count).integers(1, 100, (machine_count, job_count))

    def compute_cost(x):
        completion_times = np.zeros(x.shape)
        for machine in times:
            cumulative_times = machine[x].cumsum(axis=1)
            completion_times = cumulative_times + np.maximum.accumulate(
                completion_times - cumulative_times + machine[x], axis=1
            )
        return completion_times[:, -1]

    return Problem(f"flow shop, {job_count} jobs", ga.Permutations(job_count), compute_cost)


def make_weighted_tardiness(job_count):
    rng = np.random.default_rng(job_count)
    times = rng.integers(1, 100, job_count)
    weights = rng.integers(1, 10, job_count)
    due_dates = rng.uniform(0.1, 0.7, job_count) * times.sum()

    def compute_cost(x):
        return (weights[x] * np.maximum(times[x].cumsum(axis=1) - due_dates[x], 0)).sum(axis=1)

    return Problem(
        f"weighted tardiness, {job_count} jobs", ga.Permutations(job_count), compute_cost
    )


# The defaults were tuned on these.
TUNING = [
    make_real_problem(evaluate_sphere, 30, 5),
    make_real_problem(problems.rastrigin, 10, 5.12),
    make_real_problem(problems.rastrigin, 30, 5.12),
    make_real_problem(problems.ackley, 20, 32.768),
    make_real_problem(evaluate_rosenbrock, 10, 5, shift=0),
    make_real_problem(evaluate_griewank, 10, 600),
    make_real_problem(evaluate_schwefel, 20, 500, shift=0),
    make_real_problem(evaluate_ellipsoid, 10, 5, rotated=True),
    make_real_problem(problems.rastrigin, 10, 5.12, rotated=True),
    make_real_problem(evaluate_ellipsoid, 100, 5),
    make_integer_problem(evaluate_sphere, 30, 1000, 1),
    make_integer_problem(problems.rastrigin, 20, 50, 0.1),
    make_integer_problem(evaluate_rosenbrock, 15, 5, 1),
    make_one_max(500),
    make_trap(100, 4),
    make_knapsack(200),
    make_nk_landscape(100, 4),
    make_max_sat(100),
    make_tsp(30),
    make_tsp(100),
    make_queens(50),
    make_quadratic_assignment(25),
    make_flow_shop(30, 10),
]

# No default was tuned on these.
HELD_OUT = [
    make_real_problem(problems.rastrigin, 2, 5.12),
    make_real_problem(problems.rastrigin, 60, 5.12),
    make_real_problem(problems.ackley, 15, 32.768, rotated=True),
    make_real_problem(evaluate_rosenbrock, 25, 2, shift=0),
    make_real_problem(evaluate_griewank, 40, 600),
    make_real_problem(evaluate_schwefel, 5, 500, shift=0),
    make_real_problem(evaluate_levy, 30, 10),
    make_real_problem(evaluate_styblinski_tang, 40, 5, shift=0),
    make_real_problem(evaluate_zakharov, 12, 10),
    make_real_problem(evaluate_ridge, 20, 100),
    make_real_problem(evaluate_largest_gene, 20, 100),
    make_real_problem(evaluate_michalewicz, 10, np.pi, shift=0),
    make_real_problem(evaluate_sphere, 300, 5),
    make_integer_problem(evaluate_ridge, 10, 100, 1),
    make_integer_problem(problems.ackley, 40, 20, 0.5),
    make_one_max(2000),
    make_leading_ones(150),
    make_trap(60, 5),
    make_trap(240, 3),
    make_knapsack(50),
    make_knapsack(1000),
    make_nk_landscape(200, 2),
    make_max_cut(250),
    make_tsp(52),
    make_tsp(200),
    make_queens(120),
    make_quadratic_assignment(15),
    make_flow_shop(50, 5),
    make_weighted_tardiness(40),
]
