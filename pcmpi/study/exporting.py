"""Taking a policy out of a study."""

from pathlib import Path

from pcmpi.core.errors import InputError, suggest
from pcmpi.store import files, pool
from pcmpi.store.plan import Plan
from pcmpi.store.policies import StoredPolicy


def selected_policy(root: Path, algorithm: str) -> StoredPolicy:
    """The policy that did best over all the study's problems."""
    plan = Plan.read(root)
    tests = {task.algorithm: task for task in plan.of("test") if not task.variant}
    if algorithm not in tests:
        raise InputError(f"{root} has no algorithm {algorithm!r}; {suggest(algorithm, tests)}")
    snapshot = plan.snapshot(weights=False)
    header = snapshot.current(tests[algorithm])
    if header is None or header["partial"]:
        raise InputError(f"{algorithm} is not finished in {root}; run or submit the study again")
    if not (chosen := header["overall"]):
        raise InputError(f"no policy for {algorithm} in {root} has results that count")
    folder = root / "pool" / files.slug(algorithm) / chosen["scenario"]
    policy = pool.stored_policy(folder, chosen["row"])
    judged_on = files.read(folder / pool.VALIDATION, "validation").arrays
    # Selection has now seen every problem, so none of them is new to this policy.
    policy.training["selected_on"] = judged_on["problem"].tolist()
    policy.training["families"] = sorted(
        {*policy.training["families"], *judged_on["family"].tolist()}
    )
    return policy
