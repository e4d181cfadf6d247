"""What algorithms, states and controllers declare, and how the control loop calls them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from pcmpi.core.arrays import Array, Floats, Ints, Keys, Singles

if TYPE_CHECKING:
    from pcmpi.core.view import View


@dataclass(frozen=True)
class Parameter:
    """A controlled parameter: the range that controllers choose from, and the human schedule.

    ``human`` holds the values at the start and at the end of a run, with a straight line between.
    """

    name: str
    low: float
    high: float
    human: tuple[float, float]


class Algorithm:
    """A batch of independent runs of one metaheuristic. The class attributes describe it.

    The loop calls ``initialise`` and ``tell`` once, then ``ask`` and ``tell`` ``rounds`` times an
    iteration. Each call gets a fresh key per run, its only source of randomness. Candidates have
    the shape (run, individual, dimension), and may be overwritten by the next ``ask``.
    """

    space_type: type
    parameters: tuple[Parameter, ...]
    rounds = 1
    charge = 1
    """The evaluations that one candidate costs, with any local search that it gets."""
    per_individual = True
    """Whether each individual may have parameter values of its own."""
    redraws = False
    """Whether ``initialise`` and ``ask`` may be repeated before a ``tell``, for more points."""
    human_options: Mapping[str, Any] = {}
    """The options that the human schedule was published with."""
    textbook: Mapping[str, float] = {}
    """By parameter, the constants that the literature recommends. It may recommend none."""
    summary_names: tuple[str, ...] = ()
    """The columns of ``summaries``, which the extended state includes."""

    positions: Array
    """The current population, (run, individual, dimension)."""
    costs: Floats
    """Its costs, (run, individual). Only an iteration's first ``ask`` may drop individuals."""
    summaries: Floats
    draws: Floats
    """With ``redraws``: the random settings behind each candidate, (run, kind, individual)."""

    @staticmethod
    def usual_population(dimension: int, evaluations: int) -> int:
        """The size of the first population, where the user gives none."""
        return 100

    @staticmethod
    def mean_population(first: int) -> float:
        """The mean size over the iterations of a run that starts with ``first`` individuals."""
        return first

    def initialise(self, keys: Keys) -> Array:
        """The first population."""
        raise NotImplementedError

    def ask(self, parameters: Floats, keys: Keys, progress: float) -> Array:
        """New candidates. ``parameters`` is (parameter, run, 1) or (parameter, run, individual)."""
        raise NotImplementedError

    def tell(self, costs: Floats) -> None:
        """Take the candidates' costs, in which +inf stands for anything not finite."""
        raise NotImplementedError


class State(Protocol):
    """Features of a batch of runs. One is made for each batch, from its view."""

    names: tuple[str, ...]

    def observe(self) -> Singles:
        """Finite values of shape (run, feature), which the next call may overwrite."""


class Controller:
    """Sets the parameters of a batch of runs.

    A *stack* is a controller with several members of one kind, which can share a batch.
    """

    def __len__(self) -> int:
        return 1

    def pick(self, members: Ints) -> "Controller":
        """A stack whose member i is this one's ``members[i]``. Member i controls run i."""
        return self

    def options_for(self, algorithm: type[Algorithm]) -> Mapping[str, Any]:
        """The algorithm's options that this controller needs. They replace the set-up's."""
        return {}

    def start(self, search: "View") -> None:
        """Forget every earlier batch. This one's first population has been evaluated."""

    def act(self, search: "View") -> Floats:
        """The next iteration's values, (parameter, run, 1) or (parameter, run, individual)."""
        raise NotImplementedError

    def feedback(self, parameters: Floats, gains: Floats) -> None:
        """Hear which values were used, and how far each (run, individual)'s cost fell."""
