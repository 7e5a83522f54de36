"""What the training monitor reads from a module."""

from __future__ import annotations

import math
import weakref
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from ....widgets._drawing.arrays import Array, norm
from ....widgets._training.probes import Layers
from ..twins import Twins, torch_aside
from ..values import numbers_of


class TorchLayers(Layers):
    """Many loops clear the gradients before they log. Only then is each optimiser listened to."""

    def __init__(self, net: Any) -> None:
        super().__init__(net)
        self._at_step: dict[str, float | None] = {}  # the norms, as the latest step found them
        self._stop_listening: Any = None

    def _weights(self) -> dict[str, list[Any]]:
        found: dict[str, list[Any]] = {}
        net: Any = self._net()
        for path, parameter in () if net is None else net.named_parameters():
            if parameter.requires_grad and not torch.nn.parameter.is_lazy(parameter):
                found.setdefault(path.rpartition(".")[0] or path, []).append(parameter)
        return found

    def _numbers(self, weight: Any) -> Array:
        return numbers_of(weight)

    def _gradient_norms(self, layers: dict[str, list[Any]]) -> dict[str, float | None]:
        found, at_step, self._at_step = self._present_norms(layers), self._at_step, {}
        if any(found.values()):
            return found
        if self._stop_listening is None:
            ref: Any = weakref.ref(self)
            handle = register_optimizer_step_pre_hook(lambda *_: (own := ref()) and own._note())
            self._stop_listening = weakref.finalize(self, handle.remove)
            return dict.fromkeys(found)
        return found | at_step

    def _present_norms(self, layers: dict[str, list[Any]]) -> dict[str, float | None]:
        found: dict[str, float | None] = {}
        for name, weights in layers.items():
            norms = [norm(numbers_of(each.grad)) for each in weights if each.grad is not None]
            found[name] = math.hypot(*norms) if norms else None
        return found

    def _note(self) -> None:
        if self.before is not None:  # this step is going to be measured
            self._at_step |= {k: v for k, v in self._present_norms(self._weights()).items() if v}

    def close(self) -> None:
        if self._stop_listening is not None:
            self._stop_listening()


def predict(module: torch.nn.Module, points: Array) -> Array:
    """The first output of a twin, in evaluation mode."""
    with torch_aside(), torch.no_grad():
        twin = Twins().of(module)
        twin.eval()
        dtypes = (each.dtype for each in twin.parameters() if each.is_floating_point())
        result = twin(torch.tensor(points, dtype=next(dtypes, torch.float32)))
    return numbers_of(torch.utils._pytree.tree_leaves(result)[0])
