"""SQL syntax in the dialect of one database, or in the subset that three of them share."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .layout import INDENT
from .sql_templates import TEMPLATES

DIALECTS = ("sqlite", "postgres", "duckdb", "mysql", "tsql", "bigquery", "snowflake", "spark")
_ALIASES = {"postgresql": "postgres", "mariadb": "mysql", "sqlserver": "tsql", "mssql": "tsql"}
_PLACEHOLDER = re.compile(r"\{(\d+)\}")
_MYSQL_GUARD = "/*! For MySQL, export in the mysql dialect. */"
"""MySQL would read "name" as a string. Only it executes this comment, and quotes it in an error."""
_SQLITE_GUARD = "WHEN 0 /* SQLite checks these names: /* */ * {0} */* /* */ 1 = 1 THEN NULL"
"""SQLite reads an unknown "name" as a string, but rejects an unknown `name`. Only it sees those,
since block comments nest in PostgreSQL and DuckDB. The condition is never true."""
_COMMENT_DELIMITER = re.compile(r"\*(?=/)|/(?=\*)")
_SNOWFLAKE_UNQUOTED_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")


@dataclass(frozen=True)
class Dialect:
    """Formats SQL fragments for one database.

    Attributes
    ----------
    name : str or None
        One of `DIALECTS`, or None for SQL that SQLite, PostgreSQL and DuckDB all run.
    columns : tuple of str
        The names of the table's columns, which can collide with each other or with a keyword.

    Examples
    --------
    >>> mysql = Dialect.from_name("MariaDB")
    >>> mysql.render("{0} || {1}", mysql.quote_identifier("first name"), mysql.format_literal("'s"))
    "CONCAT(`first name`, '''s')"
    """

    name: str | None = None
    columns: tuple[str, ...] = ()

    @classmethod
    def from_name(cls, dialect: str | None, columns: Iterable[str] = ()) -> Dialect:
        """Return the dialect that a user calls `dialect`, for a table with these `columns`."""
        if dialect is None:
            return cls(None, tuple(columns))
        name = re.sub(r"[\s_-]", "", str(dialect).lower())
        name = _ALIASES.get(name, name)
        if name not in DIALECTS:
            raise ValueError(f"dialect={dialect!r} is not one of {', '.join(DIALECTS)}.")
        return cls(name, tuple(columns))

    def render(self, template: str, *arguments: object) -> str:
        """Return `template` translated to this dialect, with `arguments` in {0}, {1} and so on.

        `template` must be valid in both SQLite and PostgreSQL. `arguments` are already in this
        dialect, and are not parenthesized.
        """
        return _substitute(_translate(template, self.name), arguments)

    def apply_template(self, names: str, argument: str) -> str:
        """Return `argument` in the named `TEMPLATES`, applied from the right: "hour zoned"."""
        return _substitute(_compose_templates(names, self.name), (argument,))

    def quote_identifier(self, column: str) -> str:
        """Return the name `column` as a quoted identifier."""
        _reject_nul(column)
        if self.name is None:
            return _quote(column, '"')
        if self.name == "sqlite":  # SQLite reads an unknown "name" as a string.
            return _quote(column, "`")
        if self.name == "spark" and "${" in column:
            raise ValueError(
                f"Spark would substitute a variable for the ${{...}} in the name {column!r}. "
                "Rename the column and fit again."
            )
        if self.name == "snowflake" and _SNOWFLAKE_UNQUOTED_NAME.fullmatch(column):
            # A name that was created without quotes is stored in upper case.
            has_namesake = sum(other.upper() == column.upper() for other in self.columns) > 1
            column = column if has_namesake else column.upper()
        from sqlglot import exp

        return exp.to_identifier(column, quoted=True).sql(self.name)

    def format_literal(self, value: Any) -> str:
        """Return `value` as a Boolean, numeric or string literal. A float round-trips exactly."""
        if isinstance(value, bool):
            if self.name in ("sqlite", "tsql"):
                return str(int(value))
            # SQLite reads TRUE as the name of a column, if there is one.
            is_shadowed = self.name is None and {"true", "false"} & {*map(str.lower, self.columns)}
            return f"(1 = {value:d})" if is_shadowed else str(value).upper()
        if isinstance(value, int | float):
            text = str(value + 0).removesuffix(".0")  # Adding 0 turns -0.0 into 0.0.
            if self.name == "snowflake" and "e" in text:
                return f"CAST('{text}' AS DOUBLE)"  # Its literals have at most 37 decimal places.
            # Without an exponent it is a DECIMAL, and a long one may be rounded twice.
            is_long_decimal = isinstance(value, float) and len(text) > 15 and "e" not in text
            return f"{text}e0" if is_long_decimal else text
        return self._format_string(str(value))

    def _format_string(self, text: str) -> str:
        _reject_nul(text)
        if self.name is None:
            return _quote(text, "'")
        if self.name == "mysql" and ("\\" in text or not text.isprintable()):
            return f"_utf8mb4 X'{text.encode().hex()}'"  # The meaning of \ depends on sql_mode.
        from sqlglot import exp

        literal = exp.Literal.string(text).sql(self.name)
        if self.name == "spark":  # It substitutes variables even within a string.
            return literal.replace("${", r"\u0024{")
        if self.name == "tsql":  # A backslash and a line break are a line continuation.
            prefix = "" if text.isascii() else "N"
            return prefix + re.sub(r"(?<=\\)(?=[\r\n])", f"' + {prefix}'", literal)
        return literal

    def cast_to_double(self, expression: str) -> str:
        """Return `expression` cast to a double."""
        return self.render("CAST({0} AS FLOAT8)", expression)

    def format_double(self, value: float) -> str:
        """Return `value` cast to a double, so that arithmetic on it is in double precision."""
        return self.cast_to_double(self.format_literal(value))

    def format_in_list(
        self, operand: str, values: Iterable[Any], *, negated: bool = False, exact: bool = False
    ) -> str:
        """Return the condition that `operand` is in `values`, or if `negated` is not.

        With `exact`, text is compared character by character, whatever the column's collation.
        """
        literals = list(dict.fromkeys(map(self.format_literal, values)))
        if exact:
            operand = self.apply_template("exact", operand)
        if len(literals) == 1:
            return f"{operand} {'<>' if negated else '='} {literals[0]}"
        return f"{operand} {'NOT IN' if negated else 'IN'} ({', '.join(literals)})"

    def add_guards(self, expression: str, columns: Iterable[str]) -> str:
        """Return `expression`, which in the default dialect then fails where it would be wrong.

        That is in MySQL, and in SQLite if the table lacks one of the `columns` that it reads.
        """
        if self.name is not None:
            return expression
        names = [_quote(name, "`") for name in columns if not _COMMENT_DELIMITER.search(name)]
        lines = [f"CASE {_MYSQL_GUARD}"]
        if names:
            lines.append(INDENT + _SQLITE_GUARD.format(" * ".join(names)))
        if expression.startswith("CASE\n"):
            return "\n".join(lines) + expression.removeprefix("CASE")
        if names:
            return "\n".join([*lines, f"{INDENT}ELSE {expression}", "END"])
        return f"{_MYSQL_GUARD}\n{expression}"


def format_comment(text: str) -> str:
    """Return `text` as a block comment, with its delimiters and Spark's variables broken up."""
    return "/* " + _COMMENT_DELIMITER.sub(r"\g<0> ", text).replace("${", "$ {") + " */"


