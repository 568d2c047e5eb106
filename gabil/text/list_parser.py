"""Build a rule list from its syntax tree."""

import re
from typing import Any

from evolvent.datasets.inference.schema import TableSchema

from ..rules.decision_list import DecisionList, Rule
from .condition_parser import Order, build_condition, infer_schema, read_conditions
from .resolution import resolve_labels
from .source import LINE_START, Source, compile_phrase
from .syntax import parse_span

_RULE_PARAGRAPH = compile_phrase(
    rf"\A\s*(?:and|or)\s|{LINE_START}(?:if|else|always)(?!\S)|(?<!\S)then(?!\S)"
)
_HEADER = re.compile(r"(?:\s*+#.*\n)*+\s*rows[ \t]+(?:\S+|\S*\".*\"\S*)[ \t]*\n")


def parse_rule_list[M: DecisionList](
    model_type: type[M],
    source: Source,
    orders: list[Order],
    schema: TableSchema | None,
    classes: list[Any] | None,
) -> M:
    """Return the rule list in `source`.

    Parameters
    ----------
    model_type : type
        The subclass of `DecisionList` to instantiate.
    source : Source
    orders : list of Order
        The "Order of" statements, which have been removed from `source`.
    schema, classes
        As for `parse_rules`.
    """
    span = source.find_rule_span(_RULE_PARAGRAPH)
    if span is None:
        raise source.make_error(0, "there are no rules. Write 'IF age > 30 THEN yes', 'ELSE no'.")
    start, end = span
    header = _HEADER.match(source.text, start)
    rule_trees = parse_span(source, (header.end() if header else start, end), "rules").children
    conditions_by_rule = [read_conditions(tree.children[0]) for tree in rule_trees[:-1]]
    conditions_by_rule.append([])  # The default rule.
    if schema is None:
        all_conditions = [each for conditions in conditions_by_rule for each in conditions]
        schema = infer_schema(all_conditions, orders)
    classes, labels = resolve_labels([tree.children[-1] for tree in rule_trees], classes)
    rules = tuple(
        Rule(tuple(build_condition(each, schema, orders) for each in conditions), label)
        for conditions, label in zip(conditions_by_rule, labels, strict=True)
    )
    class_weights = (1.0,) * len(classes)
    target = source.find_target(start) or model_type.target
    return model_type(rules, schema, tuple(classes), class_weights, target)
