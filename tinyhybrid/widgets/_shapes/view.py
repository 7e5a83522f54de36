"""The shape trace: every size with its arithmetic, and on a mismatch what could have caused it."""

from __future__ import annotations

import ast
import math
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ..._core.errors import ArgumentError
from ..._core.spec import Shape
from .._drawing import svg
from .._drawing.text import TIMES, aligned, counted, op_title, shape_text, shortened
from .._network.arguments import is_shape, made_up
from .._network.capture import capture
from .._network.failure import Source
from .._network.model import Model
from .._network.nodes import Node, title_of
from .._reports.report import NetworkReport
from .history import story
from .mismatch import PROJECT, Detective, Mismatch
from .sizes import Provenance, Size, Sizes

_MOST_ROWS, _MOST_NAMED, _MOST_LISTED = 200, 3, 8  # rows; candidates in the verdict; and below it
_MARKS = {"failed": "✗", "cause": "→", "candidate": "?"}
_BROADCASTING = (
    *("broadcast_", "_npi_add", "_npi_subtract", "_npi_multiply", "_npi_true_divide"),
    *("aten::broadcast_", "aten::add", "aten::sub", "aten::mul", "aten::div"),
)


def shapes(
    net: Any,
    *inputs: Any,
    y: Any = None,
    loss: Any = None,
    training: bool | None = None,
    **keywords: Any,
) -> ShapeTrace:
    """List the shape after each operator, and why. If one does not fit, look for the cause.

    `inputs` are arrays, or just shapes such as `(8, 3, 32, 32)`. Nothing is computed, unless a
    size depends on the data. The other arguments are those of `graph`.
    """
    report = ShapeTrace()
    report._load(capture(net, inputs, y=y, loss=loss, training=training, keywords=keywords))
    return report


@dataclass
class ShapeRow:
    """One input or `op`, with its `id`, its `source`, and `why` its shape is what it is.

    `inputs`, `params` and `outputs` are shapes, and `sizes` explain the first output's axes.
    `inferred` has the parameters' axes that waited for an input, and `dynamic` names those that
    depend on the data. `warning` is about a broadcast that may not be meant. Its `status` is "ok",
    "failed" or "not reached"; or it is the "cause" of a failure, or a "candidate" among several.
    """

    id: str
    op: str
    inputs: list[Shape | None] = field(default_factory=list)  # of the data, without parameters
    outputs: list[Shape | None] = field(default_factory=list)
    params: dict[str, Shape | None] = field(default_factory=dict)
    inferred: dict[str, list[int]] = field(default_factory=dict)
    dynamic: dict[int, str] = field(default_factory=dict)
    status: str = "ok"
    sizes: list[Size] = field(default_factory=list)
    why: str = ""
    warning: str = ""
    source: Source | None = None


