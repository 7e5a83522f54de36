"""Operators. A primitive computes; a composite is a function of other operators.

In both, positional parameters are input tensors and keyword-only ones are hashable attributes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from .apply import apply, record
from .device import Device, Launch
from .errors import UnknownShapeError
from .graph import Graph
from .node import GraphNode
from .origin import current_origin
from .spec import UNKNOWN, Spec
from .state import state, using
from .tensor import PRIMITIVES, Tensor
from .trace import Trace

Attrs = Mapping[str, Any]
Tensors = tuple[Tensor, ...]
#: What a gradient rule returns: for each input a function that computes its gradient, or None
#: for zero. Functions, so that gradients which nobody wants are never computed.
Grads = Sequence[Callable[[], Tensor | None] | None]
Rule = TypeVar("Rule", bound=Callable[..., Any])

_MAX_PLANS = 512  # per primitive; data-dependent shapes would otherwise add plans for ever


def as_tuple(result: Any) -> tuple[Any, ...]:
    """One result or several, as a tuple."""
    return tuple(result) if type(result) in (tuple, list) else (result,)


class Op:
    """What primitives and composites have in common."""

    opaque = False  # runs user code, so passes must neither merge nor drop it

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self.function = name, function
        self.title = name  # what error messages call it
        self.defaults: dict[str, Any] = dict(getattr(function, "__kwdefaults__", None) or {})
        self.__doc__ = function.__doc__

    __call__ = apply

    def run(self, inputs: Tensors, attrs: Attrs, device: Device) -> Tensors:
        """Compute, from inputs that have storage."""
        raise NotImplementedError

    def run_on_sparse(self, inputs: Tensors, attrs: Attrs, device: Device) -> Tensors:
        """Compute, from inputs of which some are sparse."""
        from .sparse import run_on_sparse  # which defines operators of its own

        return run_on_sparse(self, inputs, attrs, device)

    def infer_specs(self, inputs: Sequence[Spec], attrs: Attrs) -> tuple[Spec, ...]:
        """The outputs' Specs, from inputs whose Specs are all known."""
        raise NotImplementedError

    def count_outputs(self, attrs: Attrs) -> int:
        """How many outputs there are, for when no Spec is known."""
        return 1

    def runs_eagerly(self, attrs: Attrs) -> bool:
        """Must a compiled graph stop here, and hand over to Python?"""
        bodies = [value for value in attrs.values() if isinstance(value, Graph)]
        return any(node.op.runs_eagerly(node.attrs) for body in bodies for node in body.nodes)

    def on_trace(self, trace: Trace, inputs: Tensors, attrs: Attrs) -> Tensors:
        """Join a trace, as one node."""
        specs = [tensor.spec for tensor in inputs]
        if UNKNOWN in specs:
            return trace.append(self, inputs, attrs, (UNKNOWN,) * self.count_outputs(attrs))
        dense = [spec.with_dtype(spec.dtype) for spec in specs]  # storage is settled as it runs
        return trace.append(self, inputs, attrs, self.infer_specs(dense, attrs))

    def on_symbols(self, inputs: Tensors, attrs: Attrs) -> Tensors:
        """Extend a graph that is being built by hand, outside any trace."""
        for tensor in inputs:
            if not isinstance(tensor.node, GraphNode):
                raise next(each for each in inputs if each.data is None).missing_data()
        specs = (UNKNOWN,) * self.count_outputs(attrs)
        return GraphNode(self, inputs, attrs, specs, state.device, current_origin()).outputs

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    def __deepcopy__(self, memo: Any) -> Op:
        return self


