"""The portfolio as a task, so that an ordinary study can train, tune and test its controller."""

from typing import cast

import numpy as np

from pcmpi.controllers.simple import Human
from pcmpi.core.arrays import Keys
from pcmpi.core.errors import InputError
from pcmpi.core.protocols import Controller, Parameter
from pcmpi.core.spaces import Box
from pcmpi.portfolio.choices import PARAMETERS
from pcmpi.portfolio.search import Portfolio
from pcmpi.portfolio.starts import Starts
from pcmpi.tasks.protocol import Task, Watcher


class PortfolioTask(Task):
    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.setup.with_ranges(PARAMETERS)

    @property
    def evaluations(self) -> int:
        return self.setup.evaluations or 100 * self.setup.iterations

    def suits_problem(self) -> bool:
        return isinstance(self.problem.space, Box)

    def blank_view(self) -> Portfolio:
        return self._search(Human(), 0)

    def drive(self, controller: Controller, seeds: Keys, watch: Watcher) -> Portfolio:
        search, costs_of = self._search(controller, seeds.item()), self.problem.costs
        search.step(costs_of)
        while not (watch(search) or search.finished):
            search.step(costs_of)
        return search

    def _search(self, controller: Controller, seed: int) -> Portfolio:
        setup, box = self.setup, cast(Box, self.problem.space)
        if not self.suits_problem():
            raise InputError(f"the portfolio needs real variables, which {self.problem.name} lacks")
        is_plain = setup.start_region == (0, 1) and setup.on_convergence == "continue"
        if setup.options or setup.seconds or not is_plain:
            raise InputError(
                "the portfolio takes no options, seconds, start_region or on_convergence"
            )
        starts = Starts(box, self.evaluations, np.flatnonzero(box.lower < box.upper))
        return Portfolio(starts, self.parameters, controller, seed, target=self.problem.target)
