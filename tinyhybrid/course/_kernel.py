"""A Jupyter kernel for code that may never end, or may take all the memory."""

from __future__ import annotations

import contextlib
import os
import queue
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from ._processes import Offspring

_GLANCE = 0.1  # seconds between looks at the memory and the clock


class Crashed(Exception):
    """The kernel's process has ended."""


class OutOfMemory(Exception):
    """The kernel and its children hold more than they may."""


class Kernel:
    """`clock` counts the seconds for which it has been waited for."""

    def __init__(self, scratch: Path, memory: float, stopped: Callable[[], bool]) -> None:
        # With no folders to search, the kernel is this Python, whatever the notebook asks for.
        self._manager: Any = KernelManager(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=str(scratch / "kernel.json"),
        )
        self._scratch, self._memory, self._stopped = scratch, memory, stopped
        self.clock = self._last_look = 0.0

    @contextlib.contextmanager
    def running(self, variables: Mapping[str, str]) -> Iterator[None]:
        """It works in an empty folder. Its history and all that `%pip` installs stay in scratch."""
        places = {"IPYTHONDIR": "ipython", "PIP_TARGET": "packages", "TMPDIR": "tmp"}
        for name in ("work", *places.values()):
            (self._scratch / name).mkdir()
        own = {variable: str(self._scratch / name) for variable, name in places.items()}
        self._offspring = Offspring()
        with contextlib.ExitStack() as afterwards:  # last to first
            afterwards.callback(self._offspring.end)
            self._manager.start_kernel(
                cwd=self._scratch / "work",
                env={**os.environ, **own, **variables},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            afterwards.callback(self._manager.shutdown_kernel, now=True)
            afterwards.callback(self._offspring.kill)
            self._client = self._manager.client()
            afterwards.callback(self._client.stop_channels)
            # Output goes by the channel `iopub`. With nobody listening, a flood is thrown away.
            self._client.start_channels(iopub=False, stdin=False, hb=False, control=False)
            yield

    def send(self, code: str, silent: bool = False) -> None:
        self._client.execute(code, silent=silent, allow_stdin=False, stop_on_error=False)

    def interrupt(self) -> None:
        self._manager.interrupt_kernel()

    def wait(self, until: float) -> str | None:
        """The error that the code raised, or "" for none. None if it still runs at that `clock`."""
        while self.clock < until:
            start, reply = time.monotonic(), None
            with contextlib.suppress(queue.Empty):
                reply = self._client.get_shell_msg(timeout=_GLANCE)["content"]
            is_dead = reply is None and not self._manager.is_alive()
            if self._stopped():  # first, since Ctrl-C may have reached the kernel too
                raise KeyboardInterrupt
            if is_dead:
                raise Crashed
            if time.monotonic() >= self._last_look + _GLANCE:
                self._last_look = time.monotonic()
                if self._offspring.hold_more_than(self._memory):
                    raise OutOfMemory
            self.clock += min(time.monotonic() - start, 1)  # a longer gap is Ctrl-Z, or sleep
            if reply is not None:
                error = f"{reply.get('ename')}: {reply.get('evalue')}"
                return "" if reply["status"] == "ok" else error
        return None
