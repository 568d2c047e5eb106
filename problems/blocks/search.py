"""Evolve a stacking program, with Koza's settings or by counterexample-guided search."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from evolvent import ga, gp
from evolvent.ga.algorithm import get_implied_options
from evolvent.ga.genomes import Floats
from evolvent.ga.stopping import StoppingCriteria
from evolvent.ga.support.checks import check_count

from .evolution import Evolution
from .scores import FitnessCases, Proof, verify_program
from .start_states import parse_stacks

KOZA_LIMITS: dict[str, Any] = {"max_depth": 17, "max_size": 5000, "initial_depth": (2, 6)}
KOZA_OPTIONS: dict[str, Any] = {
    "population": 300,
    "generations": 50,
    "scale": None,
    "select": ga.Roulette(),
    "crossover_rate": 0.9,
    "mutate": None,
    "elite": 0,
}
GUIDED_OPTIONS: dict[str, Any] = {
    "population": 500,
    "generations": 1000,
    "patience": 40,
    "scale": gp.Parsimony(0),
    "mutate": [gp.SubtreeMutation(0.3), gp.PointMutation(0.1), gp.HoistMutation(0.1)],
}
MAX_CACHE_SIZE = 100_000
LIMIT_PENALTY = 0.5
"""The cost in moves of relying on an iteration limit to end a loop. It only breaks ties."""

_CHECKPOINT_KEYS = {
    "seed": "seed",
    "counterexamples": "counterexamples",
    "best_program": "champion",
    "best_sort_key": "merit",
    "generations": "generations",
    "evaluations": "evaluations",
    "records": "records",
}
"""The key that a checkpoint stores for each field of `_Progress`."""


class StackingFitness:
    """A vectorized fitness function: the number of cases solved, plus a bonus for few moves.

    Parameters
    ----------
    cases : FitnessCases
    has_move_bonus : bool
        For a program that solves all cases, add the ratio of the minimum to its move count,
        which `LIMIT_PENALTY` may increase.
    by_case : bool
        Return a row of those terms for each program, instead of their sum.
    """

    def __init__(self, cases: FitnessCases, has_move_bonus: bool, by_case: bool) -> None:
        self.cases = cases
        self.has_move_bonus = has_move_bonus
        self.by_case = by_case
        self.cache: dict[bytes, float] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return StackingFitness, (self.cases, self.has_move_bonus, self.by_case)

    def __call__(self, programs: gp.Programs) -> Floats:
        if self.by_case:
            return np.column_stack(self._compute_terms(programs))
        # Selection fills a population with duplicates, so each distinct program is run once.
        if len(self.cache) > MAX_CACHE_SIZE:
            self.cache.clear()
        keys = [nodes.tobytes() for nodes in programs.trees]
        uncached = {key: index for index, key in enumerate(keys) if key not in self.cache}
        if uncached:
            solved, bonuses = self._compute_terms(programs[np.array(list(uncached.values()))])
            self.cache.update(zip(uncached, solved.sum(axis=1) + bonuses, strict=True))
        return np.array([self.cache[key] for key in keys])

    def _compute_terms(self, programs: gp.Programs) -> tuple[Any, Any]:
        results = self.cases.run_programs(programs)
        solved = results[..., 0]
        limit_penalties = results[..., 2].any(axis=1) * LIMIT_PENALTY
        costs = results[..., 1].sum(axis=1) + limit_penalties
        minimum = self.cases.min_move_count
        efficiencies = np.where(costs == minimum, 1, minimum / costs.clip(1))
        return solved, np.where(self.has_move_bonus & solved.all(axis=1), efficiencies, 0)


@dataclass(frozen=True)
class _Progress:
    """The state of a search after its completed rounds. A checkpoint stores it as JSON."""

    seed: int | None
    counterexamples: list[str] = field(default_factory=list)
    best_program: str = ""
    best_sort_key: list[float] = field(default_factory=list)
    generations: int = 0
    evaluations: int = 0
    records: list[Any] = field(default_factory=list)

    def add_round(
        self, result: ga.Result, cases: FitnessCases, proof: Proof | None = None
    ) -> _Progress:
        """Return the state after a round. Programs rank by cases, moves, limits and size."""
        program = result.best
        score = cases.score_program(program)
        sort_key = [
            score.solved if result.feasible else -1,
            proof.solved if proof else 0,
            -(proof or score).moves - LIMIT_PENALTY * bool((proof or score).limited),
            -len(program),
        ]
        progress = self
        if sort_key > self.best_sort_key:
            progress = replace(self, best_program=str(program), best_sort_key=sort_key)
        records = [
            (self.generations + generation, self.evaluations + evaluations, *statistics)
            for generation, evaluations, *statistics in result.records[: result.generations + 1]
        ]
        if self.records:  # A round's generation 0 has the number of the previous round's last.
            records = records[1:]
        return replace(
            progress,
            generations=self.generations + result.generations,
            evaluations=self.evaluations + result.evaluations,
            records=self.records + records,
        )

    def to_record(self) -> dict[str, Any]:
        return {key: getattr(self, name) for name, key in _CHECKPOINT_KEYS.items()}


class StackingSearch:
    """Runs the GA in rounds, and verifies the best program of each.

    If verification finds a counterexample, it is added to the cases and the population continues.
    Otherwise, unless the program is optimal, the next round restarts from a new population.

    Parameters
    ----------
    cases : FitnessCases
    space : Trees
    koza : bool
        Run one round with Koza's settings instead.
    options : dict
        The caller's options for `ga.maximize`.
    """

    def __init__(
        self, cases: FitnessCases, space: gp.Trees, koza: bool, options: dict[str, Any]
    ) -> None:
        self.cases = cases
        self.koza = koza
        self.space = replace(space, **KOZA_LIMITS) if koza else space
        self.can_restart = "patience" not in options
        self.options = _merge_options(KOZA_OPTIONS if koza else GUIDED_OPTIONS, options)
        self.round_index = 0
        self.progress = _Progress(_normalize_seed(self.options.pop("seed", None)))
        self.start_time = time.monotonic()
        self.checkpoint: ga.Checkpoint | None = None
        checkpoint = self.options.pop("checkpoint", None)
        if checkpoint is not None:
            if not isinstance(checkpoint, ga.Checkpoint):
                checkpoint = ga.Checkpoint(checkpoint)
            search_id = {"problem": "blocks", "word": cases.word, "koza": koza}
            self.checkpoint = replace(checkpoint, chain=search_id).latest()
            self.round_index = self.checkpoint.stage
            self.progress = _load_progress(self.checkpoint, self.progress.seed)

    def run(self) -> Evolution:
        """Return the result, once a program is verified optimal or a stopping rule is met."""
        initial = None if self.round_index else self.options.get("initial")
        evolution = None
        try:
            while True:
                added = parse_stacks(self.progress.counterexamples, self.cases.word)
                cases = replace(self.cases, starts=np.concatenate([self.cases.starts, added]))
                result = self._run_round(cases, initial)
                evolution = self._make_interim_evolution(result)  # In case of Ctrl-C in verifying.
                solves_all = not self.koza and result.feasible and result.fitness >= len(cases)
                proof = verify_program(result.best, cases.word) if solves_all else None
                self.progress = self.progress.add_round(result, self.cases, proof)
                evolution = self._make_evolution(self.progress, result)
                new_case = proof.counterexample if proof else None
                is_optimal_on_cases = result.fitness == len(cases) + 1
                if proof and proof.perfect and is_optimal_on_cases:
                    new_case = proof.detour
                is_finished = proof and proof.optimal and is_optimal_on_cases
                if is_finished or not self._should_continue(result, new_case):
                    return evolution
                self.round_index += 1
                initial = None
                if new_case is not None:
                    counterexamples = [*self.progress.counterexamples, new_case]
                    self.progress = replace(self.progress, counterexamples=counterexamples)
                    initial = result.population
        except KeyboardInterrupt as interrupt:
            partial_result: Any = evolution
            if isinstance(interrupt, ga.Interrupted):
                partial_result = self._make_interim_evolution(interrupt.result)
            if partial_result is None:
                raise
            raise ga.Interrupted(partial_result) from None

    def _run_round(self, cases: FitnessCases, initial: Any) -> ga.Result:
        options: Any = {"target": len(cases) if self.koza else None} | self.options
        options |= self._compute_remaining_budgets()
        options |= {"vectorized": True, "initial": initial}
        if self.progress.seed is not None:
            seeds = np.random.SeedSequence(self.progress.seed, spawn_key=(self.round_index,))
            options["seed"] = int(seeds.generate_state(1)[0])
        if self.checkpoint:
            options["checkpoint"] = replace(
                self.checkpoint, stage=self.round_index, notes=self.progress.to_record()
            )
        if options.get("callback") is not None:
            options["callback"] = partial(self._invoke_callback, options["callback"])
        by_case = getattr(options.get("select"), "by_case", False)
        return ga.maximize(StackingFitness(cases, not self.koza, by_case), self.space, **options)

    def _compute_remaining_budgets(self) -> dict[str, Any]:
        """Return what remains of each budget, which all rounds share."""
        usage = {
            "generations": self.progress.generations,
            "evaluations": self.progress.evaluations,
            "seconds": time.monotonic() - self.start_time,
        }
        return {
            name: max(self.options[name] - used, 0)
            for name, used in usage.items()
            if self.options.get(name) is not None
        }

    def _should_continue(self, result: ga.Result, new_case: str | None) -> bool:
        remaining_evaluations = self._compute_remaining_budgets().get("evaluations", np.inf)
        has_budget = remaining_evaluations >= len(result.fitnesses)
        has_stagnated = not self.koza and result.stopped_by == "patience"
        return has_budget and has_stagnated and (self.can_restart or new_case is not None)

    def _invoke_callback(self, callback: Callable[[Evolution], Any], result: ga.Result) -> Any:
        is_duplicate = self.round_index > 0 and result.generations == 0
        return None if is_duplicate else callback(self._make_interim_evolution(result))

    def _make_interim_evolution(self, result: ga.Result) -> Evolution:
        return self._make_evolution(self.progress.add_round(result, self.cases), result)

    def _make_evolution(self, progress: _Progress, result: ga.Result) -> Evolution:
        return Evolution(
            self.cases.word,
            self.space.parse(progress.best_program),
            tuple(progress.counterexamples),
            progress.generations,
            progress.evaluations,
            result,
            progress.records,
            self.cases,
        )


def _merge_options(defaults: dict[str, Any], explicit: dict[str, Any]) -> dict[str, Any]:
    """Return `defaults`, overridden by the `explicit` options and by those that they imply."""
    unset = {name for name in ("population", "generations") if explicit.get(name) is None}
    overrides = {name: explicit[name] for name in explicit.keys() - unset}
    options = defaults | get_implied_options(explicit) | overrides
    if "population" in unset and (explicit.get("grid") or explicit.get("islands", 1) != 1):
        del options["population"]
    # Validate the budgets now, since subtracting their usage would hide an invalid value.
    StoppingCriteria(
        options["generations"], options.get("evaluations"), seconds=options.get("seconds")
    )
    return options


def _normalize_seed(seed: Any) -> int | None:
    if seed is None:
        return None
    if isinstance(seed, np.random.Generator | np.random.RandomState):
        return int.from_bytes(seed.bytes(4))
    check_count(0, seed=seed)
    return int(seed)


def _load_progress(checkpoint: ga.Checkpoint, seed: int | None) -> _Progress:
    record = checkpoint.notes
    if record is None:
        return _Progress(seed)
    # Checkpoints of release 0.1 have no records.
    if not isinstance(record, dict) or {*record, "records"} != set(_CHECKPOINT_KEYS.values()):
        cause = "it is damaged"
    elif seed not in (None, record["seed"]):
        cause = f"its seed was {record['seed']}, not {seed}"
    else:
        values = {name: record[key] for name, key in _CHECKPOINT_KEYS.items() if key in record}
        return _Progress(**values)
    raise ValueError(
        f"Cannot resume from {checkpoint.path}: {cause}. To start a new search, use another path."
    )
