"""What every view returns: a verdict, plain fields, a static picture and a widget."""

from __future__ import annotations

import base64
import json
import os
import re
import traceback
import weakref
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from ..._core.errors import ArgumentError, Error
from ..._files.atomic import atomic_write
from .._drawing import svg
from .._network.failure import Failure
from .._network.model import Model
from .._turns import between_steps, in_turn
from .cells import Cell, follow, this_cell
from .page import page
from .plain import plain

_REVIVE = "This is a saved picture. Run the notebook down to this cell for the live view."
_WIDGET = "application/vnd.jupyter.widget-view+json"
#: Without its kernel a widget's output is only the front end's complaint, so that is hidden.
_HIDE_DEAD_WIDGET = (
    ":is(.jp-OutputArea-child,.output_area):has([class^=th-static-])"
    "+:is(.jp-OutputArea-child,.output_area):not(:has(.th-view)){display:none!important}"
)


class Selection:
    """The selected node of one network. All the views of that network share it."""

    def __init__(self) -> None:
        self.node: str | None = None
        self.widgets: weakref.WeakSet[Any] = weakref.WeakSet()

    @classmethod
    def of(cls, subject: Any) -> Selection:
        key = id(subject)  # an array or a symbol cannot be a key itself
        if key not in _SELECTIONS:
            try:
                weakref.finalize(subject, _SELECTIONS.pop, key)
            except TypeError:  # such as a file's name
                return cls()
            _SELECTIONS[key] = cls()
        return _SELECTIONS[key]

    def choose(self, node: str | None) -> None:
        self.node = node
        for widget in list(self.widgets):
            widget.selected = node


_SELECTIONS: dict[int, Selection] = {}


@dataclass(repr=False, eq=False)
class Report:
    """The result of a view. Print it, read its fields, or leave it as a cell's last line.

    `verdict` is one sentence. If the model raised, `error` says what and where; else it is None.
    Where a report has `notes`, they are the remarks below its verdict.
    """

    verdict: str = field(default="", kw_only=True)
    error: Failure | None = field(default=None, kw_only=True)
    _selection: Selection = field(default_factory=Selection, init=False)
    _widget: Any = field(default=None, init=False)
    #: The view's `.js` and `.css` files are called this.
    _script: ClassVar[str] = ""
    #: Whether its requests look at the network, and so must wait for a step of training to end.
    _reads_network: ClassVar[bool] = True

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

    def _outdated(self) -> str:
        """Why what was drawn no longer holds, such as "the parameters have changed", or "".

        A report that also has `_renew()`, which brings its fields up to date, gets a button.
        """
        return ""

    def _resolve(self, name: str) -> str:
        """The id of the node that `name` means."""
        return name

    def _files(self) -> dict[str, Any]:
        """For each suffix that `save` knows, a function that gives the file's text."""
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
        widget = self._own_widget()
        widget._is_lent = True
        return widget

    @in_turn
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
        with between_steps():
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
        self._drop_widget()

    def __str__(self) -> str:
        return "\n".join([self.verdict, *self._lines()])

    __repr__ = __str__

    # Showing it

    @in_turn
    def _own_widget(self) -> Any:
        if self._widget is None:
            from .widget import view_class  # anywidget is slow to import

            self._widget = view_class(self._script)(self)
            follow(self)
            self._mark_outdated()
        return self._widget

    def _drop_widget(self) -> None:
        widget, self._widget = self._widget, None
        if widget is not None:
            widget.close()

    def _picture(self) -> str:
        return svg.picture(self.verdict, self._status(), self._draw())

    def _static_output(self, tag: str = "") -> str:
        """An image inside HTML, which shows even in a notebook that is not trusted."""
        try:
            picture = self._picture()
        except Exception as error:
            summary = svg.element("summary", svg.escape(f"It could not be drawn: {error}"))
            details = summary + svg.element("pre", svg.escape(traceback.format_exc()))
            content = svg.element("p", svg.escape(self.verdict)) + svg.element("details", details)
        else:
            # It shrinks a little to fit. Beyond that its text would be too small, so it scrolls.
            least = 0.85 * int(re.findall(r'width="(\d+)"', picture)[0])
            content = (
                f'<img alt="{svg.escape(self.verdict)}" '
                f'style="max-width:100%;min-width:{least:.0f}px" '
                f'src="data:image/svg+xml;base64,{base64.b64encode(picture.encode()).decode()}">'
            )
        return svg.element("div", content, class_=tag, style="max-height:520px;overflow:auto")

    def _saved_output(self, widget: Any, text: str) -> dict[str, str]:
        line = svg.element("div", _REVIVE, style="font-size:12px;opacity:0.7")
        content = svg.element("style", _HIDE_DEAD_WIDGET) + self._static_output() + line
        html = svg.element("div", content, class_=widget._picture_class)
        return {"text/plain": text, "text/html": html}

    @in_turn
    def _show(self, text: str) -> None:
        """Two outputs: the picture, which survives saving, and then the widget, which hides it."""
        from IPython.display import display

        widget = self._own_widget()
        picture = display(self._saved_output(widget, text), raw=True, display_id=True)
        widget._outputs.append((this_cell(), picture))
        data, metadata = widget._repr_mimebundle_()  # Colab needs the metadata
        display({_WIDGET: data[_WIDGET], "text/html": ""}, metadata=metadata, raw=True)

    def _refresh_picture(self) -> None:
        if (widget := self._widget) is not None:
            for _, picture in widget._outputs:
                if picture is not None:
                    picture.update(self._saved_output(widget, self._stored_text()), raw=True)

    def _ipython_display_(self) -> None:
        self._show(self._stored_text())

    def _display_(self) -> Any:
        """For marimo."""
        return self.widget

    def _stored_text(self) -> str:
        """What a notebook keeps beside the picture."""
        return repr(self)

    # Following the notebook

    def _mark_outdated(self) -> None:
        """Say on the view if the network has changed. Another thread may be training meanwhile."""
        if (widget := self._widget) is not None and self._reads_network:
            with between_steps():
                try:
                    widget._outdated = self._outdated()
                except Exception as error:  # which must not end the checks of other views
                    widget._outdated = f"the network can no longer be read ({error})"

    def _on_renew(self) -> None:
        self._renew()  # type: ignore[attr-defined]
        self._widget._redraw()
        self._refresh_picture()

    def _cell_starts(self, cell: Cell, deleted: list[str]) -> None:
        """ipywidgets keeps a widget, and so its report, until it is closed."""

        def is_cleared(shown_in: Cell | None) -> bool:
            if shown_in is None or shown_in.id is None:
                return False
            return cell.is_rerun_of(shown_in) or shown_in.id in deleted

        if (widget := self._widget) is not None and widget._outputs:
            widget._outputs = [each for each in widget._outputs if not is_cleared(each[0])]
            if not widget._outputs and not widget._is_lent:
                self._drop_widget()

    def _cell_ended(self) -> None:
        """For a report that has kept something back until then."""


class NetworkReport(Report):
    """A report about a `Model`. It shares its ids and its selection with the others."""

    _model: Model

    def _attach(self, model: Model) -> None:
        self._model, self.error = model, model.error
        self._selection = Selection.of(model.subject)

    def _outdated(self) -> str:
        return self._model.outdated()

    def _resolve(self, name: str) -> str:
        return self._model.nodes[name].id
