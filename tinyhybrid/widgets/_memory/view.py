"""The memory plan: where the compiler's programs put each value, and for how long."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, ClassVar

import numpy as np

from ..._compiler.arena import _rounded
from ..._core.errors import ArgumentError
from ..._core.state import using
from ..._core.tree import flatten, unflatten
from ..._frontend.handle import Handle
from .._drawing import svg
from .._drawing.arrays import MOST_BYTES
from .._drawing.charts import bytes_text, chart, hatched, label, legend, line, rectangle, ticks
from .._drawing.text import aligned, shape_text
from .._network import programs
from .._network.arguments import made_up
from .._network.capture import capture
from .._network.look import aside
from .._reports.report import NetworkReport
from .reader import Buffer, Reader

_LEFT, _TOP, _WIDTH, _HEIGHT = 58, 40, 640, 280
_MEANINGS = {
    "temporary": "temporary",
    "scratch": "kernel's scratch",
    "saved": "saved for backward",
    "gradient": "gradient",
    "output": "output",
}


@dataclass(repr=False, eq=False)
class MemoryPlan(NetworkReport):
    """What `memory` returns: the `buffers` that the `steps` of a hybridized call use.

    Sizes are in bytes, and leave out the inputs and the parameters.
    `peak` is the most that the plan reserves, and `unshared` what it would without reuse.
    Temporaries share an arena. All else is allocated apart, and given offsets below the arena.
    """

    buffers: list[Buffer] = field(default_factory=list)
    peak: int = 0
    unshared: int = 0
    peak_step: int = 0  # where the most bytes are alive
    steps: list[str] = field(default_factory=list)  # the node and kernel of each instruction
    backward_from: int | None = None  # the first step of the backward pass
    notes: list[str] = field(default_factory=list)
    _script: ClassVar[str] = "memory"

    def _alive(self) -> list[int]:
        changes = [0] * (len(self.steps) + 1)
        for each in self.buffers:
            changes[each.first] += each.nbytes
            changes[each.last + 1] -= each.nbytes
        return list(accumulate(changes))[:-1]

    def __repr__(self) -> str:
        """Without scratch, which grows with the cores: a notebook's text is the same anywhere."""
        values = replace(self, buffers=[b for b in self.buffers if b.kind != "scratch"], notes=[])
        if not values.buffers:
            return str(self)
        title = (
            f"Values of {self._model.name}, to {'train' if self._model.training else 'predict'}:"
        )
        return "\n".join([title, *values._lines()])

    def _lines(self) -> list[str]:
        rows = []
        for kind, meaning in _MEANINGS.items():
            if sizes := [each.nbytes for each in self.buffers if each.kind == kind]:
                rows.append(["", meaning, str(len(sizes)), bytes_text(sum(sizes))])
        return aligned(rows) + self.notes

    def _draw(self) -> svg.Drawing:
        notes = svg.paragraph("\n".join(self.notes), "muted")
        return svg.stacked(notes, self._chart(self.buffers, self.peak))

    def _chart(self, buffers: list[Buffer], top: int) -> svg.Drawing:
        if not buffers:
            return svg.Drawing("", 0, 0)
        step, bottom = _WIDTH / len(self.steps), _TOP + _HEIGHT
        offsets, levels, squeezed = _axis(buffers, top)

        def level(offset: float) -> float:
            return bottom - float(np.interp(offset, offsets, levels))

        kinds = {each.kind for each in buffers}
        entries = [(k + " hatched" * (k == "saved"), v) for k, v in _MEANINGS.items() if k in kinds]
        markup, free = legend(_LEFT, 12, entries), math.inf
        for tick in offsets if squeezed else ticks(0, top):
            if level(tick) < free and (tick == top or level(tick) > _TOP + 16 * squeezed):
                markup += line(_LEFT, level(tick), _WIDTH, 0)
                markup += label(_LEFT - 6, level(tick) + 4, bytes_text(tick), "end")
                free = level(tick) - 14
        if squeezed:
            markup += label(_LEFT + _WIDTH, bottom + 29, "scratch is not to scale", "end")
        bands: dict[Any, list[float]] = {}  # buffers too thin to see, by row of pixels
        for number, each in enumerate(buffers):
            margin = 0.1 if each.first == each.last else 0.5  # a result can take an input's place
            left, right = (_LEFT + step * x for x in (each.first + margin, each.last + 1 - margin))
            y = level(each.offset + each.nbytes)
            height = level(each.offset) - y
            if height < 0.5:
                band = bands.setdefault((int(y), each.kind), [left, right])
                band[:] = min(band[0], left), max(band[1], right)
                continue
            style = f"buffer {each.kind}" + " thin" * (min(height, right - left) < 4)
            markup += rectangle(left, y, max(right - left, 1), height, style, data_buffer=number)
            markup += hatched(left, y, right - left, height) if each.kind == "saved" else ""
            if height > 14 and svg.text_width(each.node, 11) + 8 < right - left:
                markup += label(left + 5, y + height / 2 + 4, each.node, style="halo")
        for (row, kind), (left, right) in bands.items():
            markup += rectangle(left, row, right - left, 1, f"band {kind}")
        for tick in ticks(0, len(self.steps) - 1, min(8, max(len(self.steps) - 1, 1))):
            markup += label(_LEFT + (tick + 0.5) * step, bottom + 14, f"{tick:.0f}", "middle")
        markup += label(_LEFT + _WIDTH / 2, bottom + 29, "instruction", "middle")
        markup += label(_LEFT, _TOP - 6, "forward")
        if self.backward_from is not None:
            x = _LEFT + step * self.backward_from
            markup += line(x, _TOP - 16, 0, _HEIGHT + 16, "divider")
            markup += label(x + 5, _TOP - 6, "backward")
        markup += line(_LEFT + step * (self.peak_step + 0.5), _TOP, 0, _HEIGHT, "cursor")
        return chart(markup, _LEFT + _WIDTH + 10, bottom + 34)

    def _payload(self) -> dict[str, Any]:
        arrays = flatten(self._model.inputs, Handle)[0]
        batch = arrays[0].shape[0] if arrays and arrays[0].shape else None
        return {"plan": self._content(True), "training": self._model.training, "batch": batch}

    def _content(self, reuse: bool) -> dict[str, Any]:
        buffers = self.buffers
        if not reuse:
            offsets = accumulate([_rounded(each.nbytes) for each in buffers], initial=0)
            buffers = [replace(b, offset=at) for b, at in zip(buffers, offsets, strict=False)]
        return {
            **{name: getattr(self, name) for name in ("verdict", "notes", "steps", "peak_step")},
            "status": self._status(),
            "svg": self._chart(buffers, self.peak if reuse else self.unshared).svg(),
            "plot": [_LEFT, _WIDTH],
            "meanings": _MEANINGS,
            "buffers": [
                [b.node, b.offset, b.nbytes, b.first, b.last, b.kind, shape_text(b.shape)]
                for b in buffers
            ],
        }

    def _on_plan(self, training: bool, reuse: bool, batch: Any) -> dict[str, Any]:
        model = self._model
        arrays, structure = flatten((model.inputs, model.labels), Handle)
        if batch is not None:
            arrays = [_with_batch(each, arrays[0].shape[0], batch) for each in arrays]
        inputs, labels = unflatten(structure, arrays)
        label = labels[0] if labels else None
        other = memory(model.subject, *inputs, y=label, loss=model.loss, training=training)
        return other._content(reuse)


