"""The structure of the source: what may import what, and how large a directory may be."""

import ast
import functools
import graphlib
import importlib.util
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ALLOWED_IMPORTS = {
    "ga": set(),
    "datasets": set(),
    "estimators": {"ga", "datasets"},
    "gp": {"ga", "datasets", "estimators"},
    "gabil": {"ga", "datasets", "estimators"},
    "problems": {"ga", "gp"},
    "cli": {"ga", "datasets", "estimators", "gp", "gabil", "problems"},
}
MAX_FILES = 22


def get_module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(("evolvent", *parts)).removesuffix(".__init__")


MODULE_PATHS = {
    get_module_name(path): path
    for package in ALLOWED_IMPORTS
    for path in (ROOT / package).rglob("*.py")
}


def get_package(module):
    return module if MODULE_PATHS[module].stem == "__init__" else module.rpartition(".")[0]


@functools.cache
def find_imports(module):
    """Return all that `module` imports, also inside functions and under TYPE_CHECKING."""
    imported = set()
    for node in ast.walk(ast.parse(MODULE_PATHS[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            imported.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            relative_name = "." * node.level + (node.module or "")
            source = importlib.util.resolve_name(relative_name, get_package(module))
            for alias in node.names:
                submodule = f"{source}.{alias.name}"
                imported.add(submodule if submodule in MODULE_PATHS else source)
    return imported


def test_packages_import_only_lower_layers():
    for module in MODULE_PATHS:
        package = module.split(".")[1]
        imported = [name.split(".") for name in find_imports(module)]
        assert not {parts[0] for parts in imported} & set(ALLOWED_IMPORTS), module
        imported_packages = {parts[1] for parts in imported if parts[0] == "evolvent" and parts[1:]}
        assert imported_packages <= ALLOWED_IMPORTS[package] | {package}, module


def test_modules_have_no_import_cycle():
    graph = {module: find_imports(module) & set(MODULE_PATHS) for module in MODULE_PATHS}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(MODULE_PATHS)


def test_sibling_directories_import_one_way():
    graph = defaultdict(set)
    for module in MODULE_PATHS:
        for imported in find_imports(module) & set(MODULE_PATHS):
            source, target = (get_package(name).split(".") for name in (module, imported))
            pairs = enumerate(zip(source, target, strict=False), 1)
            depth = next((depth for depth, (left, right) in pairs if left != right), None)
            if depth is not None:
                graph[".".join(source[:depth])].add(".".join(target[:depth]))
    assert "evolvent.estimators.losses" in graph["evolvent.estimators.evaluation"]
    assert set(graph) <= set(graphlib.TopologicalSorter(graph).static_order())


def test_directory_sizes():
    counts = Counter(path.parent for path in MODULE_PATHS.values() if path.stem != "__init__")
    assert {directory: count for directory, count in counts.items() if count > MAX_FILES} == {}


def test_every_module_is_installed():
    assert [module for module in MODULE_PATHS if importlib.util.find_spec(module) is None] == []


@pytest.mark.parametrize(
    ("packages", "heavy_modules"),
    [
        ("evolvent.ga, evolvent.gp", {"sklearn", "pandas", "matplotlib", "joblib"}),
        ("evolvent.cli", {"numpy", "numba", "pandas"}),
    ],
)
def test_imports_load_nothing_heavy(packages, heavy_modules):
    program = f"import sys, {packages}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not heavy_modules & set(loaded)
