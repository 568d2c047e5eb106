"""Export a rule list or a scorecard as one SQL expression."""

from evolvent.estimators.export.sql_printer import format_sql

from ..rules.base import RuleModel
from .lowering import lower_model
from .outputs import Output


def export_sql(model: RuleModel, dialect: str | None, output: Output) -> str:
    """Return a SQL expression in `dialect` that computes `output` of `model` for each row."""
    return format_sql(lower_model(model, output), model.schema, dialect)
