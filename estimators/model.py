"""The interface of every kind of model, so that no caller asks which kind it has."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolvent.datasets.inference.columns import Floats
from evolvent.datasets.inference.schema import TableSchema

from .bins import tabulate_bins
from .losses import Loss
from .metrics.sample import RowPredictions, WeightedSample


class RuleCoverage(NamedTuple):
    """The rows of a table that one rule applies to, and the rule's record in training."""

    is_covered: NDArray[np.bool_]
    class_index: int | None  #: The class that the rule's rate refers to, or None for a mean.
    training_weight: float
    training_rate: float
    is_predicted_class: bool | None = None  #: Whether the rule predicts that class, if any.


class RuleDescriptions(NamedTuple):
    """The text of a model's rules, for a table with a row for each."""

    conditions: list[str]
    outputs: list[str]  #: Each rule's class or points.
    output_title: str
    rate_title: str


class RuleTerm(NamedTuple):
    """One rule on the rows of a table, regardless of the rules before it."""

    columns: frozenset[str]  #: The attributes that it reads. A default rule has none.
    is_linear: bool
    #: For each row, 1 or the steps of a linear term if the conditions match, and otherwise 0.
    multipliers: Floats


class LinearPredictor(NamedTuple):
    """The points of a model that adds them up to one raw prediction, on the scale of its link."""

    points: Floats  #: As printed, of shape (rule_count,).
    link_scale: float  #: The raw prediction that one point adds.
    raw_prediction: Floats  #: Of shape (row_count,).


class Model(ABC):
    """A rule list, a scorecard or a formula. ``str`` gives it as people read it.

    In each method, `X` is a DataFrame that has the `inputs`, or an array that has all the columns.
    """

    title: ClassVar[str]
    """What a report calls it: "Rules", "Scorecard" or "Formula"."""
    size_name: ClassVar[str]
    """What `size` counts: "conditions" or "nodes"."""

    target: str
    """The name of the column that it predicts."""
    schema: TableSchema
    """The schema of its training table."""
    classes: tuple[Any, ...]
    """The sorted labels, or none for a regression."""
    positive: int | None
    """Of two classes, the index of the one whose probability it reports."""
    exposure: str | None = None
    """The name of the exposure, per unit of which it predicts, or of a survival's duration."""
    provenance: Mapping[str, Any]
    """The version, seed, settings and data fingerprint of its fit, or nothing if unknown."""

    if TYPE_CHECKING:  # A subclass may have it as a field or as a property.

        @property
        def training_scores(self) -> dict[str, float]:
            """Its scores on the training rows, if known. The first is the minimised loss."""

    @property
    @abstractmethod
    def loss(self) -> Loss:
        """The loss by which it is scored."""

    @property
    @abstractmethod
    def inputs(self) -> list[str]:
        """The columns that a table must have."""

    @property
    @abstractmethod
    def attribute_names(self) -> list[str]:
        """The attributes of `schema` that it reads, which may be parts of dates."""

    @property
    @abstractmethod
    def size(self) -> int:
        """Its complexity, in `size_name`."""

    @property
    def training_weight(self) -> float:
        """The total weight of its training rows, or 0 if it keeps no record of them."""
        return 0.0

    @property
    def is_multiplicative(self) -> bool:
        """Whether its points are natural logarithms, and are printed as multipliers."""
        return False

    @property
    def is_survival(self) -> bool:
        """Whether it predicts the risk of an event over time."""
        return False

    @property
    def horizon(self) -> float | None:
        """In a survival analysis, the time by which it reports a single risk."""
        return None

    @property
    def has_class_weights(self) -> bool:
        """Whether its decision threshold is moved from that of the most probable class."""
        return False

    @abstractmethod
    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's class or value, of shape (row_count,)."""

    def predict_encoded(self, X: Any) -> tuple[NDArray[Any], Floats]:
        """Return `predict` with classes as indices, and the expected target of each row.

        The second is as `Loss.invert_link` returns it, and NaN where it is unknown.
        """
        with np.errstate(all="ignore"):
            values = np.asarray(self.predict(X), float)
        return values, values

    def predict_cumulative_hazards(self, X: Any, times: Floats) -> Floats:
        """Return each row's cumulative hazard by its `times`, of shape (row_count, time_count)."""
        raise ValueError(f"A model of {self.target!r} that is no survival analysis has no hazard.")

    @abstractmethod
    def predict_frame(self, X: Any) -> pd.DataFrame:
        """Return the columns that `evolvent predict` adds, with a row for each row of `X`."""

    @abstractmethod
    def unseen(self, X: Any) -> dict[str, int]:
        """Return, by column, the number of values that training did not have."""

    def compute_contributions(self, X: Any) -> pd.DataFrame | None:
        """Return the points that each input adds to each row of `X`, if the model is additive."""
        return None

    def compute_importances(self) -> dict[str, float]:
        """Return a measure of each input's effect, as fractions that sum to 1."""
        return dict.fromkeys(self.inputs, 1 / max(len(self.inputs), 1))

    def tabulate_bins(self) -> pd.DataFrame:
        """Return each feature's training bins, in the columns feature, bin, rows, rate and points.

        The rate is that of the positive class, or the mean target. Only a scorecard has points:
        those of the rules on that feature alone, and for a linear term in the middle of the bin. A
        model that was read from text, or saved without histograms, has no bins.
        """
        return tabulate_bins(self.schema, dict.fromkeys(self.attribute_names))

    def reconstruct_training_predictions(self) -> tuple[WeightedSample, RowPredictions] | None:
        """Return its training sample and predictions, if the counts that it keeps imply them."""
        return None

    def iterate_rule_coverage(self, X: Any) -> Iterator[RuleCoverage]:
        """Yield the coverage of each of its rules on `X`, in the order of `describe_rules`."""
        return iter(())

    def compute_rule_terms(self, X: Any) -> list[RuleTerm]:
        """Return its rules as numeric features of `X`, in the order of `describe_rules`."""
        return []

    def compute_linear_predictor(self, X: Any) -> LinearPredictor | None:
        """Return its points and their sum on `X`, if it has one total."""
        return None

    def describe_rules(self) -> RuleDescriptions:
        """Return the text of its rules, if it has any."""
        return RuleDescriptions([], [], "", "")

    def render_report_section(self) -> str | None:
        """Return it as HTML for a report, or None if its text will do."""
        return None

    @abstractmethod
    def to_text(self, width: int = 80) -> str:
        """Return it as the commands print it, within `width` characters where possible."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return it as values that JSON can hold, for scripts."""

    @abstractmethod
    def to_sql(self, dialect: str | None = None) -> str:
        """Return one SQL expression for `predict`, in `dialect`."""

    @abstractmethod
    def to_python(self) -> str:
        """Return the source of ``predict(row)``, which needs only the standard library."""
