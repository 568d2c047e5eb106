import errno
import os
import subprocess
import sys
from unittest.mock import Mock

import pytest

from evolvent.ga.support.files import atomic_write


@pytest.fixture(params=["linked", "copied"])
def link_strategy(request, monkeypatch):
    if request.param == "copied":
        monkeypatch.setattr(os, "link", Mock(side_effect=NotImplementedError))


def test_no_visible_file_until_complete(tmp_path, link_strategy):
    path = tmp_path / "rows.csv"
    with atomic_write(path) as file:
        file.write(b"private")
        file.flush()
        assert list(tmp_path.iterdir()) == []
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"private"


def test_replacement_keeps_mode_and_symlinks(tmp_path, link_strategy):
    path = tmp_path / "model.json"
    link = tmp_path / "latest.json"
    path.touch(0o640)
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"new")
    assert link.is_symlink() and path.read_bytes() == b"new"
    assert path.stat().st_mode & 0o777 == 0o640


def test_failed_write_keeps_old_file(tmp_path, link_strategy):
    path = tmp_path / "model.json"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match=r"No space.*model\.json"), atomic_write(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"
    with pytest.raises(FileNotFoundError, match=r"absent.model\.json"):
        atomic_write(tmp_path / "absent" / "model.json").__enter__()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no /dev/stdout")
def test_standard_output_appended_to_log(tmp_path):
    program = """
from evolvent.ga.support.files import atomic_write
print("before")
with atomic_write("/dev/stdout") as file:
    file.write(b"result\\n")
print("after")
"""
    log = tmp_path / "log"
    log.write_text("yesterday\n")
    with log.open("a") as appended:
        subprocess.run([sys.executable, "-c", program], stdout=appended, check=True)
    assert log.read_text().split() == ["yesterday", "before", "result", "after"]
