"""What the portfolio's controller sees. No feature depends on the costs' offset or scale."""

import math

import numpy as np

from pcmpi.core.arrays import Singles
from pcmpi.core.errors import InputError
from pcmpi.core.view import View
from pcmpi.portfolio.choices import CMA, DE, DESCENDING, POLISH, REFINE, SWEEP
from pcmpi.portfolio.descent import Descent
from pcmpi.portfolio.populations import Adaptation, Evolution
from pcmpi.portfolio.search import Portfolio
from pcmpi.portfolio.sweep import Sweep


class ContextState:
    """All that is known before a run starts, so a policy of this state is a fixed schedule."""

    names: tuple[str, ...] = ("progress", "dimension", "budget", "late_budget", "long_run")

    def __init__(self, search: View) -> None:
        if not isinstance(search, Portfolio):
            raise InputError("only the portfolio has the states 'portfolio' and 'context'")
        self._search, dimension = search, search.starts.box.dimension
        # Zero is 10 variables and 400 evaluations for each. Both are clipped near the sizes that
        # training covers, so that a policy never extrapolates far.
        self._dimension = min(max(math.log(dimension / 10) / 1.2, -2.0), 2.0)

    def observe(self) -> Singles:
        return np.array([self._features()], np.float32)

    def _features(self) -> list[float]:
        progress, starts = 2 * self._search.progress - 1, self._search.starts
        budget = min(max(math.log(starts.budget / starts.box.dimension / 400) / 1.2, -2.7), 3.4)
        return [progress, self._dimension, budget, progress * budget, max(budget - 1, 0)]


class PortfolioState(ContextState):
    """Adds who found the best point and how long ago, and how each kind of search has fared.

    Each feature is scaled and shifted to vary by about 1. Trained policies depend on these
    constants, so changing one makes a new state.
    """

    names = (
        *ContextState.names,
        "descent_leads",
        "sweep_leads",
        "cma_leads",
        "de_leads",
        "stagnation",
        "converged",
        "descents",
        "descent_length",
        "additivity",
        "cma_lag",
        "de_lag",
        "de_progress",
        "polish_merit",
        "depth",
        "stride",
        "model_agreement",
        "cma_step",
    )

    def _features(self) -> list[float]:
        search, arms = self._search, self._search.arms
        leader, sweep, de = search.leader, arms[SWEEP].part, arms[DE].part
        polish, cma = arms[POLISH].part, arms[CMA].part
        descents = [end.iterations for end in search.ended if end.arm in DESCENDING]
        stalled = (search.evaluations - search.improved_at) / search.starts.budget
        # On a smooth function a descent makes many iterations, and on a rugged one few.
        length = max(descents) / search.starts.box.dimension if descents else 2.0
        return [
            *super()._features(),
            2.0 * (leader in DESCENDING) - 1,
            2.0 * (leader == SWEEP),
            2.0 * (leader in (REFINE, CMA)),
            2.0 * (leader == DE),
            3 * math.sqrt(stalled) - 1,
            2.0 * search.converged - 0.5,
            math.log1p(min(len(descents), 30)) - 1,
            min(math.log(length / 2 + 0.1), 2.0),
            2 * sweep.additivity if isinstance(sweep, Sweep) else 0.0,
            3 * arms[CMA].lag(search.cost),
            3 * arms[DE].lag(search.cost),
            2 * de.search.progress if isinstance(de, Evolution) else 0.0,
            2 * arms[POLISH].merit - 0.5,
            self._depth(),
            math.log10(polish.stride) / 2 + 1.5 if isinstance(polish, Descent) else 0.0,
            4 * cma.surrogate.agreement - 1.5
            if isinstance(cma, Adaptation) and cma.surrogate
            else 0.0,
            max(math.log10(cma.step_size + 1e-9) + 1, -2.5) if isinstance(cma, Adaptation) else 0.0,
        ]

    def _depth(self) -> float:
        """The log of how near the best cost a population has come, against the first sample."""
        search = self._search
        behind = [part.cost for k in (CMA, DE) if (part := search.arms[k].part)]
        gap = min((cost for cost in behind if cost > search.cost), default=np.inf) - search.cost
        whole = search.sample.cost - search.cost
        return max(math.log10(gap / whole) / 2, -2.0) if 0 < gap < whole < np.inf else 0.0
