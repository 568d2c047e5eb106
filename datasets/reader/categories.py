"""Categorical columns: merge the spellings of a category, or match cells to known categories."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from evolvent.datasets.notation import Notation

from .cells import (
    BOOLEAN_TOKENS,
    MISSING_TOKENS,
    NA_TOKENS,
    DistinctCells,
    format_cell,
    normalize_cell,
)
from .messages import Notes

type Labels = Sequence[Any]
"""The category of each distinct cell of a column, or None for a missing value."""

_INITIAL_PAIRS = [{"y", "n"}, {"t", "f"}, {"m", "f"}]
"""Single letters that are abbreviations, whose case is ignored."""
_LETTER_CODE_PATTERN = re.compile(r".|(?:(.)\1++)+")
_PLAIN_NUMBER_PATTERN = re.compile(r"[-+]?\d{1,15}(?:[.,]\d+)?")
# A database loads a column as numeric unless a value has a leading zero.
_DATABASE_NUMBER_PATTERN = re.compile(r"(-?(0|[1-9]\d{0,14})(\.\d+)?)?")
_MAX_REPORTED_MERGES = 3
_MIN_FREQUENCY_RATIO = 4
"""How many times as frequent as its near-duplicate a category must be, for a note."""
_MAX_SORTED_CATEGORIES = 10_000
"""A column with more is an identifier. It is neither sorted nor checked for near-duplicates."""


def merge_spellings(cells: DistinctCells, notes: Notes) -> Labels:
    """Return the label of each of `cells`, merging those that differ only in case or spacing.

    The label is the most frequent spelling. Merges and near-duplicates are added to `notes`.
    """
    texts = cells.texts
    canonical: dict[str, str | None] = dict.fromkeys(MISSING_TOKENS)
    if len(texts) > _MAX_SORTED_CATEGORIES:
        all_text = "".join(texts)
        if all_text.isupper() or all_text.islower():
            if MISSING_TOKENS.isdisjoint(texts):
                return texts
            return [canonical.get(text, text) for text in texts]

    counts: Counter[str] = Counter()
    for text, count in zip(texts, cells.counts.tolist(), strict=True):
        counts[text] += count
    groups = _group_spellings(counts)
    if groups:
        notes.add(_format_merges(cells.name, groups))
    canonical |= {text: group[0] for group in groups for text in group}
    if len(counts) <= _MAX_SORTED_CATEGORIES:
        _report_near_duplicate(cells, counts, notes)
    return [canonical.get(text, text) for text in texts]


def _group_spellings(counts: Counter[str]) -> list[list[str]]:
    """Return the groups of texts to merge, each with its most frequent text first."""
    groups = defaultdict(list)
    for text in counts:
        groups[_fold_text(text)].append(text)
    are_initials = set(groups) - MISSING_TOKENS in _INITIAL_PAIRS
    return sorted(
        sorted(group, key=lambda text: (-counts[text], text))
        for group in groups.values()
        if len(group) > 1 and (are_initials or _is_case_insensitive(group))
    )


def _format_merges(name: str, groups: list[list[str]]) -> str:
    merges = [
        f"{', '.join(map(repr, variants))} into {label!r}"
        for label, *variants in groups[:_MAX_REPORTED_MERGES]
    ]
    if len(groups) > _MAX_REPORTED_MERGES:
        merges.append(f"and {len(groups) - _MAX_REPORTED_MERGES:,} more")
    return f"In {name!r}, merged {'; '.join(merges)}."


def _report_near_duplicate(cells: DistinctCells, counts: Counter[str], notes: Notes) -> None:
    """Report a rare ``kept.`` among many ``kept``. It may be intentional, so it is not merged."""
    if max(counts.values(), default=0) < _MIN_FREQUENCY_RATIO:
        return
    most_frequent: dict[str, str] = {}
    for text, count in counts.most_common():
        key = re.sub(r"""[\s.,;:!?'"_]""", "", _fold_text(text))
        other = most_frequent.setdefault(key, text)
        is_rare = _MIN_FREQUENCY_RATIO * count <= counts[other]
        if is_rare and _fold_text(other) != _fold_text(text) and other not in MISSING_TOKENS:
            template = f"In {cells.name!r}, did not merge {{cells}} into the similar {other!r}"
            cells.add_note(notes, template, cells.match_texts({text}))
            return


def match_categories(
    cells: DistinctCells, categories: Sequence[Hashable], notation: Notation | None, decimal: str
) -> Labels:
    """Return the known category of each distinct cell, or its text if no single one matches.

    Parameters
    ----------
    cells : DistinctCells
        The column.
    categories : sequence
        The known categories.
    notation : Notation or None
        The spellings and missing-value tokens of the training data.
    decimal : {".", ","}
        The file's decimal separator, for cells that are numbers.

    Returns
    -------
    sequence of length n_distinct
        The labels, with None for a missing value.
    """
    if not categories:
        return [None if text in MISSING_TOKENS else text for text in cells.texts]
    if set(categories).issuperset(cells.texts):
        return cells.texts
    categories_by_key: dict[Hashable, list[Hashable]] = defaultdict(list)
    for category in categories:
        for key in _list_match_keys(normalize_cell(format_cell(category)), "."):
            categories_by_key[key].append(category)
    notation = notation or Notation()
    aliases = {normalize_cell(text): normalize_cell(label) for text, label in notation.spellings}
    has_strings = any(isinstance(category, str) for category in categories)
    missing_tokens = MISSING_TOKENS if has_strings else NA_TOKENS
    missing_tokens |= set(map(normalize_cell, notation.na_values))
    has_booleans = any(isinstance(category, bool | np.bool_) for category in categories)
    folded_categories = {str(category).casefold() for category in categories}
    are_initials = any(folded_categories <= pair for pair in _INITIAL_PAIRS)

    def match_category(text: str) -> Hashable:
        keys = _list_match_keys(aliases.get(text, text), decimal)
        if has_booleans and text.lower() in BOOLEAN_TOKENS:
            keys.append(("folded", format_cell(BOOLEAN_TOKENS[text.lower()])))
        for key in keys:
            matches = categories_by_key.get(key, [])
            if len(matches) != 1:
                continue
            category = matches[0]
            case_may_matter = key[0] == "folded" and isinstance(category, str) and not are_initials
            if not case_may_matter or _is_case_insensitive([str(category), text]):
                return category
        return None if text in missing_tokens else text

    return list(map(match_category, cells.texts))


def _list_match_keys(text: str, decimal: str) -> list[tuple[str, Hashable]]:
    """Return the keys under which `text` can equal a category, strictest first."""
    keys: list[tuple[str, Hashable]] = [("exact", text), ("folded", _fold_text(text))]
    if _PLAIN_NUMBER_PATTERN.fullmatch(text) and (decimal == "," or "," not in text):
        keys.append(("number", float(text.replace(",", "."))))
    return keys


def _is_case_insensitive(spellings: list[str]) -> bool:
    """Return whether `spellings` are one word (No, NO), not codes (Aa, AA; hid, hId; x7Kq)."""
    folded = spellings[0].casefold()
    mixed_case = [
        text
        for text in spellings
        if text not in (text.lower(), text.upper(), text.title(), text.capitalize())
    ]
    is_short_code = len(folded) <= 3 and any(text[0].islower() for text in mixed_case)
    is_identifier = len(mixed_case) > 1 and (len(folded) <= 4 or any(map(str.isdigit, folded)))
    return not (is_short_code or is_identifier or _LETTER_CODE_PATTERN.fullmatch(folded))


def _fold_text(text: str) -> str:
    return " ".join(text.casefold().split())


def build_categorical(cells: DistinctCells, labels: Labels, order: Sequence[Hashable] = ()) -> Any:
    """Return a `pandas.Categorical` of shape (n_rows,) from the `labels` of the distinct `cells`.

    If `order` is not empty, it lists the categories, and the result is ordered.
    """
    if order:
        leading = list(order)
    elif len(labels) > _MAX_SORTED_CATEGORIES:
        index = pd.Index(labels, dtype=object)
        if index.is_unique and not index.hasnans:
            return pd.Categorical.from_codes(cells.codes, index, validate=False)
        leading = []
    else:
        # Sorted, so that neither the row order nor the case of a label changes the model.
        leading = sorted(
            set(labels) - {None}, key=lambda label: (str(label).casefold(), str(label))
        )
    codes, uniques = pd.factorize(np.fromiter([*leading, *labels], object))
    label_codes = codes[len(leading) :]
    categories: Any = pd.Index(uniques.tolist())
    return pd.Categorical.from_codes(label_codes[cells.codes], categories, ordered=bool(order))


def infer_category_notation(cells: DistinctCells, labels: Labels) -> Notation:
    """Return a `Notation` that records the `cells` whose `labels` differ from their raw text."""
    pairs = set() if labels == cells.raw_texts else set(zip(cells.raw_texts, labels, strict=True))
    na_values = sorted(text for text, label in pairs if label is None and text)
    spellings = sorted(
        (text, format_cell(label))
        for text, label in pairs
        if label is not None and text != format_cell(label)
    )
    is_text = not all(map(_DATABASE_NUMBER_PATTERN.fullmatch, cells.raw_texts))
    return Notation(is_text=is_text, na_values=tuple(na_values), spellings=tuple(spellings))
