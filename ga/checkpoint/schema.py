"""The checkpoint format: every name that is stored, mapped to the name that the code uses.

A stored name is permanent, since released files contain it. In each table it comes first. To rename
a class, field or model array, change the code's side of its entry and nothing else. The tests fail
if an entry names something that does not exist, or if an operator or space has none. The built-in
mating functions declare their stored names themselves, with `set_checkpoint_name`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec

FORMAT = "evolvent checkpoint"
VERSION = 2

_Count = Annotated[int, msgspec.Meta(ge=0)]


class Header(msgspec.Struct, kw_only=True):
    """The JSON header. Each field's `name` is its stored key.

    `settings` and `initial_conditions` map an option's name to its description. `explicit_options`
    lists the settings that were not defaults. `revision` is that of the space.
    """

    format: str = msgspec.field(name="format")
    version: int = msgspec.field(name="version")
    settings: dict[str, str] = msgspec.field(name="settings")
    explicit_options: list[str] = msgspec.field(name="given")
    initial_conditions: dict[str, str] = msgspec.field(name="start")
    revision: _Count = msgspec.field(name="revision")
    chain: Any = msgspec.field(name="chain")
    stage: _Count = msgspec.field(name="stage")
    notes: Any = msgspec.field(name="notes")
    seed: _Count = msgspec.field(name="entropy")

    def to_document(self) -> dict[str, Any]:
        """Return the fields by stored key."""
        fields = msgspec.structs.fields(self)
        return {info.encode_name: getattr(self, info.name) for info in fields}


VERSION_1_UPGRADE = {"version": 2, "revision": 0, "given": []}
"""The header keys that turn a file of version 1 into one of version 2."""


class ArrayKey:
    """The stored names of the arrays, other than `POPULATION_COLUMNS`. Some are format strings."""

    HEADER = "header"
    GROUP_SIZES = "sizes"
    EVALUATION_COUNTS = "evaluations"
    WORST_SCORES = "worst"
    HISTORY = "history"
    NADIR = "nadir"
    CACHE_KEYS = "cache_keys"
    CACHE_VALUES = "cache_values"
    OFFSETS = "{column}_offsets"
    SURVIVAL_SCORES = "ranks_{island}"
    MODEL_ARRAY = "memory_{island}_{name}"


POPULATION_COLUMNS = {
    "genomes": "genomes",
    "scores": "scores",
    "ages": "ages",
    "cases": "cases",
    "learned": "learned",
    "objectives": "objectives",
    "violations": "violations",
}
"""Stored array name -> attribute of `Population`."""

BASIC_HISTORY_COLUMNS = (
    "generation",
    "evaluations",
    "best_ever",
    "best",
    "mean",
    "worst",
    "std",
    "diversity",
)
"""The attribute of `GenerationStatistics` in each column of the history array, by position."""

HISTORY_COLUMNS = (*BASIC_HISTORY_COLUMNS, "violation", "front", "hypervolume")
"""The same, for a search with constraints or several objectives."""

MODEL_ARRAYS = {
    # CMA
    "mean": "mean",
    "sigma": "sigma",
    "covariance": "covariance",
    "axes": "axes",
    "scales": "scales",
    "p_sigma": "p_sigma",
    "p_c": "p_c",
    "updates": "updates",
    "flat": "flat",
    "overtaken": "overtaken",
    "restarts": "restarts",
    "gains": "gains",
    "spent": "spent",
    "idle": "idle",
    "last_step": "last_step",
    "probe_advantage": "probe_advantage",
    # LinkageTree
    "phase": "phase",
    "levels": "levels",
    "tries": "tries",
    "misses": "misses",
    "genes": "genes",
    "groups": "groups",
    "gained": "gained",
    # Annealing
    "schedule": "schedule",
    "losses": "losses",
    "credit": "credit",
    "changes": "changes",
    "deferred": "deferred",
    # Surrogate
    "kernel": "kernel",
}
"""Stored name -> key in a search model's state. A user's model is stored under its own keys."""

ALGORITHM_SETTINGS = {
    "space": "space",
    "scale": "scale",
    "select": "select",
    "mate": "mate",
    "crossover": "crossover",
    "crossover_rate": "crossover_rate",
    "mutate": "mutate",
    "repair": "repair",
    "learning": "learning",
    "offspring": "offspring",
    "survive": "survive",
    "elite": "elite",
    "noisy": "noisy",
    "model": "model",
}
"""Key in `Header.settings`, which is the option's name -> attribute of `Algorithm`."""

