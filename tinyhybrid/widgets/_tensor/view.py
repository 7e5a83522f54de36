"""The tensor viewer: statistics, heat maps and a histogram of one array, or of two."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..._core.errors import ArgumentError, BoundsError
from ..._core.sparse import is_sparse, parts
from ..._core.tensor import Tensor
from ..._mxnet.frontend.handle import Handle
from ...gluon import Parameter
from .._drawing import svg
from .._drawing.arrays import MOST_BYTES, Array, pooled, position, statistics
from .._drawing.text import counted, number_text, shape_text
from .._network.arguments import as_numpy
from .._network.foreign import is_torch_tensor, pytorch
from .._reports.report import Report
from .sheet import SIDE, Sheet

_NOT_FINITE = {"nan": "NaN", "inf": "infinite"}


class Histogram(NamedTuple):
    """Of the finite values. It has one more of `edges` than of `counts`."""

    counts: Array
    edges: Array


@dataclass(repr=False, eq=False)
class TensorReport(Report):
    """What `tensor` returns: an array's `shape`, `dtype`, `stats` and `histogram`.

    `stats` has mean, std, min, max, zeros (a share), nan and inf (counts), and sampled.
    `first_nan` and `first_inf` are the index of the first such value, or None.
    With two arrays, the fields describe the first; `other` and `difference` are reports too.
    """

    shape: tuple[int, ...]
    dtype: str
    stats: dict[str, Any]
    histogram: Histogram
    other: TensorReport | None = None
    difference: TensorReport | None = None
    notes: list[str] = field(default_factory=list)
    first_nan: tuple[int, ...] | None = None
    first_inf: tuple[int, ...] | None = None
    _sources: list[Any] = field(default_factory=list, init=False)  # what it shows
    _array: Any = field(default=None, init=False)
    _stored_rows: Any = field(default=None, init=False)  # of a row-sparse array
    _script: ClassVar[str] = "tensor"

    def tile(self, index: Any = ()) -> Array:
        """`array[index]` in two axes, pooled by largest magnitude to at most 256 by 256.

        Leading axes that `index` leaves over are taken at 0.
        """
        try:
            part = np.asarray(self._array[index])
            part = np.atleast_2d(part[(0,) * max(part.ndim - 2, 0)])
        except (IndexError, TypeError) as error:
            raise BoundsError(f"cannot take {index!r} from {self.shape}: {error}") from None
        return np.array(pooled(part, SIDE, SIDE))

    def _status(self) -> str:
        both = [each.stats for each in (self, self.other) if each]
        return "warn" if any(stats["nan"] or stats["inf"] for stats in both) else ""

    def _summary(self) -> str:
        stats, words = self.stats, []
        if not self._array.size:
            return "empty"
        if not self._array.ndim:
            return str(self._array)
        if stats["mean"] is not None:
            mean, std, low, high = (number_text(stats[k]) for k in ("mean", "std", "min", "max"))
            words = [f"mean {mean}, std {std}, from {low} to {high}, {stats['zeros']:.0%} zeros"]
        counts = [f"{stats[k]:,} {name}" for k, name in _NOT_FINITE.items() if stats[k]]
        text, first = ", ".join(words + counts), self.first_nan or self.first_inf
        if stats["nan"] + stats["inf"] == 1:
            return f"{text}, at {list(first or ())}"
        which = "the first NaN" if stats["nan"] else "the first"
        return f"{text}; {which} is at {list(first)}" if first else text

    def _outdated(self) -> str:
        return "the array has changed" if any(source.changed() for source in self._sources) else ""

    def _renew(self) -> None:
        pairs = zip(self._sources, (self, self.other or self), strict=False)
        new = tensor(*[source.now(otherwise=shown._array) for source, shown in pairs])
        vars(self).update(vars(new), _widget=self._widget)

    def _named(self) -> dict[str, TensorReport]:
        if self.other is None or self.difference is None:
            return {"": self}
        return {"a": self, "b": self.other, "a \N{MINUS SIGN} b": self.difference}

    def _lines(self) -> list[str]:
        named = self._named().items()
        return [f"{name}: {each._summary()}." for name, each in named if name] + self.notes

    def _draw(self) -> svg.Drawing:
        sheet = Sheet(self._named())
        words = svg.notes([*self._lines(), sheet.caption()])
        return svg.stacked(words, sheet.draw())

    def _payload(self) -> dict[str, Any]:
        bad = {k: sum(each.stats[k] for each in (self, self.other) if each) for k in _NOT_FINITE}
        return {"shape": self.shape, "notes": self._lines(), "sheet": self._on_sheet(), "bad": bad}

    def _on_find(self, kind: str, number: int) -> dict[str, Any]:
        """Where a NaN or an infinity is. They are counted from 0, through `a` and then `b`."""
        for name, each in list(self._named().items())[:2]:
            if number < each.stats[kind]:
                return {"array": name, "index": position(each._array, kind, number)}
            number -= each.stats[kind]
        raise BoundsError(f"there are no more values that are {_NOT_FINITE[kind]}")

    def _on_sheet(self, **choices: Any) -> dict[str, Any]:
        return Sheet(self._named(), **choices).content()

    def _on_cell(self, array: str, ranges: list[list[int]]) -> str:
        """The exact value in a cell. A pooled cell stands for its largest magnitude."""
        part = np.asarray(self._named()[array]._array[tuple(slice(*each) for each in ranges)])
        offsets = _largest_at(part)
        index = [start + offset for (start, _), offset in zip(ranges, offsets, strict=True)]
        pooling = f", the largest of {part.size:,}" if part.size > 1 else ""
        return f"{array}{index} = {part[offsets]!s}{pooling}"


def tensor(a: Any, b: Any = None) -> TensorReport:
    """Show an array. With `b`, show both on one scale, and their difference.

    Each may be an array of any kind, PyTorch's too, a Parameter, a number or a nested list.
    """
    report = _describe(a)
    report._sources = [_Source(each) for each in (a, b) if each is not None]
    kind = f"{shape_text(report.shape)} {report.dtype}"
    if b is None:
        report.verdict = f"{kind}: {report._summary()}."
        return report
    report.other = other = _describe(b)
    first, second = report._array, other._array
    if first.shape != second.shape:
        raise ArgumentError(
            f"only arrays of one shape can be compared, not {first.shape} and {second.shape}"
        )
    same = (first == second) | ((first != first) & (second != second))  # NaN matches NaN
    with np.errstate(all="ignore"):
        wide = np.result_type(first, second, np.float32)
        difference = np.where(same, 0, np.subtract(first, second, dtype=wide))
    report.difference = _describe(difference)
    if differing := same.size - int(np.count_nonzero(same)):
        worst = _largest_at(difference)
        report.verdict = (
            f"{kind}: {differing:,} of {counted(same.size, 'value')} differ, most at "
            f"{list(worst)}: {first[worst]!s} against {second[worst]!s}."
        )
    else:
        report.verdict = f"{kind}: the two arrays are equal."
    return report


class _Source:
    """The parameter or the array that is on show, held weakly."""

    def __init__(self, value: Any) -> None:
        self._kind = type(value) if isinstance(value, Handle) else None
        holder = value._tensor if isinstance(value, Handle) else value
        followed = isinstance(holder, (Tensor, Parameter)) or is_torch_tensor(holder)
        self.reference: Any = weakref.ref(holder) if followed else lambda: None
        self._seen = self._version()

    def _version(self) -> Any:
        holder = self.reference()
        if is_torch_tensor(holder):
            return pytorch().version_of(holder)
        tensors = list(holder._copies.values()) if isinstance(holder, Parameter) else [holder]
        return [(weakref.ref(each), each.written[0]) for each in tensors if each is not None]

    def changed(self) -> bool:
        return self.reference() is not None and self._version() != self._seen

    def now(self, otherwise: Array) -> Any:
        holder = self.reference()
        return otherwise if holder is None else self._kind._wrap(holder) if self._kind else holder


def _largest_at(array: Array) -> tuple[int, ...]:
    sizes = np.abs(array if array.dtype.kind == "f" else array.astype(float))
    return tuple(map(int, np.unravel_index(np.argmax(sizes), array.shape)))


def _describe(value: Any) -> TensorReport:
    notes, stored_rows = [], None
    if isinstance(value, Handle) and is_sparse(value._tensor):
        stored, spec = parts(value._tensor), value._tensor.spec
        if stored.indptr is None:
            notes.append(f"Row-sparse: {len(stored.indices):,} of {spec.shape[0]:,} rows stored.")
            stored_rows = stored.indices
        else:
            notes.append(f"CSR: {stored.values.size:,} of {spec.size:,} values stored.")
        if spec.nbytes > MOST_BYTES:
            notes.append(f"{shape_text(spec.shape)} is too large, so this is just what is stored.")
            value, stored_rows = stored.values, None
    array = as_numpy(value, "what w.tensor shows")
    if array.nbytes <= MOST_BYTES:
        array = array.copy()
    else:
        notes.append("It is too large to copy, so the heat map follows later changes to it.")
    with np.errstate(all="ignore"):
        found = statistics(array)
    counts = np.array(found.pop("histogram", []), int)
    stats: dict[str, Any] = dict.fromkeys(["mean", "std", "min", "max", "zeros"]) | found
    if stats["sampled"]:
        notes.append("The mean, std, zeros and histogram are those of a sample.")
    low, high = (stats["min"], stats["max"]) if counts.size else (0, 0)
    shares = np.linspace(0, 1, counts.size + 1)
    histogram = Histogram(counts, low * (1 - shares) + high * shares)
    if stats["sampled"] and counts.size:  # a sample would miss a spike
        finite = np.isfinite(array) if stats["nan"] or stats["inf"] else True
        stats["min"] = min(low, float(array.min(where=finite, initial=array.dtype.type(low))))
        stats["max"] = max(high, float(array.max(where=finite, initial=array.dtype.type(high))))
    for key in ("mean", "std"):
        stats[key] = None if stats[key] is None else float(stats[key])
    report = TensorReport(array.shape, str(array.dtype), stats, histogram, notes=notes)
    report._array, report._stored_rows = array, stored_rows
    report.first_nan, report.first_inf = (
        position(array, kind) if stats[kind] else None for kind in _NOT_FINITE
    )
    return report
