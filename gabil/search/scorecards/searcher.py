"""The fitness function, initialization and local search of the evolution of scorecards."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats, Ragged
from evolvent.ga.support.jit import seed_rng_states

from ...genome.encoding import Words
from ..penalties import compute_baseline_penalties
from .backfitting import assign_output, sweep_outputs
from .genome import OUTPUT_INDEX, ScorecardEncoding
from .pair_screening import screen_pairs
from .proposals import Workspace, propose_terms
from .rewriting import list_term_variants
from .selection import MAX_TERMS, ScorecardFit, TermSelector
from .tuning import TUNING

_MAX_REWRITE_CANDIDATES = 64
_MAX_JOINT_OUTPUTS = 5
"""A round on all outputs takes cubic time in their number. More are searched one at a time."""
_ROUNDS_PER_SWEEP = 2
_MOVES_PER_ROUND = 3
"""In a sweep. With more, the first outputs would take terms that the later ones make redundant."""
_MIN_SWEEP_GAIN = 0.01
"""The fraction of the cost that a sweep or a generation must gain for the search to continue."""


@dataclass
class SearchProgress:
    """The state that outlives a Ctrl-C. Once `is_interrupted`, every local search returns."""

    best_fit: ScorecardFit | None = None
    is_interrupted: bool = False

    def record_fit(self, fit: ScorecardFit) -> None:
        """Keep `fit` if it is the best so far."""
        if self.best_fit is None or fit.cost < self.best_fit.cost:
            self.best_fit = fit


@dataclass(frozen=True, eq=False)
class ScorecardSearcher:
    """The `Searcher` for scorecards. A genome is an array of shape (term_count, word_count).

    Attributes
    ----------
    encoding : ScorecardEncoding
    selector : TermSelector
    y : ndarray
        The target and any exposure. They only identify the problem in a checkpoint, which omits
        the fields below.
    thread_count : int
    cached_costs : dict
        The cost of each genome from the last local search, by its bytes.
    recent_fits : list of ScorecardFit
        The results of this generation's initialization or crossover. They are warm starts for its
        local search, and no later one, so that a resumed run takes the same course.
    progress : SearchProgress
    """

    encoding: ScorecardEncoding
    selector: TermSelector
    y: NDArray[Any]
    thread_count: int = field(default=1, compare=False)
    cached_costs: dict[bytes, float] = field(default_factory=dict, compare=False)
    recent_fits: list[ScorecardFit] = field(default_factory=list, compare=False)
    progress: SearchProgress = field(default_factory=SearchProgress, compare=False)

    @property
    def typical_penalty(self) -> float:
        """The complexity penalty of a typical condition."""
        return float(compute_baseline_penalties(self.selector.data.fields).mean())

    @property
    def uses_backfitting(self) -> bool:
        """Whether outputs are searched one at a time. Size limits need a joint search."""
        has_many_outputs = self.selector.objective.output_count > _MAX_JOINT_OUTPUTS
        return has_many_outputs and min(self.selector.limits) >= MAX_TERMS

    def compute_min_gain(self, cost: float) -> float:
        """Return the smallest reduction of `cost` that justifies further search."""
        return max(self.typical_penalty / 2, self.uses_backfitting * _MIN_SWEEP_GAIN * cost)

    @cached_property
    def null_fit(self) -> ScorecardFit:
        """The fit of the intercepts alone."""
        return self.selector.fit_terms(np.empty((0, len(self.encoding.full_masks)), np.uint64))

    def compute_costs(self, genomes: Ragged) -> Floats:
        """Return the cost of each of `genomes`, at its optimal coefficients."""
        return np.array(
            [
                self.cached_costs.get(terms.tobytes()) or self.selector.fit_terms(terms).cost
                for terms in genomes
            ]
        )

    def initialize_population(
        self, count: int, max_failed_rounds: int, rng: np.random.Generator
    ) -> Ragged:
        """Return `count` genomes grown from the null model, each until one round fails."""

        def grow_scorecard(index: int, rng: np.random.Generator) -> ScorecardFit:
            fit = self.null_fit
            if index % 2 and self.selector.data.allows_interactions:
                fit = self._add_conjunctions(rng)
            return self._improve_fit(fit, 1, rng)

        self.recent_fits[:] = self._map_tasks(grow_scorecard, range(count), rng.spawn(count))
        return self._cache_costs(self.recent_fits)

    def run_local_search(
        self, genomes: Ragged, max_failed_rounds: int, rng: np.random.Generator
    ) -> Ragged:
        """Return `genomes`, each improved until `max_failed_rounds` consecutive rounds fail."""

        def improve_genome(terms: Words, rng: np.random.Generator) -> ScorecardFit:
            return self._improve_fit(self._refit_terms(terms), max_failed_rounds, rng)

        fits = self._map_tasks(improve_genome, genomes, rng.spawn(len(genomes)))
        self.recent_fits.clear()
        return self._cache_costs(fits)

    def recombine(self, genomes: Ragged, donors: Ragged, rng: np.random.Generator) -> Ragged:
        """Return each of `genomes` with the terms of its entry in `donors` that lower its cost."""

        def add_donor_terms(terms: Words, donor_terms: Words) -> ScorecardFit:
            return self._add_terms(self.selector.fit_terms(terms), donor_terms)

        self.recent_fits[:] = self._map_tasks(add_donor_terms, genomes, donors)
        return Ragged.from_arrays(fit.terms for fit in self.recent_fits)

    def rewrite_terms(self, terms: Words) -> ScorecardFit:
        """Return the fit of `terms`, reselected among their variants while the cost falls."""
        fit = self.selector.fit_terms(terms)
        while True:
            variants = list_term_variants(fit.terms, self.encoding)[:_MAX_REWRITE_CANDIDATES]
            if not len(variants):
                return fit
            previous_fit = fit
            fit = self.selector.reselect_terms(fit, variants)
            if not self._is_improvement(fit, previous_fit):
                return fit

    def _refit_terms(self, terms: Words) -> ScorecardFit:
        """Return the fit of `terms`, starting from the recent fit that differs least from it."""
        keys = [term.tobytes() for term in terms[:MAX_TERMS]]

        def count_differences(fit: ScorecardFit) -> int:
            return len({term.tobytes() for term in fit.terms}.symmetric_difference(keys))

        nearest = min(self.recent_fits, key=count_differences, default=self.null_fit)
        if np.array_equal(nearest.terms, terms):
            return nearest
        output_count = self.selector.objective.output_count
        intercepts, coefficients = np.split(nearest.coefficients, [output_count])
        by_key = dict(zip(map(np.ndarray.tobytes, nearest.terms), coefficients, strict=True))
        initial_coefficients = np.append(intercepts, [by_key.get(key, 0) for key in keys])
        return self.selector.fit_terms(terms, initial_coefficients)

    def _is_improvement(self, fit: ScorecardFit, previous_fit: ScorecardFit) -> bool:
        return fit.cost < previous_fit.cost - self.compute_min_gain(previous_fit.cost)

    def _add_terms(self, fit: ScorecardFit, candidates: Words) -> ScorecardFit:
        """Return `fit` with those of `candidates` that lower its cost."""

        def search_output(selector: TermSelector, fit: ScorecardFit, index: int) -> ScorecardFit:
            output_candidates = candidates[candidates[:, OUTPUT_INDEX] == index]
            return selector.add_candidates(fit, assign_output(output_candidates, 0))

        if self.uses_backfitting:
            return sweep_outputs(self.selector, fit, search_output)
        return self.selector.add_candidates(fit, candidates)

    def _run_round(self, fit: ScorecardFit, rng: np.random.Generator) -> ScorecardFit:
        """Return `fit` after proposal and selection, for all outputs jointly or each in turn."""

        def search_output(selector: TermSelector, fit: ScorecardFit, index: int) -> ScorecardFit:
            for _ in range(_ROUNDS_PER_SWEEP):
                fit = selector.add_candidates(fit, self._propose_terms(fit, rng), _MOVES_PER_ROUND)
            return fit

        if self.uses_backfitting:
            return sweep_outputs(self.selector, fit, search_output)
        return self.selector.add_candidates(fit, self._propose_terms(fit, rng))

    def _add_conjunctions(self, rng: np.random.Generator) -> ScorecardFit:
        """Add one term at a time to the null model, until two in a row are not conjunctions.

        Single conditions that were added together would each explain a part of a conjunction.
        """
        fit = self.null_fit
        pair_terms = screen_pairs(self.selector.data, self.encoding, fit.derivatives)
        if self.uses_backfitting:
            return self._add_terms(fit, pair_terms)
        failed_rounds = 0
        while failed_rounds < 2 and not self.progress.is_interrupted:
            previous_count = fit.condition_count
            candidates = np.concatenate([self._propose_terms(fit, rng), pair_terms])
            fit = self.selector.add_candidates(fit, candidates, max_moves=1)
            self.progress.record_fit(fit)
            is_conjunction = fit.condition_count > previous_count + 1
            failed_rounds = 0 if is_conjunction else failed_rounds + 1
        return fit

    def _improve_fit(
        self, fit: ScorecardFit, max_failed_rounds: int, rng: np.random.Generator
    ) -> ScorecardFit:
        """Alternate proposal and selection, until several rounds in a row gain little."""
        failed_rounds = 0
        while failed_rounds < max_failed_rounds * self._compute_round_multiplier(fit):
            if self.progress.is_interrupted:
                break
            previous_fit = fit
            fit = self._run_round(fit, rng)
            self.progress.record_fit(fit)
            failed_rounds = 0 if self._is_improvement(fit, previous_fit) else failed_rounds + 1
        return fit

    def _compute_round_multiplier(self, fit: ScorecardFit) -> int:
        """Return a factor for the limit on failed rounds: more outputs or a closer fit raise it."""
        if self.uses_backfitting:  # A round is then a sweep over all outputs.
            return 1
        objective = self.selector.objective
        multiplier = 1.0 + objective.output_count // 2
        if objective.settings.max_extra_rounds:
            explained_fraction = 1 - fit.derivatives.loss / self.null_fit.cost
            multiplier += objective.settings.max_extra_rounds * explained_fraction**3
        return int(multiplier)

    def _propose_terms(self, fit: ScorecardFit, rng: np.random.Generator) -> Words:
        """Return candidate terms, mostly for one output, drawn by the size of its error."""
        output_count = fit.design.objective.output_count
        _, gradient, hessian, _ = fit.derivatives
        output_errors = np.sqrt(abs(gradient).sum(axis=1, dtype=float))
        cumulative_errors = output_errors.cumsum() + 1e-9
        output_index = int(cumulative_errors.searchsorted(rng.random() * cumulative_errors[-1]))
        data = self.selector.data
        workspace = Workspace.from_data(data, seed_rng_states(rng))
        derivatives = np.stack([gradient, hessian], axis=1)
        columns = fit.design.columns[output_count:]
        coefficients = fit.coefficients[output_count:]
        propose_terms(data, workspace, output_index, derivatives, fit.terms, coefficients, columns)
        proposals = workspace.proposals[: workspace.proposal_count[0]]
        if output_count == 1:
            return proposals
        # A current rule can get a coefficient for this output too, at a reduced penalty.
        gains = (columns @ gradient[output_index]) ** 2 / (columns**2 @ hessian[output_index] + 1)
        ranking = np.argsort(-gains, kind="stable")  # The default sort breaks ties by CPU type.
        shared_terms = fit.terms[ranking[: TUNING.single_feature_proposals]]
        shared_terms[:, OUTPUT_INDEX] = output_index
        return np.concatenate([proposals, shared_terms])

    def _cache_costs(self, fits: list[ScorecardFit]) -> Ragged:
        """Replace the cached costs by those of `fits`, and return their genomes."""
        self.cached_costs.clear()
        self.cached_costs.update((fit.terms.tobytes(), fit.cost) for fit in fits)
        return Ragged.from_arrays(fit.terms for fit in fits)

    def _map_tasks(
        self, task: Callable[..., ScorecardFit], *arguments: Iterable[Any]
    ) -> list[ScorecardFit]:
        """Run the tasks. Each has its own generator, so `thread_count` changes no result."""
        with ThreadPoolExecutor(self.thread_count) as executor:
            try:
                return list((executor.map if self.thread_count > 1 else map)(task, *arguments))
            except KeyboardInterrupt:
                self.progress.is_interrupted = True  # The executor waits for its running tasks.
                raise
