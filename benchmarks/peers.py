"""Optuna and nevergrad behind one ask and tell. They need ``pip install optuna nevergrad``."""

from collections.abc import Callable, Mapping
from typing import Any

import pcmpi

Tell = Callable[[float], object]
Ask = Callable[[], tuple[dict[str, Any], Tell]]
"""Gives a point by name, and the function that takes its value."""


def optuna_tpe(space: Mapping[str, Any], budget: int, workers: int, seed: int) -> Ask:
    """Multivariate, and with several workers a constant liar, as Optuna's manual recommends."""
    import optuna
    from optuna import distributions

    def distribution(domain: Any) -> distributions.BaseDistribution:
        if isinstance(domain, pcmpi.Choice):
            return distributions.CategoricalDistribution(domain.options)
        whole = isinstance(domain, pcmpi.Integer)
        kind = distributions.IntDistribution if whole else distributions.FloatDistribution
        return kind(domain.low, domain.high, log=domain.log)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=workers > 1)
    study = optuna.create_study(sampler=sampler)
    fixed = {name: distribution(domain) for name, domain in space.items()}

    def ask() -> tuple[dict[str, Any], Tell]:
        trial = study.ask(fixed)
        return trial.params, lambda value: study.tell(trial, value)

    return ask


def nevergrad_wizard(space: Mapping[str, Any], budget: int, workers: int, seed: int) -> Ask:
    """NGOpt, which picks its method from the budget and the workers. For linear reals only."""
    import nevergrad
    import numpy as np

    lower, upper = np.array([(domain.low, domain.high) for domain in space.values()]).T
    box = nevergrad.p.Array(shape=lower.shape, lower=lower, upper=upper)
    box.random_state.seed(seed)
    optimizer = nevergrad.optimizers.NGOpt(box, budget, workers)

    def ask() -> tuple[dict[str, Any], Tell]:
        candidate = optimizer.ask()
        point = dict(zip(space, candidate.value, strict=True))
        return point, lambda value: optimizer.tell(candidate, value)

    return ask
