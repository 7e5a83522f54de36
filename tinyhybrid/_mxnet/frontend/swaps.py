"""`x[i], x[j] = x[j], x[i]`, on which `random.shuffle` rests, loses nothing.

Both parts on the right are views, so the first write overwrites what the second is to store. When a
view is moved onto a part that another view shows, that part's numbers are therefore set aside, in
case the other view is the next to be moved. In all other uses a view shows the current numbers.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary, ref

import numpy as np

from ..._core import ops
from ..._core.tensor import Tensor


@dataclass
class _Displaced:
    numbers: Tensor  # what the view showed
    mover: Tensor  # the view that was moved onto it
    version: int  # of its storage. Any write but a move ends the exchange


_latest_views: deque[ref[Tensor]] = deque(maxlen=32)
_displaced: WeakKeyDictionary[Tensor, _Displaced] = WeakKeyDictionary()


def note_view(view: Tensor) -> None:
    _latest_views.append(ref(view))


def store_or_move(
    source: Tensor, target: Tensor, part: Callable[[], Tensor], store: Callable[[Tensor], None]
) -> None:
    """Call `store` with the numbers that `source` stands for. They go to a `part()` of `target`."""
    views = [view for each in list(_latest_views) if (view := each()) is not None]
    if source not in views and source not in _displaced:
        store(source)
        return
    version = target.written[0]
    others = [view for view in views if view.written is target.written and view is not source]
    old = _displaced.pop(source, None)
    place = part() if others or old else target
    for view in others:
        is_kept = view in _displaced and _displaced[view].version == version
        if _same_place(view, place) and not is_kept:
            _displaced[view] = _Displaced(ops.copy(view.detached()), source.detached(), version)
    if old and old.version == source.written[0]:
        within_one_array = source.written is target.written is old.mover.written
        source = old.numbers if within_one_array or _same_place(old.mover, place) else source
    store(source)
    for view, each in list(_displaced.items()):
        if view.written is target.written and each.version == version:
            each.version = target.written[0]


def _same_place(a: Tensor, b: Tensor) -> bool:
    return a.written is b.written and a.size == b.size and _address(a) == _address(b)


def _address(x: Tensor) -> int:
    return x.data.ctypes.data if isinstance(x.data, np.ndarray) else x.data.address
