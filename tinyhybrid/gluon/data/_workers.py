"""Preparing batches in other threads or processes.

Both use a pool of threads. With processes, each thread only passes a request down a pipe and
waits for the answer, so a worker that dies closes the pipe and is noticed at once.
"""

from __future__ import annotations

import collections
import contextlib
import gc
import multiprocessing
import os
import pickle
import queue
import signal
import subprocess
import sys
import traceback
import warnings
import weakref
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import IO, TYPE_CHECKING, Any

from ..._core import ops
from ..._core.device import CPU
from ..._core.errors import Error
from ..._core.state import using
from ..._cpu import machine
from ..._mxnet.frontend.modes import modes
from ._generators import Generators, numpy_checksum

if TYPE_CHECKING:
    from .dataloader import DataLoader

Load = Callable[[Any], Any]  # from a list of indices to a batch
_PACKAGE = __name__.partition(".")[0]
# A new interpreter runs this and not the user's script, which so needs no `__main__` guard.
_BOOT = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    f"from {__name__} import _spawned_main; _spawned_main()"
)


class WorkerError(Error):
    """A worker died, took too long, or failed in a way that cannot be passed on as it is."""


class _InWorker(Exception):
    """The cause of an error from a worker process: it shows the traceback there."""


def load_in_parallel(loader: DataLoader, load: Load) -> Iterator[Any]:
    """One epoch's batches, in order. However it ends, no busy worker is left behind."""
    count, timeout = loader._num_workers, loader._timeout
    numpy_mode = {name: getattr(modes, name) for name in dir(modes) if name.startswith("np_")}
    seed, processes = _epoch_seed(), None
    if not loader._thread_pool:
        processes = loader._idle_workers.pop() if loader._idle_workers else _Processes()
        processes.begin_epoch(load, count)

    def work(number: int, indices: Any) -> Any:
        if processes is not None:
            return processes.ask((indices, numpy_mode, (*seed, number)))
        with modes.using(**numpy_mode):
            return load(indices)

    def result(future: futures.Future[Any]) -> Any:
        if not futures.wait([future], min(timeout, 1e6)).done:
            raise WorkerError(
                f"a DataLoader worker gave no batch within {timeout} seconds",
                hint="Raise timeout=, or look for the cause with num_workers=0.",
            )
        if isinstance(future.exception(), _Lost):  # raised here, to point at the user's line
            raise WorkerError(str(future.exception()), "Look for the cause with num_workers=0.")
        return future.result()

    threads = futures.ThreadPoolExecutor(count, "DataLoader")
    pending: collections.deque[futures.Future[Any]] = collections.deque()
    finished = False
    try:
        for number, indices in enumerate(loader._batch_sampler):
            pending.append(threads.submit(work, number, indices))
            if len(pending) > loader._prefetch:
                yield result(pending.popleft())
        while pending:
            yield result(pending.popleft())
        finished = True
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        if processes is not None:
            if finished and not processes.forked and not loader._auto_reload:
                loader._idle_workers.append(processes)
            else:
                processes.close()


def load_in_place(loader: DataLoader, load: Load) -> Iterator[Any]:
    """Where there can be no workers: the batches that they would make, random numbers and all."""
    seed, generators = _epoch_seed(), Generators()
    generators.find_new()
    for number, indices in enumerate(loader._batch_sampler):
        with using(recording=False, training=False, device=CPU), generators.borrowed():
            batch = _seeded_batch(load, indices, (*seed, number), generators, number == 0)
        yield batch


def _epoch_seed() -> tuple[int, int]:
    """New in each epoch, and fixed by `mx.random.seed` and `numpy.random.seed` together."""
    with using(device=CPU, trace=None, observers=()):
        key = int(ops.random.next_key().numpy()[0]) % 2**64
    return key, numpy_checksum()


class _Lost(Exception):
    """No answer will come from a worker."""


