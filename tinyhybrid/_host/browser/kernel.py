"""Makes JupyterLite's kernel behave as ipykernel does, as far as the views and lessons need.

The site runs `start` as each kernel starts.
"""

from __future__ import annotations

import asyncio
import collections
import re
import sys
from typing import Any

import js
import pyodide_js
from IPython import get_ipython
from IPython.core.error import UsageError
from IPython.display import display
from pyodide.ffi import create_proxy, jsnull
from pyodide.http import pyfetch

from ..._core.tensor import Tensor
from ..._cpu import machine
from . import libraries

_CHANNEL = "tinyhybrid-clicks"  # the page's `page.js` has the other end
_MOST_FRAMES = 400  # 1,000 calls through C are too many for a stack of 1 MB


def start() -> None:
    shell: Any = get_ipython()
    shell.get_parent = shell.kernel.get_parent
    shell.register_magic_function(_cython, "cell", "cython")
    libraries.teach_pillow_jpeg()
    _guard_the_stack()
    _run_cells(shell)
    _send_none_as_null()
    _hear_clicks_at_once(shell.kernel)


def _cython(line: str, cell: str) -> None:
    raise UsageError("%%cython needs a C compiler, which a browser does not have.")


def _guard_the_stack() -> None:
    """The browser's stack is small, and running over it ends Python with no exception."""
    sys.setrecursionlimit(_MOST_FRAMES)
    if machine.native:
        machine.native.free_chains_in_pieces(Tensor)


def _run_cells(shell: Any) -> None:
    run, loading = shell.kernel.run, asyncio.ensure_future(libraries.load())
    ended: list[bool] = []

    async def run_cell(code: str) -> Any:
        await loading
        tags = shell.get_parent().get("metadata", {}).get("tags") or ()
        if any(str(tag).startswith("needs-") for tag in tags) and await _stands_aside(code):
            shell.execution_count += 1  # as the page's does, so that errors name the right cell
            return {"status": "ok", "payload": []}
        ended.clear()
        reply = await run(code)
        if not ended:  # JupyterLite leaves this out for a cell that has an `await`
            shell.events.trigger("post_execute")
            shell.events.trigger("post_run_cell", shell.last_execution_result)
        return reply

    shell.events.register("post_run_cell", lambda result: ended.append(True))
    shell.kernel.run = run_cell


async def _stands_aside(code: str) -> bool:
    """Show the stored output of a lesson's cell that cannot run here, unless it was edited."""
    code = re.sub(r"(\bpredict\(.*guess=).*\)", r"\1...)", code)  # a guess is no edit
    stored = await (await pyfetch(f"{pyodide_js.lockfileBaseUrl}stand-aside.json")).json()
    for data in stored.get(code, ()):
        display(data, raw=True)
    return code in stored


def _send_none_as_null() -> None:
    """It would become `undefined`, which JSON leaves out."""
    from pyodide_kernel.comm import Comm

    publish = Comm.publish_msg

    def publish_with_null(comm: Any, kind: str, data: Any = None, **others: Any) -> None:
        publish(comm, kind, _replaced(data or {}, None, jsnull), **others)

    Comm.publish_msg = publish_with_null


def _hear_clicks_at_once(kernel: Any) -> None:
    """JupyterLite holds a widget's messages back until the cell ends, even during `await m`.

    So the page sends a copy of each by another way. Whichever arrives first is handled.
    """
    manager, handle = kernel.comm_manager, kernel.comm_manager.comm_msg
    handled: collections.deque[str] = collections.deque(maxlen=10_000)

    def handle_once(stream: Any, sender: Any, message: Any) -> None:
        if message["header"]["msg_id"] not in handled:
            handled.append(message["header"]["msg_id"])
            handle(stream, sender, _replaced(message, jsnull, None))

    def overhear(event: Any) -> None:
        message = event.data.to_py()
        if message["content"]["comm_id"] in manager.comms:  # or it is for another kernel
            running, kernel._parent_header = kernel._parent_header, message
            try:
                handle_once(None, None, message)
            finally:
                kernel._parent_header = running

    manager.comm_msg = handle_once
    kernel.click_channel = js.BroadcastChannel.new(_CHANNEL)
    kernel.click_channel.onmessage = create_proxy(overhear)


def _replaced(value: Any, old: Any, new: Any) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(each, old, new) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_replaced(each, old, new) for each in value]
    return new if value is old else value
