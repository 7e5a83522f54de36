"""Training in a thread of its own, so that the kernel is free to hear the controls."""

from __future__ import annotations

import asyncio
import atexit
import contextvars
import math
import numbers
import threading
import time
from collections.abc import Callable, Generator
from typing import Any

from ..._core.errors import ArgumentError, Error
from ..._core.state import state
from ..._core.tracebacks import users_line
from ..._formats.progress import notebook
from ..._frontend.context import _entered
from ..._frontend.modes import modes
from ...gluon import Trainer
from .._network.arguments import require_count, require_flags
from .._network.failure import failure_of, source_of
from .monitor import TrainingLog, as_number
from .probes import NanFinder

_RUNS: dict[int, Training] = {}  # by the `id` of their network, until they end
_ENDED = ("stopped", "finished", "failed")


class Training(TrainingLog):
    """The log of a run that can be steered. A control takes effect between two steps."""

    def _start(self, function: Callable[[], Any], trainer: Any, pace: float | None) -> None:
        self._function, self._trainer, self._pace = function, trainer, pace
        self._turn = threading.Condition()
        self._orders: list[tuple[str, Any]] = []
        self._resting = False  # paused or ended, with every order obeyed and the picture drawn
        self._single = 0  # steps to take while paused
        settings = [(each, dict(vars(each))) for each in (state, modes, _entered)]
        self._thread = threading.Thread(
            target=contextvars.copy_context().run, args=(self._work, settings), daemon=True
        )
        if notebook():
            self._ipython_display_()
        _RUNS[id(self._layers.net)] = self
        self._thread.start()

    def log(self, loss: Any = None, **others: Any) -> None:
        """Only for a monitor: `train` logs whatever `step` returns."""
        raise Error("w.train logs each step itself", hint="Have step() return a dict of values.")

    def _wait(self, timeout: float | None) -> None:
        if threading.current_thread() is self._thread:
            raise Error("step() cannot wait for the run that it is part of")
        try:
            with self._turn:
                if not self._turn.wait_for(lambda: self._resting, timeout):
                    raise TimeoutError(f"it is still training after {timeout} s")
        except KeyboardInterrupt:
            self._order("stop", wait=False)
            raise

    def __await__(self) -> Generator[Any, None, None]:
        return self._until_over().__await__()

    async def _until_over(self) -> None:
        """It outlasts a pause by hand, but not one for a NaN: nobody may be there to resume."""
        try:
            while not (self._resting and (self.state in _ENDED or self._trouble)):
                await asyncio.sleep(0.02)
        except BaseException:  # the cell was interrupted
            self._order("stop", wait=False)
            raise

    def close(self) -> None:
        """Stop, and let go of the widget."""
        self.stop()
        super().close()

    def _order(self, kind: str, value: Any = None, wait: bool = True) -> None:
        if kind == "lr":
            if refusal := self._why_no_lr():
                raise Error(refusal)
            if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
                raise ArgumentError(f"a learning rate must be a number from 0 up, not {value!r}")
        with self._turn:
            if self.state in _ENDED:
                if kind not in ("pause", "stop"):
                    raise Error(f"this run has {self.state}", hint="Call w.train again to go on.")
            else:
                self._orders.append((kind, value))
                self._resting = False
                self._turn.notify_all()
            if wait and threading.current_thread() is not self._thread:
                self._turn.wait_for(
                    lambda: self._resting or (not self._orders and self.state == "running")
                )

    def _why_no_lr(self) -> str:
        if self._trainer is None:
            return "w.train was given no trainer, so it has no learning rate to set"
        scheduled = self._trainer.optimizer.lr_scheduler is not None
        return "the trainer's lr_scheduler sets the learning rate" if scheduled else ""

    def _controls(self) -> dict[str, Any]:
        lr = None if self._trainer is None else self._trainer.learning_rate
        return {"lr": lr, "no_lr": self._why_no_lr()}

    def _on_order(self, kind: str, value: Any = None) -> None:
        self._order(kind, value, wait=False)

    # The worker

    def _work(self, settings: list[tuple[Any, dict[str, Any]]]) -> None:
        for local, values in settings:
            vars(local).update(values)
        finder = NanFinder(self._layers.net)
        state.before_backward = finder.inspect
        try:
            while self._obey():
                self._take_step(finder)
        except BaseException as error:
            block = error.origin.path if isinstance(error, Error) else ""
            self.error = failure_of(error, block, source_of(users_line(error)))
            self._add_event("error", self.error.message)
            with self._turn:
                self.state = "failed"
        finally:
            finder.detach()
            try:
                self._publish(at_rest=True)
            finally:
                _RUNS.pop(id(self._layers.net), None)
                with self._turn:
                    self._resting = True
                    self._turn.notify_all()

    def _obey(self) -> bool:
        """Carry out the orders, and sit out a pause. Returns whether to take another step."""
        if (
            self.state == "running"
            and not self._orders
            and len(self.history["step"]) != self._steps
        ):
            return True  # as nearly always, so without the lock
        while True:
            with self._turn:
                ordered = bool(self._orders)
                while self._orders:
                    self._carry_out(*self._orders.pop(0))
                if self.state not in _ENDED and len(self.history["step"]) == self._steps:
                    self.state = "finished"
                if ordered:
                    self._turn.notify_all()
            if self.state in _ENDED:
                return False
            if self.state == "running":
                if ordered:
                    self._publish()
                return True
            if self._single:
                self._single -= 1
                self._layers.remember()
                return True
            self._publish(at_rest=True)
            with self._turn:
                self._resting = not self._orders
                self._turn.notify_all()
                self._turn.wait_for(lambda: self._orders)

    def _carry_out(self, kind: str, value: Any) -> None:
        if self.state in _ENDED:
            return
        if kind == "lr":
            self._trainer.set_learning_rate(value)
            self._layers.remember()  # so that the strips show what it does
            self._add_event("lr", f"learning rate set to {value:g}", float(value))
            return
        before = self.state
        self.state = {"resume": "running", "stop": "stopped"}.get(kind, "paused")
        self._single = self._single + 1 if kind == "step" else 0
        if self.state != before or kind == "step":
            self._add_event(kind, "one more step" if kind == "step" else self.state)

    def _take_step(self, finder: NanFinder) -> None:
        start, finder.finding = time.perf_counter(), ""
        values = {} if self._trainer is None else {"lr": self._trainer.learning_rate}
        result = self._function()
        named = result if isinstance(result, dict) else {"loss": result}
        if named.get("loss") is None or "step" in named:
            raise ArgumentError(
                f"step() must return the loss, but it returned {result!r:.60}",
                hint='To chart more, return a dict: {"loss": ..., "accuracy": ...}.',
            )
        for name, value in named.items():
            values[str(name)] = as_number(value, f"the {name} that step() returns")
        self._record(values)
        if math.isfinite(values["loss"]):
            self._trouble = ""
        elif not self._trouble:
            self._report_nan(finder.finding)
            self.state, self._single = "paused", 0
        if self._pace and self.state == "running":
            with self._turn:
                rest = start + 1 / self._pace - time.perf_counter()
                self._turn.wait_for(lambda: self._orders, rest)


