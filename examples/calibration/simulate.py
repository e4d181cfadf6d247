"""A stand-in for a simulator: an epidemic, and its misfit to the weekly cases in a file.

It needs nothing but Python. With a coarse solver and a fast epidemic it fails, as real ones do.
"""

import argparse
import csv
import math
import sys
from pathlib import Path

PEOPLE = 100_000
INCIDENCES = {
    "mass-action": lambda share: share,
    "saturating": lambda share: share / (1 + 20 * share),
    "clustered": lambda share: share**1.2,
}


def weekly_cases(settings: argparse.Namespace, weeks: int) -> list[float]:
    """An SIR model whose infectious period has several stages, by Euler steps of half a day."""
    stages = [settings.seeded] + [0.0] * (settings.stages - 1)
    susceptible, cases = 1 - settings.seeded, []
    for _ in range(weeks):
        before = susceptible
        for _ in range(14):
            force = settings.contact * INCIDENCES[settings.incidence](sum(stages))
            flows = [force * susceptible, *(settings.stages / settings.days * s for s in stages)]
            stages = [s + (flows[k] - flows[k + 1]) / 2 for k, s in enumerate(stages)]
            susceptible -= flows[0] / 2
            if min(susceptible, *stages) < 0:
                sys.exit("the solver is unstable")
        cases.append(PEOPLE * (before - susceptible))
    return cases


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    for name in ("--contact", "--days", "--seeded"):
        parser.add_argument(name, type=float, required=True)
    parser.add_argument("--stages", type=int, required=True)
    parser.add_argument("--incidence", choices=INCIDENCES, required=True)
    arguments = parser.parse_args()
    with arguments.cases.open() as file:
        observed = [float(row["cases"]) for row in csv.DictReader(file)]
    simulated = weekly_cases(arguments, len(observed))
    pairs = zip(simulated, observed, strict=True)
    print(sum((math.sqrt(ours) - math.sqrt(theirs)) ** 2 for ours, theirs in pairs))
