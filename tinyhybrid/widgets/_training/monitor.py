"""The training monitor's record and charts. `_training` adds the loop that can be steered."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..._core.errors import ArgumentError, Error
from ..._core.spec import FLOAT32
from ..._files.progress import notebook
from ..._host import thread_time
from ..._mxnet.frontend.handle import Handle
from ..._mxnet.frontend.legacy import NDArray
from ..._mxnet.frontend.numpy_array import ndarray
from ...gluon import Block
from .._drawing import svg
from .._drawing.text import counted, number_text, shape_text
from .._network.arguments import as_numpy
from .._network.foreign import is_torch_module, pytorch
from .._reports.cells import Cell, check_views, this_cell
from .._reports.report import Report, Selection
from .._turns import is_taken
from . import curves
from .allowance import Allowance
from .probes import Boundary, Layers

_MOST_SAMPLES = 1000
_SAVE_EVERY = 5  # seconds, so that the saved picture is recent if the kernel dies
_FEW = 256  # for so few numbers, Python's `sum` is quicker than NumPy's
_ARRAYS = NDArray, ndarray
_LOSS_ALONE = {"loss": 1}  # the `_counts` of a step that has nothing else


@dataclass(frozen=True)
class Event:
    """Something of a `kind` that happened after `step` steps, and `text` that says what."""

    step: int
    kind: str  # "pause", "resume", "step", "stop", "lr", "nan" or "error"
    text: str
    value: float | None = None  # the new learning rate


@dataclass(init=False, repr=False, eq=False)
class TrainingLog(Report):
    """What `monitor` and `train` return. Only a run that `train` started can be steered.

    `history` has a list for "step", "loss" and all else that was logged, with an item a step.
    `layers[name]` has lists for "step", "grad_norm" and "update", measured now and then.
    `state` is "running", "paused", "stopped", "finished" or "failed". `events` lists the changes.
    """

    history: dict[str, list[Any]]
    layers: dict[str, dict[str, list[Any]]]
    events: list[Event]
    state: str = "running"
    _script: ClassVar[str] = "monitor"
    _reads_network: ClassVar[bool] = False
    _last_room: ClassVar[float] = math.inf
    _most_share: ClassVar[float] = 0.005  # of the time, for measuring and again for drawing

    def __init__(self, net: Any, *, boundary: Any = None) -> None:
        is_torch = is_torch_module(net)
        if is_torch and type(self) is not TrainingLog:
            hint = "To follow a PyTorch loop, use w.monitor(module)."
            raise ArgumentError("w.train steers a block, not a PyTorch module", hint)
        if not isinstance(net, Block) and not is_torch:
            raise ArgumentError(f"net must be a block, not {net!r:.60}")
        self.history, self.layers, self.events = {"step": [], "loss": []}, {}, []
        self._selection = Selection.of(net)
        self._layers: Layers = pytorch().TorchLayers(net) if is_torch else Layers(net)
        self._boundary = None if boundary is None else Boundary(net, boundary)
        self._steps: int | None = None  # how many are planned
        self._trouble = ""  # while the latest loss is not finite
        self._not_finite = [0, 0]  # how many losses were not, and the step of the first
        self._notices: list[str] = []
        self._leading: set[str] = set()  # names that were logged first, and in every step since
        self._counts: dict[str, int] = {}  # of the values that each name got in the latest step
        self._allowance = Allowance(self._most_share)
        self._draw_at = self._save_at = 0.0  # on the clock
        self._quiet_until = 0.0  # before then, a loss alone needs only to be listed
        self._stride = 1  # layers are measured only at steps that are a multiple of this
        self._shown_in: Cell | None = None
        self._shell, self._has_news = notebook(), False
        self._room = self._last_room  # the view's width, in pixels
        self._drawing = threading.RLock()

    def log(self, loss: Any = None, **others: Any) -> None:
        """Add values, after `trainer.step`. Arrays are averaged: `m.log(loss=l, accuracy=a)`.

        Each loss is a step. Other values, such as `m.log(val_acc=a)`, join the latest step.
        """
        # The usual call takes no detour: a small network's whole step is some 30 microseconds.
        is_usual = not others and loss is not None and time.perf_counter() < self._quiet_until
        if is_usual and math.isfinite(number := as_number(loss, "loss")):
            history = self.history
            history["loss"].append(number)
            if len(history) > 2:
                self._leave_blank(_LOSS_ALONE)
            steps = history["step"]
            steps.append(len(steps) + 1)
            self._has_news = True
            return
        if self.state != "running":
            raise Error("this monitor has been stopped", hint="Make another: w.monitor(net).")
        if (loss is None and not others) or "step" in others:
            raise ArgumentError("log takes named values, such as loss=...; it counts steps itself")
        values = {} if loss is None else {"loss": as_number(loss, "loss")}
        for name in others:
            values[name] = as_number(others[name], name)
        # A loop need not log a loss first, or at all. Then what it logs first marks its steps.
        if not self._counts:
            self._leading = set(values) if loss is None else set()
        if not self._counts or {"loss", *self._leading} & values.keys() & self._counts.keys():
            self._add_step(values)
            self._leading &= values.keys()
        else:
            self._add_to_step(values)
        if loss is not None:
            self._judge_loss(values["loss"], "")
        self._has_news = True
        self._draw_if_due()
        is_plain = self._counts == _LOSS_ALONE and self._layers.before is None and not self._trouble
        self._quiet_until = min(self._allowance.next_at, self._draw_at) if is_plain else 0

    def _cell_ended(self) -> None:
        if self._has_news:
            self._has_news = False
            self._publish(at_rest=True)

    # The controls. From Python, each returns once it has taken effect.

    def pause(self) -> None:
        """Hold after the present step."""
        self._order("pause")

    def resume(self) -> None:
        """Go on after a pause."""
        self._order("resume")

    def step(self) -> None:
        """Pause, and take one more step."""
        self._order("step")

    def stop(self) -> None:
        """End the run after the present step. A monitor takes no more steps."""
        self._order("stop")

    def set_lr(self, lr: float) -> None:
        """Change the trainer's learning rate."""
        self._order("lr", lr)

    def wait(self, timeout: float | None = None) -> None:
        """Block until it ends or pauses, or raise `TimeoutError` after `timeout` seconds.

        This holds up clicks, so in a notebook write `await m`.
        """
        self._wait(timeout)

    def _order(self, kind: str, value: Any = None) -> None:
        if kind != "stop":
            raise _cannot_steer()
        self.state, self._quiet_until = "stopped", 0
        self._layers.close()
        self._publish(at_rest=True)

    def _wait(self, timeout: float | None) -> None:
        raise _cannot_steer()

    def _add_to_step(self, values: Mapping[str, float]) -> None:
        """Values of one name are averaged, as those in an array are."""
        for name, value in values.items():
            if name not in self.history:
                self.history[name] = [None] * len(self.history["step"])
            count = self._counts[name] = self._counts.get(name, 0) + 1
            self.history[name][-1] = ((self.history[name][-1] or 0) * (count - 1) + value) / count

    def _add_step(self, values: Mapping[str, float]) -> None:
        history, count = self.history, len(self.history["step"])
        self._counts = dict.fromkeys(values, 1)
        for name in values:
            if name not in history:
                history[name] = [None] * count
            history[name].append(values[name])
        if len(history) > len(values) + 1:
            self._leave_blank(values)
        history["step"].append(count + 1)  # last, since another thread may be drawing
        allowance = self._allowance
        due = time.perf_counter() >= allowance.next_at and allowance.has_credit(count + 1)
        due = (due and count % self._stride == 0) or count + 2 == self._steps
        if due or self._layers.before is not None:
            start = thread_time()  # which, unlike the clock, leaves out other programs
            if self._layers.before is not None:
                self._measure(count + 1)
            if due:
                self._layers.remember()
            allowance.spend(thread_time() - start, count + 1)

    def _leave_blank(self, logged: Mapping[str, Any]) -> None:
        for name, values in self.history.items():
            if name not in logged and name != "step":
                values.append(None)

    def _draw_if_due(self) -> None:
        if time.perf_counter() >= self._draw_at:
            self._publish()

    def _measure(self, step: int) -> None:
        for name, (gradient, update) in self._layers.measure().items():
            own = self.layers.get(name, {"step": [], "grad_norm": [], "update": []})
            own["grad_norm"].append(gradient)
            own["update"].append(update)
            own["step"].append(step)
            self.layers[name] = own
        if any(len(own["step"]) > _MOST_SAMPLES for own in self.layers.values()):
            self._stride = max(step // (_MOST_SAMPLES // 2), 1)
            for name, own in self.layers.items():
                self.layers[name] = {key: values[::2] for key, values in own.items()}

    def _add_event(self, kind: str, text: str, value: float | None = None) -> None:
        self.events.append(Event(len(self.history["step"]), kind, text, value))

    def _judge_loss(self, loss: float, finding: str) -> bool:
        """Returns whether the latest loss is the first of a stretch that is not finite."""
        if math.isfinite(loss):
            self._trouble = ""
            return False
        step = len(self.history["step"])
        self._not_finite = [self._not_finite[0] + 1, self._not_finite[1] or step]
        if self._trouble:
            return False
        words = f"The loss became {'NaN' if math.isnan(loss) else 'infinite'} at step {step:,}"
        self._trouble = words + (f": {finding}." if finding else ".")
        self._add_event("nan", self._trouble)
        return True

    @property  # type: ignore[misc]
    def verdict(self) -> str:  # type: ignore[override]
        """Where the run stands now, in one sentence."""
        count, losses = len(self.history["step"]), self.history["loss"]
        if self.error is not None:
            return f"Step {count + 1:,} failed: {self.error.message}"
        if self._trouble:
            return self._trouble
        if self._steps is None:
            words = f"{counted(count, 'step')} logged"
        elif self.state == "finished":
            words = f"Finished {counted(count, 'step')}"
        else:
            words = f"{self.state.capitalize()} at step {count:,} of {self._steps:,}"
        first, last = (
            next((losses[at] for at in order if losses[at] is not None), None)
            for order in (range(count), reversed(range(count)))
        )
        if first is not None:
            return f"{words}: loss {number_text(first)} → {number_text(last)}."
        return f"{words}." if count or self._steps else "Nothing logged yet: m.log(loss=...)."

    def _status(self) -> str:
        if self.error or self._trouble:
            return "fail"
        return "warn" if self._not_finite[0] else "ok" * (self.state == "finished")

    def _notes(self) -> list[str]:
        notes, (count, first) = self.error._notes() if self.error else [], self._not_finite
        if count > bool(self._trouble):  # or else the verdict says it all
            steps = counted(count, "step")
            notes.append(f"The loss was not finite in {steps}, first at step {first:,}.")
        return notes + self._notices

    def _lines(self) -> list[str]:
        return [f"  step {each.step}: {each.text}" for each in self.events[-10:]] + self._notes()

    def _draw(self) -> svg.Drawing:
        notes = svg.paragraph("\n".join(self._notes()), "muted")
        return svg.stacked(notes, curves.draw(self))

    def _controls(self) -> dict[str, Any] | None:
        return None

    def _payload(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "status": self._status(),
            "notes": self._notes(),
            "state": self.state,
            "controls": self._controls(),
            "svg": curves.draw(self, self._room).svg(),
        }

    def _on_catch_up(self, room: float) -> None:
        # A loop that keeps the kernel busy hears nothing, so it goes by the last view's width.
        self._room = TrainingLog._last_room = room
        with self._drawing:
            self._widget._push("latest", self._payload())

    def _publish(self, at_rest: bool = False) -> None:
        """Redraw, in the thread that trains. Now and then the saved picture is renewed too."""
        now, start = time.perf_counter(), thread_time()
        if self._boundary is not None and self.history["step"] and (at_rest or self._widget):
            try:
                self._boundary.update()
            except Exception as error:  # the training itself may well be fine
                self._boundary, reason = None, getattr(error, "message", error)
                self._notices.append(f"There is no decision map, since net(X) failed: {reason}")
        if at_rest or not is_taken():
            check_views()
        with self._drawing:
            if (widget := self._widget) is not None:
                widget._push("latest", self._payload())
                if at_rest or now >= self._save_at:
                    self._save_at = now + _SAVE_EVERY
                    self._refresh_picture()
        share = self._allowance.share
        held_up = min((time.perf_counter() - now) / share, 2)  # longer on a busy machine
        self._draw_at = now + max(0.1, held_up, (thread_time() - start) / share)

    def _changes(self) -> bool:
        return True

    def _stored_text(self) -> str:
        return "Training monitor"  # it must not depend on when it was drawn

    def _ipython_display_(self) -> None:
        """It shows itself as it starts, so as that cell's last line it need not again."""
        cell = this_cell()
        if cell is None or cell != self._shown_in:
            self._shown_in = cell
            super()._ipython_display_()


def _cannot_steer() -> Error:
    return Error("w.monitor only watches your loop", hint="To steer it, use w.train.")


def as_number(value: Any, name: str, title: str = "") -> float:
    """The mean of a value for each example. Only a loss may have more axes than that."""
    if type(value) is float:
        return value
    array: Any = value._tensor.data if type(value) in _ARRAYS else None
    is_vector = type(array) is np.ndarray and array.dtype is FLOAT32 and array.ndim == 1
    if is_vector and 0 < (count := len(array)) <= _FEW:  # as nearly always
        return sum(array.data) / count
    title = title or name
    array = value._tensor.numpy() if isinstance(value, Handle) else as_numpy(value, title)
    if array.ndim > 1 and array.size > max(array.shape) and "loss" not in name.lower():
        raise ArgumentError(
            f"{title} has shape {shape_text(array.shape)}, and a curve needs one number a step",
            hint="To see an image, use w.tensor(a). To chart its mean, give a.mean().",
        )
    if array.size == 1:
        return float(array.item())
    if not array.size:
        raise ArgumentError(f"{title} is an empty array, so it has no mean")
    if array.size <= _FEW:
        return sum(array.ravel().tolist()) / array.size
    with np.errstate(all="ignore"):
        return float(np.add.reduce(array, None, float)) / array.size


def monitor(net: Any, *, boundary: Any = None) -> TrainingLog:
    """Charts for a loop of your own, which calls `.log(loss=...)` after each step.

    `net` is a block or a PyTorch module. `boundary=(X, y)` adds a map of the classes that it
    predicts for 2-D points.
    """
    log = TrainingLog(net, boundary=boundary)
    log._layers.remember()
    if notebook():
        log._ipython_display_()
    return log
