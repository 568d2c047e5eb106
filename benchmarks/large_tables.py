"""Learn from Parquet tables of 3 and 30 million rows under a memory cap, beside a pyarrow scan.

    python benchmarks/large_tables.py [DIRECTORY]

The tables take 0.6 GB. They are written to a temporary directory, or kept in DIRECTORY for the
next run. This needs Linux, for the cap and the peak memory.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PART_ROWS = 1_000_000
PART_COUNTS = 3, 30
MEMORY_CAP_BYTES = 2_000_000_000

WRITE_PARTS = """
import sys
from pathlib import Path
from evolvent.datasets import planted

directory, part_count, part_rows = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
directory.mkdir()
for index in range(part_count):
    X, y = planted(part_rows, seed=index)
    table = X.assign(y=y)
    text_names = table.select_dtypes("category").columns  # Spark writes them as plain strings.
    table.astype(dict.fromkeys(text_names, "str")).to_parquet(directory / f"part-{index}.parquet")
"""
SCAN = """
import sys
import pyarrow.dataset

print(sum(batch.num_rows for batch in pyarrow.dataset.dataset(sys.argv[1]).to_batches()))
"""
COMPARE_WITH_CONCEPT = """
import sys
from evolvent.datasets import planted
from evolvent.gabil import GabilClassifier

model = GabilClassifier.load(sys.argv[1])
X, y_true = planted(1_000_000, noise=0, seed=1000)
print(model.rules_)
print(f"It differs from the concept on {(model.predict(X) != y_true).sum()} of 1,000,000 new rows.")
"""


class Usage(NamedTuple):
    """What a process took."""

    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))


def measure_python(*arguments: object, is_capped: bool = True) -> Usage:
    """Run Python with `arguments`. This process imports little, since a child inherits its peak."""
    command = [sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, preexec_fn=cap_memory if is_capped else None
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed with the status {status}.")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Usage(time.perf_counter() - start, cpu_seconds, usage.ru_maxrss / 1000)


def run_benchmark(directory: Path) -> None:
    print("| Rows | Job | Wall (s) | × the scan | CPU (s) | Peak memory (MB) |")
    print("| ---: | --- | ---: | ---: | ---: | ---: |")
    model_path = directory / "model.json"
    for part_count in PART_COUNTS:
        table = directory / f"parts-{part_count}"
        if not table.exists():
            measure_python("-c", WRITE_PARTS, table, part_count, PART_ROWS, is_capped=False)
        scan = measure_python("-c", SCAN, table, is_capped=False)
        learn = "-m", "evolvent.cli", "learn", table, "--target", "y"
        usages = {
            "pyarrow's scan": scan,
            "`learn`": measure_python(*learn, "--model", model_path),
            "`learn --scorecard`": measure_python(*learn, "--scorecard"),
            "`score`": measure_python("-m", "evolvent.cli", "score", model_path, table),
        }
        for job, usage in usages.items():
            print(
                f"| {part_count * PART_ROWS:,} | {job} | {usage.wall_seconds:.1f} "
                f"| {usage.wall_seconds / scan.wall_seconds:.1f} | {usage.cpu_seconds:.1f} "
                f"| {usage.peak_megabytes:,.0f} |",
                flush=True,
            )
    subprocess.run([sys.executable, "-c", COMPARE_WITH_CONCEPT, model_path], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path)
    directory = parser.parse_args().directory
    with tempfile.TemporaryDirectory() as temporary_directory:
        run_benchmark(directory or Path(temporary_directory))


if __name__ == "__main__":
    main()
