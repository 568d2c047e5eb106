"""Instantiate a generic function as one primitive for each combination of types."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, get_args, get_origin

from .grammar import format_type
from .primitives import HigherOrder, Primitive, primitive
from .signatures import get_signature, resolve_alias


def instantiate(function: Callable[..., Any], types: Sequence[Any]) -> list[Primitive]:
    """Return a primitive for each way to give the generic `function` a signature within `types`.

    Parameters
    ----------
    function : callable
        Fully annotated. Each type parameter ranges over its constraints, or else over `types`.
        ``Sequence[T]`` is ``list[T]`` throughout the signature, or ``str`` if T is ``str``.
    types : sequence of types

    Returns
    -------
    list of primitives
        Those that differ only in their argument types have these in their names.

    Examples
    --------
    >>> def length[T](items: Sequence[T]) -> int:
    ...     return len(items)
    >>> [instance.name for instance in instantiate(length, [int, str, list[int]])]
    ['length[list[int]]', 'length[str]']
    """
    template = primitive(function)
    instances = []
    for returns, *arguments in _generate_signatures(function, template, types):
        takes = tuple(argument[-1] for argument in arguments)
        if all(type_ in types for type_ in itertools.chain([returns], *arguments)):
            instance = replace(template, takes=takes, returns=returns)
            if isinstance(instance, HigherOrder):
                instance = replace(instance, binds=tuple(argument[:-1] for argument in arguments))
            if instance not in instances:
                instances.append(instance)
    counts = Counter(instance.returns for instance in instances)
    return [
        replace(instance, name=f"{instance.name}[{','.join(map(format_type, instance.takes))}]")
        if counts[instance.returns] > 1
        else instance
        for instance in instances
    ]


def _generate_signatures(
    function: Callable[..., Any], template: Primitive, types: Sequence[Any]
) -> Iterator[list[Any]]:
    """Yield a return type and, for each argument, its parameters' types followed by its own."""
    signature = get_signature(function)
    parameters = list(signature.parameters.values())[template.uses_world :]
    annotations = [parameter.annotation for parameter in parameters[: len(template.takes)]]
    if any(each is signature.empty for each in [*annotations, signature.return_annotation]):
        raise ValueError(
            f"{template.name} needs a type annotation on each parameter and its result."
        )
    arguments = [
        (*get_args(each)[0], get_args(each)[1]) if template.lazy else (each,)
        for each in annotations
    ]
    variables = list(dict.fromkeys(_find_type_variables([arguments, signature.return_annotation])))
    choices = [variable.__constraints__ or types for variable in variables]
    for *values, is_text in itertools.product(*choices, (False, True)):
        assignment = dict(zip(variables, values, strict=True))
        yield [
            _substitute(signature.return_annotation, assignment, is_text),
            *(tuple(_substitute(t, assignment, is_text) for t in each) for each in arguments),
        ]


def _find_type_variables(annotation: Any) -> Iterator[TypeVar]:
    """Yield the type variables in `annotation`, which may be a nested sequence of annotations."""
    if isinstance(annotation, TypeVar):
        yield annotation
    for part in annotation if isinstance(annotation, list | tuple) else get_args(annotation):
        yield from _find_type_variables(part)


def _substitute(annotation: Any, assignment: Mapping[Any, Any], is_text: bool) -> Any:
    """Return the concrete type of `annotation`. If `is_text`, ``Sequence[str]`` is ``str``."""
    if isinstance(annotation, TypeVar):
        return assignment[annotation]
    origin = get_origin(annotation)
    if origin not in (Sequence, list, tuple, set, dict):
        return resolve_alias(annotation)
    items = tuple(_substitute(item, assignment, is_text) for item in get_args(annotation))
    if origin is Sequence:
        return str if is_text and items == (str,) else list[items]  # type: ignore[valid-type]
    return origin[items]
