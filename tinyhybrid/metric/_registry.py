"""Making metrics from their names, one at a time or several together."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

from .._core.errors import ArgumentError
from ._base import CustomMetric, EvalMetric, Names


class Registry:
    """Metric classes by name. `mx.metric` and `gluon.metric` each have one."""

    def __init__(self, fallback: Registry | None = None) -> None:
        self._classes: dict[str, type[EvalMetric]] = {}
        self._fallback = fallback

    def register(self, klass: Any, name: str | None = None) -> Any:
        """Let `create` find a class by `name`, or by its own. This works as a decorator."""
        if not (isinstance(klass, type) and issubclass(klass, EvalMetric)):
            raise ArgumentError(f"only a subclass of EvalMetric can be registered, not {klass!r}")
        self._classes[(name or klass.__name__).lower()] = klass
        return klass

    def alias(self, *aliases: str) -> Callable[[Any], Any]:
        """A decorator that registers a class under its own name and under others."""

        def decorate(klass: Any) -> Any:
            for name in (None, *aliases):
                self.register(klass, name)
            return klass

        return decorate

    def create(self, metric: Any, *args: Any, **kwargs: Any) -> EvalMetric:
        """Make a metric from a name, a `function(label, pred)`, a config, or a list of those."""
        if isinstance(metric, str) and metric.startswith(("{", "[")):
            metric = json.loads(metric)
            if isinstance(metric, list) and len(metric) == 2 and isinstance(metric[1], dict):
                metric = {"metric": metric[0], **metric[1]}
        if isinstance(metric, Mapping):
            return self.create(**{**metric, **kwargs})
        if isinstance(metric, (list, tuple)):
            return self.create("composite", [self.create(each, *args, **kwargs) for each in metric])
        if isinstance(metric, EvalMetric):
            if args or kwargs:
                raise ArgumentError(f"{metric.name} exists already, so it takes no settings")
            return metric
        if callable(metric) and not isinstance(metric, type):
            return CustomMetric(metric, *args, **kwargs)
        classes = {**(self._fallback._classes if self._fallback else {}), **self._classes}
        found = metric if isinstance(metric, type) else classes.get(str(metric).lower())
        if found is None:
            raise ArgumentError(
                f"there is no metric {metric!r}", f"Use {', '.join(sorted(classes))}."
            )
        return found(*args, **kwargs)


registry = Registry()


@registry.alias("composite")
class CompositeEvalMetric(EvalMetric):
    """Several metrics that are updated together. `get` gives a list of names and one of values."""

    _registry = registry  # where `add` looks up a name

    def __init__(
        self,
        metrics: Any = None,
        name: str = "composite",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.metrics: list[EvalMetric] = []
        super().__init__(name, output_names, label_names)
        for metric in metrics or ():
            self.add(metric)

    def add(self, metric: Any) -> None:
        """Add a metric, or anything that `create` takes."""
        self.metrics.append(self._registry.create(metric))

    def get_metric(self, index: int) -> EvalMetric:
        """One of the metrics, by position."""
        if not -len(self.metrics) <= index < len(self.metrics):
            raise ArgumentError(f"there is no metric {index} among {len(self.metrics)}")
        return self.metrics[index]

    def update(self, labels: Any, preds: Any) -> None:
        for metric in self.metrics:
            metric.update(labels, preds)

    def update_dict(self, labels: Mapping[str, Any], preds: Mapping[str, Any]) -> None:
        labels, preds = _only(labels, self.label_names), _only(preds, self.output_names)
        for metric in self.metrics:
            metric.update_dict(labels, preds)

    def reset(self) -> None:
        for metric in self.metrics:
            metric.reset()

    def reset_local(self) -> None:
        for metric in self.metrics:
            metric.reset_local()

    def get(self) -> tuple[Any, Any]:
        return _unzipped([pair for each in self.metrics for pair in each.get_name_value()])

    def get_global(self) -> tuple[Any, Any]:
        return _unzipped([pair for each in self.metrics for pair in each.get_global_name_value()])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "metrics": [each.get_config() for each in self.metrics]}


def _only(arrays: Mapping[str, Any], names: Names) -> dict[str, Any]:
    return {key: value for key, value in arrays.items() if names is None or key in names}


def _unzipped(pairs: list[tuple[str, Any]]) -> tuple[list[str], list[Any]]:
    return [name for name, _ in pairs], [value for _, value in pairs]
