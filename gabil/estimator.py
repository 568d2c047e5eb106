"""What the estimators of rule lists and scorecards share: fitting, explaining, and files."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, is_classifier

from evolvent.datasets.dataset import Dataset
from evolvent.estimators.base import Estimator
from evolvent.estimators.documents import FilePath, report_damage, to_json_value
from evolvent.estimators.front import Front
from evolvent.estimators.training_record import attach_histograms, make_provenance
from evolvent.ga.genomes import Floats

from .decisions import compute_class_weights, find_threshold_weights, get_required_metric
from .models import RuleSet, Scorecard
from .parsing import parse_rules
from .search.evolution import FitResult
from .search.fitting import adapt_rules, attach_statistics
from .settings import SearchConfig, make_search_config
from .storage import SavedModel, drop_private_values, load_model, save_model

_UNSAVED_PARAMETERS = frozenset(["initial_rules", "ga_options", "n_jobs", "checkpoint", "progress"])
"""These say how a search ran, and not what model it was to find."""
_LIST_PARAMETERS = frozenset(["keep", "required_columns"])


class RuleEstimator(Estimator[Any]):
    """An estimator that evolves GABIL's rule sets. A subclass implements `_search`."""

    _model_attribute = "rules_"
    _model_type: ClassVar[type[RuleSet | Scorecard]]
    size_parameter = "max_conditions"

    initial_rules: Any
    evolve: bool
    ga_options: dict[str, Any] | None
    n_jobs: int | None

    @classmethod
    def from_rules(
        cls, rules: str | RuleSet | Scorecard, X: Any = None, y: Any = None, **fit_options: Any
    ) -> Self:
        """Return a fitted estimator of `rules` as they are. Given `X` and `y`, count their rows.

        The rules stay as they are in a clone, and through any later `fit`. `fit_options`, such as
        ``sample_weight``, go to `fit`.
        """
        estimator = cls(initial_rules=rules, evolve=False)
        if X is not None:
            estimator.fit(X, y, **fit_options)
            estimator.initial_rules = estimator.rules_
            return estimator
        model = estimator._check_model_type(parse_rules(rules) if isinstance(rules, str) else rules)
        return estimator._set_classes(np.array(model.classes))._set_model(Front([model]), model)

    @property
    def is_learning(self) -> bool:
        return self.evolve

    def fit_dataset(self, data: Dataset) -> Self:
        config = make_search_config(vars(self), data)
        initial_model = None
        if self.initial_rules is not None:
            initial_model = adapt_rules(self.initial_rules, data, strict=not self.evolve)
            self._check_model_type(initial_model)
        data = self._assign_loss(data, initial_model)
        if self.evolve:
            options = self._get_search_options(data) | (self.ga_options or {})
            fit = self._learn(data, config, initial_model, options)
        elif initial_model is None:
            raise ValueError("evolve=False keeps the rules of initial_rules=, so give some.")
        else:
            fit = self._adopt_rules(data, config, initial_model)
        front = self._record_training(fit.front, data)
        self.hypothesis_ = fit.hypothesis
        return self._set_classes(data.classes)._finish_fit(front, front[-1], fit.result)

    @property
    def feature_importances_(self) -> Floats:
        """The importance of each column, of shape (n_features,), which sums to 1 or is all 0.

        For a list it is the decrease in entropy, and for a scorecard the spread of the points.
        """
        model = self.get_model()
        importances = model.compute_importances()
        return np.array([importances.get(name, 0.0) for name in model.schema.columns])

    def _html_repr(self) -> str:
        """Show a fitted estimator's rules in a notebook, below scikit-learn's diagram."""
        html: str = super()._html_repr()
        return html + self.rules_._repr_html_() if "rules_" in vars(self) else html

    def explain(self, X: Any) -> pd.DataFrame:
        """Return the prediction for each row of `X`, and the rules that it comes from."""
        explanation: pd.DataFrame = self._get_model_for(X).explain(X)
        return explanation

    def set_front(self, models: Iterable[Any]) -> Self:
        """Replace ``front_`` by `models`, in order of size, and ``rules_`` by the last."""
        front = Front(models)
        return self._set_model(front, front[-1])

    def save(self, path: FilePath) -> None:
        """Write the model to `path` as JSON, atomically."""
        model = self.get_model()
        classes = getattr(self, "classes_", np.empty(0))
        save_model(path, SavedModel(model, self.front_, classes, self._serialize_parameters()))

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Return the estimator that is saved at `path`. This runs no code from the file."""
        saved = load_model(path)
        estimator = cls()
        model = estimator._check_model_type(saved.rules)
        with report_damage(path):
            estimator._restore_parameters(saved.settings)
        if not estimator.evolve or model.schema.is_partial:
            estimator.set_params(initial_rules=model, evolve=False)
        front = saved.front or Front([model])
        return estimator._set_classes(saved.classes)._set_model(front, model)

    def __getstate__(self) -> dict[str, Any]:
        """Like a saved file, a pickle holds no training value that its models do not need."""
        state = dict(super().__getstate__())
        if "rules_" in state:
            front = Front(drop_private_values(self.front_))
            model = replace(self.rules_, schema=front[-1].schema)
            state |= {"front_": front, "rules_": model, "hypothesis_": None}
        return state

    def _record_training(self, models: Sequence[Any], data: Dataset) -> Front[Any]:
        """Return `models` with histograms and provenance, and with no private training value."""
        models = drop_private_values(models)
        edges: dict[str, set[float]] = {}
        special_values: dict[str, tuple[float, ...]] = {}
        for model in models:
            special_values |= model.special_values
            for name in model.columns:
                edges.setdefault(name, set()).update(model.list_edges(name))
        schema = attach_histograms(
            models[0].schema, data, models[0].positive, edges, special_values
        )
        provenance = make_provenance(data, self._serialize_parameters())
        return Front(replace(model, schema=schema, provenance=provenance) for model in models)

    def _assign_loss(self, data: Dataset, initial_model: Any) -> Dataset:
        """Return `data` with any regression loss that the parameters or `initial_model` require."""
        return data

    def _adopt_rules(self, data: Dataset, config: SearchConfig, model: Any) -> FitResult:
        """Return the given `model` with its statistics on `data`, where nothing is evolved."""
        return FitResult([attach_statistics(model, data, config.positive)])

    def _learn(
        self, data: Dataset, config: SearchConfig, initial_model: Any, options: dict[str, Any]
    ) -> FitResult:
        """Return the front. The search counts duplicates once, and the statistics all."""
        thread_count = 1 if self.n_jobs is None else effective_n_jobs(self.n_jobs)
        fit = self._search(data.drop_duplicates(), config, initial_model, thread_count, options)
        if data.duplicates is None:
            return fit
        return fit._replace(front=[attach_statistics(m, data, config.positive) for m in fit.front])

    def _search(
        self,
        data: Dataset,
        config: SearchConfig,
        initial_model: Any,
        thread_count: int,
        options: dict[str, Any],
    ) -> FitResult:
        raise NotImplementedError

    def _check_model_type(self, model: Any) -> Any:
        """Return `model`, or raise `ValueError` if it is for another kind of estimator."""
        is_same_task = bool(model.classes) == is_classifier(self)
        is_same_task &= model.is_survival == self.is_survival
        if not (isinstance(model, self._model_type) and is_same_task):
            expected = "ScorecardClassifier" if model.classes else "ScorecardRegressor"
            expected = "ScorecardSurvivalAnalysis" if model.is_survival else expected
            expected = "GabilClassifier" if isinstance(model, RuleSet) else expected
            raise ValueError(f"These rules are for a {expected}, not a {type(self).__name__}.")
        return model

    def _set_classes(self, classes: NDArray[Any]) -> Self:
        if is_classifier(self):
            self.classes_ = classes
        return self

    def _serialize_parameters(self) -> dict[str, Any]:
        return {
            name: to_json_value(value)
            for name, value in self.get_params(deep=False).items()
            if name not in _UNSAVED_PARAMETERS
        }

    def _restore_parameters(self, saved: dict[str, Any]) -> None:
        for name in saved.keys() & self.get_params(deep=False).keys() - _UNSAVED_PARAMETERS:
            value = saved[name]  # A dict is stored as pairs, since its keys need not be text.
            is_dict = isinstance(value, list) and all(isinstance(pair, list) for pair in value)
            setattr(self, name, dict(value) if is_dict and name not in _LIST_PARAMETERS else value)


class RuleClassifier(ClassifierMixin, RuleEstimator):  # type: ignore[misc]
    """A `RuleEstimator` that learns class probabilities, and then a decision threshold."""

    class_weight: dict[Any, float] | str | None

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of each row of `X`, of shape (n_samples,)."""
        return np.asarray(self._get_model_for(X).predict(X, self.classes_))

    def predict_proba(self, X: Any) -> Floats:
        """Return class probabilities, times any `class_weight`, of shape (n_samples, n_classes)."""
        return np.asarray(self._get_model_for(X).predict_proba(X))

    def _learn(
        self, data: Dataset, config: SearchConfig, initial_model: Any, options: dict[str, Any]
    ) -> FitResult:
        get_required_metric(vars(self), len(data.classes))  # An invalid one must not cost a search.
        return self._set_thresholds(super()._learn(data, config, initial_model, options), data)

    def _set_thresholds(self, fit: FitResult, data: Dataset) -> FitResult:
        """Return `fit` with the decision threshold that the parameters ask of each model."""
        required_metric = get_required_metric(vars(self), len(data.classes))
        weights = compute_class_weights(self.class_weight, data)
        front = []
        for model in fit.front:
            if required_metric and model.positive is not None:
                y_score = model.compute_probabilities(data.columns, len(data))[:, model.positive]
                weights = find_threshold_weights(y_score, data, model.positive, **required_metric)
            model = model.apply_class_weights(weights)
            front.append(replace(model, is_threshold_tuned=bool(required_metric)))
        return fit._replace(front=front)
