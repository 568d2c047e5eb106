"""Drop the rows that summarise a table: totals and subtotals at any position, and final means.

Strong arithmetic evidence suffices in any language. A label such as "Total" lowers the bar.
"""

import re
from collections.abc import Callable, Iterator
from itertools import chain, compress, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..candidates import ParseCandidates
from ..cells import NA_TOKENS, SUMMARY_FORMULA_PATTERN, DistinctCells, Mask, format_cell
from ..header import infer_cell_kind, infer_column_kind
from ..messages import Notes
from .sums import Floats, NumberTable

_TOTAL_WORDS = (
    r"(?:sub-?)?tota+l(?:s|es?|i|t)?|totaux|(?:zwischen)?sum(?:me|ma|a)?|(?:ins)?gesamt\w*"
    r"|(?:teil)?ergebnis|razem|ogółem|celkem|összesen|yhteensä|toplam|итого|всего"
    r"|[合小総总總][計计]|[합소총]계"
)
_TOTAL_WORD_PATTERN = re.compile(rf"(?i)\b(?:{_TOTAL_WORDS})\b")
_TOTAL_LABEL_PATTERN = re.compile(rf"(?i)(?:grand )?(?:{_TOTAL_WORDS})(?: g[eé]n[eé]ral)? ?:?")
_MEAN_WORDS = (
    "average|avg|mean|mittelwert|durchschnitt|moyenne|m[eé]dia|promedio|średnia|среднее|平均"
)
_OTHER_STATISTIC_WORDS = r"median|m(?:in|ax)(?:imum)?|sd|st(?:andard|d)?\.? ?dev\w*|std"
_MEAN_LABEL_PATTERN = re.compile(rf"(?i)(?:\w+ )?(?:{_MEAN_WORDS})\.? ?:?")
_COUNT_LABEL_PATTERN = re.compile(r"(?i)(?:count|n)\.? ?:?")
_MINIMUM_LABEL_PATTERN = re.compile(r"(?i)min(?:imum)?\.? ?:?")
_STATISTIC_LABEL_PATTERN = re.compile(
    rf"(?i)(?:(?:\w+ )?(?:{_MEAN_WORDS})|count|n|{_OTHER_STATISTIC_WORDS})\.? ?:?"
)
_MAX_LEVELS = 4
_MIN_COMPARED_COLUMNS = 8
_MAX_COMPARED_COLUMNS = 50
_MAX_COMPARED_CELLS = 4_000_000
_MAX_UNSCREENED_ROWS = 2_000
_SAMPLE_ROW_COUNT = 100
_MIN_LABELLED_EVIDENCE = 1.5
_MIN_CATEGORY_EVIDENCE = 4
_MIN_SHORTFALL_ROWS = 5


def drop_totals(
    rows: pd.DataFrame, notes: Notes, is_declared_category: Callable[[str, str], bool]
) -> pd.DataFrame:
    """Return the raw `rows` without those that summarise the others, which are added to `notes`.

    A label that several totals share, and no other row has, may be a category. Its rows are kept
    if ``is_declared_category(column_name, label)``.
    """
    if len(rows) < 3 or (len(rows) > _MAX_UNSCREENED_ROWS and not _may_have_totals(rows)):
        return rows
    table = _SummarisedTable(rows)
    is_summary = table.find_summary_rows()
    if not is_summary.any():
        return rows
    remedy = ""
    for name, category, has_category in _iterate_summary_categories(rows, is_summary):
        if is_declared_category(name, category):
            is_summary = is_summary & ~has_category
        elif not remedy:
            remedy = f"\nIf {category[:40]!r} is a category, pass categories=[{name!r}]."
    if not is_summary.any():
        return rows
    summary_rows = rows[is_summary]
    texts = (format_cell(cell).strip() for cell in summary_rows.iloc[0])
    label = " ".join(text for text in texts if _is_label(text))[:40]
    if len(summary_rows) == 1 and is_summary[-1]:
        notes.add(f"Skipped the totals row, {label!r}." if label else "Skipped the totals row.")
    else:
        location = f"in row {summary_rows.index[0]}"
        example = f"{label!r} {location}" if label else location
        notes.add("Skipped {rows} of totals" + remedy, len(summary_rows), example)
    return rows[~is_summary]


def _iterate_summary_categories(
    rows: pd.DataFrame, is_summary: Mask
) -> Iterator[tuple[str, str, Mask]]:
    """Yield the column name, text and row mask of each label that recurs only in summary rows."""
    for _, column in rows.items():
        if column.dtype.kind != "O":
            continue
        cells = DistinctCells(column)
        is_exclusive = ~cells.match_texts(NA_TOKENS) & (cells.counts > 1)
        is_exclusive[cells.codes[~is_summary]] = False
        for code in np.flatnonzero(is_exclusive):
            if _is_label(cells.texts[code]):
                yield cells.name, cells.texts[code], cells.codes == code


def _is_label(text: str) -> bool:
    return bool(text) and infer_cell_kind(text) != "number" and not text.startswith("=")


