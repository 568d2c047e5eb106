"""Save and load formulas as JSON. A formula is an S-expression, so loading runs no code.

The field names of the `Struct` records are the keys of released files, so they never change.
"""

import datetime
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple, Self

from msgspec import Meta, Struct, convert
from msgspec.structs import astuple

from evolvent.datasets.inference.schema import TableSchema
from evolvent.estimators.documents import FilePath, read_document, report_damage, write_document
from evolvent.estimators.front import Front
from evolvent.estimators.stored_schema import StoredAttribute, StoredSchema

from ...builder import TreeBuilder
from ...grammar import MAX_TREE_DEPTH
from ...parsing import parse_tree
from ...primitives import Primitive
from ...program import Program
from .expression import Formula
from .features import Feature
from .front import FormulaFront
from .functions import FUNCTION_NAMES
from .symbols import MAX_FEATURES, MAX_NODES, FunctionSpec, make_grammar, resolve_primitives
from .uncertainty import ConstantEstimate, NoiseKind, NoiseModel

FORMAT = "evolvent.formula"
VERSION = 3

_FRONT_LENGTH = Meta(min_length=1, max_length=MAX_NODES)


class SavedFormula(NamedTuple):
    """The contents of a model file.

    Attributes
    ----------
    formula : Formula
        The formula that predicts.
    front : Front
        The best formula of each size.
    settings : dict
        The estimator's parameters. ``settings["functions"]`` holds names or user functions.
    """

    formula: Formula
    front: Front[Formula]
    settings: dict[str, Any]


class _StoredFeature(Struct):
    """The keys of a `Feature`."""

    name: str
    kind: Literal["number", "days", "hours", "missing", "true", "is", "from"] = "number"
    values: tuple[str, ...] = ()
    origin: datetime.date | None = None
    fill: float | None = None
    shows_fill: bool = False

    @classmethod
    def from_feature(cls, feature: Feature) -> Self:
        """Return the record that stores `feature`."""
        return cls(
            name=feature.name,
            kind=feature.kind,
            values=feature.values,
            origin=feature.origin,
            fill=feature.fill_value,
            shows_fill=feature.has_missing,
        )

    def to_feature(self) -> Feature:
        """Return the `Feature` that this record stores, or raise `ValueError`."""
        return Feature(
            name=self.name,
            kind=self.kind,
            values=self.values,
            origin=self.origin,
            fill_value=self.fill,
            has_missing=self.shows_fill,
        )


class _StoredNoise(Struct):
    """The keys of a `NoiseModel`."""

    kind: NoiseKind
    additive: float = 0.0
    proportional: float = 0.0
    reduced_chi_square: float | None = None


class _StoredConstant(Struct, omit_defaults=True):
    """The keys of a `ConstantEstimate`."""

    estimate: float | None = None
    standard_error: Annotated[float, Meta(ge=0)] | None = None
    unit: str | None = None


class _StoredFormula(Struct):
    """The keys of a `Formula`."""

    formula: str
    error: Annotated[float, Meta(ge=0)]
    r2: float | None = None
    features: Annotated[tuple[_StoredFeature, ...], Meta(max_length=MAX_FEATURES)] = ()
    noise: _StoredNoise | None = None
    constants: tuple[_StoredConstant, ...] = ()

    @classmethod
    def from_formula(cls, formula: Formula) -> Self:
        """Return the record that stores `formula`."""
        return cls(
            formula=str(formula.program),
            error=formula.training_scores["error"],
            r2=formula.training_scores["r2"],
            features=tuple(map(_StoredFeature.from_feature, formula.features)),
            noise=formula.noise and _StoredNoise(*formula.noise),
            constants=tuple(_StoredConstant(*estimate) for estimate in formula.estimates),
        )

    def to_formula(
        self, schema: TableSchema, target: str, primitives: Sequence[Primitive]
    ) -> Formula:
        """Return the `Formula` that this record stores, or raise `ValueError`."""
        features = [stored.to_feature() for stored in self.features]
        for feature in features:
            name = feature.name
            if name not in schema.indices or not feature.is_compatible(schema[name]):
                raise ValueError(
                    f"the schema has no column {name[:60]!r} for a feature of kind {feature.kind!r}"
                )
        grammar = make_grammar(primitives, len(features))
        nodes = parse_tree(self.formula, TreeBuilder(grammar, MAX_TREE_DEPTH, MAX_NODES))
        formula = Formula.from_program(Program(nodes, grammar), features, schema)
        scores = {"error": self.error, "r2": 1 - self.error if self.r2 is None else self.r2}
        if self.constants and len(self.constants) != len(formula.constants):
            raise ValueError(
                f"a formula with {len(formula.constants)} constants has {len(self.constants)} "
                "entries under 'constants'"
            )
        return replace(
            formula,
            target=target,
            training_scores=scores,
            noise=NoiseModel(*astuple(self.noise)) if self.noise else None,
            estimates=tuple(ConstantEstimate(*astuple(stored)) for stored in self.constants),
        )


