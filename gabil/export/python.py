"""Export a rule list or a scorecard as a Python function that needs only the standard library."""

from evolvent.estimators.export.python_printer import format_python

from ..rules.base import RuleModel
from .lowering import lower_model
from .outputs import Output


def export_python(model: RuleModel, output: Output) -> str:
    """Return the source of ``predict(row)``, which computes `output` of `model` for one row."""
    return format_python(lower_model(model, output), model.schema, output)
