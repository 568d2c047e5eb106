"""Choose the rows of a large table to learn from."""

from collections.abc import Collection, Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from ..dataset import Dataset
from ..inference.columns import Indices
from ..inference.exclusions import apply_exclusions
from ..inference.identifiers import ExclusionReason
from ..inference.targets import MAX_CLASSES
from ..reader.cells import MISSING_TOKENS
from ..reader.table_reader import TableReader
from .blocks import iterate_raw_blocks
from .sampler import RowSample, StratifiedSampler


def draw_training_sample(reader: TableReader, group: str | None, size: int, seed: int) -> RowSample:
    """Return a sample of the rows of `reader` that have a target, stratified by it.

    Only the target and `group` are read, and neither needs to be typed.

    Parameters
    ----------
    reader : TableReader
        It must have a `target`.
    group : str or None
        The column whose equal values are drawn together, as the file spells it.
    size, seed : int
        As for `StratifiedSampler`.
    """
    assert reader.target is not None
    sampler = StratifiedSampler(size, seed)
    strata = _TargetStrata()
    for rows in iterate_raw_blocks(reader, {reader.target, group or reader.target}):
        codes = strata.assign_codes(rows[reader.target])
        if codes.min() < 0:
            rows = rows[codes >= 0]
            codes = codes[codes >= 0]
        sampler.add_block(rows.index, codes, groups=rows[group] if group else None)
    sample = sampler.get_sample()
    if not sample.table_row_count:
        raise ValueError(f"The target {reader.target!r} is missing in every row.")
    return sample


def exclude_row_counters(data: Dataset, row_numbers: pd.Index, keep: Collection[str]) -> Dataset:
    """Return the sample `data` without the features that count the rows of its table.

    `make_dataset` knows a counter by its constant step, which a sample has lost. `row_numbers` are
    those of the rows that `data` was made from, and `keep` names features that must stay.
    """
    if data.is_regression or len(data.features) == 1:  # The target may be a function of a counter.
        return data
    gaps = np.diff(row_numbers[data.source_indices])
    reasons = {}
    for name, column in data.features.items():
        if data.schema[name].kind == "number" and name not in keep:
            with np.errstate(invalid="ignore"):  # A feature may be infinite.
                steps = np.diff(np.asarray(column)) / gaps
                step = float(np.median(steps))
            if step and step.is_integer() and np.mean(steps == step) > 0.5:
                reasons[name] = ExclusionReason.ROW_ORDER
    return replace(data, schema=apply_exclusions(data.schema, reasons))


class _TargetStrata:
    """Gives each target value a stratum, until there are too many for classes.

    After that, new values share the stratum 0, unless one fills most of a block. So rare values
    among zeros are still a stratum of their own.
    """

    def __init__(self) -> None:
        self._code_by_value: dict[Hashable, int] = {}

    def assign_codes(self, targets: pd.Series) -> Indices:
        """Return the stratum of each of the raw `targets`, or -1 if it is missing."""
        if targets.dtype == "category":
            value_codes = targets.cat.codes.to_numpy(np.intp)
            values = targets.cat.categories
        else:
            value_codes, values = pd.factorize(targets)
        known = self._code_by_value
        has_stratum = values.isin(list(known))
        if len(known) + np.count_nonzero(~has_stratum) <= MAX_CLASSES:
            has_stratum[:] = True
        else:
            has_stratum |= (
                np.bincount(value_codes + 1, minlength=len(values) + 1)[1:] > len(targets) / 2
            )
        codes = np.zeros(len(values), np.int64)
        codes[has_stratum] = [known.setdefault(v, len(known) + 1) for v in values[has_stratum]]
        if values.dtype.kind == "O":
            codes[values.isin(MISSING_TOKENS)] = -1
        return np.append(codes, -1).take(value_codes)  # The code of a null selects the last.
