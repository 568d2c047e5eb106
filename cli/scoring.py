"""Score a model on a command's table: whole, or if it is large, on a stratified sample."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolvent.datasets import Table
from evolvent.datasets.inference.targets import encode_classes
from evolvent.datasets.inference.weights import WeightType, validate_weights
from evolvent.datasets.large.blocks import iterate_typed_blocks, list_float_columns, read_rows
from evolvent.datasets.large.sampler import RowSample, StratifiedSampler
from evolvent.datasets.reader.read import read_whole_table
from evolvent.datasets.reader.table_reader import TableReader
from evolvent.estimators.evaluation.large_tables import BlockScorer
from evolvent.estimators.evaluation.population import PopulationShift, compare_population
from evolvent.estimators.evaluation.scores import Evaluation
from evolvent.estimators.evaluation.validation import evaluate
from evolvent.estimators.model import Model

from .inputs import RoleColumns, Roles, make_reader_options, select_column, select_role_columns
from .notes import print_unknown_values
from .options import ReadOptions
from .output import print_note, show_status
from .tables import TableFile, prefix_errors, print_reader_notes

_EVENT_CODE_COUNT = 2**10


class ScoredTable:
    """The rows of `file` to score `model` on, with the columns read as it knows them.

    Parameters
    ----------
    model : Model
    file : TableFile
    target : str
    roles : Roles
        Any columns of weights, groups, exposures and durations.
    reading : ReadOptions
    requires_target : bool
        If False, a `target` that is absent or empty is no error.

    Attributes
    ----------
    table : Table
        All the rows, or a sample of a large table.
    """

    def __init__(
        self,
        model: Model,
        file: TableFile,
        target: str,
        roles: Roles,
        reading: ReadOptions,
        requires_target: bool = True,
    ) -> None:
        self._model = model
        self._source = file.source
        self._roles = roles._replace(time=None)
        self._scorer = BlockScorer(model)
        self._sampling_weights: pd.Series[float] | None = None
        options = make_reader_options(model, target) | reading
        weight_name = roles.weight or roles.count
        if weight_name:
            options["types"].setdefault(weight_name, "number")
        with prefix_errors(file.source), show_status() as show:
            if requires_target or _has_values(file.make_reader(**options), target):
                options["target"] = target
            reader = file.make_reader(**options)
            self.table: Table
            if sample_size := file.choose_sample_size(reader):
                show("Scoring the table")
                # The other columns would become text, which for floats takes most of the time.
                floats = set(list_float_columns(reader)) - {target, *options["types"]}
                reader = file.make_reader(**options, numbers=floats)
                sample = self._draw_sample(file.make_reader(**options), sample_size)
                self.table, self._sampling_weights = read_rows(reader, sample)
            else:
                self.table = read_whole_table(reader)
        print_reader_notes(self.table.notes)

    def compute_scores(self, by: str | None, positive: str | None) -> Evaluation:
        """Return the model's scores. The table must have a target.

        `by` names a column of subgroups. In a survival analysis, `positive` is an event's value.
        """
        model = self._model
        frame = self.table.frame
        target = self.table.target
        with prefix_errors(self._source):
            columns = select_role_columns(frame, target, _add_exposure_role(self._roles, model))
            y: Any = frame[target]
            if model.is_survival:
                y = columns.make_survival_target(y, positive)
            unread = [name for name in columns.names if name not in model.inputs]
            X = frame.drop(columns=[target, *unread])
            weights, weight_type, groups = self._describe_rows(columns, by)
            scores = evaluate(
                model,
                X,
                y,
                sample_weight=weights,
                weight_type=weight_type,
                groups=groups,
                exposure=columns.exposure,
                by=None if by is None else select_column(frame, by, "by"),
            )
        print_unknown_values(model, X, scores, self._sampling_weights is not None)
        if self._sampling_weights is None:
            return scores
        grouped_by = scores.grouped_by if self._roles.group else ()
        drift = self._scorer.correct_drift(scores.drift)
        return replace(scores, drift=drift, grouped_by=grouped_by)

    def compare_population(self) -> PopulationShift:
        """Return how the table, which has no target, differs from the model's training table."""
        model = self._model
        frame = self.table.frame
        with prefix_errors(self._source):
            columns = select_role_columns(frame, None, self._roles)
            shift = compare_population(model, frame, *self._describe_rows(columns))
        print_note(
            f"There are no values of the target {model.target!r}, so only population stability is "
            "measured. To score another column, use --target."
        )
        print_unknown_values(model, frame, None, self._sampling_weights is not None)
        if self._sampling_weights is None:
            return shift
        return shift._replace(drift=self._scorer.correct_drift(shift.drift))

    def _draw_sample(self, reader: TableReader, size: int) -> RowSample:
        """Apply the model to every row of `reader`, and return a sample of about `size` rows."""
        target = reader.target
        roles = Roles(self._roles.weight, self._roles.count)
        names = {*self._model.inputs, *filter(None, [target, *roles])}
        header_notes = list(reader.notes)
        sampler = StratifiedSampler(size, seed=0)
        for frame in iterate_typed_blocks(reader, names or reader.layout.names[:1]):
            weights = None
            if (column := select_role_columns(frame, target, roles).weights) is not None:
                frame = frame[column > 0]
                weights = column[column > 0].to_numpy(float)
            if len(frame):
                y = None if target is None else _encode_targets(self._model, frame[target])
                strata = self._scorer.add_block(frame, y, weights)
                sampler.add_block(frame.index, strata, weights)
        sample = sampler.get_sample()
        if not sample.table_row_count:
            raise ValueError(f"No row has both a target {target!r} and a weight above 0.")
        print_reader_notes(note for note in reader.notes if note not in header_notes)
        estimates = "Each feature's stability is"
        if not self._scorer.has_exact_strata:
            estimates = "The scores, and each feature's stability, are"
        print_note(
            f"Applied the model to all {sample.table_row_count:,} rows. {estimates} estimated on a "
            f"stratified sample of {len(sample.weights):,}. For another size, use --sample-rows."
        )
        return sample

    def _describe_rows(
        self, columns: RoleColumns, by: str | None = None
    ) -> tuple[Any, WeightType, Any]:
        """Return the rows' weights, what those mean, and the groups that are not independent."""
        if self._sampling_weights is None:
            return columns.weights, self._roles.weight_type, columns.groups
        row_count = len(self._sampling_weights)
        weights = validate_weights(columns.weights, self._roles.weight_type, row_count)
        groups: Any = columns.groups
        is_exact = self._scorer.has_exact_strata and by is None and self._roles.weight is None
        if groups is None and not is_exact:
            groups = np.arange(row_count)  # The rows that one stands for are no further evidence.
        return weights * self._sampling_weights.to_numpy(), "frequency", groups


def _has_values(reader: TableReader, name: str) -> bool:
    if name not in reader.layout.names:
        return False
    return any(block[name].notna().any() for _, block in reader.iterate_blocks([name], True))


def _encode_targets(model: Model, targets: pd.Series) -> NDArray[Any]:
    """Return `targets` as `BlockScorer` takes them. Unknown classes share the last index."""
    if model.classes:
        labels = encode_classes(targets, len(targets), model.classes)[1]
        return np.minimum(labels, len(model.classes))
    if model.is_survival:
        return pd.util.hash_pandas_object(targets, index=False).to_numpy() % _EVENT_CODE_COUNT
    return targets.to_numpy(float)


def _add_exposure_role(roles: Roles, model: Model) -> Roles:
    """Return `roles` with the exposure or the duration of `model`, unless they name another."""
    if model.is_survival:
        return roles._replace(duration=roles.duration or model.exposure or "duration")
    if roles.duration is not None:
        raise ValueError("duration= is for a scorecard that was learned with one.")
    return roles._replace(exposure=roles.exposure or model.exposure)
