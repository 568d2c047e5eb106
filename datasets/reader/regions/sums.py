"""Find the rows of a numeric table that are sums of other rows, by arithmetic alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cells import Mask

type Floats = NDArray[np.float64]

_MIN_EVIDENCE = 4
"""The decimal digits that must agree, so that chance explains about one table in 10,000."""
_MAX_RELATIVE_ERROR = 0.01
_MEAN_TOLERANCE = 0.02
_FINEST_RESOLUTION = 1e-6
_FIRST_WINDOW_ROWS = 32
_MAX_WINDOW_ROWS = 8_192
_MAX_REGION_COUNT = 100
_SCREENED_GROUP_COUNT = 5


@dataclass(frozen=True)
class Agreement:
    """How well each of some rows equals a sum. Each attribute has shape (n_rows,).

    Attributes
    ----------
    match_count, mismatch_count : ndarray
        The number of columns in which the row has the sum, and in which it has neither
        that nor the mean. Mismatches are not counted if no row has a match.
    evidence : ndarray
        About -log10 of the probability that the matches are chance.
    """

    match_count: Any
    mismatch_count: Any
    evidence: Any

    def is_plausible(self, allows_mismatches: Any) -> Any:
        """Return whether each row may be a sum: most columns match, or any if so allowed."""
        is_majority = (self.match_count > 1) & (self.match_count >= self.mismatch_count)
        is_consistent = (self.mismatch_count == 0) | is_majority | allows_mismatches
        return (self.match_count > 0) & is_consistent


class NumberTable:
    """The numeric columns of a table.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_columns)
        Finite numbers, or NaN where a cell is not one.
    has_gap : ndarray of shape (n_rows,)
        Whether each row has an empty cell in a column that most rows fill, unless most rows
        have one. Such a row may be a total even if most of its numbers are rates.
    """

    def __init__(self, values: Floats, has_gap: Mask) -> None:
        self.values = values
        self.has_gap = has_gap
        # Column by column, so that a long table is not copied.
        self._resolutions = np.array([_find_resolution(column) for column in values.T])
        self._max_values = np.fmax.reduce(values, initial=0)
        self._is_signed = np.fmin.reduce(values, initial=0) < 0

    def compare_sums(self, row_indices: Any, term_indices: Any, multiple: int = 1) -> Agreement:
        """Compare the sum of some rows with `multiple` times the sum of those at `term_indices`."""
        values = self.values[row_indices]
        totals = np.where(np.isnan(values).all(axis=0), np.nan, np.nansum(values, axis=0))
        return self._compare(totals / multiple, self.sum_terms(term_indices))

    def sum_terms(self, row_indices: Any) -> Floats:
        """Return the sum and the count of nonzero terms in some rows, of shape (n_columns, 2)."""
        sums = np.zeros((self.values.shape[1], 2))
        for start in range(0, len(row_indices), _MAX_WINDOW_ROWS):
            sums += self._get_terms(row_indices[start : start + _MAX_WINDOW_ROWS]).sum(axis=0)
        return sums

    def _get_terms(self, row_indices: Any) -> Floats:
        """Return each number of some rows, and 1 if it changes a sum, along a last axis."""
        numbers = self.values[row_indices]
        numbers = np.where(np.isnan(numbers), 0, numbers)
        return np.stack([numbers, numbers != 0], axis=-1)

    def _compare(self, values: Floats, sums: Floats) -> Agreement:
        """Compare `values` of shape (..., n_columns) with sums of `_get_terms`."""
        expected = sums[..., 0]
        term_counts = sums[..., 1]
        errors = abs(values - expected)
        max_errors = _MAX_RELATIVE_ERROR * abs(expected)
        # A published total is often rounded separately from its terms.
        rounding_errors = self._resolutions * np.sqrt(term_counts - (term_counts > 0))
        tolerances = np.minimum(np.maximum(rounding_errors, 1e-9 * abs(expected)), max_errors)
        is_close = errors <= tolerances
        is_match = is_close & (values != 0)
        if not is_match.any():  # This is the usual case, and the rest costs several times as much.
            zeros = np.zeros(is_match.shape[:-1], int)
            return Agreement(zeros, zeros, zeros)
        # A sum of many terms is unlike other rows, which is worth up to one more digit.
        odds = abs(expected) / (self._resolutions + 2 * errors) * np.clip(term_counts, 1, 10)
        odds = np.where(term_counts > 1, odds, np.fmin(odds, 10))  # Values recur in any table.
        evidence = np.log10(np.where(is_match, np.fmax(odds, 1), 1)).sum(axis=-1)
        is_mean = abs(values * term_counts - expected) <= _MEAN_TOLERANCE * abs(expected)
        is_mismatch = ~(is_close | (is_mean & (term_counts > 1)) | np.isnan(values))
        return Agreement(is_match.sum(axis=-1), is_mismatch.sum(axis=-1), evidence)

    def may_start_with_sum(self) -> bool:
        """Return whether the first row sums the next few, or has a number above all their sum."""
        terms = self._get_terms(slice(None))
        magnitudes = abs(terms[..., 0])
        agreement = self._compare(self.values[0], terms[1:].cumsum(axis=0))
        is_sum = agreement.is_plausible(self.has_gap[0]) & (agreement.evidence >= _MIN_EVIDENCE / 2)
        return bool(is_sum.any() or (magnitudes[0] > magnitudes[1:].sum(axis=0)).any())

    def find_grand_totals(self, row_indices: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return the one of `row_indices` that is the sum of all the others, or none."""
        if len(row_indices) < 4:
            return row_indices[:0]
        sums = self.sum_terms(row_indices)
        is_half = np.zeros(len(self.values), bool)
        for column, total in zip(self.values.T, sums[:, 0], strict=True):
            is_half |= abs(2 * column - total) < _MAX_RELATIVE_ERROR * abs(total)
        candidates = row_indices[is_half[row_indices]]
        has_gap = self.has_gap[candidates]
        agreement = self._compare(self.values[candidates], sums - self._get_terms(candidates))
        # There are more opportunities for chance in the middle.
        is_inner = (row_indices[0] < candidates) & (candidates < row_indices[-1])
        evidence = agreement.evidence + has_gap - is_inner
        is_total: Mask = agreement.is_plausible(has_gap) & (evidence >= _MIN_EVIDENCE)
        totals = candidates[is_total]
        return totals if len(totals) == 1 else totals[:0]  # Two equal outliers sum each other.

    def find_overview(self, row_indices: NDArray[np.intp]) -> list[int]:
        """Return the first of `row_indices` and the few after it, if each part sums all the rest.

        A census lists a country and its regions in that way, and then its states.
        """
        max_region_count = min((len(row_indices) - 1) // 4, _MAX_REGION_COUNT)
        if max_region_count < 1:
            return []
        leading_sums = self._get_terms(row_indices[1 : max_region_count + 1]).cumsum(axis=0)
        if not self._compare(self.values[row_indices[0]], leading_sums).match_count.any():
            return []
        sums = np.stack([leading_sums, self.sum_terms(row_indices[1:]) - leading_sums])
        agreement = self._compare(self.values[row_indices[0]], sums)
        is_sum = agreement.is_plausible(self.has_gap[row_indices[0]]).all(axis=0)
        is_sum &= agreement.evidence.sum(axis=0) >= 1.5 * _MIN_EVIDENCE
        return row_indices[: is_sum.argmax() + 2].tolist() if is_sum.any() else []

    def find_subtotals(self, row_indices: NDArray[np.intp]) -> list[int]:
        """Return those of `row_indices` that sum the group of rows before them, at any level.

        The groups must cover all the rows, so one row that is a sum by chance gives no result.
        """
        subtotals = []
        group_sizes = []
        # A cycle such as 1, 2, 3 repeats one coincidence, so equal terms count once.
        evidence_by_group: dict[int, float] = {}
        # The sum of each group that no higher level has closed.
        open_sums: list[Floats] = []
        start = 0
        while start < len(row_indices):
            if closed_count := self._count_closed_groups(row_indices[start], open_sums):
                open_sums[-closed_count:] = [np.sum(open_sums[-closed_count:], axis=0)]
                subtotals.append(row_indices[start])
                start += 1
                continue
            group_size, group_evidence = self._measure_group(row_indices[start:])
            if not group_size:
                return []
            group_indices = row_indices[start : start + group_size]
            open_sums.append(self.sum_terms(group_indices))
            subtotals.append(row_indices[start + group_size])
            group_sizes.append(group_size)
            sums = open_sums[-1][:, 0]
            is_summed = abs(self.values[subtotals[-1]] - sums) < _MAX_RELATIVE_ERROR * abs(sums)
            summed_terms = self.values[group_indices][:, is_summed]
            evidence_by_group[hash(summed_terms.tobytes())] = group_evidence
            # A periodic column, or rows that all occur twice, would give groups up to the last row.
            is_repetitive = len(evidence_by_group) == 1 or start == 2 * (len(group_sizes) - 1)
            if is_repetitive and len(group_sizes) > _SCREENED_GROUP_COUNT:
                return []
            start += group_size + 1
        # Pairs of equal rows are not subtotals, and neither are the terms of a doubling sequence.
        has_groups = len(group_sizes) > 1 and sum(group_sizes) >= 2 * len(group_sizes)
        has_evidence = sum(evidence_by_group.values()) >= 1.5 * _MIN_EVIDENCE
        return subtotals if has_groups and has_evidence else []

    def _count_closed_groups(self, row_index: int, open_sums: list[Floats]) -> int:
        """Return how many of the last `open_sums` add up to a row: two or more, or else 0."""
        if len(open_sums) < 2:
            return 0
        # Only a row that exceeds the last group can close it, which spares a pass over all groups.
        if not (abs(self.values[row_index]) > abs(open_sums[-1][:, 0])).any():
            return 0
        sums = np.cumsum(open_sums[::-1], axis=0)[1:]
        agreement = self._compare(self.values[row_index], sums)
        is_sum = agreement.is_plausible(self.has_gap[row_index])
        return int(is_sum.argmax()) + 2 if is_sum.any() else 0

    def _measure_group(self, row_indices: NDArray[np.intp]) -> tuple[int, float]:
        """Return the fewest leading rows that the next row sums, or 0, and the evidence for it."""
        start = 0
        window_size = _FIRST_WINDOW_ROWS
        previous_sums = self.sum_terms(row_indices[:0])
        while len(window := row_indices[start : start + window_size + 1]) > 1:
            sums = previous_sums + self._get_terms(window[:-1]).cumsum(axis=0)
            agreement = self._compare(self.values[window[1:]], sums)
            is_sum = agreement.is_plausible(self.has_gap[window[1:]])
            is_sum[0] &= start > 0 or agreement.mismatch_count[0] == 0
            if is_sum.any():
                return start + int(is_sum.argmax()) + 1, float(agreement.evidence[is_sum.argmax()])
            previous_sums = sums[-1]
            is_beyond_values = (1 - _MAX_RELATIVE_ERROR) * previous_sums[:, 0] >= self._max_values
            if (is_beyond_values & ~self._is_signed).all():
                break
            start += window_size
            window_size = min(16 * window_size, _MAX_WINDOW_ROWS)
        return 0, 0.0


def _find_resolution(column: Floats) -> float:
    """Return the largest unit, such as 0.01 or 1000, of which each number is a multiple."""
    magnitudes = np.minimum(abs(column[~np.isnan(column)]), 1e12)
    multiples = np.round(magnitudes / _FINEST_RESOLUTION).astype(np.int64)
    return max(int(np.gcd.reduce(multiples)), 1) * _FINEST_RESOLUTION