class _Processes:
    """Worker processes, which are stopped when this object is closed or dropped."""

    def __init__(self) -> None:
        chosen = multiprocessing.get_start_method(allow_none=True)
        self.forked = chosen == "fork" or (chosen is None and sys.platform == "linux")
        self._workers: list[Any] = []
        self._greeted: set[int] = set()
        self.close = weakref.finalize(self, _stop, self._workers, os.getpid())

    def begin_epoch(self, load: Load, count: int) -> None:
        """Give the workers the dataset as it is now. A forked one has it from birth."""
        work = None if self.forked else _pickled(load)
        generators = Generators()
        if self.forked:  # here, since a look at every object would make each child copy them all
            generators.find_new()
        while len(self._workers) < count:
            self._workers.append(_Forked(load, generators) if self.forked else _spawn())
        self._free: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for worker in self._workers:
            self._free.put((worker, work))

    def ask(self, request: Any) -> Any:
        worker, work = self._free.get()
        try:
            if not self.forked and worker.pid not in self._greeted:
                self._greeted.add(worker.pid)
                worker.stdin.write(_greeting())
            worker.stdin.write(pickle.dumps((work, *request)))
            worker.stdin.flush()
            answer = pickle.load(worker.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            raise _Lost(f"a DataLoader worker (process {worker.pid}) {_fate(worker)}") from None
        finally:
            self._free.put((worker, None))
        payload, report = answer
        if report is None:
            return pickle.loads(payload)
        try:
            error = pickle.loads(payload)
        except Exception:
            raise _Lost(f"a DataLoader worker failed:\n{report}") from None
        raise error from _InWorker("\n" + report)


def _fate(worker: Any) -> str:
    worker.kill()  # in case it only closed its pipe
    code = worker.wait()
    if code >= 0:
        return f"exited with code {code}"
    return f"was killed by signal {-code}" + (", perhaps for lack of memory" if code == -9 else "")


def _stop(workers: list[Any], parent: int) -> None:
    if os.getpid() != parent:  # a forked copy of this object does not own them
        return
    for worker in workers:
        worker.kill()
    for worker in workers:
        worker.wait()
        for pipe in (worker.stdin, worker.stdout):
            with contextlib.suppress(OSError):
                pipe.close()


class _Forked:
    """A copy of this process that serves batches, with the methods of `subprocess.Popen`."""

    def __init__(self, load: Load, generators: Generators) -> None:
        (requests, to_child), (from_child, answers) = os.pipe(), os.pipe()

        def main() -> None:
            os.close(to_child)
            os.close(from_child)
            if machine.native:
                machine.native.start_threads(1)
            if gc.get_freeze_count():  # the parent's look has missed those
                gc.unfreeze()
                generators.find_new()
            gc.freeze()
            _serve(
                load, generators, os.fdopen(requests, "rb"), os.fdopen(answers, "wb"), pickle.dumps
            )

        self._process = multiprocessing.get_context("fork").Process(target=main, daemon=True)
        with warnings.catch_warnings():  # of forking with threads; the kernels' pool survives it
            warnings.simplefilter("ignore", DeprecationWarning)
            self._process.start()
        os.close(requests)
        os.close(answers)
        self.stdin, self.stdout = os.fdopen(to_child, "wb"), os.fdopen(from_child, "rb")
        self.pid, self.kill = self._process.pid, self._process.kill

    def wait(self) -> int:
        self._process.join(5)
        return self._process.exitcode or 0


def _spawn() -> subprocess.Popen[bytes]:
    environment = {**os.environ, "TINYHYBRID_NUM_THREADS": "1"}
    if not machine.native:
        environment["TINYHYBRID_KERNELS"] = "numpy"  # or each worker would say so again
    command = [sys.executable, "-c", _BOOT]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


def _pickled(load: Load) -> bytes:
    import cloudpickle  # unlike pickle, it can send lambdas and a notebook's classes

    try:
        return cloudpickle.dumps(load)
    except Exception as error:
        raise WorkerError(
            f"the dataset cannot be sent to a worker process: {error}",
            hint="Use thread_pool=True or num_workers=0.",
        ) from error


def _greeting() -> bytes:
    """What a new interpreter reads first: where modules are, and whether `mxnet` means us."""
    package = sys.modules[_PACKAGE]
    path = [*sys.path, os.path.dirname(package.__path__[0])]
    return pickle.dumps(path) + pickle.dumps(sys.modules.get("mxnet") is package)


def _spawned_main() -> None:
    import cloudpickle

    from ..._alias import alias_mxnet

    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that a dataset's `print` stays out of the answers
    if pickle.load(requests):
        alias_mxnet(force=True)
    _serve(None, Generators(), requests, answers, cloudpickle.dumps)


def _serve(
    load: Any,
    generators: Generators,
    requests: IO[bytes],
    answers: IO[bytes],
    dumps: Callable[..., bytes],
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then stops us
    is_first = True
    with contextlib.suppress(EOFError, BrokenPipeError):  # the parent has gone
        while True:
            work, indices, numpy_mode, seed = pickle.load(requests)
            try:
                if work is not None:
                    generators.put_back()
                    load, is_first = None, True
                    gc.unfreeze()
                    gc.collect()  # the last epoch's dataset
                    load = pickle.loads(work)
                    generators.find_new()
                    gc.freeze()
                with modes.using(**numpy_mode), using(recording=False, training=False, device=CPU):
                    batch = _seeded_batch(load, indices, seed, generators, is_first)
                    answer: Any = dumps(batch, pickle.HIGHEST_PROTOCOL), None
                is_first = False
            except Exception as error:
                answer = b"", traceback.format_exc()
                with contextlib.suppress(Exception):
                    answer = dumps(error), answer[1]
            sys.stdout.flush()
            pickle.dump(answer, answers)
            answers.flush()


def _seeded_batch(
    load: Load, indices: Any, seed: Any, generators: Generators, is_first: bool
) -> Any:
    """Older objects are frozen, so looking for new generators is quick."""
    generators.seed(seed)
    batch = load(indices)
    if is_first and generators.find_new():  # made on first use, and so alike in every worker
        generators.seed(seed)
        return load(indices)
    return batch
