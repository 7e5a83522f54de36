"""The processes of an MPI job, called ranks.

MPI pairs up collective calls by their order alone, so ranks that are out of step would hang or
add up unrelated numbers. Hence `agree` comes before each exchange, and at the end of the program.
"""

from __future__ import annotations

import atexit
import contextlib
import hashlib
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.errors import Error, UnsupportedError

#: Small arrays travel together, in buckets of up to this size, since each message has a fixed cost.
BUCKET_BYTES = 1 << 20

_FINISHED = "has finished"
#: By variable, the launchers that set it: first to the number of processes, then to their rank.
_SIZES = {
    "PMI_SIZE": "mpiexec",
    "OMPI_COMM_WORLD_SIZE": "mpiexec",
    "MV2_COMM_WORLD_SIZE": "mpirun_rsh",
    "SLURM_STEP_NUM_TASKS": "srun",  # not SLURM_NTASKS, which a lone batch script has too
    "FLUX_JOB_SIZE": "flux",
    "JSM_NAMESPACE_SIZE": "jsrun",
    "WORLD_SIZE": "torchrun or its like",
    "HOROVOD_SIZE": "horovodrun",
    "DMLC_NUM_WORKER": "MXNet's launch.py",
}
_RANKS = {"PMIX_RANK": "A PMIx launcher", "PMI_RANK": "mpiexec", "PALS_RANKID": "mpiexec"}


class RankError(Error):
    """The ranks of a job disagree."""


class World:
    """This process's connection to the others. Every rank must make the same calls."""

    def __init__(self, mpi: Any) -> None:
        self._mpi = mpi
        self._comm = mpi.COMM_WORLD.Dup()  # the user's own messages cannot get mixed with ours
        self.rank: int = self._comm.Get_rank()
        self.size: int = self._comm.Get_size()
        self.steps = 0  # only for error messages

    def agree(self, doing: str, detail: str = "", hint: str = "") -> None:
        """Wait for all ranks, and raise on each unless all give the same `doing` and `detail`."""
        digest = hashlib.blake2b(f"{doing}\n{detail}".encode(), digest_size=8).digest()
        everyone = bytearray(len(digest) * self.size)
        _wait(self._comm.Iallgather(digest, everyone))
        if everyone != digest * self.size:
            raise _disagreement(self.gather((doing, detail, self.steps)), hint)

    def gather(self, value: Any) -> list[Any]:
        """Every rank's `value`."""
        return self._comm.allgather(value)

    def broadcast(self, array: NDArray[Any]) -> NDArray[Any]:
        """A copy of rank 0's array."""
        result = np.array(array, order="C")
        _wait(self._comm.Ibcast(result.reshape(-1).view(np.uint8), root=0))
        return result

    def add_up(self, arrays: Sequence[NDArray[Any]]) -> None:
        """Overwrite each contiguous array with its sum over the ranks."""
        for bucket in buckets(arrays):
            # MPI has no half precision.
            dtype = np.dtype(np.float32) if bucket[0].dtype == np.float16 else bucket[0].dtype
            if len(bucket) == 1 and bucket[0].dtype == dtype:
                self._all_reduce(bucket[0])
                continue
            packed, start = np.concatenate(bucket, dtype=dtype), 0
            self._all_reduce(packed)
            for flat in bucket:
                flat[:] = packed[start : start + flat.size]
                start += flat.size

    def _all_reduce(self, flat: NDArray[Any]) -> None:
        _wait(self._comm.Iallreduce(self._mpi.IN_PLACE, flat), may_sleep=False)

    def _end_together(self) -> None:
        """Left alone, a rank that failed or ended early would leave the others waiting for ever."""
        report = sys.excepthook

        def report_and_abort(*exception: Any) -> None:
            try:
                print(f"Rank {self.rank} of {self.size} failed, so the job ends.", file=sys.stderr)
                report(*exception)
            finally:
                self._abort()

        sys.excepthook = report_and_abort
        atexit.register(self._finish, os.getpid())

    def _finish(self, process: int) -> None:
        if process == os.getpid() and not self._mpi.Is_finalized():
            try:
                self.agree(_FINISHED)
            except RankError as error:
                print(f"RankError: {error.message}\n  {error.hint}", file=sys.stderr)
                self._abort()

    def _abort(self) -> None:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
        time.sleep(0.5)  # mpiexec drops the output that it has not passed on yet
        self._mpi.COMM_WORLD.Abort(1)


