"""Reading `-symbol.json`, in every dialect that MXNet has written. Nothing in it is executed."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import Any

from ..._core.errors import ArgumentError, Error
from ..._core.graph import Tensors
from ..._core.node import GraphNode
from ..._core.origin import current_origin
from ..._core.state import using
from ..._core.tensor import Tensor
from ..._files.atomic import PathLike, expand
from ..._files.codes import DTYPES
from ..._files.list_format import MAGIC
from ..._files.reader import FormatError, impostor, naming, no_collections, parse_json
from ..operators import OPERATORS, Operator
from . import nodes
from .control import CONTROL, NUMPY_NOTE, read_control
from .spelling import BROADCASTING, USER_NOTE

MOST_BYTES = 32 << 20
MOST_NODES = 50_000
MOST_OUTPUTS = 500_000
MOST_NESTING = 16
MOST_SETTING_TEXT = 100_000  # characters, counting equal settings of equal operators once

#: The settings that MXNet 2 writes under other names.
_RENAMED = {
    ("_npi_around", "decimal"): "decimals",
    ("_npi_concatenate", "dim"): "axis",
    ("argsort", "is_ascend_s"): "is_ascend",
    ("sort", "is_ascend_s"): "is_ascend",
}
_UNSET_IF_NONE = ("dtype", "target_shape", "stride", "dilate", "pad", "adj")
_HINT_FORMS = {
    "__shape__": re.compile(r"None|[\[(]?[-\d, L]{0,400}[\])]?", re.ASCII),
    "__storage_type__": re.compile(r"-1|[012]"),
    "__dtype__": re.compile(r"-?\w{1,10}", re.ASCII),
}


def load_symbol(path: PathLike) -> Tensors:
    """The outputs of the graph in a file."""
    name = expand(path)
    with open(name, "rb") as file, naming(name):
        return _read(file.read(MOST_BYTES + 1))


def from_json(text: str | bytes) -> Tensors:
    if not isinstance(text, (str, bytes)):
        raise ArgumentError(f"the JSON must be a string, not {type(text).__name__}")
    with naming("the symbol's JSON"):
        return _read(text.encode(errors="replace") if isinstance(text, str) else text)


def _read(data: bytes) -> Tensors:
    if len(data) > MOST_BYTES:
        raise FormatError(f"it is larger than the limit for a graph, {MOST_BYTES >> 20} MiB")
    if data.startswith((MAGIC, b"PK", b"\x93NUMPY")):
        raise FormatError("it holds arrays, not a graph", "Were the two file names swapped?")
    if (accident := impostor(data[:200])) is not None:
        raise FormatError(accident)
    with no_collections(), using(origin=current_origin()):
        document, reader = parse_json(data), _Reader()
        reader.check(document, 0)
        return reader.build(document, None)


class _Reader:
    """Checks the whole structure first, which is quick, and only then builds nodes."""

    def __init__(self) -> None:
        self.nodes = self.outputs = self.text = 0
        self.counted: set[Any] = set()
        self.converted: dict[Any, tuple[dict[str, Any], int]] = {}

    def check(self, graph: Any, depth: int) -> None:
        if not isinstance(graph, dict) or not isinstance(graph.get("nodes"), list):
            raise FormatError('it is not a graph: it has no list of "nodes"')
        match graph.get("attrs"):
            case {nodes.FORMAT_KEY: [_, int(version)]} if version > nodes.FORMAT_VERSION:
                raise FormatError("it was written by a newer tinyhybrid")
        self.nodes += len(graph["nodes"])
        if self.nodes > MOST_NODES or depth > MOST_NESTING:
            raise FormatError(f"the limits are {MOST_NODES:,} nodes, nested {MOST_NESTING} deep")
        for position, entry in enumerate(graph["nodes"]):
            if not isinstance(entry, dict) or not _are_text([entry.get("op"), entry.get("name")]):
                raise FormatError(f'node {position} needs an "op" and a "name"')
            label = f"node {position} ({entry['name'][:80]!r})"
            _check_references(entry.get("inputs", []), position, label)
            for key in ("param", "attr", "attrs"):
                settings = entry.get(key, {})
                if not isinstance(settings, dict) or not _are_text(settings.values()):
                    raise FormatError(f"the settings of {label} must be strings")
            if entry["op"] != "null" and _operator(entry["op"]) is None:
                raise FormatError(f"{label} uses the unknown operator {entry['op'][:80]!r}")
            inner = entry.get("subgraphs", [])
            if not isinstance(inner, list) or len(inner) != CONTROL.get(entry["op"], 0):
                raise FormatError(f"{label} must have {CONTROL.get(entry['op'], 0)} subgraphs")
            for each in inner:
                self.check(each, depth + 1)
        if not graph.get("heads"):
            raise FormatError('a graph has no outputs ("heads")')
        _check_references(graph["heads"], len(graph["nodes"]), "an output")

    def build(self, graph: Any, feeds: Sequence[Tensor] | None) -> Tensors:
        """A subgraph's variables are `feeds`. The outermost graph gets new ones."""
        count = sum(entry["op"] == "null" for entry in graph["nodes"])
        if feeds is not None and len(feeds) != count:
            raise FormatError(f"it feeds {len(feeds)} values to a graph with {count} variables")
        made: list[Tensor | GraphNode] = []
        supply = iter(feeds or ())
        for entry in graph["nodes"]:
            try:
                if entry["op"] != "null":
                    made.append(self._node(entry, _resolved(entry.get("inputs", []), made)))
                else:
                    made.append(_variable(entry) if feeds is None else next(supply))
            except Error as error:
                message = f"{entry['op']} {entry['name'][:80]!r}: {error.message[:400]}"
                raise FormatError(message, error.hint) from None
        return tuple(_resolved(graph["heads"], made))

    def _node(self, entry: Any, inputs: list[Tensor]) -> Tensor | GraphNode:
        op, name = _operator(entry["op"]), entry["name"]
        settings, notes = _split(entry, op)
        if op.name == "Concat" and settings.get("dim") == "None":  # MXNet 2 joins flat arrays so
            op = OPERATORS["_npi_concatenate"]
        if nodes.COPY in notes and len(inputs) == 1:
            return inputs[0]
        if op.name in CONTROL:
            self._count_text(op, settings)
            inputs, attrs = read_control(
                op.name,
                {**settings, **notes},
                inputs,
                lambda number, feeds: self.build(entry["subgraphs"][number], feeds),
            )
            notes.pop(NUMPY_NOTE, None)
            return nodes.new_node(op, inputs, attrs, name, notes)
        if nodes.INFIX in notes:
            op = OPERATORS[BROADCASTING.get(op.name, op.name)]
        attrs = self._attributes(op, settings)
        needed = op.needed_inputs(attrs)
        if len(inputs) > len(op.input_names) and not op.variadic:
            raise FormatError(f"it has {len(inputs)} inputs, but takes {len(op.input_names)}")
        for missing in needed[len(inputs) :]:
            if missing not in op.auxiliary:  # which the oldest files leave out
                raise FormatError(f"it lacks the input {missing}")
            inputs.append(nodes.variable(f"{name}_{missing}"))
        return nodes.new_node(op, inputs, attrs, name, notes)

    def _count_text(self, op: Operator, settings: dict[str, str]) -> None:
        """Parsing is slow, so it is done once for equal settings, and there is a limit."""
        if (key := (op, *settings.items())) not in self.counted:
            self.counted.add(key)
            self.text += sum(len(text) for text in settings.values()) + 2
        if self.text > MOST_SETTING_TEXT:
            raise FormatError(
                f"its different settings exceed {MOST_SETTING_TEXT:,} characters in all"
            )

    def _attributes(self, op: Operator, settings: dict[str, str]) -> dict[str, Any]:
        key = op, *settings.items()
        if key not in self.converted:
            self._count_text(op, settings)
            attrs = op.convert(_modernized(op, settings))
            for each in (attrs.get("num_outputs"), attrs.get("sections")):
                if isinstance(each, int) and each > MOST_OUTPUTS:
                    raise FormatError(f"the limit is {MOST_OUTPUTS:,} outputs")
            self.converted[key] = attrs, op.count_outputs(attrs)
        attrs, count = self.converted[key]
        self.outputs += count
        if self.outputs > MOST_OUTPUTS or not count:
            raise FormatError(f"a graph has from 1 to {MOST_OUTPUTS:,} outputs in all its nodes")
        return attrs


