"""The methods of a block that act on the parameters of its whole tree."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from .._core.errors import ArgumentError, warn
from .._files.atomic import PathLike
from .._mxnet.frontend.pickles import Pickled
from . import _naming, _saving
from ._adoption import adopt_held, adopt_held_or_warn
from ._block_loading import load_block
from ._parameter import Parameter
from ._parameter_dict import ParameterDict

Self = TypeVar("Self")


class BlockParameters(Pickled):
    """A part of `Block`: declaring, collecting, initialising, saving and loading."""

    _children: dict[str, Any]
    _reg_params: dict[str, Parameter]
    _naming: _naming.Naming

    @property
    def params(self) -> ParameterDict:
        """Its own parameters, without its children's."""
        own = self._naming.params
        for key, parameter in self._reg_params.items():
            if parameter not in own.values():
                own[key] = parameter
        return own

    def _declare(self, name: str, **settings: Any) -> Parameter:
        """As `self.params.get`, for built-in layers: it does not mark the tree as Gluon 1's."""
        return self._naming.params._declare(name, **{"allow_deferred_init": True, **settings})

    def collect_params(self, select: str | None = None) -> ParameterDict:
        """The parameters of the whole tree, or those that the pattern `select` matches."""
        adopt_held_or_warn(self)
        return _naming.collect(self, select)

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """The tree's parameters by their names in a file, if this block's path is `prefix`.

        These are their paths, unless a block overrides this, as GluonNLP's attention does.
        """
        path = prefix and prefix + "."
        found = {path + key: parameter for key, _, parameter in _naming.own_parameters(self)}
        for key, child in self._children.items():
            found.update(child._collect_params_with_prefix(path + key))
        return found

    def initialize(
        self,
        init: Any = None,
        ctx: Any = None,
        verbose: bool = False,
        force_reinit: bool = False,
        device: Any = None,
    ) -> None:
        """Give every parameter of the tree its first values, on one device or a list of them.

        `init` (by default `Uniform(0.07)`) serves those that have no initialiser of their own.
        A parameter whose shape depends on the input waits for the first call.
        """
        self.collect_params().initialize(init, ctx, verbose, force_reinit, device)

    def share_parameters(self: Self, shared: Mapping[str, Parameter] | None) -> Self:
        """Use the given parameters, by path, in place of this tree's own."""
        if not isinstance(shared, (Mapping, type(None))):
            raise ArgumentError(f"share_parameters needs a dict, not {type(shared).__name__}")
        adopt_held(self)
        unused = dict(shared or {})
        for path, block in _naming.walk(self):
            for key in list(block._reg_params):
                if shared is not None and path + key in shared:
                    parameter = shared[path + key]
                    if block._reg_params[key]._shape is not None:
                        parameter.shape = block._reg_params[key]._shape
                    setattr(block, key, parameter)
                    unused = {name: p for name, p in unused.items() if p is not parameter}
        if unused:
            warn(f"{type(self).__name__} has no parameter at {', '.join(unused)} to share")
        return self

    def cast(self, dtype: Any) -> None:
        """Convert the parameters of the whole tree to another dtype."""
        adopt_held(self)
        for child in self._children.values():
            child.cast(dtype)
        for parameter in self.params.values():
            parameter.cast(dtype)

    def zero_grad(self) -> None:
        """Set every gradient of the tree to 0."""
        self.collect_params().zero_grad()

    def reset_ctx(self, ctx: Any) -> None:
        """Move the tree's parameters to another device, or to several."""
        self.collect_params().reset_ctx(ctx)

    def reset_device(self, device: Any) -> None:
        """Move the tree's parameters to another device, or to several."""
        self.reset_ctx(device)

    def setattr(self, name: str, value: Any) -> None:
        """Set an attribute of every parameter of the tree, such as `grad_req` or `lr_mult`."""
        self.collect_params().setattr(name, value)

    # Files

    def save_parameters(self, filename: PathLike, deduplicate: bool = False) -> None:
        """Save the tree's parameters by path. With `deduplicate`, a shared one is saved once."""
        adopt_held_or_warn(self)
        _saving.save(filename, self._collect_params_with_prefix(), deduplicate)

    def load_parameters(
        self,
        filename: PathLike,
        ctx: Any = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        device: Any = None,
    ) -> None:
        """Load what `save_parameters` or `export` wrote. If that fails, nothing has changed.

        The block need not be initialised. With `cast_dtype`, `dtype_source` says whether the
        "current" or the "saved" dtype wins.
        """
        self._load_from(
            filename, ctx, device, allow_missing, ignore_extra, cast_dtype, dtype_source
        )

    def load_dict(
        self,
        param_dict: Mapping[str, Any],
        ctx: Any = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        device: Any = None,
    ) -> None:
        """As `load_parameters`, from a dict of arrays."""
        self._load_from(
            param_dict, ctx, device, allow_missing, ignore_extra, cast_dtype, dtype_source
        )

    def _load_from(self, source: Any, *arguments: Any) -> None:
        options = _saving.Options(*arguments)
        adopt_held(self)
        load_block(self, source, options)

    save_params, load_params = save_parameters, load_parameters  # their names before MXNet 1.3
