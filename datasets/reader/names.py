"""Column names: make a header's names unique, and look up those that the caller passes."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from .cells import normalize_cell, unescape_cell
from .messages import Notes, format_items


def make_column_names(header: list[str], notes: Notes) -> list[str]:
    """Return a unique name for each cell of `header`, and add the renamed duplicates to `notes`.

    An empty third cell becomes ``column 3``, and a second ``polls`` becomes ``polls_2``.
    """
    header_names = list(map(unescape_cell, header))
    reserved_names = set(header_names)
    names: dict[str, None] = {}  # An ordered set.
    for column_number, header_name in enumerate(header_names, 1):
        stem = header_name or f"column {column_number}"
        name = stem
        suffix = 1
        while name in names or (name != header_name and name in reserved_names):
            suffix += 1
            name = f"{stem}_{suffix}"
        names[name] = None
        if header_name and name != header_name:
            example = f"{header_name!r} to {name!r}"
            notes.add("Renamed a duplicate name in {cells} of the header", 1, example)
    return list(names)


def find_name(query: str, names: Collection[str]) -> str | None:
    """Return `query` if it is in `names`, or else its only match ignoring case and spacing."""
    if query in names:
        return query
    matches = [name for name in names if fold_name(name) == fold_name(query)]
    return matches[0] if len(matches) == 1 else None


def require_name(query: str, names: list[str], parameter: str) -> str:
    """Return the one of `names` that matches `query`, as `find_name` does.

    Raises
    ------
    ValueError
        If there is none. The message names the caller's `parameter`, and the closest name.
    """
    name = find_name(query, names)
    if name is not None:
        return name
    names_by_key = {fold_name(name): name for name in names}
    closest = get_close_matches(fold_name(query), names_by_key, n=1)
    if closest:
        hint = f"Did you mean {names_by_key[closest[0]]!r}?"
    else:
        hint = f"The columns are {format_items(names)}."
    raise ValueError(f"There is no column {query!r} ({parameter}=). {hint}")


def require_names(queries: Iterable[str], names: list[str], parameter: str) -> list[str]:
    """Return `require_name` of each of `queries`. A single string is one query."""
    if isinstance(queries, str):
        queries = [queries]
    return [require_name(query, names, parameter) for query in queries]


def fold_name(name: str) -> str:
    """Return a comparison key of `name` that ignores case and spacing."""
    return " ".join(normalize_cell(name).casefold().split())
