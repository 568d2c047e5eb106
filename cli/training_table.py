"""Read the table of `evolvent learn`: whole, or as a sample and then in blocks for its counts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolvent.datasets import ColumnType
from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.exposure import read_exposure
from evolvent.datasets.inference.labels import find_one_vs_rest_class
from evolvent.datasets.inference.targets import validate_regression_target
from evolvent.datasets.inference.weights import compute_observation_weight, validate_weights
from evolvent.datasets.large.blocks import iterate_typed_blocks, prefetch, read_rows
from evolvent.datasets.large.training_sample import draw_training_sample
from evolvent.datasets.reader.names import require_name
from evolvent.datasets.reader.read import read_whole_table
from evolvent.estimators.evaluation.holdout import split_holdout
from evolvent.estimators.formatting import format_list
from evolvent.gabil.recounting import LabelledBlock
from evolvent.gabil.sampled import SampledEstimator

from .inputs import Roles, make_reader_options, select_role_columns
from .options import ReadOptions, select_file_options
from .output import print_note, show_status
from .tables import TableFile, prefix_errors, print_reader_notes


class TrainingTable:
    """The rows of `file` to learn from.

    Parameters
    ----------
    file : TableFile
    target : str
    roles : Roles
    reading : ReadOptions
    seed : int
        For drawing a sample.

    Attributes
    ----------
    table : Table
        All the rows, or a sample of a large table.
    sampling_weights : pandas.Series of shape (row_count,) or None
        For a sample, how many rows of the file each row of `table` stands for.
    holdout : Dataset or None
        The rows of the sample that `adapt_to_sample` held out for the test, if any.
    """

    def __init__(
        self, file: TableFile, target: str, roles: Roles, reading: ReadOptions, seed: int
    ) -> None:
        self._file = file
        self._roles = roles
        self._reading = reading
        self._seed = seed
        self.holdout: Dataset | None = None
        self.sampling_weights: pd.Series[float] | None = None
        with prefix_errors(file.source), show_status() as show:
            reader = file.make_reader(target=target, **reading)
            if sample_size := file.choose_sample_size(reader):
                show("Sampling the table")
                group = roles.group and require_name(roles.group, reader.layout.names, "group")
                sample = draw_training_sample(reader, group, sample_size, seed)
                self._row_count = sample.table_row_count
                self.table, self.sampling_weights = read_rows(reader, sample)
            else:
                self.table = read_whole_table(reader)
        print_reader_notes(self.table.notes)

    def adapt_to_sample(
        self, estimator: Any, data: Dataset, needs_holdout: bool
    ) -> tuple[SampledEstimator, Dataset]:
        """Return `estimator` and the sample `data` for fitting, and print a note on it.

        If `needs_holdout`, some rows of a large sample go to `holdout` instead.
        """
        assert self.sampling_weights is not None
        weights = select_role_columns(self.table.frame, self.table.target, self._roles).weights
        own_weights = validate_weights(weights, self._roles.weight_type, len(self.table.frame))
        observation_weight = compute_observation_weight(own_weights, self._roles.weight_type)
        # Kish's size would overstate the error of a score that rests on a rare class. Standard
        # errors still allow for the heavier rows, since they are robust wherever weights differ.
        min_weight = observation_weight * float(self.sampling_weights.min())
        data = replace(data, observation_weight=min_weight)
        is_sampled = self.sampling_weights.to_numpy()[data.source_indices] > 1
        is_complete = np.bincount(data.labels, is_sampled, len(data.classes)) == 0
        # The search needs every row of a target that is kept whole.
        if needs_holdout and is_sampled.all():
            data, self.holdout = split_holdout(data, self._seed)
        note = f"Learning from a random sample of {len(data):,} of the {self._row_count:,} rows"
        if is_complete.any() and not data.is_regression:
            note += f", with every row of {format_list(data.classes[is_complete].tolist())}"
        print_note(
            f"{note}. The rules' rows and rates are counted over the whole table, and the scores "
            "are weighted to represent it. For another size, use --sample-rows."
        )
        return SampledEstimator(estimator, observation_weight), data

    def recount_rules(self, estimator: SampledEstimator, data: Dataset) -> None:
        """Count the rules of `estimator`, which was fitted to `data`, over the whole table."""
        with prefix_errors(self._file.source), show_status() as show:
            show("Counting each rule's rows")
            estimator.recount(prefetch(self._iterate_blocks(estimator.front_, data)), data)

    def _iterate_blocks(self, models: Sequence[Any], data: Dataset) -> Iterator[LabelledBlock]:
        """Yield the rows that have a target, with each column typed as it was in the sample."""
        sample = self.table.frame
        target = self.table.target
        assert target is not None
        roles = self._roles._replace(group=None, time=None, duration=None)
        role_columns = select_role_columns(sample, target, roles)
        types = {name: _get_type(sample[name]) for name in [target, *role_columns.names]}
        notation = {name: sample.attrs["notation"][name] for name in types}
        for model in models:
            options = make_reader_options(model)
            types |= options["types"]
            notation |= options["notation"]
        attribute_names = list({name: None for model in models for name in model.attribute_names})
        file_options = select_file_options(self._reading)
        reader = self._file.make_reader(
            target=target, types=types, notation=notation, **file_options
        )
        header_notes = list(reader.notes)
        encode_targets = _TargetEncoder(sample[target], data).encode
        weight_scale = 1.0
        if role_columns.weights is not None:  # Very small weights were scaled up in the sample.
            scaled = validate_weights(role_columns.weights, roles.weight_type, len(sample))
            weight_scale = scaled.sum() / role_columns.weights.sum()

        for frame in iterate_typed_blocks(reader, types):
            columns = select_role_columns(frame, target, roles)
            weights = None if columns.weights is None else weight_scale * columns.weights.to_numpy()
            if columns.exposure is not None:
                is_exposed = read_exposure(frame, "exposure", columns.exposure).values > 0
                weights = np.where(is_exposed, 1.0 if weights is None else weights, 0.0)
            if weights is not None and not weights.all():  # The sample may lack their class.
                frame = frame[weights > 0]
                weights = weights[weights > 0]
            attributes = models[0].schema.read_columns(frame, attribute_names)
            yield LabelledBlock(attributes, encode_targets(frame[target]), weights)
        print_reader_notes(note for note in reader.notes if note not in header_notes)


class _TargetEncoder:
    """Encodes a block's targets as `data` encodes those of the sample, `sample_targets`."""

    def __init__(self, sample_targets: pd.Series, data: Dataset) -> None:
        self._is_continuous = data.is_regression and not data.is_survival
        codes = pd.Series(data.y, sample_targets.array[data.source_indices])
        self._codes = codes[~codes.index.duplicated()]
        classes = data.classes.tolist()
        positive = find_one_vs_rest_class(classes)
        self._rest_code = 1 - classes.index(positive) if positive in classes else None

    def encode(self, targets: pd.Series) -> NDArray[Any]:
        if self._is_continuous:
            return validate_regression_target(targets, len(targets), str(targets.name))
        values = pd.Categorical(targets)
        indices = self._codes.index.get_indexer(values.categories).take(values.codes)
        if self._rest_code is None and (indices < 0).any():
            index = int(indices.argmin())
            raise ValueError(
                f"The target {targets.name!r} has {targets.iloc[index]!r} in row "
                f"{targets.index[index]}, but the sample has no such class. If the target is a "
                "regression, name it in --number."
            )
        return np.append(self._codes, self._rest_code or 0).take(indices)


def _get_type(column: pd.Series) -> ColumnType:
    """Return the reader's type for a `column` that it has converted."""
    if column.dtype == "category":
        return tuple(column.cat.categories)
    return {"b": "boolean", "M": "date"}.get(column.dtype.kind, "number")