class _FormulaFile(Struct):
    """The top-level keys of the current version. Version 2 has no `noise` or `constants`."""

    target: str
    model: _StoredFormula
    front: Annotated[list[_StoredFormula], _FRONT_LENGTH]
    schema: StoredSchema
    settings: dict[str, Any]


class _FormulaFileV1(Struct):
    """The top-level keys of version 1, in which every column was a numeric feature."""

    target: str
    columns: Annotated[list[str], Meta(min_length=1, max_length=MAX_FEATURES)]
    named: bool
    formula: str
    front: Annotated[list[_StoredFormula], _FRONT_LENGTH]
    settings: dict[str, Any]

    def upgrade(self) -> _FormulaFile:
        """Return the same model in the current version."""
        features = tuple(map(_StoredFeature, self.columns))
        front = [_StoredFormula(old.formula, old.error, None, features) for old in self.front]
        error = next((member.error for member in front if member.formula == self.formula), 1.0)
        attributes = tuple(StoredAttribute(name, "number") for name in self.columns)
        return _FormulaFile(
            target=self.target,
            model=_StoredFormula(self.formula, error, None, features),
            front=front,
            schema=StoredSchema(attributes, self.named),
            settings=self.settings,
        )


def drop_private_members(model: Formula, front: Iterable[Formula]) -> list[Formula]:
    """Return the members of `front` that reference no category which `model` does not."""
    model_features = set(model.features)
    return [
        member
        for member in front
        if model_features.issuperset(
            feature for feature in member.features if feature.kind in ("is", "from")
        )
    ]


def save_formula(path: FilePath, saved: SavedFormula) -> None:
    """Write `saved` to the file at `path`, atomically, without private members of its front."""
    model = saved.formula
    front = drop_private_members(model, saved.front)
    # A formula's schema has the notation of its own inputs only, so merge the schemas.
    attributes = {attribute.name: attribute for attribute in model.schema.attributes}
    for member in (*front, model):
        attributes |= {name: member.schema[name] for name in member.inputs}
    schema = replace(model.schema, attributes=tuple(attributes.values()))
    document = _FormulaFile(
        target=model.target,
        model=_StoredFormula.from_formula(model),
        front=[_StoredFormula.from_formula(member) for member in front or [model]],
        schema=StoredSchema.from_schema(schema),
        settings=saved.settings,
    )
    write_document(path, FORMAT, VERSION, document)


def read_formula(path: FilePath, functions: Iterable[FunctionSpec] = ()) -> SavedFormula:
    """Return the contents of a model file.

    Parameters
    ----------
    path : path
    functions : iterable
        The user functions that the model was fitted with. The file holds only their names.

    Raises
    ------
    ValueError
        If the file is damaged, or names a function that is not in `functions`.
    """
    document = read_document(path, FORMAT, {1: _FormulaFileV1, 2: _FormulaFile, 3: _FormulaFile})
    user_functions = {resolve_primitives([function])[-1].name: function for function in functions}
    with report_damage(path):
        if isinstance(document, _FormulaFileV1):
            document = document.upgrade()
        names = convert(document.settings.get("functions"), list[str])
    for name in names:
        if name not in user_functions and name not in FUNCTION_NAMES:
            raise ValueError(
                f"{path} was fitted with the user function {name[:40]!r}. "
                "Load it in Python, with SymbolicRegressor.load(path, functions=[...])."
            )
    used_functions = tuple(
        name if name in FUNCTION_NAMES else user_functions[name] for name in names
    )
    with report_damage(path):
        schema = document.schema.to_schema()
        primitives = resolve_primitives(used_functions)
        model, *front = (
            stored.to_formula(schema, document.target, primitives)
            for stored in (document.model, *document.front)
        )
    settings = document.settings | {"functions": used_functions}
    return SavedFormula(model, FormulaFront(front), settings)


def load_formula(path: FilePath) -> tuple[Formula, Front[Formula]]:
    """Return the formula and the front in the file at `path`, without importing scikit-learn."""
    saved = read_formula(path)
    return saved.formula, saved.front