@atexit.register
def _stop_all() -> None:
    """A thread must not be in the middle of a kernel while Python shuts down."""
    for run in list(_RUNS.values()):
        run._order("stop", wait=False)
        run._thread.join(5)


def train(
    step: Callable[[], Any],
    net: Any,
    trainer: Trainer | None = None,
    steps: int = 1000,
    *,
    boundary: Any = None,
    paused: bool = False,
    pace: float | None = None,
) -> TrainingLog:
    """Call `step()` again and again in the background, with controls and charts.

    This returns at once. End the cell with `await m`, or in a script call `m.wait()`.

    Parameters
    ----------
    step : function
        Trains on one batch. It returns the loss, or a dict of the "loss" and other values.
    net : Block
        An earlier run on this network is stopped.
    trainer : Trainer
        The one whose learning rate the slider sets.
    steps : int
        How often to call `step`.
    boundary : (X, y)
        2-D points and their labels, for a map of the predicted classes.
    paused : bool
        Wait for Resume or Step before the first step.
    pace : float
        At most this many steps a second, so that a small network can be watched.
    """
    if not callable(step) or step is net:
        raise ArgumentError(f"step must be a function that trains on one batch, not {step!r:.60}")
    if trainer is not None and not isinstance(trainer, Trainer):
        raise ArgumentError(f"trainer must be a gluon.Trainer, not {trainer!r:.60}")
    require_count("steps", steps)
    require_flags(paused=paused)
    if pace is not None and not (isinstance(pace, numbers.Real) and pace > 0):
        raise ArgumentError(f"pace must be a positive number of steps a second, not {pace!r}")
    run = Training(net, boundary=boundary)
    run.state = "paused" if paused else "running"
    if (earlier := _RUNS.get(id(net))) is not None:
        earlier.stop()
        run._layers.remember()
    run._steps = int(steps)
    run._start(step, trainer, pace)
    return run
