"""The gradient comparison: one eager backward pass, checked in several independent ways."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ..._core.errors import ArgumentError, Error
from .._drawing import svg
from .._drawing.text import aligned, counted, number_text, op_title, shortened
from .._network.arguments import MADE_UP, fill_in_numbers
from .._network.capture import examine, is_pytorch_code
from .._network.look import aside, borrowed, quietly
from .._network.model import Model
from .._network.nodes import title_of
from .._reports.report import NetworkReport
from .checks import backward_order
from .columns import USUAL, columns_of, first_not_finite, run_check
from .comparison import Comparison, Divergence
from .flow import Flow, flow_of
from .flow_chart import flow_chart
from .reference import Reference
from .tracing import reads_values
from .verdict import TITLES, notes_on, partial_verdict, unchecked_rows

_MOST_ROWS = 40
_GLYPHS = {"ok": "✓", "fail": "✗", "inherited": "↳", "inconclusive": "?", "rounding": "≈"}


def gradients(
    net: Any,
    *inputs: Any,
    y: Any = None,
    loss: Any = None,
    against: Any = USUAL,
    training: bool = True,
    **keywords: Any,
) -> GradientReport:
    """Check a network's gradients, and name the first operator whose backward pass is wrong.

    Parameters
    ----------
    net
        As for `graph`; or a dict of networks, to overlay their gradient flow.
    inputs, y, loss
        The gradients are those of `loss(net(x), y).backward()`. With no loss they are those of a
        fixed random projection of the output, since a plain sum would hide errors.
        If you supply gradients, it is the sum all the same, as in `backward()`.
    against
        Any of: "hybrid"; "numeric", for finite differences in float64; a device; and a dict of
        gradients that you worked out, by the name of a parameter, an input or a node.
        For a PyTorch module, "pytorch" is its own operators. By default it replaces "hybrid".
    training
        The mode of Dropout and BatchNorm. All runs draw the same random numbers.
    keywords
        The network's own keyword arguments.
    """
    if isinstance(net, Mapping):
        if not net:
            raise ArgumentError("the dict of networks is empty")
        options = {"y": y, "loss": loss, "against": against, "training": training, **keywords}
        return _overlaid({str(k): gradients(each, *inputs, **options) for k, each in net.items()})
    report = GradientReport()
    columns = columns_of(against, is_pytorch_code(net, (inputs, keywords)))
    with borrowed(net, loss), quietly():
        model = examine(net, inputs, y=y, loss=loss, training=training, keywords=keywords)
        report._load(model, columns)
    return report


@dataclass(repr=False, eq=False)
class GradientReport(NetworkReport):
    """What `gradients` returns: `ok`, the `first_divergence`, and the `flow` through the layers.

    `ok` says that no check failed or was inconclusive. `complete` says more: that every row was
    checked, in every column. If not, `unchecked` lists the rows that are left.

    `rows[id][against]` has `status`, `max_abs`, `max_rel`, `worst_index` and `note`.
    The row of an operator is about its own backward pass, run alone. That of a parameter or an
    input is about its gradient in the whole network. `norms` has the norm of each row's gradient.
    If several networks were given, `networks` has a report for each.
    """

    ok: bool = True
    rows: dict[str, dict[str, Comparison]] = field(default_factory=dict)
    norms: dict[str, float | None] = field(default_factory=dict)
    first_divergence: Divergence | None = None
    flow: Flow = field(default_factory=Flow)
    networks: dict[str, GradientReport] = field(default_factory=dict)
    complete: bool = False
    unchecked: list[str] = field(default_factory=list)
    _columns: list[str] = field(default_factory=list, init=False)
    _script: ClassVar[str] = "gradients"

    def _load(self, model: Model, columns: dict[str, Any]) -> None:
        self._attach(model)
        self._against = columns
        self._examine(model, columns)
        self.verdict = self._verdict()

    def _outdated(self) -> str:
        reasons = [each._outdated() for each in self.networks.values()]
        return next(filter(None, reasons), "") if self.networks else super()._outdated()

    def _renew(self) -> None:
        if self.networks:
            for each in self.networks.values():
                each._renew()
            new = _overlaid(self.networks)
        else:
            new, model = GradientReport(), self._model.again()
            with aside(), quietly():
                new._load(model, self._against)
        vars(self).update(vars(new), _widget=self._widget)

    def _examine(self, model: Model, columns: dict[str, Any]) -> None:
        self._columns, self._not_finite, self._flows = list(columns), "", False
        self.ok = False
        if model.error is not None or model.lacks_input:
            return
        if failure := model.backward_failure():
            self.error = failure
            return
        fill_in_numbers(model)
        model.reads_values = reads_values(model)
        # Nobody could supply the gradients of a random projection, so those are of the sum.
        run = Reference(model, projected=model.loss is None and "supplied" not in columns)
        if failure := run.reported_failure():
            self.error = failure
            return
        self._not_finite = first_not_finite(run)
        self._flows = any(each.node for each in run.outputs)
        checks = [run_check(name, given, run) for name, given in columns.items() if self._flows]
        steps = {step.id: step for step in run.steps}
        for name in backward_order(model):
            learns = model.nodes[name].op == "parameter" and steps[name].outputs[0].node
            if (learns and self._flows) or any(name in check.cells for check in checks):
                absent = Comparison("not checked")
                self.rows[name] = {check.name: check.cells.get(name, absent) for check in checks}
                self.norms[name] = run.norms[steps[name]]
        found = [check.divergence for check in checks if check.divergence]
        self.first_divergence = min(found, key=lambda each: each.phase != "forward", default=None)
        statuses = {cell.status for row in self.rows.values() for cell in row.values()}
        self.ok = self._flows and not (found or self._not_finite or "inconclusive" in statuses)
        self.unchecked = unchecked_rows(self.rows)
        self.complete = self.ok and not (self.unchecked or model.reads_values)
        self.flow = flow_of(run, model.unused_parameters())

    def _verdict(self) -> str:
        model, first = self._model, self.first_divergence
        if self.error is not None:
            return model.where_it_stops(self.error)
        if model.lacks_input:
            return "No input seen yet: w.gradients(net, x, y, loss=...)."
        if first is not None:
            node = model.nodes[first.node]
            kind = op_title(node.op) + (
                f' "{node.attrs["op_type"]}"' if "op_type" in node.attrs else ""
            )
            place = f", {first.source.place}" if first.source else ""
            what = {"forward": "value to differ", "backward": "wrong backward"}[first.phase]
            what = "wrong gradient" if first.against == "supplied" else what
            title = TITLES.get(first.against, first.against)
            return f"Eager and {title} disagree. First {what}: {title_of(node)} ({kind}){place}."
        if self._not_finite:
            return f"NaN or infinity first appears in {self._not_finite}."
        if not self._flows:
            return f"{model.name} returns no array that a gradient could come from."
        flags = list(dict.fromkeys(self.flow.flags.values()))
        if flags in (["vanishing"], ["exploding"]):
            but = f", but some {'vanish' if flags == ['vanishing'] else 'explode'}"
        else:
            but = f", but some layers are {' or '.join(flags)}" if flags else ""
        if not self._columns:
            return (
                f"{model.name}: {counted(len(self.rows), 'gradient')} found and none compared{but}."
            )
        if not self.complete:
            also = but.replace(", but", "; and")
            return f"{model.name}: {partial_verdict(self.rows, self._columns)}{also}."
        others = " and ".join(TITLES.get(name, name) for name in self._columns)
        return f"{model.name}: eager gradients agree with {others}{but}."

    def _status(self) -> str:
        if self.error or self.first_divergence or self._not_finite:
            return "fail"
        if not self.rows:
            return "warn" if self._model.graph.inputs else ""
        flagged = any(each.flow.flags for each in (self, *self.networks.values()))
        return "ok" if self.complete and not flagged else "warn"

    def check(self) -> None:
        """Raise what the model raised, or an error unless the report is `ok`."""
        super().check()
        if not self.ok:
            raise Error(self.verdict)

    def _notes(self) -> list[str]:
        """What was not settled, so that a tick never promises more than was checked."""
        notes = list(self._model.notes)
        if self.error is not None:
            notes += self.error._notes()
        if self.first_divergence is not None and self.first_divergence.note:
            notes.append(f"There, {self.first_divergence.note}.")
        if self._model.no_values and self.rows:
            notes.append(MADE_UP)
        if self._model.reads_values and self.rows and self._columns:
            notes.append("Numbers that the code reads out of arrays are constants to backward.")
        elif (why := self._model.why_eager) and self.rows and "hybrid" in self._columns:
            notes.append(f"hybridize() leaves its own code eager, as {why.message}.")
        return notes + notes_on(self.rows, self._columns)

    def _ordered(self) -> list[str]:
        """Backward order; in a long table, first what fails or is left unchecked."""
        if len(self.rows) <= _MOST_ROWS:
            return list(self.rows)
        failing = {
            n for n, row in self.rows.items() if any(c.status == "fail" for c in row.values())
        }
        left = set() if failing else set(self.unchecked)
        return sorted(self.rows, key=lambda name: (name not in failing, name not in left))

    def _name(self, name: str) -> tuple[str, str]:
        node = self._model.nodes[name]
        if not node.is_op:
            return name, "input" if node.op == "input" else ""
        kind = str(node.attrs.get("act_type", node.attrs.get("op_type", op_title(node.op))))
        layer = next((frame.title for frame in node._frames if frame.role == "layer"), "")
        name = node._title or layer or name
        return name, "" if name.partition("#")[0].endswith(kind) else kind

    def _lines(self) -> list[str]:
        if not self._columns:
            return self._flow_lines() + self._notes()
        names = self._ordered()
        rows = [
            ["", " ".join(self._name(n)), *[c.status for c in self.rows[n].values()]] for n in names
        ]
        table = aligned([["", "", *self._columns], *rows[:_MOST_ROWS]]) if rows else []
        more = [f"{len(names) - _MOST_ROWS} more rows are in .rows."] * (len(names) > _MOST_ROWS)
        flags = [f"{name}: {flag}" for name, flag in list(self.flow.flags.items())[:10]]
        return table + more + self._notes() + flags

    def _flow_lines(self) -> list[str]:
        reports = self.networks or {self._model.name: self}
        return [f"{name}: {each.flow.summary()}" for name, each in reports.items() if each.rows]

    def _shares(self) -> dict[str, float]:
        """The length of each row's bar, on a logarithmic scale."""
        logs = {
            n: math.log10(size) for n, size in self.norms.items() if size and math.isfinite(size)
        }
        low, high = min(logs.values(), default=0) - 1, max(logs.values(), default=0)
        return {name: (value - low) / (high - low) for name, value in logs.items()}

    def _charts(self) -> list[svg.Drawing]:
        reports = self.networks or {self._model.name: self}
        depth = {name: each.flow.depth for name, each in reports.items() if each.flow.depth}
        time = {
            f"{name} {key}" if self.networks else key: points
            for name, each in reports.items()
            for key, points in list(each.flow.time.items())[:4]
        }
        return [
            flow_chart(each, axis) for each, axis in ((depth, "depth"), (time, "time step")) if each
        ]

    def _draw(self) -> svg.Drawing:
        notes = svg.notes(self._notes())
        if self.networks or not self._columns or not self.rows:
            return svg.stacked(notes, *self._charts())
        head = ["backward, from the top", "norm", *[TITLES.get(c, c) for c in self._columns]]
        table: list[Any] = [[[(words, "muted")] for words in head]]
        for name in self._ordered()[:_MOST_ROWS]:
            title, kind = self._name(name)
            cells = [[(_cell_text(cell), cell.status)] for cell in self.rows[name].values()]
            first = [(shortened(title, 44), "name"), (f"  {kind}", "muted")]
            table.append([first, [(number_text(self.norms[name]), "")], *cells])
        more = len(self.rows) - _MOST_ROWS
        rest = svg.paragraph(f"and {more} more rows" if more > 0 else "", "muted")
        return svg.stacked(notes, svg.table(table), rest)

    def _payload(self) -> dict[str, Any]:
        shares, nodes = self._shares(), self._model.nodes
        rows = [
            {
                "id": name,
                "name": self._name(name),
                "is_op": nodes[name].is_op,
                "norm": number_text(self.norms[name]),
                "share": round(shares.get(name, 0), 2),
                "source": (s := nodes[name].source) and [s.place, s.code],
                "cells": [[c.status, _cell_text(c), c.note] for c in self.rows[name].values()],
            }
            for name in self._ordered()
        ]
        first = self.first_divergence
        return {
            "notes": self._notes(),
            "columns": [[name, TITLES.get(name, name)] for name in self._columns],
            "rows": rows,
            "first": first
            and [first.node, first.against, self._on_detail(first.node, first.against)],
            "charts": [each.svg() for each in self._charts()],
            "flow_first": self.ok and bool(self.networks or self.flow.flags or not self._columns),
        }

    def _on_detail(self, id: str, against: str) -> dict[str, Any]:
        cell = self.rows[id][against]
        points = None if cell._points is None else cell._points.tolist()
        return {"index": cell.worst_index, "worst": cell._worst, "points": points}


def _cell_text(cell: Comparison) -> str:
    if cell.status in ("ok", "fail") and cell.max_rel is not None:
        return f"{_GLYPHS[cell.status]} {f'{cell.max_rel:.0e}' if cell.max_rel else '0'}"
    return f"{_GLYPHS.get(cell.status, '')} {cell.status}".strip()


def _overlaid(reports: dict[str, GradientReport]) -> GradientReport:
    """The network with the worst verdict, with the flow of them all."""
    name = min(reports, key=lambda name: (reports[name].ok, reports[name].complete))
    overlay = GradientReport()
    vars(overlay).update(vars(reports[name]), networks=reports)
    found = [
        f"{key} {' and '.join(dict.fromkeys(report.flow.flags.values())) or 'within range'}"
        for key, report in reports.items()
    ]
    healthy = f"Gradient flow: {'; '.join(found)}."
    if overlay._columns and not overlay.complete:
        healthy += f" In {name}, not every row was checked."
    overlay.verdict = healthy if overlay.ok else f"{name}: {overlay.verdict}"
    return overlay
