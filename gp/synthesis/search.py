"""The search: down-sampled rounds, with restarts.

A population that stops improving is replaced, with another size limit and other primitives. Once a
program fits, further restarts look briefly for a shorter one. Outputs are found one after another,
and so are the fields of a text output that has a template.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import numpy as np

from evolvent.ga.genomes import Indices

from ..downsampling.rounds import Progress, Rounds
from ..program import Program
from ..simplification import MAX_SIMPLIFIED_SIZE
from .cost import compute_cost
from .shortening import Shortener
from .task import ALL_TYPES_RESTART, Restart, Task


@dataclass(frozen=True)
class Tuning:
    """The tuned constants of the search.

    Attributes
    ----------
    sample_size, round_generations : int
        Those of `Rounds`.
    max_stale_rounds : int
        A restart ends after this many rounds without an improvement on the training examples.
    min_improvement : float
        The fraction by which the error must fall to count as one.
    shortening_evaluations : int
        The budget for a shorter program, for each unit of cost above `short_cost`.
    short_cost : float
    shortening_grace_seconds : float
        How long the last program may be shortened after the timeout.
    reserved_fraction : float
        The fraction of the budget that an unsolved output leaves to the later ones, at most.
    template_fraction : float
        The fraction of an output's budget after which the search gives up its template.
    """

    sample_size: int = 24
    round_generations: int = 10
    max_stale_rounds: int = 2
    min_improvement: float = 0.03
    shortening_evaluations: int = 8000
    short_cost: float = 4.5
    shortening_grace_seconds: float = 0.25
    reserved_fraction: float = 0.4
    template_fraction: float = 0.6


TUNING = Tuning()


class Candidate(msgspec.Struct):
    """A program's `text`, the `restart` that defines its primitives, and its scores."""

    restart: int
    text: str
    error: float
    cost: float
    size: int


class SynthesisProgress(Progress):
    """The state of the search at the start of a round. A checkpoint stores these field names."""

    uses_holdout: bool = True
    solutions: list[Candidate] = msgspec.field(default_factory=list)
    # The solved fields of the current output, or None once its template is no longer tried.
    field_programs: list[str] | None = msgspec.field(default_factory=list)
    best: Candidate | None = None
    shortening_end: int | None = None
    restart: int = 0
    restart_error: float | None = None
    stale_rounds: int = 0


