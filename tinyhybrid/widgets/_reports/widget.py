"""The widget. It carries a report to the view's script, and answers its requests."""

from __future__ import annotations

import traceback
import uuid
from functools import cache
from typing import Any

import anywidget
import numpy as np
import traitlets

from ..._core.errors import Error
from .._drawing.assets import script
from .page import packed, styles
from .report import Report, plain


class View(anywidget.AnyWidget):
    """A report's interactive view. `selected` is the id of the selected node."""

    # The first drawing is a trait, so it shows even while the kernel is busy.
    _payload = traitlets.Bytes().tag(sync=True)
    _picture_class = traitlets.Unicode().tag(sync=True)  # of the static picture that it hides
    selected = traitlets.Unicode(None, allow_none=True).tag(sync=True)

    def __init__(self, report: Report) -> None:
        self._report = report
        self._picture_outputs: list[Any] = []
        self._esm, self._css = script(f"{report._script}.js"), styles(report)
        super().__init__(
            _payload=packed(report),
            _picture_class=f"th-static-{uuid.uuid4().hex[:12]}",
            selected=report.selected,
        )
        report._selection.widgets.add(self)
        self.observe(lambda change: report._selection.choose(change["new"]), "selected")
        self.on_msg(self._answer)

    def _redraw(self) -> None:
        """Start the script again from the report as it is now."""
        self._payload = packed(self._report)

    def _push(self, event: str, content: Any) -> None:
        """Call the script's `view.on(event, ...)` handler."""
        self._post({"event": event}, content)

    def _answer(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        header = {"reply": message.get("id")}
        try:
            result = getattr(self._report, f"_on_{message['name']}")(**message["arguments"])
        except Error as error:
            self._post({**header, "refusal": error.message}, None)
        except Exception as error:
            self._post({**header, "bug": str(error), "traceback": traceback.format_exc()}, None)
        else:
            self._post(header, result)

    def _post(self, header: dict[str, Any], content: Any) -> None:
        buffers: list[bytes] = []
        content = plain(_without_arrays(content, buffers), finite=True)
        self.send({**header, "content": content}, buffers)

    def __repr__(self) -> str:
        return self._report.verdict


@cache
def view_class(script: str) -> type[View]:
    """A page keeps one stylesheet for each widget class, so each kind of view needs its own."""
    return type(f"{script.title()}View", (View,), {})


def _without_arrays(content: Any, buffers: list[bytes]) -> Any:
    """Arrays travel as binary buffers, and arrive as flat `Float32Array`s."""
    if isinstance(content, np.ndarray):
        with np.errstate(over="ignore"):
            buffers.append(content.astype("<f4").tobytes())
        return {"$buffer": len(buffers) - 1}
    if isinstance(content, dict):
        return {key: _without_arrays(each, buffers) for key, each in content.items()}
    if isinstance(content, list):
        return [_without_arrays(each, buffers) for each in content]
    return content
