"""Training in the background, so that the kernel is free to hear the controls."""

from __future__ import annotations

import asyncio
import atexit
import math
import numbers
import time
import traceback
from collections.abc import Callable, Generator
from typing import Any

from ..._core.errors import ArgumentError, Error
from ..._core.state import state
from ..._core.tracebacks import users_line
from ..._files.progress import notebook
from ..._host import Background
from ..._host.background import Wait, Work
from ..._mxnet.frontend.context import _entered
from ..._mxnet.frontend.modes import modes
from ...gluon import Trainer, _naming
from .._network.arguments import require_count, require_flags
from .._network.failure import failure_of, source_of
from .._reports.cells import Cell, follow, this_cell
from .._turns import between_steps
from .bindings import Bindings
from .clicks import hearing_clicks
from .history import as_number
from .monitor import TrainingLog
from .probes import NanFinder

_RUNS: dict[int, Training] = {}  # by the `id` of their network, until they end
_ENDED = ("stopped", "finished", "failed")


class Training(TrainingLog):
    """The log of a run that can be steered. A control takes effect between two steps."""

    _most_share = 0.01  # whoever steers wants to see the effect soon

    def _start(self, step: Callable[[], Any], net: Any, trainer: Any, pace: float | None) -> None:
        self._function, self._net, self._trainer, self._pace = step, net, trainer, pace
        self._bindings = Bindings(step, [trainer, *(block for _, block in _naming.walk(net))])
        self._cell, self._last_lr = this_cell(), None
        self._held = False  # while a cell runs that may give `step` another network
        self._orders: list[tuple[str, Any]] = []
        self._resting = False  # paused or ended, with every order obeyed and the picture drawn
        self._single = 0  # steps to take while paused
        settings = [(each, dict(vars(each))) for each in (state, modes, _entered)]
        self._worker = Background(self._work(settings))
        self._news = self._worker.news
        if notebook():
            self._ipython_display_()
        _RUNS[id(net)] = self
        follow(self)
        self._worker.start()

    def log(self, loss: Any = None, **others: Any) -> None:
        """Only for a monitor: `train` logs whatever `step` returns."""
        raise Error("w.train logs each step itself", hint="Have step() return a dict of values.")

    def _wait(self, timeout: float | None) -> None:
        if self._worker.is_current():
            raise Error("step() cannot wait for the run that it is part of")
        self._release()
        try:
            if not self._worker.wait_for(lambda: self._resting, timeout):
                raise TimeoutError(f"it is still training after {timeout} s")
        except KeyboardInterrupt:
            self._order("stop", wait=False)
            raise

    def __await__(self) -> Generator[Any, None, None]:
        return self._until_over().__await__()

    async def _until_over(self) -> None:
        """It outlasts a pause by hand, but not one for a NaN: nobody may be there to resume."""
        self._release()
        try:
            with hearing_clicks():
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
        if kind == "lr" and self.state not in _ENDED:
            if refusal := self._why_no_lr():
                raise Error(refusal)
            if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
                raise ArgumentError(f"a learning rate must be a number from 0 up, not {value!r}")
        with self._news:
            if self.state in _ENDED:
                if kind not in ("pause", "stop"):
                    raise Error(f"this run has {self.state}", hint="Call w.train again to go on.")
            else:
                self._orders.append((kind, value))
                self._resting = self._held = False
                self._news.notify_all()
            if wait and not self._worker.is_current():
                self._worker.wait_for(
                    lambda: self._resting or (not self._orders and self.state == "running")
                )

    def _why_no_lr(self) -> str:
        if self.state in _ENDED:
            return f"this run has {self.state}"
        if (trainer := self._trainer) is None:
            return "w.train was given no trainer, so it has no learning rate to set"
        scheduled = trainer.optimizer.lr_scheduler is not None
        return "the trainer's lr_scheduler sets the learning rate" if scheduled else ""

    def _controls(self) -> dict[str, Any]:
        lr = self._last_lr if (trainer := self._trainer) is None else trainer.learning_rate
        return {"lr": lr, "no_lr": self._why_no_lr()}

    def _on_order(self, kind: str, value: Any = None) -> None:
        self._order(kind, value, wait=False)

    # Following the notebook

    def _cell_starts(self, cell: Cell, deleted: list[str]) -> None:
        if self.state not in _ENDED:
            if self._cell and cell.is_rerun_of(self._cell):
                self._order("stop", "its cell was run again")
            elif self._cell and self._cell.id in deleted:
                self._order("stop", "its cell was deleted")
            elif self._bindings.may_change_in(self._shell.transform_cell(cell.code)):
                with between_steps():
                    self._held = True
        super()._cell_starts(cell, deleted)

    def _cell_ended(self) -> None:
        if reason := self._why_orphaned():
            self._order("stop", reason)
        self._release()

    def _release(self) -> None:
        with self._news:
            self._held = False
            self._news.notify_all()

    def _why_orphaned(self) -> str:
        name = self._bindings.changed()
        return f"`{name}`, which step() uses, is no longer what it was at the start" if name else ""

    # The worker

    def _work(self, settings: list[tuple[Any, dict[str, Any]]]) -> Work:
        for local, values in settings:
            vars(local).update(values)
        finder = NanFinder(self._net)
        state.before_backward = finder.inspect
        try:
            while self._has_nothing_to_obey() or (yield from self._obey()):
                start = time.perf_counter()
                with between_steps():
                    self._take_step(finder)
                self._draw_if_due()
                if self._held or self._pace:
                    yield from self._rest(start)
                yield None
        except BaseException as error:
            block = error.origin.path if isinstance(error, Error) else ""
            self.error = failure_of(error, block, source_of(users_line(error)))
            traceback.clear_frames(error.__traceback__)  # whose variables hold the network
            self._add_event("error", self.error.message)
            with self._news:
                self.state = "failed"
        finally:
            finder.detach()
            try:
                self._publish(at_rest=True)
            finally:
                self._let_go()
                with self._news:
                    self._resting = True
                    self._news.notify_all()

    def _let_go(self) -> None:
        """The log outlives the run, and must not keep its network alive."""
        del _RUNS[id(self._net)]
        self._last_lr, self._layers.before = self._controls()["lr"], None
        self._net = self._trainer = None
        del self._function
        self._bindings.clear()

    def _has_nothing_to_obey(self) -> bool:
        """As nearly always, so it is asked without the lock."""
        is_free = self.state == "running" and not self._orders
        return is_free and len(self._history.columns["step"]) != self._steps

    def _obey(self) -> Generator[Wait, None, bool]:
        """Carry out the orders, and sit out a pause. Returns whether to take another step."""
        while True:
            with self._news:
                ordered = bool(self._orders)
                while self._orders:
                    self._carry_out(*self._orders.pop(0))
                if self.state not in _ENDED and len(self._history) == self._steps:
                    self.state = "finished"
                if ordered:
                    self._news.notify_all()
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
            with self._news:
                self._resting = not self._orders
                self._news.notify_all()
            yield Wait(lambda: self._orders)

    def _carry_out(self, kind: str, value: Any) -> None:
        if self.state in _ENDED:
            return
        if kind == "lr":
            self._trainer.set_learning_rate(value)
            self._layers.remember()  # so that the strips show what it does
            self._add_event("lr", f"learning rate set to {value:g}", float(value))
            return
        if kind == "stop" and value:
            self._notices.append(f"It was stopped because {value}.")
        before = self.state
        self.state = {"resume": "running", "stop": "stopped"}.get(kind, "paused")
        self._single = self._single + 1 if kind == "step" else 0
        if self.state != before or kind == "step":
            self._add_event(kind, "one more step" if kind == "step" else self.state)

    def _take_step(self, finder: NanFinder) -> None:
        if self._held:
            return
        if reason := self._why_orphaned():
            return self._order("stop", reason)
        finder.finding, trainer = "", self._trainer
        updates = None if trainer is None else trainer._progress.num_update
        try:
            result = self._function()
        except Exception:
            if reason := self._why_orphaned():  # in the middle of the step
                return self._order("stop", reason)
            raise
        named = result if isinstance(result, dict) else {"loss": result}
        if named.get("loss") is None or "step" in named:
            raise ArgumentError(
                f"step() must return the loss, but it returned {result!r:.60}",
                hint='To chart more, return a dict: {"loss": ..., "accuracy": ...}.',
            )
        values: dict[str, Any] = {}
        if trainer is not None:  # a step that only gathers gradients uses no rate
            has_updated = trainer._progress.num_update != updates
            values["lr"] = trainer.last_learning_rate if has_updated else None
        for name, value in named.items():
            values[str(name)] = as_number(value, str(name), f"the {name} that step() returns")
        self._add_step(values)
        if self._judge_loss(values["loss"], len(self._history), finder.finding):
            self.state, self._single = "paused", 0

    def _rest(self, start: float) -> Work:
        """Keep to the pace, and wait for as long as the run is held."""
        if self._held or (self._pace and self.state == "running"):
            yield Wait(lambda: self._orders or not self._held)
            rest = start + 1 / (self._pace or math.inf) - time.perf_counter()
            yield Wait(lambda: self._orders, rest)


@atexit.register
def _stop_all() -> None:
    """A thread must not be in the middle of a kernel while Python shuts down."""
    for run in list(_RUNS.values()):
        run._order("stop", wait=False)
        run._worker.join(5)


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
        An earlier run on this network is stopped, as is one that this cell started.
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
    for earlier in list(_RUNS.values()):
        if earlier._net is net:
            earlier._order("stop", "another run on its network began")
        elif reason := earlier._why_orphaned():
            earlier._order("stop", reason)
    run._layers.remember()
    run._steps = int(steps)
    run._start(step, net, trainer, pace)
    return run
