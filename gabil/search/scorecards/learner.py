"""From a training dataset to a front of scorecards: encode, evolve, decode, refit and round."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evolvent import ga
from evolvent.datasets.dataset import Dataset
from evolvent.estimators.losses import choose_loss
from evolvent.ga.genomes import Ragged, compute_offsets

from ...genome.discretise import build_encoding, check_cardinality
from ...genome.encoding import Encoding, Hypothesis
from ...models import Scorecard
from ...rules.conditions import Condition, IntervalCondition
from ...rules.terms import LinearTerm
from ...settings import SearchConfig
from ..coverage import build_bitsets, encode_columns
from ..evolution import MAX_RULES, FitResult, evolve
from ..penalties import HALF_PENALTY_SAMPLE_SIZE, compute_penalties
from .finishing.decoding import decode_terms
from .finishing.postprocessing import build_front
from .genome import CONSTANT, TERM_KIND, ScorecardEncoding
from .loss_settings import LOSS_SETTINGS, LossSettings
from .numeric_features import FeatureRange, build_numeric_features, compute_feature_ranges
from .objective import Objective
from .required_columns import add_required_terms, check_required_columns
from .searcher import ScorecardSearcher
from .selection import TermSelector
from .space import ScorecardSpace
from .stepwise import SizeLimits
from .terms import SearchData
from .tuning import BUDGET, TUNING

MAX_CLASSES = 100


def learn_scorecard(
    data: Dataset,
    config: SearchConfig,
    initial_scorecard: Scorecard | None,
    thread_count: int,
    options: dict[str, Any],
) -> FitResult:
    """Return scorecards of increasing size for `data`, with the run and the best genome.

    Parameters
    ----------
    data : Dataset
    config : SearchConfig
    initial_scorecard : Scorecard or None
        Its terms are a member of the initial population.
    thread_count : int
    options : dict
        Keyword arguments for `ga.minimize`.

    Raises
    ------
    ValueError
        If there are more than `MAX_CLASSES` classes, or no scorecard can read a required column.
    """
    loss = choose_loss(data, config.positive)
    settings = LOSS_SETTINGS[type(loss)]
    class_count = 0 if data.is_regression else len(data.classes)
    if class_count > MAX_CLASSES:
        raise ValueError(f"y has {class_count:,} classes. A scorecard's limit is {MAX_CLASSES}.")

    search_rows = int(TUNING.search_rows * max(1, config.effort))
    sample = _draw_sample(data, max(search_rows, TUNING.final_fit_rows), settings)
    max_thresholds = int(min(TUNING.max_thresholds, 2 + 1.5 * data.effective_sample_size**0.5))
    binned_sample = _bin_target(sample, settings.threshold_quantiles)
    encoding = build_encoding(binned_sample, max_thresholds, _list_conditions(initial_scorecard))
    if class_count == 1:
        config = config._replace(required_columns=())
    check_required_columns(config, sample, encoding)
    if not encoding.fields or class_count == 1:
        objective = Objective.for_final_fit(loss, sample)
        return FitResult(build_front([], sample, data, objective, config, encoding))

    is_large = len(sample) > 1.5 * search_rows
    search_sample = _cap_sample_size(sample.subsample(search_rows)) if is_large else sample
    ranges = {}
    if config.linear_terms:
        ranges = compute_feature_ranges(search_sample, encoding, settings.clipped_tail_fraction)
    searcher = _build_searcher(search_sample, encoding, ranges, config, thread_count)
    if initial_scorecard is not None:
        options = {"initial": [_encode_scorecard(initial_scorecard, searcher.encoding)]} | options
    # On a subsample, a wider search costs little beside reading the whole dataset.
    budget = BUDGET.scale_by_effort(config.effort * len(sample) / len(search_sample))
    space = ScorecardSpace(searcher.encoding, MAX_RULES, searcher=searcher, budget=budget)
    if searcher.uses_backfitting:
        options = {
            "min_gain": searcher.compute_min_gain(searcher.null_fit.cost),
            "patience": 1,
        } | options
    result = _evolve_interruptibly(space, searcher, options)
    best_genome = result.best.words

    fit_sample = sample
    if is_large:
        if len(sample) < len(data.unique_rows.indices):
            fit_sample = _cap_sample_size(sample)
        searcher = _build_searcher(fit_sample, encoding, ranges, config, thread_count=1)
        if result.stopped_by != "interrupt":
            rng = np.random.default_rng(result.states[0].seed)
            best_genome = searcher.run_local_search(Ragged.from_arrays([best_genome]), 1, rng).data
    fit = searcher.rewrite_terms(best_genome)
    fit = add_required_terms(fit, searcher.selector, searcher.encoding, config)
    min_rule_weight = searcher.selector.data.min_rule_weight
    terms = decode_terms(fit, searcher.encoding, ranges, sample, config.directions, min_rule_weight)
    objective = Objective.for_final_fit(loss, fit_sample)
    front = build_front(terms, sample, data, objective, config, encoding)
    if class_count:
        check_cardinality(data, front[-1].training_scores["accuracy"])
    return FitResult(front, result, Hypothesis(fit.terms, searcher.encoding))


def _evolve_interruptibly(
    space: ScorecardSpace, searcher: ScorecardSearcher, options: dict[str, Any]
) -> ga.Result:
    """Return `evolve`'s result. If Ctrl-C precedes generation 0, make one of the best model yet."""
    try:
        return evolve(space, options, min_spread=searcher.typical_penalty)
    except KeyboardInterrupt:
        if not searcher.progress.best_fit:
            raise
    population = [Hypothesis(searcher.progress.best_fit.terms, searcher.encoding)] * 2
    result = evolve(space, {"initial": population, "population": 2, "generations": 0, "seed": 0})
    return replace(result, stopped_by="interrupt")


