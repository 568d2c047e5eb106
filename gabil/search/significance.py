"""Two tests of whether a table has any signal, which guard a rule learner against pure noise.

The best of many random rules reduces the loss too. One test charges a model for the search that
found it, and detects a few strong effects of any shape. The other needs no search, and detects
several weak effects. Together they give a rule on about 1% of tables of pure noise.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.columns import CategoricalColumn, Column, factorize_column
from evolvent.estimators.metrics.counts import compute_poisson_deviances
from evolvent.ga.genomes import Floats

from ..genome.encoding import Encoding
from ..models import RuleSet, Scorecard
from .penalties import HALF_PENALTY_SAMPLE_SIZE, compute_penalties

_MARGIN = 3.5
"""The gain, in nats, that a model needs beyond the code length of its conditions."""
_ONE_CONDITION_DISCOUNT = 1.0
"""The margin is lower by this, divided by the size, since there are few short models to try."""
_SMALL_SAMPLE_CORRECTION = 60
"""The margin is higher by this, divided by the sample size, since small counts overstate a gain."""
_THRESHOLD_WEIGHT = 0.7
"""The multiplier for a threshold's code length, since adjacent thresholds give correlated tests."""
_EXACT_FIT_MARGIN_FRACTION = 0.2
"""The fraction of the margin that a model without training errors needs."""
_ASSOCIATION_LEVEL = 0.005
_MIN_CATEGORY_FRACTION = 0.05
"""A rarer category gets no indicator, since its statistic would have a heavy tail."""
_MAX_TESTED_ROWS = 10_000
_MAX_TESTED_COLUMNS = 200


def has_significant_model[M: (RuleSet, Scorecard)](
    models: Sequence[M],
    losses: Sequence[float],
    encoding: Encoding,
    data: Dataset,
    simplicity: float,
) -> bool:
    """Return whether some model's gain exceeds the code length of its conditions by a margin.

    The requirement falls as a model approaches an exact fit, if the sample is tiny or many rows
    repeat. Few distinct rows can be partitioned in fewer ways than the code length allows for.

    Parameters
    ----------
    models : sequence of RuleSet or of Scorecard
        In order of increasing size. The first is the null model, which has no rule.
    losses : sequence of float
        The negative log-likelihood of each model, in nats.
    encoding : Encoding
        The encoding that was searched.
    data : Dataset
    simplicity : float
        The estimator's parameter. A value below 1 relaxes the test.
    """
    # Uneven weights shrink the effective sample size, but must not relax the test.
    sample_size = max(data.effective_sample_size, len(data) - data.duplicate_count)
    tiny_sample_discount = 1 / (1 + (sample_size / HALF_PENALTY_SAMPLE_SIZE) ** 4)
    repeated_fraction = 1 - len(data.unique_rows.indices) / sample_size
    max_discount = max(tiny_sample_discount, repeated_fraction / 2)
    penalties = compute_penalties(encoding, data.design_effects, 1.0, _THRESHOLD_WEIGHT)["penalty"]
    penalty_by_name = dict(zip((field.name for field in encoding.fields), penalties, strict=True))

    def is_significant(model: M, loss: float) -> bool:
        if not model.size:
            return False
        mean_penalty = sum(penalty_by_name[name] for name in model.columns) / len(model.columns)
        gain = losses[0] - loss
        error_reduction = _compute_error_reduction(model, models[0])
        margin = _MARGIN - _ONE_CONDITION_DISCOUNT / model.size
        margin += _SMALL_SAMPLE_CORRECTION / sample_size
        if error_reduction == 1:
            margin *= _EXACT_FIT_MARGIN_FRACTION
        required_gain = (mean_penalty * model.size + margin) * min(simplicity, 1)
        required_gain *= 1 - error_reduction**4 * max_discount
        return gain > required_gain and _deflate_gain(gain, model, models[0], data) > required_gain

    return any(map(is_significant, models, losses, strict=True))


def _compute_error_reduction[M: (RuleSet, Scorecard)](model: M, null_model: M) -> float:
    """Return the fraction of the training errors, or of the loss in regression, that is removed."""
    if model.classes:
        error = 1 - model.training_scores["accuracy"]
        null_error = 1 - null_model.training_scores["accuracy"]
    else:
        error = model.training_loss
        null_error = null_model.training_loss
    return 1 - error / null_error if error < null_error else 0.0


