"""What every view returns: a verdict, plain fields, a static picture and a widget."""

from __future__ import annotations

import base64
import dataclasses
import json
import os
import traceback
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..._core.errors import ArgumentError, Error
from ..._formats.atomic import atomic_write
from .._drawing import svg
from .._network.failure import Failure
from .._network.model import Model
from .._network.nodes import title_of


class Selection:
    """The selected node of one network. All the views of that network share it."""

    def __init__(self, subject: Any = None) -> None:
        self.subject = subject  # held so that its `id` is not given to another object
        self.node: str | None = None
        self.widgets: weakref.WeakSet[Any] = weakref.WeakSet()

    @classmethod
    def of(cls, subject: Any) -> Selection:
        return _SELECTIONS.setdefault(id(subject), cls(subject))

    def choose(self, node: str | None) -> None:
        self.node = node
        for widget in list(self.widgets):
            widget.selected = node


_SELECTIONS: weakref.WeakValueDictionary[int, Selection] = weakref.WeakValueDictionary()


@dataclass(repr=False, eq=False)
class Report:
    """The result of a view. Print it, read its fields, or leave it as a cell's last line.

    `verdict` is one sentence. If the model raised, `error` says what and where; else it is None.
    """

    verdict: str = field(default="", kw_only=True)
    error: Failure | None = field(default=None, kw_only=True)
    _selection: Selection = field(default_factory=Selection, init=False)
    _widget: Any = field(default=None, init=False)
    #: The view's `.js` and `.css` files are called this.
    _script: ClassVar[str] = ""

    # What each view supplies, with an `_on_<name>` method for each request that its script makes

    def _status(self) -> str:
        """The glyph before the verdict: "ok", "fail", "warn", or "" for none."""
        return "fail" if self.error else ""

    def _lines(self) -> list[str]:
        """The text below the verdict. It must be the same on every run: no timings."""
        return []

    def _draw(self) -> svg.Drawing:
        """The static picture, below the verdict."""
        return svg.paragraph("\n".join(self._lines()))

    def _payload(self) -> dict[str, Any]:
        """What the script starts with."""
        return {}

    def _resolve(self, name: str) -> str:
        """The id of the node that `name` means."""
        return name

    def _files(self) -> dict[str, Any]:
        """For each suffix that `save` knows, a function that gives the file's text."""
        from .page import page

        return {
            ".svg": self._picture,
            ".html": lambda: page(self),
            ".json": lambda: json.dumps(plain(self, finite=True), indent=1, ensure_ascii=False),
            ".txt": lambda: f"{self}\n",
        }

    # What every report offers

    @property
    def selected(self) -> str | None:
        """The id of the selected node, in every view of this network. It can be set."""
        return self._selection.node

    @selected.setter
    def selected(self, name: str | None) -> None:
        self._selection.choose(None if name is None else self._resolve(name))

    @property
    def widget(self) -> Any:
        """The interactive view, which fits in any ipywidgets box."""
        if self._widget is None:
            from .widget import view_class

            self._widget = view_class(self._script)(self)
        return self._widget

    def to_dict(self) -> dict[str, Any]:
        """The fields, as nested dicts, lists, numbers and strings."""
        return plain(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a picture (.svg), a page that needs no kernel (.html), .json or .txt."""
        files = self._files()
        if not isinstance(path, (str, os.PathLike)) or Path(path).suffix.lower() not in files:
            raise ArgumentError(
                f"save needs a file name ending in {', '.join(files)}, not {path!r}"
            )
        content = files[Path(path).suffix.lower()]()
        with atomic_write(path) as file:
            file.write(content.encode("utf-8", errors="replace"))

    def check(self) -> None:
        """Raise what the model raised, or an error if the verdict is a failure."""
        if self.error is not None:
            raise self.error.exception
        if self._status() == "fail":
            raise Error(self.verdict)

    def close(self) -> None:
        """Let go of the widget. The static picture shows in its place."""
        widget, self._widget = self._widget, None
        if widget is not None:
            widget.close()

    def __str__(self) -> str:
        return "\n".join([self.verdict, *self._lines()])

    __repr__ = __str__

    # Showing it

    def _picture(self) -> str:
        return svg.picture(self.verdict, self._status(), self._draw())

    def _static_output(self, tag: str = "") -> str:
        """An image inside HTML, which shows even in a notebook that is not trusted."""
        try:
            data = base64.b64encode(self._picture().encode()).decode()
        except Exception as error:
            summary = svg.element("summary", svg.escape(f"It could not be drawn: {error}"))
            details = summary + svg.element("pre", svg.escape(traceback.format_exc()))
            content = svg.element("p", svg.escape(self.verdict)) + svg.element("details", details)
        else:
            content = (
                f'<img alt="{svg.escape(self.verdict)}" style="max-width:none" '
                f'src="data:image/svg+xml;base64,{data}">'
            )
        return svg.element("div", content, class_=tag, style="max-height:520px;overflow:auto")

    def _show(self, text: str) -> None:
        """Two outputs: the picture, which survives saving, and then the widget, which hides it."""
        from IPython.display import display

        widget = self.widget
        bundle = {"text/plain": text, "text/html": self._static_output(widget._picture_class)}
        widget._picture_outputs.append(
            display(bundle, raw=True, display_id=self._changes() or None)
        )
        view = {"version_major": 2, "version_minor": 1, "model_id": widget.model_id}
        display({"application/vnd.jupyter.widget-view+json": view, "text/html": ""}, raw=True)

    def _changes(self) -> bool:
        """Might `_refresh_picture` be called later?"""
        return False

    def _refresh_picture(self) -> None:
        if (widget := self._widget) is not None:
            for output in filter(None, widget._picture_outputs):
                html = self._static_output(widget._picture_class)
                output.update({"text/plain": self._stored_text(), "text/html": html}, raw=True)

    def _ipython_display_(self) -> None:
        self._show(self._stored_text())

    def _stored_text(self) -> str:
        """What a notebook keeps beside the picture."""
        return repr(self)


class NetworkReport(Report):
    """A report about a `Model`. It shares its ids and its selection with the others."""

    _model: Model

    def _attach(self, model: Model) -> None:
        self._model, self.error = model, model.error
        self._selection = Selection.of(model.subject)

    def _resolve(self, name: str) -> str:
        return self._model.nodes[name].id

    def _where_it_stops(self, failure: Failure) -> str:
        where = title_of(self._model.nodes[failure.node])
        return f"{self._model.name} stops at {where}: {failure.message.rstrip('.')}."


def plain(value: Any, finite: bool = False) -> Any:
    """Only what JSON can hold. With `finite`, NaN and infinity become text, as JSON requires."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if not finite or np.isfinite(value) else json.dumps(value)
    if dataclasses.is_dataclass(value):
        names = [each.name for each in dataclasses.fields(value)]
        later = getattr(value, "_computed_fields", ())
        value = {name: getattr(value, name) for name in (*names, *later) if name[0] != "_"}
    if isinstance(value, Mapping):
        return {str(key): plain(each, finite) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(each, finite) for each in value]
    return f"{type(value).__name__}: {value}" if isinstance(value, BaseException) else str(value)
