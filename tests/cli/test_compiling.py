import numba

from evolvent.cli.compiling import COMPILATION_NOTICE, install_compilation_notice
from evolvent.ga.support.jit import kernel


def multiply_by_two(x):
    return 2 * x


def test_single_notice_for_cached_compilation(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    for decorator, expected in (kernel, f"{COMPILATION_NOTICE}\n"), (kernel, ""), (numba.njit, ""):
        install_compilation_notice()
        assert decorator(multiply_by_two)(21) == decorator(multiply_by_two)(21.0) == 42
        assert capsys.readouterr().err == expected
