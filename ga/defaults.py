"""Merge the user's options with the defaults for the space and the kind of problem."""

from numbers import Integral
from typing import Any

from .algorithm import get_implied_options
from .custom import as_survival
from .parallel.grid import apply_grid_options
from .parallel.islands import Islands
from .selection.parents import Tournament
from .selection.survival import Truncation
from .space import Space
from .stopping import STOPPING_OPTIONS
from .support.checks import check_count

MIN_NSGA_II_POPULATION = 100
NSGA_II_DEFAULTS = {"select": Tournament(2), "survive": Truncation(), "scale": None, "elite": 0}
# For these options, None means "use the default".
NULLABLE_OPTIONS = ("population", "objectives", "cache", "keep", "noisy")
# Setting any of these requests a plain genetic algorithm, without the space's default model.
GENETIC_ALGORITHM_OPTIONS = {
    "population",
    "offspring",
    "scale",
    "select",
    "mate",
    "crossover",
    "crossover_rate",
    "mutate",
    "survive",
    "elite",
}
# Setting any of these also disables the defaults that depend on the evaluation budget.
STRUCTURE_OPTIONS = ("repair", "learning", "grid")


def merge_defaults(space: Space, explicit: dict[str, Any]) -> tuple[dict[str, Any], set[str]]:
    """Return all options, and the names of those that the user set or implied."""
    explicit = {
        name: value
        for name, value in explicit.items()
        if not (value is None and name in NULLABLE_OPTIONS)
    }
    objective_count = explicit.get("objectives", 1)
    check_count(1, objectives=objective_count)
    defaults = dict(space.defaults())
    if objective_count > 1:
        population_size = max(MIN_NSGA_II_POPULATION, defaults["population"])
        defaults |= NSGA_II_DEFAULTS | {"population": population_size, "model": None}
    defaults |= space.defaults_for(objective_count, bool(explicit.get("constraints")))

    budget_defaults = _get_budget_defaults(space, explicit)
    implied_options = get_implied_options(explicit)
    defaults["population"] = implied_options.pop("population", defaults["population"])
    explicit = implied_options | explicit
    if "survive" in explicit:
        explicit["survive"] = as_survival(explicit["survive"], space)
    islands = (defaults | explicit).get("islands", 1)
    if not isinstance(islands, Islands):
        islands = Islands(islands)
    if explicit.get("grid") is not None:
        explicit = apply_grid_options(explicit, defaults, islands.count)
    if GENETIC_ALGORITHM_OPTIONS & explicit.keys():
        defaults.pop("model", None)
    defaults |= budget_defaults
    defaults["population"] *= islands.count
    return defaults | explicit | {"islands": islands}, set(explicit)


def _get_budget_defaults(space: Space, explicit: dict[str, Any]) -> dict[str, Any]:
    """Return the defaults of `space` for the budget in `explicit`, if the search is a plain one."""
    budget = explicit.get("evaluations")
    has_operators = explicit.keys() & {*GENETIC_ALGORITHM_OPTIONS, "model"}
    has_structure = any(explicit.get(name) is not None for name in STRUCTURE_OPTIONS)
    is_single = explicit.get("objectives", 1) == explicit.get("islands", 1) == 1
    if has_operators or has_structure or not is_single:
        return {}
    if isinstance(budget, Integral):
        budget = int(budget)
    elif any(explicit.get(name) is not None for name in STOPPING_OPTIONS):
        return {}
    is_constrained = bool(explicit.get("constraints"))
    return space.defaults_for_budget(budget, bool(explicit.get("noisy")), is_constrained)
