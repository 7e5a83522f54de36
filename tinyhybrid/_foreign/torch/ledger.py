"""Which value of the graph each of PyTorch's tensors stands for, as they are written in place.

A graph has no writes. So after one, the tensor stands for a new value. If it is a view, so does its
base, and so do the base's other views. Those values are added to the graph when they are read.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from ..._core import ops
from ..._core.device import CPU
from ..._core.op import Attrs, Op, Tensors, as_tuple
from ..._core.origin import Origin
from ..._core.spec import Spec
from ..._core.state import using
from ..._core.tensor import Tensor, from_numpy
from ..._core.trace import Trace
from .opaque import Opaque
from .rules.common import places
from .rules.indexing import put_at
from .table import Translated
from .values import as_ours, is_plain, numbers_of, spec_of


class Lost(BaseException):
    """The code does what no graph of operators could show. Its `except` must not catch this."""

    def __init__(self, reason: str) -> None:
        self.reason = reason
        self.path: str | None = None  # of the innermost module that could run as a whole instead


class View(NamedTuple):
    """How a tensor that shares the memory of its `base` was made. With no `op`, it is all of it."""

    base: Held
    op: Op | None
    attrs: Attrs
    others: Tensors  # the inputs after the base
    output: int
    cuts: bool  # no gradient passes back through it


@dataclass(eq=False)
class Held:
    tensor: torch.Tensor  # kept, so that no other gets its id
    symbol: Tensor
    view: View | None = None
    is_cut: bool = False  # it was made under `no_grad`, which shows once it is used outside
    seen: int = 0  # the root's count of writes, when `symbol` was right
    hooks: int | None = None  # how many it had when it was first read
    # Of a root:
    writes: int = 0
    pending: Held | None = None  # a view whose latest write has yet to reach it
    has_views: bool = False
    root: Held = field(init=False)

    def __post_init__(self) -> None:
        self.root = self.view.base.root if self.view else self
        self.seen = self.root.writes


@dataclass(eq=False)
class Entry:
    """An input of the graph that the call does not give: its `value` at first, and its `tensor`."""

    symbol: Tensor
    tensor: torch.Tensor
    value: Tensor


def _write_through(whole: Tensor, part: Tensor, *others: Tensor, view: _Viewing) -> Tensor:
    """`whole`, after a view of it was overwritten with `part`."""
    positions = as_tuple(view.op(places(whole), *others, **dict(view.attrs)))[view.output]
    return put_at(whole, positions, part)


class _Viewing(NamedTuple):
    op: Op
    attrs: tuple[tuple[str, Any], ...]
    output: int

    def __str__(self) -> str:
        return self.op.title


def _write_unrecorded(old: Tensor, new: Tensor) -> Tensor:
    """A write that autograd does not see: the values are new, but the gradient goes to the old."""
    return ops.stop_gradient(new) + ops.keep(
        ops.absolute(old) < float("inf"), old - ops.stop_gradient(old)
    )


def _detach(x: Tensor) -> Tensor:
    """What was computed under `torch.no_grad()` passes no gradient back."""
    return ops.stop_gradient(x)


DETACH = Translated("detach", _detach)
_WRITE_THROUGH = Translated("write_through_view", _write_through)
_WRITE_UNRECORDED = Translated("write_without_grad", _write_unrecorded)


class Ledger:
    """`origin(between_layers)` says where the code is."""

    def __init__(self, origin: Callable[[bool], Origin]) -> None:
        self.trace, self._origin = Trace(device=CPU), origin
        self.trace.fixes_mode = False  # each operator has its mode among its attributes
        self.entries: dict[Tensor, Entry] = {}
        self.varying: set[Tensor] = set()  # what may differ from call to call
        self.flowing: set[Tensor] = set()  # what a gradient could pass through
        self.held: dict[int, Held] = {}

    def add(
        self,
        op: Op,
        inputs: Sequence[Tensor],
        attrs: Attrs,
        specs: Sequence[Spec],
        own: bool = True,
    ) -> Tensors:
        """`own` is False for a node that the layer that is running did not ask for."""
        with using(origin=self._origin(not own)):
            outputs = self.trace.append(op, tuple(inputs), attrs, specs)
        if not op.title.endswith("_like") and not op.title.startswith("new_"):  # only a shape
            if not self.varying.isdisjoint(inputs):
                self.varying.update(outputs[:1] if "lengths" in attrs else outputs)
            if not self.flowing.isdisjoint(inputs) and op.title != "detach":
                self.flowing.update(each for each in outputs if each.dtype.kind == "f")
        return outputs

    def enter(
        self, tensor: torch.Tensor, varies: bool, flows: bool, is_given: bool = False
    ) -> Held:
        """Make an input of the graph. A weight's numbers are not copied, unless it is written."""
        if not is_plain(tensor):
            raise Lost(f"it uses a {_kind_of(tensor)} tensor")
        symbol = self.trace.input(spec_of(tensor))
        if not is_given:
            is_weight = isinstance(tensor, torch.nn.Parameter)
            value = from_numpy(numbers_of(tensor)) if is_weight else as_ours(tensor)
            self.entries[symbol] = Entry(symbol, tensor, value)
        self.varying.update([symbol] * varies)
        self.flowing.update([symbol] * (flows and tensor.is_floating_point()))
        return self.made(tensor, symbol)

    def made(self, tensor: torch.Tensor, symbol: Tensor, view: View | None = None) -> Held:
        held = self.held[id(tensor)] = Held(tensor, symbol, view, not torch.is_grad_enabled())
        held.root.has_views |= view is not None
        return held

    def read(self, held: Held) -> Tensor:
        """The value that the tensor has now, for an operator to take."""
        symbol = self.present(held)
        if symbol not in self.flowing or not torch.is_grad_enabled():
            return symbol
        if held.is_cut:
            held.symbol, held.is_cut = self.detached(symbol), False
        elif held.hooks is None:
            hooks = list((held.tensor._backward_hooks or {}).values())
            held.hooks = len(hooks)
            held.symbol = self._hooked(symbol, hooks) if hooks else symbol
        return held.symbol

    def detached(self, symbol: Tensor) -> Tensor:
        return self.add(DETACH, [symbol], {}, [symbol.spec], own=False)[0]

    def _hooked(self, symbol: Tensor, hooks: list[Any]) -> Tensor:
        def code(x: torch.Tensor) -> torch.Tensor:
            for hook in hooks if x.requires_grad else ():
                x.register_hook(hook)
            return x

        op = Opaque("hook", code, [symbol.spec], [symbol.spec], [False], seeded=False)
        op.label, op.users_code = "register_hook", hooks
        return self.add(op, [symbol], {"runs_in": "PyTorch"}, [symbol.spec], own=False)[0]

    def check_hooks(self) -> None:
        for held in self.held.values():
            if held.hooks is not None and held.hooks != len(held.tensor._backward_hooks or ()):
                raise Lost("it registers a hook on a tensor that it has used already")

    def present(self, held: Held) -> Tensor:
        if held.seen == held.root.writes:
            return held.symbol
        self._flush(held.root)
        if held.seen != held.root.writes and (view := held.view) is not None:
            held.symbol = base = self.present(view.base)
            if view.op is not None:
                inputs = [base, *view.others]
                specs = view.op.infer_specs([each.spec for each in inputs], view.attrs)
                held.symbol = self.add(view.op, inputs, view.attrs, specs, own=False)[view.output]
            held.seen, held.is_cut = held.root.writes, view.cuts
        return held.symbol

    def before_writing(self, held: Held) -> None:
        """A weight's entry shares its memory until now."""
        if not isinstance(held.root.tensor, torch.nn.Parameter):
            return
        for entry in self.entries.values():
            if entry.tensor is held.root.tensor:
                entry.value = from_numpy(entry.value.numpy().copy())

    def write(self, held: Held, symbol: Tensor) -> None:
        """The tensor has just been read, and now holds `symbol`."""
        if not torch.is_grad_enabled() and not held.is_cut:
            symbol = self._unrecorded(held.symbol, symbol)
        root = held.root
        root.writes += 1
        root.pending = held if held.view else None
        held.symbol, held.seen = symbol, root.writes

    def _unrecorded(self, old: Tensor, new: Tensor) -> Tensor:
        if old in self.flowing:
            return self.add(_WRITE_UNRECORDED, [old, new], {}, [old.spec], own=False)[0]
        return self.detached(new) if new in self.flowing else new

    def _flush(self, root: Held) -> None:
        held, root.pending = root.pending, None
        while held is not None and (view := held.view) is not None:
            base, new = view.base, held.symbol
            if view.op is not None and view.op.title != "detach":
                how = {"view": _Viewing(view.op, tuple(view.attrs.items()), view.output)}
                inputs = [base.symbol, new, *view.others]
                new = self.add(_WRITE_THROUGH, inputs, how, [base.symbol.spec], own=False)[0]
            base.symbol = self._unrecorded(base.symbol, new) if view.cuts else new
            base.seen, held = root.writes, base


def _kind_of(tensor: torch.Tensor) -> str:
    dense = tensor.layout == torch.strided
    return "nested" if tensor.is_nested else str(tensor.dtype if dense else tensor.layout)


def specs_of(tensors: Sequence[torch.Tensor]) -> list[Spec]:
    for tensor in tensors:
        if not is_plain(tensor):
            raise Lost(f"it makes a {_kind_of(tensor)} tensor")
    return list(map(spec_of, tensors))
