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
    snapshot = plan.snapshot()
    header = snapshot.current(tests[algorithm])
    if header is None or header["partial"]:
        raise InputError(f"{algorithm} is not finished in {root}; run or submit the study again")
    if not (chosen := header["overall"]):
        raise InputError(f"no policy for {algorithm} in {root} has results that count")
    folder = root / "pool" / files.slug(algorithm) / chosen["scenario"]
    record, row = files.read(folder / pool.POLICIES, "policies"), chosen["row"]
    columns = ("epoch", "worker", "reward", "elapsed_seconds")
    training = (
        {name: record.attributes[name] for name in ("learner", "training_set", "settings")}
        | {name: record.arrays[name][row].item() for name in columns}
        | {"selected_on": plan.variants[0].problems[algorithm]}
    )
    options = record.attributes["options"]
    return StoredPolicy(pool.read_pooled_policy(folder, row), algorithm, options, training)