ABSENT_SETTINGS = {"objectives": "1", "constraints": "False", "model": "None"}
"""The descriptions to assume for settings that did not exist when a file was written."""


@dataclass(frozen=True)
class StoredType:
    """How a built-in dataclass appears in a description such as ``Tournament(size=2, p=1)``.

    Attributes
    ----------
    name : str
        The stored name of the type.
    keys : str
        The stored names of its fields, in order, separated by spaces.
    class_name : str, optional
        The name of the class, if it differs from `name`.
    attributes : mapping
        Stored key -> name of the field, for those that differ.
    optional_keys : str
        The keys that were added after a release. A description omits them while they have their
        default, so that its hash still matches older files.
    """

    name: str
    keys: str = ""
    class_name: str | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    optional_keys: str = ""

    @property
    def attribute_by_key(self) -> dict[str, str]:
        """The name of the field for every stored key, in stored order."""
        return {key: self.attributes.get(key, key) for key in self.keys.split()}


STORED_TYPES = (
    # Spaces, and the types inside them
    StoredType("Bits", "length"),
    StoredType("Integers", "low high length single log", optional_keys="log"),
    StoredType("Categories", "items length single"),
    StoredType("Reals", "low high length single log"),
    StoredType("Permutations", "items"),
    StoredType("Binary", "numbers bits"),
    StoredType("Gray", "numbers bits"),
    StoredType("Mixed", "genes"),
    StoredType("Trees", "primitives returns max_depth max_size method initial_depth"),
    StoredType("FormulaTrees", "primitives returns max_depth max_size method initial_depth"),
    StoredType(
        "SynthesisTrees", "primitives returns max_depth max_size method initial_depth weights"
    ),
    StoredType("Primitive", "name function takes returns lazy uses_world"),
    StoredType("Variable", "name returns"),
    StoredType("Terminal", "value name returns exact"),
    StoredType("Constants", "low high returns whole"),
    StoredType("ADF", "name takes returns"),
    StoredType("RuleSets", "encoding max_rules"),
    StoredType("TableRuleSets", "encoding max_rules searcher budget"),
    StoredType("Encoding", "fields classes permissions"),
    StoredType("ScorecardEncoding", "fields classes permissions"),
    StoredType("Field", "name kind values cuts other missing"),
    StoredType(
        "ListSearcher",
        "encoding rows fields objective prior initial_lists",
        optional_keys="initial_lists",
    ),
    StoredType("ScorecardSpace", "encoding max_rules searcher budget"),
    StoredType("ScorecardSearcher", "encoding selector y"),
    StoredType("Tours", "spots"),
    # Population structure
    StoredType("Islands", "count topology interval migrants"),
    StoredType("Grid", "rows columns neighbourhood"),
    StoredType("InCells", "survive crossed", "GridSurvival", {"crossed": "has_crossover"}),
    # Scaling, parent selection and mating
    StoredType("Windowing", "generations"),
    StoredType("SigmaScaling", "c"),
    StoredType("Sharing", "radius alpha"),
    StoredType("Parsimony", "places cost"),
    StoredType("Roulette"),
    StoredType("StochasticUniversal"),
    StoredType("Tournament", "size replacement p"),
    StoredType("LinearRanking", "s"),
    StoredType("ExponentialRanking", "ratio"),
    StoredType("Lexicase"),
    StoredType("EpsilonLexicase", "epsilon"),
    StoredType("RestrictedMating", "candidates"),
    # Crossover
    StoredType("Exactly", "share"),
    StoredType("OnePointCrossover"),
    StoredType("TwoPointCrossover"),
    StoredType("NPointCrossover", "points"),
    StoredType("UniformCrossover", "swap"),
    StoredType("DiscreteCrossover", "swap"),
    StoredType("SingleArithmeticCrossover", "alpha"),
    StoredType("SimpleArithmeticCrossover", "alpha"),
    StoredType("WholeArithmeticCrossover", "alpha"),
    StoredType("SimulatedBinaryCrossover", "eta"),
    StoredType("DifferentialCrossover", "whole"),
    StoredType("VotingCrossover", "parents"),
    StoredType("DiagonalCrossover", "parents"),
    StoredType("CenterOfMassCrossover", "parents"),
    StoredType("OrderCrossover"),
    StoredType("PartiallyMappedCrossover"),
    StoredType("CycleCrossover"),
    StoredType("EdgeCrossover"),
    StoredType("MixedCrossover", "whole"),
    StoredType("SubtreeCrossover", "inner"),
    StoredType("AlignedCrossover"),
    StoredType("RulewiseCrossover"),
    StoredType("TermCrossover"),
    StoredType("EdgeAssembly", "cycles"),
    StoredType("CustomCrossover", "function"),
    # Mutation
    StoredType("Chain", "mutations"),
    StoredType("OneOf", "mutations weights rate"),
    StoredType("BitFlip", "rate"),
    StoredType("OneBitFlip", "rate"),
    StoredType("RandomReset", "rate"),
    StoredType("Creep", "rate step"),
    StoredType("Swap", "rate"),
    StoredType("Insert", "rate"),
    StoredType("Inversion", "rate"),
    StoredType("Scramble", "rate"),
    StoredType("UniformMutation", "rate"),
    StoredType("Gaussian", "rate sigma half_life"),
    StoredType("PolynomialMutation", "rate eta"),
    StoredType("MultiscaleMutation", "rate power"),
    StoredType("MixedMutation"),
    StoredType("SubtreeMutation", "rate depth"),
    StoredType("ShrinkMutation", "rate"),
    StoredType("HoistMutation", "rate"),
    StoredType("InsertionMutation", "rate depth"),
    StoredType("DeletionMutation", "rate"),
    StoredType("PointMutation", "rate"),  # Both gp and gabil have one.
    StoredType("Insertion"),
    StoredType("Restarts", "generation"),
    StoredType("AddAlternative", "rate"),
    StoredType("DropCondition", "rate"),
    StoredType("TermMutation"),
    StoredType("Vectorized", "function"),
    StoredType("PerGenome", "function"),
    # Local search
    StoredType("Lamarckian", "search rate"),
    StoredType("Baldwinian", "search rate"),
    StoredType("OwnSeeds", "function", "SeededLocalSearch"),
    StoredType("LocalSearch", "misses", attributes={"misses": "max_failed_moves"}),
    StoredType("TuneConstants", "first_rows"),
    StoredType("TwoOptOrOpt"),
    # Survivor selection
    StoredType("Generational"),
    StoredType("Truncation"),
    StoredType("ReplaceParent", "renew"),
    StoredType("ReplaceOldest"),
    StoredType("ReplaceRandom"),
    StoredType("ReplaceWorst"),
    StoredType("FrontSurvival"),
    # Search models
    StoredType("CMA", "share diagonal", optional_keys="diagonal"),
    StoredType("Annealing", "duration"),
    StoredType("Surrogate", "batch_size"),
    StoredType("LinkageTree"),
)

TYPE_BY_NAME = {stored.name: stored for stored in STORED_TYPES}
TYPE_BY_CLASS_NAME = {stored.class_name or stored.name: stored for stored in STORED_TYPES}


def get_stored_type(dataclass_type: type) -> StoredType:
    """Return the entry for `dataclass_type`. A user's class is stored under its own names."""
    class_name = dataclass_type.__name__
    if is_built_in(dataclass_type) and class_name in TYPE_BY_CLASS_NAME:
        return TYPE_BY_CLASS_NAME[class_name]
    return StoredType(class_name)


def get_stored_name(table: Mapping[str, str], code_name: str) -> str:
    """Return the stored name of `code_name` in `table`, or `code_name` if it has no entry."""
    return next((stored for stored, name in table.items() if name == code_name), code_name)


def is_built_in(definition: object) -> bool:
    """Return whether the class `definition` is part of Evolvent."""
    return str(getattr(definition, "__module__", None)).startswith("evolvent.")
