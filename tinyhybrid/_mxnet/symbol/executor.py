"""A symbol with an array for each variable, compiled and ready to run."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..._core import ops
from ..._core.assign import overwrite
from ..._core.autodiff import tape
from ..._core.errors import (
    ArgumentError,
    AutogradError,
    DeviceError,
    ShapeError,
    UnsupportedError,
)
from ..._core.node import ancestors
from ..._core.spec import UNKNOWN, Spec
from ..._core.state import using
from ..._core.tensor import Tensor
from ..frontend.autograd import gradients_of
from ..frontend.checks import one_of
from ..frontend.context import Context, context_of, device_of
from ..frontend.convert import tensor_from
from ..frontend.legacy import NDArray
from ..frontend.numpy_array import default_kind
from ..symbol_format.nodes import node_of
from .graph import briefly, look_up, names_of
from .inference import solve_shapes
from .run import Runner

if TYPE_CHECKING:
    from .handle import Symbol

#: The gradient that flows into these makes no difference, or is 1 by default.
_LOSSES = {"BlockGrad", "MakeLoss", "make_loss", "SoftmaxOutput", "SVMOutput"}
_LOSSES |= {f"{kind}RegressionOutput" for kind in ("Linear", "Logistic", "MAE")}


class Executor:
    """Runs a symbol forwards and backwards. Get one from `Symbol.bind` or `simple_bind`.

    Attributes
    ----------
    arg_arrays, grad_arrays, aux_arrays : list
        The bound arrays themselves, so writing to one changes the next run. An argument with no
        gradient has None in `grad_arrays`.
    """

    def __init__(
        self,
        symbol: Symbol,
        ctx: Context,
        args: Any,
        args_grad: Any = None,
        grad_req: Any = "write",
        aux_states: Any = None,
    ) -> None:
        self._symbol, self._device = symbol, device_of(ctx)
        layout = self._layout = symbol._layout
        self.arg_arrays = self._arrays(layout.arguments, args, "args")
        self.aux_arrays = self._arrays(layout.states, aux_states, "aux_states")
        self.grad_arrays = self._arrays(layout.arguments, args_grad, "args_grad", optional=True)
        self._requests = grad_requests(layout.arguments, grad_req)
        for variable, array, grad in zip(
            layout.arguments, self.arg_arrays, self.grad_arrays, strict=True
        ):
            if grad is not None and grad.shape != array.shape:
                name = node_of(variable).name
                raise ShapeError(f"{name!r} has the shape {array.shape}, its gradient {grad.shape}")
        self._runner = Runner(layout, [*layout.arguments, *layout.states])
        self._specs = self._runner.output_specs(self._inputs())
        self._outputs: list[Any] | None = None
        self._outputs_are_held = False  # did the user take them before they were computed?
        self._outputs_are_shared = False  # with another executor, by `reshape`
        self._recorded: tuple[Sequence[Tensor], dict[int, Tensor]] | None = None
        self._monitor: tuple[Callable[[str, Any], Any], bool] | None = None

    # Running

    def forward(self, is_train: bool = False, **kwargs: Any) -> list[Any]:
        """Compute the outputs, after copying in any arguments that are given by name."""
        self.copy_params_from(kwargs)
        inputs, leaves = self._inputs(), {}
        for position, grad in enumerate(self.grad_arrays):
            if grad is not None and self._requests[position] != "null":
                leaves[position] = inputs[position]
                inputs[position].node = tape.Leaf(inputs[position], grad._tensor, False)
        self._recorded = None
        with using(recording=bool(leaves), training=bool(is_train), device=self._device):
            results = self._runner(inputs, self._monitor and self._report)
        self._recorded = results, leaves
        values = ops.unshared([result.detached() for result in results], inputs)
        if self._outputs is not None and self._outputs_are_held:
            for output, value in zip(self._outputs, values, strict=True):
                output._store(value)
            if self._outputs_are_shared:
                return list(map(self._kind()._wrap, values))
        else:
            self._outputs = list(map(self._kind()._wrap, values))
        return self._outputs

    def backward(self, out_grads: Any = None, is_train: bool = True) -> None:
        """Fill `grad_arrays`, given the gradient of each output: by default, ones.

        The list may stop short of outputs that need none, such as losses and `BlockGrad`.
        """
        if all(
            g is None or r == "null" for g, r in zip(self.grad_arrays, self._requests, strict=True)
        ):
            return
        if self._recorded is None:
            raise AutogradError("call forward before backward")
        results, leaves = self._recorded
        pairs = [(results[i], seed) for i, seed in self._seeds(out_grads) if results[i].on_tape]
        heads, seeds = [head for head, _ in pairs], [seed for _, seed in pairs]
        reached = set(ancestors(heads))
        used = [leaf for leaf in leaves.values() if leaf.node in reached]
        with using(training=bool(is_train), recording=False, device=self._device):
            grads = gradients_of(heads, seeds, used, retain=True) if used else []
            found, totals = dict(zip(used, grads, strict=True)), dict[int, Any]()
            for position, leaf in leaves.items():  # variables of one name share their gradient
                target = self.grad_arrays[position]
                grad = found[leaf] if leaf in found else ops.zeros_like(leaf.detached())
                grad = ops.astype(grad, target._tensor.dtype)
                if id(target) in totals:
                    grad = grad + totals[id(target)][1]
                elif self._requests[position] == "add":
                    grad = grad + target._tensor.detached()
                totals[id(target)] = target, grad
            for target, grad in totals.values():
                target._store(grad)

    def _inputs(self) -> list[Tensor]:
        return [array._tensor.detached() for array in (*self.arg_arrays, *self.aux_arrays)]

    def _seeds(self, out_grads: Any) -> list[tuple[int, Tensor | None]]:
        """The outputs that a gradient flows into, each with that gradient or None for ones."""
        names, heads = self._symbol.list_outputs(), self._layout.heads
        if out_grads is None or (isinstance(out_grads, (list, tuple)) and not out_grads):
            return [(position, None) for position in range(len(names))]
        if isinstance(out_grads, Mapping):
            out_grads = [out_grads.get(name) for name in names]
        given = list(out_grads) if isinstance(out_grads, (list, tuple)) else [out_grads]
        if len(given) > len(names) or not all(isinstance(x, NDArray | None) for x in given):
            raise ArgumentError(f"out_grads must be an array for each of {briefly(names)}")
        seeds: list[tuple[int, Tensor | None]] = []
        for position, (head, grad) in enumerate(itertools.zip_longest(heads, given)):
            if grad is not None:
                here = grad.as_in_context(context_of(self._device))
                seeds.append((position, here._tensor.detached()))
            elif _is_loss(node_of(head)):
                seeds.append((position, None))
            elif not (head.index and node_of(head).op.name.endswith("Norm")):  # its statistics
                raise ArgumentError(
                    f"out_grads has no array for {names[position]!r}, which is not a loss",
                    hint="Give it one, or wrap that output in BlockGrad.",
                )
        return seeds

    def _kind(self) -> Any:
        return type(self.arg_arrays[0]) if self.arg_arrays else default_kind()

    # Its arrays

    @property
    def outputs(self) -> list[Any]:
        """The results of the latest `forward`. Arrays taken before the first are filled by each."""
        if self._outputs is None:
            if UNKNOWN in self._specs:
                return []
            self._outputs = [fresh_zeros(spec, self._device, self._kind()) for spec in self._specs]
            self._outputs_are_held = True
        return self._outputs

    @property
    def arg_dict(self) -> dict[str, Any]:
        """The arguments by name."""
        return dict(zip(names_of(self._layout.arguments), self.arg_arrays, strict=True))

    @property
    def grad_dict(self) -> dict[str, Any]:
        """The gradients by the names of their arguments."""
        return dict(zip(names_of(self._layout.arguments), self.grad_arrays, strict=True))

    @property
    def aux_dict(self) -> dict[str, Any]:
        """The auxiliary states by name."""
        return dict(zip(names_of(self._layout.states), self.aux_arrays, strict=True))

    @property
    def output_dict(self) -> dict[str, Any]:
        """The outputs by name."""
        return dict(zip(self._symbol.list_outputs(), self.outputs, strict=False))

    def copy_params_from(
        self,
        arg_params: Mapping[str, Any],
        aux_params: Mapping[str, Any] | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        """Copy values into the bound arrays. If one does not fit, none is copied."""
        writes = []
        for given, bound in ((arg_params, self.arg_dict), (aux_params or {}, self.aux_dict)):
            for name, value in given.items():
                if name in bound:
                    target = bound[name]._tensor
                    source = tensor_from(value, target.dtype, target.device)
                    if source.shape != target.shape:
                        raise ShapeError(
                            f"{name!r} is bound with the shape {target.shape}, not {source.shape}",
                            hint="For other shapes, use .reshape(...) or bind again.",
                        )
                    writes.append((target, source))
                elif not allow_extra_params:
                    raise ArgumentError(f"{name!r} is not among {briefly(list(bound))}")
        for target, source in writes:
            overwrite(target, source)

    def reshape(
        self, partial_shaping: bool = False, allow_up_sizing: bool = False, **kwargs: Any
    ) -> Executor:
        """An executor for other shapes, which shares as much memory with this one as it can.

        An array may grow only with `allow_up_sizing`, and one that is not named here may change
        only with `partial_shaping`. The `outputs` of the two are shared too, where they fit, but
        what `forward` returns is never overwritten.
        """
        layout = self._layout
        solver = solve_shapes(layout, (), kwargs)

        def resized(variable: Tensor, array: Any) -> Any:
            name, spec = node_of(variable).name, solver.spec(variable)
            if array is None or spec is UNKNOWN or spec.shape == array.shape:
                return array
            if name not in kwargs and not partial_shaping:
                raise ShapeError(f"this would reshape {name!r} too", "Pass partial_shaping=True.")
            if spec.size > array.size and not allow_up_sizing:
                raise ShapeError(f"this would enlarge {name!r}", "Pass allow_up_sizing=True.")
            return reused(array, Spec(spec.shape, array._tensor.dtype))

        args = list(map(resized, layout.arguments, self.arg_arrays))
        grads = list(map(resized, layout.arguments, self.grad_arrays))
        states = list(map(resized, layout.states, self.aux_arrays))
        new = Executor(self._symbol, context_of(self._device), args, grads, self._requests, states)
        if UNKNOWN not in (*self._specs, *new._specs):
            if not self._outputs_are_held:  # then `forward` may have returned them
                self._outputs = [output.copy() for output in self.outputs]
            new._outputs = list(map(reused, self.outputs, new._specs))
            for each in self, new:
                each._outputs_are_held = each._outputs_are_shared = True
        return new

    # Looking inside

    def set_monitor_callback(self, callback: Callable[..., Any], monitor_all: bool = False) -> None:
        """Call `callback(name, array)` for each result, and with `monitor_all` each input too."""
        self._monitor = callback, monitor_all

    def _report(self, name: str, value: Tensor, is_output: bool) -> None:
        if self._monitor and (is_output or self._monitor[1]):
            self._monitor[0](name, self._kind()._wrap(value.detached()))

    def debug_str(self) -> str:
        """The graph as text."""
        return self._symbol.debug_str()

    def _arrays(
        self, variables: Sequence[Tensor], given: Any, what: str, optional: bool = False
    ) -> list[Any]:
        names = names_of(variables)
        if given is None or isinstance(given, Mapping):
            arrays = [look_up(given or {}, variable) for variable in variables]
        elif isinstance(given, (list, tuple)) and len(given) == len(names):
            arrays = list(given)
        else:
            raise ArgumentError(f"{what} must be a dict, or a list for {briefly(names)}")
        missing = [name for name, array in zip(names, arrays, strict=True) if array is None]
        if missing and not optional:
            raise ArgumentError(f"{what} has no array for {briefly(missing)}")
        for name, array in zip(names, arrays, strict=True):
            if array is None:
                continue
            if not isinstance(array, NDArray) or array._tensor.data is None:
                problem = f"{what}[{name!r}] must be an array, not {type(array).__name__}"
                raise ArgumentError(problem, hint="Convert it with mx.nd.array(...).")
            device = array._tensor.device
            if device is not self._device and not device.kind == self._device.kind == "cpu":
                raise DeviceError(f"{name!r} is on {device}, but the executor on {self._device}")
        return arrays


def _is_loss(node: Any) -> bool:
    if node.op.name == "Custom":
        return not node.op.describe(node.attrs).prop.need_top_grad_
    return node.op.name in _LOSSES and not node.attrs.get("out_grad")


def single_device(ctx: Any, device: Any, group2ctx: Mapping[str, Any] | None) -> Context:
    """The one device of an executor. Groups may name others only if they are the same memory."""
    chosen = device_of(ctx, device)
    for other in map(device_of, (group2ctx or {}).values()):
        if other is not chosen and not other.kind == chosen.kind == "cpu":
            raise UnsupportedError("group2ctx cannot spread one executor over several devices")
    return context_of(chosen)


def grad_requests(arguments: Sequence[Tensor], grad_req: Any) -> list[str]:
    if isinstance(grad_req, Mapping):
        requests = [look_up(grad_req, each, "null") for each in arguments]
    else:
        is_list = isinstance(grad_req, (list, tuple))
        requests = list(grad_req) if is_list else [grad_req] * len(arguments)
    if len(requests) != len(arguments):
        raise ArgumentError(f"grad_req needs an entry for each of {briefly(names_of(arguments))}")
    return [one_of("grad_req", request, "write", "add", "null") for request in requests]


def fresh_zeros(spec: Spec, device: Any, kind: Any) -> Any:
    with using(device=device, recording=False):
        return kind._wrap(
            ops.unshared([ops.full(shape=spec.shape, value=0, dtype=spec.dtype)], [])[0]
        )


def reused(array: Any, spec: Spec) -> Any:
    """An array of `spec` in the memory of `array` if it fits there, else a new one."""
    old = array._tensor
    if old.spec == spec:
        return array
    if spec.size > old.size or spec.dtype != old.dtype:
        return fresh_zeros(spec, old.device, type(array))
    return array._wrap(
        Tensor(spec, old.device, old.device.backend.view(old.data, 0, spec), old.written)
    )
