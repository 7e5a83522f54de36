"""A parameter: an array on one or more devices, whose shape may wait for the first input."""

from __future__ import annotations

from typing import Any

from .. import initializer
from .._core import ops, sparse
from .._core.device import CPU, Device
from .._core.errors import ArgumentError, UnsupportedError
from .._core.jit import Untraceable, tracing_lock
from .._core.spec import Shape
from .._core.state import state
from .._core.tensor import Tensor, from_numpy
from .._mxnet.frontend.autograd import attach_leaf
from .._mxnet.frontend.checks import one_of
from .._mxnet.frontend.convert import tensor_from
from .._mxnet.frontend.numpy_array import default_kind
from .._mxnet.frontend.pickles import Pickled
from .._mxnet.frontend.private_names import ParameterNames
from .._mxnet.operators.attrs import to_dtype
from .._mxnet.operators.sparse import retain
from .._mxnet.symbol import Symbol
from ._misplaced import MISPLACED_ON_PARAMETER, misplaced_setting
from ._parameter_values import ParameterValues, outside_any_graph
from ._variables import variable_of


def wait_for_first_values() -> None:
    """A call that gives parameters their first values runs eagerly, and draws in eager order."""
    if state.watch is not None and state.watch.strict:
        raise Untraceable("its parameters are waiting for their shapes", for_now=True)


