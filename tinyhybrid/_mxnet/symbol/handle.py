"""Symbols: handles around symbolic tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..._core.errors import ArgumentError, BoundsError, TraceError, UnsupportedError
from ..._core.graph import Tensors
from ..._core.hooks import VIEWS
from ..._core.node import GraphNode
from ..._core.op import Attrs
from ..._core.tensor import Tensor
from ..frontend.array import Array
from ..frontend.context import PICKLING
from ..frontend.handle import Handle
from ..frontend.legacy import LegacyDialect, NDArray
from ..frontend.modes import modes
from ..frontend.names import checked_notes, current_names
from ..frontend.numpy_array import ndarray
from ..frontend.signatures import forwards, parameters_of, present
from ..operators import Operator
from ..symbol_format import nodes
from ..symbol_format.nodes import is_variable, node_of
from . import inference
from .allocate import allocate
from .executor import Executor, single_device
from .graph import (
    Layout,
    attributes_of,
    briefly,
    extend,
    name_of,
    names_of,
    output_name,
)


class NotImplementedForSymbol(TraceError, UnsupportedError):
    """Something that only an array can do was asked of a symbol."""


def _infix(method: str, hint: str) -> Callable[..., Any]:
    """An operator such as `+`, with MXNet's automatic name and a mark for shape inference."""
    plain = getattr(LegacyDialect, method)

    def marked(self: Symbol, other: Any) -> Any:
        if isinstance(self, Array) or not isinstance(other, Handle):
            return plain(self, other)
        with modes.using(name_hint=hint):
            result = plain(self, other)
        node_of(result._tensor).notes[nodes.INFIX] = "True"
        return result

    return marked


