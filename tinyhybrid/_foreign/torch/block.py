"""A PyTorch module as a HybridBlock. The block has the weights, and our operators do the work."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from ..._core import ops
from ..._core.assign import assign
from ..._core.device import CPU
from ..._core.errors import ArgumentError, UnsupportedError, warn
from ..._core.jit import unwatched
from ..._core.state import state, using
from ..._core.tensor import Tensor, from_numpy
from ..._core.tree import flatten
from ..._mxnet.frontend.handle import Handle
from ..._mxnet.operators.rules import at_least_1d
from ...gluon import HybridBlock, Parameter
from .nests import map_leaves
from .recipe import Recipe, saved_tensors
from .twins import torch_aside
from .values import as_ours


class TorchBlock(HybridBlock):
    """What `gluon.from_torch` returns. Its children can be called by themselves too."""

    _is_complete = False

    def __init__(self, recipe: Recipe, parameters: dict[int, Parameter]) -> None:
        super().__init__()
        self._recipe = recipe
        for name, tensor in saved_tensors(recipe.module).items():
            self._hold(name, parameters[id(tensor)])
        for name, child in recipe.module._modules.items():
            if child is not None:
                self.register_child(TorchBlock(Recipe(child), parameters), name)
        self._is_complete = True

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """As the module's own."""
        first = self._first_array(args, kwargs)
        if first._is_symbol:
            raise _no_symbols()
        arrays, structure = flatten((args, kwargs), Handle)
        kind, device = type(first), first._tensor.device
        weights = {path: each._tensor_on(device) for path, each in self._parameters("")}
        inputs = [each._tensor for each in arrays]
        result = unwatched(self._compute, structure, inputs, weights, state.training)
        return map_leaves(
            lambda y: kind._wrap(at_least_1d(y) if kind._lacks_scalars else y), result, Tensor
        )

    def _parameters(self, prefix: str) -> Iterator[tuple[str, Parameter]]:
        for name, parameter in self._reg_params.items():
            yield prefix + name, parameter
        for name, child in self._children.items():
            yield from child._parameters(f"{prefix}{name}.")  # type: ignore[attr-defined]

    def _has_hooks_inside(self) -> bool:
        parts: Any = self._children.values()
        return any(p._forward_hooks or p._forward_pre_hooks or p._has_hooks_inside() for p in parts)

    def _compute(self, structure: Any, inputs: Any, weights: Any, training: bool) -> Any:
        if self._has_hooks_inside():
            warn("a block from PyTorch does not call its parts, so their hooks do not fire")
        program = self._recipe.program(structure, inputs, self._values, weights, training)
        results, updates = program.run(inputs, weights)
        with using(recording=False):
            for name, value in updates.items():
                assign(weights[name], value)
        return results

    def _values(self) -> dict[str, tuple[Tensor, bool]]:
        """Each parameter's numbers, even in a trace, and whether it learns."""
        return {path: (p._tensors()[0], p.grad_req != "null") for path, p in self._parameters("")}

    def __getattr__(self, name: str) -> Any:
        own = vars(self)
        for members in (own.get("_children", {}), own.get("_reg_params", {})):
            if name in members:
                return members[name]
        raise AttributeError(f"this block has no attribute {name!r}")

    def __getitem__(self, key: int | str) -> Any:
        children = self._children
        return list(children.values())[key] if isinstance(key, int) else children[key]

    def register_child(self, block: Any, name: str | None = None) -> None:
        if self._is_complete:
            raise UnsupportedError(
                "the layers of a block from PyTorch are fixed, since its code is the module's",
                hint="Change the module and convert it again, or put this block inside another.",
            )
        super().register_child(block, name)

    def summary(self, *inputs: Any) -> None:
        """Print each layer's output shape, as `widgets.shapes` gives it."""
        from ...widgets import shapes

        print(shapes(self, *inputs))

    def export(self, *args: Any, **kwargs: Any) -> Any:
        """MXNet's files cannot hold it: use `mx.onnx.export`."""
        raise _no_symbols()

    def __repr__(self) -> str:
        return repr(self._recipe.module)


def _no_symbols() -> UnsupportedError:
    hint = "To export it, use mx.onnx.export(net, x, path)."
    return UnsupportedError("a block from PyTorch cannot be written in MXNet's operators", hint)


def from_torch(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> TorchBlock:
    given, structure = flatten((args, kwargs), (torch.Tensor, Handle, np.ndarray))
    if not given:
        raise ArgumentError("from_torch needs an example of the input: from_torch(module, x)")
    if any(map(nn.parameter.is_lazy, (*module.parameters(), *module.buffers()))):
        raise ArgumentError("the module has lazy layers", "Call it once, and then convert it.")
    with torch_aside():
        recipe, originals = Recipe.of(module)
    parameters = {key: _parameter(name, tensor) for key, (name, tensor) in originals.items()}
    block = TorchBlock(recipe, parameters)
    recipe.check(structure, list(map(_example, given)), block._values)
    return block


def _example(value: Any) -> Tensor:
    if isinstance(value, torch.Tensor):
        return as_ours(value)
    if isinstance(value, Handle):
        return ops.transfer(value._tensor.detached(), device=CPU)
    return from_numpy(value.astype("float32" if value.dtype.kind == "f" else value.dtype))


def _parameter(name: str, tensor: torch.Tensor) -> Parameter:
    value, learns = as_ours(tensor), isinstance(tensor, nn.Parameter) and tensor.is_floating_point()
    request = "write" if tensor.requires_grad else "null"
    parameter = Parameter(name, request, value.shape, value.dtype, differentiable=learns)
    parameter._place(value, [CPU])
    return parameter
