"""The methods that give a parameter its shape, dtype, values and devices."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from .. import initializer
from .._core import sparse
from .._core.assign import overwrite
from .._core.autodiff.tape import Leaf
from .._core.device import CPU, Device
from .._core.errors import ArgumentError, ShapeError, TraceError, warn
from .._core.spec import Shape
from .._core.state import state, using
from .._core.tensor import Tensor, from_numpy
from .._mxnet.frontend.all_or_nothing import uninterrupted
from .._mxnet.frontend.context import device_of
from .._mxnet.frontend.convert import tensor_from
from .._mxnet.frontend.modes import modes
from .._mxnet.operators.attrs import to_dtype
from ._parameter_arrays import ParameterArrays

_UNKNOWN = -1


def devices_of(ctx: Any = None, device: Any = None) -> list[Device]:
    """The devices meant by a `ctx=` or `device=` argument, which may be a list."""
    given = device if ctx is None else ctx
    if not isinstance(given, (list, tuple)):
        return [device_of(ctx, device)]
    if not given:
        raise ArgumentError("the list of devices is empty")
    return list(dict.fromkeys(map(device_of, given)))


def outside_any_graph(device: Device) -> Any:
    return using(trace=None, recording=False, observers=(), device=device)


class ParameterValues(ParameterArrays):
    """A part of `Parameter`: all that happens to it between steps of training."""

    init: Any
    _path = ""  # where it was last collected or loaded, within its network
    _is_attribute = False  # of some block
    _layout = "OIK"  # for initialisers: the order of a weight's outputs, inputs and kernel
    _shape: Shape | None
    _dtype: Any
    _allow_deferred_init: bool
    _place: Callable[[Tensor, list[Device]], None]

    @property
    def shape(self) -> Any:
        """The size of each axis. One that is not known yet is 0, or -1 in NumPy mode."""
        if self._shape is None or modes.np_shape:
            return self._shape
        return tuple(max(size, 0) for size in self._shape)

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._shape = self._merged_shape(shape)

    def _merged_shape(self, shape: Any) -> Shape:
        """What is known of the shape together with `shape`, which must not contradict it."""
        sizes = shape if isinstance(shape, (tuple, list)) else (shape,)
        new = tuple(operator.index(size) if size and size > 0 else _UNKNOWN for size in sizes)
        if self._shape is None:
            return new
        pairs = list(zip(self._shape, new, strict=False))
        clashes = any(_UNKNOWN not in pair and pair[0] != pair[1] for pair in pairs)
        if clashes or len(new) != len(self._shape):
            raise ShapeError(f"parameter {self.name!r} has shape {self.shape}, not {tuple(sizes)}")
        return tuple(map(max, pairs))  # a known size is greater than `_UNKNOWN`

    @property
    def _shape_is_known(self) -> bool:
        return self._shape is not None and _UNKNOWN not in self._shape

    @property
    def dtype(self) -> Any:
        """The type of the elements. Setting it casts them."""
        return self._dtype.type

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        self.cast(dtype)

    def initialize(
        self,
        init: Any = None,
        ctx: Any = None,
        default_init: Any = None,
        force_reinit: bool = False,
        device: Any = None,
    ) -> None:
        """Fill it on one device or several: now, or as soon as its shape is known.

        The initialiser is `init`, else the parameter's own, else `default_init`, else `Uniform()`.
        A `default_init` that asks for it by name, as `Mixed` can, overrides a layer's 0 or 1.
        """
        if self._copies and not force_reinit:
            warn(f"Parameter {self.name!r} is already initialized. Use force_reinit=True.")
            return
        own, general = (self.init, default_init) if init is None else (None, init)
        names = self.name, self._path or self.name, self._path.rpartition(".")[2] or self.name
        chosen = initializer.create("uniform" if general is None else general)
        plan = chosen._for_parameter(names, own), devices_of(ctx, device)
        if not (self._shape_is_known or self._allow_deferred_init):
            raise ShapeError(
                f"cannot initialize {self.name!r}: its shape {self.shape} is not known"
            )
        self._deferred_init = plan
        self._finish_deferred_init()

    def set_data(self, data: Any) -> None:
        """Overwrite the values on every device."""
        if state.trace is not None:
            raise TraceError("set_data() cannot be part of a traced graph")
        if not self._copies and self._deferred_init is None:
            raise self._not_ready()
        value = tensor_from(data, self._dtype, CPU)
        self.shape = value.shape
        if self._deferred_init is not None:
            self._place(value, self._deferred_init[1])
            return
        values = [from_numpy(value.data, device) for device in self._copies]
        with uninterrupted() if len(values) > 1 else nullcontext():
            for tensor, each in zip(self._copies.values(), values, strict=True):
                overwrite(tensor, each)

    def cast(self, dtype: Any) -> None:
        """Convert the values and the gradient to another dtype."""
        dtype = to_dtype(dtype)
        if self._copies and dtype != self._dtype:
            self._place(from_numpy(self._tensors()[0].numpy().astype(dtype)), list(self._copies))
        self._dtype = dtype

    def reset_ctx(self, ctx: Any) -> None:
        """Move to another device, or to several."""
        if self._deferred_init is not None:
            self._deferred_init = self._deferred_init[0], devices_of(ctx)
        elif self._copies:
            self._place(self._tensors()[0], devices_of(ctx))
        else:  # a ValueError, as in MXNet: model zoos catch it
            hint = "Call .initialize(ctx=...) on the network."
            raise ArgumentError(f"parameter {self.name!r} has not been initialized", hint)

    def reset_device(self, device: Any) -> None:
        """Move to another device, or to several."""
        self.reset_ctx(device)

    def zero_grad(self) -> None:
        """Set the gradient to 0, as `grad_req="add"` needs between steps."""
        for tensor in self._copies.values():
            if isinstance(tensor.node, Leaf):
                with outside_any_graph(tensor.device):
                    overwrite(tensor.node.grad, sparse.zeros(tensor.node.grad.spec, tensor.device))
