"""What the repeated rows of a data set imply for the rule list search."""

import numpy as np
import pandas as pd

from evolvent.datasets.dataset import Dataset


def estimate_determinism(data: Dataset) -> float:
    """Return the confidence, from 0 to 1, that the class in `data` is a function of the features.

    Label noise shows as a *conflict*: a row whose class is not the majority class of the rows with
    the same features. The rate of conflicts among repeated rows predicts the number of noisy labels
    among the rows that occur once. The result falls with both counts, so it is near 1 only if
    most rows of every class repeat, and the repeats agree.
    """
    if data.weight_type != "frequency" and len(data.unique_rows.indices) == len(data):
        return 0.0
    data = data.drop_duplicates()
    counts = data.weights if data.weight_type == "frequency" else None
    unique_codes, unique_hashes = pd.factorize(data.row_hashes)
    # These three have an entry for each unique pair of features and class.
    row_indices = np.empty(len(unique_hashes), np.intp)
    row_indices[unique_codes] = np.arange(len(data))
    unique_counts = np.bincount(unique_codes, counts).astype(np.float64)
    labels = data.labels[row_indices]

    feature_codes, feature_hashes = pd.factorize(data.feature_hashes[row_indices])
    majority_counts = np.zeros(len(feature_hashes))
    np.maximum.at(majority_counts, feature_codes, unique_counts)
    conflict_count = unique_counts.sum() - majority_counts.sum()
    singleton_counts = np.bincount(labels, unique_counts < 2)
    repeat_counts = np.bincount(labels, np.maximum(unique_counts - 1, 0))
    noise_rates = (conflict_count + 1) / (repeat_counts + 2)  # Laplace's rule of succession.
    noisy_label_count = conflict_count + singleton_counts @ noise_rates
    return float(1 / (1 + conflict_count) / (1 + noisy_label_count))
