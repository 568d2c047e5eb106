"""Export a program as a Python module, with the source of its primitives and their dependencies."""

import ast
import collections
import functools
import keyword
import math
import sys
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from .ast_writers import PythonWriter, make_parameters
from .grammar import Grammar
from .introspection import find_definition, find_operands, get_referenced_globals
from .structure import Nodes

_IDENTIFIER_FIELDS = {ast.Name: "id", ast.arg: "arg"}
"""The field that holds a variable's name, by AST node class."""


def export_module(nodes: Nodes, grammar: Grammar) -> str:
    """Return the source of a module that defines the tree `nodes` of `grammar` as ``program``."""
    exporter = Exporter(grammar)
    parameters = make_parameters(exporter.input_names.values())
    functions = [ast.unparse(node) + "\n" for node in exporter.build_definitions(nodes, parameters)]
    return exporter.format_module(functions)


class Exporter(PythonWriter):
    """Collects the imports and definitions that a program's source depends on."""

    def __init__(self, grammar: Grammar) -> None:
        super().__init__(grammar, reserved_names=keyword.kwlist)
        self.imports: list[str] = []
        self.definitions: list[str] = []
        self.aliases: list[str] = []
        # Each entry keeps its value alive, so that the id in its key is not reused.
        self._bindings: dict[Any, tuple[str, Any]] = {}

    def format_module(self, functions: Iterable[str]) -> str:
        """Return the imports and definitions so far, followed by the sources `functions`."""
        imports = sorted(self.imports, key=lambda line: (line.startswith("from"), line))
        sections = ["".join(imports), *self.definitions, *self.aliases, *functions]
        return "\n\n".join(filter(None, sections))

    def allocate_name(self, preferred_name: str, excluded: Iterable[str] = ()) -> str:
        normalized = unicodedata.normalize("NFKC", preferred_name)
        name = "".join(c if f"_{c}".isidentifier() else "_" for c in normalized)
        if not name.isidentifier() or not name.strip("_") or name.startswith("__"):
            name = f"v{name}".rstrip("_")
        return super().allocate_name(name, excluded)

    def bind_value(self, value: Any, preferred_name: str) -> str:
        value = getattr(value, "py_func", value)  # Unwrap numba.njit.
        is_scalar = isinstance(value, int | float | str | None)
        key = (id(value), preferred_name) if is_scalar else id(value)
        if key in self._bindings:
            return self._bindings[key][0]
        if not preferred_name.isidentifier():
            preferred_name = getattr(value, "__name__", preferred_name).strip("<>")
        name = self.allocate_name(preferred_name)
        self._bindings[key] = (name, value)
        if statement := _format_import(value, name):
            if statement != f"from builtins import {name}\n":
                self.imports.append(statement)
        elif isinstance(value, FunctionType):
            self.definitions.append(self._format_function(value, name))
        else:
            self.definitions.append(f"{name} = {self._format_value(value, preferred_name)}\n")
        return name

    def _format_function(self, function: FunctionType, name: str) -> str:
        """Return the source of `function`, renamed to `name`, with its dependencies bound."""
        definition = find_definition(function)
        if definition is None:
            raise ValueError(
                f"The source of {function.__name__} cannot be found, or has changed since it was "
                "run. Python keeps no source for code from standard input or exec."
            )
        definition.name = name
        _strip_declarations(definition)
        self._rename_references(definition, function)

        def build_default(value: Any) -> ast.expr:
            return ast.parse(self._format_value(value, f"A default of {name}"), mode="eval").body

        parameters = definition.args
        keyword_defaults = function.__kwdefaults__ or {}
        parameters.defaults = list(map(build_default, function.__defaults__ or ()))
        parameters.kw_defaults = [
            build_default(keyword_defaults[p.arg]) if p.arg in keyword_defaults else None
            for p in parameters.kwonlyargs
        ]
        return ast.unparse(definition) + "\n"

    def _rename_references(self, definition: ast.FunctionDef, function: FunctionType) -> None:
        """Replace the global and closure variables in `definition` by their exported names."""
        identifiers = [
            (node, _IDENTIFIER_FIELDS[type(node)])
            for node in ast.walk(definition)
            if type(node) in _IDENTIFIER_FIELDS
        ]
        used_names = {getattr(node, field) for node, field in identifiers}
        new_names = self._bind_dependencies(function, used_names)
        for node, field in identifiers:
            name = getattr(node, field)
            setattr(node, field, new_names.get(name, name))
        for node in ast.walk(definition):
            if isinstance(node, ast.Global):
                node.names = [new_names.get(name, name) for name in node.names]

    def _bind_dependencies(self, function: FunctionType, used_names: set[str]) -> dict[str, str]:
        """Bind the variables that `function` reads, and return their new names by old name.

        No new name is shadowed by one of the `used_names` inside the function.
        """
        code = function.__code__
        dependencies = get_referenced_globals(function)
        if set(find_operands(code, "STORE_DEREF")) & set(code.co_freevars):
            raise ValueError(f"{function.__name__} assigns a nonlocal, so it cannot be exported.")
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            dependencies[name] = cell.cell_contents
        new_names = {}
        for old_name, value in dependencies.items():
            new_name = self.bind_value(value, old_name)
            if new_name != old_name and new_name in used_names:
                alias = self.allocate_name(old_name, used_names)
                self.aliases.append(f"{alias} = {new_name}\n")
                new_name = alias
            new_names[old_name] = new_name
            if isinstance(value, ModuleType):
                self._import_submodules(value, set(find_operands(code, "LOAD_ATTR")))
        return new_names

    def _import_submodules(self, package: ModuleType, attributes: set[str]) -> None:
        for name in sorted(attributes):
            module = sys.modules.get(f"{package.__name__}.{name}")
            if module and module.__name__ == f"{package.__name__}.{name}":
                self.bind_value(module, name)
                self._import_submodules(module, attributes)

    def _format_value(self, value: Any, description: str) -> str:
        """Return an expression that evaluates to `value`. Errors call it `description`."""
        format_ = functools.partial(self._format_value, description=description)
        class_ = type(value)
        if class_ is float and not math.isfinite(value):
            return f"{self.bind_value(float, 'float')}('{value}')"
        if class_ in (bool, int, float, complex, str, bytes, range, type(None)):
            return repr(value)
        if class_ in (list, tuple):
            items = ", ".join(map(format_, value))
            if class_ is list:
                return f"[{items}]"
            return f"({items},)" if len(value) == 1 else f"({items})"
        if class_ is dict:
            items = ", ".join(f"{format_(key)}: {format_(item)}" for key, item in value.items())
            return "{" + items + "}"
        if class_ in (set, frozenset):
            return f"{format_(class_)}({format_(list(value))})"
        if isinstance(value, tuple) and hasattr(class_, "_fields"):
            return f"{format_(class_)}(*{format_(tuple(value))})"
        if isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields"):
            defaults = list(vars(value).get("_field_defaults", {}).values())
            factory = self.bind_value(collections.namedtuple, "namedtuple")
            return f"{factory}({value.__name__!r}, {value._fields}, defaults={format_(defaults)})"
        if isinstance(value, np.dtype):
            return f"{self.bind_value(np, 'np')}.dtype({_describe_dtype(value)!r})"
        if isinstance(value, np.number | np.bool_):
            return f"{self.bind_value(np, 'np')}.{class_.__name__}({format_(value.item())})"
        if class_ is np.ndarray:
            numpy_name = self.bind_value(np, "np")
            return f"{numpy_name}.array({format_(value.tolist())}, {format_(value.dtype)})"
        if class_ is functools.partial:
            arguments = f"{format_(value.func)}, *{format_(value.args)}"
            arguments += f", **{format_(value.keywords)}"
            return f"{format_(class_)}({arguments})"
        if isinstance(value, FunctionType) or _format_import(value, ""):
            return self.bind_value(value, value.__name__.rpartition(".")[2].strip("<>"))
        raise ValueError(
            f"{description} cannot be exported, since it holds {value!r:.60}. Primitives can read "
            "numbers, strings, collections, arrays, modules and functions."
        )


