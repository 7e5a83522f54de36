"""The profile: where the time of a call goes, eagerly and hybridized."""

from __future__ import annotations

import time
from collections import defaultdict
from dataclasses import astuple, dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..._core.errors import ArgumentError
from .._drawing import svg
from .._drawing.charts import chart, hatched, label, legend, line, rectangle, seconds_text, ticks
from .._drawing.text import TIMES, aligned, counted, op_title, shortened
from .._network import programs
from .._network.arguments import require_count
from .._network.capture import examine, is_pytorch_code
from .._network.failure import failure_of
from .._network.foreign import is_onnx
from .._network.look import borrowed, quietly
from .._network.nodes import layer_of
from .._reports.report import NetworkReport
from .timing import Kernels, KernelTime, time_calls

_LEFT, _WIDTH, _LANE = 90, 620, 30
_TITLES = {"eager": "eager", "hybrid": "hybridized"}
_GROUPS = ("layer", "node", "block", "op")


@dataclass(repr=False, eq=False)
class Profile(NetworkReport):
    """What `profile` returns: the time of a call, and the `speedup` from hybridizing.

    `totals`, `spread` and `overhead` are seconds for one call, by mode: "eager" or "hybrid".
    `totals` are medians of calls that nothing watched, and `spread` their interquartile ranges.
    `rows` time each kernel alone, and `overhead` is what they leave of the total.
    `layers` has the seconds in the eager kernels of each layer, slowest first.
    `compile_seconds` is how much longer than the others the first hybridized call took.
    """

    rows: list[KernelTime] = field(default_factory=list)
    totals: dict[str, float] = field(default_factory=dict)
    spread: dict[str, float] = field(default_factory=dict)
    overhead: dict[str, float] = field(default_factory=dict)
    speedup: float | None = None
    compile_seconds: float | None = None
    notes: list[str] = field(default_factory=list)
    layers: dict[str, float] = field(default_factory=dict)
    _quartiles: dict[str, tuple[float, float]] = field(default_factory=dict, init=False)
    _script: ClassVar[str] = "profile"

    def _add_up(self, samples: dict[str, list[float]], first: float, is_rough: bool) -> None:
        """`samples` has the seconds of each call, by mode. The `first` call also compiled."""
        model = self._model
        for mode, seconds in samples.items():
            low, median, high = map(float, np.percentile(seconds, [25, 50, 75]))
            rows = [row for row in self.rows if row.mode == mode]
            kernels = sum(row.seconds for row in rows)
            if kernels > median:  # timed apart, they may overshoot
                for row in rows:
                    row.seconds *= median / kernels
            self.totals[mode], self.spread[mode] = median, high - low
            self._quartiles[mode] = low, high
            self.overhead[mode] = max(median - kernels, 0.0)
        self.speedup = self.totals["eager"] / self.totals["hybrid"]
        self.compile_seconds = max(first - self.totals["hybrid"], 0.0)
        layers: dict[str, float] = defaultdict(float)
        for row in self.rows:
            if row.mode == "eager":
                layers[layer_of(model.nodes[row.node])] += row.seconds
        self.layers = dict(sorted(layers.items(), key=lambda item: -item[1]))
        self.verdict = self._judge() + self._slowest()
        calls = counted(len(samples["eager"]), "call")
        self.notes = [f"Medians of {calls}; a whisker spans the middle half."]
        if not model.eager_only:
            self.notes[0] += f" Compiling took another {seconds_text(self.compile_seconds)}, once."
        if is_rough:
            self.notes.append("Other programs were using the processor, so these times are rough.")
        self.notes += filter(None, [programs.stays_eager(model), *model.notes])

    def _launches(self, mode: str) -> int:
        return sum(row.calls for row in self.rows if row.mode == mode)

    def _outdated(self) -> str:
        return self._model.outdated(numbers=False)

    def _slowest(self) -> str:
        if len(self.layers) < 2:
            return ""
        name, seconds = next(iter(self.layers.items()))
        name = f"Layer {name}" if name[0].isdigit() else name
        share = seconds / sum(self.layers.values())
        return f" {name} takes the most: {share:.0%} of the time in eager kernels."

    def _judge(self) -> str:
        eager, hybrid = self.totals["eager"], self.totals["hybrid"]
        times = f"{seconds_text(eager)} eager, {seconds_text(hybrid)} hybridized"
        gain = eager - hybrid
        if self._model.eager_only or abs(gain) <= max(*self.spread.values(), 0.02 * eager):
            return f"{self._model.name}: no clear difference ({times})."
        if gain < 0:
            return f"{self._model.name} is {hybrid / eager:.2f}{TIMES} slower hybridized ({times})."
        if self.overhead["eager"] - self.overhead["hybrid"] > gain / 2:
            cause = "less Python between the kernels"
        else:
            cause = f"less time in kernels ({self._launches('eager')} → {self._launches('hybrid')})"
        speedup = f"{eager / hybrid:.2f}{TIMES}"
        return f"{self._model.name} is {speedup} faster hybridized ({times}), mostly from {cause}."

    def _table(self, group: str) -> list[dict[str, Any]]:
        """Slowest first. What takes under 1% in both modes is merged."""
        named: dict[str, list[KernelTime]] = {}
        for row in self.rows:
            node = self._model.nodes[row.node]
            block = ".".join(node.block.split(".")[:2]) or self._model.name
            names = layer_of(node), node.id, block, op_title(node.op)
            named.setdefault(names[_GROUPS.index(group)], []).append(row)
        small = [name for name, rows in named.items() if self._is_small(rows)]
        small = small if len(small) > 1 else []
        merged = [row for name in small for row in named.pop(name)]
        listed = sorted(named.items(), key=lambda item: -sum(row.seconds for row in item[1]))
        if merged:
            listed.append((f"{len(small)} more, under 1% each", merged))
        return [_entry(name, rows) for name, rows in listed]

    def _is_small(self, rows: list[KernelTime]) -> bool:
        return all(
            sum(row.seconds for row in rows if row.mode == mode) < total / 100
            for mode, total in self.totals.items()
        )

    def _cells(self, most: int) -> list[list[str]]:
        table = self._table("layer")
        rows = [["", "eager", "kernels", "hybridized", "kernels"]]
        for entry in table[:most]:
            pairs = [(seconds_text(entry[mode][0]), str(entry[mode][1])) for mode in _TITLES]
            rows.append([shortened(entry["name"], 48), *pairs[0], *pairs[1]])
        eager, hybrid = map(seconds_text, self.overhead.values())
        return [*rows, ["Python overhead", eager, "", hybrid, ""]]

    def _lines(self) -> list[str]:
        return aligned(self._cells(10)) + self.notes if self.totals else []

    def __repr__(self) -> str:
        """Without timings, so that a notebook's text is the same on every run."""
        if not self.totals:
            return self.verdict
        eager, hybrid = counted(self._launches("eager"), "kernel"), self._launches("hybrid")
        return f"Profile of {self._model.name}: {eager} eager, {hybrid} hybridized."

    def _draw(self) -> svg.Drawing:
        if not self.totals:
            return svg.Drawing("", 0, 0)
        cells = [
            [[(words, "" if number else "muted")] for words in row]
            for number, row in enumerate(self._cells(10))
        ]
        return svg.stacked(
            svg.notes(self.notes), self._lanes(), svg.table(cells, right=range(1, 5))
        )

    def _lanes(self) -> svg.Drawing:
        longest = max(high for _, high in self._quartiles.values())
        scale, bottom = _WIDTH / longest, 24 + 2 * (_LANE + 10)
        phases = dict.fromkeys(row.phase for row in self.rows)
        entries = [(phase, f"{phase} kernels") for phase in phases]
        markup = legend(_LEFT, 12, [*entries, ("overhead hatched", "Python overhead")])
        for tick in ticks(0, longest, 6):
            markup += line(_LEFT + tick * scale, 20, 0, bottom - 20)
            markup += label(_LEFT + tick * scale, bottom + 13, seconds_text(tick), "middle")
        for lane, (mode, total) in enumerate(self.totals.items()):
            x, y, end = float(_LEFT), 26 + lane * (_LANE + 10), _LEFT + total * scale
            rows = [(number, row) for number, row in enumerate(self.rows) if row.mode == mode]
            markup += label(_LEFT - 8, y + 19, _TITLES[mode], "end", "name")
            drawn = x
            for number, row in rows:
                x += row.seconds * scale
                if x - drawn >= 0.5:  # a sliver joins the next one
                    style = f"kernel {row.phase}" + " thin" * (x - drawn < 3)
                    markup += rectangle(drawn, y, x - drawn, _LANE, style, data_row=number)
                    drawn = x
            rest = x, y, max(end - x, 0), _LANE
            markup += rectangle(*rest, "overhead") + hatched(*rest)
            low, high = (_LEFT + each * scale for each in self._quartiles[mode])
            markup += line(low, y + _LANE / 2, high - low, 0, "whisker")
            markup += label(high + 6, y + 19, seconds_text(total), style="halo")
        return chart(markup, _LEFT + _WIDTH + 64, bottom + 18)

    def _payload(self) -> dict[str, Any]:
        if not self.totals:
            return {}
        return {
            "svg": self._lanes().svg(),
            "notes": self.notes,
            "rows": [list(astuple(row)) for row in self.rows],
            "tables": {group: self._table(group) for group in _GROUPS},
            "overhead": self.overhead,
        }


