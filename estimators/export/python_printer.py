"""Print an expression tree as a Python function that needs only the standard library."""

import datetime
import inspect
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from evolvent.datasets.inference.schema import TableSchema

from . import ieee, nodes
from .layout import INDENT, MAX_LINE_WIDTH, Precedence, format_operation, get_precedence
from .nodes import COMPARISON_DECIMALS, Expression, Predicate
from .python_columns import format_row_parser

_IEEE_FUNCTIONS = {"div": "divide", "pow": "power", "min": "minimum", "max": "maximum"}
_MAX_BINARY_EXPONENT = 1000


class _Code(NamedTuple):
    text: str
    precedence: Precedence = Precedence.ATOMIC


def format_python(expression: Expression, schema: TableSchema, result_name: str) -> str:
    """Return the source of ``predict(row)``, which computes `expression` for one row.

    Parameters
    ----------
    expression : Expression
    schema : TableSchema
        Describes the columns that `expression` reads, and their format in the training file.
    result_name : str
        What the function's docstring calls its result, such as "prediction".
    """
    printer = _PythonPrinter(schema)
    printer.emit_return(expression)
    docstring = f'"""Return the {result_name} for `row`, a mapping from column names to values."""'
    blocks = [f"{docstring}\nimport math" if printer.uses_math else docstring]
    blocks += format_row_parser(schema, printer.referenced_values)
    blocks += [inspect.getsource(getattr(ieee, name)).rstrip() for name in sorted(printer.helpers)]
    blocks.append("\n".join(printer.statements))
    return "def predict(row):\n" + textwrap.indent("\n\n".join(blocks), INDENT) + "\n"