def _strip_declarations(definition: ast.FunctionDef) -> None:
    """Remove the decorators and annotations, which would add dependencies."""
    definition.decorator_list = []
    definition.type_params = []
    for node in ast.walk(definition):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None


def _describe_dtype(dtype: np.dtype[Any]) -> Any:
    if dtype.names:
        return dtype.descr
    return dtype.name if dtype.kind in "biufc" else dtype.str


def _format_import(value: Any, alias: str) -> str | None:
    """Return the statement that imports a module or library object as `alias`, or None."""
    name = getattr(value, "__name__", None)
    if not isinstance(name, str):
        return None
    target = name if name == alias else f"{name} as {alias}"
    if isinstance(value, ModuleType):
        return None if name.partition(".")[0] == "evolvent" else f"import {target}\n"
    # C functions, and bound methods such as random.random, often have no usable __module__.
    declared_module = getattr(value, "__module__", None)
    for module_name in "operator", "numpy", "random", declared_module, "scipy.special":
        module = sys.modules.get(module_name or "")
        if module and vars(module).get(name) is value and _is_library(module):
            return f"from {module_name} import {target}\n"
    return None


def _is_library(module: ModuleType) -> bool:
    package = module.__name__.partition(".")[0]
    directories = set(Path(getattr(module, "__file__", None) or "").parts)
    is_installed = bool(directories & {"site-packages", "dist-packages"})
    return package in sys.stdlib_module_names or (is_installed and package != "evolvent")
