"""Export a formula as one SQL expression."""

from collections.abc import Sequence

from evolvent.datasets.inference.schema import TableSchema
from evolvent.estimators.export.sql_printer import format_sql

from ...program import Program
from .features import Feature
from .lowering import lower_formula
from .printing import to_infix


def export_sql(
    program: Program, features: Sequence[Feature], schema: TableSchema, dialect: str | None
) -> str:
    """Return SQL in `dialect` for `program` on `features` of a table with `schema`.

    It computes in doubles, and is NULL where the formula is infinite or undefined.
    """
    infix = to_infix(program, [feature.format_infix() for feature in features])
    return format_sql(lower_formula(program, features), schema, dialect, comment=infix)
