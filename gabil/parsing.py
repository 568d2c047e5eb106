"""Parse a rule list or a scorecard from printed or handwritten rule text."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from evolvent.datasets.inference.schema import TableSchema

from .models import RuleSet, Scorecard
from .text.condition_parser import extract_orders
from .text.list_parser import parse_rule_list
from .text.scorecard_layout import is_scorecard
from .text.scorecard_parser import parse_scorecard
from .text.source import Source


def parse_rules(
    text: str, schema: TableSchema | None = None, classes: Iterable[Any] | None = None
) -> Any:
    """Return the model in `text`. Training statistics and paragraphs of prose are ignored.

    Parameters
    ----------
    text : str
    schema : TableSchema, optional
        The schema against which every column, value and unit is validated. By default, one is
        inferred from the text.
    classes : iterable, optional
        The sorted class labels. By default, they are those that the text names.

    Returns
    -------
    RuleSet or Scorecard
        A scorecard if the rules have points.

    Raises
    ------
    RuleTextError
        A `ValueError` with the line, the column and the cause of the first error.

    Examples
    --------
    >>> print(parse_rules("if age >= 18 and plan in {pro, team} then stays else leaves"))
    IF      age >= 18 AND plan in {pro, team}  THEN stays
    ELSE                                            leaves
    """
    source = Source(text)
    orders = extract_orders(source)
    labels = None if classes is None else [_to_python_scalar(label) for label in classes]
    if is_scorecard(source):
        return parse_scorecard(Scorecard, source, orders, schema, labels)
    return parse_rule_list(RuleSet, source, orders, schema, labels)


def _to_python_scalar(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label
