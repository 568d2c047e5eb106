"""Predict a table's rows in blocks, so that memory use does not grow with the file."""

from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from evolvent.datasets.reader.source import open_table_source
from evolvent.datasets.reader.table_reader import TableReader
from evolvent.estimators.formatting import format_count
from evolvent.estimators.model import Model
from evolvent.gabil.rules.unseen_values import find_absent_categories

from .inputs import make_reader_options
from .options import ReadOptions
from .output import print_note
from .table_writer import is_csv, write_rows
from .tables import prefix_errors, print_reader_notes


def write_predictions(
    model: Model, source: str, path: Path | None, read_options: ReadOptions
) -> None:
    """Write a table with a model's predictions appended, and report unseen values on stderr.

    Parameters
    ----------
    model : Model
        The fitted model.
    source : str
        The table's path, or "-" for standard input.
    path : Path or None
        The output file, or None for standard output.
    read_options : dict
        Keyword arguments of `read_table`.
    """
    predictor = _BlockPredictor(model)
    model_options = make_reader_options(model)
    with prefix_errors(source), open_table_source(source) as file:
        reader = TableReader(file, **model_options, **read_options)
        input_blocks = reader.iterate_blocks(model_options["types"], as_lines=is_csv(path))
        output_blocks = ((rows, predictor.predict(frame)) for rows, frame in input_blocks)
        write_rows(reader, output_blocks, path, added_text=f"{model} {model.classes}")
    print_reader_notes(reader.notes)
    predictor.print_warnings()


class _BlockPredictor:
    """Predicts blocks of rows, and accumulates warnings across them."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.undefined_count = 0
        self.unseen_counts: Counter[str] = Counter()
        # Each (column, category) that the rules name and no block has had, with its closest match.
        self.absent_categories: dict[tuple[str, str], str | None] | None = None

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        predictions: pd.DataFrame = self.model.predict_frame(frame)
        self.undefined_count += int(predictions["prediction"].isna().sum())
        if hasattr(self.model, "unseen"):
            self.unseen_counts.update(self.model.unseen(frame))
        if self.model.schema.is_partial:  # Rule text has no schema to reveal a misspelled category.
            self._update_absent_categories(frame)
        return predictions

    def _update_absent_categories(self, frame: pd.DataFrame) -> None:
        absent = {
            (name, category): closest
            for name, category, closest in find_absent_categories(self.model, frame)
        }
        previous = absent if self.absent_categories is None else self.absent_categories
        self.absent_categories = {
            key: closest or absent[key] for key, closest in previous.items() if key in absent
        }

    def print_warnings(self) -> None:
        if self.unseen_counts:
            names = sorted(self.unseen_counts, key=self.model.schema.indices.get)
            counts = ", ".join(f"{self.unseen_counts[name]:,} in {name!r}" for name in names)
            total = format_count(self.unseen_counts.total(), "cell")
            print_note(f"{total} held a category or a missing value unseen in training: {counts}.")
        for (name, category), closest in (self.absent_categories or {}).items():
            if closest:
                print_note(
                    f"The rules name {category!r}, but no row has it in {name!r}. "
                    f"Did you mean {closest!r}?"
                )
        if self.undefined_count:
            row_count = format_count(self.undefined_count, "row")
            print_note(f"The model is undefined on {row_count}, where the prediction is empty.")
