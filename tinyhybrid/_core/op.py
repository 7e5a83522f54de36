"""Operators. A primitive computes; a composite is a function of other operators.

In both, positional parameters are input tensors and keyword-only ones are hashable attributes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from .apply import apply
from .device import Device, Launch
from .errors import UnknownShapeError
from .graph import Graph
from .node import GraphNode
from .origin import current_origin
from .plan import Plan, Plans, Step
from .planner import plan_for
from .spec import UNKNOWN, Spec
from .state import state, using
from .tensor import PRIMITIVES, Tensor
from .trace import Trace, trace_function

Attrs = Mapping[str, Any]
Tensors = tuple[Tensor, ...]
#: What a gradient rule returns: for each input a function that computes its gradient, or None
#: for zero. Functions, so that gradients which nobody wants are never computed.
Grads = Sequence[Callable[[], Tensor | None] | None]
Rule = TypeVar("Rule", bound=Callable[..., Any])

_CALLS_BEFORE_PLANNING, _CALLS_AMONG_MANY = 3, 16


def as_tuple(result: Any) -> tuple[Any, ...]:
    """One result or several, as a tuple."""
    return tuple(result) if type(result) in (tuple, list) else (result,)


class Op:
    """What primitives and composites have in common."""

    opaque = False  # runs user code, so passes must neither merge nor drop it
    is_view = False  # its result may be the memory of its first input

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self.function = name, function
        self.title = name  # what error messages call it
        self.defaults: dict[str, Any] = dict(getattr(function, "__kwdefaults__", None) or {})
        self.plans = Plans()
        self.__doc__ = function.__doc__

    __call__ = apply

    def run(self, inputs: Tensors, attrs: Attrs, device: Device) -> Tensors:
        """Compute, from inputs that have storage."""
        raise NotImplementedError

    def infer_specs(self, inputs: Sequence[Spec], attrs: Attrs) -> tuple[Spec, ...]:
        """The outputs' Specs, from inputs whose Specs are all known."""
        raise NotImplementedError

    def count_outputs(self, attrs: Attrs) -> int:
        """How many outputs there are, for when no Spec is known."""
        return 1

    def offset_of_view(self, inputs: Sequence[Spec], attrs: Attrs) -> int | None:
        """Where in the first input the result already lies, if that is known for certain."""
        return None

    def overwritten(self, inputs: Tensors, attrs: Attrs, training: bool) -> list[Tensor]:
        """The inputs that it writes to. What a body captures are the last inputs of both."""
        found = []
        for body in [value for value in attrs.values() if isinstance(value, Graph)]:
            outer = dict(zip(body.inputs[::-1], inputs[::-1], strict=False))
            for node in body.nodes:
                mode = training if node.training is None else node.training
                inner = node.op.overwritten(node.inputs, node.attrs, mode)
                found += [outer[tensor] for tensor in inner if tensor in outer]
        return found

    def runs_eagerly(self, attrs: Attrs) -> bool:
        """Must a compiled graph stop here, and hand over to Python?"""
        bodies = [value for value in attrs.values() if isinstance(value, Graph)]
        return any(node.op.runs_eagerly(node.attrs) for body in bodies for node in body.nodes)

    def is_one_step(self) -> bool:
        """Is running it only one kernel or one view, so that a plan can hold it?"""
        return False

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
    holds_graphs = False  # among its attributes, as a loop does

    def __init__(self, name: str, reference: Callable[..., Any]) -> None:
        super().__init__(name, reference)
        self.spec_rule: Callable[..., Any] = lambda first, *others, **attrs: first
        self.grad_rule: Callable[..., Grads] | None = None
        self.joint_grad_rule: Callable[..., Sequence[Tensor | None]] | None = None
        self.view_rule: Callable[..., int | None] | None = None
        self.expansion: Callable[..., Any] | None = None
        self.vjp_plans = Plans()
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
        self.view_rule, self.is_view = rule, True
        return rule

    def expand(self, rule: Rule) -> Rule:
        """`rule(*inputs, **attrs)` is this operator in simpler ones, which give its gradient."""
        self.expansion = rule
        return rule

    def infer_specs(self, inputs: Sequence[Spec], attrs: Attrs) -> tuple[Spec, ...]:
        return as_tuple(self.spec_rule(*inputs, **attrs))

    def on_trace(self, trace: Trace, inputs: Tensors, attrs: Attrs) -> Tensors:
        return super().on_trace(trace, inputs, {**self.defaults, **attrs})

    def offset_of_view(self, inputs: Sequence[Spec], attrs: Attrs) -> int | None:
        return self.view_rule(*inputs, **attrs) if self.view_rule else None

    def run(self, inputs: Tensors, attrs: Attrs, device: Device) -> Tensors:
        return self.step(inputs, attrs, device).run(inputs, state.recording)

    def is_one_step(self) -> bool:
        return type(self).run is Primitive.run and not self.holds_graphs

    def step(self, inputs: Tensors, attrs: Attrs, device: Device) -> Step:
        """Check the inputs and choose a kernel or a view: once for each kind of call."""
        mode = _mode()
        plan: Any = self.plans.find(inputs, attrs, device, mode)
        if plan is None:
            settings, given = {**self.defaults, **attrs}, [tensor.spec for tensor in inputs]
            specs = self.infer_specs(given, settings)
            launch: Launch | int | None = self.offset_of_view(given, settings)
            if launch is None:
                launch = device.backend.bind(self, given, settings, specs)
            plan = Plan((), ())
            plan.only = Step(self, launch, specs, settings, device)
            self.plans.keep(inputs, attrs, device, mode, plan)
        return plan.only


