"""The training monitor's record and charts. `steering.py` adds the loop that can be steered."""

from __future__ import annotations

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any, ClassVar

from numpy import ndarray

from ..._core.errors import ArgumentError, Error
from ..._files.progress import notebook
from ..._host import thread_time
from ...gluon import Block
from .._drawing import svg
from .._drawing.text import counted, number_text
from .._network.foreign import is_torch_module, pytorch
from .._reports.cells import Cell, check_views, this_cell
from .._reports.report import Report, Selection
from .._turns import is_taken
from . import curves
from .allowance import Allowance
from .history import ARRAYS, History, as_number
from .probes import Boundary, Layers

_MOST_SAMPLES = 1000
_SHORTEST_BACKLOG = 100  # steps. A shorter one saves no time
_LEAST_PAUSE = 0.1  # seconds between two drawings
_SAVE_EVERY = 5  # seconds, so that the saved picture is recent if the kernel dies


@dataclass(frozen=True)
class Event:
    """Something of a `kind` that happened after `step` steps, and `text` that says what.

    For a change of the learning rate, `value` is the new one.
    """

    step: int
    kind: str  # "pause", "resume", "step", "stop", "lr", "nan" or "error"
    text: str
    value: float | None = None


@dataclass(init=False, repr=False, eq=False)
class TrainingLog(Report):
    """What `monitor` and `train` return. Only a run that `train` started can be steered.

    `history` has a list for "step", "loss" and all else that was logged, with an item a step.
    `layers[name]` has lists for "step", "grad_norm" and "update", measured now and then.
    `state` is "running", "paused", "stopped", "finished" or "failed". `events` lists the changes.
    """

    layers: dict[str, dict[str, list[Any]]]
    state: str = "running"
    _computed_fields: ClassVar[tuple[str, ...]] = ("history", "events")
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
        self._history, self.layers = History(), {}
        self._events: list[Event] = []
        self._selection = Selection.of(net)
        self._layers: Layers = pytorch().TorchLayers(net) if is_torch else Layers(net)
        self._boundary = None if boundary is None else Boundary(net, boundary)
        self._steps: int | None = None  # how many are planned
        self._trouble = ""  # while the latest loss is not finite
        self._not_finite = [0, 0]  # how many losses were not, and the step of the first
        self._notices: list[str] = []
        self._allowance = Allowance(self._most_share)
        self._draw_at = self._save_at = 0.0  # on the clock
        self._quiet_until = 0.0  # before then, values of known names need only to be listed
        self._stride = 1  # layers are measured only at steps that are a multiple of this
        self._shown_in: Cell | None = None
        self._shell, self._has_news = notebook(), False
        self._room = self._last_room  # the view's width, in pixels
        self._drawing = threading.RLock()

    @property
    def history(self) -> dict[str, list[Any]]:
        """A list for each name that was logged. They grow with the run."""
        self._share()
        return self._history.columns

    @property
    def events(self) -> list[Event]:
        """The changes of state, and where the loss stopped being finite."""
        self._share()
        return self._events

    def _share(self) -> None:
        self._history.is_shared, self._history.backlog_spec = True, None
        self._clear_backlog()

    def log(self, loss: Any = None, **others: Any) -> None:
        """Add values, after `trainer.step`. Arrays are averaged: `m.log(loss=l, accuracy=a)`.

        Each loss is a step. Other values, such as `m.log(val_acc=a)`, join the latest step.
        """
        history = self._history
        if others:
            for name in others:
                if name not in history.others:
                    self._quiet_until = 0.0
                if type(others[name]) is not float:
                    others[name] = as_number(others[name], name)
        # The usual call takes no detour: a small network's whole step is some 30 microseconds.
        if (
            type(loss) in ARRAYS
            and (tensor := loss._tensor).spec == history.backlog_spec
            and type(array := tensor.data) is ndarray
            and perf_counter() < self._quiet_until
        ):
            if history.others:
                for name in history.others:
                    history.columns[name].append(others.get(name))
            history.backlog.append(array.tobytes())
            return
        self._has_news = True
        if history.backlog or history.backlog_spec:
            if len(history.backlog) < _SHORTEST_BACKLOG:
                history.backlog_spec = None  # until the next look
            self._clear_backlog()
        number = None if loss is None else as_number(loss, "loss")
        is_quiet = perf_counter() < self._quiet_until
        if is_quiet and number is not None and math.isfinite(number):
            history.add_step(number, others)
        elif is_quiet and number is None and others:
            history.add_to_step(others)
        else:
            self._log_and_look(others if number is None else {"loss": number, **others})
            may_wait = self._quiet_until and self._allowance.steps_are_quick
            history.expect(loss if may_wait else None)

    def _log_and_look(self, values: dict[str, float]) -> None:
        """Log anything. Measure and draw if it is time, and note when it next may be."""
        if self.state != "running":
            raise Error("this monitor has been stopped", hint="Make another: w.monitor(net).")
        if not values or "step" in values:
            raise ArgumentError("log takes named values, such as loss=...; it counts steps itself")
        history = self._history
        if history.begins_step(values):
            self._add_step(values)
        else:
            history.add_names(values)
            history.add_to_step(values)
        if "loss" in values:
            self._judge_loss(values["loss"], len(history))
        if len(history) == 1 and not is_taken():
            check_views()  # other views of this network are out of date from now on
        self._draw_if_due()
        is_plain = history.only_losses_begin_steps() and not self._trouble
        is_idle = is_plain and self._layers.before is None
        self._quiet_until = min(self._allowance.next_at, self._draw_at) if is_idle else 0.0

    def _clear_backlog(self) -> None:
        """Whatever reads the losses, or what was concluded from them, calls this first."""
        with self._drawing:
            losses = self._history.clear_backlog()
            self._has_news |= bool(losses)
            if not math.isfinite(sum(losses)):
                self._quiet_until = 0.0
                for step, loss in enumerate(losses, len(self._history) - len(losses) + 1):
                    self._judge_loss(loss, step)

    def _cell_ended(self) -> None:
        self._clear_backlog()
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

    def _add_step(self, values: Mapping[str, Any]) -> None:
        history, count = self._history, len(self._history.columns["step"])
        history.add_names(values)
        history.add_step(values.get("loss"), values)
        allowance = self._allowance
        due = perf_counter() >= allowance.next_at and allowance.has_credit(count + 1)
        due = (due and count % self._stride == 0) or count + 2 == self._steps
        if due or self._layers.before is not None:
            start = thread_time()  # which, unlike the clock, leaves out other programs
            if self._layers.before is not None:
                self._measure(count + 1)
            if due:
                self._layers.remember()
            allowance.spend(thread_time() - start, count + 1)

    def _draw_if_due(self) -> None:
        if perf_counter() >= self._draw_at:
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
        self._events.append(Event(len(self._history), kind, text, value))

    def _judge_loss(self, loss: float, step: int, finding: str = "") -> bool:
        """Returns whether this loss is the first of a stretch that is not finite."""
        if math.isfinite(loss):
            self._trouble = ""
            return False
        self._not_finite = [self._not_finite[0] + 1, self._not_finite[1] or step]
        if self._trouble:
            return False
        words = f"The loss became {'NaN' if math.isnan(loss) else 'infinite'} at step {step:,}"
        self._trouble = words + (f": {finding}." if finding else ".")
        self._events.append(Event(step, "nan", self._trouble))
        return True

    @property  # type: ignore[misc]
    def verdict(self) -> str:  # type: ignore[override]
        """Where the run stands now, in one sentence."""
        self._clear_backlog()
        count, losses = len(self._history), self._history.columns["loss"]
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
        self._clear_backlog()
        if self.error or self._trouble:
            return "fail"
        return "warn" if self._not_finite[0] else "ok" * (self.state == "finished")

    def _notes(self) -> list[str]:
        self._clear_backlog()
        notes, (count, first) = self.error._notes() if self.error else [], self._not_finite
        if count > bool(self._trouble):  # or else the verdict says it all
            steps = counted(count, "step")
            notes.append(f"The loss was not finite in {steps}, first at step {first:,}.")
        return notes + self._notices

    def _lines(self) -> list[str]:
        notes = self._notes()
        return [f"  step {each.step}: {each.text}" for each in self._events[-10:]] + notes

    def _draw(self) -> svg.Drawing:
        return svg.stacked(svg.notes(self._notes()), curves.draw(self))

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
        now, start = perf_counter(), thread_time()
        if self._boundary is not None and self._history and (at_rest or self._widget):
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
        held_up = min((perf_counter() - now) / share, 2)  # longer on a busy machine
        self._draw_at = now + max(_LEAST_PAUSE, held_up, (thread_time() - start) / share)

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


def monitor(net: Any, *, boundary: Any = None) -> TrainingLog:
    """Charts for a loop of your own, which calls `.log(loss=...)` after each step.

    `net` is a block or a PyTorch module. `boundary=(X, y)` adds a map of the classes that it
    predicts for 2-D points.
    """
    log = TrainingLog(net, boundary=boundary)
    log._layers.remember()
    if notebook():
        log._ipython_display_()
    log._draw_at = perf_counter() + _LEAST_PAUSE  # showing it draws it
    return log
