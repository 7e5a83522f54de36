"""What the grader does in a kernel before the first cell.

It is run by its path, and imports no engine, since a notebook may have settings to make first.
"""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.util
import os
import sys
from collections.abc import Sequence
from typing import Any


def prepare(shell: Any, exercise_files: Sequence[str], as_mxnet: bool) -> None:
    importlib.import_module("tinyhybrid")  # if it is missing, no student is to blame
    shell.ask_exit = sys.exit  # so `exit()` ends a cell, and not the kernel
    _throw_output_away(shell)
    sys.path.append(os.environ["PIP_TARGET"])
    if as_mxnet:
        shell.extension_manager.load_extension("tinyhybrid")
    for path in exercise_files:
        import_file(path)


def _throw_output_away(shell: Any) -> None:
    """Or a flood would fill the memory: the kernel buffers text, and IPython 9 keeps everything."""
    streams = sys.stdout, sys.stderr

    def mute(_: Any) -> None:  # before each cell, since IPython replaces `write` for each
        for stream in streams:
            vars(stream)["write"] = len

    shell.events.register("pre_run_cell", mute)
    shell.display_formatter.active_types = ["text/plain"]  # nobody would see a figure either
    shell.history_manager.outputs = _Forgetful()


class _Forgetful(dict[int, Any]):
    def __missing__(self, cell: int) -> list[Any]:
        return []


def import_file(path: str) -> None:
    """Import a module by its path. No other file of that name can then take its place."""
    folder, file_name = os.path.split(path)
    name = file_name.removesuffix(".py")

    class Finder(importlib.abc.MetaPathFinder):
        def find_spec(self, wanted: str, *_: Any, **__: Any) -> Any:
            return importlib.util.spec_from_file_location(name, path) if wanted == name else None

    sys.meta_path.insert(0, Finder())
    sys.path.append(folder)  # for what the module imports from beside it
    importlib.import_module(name)
