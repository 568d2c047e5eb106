"""Save a rule list or a scorecard as JSON, and load one with full validation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from msgspec import Meta, Struct, structs
from numpy.typing import NDArray

from evolvent.datasets.inference.targets import MAX_CLASSES
from evolvent.estimators.documents import FilePath, read_document, report_damage, write_document
from evolvent.estimators.front import Front
from evolvent.estimators.stored_schema import StoredSchema

from .models import RuleSet, Scorecard
from .stored_rules import StoredList, StoredRule, StoredScorecard, Weight, require, to_record

FORMAT = "evolvent.rules"
VERSION = 3

_DTYPE_PATTERN = r"^(bool|object|u?int(8|16|32|64)|float(16|32|64)|U\d{1,5}|datetime64\[\w\w?\])$"


class SavedModel(NamedTuple):
    """The contents of a model file.

    Attributes
    ----------
    rules : RuleSet or Scorecard
    front : Front
    classes : ndarray of shape (class_count,)
        The labels, in the dtype that `predict` returns.
    settings : dict
        The estimator's parameters.
    """

    rules: Any
    front: Front[Any]
    classes: NDArray[Any]
    settings: dict[str, Any]


class _StoredClasses(Struct):
    dtype: Annotated[str, Meta(pattern=_DTYPE_PATTERN)]
    values: Annotated[list[bool | int | float | str], Meta(max_length=MAX_CLASSES)]

    @classmethod
    def from_array(cls, classes: NDArray[Any]) -> Self:
        kind = classes.dtype.kind
        values = classes.astype(str).tolist() if kind == "M" else classes.tolist()
        values = [value.item() if isinstance(value, np.generic) else value for value in values]
        for value in values:
            if not isinstance(value, str | int | float):
                raise ValueError(
                    f"Labels such as {value!r} cannot be saved. Use text, numbers or booleans."
                )
        return cls(classes.dtype.str[1:] if kind == "U" else classes.dtype.name, values)

    def to_array(self) -> NDArray[Any]:
        with np.errstate(all="ignore"):
            classes = np.array(self.values, self.dtype)
        is_lossless = self.from_array(classes).values == self.values
        require(is_lossless, f"its classes cannot be represented in the dtype {self.dtype!r}")
        require(len(set(self.values)) == len(self.values), "a class is listed twice")
        return classes


class _Document(Struct):
    """Version 3. A file of version 2 has the same keys, but for those that have defaults."""

    target: str
    classes: _StoredClasses
    positive: Annotated[int, Meta(ge=0, le=1)] | None
    model: StoredList | StoredScorecard
    front: list[StoredList | StoredScorecard]
    schema: StoredSchema
    settings: dict[str, Any]
    provenance: dict[str, Any] = {}


class _Version1(Struct):
    target: str
    classes: _StoredClasses
    class_weights: tuple[Weight, ...]
    rules: list[StoredRule]
    front: list[list[StoredRule]]
    schema: StoredSchema
    settings: dict[str, Any]

    def upgrade(self) -> _Document:
        """Return the equivalent document of the current version."""
        # Version 1 divided one pseudo-count evenly among the classes, after weighting the counts.
        weights = tuple(weight or 1.0 for weight in self.class_weights)
        prior = tuple(1 / len(weights) / weight for weight in weights)
        # It does not record which categories are rare, so all of them are treated as rare.
        attributes = tuple(
            structs.replace(
                attribute,
                rare=attribute.values if attribute.kind == "category" else (),
                is_partial=bool(attribute.set_aside),
            )
            for attribute in self.schema.attributes
        )
        return _Document(
            target=self.target,
            classes=self.classes,
            positive=self._infer_positive(),
            model=StoredList(self.rules, weights, prior),
            front=[StoredList(rules, weights, prior) for rules in self.front],
            schema=structs.replace(self.schema, attributes=attributes),
            settings=self.settings,
        )

    def _infer_positive(self) -> int | None:
        """Return the index of the positive class: the configured one, or else the minority."""
        labels = self.classes.values
        counts = [rule.counts for rule in self.rules if rule.counts]
        if len(labels) != 2 or not counts:
            return None
        configured_label = self.settings.get("positive")
        if configured_label in labels:
            return labels.index(configured_label)
        first_weight, second_weight = np.sum(counts, axis=0)
        return int(second_weight <= first_weight)


def drop_private_values[M: RuleSet | Scorecard](models: Sequence[M]) -> list[M]:
    """Return copies of `models`, whose shared schema omits the categories that none needs."""
    referenced_values: dict[str, set[str]] = {}
    for model in models:
        for name, values in model.referenced_values.items():
            referenced_values.setdefault(name, set()).update(values)
    schema = models[0].schema.drop_unused_values(referenced_values)
    return [replace(model, schema=schema) for model in models]


def save_model(path: FilePath, saved: SavedModel) -> None:
    """Write `saved` to `path` atomically."""
    model, *front = drop_private_values([saved.rules, *saved.front])
    document = _Document(
        target=model.target,
        classes=_StoredClasses.from_array(saved.classes),
        positive=model.positive,
        model=to_record(model),
        front=[to_record(member) for member in front],
        schema=StoredSchema.from_schema(model.schema),
        settings=saved.settings,
        provenance=dict(model.provenance),
    )
    write_document(path, FORMAT, VERSION, document)


def load_model(path: FilePath) -> SavedModel:
    """Return the contents of the model file at `path`. Loading never executes code.

    Raises
    ------
    ValueError
        If the file is corrupt, has another format, or has a newer version.
    """
    document = read_document(path, FORMAT, {1: _Version1, 2: _Document, 3: _Document})
    with report_damage(path):
        if isinstance(document, _Version1):
            document = document.upgrade()
        classes = document.classes.to_array()
        positive = document.positive
        require(
            positive is None or len(classes) == 2,
            f"positive={positive} needs two classes, but there are {len(classes)}",
        )
        schema = document.schema.to_schema()
        models = (
            record.to_model(schema, tuple(classes.tolist()), document.target, positive)
            for record in [document.model, *document.front]
        )
        model, *front = (replace(model, provenance=document.provenance) for model in models)
        is_uniform = all(type(member) is type(model) for member in front)
        require(is_uniform, "its front has a model of another kind")
    return SavedModel(model, Front(front), classes, document.settings)
