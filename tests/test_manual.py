"""Every example in the docstrings and the manual runs, and every public name is documented."""

import doctest
import importlib
import pkgutil
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from typer.testing import CliRunner

from evolvent.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PACKAGES = [
    f"evolvent.{name}"
    for name in ("cli", "datasets", "estimators", "ga", "gabil", "gp", "problems")
]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("package", PACKAGES)
def test_docstring_examples(package):
    modules = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    for name in [package, *(module.name for module in modules if "__main__" not in module.name)]:
        assert not doctest.testmod(importlib.import_module(name), optionflags=FLAGS).failed


@pytest.mark.parametrize("package", PACKAGES)
def test_public_names_have_docstrings(package):
    module = importlib.import_module(package)
    for name in module.__all__:
        value = getattr(module, name)
        if getattr(value, "__module__", "").startswith("evolvent"):
            assert value.__doc__ and not value.__doc__.startswith(f"{name}("), name
            for member, attribute in vars(value).items() if isinstance(value, type) else ():
                is_code = callable(attribute) or isinstance(attribute, property | classmethod)
                if is_code and not member.startswith("_"):
                    assert any(
                        getattr(base, member, None).__doc__
                        for base in value.__mro__
                        if hasattr(base, member)
                    ), f"{name}.{member}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_examples(page):
    names = {"__name__": "__main__"}
    for language, block in re.findall(
        r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
    ):
        if language == "python":
            exec(compile(block, str(page), "exec"), names)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed
            names.update(test.globs)
        elif language == "sh":
            for line in re.findall(r"^evolvent (.*)", block.replace("\\\n", ""), re.M):
                run_command(shlex.split(line, comments=True))


def run_command(arguments):
    arguments, output_path = (
        (arguments[:-2], arguments[-1]) if arguments[-2:-1] == [">"] else (arguments, None)
    )
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    if output_path:
        Path(output_path).write_text(result.stdout, "utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
