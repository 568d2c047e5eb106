"""Summarize numba's compilation errors in a few lines."""

import linecache
import re
from pathlib import Path

import numba

_INTERNAL_DIRECTORIES = {Path(__file__).parent, Path(numba.__file__).parent}
_EXPLANATIONS = {
    "yield in a closure": "it has a generator expression. Use a list comprehension or a loop",
    "IMPORT_NAME": "it has an import. Move that to the top of the file",
    "STORE_GLOBAL": "it assigns a global. Keep mutable state in an array, and pass that as data",
    "should be a tuple, got": "only a tuple can follow *. For a row, use program.at(row)",
}
"""Clearer messages, keyed by a fragment of numba's."""


class CompileError(ValueError):
    """Raised for a function that runs in Python, but that numba cannot compile."""


def make_compile_error(name: str, error: Exception | str) -> CompileError:
    """Return an error for the function `name`, with the root cause and line of numba's `error`."""
    message = re.sub(r"\x1b\[\d+m|Failed in \w+ mode pipeline.*", "", str(error)).strip()
    lines = [f"numba cannot compile {name}: {_extract_cause(message).rstrip('.')}."]
    for path, line_number in re.findall(r'File "(.+)", line (\d+)', message):
        if not _INTERNAL_DIRECTORIES.isdisjoint(Path(path).parents):
            continue
        if source := linecache.getline(path, int(line_number)).strip():
            lines.append(f"    {source}    (line {line_number} of {Path(path).name})")
            break
    return CompileError("\n".join([*lines, "The same code runs without gp.compiled."]))


def _extract_cause(message: str) -> str:
    if match := re.match(r"No implementation .*\s+>>> (.*)", message):
        return f"numba has no {match[1]}"
    cause = re.sub(r"^Untyped global name '\w+': (?!Cannot)", "", message.partition("\n")[0])
    for fragment, explanation in _EXPLANATIONS.items():
        if fragment in cause:
            return explanation
    if match := re.match(r"Cannot unify (.*) for '\$?(\w+)", cause):
        variable = "one value" if "'$" in cause else match[2]  # Numba's temporaries start with $.
        return f"{variable} cannot be both {match[1]}"
    if match := re.match(r"Can't unify return type from the following types: (.*)", cause):
        return f"its result cannot be both {' and '.join(match[1].rsplit(', ', 1))}"
    return cause
