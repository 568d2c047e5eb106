"""Post-process the best hypothesis into a rule list, and prune that into a size-loss front."""

from dataclasses import replace

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.ga.genomes import Floats, Indices, Ragged

from ...genome.discretise import build_condition_encoding
from ...genome.encoding import CLASS, Encoding, Words
from ...models import RuleSet
from ...rules.conditions import Mask, compute_match_mask
from ...rules.decision_list import Rule
from ...settings import SearchConfig
from ..coverage import encode_rows
from ..fitting import attach_prior, make_rule_set
from ..front import FRONT_SIZE_RATIO, select_front
from ..thresholds import refine_thresholds, rewrite_flag_conditions
from .searcher import ListSearcher, PrunedList
from .tuning import HYPERPARAMETERS

MAX_SEARCHED_SIZE = 10
"""A list of up to this many conditions gets new rules too, when it is pruned for the front."""


def refine_list_thresholds(model: RuleSet, data: Dataset, encoding: Encoding) -> RuleSet:
    """Return `model` with its thresholds refined on `data`, from the last rule to the first.

    The model's counts must be in observations. `encoding` is the one in which it was found.
    """
    remaining_masks = [np.ones(len(data), np.bool_)]
    for rule in model.rules[:-2]:
        matches = compute_match_mask(rule.conditions, data.columns, len(data))
        remaining_masks.append(remaining_masks[-1] & ~matches)
    is_correct = np.eye(len(model.classes))[model.labels]
    scores = np.log(model.rates) + HYPERPARAMETERS.error_weight * is_correct
    fallback_rules = np.full(len(data), model.n_rules, np.int16)
    rules = list(model)
    for index in reversed(range(model.n_rules)):

        def compute_gains(rows: Indices, index: int = index) -> Floats:
            labels = data.labels[rows]
            gains = scores[index, labels] - scores[fallback_rules[rows], labels]
            return np.asarray(gains * data.weights[rows] / data.observation_weight)

        conditions, matches = refine_thresholds(
            rules[index].conditions, remaining_masks[index], compute_gains, data, encoding
        )
        rules[index] = replace(rules[index], conditions=conditions)
        np.putmask(fallback_rules, matches, index)
    return replace(model, rules=tuple(rules))


def build_front(
    model: RuleSet,
    data: Dataset,
    config: SearchConfig,
    search_encoding: Encoding,
    determinism: float = 0.0,
) -> list[RuleSet]:
    """Return pruned versions of `model`, in order of increasing size and decreasing log loss.

    Parameters
    ----------
    model : RuleSet
    data : Dataset
    config : SearchConfig
    search_encoding : Encoding
        The encoding in which `model` was found.
    determinism : float
        The result of `estimate_determinism`.

    Returns
    -------
    list of RuleSet
        The first has only the default rule.
    """
    encoding = build_condition_encoding(data, model.iterate_conditions())
    rows = encode_rows(data, encoding)
    searcher = ListSearcher.from_rows(encoding, rows, config, data, determinism)
    lenient = searcher.scale_penalties(0.1)
    rng = np.random.default_rng(0)
    largest = searcher.scale_penalties(0.5).prune(encoding.from_rules(model).words)
    lists = [_orient_rules(largest, lenient, config.positive)]
    while lists[-1].size:
        size = lists[-1].size
        limited = lenient.limit_conditions(int(FRONT_SIZE_RATIO * size))
        max_failed_moves = 1 if size <= MAX_SEARCHED_SIZE else 0
        smaller = limited.run_local_search(
            Ragged.from_arrays([lists[-1].words]), max_failed_moves, rng
        )
        lists.append(lenient.prune(smaller.data))

    models = [_finalize_model(pruned.rules, data, config) for pruned in reversed(lists)]
    losses = [each.training_scores["log_loss"] * data.effective_sample_size for each in models]
    return select_front(models, losses, search_encoding, data, config.simplicity)


def _orient_rules(original: PrunedList, searcher: ListSearcher, positive: int | None) -> PrunedList:
    """Return an equivalent list whose rules select the class `positive`, as far as possible.

    If that is the majority class, and some rules must still select the other, then all do. A list
    of exceptions reads better than one that alternates between the classes.
    """
    if positive is None:
        return original
    oriented = _invert_low_risk_rules(original, searcher, positive)
    is_majority = searcher.objective["majority_class"][0] == positive
    if not is_majority or not _find_low_risk_rules(oriented, positive).any():
        return oriented
    oriented = _invert_low_risk_rules(oriented, searcher, 1 - positive)
    if len(oriented.words) == 1 and oriented.is_exact:
        disjunction = searcher.prune(_negate_rule(oriented.words[0], searcher.encoding))
        if disjunction.is_exact and disjunction.size <= oriented.size:
            return disjunction
    return oriented


def _negate_rule(rule: Words, encoding: Encoding) -> Words:
    """Return rules that together match the rows that `rule` does not, by De Morgan's law."""
    field_indices = np.flatnonzero(rule[:CLASS] != encoding.full_masks[:CLASS])
    rules = np.tile(encoding.full_masks, (len(field_indices), 1))
    rules[np.arange(len(rules)), field_indices] ^= rule[field_indices]
    return rules


def _find_low_risk_rules(pruned: PrunedList, positive: int) -> Mask:
    """Return whether each rule has a lower rate of `positive` than the rows after it."""
    counts = np.array([rule.counts for rule in pruned.rules])
    rule_counts = counts[:-1]
    later_counts = counts[::-1].cumsum(axis=0)[::-1][1:]
    rule_totals = rule_counts.sum(axis=1)
    later_totals = later_counts.sum(axis=1)
    return np.asarray(
        rule_counts[:, positive] * later_totals < later_counts[:, positive] * rule_totals
    )


def _invert_low_risk_rules(
    original: PrunedList, searcher: ListSearcher, positive: int
) -> PrunedList:
    """Invert the one-condition rules that select low risk, if that adds few conditions or none.

    An inverted rule's rows fall to the default rule. Its negation is appended as the last rule, and
    added to the later rules. So ``x <= 1`` then ``x <= 2`` becomes ``x > 2`` then ``x > 1``, which
    is the same partition of the rows.
    """
    full_masks = np.array([field.full_mask for field in searcher.encoding.fields], np.uint64)
    words = original.words
    is_low_risk = _find_low_risk_rules(original, positive)
    stages = [original]
    for index in reversed(range(len(words))):
        if is_low_risk[index] and original.rules[index].size == 1:
            field = np.flatnonzero(words[index, : len(full_masks)] != full_masks)
            negation = words[index, field] ^ full_masks[field]
            words = np.vstack([np.delete(words, index, 0), words[index]])
            words[-1, field] = negation
            words[index:, field] &= negation
            stages.append(searcher.prune(words))
    sizes = np.array([stage.size for stage in stages])
    keeps_all_rules = np.array([len(stage.rules) == len(original.rules) for stage in stages])
    scores = HYPERPARAMETERS.inversion_bonus * np.arange(len(stages)) - sizes
    return stages[int(np.where(keeps_all_rules, scores, -np.inf).argmax())]


def _finalize_model(rules: list[Rule], data: Dataset, config: SearchConfig) -> RuleSet:
    """Return the model of `rules`, with counts converted from observations to sample weights."""
    final_rules = []
    for rule in rules:
        counts = tuple(float(f"{count * data.observation_weight:.7g}") for count in rule.counts)
        final_rules.append(Rule(rewrite_flag_conditions(rule.conditions, data), rule.label, counts))
    return attach_prior(make_rule_set(final_rules, data), data, config.positive)
