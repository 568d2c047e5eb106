"""Export a formula as a Python function that needs only the standard library."""

from collections.abc import Sequence

from evolvent.datasets.inference.schema import TableSchema
from evolvent.estimators.export.python_printer import format_python

from ...program import Program
from .features import Feature
from .lowering import lower_formula


def export_python(program: Program, features: Sequence[Feature], schema: TableSchema) -> str:
    """Return the source of ``predict(row)`` for `program` on `features` of a table with `schema`.

    Like NumPy, the function returns infinity or NaN where Python would raise an exception.
    """
    return format_python(lower_formula(program, features), schema, "prediction")
