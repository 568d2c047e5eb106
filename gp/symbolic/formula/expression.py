"""A formula over the columns of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from evolvent.datasets.inference.columns import CategoricalColumn
from evolvent.datasets.inference.frames import as_table
from evolvent.datasets.inference.schema import TableSchema
from evolvent.estimators.losses import SquaredErrorLoss
from evolvent.estimators.model import Model
from evolvent.ga.genomes import Floats

from ...primitives import Primitive
from ...program import Program
from .features import Feature, build_feature_matrix, get_referenced_values
from .latex import to_latex
from .printing import format_number, quote_name, split_infix_terms, to_infix
from .python_export import export_python
from .sql_export import export_sql
from .symbols import (
    BUILT_IN,
    CONSTANT_OP,
    build_program,
    evaluate,
    make_grammar,
    substitute_variables,
)
from .sympy_export import to_sympy
from .uncertainty import ConstantEstimate, NoiseModel, format_estimates


@dataclass(frozen=True, repr=False)
class Formula(Model):
    """A regression formula. ``str`` returns its infix text, and ``len`` its number of nodes.

    Calling it is the same as `predict`. It uses unprotected float64 arithmetic: division by zero
    returns infinity (NaN for 0/0), and the logarithm or root of a negative number returns NaN.

    Attributes
    ----------
    program : Program
        The expression tree, in which ``#i`` is feature i.
    features : tuple of Feature
        The numeric inputs that it reads from a table, such as a column or ``(ward == 'east')``.
    schema : TableSchema
        The schema of the training table, with only the categories that `features` reference.
    target : str
        The name of the target column.
    training_scores : dict
        ``error`` is the training loss as a fraction of the best constant's, and ``r2`` is R².
    noise : NoiseModel or None
        The noise that its residuals show. A file of an older version has none.
    estimates : tuple of ConstantEstimate
        One for each of `constants`, or none.
    """

    program: Program
    features: tuple[Feature, ...]
    schema: TableSchema = field(compare=False)
    target: str = field(default="y", compare=False)
    training_scores: dict[str, float] = field(default_factory=dict, compare=False)
    noise: NoiseModel | None = field(default=None, compare=False)
    estimates: tuple[ConstantEstimate, ...] = field(default=(), compare=False)

    title: ClassVar[str] = "Formula"
    size_name: ClassVar[str] = "nodes"
    classes = ()
    positive = None
    provenance = MappingProxyType({})

    @classmethod
    def from_program(
        cls, program: Program, features: Sequence[Feature], schema: TableSchema
    ) -> Self:
        """Return a formula that keeps only the features and categories that `program` references.

        Parameters
        ----------
        program : Program
            An expression tree in which ``#i`` is ``features[i]``.
        features : sequence of Feature
        schema : TableSchema
            The schema of the table that `features` are read from.
        """
        used_indices = sorted({int(label[1:]) for label in program.labels if label[0] == "#"})
        new_labels = [""] * len(features)
        for new_index, old_index in enumerate(used_indices):
            new_labels[old_index] = f"#{new_index}"
        tokens = substitute_variables(program, new_labels).split()
        primitives = [symbol for symbol in program.grammar.symbols if isinstance(symbol, Primitive)]
        renumbered = build_program(tokens, make_grammar(primitives, len(used_indices)))
        used_features = tuple(features[index] for index in used_indices)
        return cls(renumbered, used_features, _drop_unreferenced_values(schema, used_features))

    @property
    def inputs(self) -> list[str]:
        """The names of the columns that a table must have."""
        return self.schema.get_source_columns(feature.name for feature in self.features)

    @property
    def loss(self) -> SquaredErrorLoss:
        """The loss by which predictions are evaluated, whichever `loss` the fit minimized."""
        return SquaredErrorLoss()

    @property
    def attribute_names(self) -> list[str]:
        return list(dict.fromkeys(feature.name for feature in self.features))

    @property
    def size(self) -> int:
        """The number of nodes."""
        return len(self.program)

    @property
    def constants(self) -> list[float]:
        """The constants, in the order in which they print."""
        nodes = self.program.nodes
        return nodes["value"][nodes["op"] == CONSTANT_OP].tolist()  # type: ignore[no-any-return]

    def tabulate_constants(self) -> pd.DataFrame:
        """Return a row for each constant, with its text, value, estimate, standard error and unit.

        The estimate is the least-squares value before rounding. It and its standard error are NaN
        in an exact formula, and for a constant that is not fitted, such as the exponent of a cube.
        """
        estimates = self.estimates or [ConstantEstimate()] * len(self.constants)
        frame = pd.DataFrame(list(estimates), columns=ConstantEstimate._fields)
        frame.insert(0, "constant", self._constant_texts)
        frame.insert(1, "value", self.constants)
        return frame.astype({"estimate": float, "standard_error": float})

    def predict(self, X: Any) -> Floats:
        """Return the formula's value on each row.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            A table with the columns in `inputs`, or an array with all the training columns.

        Returns
        -------
        ndarray of shape (n_rows,)
            NaN or infinite where the formula is undefined.
        """
        table = as_table(X)
        columns = self.schema.read_columns(table, {feature.name for feature in self.features})
        return evaluate(self.program, build_feature_matrix(self.features, columns, len(table)))

    __call__ = predict

    def predict_frame(self, X: Any) -> pd.DataFrame:
        """Return `predict` of `X` as the column ``prediction``, with NaN where it is not finite."""
        y_pred = self.predict(X)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame({"prediction": np.where(np.isfinite(y_pred), y_pred, np.nan)}, index)

    def unseen(self, X: Any) -> dict[str, int]:
        """Return the number of missing values in each input of `X` that had none in training."""
        names = [name for name in self.inputs if not self.schema[name].has_missing]
        counts = {}
        for name, column in self.schema.read_columns(as_table(X), names).items():
            if isinstance(column, CategoricalColumn):
                is_missing = column.codes < 0
            else:
                is_missing = np.isnan(column)
            if is_missing.any():
                counts[name] = int(np.count_nonzero(is_missing))
        return counts

    def to_text(self, width: int = 80) -> str:
        """Return the equation, and what is known about its constants and the noise.

        The equation has one term per line if it exceeds `width`.
        """
        left_side = f"{quote_name(self.target)} = "
        right_side = str(self)
        separator = " " if len(left_side) + len(right_side) <= width else "\n    "
        paragraphs = [left_side + separator.join(split_infix_terms(right_side))]
        if lines := self.estimates and format_estimates(self._constant_texts, self.estimates):
            has_errors = any(estimate.standard_error for estimate in self.estimates)
            heading = "Constants, with estimate ± standard error:" if has_errors else "Constants:"
            paragraphs.append("\n".join([heading, *lines]))
        if self.noise and self.noise.kind != "none":
            paragraphs.append(f"Noise: {self.noise}.")
        return "\n\n".join(paragraphs)

    def to_dict(self) -> dict[str, Any]:
        """Return a JSON-serializable description, with the keys ``kind`` and ``formula``."""
        return {"kind": "formula", "formula": str(self)}

    def to_sql(self, dialect: str | None = None, output: str = "prediction") -> str:
        """Return one SQL expression for `predict`, which is NULL where the formula is undefined.

        Parameters
        ----------
        dialect : str, optional
            The SQL dialect, such as "postgres". The default is portable SQL.
        output : {"prediction"}
        """
        self._check_export(output)
        return export_sql(self.program, self.features, self.schema, dialect)

    def to_python(self, output: str = "prediction") -> str:
        """Return the source of ``predict(row)``, which needs only the standard library.

        `output` must be "prediction".
        """
        self._check_export(output)
        return export_python(self.program, self.features, self.schema)

    def to_sympy(self) -> Any:
        """Return an unevaluated SymPy expression, with one symbol for each feature."""
        return to_sympy(self.program, self._symbol_names)

    def to_latex(self) -> str:
        """Return LaTeX for math mode."""
        return to_latex(self.program, self._symbol_names)

    def _check_export(self, output: str) -> None:
        if output != "prediction":
            raise ValueError(f"output={output!r} is not one of this model's: prediction.")
        symbols = self.program.grammar.symbols
        function_names = {symbol.name for symbol in symbols if isinstance(symbol, Primitive)}
        user_function_names = function_names.intersection(self.program.labels) - BUILT_IN.keys()
        if user_function_names:
            raise ValueError(
                f"A function of your own, {min(user_function_names)}, cannot be exported."
            )

    @property
    def _constant_texts(self) -> list[str]:
        return [format_number(value).text for value in self.constants]

    @property
    def _symbol_names(self) -> list[str]:
        """For each feature, the unquoted column name if it is read as is, or else its text."""
        return [
            feature.name
            if feature.kind in ("number", "true") and not feature.has_missing
            else feature.format_infix()
            for feature in self.features
        ]

    def __len__(self) -> int:
        return len(self.program)

    def __str__(self) -> str:
        reserved_names = {symbol.name for symbol in self.program.grammar.symbols}
        if any("pi" in text for text in self._constant_texts):
            reserved_names.add("pi")
        variables = [feature.format_infix(reserved_names) for feature in self.features]
        return to_infix(self.program, variables)

    def __repr__(self) -> str:
        return f"Formula({str(self)!r})"


def _drop_unreferenced_values(schema: TableSchema, features: Sequence[Feature]) -> TableSchema:
    """Return `schema` with only the categories that `features` reference."""
    # `drop_unused_values` removes rare values only, so mark every category as rare.
    attributes = tuple(
        replace(attribute, rare_values=attribute.values if attribute.kind == "category" else ())
        for attribute in schema.attributes
    )
    referenced = get_referenced_values(features)
    return replace(schema, attributes=attributes).drop_unused_values(referenced)
