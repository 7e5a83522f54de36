"""How a kernel attaches to a primitive."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._core.op import Primitive
from .._core.plan import forget_plans
from .._core.spec import FLOAT32, Spec
from . import machine


class Call(NamedTuple):
    """A native kernel and its settled numbers."""

    kernel: str | int  # the name in its `KERNEL(...)`, or an address
    #: Integers pass as they are, floats as their bits, and NumPy arrays as their addresses.
    params: Sequence[Any] = ()
    scratch: int = 0  # bytes, aligned to 64 and not cleared
    keep: Any = None  # anything else that must live as long as the launch


#: `binder(*input_specs, **attrs)` gives a `Call`, or any `Launch`, or None to decline.
Binder = TypeVar("Binder", bound=Callable[..., Any])
BINDERS: dict[Primitive, list[Callable[..., Any]]] = {}


def kernel(*ops: Primitive) -> Callable[[Binder], Binder]:
    """Offer a kernel for `ops`. The latest offer is asked first; if all decline, NumPy runs.

    A binder sees only Specs that the shape rule accepted, and never an empty array.
    """

    def register(binder: Binder) -> Binder:
        for op in ops:
            BINDERS.setdefault(op, []).insert(0, binder)
        forget_plans()
        return binder

    return register


@contextmanager
def kernels_off() -> Iterator[None]:
    """Bind only NumPy references inside a `with` block. Compiled programs stay as they are."""

    def offer(binders: dict[Primitive, list[Callable[..., Any]]]) -> None:
        forget_plans()
        BINDERS.clear()
        BINDERS.update(binders)

    offered = dict(BINDERS)
    offer({})
    try:
        yield
    finally:
        offer(offered)


def all_float32(*specs: Spec) -> bool:
    return all(spec.dtype == FLOAT32 for spec in specs)


def native_launch(call: Call, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> Any:
    kernel = call.kernel
    if isinstance(kernel, str):
        kernel = machine.native.kernel_address(kernel, machine.level)
    params = np.array([v if type(v) is int else _as_integer(v) for v in call.params], np.int64)
    return machine.native.Launch(kernel, params, inputs, outputs, call.scratch, call)


def _as_integer(value: Any) -> int:
    if isinstance(value, float):
        return struct.unpack("q", struct.pack("d", value))[0]
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        return value.__array_interface__["data"][0]
    return value
