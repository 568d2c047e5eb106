"""Compare the default search over permutations with simulated annealing, on scheduling and QAP.

    python benchmarks/ga_permutations.py DIRECTORY [--seeds 5] [--budgets 30000] [instance ...]

The directory holds one JSON file for each instance, with its `problem`, its `best_known` cost and
its matrices. The defaults were tuned on every second instance in order of name, from the first.
"""

import argparse
import json
import math
import time
from pathlib import Path

import numba
import numpy as np

from evolvent import ga


@numba.njit(cache=True)
def compute_assignment_cost(order, flows, distances):
    cost = 0
    for i in range(len(order)):
        for j in range(len(order)):
            cost += flows[i, j] * distances[order[i], order[j]]
    return cost


@numba.njit(cache=True)
def compute_flow_shop_makespan(order, durations):
    machine_times = np.zeros(durations.shape[1], np.int64)
    for job in order:
        job_time = 0
        for machine in range(len(machine_times)):
            job_time = max(job_time, machine_times[machine]) + durations[job, machine]
            machine_times[machine] = job_time
    return machine_times[-1]


@numba.njit(cache=True)
def compute_job_shop_makespan(order, machines, durations):
    """The k-th occurrence of a job in `order` schedules its k-th operation."""
    job_times = np.zeros(len(machines), np.int64)
    steps = np.zeros(len(machines), np.int64)
    machine_times = np.zeros(machines.shape[1], np.int64)
    for job in order:
        machine = machines[job, steps[job]]
        job_times[job] = max(job_times[job], machine_times[machine]) + durations[job, steps[job]]
        machine_times[machine] = job_times[job]
        steps[job] += 1
    return job_times.max()


def make_problem(instance):
    """Return the cost function of one order, and the items to arrange."""
    if instance["problem"] == "quadratic assignment":
        flows = np.array(instance["flows"])
        distances = np.array(instance["distances"])
        return lambda order: compute_assignment_cost(order, flows, distances), np.arange(len(flows))
    durations = np.array(instance["durations"])
    jobs = np.arange(len(durations))
    if instance["problem"] == "flow shop":
        return lambda order: compute_flow_shop_makespan(order, durations), jobs
    machines = np.array(instance["machines"])
    operations = jobs.repeat(machines.shape[1])
    return lambda order: compute_job_shop_makespan(order, machines, durations), operations


def run_annealer(cost, items, budget, seed):
    """Swap or insert at random, and cool 100-fold from 0.3 of a move's mean cost."""
    rng = np.random.default_rng(seed)
    positions = rng.integers(len(items), size=(budget, 2)).tolist()
    is_swap = (rng.random(budget) < 0.5).tolist()
    thresholds = rng.exponential(size=budget).tolist()

    def apply_move(order, step):
        i, j = positions[step]
        neighbour = order.copy()
        if is_swap[step]:
            neighbour[i] = order[j]
        elif i < j:
            neighbour[i:j] = order[i + 1 : j + 1]
        else:
            neighbour[j + 1 : i + 1] = order[j:i]
        neighbour[j] = order[i]
        return neighbour

    order = rng.permutation(items)
    current = best = cost(order)
    start = 0.3 * np.mean([abs(cost(apply_move(order, step)) - current) for step in range(100)])
    for step in range(101, budget):
        neighbour = apply_move(order, step)
        value = cost(neighbour)
        if value - current <= start * math.pow(0.01, step / budget) * thresholds[step]:
            order = neighbour
            current = value
            best = min(best, value)
    return best


def run_evolvent(cost, items, budget, seed):
    return ga.minimize(cost, ga.Permutations(items.tolist()), evaluations=budget, seed=seed).fitness


def measure_runs(run, instance, budget, seed_count):
    """Return the mean gap to the best known cost, and the mean CPU time in seconds."""
    cost, items = make_problem(instance)
    run(cost, items, 2000, 0)
    start_time = time.process_time()
    costs = [run(cost, items, budget, seed) for seed in range(seed_count)]
    seconds = (time.process_time() - start_time) / seed_count
    return np.mean(costs) / instance["best_known"] - 1, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("instances", nargs="*")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--budgets", type=int, nargs="+", default=[30_000, 300_000])
    options = parser.parse_args()
    for path in sorted(options.directory.glob("*.json")):
        instance = json.loads(path.read_text())
        is_selected = not options.instances or path.stem in options.instances
        if instance["problem"] == "set cover" or not is_selected:
            continue
        for budget in options.budgets:
            gap, seconds = measure_runs(run_evolvent, instance, budget, options.seeds)
            peer_gap, peer_seconds = measure_runs(run_annealer, instance, budget, options.seeds)
            print(
                f"| {path.stem} | {budget:,} | {gap:.2%} | {peer_gap:.2%} "
                f"| {seconds:.2f} s | {peer_seconds:.2f} s |",
                flush=True,
            )


if __name__ == "__main__":
    main()
