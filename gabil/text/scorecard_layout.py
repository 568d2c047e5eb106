"""Locate a scorecard's statements among the prose around them. The grammar then parses each."""

import re
from itertools import pairwise
from typing import Any, NamedTuple

from .source import ATOM, LINE_START, RuleTextError, Source, Span, compile_phrase
from .syntax import find_sentence_end, parse_span

LEGEND_EXAMPLES = (
    "'Odds of yes to no are even at a total of 9, and double every 4 points.' and optionally "
    "'Answer yes at a total above 5.', or for more classes 'Odds double every 4 points of lead.'"
)
HAZARD_EXAMPLE = "Hazard of death doubles every 4 points."

_SENTENCE_STARTS = {
    "odds": compile_phrase(rf"{LINE_START}(odds)\s"),
    "decision": compile_phrase(rf"{LINE_START}(answer)\s"),
    "special_values": compile_phrase(rf"{LINE_START}(special) values of\s"),
    "missing_points": compile_phrase(rf"{LINE_START}(missing) values earn\b"),
    "product": compile_phrase(rf"{LINE_START}(multiply) start\b"),
    "floor": compile_phrase(rf"{LINE_START}(a) total below\s"),
    "hazard": compile_phrase(rf"{LINE_START}(hazard) (?:of {ATOM} )?doubles?\b"),
    "baseline": compile_phrase(rf"{LINE_START}(cumulative) hazard by\s"),
}
_EXAMPLES = {
    "special_values": "Special values of months count only where named: -9, 999",
    "missing_points": "Missing values earn the average: income +3; age -2.",
    "product": "Multiply START by the factors that apply, for the mean.",
    "floor": "A total below 0 counts as 0.",
    "hazard": HAZARD_EXAMPLE,
    "baseline": "Cumulative hazard by days for a total of 0: 0.05 at 500; 0.12 at 1,000.",
}
_UNPARSED_SENTENCE = re.compile(rf"{LINE_START}(?:Answer|Odds) \S", re.MULTILINE)
_RISK_TABLE = re.compile(rf"{LINE_START}Total(?: +[-+]?\d\S*+)+ *(?:\n.*%[^\S\n]*$)+", re.MULTILINE)
_RULE_START = compile_phrase(
    rf"{LINE_START}(?:(?:else )?if(?!\S)|else(?= [-+×*]\d)|per(?= \S*\d)"
    rf"|start(?= (?:{ATOM}: )?[-+×*]?\d))"
)
_RULE_PARAGRAPH = compile_phrase(
    rf"{_RULE_START.pattern}|\A\s*(?:and|or)\s|\A[^\n]*\s[-+×]\d(?:[\d,.e+-]*\d)?(?: [\d,]+)?\s*\Z"
)
"""A paragraph that has a rule, continues one, or is one line that ends in points."""
_LIST_KEYWORD = compile_phrase(rf"{LINE_START}always(?!\S)|(?<!\S)(?:then|else(?! if\s))(?!\S)")
_INTERCEPT_LINE = re.compile(rf"{LINE_START}START +[-+×*]?\d", re.MULTILINE)


class Legend(NamedTuple):
    """The syntax trees of the "Odds" and "Answer" sentences, or None, and lists of the others."""

    odds: Any
    decision: Any
    special_values: list[Any]
    missing_points: list[Any]
    product: list[Any]
    floor: list[Any]
    hazard: list[Any]
    baseline: list[Any]


class RuleBlock(NamedTuple):
    """The offset at which the rules' paragraphs `start`, and the spans of their statements."""

    start: int
    header: Span
    rules: list[Span]


def is_scorecard(source: Source) -> bool:
    """Return whether `source` is a scorecard.

    A list has THEN or a default rule, and has no START, and no "Odds" or "Hazard" sentence.
    """
    if _find_sentences(source, "odds") or _INTERCEPT_LINE.search(source.masked):
        return True
    if _find_sentences(source, "hazard"):
        return True
    return bool(_RULE_START.search(source.masked) and not _LIST_KEYWORD.search(source.masked))


def extract_legend(source: Source) -> Legend:
    """Return the legend of `source`, and remove it and the risk table that is derived from it."""
    odds_spans = _find_sentences(source, "odds")
    odds = parse_span(source, odds_spans[0], "odds") if odds_spans else None
    source.remove(odds_spans)
    decision_spans = _find_sentences(source, "decision")
    decision = parse_span(source, decision_spans[0], "decision") if decision_spans else None
    source.remove(decision_spans)
    source.remove(match.span() for match in _RISK_TABLE.finditer(source.masked))

    invalid_spans = [match.span() for match in _UNPARSED_SENTENCE.finditer(source.masked)]
    invalid_spans += odds_spans[1:] + decision_spans[len(odds_spans) :]
    if odds and decision:
        is_binary_odds = odds.children[0] is not None
        if is_binary_odds == (decision.data == "highest_total"):
            invalid_spans += decision_spans
    if invalid_spans:
        raise _make_legend_error(source, invalid_spans[0])
    others = {symbol: _extract_sentences(source, symbol) for symbol in _EXAMPLES}
    return Legend(odds, decision, **others)


def find_rule_block(source: Source) -> RuleBlock:
    """Return the spans of the header and the rules of `source`. Each rule starts a line."""
    start, end = source.find_rule_span(_RULE_PARAGRAPH) or (0, 0)
    boundaries = [match.start() for match in _RULE_START.finditer(source.masked, start, end)]
    boundaries.append(end)
    return RuleBlock(start, (start, boundaries[0]), list(pairwise(boundaries)))


def _extract_sentences(source: Source, symbol: str) -> list[Any]:
    """Return the tree of each sentence that starts as `symbol` does, and remove them all."""
    spans = _find_sentences(source, symbol)
    trees = [parse_span(source, span, symbol) for span in spans]
    source.remove(spans)
    if invalid := _SENTENCE_STARTS[symbol].search(source.masked):
        raise source.make_error(invalid.start(1), f"write this as in {_EXAMPLES[symbol]!r}")
    return trees


def _find_sentences(source: Source, symbol: str) -> list[Span]:
    spans: list[Span] = []
    for match in _SENTENCE_STARTS[symbol].finditer(source.masked):
        start = match.start(1)
        is_continuation = bool(spans) and start < spans[-1][1]
        end = None if is_continuation else find_sentence_end(source, start, symbol)
        if end is not None:
            spans.append((start, end))
    return spans


def _make_legend_error(source: Source, span: Span) -> RuleTextError:
    return source.make_error(span[0], f"a classification scorecard ends with {LEGEND_EXAMPLES}")
