"""The sentences around a model, for the terminal and the report alike.

None has the words IF, THEN or ELSE outside quotes, so that `parse_rules` skips them.
"""

import math
from collections import defaultdict

from ..formatting import (
    format_count,
    format_list,
    format_number,
    format_percent,
    format_probability,
)
from ..model import Model
from .scores import Evaluation

_MIN_LOSS_REDUCTION = 0.1
"""A smaller model is clearly better if it saves this fraction of the smallest model's loss."""
_OUTLIER_ERROR_RATIO = 4
"""For normal errors the RMSE is 1.25 times the MAE. Only outliers make the ratio this large."""
_METHOD_PREFIXES = {
    "cross-validation": "Cross-validated ",
    "held-out": "Held-out ",
    "latest": "Held-out ",
    "test": "",
    "training": "Training ",
}


def format_heading(model: Model) -> list[str]:
    """Return sentences on the training table of `model`, and on its excluded columns."""
    if not model.training_weight:
        return [f"Rules for the target {model.target!r}."]
    exclusions = model.schema.exclusions
    facts = [format_count(model.training_weight, "row"), f"target {model.target!r}."]
    if not model.schema.is_partial:
        facts.insert(1, format_count(len(model.schema.columns) - len(exclusions), "feature"))
    sentences = [", ".join(facts)]
    if exclusions:
        names_by_reason = defaultdict(list)
        for name, reason in exclusions.items():
            names_by_reason[reason].append(name)
        parts = (f"{format_list(names)} ({reason})" for reason, names in names_by_reason.items())
        sentences.append(f"Set aside: {'; '.join(parts)}.")
    return sentences


def format_summary(scores: Evaluation) -> list[str]:
    """Return sentences with the metrics of `scores` beside their baselines, then the method."""
    first, *others = _format_metrics(scores)
    lines = [_capitalize(line) for line in [_METHOD_PREFIXES[scores.method] + first, *others]]
    if scores.method == "training":
        return [*lines, "The model learned from these rows, so expect less on new ones."]
    if not (scores.beats_baseline or scores.undefined):
        lines.append("The model does no better than the baseline, beyond what chance could give.")
    if scores.method in ("test", "latest") and scores.miscalibration:
        format_mean = format_probability if scores.has_probabilities else format_number
        predicted, observed = map(format_mean, scores.miscalibration)
        noun = "rate" if scores.has_probabilities else "mean"
        lines.append(
            f"The model expected a {noun} of {predicted} in these rows, but it is {observed}."
        )
    return [*lines, *_format_method(scores), *_format_alternative(scores)]


def list_warnings(scores: Evaluation) -> list[str]:
    """Return a sentence on the columns of `scores` that may leak the target, if there are any."""
    names = scores.giveaways
    if not names:
        return []
    subject = f"Each of {format_list(names)}" if names[1:] else f"The column {names[0]!r}"
    return [
        f"{subject} alone predicts the target almost exactly, which may be leakage. Is it known "
        "before the outcome?"
    ]


def has_no_positive_predictions(scores: Evaluation) -> bool:
    """Return whether `scores` has a positive class that was predicted for no row."""
    if scores.positive is None:
        return False
    return not scores.confusion[:, scores.classes.index(scores.positive)].any()


def find_better_size(scores: Evaluation) -> int | None:
    """Return the size of a smaller model that clearly did better on held-out rows, if any."""
    losses = list(scores.by_size.values())
    if not losses or not min(losses) < losses[-1] - _MIN_LOSS_REDUCTION * losses[0]:
        return None
    return min(scores.by_size, key=scores.by_size.__getitem__)


def _format_method(scores: Evaluation) -> list[str]:
    rows = format_count(scores.rows, "row")
    if scores.method == "test":
        return [f"Tested on {rows}."]
    lines = []
    if scores.method == "latest":
        lines.append(
            f"Learned on earlier rows, and tested on the latest {rows} by {scores.ordered_by!r}."
        )
    elif scores.method == "held-out":
        lines.append(f"One part of the table was held out: {rows}.")
    if scores.unused_time_axis is not None:
        lines.append(
            f"The latest rows by {scores.unused_time_axis!r} are too few or too alike for a test, "
            "so this does not show how the model does on later dates."
        )
    if scores.grouped_by:
        lines.append(f"Rows with the same {format_list(scores.grouped_by)} were held out together.")
    if scores.has_split_clusters:
        lines.append("This is optimistic, since the folds separate duplicates or rows of a group.")
    elif scores.copies:
        lines.append(f"Duplicate rows ({scores.copies:,}) were held out with their originals.")
    if scores.has_initial_rules:
        lines.append("This is optimistic where the starting rules were made from these same rows.")
    return lines


