"""Run islands, fitness evaluations and local searches on joblib workers."""

import pickle
import secrets
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from numbers import Integral
from typing import Any, cast
from weakref import WeakValueDictionary

import numpy as np

from ..algorithm import Algorithm
from ..custom import PerGenome, get_callable_name
from ..fitness import EvaluationInterrupted
from ..genomes import Floats, join_batches
from ..operators import Mutation
from ..space import Space
from ..support.jit import RngState, seed_rng_states

Task = Callable[..., Any]

# Several chunks per worker balance the load when genomes differ in cost.
CHUNKS_PER_WORKER = 3

# The algorithms available in this process, by token. The deque keeps a worker's most recent ones
# alive between tasks.
_algorithm_by_token: WeakValueDictionary[str, Algorithm] = WeakValueDictionary()
_recent_algorithms: deque[Algorithm] = deque(maxlen=2)


class Workers:
    """Runs tasks that need `algorithm`. This base class runs them in the calling process."""

    def __init__(self, algorithm: Algorithm) -> None:
        self.set_algorithm(algorithm)

    def set_algorithm(self, algorithm: Algorithm) -> None:
        """Run all later tasks with `algorithm`."""
        self.algorithm = algorithm

    @property
    def count(self) -> int:
        """The current number of workers, which can change on a cluster."""
        return 1

    def map_tasks(self, task: Task, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Return ``task(algorithm, *args)`` for each `args` in `arguments`.

        `task` must not return None.
        """
        return [task(self.algorithm, *args) for args in arguments]

    def evaluate(
        self, genomes: Any, deadline: float | None = None, completed: list[Any] | None = None
    ) -> Floats:
        """Return ``algorithm.objective(genomes, deadline, completed)``.

        Workers in other threads or processes leave `completed` empty.
        """
        return self.algorithm.objective(genomes, deadline, completed)

    def get_local_algorithm(self) -> Algorithm:
        """Return the algorithm for a loop in this process, with local search on the workers."""
        return self.algorithm


class _JoblibWorkers(Workers):
    """Tasks refer to the algorithm by a token, since its fitness function may hold a large dataset.

    A worker that does not know the token returns None, and the task is sent again with the pickled
    algorithm. This works with any backend, and with workers that join during the run.
    """

    def __init__(self, algorithm: Algorithm, parallel: Any, backend: Any) -> None:
        super().__init__(algorithm)
        self.parallel = parallel
        self.backend = backend

    def set_algorithm(self, algorithm: Algorithm) -> None:
        super().set_algorithm(algorithm)
        vars(self).pop("payload", None)
        self.token = secrets.token_hex(16)
        _algorithm_by_token[self.token] = algorithm  # Threads find it here, without pickling.

    @property
    def count(self) -> int:
        return int(self.backend.effective_n_jobs(self.parallel.n_jobs))

    def evaluate(
        self, genomes: Any, deadline: float | None = None, completed: list[Any] | None = None
    ) -> Floats:
        values: Floats = self.map_chunks(partial(_evaluate_chunk, deadline=deadline), genomes)
        return values

    def get_local_algorithm(self) -> Algorithm:
        learning = self.algorithm.learning
        if learning and isinstance(learning.search, SeededLocalSearch):
            learning = replace(learning, search=replace(learning.search, workers=self))
        return replace(self.algorithm, learning=learning)

    def map_chunks(self, task: Task, *columns: Any) -> Any:
        """Split equally long `columns` into chunks, and concatenate the results of `task`."""
        row_count = len(columns[0])
        chunk_count = min(row_count, self.count * CHUNKS_PER_WORKER)
        bounds = pairwise(row_count * index // chunk_count for index in range(chunk_count + 1))
        arguments = [tuple(column[start:end] for column in columns) for start, end in bounds]
        return join_batches(self.map_tasks(task, arguments))

    def map_tasks(self, task: Task, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        results: list[Any] = [None] * len(arguments)
        pending_indices = list(range(len(arguments)))
        payload_count = 0  # The first attempt sends only the token.
        while pending_indices:
            jobs = []
            for position, index in enumerate(pending_indices):
                payload = self.payload if position < payload_count else None
                jobs.append(_Job(task, arguments[index], self.token, payload))
            job_results = self.parallel((job, (), {}) for job in jobs)
            for index, result in zip(pending_indices, job_results, strict=True):
                results[index] = result
            pending_indices = [index for index in pending_indices if results[index] is None]
            if pending_indices:
                payload_count = self.count
        return results

    @cached_property
    def payload(self) -> bytes:
        """The pickled algorithm."""
        import cloudpickle

        try:
            return bytes(cloudpickle.dumps(self.algorithm))
        except (TypeError, pickle.PicklingError) as error:
            raise ValueError(
                f"The fitness function or an operator cannot be sent to a worker: {error}. "
                "Open files and connections inside the function, or omit n_jobs."
            ) from error


@dataclass(frozen=True, eq=False)
class _Job:
    """A task bundled with its arguments. Dask scatters bare ones, and loses them with a worker."""

    task: Task
    arguments: tuple[Any, ...]
    token: str
    payload: bytes | None

    def __call__(self) -> Any:
        algorithm = _algorithm_by_token.get(self.token)
        if algorithm is None:
            if self.payload is None:
                return None
            algorithm = pickle.loads(self.payload)
            _algorithm_by_token[self.token] = algorithm
            _recent_algorithms.append(algorithm)
        try:
            return self.task(algorithm, *self.arguments)
        except Exception as error:
            if _is_picklable(error):
                raise
            # Failing to unpickle the error would break the pool, and hide the cause.
            raise RuntimeError(f"{type(error).__name__}: {error}") from error


def count_workers(n_jobs: int | None) -> int:
    """Return the number of workers that `n_jobs` requests from joblib's current backend."""
    if n_jobs == 0 or not isinstance(n_jobs, Integral | None):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    if n_jobs == 1:
        return 1
    import joblib  # Imported lazily: a serial search does not need it.

    return int(joblib.effective_n_jobs(n_jobs))


@contextmanager
def start_workers(algorithm: Algorithm, n_jobs: int | None) -> Iterator[Workers]:
    """Yield `n_jobs` workers for `algorithm`, from joblib's current backend."""
    worker_count = count_workers(n_jobs)
    if n_jobs == 1:
        yield Workers(algorithm)
        return
    import joblib

    backend, _ = joblib.parallel.get_active_backend()
    options = {}
    if hasattr(backend, "client"):
        backend = _disable_sequential_fallback(backend)
        options["backend"] = backend
    elif worker_count == 1:
        yield Workers(algorithm)
        return
    # Without max_nbytes=None, large arrays arrive as read-only memory maps, and kernels recompile.
    with joblib.Parallel(
        n_jobs, batch_size=1, pre_dispatch="all", max_nbytes=None, **options
    ) as parallel:
        yield _JoblibWorkers(algorithm, parallel, backend)


def _disable_sequential_fallback(dask_backend: Any) -> Any:
    """Return a backend that reports at least two workers. With one, joblib runs tasks locally."""

    class AlwaysRemoteBackend(type(dask_backend)):  # type: ignore[misc]
        def effective_n_jobs(self, n_jobs: int) -> int:
            return max(2, int(super().effective_n_jobs(n_jobs)))

    return AlwaysRemoteBackend(
        client=dask_backend.client,
        wait_for_workers_timeout=dask_backend.wait_for_workers_timeout,
        **dask_backend.submit_kwargs,
    )


@dataclass(frozen=True)
class SeededLocalSearch(Mutation):
    """Calls ``function(genome, rng)`` with a separate generator for each genome.

    The result is then independent of how the genomes are divided among `workers`.
    """

    function: Callable[..., Any]
    workers: _JoblibWorkers | None = field(default=None, compare=False)

    def __call__(self, genomes: Any, space: Space, rng: np.random.Generator) -> Any:
        seeds = seed_rng_states(rng, len(genomes))
        if self.workers:
            return self.workers.map_chunks(_improve_chunk, genomes, seeds)
        return self.improve_genomes(genomes, seeds, space)

    def improve_genomes(self, genomes: Any, seeds: RngState, space: Space) -> Any:
        """Return the result of the local search on each of `genomes`, with the matching seed."""
        rngs = map(np.random.default_rng, seeds.tolist())

        def improve_genome(genome: Any, _: object) -> Any:
            return self.function(genome, next(rngs))

        improve_genome.__name__ = get_callable_name(self.function)  # For error messages.
        return PerGenome(improve_genome)(genomes, space, cast(Any, None))


def _evaluate_chunk(algorithm: Algorithm, genomes: Any, deadline: float | None) -> Floats:
    try:
        return algorithm.objective(genomes, deadline)
    except EvaluationInterrupted:  # The caller would take one chunk's values for the whole batch.
        raise KeyboardInterrupt from None


def _improve_chunk(algorithm: Any, genomes: Any, seeds: RngState) -> Any:
    return algorithm.learning.search.improve_genomes(genomes, seeds, algorithm.space)


def _is_picklable(error: Exception) -> bool:
    import cloudpickle

    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return False
    return True