def _arrays_only(name: str) -> Callable[..., Any]:
    what = "`if`" if name == "__bool__" else name

    def method(self: Symbol, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedForSymbol(
            f"a symbol has no values, so it does not support {what}",
            hint="Compute it first, with .eval(...) or .bind(...).",
        )

    doc = "Only arrays have this. A symbol has no values, so it raises an error."
    return present(method, parameters_of(getattr(NDArray, name)), name, doc)


class Symbol(LegacyDialect):
    """A result that has not been computed: one or several outputs of a graph.

    Start from `mx.sym.var`, apply operators, and then `bind` arrays to the variables.
    """

    __slots__ = ()
    __hash__ = Handle.__hash__
    _is_symbol = True

    @classmethod
    def _call(
        cls, op: Operator, inputs: Sequence[Handle | None], attrs: Attrs, name: str | None = None
    ) -> Any:
        outputs = extend(op, [None if x is None else x._tensor for x in inputs], attrs, name)
        if not issubclass(cls, NumpySymbol):
            return symbol_of(outputs)
        return cls._wrap(outputs[0]) if len(outputs) == 1 else list(map(cls._wrap, outputs))

    @property
    def _heads(self) -> Tensors:
        return (self._tensor,)

    @property
    def _layout(self) -> Layout:
        return Layout(self._heads)

    @property
    def _node(self) -> GraphNode | None:
        """The node that makes all its outputs, if one does."""
        found = {node_of(head) for head in self._heads}
        return found.pop() if len(found) == 1 else None

    __add__ = __radd__ = _infix("__add__", "_plus")
    __sub__ = _infix("__sub__", "_minus")
    __mul__ = __rmul__ = _infix("__mul__", "_mul")
    __truediv__ = _infix("__truediv__", "_div")
    __mod__, __pow__ = _infix("__mod__", "_mod"), _infix("__pow__", "_power")
    __eq__, __ne__ = _infix("__eq__", "_equal"), _infix("__ne__", "_not_equal")
    __lt__, __le__ = _infix("__lt__", "_lesser"), _infix("__le__", "_lesser_equal")
    __gt__, __ge__ = _infix("__gt__", "_greater"), _infix("__ge__", "_greater_equal")

    __bool__, asnumpy, asscalar = map(_arrays_only, ["__bool__", "asnumpy", "asscalar"])
    backward, wait_to_read = map(_arrays_only, ["backward", "wait_to_read"])
    copy, detach, as_in_context = map(_arrays_only, ["copy", "detach", "as_in_context"])

    @forwards(copy=True)
    def astype(self, dtype: Any, **kwargs: Any) -> Any:
        """Convert to another dtype."""
        return Array.astype(self, dtype, **kwargs)  # type: ignore[type-var]

    @forwards(shape=None, reverse=False)
    def reshape(self, *sizes: Any, name: str | None = None, **kwargs: Any) -> Any:
        """Another shape, as a tuple or as separate integers, with `mx.sym.reshape`'s codes."""
        result = super().reshape(*sizes, **kwargs)
        if name is not None:
            node_of(result._tensor).name = current_names().get(name, "")
        return result

    def as_nd_ndarray(self) -> Any:
        """The same symbol, following the rules of `mx.sym`."""
        return symbol_of(self._heads)

    def as_np_ndarray(self) -> Any:
        """The same symbol, following the rules of `mx.np`."""
        return NumpySymbol._wrap(self._tensor)

    # Outputs

    def __len__(self) -> int:
        return len(self._heads)

    def __iter__(self) -> Iterator[Any]:
        return map(Symbol._wrap, self._heads)

    def __getitem__(self, index: Any) -> Any:
        """An output, by position or by name. A slice gives a group."""
        if isinstance(index, slice):
            return symbol_of(self._heads[index])
        if isinstance(index, str):
            names = self.list_outputs()
            if names.count(index) != 1:
                problem = "several outputs are" if index in names else "no output is"
                raise ArgumentError(f"{problem} called {index!r}", f"There are {briefly(names)}.")
            index = names.index(index)
        if not hasattr(index, "__index__"):
            raise ArgumentError(
                f"a symbol's index picks one of its outputs, so it cannot be {index!r}",
                hint="To take part of an array, use slice_axis or slice.",
            )
        if not -len(self._heads) <= index < len(self._heads):
            raise BoundsError(f"there is no output {index} among {len(self._heads)}")
        return Symbol._wrap(self._heads[index])

    def get_internals(self) -> Symbol:
        """A group of every variable and every intermediate result."""
        return symbol_of([each for node in self._layout.nodes for each in node.outputs])

    def get_children(self) -> Symbol | None:
        """A group of the direct inputs. None for a variable."""
        makers = dict.fromkeys(map(node_of, self._heads))
        inputs = [each for node in makers for each in node.inputs]
        return symbol_of(inputs) if inputs else None

    def get_inputs(self) -> Symbol:
        """A group of the variables."""
        return symbol_of(self._layout.inputs)

    # Names and attributes

    @property
    def name(self) -> str | None:
        """The name of its variable or operator. None for a group of several."""
        return name_of(self._node) if self._node else None

    def list_arguments(self) -> list[str]:
        """The names of its variables, without the auxiliary states."""
        return names_of(self._layout.arguments)

    def list_auxiliary_states(self) -> list[str]:
        """The names of the variables that operators update, such as BatchNorm's moving mean."""
        return names_of(self._layout.states)

    def list_inputs(self) -> list[str]:
        """The names of all its variables."""
        return names_of(self._layout.inputs)

    def list_outputs(self) -> list[str]:
        """The names of its outputs."""
        return list(map(output_name, self._heads))

    def attr(self, key: str) -> str | None:
        """One attribute, or None if it has none of that name."""
        return self.list_attr().get(key)

    def list_attr(self, recursive: bool = False) -> dict[str, str]:
        """The attributes of its own node, as text."""
        if recursive:
            raise UnsupportedError("list_attr is not recursive", hint="Use attr_dict().")
        return attributes_of(self._node) if self._node else {}

    def attr_dict(self) -> dict[str, dict[str, str]]:
        """The attributes of every node that has some, by the node's name."""
        return {node.name: found for node in self._layout.nodes if (found := attributes_of(node))}

    def _set_attr(self, **kwargs: str) -> None:
        if self._node is None:
            raise ArgumentError("a group has no attributes of its own")
        self._node.notes.update({nodes.note_key(k): v for k, v in checked_notes(kwargs).items()})

    def debug_str(self) -> str:
        """The graph as text, one node a line."""
        lines = [f"Symbol Outputs: {', '.join(self.list_outputs())}"]
        for node in self._layout.nodes:
            words = [*map(output_name, node.inputs), *map("=".join, attributes_of(node).items())]
            kind = "Variable" if is_variable(node) else node.op.name
            lines.append(f"{node.name} = {kind}({', '.join(words)})")
        return "\n".join(lines) + "\n"

    def __repr__(self) -> str:
        if self.name is not None:
            return f"<Symbol {self.name}>"
        return f"<Symbol group [{', '.join(name_of(node_of(head)) for head in self._heads)}]>"

    def _ipython_display_(self) -> None:
        VIEWS["display"](self)

    # Inference

    def infer_shape(self, *args: Any, **kwargs: Any) -> Any:
        """The shapes of the arguments, outputs and auxiliary states, given some of the first.

        They are given by position or by name. If too few are, the result is three Nones.
        """
        return inference.infer_shape(self._layout, args, kwargs, partial=False)

    def infer_shape_partial(self, *args: Any, **kwargs: Any) -> Any:
        """As `infer_shape`, leaving `()` for an unknown shape and 0 for an unknown size.

        In NumPy mode those are None and -1.
        """
        return inference.infer_shape(self._layout, args, kwargs, partial=True)

    def infer_type(self, *args: Any, **kwargs: Any) -> Any:
        """As `infer_shape`, for dtypes."""
        return inference.infer_type(self._layout, args, kwargs, partial=False)

    def infer_type_partial(self, *args: Any, **kwargs: Any) -> Any:
        """As `infer_type`, leaving None for an unknown dtype."""
        return inference.infer_type(self._layout, args, kwargs, partial=True)

    # Composing and copying

    def __call__(self, *args: Symbol, name: str | None = None, **kwargs: Symbol) -> Symbol:
        """A copy in which other symbols replace some variables, by position or by name."""
        layout = self._layout
        given = layout.match(args, kwargs, among=layout.inputs)
        if not all(isinstance(each, Symbol) for each in given.values()):
            raise ArgumentError("only symbols can replace variables", "For arrays, use eval.")
        result = symbol_of(nodes.copied(self._heads, {v: s._tensor for v, s in given.items()}))
        if name is not None and result._node is not None and not is_variable(result._node):
            result._node.name = current_names().get(name, "")
        return result

    def __copy__(self) -> Any:
        fresh = {v: nodes.with_inputs(node_of(v), ()).outputs[0] for v in self._layout.inputs}
        return symbol_of(nodes.copied(self._heads, fresh))

    def __deepcopy__(self, memo: Any) -> Any:
        return Symbol.__copy__(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return symbol_from, (self.tojson(),)

    # Saving

    def tojson(self, remove_amp_cast: bool = True) -> str:
        """The graph in MXNet's JSON format."""
        from ..symbol_format.write import to_json

        return to_json(self._layout.heads)

    def save(self, fname: Any, remove_amp_cast: bool = True) -> None:
        """Write `tojson()` to a file, which is replaced whole or not at all."""
        from ..._files.atomic import atomic_write

        text = self.tojson()
        with atomic_write(fname) as file:
            file.write(text.encode())

    # Running

    def bind(
        self,
        ctx: Any = None,
        args: Any = None,
        args_grad: Any = None,
        grad_req: Any = "write",
        aux_states: Any = None,
        group2ctx: Any = None,
        shared_exec: Any = None,
        static_alloc: bool = False,
        device: Any = None,
    ) -> Executor:
        """An executor that runs this symbol on the given arrays, without copying them.

        `args`, `args_grad` and `aux_states` are lists in the order of `list_arguments()` and
        `list_auxiliary_states()`, or dicts by name. `grad_req` is "write", "add" or "null": one
        for all, or a list or dict. Only arguments with an array in `args_grad` get a gradient.
        """
        place = single_device(ctx, device, group2ctx)
        return Executor(self, place, args, args_grad, grad_req, aux_states)

    def simple_bind(
        self,
        ctx: Any = None,
        grad_req: Any = "write",
        type_dict: Mapping[str, Any] | None = None,
        stype_dict: Mapping[str, str] | None = None,
        group2ctx: Any = None,
        shared_arg_names: Sequence[str] | None = None,
        shared_exec: Executor | None = None,
        shared_buffer: dict[str, Any] | None = None,
        device: Any = None,
        **kwargs: Any,
    ) -> Executor:
        """As `bind`, making arrays of zeros from the shapes that are given by name.

        The arguments in `shared_arg_names`, their gradients and the auxiliary states are those of
        `shared_exec`. Other arguments are reused from `shared_buffer`, or added to it.
        """
        place = single_device(ctx, device, group2ctx)
        sharing = shared_arg_names or (), shared_exec, shared_buffer
        return allocate(self, place, grad_req, kwargs, type_dict, stype_dict or {}, *sharing)

    _bind, _simple_bind = bind, simple_bind

    def eval(self, ctx: Any = None, device: Any = None, **kwargs: Any) -> list[Any]:
        """Compute the outputs, from an array for each variable by name."""
        return self.bind(ctx, kwargs, aux_states=kwargs, device=device).forward()


class _Group(Symbol):
    """A symbol with several outputs."""

    __slots__ = ("_heads",)
    __hash__ = Handle.__hash__

    @property
    def _tensor(self) -> Tensor:  # type: ignore[override]
        raise ArgumentError(
            f"{self!r} has {len(self)} outputs, but one is needed here",
            hint="Pick one, as in symbol[0].",
        )


class NumpySymbol(ndarray, Symbol):  # type: ignore[misc]
    """A symbol whose operators, methods and indexing are those of `mx.np`."""

    __slots__ = ()
    __hash__ = Handle.__hash__
    __repr__ = __str__ = Symbol.__repr__
    _is_symbol = True
    __reduce__ = Symbol.__reduce__
    as_nd_ndarray, as_np_ndarray = Symbol.as_nd_ndarray, Symbol.as_np_ndarray


def symbol_of(heads: Sequence[Tensor]) -> Symbol:
    if len(heads) == 1:
        return Symbol._wrap(heads[0])
    group = _Group.__new__(_Group)
    group._heads = tuple(heads)  # type: ignore[misc]
    return group


def from_json(text: str | bytes) -> Symbol:
    """The symbol that `tojson` described."""
    from ..symbol_format.read import from_json

    return symbol_of(from_json(text))


def symbol_from(text: str) -> Symbol:
    """Unpickle a symbol."""
    return from_json(text)


symbol_from.__module__ = PICKLING
