"""The small tables that ship with the package."""

from importlib.resources import as_file, files

import pandas as pd

from .reader.read import read_table


def play_tennis() -> tuple[pd.DataFrame, pd.Series]:
    """Return Quinlan's fourteen days of weather, and whether tennis was played on each.

    This is the PlayTennis table of Mitchell's *Machine Learning*. Each column's categories are
    in the book's order.

    Examples
    --------
    >>> X, y = play_tennis()
    >>> list(X["Outlook"].cat.categories)
    ['Sunny', 'Overcast', 'Rain']
    >>> int((y == "Yes").sum())
    9
    """
    X, y = _read_sample("play_tennis.csv", "PlayTennis")
    orders = {
        "Outlook": ["Sunny", "Overcast", "Rain"],
        "Temperature": ["Hot", "Mild", "Cool"],
        "Humidity": ["High", "Normal"],
        "Wind": ["Strong", "Weak"],
    }
    columns = {name: X[name].cat.reorder_categories(order) for name, order in orders.items()}
    return X.assign(**columns), y


def loans() -> tuple[pd.DataFrame, pd.Series]:
    """Return 1,000 synthetic loan applications, and whether each was ``repaid`` (yes or no).

    No row describes a real person. The features were sampled at random, and a loan was labelled
    as not repaid when any of these holds::

        missed_payments > 1
        checking is overdrawn AND months > 24
        employment is unemployed AND amount > 5000

    One label in twenty was then flipped. The other columns are irrelevant: ``id`` is unique,
    and ``income`` and ``savings`` have missing values.

    Examples
    --------
    >>> X, y = loans()
    >>> X.shape, y.name
    ((1000, 11), 'repaid')
    """
    return _read_sample("loans.csv", "repaid", "savings")


def _read_sample(file_name: str, target: str, *categories: str) -> tuple[pd.DataFrame, pd.Series]:
    with as_file(files(__package__) / file_name) as path:
        frame = read_table(path, categories=categories)
    return frame.drop(columns=target), frame[target]
