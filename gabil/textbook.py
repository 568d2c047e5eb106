"""GABIL as published (De Jong, Spears and Gordon, 1993; Mitchell, section 9.3)."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evolvent import ga
from evolvent.datasets.dataset import Dataset
from evolvent.estimators.base import run_interruptibly
from evolvent.ga.genomes import Floats, Indices
from evolvent.ga.support.checks import check_count, check_probability
from evolvent.ga.support.jit import kernel

from .genome.crossover import AlignedCrossover
from .genome.discretise import build_condition_encoding, build_encoding
from .genome.encoding import CLASS, Encoding, Words, drop_unreachable_rules
from .genome.mutation import AddAlternative, DropCondition, PointMutation
from .genome.space import Hypotheses, RuleSets
from .models import RuleSet
from .rules.conditions import Condition
from .rules.decision_list import Rule
from .search.coverage import RowBitsets, copy_words, encode_rows, filter_rows, sum_word_weights
from .search.evolution import FitResult
from .search.fitting import attach_statistics, make_rule_set
from .search.lists.searcher import ListSearcher
from .settings import SearchConfig


@dataclass(frozen=True)
class Textbook:
    """The settings of the published algorithm: Mitchell's GA, with squared accuracy as fitness.

    Parameters
    ----------
    p : int
        The population size.
    r : float
        The fraction of the population that crossover replaces.
    m : float
        The mutation rate of each bit.
    add_alternative, drop_condition : float
        The probability of applying each operator to a hypothesis. 0 disables it.
    adaptive : bool
        Whether each hypothesis has two more bits, which enable those operators and evolve with it.
    threshold : float
        The fitness at which the run stops.
    generations : int
        The maximum number of generations.
    intervals : int
        The number of bins of each numeric feature, since GABIL handles only categories.
    """

    p: int = 500
    r: float = 0.6
    m: float = 0.001
    add_alternative: float = 0.01
    drop_condition: float = 0.6
    adaptive: bool = False
    threshold: float = 1.0
    generations: int = 300
    intervals: int = 4

    def __post_init__(self) -> None:
        check_count(2, p=self.p, intervals=self.intervals)
        check_probability(r=self.r, m=self.m, threshold=self.threshold)
        check_probability(add_alternative=self.add_alternative, drop_condition=self.drop_condition)

    def build_space(self, data: Dataset, conditions: Iterable[Condition] = ()) -> RuleSets:
        """Return the hypothesis space for `data`, which can also express `conditions`.

        Numeric features are binned by quantiles, without the labels.
        """
        attributes = tuple(
            replace(attribute, is_ordered=False)
            for attribute in data.schema.attributes
            if not attribute.source
        )
        schema = replace(data.schema, attributes=attributes)
        unlabelled = replace(data, schema=schema, labels=np.zeros_like(data.labels))
        encoding = build_encoding(unlabelled, self.intervals - 1, conditions)
        return RuleSets(replace(encoding, permissions=self.adaptive))

    def evolve(self, fitness: SquaredAccuracy, space: RuleSets, **options: Any) -> ga.Result:
        """Return the GA's result for `fitness` on `space`. `options` are for `ga.maximize`."""
        mutations = [
            PointMutation(self.m),
            AddAlternative(self.add_alternative),
            DropCondition(self.drop_condition),
        ]
        defaults: dict[str, Any] = {
            "vectorized": True,
            "crossover": AlignedCrossover(),
            "mutate": mutations,
            "generations": self.generations,
        }
        return ga.mitchell_ga(
            fitness, space, self.threshold, self.p, self.r, **(defaults | options)
        )

    def learn(
        self,
        data: Dataset,
        class_weights: Floats,
        config: SearchConfig,
        initial_rules: RuleSet | None,
        options: dict[str, Any],
    ) -> FitResult:
        """Learn a rule list from all rows in one batch.

        Parameters
        ----------
        data : Dataset
        class_weights : ndarray of shape (class_count,)
            Multipliers of the sample weights in the fitness.
        config : SearchConfig
        initial_rules : RuleSet or None
            Rules to put in the initial population.
        options : dict
            Options of `ga.maximize`.

        Returns
        -------
        FitResult
            Its front has one model.
        """
        weights = np.maximum(data.weights * class_weights[data.labels], 1e-9)
        weighted = replace(data, weights=weights)
        space = self.build_space(
            weighted, initial_rules.iterate_conditions() if initial_rules else ()
        )
        space = replace(space, max_rules=max(1, min(config.max_rules, space.max_rules)))
        fitness = SquaredAccuracy.from_dataset(weighted, space.encoding)
        if initial_rules is not None and initial_rules.n_rules:
            options = {"initial": [space.encoding.from_rules(initial_rules)]} | options
        result = run_interruptibly(self.evolve, fitness, space, **options)
        rules = drop_unreachable_rules([*result.best.decode_rules(), Rule((), fitness.default)])
        model = _prune_redundant(make_rule_set(rules, data), data, config)
        model = replace(model, class_weights=tuple(class_weights.tolist()))
        return FitResult([attach_statistics(model, data, config.positive)], result, result.best)