def _may_have_totals(rows: pd.DataFrame) -> bool:
    """Return whether an end of a long table has the label or the numbers of a total.

    This spares ordinary tables a second parse of their numbers.
    """
    for sample in rows.iloc[:_SAMPLE_ROW_COUNT], rows.iloc[: -_SAMPLE_ROW_COUNT - 1 : -1]:
        table = _SummarisedTable(sample)
        has_label = table.has_total_word | table.has_summary_formula
        has_label |= table.match_labels(_STATISTIC_LABEL_PATTERN.fullmatch)
        if has_label[0] or table.numbers.may_start_with_sum():
            return True
    return False


class _SummarisedTable:
    """The numbers and the labels of some raw `rows`. Each mask has shape (n_rows,)."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self._row_count = len(rows)
        # Each text column, with the indices of its distinct cells that are not numbers.
        self._label_columns: list[tuple[DistinctCells, NDArray[np.intp]]] = []
        self._has_category = np.zeros(len(rows), bool)
        self.has_summary_formula = np.zeros(len(rows), bool)
        numeric_columns = []
        empty_masks = []
        for _, column in rows.items():
            if column.dtype.kind != "O":
                empty_masks.append(pd.isna(column.to_numpy()))
                if column.dtype.kind in "iuf":
                    numeric_columns.append(column.to_numpy())
                continue
            cells = DistinctCells(column)
            is_empty = cells.match_texts(NA_TOKENS)
            empty_masks.append(is_empty[cells.codes])
            if infer_column_kind(list(compress(cells.texts, ~is_empty))) == "number":
                numbers = _parse_numbers(cells)
                numeric_columns.append(numbers[cells.codes])
                label_codes = np.flatnonzero(np.isnan(numbers) & ~is_empty)
                self.has_summary_formula |= _match_cells(
                    cells, label_codes, SUMMARY_FORMULA_PATTERN.fullmatch
                )
            else:
                label_codes = np.flatnonzero(~is_empty)
                is_constant = cells.counts >= len(rows) - 1  # A total may have the currency too.
                self._has_category |= (~is_empty & (cells.counts > 1) & ~is_constant)[cells.codes]
            self._label_columns.append((cells, label_codes))

        are_empty = np.array(empty_masks)
        self._is_half_empty = 2 * are_empty.sum(axis=0) >= len(are_empty)
        column_count = np.clip(
            _MAX_COMPARED_CELLS // len(rows), _MIN_COMPARED_COLUMNS, _MAX_COMPARED_COLUMNS
        )
        values = np.array(numeric_columns[:column_count], float).reshape(-1, len(rows)).T
        values[(values < -1e100) | (values > 1e100)] = np.nan
        self._has_number = ~np.isnan(values).all(axis=1)
        has_gap = are_empty[are_empty.mean(axis=1) < 0.5].any(axis=0)
        self.numbers = NumberTable(values, has_gap & (has_gap.mean() <= 0.5))
        self.has_total_word = self.match_labels(_TOTAL_WORD_PATTERN.search)
        self._has_total_label = self.match_labels(
            _TOTAL_LABEL_PATTERN.fullmatch, np.flatnonzero(self.has_total_word)
        )

    def match_labels(
        self, match_text: Callable[[str], object], row_indices: NDArray[np.intp] | None = None
    ) -> Mask:
        """Return a mask of the rows with a matching label. Test only those of any `row_indices`."""
        is_match = np.zeros(self._row_count, bool)
        for cells, label_codes in self._label_columns:
            codes = label_codes if row_indices is None else cells.codes[row_indices]
            is_match |= _match_cells(cells, codes, match_text)
        return is_match

    def find_summary_rows(self) -> Mask:
        """Return a mask of the rows that summarise the others."""
        is_summary = self.has_summary_formula.copy()
        for find_rows in (
            self._find_final_statistics,
            self._find_labelled_totals,
            self._find_unlabelled_totals,
        ):
            is_summary[find_rows(np.flatnonzero(~is_summary & self._has_number))] = True
        is_summary[self._find_unverified_total(is_summary)] = True
        return is_summary

    def _find_final_statistics(self, indices: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return the last rows with labels such as "Mean" and "Max", if one is confirmed."""
        has_label = self.match_labels(_STATISTIC_LABEL_PATTERN.fullmatch, indices[-1:])
        if not (has_label | self._has_total_label)[indices[-1:]].any():
            return indices[:0]
        has_label = self.match_labels(_STATISTIC_LABEL_PATTERN.fullmatch)
        data_count = len(np.trim_zeros(~(has_label | self._has_total_label)[indices], "b"))
        data_indices, final_indices = np.split(indices, [data_count])
        if data_count < 3 or has_label[data_indices].any():
            return indices[:0]
        has_mean_label = self.match_labels(_MEAN_LABEL_PATTERN.fullmatch, final_indices)
        has_count_label = self.match_labels(_COUNT_LABEL_PATTERN.fullmatch, final_indices)
        data = pd.DataFrame(self.numbers.values[data_indices])
        means = data.mean().to_numpy()
        # Any year is within 1% of the mean year, so the tolerance also depends on the deviation.
        tolerances = np.fmin(0.01 * abs(means), 0.1 * data.std().to_numpy())
        values = self.numbers.values[final_indices]
        is_mean = (abs(values - means) <= tolerances) | (values == means.round())
        is_match = is_mean & has_mean_label[final_indices, None]
        is_match |= (values == data_count) & has_count_label[final_indices, None]
        if len(final_indices) > 1:  # Alone, "Min" may be a person's name.
            has_minimum_label = self.match_labels(_MINIMUM_LABEL_PATTERN.fullmatch, final_indices)
            is_match |= (values == data.min().to_numpy()) & has_minimum_label[final_indices, None]
        is_statistic = 2 * is_match.sum(axis=1) > (~np.isnan(values)).sum(axis=1)
        return final_indices if is_statistic.any() else indices[:0]

    def _find_labelled_totals(self, indices: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return the rows with a word such as "Total" that the arithmetic confirms."""
        is_labelled = self.has_total_word[indices]
        labelled = indices[is_labelled]
        others = indices[~is_labelled]
        if not len(labelled):
            return indices[:0]
        # Each complete level of totals adds up to the sum of the data, whatever the order.
        for level_count in range(1, min(len(labelled), _MAX_LEVELS) + 1):
            if self._is_confirmed(labelled, others, level_count):
                return labelled

        blocks = [
            indices[start + 1 : stop]
            for start, stop in pairwise([-1, *np.flatnonzero(is_labelled), len(indices)])
        ]
        is_total = np.array(
            [
                any(self._is_confirmed([index], terms) for terms in (above, below))
                for index, (above, below) in zip(labelled, pairwise(blocks), strict=True)
            ]
        )
        if 2 * is_total.sum() < len(labelled):
            return indices[:0]
        # A higher level is next to a subtotal.
        is_adjacent = np.isin(labelled - 1, labelled) | np.isin(labelled + 1, labelled)
        return np.extract(is_total | is_adjacent | self._has_total_label[labelled], labelled)

    def _is_confirmed(self, row_indices: Any, term_indices: Any, level_count: int = 1) -> bool:
        """Return whether some labelled rows add up to `level_count` times the rows of terms."""
        # If "Total cholesterol" has as many rows as "HDL", their years and keys have equal sums.
        if 2 * len(term_indices) < 3 * len(row_indices):
            return False
        agreement = self.numbers.compare_sums(row_indices, term_indices, level_count)
        # Among many columns, the rows of a category such as "Total loss" match one by chance.
        may_be_category = len(row_indices) > 1 and agreement.mismatch_count > agreement.match_count
        min_evidence = _MIN_CATEGORY_EVIDENCE if may_be_category else _MIN_LABELLED_EVIDENCE
        if agreement.evidence > min_evidence:
            return True
        # With less evidence, "Total Recall" or the firm Total may simply have the rank 3.
        is_exact = agreement.match_count > 0 and agreement.mismatch_count == 0
        return bool(is_exact and self._has_total_label[row_indices].all())

    def _find_unlabelled_totals(self, indices: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return the subtotals below or above their groups, and the total of the other rows."""
        # A grand total may be at the opposite end from the one where the last subtotal is.
        orders = indices, indices[::-1], indices[1:], indices[-2::-1]
        results = chain(
            map(self.numbers.find_subtotals, orders), map(self.numbers.find_overview, orders[:2])
        )
        subtotals = next(filter(None, results), [])
        grand_totals = self.numbers.find_grand_totals(indices[~np.isin(indices, subtotals)])
        return np.append(grand_totals[~self._has_category[grand_totals]], subtotals).astype(np.intp)

    def _find_unverified_total(self, is_summary: Mask) -> list[int]:
        """Return the first or last row if it alone is labelled "Total", though it is not a sum.

        It must be half empty, or have more than the sum, as where some rows are suppressed.
        """
        indices = np.flatnonzero(self._has_total_label & ~is_summary).tolist()
        if indices not in ([0], [self._row_count - 1]):
            return []
        is_data = ~(is_summary | self._has_total_label)
        sums = self.numbers.sum_terms(np.flatnonzero(is_data))[:, 0]
        exceeds_sum = (sums > 0) & (self.numbers.values[indices[0]] >= 0.99 * sums)
        has_shortfall = is_data.sum() >= _MIN_SHORTFALL_ROWS and exceeds_sum.any()
        return indices if has_shortfall or self._is_half_empty[indices[0]] else []


def _match_cells(
    cells: DistinctCells, codes: NDArray[np.intp], match_text: Callable[[str], object]
) -> Mask:
    """Return a mask of the rows whose cell is one of `codes` and satisfies `match_text`."""
    is_match = np.zeros(len(cells.texts), bool)
    is_match[[code for code in codes.tolist() if match_text(cells.texts[code])]] = True
    return is_match[cells.codes]


def _parse_numbers(cells: DistinctCells) -> Floats:
    """Return each distinct cell's number. By default ``1,234`` has a thousands separator."""
    candidates = ParseCandidates(cells, "number", "", None)
    convention = candidates.detected_convention
    if convention is None:
        convention = int(np.nansum(abs(candidates.values), axis=1).argmax())
    return np.asarray(candidates.values[convention])
