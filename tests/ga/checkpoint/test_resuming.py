"""Checkpoints across changes of defaults and revisions, and their privacy and locking."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from searches import assert_same_result

from evolvent import ga
from evolvent.ga.checkpoint.settings import describe_setting, is_description_of, restore_setting
from evolvent.ga.operators import Chain


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.npz"


def run_search(space, path, generations, fitness=sum, **options):
    return ga.maximize(fitness, space, generations=generations, checkpoint=path, seed=0, **options)


@pytest.mark.parametrize("items", [["ann@example.org", "bo@example.org"], [123456789, 987654321]])
def test_no_user_items_in_file(path, items):
    run_search(ga.Categories(items, 3), path, 1, len, initial=[[items[0]] * 3])
    assert not any(str(item)[:6].encode() in path.read_bytes() for item in items)
    assert run_search(ga.Categories(items, 3), path, 2, len).generations == 2
    with pytest.raises(ValueError, match="whose space differs"):
        run_search(ga.Categories(items[::-1], 3), path, 3, len)


def test_saved_defaults_restored(path, monkeypatch):
    expected = run_search(ga.Bits(40), None, 6)
    run_search(ga.Bits(40), path, 3)
    changed = {"population": 7, "select": ga.Roulette(), "mutate": [ga.BitFlip(0.4)], "elite": 1}
    monkeypatch.setattr(ga.Bits, "defaults", lambda _: changed)
    run_search(ga.Bits(40), path, 4)
    assert_same_result(run_search(ga.Bits(40), path, 6), expected)


def test_omitted_explicit_option_error(path):
    run_search(ga.Bits(40), path, 3, mutate=ga.BitFlip(0.3))
    with pytest.raises(ValueError, match="whose mutate was"):
        run_search(ga.Bits(40), path, 4)


def test_added_field_matches_only_at_default():
    assert is_description_of("Tournament(size=3)", ga.Tournament(3))
    assert not is_description_of("Tournament(size=3)", ga.Tournament(3, p=0.5))
    assert not is_description_of("Tournament(size=3, gone=1)", ga.Tournament(3))


def test_only_built_in_operators_restored():
    mutate = Chain((ga.OneOf([ga.Swap(0.5), ga.Insert()], [2, 1]), ga.Scramble()))
    assert describe_setting(restore_setting(describe_setting(mutate), None)) == describe_setting(
        mutate
    )
    for text in "Checkpoint(path='x')", "Path()", "print(1)", "Tournament(size=0)", "[[[":
        assert restore_setting(text, "current") == "current"


@dataclass(frozen=True)
class WiderBits(ga.Bits):
    revision = 1

    def upgrade(self, data, revision):
        return np.pad(data, [(0, 0), (0, 2)])


@pytest.mark.parametrize("options", [{"population": 6}, {"population": 50, "islands": 3}])
def test_older_revision_rescoring(path, options):
    old = run_search(ga.Bits(30), path, 5, population=20)

    def compute_fitness(bits):
        return bits.sum() - 100

    result = run_search(WiderBits(32), path, 5, compute_fitness, **options)
    assert (result.generations, result.evaluations) == (5, old.evaluations)
    assert result.fitness == old.fitness - 100 and len(result.population) == options["population"]
    assert result.fitnesses.tolist() == list(map(compute_fitness, result.population))
    assert run_search(WiderBits(32), path, 9, compute_fitness, **options).generations == 9
    with pytest.raises(ValueError, match="has changed"):
        run_search(WiderBits(32), path, 10, **options)
    with pytest.raises(ValueError, match="revision was 1, not 0"):
        run_search(ga.Bits(32), path, 10, compute_fitness, **options)
    with np.load(path) as arrays:
        assert json.loads(arrays["header"].item())["revision"] == 1


def test_concurrent_run_error(path):
    def start_second_run(result):
        with pytest.raises(ga.CheckpointMismatchError, match=r"Another run is using .*run\.npz"):
            run_search(ga.Bits(9), path, 2)

    assert_same_result(
        run_search(ga.Bits(9), path, 2, callback=start_second_run), run_search(ga.Bits(9), None, 2)
    )
    assert list(path.parent.iterdir()) == [path]


@dataclass(frozen=True)
class TolerantBits(ga.Bits):
    tolerance = 0.5


def test_score_change_within_space_tolerance(path):
    old = run_search(TolerantBits(30), path, 3)
    assert_same_result(run_search(TolerantBits(30), path, 3, lambda bits: bits.sum() + 0.4), old)
    with pytest.raises(ValueError, match="has changed"):
        run_search(TolerantBits(30), path, 3, lambda bits: bits.sum() + 0.6)
