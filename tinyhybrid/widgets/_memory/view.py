"""The memory plan: where the compiler's programs put each value, and for how long."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, ClassVar

import numpy as np

from ..._core.compiler.schedule import _rounded
from ..._core.state import using
from .._drawing import svg
from .._drawing.charts import bytes_text, chart, hatched, label, legend, line, rectangle, ticks
from .._drawing.text import aligned, shape_text
from .._network import programs
from .._network.capture import capture
from .._network.look import aside
from .._network.model import Model
from .._network.nodes import layer_of
from .._reports.report import NetworkReport
from .batch import batch_axis, resized
from .reader import Buffer, Reader

_LEFT, _TOP, _WIDTH, _HEIGHT = 58, 40, 640, 280
_LISTED, _SCRATCH = 8, "(kernels' scratch)"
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
    `totals` split the peak by kind of buffer, and `layers` split `unshared`, largest first.
    `peak_step` and `backward_from` are indices into `steps`.
    Temporaries share an arena. All else is allocated apart, and given offsets below the arena.
    """

    buffers: list[Buffer] = field(default_factory=list)
    peak: int = 0
    unshared: int = 0
    peak_step: int = 0  # where the most bytes are alive
    steps: list[str] = field(default_factory=list)  # the node and kernel of each instruction
    backward_from: int | None = None  # the first step of the backward pass
    notes: list[str] = field(default_factory=list)
    totals: dict[str, int] = field(default_factory=dict)
    layers: dict[str, int] = field(default_factory=dict)
    _script: ClassVar[str] = "memory"

    def _alive(self) -> list[int]:
        """Bytes in use at each step. A result that takes its input's place counts once."""
        changes = [0] * (len(self.steps) + 1)
        ends = {(each.offset, each.last): each for each in self.buffers if each.first < each.last}
        for each in self.buffers:
            changes[each.first] += each.nbytes
            changes[each.last + 1] -= each.nbytes
            if (earlier := ends.get((each.offset, each.first))) is not None:
                changes[each.first] -= min(each.nbytes, earlier.nbytes)
                changes[each.first + 1] += min(each.nbytes, earlier.nbytes)
        return list(accumulate(changes))[:-1]

    def _load(self, model: Model) -> None:
        vars(self).update(vars(MemoryPlan()), _widget=self._widget)
        self._attach(model)
        self.verdict = programs.obstacle(model, "w.memory")
        if model.why_eager is not None and not self.verdict:
            reason = model.why_eager.message.rstrip(".")
            self.verdict = f"{model.name} has no plan: {reason}, so it stays eager."
        if self.verdict:
            return
        with aside(), using(training=model.training), programs.compiler_progress():
            Reader(self, model).read()
        if not self.buffers:
            reason = "its memory is sized at run time" if self.notes else "it makes no new array"
            self.verdict = f"{model.name} has nothing to plan: {reason}."
            return
        self._add_up()

    def _add_up(self) -> None:
        model, sizes = self._model, Counter[str]()
        for each in self.buffers:
            sizes[self._layer_of(each)] += _rounded(each.nbytes)
        self.layers, self.unshared = dict(sizes.most_common()), max(sizes.total(), self.peak)
        alive = self._alive()
        self.peak_step = alive.index(max(alive))
        self.verdict = (
            f"{'Compiled by tinyhybrid, ' * bool(model.framework)}"
            f"{model.name} needs {bytes_text(self.peak)} to "
            f"{'train' if model.training else 'predict'}{' in its first stage' * bool(self.notes)}"
            f", against {bytes_text(self.unshared)} without reuse."
        )
        if len(layers := [name for name in self.layers if name != _SCRATCH]) > 1:
            name = f"Layer {layers[0]}" if layers[0][0].isdigit() else layers[0]
            self.verdict += f" {name} makes the most: {bytes_text(self.layers[layers[0]])}."
        meanings = {**_MEANINGS, "temporary": "shared by temporaries", "gradient": "gradients"}
        if _SCRATCH in self.layers:
            meanings["temporary"] += " and scratch"
        parts = [f"{bytes_text(size)} {meanings[k]}" for k, size in self.totals.items() if size]
        given = sum(each.spec.nbytes for each in model.graph.inputs)
        self.notes += [
            f"{bytes_text(self.peak)} = {' + '.join(parts)}.",
            f"The input and the parameters take another {bytes_text(given)}.",
            *[f"{model.framework} itself allocates as it goes, so its peak differs."]
            * bool(model.framework),
            *model.notes,
        ]

    def _layer_of(self, buffer: Buffer) -> str:
        node = self._model.nodes.get(buffer.node)
        return _SCRATCH if buffer.kind == "scratch" else layer_of(node) if node else buffer.node

    def _outdated(self) -> str:
        return self._model.outdated(numbers=False)

    def _renew(self) -> None:
        self._load(self._model.again())

    def __repr__(self) -> str:
        """Without scratch, which grows with the cores: a notebook's text is the same anywhere."""
        rows = []
        for kind, meaning in _MEANINGS.items():
            sizes = [each.nbytes for each in self.buffers if each.kind == kind]
            if sizes and kind != "scratch":
                rows.append(["", meaning, str(len(sizes)), bytes_text(sum(sizes))])
        if not rows:
            return str(self)
        purpose = "train" if self._model.training else "predict"
        return "\n".join([f"Values of {self._model.name}, to {purpose}:", *aligned(rows)])

    def _lines(self) -> list[str]:
        sizes = list(self.layers.items())
        if len(sizes) > _LISTED + 1:
            sizes[_LISTED:] = [(f"{len(sizes) - _LISTED} more", sum(s for _, s in sizes[_LISTED:]))]
        rows = [["", name, bytes_text(size)] for name, size in sizes]
        return self.notes + ["Without reuse, by layer:"] * bool(rows) + aligned(rows)

    def _draw(self) -> svg.Drawing:
        return svg.stacked(svg.notes(self.notes), self._chart(self.buffers, self.peak))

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
        arrays = self._model.arrays() if self.buffers else []
        shape, axis = (arrays[0].shape, batch_axis(self._model)) if arrays else ((), 0)
        batch = {"shape": shape, "axis": axis, "batch": shape[axis] if shape else None}
        return {"plan": self._content(True), "training": self._model.training, **batch}

    def _content(self, reuse: bool) -> dict[str, Any]:
        buffers = self.buffers
        if not reuse:
            offsets = accumulate([_rounded(each.nbytes) for each in buffers], initial=0)
            buffers = [replace(b, offset=at) for b, at in zip(buffers, offsets, strict=False)]
        first = {self._layer_of(b): b.node for b in self.buffers[::-1] if b.kind != "scratch"}
        return {
            **{name: getattr(self, name) for name in ("verdict", "notes", "steps", "peak_step")},
            "alive": self._alive(),
            "peak": self.peak if reuse else self.unshared,
            "layers": [[name, size, first.get(name)] for name, size in self.layers.items()],
            "status": self._status(),
            "svg": self._chart(buffers, self.peak if reuse else self.unshared).svg(),
            "plot": [_LEFT, _WIDTH],
            "meanings": _MEANINGS,
            "buffers": [
                [b.node, b.offset, b.nbytes, b.first, b.last, b.kind, shape_text(b.shape), layer]
                for b, layer in zip(buffers, map(self._layer_of, buffers), strict=True)
            ],
        }

    def _on_plan(
        self, training: bool, reuse: bool, batch: Any, axis: int | None = None
    ) -> dict[str, Any]:
        model, other = self._model, MemoryPlan()
        arrays = model.arrays()
        if batch is not None:
            axis = batch_axis(model) if axis is None else axis
            arrays = [resized(each, axis, arrays[0].shape[axis], batch) for each in arrays]
        other._load(model.with_shapes_only(arrays, training))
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


def memory(
    net: Any, *inputs: Any, y: Any = None, loss: Any = None, training: bool = True, **keywords: Any
) -> MemoryPlan:
    """Show how a hybridized call of `net` uses memory. An input may be just a shape.

    With `training`, the plan covers the backward pass too, and all that is saved for it.
    The other arguments are those of `graph`.
    """
    plan = MemoryPlan()
    plan._load(capture(net, inputs, y=y, loss=loss, training=training, keywords=keywords))
    return plan
