"""Turn the options of `evolvent learn` into an estimator."""

from pathlib import Path
from typing import Any, NamedTuple

from evolvent import gabil
from evolvent.datasets.dataset import Dataset
from evolvent.datasets.reader.names import require_name, require_names
from evolvent.gabil.rules.scorecard import DEFAULT_SCALE
from evolvent.gabil.storage import load_model

from .inputs import is_saved_model, read_rule_text
from .output import print_note
from .tables import prefix_errors
from .task import Task

_DIRECTIONS = {"up": 1, "+1": 1, "1": 1, "down": -1, "-1": -1}


class ScorecardOptions(NamedTuple):
    """The options that only a scorecard has, by the names of their flags."""

    monotonic: list[str] | None
    special_values: list[str] | None
    require: list[str] | None
    no_interactions: bool
    no_linear_terms: bool
    refit_points: bool
    base_score: float | None
    base_odds: float | None
    pdo: float | None

    def list_given_flags(self) -> list[str]:
        """Return the flags that the user gave."""
        return [
            "--" + name.replace("_", "-")
            for name, value in self._asdict().items()
            if value is not None and value is not False
        ]

    def to_parameters(self, data: Dataset) -> dict[str, Any]:
        """Return the estimator's parameters, with the names of columns as `data` spells them."""
        parameters: dict[str, Any] = {
            "interactions": not self.no_interactions,
            "linear_terms": not self.no_linear_terms,
            "evolve": not self.refit_points,
            "fit_points": self.refit_points,
        }
        if self.monotonic:
            parameters["monotonic_cst"] = dict(_parse_constraint(t, data) for t in self.monotonic)
        if self.special_values:
            parameters["special_values"] = _parse_special_values(self.special_values, data)
        if self.require:
            names = require_names(self.require, data.schema.columns, "required_columns")
            parameters["required_columns"] = names
        scale = self.base_score, self.base_odds, self.pdo
        if scale != (None, None, None):
            if data.is_regression:
                raise ValueError("--base-score, --base-odds and --pdo need two classes.")
            pairs = zip(scale, DEFAULT_SCALE, strict=True)
            parameters["scale"] = tuple(default if x is None else x for x, default in pairs)
        return parameters


def make_estimator(
    task: Task,
    is_scorecard: bool,
    is_textbook: bool,
    start: Path | None,
    decision: dict[str, Any],
    scorecard_options: ScorecardOptions,
    loss: Any,
    **parameters: Any,
) -> Any:
    """Return the kind of estimator that the options and the target call for.

    Parameters
    ----------
    task : Task
    is_scorecard, is_textbook : bool
    start : Path or None
        A saved model or a text of rules to evolve from.
    decision : dict
        At most one option that sets the decision threshold.
    scorecard_options : ScorecardOptions
    loss : str
        The loss of a regression.
    **parameters
        Passed to the estimator.
    """
    data = task.data
    initial_rules = None if start is None else _read_initial_rules(start, data)
    is_scorecard |= data.is_regression or isinstance(initial_rules, gabil.Scorecard)
    if data.is_regression and (decision or is_textbook):
        raise ValueError(
            f"{next(iter(decision), 'textbook')}= needs classes, but {data.target_name!r} is a "
            "regression target. If each value is a class, name it in --category."
        )
    if is_scorecard and (is_textbook or isinstance(initial_rules, gabil.RuleSet)):
        raise ValueError(
            f"{'--textbook' if is_textbook else '--start'} gives a list, not a scorecard."
        )
    if not is_scorecard and (flags := scorecard_options.list_given_flags()):
        raise ValueError(f"{flags[0]} is for scorecards, so add --scorecard.")
    parameters |= {"initial_rules": initial_rules, "keep": task.keep or None}
    parameters |= {"weight_type": data.weight_type, "progress": True}
    if is_scorecard:
        parameters |= scorecard_options.to_parameters(data)
    if data.is_survival:
        return gabil.ScorecardSurvivalAnalysis(**parameters)
    if data.is_regression:
        return gabil.ScorecardRegressor(loss=loss, **parameters)

    positive = task.positive
    if positive is None and data.default_positive is not None:
        positive = data.classes.tolist()[data.default_positive]
    if "balanced" in decision:
        decision = {"class_weight": "balanced"}
    elif "cost_ratio" in decision:
        if positive is None:
            raise ValueError("--cost-ratio needs two classes. Name one in --positive.")
        decision = {"class_weight": {positive: decision["cost_ratio"]}}
    if scorecard_options.monotonic and positive is not None:
        print_note(f"The directions of --monotonic refer to the probability of {positive!r}.")
        return gabil.ScorecardClassifier(positive=positive, **decision, **parameters)
    if is_scorecard:
        return gabil.ScorecardClassifier(positive=task.positive, **decision, **parameters)
    make_classifier = gabil.GabilClassifier.textbook if is_textbook else gabil.GabilClassifier
    return make_classifier(positive=task.positive, **decision, **parameters)


def _read_initial_rules(path: Path, data: Dataset) -> Any:
    """Return the rules of a saved model or a text, with every name checked against `data`."""
    saved = load_model(path) if is_saved_model(path) else None
    with prefix_errors(path if saved is None else f"{path}, as `evolvent show` prints it"):
        text = read_rule_text(path) if saved is None else saved.rules.to_text()
        return gabil.parse_rules(text, data.schema, None if data.is_regression else data.classes)


def _parse_special_values(texts: list[str], data: Dataset) -> dict[str, list[float]]:
    """Read each "column=-9,-8", or "-9,-8" for every numeric column."""
    numeric_names = [name for name in data.schema.columns if data.schema[name].kind == "number"]
    special_values: dict[str, list[float]] = {}
    for text in texts:
        name, _, listing = text.rpartition("=")
        try:
            codes = [float(code) for code in listing.split(",")]
        except ValueError:
            message = f"--special-values needs numbers, as in months=-9,-8, not {text!r}."
            raise ValueError(message) from None
        names = (
            [require_name(name, data.schema.columns, "special_values")] if name else numeric_names
        )
        for name in names:
            special_values.setdefault(name, []).extend(codes)
    return special_values


def _parse_constraint(text: str, data: Dataset) -> tuple[str, int]:
    name, _, direction = text.rpartition("=")
    if not name or direction.lower() not in _DIRECTIONS:
        raise ValueError(
            f"--monotonic needs a column and a direction, as in age=down, not {text!r}."
        )
    return require_name(name, data.schema.columns, "monotonic_cst"), _DIRECTIONS[direction.lower()]