class Composite(Op):
    """A function of other operators, which give it shapes, gradients, kernels and fusion."""

    def run(self, inputs: Tensors, attrs: Attrs, device: Device) -> Tensors:
        if device is not state.device:
            with using(device=device):  # constants made in the body belong beside the inputs
                return Composite.run(self, inputs, attrs, device)
        outputs = as_tuple(self.function(*inputs, **attrs))
        if not self.runs_eagerly(attrs):
            learn(self.plans, self.function, inputs, attrs, _mode())
        return outputs

    def infer_specs(self, inputs: Sequence[Spec], attrs: Attrs) -> tuple[Spec, ...]:
        try:
            graph, _ = trace_function(lambda *x: as_tuple(self.function(*x, **attrs)), inputs, True)
        except UnknownShapeError:  # the body depends on a data-dependent shape of its own
            return (UNKNOWN,) * self.count_outputs(attrs)
        if any(UNKNOWN in node.specs for node in graph.nodes):
            return (UNKNOWN,) * len(graph.outputs)
        return tuple(out.spec for out in graph.outputs)

    def on_trace(self, trace: Trace, inputs: Tensors, attrs: Attrs) -> Tensors:
        if trace.lowering:
            return as_tuple(self.function(*inputs, **attrs))
        return super().on_trace(trace, inputs, attrs)


def _mode() -> int:
    return 2 * bool(state.training) + bool(state.recording)


def learn(
    plans: Plans, function: Callable[..., Any], inputs: Tensors, attrs: Attrs, mode: Any
) -> None:
    """Count a call of `function`, and plan that kind of call once it is a frequent one."""
    call = inputs, attrs, state.device, mode
    calls = plans.count(*call)
    # A plan costs as much as dozens of calls. Among many kinds of call, few come that often.
    if calls != _CALLS_AMONG_MANY and (calls != _CALLS_BEFORE_PLANNING or len(plans.known) > 64):
        return
    if plan := plan_for(lambda *x, **given: as_tuple(function(*x, **given)), inputs, attrs):
        plans.keep(*call, plan)


def primitive(reference: Callable[..., Any]) -> Primitive:
    """Register a primitive under the name of its NumPy reference."""
    return Primitive(reference.__name__.rstrip("_"), reference)
