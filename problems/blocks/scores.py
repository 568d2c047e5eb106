"""Score programs on fitness cases, and verify them on all start states."""

import threading
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from evolvent import gp
from evolvent.ga.genomes import Indices

from .primitives import PRIMITIVES, compute_max_steps, create_world, run_cases
from .start_states import (
    StartStates,
    count_optimal_moves,
    count_starts,
    format_stack,
    get_verification_starts,
)

MAX_BATCH_NODES = 1_000_000
"""The limit on start states times program size in a batch. Ctrl-C is handled between batches."""

_run_cases_compiled = gp.compiled(run_cases, cache=True)
_KOZA_PRIMITIVES = frozenset(PRIMITIVES)


@dataclass(frozen=True)
class Score:
    """A program's results on a set of start states.

    Attributes
    ----------
    solved, total : int
        The number of start states solved, and the number tried.
    moves : int
        The moves made, summed over all start states, solved or not.
    fewest_moves : int
        The minimum number of moves that solves them all.
    limited : int
        The number of start states from which a limit ended some loop, and not the loop's own test.
    """

    solved: int
    total: int
    moves: int
    fewest_moves: int
    limited: int = field(default=0, repr=False, kw_only=True)

    @property
    def perfect(self) -> bool:
        """Whether every start state is solved."""
        return self.solved == self.total

    @property
    def optimal(self) -> bool:
        """Whether every start state is solved in the minimum number of moves."""
        return self.perfect and self.moves == self.fewest_moves


@dataclass(frozen=True)
class Proof(Score):
    """A `Score` on all start states, or on a sample of them if not `exhaustive`.

    Attributes
    ----------
    possible : int
        The number of possible start states.
    counterexample : str or None
        A start state that the program fails, if there is one. The empty stack is "".
    detour : str or None
        A start state that it solves in more than the minimum number of moves, if there is one.
    """

    possible: int
    counterexample: str | None
    detour: str | None

    @property
    def exhaustive(self) -> bool:
        """Whether every possible start state was tried."""
        return self.total == self.possible


@dataclass(frozen=True, eq=False)
class FitnessCases:
    """The goal `word`, and the start states that programs are evaluated on."""

    word: str
    starts: StartStates

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def min_move_count(self) -> int:
        """The minimum number of moves that solves all the cases."""
        return int(count_optimal_moves(self.starts).sum())

    def run_programs(self, programs: gp.Program | gp.Programs) -> Indices:
        """Return the columns of `run_cases`, for each of `programs` and each case.

        The shape is (program_count, case_count, 3), or (case_count, 3) for a single program.
        """
        world = self._get_world(programs)
        results: Indices = _run_cases_compiled(programs, world, self.starts)
        return results[..., :-1, :]

    def score_program(self, program: gp.Program) -> Score:
        """Return the results of `program`, summed over the cases."""
        results = _run_cases_compiled(program, self._get_world(program), self.starts)
        solved_count, move_count, limited = results[-1].tolist()
        return Score(solved_count, len(self), move_count, self.min_move_count, limited=limited)

    def _get_world(self, programs: gp.Program | gp.Programs) -> Any:
        # Skipping a loop's cycles is exact only with Koza's primitives.
        functions = [getattr(symbol, "function", None) for symbol in programs.grammar.symbols]
        skips_cycles = _KOZA_PRIMITIVES.issuperset(functions)
        world = _get_thread_world(self.word, skips_cycles, threading.get_ident())
        size = len(programs) if isinstance(programs, gp.Program) else programs.sizes.max(initial=1)
        world["max_steps"] = compute_max_steps(int(size))
        return world


@lru_cache(maxsize=64)
def _get_thread_world(word: str, skips_cycles: bool, thread_id: int) -> Any:
    """Creating a world takes as long as running a small program, so each thread caches its own."""
    return create_world(word, skips_cycles)


def verify_program(program: gp.Program, word: str) -> Proof:
    """Return the results of `program` on every start state of `word`, or on the fixed sample."""
    starts = get_verification_starts(word)
    batches = np.array_split(starts, 1 + len(starts) * len(program) // MAX_BATCH_NODES)
    results = [FitnessCases(word, batch).run_programs(program) for batch in batches]
    solved, move_counts, limited = np.concatenate(results).T
    min_move_counts = count_optimal_moves(starts)

    def format_first_match(mask: Any) -> str | None:
        return format_stack(starts[mask.argmax()], word) if mask.any() else None

    return Proof(
        solved=int(solved.sum()),
        total=len(starts),
        moves=int(move_counts.sum()),
        fewest_moves=int(min_move_counts.sum()),
        limited=int(limited.sum()),
        possible=count_starts(word),
        counterexample=format_first_match(solved == 0),
        detour=format_first_match((solved == 1) & (move_counts > min_move_counts)),
    )