def _operator(name: str) -> Any:
    return None if name == "_Function" else OPERATORS.get(name)


def _are_text(values: Any) -> bool:
    return all(isinstance(value, str) for value in values)


def _check_references(references: Any, limit: int, label: str) -> None:
    for each in references if isinstance(references, list) else [None]:
        if not isinstance(each, list) or len(each) < 2 or {*map(type, each)} != {int}:
            raise FormatError(f"{label} must refer to nodes as [node, output]")
        if not 0 <= each[0] < limit:
            problem = "is missing, or comes later, as in a cycle"
            raise FormatError(f"{label} reads node {each[0]}, which {problem}")


def _resolved(references: Any, made: Sequence[Tensor | GraphNode]) -> list[Tensor]:
    tensors = []
    for position, index, *_ in references:
        source = made[position]
        if not 0 <= index < (1 if isinstance(source, Tensor) else len(source.specs)):
            raise FormatError(f"node {position} has no output {index}")
        tensors.append(source if isinstance(source, Tensor) else source._output(index))
    return tensors


def _variable(entry: Any) -> Tensor:
    notes = {**entry.get("attr", {}), **entry.get("attrs", {})}
    for key, form in _HINT_FORMS.items():
        if key in notes and not form.fullmatch(notes[key]):
            raise FormatError(f"{key} cannot be {notes[key][:80]!r}")
    return nodes.variable(entry["name"], {nodes.note_key(key): notes[key] for key in notes})


