"""What a loop has logged: a column for each name, with one number a step."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._core.errors import ArgumentError
from ..._core.spec import FLOAT32, Spec
from ..._mxnet.frontend.legacy import NDArray
from ..._mxnet.frontend.numpy_array import ndarray
from .._drawing.text import shape_text
from .._network.arguments import as_numpy

ARRAYS = NDArray, ndarray
_FEW = 128  # for so few numbers, Python's `sum` is quicker than NumPy's
_MOST_IN_BACKLOG = 1024  # numbers of one loss
#: Since Python 3.12, a `sum` that starts at 0 corrects its rounding, which a backlog's does not.
_ZERO = 0 if sys.version_info < (3, 12) else False


class History:
    """The latest losses may wait in a `backlog`, as bytes. The "step" column then lags too.

    Averaging many small arrays at once takes a tenth of the time.
    """

    def __init__(self) -> None:
        self.columns: dict[str, list[Any]] = {"step": [], "loss": []}
        self.others: tuple[str, ...] = ()  # the names of all other columns
        self.backlog: list[bytes] = []
        self.backlog_spec: Spec | None = None  # of the losses that may join it
        self.is_shared = False  # the user may hold the columns, so they must never lag
        self._leading: set[str] = set()  # names that were logged first, and in every step since
        self._repeats: dict[str, tuple[int, int]] = {}  # a step, and how many values it averages

    def __len__(self) -> int:
        return len(self.columns["step"])

    def expect(self, loss: Any) -> None:
        """Let losses like this one join the backlog, which must be empty."""
        spec = loss._tensor.spec if type(loss) in ARRAYS and not self.is_shared else None
        suits = spec and spec.dtype == FLOAT32 and spec.size <= _MOST_IN_BACKLOG
        self.backlog_spec = spec if suits else None

    def clear_backlog(self) -> list[float]:
        """Move it into the columns, and return those losses. Another thread may be adding more."""
        if not (waiting := self.backlog[:]):
            return []
        steps, losses = self.columns["step"], self.columns["loss"]
        start, count = len(steps), len(waiting)
        rows = np.frombuffer(b"".join(waiting), FLOAT32).reshape(count, -1)
        size, zeros = rows.shape[1], np.zeros(count)
        with np.errstate(all="ignore"):  # in the order of `as_number`, so that runs repeat
            sums = sum(rows.T, zeros) if size <= _FEW else np.add.reduce(rows, 1, float)
        means = (sums / size).tolist()
        numbers = range(start + 1, start + count + 1)
        losses[start:], steps[start:], self.backlog[:count] = means, numbers, ()  # all or none
        return means

    def begins_step(self, values: Mapping[str, float]) -> bool:
        """A loop need not log a loss first, or at all. Then what it logs first marks its steps."""
        if not self:
            self._leading = set() if "loss" in values else set(values)
            return True
        for name in values:
            if (name == "loss" or name in self._leading) and self.columns[name][-1] is not None:
                self._leading.intersection_update(values)
                return True
        return False

    def only_losses_begin_steps(self) -> bool:
        return not self._leading and self.columns["loss"][-1] is not None

    def add_names(self, values: Mapping[str, Any]) -> None:
        for name in values:
            if name not in self.columns:
                self.columns[name] = [None] * len(self)
                self.others += (name,)

    def add_step(self, loss: float | None, others: Mapping[str, Any]) -> None:
        columns = self.columns
        columns["loss"].append(loss)
        for name in self.others:
            columns[name].append(others.get(name))
        steps = columns["step"]
        steps.append(len(steps) + 1)  # last, since another thread may be drawing

    def add_to_step(self, values: Mapping[str, float]) -> None:
        """Values of one name are averaged, as those in an array are."""
        for name in values:
            column = self.columns[name]
            if column[-1] is None:
                column[-1] = values[name]
            else:
                step, count = self._repeats.get(name, (0, 1))
                count = count + 1 if step == len(column) else 2
                self._repeats[name] = len(column), count
                column[-1] = (column[-1] * (count - 1) + values[name]) / count


def as_number(value: Any, name: str, title: str = "") -> float:
    """The mean of a value for each example. Only a loss may have more axes than that."""
    if type(value) is float:
        return value
    array: Any = value._tensor.data if type(value) in ARRAYS else None
    if type(array) is np.ndarray and array.ndim == 1 and 1 < (size := len(array)) <= _FEW:
        return sum(array.tolist(), _ZERO) / size  # as nearly always
    title = title or name
    if type(array) is not np.ndarray:
        array = as_numpy(value, title)
    if array.ndim > 1 and array.size > max(array.shape) and "loss" not in name.lower():
        raise ArgumentError(
            f"{title} has shape {shape_text(array.shape)}, and a curve needs one number a step",
            hint="To see an image, use w.tensor(a). To chart its mean, give a.mean().",
        )
    if not (size := array.size):
        raise ArgumentError(f"{title} is an empty array, so it has no mean")
    if size == 1:
        return float(array.item())
    if size <= _FEW:
        return sum(array.ravel().tolist(), _ZERO) / size
    with np.errstate(all="ignore"):
        return float(np.add.reduce(array, None, float)) / size
