"""The rule list as a scikit-learn classifier."""

from collections.abc import Sequence
from typing import Any, Self

from evolvent import ga
from evolvent.datasets.dataset import Dataset
from evolvent.datasets.inference.weights import WeightType
from evolvent.estimators.documents import FilePath, to_json_value

from .decisions import compute_class_weights
from .estimator import RuleClassifier
from .models import RuleSet
from .search.evolution import FitResult
from .search.lists.learner import learn_list
from .settings import SearchConfig
from .textbook import Textbook


class GabilClassifier(RuleClassifier):
    """Learns a short, ordered list of IF-THEN rules with a genetic algorithm.

    It takes raw tables of numbers, categories, Booleans, dates and missing values, and up to 1,000
    classes. The rules separate high probabilities from low, also where the class does not change.

    Parameters
    ----------
    effort : float
        The search budget. The time taken grows about in proportion.
    simplicity : float
        The multiplier of the complexity penalty. 2 gives shorter rules, and 0.5 longer ones.
    max_rules, max_conditions : int, optional
        Hard limits on the rules before the default, and on their conditions in total.
    min_rows : int, optional
        The minimum number of training rows that a rule may apply to.
    positive : label, optional
        Of two classes, the one whose probability is reported. By default it is True or 1, or else
        the rarer. If it is given, every rule has a higher rate of it than the remaining rows.
    class_weight : dict or "balanced", optional
        Moves the decision threshold. ``{"yes": 5}`` says that a false negative costs five false
        positives. It changes neither the conditions nor their rates.
    min_recall, min_precision : float, optional
        Set the decision threshold to flag the fewest training rows that reach this recall, or the
        most that keep this precision.
    keep : list of str, optional
        Columns to use as features even if they look like identifiers.
    weight_type : {"importance", "frequency"}
        Whether ``sample_weight`` is relative, or counts observations. Under "frequency", every row
        is at least one observation, and none is a duplicate.
    initial_rules : str or RuleSet, optional
        Rules to start the evolution from.
    evolve : bool
        False keeps `initial_rules` as they are, so that `fit` only counts their rows.
    algorithm : Textbook, optional
        Use the published algorithm. `GabilClassifier.textbook` sets this.
    ga_options : dict, optional
        Options of `evolvent.ga.minimize` that replace the learner's own, such as ``islands``.
    n_jobs : int, optional
        The number of threads, or -1 for all cores. It does not change the result.
    checkpoint : path, optional
        Save the evolution to this file as it runs, and resume from it.
    progress : bool
        Show a progress bar, in a terminal or a notebook.
    random_state : int, optional
        The same seed gives the same rules.

    Attributes
    ----------
    rules_ : RuleSet
        Print it, or export it with ``to_sql``, ``to_python``, ``to_html`` or ``to_frame``.
    front_ : Front
        Models of increasing size and decreasing log loss, up to `rules_`. `at_most` picks one.
    classes_ : ndarray
    hypothesis_ : Hypothesis
        The best bit string, before it was pruned into `rules_`. A pickle leaves it out.
    history_ : DataFrame
        A row for each generation.

    Examples
    --------
    >>> from evolvent.datasets import play_tennis
    >>> X, y = play_tennis()
    >>> model = GabilClassifier(random_state=0).fit(X, y)
    >>> model.score(X, y)
    1.0
    """

    _model_type = RuleSet

    def __init__(
        self,
        *,
        effort: float = 1.0,
        simplicity: float = 1.0,
        max_rules: int | None = None,
        max_conditions: int | None = None,
        min_rows: int | None = None,
        positive: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
        keep: Sequence[str] | None = None,
        weight_type: WeightType = "importance",
        initial_rules: str | RuleSet | None = None,
        evolve: bool = True,
        algorithm: Textbook | None = None,
        ga_options: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        checkpoint: FilePath | None = None,
        progress: bool = False,
        random_state: Any = None,
    ) -> None:
        self.effort = effort
        self.simplicity = simplicity
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.min_rows = min_rows
        self.positive = positive
        self.class_weight = class_weight
        self.min_recall = min_recall
        self.min_precision = min_precision
        self.keep = keep
        self.weight_type = weight_type
        self.initial_rules = initial_rules
        self.evolve = evolve
        self.algorithm = algorithm
        self.ga_options = ga_options
        self.n_jobs = n_jobs
        self.checkpoint = checkpoint
        self.progress = progress
        self.random_state = random_state

    @classmethod
    def textbook(cls, **settings: Any) -> Self:
        """Return the published GABIL.

        `settings` are the fields of `Textbook`, the usual parameters, and options of a search such
        as ``select``.
        """
        fields = {name: settings.pop(name) for name in vars(Textbook()) if name in settings}
        option_names = settings.keys() & ga.Options.__optional_keys__ - vars(cls()).keys()
        if options := {name: settings.pop(name) for name in sorted(option_names)}:
            settings["ga_options"] = options | (settings.get("ga_options") or {})
        return cls(algorithm=Textbook(**fields), **settings)

    def _learn(
        self, data: Dataset, config: SearchConfig, initial_model: Any, options: dict[str, Any]
    ) -> FitResult:
        if self.algorithm is None:
            return super()._learn(data, config, initial_model, options)
        if not isinstance(self.algorithm, Textbook):
            raise ValueError(f"algorithm= must be None or Textbook(), not {self.algorithm!r}.")
        for name in "positive", "min_recall", "min_precision":
            if getattr(self, name) is not None:
                raise ValueError(f"Textbook GABIL evolves each rule's class, so leave out {name}=.")
        weights = compute_class_weights(self.class_weight, data)
        return self.algorithm.learn(data, weights, config, initial_model, options)

    def _search(
        self,
        data: Dataset,
        config: SearchConfig,
        initial_model: Any,
        thread_count: int,
        options: dict[str, Any],
    ) -> FitResult:
        return learn_list(data, config, initial_model, thread_count, options)

    def _serialize_parameters(self) -> dict[str, Any]:
        algorithm = self.algorithm and dict(to_json_value(vars(self.algorithm)))
        return super()._serialize_parameters() | {"algorithm": algorithm}

    def _restore_parameters(self, saved: dict[str, Any]) -> None:
        super()._restore_parameters(saved)
        if saved.get("algorithm") is not None:
            self.algorithm = Textbook(**saved["algorithm"])
