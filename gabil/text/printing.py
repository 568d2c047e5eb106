"""Lay out rule lists and scorecards as text that `parse_rules` parses."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len

from evolvent.estimators.formatting import format_percent, format_probability, format_row_count

from ..rules.base import RuleModel
from ..rules.condition_groups import group_rules
from ..rules.decision_list import DecisionList
from ..rules.scorecard import AdditiveModel
from ..rules.terms import Term
from .condition_printing import format_conditions, format_linear_term
from .legend import (
    build_risk_table,
    compute_positive_fractions,
    format_intercept,
    format_legend,
    format_points,
    format_points_heading,
    format_risk_heading,
    has_start_line,
)
from .literals import QUOTED, format_class_label

DEFAULT_TEXT_WIDTH = 80

_MIN_RULE_WIDTH = 24
_COLUMN_GAP = "  "
_WORD = re.compile(rf"(?:{QUOTED}|\S)+")
_PHRASE = re.compile(rf"(?:{QUOTED}|\S|(?<!,) (?!or ))+")
"""Text up to a comma or an "or", where a long condition may be wrapped."""


class _RuleText(NamedTuple):
    """A rule's padded `keyword`, such as "IF ", and the `phrases` after it."""

    keyword: str
    phrases: list[str]


def format_rules(model: RuleModel, width: int = DEFAULT_TEXT_WIDTH) -> str:
    """Return the text of `model` in `width` columns, with its training statistics if it has any."""
    if isinstance(model, AdditiveModel):
        paragraphs = [_format_scorecard(model, width), align_table(build_risk_table(model))]
    else:
        assert isinstance(model, DecisionList)
        paragraphs = [_format_rule_list(model, width)]
    legend_lines = []
    for sentence in format_legend(model):
        legend_lines += _fill_lines(_WORD.findall(sentence), width, hanging_indent=2)
    paragraphs.append(legend_lines)
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def align_table(table: Sequence[Sequence[str]], *, pad: bool = False) -> list[str]:
    """Return a line for each row of `table`. The first column aligns left, and the others right.

    With `pad`, the lines keep their trailing spaces, so all have the same width.
    """
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = []
    for row in table:
        paddings = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
        right_aligned = [space + text for space, text in zip(paddings[1:], row[1:], strict=True)]
        lines.append(_COLUMN_GAP.join([row[0] + paddings[0], *right_aligned]))
    return lines if pad else [line.rstrip() for line in lines]


def wrap_text(text: str, width: int = DEFAULT_TEXT_WIDTH) -> list[str]:
    """Return `text` in lines of at most `width` columns, never broken inside a quoted string."""
    return _fill_lines(_WORD.findall(text), width)


def _format_rule_list(model: DecisionList, width: int) -> list[str]:
    *labels, default_label = [format_class_label(model.classes[rule.label]) for rule in model]
    default_indent = " " * len("THEN ") if labels else ""
    table = [[""], *([f"THEN {label}"] for label in labels), [default_indent + default_label]]
    if model.has_statistics:
        if model.positive is None:
            fractions = ["correct", *map(format_percent, model.precision)]
        else:
            positive_fractions = compute_positive_fractions(model)
            fractions = [format_risk_heading(model), *map(format_probability, positive_fractions)]
        row_counts = ["rows", *map(format_row_count, model.coverage)]
        for row, row_count, fraction in zip(table, row_counts, fractions, strict=True):
            row += [row_count, fraction]
    rule_texts = []
    for index, rule in enumerate(model.rules[:-1]):
        phrases = _prefix_conjunctions(format_conditions(rule, model.schema))
        rule_texts.append(_RuleText("ELSE IF " if index else "IF      ", phrases))
    rule_texts.append(_RuleText("", ["ELSE" if rule_texts else "ALWAYS"]))
    return _join_columns(rule_texts, [[line] for line in align_table(table, pad=True)], width)


def _format_scorecard(model: AdditiveModel, width: int) -> list[str]:
    groups = group_rules(model)
    base_rate = _get_base_rate(model)
    has_chains = any(len(group) > 1 for group in groups)
    keyword_width = len("ELSE IF ") if has_chains else 0
    rule_texts = []
    points = [format_points_heading(model)]
    statistics = [["rows"] if base_rate is None else ["rows", format_risk_heading(model)]]

    def add_line(text: _RuleText, points_text: str, weight: float, rate: float | None) -> None:
        rule_texts.append(text)
        points.append(points_text)
        statistics.append([format_row_count(weight)])
        if base_rate is not None:
            statistics[-1].append(format_probability(math.nan if rate is None else rate))

    if has_start_line(model):
        add_line(_RuleText("", ["START"]), format_intercept(model), model.rows, base_rate)
    for group in groups:
        terms = [rule[0] for rule in group]
        for index, (term, rule) in enumerate(zip(terms, group, strict=True)):
            keyword, phrases = _format_term_phrases(term, model, is_first=index == 0)
            text = _RuleText(keyword.ljust(keyword_width), phrases)
            add_line(text, format_points(model, rule), term.rows, term.mean)
        other_weight = model.rows - sum(term.rows for term in terms)
        if base_rate is not None and other_weight > 1e-6 * model.rows:
            events = base_rate * model.rows - sum(term.rows * (term.mean or 0) for term in terms)
            rate = min(max(round(events / other_weight, 5), 0), 1)
            add_line(_RuleText("", ["ELSE"]), "+0", other_weight, rate)
    if not rule_texts:
        return []
    return _join_columns(rule_texts, _align_points(model, points, statistics, width), width)


