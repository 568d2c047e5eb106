"""The interface between the evolution loop and a search model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from ..genomes import Indices
from ..operators import Operator
from ..population import ModelState, Population

Variation = Callable[[int], tuple[Any, Indices]]
"""``vary(count)`` applies selection, crossover and mutation, and returns `count` children.

The result is the children's genomes, and the index of each child's primary parent.
"""


class SearchModel(Operator, ABC):
    """Base class of models that are updated during a run, and generate offspring.

    A model holds only its settings. Its learned state is a dict of arrays in the run's state, and
    is saved in checkpoints under the same keys. The population size and the space determine the
    arrays' shapes.
    """

    role = "model"

    @abstractmethod
    def initialize_state(self, population: Population, space: Any) -> ModelState:
        """Return the model state for the evaluated initial `population` in `space`."""

    @abstractmethod
    def generate_offspring(
        self,
        model_state: ModelState,
        parents: Population,
        vary: Variation,
        space: Any,
        rng: np.random.Generator,
    ) -> tuple[Any, Indices, ModelState]:
        """Generate the offspring of one generation.

        Parameters
        ----------
        model_state : dict of ndarray
            It is not modified.
        parents : Population
        vary : Variation
            Generates children with the run's genetic operators.
        space : Space
        rng : numpy.random.Generator

        Returns
        -------
        genomes : ndarray of shape (child_count, gene_count)
        parent_indices : ndarray of shape (child_count,)
            The parent that each child competes with.
        model_state : dict of ndarray
            The state to pass to the update after evaluation.
        """

    @abstractmethod
    def update_state(
        self,
        model_state: ModelState,
        pool: Population,
        survivors: Indices,
        space: Any,
        rng: np.random.Generator,
    ) -> tuple[Indices, ModelState]:
        """Update the model from the evaluated offspring.

        Parameters
        ----------
        model_state : dict of ndarray
            It is not modified.
        pool : Population
            The parents, followed by their evaluated children.
        survivors : ndarray of shape (parent_count,)
            The indices in `pool` chosen by survivor selection.
        space : Space
        rng : numpy.random.Generator

        Returns
        -------
        survivors : ndarray
            Unchanged, unless the model controls the population size.
        model_state : dict of ndarray
        """
