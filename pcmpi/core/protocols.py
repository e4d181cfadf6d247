"""How algorithms, states and controllers meet the step loop."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, runtime_checkable

from pcmpi.core.arrays import Array, Floats, Ints, Keys, Singles


@dataclass(frozen=True)
class Parameter:
    """A controlled parameter: the range that controllers choose from, and the human schedule.

    ``human`` holds the values at the start and at the end of a run, with a straight line between.
    """

    name: str
    low: float
    high: float
    human: tuple[float, float]


class Algorithm(Protocol):
    """A batch of independent runs of one metaheuristic.

    The loop calls ``initialise`` and ``tell`` once, then ``ask`` and ``tell`` ``rounds`` times an
    iteration. Each call gets a fresh key per run, its only source of randomness. Candidates have
    the shape (run, individual, dimension), and may be overwritten by the next ``ask``.
    """

    space_type: ClassVar[type]
    parameters: ClassVar[tuple[Parameter, ...]]
    rounds: ClassVar[int]
    positions: Array
    """The current population, (run, individual, dimension)."""
    costs: Floats
    """Its costs, (run, individual). Only an iteration's first ``ask`` may drop individuals."""

    def __init__(self, space: Any, runs: int, population: int, **options: Any) -> None: ...

    def initialise(self, keys: Keys) -> Array:
        """The first population."""

    def ask(self, parameters: Floats, keys: Keys, progress: float) -> Array:
        """New candidates. ``parameters`` is (parameter, run, 1) or (parameter, run, individual)."""

    def tell(self, costs: Floats) -> None:
        """Take the candidates' costs, in which +inf stands for anything not finite."""


class State(Protocol):
    """Features of a batch of runs. One is made for each batch, after its first population."""

    names: tuple[str, ...]

    def observe(self) -> Singles:
        """Finite values of shape (run, feature), which the next call may overwrite."""


class SearchView(Protocol):
    """What a controller may see of a batch of runs."""

    parameters: tuple[Parameter, ...]
    seeds: Keys
    iteration: int
    progress: float
    """The share of the budget that is spent."""

    @property
    def population(self) -> int: ...

    @property
    def costs(self) -> Floats:
        """The current population's, (run, individual)."""

    def state(self, name: str) -> State: ...

    def observe(self, state: str = ...) -> Singles:
        """The features of the named state, (run, feature)."""


@runtime_checkable
class Controller(Protocol):
    """Sets the parameters of a batch of runs. ``start`` forgets every earlier batch."""

    def start(self, search: SearchView) -> None: ...

    def act(self, search: SearchView) -> Floats:
        """The next iteration's values, which must broadcast to (parameter, run, individual)."""

    def feedback(self, parameters: Floats, gains: Floats) -> None:
        """Hear which values were used, and how far each (run, individual)'s cost fell."""


@runtime_checkable
class Stack(Protocol):
    """Many controllers of one kind, which can share a batch."""

    def __len__(self) -> int: ...

    def __getitem__(self, members: slice) -> "Stack": ...

    def pick(self, members: Ints) -> Controller:
        """A controller that steers run i as member ``members[i]`` would."""
