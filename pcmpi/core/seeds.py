"""Seeds that follow from what is computed, never from when or where."""

import hashlib
import json
from typing import Literal

import numpy as np

from pcmpi.core.arrays import Keys

Purpose = Literal["training", "validation", "tuning", "test"]
_PURPOSES: tuple[Purpose, ...] = ("training", "validation", "tuning", "test")


def digest(*parts: object) -> str:
    """A short fingerprint of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def derive(*parts: object) -> int:
    """A 64-bit seed for whatever the parts name."""
    return int(digest(*parts), 16)


def run_seeds(purpose: Purpose, *context: object, runs: int, first: int = 0) -> Keys:
    """Seeds of the runs numbered from ``first``.

    The top two bits hold the purpose, so seeds for different purposes can never coincide.
    """
    start = _PURPOSES.index(purpose) << 62 | derive(*context) >> 3
    return np.uint64(start) + np.arange(first, first + runs, dtype=np.uint64)