def _axis(buffers: list[Buffer], top: int) -> tuple[Any, Any, bool]:
    """Offsets and their heights. If kernels' scratch would dwarf the values, it is squeezed."""
    edges = [0, 0]  # by turns, where a stretch that values use begins and ends
    for each in sorted(buffers, key=lambda each: each.offset):
        if each.kind != "scratch":
            edges += [each.offset] * 2 if each.offset > edges[-1] else []
            edges[-1] = max(edges[-1], each.offset + _rounded(each.nbytes))
    offsets = np.array([*edges, top], float)
    lengths = np.diff(offsets)
    used, rest = lengths[::2].sum(), lengths[1::2].sum()
    if squeezed := bool(0 < used < rest):
        lengths[1::2] *= 0.25 * used / rest
    return offsets, np.cumsum([0, *lengths]) * _HEIGHT / max(lengths.sum(), 1), squeezed


def _with_batch(array: Any, old: int, new: Any) -> Any:
    spec = array._tensor.spec
    if not isinstance(new, int) or new < 1:
        raise ArgumentError(f"The batch size must be a whole number from 1 up, not {new!r}.")
    if spec.shape[:1] != (old,) or new == old:
        return array
    spec = spec.with_shape(new, *spec.shape[1:])
    if spec.nbytes > MOST_BYTES:
        raise ArgumentError(f"The input alone would take {bytes_text(spec.nbytes)}.")
    return made_up(spec, type(array), array._tensor.device)


def memory(
    net: Any, *inputs: Any, y: Any = None, loss: Any = None, training: bool = True
) -> MemoryPlan:
    """Show how a hybridized call of `net` uses memory. An input may be just a shape.

    With `training`, the plan covers the backward pass too, and all that is saved for it.
    The other arguments are those of `graph`.
    """
    model = capture(net, inputs, y=y, loss=loss, training=training)
    plan = MemoryPlan()
    plan._attach(model)
    plan.verdict = programs.obstacle(model, "w.memory")
    if model.eager_only and not plan.verdict:
        plan.verdict = f"{model.name} has no plan: its code reads a value, so it stays eager."
    if plan.verdict:
        return plan
    with aside(), using(training=model.training), programs.compiler_progress():
        Reader(plan, model).read()
    if not plan.buffers:
        reason = "its memory is sized at run time" if plan.notes else "it makes no new array"
        plan.verdict = f"{model.name} has nothing to plan: {reason}."
        return plan
    plan.unshared = max(sum(_rounded(each.nbytes) for each in plan.buffers), plan.peak)
    alive = plan._alive()
    plan.peak_step = alive.index(max(alive))
    saved = sum(each.nbytes for each in plan.buffers if each.kind == "saved")
    plan.verdict = (
        f"{model.name} needs {bytes_text(plan.peak)} to {'train' if model.training else 'predict'}"
        f"{' in its first stage' if plan.notes else ''}, against {bytes_text(plan.unshared)} "
        f"without reuse{f'; {bytes_text(saved)} is saved for backward' if saved else ''}."
    )
    scratch = max((each.nbytes for each in plan.buffers if each.kind == "scratch"), default=0)
    if scratch > plan.peak / 4:
        plan.notes.append(f"Of that, {bytes_text(scratch)} is working space for one kernel.")
    given = sum(each.spec.nbytes for each in model.arguments)
    plan.notes += [f"The input and the parameters take another {bytes_text(given)}.", *model.notes]
    return plan
