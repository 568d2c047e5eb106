import pytest

from evolvent.cli.app import app
from evolvent.cli.flags import rewrite_as_flags, set_active_command


@pytest.mark.parametrize(
    ("command", "message", "expected"),
    [
        ("learn", "Pass header=False.", "Pass --no-header."),
        ("learn", "dayfirst=True or dayfirst=False", "--dayfirst or --monthfirst"),
        ("learn", "Use numbers=['a b'] or drop=.", "Use --number 'a b' or --drop."),
        (
            "learn",
            "`max_rules=` can't be -1 or n_jobs=0",
            "--max-rules can't be -1 or --jobs 0",
        ),
        ("learn", "The cell 'seed=1' in runs/seed=1.csv", "The cell 'seed=1' in runs/seed=1.csv"),
        ("predict", "decimal='.' but no max_rules=", "--decimal '.' but no max_rules="),
        ("learn", "Rules(encoding=Fields(2), target=#09)", "Rules(encoding=Fields(2), target=#09)"),
        ("blocks evolve", "Pass seed=.", "Pass --seed."),
    ],
)
def test_keyword_arguments_rewritten_as_flags(command, message, expected):
    set_active_command(app, command.split())
    assert rewrite_as_flags(message) == expected
