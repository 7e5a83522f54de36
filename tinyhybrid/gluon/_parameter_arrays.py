"""The methods that read a parameter: its array and its gradient, on each device."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._core.autodiff.tape import Leaf
from .._core.device import Device
from .._core.errors import Error
from .._core.state import state
from .._core.tensor import Tensor
from .._mxnet.frontend.context import Context, context_of, device_of
from .._mxnet.frontend.modes import modes
from .._mxnet.frontend.numpy_array import default_kind


class DeferredInitializationError(Error):
    """A parameter was read before its shape was known."""


class ParameterArrays:
    """A part of `Parameter`: all that a step of training asks of it."""

    name: str
    shape: Any
    _stype: str
    _kind: Any
    _copies: dict[Device, Tensor]
    _deferred_init: tuple[Any, list[Device]] | None
    _finish_deferred_init: Callable[[], None]

    def data(self, ctx: Context | None = None, device: Context | None = None) -> Any:
        """The live array on a device: writing to it changes the parameter."""
        self._must_be("default", "row_sparse_data(row_id)")
        return self._wrap(self._tensor_for(ctx, device))

    def _tensor_for(self, ctx: Context | None, device: Context | None) -> Tensor:
        wanted = None if ctx is None and device is None else device_of(ctx, device)
        return self._tensor_on(wanted)

    def _as_argument(self, device: Device) -> Tensor:
        """What `hybrid_forward` is given. A subclass may change `data`, as weight dropout does."""
        if type(self).data is ParameterArrays.data or modes.on_symbols:
            return self._tensor_on(device)
        return self.data(context_of(device))._tensor

    def list_data(self) -> list[Any]:
        """The live array on each device."""
        self._must_be("default", "list_row_sparse_data(row_id)")
        return list(map(self._wrap, self._tensors()))

    def grad(self, ctx: Context | None = None, device: Context | None = None) -> Any:
        """The gradient on a device."""
        return self._gradient_of(self._tensor_for(ctx, device))

    def list_grad(self) -> list[Any]:
        """The gradient on each device."""
        return list(map(self._gradient_of, self._tensors()))

    def list_ctx(self) -> list[Context]:
        """The devices that it is on, or will be."""
        if self._deferred_init is not None:
            return list(map(context_of, self._deferred_init[1]))
        return [context_of(tensor.device) for tensor in self._tensors()]

    list_device = list_ctx

    def _wrap(self, tensor: Tensor) -> Any:
        return (self._kind or default_kind())._wrap(tensor)

    def _gradient_of(self, tensor: Tensor) -> Any:
        if not isinstance(tensor.node, Leaf):
            raise Error(f"parameter {self.name!r} has no gradient, because its grad_req is 'null'")
        return self._wrap(tensor.node.grad)

    def _tensors(self) -> list[Tensor]:
        if self._deferred_init is not None:
            self._finish_deferred_init()
        if not self._copies:
            raise self._not_ready()
        return list(self._copies.values())

    def _tensor_on(self, device: Device | None) -> Tensor:
        if modes.stand_in is not None and (symbolic := modes.stand_in(self)) is not None:
            return symbolic
        tensors = self._tensors()
        if device is None and len(tensors) == 1:
            return tensors[0]
        device = device or state.device
        if device not in self._copies:
            raise Error(
                f"parameter {self.name!r} is on {list(self._copies)}, not on {device}",
                hint="Move the input with .as_in_context(...), or the block with .reset_ctx(...).",
            )
        return self._copies[device]

    def _not_ready(self) -> Error:
        if self._deferred_init is None:
            hint = "Call .initialize() on the network first."
            return Error(f"parameter {self.name!r} has not been initialized", hint)
        return DeferredInitializationError(
            f"parameter {self.name!r} has no values yet: its shape {self.shape} is not known",
            hint="Pass one batch through the network first, or give in_units or in_channels.",
        )

    def _must_be(self, stype: str, otherwise: str) -> None:
        if self._stype != stype:
            hint = f"Read it with .{otherwise}."
            raise Error(f"parameter {self.name!r} has the stype {self._stype!r}", hint)