def _split(entry: Any, op: Operator) -> tuple[dict[str, str], dict[str, str]]:
    """A node's settings, and the notes that only travel with it."""
    settings, notes = dict(entry.get("param", {})), {}
    for key, text in {**entry.get("attr", {}), **entry.get("attrs", {})}.items():
        is_hint = nodes.is_dunder(key) or key.endswith(tuple(nodes.PLAIN_NOTES))
        if key.startswith(USER_NOTE):
            notes[key[len(USER_NOTE) : -2]] = text
        elif key not in op.attr_names and (is_hint or "param" in entry):
            notes[nodes.note_key(key)] = text
        else:
            settings[key] = text
    return settings, notes


def _modernized(op: Operator, settings: dict[str, str]) -> dict[str, Any]:
    """Drop what says nothing, and translate what only some versions wrote."""
    if op.name == "Custom":
        return settings
    given: dict[str, Any] = {
        key: text
        for key, text in _without_mxnet_2s_spelling(op, settings).items()
        if key != "ctx" and (text != "None" or op.defaults.get(key, 0) is not None)
        if text != "None" or (key in op.attr_names and key not in _UNSET_IF_NONE)
    }
    if given.get("dtype") in [str(code) for code in range(len(DTYPES))]:
        given["dtype"] = DTYPES[int(given["dtype"])]
    if op.name == "Reshape":
        sizes = re.findall(r"\d+", given.pop("target_shape", ""))
        keeps_first = given.pop("keep_highest", "0") in ("1", "True", "true")
        if sizes and not re.search(r"\d", given.get("shape", "")):
            sizes = [size.lstrip("0") or "-1" for size in sizes]  # 0 once meant "the rest"
            given["shape"] = ["0", *sizes[1:]] if keeps_first else sizes
    for key in given.keys() & set(op.attr_names):
        if op.converters[key][1] == "hashable":  # such as an index: no converter parses its text
            given[key] = _literal(given[key])
    return given


def _without_mxnet_2s_spelling(op: Operator, settings: dict[str, str]) -> dict[str, str]:
    given = {_RENAMED.get((op.name, key), key): text for key, text in settings.items()}
    if op.name == "_npi_arange":
        for key, usual in [("repeat", "1"), ("infer_range", "0")]:
            if given.get(key) == usual:
                del given[key]
    if op.name == "_npi_full" and "value_type" in given:
        values = [given.pop(f"{kind}_value", "") for kind in ("int", "uint", "double")]
        given["value"] = dict(zip("012", values, strict=True)).get(given.pop("value_type"), "")
    return given


def _literal(text: Any) -> Any:
    try:
        value = ast.literal_eval(text.replace("Ellipsis", "..."))
    except (ValueError, SyntaxError, MemoryError, RecursionError, TypeError, AttributeError):
        return {"inf": float("inf"), "-inf": float("-inf")}.get(text, text)
    if isinstance(value, (dict, set)):
        raise FormatError(f"a setting cannot be {text[:80]!r}")
    return value
