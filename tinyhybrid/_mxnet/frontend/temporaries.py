"""`x.T[0] = 1` writes into a copy that is gone at the end of the line, so it is refused.

Only Python's reference counts tell that from `y = x.T; y[0] = 1`. They are compared with those of
an array that is known to be temporary, since they differ between versions of Python.
"""

from __future__ import annotations

import linecache
import re
import sys
from types import FrameType
from typing import Any

from ..._core.device import CPU
from ..._core.errors import ArgumentError, TraceError
from ..._core.spec import FLOAT32, Spec
from ..._core.state import state
from ..._core.tensor import Tensor, Wrapper

_VIEW_IN_NUMPY = re.compile("(?i)transpose|reshape|ravel|squeeze|dims|axis|axes|flip|slice")


def note_foreign(tensor: Tensor) -> Tensor:
    """Another library sees this memory, so a write into it is never lost."""
    tensor.written.append(0)
    return tensor


def refuse_lost_write(array: Wrapper, value: Any) -> None:
    """For `__setitem__` to call, with its own `self`."""
    counts = _references(array, value)
    if type(array) is _Probe:
        value.extend(counts)
        return
    is_watched = sys.getprofile() or sys.gettrace()  # as in a trace, and then Python counts more
    usual = _of_a_temporary() if is_watched else _OF_A_TEMPORARY
    is_lost = counts == usual and array._tensor.size and not _is_seen_elsewhere(array)
    if is_lost and _expects_a_view(sys._getframe(2)):
        raise ArgumentError(
            "this writes into a temporary copy, so the array that it came from would not change",
            hint="`.T`, `x[:, j]`, `x[::2]`, `x[mask]` and np's `reshape` copy. Index only once: "
            "write x[i, j] = v, and not x.T[j, i] = v or x[:, j][i] = v.",
        )
    # Watching a trace may keep more references. Eager code can tell.
    if _is_traced_rearrangement(array._tensor) and not _is_local(array, sys._getframe(2)):
        raise TraceError("it writes into what may be a temporary copy")


def _expects_a_view(frame: FrameType) -> bool:
    """Not so `x.copy()[0] = 1` or `net(x)[:] = 0`, which change nothing in NumPy either."""
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    return not line or bool(_VIEW_IN_NUMPY.search(line) or re.search(r"\]\[|\.m?T\b", line))


def _references(array: Wrapper, value: Any) -> list[int]:
    """To the array, its tensor and its memory. The value of `x.T[0] += 1` is a view of that."""
    is_part = isinstance(value, Wrapper) and value._tensor.written is array._tensor.written
    memory = sys.getrefcount(array._tensor.written) - is_part
    return [sys.getrefcount(array), sys.getrefcount(array._tensor), memory]


def _is_seen_elsewhere(array: Wrapper) -> bool:
    tensor, trace = array._tensor, state.trace
    if len(tensor.written) > 1 or (trace is not None and trace.aliases.is_shared(tensor)):
        return True
    # From Python 3.14, a local variable may hold it without adding to the count.
    return sys.version_info >= (3, 14) and _is_local(array, sys._getframe(3))


def _is_local(array: Wrapper, frame: FrameType) -> bool:
    return any(each is array for each in frame.f_locals.values())


def _is_traced_rearrangement(tensor: Tensor) -> bool:
    node = tensor.node if state.trace is not None and tensor.data is None else None
    return node is not None and _VIEW_IN_NUMPY.search(node.op.name) is not None


class _Probe(Wrapper):
    def __setitem__(self, index: Any, value: Any) -> None:
        refuse_lost_write(self, value)


def _of_a_temporary() -> list[int]:
    counts: list[int] = []
    _Probe._wrap(Tensor(Spec((), FLOAT32), CPU))[...] = counts
    return counts


_OF_A_TEMPORARY = _of_a_temporary()
