"""How a kernel attaches to a primitive."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from .._core.op import Primitive
from .._core.plan import forget_plans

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
