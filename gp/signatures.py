"""Infer the arity and the types of a primitive from its function's signature."""

import inspect
import re
from annotationlib import Format, call_evaluate_function
from collections.abc import Callable
from contextlib import suppress
from inspect import Parameter
from types import GenericAlias
from typing import Any, TypeAliasType, TypeVar, get_args, get_origin

import numpy as np

from evolvent.ga.support.checks import check_count

MAX_ARITY = 1000


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the signature of `function`, which may be a ufunc or a built-in.

    An annotation that uses an undefined name is left as a string.
    """
    if isinstance(function, np.ufunc):
        names = [f"x{index}" for index in range(function.nin)]
        return inspect.Signature([Parameter(name, Parameter.POSITIONAL_ONLY) for name in names])
    try:
        return _evaluate_signature(function)
    except ValueError:  # Some built-in functions have no signature.
        return inspect.Signature([Parameter("arguments", Parameter.VAR_POSITIONAL)])


def infer_arity(function: Callable[..., Any], name: str, parameters: list[Parameter]) -> int:
    """Return the number of required positional `parameters` of `function`.

    Raise a `ValueError` that mentions `name` if the function is variadic or overloaded.
    """
    optional = [p for p in parameters if p.default is not p.empty or p.kind is p.VAR_POSITIONAL]
    is_variadic = any(p.kind is p.VAR_POSITIONAL for p in optional)
    # Overloaded built-ins, such as np.where and np.clip, declare their optional parameters so.
    is_overloaded = not inspect.isfunction(function) and any(
        p.kind is p.POSITIONAL_ONLY or repr(p.default) == "<no value>" for p in optional[:1]
    )
    if is_variadic or is_overloaded:
        raise ValueError(
            f"{name} does not take a fixed number of arguments. Specify its arity with "
            f"gp.primitive({name}, takes=...)."
        )
    return len(parameters) - len(optional)


def check_arity(name: str, parameters: list[Parameter], arity: int) -> None:
    """Raise `ValueError` unless the positional `parameters` of `name` accept `arity` arguments."""
    check_count(0, takes=arity)
    named = [p for p in parameters if p.kind is not p.VAR_POSITIONAL]
    min_arity = sum(p.default is p.empty for p in named)
    max_arity = len(named) if named == parameters else MAX_ARITY
    if not min_arity <= arity <= max_arity:
        expected = min_arity if min_arity == max_arity else f"{min_arity} to {max_arity}"
        raise ValueError(f"{name} accepts {expected} argument(s), but takes= specifies {arity}.")


def resolve_annotation(annotation: Any, function: Callable[..., Any], is_lazy: bool = False) -> Any:
    """Return the grammar type that an `annotation` of `function` denotes, or None if untyped.

    With `is_lazy`, ``Callable[[], T]`` denotes T.
    """
    type_ = resolve_alias(annotation)
    if isinstance(type_, str):
        if is_lazy:  # Callable is often imported only for type checkers.
            type_ = re.sub(r"^[\w.]*Callable\[\[\], (.*)\]$", r"\1", type_)
        namespace = getattr(inspect.unwrap(function), "__globals__", {})
        with suppress(NameError):
            type_ = resolve_alias(eval(type_, namespace))
    if is_lazy and isinstance(get_origin(type_), TypeAliasType):
        generic = resolve_alias(get_origin(type_))
        if get_origin(generic) is Callable:
            type_ = generic[get_args(type_)]
    if is_lazy and (get_origin(type_) or type_) is Callable:
        type_arguments = get_args(type_) or (Any,)
        type_ = resolve_alias(type_arguments[-1])
    if type_ is Parameter.empty or type_ is Any or isinstance(type_, TypeVar):
        return None
    return type(None) if type_ is None else type_


def resolve_parameter_types(annotation: Any, function: Callable[..., Any]) -> tuple[Any, ...]:
    """Return the grammar types A and B if an `annotation` of `function` is Callable[[A, B], T]."""
    type_ = resolve_alias(annotation)
    parameters = get_args(type_)[0] if get_origin(type_) is Callable and get_args(type_) else None
    if not isinstance(parameters, list):
        return ()
    return tuple(resolve_annotation(parameter, function) for parameter in parameters)


def resolve_alias(type_: Any) -> Any:
    """Return `type_` with its aliases expanded. An undefined type is represented by its name."""
    if type(type_) is GenericAlias:
        return GenericAlias(get_origin(type_), tuple(map(resolve_alias, get_args(type_))))
    if not isinstance(type_, TypeAliasType):
        return type_
    try:
        return resolve_alias(type_.__value__)
    except NameError:
        return call_evaluate_function(type_.evaluate_value, Format.STRING)


def _evaluate_signature(function: Callable[..., Any]) -> inspect.Signature:
    with suppress(NameError):
        return inspect.signature(function, eval_str=True)
    evaluated = inspect.signature(function, annotation_format=Format.FORWARDREF)
    unevaluated = inspect.signature(function, annotation_format=Format.STRING)

    def is_defined(annotation: Any) -> bool:
        return "ForwardRef(" not in repr(annotation)

    parameters = [
        parameter if is_defined(parameter.annotation) else unevaluated.parameters[name]
        for name, parameter in evaluated.parameters.items()
    ]
    signature = evaluated if is_defined(evaluated.return_annotation) else unevaluated
    return signature.replace(parameters=parameters)
