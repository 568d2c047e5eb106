"""Program synthesis: the tasks solved, the time taken, and the executions per second.

A task is a JSON file with `train` and `test` examples, `constants`, `tolerance` and `suite`. It is
solved if the exported Python is right on every test example.
"""

import argparse
import json
import statistics
import time
from collections import defaultdict
from pathlib import Path
from unittest import mock

from evolvent import gp
from evolvent.gp.synthesis.values import is_close

HALVES = {"all": slice(None), "tuning": slice(0, None, 2), "held-out": slice(1, None, 2)}


def passes_tests(source, task):
    namespace = {}
    exec(source, namespace)
    try:
        return all(
            is_close(namespace["program"](*case["inputs"]), case["output"], task["tolerance"])
            for case in task["test"]
        )
    except Exception:
        return False


def run_task(task, seconds, seed):
    """Return the result, whether it is solved, and the CPU time, which `seconds` limits too."""
    examples = [(tuple(case["inputs"]), case["output"]) for case in task["train"]]
    start_time = time.process_time()
    with mock.patch("evolvent.gp.downsampling.rounds.monotonic", time.process_time):
        result = gp.synthesize(
            examples,
            constants=task["constants"] if task["suite"] != "columns" else [],
            tolerance=task["tolerance"],
            seconds=seconds,
            seed=seed,
        )
    elapsed = time.process_time() - start_time
    # A function that does not fit has not run within the step limit, so it is not run here.
    return result, result.is_exact and passes_tests(result.best.to_python(), task), elapsed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--half", choices=HALVES, default="all")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()

    start_time = time.process_time()
    gp.synthesize([((1,), 1)], seed=0)
    print(f"Compiling or loading the kernels: {time.process_time() - start_time:.1f} s")
    runs = defaultdict(list)
    for path in sorted(arguments.directory.glob("*.json"))[HALVES[arguments.half]]:
        task = json.loads(path.read_text())
        for seed in arguments.seeds:
            result, is_solved, elapsed = run_task(task, arguments.seconds, seed)
            rate = result.executions / elapsed / 1e6
            runs["columns" if task["suite"] == "columns" else "PSB"].append(
                (is_solved, elapsed, rate)
            )
            verdict = "solved" if is_solved else "overfit" if result.is_exact else "failed"
            body = result.best.to_python().rpartition("def program")[2].splitlines()[1:]
            source = "; ".join(line.strip() for line in body)
            print(
                f"{path.stem:27} {verdict:7} {elapsed:4.1f} s {rate:3.1f} M/s  {source}",
                flush=True,
            )
    for suite, suite_runs in runs.items():
        solved, times, rates = zip(*suite_runs, strict=True)
        seed_count = len(arguments.seeds)
        print(
            f"{suite}: {sum(solved) / seed_count:.1f} of {len(solved) // seed_count} solved, in a "
            f"median of {statistics.median(times):.1f} s, at {statistics.median(rates):.2f} M/s"
        )


if __name__ == "__main__":
    main()
