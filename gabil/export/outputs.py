"""The outputs that an export can compute for each row."""

from typing import Literal

from ..rules.base import RuleModel
from ..rules.decision_list import DecisionList
from ..rules.scorecard import AdditiveModel

type Output = Literal["prediction", "risk", "rule", "total"]


def check_output(model: RuleModel, output: str) -> None:
    """Raise `ValueError` unless `model` can compute `output`."""
    is_scorecard = isinstance(model, AdditiveModel)
    has_probabilities = is_scorecard or (isinstance(model, DecisionList) and model.has_statistics)
    supported = ["prediction"]
    has_baseline = isinstance(model, AdditiveModel) and model.baseline is not None
    if has_baseline or (model.positive is not None and has_probabilities):
        supported.append("risk")
    supported.append("total" if is_scorecard else "rule")
    if output in supported:
        return
    message = f"output={output!r} is not one of this model's: {', '.join(supported)}."
    if output == "risk":
        message += " A risk needs two classes, and rules with training counts."
    raise ValueError(message)
