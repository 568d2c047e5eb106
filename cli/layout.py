"""A model and its scores, as text for people and as JSON for scripts."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from evolvent.estimators.evaluation import summary, tables
from evolvent.estimators.evaluation.population import PopulationShift
from evolvent.estimators.evaluation.scores import Evaluation, as_records
from evolvent.estimators.model import Model
from evolvent.gabil.text.printing import align_table, wrap_text

from .output import get_output_width

_MIN_RULE_WIDTH = 24
_NUMBER_COLUMN_WIDTH = 6


def format_weights_note(column_name: str | None) -> str:
    """Return the paragraph that says why rows do not add up, if `column_name` holds weights."""
    if column_name is None:
        return ""
    return "\n".join(["", "", *_wrap([f"Rows are counted by their weight, {column_name!r}."])])


def format_scores(scores: Evaluation) -> str:
    """Return the summary of `scores`, any subgroups, and the classes unless one is the positive."""
    lines = ["", *_wrap(summary.format_summary(scores))]
    if scores.classes and scores.positive is None:
        lines += ["", *align_table(tables.make_class_table(scores))]
    if scores.subgroups is not None:
        lines += ["", *align_table(tables.make_subgroup_table(scores))]
    return "\n".join(lines)


def format_drift(model: Model, shift: Evaluation | PopulationShift) -> str:
    """Return the rules and the features of `model`, with how `shift` differs from training."""
    if shift.drift is None:
        lines = [model.to_text(get_output_width())]
    else:
        lines = _format_rule_drift(model, shift.drift)
    if shift.psi is not None:
        lines += ["", *align_table(tables.make_psi_table(shift.psi))]
        lines += _wrap([tables.format_psi_note(shift.psi)])
    return "\n".join(lines)


def _format_rule_drift(model: Model, drift: pd.DataFrame) -> list[str]:
    header, *statistics = tables.make_drift_table(model, drift)
    statistics_width = len(align_table([header, *statistics], pad=True)[0])
    rule_width = max(_MIN_RULE_WIDTH, get_output_width() - statistics_width - _NUMBER_COLUMN_WIDTH)
    table = [["", *header]]
    rules = zip(model.describe_rules().conditions, statistics, strict=True)
    for number, (text, cells) in enumerate(rules, 1):
        lines = wrap_text(text, rule_width)
        for i, line in enumerate(lines, 1):
            label = number if i == 1 else ""
            table.append(
                [f"{label:>2}  {line}", *(cells if i == len(lines) else [""] * len(cells))]
            )
    return [*align_table(table), *_wrap(tables.format_drift_note(model, drift))]


def format_front(front: Sequence[Model]) -> str:
    """Return the models of `front` by size. Those that fit on one line are shown too."""
    lines = align_table(tables.make_front_table(front))
    texts = list(map(str, front))
    if not any("\n" in text for text in texts):
        lines[1:] = (f"{line}  {text}" for line, text in zip(lines[1:], texts, strict=True))
    return "\n".join(lines)


def make_model_json(model: Model, scores: Evaluation | None) -> dict[str, Any]:
    """Return what `learn --json` prints for `model` and its `scores`."""
    return {
        "target": model.target,
        "rows": round(model.training_weight),
        "set_aside": model.schema.exclusions,
        model.size_name: model.size,
        **model.to_dict(),
        "provenance": dict(model.provenance),
        "scores": scores and scores.to_dict(),
    }


def make_drift_json(
    model: Model, shift: Evaluation | PopulationShift, target: str
) -> dict[str, Any]:
    """Return what `score --json` prints: the same, but with the statistics of the new rows."""
    result = make_model_json(model, shift if isinstance(shift, Evaluation) else None)
    result.update(target=target, rows=round(shift.rows))
    result["psi"] = None if shift.psi is None else as_records(shift.psi)
    if shift.drift is not None:
        drift = as_records(shift.drift)
        result["rules"] = [rule | drift[rule["rule"] - 1] for rule in result["rules"]]
    return result


def _wrap(sentences: Sequence[str]) -> list[str]:
    return [line for sentence in sentences for line in wrap_text(sentence, get_output_width())]