@dataclass(repr=False, eq=False)
class ShapeTrace(NetworkReport):
    """What `shapes` returns: `rows` for the inputs and operators, and `ok` if all fits.

    If not, `error` has the `node` that failed, and the `candidates` for its cause. It has a
    `cause` only if the evidence leaves just one.
    """

    rows: list[ShapeRow] = field(default_factory=list)
    ok: bool = True
    error: Mismatch | None = field(default=None, kw_only=True)
    _script: ClassVar[str] = "shapes"

    def _load(self, model: Model) -> None:
        self._attach(model)
        self._sizes = Provenance(model)
        listed = [n for n in model.nodes.values() if n.op not in ("parameter", "constant")]
        self.rows = [self._row(node) for node in listed]
        self.error, self.ok = None, model.error is None
        if model.error is not None:
            if model.is_mismatch:
                self.error = Detective(self._sizes, model.error).explain()
            else:
                self.error = Mismatch(**vars(model.error))
            statuses = dict.fromkeys(
                self.error.candidates, "cause" if self.error.cause else "candidate"
            )
            statuses[self.error.node] = "failed"
            for row in self.rows:
                row.status = statuses.get(row.id, "ok")
            self.rows += _not_reached(model)
        self.verdict = self._verdict()

    def _outdated(self) -> str:
        return self._model.outdated(numbers=False)  # training changes no shape

    def _renew(self) -> None:
        self._load(self._model.again())

    def _row(self, node: Node) -> ShapeRow:
        nodes, outputs = self._model.nodes, self._sizes.outputs[node.id]
        row = ShapeRow(node.id, node.op, outputs=list(node.shapes), source=node.source)
        row.sizes = (outputs[0] if outputs else None) or []
        row.dynamic = {axis: size.name for axis, size in enumerate(row.sizes) if size.name}
        remarks = [size.why for size in row.sizes if size.origin == node.id and node.is_op]
        remarks += node._remarks.values()
        for name, index in zip(node.inputs, node._reads, strict=True):
            shape = nodes[name].shapes[index]
            if nodes[name].op != "parameter":
                row.inputs.append(shape)
                continue
            row.params[name] = shape
            declared = self._model.declared.get(name, shape) or [-1] * len(shape or ())
            if shape and (axes := [axis for axis, size in enumerate(declared) if size < 0]):
                row.inferred[name] = axes
        for name, axes in list(row.inferred.items())[:1]:
            shape = row.params[name] or ()
            marked = [f"[{size}]" if axis in axes else size for axis, size in enumerate(shape)]
            remarks.append(f"{name.rpartition('.')[2]} {shape_text(marked)} inferred")
        row.why = "; ".join(dict.fromkeys(filter(None, remarks)))
        known = [shape for shape in row.inputs if shape is not None]
        if len(known) == 2 and node.shape and node.op.startswith(_BROADCASTING):
            stretched = all(math.prod(shape) < math.prod(node.shape) for shape in known)
            if stretched and len(known[0]) != len(known[1]) and len(set(node.shape)) == 1:
                both = " and ".join(map(shape_text, known))
                row.warning = f"{both} broadcast to {shape_text(node.shape)}. Is that meant?"
        return row

    def _verdict(self) -> str:
        model, error = self._model, self.error
        if error is not None:
            name = title_of(model.nodes[error.node])
            message = error.message if error.rule else f"{name}: {error.message.rstrip('.')}"
            if error.cause == error.node or not error.candidates:
                return f"{message}."
            if error.cause:
                return f"{message}; the cause is {self._suspect(error.cause)}."
            names = list(map(self._suspect, error.candidates))
            if len(names) > _MOST_NAMED + 1:
                names[_MOST_NAMED:] = [f"one of {len(names) - _MOST_NAMED} others"]
            return f"{message}; the cause could be {', '.join(names[:-1])} or {names[-1]}."
        if not model.graph.inputs:
            return "No input seen yet: w.shapes(net, x), or w.shapes(net, (8, 3, 32, 32))."
        given = [row.outputs[0] for row in self.rows if row.op == "input"]
        if None in given:
            return f"{model.name} has inputs of unknown shape: w.shapes(symbol, (8, 3, 32, 32))."
        results = [self._sizes.outputs[model.of[t.node].id][t.index] for t in model.graph.outputs]
        first, last = (shortened(" and ".join(map(shape_text, e)), 70) for e in (given, results))
        count = counted(len(model.nodes.ops()), "op")
        doubts = [row.id for row in self.rows if row.warning]
        fit = f"The shapes fit, but look at {doubts[0]}" if doubts else "All shapes fit"
        return f"{fit}: {model.name} takes {first} to {last or 'no array'} in {count}."

    def _suspect(self, name: str) -> str:
        node = self._model.nodes[name]
        if self.error and self.error.fixes[name].startswith(PROJECT):
            return "the shortcut"
        if node.op == "input":
            return "the input" if node.id == "input" else f"the input {title_of(node)}"
        return title_of(node)

    def _status(self) -> str:
        if not self.ok:
            return "fail"
        if any(row.warning for row in self.rows):
            return "warn"
        return "ok" if self.verdict.startswith("All") else ""

    def _name(self, row: ShapeRow) -> tuple[str, str]:
        """What to call a row, and what kind of thing it is."""
        if row.id not in self._model.nodes or row.status == "not reached":
            return row.id, row.op
        node = self._model.nodes[row.id]
        kind = str(node.attrs.get("act_type", op_title(node.op)))
        if node._frames and node._frames[-1].role == "layer" and not node._title:
            return node._frames[-1].title, kind
        inside = next((frame.title for frame in node._frames if frame.role == "layer"), "")
        name = node._title or inside or node.id
        return name, "" if name.partition("#")[0].endswith(kind) else kind

    def _changed(self, row: ShapeRow) -> list[bool]:
        return [size.origin == row.id and row.op != "input" for size in row.sizes]

    def _shown_rows(self) -> tuple[list[ShapeRow], int]:
        """In a long trace: the ends, and the rows that have a part in the failure."""
        if len(self.rows) <= _MOST_ROWS:
            return self.rows, 0
        names = {self.error.node, *self.error.origins} if self.error else set()
        marked = [i for i, row in enumerate(self.rows) if row.id in names or row.warning]
        near = {i + step for i in marked[:20] for step in range(-3, 4)}
        ends = {*range(15), *range(len(self.rows) - 15, len(self.rows))}
        rows = [row for i, row in enumerate(self.rows) if i in near | ends]
        return rows, len(self.rows) - len(rows)

    def _sides(self) -> list[tuple[str, Sizes, list[int], str]]:
        sides = self.error._sides if self.error else []
        return [
            (name, sizes, axes, story(sizes, axes, self._model.nodes))
            for name, sizes, axes in sides
        ]

    def _explanation(self) -> list[str]:
        """What an ordinary `ShapeError` adds to its message."""
        assert self.error is not None
        rows = [[name, _marked(sizes, axes), told] for name, sizes, axes, told in self._sides()]
        lines = [self.error.rule, *[f"  {line}" for line in aligned(rows)]]
        if len(self.error.candidates) > 1:
            lines.append("The shapes do not say which of these is wrong:")
            for name, source, fix in self._listed():
                lines += [f"  {name}{f', {source}' if source else ''}", fix and f"    {fix}"]
            more = len(self.error.candidates) - _MOST_LISTED
            return list(filter(None, [*lines, f"  and {more} more" * (more > 0)]))
        if self.error.cause not in (None, self.error.node):
            name, source, _ = self._listed()[0]
            lines.append(f"Cause: {name}{f', {source}' if source else ''}")
        return list(filter(None, [*lines, self.error.hint and f"Try: {self.error.hint}"]))

    def _listed(self) -> list[tuple[str, Source | None, str]]:
        """The likeliest candidates: each one's name, line and fix."""
        fixes = list(self.error.fixes.items()) if self.error else []
        nodes = self._model.nodes
        return [(self._suspect(n), nodes[n].source, fix) for n, fix in fixes[:_MOST_LISTED]]

    def _lines(self) -> list[str]:
        (rows, left_out), table = self._shown_rows(), []
        for row in rows:
            shape = _marked(row.sizes, [i for i, c in enumerate(self._changed(row)) if c])
            shape = shape if row.outputs and row.outputs[0] is not None else ""
            table.append([_MARKS.get(row.status, ""), *self._name(row), shape, _remark(row)])
        return aligned(table) + self._footnotes(left_out)

    def _footnotes(self, left_out: int) -> list[str]:
        lines = [*self._model.notes, *[f"{left_out:,} more rows are in .rows."] * bool(left_out)]
        if self.error is not None:
            lines += [f"At {self.error.source}"] * bool(self.error.source) + self._explanation()
        return lines

    def _draw(self) -> svg.Drawing:
        rows, left_out = self._shown_rows()
        rank = max((len(row.sizes) for row in rows), default=0)
        table = []
        for row in rows:
            name, kind = self._name(row)
            cells = [
                [(f"{TIMES} " * bool(axis), "muted"), (str(size), "changed" if changed else "")]
                for axis, (size, changed) in enumerate(
                    zip(row.sizes, self._changed(row), strict=True)
                )
            ]
            mark = (_MARKS.get(row.status, ""), "fail")
            head = [[mark, (f" {shortened(name, 44)}", "name"), (f"  {kind}", "muted")]]
            remark = [(shortened(_remark(row), 110), "muted" if row.status != "failed" else "fail")]
            table.append([*head, *cells, *[[]] * (rank - len(cells)), remark])
        footnotes = svg.paragraph("\n".join(self._footnotes(left_out)))
        return svg.stacked(svg.table(table, right=range(1, rank + 1)), footnotes)

    def _payload(self) -> dict[str, Any]:
        nodes = self._model.nodes

        def described(size: Size, marked: bool) -> list[Any]:
            return [str(size), marked, size.why, size.origin]

        rows = []
        for row in self.rows:
            frames = nodes[row.id]._frames if row.id in nodes else ()
            rows.append(
                {
                    "id": row.id,
                    "name": self._name(row),
                    "groups": [[f.id, f.title, f.kind] for f in frames if f.role != "layer"],
                    "sizes": list(map(described, row.sizes, self._changed(row))),
                    "more": list(map(shape_text, row.outputs[1:9])),
                    "scalar": row.outputs[:1] == [()],
                    "remark": _remark(row),
                    "count": sum(nodes[name]._parameter_count for name in row.params),
                    "status": "warn" if row.warning else row.status,
                }
            )
        error = self.error and {
            "node": self.error.node,
            "origins": self.error.origins,
            "rule": self.error.rule,
            "hint": self.error.hint,
            "candidates": [
                [node, *each]
                for node, each in zip(self.error.candidates, self._listed(), strict=False)
            ],
            "more": max(len(self.error.candidates) - _MOST_LISTED, 0),
            "source": self.error.source,
            "sides": [
                [name, [described(size, axis in axes) for axis, size in enumerate(sizes)], told]
                for name, sizes, axes, told in self._sides()
            ],
        }
        given = ", ".join(str(row.outputs[0] or "()") for row in self.rows if row.op == "input")
        return {
            "verdict": self.verdict,
            "status": self._status(),
            "notes": self._model.notes,
            "rows": rows,
            "error": error,
            "input": given,
            "fold": len(rows) > _MOST_ROWS,
        }

    def _on_infer(self, text: str) -> dict[str, Any]:
        """The trace for other input shapes. This report stays as it is."""
        model = self._model
        arrays, given = model.arrays(), _parse_shapes(text)
        if arrays and len(given) != len(arrays):
            raise ArgumentError(f"This takes {counted(len(arrays), 'shape')}, not {len(given)}.")
        made = [
            made_up(array._tensor.spec.with_shape(*shape), type(array), model.device)
            for array, shape in zip(arrays, given, strict=False)
        ]
        if not arrays:  # a Symbol, or a block that has had no input
            return shapes(
                model.subject, *given, loss=model.loss, training=model.training
            )._payload()
        other = ShapeTrace()
        other._load(model.with_shapes_only(made, model.training))
        return other._payload()


