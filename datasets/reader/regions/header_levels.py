"""Join a header of several rows, such as ``Men`` above ``Estimate`` and ``Margin``."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest

from ..header import (
    CellRange,
    TextRows,
    infer_cell_kind,
    infer_column_kind,
    is_period,
    is_secondary_header,
)
from ..messages import Notes
from ..names import fold_name

_MAX_LEVELS = 4
_MAX_SECONDARY_HEADERS = 12


@dataclass(frozen=True)
class HeaderLevels:
    """The rows of a header, ``rows[start:stop]``.

    Attributes
    ----------
    rows : list of list of str
        The file's first rows, with stripped cells.
    merged_ranges : sequence of CellRange
        A workbook's merged cells.
    start, stop : int
    """

    rows: TextRows
    merged_ranges: Sequence[CellRange]
    start: int
    stop: int

    def extend(self) -> HeaderLevels:
        """Return this header with the adjacent rows that are further levels of it."""
        header = self
        while header.stop - header.start < _MAX_LEVELS:
            if header._has_level_below():
                header = replace(header, stop=header.stop + 1)
            elif header._has_level_above():
                header = replace(header, start=header.start - 1)
            else:
                break
        return header

    def join_names(self, expected_names: Collection[str] = ()) -> list[str]:
        """Return each column's labels joined by spaces, or its one label that is expected."""
        columns = self._list_labels()
        names = [" ".join(" ".join(labels).split()) for labels in columns]
        for key in set(map(fold_name, expected_names)).difference(map(fold_name, names)):
            matches = [
                (index, label)
                for index, labels in enumerate(columns)
                for label in labels
                if fold_name(label) == key
            ]
            if len(matches) == 1:
                [(index, label)] = matches
                names[index] = label
        return names

    def skip_secondary_headers(self, notes: Notes) -> int:
        """Return the index of the first row below any rows of units, which `notes` receives.

        Above a column of dates, labelled rows such as "Frequency" may come before such a row.
        """
        stop = min(self.stop + _MAX_SECONDARY_HEADERS, len(self.rows))
        first_cells = [row[0] for row in self.rows[stop:] if row]
        is_time_series = infer_column_kind(first_cells) == "date"
        data_start = self.stop
        for index in range(self.stop, stop):
            row = self.rows[index]
            if not any(row):
                continue
            if is_secondary_header(self._omit_repeated_labels(index), self.rows[index + 1 :]):
                data_start = index + 1
            elif not (is_time_series and row[0]) or infer_cell_kind(row[0]):
                break
            elif index == self.stop and all(map(infer_cell_kind, row[1:])):
                break  # An observation whose date is unknown.
        for index in range(self.stop, data_start):
            if text := next(filter(None, self.rows[index]), ""):
                example = f"{text[:40]!r} in row {index + 1}"
                notes.add("Skipped {rows} of units, or a second header", 1, example)
        return data_start

    def _omit_repeated_labels(self, row_index: int) -> list[str]:
        """Return a row without the cells that repeat the header's, as merged cells do."""
        upper = self.rows[self.stop - 1]
        return [
            "" if [cell] == upper[index : index + 1] else cell
            for index, cell in enumerate(self.rows[row_index])
        ]

    def _has_level_below(self) -> bool:
        if self.stop + 1 >= len(self.rows):
            return False
        if not self._is_improved_by(replace(self, stop=self.stop + 1)):
            return False
        if any(top < self.stop <= bottom for (top, _), (bottom, _) in self.merged_ranges):
            return True
        names = self.join_names()
        lower = self._omit_repeated_labels(self.stop)
        rows_below = self.rows[self.stop + 1 :]
        # Below several levels, pandas writes the name of the index in a row of its own.
        if self.stop - self.start > 1 and not any(map(all, zip(lower, names, strict=False))):
            return not any(map(infer_cell_kind, lower))
        return is_secondary_header(lower, rows_below) or _has_periods(lower, names, rows_below)

    def _has_level_above(self) -> bool:
        if self.start == 0:
            return False
        upper = self.rows[self.start - 1]
        filled_indices = [index for index, cell in enumerate(upper) if cell]
        names = self.join_names()
        first_index = min(index for index, name in enumerate(names) if name)
        width = max(map(len, self.rows[self.start :]))
        is_title = not first_index < max(filled_indices, default=0) < width
        if is_title or any(re.search("[:：]$", cell) for cell in upper):
            return False
        merged_count = sum(
            top == self.start - 1 and left in filled_indices
            for (top, left), _ in self.merged_ranges
        )
        if merged_count > 1:
            return True
        if len(set(names) - {""}) == sum(map(bool, names)):
            # A level that only fills empty names has a label wherever one of them ends.
            columns = zip_longest(upper, names, fillvalue="")
            for (label, name), (next_label, next_name) in pairwise(columns):
                if label and not name and next_name and not next_label:
                    return False
        return self._is_improved_by(replace(self, start=self.start - 1))

    def _is_improved_by(self, other: HeaderLevels) -> bool:
        """Return whether `other` leaves fewer columns with an empty or duplicate name."""
        return len({"", *other.join_names()}) > len({"", *self.join_names()})

    def _list_labels(self) -> list[list[str]]:
        """Return the distinct labels of each column, from the top level down."""
        width = max(map(len, self.rows[self.start : self.stop]))
        levels = [row + [""] * (width - len(row)) for row in self.rows[self.start : self.stop]]
        filled_levels = [
            self._repeat_group_labels(levels, depth) for depth in range(len(levels) - 1)
        ] + levels[-1:]
        return [
            list(dict.fromkeys(filter(None, cells))) for cells in zip(*filled_levels, strict=True)
        ]

    def _repeat_group_labels(self, levels: TextRows, depth: int) -> list[str]:
        """Return ``levels[depth]`` with each label repeated over the columns of its group."""
        labels = list(levels[depth])
        spans = [
            (left, right)
            for (top, left), (bottom, right) in self.merged_ranges
            if top <= self.start + depth <= bottom and left < min(right, len(labels))
        ]
        for left, right in spans:
            labels[left : right + 1] = [labels[left]] * len(labels[left : right + 1])
        if spans:
            return labels

        # With no merged cells, a group extends to the next label of this level or a higher one.
        lower = levels[depth + 1]
        last_index = max((index for index, label in enumerate(labels) if label), default=0)
        recurring_labels = {label for label in lower[:last_index] if label in lower[last_index:]}
        for index in range(1, len(labels)):
            starts_group = any(
                level[index] not in ("", level[index - 1]) for level in levels[: depth + 1]
            )
            has_lower_label = any(level[index] for level in levels[depth + 1 :])
            # No label ends the last group, so it ends with the labels that other groups have too.
            is_beyond_groups = (
                index > last_index
                and any(recurring_labels)
                and lower[index] not in {"", *recurring_labels}
            )
            if has_lower_label and not (starts_group or is_beyond_groups):
                labels[index] = labels[index] or labels[index - 1]
        return labels


def _has_periods(row: list[str], names: list[str], rows_below: TextRows) -> bool:
    """Return whether `row` has years or dates above other numbers, where `names` are not unique."""
    indices = [index for index, cell in enumerate(row) if infer_cell_kind(cell)]
    periods = [row[index] for index in indices]
    names_above = {name for index, name in enumerate(names) if index in indices and name}
    cells_below = [other[index] for other in rows_below for index in indices if index < len(other)]
    return (
        len(set(periods)) > 1
        and len(names_above) < len(periods)
        and all(map(is_period, periods))
        and 2 * sum(map(is_period, cells_below)) < sum(map(bool, cells_below))
    )
