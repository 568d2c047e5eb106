"""The steps of `evolvent learn`, ordered so that neither Ctrl-C nor a failure loses the model."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.reader.names import require_name
from evolvent.estimators import OutlierWarning
from evolvent.estimators.evaluation.cross_validation import cross_validate_dataset
from evolvent.estimators.evaluation.holdout import evaluate_holdout
from evolvent.estimators.evaluation.scores import Evaluation
from evolvent.estimators.evaluation.validation import evaluate_dataset
from evolvent.estimators.exceptions import TooFewRowsError

from .layout import format_scores, format_weights_note, make_model_json
from .notes import print_advice, print_warnings_as_notes
from .output import (
    INTERRUPTED_EXIT_CODE,
    DeferredErrors,
    get_output_width,
    print_json,
    print_note,
    show_status,
    write_text,
)


def fit_interruptibly(estimator: Any, data: Dataset, interruption_note: str) -> bool:
    """Fit `estimator` to `data`, and return whether Ctrl-C stopped it with a model in hand."""
    try:
        with print_warnings_as_notes():
            estimator.fit_dataset(data)
    except KeyboardInterrupt:
        if not hasattr(estimator, "front_"):
            raise
        print_note(interruption_note)
        return True
    return False


def learn_and_report(
    estimator: Any,
    data: Dataset,
    weight_name: str | None,
    recount: Callable[[], None] | None,
    run_test: Callable[[], Evaluation | None],
    model_path: Path | None,
    report_path: Path | None,
    as_json: bool,
) -> None:
    """Fit `estimator` to `data`, save and print the model, and only then call `run_test`.

    If `data` is a sample, `recount` gives the fitted model the statistics of the whole table.
    """
    note = "Interrupted. These are the best rules so far, and they are not tested."
    is_interrupted = fit_interruptibly(estimator, data, note)
    scores = None
    training_scores = None
    with DeferredErrors() as outputs:
        if recount is not None:
            try:
                if not is_interrupted:
                    outputs.run_step(recount)
            except KeyboardInterrupt:
                print_note("Interrupted. The rules are complete, but not tested.")
                is_interrupted = True
            if is_interrupted or outputs.errors:
                print_note("The rules' rows and rates are only estimates from the sample.")
        model = estimator.rules_
        if model_path is not None:
            outputs.run_step(estimator.save, model_path)
        if not as_json:
            text = model.to_text(get_output_width()) + format_weights_note(weight_name)
            outputs.run_step(write_text, text, None)
        try:
            if not is_interrupted:
                scores = outputs.run_step(run_test)
                if scores is None:
                    training_scores = evaluate_dataset(model, data, "training")
        except KeyboardInterrupt:
            print_note("Interrupted. The rules are complete, but not tested.")
            is_interrupted = True
        if as_json:
            outputs.run_step(print_json, make_model_json(model, scores))
        elif scores is not None:
            outputs.run_step(write_text, format_scores(scores), None)
        best_scores = scores or training_scores
        if report_path is not None:
            outputs.run_step(write_text, model.to_html(estimator.front_, best_scores), report_path)
        print_advice(model, data, best_scores)
    if is_interrupted:
        raise typer.Exit(INTERRUPTED_EXIT_CODE)


def score_folds(
    estimator: Any,
    data: Dataset,
    fold_count: int,
    seed: int,
    infers_time: bool,
    by: str | None = None,
    holdout: Dataset | None = None,
) -> Evaluation | None:
    """Return the result of `cross_validate_dataset`, or None with a note if `data` is too small.

    `by` names the column of subgroups, which may be a dropped one. The `holdout` rows of a large
    table are tested instead of folds, unless the model calls for another split.
    """
    if by is not None:
        by = require_name(by, [*data.schema.columns, *data.dropped_columns], "by")
    if holdout is not None:
        scores = evaluate_holdout(estimator, data, holdout, infers_time, by)
        if scores is not None:
            return scores
    try:
        with (
            show_status() as show,
            warnings.catch_warnings(action="ignore", category=OutlierWarning),  # Said already.
        ):

            def show_fold(number: int, fit_count: int) -> None:
                show(f"Cross-validating, fold {number} of {fit_count}")

            return cross_validate_dataset(
                estimator, data, fold_count, seed, infers_time, show_fold, by
            )
    except TooFewRowsError as error:
        print_note(f"{error} So the model is not tested.")
        return None