class Search:
    """Decides what each of the `rounds` searches for.

    Parameters
    ----------
    tasks : list of Task
        One for each output.
    training_indices, holdout_indices : ndarray
        A partition of the examples. If a program fits the first and fails the second, the search
        continues on both, and nothing is held out any longer.
    rounds : Rounds
    """

    def __init__(
        self,
        tasks: list[Task],
        training_indices: Indices,
        holdout_indices: Indices,
        rounds: Rounds[SynthesisProgress],
    ) -> None:
        self.tasks = tasks
        self.training_indices = training_indices
        self.holdout_indices = holdout_indices
        self.rounds = rounds
        self.progress = rounds.progress
        self.get_restart: Callable[..., Restart] = functools.lru_cache(4)(Task.build_restart)

    def run(self) -> list[tuple[Restart, Program]]:
        """Return each output's best program and its restart, also after Ctrl-C."""
        progress = self.progress
        while len(progress.solutions) < len(self.tasks):
            self.rounds.catch_interrupt(self._run_round)
            while progress.best and self._is_task_finished():
                self._finish_task(progress.best)
        solutions = [
            self._parse_candidate(task, candidate)
            for task, candidate in zip(self.tasks, progress.solutions, strict=True)
        ]
        return [
            (restart, self._make_shortener(restart).prune_inexact(program))
            for restart, program in solutions
        ]

    @property
    def _case_indices(self) -> Indices:
        if self.progress.uses_holdout:
            return self.training_indices
        return np.concatenate([self.training_indices, self.holdout_indices])

    @property
    def _output_task(self) -> Task:
        return self.tasks[len(self.progress.solutions)]

    @property
    def _task(self) -> Task:
        """The current output, or else its next field while its template is being tried."""
        task = self._output_task
        field_programs = self.progress.field_programs
        if task.template is None or field_programs is None:
            return task
        return task.fields[len(field_programs)]

    def _make_shortener(self, restart: Restart) -> Shortener:
        def is_overdue() -> bool:
            return self.rounds.remaining_seconds < -TUNING.shortening_grace_seconds

        return Shortener(restart, self._case_indices, is_overdue)

    def _parse_candidate(self, task: Task, candidate: Candidate) -> tuple[Restart, Program]:
        restart = self.get_restart(task, candidate.restart, self.progress.seed, candidate.size)
        return restart, restart.space.parse(candidate.text)

    def _run_round(self) -> None:
        progress = self.progress
        size_limit = None
        if progress.best and progress.shortening_end is not None:
            size_limit = int(max(progress.best.cost, TUNING.short_cost))
        restart = self.get_restart(self._task, progress.restart, progress.seed, size_limit)
        cases = self._case_indices
        weights = self._task.compute_weights(cases)
        program = self.rounds.run_round(restart.search_errors, restart.space, cases, weights)
        self._assess_program(restart, program)

    def _finish_task(self, best: Candidate) -> None:
        """Record `best` as the result of the current output or field, and go on to the next."""
        progress = self.progress
        task = self._output_task
        is_field = self._task is not task
        field_programs = [*(progress.field_programs or []), best.text]
        progress.best = None
        progress.shortening_end = None
        self._begin_restart(0)
        if not is_field:
            progress.solutions.append(best)
            progress.field_programs = []
        elif best.error:
            progress.field_programs = None
        elif len(field_programs) < len(task.fields):
            progress.field_programs = field_programs
        else:
            assert task.template is not None
            progress.field_programs = None
            progress.restart = ALL_TYPES_RESTART
            restart = self.get_restart(task, ALL_TYPES_RESTART, progress.seed, MAX_SIMPLIFIED_SIZE)
            program = restart.space.parse(task.template.join_programs(field_programs))
            self._assess_program(restart, program)

    def _assess_program(self, restart: Restart, program: Program) -> None:
        """Run a round's best `program` on all training examples, and decide how to continue."""
        progress = self.progress
        cases = self._case_indices
        previous_count = restart.evaluator.execution_count
        errors = restart.compute_errors(program, cases)
        if not errors.any():
            program = self._make_shortener(restart).shorten_exact(program, progress.seed)
        progress.executions += restart.evaluator.execution_count - previous_count
        error = float(errors.sum())
        cost = compute_cost(program)
        if not progress.best or (error, cost) < (progress.best.error, progress.best.cost):
            progress.best = Candidate(progress.restart, str(program), error, cost, len(program))
        if not error:
            if progress.shortening_end is None:
                budget = int(TUNING.shortening_evaluations * (cost - TUNING.short_cost))
                progress.shortening_end = progress.evaluations + budget
            self._begin_restart(progress.restart + 1)
            return

        self.rounds.add_counterexample(cases[errors > 0])
        progress.stale_rounds += 1
        previous_error = progress.restart_error
        if previous_error is None or error < (1 - TUNING.min_improvement) * previous_error:
            progress.restart_error = error
            progress.stale_rounds = 0
        if progress.stale_rounds >= TUNING.max_stale_rounds:
            self._begin_restart(progress.restart + 1)

    def _begin_restart(self, index: int) -> None:
        self.progress.restart = index
        self.progress.restart_error = None
        self.progress.stale_rounds = 0
        self.rounds.clear_population()

    def _is_task_finished(self) -> bool:
        """Return whether to accept the best program. If it fails the holdout, release that."""
        progress = self.progress
        assert progress.best is not None
        later_fraction = 1 - (len(progress.solutions) + 1) / len(self.tasks)
        budget_fraction = 1 - TUNING.reserved_fraction * later_fraction
        if self._task is not self._output_task:
            budget_fraction *= TUNING.template_fraction
        if self.rounds.is_over(budget_fraction):
            return True
        if progress.shortening_end is None:
            return False
        is_long = progress.best.cost > TUNING.short_cost
        if is_long and progress.evaluations < progress.shortening_end:
            return False
        restart, program = self._parse_candidate(self._task, progress.best)
        errors = restart.compute_errors(program, self.holdout_indices)
        if not errors.any():
            return True
        progress.uses_holdout = False
        progress.shortening_end = None
        progress.best.error = float(errors.sum())
        self.rounds.add_counterexample(self.holdout_indices[errors > 0])
        self._begin_restart(progress.restart + 1)
        return False
