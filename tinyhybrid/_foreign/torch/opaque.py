"""Code that runs in PyTorch, as one node of our graph. Its gradient is PyTorch's own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from ..._core import ops
from ..._core.control import call_python
from ..._core.op import Attrs, Tensors
from ..._core.spec import Spec
from ..._core.state import using
from ..._core.tensor import Tensor
from .table import Translated
from .twins import torch_aside
from .values import as_ours, as_torch

#: From tensors, to a nest of tensors.
Code = Callable[..., Any]


def tensors_in(nest: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(nest) if isinstance(each, torch.Tensor)]


def with_other_tensors(function: Callable[..., Any], args: Any, kwargs: Any) -> Code:
    """The same call, as a function of the `tensors_in` its arguments."""
    leaves, structure = tree_flatten((args, kwargs))
    kept = [None if isinstance(each, torch.Tensor) else [each] for each in leaves]

    def call(*tensors: torch.Tensor) -> Any:
        given = iter(tensors)
        args, kwargs = tree_unflatten(
            [each[0] if each else next(given) for each in kept], structure
        )
        return function(*args, **kwargs)

    return call


def seed_from_ours() -> None:
    """So that rewinding our random numbers rewinds PyTorch's. Use it inside `torch_aside`."""
    with using(recording=False, observers=()):
        torch.default_generator.manual_seed(int(ops.random.next_key().numpy()[0]))


@contextmanager
def _aside(seeded: bool) -> Iterator[None]:
    with torch_aside():
        if seeded:
            seed_from_ours()
        yield


def run_in_pytorch(
    code: Code, inputs: Tensors, wanted: Sequence[bool], specs: Sequence[Spec], seeded: bool
) -> Tensors:
    def forward(*given: Tensor) -> tuple[list[Tensor], Any]:
        with _aside(seeded):
            leaves = list(map(as_torch, given))
            learning = [x for x, want in zip(leaves, wanted, strict=True) if want]
            learning = [x.requires_grad_() for x in learning if x.is_floating_point()]
            results = tensors_in(code(*[each.clone() for each in leaves]))  # it may write to them

        def backward(dys: Tensors, *_: Any) -> list[Tensor | None]:
            pairs = [(y, dy) for y, dy in zip(results, dys, strict=True) if y.requires_grad]
            if not pairs or not learning:
                return [None] * len(leaves)
            with _aside(seeded):
                heads, seeds = [y for y, _ in pairs], [as_torch(dy) for _, dy in pairs]
                grads = torch.autograd.grad(heads, learning, seeds, True, allow_unused=True)
            found = {id(x): g for x, g in zip(learning, grads, strict=True) if g is not None}
            return [as_ours(found[id(x)]) if id(x) in found else None for x in leaves]

        return list(map(as_ours, results)), backward

    return call_python(forward, inputs, specs)


class Opaque(Translated):
    """One call that the table has no rule for. `needed` says which inputs required a gradient."""

    opaque = True

    def __init__(
        self,
        name: str,
        code: Code,
        given: Sequence[Spec],
        results: Sequence[Spec],
        needed: Sequence[bool],
        seeded: bool,
    ) -> None:
        self._given, self._results = given, results
        self.constant: set[int] = set()  # the inputs to which it passes no gradient, by design
        self.label = name  # in a list of what is missing
        self.users_code: list[Any] = []  # the classes and functions of theirs that it runs

        def function(*inputs: Tensor, **attrs: Any) -> Tensors:
            """This runs in PyTorch, and so does its backward pass."""
            pairs = enumerate(inputs)
            inputs = tuple(ops.stop_gradient(x) if i in self.constant else x for i, x in pairs)
            wanted = [x.node is not None or need for x, need in zip(inputs, needed, strict=True)]
            specs = self.infer_specs([each.spec for each in inputs], attrs)
            return run_in_pytorch(code, inputs, wanted, specs, seeded)

        super().__init__(name, function)

    def runs_eagerly(self, attrs: Attrs) -> bool:
        return True

    def infer_specs(self, inputs: Sequence[Spec], attrs: Attrs) -> tuple[Spec, ...]:
        """For other shapes this is a guess: a size that it passed on before, it passes on again."""
        old, new = (each[0].shape if each else () for each in (self._given, inputs))

        def followed(spec: Spec) -> Spec:
            if spec.shape == old or spec.ndim != len(old) or len(old) != len(new):
                return spec.with_shape(*new) if spec.shape == old else spec
            sizes = zip(spec.shape, old, new, strict=True)
            return spec.with_shape(*[now if size == was else size for size, was, now in sizes])

        return tuple(map(followed, self._results))
