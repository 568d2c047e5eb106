import pytest

from evolvent import gp


@pytest.fixture
def compile_strictly(monkeypatch):
    """Return a gp.compiled that fails instead of falling back to Python."""

    def compile_function(function):
        compiled = gp.compiled(function)

        def run(*args, **kwargs):
            with monkeypatch.context() as patch:
                patch.setattr("evolvent.gp.program.build_evaluator", None)
                patch.setattr("evolvent.gp.program.get_translator", None)
                return compiled(*args, **kwargs)

        return run

    return compile_function