def _get_base_rate(model: AdditiveModel) -> float | None:
    """Return the training rate of the positive class, if `model` is a table of bins by feature."""
    is_binned = all(len(term.columns) == 1 and not term.linear_term for term in model)
    if not (model.terms and is_binned and model.positive is not None and model.has_statistics):
        return None
    histogram = model.schema[model.columns[0]].histogram
    if histogram is None:
        return None
    bins = zip(histogram.weights, histogram.means, strict=True)
    return sum(weight * (mean or 0) for weight, mean in bins) / sum(histogram.weights)


def _align_points(
    model: AdditiveModel, points: list[str], statistics: list[list[str]], width: int
) -> list[list[str]]:
    """Return the aligned lines of the right-hand columns, for the header and for each rule."""
    blocks = [_fill_lines(_PHRASE.findall(text), width * 2 // 5) for text in points]
    table = []
    for block, cells in zip(blocks, statistics, strict=True):
        table += [[line, *[""] * len(cells)] for line in block[:-1]]
        table.append([block[-1], *cells])
    if not model.has_statistics:
        table = [row[:1] for row in table]
    if len(model.intercept) == 1:  # An empty first column makes single numbers align right.
        padded_lines = align_table([["", *row] for row in table], pad=True)
        lines = (line.removeprefix(_COLUMN_GAP) for line in padded_lines)
    else:
        lines = (line for line in align_table(table, pad=True))
    return [[next(lines) for _ in block] for block in blocks]


def _format_term_phrases(term: Term, model: AdditiveModel, *, is_first: bool) -> _RuleText:
    phrases = _prefix_conjunctions(format_conditions(term, model.schema))
    if term.linear_term is None:
        return _RuleText("IF " if is_first else "ELSE IF ", phrases)
    linear_text = format_linear_term(term.linear_term, model.schema)
    if not phrases:
        return _RuleText("PER ", [linear_text])
    return _RuleText("PER ", [f"{linear_text},", f"WHERE {phrases[0]}", *phrases[1:]])


def _prefix_conjunctions(conditions: list[str]) -> list[str]:
    return [f"AND {text}" if index else text for index, text in enumerate(conditions)]


def _join_columns(rules: list[_RuleText], right_blocks: list[list[str]], width: int) -> list[str]:
    """Wrap `rules`, and start each of `right_blocks` beside the last line of its rule.

    The first of `right_blocks` is the header, which has no rule.
    """
    rule_width = max(_MIN_RULE_WIDTH, width - cell_len(right_blocks[0][0]) - len(_COLUMN_GAP))
    left_blocks = [[""], *(_wrap_rule(rule, rule_width, width) for rule in rules)]
    line_widths = [cell_len(line) for block in left_blocks for line in block]
    margin = max(size for size in line_widths if size <= rule_width) + len(_COLUMN_GAP)
    lines = []
    for left_lines, right_lines in zip(left_blocks, right_blocks, strict=True):
        padding = " " * (margin - cell_len(left_lines[-1]))
        lines += left_lines[:-1]
        lines.append(left_lines[-1] + padding + right_lines[0])
        lines += [" " * margin + line for line in right_lines[1:]]
    return [line.rstrip() for line in lines if line.strip()]


def _wrap_rule(rule: _RuleText, rule_width: int, page_width: int) -> list[str]:
    """Wrap `rule` at `rule_width`. One condition may extend to `page_width`.

    If the last line is then too long, an empty line follows it, for the right-hand columns.
    """
    indent = len(rule.keyword)
    lines = []
    for line in _fill_lines(rule.phrases, rule_width - indent):
        lines += _fill_lines(_PHRASE.findall(line), page_width - indent, hanging_indent=len("AND "))
    lines = [rule.keyword + lines[0], *(" " * indent + line for line in lines[1:])]
    return lines if cell_len(lines[-1]) <= rule_width else [*lines, ""]


def _fill_lines(words: Iterable[str], width: int, hanging_indent: int = 0) -> list[str]:
    lines: list[str] = []
    for word in words:
        if not lines:
            lines.append(word)
        elif cell_len(lines[-1]) + 1 + cell_len(word) <= width:
            lines[-1] += " " + word
        else:
            lines.append(" " * hanging_indent + word)
    return lines
