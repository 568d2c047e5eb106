import numpy as np

from evolvent.datasets.inference.groups import find_group_candidate


def test_measurement_with_common_zero_is_no_group_key():
    rng = np.random.default_rng(0)
    dose = np.where(rng.random(1000) < 0.2, 0.0, rng.integers(1, 200, 1000))
    target = rng.normal(size=1000) + (dose == 0)
    assert find_group_candidate({"dose": dose}, target) is None


def test_group_key_with_one_large_group():
    rng = np.random.default_rng(0)
    patient = np.where(rng.random(1000) < 0.2, 0, rng.integers(1, 200, 1000))
    target = rng.normal(size=1000) + rng.normal(size=200)[patient]
    assert find_group_candidate({"patient": patient.astype(float)}, target).name == "patient"