def _entry(name: str, rows: list[KernelTime]) -> dict[str, Any]:
    """A line of the table. For each mode it has the seconds, and the number of kernels."""
    entry: dict[str, Any] = {"name": name, "nodes": list(dict.fromkeys(row.node for row in rows))}
    for mode in _TITLES:
        own = [row for row in rows if row.mode == mode]
        entry[mode] = sum(row.seconds for row in own), sum(row.calls for row in own)
    return entry


def profile(
    net: Any,
    *inputs: Any,
    y: Any = None,
    loss: Any = None,
    training: bool = False,
    repeats: int | None = None,
    **keywords: Any,
) -> Profile:
    """Time a block or a function, eagerly and hybridized. With `training`, backward too.

    `repeats` is the number of timed calls in each mode: by default, about half a second's worth.
    The other arguments are those of `graph`.
    """
    if repeats is not None:
        require_count("repeats", repeats)
    if is_pytorch_code(net, (inputs, keywords)):
        hint = "To time it here, use w.profile(gluon.from_torch(module, x), x)."
        raise ArgumentError("w.profile times our kernels, and not PyTorch's", hint)
    if not (callable(net) or is_onnx(net)) or hasattr(net, "_tensor"):
        raise ArgumentError(f"expected a block or a function to time, not {net!r:.60}")
    with borrowed(net, loss), quietly():
        model = examine(net, inputs, y=y, loss=loss, training=training, keywords=keywords)
        report = Profile()
        report._attach(model)
        report.verdict = programs.obstacle(model, "w.profile")
        if report.verdict:
            return report
        try:
            wall, own = time.perf_counter(), time.process_time()
            samples, first = time_calls(model, repeats)
            share = (time.process_time() - own) / (time.perf_counter() - wall)
            report.rows = Kernels(model).measure()
        except Exception as error:  # tracing reads no values, so it can pass where a run fails
            report.error = failure_of(error, model.name)
            error.__traceback__ = None  # its frames would keep the network alive
            report.verdict = f"{model.name} fails when it runs: {report.error.message}"
            return report
    report._add_up(samples, first, is_rough=share < 0.8 and model.device.kind == "cpu")
    return report
