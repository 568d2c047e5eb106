"""Notes on standard error: what was assumed, and which option changes it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.identifiers import ExclusionReason
from evolvent.estimators.evaluation import summary
from evolvent.estimators.evaluation.scores import Evaluation
from evolvent.estimators.formatting import format_count, format_list
from evolvent.estimators.model import Model
from evolvent.gabil import RuleSet
from evolvent.gabil.rules.unseen_values import find_absent_categories

from .flags import rewrite_as_flags
from .output import print_note

_MIN_GOOD_AUC = 0.8
_DEBATABLE_REASONS = ExclusionReason.ROW_ORDER, ExclusionReason.GROUP_KEY


@contextmanager
def print_warnings_as_notes() -> Iterator[None]:
    """Print each of Python's warnings in the block as a note, with flags for its parameters."""
    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = lambda message, *_, **__: print_note(rewrite_as_flags(str(message)))
        yield


def print_advice(model: Model, data: Dataset, scores: Evaluation | None) -> None:
    """Print what the owner of `data` may want to do next, given `model` and its `scores`."""
    exclusions = data.schema.exclusions
    if names := [name for name in exclusions if exclusions[name] in _DEBATABLE_REASONS]:
        print_note(f"To learn from {format_list(names)} after all, use --keep.")
    if data.has_undeclared_counts:
        print_note(
            f"The weights look like counts of {data.weights.sum():,.0f} observations, but --weight "
            f"is relative, so they amount to {data.effective_sample_size:,.0f}. If they are "
            "counts, use --count."
        )
    elif note := data.describe_dominant_weights():
        print_note(note)
    if scores is None:
        return
    _print_split_advice(data, scores)
    for warning in summary.list_warnings(scores):
        print_note(f"{warning} Leave it out with --drop.")
    if summary.has_no_positive_predictions(scores) and model.size and not scores.has_class_weights:
        print_note("To flag the riskiest rows, use --min-recall, --min-precision or --cost-ratio.")
    if size := summary.find_better_size(scores):
        print_note(f"A smaller model did better on the held-out rows: try --max-conditions {size}.")
    elif isinstance(model, RuleSet) and scores.auc < _MIN_GOOD_AUC:
        print_note("A scorecard may rank these rows better: try --scorecard.")


def print_unknown_values(
    model: Any, frame: Any, scores: Evaluation | None, is_sample: bool
) -> None:
    """Print what `frame` and `scores` have that `model` never saw, and the reverse."""
    scope = " of the sample" if is_sample else ""
    if unseen := model.unseen(frame):
        counts = ", ".join(f"{count:,} in {name!r}" for name, count in unseen.items())
        total = format_count(sum(unseen.values()), "cell") + scope
        print_note(
            f"{total} held a value that was new, rare or never missing in training: {counts}."
        )
    if model.schema.is_partial:
        for name, value, nearest in find_absent_categories(model, frame):
            hint = f" Did you mean {nearest!r}?" if nearest else ""
            print_note(f"The rules name {value!r}, but no row{scope} has it in {name!r}.{hint}")
    if scores is not None and (unknown := scores.classes[len(model.classes) :]):
        print_note(f"The rules never predict {format_list(unknown)}: such rows count as errors.")


def _print_split_advice(data: Dataset, scores: Evaluation) -> None:
    """Name the options that settle which of two estimates applies."""
    if scores.alternative is None:
        return
    keys = set(scores.grouped_by).symmetric_difference(scores.alternative.grouped_by)
    for name in sorted(keys):
        print_note(
            f"{name!r} may be a group key or a feature, so both estimates are given. If new rows "
            "will have new values of it, name it in --group."
        )
    if scores.ordered_by is not None and data.time_axis is None:
        print_note(f"If {scores.ordered_by!r} is not when each row was recorded, use --no-time.")
