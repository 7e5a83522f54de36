"""What all metrics share: running totals, and the selection of arrays by name."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._core.errors import ArgumentError, ShapeError

Names = Sequence[str] | None


def check_label_shapes(labels: Any, preds: Any, wrap: bool = False, shape: bool = False) -> Any:
    """Insist on equal lengths, or with `shape` equal shapes. `wrap` puts a lone array in a list."""
    sizes = [each.shape if shape else len(each) for each in (labels, preds)]
    if sizes[0] != sizes[1]:
        raise ShapeError(f"the labels ({sizes[0]}) do not match the predictions ({sizes[1]})")
    return (listed(labels), listed(preds)) if wrap else (labels, preds)


def listed(arrays: Any) -> list[Any]:
    return [arrays] if hasattr(arrays, "shape") else list(arrays)


def numbers_of(arrays: Any) -> list[Any]:
    """One array or a list of them, as a list of NumPy arrays."""
    return [
        each.asnumpy() if hasattr(each, "asnumpy") else np.asarray(each) for each in listed(arrays)
    ]


def pairs_of(labels: Any, preds: Any) -> list[tuple[Any, Any]]:
    if labels is None or preds is None:
        raise ArgumentError("this metric needs both labels and predictions")
    labels, preds = numbers_of(labels), numbers_of(preds)
    if len(labels) != len(preds):
        raise ShapeError(f"got {len(labels)} array(s) of labels but {len(preds)} of predictions")
    return list(zip(labels, preds, strict=True))


class EvalMetric:
    """The base class of metrics: `update` it with each batch, `get` the result, and `reset`.

    A subclass's `update` adds to `sum_metric` and `num_inst`, whose ratio is the result.
    """

    def __init__(
        self, name: str, output_names: Names = None, label_names: Names = None, **kwargs: Any
    ) -> None:
        """`get` reports `name`. `output_names` and `label_names` choose what `update_dict` uses."""
        self.name, self.output_names, self.label_names = str(name), output_names, label_names
        self._has_global_stats = kwargs.pop("has_global_stats", False)
        self._kwargs = kwargs
        self.reset()

    def update(self, labels: Any, preds: Any) -> None:
        """Take in a batch: one array of each, or a list with one for each device or output."""
        raise NotImplementedError(f"{type(self).__name__} must define update")

    def update_dict(self, label: Mapping[str, Any], pred: Mapping[str, Any]) -> None:
        """As `update`, from arrays by name."""
        self.update(_chosen(label, self.label_names), _chosen(pred, self.output_names))

    def reset(self) -> None:
        """Forget everything."""
        self.num_inst, self.sum_metric = 0, 0.0
        self.global_num_inst, self.global_sum_metric = 0, 0.0

    def reset_local(self) -> None:
        """Start `get` afresh, while `get_global` carries on."""
        self.num_inst, self.sum_metric = 0, 0.0

    def get(self) -> tuple[Any, Any]:
        """(name, value). The value is NaN before the first update."""
        return self.name, self._value(self.sum_metric, self.num_inst)

    def get_global(self) -> tuple[Any, Any]:
        """As `get`, but over everything since the last `reset`, whatever `reset_local` did."""
        if not self._has_global_stats:
            return self.get()
        return self.name, self._value(self.global_sum_metric, self.global_num_inst)

    def get_name_value(self) -> list[tuple[str, Any]]:
        """`get`, as a list of (name, value)."""
        return _zipped(*self.get())

    def get_global_name_value(self) -> list[tuple[str, Any]]:
        """`get_global`, as a list of (name, value)."""
        return _zipped(*self.get_global())

    def get_config(self) -> dict[str, Any]:
        """The settings, from which `create` makes a new metric like this one."""
        names = {"output_names": self.output_names, "label_names": self.label_names}
        return {**self._kwargs, "metric": type(self).__name__, "name": self.name, **names}

    def _value(self, total: Any, count: int) -> Any:
        return total / count if count else math.nan

    def __str__(self) -> str:
        return f"EvalMetric: {dict(self.get_name_value())}"


def _chosen(arrays: Mapping[str, Any], names: Names) -> list[Any]:
    return [arrays[name] for name in (arrays if names is None else names)]


def _zipped(name: Any, value: Any) -> list[tuple[str, Any]]:
    return list(zip(name, value, strict=True)) if isinstance(name, list) else [(name, value)]


class Averaged(EvalMetric):
    """A metric that is a total over a count. A batch that is refused changes nothing."""

    def __init__(self, name: str, output_names: Names, label_names: Names, **settings: Any) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True, **settings)

    def update(self, labels: Any, preds: Any) -> None:
        for measured in [self._measure(*pair) for pair in pairs_of(labels, preds)]:
            self._add(*measured)

    def _measure(self, label: Any, pred: Any) -> tuple[Any, ...]:
        raise NotImplementedError

    def _add(self, total: Any, count: int) -> None:
        total = total.item() if isinstance(total, np.generic) else total
        self.sum_metric, self.num_inst = self.sum_metric + total, self.num_inst + count
        self.global_sum_metric = self.global_sum_metric + total
        self.global_num_inst += count


class Pooled(Averaged):
    """A score of statistics that can be merged, such as counts of hits and misses.

    `_measure` gives (statistics, number of samples). With `_per_batch`, each batch is scored on
    its own and the scores are averaged, which is what MXNet 1 means by "macro".
    """

    _per_batch = False

    def reset(self) -> None:
        super().reset()
        self._local = self._global = None

    def reset_local(self) -> None:
        super().reset_local()
        self._local = None

    def _merge(self, first: Any, second: Any) -> Any:
        raise NotImplementedError

    def _score(self, statistics: Any) -> Any:
        raise NotImplementedError

    def _add(self, total: Any, count: int) -> None:
        if count and self._per_batch:
            super()._add(self._score(total), 1)
        elif count:
            self._local, self._global = (
                total if old is None else self._merge(old, total)
                for old in (self._local, self._global)
            )
            self.num_inst += count
            self.global_num_inst += count
            self.sum_metric = self._score(self._local) * self.num_inst
            self.global_sum_metric = self._score(self._global) * self.global_num_inst


class CustomMetric(Averaged):
    """The average of `feval(label, pred)` on NumPy arrays. It returns a value or (total, count)."""

    def __init__(
        self,
        feval: Callable[[Any, Any], Any],
        name: str | None = None,
        allow_extra_outputs: bool = False,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        own_name = getattr(feval, "__name__", type(feval).__name__)
        name = name or (f"custom({own_name})" if "<" in own_name else own_name)
        super().__init__(name, output_names, label_names)
        self._feval, self._allow_extra_outputs = feval, allow_extra_outputs

    def update(self, labels: Any, preds: Any) -> None:
        used = len(listed(labels)) if self._allow_extra_outputs else None
        super().update(labels, listed(preds)[:used])

    def _measure(self, label: Any, pred: Any) -> tuple[Any, ...]:
        result = self._feval(label, pred)
        return result if isinstance(result, tuple) else (result, 1)

    def get_config(self) -> dict[str, Any]:
        raise NotImplementedError("a CustomMetric holds a function, so it has no config")
