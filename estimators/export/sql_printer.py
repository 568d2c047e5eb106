"""Print an expression tree as one SQL expression.

A comparison with NULL is unknown, which CASE treats as false, as the tree does with a missing
value. So only a condition that matches missing values mentions NULL.
"""

from collections.abc import Sequence
from dataclasses import replace

from evolvent.datasets.inference.columns import EPOCH
from evolvent.datasets.inference.schema import TableSchema

from . import nodes
from .dialects import Dialect, format_comment
from .layout import INDENT, MAX_LINE_WIDTH
from .nodes import Expression, Predicate
from .sql_columns import read_double
from .sql_conditions import format_membership, format_ranges
from .sql_functions import FunctionPrinter, Operand, format_arithmetic

_TIE_EPSILON = 0.5 / 10**nodes.COMPARISON_DECIMALS
"""Sums that differ by less than this are equal once rounded."""
_CONTINUATION = "\n" + " " * 10


def format_sql(
    expression: Expression, schema: TableSchema, dialect: str | None, comment: str | None = None
) -> str:
    """Return a SQL expression that computes `expression` for each row of a table.

    Parameters
    ----------
    expression : Expression
    schema : TableSchema
        Describes the columns that `expression` reads, and their format in the training file.
    dialect : str or None
        A name in `DIALECTS`, or None for SQL that SQLite, PostgreSQL and DuckDB all run.
    comment : str, optional
        Text to print as a comment at the top.

    Raises
    ------
    ValueError
        If `dialect` is unknown, or SQL cannot read a column's format.
    """
    printer = _SqlPrinter(Dialect.from_name(dialect, schema.columns), schema)
    result = printer.format_expression(expression)
    # CASE stops at the first true guard, so no function receives a value outside its domain.
    guards = dict.fromkeys([*printer.functions.undefined_guards, *result.infinity_guards])
    text = result.text
    if guards or comment:
        lines = [format_comment(comment)] if comment else []
        lines += [f"WHEN {guard} THEN NULL" for guard in guards]
        lines.append(f"ELSE {text}" if guards else f"WHEN 1 = 1 THEN {text}")
        text = _format_case_block(lines)
    return printer.dialect.add_guards(text, schema.get_source_columns(printer.attribute_names))


