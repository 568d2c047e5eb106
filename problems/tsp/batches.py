"""Run a kernel on many tours in batches, so that a timeout or Ctrl-C can stop it between them."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

CITIES_PER_BATCH = 50_000


class DeadlineExceeded(KeyboardInterrupt):
    """Aborts a generation that runs past its deadline. The loop treats it like Ctrl-C."""


def run_in_batches(
    function: Callable[..., None], *arrays: NDArray[Any], threads: int, deadline: float
) -> None:
    """Split `arrays` by rows into batches, and call `function` on each batch.

    Parameters
    ----------
    function : callable
        Takes one slice of each array, and modifies the slices in place.
    *arrays : ndarray
        All have the same number of rows. The first has shape (tour_count, city_count).
    threads : int
    deadline : float
        A `time.time` after which `DeadlineExceeded` is raised. Each thread's first batch always
        runs, so a small job always completes.
    """
    batches_per_thread = 1 + arrays[0].size // CITIES_PER_BATCH
    batch_count = min(threads * batches_per_thread, max(len(arrays[0]), 1))

    def run_batch(batch_index: int, *batch: NDArray[Any]) -> None:
        if batch_index >= threads and time.time() >= deadline:
            raise DeadlineExceeded
        function(*batch)

    batches = [np.array_split(array, batch_count) for array in arrays]
    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if threads > 1 else map)(run_batch, range(batch_count), *batches))
