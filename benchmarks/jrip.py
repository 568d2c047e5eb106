"""Weka's JRip (RIPPER), run in one JVM. It needs a JDK and weka.jar, found through WEKA_JAR."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

WEKA_JAR = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")


@contextmanager
def start_jrip() -> Iterator[Callable[..., dict[str, float]]]:
    """Start the JVM, and yield a function from a split and a seed to JRip's score."""
    if not Path(WEKA_JAR).exists():
        raise SystemExit("Install Debian's weka package, or set WEKA_JAR to the path of weka.jar.")
    command = ["java", "-cp", WEKA_JAR, str(Path(__file__).with_name("JRipDriver.java"))]
    with (
        tempfile.TemporaryDirectory() as directory,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as jvm,
    ):
        train = Path(directory, "train.arff")
        test = Path(directory, "test.arff")

        def score(X_train, y_train, X_test, y_test, seed):
            _write_arff(train, X_train, y_train)
            _write_arff(test, X_test, y_test)
            # Weka's default seed is 1, so seed 0 is JRip as it comes.
            print(seed + 1, train, test, sep="\t", file=jvm.stdin, flush=True)
            accuracy, conditions, seconds = map(float, jvm.stdout.readline().split())
            return {"accuracy": accuracy, "conditions": conditions, "seconds": seconds}

        yield score


def _write_arff(path: Path, X: pd.DataFrame, y: pd.Series) -> None:
    """Write positions for names and codes for categories, so that nothing needs quoting."""
    header = ["@relation table"]
    columns = {}
    for i, (_, column) in enumerate([*X.items(), (y.name, y)]):
        if column.dtype == bool:
            column = column.astype(pd.CategoricalDtype([False, True]))
        kind = "numeric"
        if column.dtype == "category":
            kind = "{" + ",".join(map(str, range(len(column.cat.categories)))) + "}"
            column = column.cat.codes.astype("Int64").mask(column.isna())
        header.append(f"@attribute a{i} {kind}")
        columns[i] = column
    rows = pd.DataFrame(columns).to_csv(header=False, index=False, na_rep="?")
    path.write_text("\n".join([*header, "@data", rows]))
