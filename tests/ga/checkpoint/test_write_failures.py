"""A checkpoint that cannot be written during a search does not discard the search."""

import errno
import os
import shutil
import signal
import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from searches import assert_same_result, run_search

from evolvent import ga
from evolvent.cli import main
from evolvent.ga.checkpoint import saving
from evolvent.gabil import GabilClassifier
from evolvent.problems import BlocksWorld


@pytest.fixture
def path(tmp_path):
    (tmp_path / "checkpoints").mkdir()
    return tmp_path / "checkpoints" / "run.npz"


@pytest.fixture
def directory_removal(path, monkeypatch):
    """Remove the checkpoint's directory just before the first save."""
    write_archive = saving.write_archive

    def remove_and_write(*arguments):
        shutil.rmtree(path.parent, ignore_errors=True)
        write_archive(*arguments)

    monkeypatch.setattr(saving, "write_archive", remove_and_write)


def get_checkpoint_warnings(records):
    return [str(record.message) for record in records if record.category is ga.CheckpointWarning]


def read_saved_generation(path):
    with np.load(path) as arrays:
        return len(arrays["history"]) - 1


def test_removed_directory_result_and_single_warning(path):
    def remove_directory(result):
        if result.generations == 2:
            shutil.rmtree(path.parent)

    checkpoint = ga.Checkpoint(path, every=0)
    for _ in range(2):  # Each search on the path gets its own warning.
        path.parent.mkdir(exist_ok=True)
        with pytest.warns(ga.CheckpointWarning) as records:
            result = run_search("bits", "one", checkpoint=checkpoint, callback=remove_directory)
        assert_same_result(result, run_search("bits", "one"))
        (message,) = get_checkpoint_warnings(records)
        assert str(path) in message and os.strerror(errno.ENOENT) in message


@pytest.mark.parametrize("recovery_generation", [5, 10])
def test_retry_after_full_disk(path, monkeypatch, recovery_generation):
    def write_partially(file, **arrays):
        file.write(b"partial")
        raise OSError(errno.ENOSPC, "No space left on device")

    def toggle_disk_space(result):
        if result.generations == 2:
            monkeypatch.setattr(np, "savez", write_partially)
        if result.generations == recovery_generation:
            assert read_saved_generation(path) == 2
            monkeypatch.undo()
        if result.generations > recovery_generation:
            assert read_saved_generation(path) == result.generations

    checkpoint = ga.Checkpoint(path, every=0)
    with pytest.warns(ga.CheckpointWarning, match="No space left"):
        run_search("bits", "one", checkpoint=checkpoint, callback=toggle_disk_space)
    assert read_saved_generation(path) == 10
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("error", "expected_type"), [(KeyboardInterrupt, ga.Interrupted), (KeyError, KeyError)]
)
def test_failed_save_keeps_original_exception(path, directory_removal, error, expected_type):
    def raise_error(result):
        raise error

    with pytest.warns(ga.CheckpointWarning), pytest.raises(expected_type):
        run_search("bits", "one", checkpoint=path, callback=raise_error)


def test_full_disk_at_start_fails_before_any_evaluation(path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))  # Files can be created, but empty.
    try:
        with pytest.raises(OSError, match=r"run\.npz"):
            ga.maximize(pytest.fail, ga.Bits(9), checkpoint=path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert list(path.parent.iterdir()) == []


def test_later_stages_continue_with_single_warning(path, directory_removal):
    checkpoint = ga.Checkpoint(path, chain="stages")
    with pytest.warns(ga.CheckpointWarning) as records:
        for stage in range(3):
            result = run_search("bits", "one", checkpoint=replace(checkpoint, stage=stage))
            assert result.generations == 10
    assert len(get_checkpoint_warnings(records)) == 1


def test_ask_tell_result(path, directory_removal):
    search = ga.Search(ga.Bits(9), generations=3, checkpoint=path, seed=0)
    with pytest.warns(ga.CheckpointWarning):
        while not search.done:
            search.tell(search.ask().sum(axis=1))
    assert search.result.generations == 3


def test_blocks_world_result(path, directory_removal):
    options = {"seed": 1, "population": 30, "generations": 6, "patience": 1}
    with pytest.warns(ga.CheckpointWarning):
        result = BlocksWorld("PLANET").evolve(checkpoint=path, **options)
    assert result.history.equals(BlocksWorld("PLANET").evolve(**options).history)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.integers(4, size=(200, 3)), columns=["a", "b", "c"])
    return features.assign(label=np.where((features.a > 1) & (features.b < 2), "yes", "no"))


def test_estimator_result(path, directory_removal, table):
    X = table.drop(columns="label")
    with pytest.warns(ga.CheckpointWarning):
        model = GabilClassifier(checkpoint=path, random_state=0).fit(X, table.label)
    assert model.score(X, table.label) == 1


def test_command_result(path, directory_removal, table, tmp_path, monkeypatch):
    data_path = tmp_path / "table.csv"
    model_path = tmp_path / "model.json"
    table.to_csv(data_path, index=False)
    arguments = ["learn", data_path, "--target=label", "--model", model_path, "--checkpoint", path]
    monkeypatch.setattr(sys, "argv", ["evolvent", *map(str, arguments)])
    with warnings.catch_warnings(action="ignore"), pytest.raises(SystemExit) as caught:
        main()
    assert not caught.value.code
    assert model_path.exists() and not path.parent.exists()
