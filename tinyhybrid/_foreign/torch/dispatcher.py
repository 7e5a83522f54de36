"""Running each of PyTorch's operators, and writing it down as one of ours.

PyTorch's dispatcher opens an operator such as `linear` or `lstm` in its autograd step. So that step
is switched off on the way here, where operators then arrive whole, and on again to run them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from ..._core.errors import Error
from ..._core.op import Attrs, Op, as_tuple
from ..._core.origin import Origin
from ..._core.tensor import Tensor
from . import rules  # noqa: F401  (fills in the table)
from .blanks import instead_of
from .calls import Calls, is_validating
from .ledger import Held, Ledger, Lost, View, specs_of
from .opaque import Code, Opaque, seed_from_ours, tensors_in, with_other_tensors
from .table import Call, NoRule, arguments_of, foresee, name_of, translate, writes_in_place
from .twins import Twins, torch_aside
from .values import as_ours, as_torch, is_plain

_READS = {"item", "_local_scalar_dense", "is_nonzero", "equal", "allclose"}
_READ_ARGUMENTS = ("lengths", "batch_sizes", "tensor_indices_or_sections")  # PyTorch's C++ does
_BEYOND_US = {"as_strided", "_make_dual", "resize", "resize_as", "set"}
_ALWAYS_SHOWN = {"dropout", "feature_dropout", "flatten"}  # even when they return their input
_OPEN = object()  # in place of a result: the operator is to be taken as those that it is made of


class Failed(NamedTuple):
    """An operator that raised. The `refusal` is what its rule says, if that objects too."""

    error: Exception
    op: Op
    inputs: Sequence[Tensor]
    attrs: Attrs
    origin: Origin
    refusal: Error | None = None


class Step(NamedTuple):
    """For finding a write that spoils a backward pass."""

    number: int  # autograd's count of nodes, before it
    symbol: Tensor  # its first result
    memories: list[Held]  # of its inputs and results
    written: Held | None


class Dispatcher(TorchDispatchMode):
    """With `shapes_only`, large results are left blank."""

    def __init__(self, twins: Twins, shapes_only: bool) -> None:
        super().__init__()
        self.twins, self.calls = twins, Calls(twins)
        self.ledger = Ledger(self.calls.origin)
        self.steps: list[Step] = []
        self.drawing: set[Any] = set()  # the nodes that draw random numbers
        self.dynamic: set[Any] = set()  # those whose size depends on the data
        self.read_at: Origin | None = None  # where the code first read a value that may vary
        self.failed: Failed | None = None
        self.is_paused = self.has_skipped = False
        self._shapes_only = shapes_only
        self._outermost = ""  # the operator that is being taken apart
        self._keys = (
            torch._C._dispatch_tls_local_include_set(),
            torch._C._dispatch_tls_local_exclude_set(),
        )

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import it, for some seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        """PyTorch works as it always does, and nothing is written down."""
        was_paused, self.is_paused = self.is_paused, True
        try:
            with _disable_current_modes(), self._with_autograd():
                yield
        finally:
            self.is_paused = was_paused

    @contextmanager
    def _with_autograd(self) -> Iterator[None]:
        with torch._C.DisableTorchFunction(), torch._C._ForceDispatchKeyGuard(*self._keys):
            yield

    # Tensors

    def own(self, value: Any) -> Any:
        """Whatever comes from outside is exchanged for its twin."""
        if isinstance(value, torch.Tensor):
            return value if id(value) in self.ledger.held else self.twins.of(value)
        if isinstance(value, torch.Generator):
            return self.twins.of(value)
        if isinstance(value, torch.device):
            return torch.device("cpu")
        return list(map(self.own, value)) if type(value) is list else value

    def held(self, tensor: torch.Tensor) -> Held:
        if id(tensor) in self.ledger.held:
            return self.ledger.held[id(tensor)]
        names, original = self.calls.names, self.twins.original_of(tensor)
        for other in self.ledger.held.values() if id(tensor) not in names else ():
            if (
                original is not None
                and is_plain(original)
                and torch._C._is_alias_of(other.tensor, original)
            ):
                raise Lost("it makes a tensor on the memory of another")
        if id(tensor) not in names and (name := self.calls.variable_for(tensor)):
            names[id(tensor)] = name
        learns = tensor.requires_grad or isinstance(tensor, nn.Parameter)
        held = self.ledger.enter(tensor, learns or id(tensor) in self.calls.state, learns)
        held.is_cut = False
        return held

    def symbols(self, tensors: Sequence[torch.Tensor]) -> list[Tensor]:
        return [self.ledger.read(self.held(each)) for each in tensors]

    def note_read(self, tensors: Sequence[torch.Tensor]) -> None:
        values = [self.ledger.present(self.held(each)) for each in tensors]
        if self.read_at is None and not self.ledger.varying.isdisjoint(values):
            self.read_at = None if is_validating() else self.calls.origin()

    # Operators

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with self._with_autograd():
            args = list(map(self.own, args))
            kwargs = {name: self.own(each) for name, each in (kwargs or {}).items()}
            result = self._operator(func, args, kwargs)
        if result is not _OPEN:
            return result
        outer, self._outermost = self._outermost, self._outermost or name_of(func)
        try:
            with self, torch._C.DisableTorchFunction():
                return self._opened(func, args, kwargs)
        finally:
            self._outermost = outer

    def _opened(self, func: Any, args: Any, kwargs: Any) -> Any:
        outs = [kwargs.pop(each.name) for each in func._schema.arguments if each.is_out]
        if not outs:
            return func.decompose(*args, **kwargs)
        results = as_tuple(func.overloadpacket(*args, **kwargs))
        if [each.shape for each in outs] != [each.shape for each in results]:
            raise Lost("it resizes a tensor through out=")
        results = tuple(map(torch.Tensor.copy_, outs, results))
        return results if len(results) > 1 else results[0]

    def _operator(self, func: Any, args: Any, kwargs: Any) -> Any:
        name, named, schema = name_of(func), arguments_of(func, args, kwargs), func._schema
        run, tensors = partial(func, *args, **kwargs), tensors_in((args, kwargs))
        self.note_read(
            tensors if name in _READS else tensors_in([*map(named.get, _READ_ARGUMENTS)])
        )
        if name in _READS or not any("Tensor" in str(each.type) for each in schema.returns):
            if schema.is_mutable:
                raise Lost(f"{name} writes to its arguments")
            return run()
        if name in _BEYOND_US:
            raise Lost(f"it calls {name}")
        if name == "lift_fresh":  # a new tensor from Python's numbers
            return args[0]
        if name == "empty" and self._outermost and named["dtype"] == torch.int64:
            return run()  # C++ fills it unseen, so it becomes a constant when it is first used
        if any(each.is_out for each in schema.arguments):
            return _OPEN
        if (call := translate(func, named)) is not None:
            with suppress(NoRule):
                return self._by_rule(func, call, run, named)
        if func._can_decompose():
            return _OPEN
        if any(each.alias_info and each.alias_info.is_write for each in schema.arguments[1:]):
            raise Lost(f"{name} writes to its arguments")
        seeded = torch.Tag.nondeterministic_seeded in func.tags
        target = self._target(func, named)
        code = with_other_tensors(func, args, kwargs)
        return self._opaque(name, code, tensors, run, seeded, target, func)

    def _target(self, func: Any, named: Attrs) -> Held | None:
        if not writes_in_place(func):
            return None
        held = self.held(next(iter(named.values())))
        if torch.Tag.inplace_view in func.tags and (held.view or held.has_views):
            raise Lost(f"it calls {func.overloadpacket.__name__} on a tensor that shares memory")
        self.ledger.before_writing(held)
        return held

    def _by_rule(self, func: Any, call: Call, run: Callable[[], Any], named: Attrs) -> Any:
        op, tensors, attrs = call
        inputs, specs, draws, refusal = self.symbols(tensors), None, False, None
        try:
            specs, draws = foresee(op, [each.spec for each in inputs], attrs)
        except Error as error:
            refusal = error
        except (ArithmeticError, LookupError, ValueError):  # PyTorch will say what is wrong
            pass
        target, number = self._target(func, named), torch.autograd._get_sequence_nr()
        result = instead_of(call, specs) if self._shapes_only and specs is not None else None
        self.has_skipped |= result is not None
        drawn = as_tuple(op(*map(as_ours, tensors), **attrs)) if draws and result is None else ()
        try:
            if refusal is not None and any(each.is_meta for each in tensors):
                raise refusal  # PyTorch would only say that they have no numbers
            result = run() if result is None else result
        except Exception as error:
            self.failed = Failed(error, op, inputs, attrs, self.calls.origin(), refusal)
            raise
        results = tensors_in(result)
        if target is None and all(any(y is x for x in tensors) for y in results):
            if op.title not in _ALWAYS_SHOWN:
                return result
            result = results[0] = result.view_as(result)
        for tensor, ours in zip(results, drawn, strict=False):  # the code goes on with our numbers
            tensor.data.copy_(as_torch(ours))
        if specs != specs_of(results):
            code = lambda *given: op.call_pytorch(given, attrs)  # noqa: E731
            return self._opaque(
                op.title, code, tensors, lambda: result, False, target, func, inputs
            )
        self._bind(op, attrs, tensors, inputs, results, target, number, draws)
        return result

    def _bind(
        self,
        op: Op,
        attrs: Attrs,
        tensors: Sequence[torch.Tensor],
        inputs: Sequence[Tensor],
        results: Sequence[torch.Tensor],
        target: Held | None,
        number: int,
        draws: bool,
    ) -> Sequence[Tensor]:
        """Add the node, and let each result stand for one of its outputs."""
        ledger, cuts = self.ledger, op.title == "detach" or not torch.is_grad_enabled()
        is_idle = op.title in ("alias", "detach") and (not cuts or inputs[0] not in ledger.flowing)
        outputs = inputs if is_idle else ledger.add(op, inputs, attrs, specs_of(results))
        if draws:
            ledger.varying.update(outputs)
            self.drawing.add(outputs[0].node)
        for index, (tensor, symbol) in enumerate(zip(results, outputs, strict=True)):
            shared = [i for i, x in enumerate(tensors) if torch._C._is_alias_of(x, tensor)]
            if target is not None and tensor is target.tensor:
                ledger.write(target, symbol)
            elif len(results) > 1 and any(tensor is x for x in tensors):
                continue
            elif shared[:1] == [0] and op.title not in ("Function", "Module"):
                how = None if is_idle else op, attrs, tuple(inputs[1:]), index, cuts
                ledger.made(tensor, symbol, View(self.held(tensors[0]), *how))
            else:
                ledger.made(tensor, symbol)
        if outputs:
            memories = [self.held(each).root for each in (*tensors, *results)]
            self.steps.append(Step(number, outputs[0], memories, target and target.root))
        return outputs

    def _opaque(
        self,
        name: str,
        code: Code,
        tensors: Sequence[torch.Tensor],
        run: Callable[[], Any],
        seeded: bool,
        target: Held | None = None,
        what: Any = None,
        inputs: Sequence[Tensor] | None = None,
    ) -> Any:
        """`what` is the operator, the module or the class of `Function` that is called."""
        inputs = self.symbols(tensors) if inputs is None else inputs
        given, needed = [each.spec for each in inputs], [each.requires_grad for each in tensors]
        number, tags = torch.autograd._get_sequence_nr(), getattr(what, "tags", ())
        attrs = {"runs_in": "PyTorch"}
        if name in ("Function", "Module"):
            attrs = {"op_type": what.__name__, **attrs}
        if seeded:
            seed_from_ours()
        versions = [each._version for each in tensors]
        try:
            result = run()
        except Exception as error:
            op = Opaque(name, code, given, [], needed, seeded)
            self.failed = Failed(error, op, inputs, attrs, self.calls.origin())
            raise
        results = tensors_in(result)
        for tensor, version in zip(tensors, versions, strict=True):  # as after `mark_dirty`
            if tensor._version != version and any(tensor is each for each in results):
                target = self.held(tensor)
        is_constant = self.ledger.varying.isdisjoint(inputs) and not any(y.is_meta for y in results)
        if is_constant and not seeded and not target:
            for tensor in results:
                self.ledger.enter(tensor, varies=False, flows=False)
            return result
        op = Opaque(name, code, given, specs_of(results), needed, seeded)
        op.label = attrs.get("op_type") or self._outermost or name
        op.users_code = [what] * isinstance(what, type)
        if name == "Function":
            op.constant = self._without_gradient(code, tensors, inputs)
        outputs = self._bind(op, attrs, tensors, inputs, results, target, number, seeded)
        if torch.Tag.dynamic_output_shape in tags and outputs:
            self.dynamic.add(outputs[0].node)
        return result

    def _without_gradient(
        self, code: Code, tensors: Sequence[torch.Tensor], inputs: Sequence[Tensor]
    ) -> set[int]:
        """The inputs that require no gradient, and for which a `Function` rightly gives none."""
        spare = [
            x.is_floating_point() and not x.requires_grad and s in self.ledger.varying
            for x, s in zip(tensors, inputs, strict=True)
        ]
        lacking: set[int] = set()
        with suppress(Exception), torch_aside():  # the gradient check will meet the same error
            if any(spare):
                copies = [x.detach().clone().requires_grad_(x.is_floating_point()) for x in tensors]
                heads = [
                    y.sum() for y in tensors_in(code(*map(torch.clone, copies))) if y.requires_grad
                ]
                asked = [i for i, each in enumerate(spare) if each]
                grads = torch.autograd.grad(heads, [copies[i] for i in asked], allow_unused=True)
                lacking = {i for i, grad in zip(asked, grads, strict=True) if grad is None}
        return lacking
