"""The warnings with which `fit` reports how it read a table."""


class SetAsideWarning(UserWarning):
    """A column was excluded from the features, because it identifies rows or groups."""


class ConversionWarning(UserWarning):
    """A text column was converted to another type, or some of its values were merged or missing."""


class WeightWarning(UserWarning):
    """Weights that look like counts were treated as relative, which is the default."""