def _draw_sample(data: Dataset, row_count: int, settings: LossSettings) -> Dataset:
    """Return up to about `row_count` unique rows, stratified by class or by `strata_quantiles`."""
    if not settings.strata_quantiles or len(data.unique_rows.indices) <= row_count:
        return data.subsample(row_count, merged=True)
    sample = _bin_target(data, settings.strata_quantiles).subsample(row_count, merged=True)
    return replace(sample, classes=data.classes, labels=np.zeros_like(sample.labels))


def _cap_sample_size(subsample: Dataset) -> Dataset:
    """Limit the effective sample size to the row count, which a subsample's weights exceed."""
    capped_weight = subsample.observation_weight * subsample.effective_sample_size / len(subsample)
    return replace(subsample, observation_weight=max(subsample.observation_weight, capped_weight))


def _bin_target(data: Dataset, quantiles: Sequence[float]) -> Dataset:
    """Return `data` with the bins between any `quantiles` of the target as its classes."""
    if not quantiles:
        return data
    edges = np.unique(np.quantile(data.y, quantiles))
    bins, labels = np.unique(edges.searchsorted(data.y), return_inverse=True)
    return replace(data, classes=bins, labels=labels)


def _build_searcher(
    sample: Dataset,
    encoding: Encoding,
    ranges: Mapping[str, FeatureRange],
    config: SearchConfig,
    thread_count: int,
) -> ScorecardSearcher:
    objective = Objective.for_search(choose_loss(sample, config.positive), sample)
    sample_size = sample.effective_sample_size
    bin_indices = np.ascontiguousarray(encode_columns(sample, encoding).T)
    bin_offsets = compute_offsets(encoding.widths[:-1])
    single_class = np.zeros(len(sample), np.int64)  # The search needs no bitsets by class.
    rows = build_bitsets(bin_indices, single_class, sample.weights, bin_offsets, 1)
    growth_factor = max(sample_size / 1000, 1) ** TUNING.penalty_growth_exponent
    penalty_scale = objective.settings.penalty_scale * config.simplicity * growth_factor
    penalty_scale = penalty_scale * sample_size / (sample_size + HALF_PENALTY_SAMPLE_SIZE)
    min_observations = min(TUNING.min_rule_observations, sample_size / 20)
    fields = compute_penalties(encoding, sample.design_effects, penalty_scale)
    width_ratio = max(1, len(fields) / TUNING.wide_table_features)
    fields["penalty"] += config.simplicity * math.log(width_ratio) * fields["design_effect"]
    search_data = SearchData(
        rows=rows,
        numeric_features=build_numeric_features(sample, encoding, rows, ranges),
        fields=fields,
        monotonic_cst=np.array([config.directions.get(field.name, 0) for field in encoding.fields]),
        min_rule_weight=max(float(config.min_rows), sample.observation_weight * min_observations),
        l2_regularization=objective.prior_precision,
        allows_interactions=config.interactions,
    )
    limits = SizeLimits(config.max_conditions, config.max_rules)
    selector = TermSelector(search_data, limits, objective)
    term_encoding = ScorecardEncoding(encoding.fields, range(objective.output_count))
    y = sample.y if sample.exposure is None else np.stack([sample.y, sample.exposure.values])
    return ScorecardSearcher(term_encoding, selector, y, thread_count)


def _list_conditions(scorecard: Scorecard | None) -> Iterator[Condition]:
    """Yield the conditions and clipping ranges that an encoding of `scorecard` must express."""
    for term in scorecard or ():
        yield from term.conditions
        if term.linear_term:
            yield _make_range_condition(term.linear_term)


def _make_range_condition(linear_term: LinearTerm) -> IntervalCondition:
    return IntervalCondition(linear_term.column, ((linear_term.low, linear_term.high),))


def _encode_scorecard(scorecard: Scorecard, encoding: ScorecardEncoding) -> Hypothesis:
    encoded_terms = []
    for term in scorecard:
        conditions = list(term.conditions)
        kind = CONSTANT
        if term.linear_term:
            clipping_range = _make_range_condition(term.linear_term)
            conditions.append(clipping_range)
            kind = 1 + [field.can_express(clipping_range) for field in encoding.fields].index(True)
        words = encoding.encode_rule(conditions, term.output_index)
        words[TERM_KIND] = kind
        encoded_terms.append(words)
    genome = np.array(encoded_terms, np.uint64).reshape(-1, len(encoding.full_masks))
    return Hypothesis(genome, encoding)
