"""The tables in a directory, and the splits that every learner is scored on.

A table is a CSV file in which only an empty cell is missing. Its target is ``class``, or in a
regression ``target``. The files ``NAME-train.csv`` and ``NAME-test.csv`` are one table with a fixed
split. Any other table is split into five folds, which for classes are stratified.
"""

import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold


@dataclass(frozen=True)
class Table:
    """Features, target, and the row indices of each (train, test) split."""

    name: str
    X: pd.DataFrame
    y: pd.Series
    splits: list[tuple[np.ndarray, np.ndarray]]
    is_tuned: bool
    """Whether it is the first, third and so on of its directory, on which defaults are tuned."""

    def iterate_folds(self) -> Iterator[tuple[pd.DataFrame, pd.Series, pd.DataFrame, pd.Series]]:
        """Yield ``X_train, y_train, X_test, y_test`` for each split."""
        for train, test in self.splits:
            yield self.X.iloc[train], self.y.iloc[train], self.X.iloc[test], self.y.iloc[test]


def load_tables(directory: str | Path, names: Collection[str] | None = None) -> Iterator[Table]:
    """Yield the directory's tables in order of name, or only those in `names`."""
    files: dict[str, list[Path]] = {}
    for path in sorted(Path(directory).glob("*.csv"), reverse=True):  # "train" before "test"
        files.setdefault(path.stem.removesuffix("-train").removesuffix("-test"), []).append(path)
    if not files:
        raise SystemExit(f"There are no CSV files in {directory}.")
    if absent := set(names or ()) - set(files):
        raise SystemExit(f"There is no table {min(absent)!r} in {directory}.")
    for name in sorted(names or files):
        yield _load_table(name, files[name], name in sorted(files)[::2])


def _load_table(name: str, paths: list[Path], is_tuned: bool) -> Table:
    # Plain pandas, so that every learner gets the same columns, with no help from our reader.
    parts = [pd.read_csv(path, keep_default_na=False, na_values=[""]) for path in paths]
    X = pd.concat(parts, ignore_index=True)
    y = X.pop("class").astype(str).astype("category") if "class" in X else X.pop("target")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]).columns, "category"))
    if len(parts) == 2:
        train, test = np.split(np.arange(len(X)), [len(parts[0])])
        return Table(name, X, y, [(train, test)], is_tuned)
    splitter = StratifiedKFold if y.name == "class" else KFold
    with warnings.catch_warnings(action="ignore"):  # A class may have fewer rows than folds.
        splits = list(splitter(5, shuffle=True, random_state=0).split(X, y))
    return Table(name, X, y, splits, is_tuned)
