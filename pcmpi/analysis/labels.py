"""The meaning of controllers' names in the results."""

from collections.abc import Iterable

SEEN_IN_TRAINING = " (seen in training)"
"""Follows a stored policy's name on each problem that it was trained or selected on."""


def is_from_file(controller: str) -> bool:
    name = controller.removesuffix(SEEN_IN_TRAINING)
    return name == "pretrained" or name.endswith(".h5")


def is_learned(controller: str) -> bool:
    """Whether the study trained it. A baseline from a file may have any name."""
    return not is_from_file(controller) and (
        controller in ("best", "specialist") or controller.startswith(("selected", "adapted_"))
    )


def leading(controllers: Iterable[str]) -> str:
    """The learned controller that a study's answer is about."""
    present = set(controllers)
    return next(
        (name for name in ("selected", "specialist", "best") if name in present), "selected"
    )
