"""Making ONNX nodes, and the names of their values."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from ...._core.spec import INT64, DType, Spec
from .outline import Outline
from .sizes import Size


class Named(NamedTuple):
    """A value of the ONNX graph. Its sizes may be formulas."""

    name: str
    shape: tuple[Any, ...]
    dtype: DType


#: By primitive: `write(builder, result, *inputs, **attrs)` gives the name of the result.
WRITERS: dict[str, Callable[..., Any]] = {}


def type_code(dtype: DType) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype)


class Builder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.prelude: list[onnx.NodeProto] = []  # constants and sizes, which every body can use
        self.free: list[tuple[str, int]] = []  # for each free size, an input and an axis with it
        self._made: dict[Any, str] = {}
        self._taken: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._layer = ""

    def fresh(self, name: str) -> str:
        """`name`, with a number if that is taken."""
        unique = name
        while unique in self._taken:
            self._counts[name] += 1
            unique = f"{name}_{self._counts[name]}"
        self._taken.add(unique)
        return unique

    def add(self, op_type: str, *inputs: Named | str, count: int = 0, **attrs: Any) -> Any:
        """Gives the name of its result or, with a `count`, a list of that many."""
        outputs = [self.fresh(f"{self._layer}/{op_type}") for _ in range(count or 1)]
        names = [each if isinstance(each, str) else each.name for each in inputs]
        self.nodes.append(helper.make_node(op_type, names, outputs, outputs[0], **attrs))
        return outputs if count else outputs[0]

    @contextmanager
    def writing_to(self, nodes: list[onnx.NodeProto], layer: str | None = None) -> Iterator[None]:
        outer = self.nodes, self._layer
        self.nodes, self._layer = nodes, self._layer if layer is None else layer
        yield
        self.nodes, self._layer = outer

    def _once(self, key: Any, make: Callable[[], str]) -> str:
        if key not in self._made:
            with self.writing_to(self.prelude, ""):
                self._made[key] = make()
        return self._made[key]

    def constant(self, value: Any, dtype: DType = INT64) -> str:
        with np.errstate(over="ignore"):
            array = np.array(value, dtype)
        key = dtype, array.shape, array.tobytes()
        return self._once(
            key, lambda: self.add("Constant", value=onnx.numpy_helper.from_array(array))
        )

    def number(self, value: Any, dtype: DType = INT64) -> str:
        """With no axes."""
        if not isinstance(value, Size):
            return self.constant(value, dtype)
        scalar = self._once(("number", value), lambda: self.add("Squeeze", self.sizes([value])))
        return scalar if dtype == INT64 else self.add("Cast", scalar, to=type_code(dtype))

    def sizes(self, sizes: Iterable[Any]) -> str:
        """As a vector."""
        sizes = tuple(sizes)
        if not any(isinstance(size, Size) for size in sizes):
            return self.constant(sizes)
        if len(sizes) == 1:
            return self._once(sizes, lambda: self._worked_out(*sizes))
        return self._once(
            sizes, lambda: self.add("Concat", *[self.sizes([n]) for n in sizes], axis=0)
        )

    def _worked_out(self, size: Size) -> str:
        terms = []
        for factor, used in size.terms():
            parts = [self.constant([factor])] if factor != 1 or not used else []
            for name, axis in map(self.free.__getitem__, used):
                read = functools.partial(self.add, "Shape", name, start=axis, end=axis + 1)
                parts.append(self._once(("size", name, axis), read))
            terms.append(functools.reduce(functools.partial(self.add, "Mul"), parts))
        return functools.reduce(functools.partial(self.add, "Add"), terms)

    def describe(self, name: str, spec: Spec | Named) -> onnx.ValueInfoProto:
        def spelt(size: Size) -> str:
            terms = [
                [str(factor)] * (factor != 1 or not used)
                + ["{}_axis{}".format(*self.free[v]) for v in used]
                for factor, used in size.terms()
            ]
            return " + ".join("*".join(term) for term in reversed(terms))

        shape = [spelt(size) if isinstance(size, Size) else size for size in spec.shape]
        return helper.make_tensor_value_info(name, type_code(spec.dtype), shape)

    def write(self, outline: Outline, inputs: Sequence[Named | str]) -> list[Named]:
        """Add the nodes of `outline`. Gives its outputs."""

        def named(names: Sequence[Any], specs: Sequence[Spec]) -> list[Named]:
            pairs = zip(names, specs, strict=True)
            return [Named(getattr(x, "name", x), spec.shape, spec.dtype) for x, spec in pairs]

        values = named(inputs, outline.inputs)
        for step in outline.steps:
            given = [values[i] for i in step.inputs]
            with self.writing_to(self.nodes, step.origin.path if step.origin else ""):
                made = WRITERS[step.op](self, step.specs[0], *given, **step.attrs)
            values += named(made if isinstance(made, list) else [made], step.specs)
        return [values[i] for i in outline.outputs]

    def body(self, inputs: Sequence[Named], write: Callable[[], Sequence[Named]]) -> Any:
        """The graph of a loop or a branch."""
        nodes: list[onnx.NodeProto] = []
        with self.writing_to(nodes):
            outputs = [self.describe(self.add("Identity", x), x) for x in write()]
        described = [self.describe(x.name, x) for x in inputs]
        return helper.make_graph(nodes, self.fresh("body"), described, outputs)
