"""The stored names are pinned by the schema, independently of class and field names."""

import dataclasses
import importlib
import inspect
import json
import pkgutil
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from searches import run_search

from evolvent import ga
from evolvent.ga.algorithm import Algorithm
from evolvent.ga.checkpoint import schema
from evolvent.ga.checkpoint.settings import describe_setting, is_description_of, restore_setting
from evolvent.ga.history import GenerationStatistics
from evolvent.ga.operators import Operator
from evolvent.ga.population import Population

RENAME_HINT = "Update ga/checkpoint/schema.py, and keep the stored names that it already has."


@cache
def list_classes():
    """Return every class of the packages that define spaces and operators."""
    classes = []
    for package_name in ("ga", "gp", "gabil", "problems"):
        package = importlib.import_module(f"evolvent.{package_name}")
        for info in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            members = vars(importlib.import_module(info.name)).values()
            classes += [
                member
                for member in members
                if inspect.isclass(member) and member.__module__ == info.name
            ]
    return classes


def list_compared_fields(dataclass_type):
    return {field.name for field in dataclasses.fields(dataclass_type) if field.compare}


def test_schema_entry_for_every_operator_and_space():
    public_names = set(ga.__all__)
    missing = [
        cls.__name__
        for cls in list_classes()
        if dataclasses.is_dataclass(cls)
        and (issubclass(cls, Operator | ga.Space) or hasattr(cls, "role"))
        and (cls.__name__ in public_names or not any(map(schema.is_built_in, cls.__subclasses__())))
        and cls.__name__ not in schema.TYPE_BY_CLASS_NAME
    ]
    assert missing == [], RENAME_HINT


def test_stored_types_match_classes():
    mismatched = [
        stored
        for class_name, stored in schema.TYPE_BY_CLASS_NAME.items()
        if not any(
            list_compared_fields(cls) == set(stored.attribute_by_key.values())
            for cls in list_classes()
            if dataclasses.is_dataclass(cls) and cls.__name__ == class_name
        )
    ]
    assert mismatched == [], RENAME_HINT
    assert len(schema.TYPE_BY_NAME) == len(schema.TYPE_BY_CLASS_NAME) == len(schema.STORED_TYPES)


def test_stored_name_of_default_mating():
    assert describe_setting(Algorithm.mate) == "at_random"


def test_stored_columns_and_settings_match_fields():
    assert set(schema.POPULATION_COLUMNS.values()) == list_compared_fields(Population)
    assert {*schema.HISTORY_COLUMNS, "nadir"} == set(GenerationStatistics._fields)
    settings = {*schema.ALGORITHM_SETTINGS.values(), "objective", "keep"}
    assert settings == list_compared_fields(Algorithm)


def test_stored_model_arrays_match_model_states():
    cma = ga.maximize(sum, ga.Reals(0, 1, 3), model=ga.CMA(), generations=0)
    linkage = ga.gomea(sum, ga.Bits(3), generations=0)
    surrogate = ga.maximize(sum, ga.Bits(3), model=ga.Surrogate(), generations=0)
    annealing = ga.maximize(sum, ga.Bits(3), model=ga.Annealing(9), generations=0)
    diagonal = ga.maximize(sum, ga.Reals(0, 1, 101), generations=0)
    results = (cma, diagonal, linkage, surrogate, annealing)
    keys = {key for result in results for key in result.states[0].model_state}
    assert keys == set(schema.MODEL_ARRAYS.values()), RENAME_HINT


def test_stored_header_keys_arrays_and_history_order(tmp_path):
    path = tmp_path / "run.npz"
    result = run_search("front", "one", generations=2, checkpoint=path)
    with np.load(path) as arrays:
        assert " ".join(sorted(arrays)) == (
            "ages cache_keys cache_values evaluations genomes header history nadir objectives "
            "ranks_0 scores sizes violations worst"
        )
        assert " ".join(sorted(json.loads(arrays["header"].item()))) == (
            "chain entropy format given notes revision settings stage start version"
        )
        np.testing.assert_array_equal(arrays["history"], result.history)


def test_description_after_class_and_field_rename(monkeypatch):
    @dataclass(frozen=True)
    class TournamentSelection:
        win_probability: float = 1.0
        entrant_count: int = 2
        role = "select"

    TournamentSelection.__module__ = "evolvent.ga"
    attributes = {"size": "entrant_count", "p": "win_probability"}
    entry = schema.StoredType("Tournament", "size p", "TournamentSelection", attributes)
    monkeypatch.setitem(schema.TYPE_BY_NAME, "Tournament", entry)
    monkeypatch.setitem(schema.TYPE_BY_CLASS_NAME, "TournamentSelection", entry)
    monkeypatch.setattr(ga, "TournamentSelection", TournamentSelection, raising=False)

    operator = TournamentSelection(0.5, 3)
    description = "Tournament(size=3, p=0.5)"
    assert describe_setting(operator) == description
    assert is_description_of("Tournament(size=3)", TournamentSelection(1.0, 3))
    assert not is_description_of("Tournament(size=3)", operator)
    assert restore_setting(description, None) == operator
    assert restore_setting(description, TournamentSelection()) == operator


@pytest.mark.parametrize("class_name", ["GridSurvival", "Unlisted"])
def test_user_class_keeps_own_names(class_name):
    user_class = dataclasses.make_dataclass(class_name, ["has_crossover"])
    assert describe_setting(user_class(True)) == f"{class_name}(has_crossover=True)"