@functools.cache
def _compose_templates(names: str, dialect: str | None) -> str:
    chain = [TEMPLATES[name] for name in names.split()]
    is_shared = all(None in variants or "sqlite" not in variants for variants in chain)
    if dialect is None and not is_shared:
        sqlite_pieces = _compose_templates(names, "sqlite").split("{0}")
        postgres_pieces = _compose_templates(names, "postgres").split("{0}")
        return "{0}".join(map(_format_polyglot, sqlite_pieces, postgres_pieces, strict=True))
    composed = "{0}"
    for variants in chain:
        template = variants.get(dialect) or _translate(variants["*"], dialect)
        composed = composed.replace("{0}", template)
    return composed


def _format_polyglot(for_sqlite: str, for_others: str) -> str:
    """Return SQL that SQLite reads as `for_sqlite`, and PostgreSQL and DuckDB as `for_others`.

    Block comments nest in those two, and not in SQLite. The three share no function for a date's
    weekday or time zone, and no collation name.
    """
    if for_sqlite == for_others:
        return for_sqlite
    return f"/* SQLite: /* */ {for_sqlite} -- others: */ {for_others}".rstrip(" ") + "\n"


@functools.cache
def _translate(template: str, dialect: str | None) -> str:
    if dialect is None:
        return template
    import sqlglot

    (text,) = sqlglot.transpile(_PLACEHOLDER.sub(r"argument_\1", template), "postgres", dialect)
    if dialect == "tsql":
        text = text.replace("VARCHAR(MAX)", "NVARCHAR(MAX)")  # VARCHAR has only one code page.
    return re.sub(r"argument_(\d+)", r"{\1}", text)


def _substitute(template: str, arguments: tuple[object, ...]) -> str:
    return _PLACEHOLDER.sub(lambda match: str(arguments[int(match[1])]), template)


def _reject_nul(text: str) -> None:
    if "\0" in text:
        raise ValueError(f"SQL cannot represent the NUL character in {text!r}.")


def _quote(text: str, delimiter: str) -> str:
    return delimiter + text.replace(delimiter, 2 * delimiter) + delimiter
