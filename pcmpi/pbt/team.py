"""The collective operations between the ranks of one scenario."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from pcmpi.core.arrays import Array, Floats, Ints
from pcmpi.core.stopwatch import Stopwatch

if TYPE_CHECKING:
    from mpi4py import MPI

_LONGEST_NAP = 0.005


class Team:
    """A communicator whose ranks sleep while they wait. A blocking MPI call would spin."""

    def __init__(self, communicator: "MPI.Intracomm") -> None:
        self._communicator = communicator
        self.rank, self.size = communicator.rank, communicator.size
        self.stopwatch = Stopwatch()

    def wait(self) -> None:
        """A barrier: wait until every rank is here."""
        with self.stopwatch("wait"):
            _finish(self._communicator.Ibarrier())

    def gather(self, values: ArrayLike) -> Floats:
        """An all-gather of a few numbers, with the MPI rank as a new first axis."""
        mine = np.array(values, float)
        everyones = np.empty((self.size, *mine.shape))
        self.wait()
        with self.stopwatch("exchange"):
            _finish(self._communicator.Iallgather(mine, everyones))
        return everyones

    def share(self, arrays: Sequence[Array]) -> None:
        """An all-gather in place: each rank gives its own equal part of every contiguous array."""
        self.wait()
        with self.stopwatch("exchange"):
            parts = [array.reshape(self.size, -1).view(np.uint8) for array in arrays]
            mine = np.concatenate([part[self.rank] for part in parts])
            everyones = np.empty((self.size, len(mine)), np.uint8)
            self._communicator.Allgather(mine, everyones)
            stops = np.cumsum([part.shape[1] for part in parts])
            for part, received in zip(parts, np.hsplit(everyones, stops), strict=False):
                part[:] = received

    def copy_from_donors(self, donors: Ints, arrays: Sequence[Array]) -> None:
        """Overwrite ``arrays`` with those of rank ``donors[rank]``, where that is not -1."""
        self.wait()
        with self.stopwatch("exchange"):
            sizes = [array.nbytes for array in arrays]
            takers, donor = donors == self.rank, np.arange(self.size) == donors[self.rank]
            outgoing = np.frombuffer(
                b"".join(a.tobytes() for a in arrays if takers.any()), np.uint8
            )
            incoming = np.empty(sum(sizes) * donor.any(), np.uint8)
            starts = np.zeros(self.size, int)
            # This call blocks, since polling between sleeps would slow a large transfer.
            self._communicator.Alltoallv(
                [outgoing, (takers * sum(sizes), starts)], [incoming, (donor * sum(sizes), starts)]
            )
            if donor.any():
                for array, part in zip(arrays, np.split(incoming, np.cumsum(sizes)), strict=False):
                    array[...] = part.view(array.dtype).reshape(array.shape)


def _finish(request: "MPI.Request") -> None:
    nap = 1e-5
    while not request.Test():
        time.sleep(nap)
        nap = min(1.2 * nap, _LONGEST_NAP)
