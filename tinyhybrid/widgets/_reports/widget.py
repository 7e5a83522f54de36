"""The widget. It carries a report to the view's script, and answers its requests."""

from __future__ import annotations

import traceback
import uuid
from contextlib import nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any

import anywidget
import numpy as np
import traitlets

from ..._core.errors import Error
from .._drawing.assets import script
from .._turns import between_steps
from .page import packed, styles
from .plain import plain

if TYPE_CHECKING:
    from .report import Report


class View(anywidget.AnyWidget):
    """A report's interactive view. `selected` is the id of the selected node."""

    # The first drawing is a trait, so it shows even while the kernel is busy.
    _payload = traitlets.Bytes().tag(sync=True)
    _picture_class = traitlets.Unicode().tag(sync=True)  # of the static picture that it hides
    _outdated = traitlets.Unicode().tag(sync=True)  # why, if it is
    _own_id = traitlets.Unicode().tag(sync=True)  # by which the script learns if its kernel is gone
    selected = traitlets.Unicode(None, allow_none=True).tag(sync=True)

    def __init__(self, report: Report) -> None:
        self._report = report
        self._outputs: list[tuple[Any, Any]] = []  # each cell that shows it, and the picture there
        self._is_lent = False  # to the user, who may have put it anywhere
        self._esm, self._css = script(f"{report._script}.js"), styles(report)
        own_id = uuid.uuid4().hex
        super().__init__(
            model_id=own_id,
            _own_id=own_id,
            _payload=packed(report),
            _picture_class=f"th-static-{own_id[:12]}",
            selected=report.selected,
        )
        report._selection.widgets.add(self)
        self.observe(lambda change: report._selection.choose(change["new"]), "selected")
        self.on_msg(self._answer)

    def _redraw(self) -> None:
        """Start the script again from the report as it is now."""
        self._payload = packed(self._report)
        self._report._mark_outdated()

    def _push(self, event: str, content: Any) -> None:
        """Call the script's `view.on(event, ...)` handler."""
        self._post({"event": event}, content)

    def _answer(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        header, report = {"reply": message.get("id")}, self._report
        try:
            with between_steps() if report._reads_network else nullcontext():
                result = getattr(report, f"_on_{message['name']}")(**message["arguments"])
                report._mark_outdated()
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
