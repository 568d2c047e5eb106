import matplotlib
import pytest
from hypothesis import HealthCheck, settings

matplotlib.use("agg")

# Kernels compile on their first call, so no example has a deadline.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

RULE_TESTS = "gabil", "datasets", "estimators", "test_learn", "test_predict"
RULE_PAGES = "README", "analysts.md", "cli.md", "exports.md", "rules.md", "score", "tables.md"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `--dist loadgroup`, give one worker all that compiles the rule learner."""
    for item in items:
        is_rules = any(part in item.nodeid for part in RULE_TESTS + RULE_PAGES)
        item.add_marker(pytest.mark.xdist_group("rules" if is_rules else "others"))
