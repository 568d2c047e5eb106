"""The result of scoring a model on labelled rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from evolvent.datasets.inference.columns import Floats

type Method = Literal["cross-validation", "held-out", "latest", "test", "training"]

_COMMON_KEYS = "method", "copies", "grouped_by", "ordered_by", "giveaways", "beats_baseline"
_REGRESSION_KEYS = "r2", "r2_error", "d2", "d2_error", "rmse", "mae", "median_error", "undefined"
_SURVIVAL_KEYS = (
    *("events", "concordance", "concordance_error"),
    *("horizon", "predicted_risk", "observed_risk"),
)
_CLASSIFICATION_KEYS = (
    *("positive", "auc", "auc_error", "gini", "ks", "riskiest_tenth"),
    *("log_loss", "baseline_log_loss"),
    *("accuracy", "standard_error", "baseline", "majority", "balanced_accuracy"),
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation:
    """The metrics that `evaluate` and `cross_validate` return. Inapplicable ones are NaN or None.

    The manual's page on scores defines each. It holds none of the rows that were tested.
    """

    method: Method
    rows: float  #: The total weight of the tested rows.
    beats_baseline: bool  #: Whether the model is significantly better than a constant.

    classes: tuple[Any, ...] = ()  #: The labels, or none for a regression.
    #: The weight of each true class (down) and predicted class (across).
    confusion: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    has_class_weights: bool = False  #: Whether class weights moved the decision threshold.
    majority: Any = None  #: The most frequent class.
    baseline: float = math.nan  #: The accuracy of always predicting `majority`.
    accuracy: float = math.nan
    standard_error: float = math.nan  #: The standard error of `accuracy`.
    log_loss: float = math.nan
    baseline_log_loss: float = math.nan  #: That of predicting the class frequencies for every row.

    positive: Any = None  #: Of two classes, the one whose probability is ranked.
    auc: float = math.nan
    auc_error: float = math.nan
    ks: float = math.nan  #: The largest gap between the true and the false positive rate.
    roc: pd.DataFrame | None = None  #: The false and the true positive rate at each threshold.
    #: The fraction of the `positive` class within each top-scoring fraction of the rows.
    gain: pd.Series[float] | None = None

    r2: float = math.nan
    r2_error: float = math.nan
    rmse: float = math.nan
    mae: float = math.nan
    median_error: float = math.nan
    baseline_rmse: float = math.nan  #: That of always predicting the mean.
    undefined: int = 0  #: The number of rows on which a formula has no finite value.
    d2: float = math.nan  #: Of a multiplicative scorecard, the fraction of deviance explained.
    d2_error: float = math.nan

    events: float | None = None  #: In a survival analysis, the weight of the rows with an event.
    concordance: float = math.nan  #: Harrell's C.
    concordance_error: float = math.nan
    horizon: float | None = None  #: The time by which risks are compared, here and in `bands`.
    predicted_risk: float = math.nan
    observed_risk: float = math.nan  #: The Kaplan-Meier estimate.
    survival_curves: pd.DataFrame | None = None  #: The Kaplan-Meier curve of each of `bands`.

    #: The mean prediction and the mean outcome, in up to ten bins.
    calibration: pd.DataFrame | None = None
    bands: pd.DataFrame | None = None  #: Up to ten equal bands of rows, the highest scores first.
    subgroups: pd.DataFrame | None = None  #: The main metrics within each value of ``by``.
    #: The 95% intervals of each rule's rate and, from `cross_validate`, of its points.
    intervals: pd.DataFrame | None = None
    miscalibration: tuple[float, float] | None = None  #: Those of all rows, if they clearly differ.
    #: From `evaluate`: each rule's coverage and rate, beside those in training.
    drift: pd.DataFrame | None = None
    #: From `evaluate`: each feature's population stability index, and its most changed bin.
    psi: pd.DataFrame | None = None
    #: From `cross_validate`: the log loss, or 1 - R², of the front's models within each size.
    by_size: Mapping[int, float] = field(default_factory=dict)

    copies: int = 0  #: The number of duplicate rows.
    grouped_by: tuple[str, ...] = ()  #: The columns whose equal values kept rows in one fold.
    has_split_clusters: bool = False  #: Whether a splitter separated duplicates or a group.
    ordered_by: str | None = None  #: The column by which the latest rows were chosen.
    #: From `cross_validate`: the estimate under the other reading of a column that may be a group
    #: key or a time axis.
    alternative: Evaluation | None = None
    #: A date that the model reads, but whose latest rows were too few or too alike for a test.
    unused_time_axis: str | None = None
    giveaways: tuple[str, ...] = ()  #: Possible target leakage: columns that alone predict it.
    has_initial_rules: bool = False  #: Whether learning started from given rules.

    @property
    def is_survival(self) -> bool:
        """Whether the metrics are those of a survival analysis."""
        return self.events is not None

    @property
    def has_probabilities(self) -> bool:
        """Whether its bins and bands hold probabilities, and not values of the target."""
        return bool(self.classes) or self.is_survival

    def __repr__(self) -> str:
        if self.is_survival:
            return f"C {self.concordance:.3f} ± {self.concordance_error:.3f} ({self.method})"
        if not math.isnan(self.d2):
            return f"D² {self.d2:.3f} ± {self.d2_error:.3f}, R² {self.r2:.3f} ({self.method})"
        if not self.classes:
            return f"R² {self.r2:.3f} ± {self.r2_error:.3f}, RMSE {self.rmse:.3g} ({self.method})"
        ranking = "" if math.isnan(self.auc) else f", AUC {self.auc:.3f} ± {self.auc_error:.3f}"
        return (
            f"Accuracy {self.accuracy:.1%} ± {100 * self.standard_error:.1f} ({self.method}; "
            f"always predicting {self.majority!r}: {self.baseline:.1%}){ranking}"
        )

    @property
    def per_class(self) -> pd.DataFrame:
        """Each class's rows, recall and precision. A fraction of no rows is NaN."""
        correct = self.confusion.diagonal()
        actual = self.confusion.sum(axis=1)
        predicted = self.confusion.sum(axis=0)
        with np.errstate(invalid="ignore"):
            columns = {"rows": actual, "recall": correct / actual, "precision": correct / predicted}
        return pd.DataFrame(columns, pd.Index(self.classes, dtype="object", name="class"))

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that have rows."""
        return float(self.per_class["recall"].mean())

    @property
    def gini(self) -> float:
        """The Gini coefficient, ``2 * auc - 1``."""
        return 2 * self.auc - 1

    @property
    def riskiest_tenth(self) -> float:
        """The fraction of the `positive` class that is in the top-scoring tenth of the rows."""
        return math.nan if self.gain is None else float(self.gain.loc[0.1])

    def to_dict(self) -> dict[str, Any]:
        """Return the metrics as values that JSON can hold."""
        task_keys = _CLASSIFICATION_KEYS if self.classes else _REGRESSION_KEYS
        keys = "rows", *(_SURVIVAL_KEYS if self.is_survival else task_keys), *_COMMON_KEYS
        metrics = {key: _to_json_number(getattr(self, key)) for key in keys}
        if self.classes:
            metrics["classes"] = as_records(self.per_class)
            metrics["confusion"] = [[*map(_to_json_number, row)] for row in self.confusion.tolist()]
            metrics["roc"] = None if self.roc is None else self.roc.round(6).to_dict("list")
        subgroups = None if self.subgroups is None else self.subgroups.rename_axis("subgroup")
        frames = {
            "bands": self.bands,
            "intervals": self.intervals,
            "psi": self.psi,
            "subgroups": subgroups,
        }
        metrics |= {key: None if f is None else as_records(f) for key, f in frames.items()}
        return metrics | {"alternative": self.alternative and self.alternative.to_dict()}


def as_records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return the rows of `frame` with their index, as values that JSON can hold."""
    records = frame.reset_index().astype(object).to_dict("records")
    return [{key: _to_json_number(value) for key, value in row.items()} for row in records]


def _to_json_number(value: Any) -> Any:
    """Return None for NaN and infinity, which JSON lacks, and an integral float as an integer."""
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        return None
    return int(value) if value.is_integer() else value