class Primitive(Op):
    """A NumPy reference (`function`), a shape rule and a gradient written in operators.

    Kernels attach from outside. Where there is none, the reference runs.
    """

    elementwise = False

    def __init__(self, name: str, reference: Callable[..., Any]) -> None:
        super().__init__(name, reference)
        self.spec_rule: Callable[..., Any] = lambda first, *others, **attrs: first
        self.grad_rule: Callable[..., Grads] | None = None
        self.joint_grad_rule: Callable[..., Sequence[Tensor | None]] | None = None
        self.view_rule: Callable[..., int | None] | None = None
        self.expansion: Callable[..., Any] | None = None
        self._plans: dict[Any, tuple[Launch | int, tuple[Spec, ...], Attrs]] = {}
        PRIMITIVES[name] = self

    def infer(self, rule: Rule) -> Rule:
        """`rule(*specs, **attrs)` gives the outputs' Specs, and refuses all that does not fit.

        Kernels trust it. A shape that depends on the data is `UNKNOWN`.
        """
        self.spec_rule = rule
        return rule

    def grad(self, rule: Rule) -> Rule:
        """`rule(dy, y, *inputs, **attrs)` gives `Grads`. Without one, the gradient is zero.

        With several outputs `dy` and `y` are tuples, and `dy` has None where nothing flowed.
        """
        self.grad_rule = rule
        return rule

    def joint_grad(self, rule: Rule) -> Rule:
        """`rule(wanted, dys, ys, inputs, **attrs)` gives all the wanted gradients at once."""
        self.joint_grad_rule = rule
        return rule

    def view(self, rule: Rule) -> Rule:
        """`rule(*specs, **attrs)` says where in the first input the result already lies.

        It gives an offset in elements, or None if the result has to be computed.
        """
        self.view_rule = rule
        return rule

    def expand(self, rule: Rule) -> Rule:
        """`rule(*inputs, **attrs)` is this operator in simpler ones, which give its gradient."""
        self.expansion = rule
        return rule

    def infer_specs(self, inputs: Sequence[Spec], attrs: Attrs) -> tuple[Spec, ...]:
        return as_tuple(self.spec_rule(*inputs, **attrs))

    def on_trace(self, trace: Trace, inputs: Tensors, attrs: Attrs) -> Tensors:
        return super().on_trace(trace, inputs, {**self.defaults, **attrs})

    def bind(
        self, device: Device, inputs: Sequence[Spec], attrs: Attrs, outputs: Sequence[Spec]
    ) -> Launch:
        return device.backend.bind(self, inputs, attrs, outputs)

    def offset_of_view(self, inputs: Sequence[Spec], attrs: Attrs) -> int | None:
        return self.view_rule(*inputs, **attrs) if self.view_rule else None

    def run(self, inputs: Tensors, attrs: Attrs, device: Device) -> Tensors:
        launch, specs, attrs = self.plan(inputs, attrs, device)
        if isinstance(launch, int):
            data = device.backend.view(inputs[0].data, launch, specs[0])
            outputs: Tensors = (Tensor(specs[0], device, data, inputs[0].written),)
        else:
            results = launch([tensor.data for tensor in inputs])
            if len(results) == 1 and specs[0] is not UNKNOWN:
                outputs = (Tensor(specs[0], device, results[0]),)
            else:
                outputs = tuple(Tensor(Spec(r.shape, r.dtype), device, r) for r in results)
        if state.recording:
            record(self, inputs, attrs, outputs)
        return outputs

    def forget_plans(self) -> None:
        """Choose kernels afresh from now on."""
        self._plans.clear()

    def plan(
        self, inputs: Sequence[Tensor], attrs: Attrs, device: Device
    ) -> tuple[Launch | int, tuple[Spec, ...], Attrs]:
        """Check the inputs and choose a kernel or a view: once per combination of Specs."""
        key = (device, *[tensor.spec for tensor in inputs], *attrs.items())
        return self._plans.get(key) or self._plan(key, inputs, attrs, device)

    def _plan(
        self, key: Any, inputs: Sequence[Tensor], attrs: Attrs, device: Device
    ) -> tuple[Launch | int, tuple[Spec, ...], Attrs]:
        attrs, given = {**self.defaults, **attrs}, [tensor.spec for tensor in inputs]
        specs = self.infer_specs(given, attrs)
        offset = self.offset_of_view(given, attrs)
        launch = self.bind(device, given, attrs, specs) if offset is None else offset
        if len(self._plans) >= _MAX_PLANS:
            self.forget_plans()
        plan = self._plans[key] = launch, specs, attrs
        return plan


class Composite(Op):
    """A function of other operators, which give it shapes, gradients, kernels and fusion."""

    def run(self, inputs: Tensors, attrs: Attrs, device: Device) -> Tensors:
        if device is state.device:
            return as_tuple(self.function(*inputs, **attrs))
        with using(device=device):  # constants made in the body belong beside the inputs
            return as_tuple(self.function(*inputs, **attrs))

    def infer_specs(self, inputs: Sequence[Spec], attrs: Attrs) -> tuple[Spec, ...]:
        with Trace(lowering=True) as scratch:
            try:
                outputs = as_tuple(self.function(*map(scratch.input, inputs), **attrs))
            except UnknownShapeError:  # the body depends on a data-dependent shape of its own
                return (UNKNOWN,) * self.count_outputs(attrs)
        if any(UNKNOWN in node.specs for node in scratch.nodes):
            return (UNKNOWN,) * len(outputs)
        return tuple(out.spec for out in outputs)

    def on_trace(self, trace: Trace, inputs: Tensors, attrs: Attrs) -> Tensors:
        if trace.lowering:
            return as_tuple(self.function(*inputs, **attrs))
        return super().on_trace(trace, inputs, attrs)


def primitive(reference: Callable[..., Any]) -> Primitive:
    """Register a primitive under the name of its NumPy reference."""
    return Primitive(reference.__name__.rstrip("_"), reference)
