"""`evolvent learn`: from a table to rules, and an honest estimate of how good they are."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from .. import options
from ..paths import check_outputs


def _make_option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text)


def _make_fraction_option(text: str) -> Any:
    return Option(metavar="X", min=0, max=1, help=text)


@options.add_table_options(for_training=True)
def learn(
    data: options.Data,
    target: Annotated[str, _make_option("COLUMN", "The column to predict.")],
    model: Annotated[Path | None, _make_option("FILE", "Save the model as JSON.")] = None,
    report: Annotated[Path | None, _make_option("FILE", "Write an HTML report.")] = None,
    scorecard: Annotated[
        bool, Option("--scorecard", help="Learn rules whose points add up, as in regression.")
    ] = False,
    loss: Annotated[
        str | None,
        _make_option("NAME", "A regression's: auto, squared_error, poisson or gamma."),
    ] = None,
    exposure: Annotated[
        str | None, _make_option("COLUMN", "The target is a count over this, such as years.")
    ] = None,
    duration: Annotated[
        str | None, _make_option("COLUMN", "The time until the target's event, or until censoring.")
    ] = None,
    positive: Annotated[
        str | None, _make_option("VALUE", "The class, or event, whose risk matters.")
    ] = None,
    group: Annotated[str | None, _make_option("COLUMN", "Test on unseen values of this.")] = None,
    time: Annotated[str | None, _make_option("COLUMN", "Test on the latest rows by this.")] = None,
    no_time: Annotated[
        bool, Option("--no-time", help="Use random folds even if a rule tests a date.")
    ] = False,
    test: Annotated[str | None, _make_option("FILE", "Test on this table, not on folds.")] = None,
    by: Annotated[str | None, _make_option("COLUMN", "Also test each value of this.")] = None,
    folds: Annotated[int, _make_option("N", "Of cross-validation. 0 skips it.")] = 5,
    weight: Annotated[str | None, _make_option("COLUMN", "Each row's relative weight.")] = None,
    count: Annotated[str | None, _make_option("COLUMN", "The observations in each row.")] = None,
    balanced: Annotated[
        bool, Option("--balanced", help="Predict as if the classes were equally common.")
    ] = False,
    cost_ratio: Annotated[
        float | None, _make_option("X", "A false negative costs X false positives.")
    ] = None,
    min_recall: Annotated[
        float | None, _make_fraction_option("Set the threshold for this recall.")
    ] = None,
    min_precision: Annotated[
        float | None, _make_fraction_option("Set it for this precision.")
    ] = None,
    simplicity: Annotated[float, _make_option("X", "Higher gives fewer conditions.")] = 1.0,
    max_rules: Annotated[
        int | None, _make_option("N", "Limit the rules before the default.")
    ] = None,
    max_conditions: Annotated[
        int | None, _make_option("N", "Limit the conditions in total.")
    ] = None,
    min_rows: Annotated[int | None, _make_option("N", "The minimum rows for a rule.")] = None,
    monotonic_cst: Annotated[
        list[str] | None,
        _make_option(
            "COLUMN=up|down", "Fix its effect in a scorecard. Can be repeated.", "--monotonic"
        ),
    ] = None,
    special_values: Annotated[
        list[str] | None,
        _make_option(
            "[COLUMN=]N,N", "Codes that a scorecard treats as categories. Can be repeated."
        ),
    ] = None,
    required_columns: Annotated[
        list[str] | None,
        _make_option("COLUMN", "A scorecard must read it. Can be repeated.", "--require"),
    ] = None,
    no_interactions: Annotated[
        bool, Option("--no-interactions", help="Each rule of a scorecard reads one column.")
    ] = False,
    no_linear_terms: Annotated[
        bool, Option("--no-linear-terms", help="A scorecard has bins, and no PER rules.")
    ] = False,
    base_score: Annotated[
        float | None, _make_option("X", "Scale a scorecard to this score (600) at --base-odds.")
    ] = None,
    base_odds: Annotated[
        float | None, _make_option("X", "The odds against the positive class there (50).")
    ] = None,
    pdo: Annotated[float | None, _make_option("X", "The points that double the odds (20).")] = None,
    effort: Annotated[float, _make_option("X", "2 searches twice as long.")] = 1.0,
    start: Annotated[
        Path | None, _make_option("RULES", "Evolve from this list or scorecard.")
    ] = None,
    refit_points: Annotated[
        bool, Option("--refit-points", help="Keep the conditions of --start, and fit its points.")
    ] = False,
    textbook: Annotated[
        bool, Option("--textbook", help="Run GABIL as published, with nothing added.")
    ] = False,
    sample_rows: options.SampleRows = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    checkpoint: options.Checkpoint = None,
    as_json: options.Json = False,
    keep: Annotated[
        list[str] | None, _make_option("COLUMN", "Use it though it is set aside. Can be repeated.")
    ] = None,
    *,
    reading: options.ReadOptions,
) -> None:
    """Learn a list of rules, or a scorecard, from a table.

    A regression target gives a scorecard. If numbers are taken for the wrong kind of target,
    name it in --category or --number.
    """
    if jobs == 0:
        raise ValueError("--jobs must be at least 1, or -1 for all cores.")
    if no_time and time is not None:
        raise ValueError("Choose one of --time and --no-time.")
    decision_options = {
        "balanced": balanced or None,
        "cost_ratio": cost_ratio,
        "min_recall": min_recall,
        "min_precision": min_precision,
    }
    decision = {name: value for name, value in decision_options.items() if value is not None}
    if len(decision) > 1:
        raise ValueError(f"Choose one of {' and '.join(f'{name}=' for name in decision)}.")
    if not 0 < decision.get("cost_ratio", 1) < float("inf"):
        raise ValueError(f"--cost-ratio must be a number above 0, not {cost_ratio}.")
    if refit_points and start is None:
        raise ValueError("--refit-points needs the scorecard to refit, in --start.")
    outputs = {"--model": model, "--report": report, "--checkpoint": checkpoint}
    check_outputs(outputs, [data, start, test])

    from evolvent.datasets.reader.names import require_name
    from evolvent.estimators.evaluation.cross_validation import check_fold_count

    from ..estimators import ScorecardOptions, make_estimator
    from ..inputs import Roles
    from ..learning import learn_and_report, score_folds
    from ..scoring import ScoredTable
    from ..tables import open_table
    from ..task import make_task, retain_role_columns
    from ..training_table import TrainingTable

    if folds:
        check_fold_count(folds)
    roles = Roles(weight, count, group, time, exposure, duration)
    if duration is not None and loss is not None:
        raise ValueError("--loss is for a regression, and --duration for a survival analysis.")
    is_regression = (loss, exposure, duration) != (None, None, None)
    target_type: Any = "regression" if is_regression else None
    reading = retain_role_columns(reading, roles)
    scorecard_options = ScorecardOptions(
        monotonic=monotonic_cst,
        special_values=special_values,
        require=required_columns,
        no_interactions=no_interactions,
        no_linear_terms=no_linear_terms,
        refit_points=refit_points,
        base_score=base_score,
        base_odds=base_odds,
        pdo=pdo,
    )

    def run_test() -> Any:
        if test is None and not folds:
            return None
        if test is None:
            return score_folds(estimator, task.data, folds, seed, not no_time, by, rows.holdout)
        test_reading = options.select_file_options(reading)
        target_name = task.data.target_name
        with open_table(test, sample_rows) as test_file:
            test_rows = ScoredTable(estimator.rules_, test_file, target_name, roles, test_reading)
        return test_rows.compute_scores(by, positive)

    with open_table(data, sample_rows) as file:
        rows = TrainingTable(file, target, roles, reading, seed)
        task = make_task(
            rows.table,
            data,
            roles,
            keep or [],
            reading,
            positive,
            target_type,
            rows.sampling_weights,
        )
        estimator = make_estimator(
            task,
            scorecard,
            textbook,
            start,
            decision,
            scorecard_options,
            loss or "auto",
            effort=effort,
            simplicity=simplicity,
            max_rules=max_rules,
            max_conditions=max_conditions,
            min_rows=min_rows,
            n_jobs=jobs,
            checkpoint=checkpoint,
            random_state=seed,
        )
        if by is not None:  # A misspelled name must not cost a search.
            require_name(by, [*task.data.schema.columns, *task.data.dropped_columns], "by")
        recount = None
        if rows.sampling_weights is not None:
            needs_holdout = test is None and folds > 0
            estimator, sample = rows.adapt_to_sample(estimator, task.data, needs_holdout)
            task = task._replace(data=sample)
            recount = partial(rows.recount_rules, estimator, sample)
        learn_and_report(
            estimator, task.data, weight or count, recount, run_test, model, report, as_json
        )
