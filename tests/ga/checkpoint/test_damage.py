"""A damaged checkpoint gives the right run or a clear error. FUZZ=100 multiplies the cases."""

import io
import json
import os
import tracemalloc
import zipfile

import numpy as np
import pytest
from searches import assert_same_result, run_search

from evolvent import ga

CASE_COUNT = 60 * int(os.environ.get("FUZZ", "1"))


def save_checkpoint(path, search):
    result = run_search(search, "islands", generations=2, checkpoint=path)
    with np.load(path, allow_pickle=False) as arrays:
        return result, dict(arrays)


def try_resume(path, search="bits", generations=2):
    """Return the resumed run, or None if the file is rejected with a clear error."""
    content = path.read_bytes()
    try:
        return run_search(search, "islands", generations=generations, checkpoint=path)
    except ValueError as error:
        assert str(error).startswith("Cannot resume from") and path.read_bytes() == content
        return None


def corrupt_bytes(content, rng):
    content = bytearray(content)
    index = rng.integers(len(content))
    content[index : index + rng.choice([1, 1, 1, 4])] = rng.bytes(rng.choice([1, 1, 1, 0, 4]))
    return bytes(content)


def test_corrupted_bytes(tmp_path):
    path = tmp_path / "run.npz"
    rng = np.random.default_rng(0)
    expected, _ = save_checkpoint(path, "rules")
    content = path.read_bytes()
    for _ in range(CASE_COUNT):
        path.write_bytes(content[: rng.integers(len(content))])
        assert try_resume(path, "rules") is None
        path.write_bytes(corrupt_bytes(content, rng))
        result = try_resume(path, "rules")
        if result:
            assert_same_result(result, expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("search", ["baldwin", "repeats", "trees", "rules", "front", "linkage"])
def test_corruption_with_valid_checksum(tmp_path, search):
    path = tmp_path / "run.npz"
    rng = np.random.default_rng(0)
    save_checkpoint(path, search)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    rejected_count = 0
    for _ in range(CASE_COUNT):
        corrupted_name = rng.choice(list(members))
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in members.items():
                archive.writestr(
                    name, corrupt_bytes(content, rng) if name == corrupted_name else content
                )
        result = try_resume(path, search, generations=3)
        rejected_count += result is None
        assert result is None or len(result.history) == 4
    assert rejected_count > CASE_COUNT / 2


def test_declared_size_without_allocation(tmp_path):
    path = tmp_path / "run.npz"
    npy_header = io.BytesIO()
    shape = {"descr": "<f8", "fortran_order": False, "shape": (10**8,)}
    np.lib.format.write_array_header_1_0(npy_header, shape)
    files = {zipfile.ZIP_STORED: npy_header.getvalue(), zipfile.ZIP_DEFLATED: bytes(2 * 10**7)}
    for compression, content in files.items():
        with zipfile.ZipFile(path, "w", compression) as archive:
            archive.writestr("scores.npy", content)
        tracemalloc.start()
        try:
            assert try_resume(path) is None
            assert tracemalloc.get_traced_memory()[1] < 10**7
        finally:
            tracemalloc.stop()


def test_no_unpickling(tmp_path):
    class PickleProbe:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    path = tmp_path / "run.npz"
    np.savez(path, **save_checkpoint(path, "bits")[1] | {"genomes": np.array([PickleProbe()])})
    assert try_resume(path) is None
    assert not (tmp_path / "unpickled").exists()


def test_later_format_version_error(tmp_path):
    path = tmp_path / "run.npz"
    arrays = save_checkpoint(path, "bits")[1]
    header = json.loads(arrays["header"].item()) | {"version": 3}
    np.savez(path, **arrays | {"header": np.array(json.dumps(header).encode())})
    with pytest.raises(ValueError, match="version 3") as caught:
        run_search("bits", "islands", checkpoint=path)
    assert not isinstance(caught.value, ga.CheckpointMismatchError)
