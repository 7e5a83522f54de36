"""Where the code is: in which modules, and on which line. Also what its tensors are called."""

from __future__ import annotations

import inspect
import os
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType, TracebackType
from typing import Any, NamedTuple

import torch
from torch import nn

from ..._core.node import tick
from ..._core.origin import BlockFrame, Origin, is_ours
from .twins import Twins

_TORCH = os.path.dirname(torch.__file__) + os.sep
#: `Function.apply` calls `super().apply`, which looks here first. So does a bound `f = F.apply`.
_FUNCTION_BASE: Any = torch.autograd.Function.__mro__[1]
call_module = nn.Module._call_impl
_patch_lock = threading.RLock()


def apply_function(kind: Any, *args: Any, **kwargs: Any) -> Any:
    return super(_FUNCTION_BASE, kind).apply(*args, **kwargs)


@contextmanager
def intercepting(recorder: Any) -> Iterator[None]:
    """Hand this thread's calls of modules and of `autograd.Function`s to the recorder."""
    thread = threading.get_ident()

    def is_wanted() -> bool:
        return threading.get_ident() == thread and not recorder.is_paused

    def call(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        if is_wanted():
            return recorder.module(module, args, kwargs)
        return plain_call(module, *args, **kwargs)

    def apply(kind: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_wanted():
            return recorder.function(kind, args, kwargs)
        return apply_function(kind, *args, **kwargs)

    with _patch_lock:
        plain_call = nn.Module.__call__
        try:
            nn.Module.__call__, _FUNCTION_BASE.apply = call, classmethod(apply)
            yield
        finally:
            nn.Module.__call__ = plain_call
            del _FUNCTION_BASE.apply


class Scope(NamedTuple):
    path: str
    kind: str
    is_layer: bool
    module: Any = None
    args: Any = ()


def is_layer(module: nn.Module) -> bool:
    """One of PyTorch's own that is not made of others."""
    parts = set(module._modules.keys()) - {"parametrizations", "out_proj"}
    forward = inspect.getattr_static(type(module), "forward")
    return getattr(forward, "__module__", "").startswith("torch.nn") and not parts


class Calls:
    def __init__(self, twins: Twins) -> None:
        self.open: list[Scope] = []
        self.returns: dict[str, list[int]] = defaultdict(list)  # when each module's calls ended
        self.modules: dict[str, nn.Module] = {}  # the twins, by path
        self.names: dict[int, str] = {}  # of twins of modules and tensors, by their id
        self.state: set[int] = set()  # the parameters and buffers that a `state_dict` has
        self.lazy: set[int] = set()  # the layers that took their sizes from this call
        self.boundary: FrameType | None = None  # the code's frames lie inside this one
        self._twins, self._roots = twins, Counter[str]()

    def adopt(self, module: nn.Module, path: str) -> None:
        """Name a twin and all that it holds. The first name of each stays."""
        if id(module) in self.names:
            return
        self.names[id(module)], self.modules[path] = path, module
        tensors = {**module._parameters, **module._buffers}
        unsaved = module._non_persistent_buffers_set
        self.state.update(id(each) for name, each in tensors.items() if name not in unsaved)
        held = [*tensors.items(), *module._modules.items()]
        held += [(name, each) for name, each in vars(module).items() if not name.startswith("_")]
        for name, value in held:  # the list grows as we go
            own = f"{path}.{name}" if path else name
            if isinstance(value, nn.Module):
                self.adopt(value, own)
            elif isinstance(value, torch.Tensor):
                self.names.setdefault(id(value), own)
            elif type(value) in (list, tuple, dict) and name.count(".") < 2 and len(value) < 1000:
                items = value.items() if isinstance(value, dict) else enumerate(value)
                held += [(f"{name}.{key}", each) for key, each in items]

    def scope_of(self, module: nn.Module, args: Any) -> Scope:
        if id(module) not in self.names:  # it is no part of the network
            name = self.variable_for(module) or type(module).__name__
            name = f"{self.open[-1].path}.{name}".lstrip(".") if self.open else name
            self._roots[name] += 1
            self.adopt(module, name + f"#{self._roots[name]}" * (self._roots[name] > 1))
        return Scope(self.names[id(module)], type(module).__name__, is_layer(module), module, args)

    def variable_for(self, twin: Any) -> str:
        """What the code that is running calls the original."""
        original, frame = self._twins.original_of(twin), self._frame()
        variables = {**frame.f_globals, **frame.f_locals} if frame and original is not None else {}
        return next((k for k, v in variables.items() if v is original and k[0] != "_"), "")

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        """An error takes the open scopes along, for `place_of`."""
        depth = len(self.open)
        self.open.append(scope)
        try:
            yield
            self.returns[scope.path].append(tick())
        except Exception as error:
            vars(error).setdefault("_scopes", list(self.open))
            raise
        finally:
            del self.open[depth:]

    def origin(self, between_layers: bool = False) -> Origin:
        frame = self._frame()
        file, line = (frame.f_code.co_filename, frame.f_lineno) if frame else ("", 0)
        scopes = [each for each in self.open if not (between_layers and each.is_layer)]
        return Origin(file, line, _frames(scopes))

    def _frame(self) -> FrameType | None:
        frame: Any = sys._getframe(1)
        while frame is not None and frame is not self.boundary:
            if _is_the_codes(frame):
                return frame
            frame = frame.f_back
        return None


def _is_the_codes(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return not (file.startswith(_TORCH) or is_ours(file) or file.endswith("contextlib.py"))


def is_validating() -> bool:
    """Is a distribution checking its arguments? What it reads then decides no result."""
    frame: Any = sys._getframe(1)
    while is_ours(frame.f_code.co_filename):
        frame = frame.f_back
    return frame.f_code.co_filename == os.path.join(_TORCH, "distributions", "distribution.py")


def place_of(error: Exception) -> tuple[Origin, list[Scope]]:
    """Where it was raised, and the scopes that were open."""
    file, line, scopes = "", 0, vars(error).get("_scopes", [])
    entry: TracebackType | None = error.__traceback__
    while entry is not None:
        if _is_the_codes(entry.tb_frame):
            file, line = entry.tb_frame.f_code.co_filename, entry.tb_lineno
        entry = entry.tb_next
    return Origin(file, line, _frames(scopes)), scopes


def _frames(scopes: list[Scope]) -> tuple[BlockFrame, ...]:
    """A module keeps its own path, even when one that does not hold it calls it."""
    nested: list[Scope] = []
    for scope in scopes:
        while nested and nested[-1].path and not scope.path.startswith(f"{nested[-1].path}."):
            nested.pop()
        nested.append(scope)
    outer = ["", *[scope.path for scope in nested]]
    return tuple(
        BlockFrame(scope.path.removeprefix(path).lstrip("."), scope.kind, scope.path)
        for path, scope in zip(outer, nested, strict=False)
    )
