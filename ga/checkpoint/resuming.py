"""Check that a saved run belongs to the current search, and resume it."""

import os
from dataclasses import dataclass, replace
from typing import Any

from ..algorithm import Algorithm
from ..parallel.islands import Islands
from ..parallel.workers import Workers
from ..result import Result
from ..support.checks import check_count
from .errors import CheckpointMismatchError, report_damage, report_resume_failure
from .npz import Arrays
from .rescoring import rescore_run
from .schema import ABSENT_SETTINGS, ALGORITHM_SETTINGS, Header
from .settings import describe_setting, hash_description, is_description_of, restore_setting
from .snapshot import deserialize_run

# These settings define the problem. The others only define how it is searched.
PROBLEM_SETTINGS = {"space", "direction", "objectives", "constraints", "noisy"}
MAX_MESSAGE_DETAIL_LENGTH = 160


@dataclass(frozen=True)
class RunConfig:
    """The settings that a checkpoint must match. The fitness function is compared by its scores.

    Attributes
    ----------
    algorithm : Algorithm
    islands : Islands
    population_size : int
        The total over all islands.
    explicit_options : set of str
        The names of the options that the user set.
    seed : int or None
    initial_genomes : batch of genomes, or None
    """

    algorithm: Algorithm
    islands: Islands
    population_size: int
    explicit_options: set[str]
    seed: int | None
    initial_genomes: Any

    @property
    def settings(self) -> dict[str, Any]:
        """The settings by stored name."""
        objective = self.algorithm.objective
        return {
            "direction": "maximize" if objective.sign > 0 else "minimize",
            "objectives": objective.objective_count,
            "constraints": objective.constraints is not None,
            "islands": self.islands if self.islands.count > 1 else 1,
            "population": self.population_size,
        } | {key: getattr(self.algorithm, name) for key, name in ALGORITHM_SETTINGS.items()}

    @property
    def initial_conditions(self) -> dict[str, Any]:
        """The seed and the initial genomes by stored name, if set. A resumed run needs neither."""
        conditions = {"seed": self.seed, "initial": self.initial_genomes}
        return {key: value for key, value in conditions.items() if value is not None}

    def describe_initial_conditions(self, saved_run: SavedRun | None) -> dict[str, str]:
        """Return the descriptions to store: those of `saved_run`, if this run continues it."""
        if saved_run is None or saved_run.header.revision != self.algorithm.space.revision:
            return describe_settings(self.initial_conditions)
        return {  # Version 1 stored the initial genomes unhashed.
            key: description if key == "seed" else hash_description(description)
            for key, description in saved_run.header.initial_conditions.items()
        }


@dataclass(frozen=True)
class SavedRun:
    """The contents of the checkpoint file at `path`."""

    path: str | os.PathLike[str]
    header: Header
    arrays: Arrays

    @property
    def has_detected_noise(self) -> bool:
        """Whether the run is noisy although the user did not set that option."""
        header = self.header
        return header.settings.get("noisy") == "True" and "noisy" not in header.explicit_options

    def restore_defaults(self, config: RunConfig) -> RunConfig:
        """Return `config` with the saved value of each setting that is a default in both runs."""
        if self.header.revision != config.algorithm.space.revision:
            return config
        saved = ABSENT_SETTINGS | self.header.settings
        current = config.settings
        keys = {*ALGORITHM_SETTINGS, "population"} & saved.keys()
        keys -= PROBLEM_SETTINGS | config.explicit_options | set(self.header.explicit_options)
        saved_defaults = {key: restore_setting(saved[key], current[key]) for key in keys}
        population_size = saved_defaults.pop("population", config.population_size)
        changes = {ALGORITHM_SETTINGS[key]: value for key, value in saved_defaults.items()}
        try:
            check_count(config.islands.count, population=population_size)
            algorithm = replace(config.algorithm, **changes)
        except ValueError:  # They are invalid for this search. `resume` reports the difference.
            return config
        return replace(config, algorithm=algorithm, population_size=population_size)

    def resume(self, config: RunConfig, workers: Workers) -> Result:
        """Return the saved run, after checking it against `config` and rescoring it on `workers`.

        Raises
        ------
        CheckpointMismatchError
            If the settings or the scores differ.
        ValueError
            If the file is damaged.
        """
        algorithm = config.algorithm
        header = self.header
        is_older = header.revision < algorithm.space.revision
        with report_resume_failure(self.path):
            if not is_older:
                self._check_config(config)
            with report_damage():
                island_sizes = config.islands.split_population(config.population_size)
                result = deserialize_run(
                    self.arrays, algorithm, island_sizes, header.seed, header.revision
                )
        if algorithm.objective.fitness is None:
            return result
        # This is outside `report_resume_failure`, so that the fitness function's errors propagate.
        result, change = rescore_run(result, algorithm, workers.evaluate, is_older)
        if change and not (algorithm.noisy or is_older):
            with report_resume_failure(self.path):
                raise CheckpointMismatchError(
                    f"{change}, so the problem or its fitness function has changed "
                    "(a stochastic one needs noisy=True from the start)"
                )
        return result

    def _check_config(self, config: RunConfig) -> None:
        header = self.header
        revision = config.algorithm.space.revision
        check_settings_match({"revision": str(header.revision)}, {"revision": revision})
        keys = PROBLEM_SETTINGS | {"population", "islands"}
        keys |= config.explicit_options | set(header.explicit_options)
        settings = {key: value for key, value in config.settings.items() if key in keys}
        check_settings_match(ABSENT_SETTINGS | header.settings, settings)
        check_settings_match(header.initial_conditions, config.initial_conditions)


def describe_settings(settings: dict[str, Any]) -> dict[str, str]:
    """Return the description to store for each of `settings`."""
    return {
        key: repr(value)
        if key == "direction"
        else describe_setting(value, expands_lists=key != "space")
        for key, value in settings.items()
    }


def check_settings_match(descriptions: dict[str, str], settings: dict[str, Any]) -> None:
    """Raise `CheckpointMismatchError` unless each of `settings` matches its saved description."""
    for key, value in settings.items():
        if is_description_of(descriptions.get(key, "None"), value):
            continue
        detail = f"was {descriptions.get(key)}, not {describe_settings({key: value})[key]}"
        if len(detail) > MAX_MESSAGE_DETAIL_LENGTH or "#" in detail:  # A hash tells a user nothing.
            detail = "differs"
        raise CheckpointMismatchError(f"it is from another search, whose {key} {detail}")