def _marked(sizes: Sizes, axes: list[int]) -> str:
    return shape_text([f"[{size}]" if axis in axes else size for axis, size in enumerate(sizes)])


def _remark(row: ShapeRow) -> str:
    if row.status in ("failed", "not reached"):
        return row.status
    return row.warning or row.why


def _parse_shapes(text: str) -> list[Shape]:
    try:
        given = ast.literal_eval(text.replace(TIMES, ",").replace("x", ",").strip() + ",")
    except (ValueError, SyntaxError):
        given = None
    found = [given] if is_shape(given) else given
    if not isinstance(found, (list, tuple)) or not all(map(is_shape, found)):
        raise ArgumentError("Write a shape such as (8, 3, 32, 32).")
    if any(math.prod(shape) > 1 << 31 for shape in found):
        raise ArgumentError("That input would not fit in memory.")
    return list(found)


def _not_reached(model: Model) -> list[ShapeRow]:
    """The outermost blocks in which nothing ran."""
    assert model.error is not None
    frames = model.nodes[model.error.node]._frames
    inside = tuple(f"{frame.title}." for frame in frames if frame.role == "layer")
    entered = {*model.called, *[frame.title for frame in frames]}
    paths = [path.split(".") for path in entered]
    ran = {".".join(keys[:depth]) for keys in paths for depth in range(len(keys) + 1)} | {""}
    return [
        ShapeRow(path[:-1], kind, status="not reached")
        for path, kind in model.blocks()
        if path[:-1] not in ran and path[:-1].rpartition(".")[0] in ran
        if not path.startswith(inside)
    ]
