"""Devices, downloads, and small tools that tests and tutorials use."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .. import context
from .._core.errors import ArgumentError
from .._core.state import state
from .._files.atomic import expand
from .._mxnet.frontend.context import Context, device_of
from ..util import setenv


def default_context() -> Context:
    """The device on which tests run: the current one."""
    return context.current_context()


def set_default_context(ctx: Context) -> None:
    """Make a device the current one, for this thread."""
    state.device = device_of(ctx)


def set_default_device(device: Context) -> None:
    """`set_default_context`, under its name in MXNet 2."""
    set_default_context(device)


def default_dtype() -> Any:
    """The dtype of the arrays that tests make: float32."""
    return np.float32


def list_gpus() -> range:
    """The numbers of the graphics cards that can be used."""
    return range(context.num_gpus())


def np_reduce(dat: Any, axis: Any, keepdims: bool, numpy_reduce_func: Callable[..., Any]) -> Any:
    """Reduce over several axes, or with None all, by a function that takes one at a time."""
    axes = range(dat.ndim) if axis is None else np.atleast_1d(axis) % dat.ndim
    for each in sorted(axes, reverse=True):
        dat = numpy_reduce_func(dat, axis=each)
    return np.expand_dims(dat, tuple(axes)) if keepdims else dat


def collapse_sum_like(a: Any, shape: tuple[int, ...]) -> Any:
    """Undo broadcasting, by summing a NumPy array down to `shape`."""
    padded = (1,) * (a.ndim - len(shape)) + tuple(shape)
    return a.sum(tuple(i for i, size in enumerate(padded) if size != a.shape[i])).reshape(shape)


def retry(n: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorate a test so that it fails only if an assertion fails `n` times."""

    def decorate(test: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(test)
        def repeated(*args: Any, **kwargs: Any) -> Any:
            for _ in range(n - 1):
                with contextlib.suppress(AssertionError):
                    return test(*args, **kwargs)
            return test(*args, **kwargs)

        return repeated

    return decorate


@contextlib.contextmanager
def environment(*args: Any) -> Iterator[None]:
    """Set environment variables for a while: a name and a value, or a dict. None unsets one."""
    if len(args) != 2 and not (len(args) == 1 and isinstance(args[0], Mapping)):
        raise ArgumentError("environment takes a name and a value, or one dict")
    changes = dict([args]) if len(args) == 2 else args[0]

    def put(values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            setenv(name, value)

    before = {name: os.environ.get(name) for name in changes}
    try:
        put(changes)
        yield
    finally:
        put(before)


@contextlib.contextmanager
def discard_stderr() -> Iterator[None]:
    """Hide what is written to `sys.stderr`."""
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stderr(nowhere):
        yield


def is_op_runnable() -> bool:
    """True: every operator runs on every device."""
    return True


def has_tvm_ops() -> bool:
    """False: no operator is compiled by TVM."""
    return False


def is_cd_run() -> bool:
    """Has the environment variable CD_JOB marked this as a release build?"""
    return os.environ.get("CD_JOB") == "1"


def download(
    url: str, fname: Any = None, dirname: Any = None, overwrite: bool = False, retries: int = 5
) -> str:
    """Fetch a file, unless it is there already. Returns its path."""
    from .._files import download as files

    folder = "" if dirname is None else expand(dirname)
    path = os.path.join(folder, "" if fname is None else expand(fname))
    return files.download(url, path or None, overwrite, retries=retries)


def get_mnist(path: Any = None) -> dict[str, Any]:
    """MNIST as NumPy arrays: "train_data", "train_label", "test_data" and "test_label".

    The images are (count, 1, 28, 28), from 0 to 1. They are kept in `path`, or the usual cache.
    """
    from ..gluon.data.vision import MNIST

    found = {}
    for part in ("train", "test"):
        images, labels = MNIST(path, train=part == "train")[:]
        found[f"{part}_data"] = np.asarray(images, np.float32).transpose(0, 3, 1, 2) / 255
        found[f"{part}_label"] = np.asarray(labels).astype(np.int8)
    return found


def get_mnist_iterator(
    batch_size: int, input_shape: Any, num_parts: int = 1, part_index: int = 0, path: Any = None
) -> tuple[Any, Any]:
    """Batches of one part of MNIST's training set, shuffled, and of its test set."""
    from ..io import NDArrayIter

    mnist = get_mnist(path)

    def batches(part: str) -> Any:
        images, labels = (mnist[f"{part}_{x}"][part_index::num_parts] for x in ("data", "label"))
        images, labels = images.reshape(-1, *input_shape), labels.astype(np.float32)
        return NDArrayIter(images, labels, batch_size, shuffle=part == "train")

    return batches("train"), batches("test")


class DummyIter:
    """Gives the first batch of a real iterator for ever: for timing everything but the data."""

    def __init__(self, real_iter: Any) -> None:
        self.provide_data, self.provide_label = real_iter.provide_data, real_iter.provide_label
        self.batch_size, self.the_batch = real_iter.batch_size, next(real_iter)

    def __iter__(self) -> DummyIter:
        return self

    def __next__(self) -> Any:
        """The same batch again."""
        return self.the_batch

    next = __next__