def buckets(arrays: Sequence[NDArray[Any]]) -> Iterator[list[NDArray[Any]]]:
    """Flat views of the arrays, in groups of one dtype. A large array is a group by itself."""
    for dtype in dict.fromkeys(array.dtype for array in arrays):
        bucket: list[NDArray[Any]] = []
        filled = 0
        for flat in [array.reshape(-1) for array in arrays if array.dtype == dtype]:
            if flat.nbytes >= BUCKET_BYTES:
                yield [flat]
                continue
            if filled + flat.nbytes > BUCKET_BYTES:
                yield bucket
                bucket, filled = [], 0
            bucket.append(flat)
            filled += flat.nbytes
        if bucket:
            yield bucket


def _wait(request: Any, may_sleep: bool = True) -> None:
    """MPI's own waiting spins, on a core that the rank being waited for may need."""
    patience = time.monotonic() + 0.005
    while not request.Test():
        if may_sleep and time.monotonic() > patience:
            time.sleep(0.0002)
        elif hasattr(os, "sched_yield"):
            os.sched_yield()


def _disagreement(reports: list[tuple[str, str, int]], hint: str) -> RankError:
    if len({doing for doing, _, _ in reports}) > 1:
        other = next(rank for rank, each in enumerate(reports) if each[0] != reports[0][0])
        first, second = (
            f"rank {rank} {reports[rank][0]} (steps so far: {reports[rank][2]})"
            for rank in (0, other)
        )
        return RankError(
            f"the ranks are out of step: {first}, but {second}",
            "Either they have unequal numbers of batches, which gluon.data.ShardSampler prevents, "
            "or they have different models, or one left early or ran code that all must run.",
        )
    other = next(rank for rank, each in enumerate(reports) if each[1] != reports[0][1])
    lines = [[*reports[rank][1].splitlines(), "nothing more"] for rank in (0, other)]
    first, second = next(pair for pair in zip(*lines, strict=False) if pair[0] != pair[1])
    return RankError(
        f"each rank {reports[0][0]}, but rank 0 has {first} and rank {other} has {second}",
        hint or "The ranks seem to have different models. Build the same one on each.",
    )


#: The job, once `join` has been called.
world: World | None = None


def join() -> World:
    """Start MPI, the first time. Without mpiexec, the job is this process alone."""
    global world
    if world is None:
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:  # the latter if it finds no MPI library
            raise UnsupportedError(
                f"'dist_sync' needs mpi4py and an MPI library ({error})",
                hint='Install both with: pip install "tinyhybrid[mpi]"',
            ) from error
        count, evidence = launched()
        if (size := MPI.COMM_WORLD.Get_size()) < count:
            raise RankError(
                f"{evidence}, but MPI has connected only {size} of them",
                hint="Start the job with the mpiexec that belongs to mpi4py's MPI library. Under "
                "Slurm, `srun --mpi=pmi2` or `--mpi=pmix` may also do.",
            )
        world = World(MPI)
        if world.size > 1:
            world._end_together()
    return world


def guard_start() -> None:
    """Let an exception end the job even before `join`, where the other ranks would wait for ever.

    mpiexec overlooks a process that exits without having started MPI, unless a signal ended it.
    """
    report = sys.excepthook

    def report_and_die(*exception: Any) -> None:
        report(*exception)
        if world is None and launched()[0] > 1:
            sys.stdout.flush()
            sys.stderr.flush()
            signal.raise_signal(signal.SIGTERM)

    sys.excepthook = report_and_die


def others() -> World | None:
    """The job, if this process has joined one that has other ranks."""
    return world if world is not None and world.size > 1 else None


def may_have_others() -> bool:
    """Are there other ranks, or will there be after `join`?"""
    return others() is not None or launched()[0] > 1


def launched() -> tuple[int, str]:
    """How many processes were started together with this one, at least, and how we know."""
    found = [(1, "")]
    by_mpiexec = "PMI_SIZE" in os.environ or "OMPI_COMM_WORLD_SIZE" in os.environ
    for name, launcher in (_SIZES | _RANKS).items():
        text = os.environ.get(name, "")
        # mpiexec may itself use srun, to start a helper on each machine.
        if text.isdecimal() and not (by_mpiexec and launcher == "srun"):
            count, about = (int(text), "") if name in _SIZES else (int(text) + 1, "at least ")
            found.append((count, f"{launcher} started {about}{count} processes ({name}={text})"))
    return max(found, key=lambda each: each[0])
