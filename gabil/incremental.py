"""Batch-incremental learning: predict each new example, and evolve again only after an error."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evolvent.datasets.construction import make_dataset

from .genome.encoding import Hypothesis, drop_unreachable_rules
from .models import RuleSet
from .rules.decision_list import Rule
from .search.fitting import attach_statistics, make_rule_set
from .textbook import SquaredAccuracy, Textbook


@dataclass(frozen=True, eq=False)
class Incremental:
    """The result of batch-incremental learning.

    Attributes
    ----------
    history : DataFrame
        A row for each example after the first: the class that was predicted before its label was
        seen, whether that was correct, and the generations that were then run.
    hypothesis : Hypothesis
        The last one.
    rules : RuleSet
        Its rules, as they are, with their counts on all the examples.
    """

    history: pd.DataFrame
    hypothesis: Hypothesis
    rules: RuleSet


def batch_incremental(
    X: Any, y: Any, settings: Textbook | None = None, seed: int | None = None
) -> Incremental:
    """Run textbook GABIL with `settings` on the rows of `X` and `y`, one at a time, in order.

    After a wrong prediction the GA runs again on all examples so far, from the last hypothesis and
    new random ones. The old population would have lost the diversity that the new example may need.
    The attributes' values are taken from all of `X` at the start, as GABIL is told them in advance.

    Examples
    --------
    >>> X = [["a"], ["b"]] * 10
    >>> run = batch_incremental(X, ["yes", "no"] * 10, seed=0)
    >>> bool(run.history["right"].tail(10).all())
    True
    """
    settings = settings or Textbook()
    data = make_dataset(X, y)
    rng = np.random.default_rng(seed)
    space = settings.build_space(data)
    initial = None
    predictions = np.full(len(data), -1)
    records = []
    for index, label in enumerate(data.labels):
        prediction = predictions[index]
        generation_count = 0
        if prediction != label:
            fitness = SquaredAccuracy.from_dataset(
                data.take_rows(np.arange(index + 1)), space.encoding
            )
            result = settings.evolve(fitness, space, initial=initial, seed=rng)
            initial = [result.best]
            generation_count = result.generations
            rules = make_rule_set(
                drop_unreachable_rules([*result.best.decode_rules(), Rule((), fitness.default)]),
                data,
            )
            predictions = rules.labels[rules.compute_rule_indices(data.columns, len(data))]
        records.append((data.classes[prediction], prediction == label, generation_count))
    history = pd.DataFrame(records, columns=["prediction", "right", "generations"])
    return Incremental(history[1:], result.best, attach_statistics(rules, data, None))
