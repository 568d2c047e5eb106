"""Read numeric values in SQL as a model reads them.

A column learned from a DataFrame is used as it is. One learned from a file may also hold that
file's raw text, so its expression reverses the formatting that its `Notation` records.
"""

from evolvent.datasets.inference.schema import TableSchema
from evolvent.datasets.notation import Notation

from .dialects import Dialect
from .formats import get_ambiguous_separators, get_replacements
from .sql_dates import read_date_part

_LENIENT_DIALECTS = (None, "sqlite", "mysql", "tsql")
"""These cast an empty string to 0, where the others raise an error."""
_ROUNDING_DIALECTS = ("tsql", "snowflake")
"""These round a double when they cast it to text."""


def read_double(dialect: Dialect, schema: TableSchema, name: str) -> str:
    """Return SQL for the attribute `name` of `schema` as a double, or NULL if it is missing.

    A date becomes the seconds since 1970.
    """
    attribute = schema[name]
    if attribute.kind == "date":
        return dialect.cast_to_double(read_date_part(dialect, attribute, "seconds"))
    number = read_comparable_number(dialect, schema, name)
    return number if attribute.notation else dialect.cast_to_double(number)


def read_comparable_number(
    dialect: Dialect, schema: TableSchema, name: str, *, matches_zero: bool = True
) -> str:
    """Return SQL for a number or a date part, as the operand of a comparison.

    Parameters
    ----------
    dialect : Dialect
    schema : TableSchema
    name : str
        The name of the attribute.
    matches_zero : bool
        Whether the comparison is true for 0. If not, a missing value may be read as 0 instead of
        NULL, which gives shorter SQL.
    """
    attribute = schema[name]
    if attribute.source:
        return read_date_part(dialect, schema[attribute.source_column], attribute.source[1])
    column = dialect.quote_identifier(name)
    if attribute.notation is None:
        return column
    if attribute.notation.is_duration:
        raise ValueError(
            f"SQL cannot read the durations in {name!r}. Write them as numbers and fit again, or "
            "export to Python."
        )
    if attribute.notation.is_full_width:
        raise ValueError(
            f"SQL cannot read the full-width digits in {name!r}. Convert them to ASCII digits."
        )
    guards_empty = attribute.has_missing or (matches_zero and dialect.name in _LENIENT_DIALECTS)
    return _parse_number(dialect, column, attribute.notation, guards_empty)


def _parse_number(dialect: Dialect, column: str, notation: Notation, guards_empty: bool) -> str:
    """Return SQL that parses `column`. With `guards_empty`, an empty string becomes NULL."""
    replacements = get_replacements(notation)
    raw_text = dialect.apply_template("text", column)
    is_formatted = bool(replacements or notation.negatives)
    numeral = raw_text if is_formatted else column
    for old, new in replacements.items():
        numeral = (
            f"REPLACE({numeral}, {dialect.format_literal(old)}, {dialect.format_literal(new)})"
        )
    sign = ""
    if "1-" in notation.negatives:
        sign = f"CASE WHEN TRIM({numeral}) LIKE '%-' THEN -1 ELSE 1 END * "
        numeral = dialect.render("RTRIM(TRIM({0}), '-')", numeral)

    checks = []
    if notation.na_values:
        checks.append(dialect.format_in_list(raw_text, ["", *notation.na_values], negated=True))
    elif guards_empty and not notation.has_invalid_values:
        if is_formatted:
            numeral = f"NULLIF({numeral}, '')"
        else:
            numeral = dialect.apply_template("null_if_empty", numeral)
    if notation.has_invalid_values:
        checks.append(dialect.apply_template("is_numeral", numeral if is_formatted else raw_text))
    separators = get_ambiguous_separators(notation)
    for separator in separators:
        checks += [f"{raw_text} NOT LIKE '%{separator}{digits}'" for digits in ("_", "__")]
    requires_percent_sign = notation.has_invalid_values and notation.unit == "%"
    if requires_percent_sign:
        checks.append(f"(REPLACE({raw_text}, '%', '') <> {raw_text} OR {raw_text} = '0')")

    number = sign + dialect.cast_to_double(numeral)
    branch = f"WHEN {' AND '.join(checks)} THEN {number}" if checks else f"ELSE {number}"
    # As text, 1.234 can mean 1234, and 0.2 can be invalid. Only the value's SQL type decides.
    is_ambiguous = "." in (notation.thousands, *separators) or requires_percent_sign
    if is_ambiguous or (dialect.name in _ROUNDING_DIALECTS and numeral != column):
        is_number = dialect.apply_template("is_number", column)
        return f"CASE WHEN {is_number} THEN {dialect.cast_to_double(column)} {branch} END"
    return f"CASE {branch} END" if checks else number
