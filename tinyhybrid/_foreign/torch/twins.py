"""Doubles of the user's modules and tensors. Their code runs on these, and so changes nothing."""

from __future__ import annotations

import copy
import random
import sys
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.hooks import RemovableHandle

from ..._core.origin import is_ours
from ..._core.tracebacks import _is_library
from .values import on_cpu

_CONTAINERS = (list, deque, dict, OrderedDict, defaultdict)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_MOST_ITEMS = 1000  # a longer container is a data set: it is copied, but its items are not


class Twins:
    """A twin has its own attributes, hooks and tensors, all on the CPU.

    `given` has tensors to use in place of some of the originals, by their `id`.
    """

    def __init__(self, given: Mapping[int, torch.Tensor] | None = None) -> None:
        self._twins: dict[int, Any] = dict(given or {})
        self._originals: dict[int, Any] = {id(twin): None for twin in self._twins.values()}
        self.modules: list[tuple[nn.Module, nn.Module]] = []  # each original, and its twin

    def of(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str) or id(value) in self._originals:
            return value
        if id(value) not in self._twins:
            self._pair(value, self._copy(value))
        return self._twins[id(value)]

    def original_of(self, twin: Any) -> Any:
        return self._originals.get(id(twin))

    def _pair(self, original: Any, twin: Any) -> Any:
        self._twins[id(original)], self._originals[id(twin)] = twin, original
        return twin

    def _copy(self, value: Any) -> Any:
        kind: Any = type(value)
        if isinstance(value, torch.Tensor):
            return self._tensor(value)
        if isinstance(value, nn.Module):
            return self._module(value)
        if kind is RemovableHandle:  # as a lazy layer has, to take its own hook away
            handle, tables = copy.copy(value), (value.hooks_dict_ref, *value.extra_dict_ref)
            own = [each if each() is None else weakref.ref(self.of(each())) for each in tables]
            handle.hooks_dict_ref, handle.extra_dict_ref = own[0], tuple(own[1:])
            return handle
        if kind is torch.Generator:
            return value.clone_state()
        if kind in _GENERATORS:
            return copy.deepcopy(value)
        if kind in (set, np.ndarray):
            return value.copy()
        if kind in _CONTAINERS:
            new = self._pair(value, copy.copy(value))
            keys = list(new) if isinstance(new, dict) else range(len(new))
            if len(keys) <= _MOST_ITEMS or isinstance(new[keys[0]], (nn.Module, nn.Parameter)):
                for key in keys:
                    new[key] = self.of(new[key])
            return new
        if kind is tuple and len(value) <= _MOST_ITEMS:
            return tuple(map(self.of, value))
        if kind is MethodType:
            return MethodType(value.__func__, self.of(value.__self__))
        if kind is FunctionType and any(map(_holds_a_module, value.__closure__ or ())):
            return self._function(value)
        if kind is partial:
            return partial(self.of(value.func), *self.of(value.args), **self.of(value.keywords))
        return self._object(value) if kind is SimpleNamespace or _is_plain(kind) else value

    def _function(self, function: FunctionType) -> FunctionType:
        """Such as `lambda x: self.inner(x)`, which must close over the twin."""
        cells = tuple(
            CellType(self.of(cell.cell_contents)) if _holds_a_module(cell) else cell
            for cell in function.__closure__ or ()
        )
        code, defaults = function.__code__, function.__defaults__
        new = FunctionType(code, function.__globals__, function.__name__, defaults, cells)
        new.__kwdefaults__ = function.__kwdefaults__
        vars(new).update(vars(function))
        return new

    def _object(self, value: Any) -> Any:
        kind: Any = type(value)
        new = self._pair(value, kind.__new__(kind))
        vars(new).update({name: self.of(each) for name, each in vars(value).items()})
        return new

    def _module(self, module: nn.Module) -> nn.Module:
        if type(module).__name__ == "OptimizedModule":  # what `torch.compile` returns
            return self.of(module._orig_mod)
        if isinstance(module, torch.jit.ScriptModule):  # whose state lies in C++
            twin = copy.deepcopy(module, self._twins)
            for pair in zip(module.modules(), twin.modules(), strict=True):
                self._pair(*pair)
            for each in (*twin.parameters(), *twin.buffers()):
                self._originals.setdefault(id(each), None)
        else:
            twin = object.__new__(type(module))
            self._pair(module, twin)
            vars(twin).update({name: self.of(each) for name, each in vars(module).items()})
            vars(twin).pop("_compiled_call_impl", None)
        self.modules.append((module, twin))
        return twin

    def _tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        if nn.parameter.is_lazy(tensor):
            return type(tensor)(tensor.requires_grad, "cpu", tensor.dtype)
        new = on_cpu(tensor).clone().requires_grad_(tensor.requires_grad)
        if isinstance(tensor, nn.Parameter):
            new = nn.Parameter(new, tensor.requires_grad)
        self._pair(tensor, new)
        vars(new).update({name: self.of(each) for name, each in vars(tensor).items()})
        for hook in (tensor._backward_hooks or {}).values() if new.requires_grad else ():
            new.register_hook(hook)
        return new


def _holds_a_module(cell: CellType) -> bool:
    try:
        return isinstance(cell.cell_contents, (nn.Module, nn.Parameter))
    except ValueError:  # the variable is not set yet
        return False


def _is_plain(kind: type) -> bool:
    """Is it a class of the user's, whose instances are no more than their attributes?"""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    ordinary = kind.__new__ is object.__new__ and kind.__dictoffset__ != 0
    if not ordinary or hasattr(kind, "__del__") or hasattr(kind, "__slots__"):
        return False
    return not is_ours(file) and not _is_library(file)


@contextmanager
def torch_aside() -> Iterator[None]:
    """Work in PyTorch's ordinary mode, whatever the caller's, and put its random state back."""
    random_state = torch.get_rng_state()
    try:
        with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
            yield
    finally:
        torch.set_rng_state(random_state)
