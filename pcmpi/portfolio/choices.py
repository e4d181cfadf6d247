"""What the portfolio's controller chooses. docs/portfolio.md says what each choice means."""

from typing import NamedTuple

from pcmpi.core.protocols import Parameter

ARMS = ("polish", "follow", "restart", "sweep", "refine", "cma", "de")
POLISH, FOLLOW, RESTART, SWEEP, REFINE, CMA, DE = range(len(ARMS))
DESCENDING = (POLISH, FOLLOW, RESTART)


class Choices(NamedTuple):
    """All but the weights of the arms."""

    merit: float
    doubt: float
    patience: float
    reach: float
    refine_sigma: float
    cma_sigma: float
    cma_size: float
    cma_centre: float
    step_drift: float
    covariance_rate: float
    de_horizon: float
    de_size: float
    de_kind: float
    handover: float


_WEIGHTS = {
    "polish": (1.5, 2.5),
    "follow": (-3.0, -0.5),
    "restart": (-0.5, -1.5),
    "sweep": (-1.5, -1.0),
    "refine": (-2.0, -0.5),
    "cma": (0.5, 0.5),
    "de": (0.0, 0.0),
}
PARAMETERS = (
    *(Parameter(arm, -5.0, 5.0, human=_WEIGHTS[arm]) for arm in ARMS),
    Parameter("merit", -1.0, 5.0, human=(1.5, 1.5)),
    Parameter("doubt", -2.0, 4.0, human=(1.0, 1.0)),
    Parameter("patience", 0.0, 4.0, human=(2.0, 1.5)),
    Parameter("reach", -2.0, 0.5, human=(0.0, -0.5)),
    Parameter("refine_sigma", -3.5, -0.5, human=(-1.0, -2.0)),
    Parameter("cma_sigma", -1.4, -0.2, human=(-0.7, -0.9)),
    Parameter("cma_size", -2.5, 2.5, human=(0.0, 0.0)),
    Parameter("cma_centre", 0.0, 1.0, human=(0.3, 0.6)),
    Parameter("step_drift", -1.5, 1.0, human=(0.0, 0.0)),
    Parameter("covariance_rate", 0.3, 2.5, human=(1.2, 1.2)),
    Parameter("de_horizon", 0.1, 1.2, human=(0.8, 0.8)),
    Parameter("de_size", -1.5, 1.5, human=(0.0, 0.0)),
    Parameter("de_kind", -3.0, 3.0, human=(0.0, 0.0)),
    Parameter("handover", -1.0, 1.0, human=(-0.5, 0.1)),
)