def _prune_redundant(model: RuleSet, data: Dataset, config: SearchConfig) -> RuleSet:
    """Return `model` within the size limits, without what changes no training prediction."""
    y_pred = model.labels[model.compute_rule_indices(data.columns, len(data))]
    relabelled = replace(data, labels=y_pred)
    encoding = build_condition_encoding(relabelled, model.iterate_conditions())
    rows = encode_rows(relabelled, encoding)
    searcher = ListSearcher.from_rows(encoding, rows, config, relabelled)
    searcher = searcher.use_error_count(model.rules[-1].label)
    return make_rule_set(searcher.prune(encoding.from_rules(model).words).rules, data)


@dataclass(frozen=True, eq=False)
class SquaredAccuracy:
    """GABIL's fitness on `rows`. The class index `default` is predicted where no rule matches."""

    rows: RowBitsets
    default: int

    @classmethod
    def from_dataset(cls, data: Dataset, encoding: Encoding) -> SquaredAccuracy:
        """Return the fitness on `data` under `encoding`, with the majority class as the default."""
        return cls(encode_rows(data, encoding), int(data.class_weight_sums.argmax()))

    def __call__(self, hypotheses: Hypotheses) -> Floats:
        genomes = hypotheses.genomes
        errors = _count_errors(self.rows, genomes.data, genomes.offsets, self.default)
        accuracies = 1 - errors / self.rows.row_info["weight"].sum()
        return np.asarray(accuracies**2)


@kernel
def _count_errors(rows: RowBitsets, rules: Words, offsets: Indices, default: int) -> Floats:
    """Return the weight of the rows that each hypothesis misclassifies."""
    class_count = len(rows.class_masks) - 1
    word_count = rows.class_masks.shape[1]
    errors = np.zeros(len(offsets) - 1)
    scratch = np.empty((2, word_count), np.uint64)
    remaining = np.empty(word_count, np.uint64)
    matches = np.empty(word_count, np.uint64)
    for hypothesis in range(len(errors)):
        copy_words(rows.class_masks[-1], remaining)
        default_index = offsets[hypothesis + 1]
        for rule in range(offsets[hypothesis], default_index + 1):
            label = default
            copy_words(remaining, matches)
            if rule < default_index:
                filter_rows(rows.at_least, rows.field_offsets, rules[rule], matches, scratch)
                label = int(np.int64(rules[rule, CLASS]) % class_count)
            for word in range(word_count):
                misclassified = matches[word] & ~rows.class_masks[label, word]
                errors[hypothesis] += sum_word_weights(rows.row_info, word, misclassified)
                remaining[word] ^= matches[word]
    return errors
