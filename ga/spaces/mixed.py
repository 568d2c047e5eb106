"""Genomes of named genes, each with its own search space."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..crossover.differential import PARENT_COUNT, DifferentialCrossover
from ..crossover.mask import draw_random_bits
from ..custom import as_crossover, as_mutation
from ..genomes import Floats, Indices
from ..models.surrogate import get_surrogate_defaults
from ..mutation.discrete import Creep, RandomReset
from ..mutation.one_of import OneOf
from ..operators import Crossover, Mutation
from ..selection.parents import Tournament
from ..selection.survival import ReplaceParent
from ..space import Space
from ..support.fields import set_fields
from .arrays import ArraySpace
from .bits import Bits
from .integers import Categories, Integers
from .reals import CONSTRAINED_DEFAULTS, Reals, make_real_mutations


class NamedGenomes(Sequence[dict[str, Any]]):
    """Decoded `Mixed` genomes. ``genomes[0]`` is a dict, and ``genomes["rate"]`` is a column."""

    def __init__(self, columns: dict[str, NDArray[Any]]) -> None:
        self.columns = columns

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self.columns[key]
        if not isinstance(key, int | np.integer):
            return NamedGenomes({name: column[key] for name, column in self.columns.items()})
        return {
            name: column.item(key) if column.ndim == 1 else column[key]
            for name, column in self.columns.items()
        }

    def __repr__(self) -> str:
        return repr(list(self))


class GenomePart(NamedTuple):
    """Some columns of the stored genomes, with the subspace and the dtype that they represent."""

    columns: Indices
    space: Any
    dtype: Any

    def extract(self, genomes: Floats) -> NDArray[Any]:
        """Return these columns of `genomes`, in the subspace's stored form."""
        return genomes.take(self.columns, 1).astype(self.dtype, copy=False)


@dataclass(frozen=True, init=False)
class Mixed(Space):
    """A product of named spaces. The fitness function receives a dict with a value for each name.

    The value is a scalar for a space without a length. A vectorised fitness function receives a
    sequence of dicts, which can also be indexed by name to get a column.

    Examples
    --------
    >>> from evolvent import ga
    >>> space = ga.Mixed(depth=ga.Integers(1, 20), kind=ga.Categories(["p", "q"]))
    >>> ga.maximize(lambda genes: genes["depth"] * (genes["kind"] == "q"), space, seed=0).best
    {'depth': 20, 'kind': 'q'}
    """

    genes: tuple[tuple[str, Any], ...]
    kind = "mixed"

    def __init__(self, /, **genes: ArraySpace) -> None:
        if not genes:
            raise ValueError("Mixed needs at least one gene, as in Mixed(depth=Integers(1, 20)).")
        for name, space in genes.items():
            if not isinstance(space, ArraySpace):
                raise ValueError(
                    f"{name} must be a space of fixed length, such as Reals(0, 1) or "
                    f"Categories(['p', 'q']), not {space!r}."
                )
        set_fields(self, genes=tuple(genes.items()))

    @property
    def length(self) -> int:
        """The number of stored values in a genome."""
        return sum(space.length for _, space in self.genes)

    @cached_property
    def parts(self) -> dict[str, GenomePart]:
        """The part for each name. All are stored as floats, which hold any integer gene exactly."""
        ends = accumulate(space.length for _, space in self.genes)
        rng = np.random.default_rng(0)
        parts = {}
        for (name, space), end in zip(self.genes, ends, strict=True):
            columns = np.arange(end - space.length, end)
            parts[name] = GenomePart(columns, space, space.sample(1, rng).dtype)
        return parts

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """The lower and upper bounds of each stored gene, if no part is structured."""
        low, high = np.hstack([space.limits for _, space in self.genes], dtype=float)
        return low, high

    @cached_property
    def groups(self) -> dict[str, GenomePart]:
        """The parts merged by type: "reals", "integers", "numbers" (both) and "categories".

        The bounds of "numbers" are on each gene's own scale, which may be logarithmic.
        """
        space_types: dict[str, Any] = {
            "reals": Reals,
            "integers": Integers,
            "numbers": Reals | Integers,
            "categories": Categories | Bits,
        }
        groups = {}
        for name, space_type in space_types.items():
            if parts := [
                part for part in self.parts.values() if isinstance(part.space, space_type)
            ]:
                spaces = [part.space for part in parts]
                if name == "numbers":
                    spaces = [getattr(space, "relaxation", space) for space in spaces]
                low, high = np.hstack([space.limits for space in spaces])
                space = Reals(low, high) if name in ("reals", "numbers") else Integers(low, high)
                columns = np.concatenate([part.columns for part in parts])
                groups[name] = GenomePart(columns, space, space.limits[0].dtype)
        return groups

    @cached_property
    def log_integer_parts(self) -> list[GenomePart]:
        """The parts that are `Integers` with ``log=True``."""
        parts = self.parts.values()
        return [part for part in parts if isinstance(part.space, Integers) and part.space.log]

    @cached_property
    def structured_parts(self) -> list[GenomePart]:
        """The parts that need their own space's operators, such as permutations."""
        independent_types = Reals | Integers | Categories | Bits
        return [
            part for part in self.parts.values() if not isinstance(part.space, independent_types)
        ]

    @property
    def variable_count(self) -> int:
        """The number of independent variables. A structured part counts as one."""
        return self.length - sum(len(part.columns) - 1 for part in self.structured_parts)

    def has_kind(self, kind: str) -> bool:
        """A genome of real genes alone is stored as in `Reals`, so their operators work too."""
        if kind == "reals":
            return all(isinstance(space, Reals) for _, space in self.genes)
        return kind == self.kind

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        if self.has_kind("reals"):
            return Reals(*self.limits).sample(count, rng)
        return np.hstack([space.sample(count, rng) for _, space in self.genes], dtype=float)

    def decode(self, genomes: Floats) -> NamedGenomes:
        return NamedGenomes(
            {name: part.space.decode(part.extract(genomes)) for name, part in self.parts.items()}
        )

    def encode(self, individuals: Iterable[Any]) -> Floats:
        rows = list(individuals)
        columns = []
        if not all(isinstance(row, Mapping) and row.keys() == self.parts.keys() for row in rows):
            raise ValueError(f"Each genome must be a dict with the keys {list(self.parts)}.")
        for name, space in self.genes:
            try:
                columns.append(space.encode([row[name] for row in rows]))
            except ValueError as error:
                raise ValueError(f"In {name}: {error}") from None
        return np.hstack(columns, dtype=float)

    def restore(self, genomes: Floats) -> Floats:
        parts = [part.space.restore(genomes[:, part.columns]) for part in self.parts.values()]
        return np.hstack(parts, dtype=float)

    def distance(self, genomes: Floats, others: Floats) -> Floats:
        """Return the mean of the distances in the named subspaces."""
        distances = [
            part.space.distance(part.extract(genomes), part.extract(others))
            for part in self.parts.values()
        ]
        return np.asarray(sum(distances) / len(distances))

    def defaults(self) -> dict[str, Any]:
        reals = self.groups.get("reals")
        real_defaults = reals.space.defaults() if reals else {}
        if self.has_kind("reals"):
            return real_defaults
        return {
            # Small, because mixed problems usually have an expensive fitness function.
            "population": min(max(4 * self.variable_count, 16), 40),
            "select": Tournament(4),
            "crossover": MixedCrossover(),
            "crossover_rate": 1.0,
            "mutate": MixedMutation(),
            "survive": ReplaceParent(renew=True),
            # A single real gene has no correlations to learn.
            "model": real_defaults["model"] if reals and reals.space.length > 1 else None,
        }

    def defaults_for_budget(
        self, evaluations: int | None, noisy: bool, constrained: bool
    ) -> dict[str, Any]:
        return (
            {} if self.structured_parts else get_surrogate_defaults(self, evaluations, constrained)
        )

    def defaults_for(self, objectives: int, constrained: bool) -> dict[str, Any]:
        if self.has_kind("reals"):
            return Reals(*self.limits).defaults_for(objectives, constrained)
        if constrained and objectives == 1 and "numbers" in self.groups:
            return CONSTRAINED_DEFAULTS | {"crossover": MixedCrossover(1), "model": None}
        return {}


