"""How blocks and parameters become the children of a block."""

from __future__ import annotations

from typing import Any

from .._core.errors import ArgumentError
from . import _naming
from ._misplaced import MISPLACED, misplaced_setting
from ._parameter import Parameter


class BlockTree:
    """A part of `Block`: what is assigned to an attribute joins the tree."""

    _children: dict[str, Any]
    _reg_params: dict[str, Parameter]
    _naming: _naming.Naming

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self)
        if name in MISPLACED and type(self).__module__.startswith(__package__):
            raise misplaced_setting(self, name)
        old = own.get(name)
        for kind, noun in (BlockTree, "Block"), (Parameter, "Parameter"):
            if isinstance(old, kind) and not isinstance(value, kind):
                raise ArgumentError(
                    f"{name} is a {noun}, and cannot become a {type(value).__name__}",
                    hint="Delete it first, or to change a parameter's values use .set_data(...).",
                )
            if isinstance(value, kind) and "_children" not in own:
                raise ArgumentError(f"call super().__init__() before assigning {name}")
        if isinstance(value, BlockTree):
            self.register_child(value, name)
        elif isinstance(value, Parameter):
            self._hold(name, value)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._children.pop(name, None)
        self._release(name)

    def _hold(self, name: str, parameter: Parameter) -> None:
        parameter._is_attribute = True
        if self._reg_params.get(name, parameter) is not parameter:
            self._forget_declaration(self._reg_params[name])
        self._reg_params[name] = self._naming.params._aliases[name] = parameter

    def _release(self, name: str) -> None:
        if name in self._reg_params:
            del self._naming.params._aliases[name]
            self._forget_declaration(self._reg_params.pop(name))

    def _forget_declaration(self, parameter: Parameter) -> None:
        self._naming.params.pop(parameter.name, None)

    def register_child(self, block: Any, name: str | None = None) -> None:
        """Make `block` a child without giving it an attribute. By default children are numbered."""
        if not isinstance(block, BlockTree):
            raise ArgumentError(f"a child must be a Block, not {block!r}")
        key = self._next_number() if name is None else name
        self._children[key] = block
        block._naming.key = block._naming.key or key

    def _next_number(self) -> str:
        """The number of children, unless a child has that key, as it may after one was deleted."""
        number = len(self._children)
        while str(number) in self._children:
            number += 1
        return str(number)
