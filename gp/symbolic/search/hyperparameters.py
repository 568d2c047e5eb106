"""The regressor's tuned constants. `benchmarks/formulas.py` measures the effect of a change."""

from typing import NamedTuple


class Hyperparameters(NamedTuple):
    """The constants that were set by benchmarking, other than the weights in `patterns.py`.

    An error is a mean squared error as a fraction of the target's variance.
    """

    # The description length of each kind of node, in nats.
    sum_length: float = 0.3
    product_length: float = 2.5
    """For a product, a quotient or a square."""
    function_length: float = 4.0
    constant_length: float = 1.9
    """For a constant without its digits, which are not known during the search."""
    digit_length: float = 1.1
    parentheses_length: float = 2.0
    max_sample_size: int = 4000
    """A larger sample does not justify a longer formula, which must stay readable."""

    # Penalties that are added to the log error, whatever the sample size.
    trigonometric_penalty: float = 0.15
    """For each trigonometric or hyperbolic function."""
    nesting_penalty: float = 0.02
    """For each function, power or quotient inside another."""
    growth_penalty: float = 0.025
    """For each `exp`, and for each doubling of an exponent beyond 1."""
    instability_penalty: float = 0.15
    """For each sign of instability on synthetic inputs: an extreme value, NaN, or a pole."""
    pole_threshold: float = 0.005
    """A divisor has a pole if it falls to this fraction of its mean."""
    full_penalty_error: float = 0.01
    """The four penalties above are discounted for a formula with a smaller error."""
    max_discounted_constants: int = 5
    """The discount shrinks with more constants than this, and vanishes at twice as many."""
    error_per_node: float = 0.0005
    """Each node beyond `readable_size` must decrease the error by this much, in absolute terms."""
    readable_size: int = 12
    readability_errors: tuple[float, float] = 0.002, 0.02
    """That penalty phases in between these errors, since an accurate law may be long."""
    min_hinge_rows: int = 5
    """Each argument of a `min` or `max` must be selected on this many of the first 256 rows."""

    dimensional_constant_length: float = 5.0
    """With units, the further nats for each constant that has a dimension."""
    dimensionless_group_rate: float = 0.5
    """With units, the fraction of restarts that search over dimensionless groups."""

    # Evolution.
    max_search_rows: int = 4096
    offspring_per_parent: int = 4
    root_insertion_rate: float = 0.25
    """The fraction of insertions that add a term or a factor to the entire formula."""
    donor_rate: float = 0.4
    """The fraction of new subtrees that are copied from the population, as in crossover."""
    max_donor_size: int = 12
    max_uniform_features: int = 10
    """With more features, new variables favor those that correlate with the residuals."""
    min_gain: float = 0.007
    """A smaller decrease in the log error does not count as progress."""
    full_patience_excess: int = 14
    """The `patience` shrinks if a formula with fewer excess nodes leaves nothing but noise."""
    min_patience_fraction: float = 0.1
    """The fraction of `patience` that remains with no excess nodes."""
    exact_fit_patience: int = 10
    """Replaces `patience` in the search for a shorter exact fit."""

    # Optimizing the constants of each offspring.
    batch_size: int = 128
    """The number of rows in the first pass."""
    noisy_batch_size: int = 384
    """Replaces `batch_size` if the preliminary fit's error exceeds `close_fit_error`."""
    max_optimizer_steps: int = 7
    first_pass_tolerance: float = 0.02
    """The first pass stops when a step's predicted relative gain is smaller than this."""
    second_pass_tolerance: float = 0.001
    second_pass_fraction: float = 0.05
    """The fraction of offspring that is optimized again, on all the rows."""
    min_gain_ratio: float = 0.5
    """A term or constant is kept if its gain is this fraction of its penalty. It may yet grow."""

    # Restarts.
    restart_count: int = 4
    """The number of restarts in one round, or half of it below `near_exact_error`."""
    restart_interval: int = 12
    """In generations. It is three times as long if the residuals look like noise."""
    restart_generations: int = 24
    restart_patience: int = 8
    restart_size_range: tuple[int, int] = 8, 22
    """The range of a restart's size limit, to which four nodes per variable are added."""
    min_neighbor_correlation: float = 0.15
    """Residuals are not noise if the signs of nearest neighbors have this correlation."""
    near_exact_error: float = 1e-5
    """Below this error, a restart uses only `batch_size` rows, and the output is not clipped."""
    symmetry_tolerance: float = 0.1
    """The maximum deviation of the log-log derivatives from those of a symmetry."""
    power_law_rate: float = 0.6
    """On a wide range, the fraction of restarts that divide the target by a power law."""
    exponent_jitter: float = 0.3
    """The maximum standard deviation of the noise added to its exponents before rounding."""
    target_exponents: tuple[float, ...] = 1.0, 1.0, 1.0, -1.0, -1.0, 0.0, 0.0, 2.0, -2.0, 0.5
    """A restart fits the target raised to one of these exponents. 0 means the logarithm."""
    function_group_probabilities: tuple[float, ...] = 0.5, 0.25, 0.15
    """The probability that a restart has each of `restarts.FUNCTION_GROUPS`."""

    # The noise model.
    noise_model_length: float = 2.0
    """The nats that noise other than additive must save."""
    crossover_length: float = 3.0
    """The further nats for a mixture of additive and proportional noise."""
    min_search_noise_gain: float = 0.5
    """The nats per row for the main search to start with such noise. An early fit is inaccurate."""
    noise_gain_per_squared_error: float = 20.0
    """To adopt it after the main search, the nats per row must be this times the error squared."""
    wide_range_ratio: float = 10.0
    """A range is wide if the top and bottom deciles of the noise scales have this ratio."""
    relative_preliminary_generations: int = 10
    max_magnitude_ratio: float = 4.0
    """A row's weight assumes a magnitude of at least its target's, divided by this."""
    max_noise_change: float = 0.4
    """A second stage runs if the log noise scales change by this standard deviation."""
    second_stage_generations: int = 40

    # Outliers.
    preliminary_generations: tuple[int, ...] = 5, 20, 30, 30
    """The generations of each preliminary fit. One fit is usually enough."""
    preliminary_population: int = 30
    max_residual_ratio: float = 3.0
    """A row's loss in the search is capped at that of this many times the RMS residual."""
    outlier_residual_ratio: float = 5.0
    """An outlier's absolute residual exceeds this multiple of their 80th percentile."""
    outlier_target_ratio: float = 0.2
    """It also exceeds this multiple of the same percentile of the target's deviations."""
    min_outlier_loss_fraction: float = 0.7
    """The outliers together must account for this fraction of the squared error."""
    max_inlier_error: float = 0.2
    """No row is an outlier unless the error on the remaining rows is below this."""

    # Post-processing.
    max_refit_rows: int = 20_000
    max_heavy_tail_factor: float = 1.3
    """Residuals with heavy tails divide the effective sample size by up to this."""
    rewrite_count: int = 3
    """Alternative algebraic forms are tried for this many of the best formulas."""
    snap_tolerance: float = 4.0
    """The loss, in nats, that is accepted to remove a constant or make it a multiple of 0.5."""
    ridge_alphas: tuple[float, ...] = 1.0, 4.0, 16.0, 64.0
    """The L2 penalties to try, as scikit-learn's `alpha` on standardized features."""
    ridge_base_length: float = 5.0
    """The nats for the ridge model's intercept, L2 penalty and number of terms."""
    ridge_term_length: float = 0.5
    """The nats per term beyond the marginal likelihood, so that useless terms are omitted."""
    close_fit_error: float = 0.05
    """A formula with a smaller error may be the true function, observed with noise."""
    max_close_fit_constants: int = 3
    """A close fit with at most this many fitted constants may extrapolate: it is not clipped."""
    jitter: float = 0.15
    """A synthetic input's distance from a real row, as a fraction of that between two rows."""
    extrapolation_rate: float = 0.1
    """The fraction of synthetic values that lie outside the observed range instead."""
    extrapolation_margin: float = 0.5
    """How far inputs and predictions may exceed the observed range, relative to its extent."""


HYPERPARAMETERS = Hyperparameters()