class _PythonPrinter:
    """Collects a function's `statements`, and the attributes and helpers that they use."""

    def __init__(self, schema: TableSchema) -> None:
        self.schema = schema
        self.statements: list[str] = []
        self.referenced_values: dict[str, set[str]] = {}
        self.helpers: set[str] = set()
        self.uses_math = False
        self._variable_names: set[str] = set()

    def emit_return(self, node: Expression) -> None:
        """Append the statements that return the value of `node`."""
        if isinstance(node, nodes.Case):
            lines = []
            for condition, result in node.branches:
                lines += self._format_header("if", condition)
                lines.append(f"{INDENT}return {self._format_result(result)}")
            lines.append(f"return {self._format_result(node.default)}")
        else:
            lines = [f"return {self._format_result(node)}"]
        self.statements += lines

    def _format_result(self, node: Expression) -> str:
        """Return the text of `node`. A literal keeps its type, since it may be a class label."""
        if isinstance(node, nodes.Literal):
            return _format_label(node.value)
        return self._format_expression(node).text

    def _format_expression(self, node: Expression) -> _Code:
        """Return the code for `node`, after appending any statements that it depends on."""
        match node:
            case nodes.Literal():
                is_number = isinstance(node.value, float) and not node.is_double
                return _Code(_format_number(node.value) if is_number else _format_label(node.value))
            case nodes.Column():
                return _Code(self._format_column(node), Precedence.CONDITIONAL)
            case nodes.Clip():
                low = self._format_expression(node.low).text
                high = self._format_expression(node.high).text
                return _Code(f"min(max({self._format_column(node.column)}, {low}), {high})")
            case nodes.Variable():
                return _Code(self._emit_assignment(node))
            case nodes.Arithmetic():
                left = self._format_expression(node.left)
                right = self._format_expression(node.right)
                text = format_operation(*left, node.operator, *right)
                return _Code(text, get_precedence(node.operator))
            case nodes.Call():
                return self._format_call(node)
            case nodes.Indicator():
                return _Code(f"float({self._format_predicate(node.condition)})")
            case nodes.Case():
                options = [
                    f"({self._format_result(result)}) if {self._format_predicate(condition)} else "
                    for condition, result in node.branches
                ]
                text = "".join(options) + self._format_result(node.default)
                return _Code(text, Precedence.CONDITIONAL)
            case nodes.Sum() | nodes.Product():
                name = self._allocate_name("total")
                self.statements.append(f"{name} = {float(node.start)!r}")
                self._emit_updates([node], [name])
                return _Code(name)
            case nodes.NonNegative():
                return _Code(f"max({self._format_expression(node.total).text}, 0.0)")
            case nodes.ArgMax():
                return _Code(self._emit_argmax(node))

    def _allocate_name(self, name: str) -> str:
        while name in self._variable_names:
            name += "_"
        self._variable_names.add(name)
        return name

    def _emit_assignment(self, node: nodes.Variable) -> str:
        if node.name not in self._variable_names:
            self._variable_names.add(node.name)
            value = self._format_expression(node.value).text
            self.statements.append(f"{node.name} = {value}")
        return node.name

    def _format_item(self, name: str, values: Sequence[str] = ()) -> str:
        self.referenced_values.setdefault(name, set()).update(values)
        return f"row[{name!r}]"

    def _format_column(self, node: nodes.Column) -> str:
        item = self._format_item(node.name)
        value = item
        if self.schema[node.name].kind == "date":
            origin = f"datetime({node.origin.year}, {node.origin.month}, {node.origin.day})"
            value = f"({item} - {origin}).total_seconds() / {node.unit_seconds}"
        if node.fill is None:
            self.uses_math = True
            return f"math.nan if {item} is None else {value}"
        return f"{self._format_expression(node.fill).text} if {item} is None else {value}"

    def _format_call(self, node: nodes.Call) -> _Code:
        if node.function == "float":  # Python's arithmetic is already in doubles.
            (argument,) = node.arguments
            if isinstance(argument, nodes.Literal):
                return _Code(repr(float(argument.value)))
            return self._format_expression(argument)
        arguments = [self._format_expression(argument).text for argument in node.arguments]
        if node.function == "exp2":
            return _Code(f"2 ** min({_MAX_BINARY_EXPONENT}, {arguments[0]})")
        if node.function == "square":
            helper = "power"
            arguments.append("2")
        elif node.function in _IEEE_FUNCTIONS:
            helper = _IEEE_FUNCTIONS[node.function]
        else:
            helper = "apply"
            arguments.insert(0, repr("fabs" if node.function == "abs" else node.function))
        self.helpers.add(helper)
        self.uses_math = True
        return _Code(f"{helper}({', '.join(arguments)})")

    def _emit_updates(
        self, sums: Sequence[nodes.Sum | nodes.Product], names: Sequence[str]
    ) -> None:
        """Apply the terms of `sums` to the variables `names`. Parallel terms share one `if`."""
        is_product = isinstance(sums[0], nodes.Product)
        operator = "*=" if is_product else "+="
        identity = nodes.ONE if is_product else nodes.ZERO
        for terms in zip(*(node.terms for node in sums), strict=True):
            cases = [term for term in terms if isinstance(term, nodes.Case)]
            if len(cases) < len(terms) or any(case.default is not identity for case in cases):
                lines = self._format_updates(terms, names, operator)
            else:
                lines = []
                for index, (condition, _) in enumerate(cases[0].branches):
                    results = [case.branches[index].result for case in cases]
                    updates = self._format_updates(results, names, operator) or ["pass"]
                    lines += self._format_header("elif" if index else "if", condition)
                    lines += [INDENT + update for update in updates]
            self.statements += lines

    def _format_updates(
        self, terms: Sequence[Expression], names: Sequence[str], operator: str
    ) -> list[str]:
        return [
            f"{name} {operator} {self._format_expression(term).text}"
            for name, term in zip(names, terms, strict=True)
            if term is not nodes.ZERO
        ]

    def _emit_argmax(self, node: nodes.ArgMax) -> str:
        totals = self._allocate_name("totals")
        best = self._allocate_name("best")
        self.statements.append(f"{totals} = {[float(score.start) for score in node.scores]}")
        self._emit_updates(node.scores, [f"{totals}[{i}]" for i in range(len(node.scores))])
        if node.offsets:
            pairs = f"zip({totals}, {list(map(float, node.offsets))})"
            scores = f"[round(total + offset, {COMPARISON_DECIMALS}) for total, offset in {pairs}]"
        else:
            scores = f"[round(total, {COMPARISON_DECIMALS}) for total in {totals}]"
        self.statements += [f"scores = {scores}", f"{best} = scores.index(max(scores))"]
        if node.labels is None:
            return f"{totals}[{best}]"
        return f"[{', '.join(map(self._format_result, node.labels))}][{best}]"

    def _format_header(self, keyword: str, condition: Predicate) -> list[str]:
        """Return the lines of ``if condition:``, with one conjunct to a line if it is long."""
        first, *others = self._format_conjuncts(condition)
        line = f"{keyword} {' and '.join([first, *others])}:"
        if len(INDENT + line) <= MAX_LINE_WIDTH:
            return [line]
        return [f"{keyword} (", INDENT + first, *(f"{INDENT}and {text}" for text in others), "):"]

    def _format_predicate(self, node: Predicate) -> str:
        return " and ".join(self._format_conjuncts(node))

    def _format_conjuncts(self, node: Predicate) -> list[str]:
        match node:
            case nodes.And():
                return [self._format_predicate(condition) for condition in node.conditions]
            case nodes.Membership():
                return [self._format_membership(node)]
            case nodes.InRanges():
                return [self._format_ranges(node)]
            case nodes.Comparison():
                left = f"round({self._format_expression(node.left).text}, {COMPARISON_DECIMALS})"
                return [f"{left} {node.operator} {_format_number(node.threshold)}"]

    def _format_membership(self, node: nodes.Membership) -> str:
        item = self._format_item(node.column, node.values)
        is_boolean = self.schema[node.column].kind == "boolean"
        members = [value.title() if is_boolean else _format_label(value) for value in node.values]
        if node.missing:
            members.append("None")
        if len(members) > 1:
            return f"{item} {'not in' if node.negated else 'in'} {{{', '.join(members)}}}"
        if node.missing or is_boolean:
            return f"{item} {'is not' if node.negated else 'is'} {members[0]}"
        return f"{item} {'!=' if node.negated else '=='} {members[0]}"

    def _format_ranges(self, node: nodes.InRanges) -> str:
        item = self._format_item(node.column)
        ranges = [_format_range(item, bounds) for bounds in node.ranges]
        if node.missing:
            return f"({' or '.join([f'{item} is None', *ranges])})"
        in_ranges = f"({' or '.join(ranges)})" if len(ranges) > 1 else ranges[0]
        return f"{item} is not None and {in_ranges}"


def _format_range(item: str, bounds: tuple[nodes.Bound, ...]) -> str:
    operator, value = bounds[-1]
    text = f"{item} {'==' if operator == '=' else operator} {_format_threshold(value)}"
    if len(bounds) == 1:
        return text
    lower_operator, lower_value = bounds[0]
    return f"{_format_threshold(lower_value)} {lower_operator.replace('>', '<')} {text}"


def _format_threshold(value: float | datetime.datetime) -> str:
    if isinstance(value, datetime.datetime):
        return repr(value).removeprefix("datetime.")
    return _format_number(value)


def _format_number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")  # Adding 0.0 turns -0.0 into 0.0.


def _format_label(value: Any) -> str:
    return repr(value if isinstance(value, int | float) else str(value))
