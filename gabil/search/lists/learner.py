"""Learn a rule list: encode the data, evolve, refine the thresholds and prune."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.ga.genomes import Ragged

from ...genome.discretise import build_encoding, check_cardinality
from ...genome.encoding import Encoding, Hypothesis, Words
from ...models import RuleSet
from ...rules.decision_list import Rule
from ...settings import SearchConfig
from ..class_prior import normalize_class_weights
from ..coverage import encode_rows, sample_rows
from ..evolution import MAX_RULES, FitResult, TableRuleSets, evolve
from ..fitting import attach_statistics, make_rule_set
from ..front import drop_dominated
from .beam_search import run_beam_search
from .determinism import estimate_determinism
from .postprocessing import build_front, refine_list_thresholds
from .searcher import ListSearcher
from .selection import select_list
from .tuning import BUDGET, BUDGET_AFTER_BEAM_SEARCH, HYPERPARAMETERS


def learn_list(
    data: Dataset,
    config: SearchConfig,
    initial_rules: RuleSet | None,
    thread_count: int,
    options: dict[str, Any],
) -> FitResult:
    """Learn a rule list.

    Parameters
    ----------
    data : Dataset
    config : SearchConfig
    initial_rules : RuleSet or None
        Rules to put in the initial population.
    thread_count : int
        It does not affect the result.
    options : dict
        Options of `ga.minimize`.

    Returns
    -------
    FitResult
    """
    search_data = normalize_class_weights(data)
    supported_thresholds = int(2 + 1.5 * math.sqrt(search_data.effective_sample_size))
    max_thresholds = min(HYPERPARAMETERS.max_thresholds, supported_thresholds)
    max_thresholds = max(max_thresholds, 2 * len(data.classes))
    conditions = initial_rules.iterate_conditions() if initial_rules else ()
    encoding = build_encoding(search_data, max_thresholds, conditions)
    if not encoding.fields:
        null_model = make_rule_set([Rule((), 0)], data)
        return FitResult(build_front(null_model, data, config, encoding))
    initial_words = np.empty((0, len(encoding.full_masks)), np.uint64)
    if initial_rules is not None:
        hypothesis = encoding.from_rules(initial_rules)
        initial_words = hypothesis.words
        options = {"initial": [hypothesis]} | options
    determinism = estimate_determinism(data)
    fit_result = _search(
        search_data, encoding, config, initial_words, determinism, thread_count, options
    )
    model = refine_list_thresholds(fit_result.front[0], search_data, encoding)
    front = build_front(model, search_data, config, encoding, determinism)
    if search_data is not data:
        equal_weights = np.ones(len(data.classes))
        models = (attach_statistics(each, data, config.positive) for each in front)
        front = drop_dominated([each.apply_class_weights(equal_weights) for each in models])
    check_cardinality(data, front[-1].accuracy)
    return fit_result._replace(front=front)


def _search(
    data: Dataset,
    encoding: Encoding,
    config: SearchConfig,
    initial_words: Words,
    determinism: float,
    thread_count: int,
    options: dict[str, Any],
) -> FitResult:
    """Evolve on a sample, then run local search on growing samples, up to all rows.

    With two classes, a beam search from the list `initial_words` comes first. Its result stands
    unless evolution clearly beats it, so the seed rarely decides between equally good lists.
    """
    rows = encode_rows(data, encoding)

    def make_searcher(sample_size: int) -> ListSearcher:
        is_large = len(rows.codes) > 1.5 * sample_size
        sample = sample_rows(rows, sample_size) if is_large else rows
        return ListSearcher.from_rows(encoding, sample, config, data, determinism, thread_count)

    sample_size = int(HYPERPARAMETERS.sample_size * max(1, config.effort))
    searcher = make_searcher(sample_size)
    beam: tuple[Words, ...] = ()
    if len(data.classes) == 2:
        width = max(1, round(HYPERPARAMETERS.beam_width * math.cbrt(config.effort)))
        beam = tuple(run_beam_search(searcher, initial_words, width))
        searcher = replace(searcher, initial_lists=tuple(words for words in beam if len(words)))
    budget = BUDGET
    if searcher.initial_lists:
        budget = BUDGET_AFTER_BEAM_SEARCH
        [beam_cost] = searcher.compute_costs(Ragged.from_arrays(beam[:1]))
        min_gain = max(searcher.typical_penalty / 2, HYPERPARAMETERS.min_relative_gain * beam_cost)
        options = {"min_gain": min_gain} | options
    budget = budget.scale_by_effort(config.effort)
    space = TableRuleSets(searcher.encoding, MAX_RULES, searcher=searcher, budget=budget)
    result = evolve(space, options)
    best_words = select_list(searcher, beam[0], result.best.words) if beam else result.best.words
    best = Ragged.from_arrays([best_words])
    rng = np.random.default_rng(result.states[0].seed)
    while searcher.rows is not rows and result.stopped_by != "interrupt":
        sample_size *= HYPERPARAMETERS.sample_growth
        searcher = make_searcher(sample_size)
        best = searcher.run_local_search(best, 2 * budget.max_failed_moves, rng)
    model = make_rule_set(searcher.prune(best.data).rules, data)
    return FitResult([model], result, Hypothesis(best.data, encoding))
