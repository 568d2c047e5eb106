"""The warnings and errors of fitting and evaluating."""


class OutlierWarning(UserWarning):
    """A few rows were left out of a fit as outliers. The estimator's ``outliers_`` lists them."""


class TooFewRowsError(ValueError):
    """A table is too small for a reliable part of it to be held out."""
