"""One trace of a block, for inputs of given sizes, as an outline that can be written."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ...._core.errors import ArgumentError, UnsupportedError
from ...._core.jit import rehearse
from ...._core.jit.survey import Survey
from ...._core.origin import is_ours
from ...._core.spec import Spec
from ...._core.state import using
from ...._core.tensor import Tensor
from ...._core.trace import Trace
from ...._core.tree import flatten, unflatten
from ...._mxnet.frontend.handle import Handle
from ....gluon import Block, _naming
from ....gluon._export_trace import refuse_effects
from .expansions import writable
from .outline import outline_of


class Example:
    """A block, and the arguments of one call of it."""

    def __init__(self, block: Block, args: Sequence[Any]) -> None:
        arrays, self.structure = flatten(args, Handle)
        self.block, self.kinds = block, list[Any](map(type, arrays))
        self.specs, self.device = [x._tensor.spec for x in arrays], arrays[0]._tensor.device
        #: The name and the parameter that each of the parameters' tensors belongs to.
        self.owners = {
            tensor: (name, parameter)
            for name, parameter in reversed(_naming.collect(block, None).items())
            for tensor in parameter._copies.values()
        }


class Traced:
    def __init__(self, example: Example, specs: Sequence[Spec]) -> None:
        #: For each comparison that the block's code made with a size: by how much the sides differ.
        self.margins: list[float] = []
        self.escaped: list[int] = []  # sizes that became plain numbers, and may be compared unseen
        self._example, trace = example, Trace(device=example.device)
        with using(training=False, recording=False, blocks=(example.block, None)):
            graph = trace.run(self._call, specs)
            refuse_effects(self._survey, trace)
            lowered = writable(graph)
        if not graph.outputs:
            raise ArgumentError(f"{type(example.block).__name__} returns no array")
        self.outline, self.stored = outline_of(lowered), list(trace.captured)
        if any(tensor.spec.stype != "default" for tensor in graph.inputs):
            raise UnsupportedError("ONNX cannot hold sparse arrays")
        #: What tells the stored arrays apart. Those that the code makes are new in every trace.
        self.keys: list[Hashable] = [
            x if x in example.owners else (x.spec, x.numpy().tobytes()) for x in self.stored
        ]

    def _call(self, *inputs: Tensor) -> list[Tensor]:
        example = self._example
        arrays = [kind._wrap(x) for kind, x in zip(example.kinds, inputs, strict=True)]
        args = example.block, *unflatten(example.structure, arrays)
        self._survey = Survey(args, {}, strict=False)
        result = rehearse(_forward, args, {}, self._survey, self._on_shape)
        return [array._tensor for array in flatten(result, Handle)[0]]

    def _on_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return tuple(_Watched.of(size, self) for size in shape)

    def named_numbers(self) -> set[int]:
        """The whole numbers that the user's code mentions, or reads from somewhere."""
        found, mentioned = list[Any](), set[str]()
        for code, (names, library, _) in self._survey.ran.items():
            if not library:
                found += code.co_consts
                mentioned |= names.variables | names.attributes
        for place in self._survey.places.values():
            found += [place.entries[name] for name in mentioned & place.entries.keys()]
            found += place.attributes.values()
        for item in found[:]:
            found += item if isinstance(item, (tuple, list, set, frozenset, dict)) else ()
        return {item for item in found if type(item) is int}


def _forward(block: Block, *args: Any) -> Any:
    return block._run(args, {})


class _Watched(int):
    """A size that the block's code has read. It notes what it is compared with."""

    trace: Traced

    @classmethod
    def of(cls, size: int, trace: Traced) -> _Watched:
        made = cls(size)
        made.trace = trace
        return made


def _watching(name: str) -> Callable[..., Any]:
    def method(self: _Watched, *others: Any) -> Any:
        result, caller = getattr(int, name)(self, *others), sys._getframe(1).f_code
        file = caller.co_filename
        for_the_user = name == "__pos__" or caller.co_name == "size"  # `len(x)` and `x.size`
        if is_ours(file) and "model_zoo" not in file and not for_the_user:
            return result
        if name.strip("_") in (*_COMPARISONS, "mod", "floordiv") and result is not NotImplemented:
            self.trace.margins.append(int.__sub__(self, others[0]))
        if name.strip("_") in _CONVERSIONS or type(result) not in (int, bool):
            self.trace.escaped.append(int.__int__(self))
        elif type(result) is int:
            return _Watched.of(result, self.trace)
        return result

    return method


_COMPARISONS = "eq", "ne", "lt", "le", "gt", "ge"
_CONVERSIONS = "hash", "int", "pos", "and", "float", "truediv", "rtruediv", "divmod"
_ARITHMETIC = "add", "radd", "sub", "rsub", "mul", "rmul", "mod", "floordiv", "pow", "neg"
for _name in (*_COMPARISONS, *_CONVERSIONS, *_ARITHMETIC):
    setattr(_Watched, f"__{_name}__", _watching(f"__{_name}__"))
