"""Turn the arguments that several public functions share into a `Model` and a `Dataset`."""

from typing import Any

from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.exposure import find_exposure
from evolvent.datasets.inference.frames import as_table, get_column_names

from ..model import Model


def unwrap_pipeline(model: Any, X: Any) -> tuple[Any, Any]:
    """Return the last step of a ``Pipeline`` and its input for `X`, or else both as given."""
    while hasattr(model, "steps"):
        if len(model) > 1:
            X = model[:-1].transform(X)
        model = model[-1]
    return model, X


def get_fitted_model(model: Any) -> Model:
    """Return `model` itself or that of a fitted estimator, or raise `TypeError`."""
    if isinstance(model, Model):
        return model
    if not hasattr(model, "get_model"):
        raise TypeError(
            f"model= must be a model or estimator of Evolvent's, not a {type(model).__name__}."
        )
    fitted: Model = model.get_model()
    return fitted


def make_refit_dataset(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    time: Any = None,
    exposure: Any = None,
) -> Dataset:
    """Return the dataset on whose subsets `estimator` is refitted.

    If it is fitted, its classes come first, and each column that it reads stays a feature.
    """
    table = as_table(X)
    keep = {estimator.keep} if isinstance(estimator.keep, str) else set(estimator.keep or ())
    fitted = estimator.get_model() if hasattr(estimator, "front_") else None
    if fitted is not None:
        keep.update(set(fitted.inputs).intersection(get_column_names(table)))
    if fitted is not None and not fitted.is_survival:
        exposure = find_exposure(table, fitted.exposure, exposure)
    data: Dataset = estimator.make_dataset(
        table,
        y,
        sample_weight,
        exposure=exposure,
        keep=keep,
        groups=groups,
        time=time,
        known_classes=() if fitted is None else fitted.classes,
    )
    return data
