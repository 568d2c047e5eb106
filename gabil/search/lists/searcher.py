"""The Python interface to the compiled cost function and local search of rule lists."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evolvent.datasets.dataset import Dataset
from evolvent.ga.genomes import Floats, Indices, Ragged, compute_offsets
from evolvent.ga.support.jit import seed_rng_states

from ...genome.encoding import CLASS, Encoding, Words
from ...rules.decision_list import Rule
from ...settings import SearchConfig
from ..coverage import RowBitsets
from ..evolution import MAX_RULES
from ..penalties import HALF_PENALTY_SAMPLE_SIZE, compute_baseline_penalties, compute_penalties
from .local_search import TASK, improve_lists
from .objective import INFEASIBLE_COST, OBJECTIVE_PARAMETERS
from .one_feature import build_one_feature_list
from .tuning import HYPERPARAMETERS
from .workspace import allocate_workspace

EXTRA_CAPACITY = 64
"""The number of rules that one local search may add, beyond doubling a list."""
MIN_THREADED_SIZE = 20_000
"""Below this many encoded values, starting a thread takes longer than the search."""
NO_LOCAL_SEARCH = -1
"""The value of `max_failed_moves` that skips local search."""


class PrunedList(NamedTuple):
    """A pruned rule list, in encoded and decoded form."""

    words: Words
    """Shape (rule_count, field_count + 2), without the default rule."""
    rules: list[Rule]
    """With the default rule, and with class counts in observations."""

    @property
    def size(self) -> int:
        """The number of conditions."""
        return sum(rule.size for rule in self.rules)

    @property
    def is_exact(self) -> bool:
        """Whether the rows of every rule are all of one class."""
        return all(np.count_nonzero(rule.counts) <= 1 for rule in self.rules)


@dataclass(frozen=True, eq=False)
class ListSearcher:
    """The `Searcher` for rule lists. `Workspace` describes `fields`, `objective` and `prior`."""

    encoding: Encoding
    rows: RowBitsets
    fields: NDArray[np.void]
    objective: NDArray[np.void]
    prior: Floats
    thread_count: int = field(default=1, compare=False)
    initial_lists: tuple[Words, ...] = ()
    """Lists that take the place of random ones in up to half of the initial population."""

    @classmethod
    def from_rows(
        cls,
        encoding: Encoding,
        rows: RowBitsets,
        config: SearchConfig,
        data: Dataset,
        determinism: float = 0.0,
        thread_count: int = 1,
    ) -> Self:
        """Return a searcher with the default objective.

        Parameters
        ----------
        encoding : Encoding
        rows : RowBitsets
            `data`, or a sample of it, under `encoding`.
        config : SearchConfig
        data : Dataset
        determinism : float
            The result of `estimate_determinism`. It raises the reward for an exact fit.
        thread_count : int
        """
        sample_size = float(rows.row_info["weight"].sum())
        class_fractions = data.class_weight_sums / data.class_weight_sums.sum()
        size_factor = max(sample_size / 1000, 1) ** HYPERPARAMETERS.penalty_exponent
        penalty_scale = HYPERPARAMETERS.penalty_scale * config.simplicity * size_factor
        penalty_scale = penalty_scale * sample_size / (sample_size + HALF_PENALTY_SAMPLE_SIZE)
        fields = compute_penalties(
            encoding, data.design_effects, penalty_scale, HYPERPARAMETERS.threshold_weight
        )
        max_penalty = compute_baseline_penalties(fields).max(initial=0)

        objective = np.zeros(1, OBJECTIVE_PARAMETERS)
        objective["label_code_weight"] = 1
        objective["error_code_weight"] = HYPERPARAMETERS.error_weight
        exactness_weight = HYPERPARAMETERS.exactness_weight * sample_size
        # It is independent of a high `simplicity`, which can therefore still trade errors for size.
        determinism_weight = HYPERPARAMETERS.determinism_weight * max_penalty
        determinism_weight /= max(config.simplicity, 1)
        objective["exactness_weight"] = min(exactness_weight, 3 * max_penalty)
        objective["exactness_weight"] += determinism * determinism_weight
        objective["full_tier_weight"] = HYPERPARAMETERS.full_tier_fraction * sample_size
        if config.positive is not None:
            objective["positive_class"] = config.positive
            objective["majority_class"] = class_fractions.argmax()
            imbalance = abs(class_fractions[0] - class_fractions[1])
            objective["tier_discount"] = min(
                HYPERPARAMETERS.max_tier_discount, HYPERPARAMETERS.tier_discount_slope * imbalance
            )
            if config.is_positive_explicit:
                objective["low_risk_penalty"] = INFEASIBLE_COST
            else:
                objective["low_risk_penalty"] = HYPERPARAMETERS.low_risk_penalty * max_penalty
        min_rule_weight = config.min_rows * sample_size / data.class_weight_sums.sum()
        objective["min_rule_weight"] = min_rule_weight * (1 - 1e-6)
        objective["default_class"] = -1
        objective["max_rules"] = config.max_rules
        objective["max_conditions"] = config.max_conditions
        prior = HYPERPARAMETERS.prior_strength * (class_fractions + 1 / len(class_fractions)) / 2
        return cls(encoding, rows, fields, objective, prior.round(9), thread_count)

    @property
    def typical_penalty(self) -> float:
        """The complexity penalty of a typical condition."""
        return float(compute_baseline_penalties(self.fields).mean())

    def use_error_count(self, default_class: int) -> Self:
        """Return a searcher that minimises errors, then size, and never changes a rule's class."""
        objective = self.objective.copy()
        objective["error_code_weight"] = 0
        objective["label_code_weight"] = 0
        objective["exactness_weight"] = 0
        objective["low_risk_penalty"] = 0
        objective["tier_discount"] = 0
        objective["cost_per_error"] = 1 / self.rows.row_info["weight"].min()
        objective["default_class"] = default_class
        fields = self.fields.copy()
        fields["penalty"] = 1e-4
        return replace(self, fields=fields, objective=objective)

    def limit_conditions(self, max_conditions: int) -> Self:
        """Return a searcher whose lists have at most `max_conditions` conditions."""
        objective = self.objective.copy()
        objective["max_conditions"] = max_conditions
        return replace(self, objective=objective)

    def scale_penalties(self, factor: float) -> Self:
        """Return a searcher with all complexity penalties multiplied by `factor`."""
        fields = self.fields.copy()
        fields["penalty"] *= factor
        return replace(self, fields=fields)

    def compute_costs(self, genomes: Ragged) -> Floats:
        """Return the cost of each of `genomes`."""
        tasks = _make_tasks(genomes)
        self._run_kernel(tasks, genomes.data, genomes.data, _compute_capacity(tasks))
        return np.asarray(tasks["cost"], np.float64)

    def initialize_population(
        self, count: int, max_failed_moves: int, rng: np.random.Generator
    ) -> Ragged:
        """Return `count` lists: `initial_lists`, and others that are grown from empty ones.

        Each of those leaves one class to its default rule, cycling from the largest class. With
        more than two classes, the best list on one feature replaces the worst, if it beats all.
        """
        initial_lists = self.initial_lists[: count // 2]
        count -= len(initial_lists)
        class_sizes = np.bitwise_count(self.rows.class_masks[:-1]).sum(axis=1, dtype=np.int64)
        skipped_classes = np.resize(np.argsort(-class_sizes, kind="stable"), count)
        no_rules = np.empty((0, len(self.encoding.full_masks)), np.uint64)
        empty_lists = Ragged(no_rules, np.zeros(count + 1, int))
        lenient = self.scale_penalties(HYPERPARAMETERS.initial_penalty_scale)
        population = lenient.run_local_search(empty_lists, max_failed_moves, rng, skipped_classes)
        if initial_lists:
            return Ragged.from_arrays([*initial_lists, *population])
        if len(self.encoding.classes) <= 2 or not count:
            return population
        one_feature_list = build_one_feature_list(self.rows, self.encoding)[:MAX_RULES]
        genomes = [*population, one_feature_list]
        costs = self.compute_costs(Ragged.from_arrays(genomes))
        if costs.argmin() < count:
            return population
        del genomes[costs.argmax()]
        return Ragged.from_arrays(genomes)

    def run_local_search(
        self,
        genomes: Ragged,
        max_failed_moves: int,
        rng: np.random.Generator,
        skipped_classes: Indices | None = None,
    ) -> Ragged:
        """Return `genomes`, refined and extended until `max_failed_moves` new rules in a row fail.

        `skipped_classes`, of shape (len(genomes),), has a class for which each list grows no rule.
        """
        tasks = _make_tasks(genomes)
        tasks["seed"] = seed_rng_states(rng, len(genomes))
        tasks["skipped_class"] = -1 if skipped_classes is None else skipped_classes
        if self.objective["low_risk_penalty"][0] == INFEASIBLE_COST:
            tasks["skipped_class"] = 1 - self.objective["positive_class"]
        return self._run_tasks(tasks, genomes.data, genomes.data, max_failed_moves)

    def recombine(self, genomes: Ragged, donors: Ragged, rng: np.random.Generator) -> Ragged:
        """Return `genomes`, each with those rules of its entry in `donors` that lower its cost."""
        tasks = _make_tasks(genomes, donors)
        tasks["seed"] = seed_rng_states(rng, len(genomes))
        return self._run_tasks(tasks, genomes.data, donors.data, NO_LOCAL_SEARCH)

    def refine_lists(self, genomes: Ragged, donors: Ragged | None = None) -> tuple[Ragged, Floats]:
        """Return `genomes` with every rule refined, and their costs. Nothing is random.

        Each first takes those rules of its entry in `donors` that lower its cost.
        """
        tasks = _make_tasks(genomes, donors)
        donor_rules = genomes.data if donors is None else donors.data
        return self._run_tasks(tasks, genomes.data, donor_rules, 0), tasks["cost"]

    def try_greedy_moves(
        self, genomes: Ragged, moves: Sequence[NDArray[np.void]]
    ) -> tuple[Ragged, Floats]:
        """Return the list that results from each move, and its cost. Nothing is random.

        `moves` has an array of dtype `GREEDY_MOVE` for each of `genomes`. A move that does not
        lower the cost leaves the list as it is.
        """
        tasks = _make_tasks(genomes).repeat([len(each) for each in moves])
        tasks["has_greedy_move"] = True
        tasks["greedy_move"] = np.concatenate(moves)
        return self._run_tasks(tasks, genomes.data, genomes.data, NO_LOCAL_SEARCH), tasks["cost"]

    def prune(self, words: Words) -> PrunedList:
        """Return the list `words` without the rules and conditions that do not lower its cost."""
        tasks = _make_tasks(Ragged.from_arrays([words]))
        capacity = _compute_capacity(tasks)
        pruned, counts = self._run_kernel(tasks, words, words, capacity, should_prune=True)
        conditions = [self.encoding.decode_conditions(rule) for rule in pruned[:-1]]
        labels = pruned[:, CLASS].tolist()
        class_counts = map(tuple, counts[: len(pruned)].tolist())
        rules = list(map(Rule, [*conditions, ()], labels, class_counts, strict=True))
        return PrunedList(pruned[:-1], rules)

    def _run_tasks(
        self, tasks: NDArray[np.void], rules: Words, donors: Words, max_failed_moves: int
    ) -> Ragged:
        """Return the list of each task. Each has its own seed, so threads change no result."""
        capacity = _compute_capacity(tasks)

        def run_batch(batch: NDArray[np.void]) -> Words:
            words, _ = self._run_kernel(batch, rules, donors, capacity, max_failed_moves)
            return words[:-1]

        results: Sequence[Words]
        if self.thread_count > 1 and len(tasks) > 1 and self.rows.codes.size > MIN_THREADED_SIZE:
            with ThreadPoolExecutor(self.thread_count) as pool:
                results = list(pool.map(run_batch, np.split(tasks, len(tasks))))
        else:
            results = [run_batch(tasks)]
        return Ragged(np.concatenate(results), compute_offsets(tasks["rule_count"]))

    def _run_kernel(
        self,
        tasks: NDArray[np.void],
        rules: Words,
        donors: Words,
        capacity: int,
        max_failed_moves: int = NO_LOCAL_SEARCH,
        should_prune: bool = False,
    ) -> tuple[Words, Floats]:
        """Return the outputs of `improve_lists`: the rules and the class counts."""
        work = allocate_workspace(self.rows, self.fields, self.objective, self.prior, capacity)
        words = np.empty((len(tasks) * capacity + 1, rules.shape[1]), np.uint64)
        counts = np.empty((capacity + 1, len(self.encoding.classes)))
        improve_lists(
            self.rows, work, tasks, rules, donors, max_failed_moves, should_prune, words, counts
        )
        return words[: tasks["rule_count"].sum() + 1], counts


def _make_tasks(genomes: Ragged, donors: Ragged | None = None) -> NDArray[np.void]:
    tasks = np.zeros(len(genomes), TASK)
    tasks["start"] = genomes.offsets[:-1]
    tasks["end"] = genomes.offsets[1:]
    if donors is not None:
        tasks["donor_start"] = donors.offsets[:-1]
        tasks["donor_end"] = donors.offsets[1:]
    return tasks


def _compute_capacity(tasks: NDArray[np.void]) -> int:
    """Return the number of rules to which the list of any task may grow."""
    max_length = int((tasks["end"] - tasks["start"]).max())
    return max(max_length, min(2 * max_length + EXTRA_CAPACITY, MAX_RULES))
