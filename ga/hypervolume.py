"""Approximate the hypervolume indicator of a Pareto front. Higher scores are better."""

import functools

import numpy as np

from .genomes import Floats
from .support.jit import kernel, subroutine

RAY_COUNT = 64
# The reference point lies this fraction of each objective's range beyond the nadir point.
REFERENCE_MARGIN = 0.1


@functools.cache
def make_inverse_rays(objective_count: int) -> Floats:
    """Return the reciprocals of fixed unit vectors, of shape (objective_count, RAY_COUNT)."""
    rays = abs(np.random.default_rng(0).standard_normal((objective_count, RAY_COUNT)))
    return np.asarray(np.linalg.norm(rays, axis=0) / rays)


@kernel
def estimate_hypervolume(front: Floats, nadir: Floats, inverse_rays: Floats) -> float:
    """Estimate the volume that `front` dominates, from its extent along fixed rays.

    This approximation (Deng and Zhang, 2019) is far cheaper than the exact volume.

    Parameters
    ----------
    front : ndarray of shape (n_points, n_objectives)
    nadir : ndarray of shape (n_objectives,)
        The worst score so far in each objective. It is updated in place to include `front`.
    inverse_rays : ndarray of shape (n_objectives, n_rays)
        From `make_inverse_rays`.

    Returns
    -------
    float
    """
    objective_count = len(nadir)
    ideal, side_lengths, corner = np.empty((3, objective_count))
    box_volume = _compute_bounding_box(front, nadir, ideal, side_lengths)
    dominated_lengths, buffer, box_lengths = np.zeros((3, inverse_rays.shape[1]))
    for point in range(len(front)):
        for axis in range(objective_count):
            gap = ideal[axis] - front[point, axis]
            corner[axis] = 1 - gap / side_lengths[axis] if gap > 0 else 1.0
        _extend_rays(dominated_lengths, corner, inverse_rays, buffer)
    # The same estimate for the unit box, whose volume is known, is the normalising constant.
    _extend_rays(box_lengths, np.ones(objective_count), inverse_rays, buffer)
    dominated_sum = 0.0
    box_sum = 0.0
    for ray in range(len(dominated_lengths)):
        dominated_sum += dominated_lengths[ray] ** objective_count
        box_sum += box_lengths[ray] ** objective_count
    return box_volume * dominated_sum / box_sum


@subroutine
def _compute_bounding_box(
    front: Floats, nadir: Floats, ideal: Floats, side_lengths: Floats
) -> float:
    """Update `nadir`, fill `ideal` and `side_lengths`, and return the volume of the box.

    A side of zero or infinite length counts as 1.
    """
    volume = 1.0
    for axis in range(len(nadir)):
        ideal[axis] = -np.inf
        for point in range(len(front)):
            nadir[axis] = min(nadir[axis], front[point, axis])
            ideal[axis] = max(ideal[axis], front[point, axis])
        length = (1 + REFERENCE_MARGIN) * (ideal[axis] - nadir[axis])
        side_lengths[axis] = length if 0 < length < np.inf else 1.0
        volume *= side_lengths[axis]
    return volume


@subroutine
def _extend_rays(lengths: Floats, corner: Floats, inverse_rays: Floats, buffer: Floats) -> None:
    """Raise each of `lengths` to that ray's length inside the box from the origin to `corner`.

    That length is the minimum over the axes of ``corner[axis] * inverse_rays[axis]``. The first
    and last axes share a pass with their neighbour, so two objectives take a single pass.
    """
    scale = corner[0]
    for axis in range(1, len(corner) - 1):
        side_length = corner[axis]
        minimum = buffer if axis > 1 else inverse_rays[0]
        for ray in range(len(lengths)):
            buffer[ray] = min(scale * minimum[ray], side_length * inverse_rays[axis, ray])
        scale = 1.0
    minimum = buffer if len(corner) > 2 else inverse_rays[0]
    last_side_length = corner[-1]
    last_inverse = inverse_rays[-1]
    for ray in range(len(lengths)):
        length = min(scale * minimum[ray], last_side_length * last_inverse[ray])
        lengths[ray] = max(lengths[ray], length)
