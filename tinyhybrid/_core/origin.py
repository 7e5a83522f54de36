"""Where an operation came from: the user's line, and the blocks that were being called."""

from __future__ import annotations

import linecache
import os
import sys
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

from .state import state

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep

#: (innermost block, the rest). A block here is anything with a `_frame(parent)` method.
BlockStack = tuple[Any, Any]


class BlockFrame(NamedTuple):
    """One call of a block, in words. It does not keep the block alive."""

    key: str  # how its parent knows it, such as "conv1" or "3"; empty for the outermost
    kind: str  # its class
    name: str


@dataclass(frozen=True, eq=False)
class Origin:
    """Each traced node has its own. Nodes that the compiler derives from it share that object."""

    file: str
    line: int
    blocks: tuple[BlockFrame, ...]

    @property
    def path(self) -> str:
        """The attribute path of the innermost block, such as `features.3`."""
        return ".".join(frame.key for frame in self.blocks if frame.key)

    @property
    def code(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    @property
    def place(self) -> str:
        """`cell 7, line 4` in a notebook, else the file's name and the line."""
        cell = _cell_number(self.file)
        return f"{f'cell {cell}' if cell else os.path.basename(self.file)}, line {self.line}"

    def __str__(self) -> str:
        line = f"from {self.place}" + (f":  {self.code}" if self.code else "")
        if not self.blocks:
            return line
        block = self.blocks[-1]
        return f"in {self.path + ' ' if self.path else ''}({block.kind} {block.name!r}), {line}"


def current_origin() -> Origin:
    """Describe the line of user code that led here."""
    if state.origin is not None:
        return state.origin
    frame = _user_frame()
    return Origin(frame.f_code.co_filename, frame.f_lineno, _block_frames())


def user_stack_level() -> int:
    """The `stacklevel` with which the caller's `warnings.warn` points at the user's line."""
    frame, user, level = sys._getframe(1), _user_frame(), 1
    while frame is not user and frame.f_back is not None:
        frame, level = frame.f_back, level + 1
    return level


def is_ours(filename: str) -> bool:
    """Is this file part of the package? Cython's frames name theirs as the build saw them."""
    return filename.startswith(
        (_PACKAGE, "tinyhybrid/", "tinyhybrid\\")
    ) or "tinyhybrid/_cython/" in filename.replace("\\", "/")


def _cell_number(file: str) -> str | None:
    """Of the notebook's cell whose code goes by this file name."""
    ipython = sys.modules.get("IPython")
    if not (shell := ipython and ipython.get_ipython()):
        return None
    if hasattr(shell.compile, "format_code_name"):
        label = shell.compile.format_code_name(file)
        return label and label[1].removeprefix("In[").removesuffix("]")
    # IPython 7, as in Colab, keeps no such table, so the cell is known by its text.
    code, cells = "".join(linecache.getlines(file)).rstrip("\n"), shell.user_ns.get("_ih", ())
    return next((str(n) for n in range(len(cells) - 1, 0, -1) if code and cells[n] == code), None)


def _user_frame() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back is not None and is_ours(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def _block_frames() -> tuple[BlockFrame, ...]:
    frames, stack = [], state.blocks
    while stack is not None:
        block, stack = stack
        frames.append(block._frame(stack[0] if stack else None))
    return tuple(reversed(frames))
