"""A table of arrays that devices and ranks push to and pull from.

There is no server: each rank keeps the whole table, and an all-reduce keeps the tables equal.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any

from .._core.errors import ArgumentError, DTypeError, ShapeError, TraceError, UnsupportedError
from .._core.ops import transfer
from .._core.sparse import as_dense, is_sparse
from .._core.state import state, using
from .._core.tensor import Tensor, from_numpy
from .._mxnet.frontend.legacy import NDArray
from .._mxnet.operators.sparse import retain
from .._parallel import ranks
from .._parallel.total import copy_to, over_devices, over_ranks
from ..optimizer import Optimizer, get_updater

_IN_PROCESS = ("local", "device")
_DISTRIBUTED = ("dist_sync", "dist_device_sync", "dist_sync_device")

Key = int | str
Groups = dict[Key, list[Any]]


def create(name: str = "local") -> KVStore:
    """A store for this process's devices ("local", "device") or an MPI job's ("dist_sync")."""
    return KVStore(name)


class KVStore:
    """Arrays by key, which is an integer or a string. Make one with `create`.

    Each method takes a key with an array, or with a list of arrays, one for each device; or a
    list of keys with a list of those. With "dist_sync", every rank must make the same calls to
    all but the pulls. `priority` orders MXNet's queue; here each call is done when it returns.
    """

    def __init__(self, name: str = "local") -> None:
        if not isinstance(name, str):
            raise ArgumentError(f"a kvstore is named by a string, not by {name!r:.80}")
        self._type = name.lower()
        if self._type not in _IN_PROCESS + _DISTRIBUTED:
            raise UnsupportedError(
                f"there is no kvstore {name!r}", hint="Use 'local', 'device' or 'dist_sync'."
            )
        self._world: ranks.World | None = None
        if self._type in _DISTRIBUTED:
            ranks.join()
            self._world = ranks.others()
        self._values: dict[Key, Any] = {}
        self._updater: Callable[[Key, Any, Any], Any] | None = None

    @property
    def type(self) -> str:
        """The name that it was created with."""
        return self._type

    @property
    def rank(self) -> int:
        """This process's number, from 0."""
        return self._world.rank if self._world else 0

    @property
    def num_workers(self) -> int:
        """The number of processes."""
        return self._world.size if self._world else 1

    def init(self, key: Any, value: Any) -> None:
        """Store a copy of `value` under a new key. Of several ranks, rank 0's value counts."""
        groups = _grouped(key, value, "value")
        for name, arrays in groups.items():
            if name in self._values or len(arrays) > 1:
                raise ArgumentError(f"key {name!r} can be initialised only once, with one array")
        self._agree("is initialising keys", groups)
        for name, (array,) in groups.items():
            self._values[name] = stored = _copy(array, array._tensor)
            if self._world:
                first = self._world.broadcast(stored._tensor.numpy())
                copy_to([stored._tensor], from_numpy(first, stored._tensor.device))

    def push(self, key: Any, value: Any, priority: int = 0) -> None:
        """Add up the values of all devices and ranks, and replace the stored array by the sum.

        After `set_optimizer`, the sum is instead the gradient for one step of the stored array.
        """
        groups = self._checked(key, value, "value")
        self._agree("is pushing", groups)
        totals = {
            name: _copy(arrays[0], over_devices([array._tensor for array in arrays]))
            for name, arrays in groups.items()
        }
        if self._world:
            over_ranks(self._world, [total._tensor for total in totals.values()])
        for name, total in totals.items():
            stored = self._values[name]
            if self._updater is None:
                copy_to([stored._tensor], total._tensor)
            else:
                with using(recording=False):
                    self._updater(name, total.as_in_context(stored.context), stored)

    def pull(
        self, key: Any, out: Any = None, priority: int = 0, ignore_sparse: bool = True
    ) -> None:
        """Copy the stored array into each of `out`. A sparse one needs `ignore_sparse=False`."""
        groups = self._checked(key, out, "out")
        if ignore_sparse and any(is_sparse(x._tensor) for each in groups.values() for x in each):
            raise ArgumentError(
                "out is sparse", hint="Use row_sparse_pull, or pass ignore_sparse=False."
            )
        for name, arrays in groups.items():
            copy_to([array._tensor for array in arrays], self._values[name]._tensor)

    def pushpull(self, key: Any, value: Any, out: Any = None, priority: int = 0) -> None:
        """`push`, then `pull` into `out`, or by default into `value` itself."""
        out = value if out is None else out
        self._checked(key, out, "out")  # before anything is changed
        self.push(key, value)
        self.pull(key, out, ignore_sparse=False)

    def broadcast(self, key: Any, value: Any, out: Any, priority: int = 0) -> None:
        """`init`, then `pull`."""
        values = _grouped(key, value, "value")
        for name, arrays in _grouped(key, out, "out").items():
            _check_fit(name, values[name][0]._tensor, arrays, "out")
        self.init(key, value)
        self.pull(key, out, ignore_sparse=False)

    def row_sparse_pull(
        self, key: Any, out: Any = None, priority: int = 0, row_ids: Any = None
    ) -> None:
        """Pull only some rows. `row_ids` is one array for all of `out`, or one for each."""
        groups = self._checked(key, out, "out")
        if isinstance(row_ids, NDArray):
            rows = {name: [row_ids] * len(arrays) for name, arrays in groups.items()}
        else:
            rows = _grouped(key, row_ids, "row_ids")
        if any(len(rows[name]) != len(arrays) for name, arrays in groups.items()):
            raise ArgumentError("row_ids must be one array, or one for each array of out")
        with using(recording=False):
            for name, arrays in groups.items():
                stored = self._values[name]._tensor
                for array, ids in zip(arrays, rows[name], strict=True):
                    chosen = retain(stored, transfer(ids._tensor, device=stored.device))
                    copy_to([array._tensor], chosen)

    def set_optimizer(self, optimizer: Optimizer) -> None:
        """From now on, `push` takes gradients, and `pull` gives the updated weights."""
        if not isinstance(optimizer, Optimizer):
            raise ArgumentError(f"set_optimizer needs an Optimizer, not {optimizer!r:.80}")
        self._set_updater(get_updater(optimizer))

    def _set_updater(self, updater: Callable[[Key, Any, Any], Any]) -> None:
        """MXNet's name for it: `push` is to call `updater(key, total, stored)`."""
        self._updater = updater

    def set_gradient_compression(self, compression_params: Any) -> None:
        """Not provided: gradients are always sent whole."""
        raise UnsupportedError("there is no gradient compression")

    def run_once(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call `function` on rank 0 while the others wait, as for saving or downloading.

        Every rank must call this. Rank 0 gets the result, and the others None.
        """
        self._agree("is calling run_once", {})
        result = function(*args, **kwargs) if self.rank == 0 else None
        self._agree("is waiting for the end of run_once", {})
        return result

    def _agree(self, doing: str, groups: Groups) -> None:
        if self._world:
            lines = [f"key {name!r} of {each[0]._tensor.spec}" for name, each in groups.items()]
            self._world.agree(doing, "\n".join(lines), "Use the same keys and shapes on each rank.")

    def _checked(self, key: Any, arrays: Any, role: str) -> Groups:
        groups = _grouped(key, arrays, role)
        for name, group in groups.items():
            if name not in self._values:
                raise ArgumentError(f"there is no key {name!r}", "Call init(key, value) first.")
            _check_fit(name, self._values[name]._tensor, group, role)
        return groups

    def __repr__(self) -> str:
        return f"<KVStore {self._type!r}, rank {self.rank} of {self.num_workers}>"


def _copy(like: Any, tensor: Tensor) -> Any:
    with using(recording=False):
        return like._wrap(from_numpy(as_dense(tensor).numpy().copy(), tensor.device))


def _check_fit(key: Key, stored: Tensor, arrays: list[Any], role: str) -> None:
    for array in arrays:
        given = array._tensor
        if (given.shape, given.dtype) != (stored.shape, stored.dtype):
            kind = DTypeError if given.shape == stored.shape else ShapeError
            raise kind(f"key {key!r} holds {stored.spec}, but {role} is {given.spec}")


def _grouped(key: Any, arrays: Any, role: str) -> Groups:
    """The arrays of each key. A key that is listed twice gets those of both places."""
    if state.trace is not None:
        raise TraceError("a kvstore cannot be part of a traced graph")
    if not isinstance(key, (list, tuple)):
        key, arrays = [key], [arrays]
    if not isinstance(arrays, (list, tuple)) or len(arrays) != len(key):
        raise ArgumentError(f"for {len(key)} keys, {role} must be a list of {len(key)} items")
    groups: Groups = {}
    for name, item in zip(key, arrays, strict=True):
        if not isinstance(name, (str, numbers.Integral)):
            raise ArgumentError(f"a key must be an integer or a string, not {name!r:.80}")
        group = item if isinstance(item, (list, tuple)) else [item]
        if not group or not all(isinstance(each, NDArray) for each in group):
            raise ArgumentError(f"{role} must be an array or a list of arrays, not {item!r:.80}")
        groups.setdefault(name if isinstance(name, str) else int(name), []).extend(group)
    return groups
