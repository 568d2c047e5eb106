"""The textbook genetic algorithms, as presets of the evolution loop."""

from collections.abc import Callable
from typing import Any, Unpack

from ..crossover.mask import OnePointCrossover
from ..mutation.discrete import BitFlip, OneBitFlip
from ..operators import Exactly
from ..optimize import maximize
from ..options import Options
from ..result import Result
from ..selection.mating import mate_randomly
from ..selection.parents import Roulette
from ..selection.survival import Generational
from ..space import Space
from ..support.checks import check_count, check_probability

# Every option is explicit, so that no default of the space applies.
CANONICAL_OPTIONS: Options = {
    "scale": None,
    "select": Roulette(),
    "mate": mate_randomly,
    "crossover": OnePointCrossover(),
    "learning": None,
    "offspring": None,
    "survive": Generational(),
    "elite": 0,
    "noisy": False,
}


def mitchell_ga(
    fitness: Callable[[Any], Any],
    space: Space,
    threshold: float | None,
    p: int = 100,
    r: float = 0.6,
    m: float = 0.05,
    **options: Unpack[Options],
) -> Result:
    """Run GA(Fitness, Fitness_threshold, p, r, m), from chapter 9 of Mitchell's book.

    In each generation, roulette selection picks (1 − r)·p survivors, and r·p/2 pairs that produce
    two children each. Then a fraction m of the new population has one bit flipped. The manual's
    textbook page has the same algorithm in plain Python.

    Parameters
    ----------
    fitness : callable
        Maps a genome to the number to maximise.
    space : Space
        A space of bit strings.
    threshold : float or None
        Stop when the best fitness reaches this.
    p : int
        The population size.
    r : float
        The fraction of the population replaced by crossover, which is one-point by default.
    m : float
        The fraction of the population that is mutated.
    **options
        Options of `maximize`. They override the settings above.

    Returns
    -------
    Result

    Examples
    --------
    >>> from evolvent import ga
    >>> ga.mitchell_ga(sum, ga.Bits(12), threshold=12, p=100, r=0.6, m=0.05, seed=0).fitness
    12.0
    """
    check_count(1, p=p)
    check_probability(r=r, m=m)
    preset: Options = {
        "population": p,
        "select": Roulette(),  # 1. Select: Pr(h) is proportional to Fitness(h).
        "crossover_rate": Exactly(r),  # 2. Crossover: r·p/2 pairs. The other (1 − r)·p are copied.
        "mutate": OneBitFlip(Exactly(m)),  # 3. Mutate: one bit, in a fraction m of the members.
        "survive": Generational(),  # 4. Update: P ← Ps.
        "target": threshold,  # 5. Evaluate, and repeat while the best is below the threshold.
    }
    return maximize(fitness, space, **(CANONICAL_OPTIONS | preset | options))


def simple_ga(
    fitness: Callable[[Any], Any],
    space: Space,
    pc: float = 0.7,
    pm: float | None = None,
    **options: Unpack[Options],
) -> Result:
    """Run Holland's simple GA.

    Roulette selection fills a mating pool in random order. Consecutive pairs undergo one-point
    crossover, or are copied. Bits flip at random, and the children replace all parents.

    Parameters
    ----------
    fitness : callable
        Maps a genome to the number to maximise.
    space : Space
        A space of bit strings.
    pc : float
        The probability that a pair is crossed.
    pm : float, optional
        The probability that a bit flips. By default 1/length.
    **options
        Options of `maximize`. They override the settings above.

    Returns
    -------
    Result

    Examples
    --------
    >>> from evolvent import ga
    >>> ga.simple_ga(sum, ga.Bits(12), pc=0.7, pm=0.02, generations=50, seed=0).fitness
    12.0
    """
    check_probability(pc=pc, pm=0 if pm is None else pm)
    preset: Options = {"crossover_rate": pc, "mutate": BitFlip(pm)}
    return maximize(fitness, space, **(CANONICAL_OPTIONS | preset | options))