class Parameter(ParameterValues, ParameterNames, Pickled):
    """An array that a block keeps, and usually learns.

    Parameters
    ----------
    name : str
    grad_req : {"write", "add", "null"}
        Whether a backward pass overwrites its gradient, adds to it, or leaves it out.
    shape : tuple of int
        0 or -1 marks a size that is not known yet.
    dtype : str or numpy.dtype
    lr_mult, wd_mult : float
        Factors on the optimiser's learning rate and weight decay, for this parameter.
    init : Initializer or str
        Takes precedence over the initialiser that is given to its block.
    allow_deferred_init : bool
        Let `initialize` wait until the shape is known.
    differentiable : bool
        If False, `grad_req` is always "null".
    stype, grad_stype : {"default", "row_sparse"}
        A row-sparse parameter is read some rows at a time, with `row_sparse_data`. A row-sparse
        gradient holds only the rows that were used.
    """

    #: Is given the first values, and returns those to use. This is how ranks start out alike.
    _on_first_values: Any = None
    _unguarded = frozenset({"name"})  # `jit` guards all else that our own code reads

    def __init__(
        self,
        name: str = "weight",
        grad_req: str = "write",
        shape: Any = None,
        dtype: Any = "float32",
        lr_mult: float = 1.0,
        wd_mult: float = 1.0,
        init: Any = None,
        allow_deferred_init: bool = False,
        differentiable: bool = True,
        stype: str = "default",
        grad_stype: str = "default",
    ) -> None:
        sparse.check_stype(stype)
        sparse.check_stype(grad_stype)
        if stype == "csr":
            raise UnsupportedError("a parameter cannot be stored as csr")
        self._stype, self._grad_stype = stype, grad_stype
        self.name, self.init, self._allow_deferred_init = name, init, allow_deferred_init
        self.lr_mult, self.wd_mult = lr_mult, wd_mult
        self._dtype, self._differentiable = to_dtype(dtype), differentiable
        self._copies: dict[Device, Tensor] = {}
        #: Between `initialize` and knowing the shape: the initialiser and the devices.
        self._deferred_init: tuple[Any, list[Device]] | None = None
        self._kind: Any = None  # the class of the arrays that its block was last called with
        self._shape: Shape | None = None
        self._grad_req = ""
        self.grad_req = grad_req
        if shape is not None:
            self.shape = shape
        self._declared_shape = self._shape  # so that the views can say which sizes were inferred

    def __setattr__(self, name: str, value: Any) -> None:
        if name in MISPLACED_ON_PARAMETER and type(self) is Parameter:
            raise misplaced_setting(self, name, MISPLACED_ON_PARAMETER[name])
        if name == "_shape" and value is not None:  # GluonCV prunes networks by assigning lists
            value = tuple(value)
        object.__setattr__(self, name, value)

    @property
    def grad_req(self) -> str:
        """What a backward pass does to its gradient: "write", "add", or "null" to freeze it."""
        return self._grad_req

    @grad_req.setter
    def grad_req(self, request: str) -> None:
        one_of("grad_req", request, "write", "add", "null")
        request = request if self._differentiable else "null"
        if request != self._grad_req:
            self._grad_req = request
            for tensor in self._copies.values():
                self._attach(tensor)  # from zero, or "add" would count a spent gradient again

    def _attach(self, tensor: Tensor, grad: Tensor | None = None) -> None:
        if grad is None and self._grad_stype != "default":
            grad = sparse.zeros(tensor.spec._replace(stype=self._grad_stype), tensor.device)
        attach_leaf(tensor, self._grad_req, grad)

    # Giving it values

    def _finish_deferred_init(self) -> None:
        with tracing_lock():  # so that threads do it just once
            if self._deferred_init is None or not self._shape_is_known:
                return
            wait_for_first_values()
            init, devices = self._deferred_init
            with outside_any_graph(devices[0]):
                array = default_kind()._wrap(
                    ops.full(shape=self._shape, value=0, dtype=self._dtype)
                )
                name = initializer.InitDesc(self.name, {"__weight_layout__": self._layout})
                init._init_weight(name, array)
            self._place(array._tensor, devices)

    def _place(self, value: Tensor, devices: list[Device]) -> None:
        """Start afresh on `devices`, taking over `value`."""
        self._adopt(self._copies_of(value, devices))

    def _copies_of(self, value: Tensor, devices: list[Device]) -> dict[Device, Tensor]:
        if self._on_first_values is not None:
            value = self._on_first_values(value)
        copies = {}
        for device in devices:
            here = device is value.device
            copies[device] = value.detached() if here else from_numpy(value.numpy().copy(), device)
            self._attach(copies[device])
        return copies

    def _adopt(self, copies: dict[Device, Tensor]) -> None:
        value = next(iter(copies.values()))
        self._copies, self._deferred_init, self._on_first_values = copies, None, None
        self._shape, self._dtype = value.shape, value.dtype

    # Reading it in other forms

    def row_sparse_data(self, row_id: Any) -> Any:
        """A copy of some rows of a row-sparse parameter, on the device of `row_id`."""
        rows = self._row_numbers(row_id)
        return self._wrap(retain(self._tensor_on(rows.device), rows))

    def list_row_sparse_data(self, row_id: Any) -> list[Any]:
        """As `row_sparse_data`, for each device."""
        rows = self._row_numbers(row_id)
        return [self._wrap(retain(x, ops.transfer(rows, device=x.device))) for x in self._tensors()]

    def _row_numbers(self, row_id: Any) -> Tensor:
        self._must_be("row_sparse", "data()")
        if not hasattr(row_id, "_tensor"):
            raise ArgumentError(f"row_id must be an array, not {type(row_id).__name__}")
        return row_id._tensor

    def var(self) -> Any:
        """The symbol that stands for it when its block is called on symbols."""
        return Symbol._wrap(variable_of(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__} {self.name} (shape={self.shape}, dtype={self._dtype})"

    def __getstate__(self) -> dict[str, Any]:
        values = self._tensors()[0].numpy() if self._copies else None
        return {**vars(self), "_copies": (values, list(self._copies)), "_on_first_values": None}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, _copies={})
        values, devices = saved["_copies"]
        if devices:
            self._place(from_numpy(values.copy()), devices)


class Constant(Parameter):
    """A parameter with a given value, which is saved and moved with its block but never learned.

    Gluon 1 writes `Constant(name, value)` and Gluon 2 `Constant(value)`. Both work.
    """

    def __init__(self, name: Any = "const", value: Any = None) -> None:
        if value is None:
            name, value = "const", name
        dtype = value._tensor.dtype if hasattr(value, "_tensor") else to_dtype(None)
        self.value = default_kind()._wrap(tensor_from(value, dtype, CPU))
        init = initializer.Constant(self.value)
        super().__init__(name, "null", self.value.shape, dtype, init=init, differentiable=False)
