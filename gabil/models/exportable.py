"""What both kinds of rule model share: text, SQL, Python and HTML."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import pandas as pd

from evolvent.estimators.evaluation.report import render_report
from evolvent.estimators.evaluation.scores import Evaluation, as_records
from evolvent.estimators.evaluation.summary import format_heading
from evolvent.estimators.model import (
    Model,
)
from evolvent.ga.genomes import Floats

from ..export.html import RuleTable, render_rule_table
from ..export.outputs import Output
from ..export.python import export_python
from ..export.sql import export_sql
from ..rules.base import RuleModel
from ..rules.unseen_values import count_unseen
from ..text.printing import DEFAULT_TEXT_WIDTH, format_rules, wrap_text

PROBABILITY_DECIMALS = 4


class Exportable(RuleModel, Model):
    """A rule model that can be written as text, SQL, Python and HTML."""

    kind: ClassVar[str]

    def __repr__(self) -> str:
        return format_rules(self)

    def _repr_html_(self) -> str:
        return render_rule_table(self._make_table())

    @property
    def attribute_names(self) -> list[str]:
        return self.columns

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """Return a row for each rule."""

    def to_text(self, width: int = DEFAULT_TEXT_WIDTH) -> str:
        """Return the rules within `width` characters, under a sentence on their training table."""
        lines = [line for sentence in format_heading(self) for line in wrap_text(sentence, width)]
        return "\n".join([*lines, "", format_rules(self, width)])

    def to_dict(self) -> dict[str, Any]:
        """Return the text and the rows of `to_frame`, as values that JSON can hold."""
        return {"kind": self.kind, "text": str(self), "rules": as_records(self.to_frame())}

    def unseen(self, X: Any) -> dict[str, int]:
        """Return, by column of `X`, the number of new categories and unexpected missing values."""
        return count_unseen(self, X)

    def to_sql(self, dialect: str | None = None, output: Output = "prediction") -> str:
        """Return one SQL expression, which reads values in the format of the training table.

        Parameters
        ----------
        dialect : str, optional
            "sqlite", "postgres", "duckdb", "mysql", "tsql" (SQL Server), "bigquery", "snowflake" or
            "spark". By default the expression runs in the first three, and fails in MySQL.
        output : {"prediction", "risk", "rule", "total"}
            The risk is the positive class's probability, or that of an event by the middle
            horizon. Only a list has a rule, and only a scorecard a total.
        """
        return export_sql(self, dialect, output)

    def to_python(self, output: Output = "prediction") -> str:
        """Return the source of ``predict(row)``, which needs only the standard library.

        `output` is as for `to_sql`.
        """
        return export_python(self, output)

    def to_html(self, front: Sequence[Any] = (), evaluation: Evaluation | None = None) -> str:
        """Return a report as one self-contained page.

        Parameters
        ----------
        front : sequence of models
            An estimator's ``front_``, to be plotted.
        evaluation : Evaluation, optional
            From `cross_validate` or `evaluate`. Without it the page has the training metrics.
        """
        return render_report(self, front, evaluation)

    def render_report_section(self) -> str:
        return render_rule_table(self._make_table(), has_heading=True)

    @abstractmethod
    def _make_table(self) -> RuleTable:
        """Return the rules as the rows of an HTML table."""

    def _select_positive_column(self, probabilities: Floats) -> dict[str, Any]:
        """Return the named column of `probabilities` for the positive class, if there is one."""
        if self.positive is None:
            return {}
        return {f"probability_{self.classes[self.positive]}": probabilities[:, self.positive]}


def normalize_importances(importances: dict[str, float]) -> dict[str, float]:
    """Return `importances` scaled to a sum of 1, unless all are 0."""
    total = sum(importances.values())
    return {name: value / total if total else 0.0 for name, value in importances.items()}


def align_index(frame: pd.DataFrame, X: Any) -> pd.DataFrame:
    """Return `frame` with the index of `X`, or with row numbers if `X` is not a DataFrame."""
    return frame.set_axis(X.index if isinstance(X, pd.DataFrame) else range(len(frame)))
