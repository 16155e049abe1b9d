"""The cloud, as far as pools are concerned. Hosts go by Nova's names, and projects by their ids."""

from dataclasses import dataclass
from functools import cached_property

from kayobe_kerbside.plan.pools import TRAIT_PREFIX, trait_of

AGGREGATE_PREFIX = "kerbside-pool-"
# On an aggregate of ours, with the pool's name as its value.
MARK = "kayobe_kerbside_pool"
TENANT_KEY = "filter_tenant_id"


def required_traits(specs: dict[str, str]) -> set[str]:
    """Reads them from a flavor's extra specs, or an aggregate's metadata."""
    return {
        key.partition(":")[2]
        for key, value in specs.items()
        if key.startswith("trait") and ":" in key and value == "required"
    }


def requirement(pool: str) -> dict[str, str]:
    return {f"trait:{trait_of(pool)}": "required"}


@dataclass(frozen=True)
class Aggregate:
    id: int
    uuid: str
    name: str
    hosts: set[str]
    metadata: dict[str, str]

    @cached_property
    def pool(self) -> str:
        """Empty unless it is ours. A run that is cut off may leave one blank, with no mark yet."""
        if self.name.startswith(AGGREGATE_PREFIX) and not (self.hosts or self.metadata):
            return self.name.removeprefix(AGGREGATE_PREFIX)
        return self.metadata.get(MARK, "")

    @cached_property
    def tenant_keys(self) -> dict[str, str]:
        return {key: value for key, value in self.metadata.items() if key.startswith(TENANT_KEY)}

    @cached_property
    def projects(self) -> set[str]:
        return {part.strip() for value in self.tenant_keys.values() for part in value.split(",")}


@dataclass(frozen=True)
class Shape:
    """A flavor's content. An instance keeps its own copy, whatever becomes of the flavor."""

    name: str
    vcpus: int
    ram: int
    disk: int
    extra_specs: dict[str, str]

    @cached_property
    def traits(self) -> set[str]:
        return required_traits(self.extra_specs)

    @cached_property
    def pool_traits(self) -> set[str]:
        return {trait for trait in self.traits if trait.startswith(TRAIT_PREFIX)}


@dataclass(frozen=True)
class Flavor:
    id: str
    shape: Shape
    is_public: bool
    pool: str  # Empty unless it is ours.
    projects: set[str]  # Who may use it. Only read for ours.


@dataclass(frozen=True)
class Hypervisor:
    provider: str  # Its uuid in Placement.
    is_bare_metal: bool


@dataclass(frozen=True)
class Instance:
    id: str
    name: str
    project: str
    host: str
    status: str
    flavor: Shape | None  # None where its cell doesn't answer.
    created: float
    updated: float

    def __str__(self) -> str:
        return f"{self.id} ({self.name}, on {self.host or 'no host'})"


@dataclass(frozen=True)
class State:
    aggregates: list[Aggregate]
    flavors: list[Flavor]
    hypervisors: dict[str, Hypervisor]
    # Placement's providers: those with each pool's trait that exists, and those in each of our
    # aggregates, by its uuid.
    with_trait: dict[str, set[str]]
    members: dict[str, set[str]]

    def aggregate_of(self, pool: str) -> Aggregate | None:
        ours = (aggregate for aggregate in self.aggregates if aggregate.pool)
        return next((each for each in ours if trait_of(each.pool) == trait_of(pool)), None)

    def hosts_of(self, pool: str) -> set[str]:
        return aggregate.hosts if (aggregate := self.aggregate_of(pool)) else set()

    def projects_of(self, pool: str) -> set[str]:
        return aggregate.projects if (aggregate := self.aggregate_of(pool)) else set()

    def flavors_of(self, pool: str) -> list[Flavor]:
        return [f for f in self.flavors if f.pool and trait_of(f.pool) == trait_of(pool)]

    def flavor_called(self, name: str) -> Flavor | None:
        """Finds it without regard to case, as Nova's database does."""
        return next((f for f in self.flavors if f.shape.name.lower() == name.lower()), None)

    def providers(self, hosts: set[str]) -> set[str]:
        return {self.hypervisors[host].provider for host in hosts if host in self.hypervisors}

    def host_with(self, provider: str) -> str:
        named = (host for host, found in self.hypervisors.items() if found.provider == provider)
        return next(named, f"the provider {provider}")
