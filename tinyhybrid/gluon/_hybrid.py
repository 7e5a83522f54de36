"""A block that can be traced into a graph and compiled."""

from __future__ import annotations

from typing import Any

from .. import ndarray
from .._core.errors import ArgumentError, UnsupportedError
from .._core.hooks import VIEWS
from .._core.jit import Jit, Untraceable
from .._core.state import state, using
from .._core.tree import flatten
from .._mxnet.frontend.handle import Handle
from .._mxnet.frontend.legacy import NDArray
from .._mxnet.frontend.modes import modes
from . import _naming, _symbolic
from ._block import Block
from ._parameter import Parameter, wait_for_first_values

#: MXNet's ways to ask for what the compiler here always does.
_HINTS = {
    "static_alloc",
    "static_shape",
    "inline_limit",
    "forward_bulk_size",
    "backward_bulk_size",
    "clear",
    "partition_if_dynamic",
}


class HybridBlock(Block):
    """A block that `hybridize()` can compile. Define either of these:

    - `forward(self, x)`, reading parameters with `self.weight.data()`, as in Gluon 2;
    - `hybrid_forward(self, F, x, weight)`, as in Gluon 1. `F` is `mx.nd`, or `mx.sym` while the
      block is traced, and each of the block's own parameters arrives as a keyword argument.
    """

    def hybridize(self, active: bool = True, **options: Any) -> None:
        """Compile this block at its next call, or with `active=False` go back to running eagerly.

        The result is the same, but faster. A trace is replayed only while all that its Python
        read is unchanged. Code that a graph cannot stand for runs eagerly: `w.graph` says why.
        MXNet's options, such as `static_alloc`, are accepted: memory is always planned.
        """
        for name, value in options.items():
            if name not in _HINTS and value is not None:
                raise UnsupportedError(f"hybridize has no option {name!r}")
        vars(self)["_jit"] = self._new_jit() if active else None
        super().hybridize(active, **options)

    def hybrid_forward(self, F: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        """The computation, in Gluon 1's style. Override this or `forward`."""
        raise NotImplementedError(f"{type(self).__name__} must define forward or hybrid_forward")

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call `hybrid_forward` with `F` and the parameters."""
        first = args[0] if args and isinstance(args[0], Handle) else self._first_array(args, kwargs)
        kind, device = type(first), first._tensor.device
        for name, parameter in self._reg_params.items():
            is_plain = type(parameter) is Parameter
            tensor = parameter._tensor_on(device) if is_plain else parameter._as_argument(device)
            kwargs[name] = kind._wrap(tensor)
        # Gluon 1's programs expect Symbols in a trace. Our own layers take whatever they get.
        is_users = state.trace is not None and modes.traced_symbols and self._runs_users_code()
        if is_users or first._is_symbol or modes.on_symbols:
            return _symbolic.call_in_gluon1_style(self, args, kwargs)
        return self.hybrid_forward(ndarray, *args, **kwargs)

    def infer_shape(self, *args: Any) -> None:
        """Work out the unknown sizes of the parameters from the inputs. Layers override this.

        By default they follow from the operators that use the parameters.
        """
        everything = [parameter for *_, parameter in _naming.named_parameters(self)]
        _symbolic.infer_shapes(self, everything, args, {})

    def infer_type(self, *args: Any) -> None:
        """Give the parameters that have no values yet the dtypes that suit these inputs."""
        _symbolic.infer_dtypes(self, args)

    def export(
        self, path: Any, epoch: int = 0, remove_amp_cast: bool = True, portable: bool = True
    ) -> Any:
        """Write `path-symbol.json` and `path-0000.params`, and return the two names.

        `SymbolBlock.imports` reads them, here or in MXNet 1.9.1. The graph is that of the latest
        call. An operator that MXNet cannot run is an error, unless `portable` is False.
        If `path` is None, this returns the symbol and its arrays instead.
        """
        from ._export import export

        return export(self, path, epoch, portable)

    def register_child(self, block: Block, name: str | None = None) -> None:
        if isinstance(block, Block) and not isinstance(block, HybridBlock):
            raise ArgumentError(
                f"{type(block).__name__} is not a HybridBlock, so it cannot be the child of one",
                hint="Use HybridSequential for Sequential, and HybridBlock for Block.",
            )
        super().register_child(block, name)

    def _ipython_display_(self) -> None:
        VIEWS["display"](self)

    def _runs_users_code(self) -> bool:
        return _naming.has_users_hybrid_forward(self)

    def _new_jit(self) -> Jit:
        return Jit(HybridBlock._call_forward)

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._jit is not None:
            return self._jit.call((self, *args), kwargs)
        return self._run_python(args, kwargs)

    def _call_forward(self, /, *args: Any, **kwargs: Any) -> Any:
        if state.watch is not None and _has_symbols(args, kwargs):
            raise Untraceable("it was given a Symbol")
        return self._run_python(args, kwargs)

    def _run_python(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        first: Any = args[0] if args else None
        if isinstance(first, NDArray) and first._tensor.device is not state.device:
            with using(device=first._tensor.device):  # as in a graph, new arrays go beside it
                return self._run_python(args, kwargs)
        has_values = type(first) is self._kind and first._tensor.data is not None
        if not has_values and _has_symbols(args, kwargs):
            return _symbolic.call_on_symbols(self, args, kwargs, super()._run)
        for parameter in self._reg_params.values():
            if parameter._deferred_init is not None:
                wait_for_first_values()
                if type(self).infer_shape is HybridBlock.infer_shape:
                    _symbolic.infer_shapes(self, self._reg_params.values(), args, kwargs)
                self._infer_own_shapes(*args)
                break
        return super()._run(args, kwargs)

    def _infer_own_shapes(self, *args: Any) -> None:
        """Called before `forward` while a parameter is waiting for its shape."""
        if args and not flatten(args, Handle)[0]:
            self._first_array(args, {})
        if type(self).infer_shape is not HybridBlock.infer_shape:
            self.infer_shape(*args)
        for parameter in self._reg_params.values():
            parameter._finish_deferred_init()

    def _first_array(self, args: Any, kwargs: Any) -> Handle:
        arrays, _ = flatten((args, kwargs), Handle)
        if not arrays:
            given = ", ".join(f"{type(x).__module__}.{type(x).__name__}" for x in args) or "nothing"
            raise ArgumentError(
                f"{type(self).__name__} needs an array, but was given {given}",
                hint="Convert it with mx.np.array(...) or mx.nd.array(...).",
            )
        return arrays[0]


def _has_symbols(args: Any, kwargs: Any) -> bool:
    """Is it called on Symbols that were built by hand?"""
    return modes.on_symbols or any(x._is_symbol for x in flatten((args, kwargs), Handle)[0])
