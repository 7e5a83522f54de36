"""`mx.viz`: a symbol as a table or a picture. For blocks, `tinyhybrid.widgets` shows more."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ._core.errors import ArgumentError
from ._files.dot import run_dot
from ._mxnet.symbol.outline import Row, outline

__all__ = ["plot_network", "print_summary"]
__dir__ = __all__.copy

_COLOURS = {
    "null": "#d5ece3",
    "Convolution": "#cfe0f7",
    "Deconvolution": "#cfe0f7",
    "FullyConnected": "#cfe0f7",
    "Activation": "#fdf0c4",
    "LeakyReLU": "#fdf0c4",
    "BatchNorm": "#e4dcf4",
    "Pooling": "#fbdcc8",
}


def print_summary(
    symbol: Any,
    shape: Mapping[str, Any] | None = None,
    line_length: int = 120,
    positions: Sequence[float] = (0.44, 0.64, 0.74, 1.0),
) -> None:
    """Print each layer with its output shape, without the batch axis, and its parameter count.

    `shape` gives the inputs' shapes by name. `positions` are where the four columns end, in
    characters or as shares of `line_length`.
    """
    if len(positions) != 4:
        raise ArgumentError(f"positions must give the ends of four columns, not {positions!r}")
    ends = [int(each * line_length if positions[-1] <= 1 else each) for each in positions]

    def show(*fields: Any) -> None:
        line = ""
        for field, end in zip(fields, ends, strict=True):
            line = f"{line}{field}"[: end - 1].ljust(end)
        print(line.rstrip())

    rows, counted = outline(symbol, shape), set[Row]()
    show("Layer (type)", "Output Shape", "Param #", "Previous Layer")
    print("=" * line_length)
    for row in (row for row in rows if not row.is_weight):
        sources = [source for source, _ in row.inputs]
        weights = {source for source in sources if source.is_weight} - counted
        counted |= weights  # a shared weight counts where it is first used
        previous = [source.name for source in sources if not source.is_weight] or [""]
        count = sum(weight.learned for weight in weights)
        show(f"{row.name}({row.op})", _sizes(row, 0), count, previous[0])
        for name in previous[1:]:
            show("", "", "", name)
    print("=" * line_length)
    print(f"Total params: {sum(row.learned for row in rows)}")


def plot_network(
    symbol: Any,
    title: str = "plot",
    save_format: str = "pdf",
    shape: Mapping[str, Any] | None = None,
    dtype: Mapping[str, Any] | None = None,
    node_attrs: Mapping[str, str] | None = None,
    hide_weights: bool = True,
) -> Any:
    """A `graphviz.Digraph` of a symbol, which shows itself in a notebook.

    With `shape` or `dtype` for the inputs, by name, the edges are labelled. `node_attrs` are
    Graphviz attributes for every node. Its `render` method needs Graphviz's `dot` program.
    """
    import graphviz

    rows = [row for row in outline(symbol, shape, dtype) if not (row.is_weight and hide_weights)]
    font = {"fontname": "Helvetica", "fontsize": "11"}
    look = {"shape": "box", "style": "filled,rounded", "color": "#667085", "height": "0.4", **font}
    picture = _drawable(graphviz.Digraph)(
        graphviz.escape(title), format=save_format, edge_attr={**font, "color": "#667085"}
    )
    picture.attr(ranksep="0.3")
    # Edges would read a colon in a name as a port, so such nodes go by number.
    keys = {r: r.name if re.fullmatch(r"[\w.]+", r.name) else f"#{i}" for i, r in enumerate(rows)}
    for row, key in keys.items():
        own = {"fillcolor": _COLOURS.get(row.op, "#eceff3"), "tooltip": graphviz.escape(row.name)}
        own.update({"shape": "oval"} if row.op == "null" else {})
        label = graphviz.nohtml("\\n".join(map(graphviz.escape, _label(row))))
        picture.node(key, label, **{**look, **own, **(node_attrs or {})})
        for source, index in row.inputs:
            if source in keys:
                words = [_sizes(source, index)] if shape else []
                words += [f"({source.specs[index].dtype})"] if dtype else []
                picture.edge(keys[source], key, " ".join(["", *words]))
    return picture


def _drawable(digraph: type) -> Any:
    class Picture(digraph):
        def _repr_image_svg_xml(self) -> str:
            return run_dot(self.source, "svg")

    return Picture


def _sizes(row: Row, index: int) -> str:
    spec = row.specs[index]
    return "x".join(map(str, spec.shape[0 if row.is_weight else 1 :])) if spec.known else ""


def _label(row: Row) -> list[str]:
    if row.op == "null":
        return [row.name]
    settings = row.settings
    window = ["x".join(re.findall(r"\d+", settings.get(key, ""))) for key in ("kernel", "stride")]
    window = ["global"] if settings.get("global_pool") == "True" else window
    details = [settings.get(key, "") for key in ("act_type", "pool_type", "op_type")]
    details += ["/".join(filter(None, window)), settings.get("num_filter", "")]
    details += [settings.get("num_hidden", "")]
    return list(filter(None, [row.op, ", ".join(filter(None, details))]))
