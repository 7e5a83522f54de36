"""An ONNX model as a block."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import onnx

from ..._core import ops
from ..._core.errors import ArgumentError, DTypeError, ShapeError, UnsupportedError
from ..._core.tensor import Tensor, from_numpy
from ..._core.tree import flatten
from ..._files.atomic import expand
from ..._files.reader import naming
from ..._mxnet.frontend.handle import Handle
from ..._mxnet.frontend.numpy_array import default_kind
from ..._mxnet.operators.attrs import to_dtype
from ...gluon import HybridBlock, Parameter
from ...gluon._parameter_values import devices_of
from .files import quoted, read_model
from .interpreter import Interpreter
from .program import Declared, Program, Value
from .rules.table import Operand, as_tensor
from .weights import needed_early, parameters_of


def load(model: Any, ctx: Any) -> ONNXBlock:
    """The work of `mx.onnx.load`."""
    if isinstance(model, onnx.ModelProto):
        with naming("the model"):
            return ONNXBlock(model, None, ctx)
    if not isinstance(model, (str, os.PathLike)):
        raise ArgumentError(f"needs a path or an onnx.ModelProto, not {type(model).__name__}")
    path = expand(model)
    with naming(path):
        return ONNXBlock(read_model(path), os.path.dirname(os.path.abspath(path)), ctx)


class ONNXBlock(HybridBlock):
    """Runs an ONNX graph. Its parameters have the names that they have in the file."""

    _unguarded = HybridBlock._unguarded | {"_main", "_declared", "_fixed", "_keys", "_early"}

    def __init__(self, model: onnx.ModelProto, folder: str | None, ctx: Any) -> None:
        super().__init__()
        program, devices = Program(model, folder), devices_of(ctx)
        self._main, self._declared = program.main, program.declared
        self._early = needed_early(program)
        self._keys: dict[Value, str] = {}
        for value, learns in parameters_of(program, model.graph, self._early).items():
            key, array = value.name, program.stored.pop(value)
            while key in self._reg_params:
                key += "_"
            request, is_float = "write" if learns else "null", array.dtype.kind == "f"
            parameter = Parameter(key, request, array.shape, array.dtype, differentiable=is_float)
            parameter._place(from_numpy(array), devices)
            self._keys[value] = key
            self._naming.params[key] = self._reg_params[key] = parameter
        self._fixed = program.stored

    @property
    def input_names(self) -> list[str]:
        """In the order in which a call takes them."""
        return [value.name for value in self._main.inputs]

    @property
    def output_names(self) -> list[str]:
        """In the order in which a call returns them."""
        return [value.name for value in self._main.outputs]

    def forward(self, /, *args: Any, **named: Any) -> Any:
        """Takes the inputs in the graph's order, or by name. Several outputs come in a list."""
        arrays = self._in_order(args, named)
        inputs = list(map(_checked, self.input_names, arrays, self._declared))
        device = inputs[0].device if inputs else None
        weights = {x: self._reg_params[key]._tensor_on(device) for x, key in self._keys.items()}
        values: dict[Value, Operand] = {**self._fixed, **weights}
        results = Interpreter(values, self._early).run(self._main, *inputs)
        kind = type(arrays[0]) if arrays else default_kind()
        outputs = ops.unshared(list(map(as_tensor, results)), [*inputs, *weights.values()])
        return kind._wrap(outputs[0]) if len(outputs) == 1 else list(map(kind._wrap, outputs))

    def _in_order(self, args: tuple[Any, ...], named: dict[str, Any]) -> list[Handle]:
        arrays, names = flatten(args, (Handle, np.ndarray, int, float))[0], self.input_names
        if len(arrays) > len(names) or set(names[len(arrays) :]) != set(named):
            got = " and ".join([f"{len(arrays)} array(s)", *map(quoted, named)])
            listed = ", ".join(map(quoted, names))
            raise ArgumentError(f"the model's inputs are [{listed}], but it got {got}")
        arrays += [named[name] for name in names[len(arrays) :]]
        for name, array in zip(names, arrays, strict=True):
            if not isinstance(array, Handle):
                kind = f"{type(array).__module__}.{type(array).__name__}"
                hint = "Convert it with mx.np.array(...)."
                raise ArgumentError(f"the input {quoted(name)} is a {kind}", hint)
        return arrays

    def cast(self, dtype: Any) -> None:
        """The graph's constants and casts would keep their types, so this is refused."""
        floats = {each._dtype for each in self._reg_params.values() if each._dtype.kind == "f"}
        if floats - {to_dtype(dtype)}:
            raise UnsupportedError("an ONNX model keeps the dtypes that its file gives it")

    def export(self, *args: Any, **kwargs: Any) -> Any:
        """MXNet's files cannot hold ONNX's operators."""
        hint = "Use mx.onnx.export(net, x, path)."
        raise UnsupportedError("an ONNX model cannot be saved in MXNet's format", hint)

    def _alias(self) -> str:
        return "onnx"

    def __repr__(self) -> str:
        ends = [", ".join(map(quoted, names)) for names in (self.input_names, self.output_names)]
        return f"ONNXBlock({' -> '.join(ends)}, {len(self._main.nodes)} nodes)"


def _checked(name: str, array: Handle, declared: Declared) -> Tensor:
    """A graph may have a fixed size built into its constants, so no other size is let in."""
    x, (dtype, shape) = array._tensor, declared
    if x.dtype.kind in "iu" and dtype.kind in "iu" and np.can_cast(x.dtype, dtype):
        x = ops.astype(x, dtype)
    if x.dtype != dtype:
        hint = f"Convert it with .astype({dtype.name!r})."
        raise DTypeError(f"the input {quoted(name)} must be {dtype}, not {x.dtype}", hint)
    if shape == () and x.shape == (1,) and array._lacks_scalars:
        return ops.reshape(x, shape=())
    if shape is None:
        return x
    pairs = zip(shape, x.shape, strict=False)
    wrong = [axis for axis, (a, b) in enumerate(pairs) if isinstance(a, int) and a != b]
    if wrong or len(shape) != x.ndim:
        words = ", ".join(str(size) if isinstance(size, int) else "any" for size in shape)
        hint = "The file fixes that size. To free it, give torch.onnx.export `dynamic_shapes`."
        raise ShapeError(
            f"the input {quoted(name)} must have the shape ({words}{',' * (len(shape) == 1)}), "
            f"not {x.shape}",
            hint if wrong == [0] and len(shape) == x.ndim else "",
        )
    return x
