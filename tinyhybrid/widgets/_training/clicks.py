"""Clicks during `await m`. Before version 7.4, ipykernel holds them back until the cell ends."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..._files.progress import notebook

_awaited = 0  # several runs may be awaited at once
_usual: Any = None


@contextmanager
def hearing_clicks() -> Iterator[None]:
    """Hand widgets their messages as they arrive. All others wait their turn, as ever."""
    global _awaited, _usual
    if (stream := _stream_that_holds_clicks()) is None:
        yield
        return
    kernel = notebook().kernel

    def received(frames: Any) -> Any:
        sender, parts = kernel.session.feed_identities(frames, copy=False)
        if kernel.session.deserialize(parts, content=False, copy=False)["msg_type"] != "comm_msg":
            return _usual(frames)
        message = kernel.session.deserialize(parts, copy=False)
        kernel.shell_handlers["comm_msg"](stream, sender, message)
        kernel._publish_status("idle", "shell", parent=message)  # a widget waits for this
        kernel._publish_status("busy", "shell")
        return None

    if not _awaited:
        _usual = stream._recv_callback
        stream.on_recv(received, copy=False)
    _awaited += 1
    try:
        yield
    finally:
        _awaited -= 1
        if not _awaited:
            stream.on_recv(_usual, copy=False)


def _stream_that_holds_clicks() -> Any:
    kernel: Any = getattr(notebook(), "kernel", None)
    if getattr(kernel, "shell_stream", None) is None:
        return None
    from ipykernel import version_info

    if version_info >= (7, 4):
        return None
    if (thread := getattr(kernel, "shell_channel_thread", None)) is not None:  # from 7.0
        return thread.manager._shell_channel_to_main.to_stream
    return kernel.shell_stream
