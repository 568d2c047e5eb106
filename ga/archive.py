"""The archive (hall of fame): the best individuals evaluated so far, surviving or not."""

import numpy as np

from .algorithm import Algorithm
from .population import Population


def update_archive(
    archive: Population | None, candidates: Population, max_front_size: int, algorithm: Algorithm
) -> Population:
    """Merge newly evaluated individuals into the archive.

    Parameters
    ----------
    archive : Population or None
        The current archive, or None to start one.
    candidates : Population
    max_front_size : int
        The capacity of the archive if there are several objectives.
    algorithm : Algorithm

    Returns
    -------
    Population
        The ``algorithm.keep`` best distinct individuals, best first. With several objectives, the
        Pareto front.
    """
    if candidates.objectives is not None:
        merged = Population.concatenate([candidates, archive]) if archive else candidates
        return merged.select_front(max_front_size)

    space = algorithm.space
    capacity = algorithm.keep
    if archive and len(archive) == capacity and archive.feasible_scores[-1] > -np.inf:
        # The archive is full, so only a candidate that beats its last member can enter.
        threshold = archive.scores[-1]
        best_score = candidates.scores[candidates.scores.argmax()]
        if best_score < threshold:
            return archive
        size_breaks_ties = space.sizes(archive.phenotypes) is not None
        if best_score == threshold and not size_breaks_ties:
            return archive
        if capacity == 1 and best_score > threshold and candidates.violations is None:
            return candidates.best(space)
        scores = candidates.scores
        can_enter = scores >= threshold if size_breaks_ties else scores > threshold
        candidates = candidates[can_enter.nonzero()[0]]
    merged = Population.concatenate([archive, candidates]) if archive else candidates
    return merged.select_top(capacity, space)