@dataclass(frozen=True)
class MixedCrossover(Crossover):
    """Apply `DifferentialCrossover` to numeric genes, and uniform crossover to categorical ones.

    Any other part uses its own space's default crossover. `whole` is as in `DifferentialCrossover`.
    """

    whole: float = 0.4
    suits = ("mixed",)

    @property
    def family(self) -> tuple[int, int]:
        return PARENT_COUNT, PARENT_COUNT

    def __call__(self, parents: Sequence[Floats], space: Mixed, rng: np.random.Generator) -> Any:
        # Rotating the parents makes each the first of one pair, and the second of another.
        rotations = [np.concatenate([*parents[i:], *parents[:i]]) for i in range(PARENT_COUNT)]
        masks = draw_random_bits(len(rotations[0]), space.length, rng)
        children = np.where(masks, rotations[0], rotations[1])
        if part := space.groups.get("numbers"):
            points = np.array(parents)
            for log_part in space.log_integer_parts:
                points[..., log_part.columns] = log_part.space.relax(points[..., log_part.columns])
            numeric_parents = [part.extract(batch) for batch in points]
            numeric_children = DifferentialCrossover(self.whole)(numeric_parents, part.space, rng)
            children[:, part.columns] = np.concatenate(numeric_children)
        for part in space.log_integer_parts:
            children[:, part.columns] = part.space.round_points(children[:, part.columns])
        if part := space.groups.get("integers"):
            children[:, part.columns] = np.rint(children[:, part.columns])
        for part in space.structured_parts:
            options = part.space.defaults()
            genomes = part.extract(rotations[0])
            if crossover := as_crossover(options.get("crossover")):
                parent_count = crossover.family[0]
                batches = [part.extract(rotations[i % PARENT_COUNT]) for i in range(parent_count)]
                is_crossed = rng.random((len(genomes), 1)) < options.get("crossover_rate", 0.9)
                genomes = np.where(is_crossed, crossover(batches, part.space, rng)[0], genomes)
            children[:, part.columns] = genomes
        return np.split(children, PARENT_COUNT)


@dataclass(frozen=True)
class MixedMutation(Mutation):
    """Mutate about one gene of a `Mixed` genome, with an operator for that gene's space."""

    suits = ("mixed",)

    def __call__(self, genomes: Floats, space: Mixed, rng: np.random.Generator) -> Floats:
        genomes = genomes.copy()
        rate = min(0.75 / space.variable_count, 0.25)
        mutations: dict[str, Any] = {
            "reals": make_real_mutations(space.variable_count),
            "integers": Creep(rate, step=None),
            "categories": RandomReset(rate),
        }
        part_mutations = [
            (part, mutations[name]) for name, part in space.groups.items() if name in mutations
        ]
        for part in space.structured_parts:
            default_mutation = part.space.defaults().get("mutate")
            part_rate = max(0.5, 1 / space.variable_count)
            part_mutations.append((part, OneOf([default_mutation], rate=part_rate)))
        for part, mutation in part_mutations:
            genomes[:, part.columns] = as_mutation(mutation)(part.extract(genomes), part.space, rng)
        return genomes
