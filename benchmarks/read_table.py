"""Time `read_table` with no options against `pandas.read_csv` with the correct options.

    python benchmarks/read_table.py

Each figure is the best of a few runs, with the two readers interleaved. `--predict` times
`evolvent predict` instead.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from evolvent.datasets import loans, planted, read_table


def generate_cases(row_count):
    """Yield a name, a table, the options that write it, and the options that read it back."""
    rng = np.random.default_rng(0)
    X, y = planted(row_count, seed=0)
    mixed = X.assign(label=y)
    X, y = loans()
    applications = X.assign(label=y).sample(row_count, replace=True, random_state=0)
    applications = applications.astype({"income": "Int64"}).drop(columns="id")
    timestamps = pd.Timestamp("2020-01-01") + pd.to_timedelta(
        rng.integers(10**8, size=row_count), "s"
    )
    german_options = {"sep": ";", "decimal": ",", "encoding": "cp1252"}
    date_options = {"parse_dates": ["day"], "date_format": "%d/%m/%Y"}
    towns = rng.choice(["Köln", "Zürich", "Halle, Saale"], row_count)

    yield "21 mixed columns", mixed, {}, {}
    yield (
        "Semicolons, decimal commas, Windows-1252",
        mixed.assign(town=towns),
        german_options,
        german_options,
    )
    yield "UTF-8 with quoted cells", applications.assign(town=towns), {}, {}
    utf16 = {"sep": "\t", "encoding": "utf-16"}
    yield "Tabs, UTF-16", applications.assign(town=towns), utf16, utf16
    yield "Ten full-precision numbers", pd.DataFrame(rng.normal(size=(row_count, 10))), {}, {}
    yield "Small integers", pd.DataFrame(rng.integers(10, size=(row_count, 20))), {}, {}
    large = pd.DataFrame(rng.integers(10**7, size=(row_count, 10)))
    yield "Large integers", large, {}, {}
    yield (
        "21 mixed columns, with NA for missing values",
        mixed.mask(rng.random(mixed.shape) < 0.05),
        {"na_rep": "NA"},
        {},
    )
    ids = [f"L{i:07}" for i in rng.permutation(row_count)]
    yield "A text identifier", applications.assign(id=ids), {}, {}
    yield (
        "Day-first dates",
        applications.assign(day=timestamps),
        {"date_format": "%d/%m/%Y"},
        date_options,
    )
    yield "ISO timestamps", applications.assign(at=timestamps), {}, {"parse_dates": ["at"]}
    formatted_numbers = [f"{amount:,.2f}" for amount in rng.lognormal(8, 1, row_count)]
    yield (
        "Thousands separators",
        applications.assign(amount=formatted_numbers),
        {},
        {"thousands": ","},
    )


def measure_seconds(read, path, **options):
    """Return the CPU time and the wall time of ``read(path, **options)``."""
    start = np.array([time.process_time(), time.perf_counter()])
    read(path, **options)
    return [time.process_time(), time.perf_counter()] - start


def time_predict(directory):
    X, _ = planted(1_000, seed=0)
    rules = Path(directory, "rules.txt")
    table = Path(directory, "table.csv")
    rules.write_text(
        "IF x1 > 0.5 AND c1 is a THEN yes ELSE IF x2 <= 0 AND n1 <= 30 AND c2 in {b, d} THEN yes "
        "ELSE IF x4 > 3 AND b1 is true THEN yes ELSE no"
    )
    header, _, thousand_rows = X.to_csv(index=False).partition("\n")
    print("| Rows | MB | CPU time (s) | Peak memory (MB) |\n| ---: | ---: | ---: | ---: |")
    for repeat_count in (1, 1_000, 3_000):
        with table.open("w") as file:
            file.writelines([f"{header}\n", *[thousand_rows] * repeat_count])
        output = Path(directory, "out.csv")
        command = ["-m", "evolvent.cli", "predict", rules, table, "--out", output]
        usage = os.wait4(subprocess.Popen([sys.executable, *command]).pid, 0)[2]
        cpu_seconds = usage.ru_utime + usage.ru_stime
        size = table.stat().st_size / 1e6
        peak_memory = usage.ru_maxrss / 1e3
        print(f"| {1000 * repeat_count:,} | {size:.0f} | {cpu_seconds:.1f} | {peak_memory:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--predict", action="store_true")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        if options.predict:
            return time_predict(directory)
        print("| File | MB | `read_table` (s) | `read_csv` (s) | CPU ratio | Wall ratio |")
        print("| --- | ---: | ---: | ---: | ---: | ---: |")
        path = Path(directory, "table.csv")
        for name, table, write_options, read_options in generate_cases(options.rows):
            table.to_csv(path, index=False, **write_options)
            runs = [
                (
                    measure_seconds(read_table, path),
                    measure_seconds(pd.read_csv, path, **read_options),
                )
                for _ in range(options.repeats)
            ]
            reader_times, pandas_times = np.min(runs, axis=0)
            size = path.stat().st_size / 1e6
            ratios = " | ".join(f"{ratio:.1f}" for ratio in reader_times / pandas_times)
            cpu_times = f"{reader_times[0]:.2f} | {pandas_times[0]:.2f}"
            print(f"| {name} | {size:.0f} | {cpu_times} | {ratios} |")


if __name__ == "__main__":
    main()