def _format_alternative(scores: Evaluation) -> list[str]:
    """Return the second estimate, and what distinguishes it from the first."""
    other = scores.alternative
    if other is None:
        return []
    if unseen_keys := [name for name in other.grouped_by if name not in scores.grouped_by]:
        condition = f"On new values of {format_list(unseen_keys)}"
    elif other.ordered_by != scores.ordered_by:
        condition = "With rows held out at random"
    else:
        seen_keys = [name for name in scores.grouped_by if name not in other.grouped_by]
        condition = f"On values of {format_list(seen_keys)} that were seen in training"
    return [f"{condition}: {_format_headline(other)}."]


def _format_metrics(scores: Evaluation) -> list[str]:
    if scores.is_survival:
        return _format_survival(scores)
    return _format_classification(scores) if scores.classes else _format_regression(scores)


def _format_headline(scores: Evaluation) -> str:
    """Return the one metric that best summarises `scores`, with its standard error."""
    if scores.is_survival:
        error = _format_error(scores, scores.concordance_error, 3)
        return f"Harrell's C {_format_score(scores.concordance, 3)}{error}"
    if not scores.classes:
        r2 = f"R² {_format_score(scores.r2, 3)}{_format_error(scores, scores.r2_error, 3)}"
        if math.isnan(scores.d2):
            return r2
        d2 = f"{_format_score(scores.d2, 3)}{_format_error(scores, scores.d2_error, 3)}"
        return f"{r2}, and deviance explained (D²) {d2}"
    if math.isnan(scores.auc):
        return _format_accuracy(scores)
    # An error that is not 0 is shown as at least 0.01.
    auc_error = max(scores.auc_error, 0.01) if scores.auc_error > 1e-9 else 0.0
    return f"AUC {_format_score(scores.auc, 2)}{_format_error(scores, auc_error, 2)}"


def _format_accuracy(scores: Evaluation) -> str:
    error = _format_error(scores, 100 * scores.standard_error, 1)
    return f"accuracy {format_percent(scores.accuracy, 1)}{error}"


def _format_survival(scores: Evaluation) -> list[str]:
    events = format_count(scores.events or 0, "event")
    if math.isnan(scores.concordance):
        return [f"scores are unavailable, since no two rows can be ranked, with {events}."]
    lines = [f"{_format_headline(scores)} (chance: 0.5), on {events}."]
    if scores.horizon is not None and not math.isnan(scores.observed_risk):
        lines.append(
            f"Risk by {format_number(scores.horizon)}: {format_percent(scores.predicted_risk, 1)} "
            f"predicted, and {format_percent(scores.observed_risk, 1)} observed (Kaplan-Meier)."
        )
    return lines


def _format_regression(scores: Evaluation) -> list[str]:
    if scores.undefined or not math.isfinite(scores.rmse):
        rows = format_count(scores.undefined or 1, "row")
        return [f"scores are unavailable, since the model is undefined or overflows on {rows}."]
    rmse = f"typical error (RMSE) {format_number(scores.rmse)}"
    if math.isnan(scores.r2):
        return [f"{rmse}."]
    lines = [
        f"{_format_headline(scores)}.",
        f"{rmse} (always predicting the mean: {format_number(scores.baseline_rmse)}).",
    ]
    if scores.rmse > _OUTLIER_ERROR_RATIO * scores.mae:
        lines.append(
            "A few extreme rows dominate these figures: half of the errors are within "
            f"{format_number(scores.median_error)}."
        )
    return lines


def _format_classification(scores: Evaluation) -> list[str]:
    lines = []
    if not math.isnan(scores.auc):
        captured = f"{format_percent(scores.riskiest_tenth)} of {scores.positive!r}"
        lines.append(f"{_format_headline(scores)}. The riskiest tenth of rows holds {captured}.")
    baseline = f"always predicting {scores.majority!r}: {format_percent(scores.baseline, 1)}"
    lines.append(f"{_format_accuracy(scores)} ({baseline}).")
    if not math.isnan(scores.log_loss):
        lines.append(
            f"Log loss {scores.log_loss:.3f} (with no rules: {scores.baseline_log_loss:.3f})."
        )
    if scores.has_class_weights:
        mean_recall = format_percent(scores.balanced_accuracy, 1)
        lines.append(f"Balanced accuracy, the mean recall, {mean_recall}.")
    if scores.positive is None:
        return lines
    _, recall, precision = scores.per_class.iloc[scores.classes.index(scores.positive)]
    if has_no_positive_predictions(scores):
        lines.append(f"No tested row reaches the decision threshold for {scores.positive!r}.")
    elif not math.isnan(recall):
        lines.append(
            f"Predictions of {scores.positive!r} have a recall of {format_percent(recall)} and a "
            f"precision of {format_percent(precision)}."
        )
    return lines


def _format_score(score: float, decimals: int) -> str:
    """Return `score` rounded, but never up to 1."""
    upper_bound = 1 if score >= 1 - 1e-9 else 1 - 0.1**decimals
    return f"{min(score, upper_bound):z.{decimals}f}"


def _format_error(scores: Evaluation, error: float, decimals: int) -> str:
    return "" if scores.method == "training" else f" ± {error:.{decimals}f}"


def _capitalize(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]
