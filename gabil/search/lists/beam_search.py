"""A deterministic beam search for a two-class rule list."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from evolvent.ga.genomes import Floats, Ragged

from ...genome.encoding import Words
from .grow import GREEDY_MOVE
from .searcher import ListSearcher
from .tuning import HYPERPARAMETERS

COST_DECIMALS = 5
"""Lists whose costs agree to this many decimals are taken to be equivalent."""
MAX_EXPANDED_RULES = 20
"""A list of more rules is not expanded, since that takes time quadratic in their number."""


def run_beam_search(searcher: ListSearcher, initial_words: Words, width: int) -> Ragged:
    """Return up to `width` lists, in order of increasing cost.

    A step tries a greedy new rule of each class at each index of each list. The best results are
    refined and exchange rules, and then compete with the lists that they came from.

    Parameters
    ----------
    searcher : ListSearcher
    initial_words : ndarray of shape (rule_count, field_count + 2)
        The list to start from, which may be empty.
    width : int
    """
    beam, costs = _select_best(1, searcher.refine_lists(Ragged.from_arrays([initial_words])))
    expanded_costs = np.empty(0)
    for _ in range(HYPERPARAMETERS.max_beam_steps):
        parents = beam[~np.isin(costs, expanded_costs) & (beam.lengths <= MAX_EXPANDED_RULES)]
        if not len(parents):
            break
        expanded_costs = np.append(expanded_costs, costs)
        moves = [_list_moves(rule_count, width) for rule_count in parents.lengths.tolist()]
        children, child_costs = searcher.try_greedy_moves(parents, moves)
        is_new = ~np.isin(child_costs.round(COST_DECIMALS), expanded_costs)
        if not is_new.any():
            break
        children, _ = _select_best(width + 1, (children[is_new], child_costs[is_new]))
        children, child_costs = searcher.refine_lists(children)
        donors = children[np.roll(np.arange(len(children)), 1)]
        recombined = searcher.refine_lists(children, donors)
        beam, costs = _select_best(width, (beam, costs), (children, child_costs), recombined)
    return beam


@cache
def _list_moves(rule_count: int, width: int) -> NDArray[np.void]:
    """Return the moves for a list of `rule_count` rules, with dtype `GREEDY_MOVE`.

    The first rule of an empty list starts from each of the `width` best fields in turn. The last
    two moves grow a rule to correct the errors of the whole list.
    """
    moves = [
        (label, rule_index, is_split, False, field_rank)
        for label in (0, 1)
        for rule_index in range(rule_count + 1)
        for is_split in ((False, True) if rule_index < rule_count else (False,))
        for field_rank in range(1 if rule_count else width)
    ]
    moves += [(label, 0, False, True, 0) for label in (0, 1)]
    return np.array(moves, GREEDY_MOVE)


def _select_best(count: int, *batches: tuple[Ragged, Floats]) -> tuple[Ragged, Floats]:
    """Return the `count` lists of lowest distinct cost in `batches`, and their rounded costs."""
    lists = [words for genomes, _ in batches for words in genomes]
    all_costs = np.concatenate([costs for _, costs in batches]).round(COST_DECIMALS)
    costs, indices = np.unique(all_costs, return_index=True)
    return Ragged.from_arrays(lists[index] for index in indices[:count]), costs[:count]
