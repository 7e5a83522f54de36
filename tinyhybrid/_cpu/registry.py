"""How a kernel attaches to a primitive."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from .._core.op import Attrs, Primitive
from .._core.plan import forget_plans
from .._core.spec import Spec

#: `binder(*input_specs, **attrs)` gives a `Call`, or any `Launch`, or None to decline.
Binder = TypeVar("Binder", bound=Callable[..., Any])
BINDERS: dict[Primitive, list[Callable[..., Any]]] = {}
_switched_off: set[str] = set()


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


def offers(op: Primitive, inputs: Sequence[Spec], attrs: Attrs) -> Iterator[Any]:
    """The kernels that would run `op` on such inputs, the best first."""
    for binder in BINDERS.get(op, ()) if "all" not in _switched_off else ():
        offer = binder(*inputs, **attrs)
        if offer is not None and getattr(offer, "kernel", None) not in _switched_off:
            yield offer


def kernel_name(op: Primitive, inputs: Sequence[Spec], attrs: Attrs) -> str:
    """Of the best offer, if that is a C kernel."""
    name = getattr(next(offers(op, inputs, attrs), None), "kernel", "")
    return name if isinstance(name, str) else ""


@contextmanager
def kernels_off(*names: str) -> Iterator[None]:
    """Inside a `with` block, bind none of the named kernels, or with "all" only NumPy references.

    Compiled programs stay as they are.
    """
    added = set(names) - _switched_off
    _switched_off.update(added)
    forget_plans()
    try:
        yield
    finally:
        _switched_off.difference_update(added)
        forget_plans()
