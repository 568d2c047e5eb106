"""How much a model depends on the rows that happened to be sampled, and on the seed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import Floats

from ..formatting import format_percent
from ..model import Model, RuleTerm
from .arguments import make_refit_dataset
from .cross_validation import ProgressCallback, check_estimator, clone_quietly, fit_if_needed
from .splits import SplitPlan, split_rows

MAX_RESAMPLES = 1_000
_FOLD_COUNT = 5
"""Each resample is the training rows of one of this many folds."""
_MAX_COMPARED_ROWS = 20_000
_MIN_RULE_CORRELATION = 0.7
"""Moving a threshold from the 90th to the 95th percentile leaves about this correlation."""


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """The result of `measure_stability`.

    Attributes
    ----------
    features : DataFrame
        By column: the ``frequency`` of models that read it, and whether it ``is_in_model``.
    rules : DataFrame
        By rule number, without a default rule: its ``text``, and the ``frequency`` of models that
        have a matching rule.
    disagreement : float
        The mean fraction of rows on which two of the models predict different classes. In a
        regression, their root mean squared difference over the target's standard deviation.
    resamples : int
    """

    features: pd.DataFrame
    rules: pd.DataFrame
    disagreement: float
    resamples: int

    def __repr__(self) -> str:
        lines = [
            f"Disagreement {format_percent(self.disagreement, 1)} in {self.resamples} resamples."
        ]
        chosen_features = self.features[
            (self.features["frequency"] > 0) | self.features.is_in_model
        ]
        for title, texts, frequencies in (
            ("feature", chosen_features.index, chosen_features["frequency"]),
            ("rule", self.rules["text"], self.rules["frequency"]),
        ):
            if len(texts):
                lines += ["", f"chosen  {title}"]
                for text, frequency in zip(texts, frequencies, strict=True):
                    lines.append(f"{format_percent(frequency):>6}  {text}")
        return "\n".join(lines)


def measure_stability(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    exposure: Any = None,
    resamples: int = 20,
    seed: int | None = None,
    callback: ProgressCallback | None = None,
) -> Stability:
    """Refit an estimator on resamples, and count how often each feature and rule is chosen.

    A resample is a stratified four fifths of the rows, drawn without replacement and fitted with a
    seed of its own. Groups and duplicates are drawn whole. Two rules match if they read the same
    columns, and the rows that they apply to have a correlation of at least 0.7 in magnitude.

    Parameters
    ----------
    estimator : estimator
        It is left as it is. If it is not fitted, a clone is, and gives the rules to look for.
    X, y, sample_weight, groups, exposure, callback
        As for `cross_validate`.
    resamples : int
    seed : int, optional
        For the resamples and their fits.

    Returns
    -------
    Stability

    Examples
    --------
    >>> from evolvent.datasets import loans
    >>> from evolvent.gabil import GabilClassifier
    >>> stability = measure_stability(GabilClassifier(random_state=0), *loans(), resamples=5)
    >>> float(stability.features.loc["missed_payments", "frequency"])
    1.0
    """
    if not (isinstance(resamples, Integral) and 2 <= resamples <= MAX_RESAMPLES):
        raise ValueError(
            f"resamples= must be at least 2 and at most {MAX_RESAMPLES:,}, not {resamples!r}."
        )
    check_estimator(estimator, "measure_stability")
    data = make_refit_dataset(estimator, X, y, sample_weight, groups, exposure=exposure)
    full_model = fit_if_needed(estimator, data).get_model()
    data = replace(data, default_positive=full_model.positive)
    rng = np.random.default_rng(seed)
    models = []
    for number, resample in enumerate(islice(_draw_resamples(data, rng), resamples), 1):
        if callback is not None:
            callback(number, resamples)
        refitted = clone_quietly(estimator).set_params(random_state=int(rng.integers(2**31)))
        models.append(refitted.fit_dataset(resample).get_model())
    compared_rows = data.subsample(_MAX_COMPARED_ROWS)
    return Stability(
        _count_features(full_model, models, data),
        _count_rules(full_model, models, compared_rows),
        _compute_disagreement(models, compared_rows),
        resamples,
    )


def _draw_resamples(data: Dataset, rng: np.random.Generator) -> Iterator[Dataset]:
    while True:
        for fold in split_rows(data, SplitPlan(data.clusters), _FOLD_COUNT, rng)[1]:
            yield data.reweight(fold.train)


def _count_features(full_model: Model, models: list[Model], data: Dataset) -> pd.DataFrame:
    names = pd.Index(list(data.features), name="feature")
    frequencies = np.mean([names.isin(model.inputs) for model in models], axis=0)
    columns = {"frequency": frequencies, "is_in_model": names.isin(full_model.inputs)}
    return pd.DataFrame(columns, names).sort_values("frequency", ascending=False, kind="stable")


def _count_rules(full_model: Model, models: list[Model], data: Dataset) -> pd.DataFrame:
    terms = full_model.compute_rule_terms(data.table)
    counts = np.zeros(len(terms))
    for model in models:
        candidates = model.compute_rule_terms(data.table)
        counts += [
            any(_is_same_rule(term, candidate, data.weights) for candidate in candidates)
            for term in terms
        ]
    columns = {"text": full_model.describe_rules().conditions, "frequency": counts / len(models)}
    rules = pd.DataFrame(columns, pd.RangeIndex(1, len(terms) + 1, name="rule"))
    return rules.loc[[bool(term.columns) for term in terms]]


def _is_same_rule(first: RuleTerm, second: RuleTerm, weights: Floats) -> bool:
    if (first.columns, first.is_linear) != (second.columns, second.is_linear):
        return False
    covariance = np.cov(first.multipliers, second.multipliers, aweights=weights, ddof=0)
    min_covariance = _MIN_RULE_CORRELATION * np.sqrt(covariance.diagonal().prod())
    return bool(abs(covariance[0, 1]) >= min_covariance)


def _compute_disagreement(models: list[Model], data: Dataset) -> float:
    """Return `Stability.disagreement`, as a mean over all pairs of `models`."""
    predictions = np.array([model.predict_encoded(data.table)[0] for model in models])
    if data.exposure is not None:  # Compare expected events, which are in the target's unit.
        exposure = data.exposure.values
        predictions = predictions * exposure
        if data.is_survival:
            hazards = [m.predict_cumulative_hazards(data.table, exposure[:, None]) for m in models]
            predictions = np.array(hazards)[..., 0]
    if data.is_regression:
        mean_square = 2 * np.average(predictions.var(axis=0, ddof=1), weights=data.weights)
        target_variance = np.cov(data.y, aweights=data.weights, ddof=0)
        return float(np.sqrt(mean_square / (target_variance or 1)))
    votes = np.array([(predictions == label).sum(axis=0) for label in np.unique(predictions)])
    agreements = (votes * (votes - 1)).sum(axis=0) / (len(models) * (len(models) - 1))
    return float(np.average(1 - agreements, weights=data.weights))
