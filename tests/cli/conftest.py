import sys
from typing import NamedTuple

import pytest

from evolvent.cli import main


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def evolvent(monkeypatch, capsys, tmp_path):
    """Return a function that runs the command line in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["evolvent", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        code = exit_info.value.code
        out, err = capsys.readouterr()
        if isinstance(code, str):  # The interpreter would print it to stderr, and exit with 1.
            return CommandResult(1, out, err + code)
        return CommandResult(code or 0, out, err)

    return run_command