class _SqlPrinter:
    def __init__(self, dialect: Dialect, schema: TableSchema) -> None:
        self.dialect = dialect
        self.schema = schema
        self.functions = FunctionPrinter(dialect)
        self.attribute_names: list[str] = []  # Those that have been read so far.

    def format_expression(self, node: Expression) -> Operand:
        match node:
            case nodes.Literal():
                return self._format_literal(node)
            case nodes.Column():
                return Operand(self._format_column(node))
            case nodes.Clip():
                return Operand(self._format_clip(node))
            case nodes.Variable():
                return self.format_expression(node.value)
            case nodes.Arithmetic():
                return self._format_arithmetic(node)
            case nodes.Call():
                arguments = [self.format_expression(argument) for argument in node.arguments]
                return self.functions.format_call(node.function, arguments)
            case nodes.Indicator():
                condition = self._format_predicate(node.condition)
                one = self.dialect.format_double(1)
                return Operand(f"CASE WHEN {condition} THEN {one} ELSE 0e0 END")
            case nodes.Case():
                if not node.branches:
                    return self.format_expression(node.default)
                return Operand(_format_case_block(self._format_case_lines(node)))
            case nodes.Sum():
                return Operand(self._format_sum(node))
            case nodes.NonNegative():
                return Operand(self._format_non_negative(node))
            case nodes.Product():
                return Operand(self._format_product(node))
            case nodes.ArgMax():
                return Operand(self._format_argmax(node))

    def _format_guarded(self, node: Expression) -> str:
        """Return the text of `node`, for a parent that propagates infinity."""
        operand = self.format_expression(node)
        self.functions.undefined_guards += operand.infinity_guards
        return operand.text

    def _format_literal(self, node: nodes.Literal) -> Operand:
        if not node.is_double:
            return Operand(self.dialect.format_literal(node.value))
        return Operand(self._format_scientific(node.value), (), node.value, is_constant=True)

    def _format_scientific(self, value: float) -> str:
        """Return `value` with an exponent, which prevents integer division."""
        text = self.dialect.format_literal(float(value))
        if "e" not in text:
            text += "e0"
        return f"({text})" if value < 0 else text

    def _format_column(self, node: nodes.Column) -> str:
        self.attribute_names.append(node.name)
        text = read_double(self.dialect, self.schema, node.name)
        if self.schema[node.name].kind == "date":
            origin = self._format_scientific((node.origin - EPOCH.date()).total_seconds())
            text = f"(({text} - {origin}) / {self._format_scientific(node.unit_seconds)})"
        if node.fill is None:
            return text
        return f"COALESCE({text}, {self._format_guarded(node.fill)})"

    def _format_clip(self, node: nodes.Clip) -> str:
        low = self._format_guarded(node.low)
        high = self._format_guarded(node.high)
        filled = self._format_column(node.column)
        if self.dialect.name is not None:
            capped = self.dialect.apply_template("least", f"{high}, {filled}")
            return self.dialect.apply_template("greatest", f"{low}, {capped}")
        # SQLite has no GREATEST or LEAST.
        value = self._format_column(replace(node.column, fill=None))
        lines = [f"WHEN {value} > {high} THEN {high}", f"WHEN {value} < {low} THEN {low}"]
        return _format_case_block([*lines, f"ELSE {filled}"], INDENT)

    def _format_arithmetic(self, node: nodes.Arithmetic) -> Operand:
        left = self.format_expression(node.left)
        if node.operator == "/" and isinstance(node.right, nodes.Literal):
            right = Operand(repr(float(node.right.value)))  # This prevents integer division.
        else:
            right = self.format_expression(node.right)
        return format_arithmetic(left, node.operator, right)

    def _format_case_lines(self, node: nodes.Case) -> list[str]:
        lines = [self._format_when(branch) for branch in node.branches]
        return [*lines, f"ELSE {self._format_guarded(node.default)}"]

    def _format_when(self, branch: nodes.Branch) -> str:
        conjuncts = self._format_conjuncts(branch.condition)
        result = self._format_guarded(branch.result)
        line = f"WHEN {' AND '.join(conjuncts)} THEN {result}"
        if len(INDENT + line) <= MAX_LINE_WIDTH:
            return line
        return f"WHEN {f'{_CONTINUATION}AND '.join(conjuncts)} THEN {result}"

    def _format_sum(self, node: nodes.Sum) -> str:
        lines = [self.dialect.format_double(node.start)]  # A sum of integers could overflow.
        for term in node.terms:
            if _is_zero(term):
                continue
            text = self._format_term(term)
            lines.append(f"- {text[1:]}" if text.startswith("-") else f"+ {text}")
        return "(" + f"\n{INDENT}".join(lines) + ")"

    def _format_non_negative(self, node: nodes.NonNegative) -> str:
        total = self._format_sum(node.total)
        if self.dialect.name is None:  # SQLite has no GREATEST.
            return _format_case_block([f"WHEN {total} < 0 THEN 0e0", f"ELSE {total}"])
        return self.dialect.apply_template("greatest", f"0e0, {total}")

    def _format_product(self, node: nodes.Product) -> str:
        lines = [self.dialect.format_double(node.start)]
        lines += [f"* {self._format_term(term)}" for term in node.terms]
        return "(" + f"\n{INDENT}".join(lines) + ")"

    def _format_term(self, term: Expression) -> str:
        if isinstance(term, nodes.Case):
            lines = self._format_case_lines(term)
            one_line = " ".join(["CASE", *lines, "END"])
            return one_line if len(one_line) < MAX_LINE_WIDTH else _format_case_block(lines, INDENT)
        text = self._format_guarded(term)
        is_additive = isinstance(term, nodes.Arithmetic) and term.operator in ("+", "-")
        return f"({text})" if is_additive else text

    def _format_argmax(self, node: nodes.ArgMax) -> str:
        scores = [self._format_sum(score) for score in node.scores]
        keys = scores
        if node.offsets:
            offsets = map(self.dialect.format_literal, node.offsets)
            keys = [f"{score} + {offset}" for score, offset in zip(scores, offsets, strict=True)]
        has_integer_offsets = all(float(offset).is_integer() for offset in node.offsets)
        if not (has_integer_offsets and all(map(_is_integer, node.scores))):
            keys = [f"FLOOR(({key}) * 1e{nodes.COMPARISON_DECIMALS} + 0.5)" for key in keys]
        results = scores if node.labels is None else map(self._format_guarded, node.labels)
        candidates = list(zip(keys, results, strict=True))
        if self.dialect.name is None:  # SQLite has no GREATEST, and MariaDB no such subquery.
            selects = "\nUNION ALL ".join(
                f"SELECT {key}, {index}, {result} AS prediction"
                for index, (key, result) in enumerate(candidates)
            )
            return f"(SELECT prediction FROM (\n{selects}\nORDER BY 1 DESC, 2 LIMIT 1\n) AS totals)"
        highest_key = self.dialect.apply_template("greatest", ", ".join(keys))
        lines = [f"WHEN {key} THEN {result}" for key, result in candidates]
        return "\n".join([f"CASE {highest_key}", *lines, "END"])

    def _format_predicate(self, node: Predicate) -> str:
        return " AND ".join(self._format_conjuncts(node))

    def _format_conjuncts(self, node: Predicate) -> list[str]:
        match node:
            case nodes.And():
                return [self._format_predicate(condition) for condition in node.conditions]
            case nodes.Membership():
                self.attribute_names.append(node.column)
                return [format_membership(self.dialect, self.schema, node)]
            case nodes.InRanges():
                self.attribute_names.append(node.column)
                return [format_ranges(self.dialect, self.schema, node)]
            case nodes.Comparison():
                return [self._format_comparison(node)]

    def _format_comparison(self, node: nodes.Comparison) -> str:
        """Shift the threshold instead of rounding, since ROUND differs between dialects."""
        threshold = node.threshold
        if not _is_integer(node.left):
            threshold += _TIE_EPSILON if node.operator == ">" else -_TIE_EPSILON
        left = self._format_guarded(node.left)
        return f"{left} {node.operator} {self.dialect.format_literal(threshold)}"


def _format_case_block(lines: Sequence[str], indent: str = "") -> str:
    return f"\n{indent}{INDENT}".join(["CASE", *lines]) + f"\n{indent}END"


def _list_results(node: nodes.Case) -> list[Expression]:
    return [*(branch.result for branch in node.branches), node.default]


def _is_zero(node: Expression) -> bool:
    if isinstance(node, nodes.Case):
        return all(map(_is_zero, _list_results(node)))
    return node is nodes.ZERO


def _is_integer(node: Expression) -> bool:
    """Return whether `node` is known to be an integer on every row."""
    match node:
        case nodes.Literal():
            return float(node.value).is_integer()
        case nodes.Case():
            return all(map(_is_integer, _list_results(node)))
        case nodes.Sum():
            return float(node.start).is_integer() and all(map(_is_integer, node.terms))
    return False
