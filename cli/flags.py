"""Rewrite the Python keyword arguments in a message, such as ``header=False``, as flags."""

import re
from collections.abc import Sequence
from typing import Any

import typer

_PARAMETER_ALIASES = {
    "random_state": "seed",
    "n_jobs": "jobs",
    "sample_weight": "weight",
    "groups": "group",
    "initial_rules": "start",
}
"""The command's parameter for each keyword argument whose name differs from it."""
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
# Quoted text is matched only to skip it: it is user data, which may contain "seed=".
_ARGUMENT_PATTERN = re.compile(
    rf"{_QUOTED}|(?<![\w/-])(?P<backtick>`?)(?P<name>[a-z_]+)=(?!=)"
    rf"(?P<value>\[{_QUOTED}\]|{_QUOTED}|True|False|-?\d+)?(?P=backtick)(?![\w#(])"
)

_active_options: dict[str, Any] = {}
"""The options of the running command, by parameter name."""


def set_active_command(app: typer.Typer, arguments: Sequence[str]) -> None:
    """Make `rewrite_as_flags` use the options of the command of `app` that `arguments` select."""
    command: Any = typer.main.get_command(app)
    for argument in arguments:
        command = getattr(command, "commands", {}).get(argument, command)
    _active_options.clear()
    for parameter in command.params:
        if parameter.opts[0].startswith("--"):
            _active_options[parameter.name] = parameter


def rewrite_as_flags(message: str) -> str:
    """Return `message` with each ``name=`` or ``name=value`` as the active command's flag."""
    return _ARGUMENT_PATTERN.sub(_format_flag, message)


def _format_flag(match: re.Match[str]) -> str:
    name, value = match.group("name", "value")
    option = _active_options.get(name) or _active_options.get(_PARAMETER_ALIASES.get(name, ""))
    if option is None:
        return match[0]
    if value == "False" and option.secondary_opts:
        return str(option.secondary_opts[0])
    if value in (None, "True", "False"):
        return str(option.opts[0])
    return f"{option.opts[0]} {value.removeprefix('[').removesuffix(']')}"
