"""Make a scorecard read the `required_columns`, each through one protected term of its own."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from evolvent.datasets.dataset import Dataset
from evolvent.ga.genomes import Floats

from ...genome.encoding import Encoding, Words
from ...rules.terms import Term
from ...settings import SearchConfig
from .finishing.rounding import RoundedFit, UnroundedFit
from .genome import TERM_KIND, ScorecardEncoding
from .selection import ScorecardFit, TermSelector

_MIN_COEFFICIENT = 0.005
"""The first size of coefficient that is tried for a protected term that rounds to 0 points."""
_PINNING_FACTOR = 1e4
"""Multiplies the Hessian's diagonal for such a term, so that its rounding error is kept small."""


def check_required_columns(config: SearchConfig, data: Dataset, encoding: Encoding) -> None:
    """Raise `ValueError` if no scorecard within the limits can read every required column."""
    column_count = len(config.required_columns)
    for parameter in "max_conditions", "max_rules":
        if getattr(config, parameter) < column_count:
            raise ValueError(
                f"required_columns= names {column_count} columns, each of which needs a rule, "
                f"but {parameter}={getattr(config, parameter)}."
            )
    encoded_names = {field.name for field in encoding.fields}
    for name in config.required_columns:
        if name not in data.schema.indices:
            raise ValueError(f"required_columns= names {name!r}, which is not a column.")
        if name not in encoded_names:
            is_constant = len(np.unique(_get_codes(data, name))) == 1
            reason = "is constant" if is_constant else "is excluded. Name it in keep= too"
            raise ValueError(f"required_columns= names {name!r}, which {reason}.")


def _get_codes(data: Dataset, name: str) -> Floats:
    column = data.columns[name]
    return np.asarray(column if isinstance(column, np.ndarray) else column.codes)


def add_required_terms(
    fit: ScorecardFit, selector: TermSelector, encoding: ScorecardEncoding, config: SearchConfig
) -> ScorecardFit:
    """Return `fit` plus the best single condition on each required column that has no short term.

    The result may exceed the size limits, which backward elimination then restores.
    """
    for name in config.required_columns:
        max_size = config.max_conditions // len(config.required_columns)
        if not any(_is_short_term_on(name, term, encoding, max_size) for term in fit.terms):
            candidates = np.array(list(_list_single_conditions(name, encoding)))
            fit = selector.force_best_candidate(fit, candidates)
    return fit


def _is_short_term_on(name: str, term: Words, encoding: ScorecardEncoding, max_size: int) -> bool:
    conditions = encoding.decode_conditions(term)
    names = [condition.column for condition in conditions for _ in range(condition.size)]
    if term[TERM_KIND]:
        names.append(encoding.fields[int(term[TERM_KIND]) - 1].name)
    return set(names) == {name} and len(names) <= max_size


def _list_single_conditions(name: str, encoding: ScorecardEncoding) -> Iterator[Words]:
    """Yield a term for each category, upper bound and missing check on `name`, and a linear one."""
    for feature, field in enumerate(encoding.fields):
        if field.name != name:
            continue
        term = encoding.encode_rule([], 0)
        term[TERM_KIND] = 1 + feature
        yield term
        masks = [(1 << bit_count) - 1 for bit_count in range(1, field.interval_count)]
        masks += [1 << bit for bit in range(field.interval_count, field.width)]
        for value_mask in masks:
            if sum(condition.size for condition in field.decode_conditions(value_mask)) == 1:
                term = term.copy()
                term[TERM_KIND] = 0
                term[feature] = value_mask
                yield term


def find_protected_terms(terms: Sequence[Term], config: SearchConfig) -> list[int]:
    """Return, for each required column, the index of a shortest term that reads it alone.

    Raises
    ------
    ValueError
        If a required column has no such term.
    """
    indices = []
    for name in config.required_columns:
        candidates = [index for index, term in enumerate(terms) if term.columns == (name,)]
        if not candidates:
            raise ValueError(
                f"required_columns= names {name!r}, which is nearly constant: no condition on it "
                "matches enough rows."
            )
        indices.append(min(candidates, key=lambda i: (terms[i].size, -abs(terms[i].points))))
    return indices


def round_protected_points(
    fit: UnroundedFit, signs: Floats, round_points: Callable[[UnroundedFit], RoundedFit]
) -> RoundedFit:
    """Return ``round_points(fit)``, with nonzero points of the given sign for protected terms.

    The coefficient of a term that fails is moved away from 0, twice as far at each attempt, and
    the others are refitted on the quadratic approximation.

    Parameters
    ----------
    fit : UnroundedFit
    signs : ndarray of shape (term_count,)
        The sign of each protected term, and 0 for the others.
    round_points : callable
    """
    column_signs = np.append(np.zeros(fit.intercept_count), signs)
    is_pinned = np.zeros(len(column_signs), np.bool_)
    magnitudes = np.maximum(fit.coefficients * column_signs, _MIN_COEFFICIENT)
    rounded = round_points(fit)
    while (has_failed := (column_signs != 0) & (rounded.column_points * column_signs <= 0)).any():
        magnitudes[has_failed & is_pinned] *= 2
        is_pinned |= has_failed
        covariance = np.linalg.inv(fit.hessian)[:, is_pinned]
        changes = (magnitudes * column_signs - fit.coefficients)[is_pinned]
        coefficients = fit.coefficients + covariance @ np.linalg.solve(
            covariance[is_pinned], changes
        )
        hessian = fit.hessian + np.diag(fit.hessian.diagonal() * is_pinned * _PINNING_FACTOR)
        rounded = round_points(fit._replace(coefficients=coefficients, hessian=hessian))
    return rounded
