"""Decide from its cells whether a column holds numbers, dates, Booleans or categories."""

import re

import numpy as np

from .candidates import ParseCandidates
from .cells import NA_TOKENS, DistinctCells
from .conventions import ConventionResolver
from .dates import find_month_days
from .header import infer_cell_kind
from .numerals import COMPACT_DATE, are_padded_date_fields, find_digit_codes, is_numeral
from .ordinal import infer_order

_MAX_DISCRETE_TARGET_VALUES = 30
"""A numeric or date target with more distinct values is continuous."""
_MAX_NUMERIC_LEVELS = 12
"""Up to this many distinct numbers, beside words or with a unit, may be categories."""
MAX_INSPECTED_VALUES = 400
"""A column with more distinct cells is not tested for being ordinal or a set of levels."""
_SYMBOL_PATTERN = re.compile(r"[(\[]\w{1,3}[)\]]|\W+|[xX]")
_MAX_MISSING_MARKERS = 10
_SAMPLE_SIZE = 100


def infer_column_type(
    cells: DistinctCells, is_nominal: bool, is_target: bool, resolver: ConventionResolver
) -> ParseCandidates | None:
    """Return the parses of `cells` as numbers, dates or Booleans, or None if it is categorical.

    Parameters
    ----------
    cells : DistinctCells
    is_nominal : bool
        Whether the file declares the column categorical, so that it can only be Boolean.
    is_target : bool
    resolver : ConventionResolver
        It has the file's delimiter, and receives the reason for rejecting a type.
    """
    for kind in _list_plausible_kinds(cells, is_nominal):
        candidates = ParseCandidates(cells, kind, resolver.delimiter, None)
        if not _is_categorical(candidates, is_target, resolver):
            return candidates
    return None


def _list_plausible_kinds(cells: DistinctCells, is_nominal: bool) -> list[str]:
    """Return the kinds that a sample of `cells` supports. Parsing all as each would be slow."""
    step = len(cells.texts) // _SAMPLE_SIZE + 1
    sample = set(cells.texts[::step]) - NA_TOKENS
    if not sample:
        return ["number"]
    if {text.lower() for text in sample} <= {"true", "false"}:
        return ["boolean"]
    if is_nominal:
        return []
    if all(re.fullmatch(COMPACT_DATE, text) for text in sample):
        return ["date", "number"]
    sample_kinds = list(map(infer_cell_kind, sample))
    threshold = len(sample) / 4 if step > 1 else 0
    return [kind for kind in ("number", "date") if sample_kinds.count(kind) > threshold]


def _is_categorical(
    candidates: ParseCandidates, is_target: bool, resolver: ConventionResolver
) -> bool:
    """Return whether to reject `candidates` and read the column as categorical, with a note."""
    cells = candidates.cells
    kind = candidates.kind
    invalid_count = candidates.invalid_count
    texts = []
    if len(cells.texts) <= MAX_INSPECTED_VALUES:
        texts = list(set(cells.texts) - NA_TOKENS)
    has_words = kind == "number" and bool(invalid_count or candidates.unit)
    are_levels = has_words and 0 < sum(map(is_numeral, texts)) <= _MAX_NUMERIC_LEVELS
    are_date_labels = kind == "date" and 0 < len(texts) <= _MAX_DISCRETE_TARGET_VALUES
    # Class labels such as "13/01/2025", "36 months" and "U" must be predicted verbatim.
    if is_target and (are_levels or are_date_labels):
        return True
    if are_levels and infer_order(texts):
        return True

    prefix = f"Read {cells.name!r} as categorical because of"
    if kind == "date" and (month_days := find_month_days(cells.texts)):
        template = (
            f"{prefix} {{cells}} with a month and a day, but no year\n"
            "If that number is a year, write it with four digits."
        )
        cells.add_note(resolver.notes, template, cells.match_texts(set(month_days)))
        return True
    remedy = ""
    if kind == "number":
        remedy = "\n" + resolver.advice.force_numeric.format(name=cells.name)
    # Among a few numeric levels, a frequent word is one more level.
    has_word_level = are_levels and invalid_count >= max(10, len(cells.codes) / 50)
    has_many_invalid = has_word_level or not candidates.is_negligible(invalid_count)
    if has_many_invalid and not _is_continuous_with_markers(candidates, is_target):
        is_mostly_text = 4 * invalid_count > 3 * cells.count_rows(candidates.is_present)
        if not (is_mostly_text or is_target):
            template = f"{prefix} {{cells}} of text among its {kind}s{remedy}"
            cells.add_note(resolver.notes, template, candidates.is_invalid)
        return True
    codes = find_digit_codes(cells.texts) if kind == "number" else []
    if not is_target and are_padded_date_fields(texts):
        return False
    if codes:
        template = f"{prefix} {{cells}} with a leading zero or over 15 digits{remedy}"
        cells.add_note(resolver.notes, template, cells.match_texts(set(codes)))
    return bool(codes)


def _is_continuous_with_markers(candidates: ParseCandidates, is_target: bool) -> bool:
    """Return whether the numbers cannot be classes, and the other cells are a few markers.

    Such markers, as ``[c]`` or ``<5`` for a suppressed value, can fill any fraction of the rows.
    In a feature they must be symbols, since words and bounds may be categories.
    """
    if candidates.kind != "number":
        return False
    cells = candidates.cells
    is_valid = candidates.is_valid
    numbers = np.unique(candidates.values[candidates.convention, is_valid])
    if len(numbers) <= _MAX_NUMERIC_LEVELS:
        return False
    is_continuous = (
        len(numbers) > _MAX_DISCRETE_TARGET_VALUES
        or 2 * len(numbers) > cells.count_rows(is_valid)
        or bool((numbers != np.trunc(numbers)).any())
    )
    markers = {cells.texts[index] for index in np.flatnonzero(candidates.is_invalid)}
    if not is_target and not all(map(_SYMBOL_PATTERN.fullmatch, markers)):
        return False
    return is_continuous and len(markers) <= min(_MAX_MISSING_MARKERS, len(numbers) / 4)
