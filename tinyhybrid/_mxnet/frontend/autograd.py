"""The three steps to a gradient: `attach_grad`, `record` and `backward`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..._core import ops, sparse
from ..._core.autodiff import tape
from ..._core.autodiff.grad import grad as tape_grad
from ..._core.errors import ArgumentError, TraceError
from ..._core.plan import Plans
from ..._core.state import Scope, state, using
from ..._core.tensor import Tensor, from_numpy
from ..operators import OPERATORS
from .handle import Handle

Self = TypeVar("Self", bound="Differentiable")
#: In a graph it is `BlockGrad`. Run eagerly, it leaves nothing on the tape.
_detach: Any = OPERATORS["BlockGrad"].as_view()
_detach.run, _detach.plans = lambda inputs, attrs, device: (inputs[0].detached(),), Plans()
_detach.cuts_history = True


class _Walk:
    """What `.backward()` runs. It is the engine's own function, until a part is swapped."""

    def __init__(self) -> None:
        self._parts: dict[str, Any] = {}
        self.use(floats=tape.backward, around=None)

    def use(self, **parts: Any) -> None:
        """`floats` may be a user's walk. One for integers goes `around` it, and is given it."""
        self._parts.update(parts)
        floats, around = self._parts["floats"], self._parts["around"]
        self.backward = floats if around is None else partial(around, floats)


walk = _Walk()


def record(train_mode: bool = True) -> Scope:
    """In `with record():` operations go on the tape, and Dropout and BatchNorm are training."""
    return using(recording=True, training=bool(train_mode))


def pause(train_mode: bool = False) -> Scope:
    """In `with pause():` nothing goes on the tape."""
    return using(recording=False, training=bool(train_mode))


def train_mode() -> Scope:
    """In `with train_mode():` Dropout and BatchNorm are training, recorded or not."""
    return using(training=True)


def predict_mode() -> Scope:
    """In `with predict_mode():` Dropout and BatchNorm are predicting, recorded or not."""
    return using(training=False)


class Differentiable(Handle):
    """A part of `Array`: asking for gradients, and computing them."""

    __slots__ = ()
    stype: Any

    def attach_grad(self, grad_req: str = "write", stype: str | None = None) -> None:
        """Ask for this array's gradient. Any history that it has is cut here.

        With `grad_req="write"` each backward pass overwrites `.grad`; with "add" they add up.
        `stype` is how the gradient is stored: by default, as this array is.
        """
        if state.trace is not None:
            raise TraceError("attach_grad() cannot be part of a traced graph")
        if self._tensor.node is not None and not isinstance(self._tensor.node, tape.Leaf):
            self._tensor = self._tensor.detached()
        spec = self._tensor.spec._replace(stype=stype or self.stype)
        grad = None if spec.stype == "default" else sparse.zeros(spec, self._tensor.device)
        attach_leaf(self._tensor, grad_req, grad)

    @property
    def grad(self: Self) -> Self | None:
        """Where `backward` puts this array's gradient. None before `attach_grad`."""
        if state.watch is not None and state.watch.strict:
            raise TraceError("it reads .grad, which may be another array at the next call")
        node = self._tensor.node
        return self._wrap(node.grad) if isinstance(node, tape.Leaf) else None

    def detach(self: Self) -> Self:
        """The same memory, with no history: no gradient flows back through it."""
        if state.trace is None and self._tensor.data is not None:
            return self._wrap(self._tensor.detached())
        return self._call(_detach, (self,), {})

    def backward(
        self: Self,
        out_grad: Self | None = None,
        retain_graph: bool = False,
        train_mode: bool = True,
    ) -> None:
        """Compute the gradients of this array's sum, or of its product with `out_grad`.

        The recorded history is freed, unless `retain_graph` keeps it for another pass.
        """
        if out_grad is not None and not isinstance(out_grad, Differentiable):
            raise ArgumentError(f"out_grad must be an array, not {type(out_grad).__name__}")
        training = state.training
        try:
            state.training = train_mode
            walk.backward(
                [self._tensor], [None if out_grad is None else out_grad._tensor], retain_graph
            )
        finally:
            state.training = training


def attach_leaf(tensor: Tensor, grad_req: str, grad: Tensor | None = None) -> None:
    """Make `tensor` a leaf of the tape. With "null", make it a constant again."""
    if grad_req not in ("write", "add", "null"):
        raise ArgumentError(f"grad_req must be 'write', 'add' or 'null', not {grad_req!r}")
    if grad_req == "null":
        tensor.node = None
        return
    if tensor.dtype.kind in "iu":
        from . import integer_gradients

        walk.use(around=integer_gradients.backward)
    with using(device=tensor.device, trace=None, observers=()):
        grad = _untouched_zeros(tensor) if grad is None else grad
    tensor.node, tensor.index = tape.Leaf(tensor, grad, accumulates=grad_req == "add"), 0


def gradients_of(
    heads: Sequence[Tensor],
    seeds: Sequence[Tensor | None],
    variables: Sequence[Tensor],
    retain: bool,
    create_graph: bool = False,
) -> list[Tensor]:
    """The gradients of `variables`, be they floats or integers."""
    whole = [x for x in variables if x.dtype.kind in "iu"]
    if not whole:
        return tape_grad(heads, seeds, variables, retain, create_graph)
    from .integer_gradients import of_integers

    found = tape_grad(heads, seeds, variables, True, create_graph)
    own = dict(
        zip(whole, of_integers(heads, seeds, [(x.node, x.index) for x in whole]), strict=True)
    )
    return [dx if own.get(x) is None else own[x] for x, dx in zip(variables, found, strict=True)]


def _untouched_zeros(like: Tensor) -> Tensor:
    """Fresh pages take no memory until written, so a model that only predicts is half the size."""
    nbytes = like.spec.nbytes if like.data is not None and like.spec.stype == "default" else 0
    if like.device.kind != "cpu" or nbytes < 1 << 18:
        return ops.zeros_like(like)
    block = np.zeros(nbytes + 64, "uint8")
    to_cache_line = -block.ctypes.data % 64
    return from_numpy(np.ndarray(like.shape, like.dtype, block, to_cache_line), like.device)
