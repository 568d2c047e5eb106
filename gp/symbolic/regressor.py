"""Symbolic regression as a scikit-learn estimator."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.weights import WeightType
from evolvent.estimators.base import Estimator
from evolvent.estimators.documents import FilePath, report_damage, to_json_value
from evolvent.estimators.exceptions import OutlierWarning
from evolvent.estimators.front import Front
from evolvent.estimators.training_record import attach_histograms
from evolvent.ga.genomes import Floats
from evolvent.ga.parallel.workers import count_workers
from evolvent.ga.result import Result
from evolvent.ga.support.checks import check_count

from .finishing.estimation import UncertaintyEstimator
from .finishing.selection import Candidate
from .fitting import FormulaSearch
from .formula.expression import Formula
from .formula.features import Feature
from .formula.front import FormulaFront
from .formula.guesses import parse_guess
from .formula.storage import SavedFormula, drop_private_members, read_formula, save_formula
from .formula.symbols import (
    DEFAULT_FUNCTIONS,
    MAX_NODES,
    FunctionSpec,
    evaluate,
    make_grammar,
    resolve_primitives,
)
from .formula.uncertainty import NoiseModel
from .inputs import read_inputs
from .problem import Problem, SymbolicConfig
from .search.losses import LossName
from .search.noise import weight_by_scales

MAX_POPULATION = 100_000
_SAVED_PARAMETERS = (
    "max_size",
    "loss",
    "sigma_column",
    "units",
    "target_unit",
    "population",
    "generations",
    "patience",
    "random_state",
    "weight_type",
)


class SymbolicRegressor(RegressorMixin, Estimator[Formula]):  # type: ignore[misc]
    """Find a short formula that predicts a number, by genetic programming.

    The table may have numbers, categories, Booleans, dates and missing values.

    Parameters
    ----------
    functions : sequence
        Names from add, sub, mul, div, pow, square, sqrt, exp, log, min, max, abs, tanh, sin, cos,
        tan, asin, acos and atan, and your own functions of numbers or of NumPy arrays. Add and
        mul are always included. The default has all but abs, tan and acos.
    max_size : int
        The maximum number of nodes (numbers, columns and operations) in a formula, up to 100.
    loss : {"auto", "robust", "squared", "absolute", "relative"}
        The error to minimise. "robust" is the squared error, and "relative" the squared error as
        a fraction of each row's target. "auto" chooses one of those two, or a mixture, to suit the
        noise. All but "squared" ignore gross outliers.
    sigma_column : str, optional
        A column of X with the known standard deviation of each target. It is not a feature. The
        loss is then chi-square, and no row is ignored.
    units : mapping of str to str, optional
        The physical unit of each numeric column, such as ``{"speed": "km/h"}``. It needs Pint.
    target_unit : str, optional
        The unit of the target, which goes with `units`.
    guesses : sequence of str, optional
        Formulas to start from, such as ``"2*mass*speed**2"``. Their numbers are fitted.
    keep : sequence of str, optional
        Columns to use as features even if they look like identifiers.
    weight_type : {"importance", "frequency"}
        Whether ``sample_weight`` is relative, or counts observations.
    population : int
        The formulas that survive each generation. There are four times as many children.
    generations : int
        The maximum number of generations. The search ends sooner if the fit is exact.
    patience : int or None
        Stop after this many generations with no real progress, unless the rows show no noise.
    seconds : float, optional
        Stop searching after this time.
    n_jobs : int, optional
        Distribute the restarts over this many processes. The formula stays the same.
    callback : callable, optional
        Gets the search's `Result` after each generation, and stops it by returning True.
    checkpoint : path, optional
        Save the search to this file as it goes, and resume from it.
    progress : bool
        Show a progress bar, in a terminal or a notebook.
    random_state : int, RandomState, Generator or None
        The same seed gives the same formula.

    Attributes
    ----------
    formula_ : Formula
        What `predict` evaluates. `at_most` picks another member of `front_`.
    front_ : Front
        The most accurate formula found at each size.
    noise_ : NoiseModel
        The kind and the level of the noise around `formula_`.
    constants_ : DataFrame
        Each constant of `formula_`, with its standard error and its unit.
    outliers_ : ndarray
        The positions of the rows that were ignored.
    target_name_ : str
        The name of `y`, or "y".
    generations_, evaluations_ : int
        How long the search went on.
    history_ : DataFrame
        A row for each generation.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (200, 2)), columns=["m", "v"])
    >>> model = SymbolicRegressor(random_state=0).fit(X, X.m * X.v**2 / 2)
    >>> print(model.formula_)
    0.5*m*v**2
    """

    _model_attribute = "formula_"
    size_parameter = "max_size"

    def __init__(
        self,
        *,
        functions: Sequence[FunctionSpec] = DEFAULT_FUNCTIONS,
        max_size: int = 60,
        loss: LossName = "auto",
        sigma_column: str | None = None,
        units: Mapping[str, str] | None = None,
        target_unit: str | None = None,
        guesses: Sequence[str] | None = None,
        keep: Sequence[str] | None = None,
        weight_type: WeightType = "importance",
        population: int = 50,
        generations: int = 200,
        patience: int | None = 60,
        seconds: float | None = None,
        n_jobs: int | None = None,
        callback: Callable[[Result], object] | None = None,
        checkpoint: FilePath | None = None,
        progress: bool = False,
        random_state: Any = None,
    ) -> None:
        self.functions = functions
        self.max_size = max_size
        self.loss = loss
        self.sigma_column = sigma_column
        self.units = units
        self.target_unit = target_unit
        self.guesses = guesses
        self.keep = keep
        self.weight_type = weight_type
        self.population = population
        self.generations = generations
        self.patience = patience
        self.seconds = seconds
        self.n_jobs = n_jobs
        self.callback = callback
        self.checkpoint = checkpoint
        self.progress = progress
        self.random_state = random_state

    def fit_dataset(self, data: Dataset) -> Self:
        self._check_parameters()
        merged = data.drop_duplicates().merge_equal_rows()
        if self.loss == "relative" and not merged.y.all():
            raise ValueError("A relative error needs a target that is never 0. Use another loss=.")
        features, rows, sigmas = read_inputs(
            merged, self.sigma_column, self.units, self.target_unit
        )
        weighted = rows if sigmas is None else weight_by_scales(rows, sigmas)
        search = FormulaSearch(Problem(weighted, self._make_config(features)))
        options = self._get_search_options(data)
        result = search.evolve(generations=self.generations, callback=self.callback, **options)
        fit, noise, is_outlier = search.finish(result)
        if search.is_interrupted:
            result = replace(result, stopped_by="interrupt")
        inliers = rows.reweight(~is_outlier)
        estimator = UncertaintyEstimator(rows, noise, ~is_outlier, sigmas)

        def make_formula(candidate: Candidate) -> Formula:
            r2 = 1 - inliers.compute_error(evaluate(candidate.program, inliers.X))
            formula = Formula.from_program(candidate.program, features, data.schema)
            scores = {"error": candidate.error, "r2": r2}
            noise_model, estimates = estimator.estimate(candidate.program)
            return replace(
                formula,
                target=data.target_name,
                training_scores=scores,
                noise=noise_model,
                estimates=estimates,
            )

        self.generations_ = result.generations
        self.evaluations_ = search.evaluation_count
        self._report_outliers(data, merged.row_hashes[is_outlier])
        formulas = list(map(make_formula, fit.front))
        selected = formulas[fit.selected_index]
        thresholds = dict.fromkeys(selected.attribute_names, ())
        schema = attach_histograms(selected.schema, data, None, thresholds, {})
        formulas[fit.selected_index] = replace(selected, schema=schema)
        return self._finish_fit(FormulaFront(formulas), formulas[fit.selected_index], result)

    @property
    def noise_(self) -> NoiseModel | None:
        """The noise around `formula_`, or None if that was saved by an older version."""
        return self.get_model().noise

    @property
    def constants_(self) -> pd.DataFrame:
        """The result of `Formula.tabulate_constants` for `formula_`."""
        return self.get_model().tabulate_constants()

    def predict(self, X: Any) -> Floats:
        """Evaluate `formula_` on each row. Columns are matched by name, if they have names.

        A warning tells of rows where the formula is undefined, and of unexpected missing values.
        """
        formula = self._get_model_for(X)
        predictions = formula.predict(X)
        for name, count in formula.unseen(X).items():
            message = f"Column {name!r} had no missing values in training, but has {count:,} here."
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        if undefined := np.count_nonzero(~np.isfinite(predictions)):
            rows = f"{undefined:,} of {len(predictions):,} rows"
            message = f"The formula is undefined or overflows on {rows}."
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return predictions

    def save(self, path: FilePath) -> None:
        """Write the formula and the front to a JSON file. Your own functions are saved by name."""
        settings = {name: to_json_value(getattr(self, name)) for name in _SAVED_PARAMETERS}
        if self.units is not None:
            settings["units"] = {str(name): str(unit) for name, unit in self.units.items()}
            settings["target_unit"] = str(self.target_unit)
        settings["functions"] = [primitive.name for primitive in resolve_primitives(self.functions)]
        save_formula(path, SavedFormula(self.get_model(), self.front_, settings))

    @classmethod
    def load(cls, path: FilePath, functions: Iterable[FunctionSpec] = ()) -> Self:
        """Read a model that `save` wrote. Pass any `functions` of your own that it was given."""
        formula, front, settings = read_formula(path, functions)
        model = cls(
            **{name: settings[name] for name in {*_SAVED_PARAMETERS, "functions"} & {*settings}}
        )
        with report_damage(path):
            model._check_parameters()
        return model._set_model(front, formula)

    def __getstate__(self) -> dict[str, Any]:
        """Like a saved file, a pickle holds no category that `formula_` does not name."""
        state = dict(super().__getstate__())
        if "formula_" in state:
            state["front_"] = FormulaFront(drop_private_members(self.formula_, self.front_))
        return state

    def _set_model(self, front: Front[Formula], model: Formula) -> Self:
        self.target_name_ = model.target
        return super()._set_model(FormulaFront(front), model)

    def _check_parameters(self) -> None:
        check_count(1, max_size=self.max_size, population=self.population)
        check_count(0, generations=self.generations)
        count_workers(self.n_jobs)
        if self.patience is not None:
            check_count(1, patience=self.patience)
        for name, limit in ("max_size", MAX_NODES), ("population", MAX_POPULATION):
            if getattr(self, name) > limit:
                raise ValueError(f"{name} can be at most {limit:,}, not {getattr(self, name):,}.")
        loss_names = get_args(LossName.__value__)
        if self.loss not in loss_names:
            raise ValueError(f"loss= must be one of {', '.join(loss_names)}, not {self.loss!r}.")
        if self.sigma_column is not None and self.loss not in ("auto", "squared"):
            raise ValueError(f"sigma_column= determines the loss, so omit loss={self.loss!r}.")
        if not (self.units is None or isinstance(self.units, Mapping)):
            raise ValueError(f"units= must map column names to units, not {self.units!r:.60}.")
        if (self.units is None) != (self.target_unit is None):
            raise ValueError("Give both units= and target_unit=, or neither.")
        if not (self.seconds is None or (isinstance(self.seconds, Real) and self.seconds >= 0)):
            raise ValueError(f"seconds= must be a number of seconds, not {self.seconds!r}.")

    def _make_config(self, features: Sequence[Feature]) -> SymbolicConfig:
        primitives = resolve_primitives(self.functions)
        texts = [self.guesses] if isinstance(self.guesses, str | Formula) else self.guesses or ()
        grammar = make_grammar(primitives, len(features))
        guesses = [parse_guess(str(text), features, grammar) for text in texts]
        limits = self.population, self.patience, self.seconds, self.n_jobs
        loss = self.loss if self.sigma_column is None else "squared"
        return SymbolicConfig(primitives, self.max_size, loss, guesses, *limits)

    def _report_outliers(self, data: Dataset, outlier_hashes: NDArray[np.uint64]) -> None:
        self.outliers_ = data.source_indices[np.isin(data.row_hashes, outlier_hashes)]
        if len(self.outliers_):
            message = (
                f"The formula ignores {len(self.outliers_):,} of {len(data):,} rows, which lie "
                "far from a pattern that the rest follow. To fit them too, use loss='squared'."
            )
            warnings.warn(message, OutlierWarning, stacklevel=4)
