"""A block: a function with parameters, made of other blocks."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from .._core.errors import ArgumentError, ShapeError
from .._core.hooks import VIEWS
from .._core.origin import BlockFrame
from .._core.state import state
from .._core.tracebacks import shorten
from .._core.tree import describe_call
from .._mxnet.frontend.checks import unknown_argument
from .._mxnet.frontend.handle import Handle
from .._mxnet.frontend.legacy import NDArray
from .._mxnet.frontend.modes import modes
from .._mxnet.frontend.private_names import BlockNames
from . import _naming
from ._adoption import adopt_held
from ._block_parameters import BlockParameters
from ._block_tree import BlockTree
from ._hooks import HookHandle
from ._parameter import Parameter

Self = TypeVar("Self", bound="Block")


class Block(BlockTree, BlockParameters, BlockNames):
    """The base class of layers and networks. Define `forward`, and call the block.

    Blocks and parameters that are assigned to attributes become its children and its own. So do
    those that it makes and keeps in a list, a tuple or a dict.

    Parameters
    ----------
    prefix : str, optional
        What the flat names of its parameters begin with. By default, as in "dense0_".
    params : ParameterDict, optional
        Another block's parameters, to share.
    """

    _kind: Any = None  # the class of the arrays that it was last called with
    _jit: Any = None  # what `HybridBlock.hybridize` keeps
    #: Attributes that no result depends on, so that `jit` need not guard them.
    _unguarded = frozenset({"_jit", "_runner", "_naming", "_last_call", "_listener", "_op_hook"})
    _last_call: Any = None  # as `describe_call` gives it, for drawing or exporting it later
    #: A live view. It hears of each call beforehand, and may return a function for the result.
    _listener: Any = None
    _op_hook: Any = None  # the arguments of `register_op_hook`
    #: A method that turns the saved NumPy arrays under this block's path, by name, into a dict
    #: with its own names. For layers that other frameworks store differently.
    _translate_saved: Any = None

    def __init__(
        self, prefix: str | None = None, params: Mapping[str, Any] | None = None, **unknown: Any
    ) -> None:
        """Of further keywords, a block takes `prefix` and `params` (see `Block`) and no other."""
        if unknown:
            raise unknown_argument(type(self), next(iter(unknown)))
        if not isinstance(prefix, str | None):
            raise ArgumentError(
                f"the prefix of a {type(self).__name__} is a string, not a {type(prefix).__name__}",
                hint="To put layers in a container, make it empty and call .add(layer, ...).",
            )
        if not isinstance(params, Mapping | None):
            raise ArgumentError(f"params must be another block's parameters, not {params!r:.80}")
        self._children: dict[str, Block] = {}
        self._reg_params: dict[str, Parameter] = {}
        self._naming = _naming.Naming(self._alias(), prefix, params)
        self._forward_pre_hooks: list[Callable[..., Any]] = []
        self._forward_hooks: list[Callable[..., Any]] = []

    # Calling

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. Override it."""
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, with the hooks around it."""
        if modes.look is not None:  # a view is running the code, and must leave this block alone
            self = modes.look.enter(self, args)
        ended = None if self._listener is None else self._listener(self, args, kwargs)
        now = state.__dict__
        outer = now["blocks"]
        try:
            now["blocks"] = self, outer
            if args and type(args[0]) is not self._kind and isinstance(args[0], NDArray):
                self._follow(type(args[0]))
            if outer is None or (self._jit and now["trace"] is None):
                call = describe_call(args, kwargs)
                for _, spec in call[1]:
                    if spec is None and self._last_call:
                        break  # a Symbol has no shape, so the earlier call tells more
                else:
                    self.__dict__["_last_call"] = call
            for hook in self._forward_pre_hooks:
                hook(self, args)
            if self._op_hook is None:
                result = self._run(args, kwargs)
            else:
                from ._op_hook import run_hooked

                result = run_hooked(self, args, kwargs)
            for hook in self._forward_hooks:
                hook(self, args, result)
            if ended is not None:
                ended(result)
            for observer in now["observers"]:
                observer.block(self, args, result)
            return result
        except BaseException as error:
            if outer is None:
                if isinstance(error, ShapeError) and state.trace is None:
                    VIEWS["explain"](self, args, error, kwargs)
                shorten(error)
            raise
        finally:
            now["blocks"] = outer

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.forward(*args, **kwargs)

    def _follow(self, kind: type[Handle]) -> None:
        """From now on, `Parameter.data()` gives this kind of array."""
        if kind._is_symbol or kind._kind_with_values() is not kind:
            return
        for each in self, *self._reg_params.values(), *self._naming.params.values():
            vars(each)["_kind"] = kind
        for child in self._children.values():
            child._follow(kind)

    def _frame(self, parent: Block | None) -> BlockFrame:
        key = "" if parent is None else _path_to(self, parent)
        return BlockFrame(self.name if key is None else key, type(self).__name__, self.name)

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(block, inputs)` before each call."""
        return HookHandle(self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(block, inputs, output)` after each call."""
        return HookHandle(self._forward_hooks, hook)

    def register_op_hook(self, callback: Any, monitor_all: bool = False) -> None:
        """Call `callback(name, operator, array)` for the result of each operator in a call.

        With `monitor_all` it sees the inputs too. Until None is registered, the block runs
        operator by operator.
        """
        if not (callback is None or callable(callback)):
            raise ArgumentError(f"the callback must be a function, not {callback!r:.80}")
        vars(self)["_op_hook"] = None if callback is None else (callback, monitor_all)

    # The whole tree

    def apply(self: Self, fn: Callable[[Block], Any]) -> Self:
        """Call `fn` on every block of the tree, children first."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    def summary(self, *inputs: Any) -> None:
        """Print each layer's output shape and number of parameters, for these inputs."""
        from ._summary import summarize

        print(summarize(self, inputs))

    def __getstate__(self) -> dict[str, Any]:
        """A copy is hybridized if this is, but has parameters and so traces of its own."""
        kept = self._last_call if self._last_call and self._last_call[0] is None else None
        return {**vars(self), "_jit": self._jit is not None, "_last_call": kept}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, _jit=self._new_jit() if saved.get("_jit") else None)

    def _new_jit(self) -> Any:
        return None

    def __repr__(self) -> str:
        lines = [f"({key}): {child!r}" for key, child in self._children.items()]
        return "\n".join([f"{type(self).__name__}(", textwrap.indent("\n".join(lines), "  "), ")"])

    # Names

    def _alias(self) -> str:
        return type(self).__name__.lower()

    @property
    def prefix(self) -> str:
        """What the flat names of its parameters begin with."""
        return self._naming.prefix

    @property
    def name(self) -> str:
        """Its prefix, without the closing underscore."""
        return self._naming.prefix.removesuffix("_")

    def name_scope(self) -> Any:
        """Blocks made in `with self.name_scope():` get names that begin with this block's."""
        self._naming.by_hand = True
        return self._naming

    def hybridize(self, active: bool = True, **options: Any) -> None:
        """Compile every `HybridBlock` in the tree. A plain block's own `forward` stays Python."""
        adopt_held(self)
        for child in self._children.values():
            child.hybridize(active, **options)


def _path_to(block: Block, root: Block) -> str | None:
    """The shortest path, if any. It has several parts for a call such as `self.stages[0](x)`."""
    if root._children.get(block._naming.key) is block:
        return block._naming.key
    level = [("", root)]
    while level:
        level = [(f"{path}.{k}", child) for path, b in level for k, child in b._children.items()]
        for path, child in level:
            if child is block:
                return path[1:]
    return None
