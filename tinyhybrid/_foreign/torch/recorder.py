"""Running PyTorch code, and seeing all that it does: operators, modules, functions and reads."""

from __future__ import annotations

import sys
from collections.abc import Callable, Container
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map
from torch.utils.checkpoint import CheckpointFunction

from .calls import apply_function, call_module, intercepting
from .dispatcher import Dispatcher
from .ledger import Lost
from .opaque import tensors_in, with_other_tensors
from .twins import Twins
from .values import is_plain

_READ_METHODS = {getattr(torch.Tensor, name) for name in ("numpy", "tolist", "__array__")}
_BACKWARD = {torch.autograd.grad, torch.autograd.backward, torch.Tensor.backward}


class Recorder(Dispatcher):
    """The modules at the paths in `whole` run as one node each."""

    def __init__(self, twins: Twins, whole: Container[str], shapes_only: bool) -> None:
        super().__init__(twins, shapes_only)
        self._whole = whole

    def run(self, code: Callable[[], Any]) -> Any:
        with ExitStack() as scopes:
            if "torch._dynamo" in sys.modules:
                scopes.enter_context(torch.compiler.set_stance("force_eager"))
            scopes.enter_context(intercepting(self))
            scopes.enter_context(torch._C._AutoDispatchBelowADInplaceOrView())
            scopes.enter_context(_Methods(self))
            self.calls.boundary = sys._getframe()
            scopes.callback(setattr, self.calls, "boundary", None)
            with self:
                return code()

    def function(self, kind: Any, args: Any, kwargs: Any) -> Any:
        """An `autograd.Function` is one node, so that it is judged by its own backward pass."""
        if kind is CheckpointFunction:  # it only saves memory
            return args[0](*args[2:])
        with self.paused():
            args, kwargs = tree_map(self.own, (args, kwargs))
            apply = partial(apply_function, kind)
            code, run = with_other_tensors(apply, args, kwargs), partial(apply, *args, **kwargs)
            return self._opaque("Function", code, tensors_in((args, kwargs)), run, True, None, kind)

    def module(self, module: nn.Module, args: Any, kwargs: Any) -> Any:
        with self.paused():
            module = self.twins.of(module)
            if hasattr(module, "_initialize_hook"):  # a lazy layer takes its sizes
                self.calls.lazy.add(id(module))
                module._infer_parameters(module, args, kwargs)
            scope = self.calls.scope_of(module, args)
        try:
            with self.calls.inside(scope):
                if scope.path in self._whole:
                    return self._whole_module(module, args, kwargs)
                if module._backward_hooks or module._backward_pre_hooks:
                    raise Lost("it has a backward hook")
                return call_module(module, *args, **kwargs)
        except Lost as lost:
            if lost.path is None and scope.path not in self._whole:
                lost.path = scope.path
            raise

    def _whole_module(self, module: nn.Module, args: Any, kwargs: Any) -> Any:
        with self.paused():
            args, kwargs = tree_map(self.own, (args, kwargs))
            state = [*module.parameters(), *module.buffers()]
            state = [each for each in state if is_plain(each)]
            before, keys = Twins({id(x): x for x in state}).of(module), list(map(id, state))

            def call(given: tuple[Any, Any], state: list[torch.Tensor]) -> Any:
                twin = Twins(dict(zip(keys, state, strict=True))).of(before)
                return twin(*given[0], **given[1])

            code = with_other_tensors(call, ((args, kwargs), state), {})
            run = partial(call_module, module, *args, **kwargs)
            tensors = [*tensors_in((args, kwargs)), *state]
            return self._opaque("Module", code, tensors, run, True, None, type(module))


class _Methods(TorchFunctionMode):
    """Sees what code can do to a tensor without an operator."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        recorder, kwargs = self._recorder, kwargs or {}
        if kwargs.get("device") is not None:  # `torch.tensor` goes there before any operator runs
            kwargs = {**kwargs, "device": "cpu"}
        if func in _BACKWARD:
            raise Lost("it runs a backward pass")
        if func in _READ_METHODS:
            with recorder.paused():
                tensor = recorder.own(args[0])
                recorder.note_read([tensor])
                return func(tensor, *args[1:], **kwargs)
        if func == torch.Tensor.data.__set__:
            old, new = args
            if (old.shape, old.dtype) != (new.shape, new.dtype):
                raise Lost("it gives a tensor .data of another shape or dtype")
            old.data.copy_(new.detach())
            return None
        result = func(*args, **kwargs)
        return _with_idle_slices(result, *args) if func is torch.Tensor.__getitem__ else result


def _with_idle_slices(result: torch.Tensor, x: torch.Tensor, index: Any) -> torch.Tensor:
    """PyTorch leaves out a `:n` that takes everything. But `n` may be the slip in a shape bug."""
    parts = index if type(index) is tuple else (index,)
    if type(index) is slice or not all(each is ... or type(each) in (int, slice) for each in parts):
        return result
    old = new = 0  # the axis of `x`, and that of the result
    for part in parts:
        is_whole = type(part) is slice and part.start in (None, 0) and part.step in (None, 1)
        if is_whole and type(part.stop) is int and part.stop >= x.shape[old]:
            result = torch.ops.aten.slice.Tensor(result, new, 0, part.stop)
        count = x.ndim - len(parts) + 1 if part is ... else 1
        old, new = old + count, new + count * (type(part) is not int)
    return result