def _deflate_gain[M: (RuleSet, Scorecard)](
    gain: float, model: M, null_model: M, data: Dataset
) -> float:
    """Return the `gain` of `model`, reduced if a few heavy or extreme rows account for it.

    Kish's sample size corrects for the relative weights of the whole table, but a rule can select
    the heavy rows. So the gain is divided by the number of observations that a row counts as,
    averaged by its contribution to the variance of the gain, as in a Rao-Scott correction. A
    numeric target can have heavy tails too, so its gain is at most that by the sandwich variance.
    """
    is_weighted = data.weight_type == "importance" and np.ptp(data.weights) > 0
    is_unbounded = data.is_regression and not data.is_survival
    if not (is_weighted or is_unbounded):
        return gain
    data = data.drop_duplicates()
    null_losses = _compute_row_losses(null_model, data)
    losses = _compute_row_losses(model, data)
    if not np.isfinite([null_losses, losses]).all():  # A squared error has overflowed.
        return gain
    row_gains = null_losses - losses
    row_gains /= abs(row_gains).max() or 1
    counts = data.weights / data.observation_weight
    variances = counts * row_gains**2
    if not variances.any():
        return gain
    if is_unbounded:
        gain = min(gain, float(2 * (counts @ row_gains) ** 2 / variances.sum()))
    return float(gain / max(1, np.average(counts, weights=variances)) if is_weighted else gain)


def _compute_row_losses(model: RuleSet | Scorecard, data: Dataset) -> Floats:
    """Return each row's log loss, squared error or deviance."""
    if isinstance(model, RuleSet) or model.classes:
        y_expected = model.compute_probabilities(data.columns, len(data))
        return model.loss.score_rows(data.y, data.y, y_expected).losses
    means = model.points_to_means(model.sum_points(data.columns, len(data)))
    exposure = 1.0 if data.exposure is None else data.exposure.values
    if model.baseline is not None:
        return compute_poisson_deviances(data.y, means * model.baseline.evaluate(exposure))
    return model.loss.score_rows(data.y, means, means * exposure).losses


def has_significant_association(data: Dataset) -> bool:
    """Return whether the features of `data` jointly correlate with its target.

    This is Rao's score test on ranks and indicators, so it assumes no distribution. The statistic
    is the number of observations times the sum of the squared canonical correlations.
    """
    data = data.drop_duplicates()
    if len(data) > _MAX_TESTED_ROWS:
        rng = np.random.default_rng(0)
        data = data.take_rows(rng.choice(len(data), _MAX_TESTED_ROWS, replace=False))
    counts = data.weights if data.weight_type == "frequency" else np.ones(len(data))
    feature_basis = _compute_basis(list(data.features.values())[:_MAX_TESTED_COLUMNS], counts)
    target_basis = _compute_basis([data.target_column], counts)
    correlations = feature_basis.T @ target_basis
    design_effect = max(data.design_effects.values(), default=1.0)
    statistic = (counts.sum() - 1) * np.square(correlations).sum() / design_effect
    return bool(correlations.size and chdtrc(correlations.size, statistic) < _ASSOCIATION_LEVEL)


def _compute_basis(columns: Sequence[Column], counts: Floats) -> Floats:
    """Return an orthonormal basis (row_count, rank) of the centered scores of `columns`."""
    fractions = counts / counts.sum()
    scores = np.array([row for column in columns for row in _compute_scores(column, fractions)])
    scores = scores.reshape(-1, len(counts)).T
    centered = (scores - fractions @ scores) * np.sqrt(fractions)[:, np.newaxis]
    basis, singular_values, _ = np.linalg.svd(centered, full_matrices=False)
    return np.asarray(basis[:, singular_values > 1e-6])


def _compute_scores(column: Column, fractions: Floats) -> list[Floats]:
    """Return an indicator for each common category of `column`, or its midranks from 0 to 1."""
    codes = factorize_column(column, sort=True) + 1  # Code 0 is for missing values.
    code_fractions = np.bincount(codes, fractions)
    if isinstance(column, CategoricalColumn):
        is_common = np.minimum(code_fractions, 1 - code_fractions) >= _MIN_CATEGORY_FRACTION
        return [(codes == code).astype(float) for code in np.flatnonzero(is_common)]
    midranks = code_fractions.cumsum() - code_fractions / 2
    midranks[0] = (1 + code_fractions[0]) / 2
    return [midranks[codes]]
