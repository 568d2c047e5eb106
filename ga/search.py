"""The ask-and-tell interface, for a fitness that cannot be called as a function."""

import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Literal, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import loop
from .checkpoint.saving import Checkpoint
from .genomes import Floats, Indices, hash_genomes, take_rows
from .options import Options, check_option_names, open_run
from .result import Result
from .running.lookahead import breed_extra, supports_lookahead
from .running.pending import PendingGenomes
from .running.run import Run
from .space import Space
from .stopping import STOPPING_OPTIONS
from .support.checks import check_count
from .support.seeds import make_rng

MAX_ASK_COUNT = 10_000
# `ask` returns fewer genomes than requested after this many batches without a new one.
MAX_EMPTY_BATCHES = 50


class Search:
    """The same run as `maximize` or `minimize`, a generation at a time.

    Parameters
    ----------
    space : Space
    direction : {"maximize", "minimize"}
    **options
        Those of `maximize`. With no stopping criterion, the search continues indefinitely. A
        checkpoint is saved every generation, and its scores are not re-evaluated on resuming.

    Examples
    --------
    >>> from evolvent import ga
    >>> search = ga.Search(ga.Bits(20), direction="maximize", target=20, seed=0)
    >>> while not search.done:
    ...     genomes = search.ask()
    ...     search.tell(genomes.sum(axis=1))
    >>> search.result.fitness
    20.0
    """

    def __init__(
        self,
        space: Space,
        direction: Literal["maximize", "minimize"] = "maximize",
        **options: Unpack[Options],
    ) -> None:
        if not isinstance(space, Space):
            raise TypeError(
                f"space must be a space such as Bits(100), not {space!r}. "
                "Pass fitness values to tell."
            )
        if direction not in ("maximize", "minimize"):
            raise ValueError(f"direction must be 'maximize' or 'minimize', not {direction!r}.")
        self._options: dict[str, Any] = dict(options)
        check_option_names(self._options)
        if all(self._options.get(name) is None for name in STOPPING_OPTIONS):
            self._options["patience"] = lambda _: None  # Disables the default limits.
        if not isinstance(self._options.get("checkpoint"), Checkpoint | None):
            self._options["checkpoint"] = Checkpoint(self._options["checkpoint"], every=0)
        self._space = space
        self._sign = 1 if direction == "maximize" else -1
        self._pending = PendingGenomes(space)
        self._asked_indices: Indices | None = None
        self._lookahead_count = 0
        self._has_started = False
        self._has_stopped = False
        self._is_closed = False
        self._exit_stack = ExitStack()
        weakref.finalize(self, self._exit_stack.close)

    @property
    def done(self) -> bool:
        """Whether the search has met a stopping criterion and awaits no fitness, or was closed."""
        if self._run.result and not self._has_started and not self._is_closed:
            self._advance(None)  # A resumed run may meet its criterion already.
        return self._is_closed

    @property
    def result(self) -> Result:
        """The run so far."""
        if self._run.result is None:
            raise RuntimeError("There is no result until tell has completed generation 0.")
        return self._run.result

    def ask(self, count: int | None = None) -> Any:
        """Return decoded genomes to evaluate.

        Parameters
        ----------
        count : int, optional
            Return this many genomes that no earlier call returned, even if earlier ones await
            `tell`. There are fewer if the budget or the space runs out. By default, return the
            whole generation, without the genomes whose fitness is known, so possibly none.
        """
        if count is not None:
            check_count(1, count=count)
            if count > MAX_ASK_COUNT:
                raise ValueError(f"count must be at most {MAX_ASK_COUNT:,}, not {count:,}.")
        if not (self.done or self._has_started):
            self._advance(None)
        if self._is_closed:
            raise RuntimeError("The search is over. Check done before calling ask.")
        pending = self._pending
        if count is None:
            indices = pending.list_untold()
        else:
            self._fill_pending(count)
            indices = np.flatnonzero(~pending.is_asked)[:count]
        pending.is_asked[indices] = True
        self._asked_indices = indices
        return self._space.decode(take_rows(pending.genomes, indices))

    def tell(self, fitnesses: ArrayLike, genomes: Sequence[Any] | None = None) -> None:
        """Report fitness values. The search advances once its generation has all of them.

        Parameters
        ----------
        fitnesses : array-like of shape (n_genomes,) or (n_genomes, n_objectives)
            In the order of the genomes. NaN marks a failed evaluation.
        genomes : sequence of genomes, optional
            Any genomes from `ask` that are not yet told, in any order. By default, those of the
            latest call.
        """
        pending = self._pending
        if genomes is None:
            indices = self._asked_indices
        else:
            indices = pending.find_indices(genomes) if len(genomes) else np.empty(0, np.int64)
        if indices is None:
            raise RuntimeError("Call ask before each tell, or pass the genomes to tell.")
        if len(indices) or np.size(fitnesses):
            objective = self._run.algorithm.objective
            violations = objective.compute_violations(take_rows(pending.genomes, indices))
            values = objective.convert_results(fitnesses, len(indices), violations)
            pending.values.update(zip(indices.tolist(), values, strict=True))
        self._asked_indices = None
        if self._has_started and pending.is_batch_told:
            self._advance(pending.pop_batch())

    def close(self) -> None:
        """End the search, and unlock its checkpoint. Leaving a ``with`` block does this too."""
        self._is_closed = True
        self._exit_stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _run(self) -> Run:
        # Opened lazily: in `search = Search(...)`, the previous value of the variable holds the
        # checkpoint's lock until after the constructor has returned.
        context = open_run(None, self._space, self._sign, self._options)
        run = self._exit_stack.enter_context(context)
        run.allows_remote_islands = False
        run.pending = self._pending
        self._batches = run.generate_batches()
        return run

    def _advance(self, values: Floats | None) -> None:
        """Send the `values` of the run's batch, and receive its next batch."""
        if self._is_closed:
            return
        run = self._run
        self._has_started = True
        try:
            if not self._has_stopped:
                genomes = self._batches.send(values)  # type: ignore[arg-type]
                self._pending.start_batch(genomes, is_distinct=run.cache is not None)
        except StopIteration:
            self._has_stopped = True
        except BaseException:
            self.close()
            raise
        if self._has_stopped and run.result:
            run.insert_told_extra(run.result)
            if not self._pending.extra_count:
                self.close()

    def _fill_pending(self, count: int) -> None:
        """Advance the run or breed extra genomes, until `count` genomes are not yet asked for."""
        pending = self._pending
        empty_count = 0
        while not self._has_stopped and empty_count < MAX_EMPTY_BATCHES:
            missing_count = count - int((~pending.is_asked).sum())
            if missing_count <= 0:
                return
            if pending.is_batch_told:
                self._advance(pending.pop_batch())
                empty_count += 1
                continue
            run = self._run
            evaluation_count = run.result.evaluations if run.result else 0
            budget = run.get_remaining_budget(evaluation_count + pending.batch_size)
            if budget <= 0 or run.is_reevaluating or not supports_lookahead(run.algorithm):
                return
            genomes = self._breed_new_genomes(int(min(missing_count, budget)))
            pending.add_extra(genomes)
            empty_count += not len(genomes)

    def _breed_new_genomes(self, max_count: int) -> Any:
        """Return up to `max_count` extra genomes. With a cache, none is known or pending."""
        run = self._run
        result = run.result
        self._lookahead_count += 1
        stream = -1 - self._lookahead_count  # No island has a negative index.
        if result is None:
            genomes = loop.ask_initial(run.algorithm, max_count, None, run.seed, stream).to_evaluate
        else:
            state = result.states[0]
            rng = make_rng(state.seed, stream, state.generation)
            genomes = breed_extra(state, self._pending, run.algorithm, rng)
        if run.cache is None:
            return genomes[:max_count]
        hashes, indices = np.unique(hash_genomes(genomes), return_index=True)
        is_known = np.isin(hashes, hash_genomes(self._pending.genomes))
        if result and result.cache:
            is_known |= np.isin(hashes, result.cache[0])
        return take_rows(genomes, np.sort(indices[~is_known])[:max_count])
